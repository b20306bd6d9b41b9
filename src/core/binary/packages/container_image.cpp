#include "core/binary/packages/container_image.hpp"

#include <set>

#include "core/binary/packages/image_manifest.hpp"
#include "core/binary/packages/nvidia_base.hpp"
#include "core/system/files.hpp"
#include "core/text/strings.hpp"

namespace matrix::binary {
namespace {

// `docker save` writes a layer that occurs twice as a link.
const FileContent* blob_at(const FileTree& tree, const std::string& path) {
  auto node = tree.find(tree_path(path));
  if (node != tree.end() && !node->second.content) node = tree.find(node->second.target);
  return node == tree.end() ? nullptr : node->second.content.get();
}

// Discarded if it is absent or no JSON.
Json json_at(const FileTree& tree, const std::string& path) {
  const FileContent* const blob = blob_at(tree, path);
  return json_or_null(blob != nullptr ? blob->text : "");
}

std::string blob_path(const Json& descriptor) {
  return "blobs/" + replace_all(descriptor.at("digest").get<std::string>(), ":", "/");
}

// A signature or a bill of materials has a manifest too, but its configuration and layers are no image's.
bool is_artifact(const Json& manifest) {
  const auto is_tar = [](const Json& layer) { return contains(layer.value("mediaType", "tar"), "tar"); };
  return manifest.contains("artifactType") || manifest.contains("subject") ||
         !std::ranges::all_of(manifest.at("layers"), is_tar);
}

// An index also lists attestations, and platforms that were not saved.
void collect_manifests(const FileTree& tree, const Json& index, std::set<std::string>& seen,
                       std::vector<ImageManifest>& found) {
  constexpr size_t most_manifests = 256;
  for (const Json& entry : index.at("manifests")) {
    if (entry.value("platform", Json::object()).value("os", "") == "unknown") continue;
    if (!seen.insert(blob_path(entry)).second) continue;
    if (seen.size() > most_manifests)
      throw InputError("it lists more than the limit of {} manifests", most_manifests);
    const Json document = json_at(tree, blob_path(entry));
    if (document.contains("manifests")) collect_manifests(tree, document, seen, found);
    if (!document.contains("layers") || is_artifact(document)) continue;
    ImageManifest& manifest = found.emplace_back(
        ImageManifest{.config = blob_path(document.at("config")), .path = blob_path(entry)});
    for (const Json& layer : document.at("layers")) manifest.layers.push_back(blob_path(layer));
  }
}

Image image_in(const FileTree& tree) {
  try {
    const auto manifest = manifest_of(tree);
    if (!manifest) return {};
    std::vector<ImageLayer> layers;
    for (const auto& name : manifest->layers) layers.push_back({.name = name});
    const Json config = json_at(tree, manifest->config);
    size_t next = 0;
    for (const Json& step : config.contains("history") ? config.at("history") : Json::array()) {
      if (!step.value("empty_layer", false) && next < layers.size())
        layers[next++].created_by = step.value("created_by", "");
    }
    Image image{std::move(layers)};
    const Json::json_pointer variables("/config/Env");
    for (const Json& each : config.contains(variables) ? config.at(variables) : Json::array()) {
      constexpr std::string_view name = "LD_LIBRARY_PATH=";
      if (const auto text = each.get<std::string>(); text.starts_with(name))
        image.library_path = split(text.substr(name.size()), ':');
    }
    return image;
  } catch (const Json::exception& error) {
    throw InputError("the image's manifest is damaged: {}", error.what());
  }
}

}  // namespace

std::vector<ImageManifest> manifests_in(const FileTree& tree, const Json& index) {
  std::set<std::string> seen;
  std::vector<ImageManifest> found;
  collect_manifests(tree, index, seen, found);
  return found;
}

std::optional<ImageManifest> manifest_of(const FileTree& tree) {
  std::vector<ImageManifest> found;
  const Json saved = json_at(tree, "manifest.json");
  if (saved.is_array() && !saved.empty() && saved[0].contains("Layers")) {
    for (const Json& image : saved)
      found.push_back({image.value("Config", ""), image.at("Layers").get<std::vector<std::string>>()});
  } else if (tree.contains("oci-layout")) {
    found = manifests_in(tree, json_at(tree, "index.json"));
  } else {
    return std::nullopt;
  }
  if (found.size() != 1) throw InputError("it holds {} images; save one, for one platform", found.size());
  return found[0];
}

bool is_image_blob(const std::string& path) {
  constexpr size_t digest_length = 64;
  if (path.starts_with("blobs/sha")) return true;
  const std::string_view rest = std::string_view(path).substr(std::min(path.size(), digest_length));
  return path.find_first_not_of("0123456789abcdef") == digest_length &&
         (rest == "/layer.tar" || rest == ".json" || rest.starts_with(".tar"));
}

bool is_image_index(const std::string& path) {
  return path == "manifest.json" || path == "index.json";
}

Image apply_layers(FileTree& tree) {
  Image image = image_in(tree);
  std::vector<ImageLayer>& layers = image.layers;
  if (layers.empty()) return {};
  FileTree files;
  std::vector<std::vector<std::string_view>> names;
  for (const ImageLayer& layer : layers) {
    const FileContent* const blob = blob_at(tree, layer.name);
    if (blob == nullptr || !blob->inner) {
      throw InputError("the image's layer {} cannot be read: {}", layer.name,
                       blob == nullptr        ? "it is missing"
                       : blob->unread.empty() ? "it is no tar file"
                                              : blob->unread);
    }
    overlay(files, *blob->inner);
    names.emplace_back();
    for (const auto& [name, node] : *blob->inner) names.back().push_back(name);
  }
  const size_t base = nvidia_base_layers(json_at(tree, manifest_of(tree).value().config), names);
  std::set<const FileContent*> visible;
  for (const auto& [name, node] : files) visible.insert(node.content.get());
  std::set<const FileContent*> counted = {nullptr};
  for (ImageLayer& layer : layers) {
    for (const auto& [name, node] : *blob_at(tree, layer.name)->inner) {
      if (!counted.insert(node.content.get()).second) continue;
      node.content->layer = &layer - layers.data();
      node.content->in_nvidia_base = node.content->layer < base;
      layer.bytes += node.content->bytes;
      if (!visible.contains(node.content.get())) layer.hidden_bytes += node.content->bytes;
    }
  }
  tree = std::move(files);
  return image;
}

}  // namespace matrix::binary
