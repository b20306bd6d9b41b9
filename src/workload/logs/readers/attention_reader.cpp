// cuDNN logs attention as one operation, or as the graph of many that cudnn-frontend makes of it: two
// products around a softmax going forward, and five going back. The masks and the dropout are told by the
// operations that they add.
#include <algorithm>
#include <cmath>
#include <set>

#include "core/suite/suite_limits.hpp"
#include "core/system/error.hpp"
#include "core/text/enum_names.hpp"
#include "core/text/strings.hpp"
#include "workload/logs/execution.hpp"

namespace matrix::logs {
namespace {

struct HeadTensor {
  std::vector<int64_t> sizes, strides;
};

HeadTensor head_tensor(const Fields& fields, bool transposed = false) {
  HeadTensor tensor{fields.numbers({"dimA"}), fields.numbers({"strideA"})};
  if (tensor.sizes.size() != 4 || tensor.strides.size() != 4)
    throw InputError("suites have attention of 4 dimensions only");
  require_tensor(tensor.sizes);
  if (transposed) {
    std::swap(tensor.sizes[2], tensor.sizes[3]);
    std::swap(tensor.strides[2], tensor.strides[3]);
  }
  return tensor;
}

bool is_stored(const Fields& tensor) {
  return tensor.word({"isVirtual"}) == "false" && tensor.text({"dimA"}) != "[]";
}

bool is_given(const Fields& operation, std::string_view port) {
  return operation.has({port}) && is_stored(operation.descriptor({port}));
}

bool has_order(const HeadTensor& tensor, HeadOrder order) {
  constexpr std::array<std::array<size_t, 4>, 3> inner_first{{{3, 2, 1, 0}, {3, 1, 2, 0}, {3, 1, 0, 2}}};
  int64_t stride = 1;
  for (const size_t axis : inner_first.at(static_cast<size_t>(order))) {
    if (tensor.sizes[axis] > 1 && tensor.strides[axis] != stride) return false;
    stride *= tensor.sizes[axis];
  }
  return true;
}

class AttentionReader {
 public:
  explicit AttentionReader(const std::vector<Fields>& operations) {
    for (const Fields& operation : operations) steps_.emplace_back(operation_name(operation), operation);
  }

  std::optional<Execution> read() {
    const auto whole =
        std::ranges::find_if(steps_, [](const Step& step) { return step.first.starts_with("sdpa-"); });
    if (whole != steps_.end()) {
      read_whole(*whole);
    } else if (count("matmul") >= 2 && count("exp") + count("softmax") > 0) {
      read_products();
    } else {
      return std::nullopt;
    }
    for (const Step& step : steps_) read_step(step);
    if (count("cmp-ge") > 0) masks_.insert(Mask::causal);
    if (count("logical-and") > 0) masks_.insert(Mask::padding);
    settle_mask();
    return std::move(execution_);
  }

 private:
  using Step = std::pair<std::string, Fields>;

  int64_t count(std::string_view name) const { return std::ranges::count(steps_, name, &Step::first); }
  Attention& attention() { return execution_.work.attention; }

  void without(const std::string& what) {
    const std::string caveat = "attention is replayed without " + what;
    if (std::ranges::count(execution_.caveats, caveat) == 0) execution_.caveats.push_back(caveat);
  }

  void read_shapes(const Fields& queries, const HeadTensor& k, int64_t value_size) {
    const HeadTensor q = head_tensor(queries);
    const DataType type = execution_.work.dtype = data_type_of(queries, {"type"});
    if (type != DataType::fp16 && type != DataType::bf16)
      throw InputError("suites have no {} attention", name_of(type));
    if (q.sizes[0] != k.sizes[0] || q.sizes[1] % k.sizes[1] != 0 || q.sizes[3] != k.sizes[3] ||
        q.sizes[3] > largest_head) {
      throw InputError("the queries and keys do not fit together, or the keys are paged");
    }
    require_tensor({q.sizes[0], q.sizes[1], q.sizes[2], k.sizes[2]});
    require_tensor({q.sizes[0], q.sizes[1], k.sizes[2], k.sizes[3]});
    attention() = {q.sizes[0], q.sizes[1], k.sizes[1], q.sizes[2], k.sizes[2], q.sizes[3]};
    if (value_size != q.sizes[3]) without("the values' own head size");
    for (const HeadOrder order : {HeadOrder::bhsd, HeadOrder::bshd, HeadOrder::sbhd}) {
      attention().order = order;
      if (has_order(q, order) && has_order(k, order)) return;
    }
    // Such as slices of one tensor that holds all three.
    if (q.strides[2] <= q.strides[0])
      attention().order = q.strides[1] > q.strides[2] ? HeadOrder::bhsd : HeadOrder::bshd;
    without("the gaps in its tensors, and all in the queries' order");
  }

  void read_whole(const Step& step) {
    const Fields& fields = step.second;
    execution_.work.pass = step.first == "sdpa-fwd" ? Pass::fwd : Pass::bwd;
    read_shapes(fields.descriptor({"qDesc"}), head_tensor(fields.descriptor({"kDesc"})),
                head_tensor(fields.descriptor({"vDesc"})).sizes[3]);
    static const std::set<std::string, std::less<>> usual{
        "qdesc", "kdesc", "vdesc", "odesc", "statsdesc", "scaledesc", "dodesc", "dqdesc", "dkdesc", "dvdesc"};
    attention().inference = execution_.work.pass == Pass::fwd;
    for (const Field& field : fields.all()) {
      if (field.type != "CUDNN_BACKEND_TENSOR_DESCRIPTOR" || contains(lower(field.name), "ragged") ||
          !is_stored(fields.descriptor({field.name}))) {
        continue;
      }
      if (field.name == "statsDesc") attention().inference = false;
      if (field.name.starts_with("seqLen")) {
        masks_.insert(Mask::padding);
      } else if (!usual.contains(lower(field.name))) {
        without(fmt::format("its {}", field.name));
      }
    }
  }

