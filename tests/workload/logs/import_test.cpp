#include <random>

#include "testing/errors.hpp"
#include "workload/logs/import_properties.hpp"

namespace matrix::testing {

using namespace logs;

namespace {

using Sample = SampleConvolution;
using Lines = std::vector<std::string>;

Lines described(const ImportedLog& log) {
  Lines lines;
  for (const LoggedOperation& operation : log.operations) {
    lines.push_back(fmt::format("{} × {}", operation.calls, describe(operation.execution.work)));
  }
  return lines;
}

Lines remarks_on(const std::string& text) {
  return remark_lines(import_text(text));
}

// "1×3 2×1": each algorithm, and its calls.
std::string algorithms_in(const std::string& text, const ImportOptions& options = {}) {
  Lines parts;
  for (const LoggedOperation& operation : import_text(text, std::string::npos, options).operations) {
    parts.push_back(fmt::format("{}×{}", operation.execution.work.conv.algorithm, operation.calls));
  }
  return fmt::format("{}", fmt::join(parts, " "));
}

std::string traceback(char letter, const std::string& severity) {
  return fmt::format(
      "{0}! CuDNN (v91900 56) function cudnnConvolutionForward() called:\n"
      "{1}!     {2}: CUDNN_STATUS_NOT_SUPPORTED; Reason: finalize_internal()\n"
      "{1}! Process=7; Thread=1; GPU=NULL; Handle=NULL; StreamId=NULL.\n",
      letter, lower(std::string(1, letter)), severity);
}

const std::string set_up = record("cudnnSetTensorNdDescriptor", "dimA: type=int; val=[1,2,3,4];");
const std::string mixed_log = set_up + Sample().legacy() + Sample().inner() + traceback('W', "Warning") +
                              "epoch 1: loss 0.3, so-called progress\n" +
                              Sample{.thread = 2}.legacy("BackwardData") + pytorch_form.graph() +
                              rnn_forward + Sample().legacy() + Sample().inner() + rnn_backward +
                              Sample().legacy() + traceback('E', "Error");

TEST(Import, CountsExecutionsAndNotRecords) {
  const ImportedLog log = import_text(mixed_log);
  EXPECT_THAT(
      described(log),
      ElementsAre(
          "2 × conv2d fwd fp16, input 8×16×10×12, filter 32×16×3×3, pad 1, algorithm 1, tensor-op math",
          "1 × conv2d dgrad fp16, input 8×16×10×12, filter 32×16×3×3, pad 1, algorithm 1, tensor-op math",
          "1 × conv2d fwd fp16, input 32×896×1×832, filter 1792×896×1×19, pad 0×9, stride 1×2, graph API, "
          "engine 1",
          "1 × gru training fp32, input 6, hidden 20, 2 layers, sequence 50, batch 3, bidirectional, dropout "
          "0.25, algorithm 1, default math"));
  EXPECT_EQ(place_text(log.operations[0].first), "a.log:6");
  EXPECT_EQ(log.operations[0].execution.workspace, 4100U);
  EXPECT_THAT(log.operations[2].execution.work.conv.knobs, ElementsAre(Knob{2, 5}, Knob{14, 4}));
  EXPECT_EQ(platform_text(log), "cuDNN 9.19.0 on Some GPU");
  EXPECT_THAT(remark_lines(log),
              ElementsAre(HasSubstr("1 record left out: cudnnConvolutionForward: the call failed")));
}

TEST(Import, ReadsLayoutGroupsAndThreeDimensions) {
  const Sample sample{.input = {2, 8, 5, 6, 7},
                      .filter = {4, 2, 3, 1, 1},
                      .output = {2, 4, 2, 6, 7},
                      .pad = {0, 0, 0},
                      .stride = {2, 1, 1},
                      .groups = 4,
                      .channels_last = true,
                      .type = "CUDNN_DATA_FLOAT (0)",
                      .version = "7605"};
  const std::string shape =
      "fp32, input 2×8×5×6×7, filter 4×2×3×1×1, stride 2×1×1, 4 groups, channels last, ";
  const ImportedLog log = import_text(sample.legacy("BackwardFilter") + sample.graph());
  EXPECT_THAT(described(log), ElementsAre("1 × conv3d wgrad " + shape + "algorithm 1, tensor-op math",
                                          "1 × conv3d fwd " + shape + "graph API, engine 1, default math"));
  EXPECT_THAT(log.cudnn_versions, ElementsAre("7.6.5"));
}

TEST(Import, TakesTheLayoutFromTheOutputWhereTheInputHasOneChannel) {
  const Sample sample{.input = {8, 1, 10, 12}, .filter = {32, 1, 3, 3}, .channels_last = true};
  const ImportedLog log = import_text(sample.legacy());
  EXPECT_EQ(log.operations.at(0).execution.work.conv.layout, Layout::channels_last);
  EXPECT_THAT(log.inexact, IsEmpty());
}

TEST(Import, ReadsTheRnnCallsOfCudnn7) {
  const std::string fields = "rnnDesc: type=cudnnRNNDescriptor_t:" + rnn_settings + R"(
    mode: type=cudnnRNNMode_t; val=CUDNN_LSTM (2);
    recProjSize: type=int; val=20;
    math_mode: type=cudnnMathType_t; val=CUDNN_TENSOR_OP_MATH (1);
seqLength: type=int; val=9;
)" + Sample().tensor("xDesc", {4, 14, 1});
  EXPECT_THAT(described(import_text(record("cudnnRNNForwardInference", fields, 1, "7605"))),
              ElementsAre("1 × lstm inference fp16, input 14, hidden 20, 2 layers, sequence 9, batch 4, "
                          "bidirectional, algorithm 1, tensor-op math"));
}

TEST(Import, GivesTheSameCasesHoweverTheLogWasPasted) {
  std::string stripped = mixed_log;
  for (const char* prefix : {"I! ", "i! ", "W! ", "w! ", "E! ", "e! "})
    stripped = replace_all(stripped, prefix, "");
  const std::string flat = replace_all(stripped, "    ", "");
  std::string utf16 = "\xFF\xFE";
  for (const char letter : replace_all(mixed_log, "\n", "\r\n")) utf16 += {letter, '\0'};
  for (const std::string& variant :
       {stripped, flat, replace_all(flat, "\n", " "), replace_all(flat, "\n", ""),
        replace_all(flat, " ", "\n"), replace_all(mixed_log, "\n", ""), replace_all(mixed_log, "\n", "\r"),
        "\xEF\xBB\xBF" + mixed_log, replace_all(mixed_log, " ", "\xC2\xA0"),
        replace_all(mixed_log, "\n", "\n> [rank0]: 12:00:01 "), utf16, utf16.substr(3)}) {
    const ImportedLog log = import_text(variant, 1001);
    EXPECT_EQ(described(log), described(import_text(mixed_log))) << variant.substr(0, 300);
    EXPECT_EQ(log.unused.size(), 1U) << variant.substr(0, 300);
  }
  EXPECT_EQ(import_text(utf16).operations.at(0).first.line, 6U);
}

TEST(Import, NeverInventsAShapeFromALogCutAtEitherEnd) {
  for (const std::string& whole : {Sample().legacy(), Sample().execute(Sample().operation()), rnn_forward}) {
    const Lines right = described(import_text(whole));
    for (size_t cut = 0; cut < whole.size(); ++cut) {
      for (const std::string& part : {whole.substr(0, cut), whole.substr(cut)}) {
        const ImportedLog log = import_text(part);
        if (!log.operations.empty()) {
          ASSERT_EQ(described(log), right) << part;
        } else if (contains(part, "type=cudnn")) {
          ASSERT_THAT(log.unused, Not(IsEmpty())) << part;
        }
      }
    }
  }
}

TEST(Import, SaysWhereTheLogIsCut) {
  const std::string call = Sample().legacy();
  const std::string start = "hello\n" + call.substr(call.find("i!     convDesc")) + Sample().inner();
  EXPECT_THAT(
      remarks_on(start + call.substr(0, call.find("3,3]"))),
      ElementsAre(
          "1 record left out: part of a record whose heading is missing (at a.log:2)",
          fmt::format(
              "1 record left out: cudnnConvolutionForward: cut off or damaged: dimA is missing (at a.log:{})",
              std::ranges::count(start, '\n') + 1)));
}

TEST(Import, LeavesOutWhatItCannotReplayAndSaysWhy) {
  const std::string call = Sample().legacy();
  const std::string graph = Sample().graph();
  const std::vector<std::pair<std::string, std::string>> logs = {
      {Sample{.output = {8, 32, 9, 12}}.legacy(), "do not fit together"},
      {Sample{.groups = 2}.legacy(), "do not fit together"},
      {Sample{.type = "CUDNN_DATA_INT8x4 (5)"}.legacy(), "no data type CUDNN_DATA_INT8x4"},
      {Sample{.algorithm = 8}.legacy(), "no such algorithm"},
      {replace_all(call, "[1920,120,", "[4000,120,"), "neither packed"},
      {replace_all(call, "[8,16,", "[8,1step 2\n6,"), "dimA cannot be read"},
      {call.substr(0, call.find("i!     convDesc")) + call.substr(call.find('\n')),
       "mixed with another record"},
      {replace_all(graph, "upperPadA: type=int; val=[1", "upperPadA: type=int; val=[0"),
       "do not fit together"},
      {Sample().graph("CUDNN_STATUS_EXECUTION_FAILED (5000)"), "the call failed"},
      {Sample().execute(""), "shows no graph"},
      {Sample().execute("op: type=CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR:\n"),
       "without a convolution: matmul"},
      {Sample().execute(Sample().operation() + Sample().operation()), "several convolutions"},
      {replace_all(rnn_forward, "projSize: type=int; val=20", "projSize: type=int; val=5"), "projection"},
      {rnn_backward, "without a usable forward pass"},
      {record("cudnnPoolingForward", ""), "cudnnPoolingForward: suites have no such operation"},
  };
  for (const auto& [text, reason] : logs) {
    EXPECT_THAT(error_of([&] { require_operations(import_text(text), "a.log"); }),
                AllOf(HasSubstr(reason), HasSubstr("(at a.log:1)")));
  }
}

TEST(Import, ReportsAFusedGraphAndReplaysItsConvolutionUnpinned) {
  const std::string tanh =
      "pointwiseOp: type=CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR:\npwDesc: "
      "type=CUDNN_BACKEND_POINTWISE_DESCRIPTOR:\n"
      "mode: type=cudnnPointwiseMode_t; val=CUDNN_POINTWISE_TANH_FWD (101);\n" +
      Sample().tensor("xDesc", {8, 32, 10, 12}, true);
  const ImportedLog log = import_text(Sample().execute(Sample().operation() + tanh) + Sample().inner());
  EXPECT_THAT(remark_lines(log),
              ElementsAre("1 record not replayed exactly: a fused graph: its convolution is "
                          "replayed alone, without tanh-fwd (at a.log:1)"));
  const Case work = suite_from_log(log, "m").suite.cases.at(0);
  EXPECT_EQ(work.name, "conv-8x16x10x12-k32-3x3/fwd/unfused");
  EXPECT_EQ(work.conv.search, Search::heuristic);
  EXPECT_THAT(
      remarks_on(Sample().legacy("BiasActivationForward", Sample().tensor("biasDesc", {1, 32, 1, 1}))),
      ElementsAre(HasSubstr("without bias and activation")));
}

TEST(Import, ReportsWhatItReplaysInexactly) {
  EXPECT_THAT(remarks_on(rnn_forward), ElementsAre(HasSubstr("no backward pass")));
  EXPECT_THAT(remarks_on(replace_all(rnn_forward, "[50,50,50]", "[50,7,2]") + rnn_backward),
              ElementsAre(HasSubstr("differ in length")));
  EXPECT_THAT(remarks_on(replace_all(Sample().legacy(), "NCHW (0)", "NHWC (1)")),
              ElementsAre(HasSubstr("differ in layout")));
  EXPECT_THAT(remarks_on(replace_all(Sample().graph(), "STAGES", "NOVELTY")),
              ElementsAre(HasSubstr("CUDNN_KNOB_TYPE_NOVELTY is unknown")));
}

TEST(Import, UsesAnInnerRecordOnlyWhereNothingElseShowsTheShape) {
  EXPECT_EQ(algorithms_in(Sample().inner() + Sample().inner()), "1×2");
  EXPECT_EQ(algorithms_in(Sample().execute("") + Sample().inner()), "1×1");
  EXPECT_EQ(algorithms_in(Sample().find() + Sample().inner()), "0×1");
  const std::string cut_after_the_call = Sample{.algorithm = 45}.inner() + Sample().legacy();
  EXPECT_EQ(algorithms_in(cut_after_the_call), "1×1");
  EXPECT_THAT(remarks_on(cut_after_the_call), ElementsAre(HasSubstr("left out: an inner record")));
  EXPECT_THAT(remarks_on(Sample().inner()), ElementsAre(HasSubstr("not replayed exactly: an inner record")));
}

TEST(Import, AnErrorTakesBackOnlyItsOwnThreadsCall) {
  const std::string calls = Sample().legacy() + Sample{.algorithm = 2, .thread = 2}.legacy();
  EXPECT_EQ(algorithms_in(calls + traceback('E', "Error") + traceback('E', "Error")), "2×1");
}

// A digit runs that engine or algorithm, `|` makes a variant pack, `h` asks the heuristic and `f` calls Find.
std::string calls(std::string_view pattern, Api api) {
  std::string text;
  for (const char step : pattern) {
    const Sample sample{.algorithm = step - '0'};
    if (step == '|' || step == 'h') {
      text += record("cudnnBackendFinalize", fmt::format("descriptor: type=CUDNN_BACKEND_{}_DESCRIPTOR:",
                                                         step == '|' ? "VARIANT_PACK" : "ENGINEHEUR"));
    } else {
      text += step == 'f' ? sample.find() : api == Api::graph ? sample.graph() : sample.legacy();
    }
  }
  return text;
}

TEST(Trials, AreNotExecutions) {
  EXPECT_EQ(algorithms_in(calls("h|112233|2|2", Api::graph)), "2×2");
  EXPECT_EQ(algorithms_in(calls("|h112233|3|3|3", Api::graph)), "3×3");
  EXPECT_EQ(algorithms_in(calls("h|1122|2", Api::graph)), "2×1");
  EXPECT_EQ(algorithms_in(calls("h|11|1|1", Api::graph)), "1×2");
  EXPECT_EQ(algorithms_in(calls("h|11221133|1", Api::graph)), "1×1");
  EXPECT_EQ(algorithms_in(calls("h|1122111", Api::graph)), "1×3");
  EXPECT_EQ(algorithms_in(calls("|1|2|3|2|2", Api::graph)), "2×2");
  EXPECT_EQ(algorithms_in(calls("f01111", Api::legacy)), "1×3");
  EXPECT_EQ(algorithms_in(calls("f012611", Api::legacy)), "1×2");
  EXPECT_THAT(remarks_on(calls("h|112233|2", Api::graph)),
              ElementsAre(HasSubstr("6 records left out: autotuning trials")));
  EXPECT_EQ(algorithms_in(calls("h|1122|2", Api::graph), {.keep_trials = true}), "1×2 2×3");
}

TEST(Trials, AreMarkedWithinFindWhoseFirstCandidateRunsMoreOften) {
  const auto trials = [](std::string_view pattern) {
    return replace_all(calls(pattern, Api::legacy),
                       "i!     algo:", "i!     alpha: type=CUDNN_DATA_FLOAT; val=0.000000;\ni!     algo:");
  };
  EXPECT_EQ(algorithms_in(trials("f00001133") + calls("33", Api::legacy)), "3×2");
  EXPECT_EQ(algorithms_in(trials("f000011") + calls("1", Api::legacy)), "1×1");
  EXPECT_EQ(algorithms_in(trials("f0000") + calls("0", Api::legacy)), "0×1");
  EXPECT_EQ(algorithms_in(trials("00")), "0×2");
  EXPECT_EQ(algorithms_in(calls("000011333", Api::legacy)), "3×1");
}

TEST(Trials, AreSeenInAFusedGraphWhoseEngineIsNotReplayed) {
  const std::string text =
      replace_all(calls("h|112233|2", Api::graph), "i!     engine_id",
                  "i!     op: type=CUDNN_BACKEND_OPERATION_GEN_STATS_DESCRIPTOR:\ni!     engine_id");
  EXPECT_EQ(algorithms_in(text), "0×1");
}

TEST(Trials, AreNotSeenInOrdinaryRuns) {
  EXPECT_EQ(algorithms_in(calls("h|1|1|1", Api::graph)), "1×3");
  EXPECT_EQ(algorithms_in(calls("h|11111", Api::graph)), "1×5");
  EXPECT_EQ(algorithms_in(calls("|1|2|1|2", Api::graph)), "1×2 2×2");
  EXPECT_EQ(algorithms_in(calls("f111", Api::legacy)), "1×3");
  EXPECT_EQ(algorithms_in(calls("11222", Api::legacy)), "1×2 2×3");
}

TEST(Import, KeepsLineNumbersAcrossMuchOfTheProgramsOwnOutput) {
  const ImportedLog log = import_text(set_up + std::string(9'000'000, '\n') + Sample().legacy(), 1 << 16);
  EXPECT_EQ(log.operations.at(0).first.line, 9'000'006U);
  EXPECT_THAT(log.unused, IsEmpty());
}

TEST(ImportedSuite, PinsWhatWasLoggedUnlessAskedToSearch) {
  const ImportedLog log = import_text(Sample().legacy() + Sample{.workspace = 9000}.legacy() +
                                      Sample{.algorithm = 0}.legacy() + onnxruntime_form.legacy());
  const std::vector<Case> pinned = suite_from_log(log, "net").suite.cases;
  ASSERT_EQ(pinned.size(), 3U);
  EXPECT_EQ(pinned[0].weight, 2);
  EXPECT_EQ(pinned[0].workspace_limit, 9000U);
  EXPECT_EQ(pinned[1].name, "conv-8x16x10x12-k32-3x3/fwd.2");
  const std::vector<Case> open = suite_from_log(log, "net", Search::heuristic).suite.cases;
  ASSERT_EQ(open.size(), 2U);
  EXPECT_EQ(open[0].weight, 3);
  EXPECT_EQ(open[0].conv.search, Search::heuristic);
  EXPECT_EQ(open[0].workspace_limit, std::nullopt);
  EXPECT_EQ(open[1].workspace_limit, 32U << 20);
}

TEST(Import, HoldsItsPropertiesUnderRandomDamage) {
  const TemporaryFolder folder;
  std::mt19937 random(6);
  const Lines pieces{"0", "-1", "99999999999", "2147483647",         ",", ";",
                     "]", "\n", ":",           std::string(1, '\0'), ""};
  for (int round = 0; round < 300; ++round) {
    std::string text = mixed_log;
    for (int edit = 0; edit < 6; ++edit) {
      const size_t at = std::min(text.find_first_of("0123456789", random() % text.size()), text.size());
      text.replace(at, random() % 8 == 0 ? random() % 900 : 1, pieces[random() % pieces.size()]);
    }
    ASSERT_NO_THROW(check_import_properties(text, folder / "suite.yaml")) << text;
  }
}

// Real logs are large, and not ours to ship. Any folder of them can be checked for what holds of every log.
TEST(Import, ReadsRealLogsWithoutDamage) {
  const auto folder = environment_variable("MATRIX_TEST_LOGS");
  if (!folder)
    GTEST_SKIP() << "set MATRIX_TEST_LOGS to a folder of whole cuDNN logs, named *.log or *.log.gz";
  size_t logs = 0;
  for (const fs::path& file : list_folder(*folder)) {
    if (!contains(file.filename().string(), ".log")) continue;
    ++logs;
    std::string text;
    log_file(file).read([&](std::string_view block) { text += block; });
    const ImportedLog log = import_text(text);
    EXPECT_THAT(log.operations, Not(IsEmpty())) << file;
    EXPECT_THAT(remark_lines(log),
                ::testing::Each(Not(::testing::ContainsRegex("damaged|missing|mixed|fit"))))
        << file;
    EXPECT_EQ(described(import_text(replace_all(replace_all(text, "i! ", ""), "\n", " "))), described(log))
        << file;
  }
  EXPECT_GT(logs, 0U);
}

}  // namespace
}  // namespace matrix::testing
