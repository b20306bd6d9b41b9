// The GPU work to time. Field names are also the keys of the runner's job file.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace matrix::inline core {

inline constexpr int suite_format = 1;

enum class Op { conv, rnn, gemm, attention };
constexpr auto enum_names(Op /*unused*/) {
  return std::array{"conv", "rnn", "gemm", "attention"};
}

// A convolution has the first three, an RNN the next two, a GEMM only `fwd`, and attention `fwd` and `bwd`.
enum class Pass { fwd, dgrad, wgrad, inference, training, bwd };
constexpr auto enum_names(Pass /*unused*/) {
  return std::array{"fwd", "dgrad", "wgrad", "inference", "training", "bwd"};
}

// `tf32` is fp32 data that tensor cores may round; `fp32` keeps them out, unless `math` lets them in. `fp8`
// is E4M3 factors with a bf16 result. `int32` only sums int8 data.
enum class DataType { fp32, tf32, fp16, bf16, fp64, fp8, int8, int32 };
constexpr auto enum_names(DataType /*unused*/) {
  return std::array{"fp32", "tf32", "fp16", "bf16", "fp64", "fp8", "int8", "int32"};
}

// In the order of cudnnMathType_t.
enum class Math { standard, tensor_op, allow_conversion, fma };
constexpr auto enum_names(Math /*unused*/) {
  return std::array{"default", "tensor-op", "allow-conversion", "fma"};
}

enum class Layout { channels_first, channels_last };
constexpr auto enum_names(Layout /*unused*/) {
  return std::array{"channels_first", "channels_last"};
}

enum class Api { legacy, graph };
constexpr auto enum_names(Api /*unused*/) {
  return std::array{"legacy", "graph"};
}

enum class Search { heuristic, exhaustive, fixed };
constexpr auto enum_names(Search /*unused*/) {
  return std::array{"heuristic", "exhaustive", "fixed"};
}

struct Knob {
  // A cudnnBackendKnobType_t.
  int64_t type = 0;
  int64_t value = 0;

  bool operator==(const Knob&) const = default;
};

struct Convolution {
  // N, C, then one to three spatial sizes; and K, C / groups, then as many. The same in both layouts.
  std::vector<int64_t> input;
  std::vector<int64_t> filter;
  // One for each spatial dimension.
  std::vector<int64_t> pad;
  std::vector<int64_t> stride;
  std::vector<int64_t> dilation;
  int64_t groups = 1;
  Layout layout = Layout::channels_first;
  // CUDNN_CONVOLUTION, which mirrors the filter, in place of CUDNN_CROSS_CORRELATION.
  bool flip = false;
  Api api = Api::legacy;
  Search search = Search::heuristic;
  // With Search::fixed: the legacy algorithm's number, or the graph engine's global index and its knobs.
  int64_t algorithm = 0;
  std::vector<Knob> knobs;
  // The padding after each dimension, where it is not `pad`; else empty.
  std::vector<int64_t> pad_end;

  bool operator==(const Convolution&) const = default;
};

// In the order of cudnnRNNMode_t.
enum class RnnCell { relu, tanh, lstm, gru };
constexpr auto enum_names(RnnCell /*unused*/) {
  return std::array{"relu", "tanh", "lstm", "gru"};
}

struct Rnn {
  RnnCell cell = RnnCell::lstm;
  int64_t input_size = 0;
  int64_t hidden_size = 0;
  int64_t layers = 1;
  int64_t sequence = 0;
  int64_t batch = 0;
  bool bidirectional = false;
  // One cuDNN call for each layer, in place of one for the stack.
  bool split = false;
  // Between layers, and only in training.
  double dropout = 0;
  // A cudnnRNNAlgo_t: 0 is the standard one, 1 to 3 the persistent ones.
  int64_t algorithm = 0;

  bool operator==(const Rnn&) const = default;
};

enum class GemmLibrary { cublas, cublaslt };
constexpr auto enum_names(GemmLibrary /*unused*/) {
  return std::array{"cublas", "cublaslt"};
}

// C (m × n) = A (m × k) · B (k × n), column-major as in cuBLAS.
struct Gemm {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  bool transpose_a = false;
  bool transpose_b = false;
  // Products in one call, each with matrices of its own.
  int64_t batch_count = 1;
  GemmLibrary library = GemmLibrary::cublas;

