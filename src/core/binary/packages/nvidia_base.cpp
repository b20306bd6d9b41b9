#include "core/binary/packages/nvidia_base.hpp"

#include <algorithm>

#include <re2/re2.h>

#include "core/text/strings.hpp"

namespace matrix::binary {
namespace {

// The number of layers up to the last that has such a file.
size_t layers_through(const std::vector<std::vector<std::string_view>>& layers,
                      bool (*fits)(std::string_view)) {
  size_t count = layers.size();
  while (count > 0 && std::ranges::none_of(layers[count - 1], fits)) --count;
  return count;
}

// NVIDIA's Dockerfiles install packages by variables such as ${NV_CUDNN_PACKAGE}, set labels under
// com.nvidia, and end with their entry point or their build's labels.
size_t layers_by_history(const Json& config) {
  static const RE2 nvidias(
      R"(com\.nvidia\.|\bNV_[A-Z]|NVIDIA_(PRODUCT_NAME|BUILD_ID|BUILD_REF)|nvidia_entrypoint|NGC-DL-CONTAINER-LICENSE|maintainer=NVIDIA)");
  size_t layers = 0;
  size_t base = 0;
  for (const Json& step : config.contains("history") ? config.at("history") : Json::array()) {
    layers += step.value("empty_layer", false) ? 0 : 1;
    if (RE2::PartialMatch(step.value("created_by", ""), nvidias)) base = layers;
  }
  return base;
}

bool is_of_toolkit(std::string_view name) {
  return name.starts_with("usr/local/cuda") || name.starts_with("opt/nvidia/") ||
         (name.starts_with("usr/lib") && !contains(name, "-packages/") &&
          (contains(name, "/libcudnn") || contains(name, "/libnccl")));
}

}  // namespace

size_t nvidia_base_layers(const Json& config, const std::vector<std::vector<std::string_view>>& layers) {
  const size_t with_licence =
      layers_through(layers, [](std::string_view name) { return name == "NGC-DL-CONTAINER-LICENSE"; });
  const Json::json_pointer maintainer("/config/Labels/maintainer");
  if (with_licence == 0 &&
      !(config.contains(maintainer) && contains(json_text(config.at(maintainer)), "NVIDIA")))
    return 0;
  const size_t by_history = std::min(layers_by_history(config), layers.size());
  return by_history > with_licence ? by_history
                                   : std::max(with_licence, layers_through(layers, is_of_toolkit));
}

}  // namespace matrix::binary
