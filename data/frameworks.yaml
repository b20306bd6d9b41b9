# What matrix knows of the frameworks that users' programs and extensions build on.

# The CUDA that each release of PyTorch is built with, as pip installs it. Oldest first.
torch: {2.4.1: "12.1", 2.5.1: "12.4", 2.6.0: "12.4", 2.7.1: "12.6", 2.8.0: "12.8", 2.9.1: "12.8", 2.10.0: "12.8",
        2.11.0: "13.0", 2.12.1: "13.0", 2.13.0: "13.0", 2.14.1: "13.0", 2.15.0: "13.2", 2.16.0: "13.2"}
# These refuse an NVIDIA library that is older than the one they were built with, unless the variable is set.
version_checks:
  - {name: PyTorch, file: libtorch_cuda.so, variable: PYTORCH_SKIP_CUDNN_COMPATIBILITY_CHECK}
  - {name: JAX, file: xla_cuda_plugin.so, variable: JAX_SKIP_CUDA_CONSTRAINTS_CHECK}
