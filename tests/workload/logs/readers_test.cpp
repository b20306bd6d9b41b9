#include <random>

#include "testing/errors.hpp"
#include "testing/source_tree.hpp"
#include "workload/logs/import_properties.hpp"
#include "workload/logs/readers/scan.hpp"

namespace matrix::testing {
namespace {

std::vector<std::string> cases_in(const std::string& text) {
  const TemporaryFolder folder;
  check_import_properties(text, folder / "suite.yaml");
  std::vector<std::string> lines;
  for (const Case& work : suite_from_log(import_text(text), "m").suite.cases)
    lines.push_back(fmt::format("{} × {}", work.weight, describe(work)));
  return lines;
}

std::string notes_on(const std::string& text) {
  return fmt::format("{}", fmt::join(remark_lines(import_text(text)), "\n"));
}

std::string pasted(const std::string& name) {
  return read_file(source_file("tests/data/logs/" + name));
}

// A tensor that is stored has a number under 100.
std::string port(const std::string& name, int number, const Sizes& sizes, bool transposed = false) {
  const Sizes strides{sizes[1] * sizes[2] * sizes[3], sizes[2] * sizes[3], transposed ? 1 : sizes[3],
                      transposed ? sizes[2] : 1};
  return fmt::format(
             "{}Desc: type=CUDNN_BACKEND_TENSOR_DESCRIPTOR:\ntype: type=cudnnDataType_t; val=CUDNN_DATA_HALF "
             "(2);\n"
             "uid: type=int64_t; val={};\nisVirtual: type=bool; val={};\n",
             name, number, number >= 100) +
         list_field("dimA", sizes) + list_field("strideA", strides);
}

std::string step(const std::string& kind, const std::string& ports) {
  return fmt::format("operation: type=CUDNN_BACKEND_OPERATION_{}_DESCRIPTOR:\n{}", kind, ports);
}

std::string pointwise(const std::string& mode, const std::string& ports = "") {
  return step("POINTWISE", fmt::format("pwDesc: type=CUDNN_BACKEND_POINTWISE_DESCRIPTOR:\nmode: "
                                       "type=cudnnPointwiseMode_t; val=CUDNN_POINTWISE_{} (0);\n{}",
                                       mode, ports));
}

const Sizes query_sizes{2, 8, 16, 64}, key_sizes{2, 2, 32, 64}, score_sizes{2, 8, 16, 32};
const std::string head_sizes = "fp16, batch 2, 8 heads of 64, 2 key heads, length 16, key length 32";

TEST(Attention, IsReadAsOneOperation) {
  const std::string tensors = port("q", 0, query_sizes) + port("k", 1, key_sizes) + port("v", 2, key_sizes);
  const auto logged = [&](const std::string& more) {
    return SampleConvolution().execute(step("SDPA_FWD", tensors + more));
  };
  const std::string training = logged(port("stats", 8, {2, 8, 16, 1}));
  EXPECT_THAT(
      cases_in(training + training + logged("")),
      ElementsAre("2 × attention fwd " + head_sizes, "1 × attention fwd " + head_sizes + ", inference"));
  EXPECT_EQ(notes_on(training), "");
  EXPECT_THAT(notes_on(logged(port("blockMask", 9, score_sizes))), HasSubstr("without its blockMaskDesc"));
  EXPECT_THAT(cases_in(logged(port("seqLenKV", 9, {2, 1, 1, 1}))), ElementsAre(HasSubstr("padding mask")));
}

// The fields are in the order in which cuDNN 9.21 logs them.
TEST(Attention, HoldsItsMaskAndItsSoftmaxFromCudnn921) {
  const auto logged = [&](const std::string& masks) {
    return SampleConvolution().execute(
        step("SDPA_FWD", port("q", 0, query_sizes) + port("k", 1, key_sizes) + port("v", 2, key_sizes)) +
        masks +
        step("SOFTMAX", port("stats", 8, {2, 8, 16, 1}) + "dropoutProbability: type=float; val=0.25;\n"));
  };
  const std::string causal = step("DIAGONAL_BAND_MASK", port("x", 100, score_sizes));
  const std::string window = step("DIAGONAL_BAND_MASK", port("leftBound", 9, {1, 1, 1, 1}));
  EXPECT_THAT(cases_in(logged(causal)),
              ElementsAre("1 × attention fwd " + head_sizes + ", causal mask, dropout 0.25"));
  EXPECT_EQ(notes_on(logged(causal)), "");
  EXPECT_THAT(notes_on(logged(causal + window)), HasSubstr("without its sliding window"));
}

TEST(ErrorLines, OfPyTorchAndXlaGiveTheirWholeProblem) {
  EXPECT_THAT(
      cases_in("RuntimeError: CUDA error: CUBLAS_STATUS_NOT_SUPPORTED when calling cublasLtMatmul with "
               "transpose_mat1 1 transpose_mat2 0 m 96 n 48 k 32 mat1_ld 32 mat2_ld 32 result_ld 96 "
               "abcType 14 computeType 68 scaleType 0\n"),
      ElementsAre(AllOf(HasSubstr("bf16"), HasSubstr("96"), HasSubstr("48"), HasSubstr("32"))));
  const std::string xla =
      "Trying algorithm eng0{} for conv (f16[4,8,8,32]{3,2,1,0}, u8[0]{0}) "
      "custom-call(f16[4,16,16,8]{3,2,1,0}, "
      "f16[32,3,3,8]{3,2,1,0}), window={size=3x3 stride=2x2 pad=1_1x1_1}, dim_labels=b01f_o01i->b01f, "
      "custom_call_target=\"__cudnn$convForward\" is taking a while...\n";
  EXPECT_THAT(cases_in(xla), ElementsAre(AllOf(HasSubstr("fwd fp16"), HasSubstr("input 4×8×16×16"),
                                               HasSubstr("filter 32×8×3×3"), HasSubstr("stride 2"))));
  EXPECT_THAT(notes_on(replace_all(xla, "b01f_o01i", "b0f_o01i")), HasSubstr("does not fit its labels"));
}

TEST(Attention, IsReadAsAGraphOfManyWithItsMasks) {
  const auto product = [](int a, const Sizes& a_sizes, int b, const Sizes& b_sizes) {
    return step("MATMUL", port("a", a, a_sizes) + port("b", b, b_sizes, b_sizes[2] == 64));
  };
  const std::string scores = product(0, query_sizes, 1, {2, 2, 64, 32}) + pointwise("EXP");
  const std::string weighted = product(101, score_sizes, 2, key_sizes);
  const auto forward = [&](const std::string& more) {
    return SampleConvolution().execute(
        scores + more + pointwise("ADD", port("b", 102, score_sizes) + port("y", 8, {2, 8, 16, 1})) +
        weighted);
  };
  const std::string bias = pointwise("ADD", port("b", 4, {2, 1, 16, 32}) + port("y", 103, score_sizes));
  const std::string dropout = step("RNG", "bernoulliProbability: type=double; val=0.9;\n");
  const std::string backward = SampleConvolution().execute(
      pointwise("MUL", port("x", 9, query_sizes)) + scores + pointwise("CMP_GE") +
      product(9, query_sizes, 2, {2, 2, 64, 32}) + weighted + weighted + weighted + pointwise("IDENTITY"));
  EXPECT_THAT(
      cases_in(forward(bias + dropout) + backward),
      ElementsAre("1 × attention fwd " + head_sizes + ", bias mask, a mask for each sequence, dropout 0.1",
                  "1 × attention bwd " + head_sizes + ", causal mask"));
  EXPECT_EQ(notes_on(forward(bias + dropout) + backward), "");
  EXPECT_THAT(notes_on(forward(bias + pointwise("CMP_GE") + pointwise("CMP_GT"))),
              AllOf(HasSubstr("without its operation cmp-gt"),
                    HasSubstr("without its bias mask, beside the causal one")));
}

TEST(Convolutions, KeepTheirEpiloguePaddingAndType) {
  const SampleConvolution sample;
  const std::string result = port("y", 5, sample.output);
  const std::string addition =
      pointwise("ADD", port("b", 3, sample.output) + result + "alpha2: type=double; val=0.5;\n");
  const std::string fused =
      sample.execute(sample.operation() + addition + pointwise("ADD", port("b", 4, {1, 32, 1, 1}) + result) +
                     pointwise("RELU_FWD", result));
  EXPECT_THAT(cases_in(fused), ElementsAre(HasSubstr("graph API, engine 1, beta 0.5, bias, relu")));
  EXPECT_EQ(notes_on(fused), "");
  const std::string activation =
      "activationDesc: type=cudnnActivationDescriptor_t:\nmode: type=cudnnActivationMode_t; "
      "val=CUDNN_ACTIVATION_RELU (1);\n";
  EXPECT_THAT(
      cases_in(sample.legacy("BiasActivationForward", sample.tensor("biasDesc", {1, 32, 1, 1}) + activation)),
      ElementsAre(HasSubstr("algorithm 1, bias, relu")));
  EXPECT_THAT(cases_in(replace_all(SampleConvolution{.output = {8, 32, 9, 12}}.graph(),
                                   "upperPadA: type=int; val=[1", "upperPadA: type=int; val=[0")),
              ElementsAre(HasSubstr("pad 1, end pad 0×1")));
  EXPECT_THAT(
      cases_in(SampleConvolution{.type = "CUDNN_DATA_INT8 (3)", .compute = "CUDNN_DATA_INT32 (4)"}.legacy()),
      ElementsAre(HasSubstr("fwd int8")));
}

std::string lt_line(const std::string& function, const std::string& settings = "",
                    const std::string& beta = "0") {
  return fmt::format(
      "[2026-12-25 15:32:01][cublasLt][52][Trace][cublasLt{}] A=0X7F Adesc=[type=R_16BF rows=8 cols=24 ld=8] "
      "B=0X7F "
      "Bdesc=[type=R_16BF rows=8 cols=16 ld=8] C=0X7F Cdesc=[type=R_16BF rows=24 cols=16 ld=24] D=0X7F "
      "Ddesc=[type=R_16BF "
      "rows=24 cols=16 ld=24] computeDesc=[computeType=COMPUTE_32F scaleType=R_32F transa=OP_T{}] "
      "algo=[algoId=66] "
      "workSpace=0X7F workSpaceSizeInBytes=1048576 beta={} outOfPlace=0 stream=0X0\n",
      function, settings, beta);
}

std::string cublas_call(const std::string& function, const std::string& more,
                        const std::string& mode = "DEFAULT") {
  std::string text = fmt::format(
      "I! cuBLAS (v13.1.0) function cublasStatus_t cublas{}(cublasHandle_t, int) called:\n", function);
  for (const std::string& argument :
       split("transa=CUBLAS_OP_T(1) transb=CUBLAS_OP_N(0) m=24 n=16 k=8 lda=8 ldb=8 ldc=24" + more, ' ')) {
    text += "i!  " + replace_all(argument, "=", ": type=SOME TYPE; val=") + "\n";
  }
  return text + fmt::format(
                    "i! Time: 2026-12-25T15:32:01\ni!Process=52; Thread=14; MathMode=CUBLAS_{}_MATH\n", mode);
}

TEST(Products, AreCountedOnceThoughBothLogsShowThem) {
  const std::string outer = cublas_call("GemmEx",
                                        " Atype=CUDA_R_16BF(14) Btype=CUDA_R_16BF(14) Ctype=CUDA_R_16BF(14) "
                                        "computeType=CUBLAS_COMPUTE_32F(68)");
  const std::string inner = lt_line("TSTMatmul", " smCountTarget=132");
  const std::string product = "gemm fwd bf16, m 24, n 16, k 8, A transposed";
  EXPECT_THAT(
      cases_in(outer + inner + outer + inner + lt_line("Matmul", " epilogue=EPILOGUE_GELU_BIAS", "?")),
      ElementsAre("2 × " + product,
                  "1 × " + product + ", cuBLASLt, beta 1, bias, gelu, workspace up to 1.0 MB"));
  EXPECT_EQ(notes_on(outer + inner), "");
  EXPECT_THAT(cases_in(outer + outer + outer + inner), ElementsAre("3 × " + product));
  EXPECT_THAT(notes_on(outer), HasSubstr("does not show beta"));
  EXPECT_THAT(cases_in(cublas_call("SgemmStridedBatched", " strideA=192 strideB=128 strideC=384 batchCount=3",
                                   "TF32_TENSOR_OP")),
              ElementsAre("1 × gemm fwd tf32, m 24, n 16, k 8, A transposed, batch of 3"));
}

TEST(Products, ThatCudnnCalledAreLeftOutOfBothLogs) {
  const std::string outer = cublas_call("GemmEx",
                                        " Atype=CUDA_R_16BF(14) Btype=CUDA_R_16BF(14) Ctype=CUDA_R_16BF(14) "
                                        "computeType=CUBLAS_COMPUTE_32F(68)");
  const std::string own = lt_line("TSTMatmul");
  const std::string log = outer + own + outer + replace_all(own, "Trace", "cuDNN") + pasted("rnn.log");
  EXPECT_THAT(cases_in(log), ElementsAre(HasSubstr("1 × "), HasSubstr("1 × ")));
  EXPECT_THAT(notes_on(log), AllOf(HasSubstr("that cuDNN called"), ::testing::Not(HasSubstr("may repeat"))));
  EXPECT_THAT(notes_on(own + pasted("rnn.log")), HasSubstr("may repeat"));
}

TEST(Scan, AgreesWithTheStandardLibrary) {
  std::mt19937 random(5);
  const auto text_of = [&](size_t length) {
    std::string text(length, ' ');
    for (char& letter : text) letter = "a\n\xC2"[random() % 3];
    return text;
  };
  for (int i = 0; i < 3000; ++i) {
    const std::string text = text_of(random() % 200);
    const std::string part = text_of(1 + random() % 6);
    const size_t from = random() % 210;
    ASSERT_EQ(logs::scan::find(text, part, from), text.find(part, from)) << i;
    ASSERT_EQ(logs::scan::count_lines(text), static_cast<size_t>(std::ranges::count(text, '\n'))) << i;
  }
}

TEST(Products, NameWhatTheReplayLeavesOut) {
  EXPECT_THAT(notes_on(lt_line("Matmul", " epilogue=EPILOGUE_GELU_AUX aScaleMode=VEC32_UE8M0")),
              AllOf(HasSubstr("without the AUX"), HasSubstr("without its aScaleMode")));
  EXPECT_THAT(notes_on(replace_all(lt_line("Matmul"), "ld=8", "ld=80")), HasSubstr("have gaps"));
  EXPECT_THAT(notes_on(replace_all(lt_line("Matmul"), "cols=24", "cols=2")),
              HasSubstr("do not fit together"));
  const std::string line = lt_line("Matmul");
  for (size_t cut = 0; cut <= line.find("beta=") + 5; ++cut)
    ASSERT_THAT(import_text(line.substr(0, cut)).operations, IsEmpty()) << cut;
}

TEST(Products, KeepTheirLinesInALongLog) {
  const ImportedLog log = import_text(
      std::string(2'000'000, '\n') + lt_line("Matmul") + std::string(600'000, '\n') + lt_line("Matmul"),
      1 << 16);
  EXPECT_EQ(log.operations.at(0).first.line, 2'000'001U);
  EXPECT_EQ(log.operations.at(0).calls, 2U);
}

TEST(Pasted, SearchesAndQueriesGiveCasesWhereNothingRan) {
  EXPECT_THAT(cases_in(pasted("find-only-first.log")),
              ElementsAre(HasSubstr("conv2d fwd fp16, input 16×128×1×400, filter 256×128×1×11, pad 0×5, "
                                    "stride 1×2, exhaustive search")));
  EXPECT_THAT(cases_in(pasted("query-only.log")), ElementsAre(HasSubstr("input 2×8×12×12, filter 8×8×3×3")));
  EXPECT_THAT(notes_on(pasted("query-only.log")), HasSubstr("only queried"));
  EXPECT_THAT(cases_in(pasted("query-only.log") + SampleConvolution().legacy()),
              ElementsAre(HasSubstr("8×16×10×12")));
  EXPECT_THAT(error_of([] { require_operations(import_text(record("cudnnCreate", "")), "a.log"); }),
              Not(HasSubstr("CUDNN_LOG")));
}

TEST(Pasted, LogsDifferInAllThatChangesTheWork) {
  const auto differences = [](const std::string& first, const std::string& second) {
    std::vector<Factor> factors;
    const LogComparison comparison = compare_logs(import_text(first), import_text(second));
    for (const Difference& difference : comparison.pairs.at(0).differences)
      factors.push_back(difference.factor);
    return factors;
  };
  EXPECT_THAT(
      differences(pasted("find-only-first.log"), pasted("find-only-second.log")),
      ElementsAre(Factor::batch, Factor::size, Factor::orientation, Factor::compute, Factor::workspace));
  EXPECT_THAT(differences(pasted("beta0.log"), pasted("beta1.log")), ElementsAre(Factor::beta));
  EXPECT_THAT(differences(lt_line("HSHMatmul"), lt_line("Matmul", " epilogue=EPILOGUE_BIAS")),
              ElementsAre(Factor::api, Factor::workspace, Factor::fusion));
}

TEST(Pasted, ErrorsOfFrameworksGiveTheirConvolution) {
  for (const char* name : {"frontend-graph.txt", "torch-error-dump.txt"}) {
    const std::string text = "RuntimeError: cuDNN failed; " + pasted(name);
    const std::vector<std::string> right = cases_in(text + "; and more");
    EXPECT_THAT(right, ElementsAre(HasSubstr("conv2d fwd fp32, input 2×16×40×40, filter 24×16×3×3, pad 1")));
    EXPECT_EQ(cases_in(replace_all(text, "\n", "\r\n> ")), right);
    for (size_t cut = 0; cut < text.size(); ++cut) {
      if (import_text(text.substr(0, cut)).operations.empty()) continue;
      ASSERT_EQ(cases_in(text.substr(0, cut)), right) << cut;
    }
  }
  EXPECT_THAT(cases_in(pasted("torch-error-dump.txt") + "Backward data algorithm: 1"),
              ElementsAre(HasSubstr("dgrad")));
  EXPECT_EQ(import_text(R"({"context": "a prompt"} ConvolutionParams)").records, 0U);
}

}  // namespace
}  // namespace matrix::testing
