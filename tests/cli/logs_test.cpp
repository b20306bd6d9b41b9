#include "core/formats/json.hpp"
#include "core/results/results.hpp"
#include "core/system/files.hpp"
#include "testing/driver.hpp"
#include "testing/errors.hpp"
#include "workload/logs/sample_logs.hpp"

namespace matrix::testing {
namespace {

class LogCommands : public ::testing::Test {
 protected:
  std::string file(const std::string& name, const std::string& content) const {
    write_file(folder / name, content);
    return folder / name;
  }

  // A program that logs `content` as cuDNN would: only if asked to, and into a file named by its process id.
  std::vector<std::string> capture(const std::string& content, const std::string& then,
                                   std::vector<std::string> flags = {}) const {
    const std::string script = file("program.sh", R"sh(
      [ "$CUDNN_LOGLEVEL_DBG$CUDNN_LOGINFO_DBG" = 31 ] || exit 9
      cp "$1" "$(echo "$CUDNN_LOGDEST_DBG" | sed "s/%i/$$/")"
      shift; echo "arguments: $*")sh");
    flags.insert(flags.begin(), {"capture", "--json"});
    flags.insert(flags.end(), {"--", "sh", "-c", R"(sh "$0" "$@"; sh "$0" "$@"; )" + then, script,
                               file("content", content), "--out", "", "[a,b]", "--", "-v"});
    return flags;
  }

  TemporaryFolder folder;
};

TEST_F(LogCommands, ImportPrintsTheFixedJsonFields) {
  const std::string log = file("net.log", pytorch_form.legacy() + pytorch_form.legacy());
  output_of({{"gzip", log}});
  const ProcessResult result = run_matrix({"import-log", log + ".gz", "--json", "--out", folder / "s.yaml"});
  ASSERT_EQ(result.status, 0) << result.errors;
  const Json found = parse_json(result.output, "output")["cases"].at(0);
  const Json expected = parse_json(R"({"op": "conv", "pass": "fwd", "input": [32, 896, 1, 832],
      "filter": [1792, 896, 1, 19], "pad": [0, 9], "stride": [1, 2], "dilation": [1, 1], "groups": 1,
      "dtype": "fp16", "layout": "channels_first", "calls": 2, "workspace_bytes": 453246976})",
                                   "test");
  for (const auto& field : expected.items()) EXPECT_EQ(found.at(field.key()), field.value()) << field.key();
  EXPECT_THAT(read_file(folder / "s.yaml"), AllOf(HasSubstr("model: net"), HasSubstr("weight: 2")));
}

TEST_F(LogCommands, ImportKeepsWhatPrecedesTheCutInACompressedLog) {
  std::string text;
  for (int i = 0; i < 200; ++i) text += SampleConvolution{.thread = i * 7919}.legacy();
  const std::string packed = output_of({{"gzip", "-c", file("a.log", text)}});
  const ProcessResult result =
      run_matrix({"import-log", file("cut.gz", packed.substr(0, packed.size() * 3 / 4))});
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_THAT(result.output, AllOf(HasSubstr("left out: the rest of the file"), HasSubstr("weight: ")));
}

TEST_F(LogCommands, ImportSaysHowToTurnLoggingOn) {
  for (const char* content : {"", "Epoch 1\n"}) {
    const ProcessResult result = run_matrix({"import-log", file("out.txt", content)});
    EXPECT_EQ(result.status, 2);
    EXPECT_THAT(result.errors, AllOf(HasSubstr("out.txt"), HasSubstr("CUDNN_LOGLEVEL_DBG=3"),
                                     HasSubstr("CUDNN_LOGINFO_DBG=1"), HasSubstr("CUDNN_LOGDEST_DBG")));
  }
}

TEST_F(LogCommands, ImportDoesNotWriteOverTheLog) {
  const std::string log = file("a.log", pytorch_form.legacy());
  EXPECT_EQ(run_matrix({"import-log", log, "--out", log}).status, 2);
  EXPECT_EQ(read_file(log), pytorch_form.legacy());
}

TEST_F(LogCommands, CaptureAddsUpEveryProcessAndKeepsItsOutputApart) {
  const auto arguments = capture(pytorch_form.graph(), "true", {"--keep-logs", folder / "logs"});
  const ProcessResult result = run_matrix(arguments);
  ASSERT_EQ(result.status, 0) << result.errors;
  EXPECT_EQ(parse_json(result.output, "output")["cases"].at(0)["calls"], 2);
  EXPECT_THAT(result.errors, HasSubstr("arguments: --out  [a,b] -- -v\n"));
  EXPECT_EQ(list_folder(folder / "logs").size(), 2U);
  EXPECT_THAT(run_matrix(arguments).errors, HasSubstr("earlier capture"));
}

TEST_F(LogCommands, CaptureKeepsWhatRanBeforeAFailureOrTheTimeLimit) {
  const ProcessResult failed = run_matrix(capture(pytorch_form.graph(), "exit 5"));
  EXPECT_EQ(failed.status, 3);
  EXPECT_THAT(failed.errors, HasSubstr("status 5"));
  const ProcessResult stopped =
      run_matrix(capture(pytorch_form.graph(), "exec sleep 60", {"--stop-after", "2s"}));
  EXPECT_EQ(stopped.status, 0) << stopped.errors;
  EXPECT_THAT((std::vector{failed.output, stopped.output}), ::testing::Each(HasSubstr("\"calls\": 2")));
  EXPECT_THAT(run_matrix({"capture", "--", "true"}).errors, HasSubstr("logged no cuDNN call"));
}

TEST_F(LogCommands, CompareListsTheDifferencesAndWritesTheSuite) {
  const std::string first = file("a.log", pytorch_form.legacy());
  const ProcessResult result = run_matrix(
      {"compare-logs", first, file("b.log", onnxruntime_form.legacy()), "--out", folder / "f.yaml"});
  ASSERT_EQ(result.status, 0) << result.errors;
  EXPECT_THAT(result.output, AllOf(HasSubstr("1 operation paired"), HasSubstr("33,554,432 B, a cap")));
  EXPECT_THAT(read_file(folder / "f.yaml"), HasSubstr("first+workspace"));
  EXPECT_THAT(run_matrix({"compare-logs", first}).errors, HasSubstr("two logs"));
}

TEST_F(LogCommands, CompareNamesTheCauseFromResults) {
  GpuRun run;
  for (const auto& [role, time] : std::map<std::string, double>{{"first", 10},
                                                                {"first+search", 10},
                                                                {"first+layout", 30},
                                                                {"second", 30},
                                                                {"second+search", 30},
                                                                {"second+layout", 10}}) {
    run.cases.push_back({.name = "conv/fwd/" + role, .status = CaseStatus::ok, .samples_us = {{time}}});
  }
  const std::string results =
      file("results.json", results_json({.cells = {{.id = "cell", .timings = {run}}}}));
  const ProcessResult result = run_matrix({"compare-logs", "--results", results, "--json"});
  ASSERT_EQ(result.status, 0) << result.errors;
  const Json explanation = parse_json(result.output, "output")["explanations"].at(0);
  EXPECT_EQ(explanation["main_cause"], "layout");
  EXPECT_EQ(explanation["ratio"], 3);
  file("results.json", results_json({.cells = {{.id = "cell"}}}));
  EXPECT_THAT(run_matrix({"compare-logs", "--results", results}).errors, HasSubstr("no timings"));
}

}  // namespace
}  // namespace matrix::testing
