// From the fields of one record to the case that replays it. Every reader throws InputError, with the reason,
// for a record that it cannot use; what it returns is always a valid case.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/suite/suite.hpp"
#include "workload/logs/readers/fields.hpp"

namespace matrix::logs {

// What shows that the program wanted the work. Only `executed` counts calls.
enum class Evidence { executed, failed, searched, queried };
constexpr auto enum_names(Evidence /*unused*/) {
  return std::array{"executed", "failed", "searched", "queried"};
}

struct Execution {
  // Without a name, a weight or a workspace limit.
  Case work;
  // What the call was given. The graph API does not log it.
  std::optional<uint64_t> workspace;
  // The operations that ran in one graph with the convolution, and that `work` leaves out.
  std::string fused_with;
  // A graph's engine and knob values, even where `work` cannot be pinned to them.
  std::vector<int64_t> engine;
  // The call multiplies its result by 0, as the trials within cudnnFind… do.
  bool discards_result = false;
  // Each way in which `work` is not what ran.
  std::vector<std::string> caveats;
  Evidence evidence = Evidence::executed;
};

// cudnnConvolutionForward, its two gradients, and cudnnConvolutionBiasActivationForward.
Execution read_legacy_convolution(const Fields& fields, Pass pass);
// cudnnFindConvolution… and cudnnGetConvolution…: what is asked about, and the workspace that a search may
// use.
Execution read_question(const Fields& fields, Pass pass, Evidence evidence);
// cudnnBackendExecute. Nothing if the plan's graph is not logged, as in the first releases of cuDNN 8.
std::optional<Execution> read_graph(const Fields& fields);
// cudnnBackendExecuteInternal, which cuDNN logs within both kinds of call. Nothing if it is no convolution.
std::optional<Execution> read_inner_convolution(const Fields& fields);
// A graph's operations, each from its own line on. Nothing if they are not attention.
std::optional<Execution> read_attention(const std::vector<Fields>& operations);
// cudnnRNNForward, and the older calls that have the pass in their names.
Execution read_rnn(const Fields& fields, std::optional<Pass> pass);

// These read the text that follows a landmark of excerpts.hpp.
// A line of cuBLASLt's log. Nothing if it is not the trace of a product.
std::optional<Execution> read_lt_product(std::string_view text);
// Whether the tracer marked the same text as a call that cuDNN made.
bool is_cudnns_own_product(std::string_view text);
// A call in cuBLAS's log, whose `function` is a GEMM.
Execution read_cublas_product(std::string_view function, std::string_view text);
// A graph as cudnn-frontend serialises it. Nothing if the text is other JSON.
std::optional<Execution> read_frontend_graph(std::string_view text);
// What PyTorch adds to the error of a convolution. Nothing if the text only mentions it.
std::optional<Execution> read_torch_dump(std::string_view text);

// PyTorch's one line on a call of cuBLASLt that failed. Nothing if the line names no sizes.
std::optional<Execution> read_torch_product(std::string_view text);
// A line in which XLA quotes a convolution. Nothing if that is not cuDNN's.
std::optional<Execution> read_xla_convolution(std::string_view line);

// Equal for two executions of one problem, whichever way each is computed.
std::vector<int64_t> problem_key(const Case& work);
// Equal for two ways to compute a problem only if they are the same.
std::vector<int64_t> method_key(const Case& work);

// Equal for executions that one case stands for.
std::string case_key(const Case& work, const std::string& fused_with);

// Shared by the readers.
// "convolution-forward", "matmul"; for a pointwise operation its mode, such as "relu-fwd".
std::string operation_name(const Fields& operation);
// cudnnBackendExecute's operations, without its engine. Throws InputError if they are no convolution or
// attention.
Execution read_operations(const std::vector<Fields>& operations);
DataType data_type_of(const Fields& fields, Fields::Names names);
Math math_of(const Fields& fields);
void set_compute_type(Case& work, DataType compute);
void require_sizes(const std::vector<int64_t>& sizes, int64_t least);
void require_tensor(const std::vector<int64_t>& sizes);

}  // namespace matrix::logs
