#include "core/suite/suite.hpp"

#include "core/formats/json.hpp"
#include "core/suite/case_reader.hpp"
#include "core/system/files.hpp"
#include "testing/errors.hpp"
#include "testing/source_tree.hpp"

namespace matrix::testing {
namespace {

Suite suite_of(const std::string& yaml) {
  const TemporaryFolder folder;
  write_file(folder / "mine.yaml", yaml);
  return read_suite(folder / "mine.yaml");
}

Suite shipped(const std::string& name) {
  return read_suite(find_suite(name, "."));
}

std::vector<std::string> names_in(const Suite& suite) {
  std::vector<std::string> names;
  for (const Case& work : suite.cases) names.push_back(work.name);
  return names;
}

std::string error_in_case(const std::string& keys) {
  return error_of([&] { suite_of("cases:\n  - {name: a, " + keys + "}\n"); });
}

constexpr const char* shape = "input: [1, 4, 8, 8], filter: [6, 4, 3, 3]";

TEST(Suite, FillsInDefaults) {
  const Suite suite =
      suite_of("cases: [{name: a, input: [2, 4, 9], filter: [6, 2, 3], groups: 2, stride: 2}]");
  const Case& work = suite.cases.at(0);
  EXPECT_EQ(suite.name, "mine");
  EXPECT_THAT(work.conv.pad, ElementsAre(0));
  EXPECT_THAT(output_shape(work.conv), ElementsAre(2, 6, 4));
  EXPECT_EQ(describe(work), "conv1d fwd fp32, input 2×4×9, filter 6×2×3, stride 2, 2 groups");
}

TEST(Suite, TypesDecideTheArithmetic) {
  EXPECT_EQ(math_mode({.dtype = DataType::fp32}), Math::fma);
  EXPECT_EQ(math_mode({.dtype = DataType::tf32}), Math::standard);
  EXPECT_EQ(math_mode({.dtype = DataType::bf16}), Math::tensor_op);
  EXPECT_EQ(compute_type({.dtype = DataType::fp16}), DataType::fp32);
  EXPECT_EQ(compute_type({.dtype = DataType::fp64}), DataType::fp64);
}

TEST(Suite, ListsMakeCasesAndGroupsHandDownKeys) {
  const Suite suite = suite_of(R"(
defaults: {layout: channels_last}
cases:
  - name: net
    model: net
    dtype: [fp16, fp32]
    cases:
      - {name: a, input: [1, 4, 8, 8], filter: [6, 4, 3, 3], pass: [fwd, wgrad]}
      - {name: b, op: gemm, m: 1, n: 2, k: 3, weight: 2}
)");
  EXPECT_THAT(names_in(suite), ElementsAre("net/a/fp16/fwd", "net/a/fp16/wgrad", "net/a/fp32/fwd",
                                           "net/a/fp32/wgrad", "net/b/fp16", "net/b/fp32"));
  EXPECT_EQ(suite.cases[1].model, "net/fp16");
  EXPECT_EQ(suite.cases[1].conv.layout, Layout::channels_last);
  EXPECT_EQ(suite.cases[5].model, "net/fp32");
  EXPECT_EQ(suite.cases[5].weight, 2);
}

TEST(Suite, MistakesAreShownInPlace) {
  EXPECT_THAT(error_of([] { suite_of("cases:\n  - name: a\n    strid: 2\n"); }),
              AllOf(HasSubstr("mine.yaml:3:5"), HasSubstr("did you mean 'stride'?"), HasSubstr("^")));
  const std::string with = std::string(shape) + ", ";
  const std::vector<std::pair<std::string, std::string>> mistakes = {
      {"filter: [1, 1, 1]", "'input' is missing"},
      {"input: [1, 4], filter: [1, 4]", "one to three spatial sizes"},
      {"input: [1, 4, 8, 8], filter: [6, 4, 3]", "2 spatial sizes"},
      {"input: [1, 4, 8, 0], filter: [6, 4, 3, 3]", "expected 1 to"},
      {"input: [1, 4, 2, 8], filter: [6, 4, 3, 3], stride: 2", "larger than the padded input"},
      {"input: [2000000000, 4, 2000000000], filter: [6, 4, 3]", "no GPU holds"},
      {with + "groups: 2", "second size must be 2"},
      {with + "groups: 4", "must divide"},
      {with + "pad: [1, 1, 1]", "2 spatial dimensions"},
      {with + "stride: 0", "expected 1 to"},
      {with + "pass: training", "fwd, dgrad and wgrad"},
      {with + "pass: []", "empty"},
      {with + "pass: [fwd, fwd]", "already a case named 'a/fwd'"},
      {with + "dtype: bf16, compute: fp16", "bf16 data is computed in fp32"},
      {with + "dtype: tf32, math: fma", "keeps out"},
      {with + "search: fixed", "'algorithm' is missing"},
      {with + "search: exhaustive, algorithm: 1", "needs 'search: fixed'"},
      {with + "algorithm: 6, pass: dgrad", "expected 0 to 5"},
      {with + "algorithm: 1, knobs: {k2: 1}", "need 'api: graph'"},
      {with + "api: graph, algorithm: 1, knobs: {k2: 1, tile_size: 2}", "set twice"},
      {with + "hidden_size: 3", "does not apply to 'op: conv'"},
      {with + "weight: 0", "above 0"},
      {with + "time_limit: 0", "above 0"},
      {with + "workspace_limit: 32M", "32 MiB"},
      {with + "model: a", "both a case and a model"},
      {"op: rnn, input_size: 1, hidden_size: 1, sequence: 1, batch: 1, dropout: 1", "below 1"}};
  for (const auto& [keys, message] : mistakes) {
    EXPECT_THAT(error_in_case(keys), AllOf(HasSubstr("mine.yaml:2:"), HasSubstr(message))) << keys;
  }
  EXPECT_THAT(error_of([] { suite_of("name: empty"); }), HasSubstr("no cases"));
  EXPECT_THAT(error_of([] { suite_of("format: 2"); }), HasSubstr("format 1"));
}

TEST(Suite, RelationsMustNameWhatExists) {
  const std::string cases = fmt::format("cases: [{{name: a, {}, dtype: [fp16, fp32]}}]\n", shape);
  EXPECT_THAT(error_of([&] { suite_of(cases + "relations: {time_of: a, at_most: 1, times: a/fp32}"); }),
              HasSubstr("did you mean 'a/fp16'?"));
  EXPECT_THAT(suite_of(cases + "relations: {time_of: a/fp16, at_most: 0.5, times: a/fp32}").relations,
              ElementsAre(Relation{"a/fp16", 0.5, "a/fp32"}));
}

TEST(Suite, IncludesEachFileOnceAndRefusesCircles) {
  const TemporaryFolder folder;
  write_file(folder / "in/a.yaml", "include: [reported]");
  write_file(folder / "both.yaml", "include: [in/a.yaml, reported]");
  EXPECT_EQ(read_suite(folder / "both.yaml").cases, shipped("reported").cases);
  write_file(folder / "in/a.yaml", "include: ../both.yaml");
  EXPECT_THAT(error_of([&] { read_suite(folder / "both.yaml"); }), HasSubstr("include itself"));
  EXPECT_THAT(error_of([] { find_suite("regresions", "."); }), HasSubstr("did you mean 'regressions'?"));
}

TEST(Suite, SkipLeavesOutCasesAndTheirRelations) {
  const Suite suite =
      suite_of("include: reported\nskip: [low-scores*, '[gtd]*', large-input/batch-64, '*volume']");
  EXPECT_THAT(names_in(suite),
              ElementsAre("wide-filter/heuristic", "wide-filter/exhaustive", "large-input/batch-63"));
  ASSERT_EQ(suite.relations.size(), 1);
  EXPECT_EQ(suite.relations[0].times, "wide-filter/exhaustive");
  EXPECT_THAT(error_of([] { suite_of("include: reported\nskip: grouped"); }),
              AllOf(HasSubstr("mine.yaml:2:7"), HasSubstr("matches no case")));
  EXPECT_LT(shipped("quick").cases.size(), shipped("regressions").cases.size() / 3);
}

TEST(Suite, WhatIsWrittenReadsBackTheSame) {
  Suite odd = suite_of(fmt::format(
      "cases: [{{name: a, {}, api: graph, algorithm: 28, knobs: {{CUDNN_KNOB_TYPE_TILE_SIZE: 4, 77: -1}}, "
      "flip: true, dilation: [1, 2], math: default, time_limit: 250ms, weight: 1e-7}}]",
      shape));
  EXPECT_THAT(odd.cases[0].conv.knobs, ElementsAre(Knob{2, 4}, Knob{77, -1}));
  for (const char* name : {"null", "~", "a: b # c", "\"'\\\n\t", "- é", " x "}) {
    odd.cases.push_back(odd.cases[0]);
    odd.cases.back().name = name;
  }
  for (const Suite& suite : {odd, shipped("regressions"), shipped("reported"), shipped("models"),
                             read_suite(source_file("tests/data/every-kind.yaml"))}) {
    const Suite again = suite_of(suite_yaml(suite));
    EXPECT_TRUE(again.cases == suite.cases) << suite.name;
    EXPECT_TRUE(again.relations == suite.relations) << suite.name;
  }
}

TEST(Suite, TheSchemaHasTheReadersKeysAndChoices) {
  using ::testing::UnorderedElementsAreArray;
  const Json schema = read_json(source_file("data/schemas/suite.json"));
  const auto keys_of = [](const Json& object) {
    std::vector<std::string> keys;
    for (const auto& item : object.at("properties").items()) keys.push_back(item.key());
    return keys;
  };
  const Json& entry = schema.at("definitions").at("case");
  std::vector<std::string> entry_keys = case_keys();
  entry_keys.insert(entry_keys.end(), {"name", "cases"});
  EXPECT_THAT(keys_of(schema), UnorderedElementsAreArray(suite_keys()));
  EXPECT_THAT(keys_of(entry), UnorderedElementsAreArray(entry_keys));
  EXPECT_THAT(keys_of(schema.at("definitions").at("relation")), UnorderedElementsAreArray(relation_keys()));

  const auto expect_choices = [&](const char* key, auto value) {
    const Json& property = entry.at("properties").at(key);
    const Json& single = property.contains("anyOf") ? property["anyOf"].at(0) : property;
    Json names(enum_names(value));
    // It is the type of no data, only of sums.
    if (names.back() == "int32") names.erase(names.size() - 1);
    EXPECT_EQ(single.at("enum"), names) << key;
  };
  expect_choices("op", Op{});
  expect_choices("pass", Pass{});
  expect_choices("dtype", DataType{});
  expect_choices("math", Math{});
  expect_choices("layout", Layout{});
  expect_choices("api", Api{});
  expect_choices("search", Search{});
  expect_choices("cell", RnnCell{});
  expect_choices("library", GemmLibrary{});
  expect_choices("mask", Mask{});
  expect_choices("order", HeadOrder{});
  expect_choices("activation", Activation{});
}

TEST(Suite, DescribesEveryKeyThatChangesTheWork) {
  const Suite suite = suite_of(R"(
cases:
  - {name: a, op: attention, dtype: bf16, pass: bwd, batch: 2, heads: 8, kv_heads: 2, q_length: 5, kv_length: 7,
     head_size: 64, mask: bias, mask_per_head: true, order: bshd, dropout: 0.1, scores: [-3, 4]}
  - {name: b, op: gemm, dtype: fp8, m: 16, n: 32, k: 48, batch_count: 3, beta: 1, bias: true, activation: gelu}
  - {name: c, dtype: int8, input: [1, 4, 8], filter: [4, 4, 2], pad_end: 1, api: graph}
)");
  EXPECT_EQ(
      describe(suite.cases.at(0)),
      "attention bwd bf16, batch 2, 8 heads of 64, 2 key heads, length 5, key length 7, bias mask, a mask "
      "for each head, bshd order, dropout 0.1, scores -3 to 4");
  EXPECT_EQ(describe(suite.cases.at(1)),
            "gemm fwd fp8, m 16, n 32, k 48, batch of 3, cuBLASLt, beta 1, bias, gelu");
  EXPECT_EQ(describe(suite.cases.at(2)), "conv1d fwd int8, input 1×4×8, filter 4×4×2, end pad 1, graph API");
  EXPECT_THAT(output_shape(suite.cases.at(2).conv), ElementsAre(1, 4, 8));
  EXPECT_THAT(payload_parts(suite), ElementsAre("MATRIX_ATTENTION", "MATRIX_CUBLASLT"));
  EXPECT_THAT(payload_parts(suite_of("include: regressions")), IsEmpty());
}

TEST(Suite, RefusesWorkThatNoCallCanDo) {
  const std::string attention = "op: attention, batch: 1, heads: 4, q_length: 8, head_size: 8, ";
  const std::string conv = "input: [1, 4, 8], filter: [4, 4, 2], ";
  const std::vector<std::pair<std::string, std::string>> entries = {
      {attention + "dtype: fp32", "takes fp16, bf16"},
      {attention + "dtype: fp16, kv_heads: 3", "must divide the 4 heads"},
      {attention + "dtype: fp16, scores: [2, 1]", "the lowest and the highest"},
      {attention + "dtype: fp16, mask_per_head: true", "needs 'mask: bias'"},
      {attention + "dtype: fp16, inference: true, pass: bwd", "only the pass fwd"},
      {conv + "pad_end: 1", "needs 'api: graph'"},
      {conv + "bias: true, pass: wgrad", "needs the pass fwd"},
      {conv + "activation: relu", "fuses only a bias"},
      {conv + "dtype: int8, pass: dgrad", "only the pass fwd"},
      {"op: gemm, m: 8, n: 8, k: 8, bias: true, library: cublas", "need 'library: cublaslt'"},
  };
  for (const auto& [keys, reason] : entries) {
    EXPECT_THAT(error_of([&] { suite_of("cases: [{name: a, " + keys + "}]"); }), HasSubstr(reason));
  }
}

TEST(Suite, ShippedModelsHaveAllTheirLayers) {
  std::map<std::string, double> layers;
  std::map<std::string, double> multiplications;
  for (const Case& work : suite_of("include: [regressions, models]").cases) {
    if (work.op != Op::conv || work.pass != Pass::fwd) continue;
    layers[work.model] += work.weight;
    double count = work.weight;
    for (const auto& sizes : {output_shape(work.conv), work.conv.filter}) {
      for (size_t i = 1; i < sizes.size(); ++i) count *= static_cast<double>(sizes[i]);
    }
    multiplications[work.model] += count;
  }
  EXPECT_EQ(layers["vgg3d/fp16"], 17);
  EXPECT_EQ(layers["resnet50"], 53);
  EXPECT_EQ(layers["mobilenet"], 27);
  // The well-known counts for one image.
  EXPECT_NEAR(multiplications["resnet50"], 4.09e9, 0.01e9);
  EXPECT_NEAR(multiplications["mobilenet"], 568e6, 1e6);
}

}  // namespace
}  // namespace matrix::testing
