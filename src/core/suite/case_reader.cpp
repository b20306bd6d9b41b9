#include "core/suite/case_reader.hpp"

#include <algorithm>
#include <climits>

#include <fmt/ranges.h>

#include "core/suite/suite_limits.hpp"
#include "core/text/units.hpp"

namespace matrix::inline core {
namespace {

constexpr size_t most_combinations = 10'000;

// What a suite may say of one operation.
struct OpRules {
  const char* keys;
  // The usual one first.
  std::vector<Pass> passes;
  const char* wrong_pass;
  std::vector<DataType> types;
};

OpRules rules_of(Op op) {
  using enum DataType;
  switch (op) {
    case Op::conv:
      return {
          "compute math input filter pad pad_end stride dilation groups layout flip api search algorithm "
          "knobs "
          "beta bias activation",
          {Pass::fwd, Pass::dgrad, Pass::wgrad},
          "a convolution's passes are fwd, dgrad and wgrad",
          {fp32, tf32, fp16, bf16, fp64, int8}};
    case Op::rnn:
      return {
          "compute math cell input_size hidden_size layers sequence batch bidirectional split dropout "
          "algorithm",
          {Pass::inference, Pass::training},
          "an RNN's passes are inference and training",
          {fp32, tf32, fp16, bf16, fp64}};
    case Op::gemm:
      return {"compute math m n k transpose_a transpose_b batch_count library beta bias activation",
              {Pass::fwd},
              "a GEMM has only the pass fwd",
              {fp32, tf32, fp16, bf16, fp64, fp8}};
    case Op::attention:
      return {
          "batch heads kv_heads q_length kv_length head_size mask mask_per_batch mask_per_head order dropout "
          "inference scores",
          {Pass::fwd, Pass::bwd},
          "attention's passes are fwd and bwd",
          {fp16, bf16}};
  }
  throw std::logic_error("no such operation");
}

std::vector<std::string> keys_of(Op op) {
  const std::string common = "op report model weight pass dtype workspace_limit free_memory time_limit ";
  return split(common + rules_of(op).keys, ' ');
}

struct Variable {
  const char* key;
  // Whether a value says enough by itself in a name: "fp16", but "dropout=0.5".
  bool self_describing;
};

// The keys that may hold a list, in the order of their values in a name.
constexpr std::array variables{
    Variable{"cell", true},         Variable{"dtype", true},    Variable{"compute", false},
    Variable{"math", false},        Variable{"layout", true},   Variable{"api", true},
    Variable{"library", true},      Variable{"order", true},    Variable{"mask", false},
    Variable{"activation", false},  Variable{"search", true},   Variable{"algorithm", false},
    Variable{"split", false},       Variable{"dropout", false}, Variable{"workspace_limit", false},
    Variable{"free_memory", false}, Variable{"pass", true}};

int64_t integer_within(const YamlNode& node, int64_t least, int64_t most = INT_MAX) {
  const int64_t value = node.integer();
  if (value < least || value > most)
    node.fail(fmt::format("expected {} to {}, found {}", least, most, value));
  return value;
}

// Reads one combination, in which every key has a single value.
class CaseReader {
 public:
  CaseReader(const YamlNode& entry, const Settings& settings) : entry_(entry), settings_(settings) {}

  Case read(Op op) const {
    Case work{.op = op, .pass = usual_pass(op)};
    if (const auto* node = find("report")) work.report = node->text();
    if (const auto* node = find("model")) work.model = node->text();
    if (const auto* node = find("weight")) {
      work.weight = node->number();
      if (work.weight <= 0) node->fail("a weight must be above 0");
    }
    if (const auto* node = find("time_limit")) {
      work.time_limit_seconds = node->parse(parse_seconds);
      if (work.time_limit_seconds <= 0 || work.time_limit_seconds > 86'400) {
        node->fail("a time limit must be above 0, and at most 24 h");
      }
    }
    work.workspace_limit = limit("workspace_limit");
    work.free_memory = limit("free_memory");
    read_pass(work);
    read_arithmetic(work);
    switch (op) {
      case Op::conv:
        work.conv = convolution(work.pass);
        work.epilogue = epilogue();
        check_convolution(work);
        break;
      case Op::rnn:
        work.rnn = rnn();
        break;
      case Op::gemm:
        work.epilogue = epilogue();
        work.gemm = gemm(work);
        break;
      case Op::attention:
        work.attention = attention(work.pass);
        break;
    }
    return work;
  }

 private:
  const YamlNode* find(const std::string& key) const {
    const auto found = settings_.find(key);
    return found == settings_.end() ? nullptr : &found->second;
  }

