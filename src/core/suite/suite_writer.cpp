#include <algorithm>

#include <fmt/ranges.h>

#include "core/formats/json.hpp"
#include "core/suite/case_reader.hpp"
#include "core/suite/suite.hpp"

namespace matrix::inline core {
namespace {

// Plain where YAML can read it in no other way. Otherwise as JSON writes it, which is YAML too.
std::string scalar(const std::string& text) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || contains("_-/.=", std::string(1, static_cast<char>(letter)));
  };
  const bool plain = !text.empty() && std::isalpha(static_cast<unsigned char>(text[0])) != 0 &&
                     std::ranges::all_of(text, is_plain) && lower(text) != "null";
  return plain ? text : std::string(trim(json_text(text, -1)));
}

// One item of a list, as a block of keys.
class Entry {
 public:
  explicit Entry(std::string& yaml) : yaml_(yaml) {}

  void add(std::string_view key, const std::string& value) {
    yaml_ += fmt::format("  {} {}: {}\n", first_ ? '-' : ' ', key, value);
    first_ = false;
  }

  template <typename T>
  void add_unless(const T& usual, std::string_view key, const T& value) {
    if (value == usual) return;
    if constexpr (NamedEnum<T>) {
      add(key, name_of(value));
    } else if constexpr (std::is_same_v<T, std::string>) {
      add(key, scalar(value));
    } else {
      add(key, fmt::format("{}", value));
    }
  }

 private:
  std::string& yaml_;
  bool first_ = true;
};

void write_convolution(const Convolution& conv, Entry& entry) {
  const size_t dimensions = conv.input.size() - 2;
  entry.add_unless({}, "input", conv.input);
  entry.add_unless({}, "filter", conv.filter);
  entry.add_unless(std::vector<int64_t>(dimensions, 0), "pad", conv.pad);
  entry.add_unless({}, "pad_end", conv.pad_end);
  entry.add_unless(std::vector<int64_t>(dimensions, 1), "stride", conv.stride);
  entry.add_unless(std::vector<int64_t>(dimensions, 1), "dilation", conv.dilation);
  entry.add_unless(int64_t{1}, "groups", conv.groups);
  entry.add_unless(Layout::channels_first, "layout", conv.layout);
  entry.add_unless(false, "flip", conv.flip);
  entry.add_unless(Api::legacy, "api", conv.api);
  entry.add_unless(Search::heuristic, "search", conv.search);
  if (conv.search != Search::fixed) return;
  entry.add("algorithm", std::to_string(conv.algorithm));
  std::vector<std::string> knobs;
  for (const Knob& knob : conv.knobs) knobs.push_back(fmt::format("k{}: {}", knob.type, knob.value));
  if (!knobs.empty()) entry.add("knobs", fmt::format("{{{}}}", fmt::join(knobs, ", ")));
}

void write_rnn(const Rnn& rnn, Entry& entry) {
  entry.add("cell", name_of(rnn.cell));
  entry.add("input_size", std::to_string(rnn.input_size));
  entry.add("hidden_size", std::to_string(rnn.hidden_size));
  entry.add_unless(int64_t{1}, "layers", rnn.layers);
  entry.add("sequence", std::to_string(rnn.sequence));
  entry.add("batch", std::to_string(rnn.batch));
  entry.add_unless(false, "bidirectional", rnn.bidirectional);
  entry.add_unless(false, "split", rnn.split);
  entry.add_unless(0.0, "dropout", rnn.dropout);
  entry.add_unless(int64_t{0}, "algorithm", rnn.algorithm);
}

void write_gemm(const Gemm& gemm, Entry& entry) {
  entry.add("m", std::to_string(gemm.m));
  entry.add("n", std::to_string(gemm.n));
  entry.add("k", std::to_string(gemm.k));
  entry.add_unless(false, "transpose_a", gemm.transpose_a);
  entry.add_unless(false, "transpose_b", gemm.transpose_b);
  entry.add_unless(int64_t{1}, "batch_count", gemm.batch_count);
  entry.add_unless(GemmLibrary::cublas, "library", gemm.library);
}

void write_attention(const Attention& attention, Entry& entry) {
  entry.add("batch", std::to_string(attention.batch));
  entry.add("heads", std::to_string(attention.heads));
  entry.add_unless(attention.heads, "kv_heads", attention.kv_heads);
  entry.add("q_length", std::to_string(attention.q_length));
  entry.add_unless(attention.q_length, "kv_length", attention.kv_length);
  entry.add("head_size", std::to_string(attention.head_size));
  entry.add_unless(Mask::none, "mask", attention.mask);
  entry.add_unless(false, "mask_per_batch", attention.mask_per_batch);
  entry.add_unless(false, "mask_per_head", attention.mask_per_head);
  entry.add_unless(HeadOrder::bhsd, "order", attention.order);
  entry.add_unless(0.0, "dropout", attention.dropout);
  entry.add_unless(false, "inference", attention.inference);
  entry.add_unless({}, "scores", attention.scores);
}

void write_case(const Case& work, Entry entry) {
  const Case usual;
  entry.add("name", scalar(work.name));
  entry.add_unless(usual.report, "report", work.report);
  entry.add_unless(usual.model, "model", work.model);
  entry.add_unless(usual.weight, "weight", work.weight);
  entry.add_unless(usual.op, "op", work.op);
  entry.add_unless(usual_pass(work.op), "pass", work.pass);
  entry.add_unless(usual.dtype, "dtype", work.dtype);
  if (work.compute) entry.add("compute", name_of(*work.compute));
  if (work.math) entry.add("math", name_of(*work.math));
  switch (work.op) {
    case Op::conv:
      write_convolution(work.conv, entry);
      break;
    case Op::rnn:
      write_rnn(work.rnn, entry);
      break;
    case Op::gemm:
      write_gemm(work.gemm, entry);
      break;
    case Op::attention:
      write_attention(work.attention, entry);
      break;
  }
  entry.add_unless(0.0, "beta", work.epilogue.beta);
  entry.add_unless(false, "bias", work.epilogue.bias);
  entry.add_unless(Activation::none, "activation", work.epilogue.activation);
  if (work.workspace_limit) entry.add("workspace_limit", std::to_string(*work.workspace_limit));
  if (work.free_memory) entry.add("free_memory", std::to_string(*work.free_memory));
  entry.add_unless(usual.time_limit_seconds, "time_limit", work.time_limit_seconds);
}

}  // namespace

std::string suite_yaml(const Suite& suite) {
  std::string yaml = fmt::format("format: {}\n", suite_format);
  if (!suite.name.empty()) yaml += fmt::format("name: {}\n", scalar(suite.name));
  if (!suite.description.empty()) yaml += fmt::format("description: {}\n", scalar(suite.description));
  if (!suite.include.empty()) yaml += "include:\n";
  for (const std::string& name : suite.include) yaml += fmt::format("  - {}\n", scalar(name));
  if (!suite.cases.empty()) yaml += "cases:\n";
  for (const Case& work : suite.cases) write_case(work, Entry(yaml));
  if (!suite.relations.empty()) yaml += "relations:\n";
  for (const Relation& relation : suite.relations) {
    Entry entry(yaml);
    entry.add("time_of", scalar(relation.time_of));
    entry.add("at_most", fmt::format("{}", relation.at_most));
    entry.add("times", scalar(relation.times));
    entry.add_unless(std::string(), "says", relation.says);
  }
  return yaml;
}

}  // namespace matrix::inline core
