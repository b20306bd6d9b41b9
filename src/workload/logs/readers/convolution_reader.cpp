#include <algorithm>
#include <cmath>

#include <fmt/ranges.h>

#include "core/suite/suite_limits.hpp"
#include "core/system/error.hpp"
#include "core/text/strings.hpp"
#include "workload/logs/execution.hpp"

namespace matrix::logs {
namespace {

struct Tensor {
  Fields fields;
  std::vector<int64_t> sizes;
  // Both hold where there is one channel or one position.
  bool channels_first = false;
  bool channels_last = false;
};

// Whether the elements lie without gaps, with the channels as the innermost dimension or after the batch.
bool is_packed(const std::vector<int64_t>& sizes, const std::vector<int64_t>& strides, Layout layout) {
  int64_t expected = 1;
  const auto follows = [&](size_t dimension) {
    const bool matches = sizes[dimension] == 1 || strides[dimension] == expected;
    expected *= sizes[dimension];
    return matches;
  };
  if (layout == Layout::channels_last && !follows(1)) return false;
  for (size_t dimension = sizes.size() - 1; dimension > 1; --dimension) {
    if (!follows(dimension)) return false;
  }
  return (layout == Layout::channels_last || follows(1)) && follows(0);
}

Tensor read_tensor(const Fields& fields) {
  Tensor tensor{fields, fields.numbers({"dimA"})};
  const std::vector<int64_t>& sizes = tensor.sizes;
  if (sizes.size() < 3 || sizes.size() > 5) throw InputError("suites have tensors of 3 to 5 dimensions only");
  require_tensor(sizes);
  if (fields.has({"format"})) {
    const int64_t format = fields.number({"format"});
    if (format > 1) throw InputError("suites have no filter format {}", fields.word({"format"}));
    const bool either = sizes[1] == 1 || *std::max_element(sizes.begin() + 2, sizes.end()) == 1;
    tensor.channels_first = either || format == 0;
    tensor.channels_last = either || format == 1;
    return tensor;
  }
  const std::vector<int64_t> strides = fields.numbers({"strideA"});
  if (strides.size() != sizes.size()) throw InputError("damaged: dimA and strideA differ in length");
  tensor.channels_first = is_packed(sizes, strides, Layout::channels_first);
  tensor.channels_last = is_packed(sizes, strides, Layout::channels_last);
  if (!tensor.channels_first && !tensor.channels_last) {
    throw InputError("a tensor is neither packed channels-first nor packed channels-last");
  }
  return tensor;
}

void read_layout(Execution& execution, const Tensor& x, const Tensor& w, const Tensor& y) {
  Layout& layout = execution.work.conv.layout;
  if (x.channels_first && w.channels_first && y.channels_first) return;
  const Tensor& telling = x.channels_first != x.channels_last   ? x
                          : y.channels_first != y.channels_last ? y
                                                                : w;
  if (telling.channels_last) layout = Layout::channels_last;
  if (x.channels_last && w.channels_last && y.channels_last) return;
  execution.caveats.emplace_back("the tensors differ in layout; all are replayed in the input's");
}

void read_geometry(Convolution& conv, const Fields& settings, const Tensor& y) {
  conv.pad = settings.numbers({"padA", "lowerPadA"});
  if (!settings.has({"padA"})) conv.pad_end = settings.numbers({"upperPadA"});
  if (conv.pad_end == conv.pad) conv.pad_end.clear();
  require_sizes(conv.pad_end, 0);
  conv.stride = settings.numbers({"strideA"});
  conv.dilation = settings.numbers({"dilationA"});
  conv.flip = settings.number({"mode"}) == 0;
  require_sizes(conv.pad, 0);
  require_sizes(conv.stride, 1);
  require_sizes(conv.dilation, 1);

  // The log says several things twice, which shows up a record that was damaged in the middle.
  const size_t spatial = conv.input.size() - 2;
  conv.groups = conv.input[1] / conv.filter[1];
  const bool fits = conv.filter.size() == conv.input.size() && conv.pad.size() == spatial &&
                    (conv.pad_end.empty() || conv.pad_end.size() == spatial) &&
                    conv.stride.size() == spatial && conv.dilation.size() == spatial &&
                    conv.groups * conv.filter[1] == conv.input[1] && conv.filter[0] % conv.groups == 0 &&
                    (!settings.has({"groupCount"}) || settings.number({"groupCount"}) == conv.groups) &&
                    output_shape(conv) == y.sizes;
  if (!fits) throw InputError("the input, filter, padding and output do not fit together");
}

double beta_of(const Fields& fields, std::string_view name) {
  const double beta = fields.has({name}) ? fields.real({name}) : 0;
  if (!std::isfinite(beta)) throw InputError("damaged: {} is not a finite number", name);
  return beta == 0 ? 0 : beta;
}

// What every kind of record says. In a fused graph, other operations may convert the input or the output.
Execution read_problem(const Fields& fields, Pass pass, bool fused = false) {
  const auto tensor = [&](std::string_view name, std::string_view gradient, std::string_view in_search) {
    return read_tensor(fields.descriptor({name, gradient, in_search}));
  };
  const Tensor x = tensor("xDesc", "dxDesc", pass == Pass::dgrad ? "gradDesc" : "srcDesc");
  const Tensor w = tensor("wDesc", "dwDesc", pass == Pass::wgrad ? "gradDesc" : "filterDesc");
  const Tensor y = tensor("yDesc", "dyDesc", pass == Pass::fwd ? "destDesc" : "diffDesc");
  const Fields settings = fields.descriptor({"convDesc"});

  Execution execution{.work = {.pass = pass, .conv = {.input = x.sizes, .filter = w.sizes}}};
  Case& work = execution.work;
  const auto type_of = [](const Tensor& of) { return data_type_of(of.fields, {"dataType", "type"}); };
  work.dtype = type_of(pass == Pass::wgrad ? x : w);
  if (!fused && (type_of(x) != type_of(w) || type_of(x) != type_of(y))) {
    throw InputError("suites have no convolution whose tensors differ in type");
  }
  set_compute_type(work, data_type_of(settings, {"dataType", "computeType"}));
  read_geometry(work.conv, settings, y);
  read_layout(execution, x, w, y);
  work.epilogue.beta = beta_of(fields, "beta");
  if (!work.conv.pad_end.empty()) work.conv.api = Api::graph;
  return execution;
}

void mark_fused(Execution& execution, const std::string& others) {
  execution.fused_with = others;
  execution.caveats.push_back(
      fmt::format("a fused graph: its convolution is replayed alone, without {}", others));
}

// The graph API has no math mode. The engine's notes tell what arithmetic it used.
void read_engine(Execution& execution, const Fields& fields, bool same_pattern) {
  Case& work = execution.work;
  Convolution& conv = work.conv;
  conv.api = Api::graph;
  if (fields.has({"CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS"})) {
    work.math = Math::allow_conversion;
  } else if (work.dtype == DataType::fp32 && fields.has({"CUDNN_NUMERICAL_NOTE_TENSOR_CORE"})) {
    work.math = Math::standard;
  }
  const int64_t engine = fields.number({"engine_id"});
  require_sizes({engine}, 0);
  execution.engine = {engine};
  std::vector<Knob> knobs;
  std::string_view unknown;
  for (const Field& field : fields.all()) {
    if (!field.name.starts_with("CUDNN_KNOB_TYPE_")) continue;
    execution.engine.push_back(integer_of(field));
    try {
      knobs.push_back({parse_knob_type(field.name), execution.engine.back()});
    } catch (const InputError&) {
      unknown = field.name;
    }
  }
  // Each pattern of operations numbers its engines apart.
  if (!same_pattern) return;
  if (!unknown.empty()) {
    execution.caveats.push_back(fmt::format("{} is unknown, so the heuristic picks the engine", unknown));
    return;
  }
  std::ranges::sort(knobs, {}, &Knob::type);
  if (std::ranges::adjacent_find(knobs, {}, &Knob::type) != knobs.end() || knobs.size() > most_knobs) {
    throw InputError("mixed with another record: a knob is there twice");
  }
  conv.search = Search::fixed;
  conv.algorithm = engine;
  conv.knobs = std::move(knobs);
}

constexpr std::string_view operation_prefix = "CUDNN_BACKEND_OPERATION_";

// Each starts with the operation's own line.
std::vector<Fields> operations_of(const Fields& graph) {
  const auto starts = [](const Field& field) { return field.type.starts_with(operation_prefix); };
  const std::span<const Field> all = graph.all();
  std::vector<Fields> operations;
  for (auto start = std::ranges::find_if(all, starts); start != all.end();) {
    const auto next = std::find_if(start + 1, all.end(), starts);
    operations.emplace_back(std::span(start, next));
    start = next;
  }
  return operations;
}

std::optional<Pass> pass_named(std::string_view name) {
  if (name == "convolution-forward" || name == "CONV_FORWARD") return Pass::fwd;
  if (name == "convolution-backward-data" || name == "CONV_BWD_DATA") return Pass::dgrad;
  if (name == "convolution-backward-filter" || name == "CONV_BWD_FILTER") return Pass::wgrad;
  return std::nullopt;
}

bool is_plain_relu(const Fields& settings) {
  const auto is = [&](std::string_view name, auto usual) {
    return !settings.has({name}) || usual(settings.real({name}));
  };
  const auto zero = [](double value) { return value == 0; };
  return is("ReluLowerClip", zero) && is("ReluLowerClipSlope", zero) &&
         is("ReluUpperClip", [](double value) { return value > 1e38; });
}

// Nothing unless the steps are some of these, in this order: add a tensor, add a bias, an activation.
std::optional<Epilogue> read_epilogue(const Case& work, std::span<const Fields> steps) {
  const std::vector<int64_t> output = output_shape(work.conv);
  std::vector<int64_t> bias(output.size(), 1);
  bias[1] = output[1];
  const auto adds = [&](const std::vector<int64_t>& sizes) {
    return !steps.empty() && operation_name(steps.front()) == "add" &&
           steps.front().descriptor({"bDesc"}).numbers({"dimA"}) == sizes;
  };
  if (work.pass != Pass::fwd || !steps.back().has({"yDesc"}) ||
      data_type_of(steps.back().descriptor({"yDesc"}), {"type"}) != work.dtype) {
    return std::nullopt;
  }
  Epilogue epilogue;
  if (adds(output)) {
    epilogue.beta = steps.front().has({"alpha2"}) ? beta_of(steps.front(), "alpha2") : 1;
    steps = steps.subspan(1);
  }
  epilogue.bias = adds(bias);
  if (epilogue.bias) steps = steps.subspan(1);
  if (steps.empty()) return epilogue;
  const std::string name = operation_name(steps.front());
  if (name == "relu-fwd" && is_plain_relu(steps.front())) epilogue.activation = Activation::relu;
  if (name == "gelu-fwd") epilogue.activation = Activation::gelu;
  if (steps.size() > 1 || epilogue.activation == Activation::none) return std::nullopt;
  return epilogue;
}

}  // namespace

std::string operation_name(const Fields& operation) {
  if (operation.has({"pwDesc"})) {
    return plain_word(replace_all(operation.descriptor({"pwDesc"}).word({"mode"}), "CUDNN_POINTWISE_", ""));
  }
  return plain_word(
      replace_all(operation.all().front().type.substr(operation_prefix.size()), "_DESCRIPTOR", ""));
}

Execution read_legacy_convolution(const Fields& fields, Pass pass) {
  Execution execution = read_problem(fields, pass);
  Convolution& conv = execution.work.conv;
  execution.work.math = math_of(fields);
  execution.workspace = fields.number({"workSpaceSizeInBytes"});
  conv.search = Search::fixed;
  conv.algorithm = fields.number({"algo"});
  if (conv.algorithm > last_legacy_algorithm(pass)) throw InputError("damaged: there is no such algorithm");
  execution.discards_result = fields.has({"alpha"}) && fields.text({"alpha"}) == "0.000000";
  if (!fields.has({"biasDesc"})) return execution;
  const std::string_view activation =
      fields.has({"activationDesc"}) ? fields.descriptor({"activationDesc"}).word({"mode"}) : "";
  const bool relu = activation == "CUDNN_ACTIVATION_RELU";
  if (pass == Pass::fwd && (relu || activation == "CUDNN_ACTIVATION_IDENTITY")) {
    execution.work.epilogue = {beta_of(fields, "alpha2"), true, relu ? Activation::relu : Activation::none};
  } else {
    mark_fused(execution, "bias and activation");
  }
  return execution;
}

Execution read_question(const Fields& fields, Pass pass, Evidence evidence) {
  Execution execution = read_problem(fields, pass);
  execution.evidence = evidence;
  execution.work.math = math_of(fields);
  if (evidence == Evidence::searched) execution.work.conv.search = Search::exhaustive;
  if (const Fields::Names size = {"workSpaceSizeInBytes", "memoryLimitInBytes"}; fields.has(size))
    execution.workspace = fields.number(size);
  return execution;
}

Execution read_operations(const std::vector<Fields>& operations) {
  std::vector<Fields> convolutions;
  std::vector<std::string> others;
  for (const Fields& operation : operations) {
    const std::string name = operation_name(operation);
    if (pass_named(name)) {
      convolutions.push_back(operation);
    } else if (std::ranges::count(others, name) == 0) {
      others.push_back(name);
    }
  }
  const std::string other_names = fmt::to_string(fmt::join(others, ", "));
  if (convolutions.empty()) {
    if (std::optional<Execution> attention = read_attention(operations)) return std::move(*attention);
    throw InputError("a graph without a convolution: {}", other_names);
  }
  if (convolutions.size() > 1) throw InputError("a fused graph of several convolutions");

  const Fields& convolution = convolutions.front();
  Execution execution = read_problem(convolution, *pass_named(operation_name(convolution)), !others.empty());
  execution.work.conv.api = Api::graph;
  if (others.empty()) return execution;
  const bool comes_first = pass_named(operation_name(operations.front())).has_value();
  if (const auto epilogue =
          comes_first ? read_epilogue(execution.work, std::span(operations).subspan(1)) : std::nullopt) {
    execution.work.epilogue = *epilogue;
  } else {
    mark_fused(execution, other_names);
  }
  return execution;
}

std::optional<Execution> read_graph(const Fields& fields) {
  const std::vector<Fields> operations = operations_of(fields);
  if (operations.empty()) return std::nullopt;
  // Only what follows them shows that the operations, knobs and notes are all there.
  if (!fields.has({"variantPack", "behaviorNotes"}))
    throw InputError("cut off or damaged: the plan has no end");
  Execution execution = read_operations(operations);
  if (execution.work.op == Op::attention) {
    execution.engine = {fields.number({"engine_id"})};
    return execution;
  }
  // The payload runs a convolution alone, or with all three steps of an epilogue that ends in relu.
  const bool whole_epilogue =
      operations.size() == 4 && execution.work.epilogue.activation == Activation::relu;
  read_engine(execution, fields, operations.size() == 1 || whole_epilogue);
  return execution;
}

std::optional<Execution> read_inner_convolution(const Fields& fields) {
  const std::optional<Pass> pass = pass_named(fields.word({"operation"}));
  if (!pass) return std::nullopt;
  if (!fields.has({"behaviorNotes"})) throw InputError("cut off or damaged: the plan has no end");
  Execution execution = read_problem(fields, *pass);
  read_engine(execution, fields, true);
  return execution;
}

}  // namespace matrix::logs