  void read_products() {
    const bool backward = count("matmul") > 2;
    execution_.work.pass = backward ? Pass::bwd : Pass::fwd;
    // Going back, dO · Vᵀ looks like Q · Kᵀ. Only dO is also multiplied element by element, with the output.
    std::set<int64_t> multiplied;
    for (const auto& [name, fields] : steps_) {
      if (name == "mul") multiplied.insert(fields.descriptor({"xDesc"}).number({"uid"}));
    }
    std::optional<Fields> scores;
    int64_t value_size = 0;
    for (const auto& [name, fields] : steps_) {
      if (name != "matmul") continue;
      const Fields a = fields.descriptor({"aDesc"});
      if (is_stored(a) && !multiplied.contains(a.number({"uid"}))) {
        scores = fields;
      } else if (is_stored(a) || !backward) {
        value_size = head_tensor(backward ? a : fields.descriptor({"bDesc"})).sizes[3];
      }
    }
    if (!scores) throw InputError("a graph of products that has no queries and keys");
    read_shapes(scores->descriptor({"aDesc"}), head_tensor(scores->descriptor({"bDesc"}), true), value_size);
    attention().inference = !backward && count("softmax") == 0;
    if (backward && count("identity") == 0) without("its deterministic query gradient");
  }

  void set_dropout(double share) {
    if (!(share >= 0 && share < 1)) throw InputError("suites have dropout from 0 to below 1 only");
    attention().dropout = share;
  }

  // One operation hides what is right of the diagonal, and another what is left of a window.
  void read_band(const Fields& fields) {
    if (is_given(fields, "leftBoundDesc")) {
      without("its sliding window");
      return;
    }
    masks_.insert(Mask::causal);
    if (is_given(fields, "shiftRightBoundDesc") || is_given(fields, "seqLenQDesc") ||
        is_given(fields, "seqLenKVDesc"))
      without("its shifted diagonal");
  }

  void read_step(const Step& step) {
    static const std::set<std::string, std::less<>> usual{
        "matmul",      "mul",           "add",       "sub",       "div",
        "exp",         "log",           "identity",  "reduction", "reshape",
        "softmax",     "rng",           "gen-index", "cmp-ge",    "cmp-lt",
        "logical-and", "binary-select", "sdpa-fwd",  "sdpa-bwd",  "diagonal-band-mask"};
    const auto& [name, fields] = step;
    if (!usual.contains(name)) without("its operation " + name);
    if (std::ranges::any_of(fields.all(), [](const Field& field) {
          return field.opens && contains(lower(field.name), "ragged");
        })) {
      without("its ragged offsets");
    }
    if (name == "diagonal-band-mask") read_band(fields);
    // From cuDNN 9.21 a whole attention holds its softmax, and its later fields follow that in the log.
    if (fields.has({"dropoutProbability"})) set_dropout(fields.real({"dropoutProbability"}));
    if (name == "softmax" && is_given(fields, "statsDesc")) attention().inference = false;
    if (name == "softmax" && is_given(fields, "sinkDesc")) without("its sinks");
    // The log has six digits of the share that is kept.
    if (name == "rng") set_dropout(std::round((1 - fields.real({"bernoulliProbability"})) * 1e6) / 1e6);
    const auto spans_keys = [&](const Fields& tensor) {
      return is_stored(tensor) && attention().kv_length > 1 &&
             head_tensor(tensor).sizes[3] == attention().kv_length;
    };
    if (name == "reduction" && spans_keys(fields.descriptor({"yDesc"})) &&
        fields.descriptor({"xDesc"}).word({"type"}) == "CUDNN_DATA_FLOAT") {
      without("the gradient of its bias");
    }
    if (name != "add" && name != "sub") return;
    const Fields result = fields.descriptor({"yDesc"});
    if (result.word({"type"}) == "CUDNN_DATA_INT32") without("its shifted diagonal, or its slopes");
    if (name != "add") return;
    if (is_stored(result)) attention().inference = false;
    if (const Fields added = fields.descriptor({"bDesc"}); spans_keys(added))
      bias_sizes_ = head_tensor(added).sizes;
  }

  void settle_mask() {
    if (!bias_sizes_.empty()) masks_.insert(Mask::bias);
    if (masks_.empty()) return;
    // A causal mask comes first, since it halves the work.
    const Mask mask = attention().mask = *masks_.begin();
    for (const Mask other : masks_) {
      if (other != mask)
        without(fmt::format("its {} mask, beside the {} one", name_of(other), name_of(mask)));
    }
    if (mask == Mask::padding) without("its sequences' real lengths, which the log does not show");
    if (mask != Mask::bias) return;
    attention().mask_per_batch = bias_sizes_[0] > 1;
    attention().mask_per_head = bias_sizes_[1] > 1;
    if (bias_sizes_[2] != attention().q_length) without("sharing one row of its bias among the queries");
  }

  std::vector<Step> steps_;
  Execution execution_{.work = {.op = Op::attention}};
  std::set<Mask> masks_;
  std::vector<int64_t> bias_sizes_;
};

}  // namespace

std::optional<Execution> read_attention(const std::vector<Fields>& operations) {
  return AttentionReader(operations).read();
}

}  // namespace matrix::logs