  const YamlNode& at(const std::string& key) const {
    const auto* node = find(key);
    if (node == nullptr) entry_.fail(fmt::format("'{}' is missing", key));
    return *node;
  }

  template <NamedEnum E>
  void choose(const std::string& key, E& value) const {
    if (const auto* node = find(key)) value = node->choice<E>();
  }

  bool flag(const std::string& key) const { return find(key) != nullptr && at(key).boolean(); }
  int64_t size(const std::string& key) const { return integer_within(at(key), 1); }
  int64_t size_or_one(const std::string& key) const { return find(key) != nullptr ? size(key) : 1; }

  std::optional<uint64_t> limit(const std::string& key) const {
    const auto* node = find(key);
    if (node == nullptr || same_word(node->text(), "none")) return std::nullopt;
    return node->parse(parse_bytes);
  }

  void require_room(const std::vector<int64_t>& sizes) const {
    double elements = 1;
    for (const int64_t size : sizes) elements *= static_cast<double>(size);
    if (elements > most_elements) {
      entry_.fail(fmt::format("no GPU holds a tensor of {} elements", fmt::join(sizes, "×")));
    }
  }

  void read_pass(Case& work) const {
    choose("pass", work.pass);
    const OpRules rules = rules_of(work.op);
    if (std::ranges::count(rules.passes, work.pass) == 0) at("pass").fail(rules.wrong_pass);
  }

  void read_arithmetic(Case& work) const {
    choose("dtype", work.dtype);
    if (const std::vector<DataType> types = rules_of(work.op).types;
        std::ranges::count(types, work.dtype) == 0) {
      std::vector<std::string> names;
      for (const DataType type : types) names.push_back(name_of(type));
      at("dtype").fail(fmt::format("'op: {}' takes {}", name_of(work.op), fmt::join(names, ", ")));
    }
    if (const auto* node = find("math")) work.math = node->choice<Math>();
    if (work.dtype == DataType::tf32 && work.math == Math::fma) {
      at("math").fail("tf32 needs tensor cores, which math 'fma' keeps out; use dtype fp32");
    }
    const auto* node = find("compute");
    if (node == nullptr) return;
    const DataType usual = compute_type(work);
    work.compute = node->choice<DataType>();
    if (work.compute != usual && (work.compute != DataType::fp16 || work.dtype != DataType::fp16)) {
      node->fail(fmt::format("{} data is computed in {}{}", name_of(work.dtype), name_of(usual),
                             work.dtype == DataType::fp16 ? " or fp16" : ""));
    }
  }

  std::vector<int64_t> integers(const std::string& key, int64_t least) const {
    std::vector<int64_t> values;
    for (const YamlNode& item : at(key).items()) values.push_back(integer_within(item, least));
    return values;
  }

  std::vector<int64_t> spatial(const std::string& key, size_t dimensions, int64_t least) const {
    std::vector<int64_t> values = find(key) != nullptr ? integers(key, least) : std::vector{least};
    if (values.size() == 1) values.resize(dimensions, values.front());
    if (values.size() != dimensions) {
      at(key).fail(fmt::format("expected one number, or one for each of the input's {}",
                               count_of(dimensions, "spatial dimension")));
    }
    return values;
  }

  Convolution convolution(Pass pass) const {
    Convolution conv{.input = integers("input", 1), .filter = integers("filter", 1)};
    if (conv.input.size() < 3 || conv.input.size() > 5) {
      at("input").fail("expected N, C and one to three spatial sizes, such as [8, 64, 56, 56]");
    }
    const size_t dimensions = conv.input.size() - 2;
    if (conv.filter.size() != conv.input.size()) {
      at("filter").fail("expected K, C / groups and, as the input has, " +
                        count_of(dimensions, "spatial size"));
    }
    conv.pad = spatial("pad", dimensions, 0);
    if (find("pad_end") != nullptr) conv.pad_end = spatial("pad_end", dimensions, 0);
    if (conv.pad_end == conv.pad) conv.pad_end.clear();
    conv.stride = spatial("stride", dimensions, 1);
    conv.dilation = spatial("dilation", dimensions, 1);
    conv.groups = size_or_one("groups");
    if (conv.input[1] % conv.groups != 0 || conv.filter[0] % conv.groups != 0) {
      at("groups").fail(fmt::format("the groups must divide both the {} input and the {} output channels",
                                    conv.input[1], conv.filter[0]));
    }
    if (conv.filter[1] * conv.groups != conv.input[1]) {
      at("filter").fail(fmt::format("the filter's second size must be {}: {} input channels in {}",
                                    conv.input[1] / conv.groups, conv.input[1],
                                    count_of(conv.groups, "group")));
    }
    const std::vector<int64_t> output = output_shape(conv);
    if (std::ranges::min(output) < 1) at("filter").fail("the filter is larger than the padded input");
    for (const auto& shape : {conv.input, conv.filter, output}) require_room(shape);
    choose("layout", conv.layout);
    choose("api", conv.api);
    conv.flip = flag("flip");
    read_search(conv, pass);
    return conv;
  }

