// What frameworks print when a convolution fails. Each is put as the fields that cuDNN would have logged, so
// that one reader checks all shapes.
#include <deque>
#include <numeric>
#include <sstream>

#include <fmt/ranges.h>
#include <re2/re2.h>

#include "core/formats/json.hpp"
#include "core/system/error.hpp"
#include "core/text/strings.hpp"
#include "workload/logs/execution.hpp"
#include "workload/logs/readers/scan.hpp"

namespace matrix::logs {
namespace {

// An ordered object copies its values as it grows, and so could overflow the stack on deep input.
using PlainJson = nlohmann::json;

class FieldList {
 public:
  void open(std::string_view name, std::string type = "") {
    fields_.push_back({name, keep(std::move(type)), "", true});
  }
  void add(std::string_view name, std::string value) {
    fields_.push_back({name, "", keep(std::move(value))});
  }
  void add(std::string_view name, const std::vector<int64_t>& values) {
    add(name, fmt::format("{}", values));
  }
  Fields fields() const { return Fields(fields_); }

 private:
  std::string_view keep(std::string text) { return texts_.emplace_back(std::move(text)); }

  std::deque<std::string> texts_;
  std::vector<Field> fields_;
};

class FrontendGraph {
 public:
  explicit FrontendGraph(const PlainJson& graph) : graph_(graph) {}

  Execution read() {
    for (const PlainJson& node : graph_.at("nodes")) add_node(node, lists_.emplace_back());
    std::vector<Fields> operations;
    operations.reserve(lists_.size());
    for (const FieldList& list : lists_) operations.push_back(list.fields());
    return read_operations(operations);
  }

 private:
  // Where a node or a tensor names no type, the graph's holds.
  std::string type_of(const PlainJson& part, const char* key, const char* of_graph) const {
    const PlainJson& own = part.contains(key) ? part[key] : graph_.at("context").at(of_graph);
    return "CUDNN_DATA_" +
           (own.is_null() || own == "NOT_SET" ? graph_.at("context").at(of_graph) : own).get<std::string>();
  }

  void add_tensor(FieldList& list, std::string_view name, const PlainJson& node, const char* port) const {
    // By version, a node holds its tensor, the tensor's name, or its number.
    const PlainJson& entry = node.at(node.at("inputs").contains(port) ? "inputs" : "outputs").at(port);
    const PlainJson& tensor =
        entry.is_object() ? entry
                          : graph_.at("tensors").at(entry.is_string() ? entry.get<std::string>()
                                                                      : std::to_string(entry.get<int64_t>()));
    list.open(name);
    list.add("type", type_of(tensor, "data_type",
                             tensor.value("is_virtual", false) ? "intermediate_data_type" : "io_data_type"));
    list.add("dimA", tensor.at("dim").get<std::vector<int64_t>>());
    list.add("strideA", tensor.at("stride").get<std::vector<int64_t>>());
  }

