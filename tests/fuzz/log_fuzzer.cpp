// Any bytes must import alike in blocks of any size, to a suite that reads back. scripts/fuzz-logs runs this.
#include "workload/logs/import_properties.hpp"

// Seeds the folder `log-corpus`, if the current one has it.
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  using namespace matrix::testing;
  if (!std::filesystem::is_directory("log-corpus")) return 0;
  const SampleConvolution sample;
  const std::vector<std::string> seeds{
      sample.legacy(),
      sample.graph(),
      sample.inner(),
      sample.execute(sample.operation() + "op: type=CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR:\n"),
      sample.find() + sample.legacy() + SampleConvolution{.algorithm = 0}.legacy(),
      record("cudnnBackendFinalize", "descriptor: type=CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR:") +
          sample.execute(sample.operation()) + sample.graph("CUDNN_STATUS_BAD_PARAM (2000)"),
      onnxruntime_form.legacy("BackwardFilter"),
      rnn_forward + rnn_backward};
  for (size_t i = 0; i < seeds.size(); ++i)
    matrix::write_file(fmt::format("log-corpus/seed-{}", i), seeds[i]);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const matrix::TemporaryFolder folder;
  matrix::testing::check_import_properties({reinterpret_cast<const char*>(data), size},
                                           folder / "suite.yaml");
  return 0;
}
