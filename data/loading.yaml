# What `inspect` takes for granted about shared libraries. Each is a wildcard for a name up to its ".so".

# Any machine has these: those that the manylinux policy allows, OpenMP and Python.
system: [ld-linux*, ld64*, ld-musl*, libc, libc.musl*, libm, libmvec, libdl, libpthread, librt, libutil, libresolv, libnsl,
         libanl, libcrypt, libgcc_s, libstdc++, libatomic, libz, libexpat, libX11, libXext, libXrender, libICE, libSM, libGL,
         libglib-2.0, libgobject-2.0, libgthread-2.0, libgomp, libpython*, libEGL, libOpenCL]
# NVIDIA's driver installs these.
driver: [libcuda, libcudadebugger, libnvidia-*, libnvcuvid, libnvoptix, libGLX_nvidia, libEGL_nvidia, libvdpau_nvidia]
# The same on Windows, in small letters and without ".dll": its own, Visual C++'s runtime, Python and the driver's.
windows: [api-ms-win-*, ext-ms-*, advapi32, avicap32, avrt, bcrypt, bcryptprimitives, cfgmgr32, combase, comctl32, comdlg32,
          crypt32, d2d1, d3d*, dbghelp, dnsapi, dwmapi, dwrite, dxcore, dxgi, dxva2, gdi32, gdiplus, glu32, hid, imagehlp, imm32,
          iphlpapi, kernel32, kernelbase, mf, mfplat, mfreadwrite, mpr, mscoree, msi, msimg32, msvcrt, mswsock, ncrypt, netapi32,
          normaliz, ntdll, ole32, oleaut32, opengl32, pdh, powrprof, propsys, psapi, rpcrt4, secur32, setupapi, shcore, shell32,
          shlwapi, ucrtbase, user32, userenv, uxtheme, version, winhttp, wininet, winmm, winspool, wintrust, wldap32, ws2_32,
          wsock32, wtsapi32, concrt140, msvcp140, msvcp140_*, vcomp140, vcruntime140, vcruntime140_*, python3*,
          nvapi64, nvcuda, nvcuvid, nvencodeapi64, nvml, opencl]
# NVIDIA's, beside those in libraries.yaml.
nvidia: [libnpp*, libnvjpeg*, libnvinfer*, libnvonnxparser*, libnvToolsExt, libcufile*, libcutensor*, libnvshmem*, libcudss*,
         libnvfatbin, libnvperf*, libnvblas, libcheckpoint, libpcsamplingutil, libnvtx3interop, libcuinj64, libaccinj64,
         libsanitizer-*, libnvtiff*, libnvparsers, libnvcaffe_parser, libcupqc*, libcublasmp*, libcudensitymat*, libcudla]
# These come with other makers' accelerators and with a cluster's network, so a package leaves them to the machine.
platform: [libamdhip*, libhip*, libroc*, libhsa*, libsycl*, libze_loader, libimf, libintlc, libirng, libsvml, libmkl_sycl*,
           libibverbs, librdmacm, libmlx5, libefa, libfabric, libucp, libucs, libuct, libmpi, libpmi*, liboshmem]
# A file that links to one of these, or opens it, compiles kernels while it runs.
compilers: [libnvrtc, libnvJitLink]
# These launch kernels that none of their cubins holds, by the names that such kernels get.
makes_kernels:
  libcublasLt: [nvjet_*]
  libcudnn_engines_runtime_compiled: [cudnn_generated_*]
# NVIDIA's wheels. `cuda` maps a library's own major version to the versions of CUDA that have it. For CUDA 11 and 12, a
# wheel's name ends in -cu11 or -cu12; for later ones only with `suffix`. pip installs those that it `brings` with it.
wheels:
  nvidia-cuda-runtime: {libraries: [libcudart], extra: cudart, cuda: {11: 11, 12: 12, 13: 13}}
  nvidia-cublas: {libraries: [libcublas, libcublasLt, libnvblas], cuda: {11: 11, 12: 12, 13: 13}}
  nvidia-cuda-nvrtc: {libraries: [libnvrtc, libnvrtc-builtins], extra: nvrtc, cuda: {11: 11, 12: 12, 13: 13}}
  nvidia-cuda-cupti: {libraries: [libcupti, libnvperf*], extra: cupti, cuda: {11: 11, 12: 12, 13: 13}}
  nvidia-nvjitlink: {libraries: [libnvJitLink], cuda: {12: 12, 13: 13}}
  nvidia-nvfatbin: {libraries: [libnvfatbin], cuda: {12: 12, 13: 13}}
  nvidia-nvvm: {libraries: [libnvvm]}
  nvidia-cufft: {libraries: [libcufft, libcufftw], cuda: {10: 11, 11: 12, 12: 13}, brings: [nvidia-nvjitlink]}
  nvidia-curand: {libraries: [libcurand]}
  nvidia-cusparse: {libraries: [libcusparse], cuda: {11: 11, 12: [12, 13]}, brings: [nvidia-nvjitlink]}
  nvidia-cusolver:
    {libraries: [libcusolver, libcusolverMg], cuda: {11: [11, 12], 12: 13}, brings: [nvidia-cublas, nvidia-cusparse, nvidia-nvjitlink]}
  nvidia-npp: {libraries: [libnpp*], cuda: {11: 11, 12: 12, 13: 13}, optional: true}
  nvidia-nvjpeg: {libraries: [libnvjpeg], cuda: {11: 11, 12: 12, 13: 13}, optional: true}
  nvidia-nvtx: {libraries: [libnvToolsExt, libnvtx3interop], optional: true}
  nvidia-cufile: {libraries: [libcufile*], optional: true}
  nvidia-cudnn: {libraries: [libcudnn*], suffix: true, brings: [nvidia-cublas, nvidia-cuda-nvrtc], optional: true}
  nvidia-nccl: {libraries: [libnccl], suffix: true, optional: true}
  nvidia-cusparselt: {libraries: [libcusparseLt], suffix: true, optional: true}
  nvidia-nvshmem: {libraries: [libnvshmem*], suffix: true, optional: true}
  nvidia-cudss: {libraries: [libcudss*], suffix: true, optional: true}
  cutensor: {libraries: [libcutensor*], suffix: true, optional: true, apart: true}
  tensorrt: {libraries: [libnvinfer*, libnvonnxparser*], suffix: true, optional: true, apart: true}
# A module that is named after an `optional` library is only its binding. These packages depend on every wheel that is not `apart`.
frameworks: [torch, paddlepaddle-gpu]
# The newest versions of the C++ library that each manylinux tag allows, by the tag's glibc. From auditwheel's policies.
manylinux:
  "2.5": {GLIBCXX: 3.4.8, CXXABI: 1.3.1}
  "2.12": {GLIBCXX: 3.4.13, CXXABI: 1.3.3}
  "2.17": {GLIBCXX: 3.4.19, CXXABI: 1.3.7}
  "2.24": {GLIBCXX: 3.4.22, CXXABI: 1.3.10}
  "2.27": {GLIBCXX: 3.4.24, CXXABI: 1.3.11}
  "2.31": {GLIBCXX: 3.4.28, CXXABI: 1.3.12}
  "2.34": {GLIBCXX: 3.4.29, CXXABI: 1.3.13}
  "2.35": {GLIBCXX: 3.4.30, CXXABI: 1.3.13}
  "2.39": {GLIBCXX: 3.4.33, CXXABI: 1.3.15}
