// Every output must be finite. Beyond that, a few queries of a few heads are worked out in full: their
// outputs, their statistics and their gradients. A key's gradients depend on the softmax of every query,
// which would take the CPU minutes, so a few keys are worked out from the outputs and statistics that the
// backward pass was itself given.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "runner/verify.hpp"

namespace reproducer {
namespace {

using Row = std::vector<double>;

// An element's rounding errors grow with the size of its terms, and not of their sum, which may cancel to
// nothing.
class Sums {
 public:
  explicit Sums(size_t width) : values_(width), squares_(width) {}

  // `size` is what the factor's own error is a share of.
  void add(double factor, double size, const Row& row) {
    // fp16 cannot hold a smaller factor to the same precision.
    constexpr double least_size = 1e-5;
    for (size_t i = 0; i < row.size(); ++i) {
      values_[i] += factor * row[i];
      squares_[i] += std::pow((size + least_size) * row[i], 2);
    }
  }

  const Row& values() const { return values_; }
  double tolerance(size_t i, Type type) const {
    constexpr double least = 2e-7;
    return (type == Type::fp16 ? 0.01 : 0.05) * (std::sqrt(squares_[i]) + std::abs(values_[i])) + least;
  }

 private:
  Row values_, squares_;
};

// The first, the last, and two between them.
std::set<int64_t> a_few_of(int64_t count, Random& random) {
  return {0, count - 1, static_cast<int64_t>(random.next() % count),
          static_cast<int64_t>(random.next() % count)};
}

struct Head {
  int64_t sequence = 0;
  int64_t head = 0;
};

int64_t start_of(const HeadShape& shape, Head at, int64_t position) {
  // A bias may be the same for all sequences or heads.
  return at.sequence % shape.sizes[0] * shape.strides[0] + at.head % shape.sizes[1] * shape.strides[1] +
         position * shape.strides[2];
}

class AttentionCheck {
 public:
  AttentionCheck(const Workload& workload, Outcome& outcome)
      : workload_(workload),
        inputs_(workload.inputs()),
        attention_(workload.problem().attention),
        queries_(attention_.queries),
        keys_(attention_.keys),
        group_(queries_.sizes[1] / keys_.sizes[1]),
        width_(queries_.sizes[3]),
        scale_(1 / std::sqrt(width_)),
        outcome_(outcome) {}

  void run() {
    const bool finite = all_finite("output", workload_.y, queries_) &&
                        all_finite("statistics", workload_.statistics, attention_.statistics) &&
                        all_finite("query gradient", workload_.dx, queries_) &&
                        all_finite("key gradient", workload_.dw, keys_) &&
                        all_finite("value gradient", workload_.dv, keys_);
    if (!finite) return;
    if (attention_.dropout > 0)
      outcome_.notes.emplace_back("values were only checked to be finite: dropout is random");
    for (const int64_t number : a_few_of(queries_.sizes[0] * queries_.sizes[1], random_)) {
      const Head at{number / queries_.sizes[1], number % queries_.sizes[1]};
      for (const int64_t query : a_few_of(real_length(attention_, queries_, at.sequence), random_))
        check_query(at, query);
    }
    if (workload_.dw.elements == 0 || attention_.dropout > 0) return;
    for (const int64_t number : a_few_of(keys_.sizes[0] * keys_.sizes[1], random_)) {
      check_keys({number / keys_.sizes[1], number % keys_.sizes[1]});
    }
  }

 private:
  // Rows of padding may hold anything.
  bool all_finite(const char* name, const Tensor& tensor, const HeadShape& shape) {
    constexpr int64_t block = 1 << 22;
    const size_t size = size_of(tensor.type);
    // The exponent of a NaN or an infinity, in an element's highest 16 bits.
    const uint16_t exponent = tensor.type == Type::fp16 ? 0x7C00 : 0x7F80;
    std::vector<uint16_t> words;
    int64_t count = 0;
    for (int64_t first = 0; first < tensor.elements; first += block) {
      const int64_t elements = std::min(block, tensor.elements - first);
      const size_t bytes = elements * size;
      words.resize(bytes / 2);
      check(cudaMemcpy2D(words.data(), bytes, static_cast<const char*>(tensor.memory.get()) + first * size,
                         bytes, bytes, 1, cudaMemcpyDeviceToHost),
            "reading the results");
      for (int64_t i = 0; i < elements; ++i) {
        if ((words[(i + 1) * (size / 2) - 1] & exponent) != exponent) continue;
        const auto place = [&](size_t axis) { return (first + i) / shape.strides[axis] % shape.sizes[axis]; };
        if (place(2) < real_length(attention_, shape, place(0))) ++count;
      }
    }
    if (count == 0) return true;
    outcome_.status = CaseStatus::wrong_values;
    outcome_.reason = std::to_string(count) + " of the " + std::to_string(tensor.elements) +
                      " elements of the " + name + " are not finite";
    return false;
  }

