#include "package/image/image_writer.hpp"

#include <cstring>
#include <set>

#include <fcntl.h>
#include <unistd.h>
#include <zstd.h>

#include "core/formats/deflate.hpp"
#include "core/formats/gzip_reader.hpp"
#include "core/system/interrupt.hpp"
#include "core/system/parallel.hpp"
#include "core/system/progress.hpp"
#include "core/text/strings.hpp"

namespace matrix::image {
namespace {

constexpr const char* oci_manifest_type = "application/vnd.oci.image.manifest.v1+json";
constexpr const char* docker_gzip_type = "application/vnd.docker.image.rootfs.diff.tar.gzip";

std::string blob_name(const std::string& digest) {
  return "blobs/" + replace_all(digest, ":", "/");
}

// The files of an image, in a folder, in a tar file or nowhere. A blob's name is known only once it is
// written.
class ImageFiles {
 public:
  using Output = std::function<void(Bytes)>;

  ImageFiles(fs::path out, bool as_folder) : out_(std::move(out)), as_folder_(as_folder) {
    if (as_folder_ && !out_.empty()) fs::create_directories(out_ / "blobs/sha256");
    if (as_folder_) return;
    if (!out_.empty()) file_.emplace(out_, O_WRONLY | O_CREAT | O_EXCL);
    for (const char* folder : {"blobs/", "blobs/sha256/"}) put(plain_header(folder, 0));
  }

  // `write` gives the content to the output, and returns the file's name.
  void add(const std::function<std::string(const Output&)>& write) {
    const uint64_t start = bytes_;
    if (as_folder_ && !out_.empty()) file_.emplace(out_ / "partial", O_WRONLY | O_CREAT | O_TRUNC);
    if (!as_folder_) put(tar_end().substr(0, tar_block_bytes));
    const std::string name = write([this](Bytes bytes) { put(bytes); });
    // Two layers may come out the same.
    if (!names_.insert(name).second) return take_back(start);
    if (as_folder_) {
      if (!out_.empty()) fs::rename(out_ / "partial", out_ / name);
      return;
    }
    const std::string header = plain_header(name, bytes_ - start - tar_block_bytes);
    if (file_ &&
        ::pwrite(file_->get(), header.data(), header.size(), static_cast<off_t>(start)) != std::ssize(header))
      throw EnvironmentError("cannot write {}: {}", out_.string(), std::strerror(errno));
    put(tar_padding(bytes_));
  }

  void add(const std::string& name, Bytes content) {
    if (names_.contains(name)) return;
    add([&](const Output& output) {
      for (size_t at = 0; at < content.size(); at += deflate_block_bytes)
        output(content.substr(at, deflate_block_bytes));
      return name;
    });
  }

  // Returns its digest.
  std::string add_blob(Bytes content) {
    std::string digest = "sha256:" + sha256(content);
    add(blob_name(digest), content);
    return digest;
  }

  uint64_t close() {
    if (!as_folder_) put(tar_end());
    file_.reset();
    return bytes_;
  }

 private:
  void take_back(uint64_t start) {
    bytes_ = start;
    if (out_.empty()) return;
    if (as_folder_) return void(fs::remove(out_ / "partial"));
    fs::resize_file(out_, start);
    ::lseek(file_.value().get(), 0, SEEK_END);
  }

  void put(Bytes bytes) {
    throw_if_interrupted();
    if (file_) file_->write_all(bytes);
    bytes_ += bytes.size();
  }

