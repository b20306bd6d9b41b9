// Convolution through cuDNN's graph ("backend") API, choosing as PyTorch does: the instant heuristic's engine
// configurations, then the fallback list, without the engines whose arithmetic the case does not allow.
#include <algorithm>
#include <map>
#include <optional>
#include <vector>

#include "payload/cudnn_support.hpp"

namespace reproducer {
namespace {

using Attribute = cudnnBackendAttributeName_t;
using AttributeType = cudnnBackendAttributeType_t;

class Node {
 public:
  explicit Node(cudnnBackendDescriptorType_t type) {
    cudnnBackendDescriptor_t created = nullptr;
    CUDNN_CALL(cudnnBackendCreateDescriptor, type, &created);
    descriptor_.reset(created, cudnnBackendDestroyDescriptor);
  }

  cudnnBackendDescriptor_t get() const { return descriptor_.get(); }

  template <typename T>
  Node& set(Attribute name, AttributeType type, std::vector<T> values) {
    CUDNN_CALL(cudnnBackendSetAttribute, get(), name, type, static_cast<int64_t>(values.size()),
               static_cast<const void*>(values.data()));
    return *this;
  }
  template <typename T>
  Node& set(Attribute name, AttributeType type, T value) {
    return set(name, type, std::vector<T>{value});
  }
  Node& set(Attribute name, const std::vector<Node>& nodes) {
    children_.insert(children_.end(), nodes.begin(), nodes.end());
    return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, handles_of(nodes));
  }
  Node& set(Attribute name, const Node& node) { return set(name, std::vector<Node>{node}); }

  Node& finalize() {
    CUDNN_CALL(cudnnBackendFinalize, get());
    return *this;
  }

  // Fills `values` from the front, and drops the rest.
  template <typename T>
  std::vector<T> read(Attribute name, AttributeType type, std::vector<T> values) const {
    int64_t count = 0;
    CUDNN_CALL(cudnnBackendGetAttribute, get(), name, type, static_cast<int64_t>(values.size()), &count,
               static_cast<void*>(values.data()));
    values.resize(std::min(values.size(), static_cast<size_t>(count)));
    return values;
  }
  int64_t read_integer(Attribute name) const {
    return read(name, CUDNN_TYPE_INT64, std::vector<int64_t>(1)).at(0);
  }
  std::vector<Node> read_nodes(Attribute name, cudnnBackendDescriptorType_t type, size_t at_most) const {
    std::vector<Node> nodes;
    while (nodes.size() < at_most) nodes.emplace_back(type);
    const size_t count = read(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, handles_of(nodes)).size();
    while (nodes.size() > count) nodes.pop_back();
    for (Node& node : nodes) node.children_.push_back(*this);
    return nodes;
  }

 private:
  static std::vector<cudnnBackendDescriptor_t> handles_of(const std::vector<Node>& nodes) {
    std::vector<cudnnBackendDescriptor_t> handles;
    for (const Node& node : nodes) handles.push_back(node.get());
    return handles;
  }

  // What this descriptor may point into, kept alive for as long as it is.
  std::vector<Node> children_;
  std::shared_ptr<void> descriptor_;
};

// Leaves out the depth of a two-dimensional convolution.
template <size_t Count>
std::vector<int64_t> used(const std::array<int64_t, Count>& values, int dimensions) {
  std::vector<int64_t> result(values.begin(), values.end());
  if (dimensions == 2) result.erase(result.end() - 3);
  return result;
}

Node tensor_node(const Problem& problem, const Shape& shape, int64_t id) {
  const int dimensions = problem.conv.dimensions;
  return Node(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, cudnn_type(problem.type))
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, used(shape.sizes, dimensions))
      .set(CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, used(shape.strides, dimensions))
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, id)
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, int64_t{32})
      .finalize();
}

