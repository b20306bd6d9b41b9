// A bundle on the node that times it. Nothing is written inside it, so it may be read-only and shared.
#pragma once

#include "ci/bundle/bundle_manifest.hpp"
#include "ci/bundle/shards.hpp"
#include "core/suite/suite.hpp"
#include "matrix/pipeline/pipeline.hpp"

namespace matrix::ci {

class Bundle {
 public:
  // Throws InputError if the folder is not a bundle that this release can read.
  explicit Bundle(const fs::path& folder);

  // Those of the build, without timings.
  const Results& results() const { return results_; }
  const Suite& suite() const { return suite_; }
  // By cell id.
  std::map<std::string, std::string> logs() const;

  // Throws InputError if a file of those cells is missing, or is not what was packed.
  void verify(const std::vector<CellGroup>& groups) const;

  // Lays the cells' folders out below `scratch`, as they were built: a build of just those cells.
  pipeline::Build restore(const CellGroup& group, const fs::path& scratch) const;

 private:
  const BundledCell& bundled(size_t cell) const;
  void lay_out(const std::vector<BundleEntry>& entries, const fs::path& folder) const;

  fs::path folder_;
  BundleManifest manifest_;
  Results results_;
  // The results without their cells.
  Results heading_;
  Suite suite_;
  std::map<std::string, size_t> places_;
};

}  // namespace matrix::ci