  bool operator==(const Gemm&) const = default;
};

enum class Mask { none, causal, padding, bias };
constexpr auto enum_names(Mask /*unused*/) {
  return std::array{"none", "causal", "padding", "bias"};
}

// Batch, head, position in the sequence and the head's own dimension, from the outermost in memory.
enum class HeadOrder { bhsd, bshd, sbhd };
constexpr auto enum_names(HeadOrder /*unused*/) {
  return std::array{"bhsd", "bshd", "sbhd"};
}

// softmax(Q · Kᵀ / √head_size + mask) · V.
struct Attention {
  int64_t batch = 0;
  int64_t heads = 0;
  int64_t kv_heads = 0;
  int64_t q_length = 0;
  int64_t kv_length = 0;
  int64_t head_size = 0;
  Mask mask = Mask::none;
  // Whether a bias differs from one sequence to the next, and from one head to the next.
  bool mask_per_batch = false;
  bool mask_per_head = false;
  HeadOrder order = HeadOrder::bhsd;
  double dropout = 0;
  // A forward pass that keeps no statistics for a backward one.
  bool inference = false;
  // The lowest and the highest score; empty for scores around 0.
  std::vector<double> scores;

  bool operator==(const Attention&) const = default;
};

enum class Activation { none, relu, gelu };
constexpr auto enum_names(Activation /*unused*/) {
  return std::array{"none", "relu", "gelu"};
}

// What a convolution or a GEMM stores: activation(sum + beta · what was there + bias).
struct Epilogue {
  double beta = 0;
  bool bias = false;
  Activation activation = Activation::none;

  bool fused() const { return bias || activation != Activation::none; }
  bool operator==(const Epilogue&) const = default;
};

struct Case {
  // Unique within the suite.
  std::string name;
  // Where the shape comes from: "pytorch#50153".
  std::string report;
  // Cases that name one model are summed, each `weight` times.
  std::string model;
  double weight = 1;
  Op op = Op::conv;
  Pass pass = Pass::fwd;
  DataType dtype = DataType::fp32;
  // When absent, these follow from `dtype`: see compute_type() and math_mode().
  std::optional<DataType> compute;
  std::optional<Math> math;
  // Only the one that `op` names counts.
  Convolution conv;
  Rnn rnn;
  Gemm gemm;
  Attention attention;
  Epilogue epilogue;
  std::optional<uint64_t> workspace_limit;
  // The GPU's memory is filled until, with the tensors in place, this much is left.
  std::optional<uint64_t> free_memory;
  double time_limit_seconds = 60;

  bool operator==(const Case&) const = default;
};

// Within one cell, the time of `time_of` is at most `at_most` times that of `times`. Both name a case or a
// model.
struct Relation {
  std::string time_of;
  double at_most = 1;
  std::string times;
  // The claim in the suite's own words; may be empty.
  std::string says;

  bool operator==(const Relation&) const = default;
};

struct Suite {
  std::string name;
  std::string description;
  // Names or paths of other suites, for suite_yaml() to write. read_suite() leaves this empty: it takes in
  // their cases and relations.
  std::vector<std::string> include;
  std::vector<Case> cases;
  std::vector<Relation> relations;
};

// Throws InputError, with file, line and a caret.
Suite read_suite(const std::filesystem::path& file);

// A shipped suite's name, or a path from the folder `base`. Throws InputError if there is no such suite.
std::filesystem::path find_suite(const std::string& name_or_path, const std::filesystem::path& base);

// YAML from which read_suite() gives the same cases and relations. Defaults are left out.
std::string suite_yaml(const Suite& suite);

// Shapes and types, in a line.
std::string describe(const Case& work);

DataType compute_type(const Case& work);
Math math_mode(const Case& work);
// N, K, then the spatial sizes.
std::vector<int64_t> output_shape(const Convolution& conv);

// The optional parts of the payload that these cases need, as macros for its compiler. Each part calls more
// of the libraries, and so changes what a static link keeps.
std::vector<std::string> payload_parts(const Suite& suite);
std::vector<std::string> all_payload_parts();

// "CUDNN_KNOB_TYPE_TILE_SIZE", "tile_size", "k2" and "2" all give 2. Throws InputError.
int64_t parse_knob_type(std::string_view text);

}  // namespace matrix::inline core
