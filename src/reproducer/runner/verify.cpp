#include "runner/verify.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <thread>

namespace reproducer {
namespace {

// What the CPU may spend on one case, in multiplications.
constexpr int64_t sampled_budget = 4'000'000;
constexpr double rnn_budget = 2e9;

// The first and the last element, and one from each equal slice between: faults of size sit at the far end.
std::vector<int64_t> sampled_indices(int64_t elements, int64_t slices) {
  std::vector<int64_t> indices{0, elements - 1};
  Random random(elements);
  const int64_t slice = std::max<int64_t>(elements / slices, 1);
  for (int64_t first = 0; first + slice <= elements; first += slice) {
    indices.push_back(first + static_cast<int64_t>(random.next() % slice));
  }
  return indices;
}

References::Expected expected_samples(const Problem& problem, const Inputs& inputs, int64_t elements) {
  const int64_t slices = std::clamp<int64_t>(sampled_budget / terms_per_element(problem), 2, 254);
  References::Expected expected{sampled_indices(elements, slices), {}};
  for (const int64_t index : expected.indices)
    expected.values.push_back(expected_element(problem, inputs, index));
  return expected;
}

// Of Workload::result(); 0 where single elements have no reference.
int64_t result_elements(const Problem& problem) {
  const Convolution& conv = problem.conv;
  switch (problem.op) {
    case Op::conv:
      return (problem.pass == Pass::dgrad   ? conv.input
              : problem.pass == Pass::wgrad ? conv.filter
                                            : conv.output)
          .elements();
    case Op::gemm:
      return int64_t{problem.gemm.batch_count} * problem.gemm.m * problem.gemm.n;
    case Op::rnn:
    case Op::attention:
      break;
  }
  return 0;
}

// The batch's last sequence, out of a tensor that is laid out by step, then by sequence.
std::vector<double> last_sequence(const Rnn& rnn, const Pattern& pattern, int64_t width) {
  std::vector<double> values;
  for (int64_t step = 1; step <= rnn.sequence; ++step) {
    for (int64_t i = 0; i < width; ++i) values.push_back(pattern[(step * rnn.batch - 1) * width + i]);
  }
  return values;
}

std::vector<double> last_sequence(const Workload& workload, const Tensor& tensor, int64_t width) {
  const Rnn& rnn = workload.problem().rnn;
  return workload.read(tensor, (rnn.batch - 1) * width, width, rnn.sequence, rnn.batch * width);
}

// The input gradient, all at once: along a random direction it must give the slope of the reference.
void verify_rnn_gradient(const Workload& workload, const std::vector<double>& input,
                         const std::vector<double>& output, double tolerance, Outcome& outcome) {
  constexpr double nudge = 1e-7;
  const Rnn& rnn = workload.problem().rnn;
  std::vector<double> direction;
  std::vector<double> moved;
  Random random(input.size());
  for (const double value : input) {
    direction.push_back(random.signed_unit());
    moved.push_back(value + nudge * direction.back());
  }
  std::vector<double> change = rnn_output(rnn, workload.inputs().w, workload.rnn_layout(), moved);
  for (size_t i = 0; i < change.size(); ++i) change[i] = (change[i] - output[i]) / nudge;
  const double slope = dot(change, last_sequence(rnn, workload.inputs().dy, rnn.output_size()));
  compare("the slope of the input gradient in sequence", rnn.batch - 1,
          dot(last_sequence(workload, workload.dx, rnn.input_size), direction), slope,
          std::max(tolerance, 1e-4) * std::sqrt(dot(change, change) / 3), outcome);
}

void require_finite(const Workload& workload, const char* name, const Tensor& tensor, Outcome& outcome) {
  if (tensor.elements == 0) return;
  for (const int64_t index : sampled_indices(tensor.elements, 30)) {
    if (std::isfinite(workload.read(tensor, index)[0])) continue;
    outcome.status = CaseStatus::wrong_values;
    outcome.reason = std::string(name) + " element " + std::to_string(index) + " is not a finite number";
  }
}

void verify_rnn(const Workload& workload, Outcome& outcome) {
  const Problem& problem = workload.problem();
  const Rnn& rnn = problem.rnn;
  require_finite(workload, "output", workload.y, outcome);
  require_finite(workload, "input gradient", workload.dx, outcome);
  require_finite(workload, "weight gradient", workload.dw, outcome);
  const bool training = problem.pass == Pass::training;
  const bool random = training && rnn.dropout > 0 && rnn.layers > 1;
  if (random || static_cast<double>(workload.w.elements) * rnn.sequence > rnn_budget) {
    outcome.notes.push_back(std::string("values were only checked to be finite: ") +
                            (random ? "dropout is random" : "the network is too large for the CPU"));
    return;
  }
  const auto input = last_sequence(rnn, workload.inputs().x, rnn.input_size);
  const auto expected = rnn_output(rnn, workload.inputs().w, workload.rnn_layout(), input);
  const auto found = last_sequence(workload, workload.y, rnn.output_size());
  // Each layer rounds its result again.
  const double tolerance = relative_tolerance(problem, 2 * int64_t{rnn.hidden_size}) * std::sqrt(rnn.layers);
  const double typical = std::sqrt(dot(expected, expected) / static_cast<double>(expected.size()));
  for (size_t i = 0; i < expected.size(); ++i) {
    compare("the last sequence's output element", static_cast<int64_t>(i), found[i], expected[i],
            tolerance * typical, outcome);
  }
  // Rounding moves a ReLU's input across zero, where its gradient jumps.
  if (training && rnn.cell != RnnCell::relu)
    verify_rnn_gradient(workload, input, expected, tolerance, outcome);
}

}  // namespace

void compare(const char* tensor, int64_t index, double found, double expected, double tolerance,
             Outcome& outcome) {
  // JSON has no NaN, so the worst share is a large number.
  const double share = std::isfinite(found) ? std::min(std::abs(found - expected) / tolerance, 1e9) : 1e9;
  if (outcome.error_share && share <= *outcome.error_share) return;
  outcome.error_share = share;
  if (share <= 1) return;
  std::array<char, 200> text{};
  std::snprintf(text.data(), text.size(), "%s %lld is %.6g, and should be %.6g within %.3g", tensor,
                static_cast<long long>(index), found, expected, tolerance);
  outcome.status = CaseStatus::wrong_values;
  outcome.reason = text.data();
}

References::References(const std::vector<Task>& tasks, Patterns& patterns) {
  for (const Task& task : tasks) {
    const int64_t elements = result_elements(task.problem);
    if (elements == 0) continue;
    jobs_.emplace_back([&task, inputs = patterns.inputs(task.problem), elements] {
      return expected_samples(task.problem, inputs, elements);
    });
    expected_[&task.problem] = jobs_.back().get_future();
  }
  // Most cores stay free, since a search times its candidates meanwhile.
  while (workers_.size() < std::clamp(std::thread::hardware_concurrency() / 4, 1U, 4U)) {
    workers_.push_back(std::async(std::launch::async, [this] {
      for (size_t job = next_++; job < jobs_.size(); job = next_++) jobs_[job]();
    }));
  }
}

void verify(const Workload& workload, References& references, Outcome& outcome) {
  const Problem& problem = workload.problem();
  switch (problem.op) {
    case Op::rnn:
      return verify_rnn(workload, outcome);
    case Op::attention:
      return verify_attention(workload, outcome);
    case Op::conv:
    case Op::gemm:
      break;
  }
  const int64_t terms = terms_per_element(problem);
  // Every value is uniform in [-1, 1], so its mean square is a third, and a product's a ninth.
  const double typical = std::sqrt(static_cast<double>(terms) / 9 + std::pow(problem.epilogue.beta, 2) / 3);
  // Whole numbers are summed exactly, and rounded once.
  const double tolerance = problem.type == Type::int8 ? 0.75 : relative_tolerance(problem, terms) * typical;
  const auto [indices, expected] = references.take(problem);
  const std::vector<double> found = workload.read_at(workload.result(), indices);
  for (size_t i = 0; i < indices.size(); ++i)
    compare("result element", indices[i], found[i], expected[i], tolerance, outcome);
}

}  // namespace reproducer
