// The operator torch.ops.softclip.softclip.
#include <ATen/core/Tensor.h>
#include <ATen/ops/empty_like.h>
#include <Python.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>
#include <torch/library.h>

namespace {

constexpr int threads = 256;

__global__ void softclip_kernel(const float* in, float* out, int64_t count) {
  const int64_t i = int64_t{blockIdx.x} * threads + threadIdx.x;
  if (i < count) out[i] = in[i] / (1 + fabsf(in[i]));
}

at::Tensor softclip(const at::Tensor& given) {
  const c10::cuda::CUDAGuard guard(given.device());
  const at::Tensor in = given.contiguous();
  at::Tensor out = at::empty_like(in);
  if (in.numel() == 0) return out;
  softclip_kernel<<<(in.numel() + threads - 1) / threads, threads, 0, c10::cuda::getCurrentCUDAStream()>>>(
      in.data_ptr<float>(), out.data_ptr<float>(), in.numel());
  C10_CUDA_KERNEL_LAUNCH_CHECK();
  return out;
}

}  // namespace

TORCH_LIBRARY(softclip, library) {
  library.def("softclip(Tensor x) -> Tensor");
  library.impl("softclip", c10::kCUDA, &softclip);
}

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): Python fixes this name.
PyMODINIT_FUNC PyInit__ops() {
  static PyModuleDef module{PyModuleDef_HEAD_INIT, "_ops"};
  return PyModule_Create(&module);
}
