#include <algorithm>

#include "core/suite/suite_limits.hpp"
#include "core/system/error.hpp"
#include "workload/logs/execution.hpp"

namespace matrix::logs {
namespace {

void read_network(Execution& execution, const Fields& network) {
  Rnn& rnn = execution.work.rnn;
  const int64_t cell = network.number({"cellMode", "mode"});
  if (cell > static_cast<int64_t>(RnnCell::gru)) throw InputError("suites have no RNN cell {}", cell);
  rnn.cell = static_cast<RnnCell>(cell);
  rnn.algorithm = network.number({"algo"});
  if (rnn.algorithm > last_rnn_algorithm) throw InputError("suites have no RNN algorithm {}", rnn.algorithm);
  rnn.hidden_size = network.number({"hiddenSize"});
  rnn.layers = network.number({"numLayers"});
  rnn.bidirectional = network.number({"bidirectional"}) != 0;
  if (network.number({"inputMode"}) != 0) throw InputError("suites have no RNN that skips its input layer");
  if (const int64_t projected = network.number({"projSize", "recProjSize"});
      projected != 0 && projected != rnn.hidden_size) {
    throw InputError("suites have no LSTM with a projection");
  }
  if (network.has({"biasMode"}) && network.word({"biasMode"}) != "CUDNN_RNN_DOUBLE_BIAS") {
    execution.caveats.emplace_back("the RNN has fewer biases than the two with which it is replayed");
  }
  // Inference ignores it, and a network without a dropout descriptor has none.
  if (execution.work.pass != Pass::training || network.text({"dropoutDesc"}) == "NULL_PTR") return;
  rnn.dropout = network.real({"dropout"});
  if (!(rnn.dropout >= 0 && rnn.dropout < 1)) throw InputError("suites have dropout from 0 to below 1 only");
}

void read_input(Execution& execution, const Fields& fields) {
  Rnn& rnn = execution.work.rnn;
  const Fields x = fields.descriptor({"xDesc"});
  execution.work.dtype = data_type_of(x, {"dataType"});
  const std::vector<int64_t> sizes = x.numbers({"dimA"});
  if (sizes.size() < 3) throw InputError("damaged: the RNN's input has too few dimensions");
  if (x.has({"strideA"})) {
    // The oldest calls take one tensor for each step, and log the first.
    rnn.sequence = fields.number({"seqLength"});
    rnn.batch = sizes[0];
    rnn.input_size = sizes[1];
    return;
  }
  rnn.sequence = sizes[0];
  rnn.batch = sizes[1];
  rnn.input_size = sizes[2];
  if (std::ranges::min(x.numbers({"seqLengthArray"})) != rnn.sequence) {
    execution.caveats.emplace_back("the sequences differ in length; all are replayed at the full length");
  }
}

}  // namespace

Execution read_rnn(const Fields& fields, std::optional<Pass> pass) {
  if (!pass) pass = fields.number({"fwdMode"}) == 0 ? Pass::inference : Pass::training;
  Execution execution{.work = {.op = Op::rnn, .pass = *pass}};
  const Fields network = fields.before({"xDesc"});
  read_network(execution, network);
  read_input(execution, fields);
  set_compute_type(execution.work, data_type_of(network, {"mathPrec"}));
  execution.work.math = math_of(network);
  if (const Fields::Names size = {"workSpaceSize", "workSpaceSizeInBytes"}; fields.has(size)) {
    execution.workspace = fields.number(size);
  }

  const Rnn& rnn = execution.work.rnn;
  if (network.has({"inputSize"}) && network.number({"inputSize"}) != rnn.input_size) {
    throw InputError("the RNN and its input do not fit together");
  }
  require_sizes({rnn.input_size, rnn.hidden_size}, 1);
  require_tensor({rnn.sequence, rnn.batch, std::max(rnn.input_size, rnn.hidden_size)});
  require_tensor({rnn.layers, rnn.hidden_size, rnn.input_size + rnn.hidden_size});
  return execution;
}

}  // namespace matrix::logs