Node convolution_node(const Problem& problem) {
  const Convolution& conv = problem.conv;
  return Node(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
      .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, cudnn_type(problem.compute))
      .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE,
           conv.flip ? CUDNN_CONVOLUTION : CUDNN_CROSS_CORRELATION)
      .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, int64_t{conv.dimensions})
      .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64, used(conv.pad, conv.dimensions))
      .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_TYPE_INT64, used(conv.pad, conv.dimensions))
      .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64, used(conv.dilation, conv.dimensions))
      .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64, used(conv.stride, conv.dimensions))
      .finalize();
}

struct PassAttributes {
  cudnnBackendDescriptorType_t type;
  Attribute x, w, y, convolution, alpha, beta;
};

PassAttributes attributes_of(Pass pass) {
  if (pass == Pass::dgrad) {
    return {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA};
  }
  if (pass == Pass::wgrad) {
    return {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA};
  }
  return {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
          CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
          CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
          CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
          CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
          CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
          CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA};
}

Node graph_node(const Problem& problem, cudnnHandle_t handle) {
  const PassAttributes names = attributes_of(problem.pass);
  Node operation(names.type);
  operation.set(names.x, tensor_node(problem, problem.conv.input, 'x'))
      .set(names.w, tensor_node(problem, problem.conv.filter, 'w'))
      .set(names.y, tensor_node(problem, problem.conv.output, 'y'))
      .set(names.convolution, convolution_node(problem));
  if (problem.type == Type::fp64) {
    operation.set(names.alpha, CUDNN_TYPE_DOUBLE, 1.0).set(names.beta, CUDNN_TYPE_DOUBLE, 0.0);
  } else {
    operation.set(names.alpha, CUDNN_TYPE_FLOAT, 1.0F).set(names.beta, CUDNN_TYPE_FLOAT, 0.0F);
  }
  return Node(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
      .set(CUDNN_ATTR_OPERATIONGRAPH_OPS, operation.finalize())
      .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle)
      .finalize();
}

std::vector<Node> ranked_configurations(const Node& graph, cudnnBackendHeurMode_t mode) {
  const Node heuristic = Node(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)
                             .set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
                             .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode)
                             .finalize();
  int64_t count = 0;
  CUDNN_CALL(cudnnBackendGetAttribute, heuristic.get(), CUDNN_ATTR_ENGINEHEUR_RESULTS,
             CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, &count, nullptr);
  if (count == 0) return {};
  return heuristic.read_nodes(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, count);
}

