// Packs a build into a folder that needs no compiler, no store and no installed `matrix`.
#pragma once

#include "ci/bundle/bundle_manifest.hpp"
#include "core/suite/suite.hpp"
#include "matrix/pipeline/pipeline.hpp"

namespace matrix::ci {

// Throws InputError unless the folder is absent, empty, or a bundle that may be replaced.
void check_bundle_folder(const fs::path& folder);

class BundleWriter {
 public:
  // Reads every file for its hash. Both arguments must outlive the writer.
  BundleWriter(const pipeline::Build& build, const Suite& suite);

  // The same for two builds that would be timed alike.
  std::string fingerprint() const;
  // The bytes of the cells' files as stored, and as they would be with a copy for each cell.
  uint64_t stored_bytes() const;
  uint64_t cell_bytes() const;

  // The folder appears whole or not at all.
  void write(const fs::path& folder) const;

 private:
  std::vector<BundleEntry> entries_below(const fs::path& folder);
  void store_each_content_once();

  const pipeline::Build& build_;
  const Suite& suite_;
  BundleManifest manifest_;
  // Where each of the manifest's files lies on this machine.
  std::vector<fs::path> sources_;
  std::map<fs::path, size_t> source_places_;
};

}  // namespace matrix::ci
