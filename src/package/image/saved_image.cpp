#include "package/image/saved_image.hpp"

#include <future>

#include <fcntl.h>
#include <spdlog/spdlog.h>

#include "core/binary/packages/container_image.hpp"
#include "core/binary/packages/nvidia_base.hpp"
#include "core/formats/gzip_reader.hpp"
#include "core/formats/package_reader.hpp"
#include "core/system/parallel.hpp"
#include "core/text/strings.hpp"
#include "core/text/units.hpp"

namespace matrix::image {
namespace {

constexpr size_t most_json_bytes = 16 << 20;
constexpr Bytes sha256_folder = "blobs/sha256/";

// gzip, zstd, xz or bzip2. A tar file starts with a name, which could look like the last.
bool starts_compressed(Bytes bytes) {
  const bool is_tar = bytes.size() > tar_block_bytes && bytes.substr(257).starts_with("ustar");
  return !is_tar && (is_gzip(bytes) || bytes.starts_with("\x28\xB5\x2F\xFD") ||
                     bytes.starts_with("\xFD\x37zXZ") || bytes.starts_with("BZh"));
}

void require_digest(const std::string& name, const std::string& digest) {
  if (name.starts_with(sha256_folder) && "sha256:" + name.substr(sha256_folder.size()) != digest)
    throw InputError("{} is damaged: its content has the digest {}", name, digest);
}

}  // namespace

bool may_be_image(const fs::path& input) {
  if (fs::is_directory(input)) {
    if (fs::exists(input / "oci-layout")) return true;
    const fs::path list = input / "manifest.json";
    const Json saved = json_or_null(fs::is_regular_file(list) ? read_file(list, most_json_bytes) : "");
    return saved.is_array() && !saved.empty() && saved[0].contains("Layers");
  }
  if (!fs::is_regular_file(input)) return false;
  const std::string start = read_file(input, tar_block_bytes);
  return starts_compressed(start) ||
         (start.size() == tar_block_bytes && start.substr(257).starts_with("ustar"));
}

SavedImage::SavedImage(const fs::path& input, fs::path scratch)
    : scratch_(std::move(scratch)), is_folder_(fs::is_directory(input)) {
  naming_errors(input.string(), [&] {
    list_blobs(input);
    try {
      read_descriptions();
      read_layers();
    } catch (const Json::exception& error) {
      throw InputError("the image's manifest is damaged: {}", error.what());
    }
  });
}

size_t SavedImage::nvidia_layers() const {
  std::vector<std::vector<std::string_view>> names;
  for (const Layer& layer : layers_) {
    names.emplace_back();
    for (const TarEntry& entry : layer.entries) {
      if (entry.kind != TarEntry::Kind::other) names.back().push_back(entry.name);
    }
  }
  return binary::nvidia_base_layers(config_, names);
}

std::string SavedImage::variable(const std::string& name) const {
  const Json::json_pointer variables("/config/Env");
  std::string value;
  for (const Json& each : config_.contains(variables) ? config_.at(variables) : Json::array()) {
    if (each.is_string() && each.get<std::string>().starts_with(name + "="))
      value = each.get<std::string>().substr(name.size() + 1);
  }
  return value;
}

Bytes SavedImage::blob(const std::string& name) const {
  const auto found = blobs_.find(binary::tree_path(name));
  if (found == blobs_.end()) throw InputError("the image lacks its file {}", name);
  return found->second;
}

Bytes SavedImage::unpacked(const std::string& name, Bytes packed, Sha256* hash) {
  if (!starts_compressed(packed)) {
    if (hash != nullptr) hash->add(packed);
    return packed;
  }
  // The mapping outlives the file's name.
  const TemporaryFolder folder(scratch_);
  const FileDescriptor output(folder / "tar", O_WRONLY | O_CREAT | O_EXCL, 0600);
  // Writing takes as long as unpacking and hashing together, so another thread writes the batch before.
  constexpr size_t batch_bytes = 4 << 20;
  std::string filling;
  std::string full;
  std::future<void> writing;
  const auto hand_over = [&] {
    if (writing.valid()) writing.get();
    std::swap(filling, full);
    filling.clear();
    writing = std::async(std::launch::async, [&] { output.write_all(full); });
  };
  for_each_decompressed_block(name, packed, [&](Bytes block) {
    if (hash != nullptr) hash->add(block);
    filling += block;
    if (filling.size() >= batch_bytes) hand_over();
  });
  hand_over();
  writing.get();
  const std::scoped_lock lock(mutex_);
  return mapped_.emplace_back(folder / "tar").bytes();
}

void SavedImage::list_blobs(const fs::path& input) {
  const auto belongs = [](const std::string& name) {
    return binary::is_image_blob(name) || binary::is_image_index(name) || name == "oci-layout";
  };
  if (is_folder_) {
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(input)) {
      const std::string name = entry.path().lexically_relative(input);
      if (belongs(name) && entry.is_regular_file()) blobs_[name] = mapped_.emplace_back(entry.path()).bytes();
    }
    return;
  }
  const std::vector<TarEntry> entries =
      list_tar(unpacked("the file", mapped_.emplace_back(input).bytes(), nullptr));
  for (const TarEntry& entry : entries) {
    if (entry.kind == TarEntry::Kind::file) blobs_[entry.name] = entry.content;
  }
  // `docker save` writes a layer that occurs twice as a link.
  for (const TarEntry& entry : entries) {
    if (!entry.target.empty() && blobs_.contains(entry.target)) blobs_[entry.name] = blobs_.at(entry.target);
  }
}