  Epilogue epilogue() const {
    Epilogue epilogue{.bias = flag("bias")};
    if (const auto* node = find("beta")) epilogue.beta = node->number();
    choose("activation", epilogue.activation);
    return epilogue;
  }

  void check_convolution(const Case& work) const {
    const bool legacy = work.conv.api == Api::legacy;
    const Epilogue& epilogue = work.epilogue;
    if (legacy && !work.conv.pad_end.empty()) at("pad_end").fail("uneven padding needs 'api: graph'");
    if (work.pass != Pass::fwd && work.dtype == DataType::int8) at("pass").fail("int8 has only the pass fwd");
    if (work.pass != Pass::fwd && epilogue.fused())
      at("pass").fail("a bias or an activation needs the pass fwd");
    if (legacy && epilogue.fused() && (!epilogue.bias || epilogue.activation == Activation::gelu)) {
      at("activation").fail("the legacy API fuses only a bias, or a bias and relu; use 'api: graph'");
    }
  }

  void read_search(Convolution& conv, Pass pass) const {
    if (find("algorithm") != nullptr) conv.search = Search::fixed;
    choose("search", conv.search);
    if (conv.search != Search::fixed) {
      // `search: [heuristic, fixed]` and an inherited algorithm are fine; a plain contradiction is not.
      const auto search = entry_.find("search");
      if (entry_.find("algorithm") && (!search || !search->is_list())) {
        at("algorithm").fail("an algorithm needs 'search: fixed'");
      }
      if (entry_.find("knobs") && find("algorithm") == nullptr) at("knobs").fail("knobs need an 'algorithm'");
      return;
    }
    const int64_t last_legacy = last_legacy_algorithm(pass);
    conv.algorithm = integer_within(at("algorithm"), 0, conv.api == Api::legacy ? last_legacy : INT_MAX);
    const auto* knobs = find("knobs");
    if (knobs == nullptr) return;
    if (conv.api != Api::graph) knobs->fail("knobs need 'api: graph'");
    for (const YamlField& field : knobs->fields()) {
      const Knob knob{field.key.parse(parse_knob_type), field.value.integer()};
      if (std::ranges::count(conv.knobs, knob.type, &Knob::type) > 0)
        field.key.fail("this knob is set twice");
      conv.knobs.push_back(knob);
    }
    if (conv.knobs.size() > most_knobs) knobs->fail(fmt::format("at most {} knobs can be set", most_knobs));
  }

  Rnn rnn() const {
    Rnn rnn{.input_size = size("input_size"),
            .hidden_size = size("hidden_size"),
            .layers = size_or_one("layers"),
            .sequence = size("sequence"),
            .batch = size("batch"),
            .bidirectional = flag("bidirectional"),
            .split = flag("split")};
    choose("cell", rnn.cell);
    if (const auto* node = find("algorithm")) rnn.algorithm = integer_within(*node, 0, last_rnn_algorithm);
    rnn.dropout = dropout();
    require_room({rnn.sequence, rnn.batch, std::max(rnn.input_size, rnn.hidden_size)});
    require_room({rnn.layers, rnn.hidden_size, rnn.input_size + rnn.hidden_size});
    return rnn;
  }

  double dropout() const {
    const auto* node = find("dropout");
    const double share = node != nullptr ? node->number() : 0;
    if (share < 0 || share >= 1) at("dropout").fail("dropout must be at least 0, and below 1");
    return share;
  }

  Gemm gemm(const Case& work) const {
    Gemm gemm{size("m"),           size("n"),           size("k"),
              flag("transpose_a"), flag("transpose_b"), size_or_one("batch_count")};
    const bool needs_lt = work.epilogue.fused() || work.dtype == DataType::fp8;
    if (needs_lt) gemm.library = GemmLibrary::cublaslt;
    choose("library", gemm.library);
    if (needs_lt && gemm.library != GemmLibrary::cublaslt) {
      at("library").fail("fp8, a bias and an activation need 'library: cublaslt'");
    }
    require_room({gemm.batch_count, gemm.m, gemm.n});
    require_room({gemm.batch_count, gemm.k, std::max(gemm.m, gemm.n)});
    return gemm;
  }

