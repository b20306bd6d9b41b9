#include "cli/mirror.hpp"

namespace matrix::testing {
namespace {

using Search = WithMirror;

TEST_F(Search, WithoutAGpuRecommendsByInventoryAndSaysSo) {
  environment["CUDA_VISIBLE_DEVICES"] = "-1";
  const ProcessResult ran = matrix("search", {"--gpu", "A100", "--backend", "host", "--out", "out"});
  ASSERT_EQ(ran.status, 0) << ran.errors;
  const Json result = parse_json(ran.output, ran.errors);
  EXPECT_EQ(result["recommendation"], "cudnn-minimal");
  EXPECT_GT(result["saved_bytes"], 0);
  EXPECT_EQ(result["cost"]["suite_runs"], 0);
  EXPECT_THAT(result["notes"].dump(), HasSubstr("Nothing ran on a GPU"));
  EXPECT_EQ(read_json(folder / "out/search.json"), result);
  EXPECT_EQ(read_json(folder / "out/results.json")["cells"].size(), result["candidates"].size());
  EXPECT_TRUE(fs::exists(folder / "out/report.html"));
}

TEST_F(Search, AsksForWhatItCannotGuess) {
  environment["CUDA_VISIBLE_DEVICES"] = "-1";
  EXPECT_THAT(matrix("search").errors, HasSubstr("--gpu H100"));
  EXPECT_THAT(matrix("search", {"--processes", "2"}).errors, HasSubstr("it takes 3"));
  write_matrix("axes: {cuda: 11.8, cudnn: [8.9.7, 9.10.1]}");
  const ProcessResult ran = matrix("search", {"--gpu", "sm_80"});
  EXPECT_EQ(ran.status, 2);
  EXPECT_THAT(ran.errors, HasSubstr("--only cuda=11.8 --only cudnn=9.10.1"));
}

}  // namespace
}  // namespace matrix::testing
