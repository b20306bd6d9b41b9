// An OCI layout or the output of `docker save`, as a folder or a tar file, read in place.
#pragma once

#include <deque>
#include <mutex>

#include "core/binary/packages/image_manifest.hpp"
#include "core/system/files.hpp"
#include "core/system/hash.hpp"
#include "core/system/mapped_file.hpp"
#include "package/image/tar.hpp"

namespace matrix::image {

// A folder that is an image, or any tar file: only reading that tells whether it is one.
bool may_be_image(const fs::path& input);

struct Layer {
  // Its path in the image.
  std::string name;
  Bytes stored;
  Bytes tar;
  // Of those two, with "sha256:".
  std::string digest;
  std::string diff_id;
  std::vector<TarEntry> entries;
  // The instruction that made it, if the image tells.
  std::string created_by;

  bool is_compressed() const { return stored.data() != tar.data(); }
};

class SavedImage {
 public:
  // Compressed layers are unpacked into `scratch`, as tar files without a name. Throws InputError if the
  // input is not one sound image, or a layer does not match its digest.
  SavedImage(const fs::path& input, fs::path scratch);

  bool is_folder() const { return is_folder_; }
  // Lowest first.
  const std::vector<Layer>& layers() const { return layers_; }
  // How many of them are those of a base image of NVIDIA's.
  size_t nvidia_layers() const;
  const Json& config() const { return config_; }
  Bytes config_text() const { return blob(manifest_.config); }
  // The value that its configuration gives a variable; empty if none.
  std::string variable(const std::string& name) const;

  // These are null where the image has none: the entry of manifest.json,
  const Json& docker_manifest() const { return docker_manifest_; }
  // the OCI manifest,
  const Json& oci_manifest() const { return oci_manifest_; }
  Bytes oci_manifest_text() const { return blob(oci_manifest_path_); }
  // and index.json, with only the entries that lead to this image.
  const Json& index() const { return index_; }
  // Whether the index also lists signatures, attestations or other platforms.
  bool has_other_manifests() const { return has_other_manifests_; }

 private:
  Bytes blob(const std::string& name) const;
  Bytes unpacked(const std::string& name, Bytes packed, Sha256* hash);
  void list_blobs(const fs::path& input);
  void read_descriptions();
  void read_layers();

  fs::path scratch_;
  bool is_folder_;
  std::mutex mutex_;
  std::deque<MappedFile> mapped_;
  std::map<std::string, Bytes> blobs_;
  binary::ImageManifest manifest_;
  Json config_;
  Json docker_manifest_;
  Json oci_manifest_;
  std::string oci_manifest_path_;
  Json index_;
  bool has_other_manifests_ = false;
  std::vector<Layer> layers_;
};

}  // namespace matrix::image