  std::vector<double> scores() const {
    const auto* node = find("scores");
    if (node == nullptr) return {};
    std::vector<double> range;
    for (const YamlNode& item : node->items()) range.push_back(item.number());
    if (range.size() != 2 || range[0] > range[1] || range[0] < -largest_score || range[1] > largest_score) {
      node->fail(fmt::format("expected the lowest and the highest score, within ±{}, such as [-126, -124]",
                             largest_score));
    }
    return range;
  }

  Attention attention(Pass pass) const {
    const auto size_or = [&](const char* key, const char* other) {
      return size(find(key) != nullptr ? key : other);
    };
    Attention attention{.batch = size("batch"),
                        .heads = size("heads"),
                        .kv_heads = size_or("kv_heads", "heads"),
                        .q_length = size("q_length"),
                        .kv_length = size_or("kv_length", "q_length"),
                        .head_size = integer_within(at("head_size"), 1, largest_head),
                        .dropout = dropout(),
                        .inference = flag("inference"),
                        .scores = scores()};
    if (attention.heads % attention.kv_heads != 0) {
      at("kv_heads").fail(fmt::format("the key heads must divide the {}", count_of(attention.heads, "head")));
    }
    if (attention.inference && pass != Pass::fwd) at("inference").fail("inference has only the pass fwd");
    choose("order", attention.order);
    choose("mask", attention.mask);
    if (attention.mask == Mask::bias) {
      attention.mask_per_batch = flag("mask_per_batch");
      attention.mask_per_head = flag("mask_per_head");
    }
    for (const char* key : {"mask_per_batch", "mask_per_head"}) {
      // As with an algorithm, an inherited key may be meant for another mask, and so may one beside a list.
      const auto mask = entry_.find("mask");
      if (entry_.find(key) && attention.mask != Mask::bias && (!mask || !mask->is_list())) {
        at(key).fail("this needs 'mask: bias'");
      }
    }
    require_room({attention.batch, attention.heads, attention.q_length, attention.kv_length});
    require_room({attention.batch, attention.heads, std::max(attention.q_length, attention.kv_length),
                  attention.head_size});
    return attention;
  }

  const YamlNode& entry_;
  const Settings& settings_;
};

struct Combination {
  Settings settings;
  std::string name_suffix;
  // The passes add up to one training step, so they share a model.
  std::string model_suffix;
};

std::vector<Combination> combinations_of(const Settings& settings) {
  std::vector<Combination> combinations{{settings}};
  for (const auto& [key, self_describing] : variables) {
    const auto found = settings.find(key);
    if (found == settings.end() || !found->second.is_list()) continue;
    const std::vector<YamlNode> values = found->second.items();
    if (values.empty()) found->second.fail("this list is empty");
    if (combinations.size() * values.size() > most_combinations) {
      found->second.fail(fmt::format("one entry may make at most {}", count_of(most_combinations, "case")));
    }
    std::vector<Combination> wider;
    for (const Combination& narrow : combinations) {
      for (const YamlNode& value : values) {
        const std::string suffix =
            self_describing ? "/" + lower(value.text()) : fmt::format("/{}={}", key, value.text());
        Combination& combination = wider.emplace_back(narrow);
        combination.settings.insert_or_assign(key, value);
        combination.name_suffix += suffix;
        if (found->first != "pass") combination.model_suffix += suffix;
      }
    }
    combinations = std::move(wider);
  }
  return combinations;
}

}  // namespace

Pass usual_pass(Op op) {
  return rules_of(op).passes.front();
}

std::vector<std::string> case_keys() {
  std::vector<std::string> keys;
  for (size_t op = 0; op < enum_names(Op{}).size(); ++op) {
    for (const std::string& key : keys_of(static_cast<Op>(op))) {
      if (std::ranges::count(keys, key) == 0) keys.push_back(key);
    }
  }
  return keys;
}

std::vector<Case> read_cases(const YamlNode& entry, const std::string& name, const Settings& settings) {
  const Op op = settings.contains("op") ? settings.at("op").choice<Op>() : Op::conv;
  const std::vector<std::string> keys = keys_of(op);
  // An inherited key may be meant for another operation. The entry's own may not.
  Settings own;
  for (const auto& [key, value] : settings) {
    if (std::ranges::count(keys, key) > 0) {
      own.emplace(key, value);
    } else if (entry.find(key)) {
      value.fail(fmt::format("'{}' does not apply to 'op: {}'", key, name_of(op)));
    }
  }
  std::vector<Case> cases;
  for (const Combination& combination : combinations_of(own)) {
    Case& work = cases.emplace_back(CaseReader(entry, combination.settings).read(op));
    work.name = name + combination.name_suffix;
    if (!work.model.empty()) work.model += combination.model_suffix;
  }
  return cases;
}

}  // namespace matrix::inline core