  void add_node(const PlainJson& node, FieldList& list) const {
    const auto tag = node.at("tag").get<std::string>();
    const bool dgrad = tag == "CONV_DGRAD";
    const bool wgrad = tag == "CONV_WGRAD";
    const std::string prefix = "CUDNN_BACKEND_OPERATION_";
    if (tag == "POINTWISE") {
      list.open("pwDesc", prefix + tag);
      list.add("mode", node.at("mode").get<std::string>());
      for (const auto& [key, name] : {std::pair("relu_lower_clip", "ReluLowerClip"),
                                      {"relu_upper_clip", "ReluUpperClip"},
                                      {"relu_lower_clip_slope", "ReluLowerClipSlope"}}) {
        if (node.contains(key) && node[key].is_number()) list.add(name, node[key].dump());
      }
      if (node.at("inputs").contains("IN_1")) add_tensor(list, "bDesc", node, "IN_1");
      return add_tensor(list, "yDesc", node, "OUT_0");
    }
    if (tag != "CONV_FPROP" && !dgrad && !wgrad)
      throw InputError("only convolutions are read from it, not {}", tag);
    list.open("operation", prefix + (dgrad   ? "CONVOLUTION_BACKWARD_DATA"
                                     : wgrad ? "CONVOLUTION_BACKWARD_FILTER"
                                             : "CONVOLUTION_FORWARD"));
    add_tensor(list, "xDesc", node, dgrad ? "DX" : "X");
    add_tensor(list, "wDesc", node, wgrad ? "DW" : "W");
    add_tensor(list, "yDesc", node, dgrad || wgrad ? "DY" : "Y");
    list.open("convDesc");
    list.add("computeType", type_of(node, "compute_data_type", "compute_data_type"));
    list.add("mode", node.value("math_mode", "") == "CONVOLUTION" ? "0" : "1");
    for (const auto& [key, name] : {std::pair("pre_padding", "lowerPadA"),
                                    {"post_padding", "upperPadA"},
                                    {"stride", "strideA"},
                                    {"dilation", "dilationA"}}) {
      list.add(name, node.at(key).get<std::vector<int64_t>>());
    }
  }

