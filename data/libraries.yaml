# NVIDIA's libraries, in link order: each stands before those that it calls. src/core/gpu/nvidia_libraries.hpp says
# what each key means. A library that has `link`, other than cudnn and cublas, is fetched, linked and shipped only
# for a project whose source or matrix names it.

# Unpacked packages are stored under this number. Raise it when a row wants more of a package that is fetched already.
layout: 1
# Oldest first, each with its CUDA.
debian_releases: {bullseye: 11.2.2, bookworm: 11.8.0, trixie: 12.4.1, forky: null}
nvidia_url: https://developer.download.nvidia.com/compute/
conda_releases: [cuda-libraries, cuda-libraries-dev, cuda-compiler, cuda-command-line-tools]
pip_release: cuda-toolkit

# A line under `packages` is a group. A version that lacks a group which is not `required` does without it.
#   apt:   wildcards. The first package gives the toolkit's version.
#   conda: the newest of a group's first name, and the same version of the others. Names are x86-64's.
#   pip:   the versions that `pip_release` requires. A name also stands for itself with -cu11 or -cu12.
libraries:
  cuda:
    title: CUDA
    licence: NVIDIA CUDA Toolkit End User License Agreement
    shared: [libcudart, libcupti, libnvvm]
    archives: [libcudart_static.a, libcudadevrt.a, libculibos.a]
    in_manifests: ">=11.4"
    packages:
      apt:
        - {names: [nvidia-cuda-dev], required: true}
        - {names: [libcupti-dev, "libcupti1*", "libcudart1*"]}
        # From CUDA 12 on, cuda_fp16.h includes one of its headers.
        - {names: [libcu++-dev]}
        - {names: [nvidia-cuda-toolkit, "libnvvm?", libcub-dev, libthrust-dev], role: tools, programs: true}
      conda:
        - {names: [cuda-cudart-dev_linux-64, cuda-cudart-static_linux-64], required: true}
        - {names: [cuda-cudart_linux-64]}
        - {names: [cuda-crt-dev_linux-64]}
        - {names: [cuda-nvcc-dev_linux-64]}
        - {names: [cuda-cccl_linux-64]}
        - {names: [cuda-cupti-dev, cuda-cupti]}
        - {names: [cuda-culibos-static], role: archives}
        - {names: [libnvptxcompiler-dev_linux-64], role: archives}
        - {names: [cuda-nvprune], role: tools, programs: true}
        - names: [cuda-nvcc-tools, cuda-nvcc-impl, cuda-crt-tools, cuda-nvvm-tools, cuda-nvvm-impl]
          role: tools
          programs: true
        - {names: [cuda-driver-dev_linux-64], role: tools}
        - {names: [cuda-profiler-api], role: tools}
      pip:
        - {names: [nvidia-cuda-runtime], required: true}
        # Before CUDA 13 it has the headers in crt/, and of the programs only ptxas.
        - {names: [nvidia-cuda-nvcc], required: true, programs: true}
        - {names: [nvidia-cuda-crt, nvidia-cuda-cccl, nvidia-cuda-cupti]}
        - {names: [nvidia-nvvm], role: tools, programs: true}
        - {names: [nvidia-cuda-profiler-api], role: tools}
      nvidia:
        - {names: [cuda_cudart], required: true}
        - {names: [cuda_nvcc], programs: true}
        # cuda_cccl is cccl from CUDA 13.3 on.
        - {names: [cuda_crt, cuda_cccl, cccl, cuda_cupti]}
        - {names: [cuda_culibos, libnvptxcompiler], role: archives}
        - {names: [cuda_nvprune, libnvvm], role: tools, programs: true}
        - {names: [cuda_profiler_api], role: tools}

  cudnn:
    title: cuDNN
    component: cudnn
    licence: NVIDIA cuDNN Software License Agreement
    prefix: cudnn
    kernels: ["_ZN5cudnn*", "_ZN10xmma_cudnn*", "_ZN13cutlass_cudnn*", "*_[hs]*cudnn_*", "*_execute_kernel__5x_cudnn"]
    version: {functions: [cudnnGetVersion, "cudnn*VersionCheck"], majors: [7, 11], wide_from: 9000}
    oldest_gpu: {sm_75: ">=9.11"}
    shared: [libcudnn]
    parts: ["libcudnn_*"]
    drop: ["libcudnn_*"]
    subsets: {cuDNN JIT: [graph, engines_runtime_compiled]}
    archives: ["libcudnn*.a"]
    # Up to 8.2.
    sole_archive: libcudnn_static.a
    link:
      cmake: ["matrix::cudnn"]
      # It compiles kernels at run time from 8.1 on.
      needs: [cublas, nvrtc]
      # By its SONAME, which is there without zlib's -dev package.
      flags: {"-l:libz.so.1": ">=8.3"}
      toolkit_archives: [libculibos.a]
    in_manifests: ">=8.5"
    packages:
      conda: # alternatives
        - {names: [libcudnn-dev, libcudnn]}
        - {names: [cudnn]}
      pip:
        - {names: [nvidia-cudnn-cu11, nvidia-cudnn-cu12, nvidia-cudnn-cu13]}
      nvidia:
        - {names: [cudnn], required: true}

  cusolver:
    title: cuSOLVER
    prefix: cusolver
    kernels: ["_Z*getrf_pivot*getrf_params*", "_Z*sytrd4_cta*", "_Z*sytrd4_gpu*", "_Z*ormqr_cta_kernel*", "_Z*laed4_par*"]
    shared: [libcusolver]
    # The last two of these were renamed in CUDA 12.
    archives: [libcusolver_static.a, "lib*lapack_static.a", "lib*metis_static.a"]
    link:
      cmake: ["CUDA::cusolver", "CUDA::cusolver_static"]
      needs: [cublas, cusparse, nvjitlink]
      toolkit_archives: [libculibos.a]
    packages:
      apt: [{names: ["libcusolver1?"]}]
      conda: [{names: [libcusolver-dev, libcusolver]}, {names: [libcusolver-static], role: archives}]
      pip: [{names: [nvidia-cusolver]}]
      nvidia: [{names: [libcusolver]}]

  cublas:
    title: cuBLAS
    prefix: cublas
    kernels: ["_ZN8cublasLt*", "*cublasGemv*", "*cublas*Params*", "*_execute_kernel__5x_cublas",
              "maxwell_*gemm*", "volta_*gemm*", "turing_*gemm*", "ampere_*gemm*", "sm[0-9]*_xmma_gemm*"]
    version: {functions: [cublasLtGetVersion, cublasGetVersion_v2], majors: [10, 15], wide_from: 12000}
    shared: [libcublas, libcublasLt]
    opened: true
    drop: [libcublasLt]
    archives: [libcublas_static.a, libcublasLt_static.a]
    link:
      cmake: ["CUDA::cublas", "CUDA::cublasLt", "CUDA::cublas_static", "CUDA::cublasLt_static"]
      toolkit_archives: [libculibos.a]
      relink: true
    packages:
      apt:
        - {names: ["libcublas1?", "libcublaslt1?"], required: true}
      conda:
        - {names: [libcublas-dev, libcublas], required: true}
        - {names: [libcublas-static], role: archives}
      pip:
        - {names: [nvidia-cublas], required: true}
      nvidia:
        - {names: [libcublas], required: true}

  cusparse:
    title: cuSPARSE
    prefix: cusparse
    kernels: ["_ZN8cusparse*"]
    shared: [libcusparse]
    archives: [libcusparse_static.a]
    link: {cmake: ["CUDA::cusparse", "CUDA::cusparse_static"], needs: [nvjitlink], toolkit_archives: [libculibos.a]}
    packages:
      apt: [{names: ["libcusparse1?"]}]
      conda:
        - {names: [libcusparse-dev, libcusparse]}
        - {names: [libcusparse-static], role: archives}
        - {names: [libnvjitlink]}
      pip: [{names: [nvidia-cusparse]}]
      nvidia: [{names: [libcusparse]}]

  cufft:
    title: cuFFT
    prefix: cufft
    kernels: ["_Z*regular_fft*kernel_arguments_t*", "_Z*vector_fft*kernel_arguments_t*"]
    shared: [libcufft]
    archives: [libcufft_static.a, libcufft_static_nocallback.a]
    # Where both exist, the other one needs a device link.
    sole_archive: libcufft_static_nocallback.a
    link:
      cmake: ["CUDA::cufft", "CUDA::cufft_static", "CUDA::cufft_static_nocallback"]
      toolkit_archives: [libculibos.a]
    packages:
      apt: [{names: ["libcufft1?"]}]
      conda: [{names: [libcufft-dev, libcufft]}, {names: [libcufft-static], role: archives}, {names: [libnvjitlink]}]
      pip: [{names: [nvidia-cufft]}]
      nvidia: [{names: [libcufft]}]

  curand:
    title: cuRAND
    prefix: curand
    kernels: ["_Z13gen_sequenced*", "_Z20generate_seed_pseudo*", "_Z8gen_mtgp*"]
    shared: [libcurand]
    archives: [libcurand_static.a]
    link: {cmake: ["CUDA::curand", "CUDA::curand_static"], toolkit_archives: [libculibos.a]}
    packages:
      apt: [{names: ["libcurand1?"]}]
      conda: [{names: [libcurand-dev, libcurand]}, {names: [libcurand-static], role: archives}]
      pip: [{names: [nvidia-curand]}]
      nvidia: [{names: [libcurand]}]

  npp:
    title: NPP
    prefix: npp
    kernels: ["_Z*ForEachPixel*NppiSize*", "_Z*ForEachTuple*NppiSize*", "_Z*ImageReductionKernel*NppiSize*",
              "_Z*TwoPassFilter*NppiSize*", "_Z*FilterMedianKernel*NppiSize*", "_Z*ImageColorConversionKernel*NppiSize*",
              "_Z21SignalReductionKernel*", "_Z17SignalSourceNaive*", "_Z10remapNaive*Nppi*", "_Z9resizeSqr*Nppi*",
              "_Z11resizeNaive*Nppi*", "_Z11rotateNaive*Nppi*"]
    headers: ["npp*"]
    shared: [libnppial, libnppicc, libnppidei, libnppif, libnppig, libnppim, libnppist, libnppisu, libnppitc, libnpps,
             libnppc]
    archives: ["libnpp*_static.a"]
    link:
      cmake: ["CUDA::nppc", "CUDA::nppial", "CUDA::nppicc", "CUDA::nppidei", "CUDA::nppif", "CUDA::nppig", "CUDA::nppim",
              "CUDA::nppist", "CUDA::nppisu", "CUDA::nppitc", "CUDA::npps",
              "CUDA::nppc_static", "CUDA::nppial_static", "CUDA::nppicc_static", "CUDA::nppidei_static",
              "CUDA::nppif_static", "CUDA::nppig_static", "CUDA::nppim_static", "CUDA::nppist_static",
              "CUDA::nppisu_static", "CUDA::nppitc_static", "CUDA::npps_static"]
      toolkit_archives: [libculibos.a]
    packages:
      apt:
        - names: ["libnppc1?", "libnppial1?", "libnppicc1?", "libnppidei1?", "libnppif1?", "libnppig1?", "libnppim1?",
                  "libnppist1?", "libnppisu1?", "libnppitc1?", "libnpps1?"]
      conda: [{names: [libnpp-dev, libnpp]}, {names: [libnpp-static], role: archives}]
      pip: [{names: [nvidia-npp]}]
      nvidia: [{names: [libnpp]}]

  nccl:
    title: NCCL
    licence: BSD 3-Clause licence of NCCL
    prefix: nccl
    kernels: ["_Z*ncclKernel_*", "_Z*ncclDevKernel_*", "_Z*ncclSym*Kernel*", "nccl*Kernel_*", "_Z*nccl*Kernel*ncclColl"]
    open_source: true
    separate: true
    headers: ["nccl*"]
    shared: [libnccl]
    archives: [libnccl_static.a]
    link: {cmake: ["matrix::nccl"]}
    packages:
      conda: [{names: [nccl]}]
      pip: [{names: [nvidia-nccl]}]

  nvrtc:
    title: NVRTC
    prefix: nvrtc
    shared: [libnvrtc]
    parts: [libnvrtc-builtins]
    opened: true
    drop: [libnvrtc]
    # From CUDA 11.5 on.
    archives: [libnvrtc_static.a, libnvrtc-builtins_static.a, libnvptxcompiler_static.a]
    packages:
      apt:
        - {names: ["libnvrtc1*", "libnvrtc-builtins1*"]}
      conda:
        - {names: [cuda-nvrtc]}
        - {names: [cuda-nvrtc-static], role: archives}
        - {names: [cuda-nvrtc-dev], role: tools}
      pip:
        - {names: [nvidia-cuda-nvrtc]}
      nvidia:
        - {names: [cuda_nvrtc]}

  nvjitlink:
    title: nvJitLink
    shared: [libnvJitLink]
    opened: true
    drop: [libnvJitLink]
    archives: [libnvJitLink_static.a]
    # Being `opened`, it comes with the toolkit too. Only a project that calls it gives it a mode.
    link: {cmake: ["CUDA::nvJitLink", "CUDA::nvJitLink_static"], toolkit_archives: [libnvptxcompiler_static.a]}
    packages:
      apt:
        - {names: ["libnvjitlink1*"]}
      conda:
        - {names: [libnvjitlink]}
        - {names: [libnvjitlink-static], role: archives}
        - {names: [libnvjitlink-dev], role: tools}
      pip:
        - {names: [nvidia-nvjitlink]}
      nvidia:
        - {names: [libnvjitlink]}

  nvtx:
    title: NVTX
    # Up to CUDA 12.8. Since then it is headers alone.
    shared: [libnvToolsExt]
    packages:
      apt: [{names: [libnvtoolsext1], role: tools}]
      conda: [{names: [cuda-nvtx-dev, cuda-nvtx], role: tools}]
      pip: [{names: [nvidia-nvtx], role: tools}]
      nvidia: [{names: [cuda_nvtx], role: tools}]

  # These are recognised in binaries, but no cell has them.
  cudss: {title: cuDSS, prefix: cudss}
  cufile: {title: cuFile, prefix: cufile}
  custatevec: {title: cuStateVec, prefix: custatevec}
  cutensor: {title: cuTENSOR, prefix: cutensor}
  nvblas: {title: NVBLAS, prefix: nvblas}
  nvcomp: {title: nvCOMP, prefix: nvcomp}
  nvjpeg: {title: nvJPEG, prefix: nvjpeg}
  nvshmem: {title: NVSHMEM, prefix: nvshmem}
  tensorrt: {title: TensorRT, prefix: nvinfer}
