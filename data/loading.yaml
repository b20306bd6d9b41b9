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