  Row row(const Pattern& pattern, const HeadShape& shape, Head at, int64_t position) const {
    Row values(width_);
    const int64_t start = start_of(shape, at, position);
    for (int64_t i = 0; i < width_; ++i) values[i] = pattern[start + i];
    return values;
  }

  double score(Head at, int64_t query, int64_t key, const Row& q, const Row& k) const {
    if (attention_.mask == Mask::causal && key > query) return -HUGE_VAL;
    return scale_ * dot(q, k) +
           (attention_.mask == Mask::bias ? inputs_.bias[start_of(attention_.bias, at, query) + key] : 0);
  }

  // `change` is the weight's gradient, less the mean of its query's. Each of the two is a sum of products.
  void add_score_gradient(Sums& sums, double weight, double change, const Row& other) const {
    sums.add(scale_ * weight * change, scale_ * weight * (std::abs(change) + std::sqrt(width_) / 3), other);
  }

  void expect(const char* name, const Tensor& tensor, int64_t start, const Sums& sums) {
    const Row found = workload_.read(tensor, start, width_);
    for (int64_t i = 0; i < width_; ++i) {
      compare(name, start + i, found[i], sums.values()[i], sums.tolerance(i, tensor.type), outcome_);
    }
  }

  void check_query(Head at, int64_t query) {
    const Head key_head{at.sequence, at.head / group_};
    const int64_t length = real_length(attention_, keys_, at.sequence);
    const Row q = row(inputs_.x, queries_, at, query);
    Row weights;
    for (int64_t key = 0; key < length; ++key)
      weights.push_back(score(at, query, key, q, row(inputs_.w, keys_, key_head, key)));
    const double largest = *std::max_element(weights.begin(), weights.end());
    double sum = 0;
    for (const double value : weights) sum += std::exp(value - largest);
    const double statistic = largest + std::log(sum);
    if (!attention_.inference) {
      const int64_t index = start_of(attention_.statistics, at, query);
      compare("statistic", index, workload_.read(workload_.statistics, index)[0], statistic, 0.02, outcome_);
    }
    if (attention_.dropout > 0) return;

    Sums output(width_);
    for (int64_t key = 0; key < length; ++key) {
      weights[key] = std::exp(weights[key] - statistic);
      output.add(weights[key], weights[key], row(inputs_.v, keys_, key_head, key));
    }
    expect("output element", workload_.y, start_of(queries_, at, query), output);
    if (workload_.dx.elements == 0) return;

    const Row d_output = row(inputs_.dy, queries_, at, query);
    const double mean = dot(d_output, output.values());
    Sums gradient(width_);
    for (int64_t key = 0; key < length; ++key) {
      add_score_gradient(gradient, weights[key], dot(d_output, row(inputs_.v, keys_, key_head, key)) - mean,
                         row(inputs_.w, keys_, key_head, key));
    }
    expect("query gradient element", workload_.dx, start_of(queries_, at, query), gradient);
  }

  void check_keys(Head key_head) {
    struct Key {
      int64_t position;
      Row k, v;
      Sums dk, dv;
    };
    std::vector<Key> keys;
    for (const int64_t key : a_few_of(real_length(attention_, keys_, key_head.sequence), random_)) {
      keys.push_back({key, row(inputs_.w, keys_, key_head, key), row(inputs_.v, keys_, key_head, key),
                      Sums(width_), Sums(width_)});
    }
    const int64_t length = real_length(attention_, queries_, key_head.sequence);
    for (int64_t member = 0; member < group_; ++member) {
      const Head at{key_head.sequence, key_head.head * group_ + member};
      const Row outputs =
          workload_.read(workload_.y, start_of(queries_, at, 0), width_, length, queries_.strides[2]);
      const Row statistics =
          workload_.read(workload_.statistics, start_of(attention_.statistics, at, 0), length);
      for (int64_t query = 0; query < length; ++query) {
        const Row q = row(inputs_.x, queries_, at, query);
        const Row d_output = row(inputs_.dy, queries_, at, query);
        const double mean =
            std::inner_product(d_output.begin(), d_output.end(), &outputs[query * width_], 0.0);
        for (Key& key : keys) {
          const double weight = std::exp(score(at, query, key.position, q, key.k) - statistics[query]);
          key.dv.add(weight, weight, d_output);
          add_score_gradient(key.dk, weight, dot(d_output, key.v) - mean, q);
        }
      }
    }
    for (const Key& key : keys) {
      expect("key gradient element", workload_.dw, start_of(keys_, key_head, key.position), key.dk);
      expect("value gradient element", workload_.dv, start_of(keys_, key_head, key.position), key.dv);
    }
  }

  const Workload& workload_;
  const Inputs& inputs_;
  const Attention& attention_;
  const HeadShape &queries_, &keys_;
  int64_t group_, width_;
  double scale_;
  Outcome& outcome_;
  Random random_{1};
};

}  // namespace

void verify_attention(const Workload& workload, Outcome& outcome) {
  AttentionCheck(workload, outcome).run();
}

}  // namespace reproducer
