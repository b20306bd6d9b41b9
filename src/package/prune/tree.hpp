// Decides what becomes of each file of a folder or an image, and leaves it to the caller to write that.
#pragma once

#include "package/prune/tally.hpp"

namespace matrix::prune {

struct TreeFile {
  // Several if it has hard links.
  std::vector<std::string> names;
  uint64_t bytes = 0;
  // Needed only where matters_to_pruning() says so.
  Bytes content;
  // A binary may become a link to an identical one for which this is the same, and not empty.
  std::string kin;
  // Of its package, if that is NVIDIA's and is recorded outside the tree.
  std::string licence;
  // It lies in a layer that stays whole.
  bool fixed = false;
};

bool is_static_library(const TreeFile& file);
// `start` is the file's first 4 kB.
bool matters_to_pruning(const std::string& name, Bytes start);
// Whether the file of this name makes its tree an environment.
bool marks_environment(const std::string& name);

// With none of the first three, the file stays as it is. A name that --leave-out fits goes in any case.
struct FileChange {
  // The new content: in memory, or in a file in the scratch folder.
  std::optional<std::string> text;
  fs::path file;
  // The place of the file that it becomes a hard link to, which is an earlier one.
  std::optional<size_t> same_as;
  uint64_t bytes = 0;

  bool has_content() const { return text || !file.empty(); }
};

struct PrunedTree {
  // By each file's place.
  std::map<size_t, FileChange> changes;
  PruneReport report;
  stubs::Verdicts verdicts;
};

class Tree {
 public:
  Tree(std::vector<TreeFile> files, bool is_image);

  const std::vector<TreeFile>& files() const { return files_; }
  const std::vector<stubs::Library>& libraries() const { return libraries_; }
  bool is_environment() const { return is_environment_; }
  // Empty if no record of the tree names the file.
  std::string package_of(size_t place) const;

  // `texts` holds new content for some of the files, by their places. The records of pip and conda are
  // brought up to date. The report lacks the sizes of the whole.
  PrunedTree prune(const Options& options, const fs::path& scratch,
                   std::map<size_t, std::string> texts = {}) const;

 private:
  class Pass;

  std::vector<TreeFile> files_;
  bool is_environment_;
  std::vector<stubs::Library> libraries_;
  // These are by the places of binaries.
  std::map<size_t, size_t> library_at_;
  std::map<size_t, std::string> packages_;
};

// The names of the file that stay.
std::vector<std::string> names_kept(const TreeFile& file, const Options& options);

}  // namespace matrix::prune
