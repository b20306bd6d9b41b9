#include "core/binary/device/kernel_name.hpp"

#include "testing/errors.hpp"

namespace matrix::testing {

using namespace binary;

namespace {

TEST(KernelName, IsTheSameFromOneBuildToTheNext) {
  EXPECT_EQ(demangle(normalise_kernel_name("_ZN37_GLOBAL__N__1a2b3c4d_4_a_cu_5e6f7a8b_6kernelEPf")),
            "(anonymous namespace)::kernel(float*)");
  EXPECT_EQ(demangle(normalise_kernel_name("_ZN25_INTERNAL_1a2b3c4d_4_a_cu6kernelEv")),
            "_INTERNAL::kernel()");
  EXPECT_EQ(normalise_kernel_name("__nv_static_12__1a2b_4_a_cu__Z6kernelv"), "_Z6kernelv");
  EXPECT_EQ(demangle("f"), "f");
}

TEST(KernelName, TellsTheFamily) {
  const std::vector<std::pair<std::string, std::string>> families = {
      {"volta_h884cudnn_256x128_ldg8_dgrad_exp_small_nhwc_tt_v1", "convolution dgrad fp16 tensor cores"},
      {"maxwell_scudnn_128x32_3dconv_wgrad_large_nn_v0", "convolution wgrad fp32"},
      {"sm80_xmma_fprop_implicit_gemm_f32f32_f32f32_f32_nchwkcrs_nchw_g1_ffma_aligna4",
       "convolution fprop fp32"},
      {"sm90_xmma_gemm_f32f32_tf32f32_f32_nn_n_warpgroupsize1x1x1", "gemm tf32 tensor cores"},
      {"sm89_xmma_gemm_e4m3e4m3_e4m3f32_f32_tn_n_tensor16x8x32_bias_f16", "gemm fp8 tensor cores"},
      {"ampere_bf16_s16816gemm_bf16_64x128_ldg8_relu_f2f_stages_32x6_nn", "gemm bf16 tensor cores"},
      {"ampere_sgemm_128x64_nn", "gemm fp32"},
      {"_ZN7cutlass6KernelI62cutlass_tensorop_f16_s16816fprop_precomputed_f16_128x64_32x6_vEEvNT_6ParamsE",
       "convolution fprop fp16 tensor cores"},
      {"_ZN8xmma_new4gemm6kernelINS_13implicit_gemm5dgrad13Kernel_traitsINS_22Volta_hmma_fp32_traitsEEEEEvNT_"
       "6ParamsE",
       "convolution dgrad fp16 tensor cores"},
      {"_Z23implicit_convolve_sgemmI6__halffLi128EEviPKT_", "convolution fprop fp16"},
      {"_ZN5cudnn3ops17softmax_fw_kernelILi3EffLi256EEEv17cudnnTensorStruct", "softmax forward fp32"},
      {"_Z14RNN_persist_bpIdddL14cudnnRNNMode_t1EEvv", "rnn backward fp64"},
      {"_Z16nchwToNhwcKernelI13__nv_bfloat16fEv17Conv_dgrad_params", "layout bf16"},
      {"_Z13convertTensorIfEvv", "layout fp32"},
      {"_Z6kernelPf", "other"},
      {"_Z99999999999999999999999", "other"}};
  for (const auto& [name, family] : families) {
    EXPECT_EQ(kernel_family(name), family) << name;
    EXPECT_EQ(uses_tensor_cores(name), std::string_view(family).ends_with("tensor cores")) << name;
  }
}

TEST(KernelOperation, IsTheFunctionsOwnNameWhereNoOperationShows) {
  EXPECT_EQ(kernel_operation("turing_dgemm_64x64_upper_tn"), "gemm");
  EXPECT_EQ(kernel_operation("_ZN6cublas8epilogue4impl12globalKernelILi8EfEEvv"), "globalKernel");
  EXPECT_EQ(kernel_operation("mystery"), "mystery");
}

}  // namespace
}  // namespace matrix::testing