void SavedImage::read_descriptions() {
  binary::FileTree texts;
  for (const auto& [name, bytes] : blobs_) {
    if (bytes.size() > most_json_bytes ||
        (name.starts_with("blobs/") && !trim(bytes.substr(0, 64)).starts_with('{')))
      continue;
    if (name.starts_with(sha256_folder)) require_digest(name, "sha256:" + sha256(bytes));
    if (!name.ends_with(".tar"))
      texts[name] = {std::make_shared<binary::FileContent>(binary::FileContent{.text = std::string(bytes)})};
  }
  const std::optional<binary::ImageManifest> manifest = binary::manifest_of(texts);
  if (!manifest)
    throw InputError(
        "it is neither an OCI layout nor what `docker save` writes; unpack it, and prune the folder");
  manifest_ = *manifest;
  config_ = parse_json(blob(manifest_.config), manifest_.config);
  if (manifest_.path.empty()) docker_manifest_ = parse_json(blob("manifest.json"), "manifest.json").at(0);
  if (!blobs_.contains("oci-layout")) return;
  index_ = parse_json(blob("index.json"), "index.json");
  Json entries = Json::array();
  for (const Json& entry : index_.at("manifests")) {
    const auto found = binary::manifests_in(texts, {{"manifests", Json::array({entry})}});
    const auto own =
        std::ranges::find(found, binary::tree_path(manifest_.config), &binary::ImageManifest::config);
    if (own == found.end() ||
        !own->path.ends_with(replace_all(entry.at("digest").get<std::string>(), ":", "/")))
      has_other_manifests_ = true;
    if (own == found.end() || own->layers.size() != manifest_.layers.size()) continue;
    entries.push_back(entry);
    oci_manifest_ = parse_json(blob(oci_manifest_path_ = own->path), own->path);
  }
  index_["manifests"] = entries;
}

void SavedImage::read_layers() {
  const Json& diff_ids = config_.at("rootfs").at("diff_ids");
  if (diff_ids.size() != manifest_.layers.size())
    throw InputError("its manifest has {} layers, and its configuration {}", manifest_.layers.size(),
                     diff_ids.size());
  for (const std::string& name : manifest_.layers)
    layers_.push_back(
        {.name = name, .stored = blob(name), .diff_id = diff_ids.at(layers_.size()).get<std::string>()});
  size_t next = 0;
  for (const Json& step : config_.value("history", Json::array())) {
    if (!step.value("empty_layer", false) && next < layers_.size())
      layers_[next++].created_by = step.value("created_by", "");
  }
  std::vector<Layer*> largest_first;
  for (Layer& layer : layers_) largest_first.push_back(&layer);
  std::ranges::stable_sort(largest_first, std::greater(),
                           [](const Layer* layer) { return layer->stored.size(); });
  spdlog::info("Reading {}", count_of(layers_.size(), "layer"));
  // Two tasks for each layer, since one layer is often most of the image.
  parallel_for(2 * layers_.size(), [&](size_t task) {
    Layer& layer = *largest_first[task / 2];
    if (task % 2 == 1) {
      layer.digest = starts_compressed(layer.stored) ? "sha256:" + sha256(layer.stored) : layer.diff_id;
      if (starts_compressed(layer.stored)) require_digest(layer.name, layer.digest);
      return;
    }
    Sha256 hash;
    layer.tar = unpacked(layer.name, layer.stored, &hash);
    if (const std::string found = "sha256:" + hash.finish(); found != layer.diff_id)
      throw InputError("the layer {} is damaged: its content has the digest {}, and not {}", layer.name,
                       found, layer.diff_id);
    layer.entries = naming_errors("the layer " + layer.name, [&] { return list_tar(layer.tar); });
  });
}

}  // namespace matrix::image