Node fixed_configuration(const Node& graph, const Convolution& conv) {
  try {
    Node configuration(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    configuration.set(CUDNN_ATTR_ENGINECFG_ENGINE,
                      Node(CUDNN_BACKEND_ENGINE_DESCRIPTOR)
                          .set(CUDNN_ATTR_ENGINE_OPERATION_GRAPH, graph)
                          .set(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, conv.algorithm)
                          .finalize());
    std::vector<Node> knobs;
    for (size_t i = 0; i < conv.knob_count; ++i) {
      knobs.push_back(Node(CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR)
                          .set(CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, CUDNN_TYPE_KNOB_TYPE,
                               static_cast<int>(conv.knobs[i].type))
                          .set(CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE, CUDNN_TYPE_INT64, conv.knobs[i].value)
                          .finalize());
    }
    if (!knobs.empty()) configuration.set(CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, knobs);
    return configuration.finalize();
  } catch (const Refusal& refusal) {
    // Engines and knobs come and go between versions, and cuDNN calls one that it lacks a bad parameter.
    if (refusal.reason.find("BAD_PARAM") == std::string::npos) throw;
    throw Refusal{Status::unsupported, "this cuDNN has no such engine or knob: " + refusal.reason};
  }
}

// As cuDNN's logs write it: "eng28_k2=4_k5=1".
std::string configuration_name(const Node& configuration, const Node& engine) {
  std::string name = "eng" + std::to_string(engine.read_integer(CUDNN_ATTR_ENGINE_GLOBAL_INDEX));
  for (const Node& knob : configuration.read_nodes(
           CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR, CUDNN_KNOB_TYPE_COUNTS)) {
    const int type =
        knob.read(CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, CUDNN_TYPE_KNOB_TYPE, std::vector<int>(1)).at(0);
    name += "_k" + std::to_string(type) + "=" +
            std::to_string(knob.read_integer(CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE));
  }
  return name;
}

bool arithmetic_allowed(const Node& engine, Math math) {
  const auto notes = engine.read(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                                 std::vector<cudnnBackendNumericalNote_t>(CUDNN_NUMERICAL_NOTE_TYPE_COUNT));
  return std::none_of(notes.begin(), notes.end(), [&](cudnnBackendNumericalNote_t note) {
    return (note == CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS && math != Math::allow_conversion) ||
           (note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE && math == Math::fma);
  });
}

class GraphConvolution final : public Operation {
 public:
  GraphConvolution(const Problem& problem, cudaStream_t stream)
      : problem_(problem), handle_(cudnn_handle(stream)), graph_(graph_node(problem, handle_)) {
    if (problem.conv.search == Search::fixed) {
      configurations_.push_back(fixed_configuration(graph_, problem.conv));
      return;
    }
#if CUDNN_VERSION >= 8300
    modes_left_.push_back(CUDNN_HEUR_MODE_FALLBACK);
#endif
    modes_left_.push_back(CUDNN_HEUR_MODE_INSTANT);
  }

  Choice choose(size_t index) override {
    while (index >= configurations_.size() && !modes_left_.empty()) ask_next_heuristic();
    if (index == 0 && configurations_.empty() && heuristic_refusal_) throw Refusal(*heuristic_refusal_);
    require_candidate(index, configurations_.size());
    const Node& configuration = configurations_[index];
    const Node engine =
        configuration.read_nodes(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1).at(0);
    if (problem_.conv.search != Search::fixed && !arithmetic_allowed(engine, problem_.math)) {
      throw Refusal{Status::unsupported, "the engine's arithmetic is not what the case allows"};
    }
    auto planned = plans_.find(index);
    if (planned == plans_.end()) {
      const Node plan = Node(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)
                            .set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle_)
                            .set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration)
                            .finalize();
      planned = plans_.emplace(index, plan).first;
    }
    plan_ = &planned->second;
    return {configuration_name(configuration, engine),
            static_cast<size_t>(plan_->read_integer(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE)),
            static_cast<int>(index)};
  }

  void run(const Buffers& buffers) override {
    const Pass pass = problem_.pass;
    const std::vector<void*> pointers{pass == Pass::dgrad ? buffers.dx : buffers.x,
                                      pass == Pass::wgrad ? buffers.dw : buffers.w,
                                      pass == Pass::fwd ? buffers.y : buffers.dy};
    Node pack(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    pack.set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, pointers)
        .set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, std::vector<int64_t>{'x', 'w', 'y'})
        .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, buffers.workspace)
        .finalize();
    CUDNN_CALL(cudnnBackendExecute, handle_, plan_->get(), pack.get());
  }

 private:
  // The fallback list may still serve where the heuristic fails, as it does without libcudnn_heuristic.
  void ask_next_heuristic() {
    const cudnnBackendHeurMode_t mode = modes_left_.back();
    modes_left_.pop_back();
    try {
      for (const Node& configuration : ranked_configurations(graph_, mode)) {
        configurations_.push_back(configuration);
      }
    } catch (const Refusal& refusal) {
      if (!heuristic_refusal_) heuristic_refusal_ = refusal;
    }
  }

  Problem problem_;
  cudnnHandle_t handle_;
  Node graph_;
  std::vector<cudnnBackendHeurMode_t> modes_left_;
  std::optional<Refusal> heuristic_refusal_;
  std::vector<Node> configurations_;
  // An engine that is compiled at run time fails if a second plan is made from the same configuration.
  std::map<size_t, Node> plans_;
  const Node* plan_ = nullptr;
};

}  // namespace

std::unique_ptr<Operation> graph_convolution(const Problem& problem, cudaStream_t stream) {
  return std::make_unique<GraphConvolution>(problem, stream);
}

}  // namespace reproducer