  fs::path out_;
  bool as_folder_;
  std::optional<FileDescriptor> file_;
  std::set<std::string> names_;
  uint64_t bytes_ = 0;
};

std::string zstd_frame(Bytes content) {
  // Smaller than gzip, and still faster.
  constexpr int level = 7;
  std::string packed(ZSTD_compressBound(content.size()), '\0');
  const size_t size = ZSTD_compress(packed.data(), packed.size(), content.data(), content.size(), level);
  if (ZSTD_isError(size) != 0) throw EnvironmentError("zstd failed: {}", ZSTD_getErrorName(size));
  packed.resize(size);
  return packed;
}

// Each block is a gzip member or a zstd frame of its own, so that all cores can pack them.
WrittenLayer pack_layer(const LayerPieces& pieces, Packing packing, const ImageFiles::Output& output) {
  constexpr uint64_t bytes_in_memory = 64 << 20;
  const uint64_t block_bytes = packing == Packing::gzip ? 2 << 20 : 8 << 20;
  const JoinedBytes tar(pieces);
  Progress progress("packing a layer", tar.size(), Progress::Unit::bytes);
  Sha256 content;
  Sha256 stored;
  WrittenLayer layer;
  std::vector<std::string> earlier;
  for (uint64_t start = 0; start < tar.size() || !earlier.empty(); start += bytes_in_memory) {
    const uint64_t end = std::clamp(tar.size(), start, start + bytes_in_memory);
    std::vector<std::string> blocks((end - start + block_bytes - 1) / block_bytes);
    // Two more tasks hash this stretch, and write the one before it.
    parallel_for(2 + blocks.size(), [&](size_t task) {
      std::string room;
      if (task == 0) {
        for (uint64_t at = start; at < end; at += block_bytes) content.add(tar.read(at, block_bytes, room));
      } else if (task == 1) {
        for (const std::string& block : earlier) {
          stored.add(block);
          output(block);
          layer.bytes += block.size();
        }
      } else {
        const Bytes block = tar.read(start + (task - 2) * block_bytes, block_bytes, room);
        blocks[task - 2] = packing == Packing::gzip ? gzipped(block) : zstd_frame(block);
      }
    });
    earlier = std::move(blocks);
    progress.set(std::min(end, tar.size()));
  }
  layer.digest = "sha256:" + stored.finish();
  layer.diff_id = "sha256:" + content.finish();
  return layer;
}

// What described the old bytes, such as the table of a layer that can be pulled lazily, does not fit the new.
void point_at(Json& descriptor, const std::string& digest, uint64_t bytes) {
  descriptor["digest"] = digest;
  descriptor["size"] = bytes;
  for (const char* key : {"data", "urls"}) descriptor.erase(key);
}

// Docker's own media types have none for zstd.
void use_oci_types(Json& manifest) {
  manifest["mediaType"] = oci_manifest_type;
  manifest.at("config")["mediaType"] = "application/vnd.oci.image.config.v1+json";
  for (Json& layer : manifest.at("layers")) {
    const std::string type = layer.value("mediaType", "");
    if (contains(type, "vnd.docker"))
      layer["mediaType"] =
          std::string("application/vnd.oci.image.layer.v1.tar") + (type.ends_with("gzip") ? "+gzip" : "");
  }
}

void write_oci_files(const SavedImage& original, const std::vector<LayerPieces>& pieces,
                     const WrittenImage& written, Packing packing, const std::string& config,
                     ImageFiles& files) {
  Json manifest = original.oci_manifest();
  if (config != original.config_text())
    point_at(manifest.at("config"), "sha256:" + sha256(config), config.size());
  for (size_t index = 0; index < pieces.size(); ++index) {
    Json& layer = manifest.at("layers").at(index);
    if (!pieces[index].empty()) {
      if (packing == Packing::zstd && contains(manifest.value("mediaType", ""), "vnd.docker"))
        use_oci_types(manifest);
      layer["mediaType"] = contains(layer.value("mediaType", ""), "vnd.docker")
                               ? docker_gzip_type
                               : "application/vnd.oci.image.layer.v1.tar+" + std::string(name_of(packing));
      layer.erase("annotations");
    }
    if (layer.value("digest", "") != written.layers[index].digest)
      point_at(layer, written.layers[index].digest, written.layers[index].bytes);
  }
  const std::string text = manifest == original.oci_manifest() ? std::string(original.oci_manifest_text())
                                                               : json_text(manifest, -1);
  const std::string digest = files.add_blob(text);
  Json index = original.index();
  for (Json& entry : index.at("manifests")) {
    entry["mediaType"] = manifest.value("mediaType", oci_manifest_type);
    point_at(entry, digest, text.size());
  }
  files.add("index.json", json_text(index, -1));
  files.add("oci-layout", R"({"imageLayoutVersion":"1.0.0"})");
}

void write_docker_manifest(const Json& tags, const std::string& config_digest,
                           const std::vector<WrittenLayer>& layers, ImageFiles& files) {
  Json names = Json::array();
  for (const WrittenLayer& layer : layers) names.push_back(blob_name(layer.digest));
  const Json entry = {{"Config", blob_name(config_digest)}, {"RepoTags", tags}, {"Layers", names}};
  files.add("manifest.json", json_text(Json::array({entry}), -1));
}

WrittenLayer copy_layer(const Layer& layer, ImageFiles& files) {
  files.add(blob_name(layer.digest), layer.stored);
  return {layer.digest, layer.diff_id, layer.stored.size()};
}

}  // namespace

WrittenImage write_image(const SavedImage& original, const std::vector<LayerPieces>& layers, Packing packing,
                         const fs::path& out) {
  ImageFiles files(out, original.is_folder());
  WrittenImage written;
  Json config = original.config();
  for (size_t index = 0; index < layers.size(); ++index) {
    if (layers[index].empty()) {
      written.layers.push_back(copy_layer(original.layers()[index], files));
      continue;
    }
    files.add([&](const ImageFiles::Output& output) {
      return blob_name(written.layers.emplace_back(pack_layer(layers[index], packing, output)).digest);
    });
    config.at("rootfs").at("diff_ids").at(index) = written.layers.back().diff_id;
  }
  const std::string text =
      config == original.config() ? std::string(original.config_text()) : json_text(config, -1);
  const std::string digest = files.add_blob(text);
  if (!original.oci_manifest().is_null()) write_oci_files(original, layers, written, packing, text, files);
  if (!original.docker_manifest().is_null())
    write_docker_manifest(original.docker_manifest().value("RepoTags", Json()), digest, written.layers,
                          files);
  written.bytes = files.close();
  return written;
}

void write_for_engine(const SavedImage& image, const std::string& label, const fs::path& out) {
  ImageFiles files(out, /*as_folder=*/false);
  std::vector<WrittenLayer> layers;
  for (const Layer& layer : image.layers()) {
    // Docker before 23 cannot unpack zstd.
    const bool portable = !layer.is_compressed() || is_gzip(layer.stored);
    layers.push_back(
        copy_layer(portable ? layer : Layer{.stored = layer.tar, .digest = layer.diff_id}, files));
  }
  Json config = image.config();
  config["config"]["Labels"]["matrix.proof"] = label;
  write_docker_manifest(Json(), files.add_blob(json_text(config, -1)), layers, files);
  files.close();
}

}  // namespace matrix::image
