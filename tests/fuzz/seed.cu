// A little of everything that the reader looks for, for the fuzzer to start from.
namespace {

template <typename Value>
__global__ void dgrad_engine(Value* values) {
  values[threadIdx.x] += 1;
}

}  // namespace

extern "C" __global__ void volta_h884gemm() {}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int cudnnGetVersion() {
  dgrad_engine<float><<<1, 1>>>(nullptr);
  return 8005;
}

#ifdef LONG_CODE
__global__ void long_code(float* values) {
#pragma unroll
  for (int i = 0; i < 1000; ++i) values[i] = values[i + 1] * values[threadIdx.x];
}
#endif