  const PlainJson& graph_;
  std::deque<FieldList> lists_;
};

std::string_view text_after(std::string_view text, std::string_view label) {
  const size_t at = text.find(label);
  if (at == scan::nowhere) throw InputError("cut off or damaged: '{}' is missing", label);
  text.remove_prefix(at + label.size());
  scan::take_first(text, scan::is_space);
  return text;
}

std::string word_after(std::string_view text, std::string_view label) {
  text = text_after(text, label);
  return std::string(scan::take_first(text, scan::is_word));
}

// "[1, 1, 0]", or "2, 16, 40, 40,". Only the first `count`, since PyTorch fills its lists up.
std::vector<int64_t> numbers_after(std::string_view text, std::string_view label, size_t count) {
  text = text_after(text, label);
  scan::drop_first(text, "[");
  std::vector<int64_t> values;
  while (values.size() < count) {
    scan::take_first(text, scan::is_space);
    values.push_back(integer_of({.name = label, .value = scan::take_first(text, scan::is_word)}));
    // Without what ends it, the number may be cut short.
    if (!scan::drop_first(text, ",") && !scan::drop_first(text, "]"))
      throw InputError("cut off or damaged: '{}' has no end", label);
  }
  return values;
}

// "f32[6,12,40,40]{3,2,1,0}": its sizes, and its dimensions from the innermost in memory.
struct XlaShape {
  std::string type;
  std::vector<int64_t> sizes;
  std::vector<int64_t> order;
};

std::vector<int64_t> integers_in(std::string_view text, char separator) {
  std::vector<int64_t> values;
  for (const std::string& word : split(text, separator))
    values.push_back(integer_of({.name = "a size", .value = word}));
  return values;
}

// `labels` names the shape's dimensions, and `wanted` has those names in cuDNN's order.
void add_xla_tensor(FieldList& list, std::string_view name, const XlaShape& shape, const std::string& labels,
                    const std::string& wanted) {
  static const std::map<std::string, std::string> types = {
      {"f16", "HALF"}, {"bf16", "BFLOAT16"}, {"f32", "FLOAT"}, {"f64", "DOUBLE"}};
  if (!types.contains(shape.type)) throw InputError("suites have no convolution of {}", shape.type);
  std::vector<int64_t> every(wanted.size());
  std::iota(every.begin(), every.end(), 0);
  if (shape.sizes.size() != wanted.size() || !std::ranges::is_permutation(shape.order, every) ||
      !std::ranges::is_permutation(labels, wanted))
    throw InputError("cut off or damaged: a shape does not fit its labels");
  require_tensor(shape.sizes);
  std::vector<int64_t> stored(wanted.size());
  int64_t stride = 1;
  for (const int64_t dimension : shape.order)
    stored[dimension] = std::exchange(stride, stride * shape.sizes[dimension]);
  std::vector<int64_t> sizes;
  std::vector<int64_t> strides;
  for (const char label : wanted) {
    sizes.push_back(shape.sizes[labels.find(label)]);
    strides.push_back(stored[labels.find(label)]);
  }
  list.open(name);
  list.add("type", "CUDNN_DATA_" + types.at(shape.type));
  list.add("dimA", sizes);
  list.add("strideA", strides);
}

// Of "size=3x3 stride=2x2 pad=1_1x1_1". With `side`, each item is a pair.
std::vector<int64_t> window_values(const std::string& window, const std::string& key, size_t count,
                                   int64_t usual, std::optional<size_t> side = {}) {
  std::vector<int64_t> values;
  for (const std::string& setting : split(window, ' ')) {
    if (!setting.starts_with(key + "=")) continue;
    for (const std::string& item : split(setting.substr(key.size() + 1), 'x')) {
      const std::vector<int64_t> numbers = integers_in(item, '_');
      if (numbers.size() != (side ? 2 : 1)) throw InputError("cut off or damaged: {}", setting);
      values.push_back(numbers[side.value_or(0)]);
    }
  }
  return values.empty() ? std::vector<int64_t>(count, usual) : values;
}

}  // namespace

std::optional<Execution> read_xla_convolution(std::string_view line) {
  static const RE2 call(
      R"re(\((.*) custom-call\((.*)\), window=\{([^}]*)\}, dim_labels=(\w+)_(\w+)->(\w+).*custom_call_target="__cudnn\$conv(\w+)")re");
  static const RE2 shape_form(R"((\w+)\[([\d,]*)\]\{([\d,]*))");
  std::array<std::string, 3> labels;
  std::string results;
  std::string operands;
  std::string window;
  std::string kind;
  if (!contains(line, "__cudnn$conv")) return std::nullopt;
  const bool whole = RE2::PartialMatch(line, call, &results, &operands, &window, labels.data(), &labels[1],
                                       &labels[2], &kind);
  const auto shapes_in = [](re2::StringPiece text) {
    std::vector<XlaShape> shapes;
    for (std::string type, sizes, order; RE2::FindAndConsume(&text, shape_form, &type, &sizes, &order);)
      shapes.push_back({type, integers_in(sizes, ','), integers_in(order, ',')});
    return shapes;
  };
  const std::vector<XlaShape> made = shapes_in(results);
  const std::vector<XlaShape> given = shapes_in(operands);
  if (!whole || made.empty() || given.size() < 2)
    throw InputError("cut off or damaged: the line lacks a shape");
  if (labels[0].size() < 3 || labels[0].size() > 5)
    throw InputError("suites have tensors of 3 to 5 dimensions only");
  const bool dgrad = kind == "BackwardInput";
  const bool wgrad = kind == "BackwardFilter";
  const std::string spatial = std::string("012").substr(0, labels[0].size() - 2);
  FieldList list;
  list.open("operation", std::string("CUDNN_BACKEND_OPERATION_CONVOLUTION_") + (dgrad   ? "BACKWARD_DATA"
                                                                                : wgrad ? "BACKWARD_FILTER"
                                                                                        : "FORWARD"));
  add_xla_tensor(list, "xDesc", dgrad ? made[0] : given[0], labels[0], "bf" + spatial);
  add_xla_tensor(list, "wDesc", wgrad ? made[0] : given[1], labels[1], "oi" + spatial);
  add_xla_tensor(list, "yDesc", dgrad ? given[0] : wgrad ? given[1] : made[0], labels[2], "bf" + spatial);
  list.open("convDesc");
  list.add("computeType", given[0].type == "f64" ? "CUDNN_DATA_DOUBLE" : "CUDNN_DATA_FLOAT");
  list.add("mode", contains(window, "rhs_reversal=1") ? "0" : "1");
  list.add("lowerPadA", window_values(window, "pad", spatial.size(), 0, 0));
  list.add("upperPadA", window_values(window, "pad", spatial.size(), 0, 1));
  list.add("strideA", window_values(window, "stride", spatial.size(), 1));
  list.add("dilationA", window_values(window, "rhs_dilate", spatial.size(), 1));
  Execution execution = read_operations({list.fields()});
  execution.evidence = Evidence::failed;
  if (!dgrad && !wgrad && kind != "Forward")
    execution.caveats.emplace_back("XLA's convolution is replayed without what is fused with it");
  return execution;
}

std::optional<Execution> read_frontend_graph(std::string_view text) {
  if (!contains(text.substr(0, 200), "compute_data_type")) return std::nullopt;
  try {
    // A stream is read only up to the end of the value.
    std::istringstream stream("{\"context\":" + std::string(text));
    PlainJson graph;
    stream >> graph;
    Execution execution = FrontendGraph(graph).read();
    execution.evidence = Evidence::failed;
    return execution;
  } catch (const PlainJson::exception& error) {
    throw InputError("cut off or damaged: {}", error.what());
  }
}

std::optional<Execution> read_torch_dump(std::string_view text) {
  const std::string_view settings = text.substr(0, text.find("input:"));
  if (!contains(settings.substr(0, 200), "data_type =")) return std::nullopt;
  const auto dimensions =
      static_cast<size_t>(integer_of({.name = "nbDims", .value = word_after(text, "nbDims =")}));
  if (dimensions < 3 || dimensions > 5) throw InputError("suites have tensors of 3 to 5 dimensions only");
  FieldList list;
  for (const auto& [name, label] : {std::pair("xDesc", "input: TensorDescriptor"),
                                    {"yDesc", "output: TensorDescriptor"},
                                    {"wDesc", "weight: FilterDescriptor"}}) {
    const std::string_view tensor = text_after(text, label);
    list.open(name);
    list.add("dataType", word_after(tensor, "type ="));
    list.add("dimA", numbers_after(tensor, "dimA =", dimensions));
    if (name[0] == 'w') {
      list.add("format", word_after(tensor, "tensor_format =") == "CUDNN_TENSOR_NHWC" ? "1" : "0");
    } else {
      list.add("strideA", numbers_after(tensor, "strideA =", dimensions));
    }
  }
  const std::string type = word_after(settings, "data_type =");
  const bool single = type == "CUDNN_DATA_FLOAT";
  const bool twice = type == "CUDNN_DATA_DOUBLE";
  list.open("convDesc");
  // As PyTorch sets them.
  list.add("dataType", twice ? type : "CUDNN_DATA_FLOAT");
  list.add("mathType", single && !contains(settings, "allow_tf32 = true") ? "3"
                       : single || twice                                  ? "0"
                                                                          : "1");
  list.add("mode", "1");
  list.add("groupCount", word_after(settings, "groups ="));
  list.add("padA", numbers_after(settings, "padding =", dimensions - 2));
  list.add("strideA", numbers_after(settings, "stride =", dimensions - 2));
  list.add("dilationA", numbers_after(settings, "dilation =", dimensions - 2));
  // Only the line of the algorithm, which may be absent, names the pass.
  const Pass pass = contains(text, "Backward data algorithm")     ? Pass::dgrad
                    : contains(text, "Backward filter algorithm") ? Pass::wgrad
                                                                  : Pass::fwd;
  Execution execution = read_question(list.fields(), pass, Evidence::failed);
  if (pass == Pass::fwd && !contains(text, "Forward algorithm"))
    execution.caveats.emplace_back("PyTorch's error does not name the pass; the forward one is replayed");
  if (contains(settings, "deterministic = true"))
    execution.caveats.emplace_back("the replay may choose an algorithm that is not deterministic");
  return execution;
}

}  // namespace matrix::logs
