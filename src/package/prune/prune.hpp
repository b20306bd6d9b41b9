// Makes a built library, program, wheel or folder smaller.
#pragma once

#include "package/prune/wheel_pruner.hpp"

namespace matrix::prune {

// The deepest folder above this absolute path that exists. Work goes there, so that a refusal leaves no new
// folder.
fs::path nearest_folder(fs::path path);

// Throws InputError if the old file exists, and holds GPU code in a form that the new one lacks.
void require_replaceable(const fs::path& old_file, const fs::path& new_file);

// The output is made beside its place, and moves there whole or not at all. The same input and options give
// the same bytes.
class Pruning {
 public:
  // For a file, `out` may be the folder to put it in; if it is empty, this is a dry run. Throws InputError if
  // the input is of no kind that can be pruned, or the output would touch it or replace a folder.
  Pruning(const fs::path& input, const fs::path& out);

  const fs::path& input() const { return input_; }
  // Each attempt replaces the one before. A file or a wheel is read only once.
  PruneReport attempt(const Options& options);
  // Where the last attempt lies, until it is committed.
  fs::path staged() const { return work_ / "output" / (target_.empty() ? input_ : target_).filename(); }
  // Returns the output's path. Without `overwrite`, it asks require_replaceable() first.
  fs::path commit(bool overwrite = false) const;

 private:
  PruneReport attempt_wheel(const Options& options);
  PruneReport attempt_linked(const Options& options);

  fs::path input_;
  fs::path target_;
  TemporaryFolder work_;
  std::optional<WheelPruner> wheel_;
  std::optional<MappedFile> bytes_;
  std::optional<LinkedFile> linked_;
};

// One attempt, which replaces what is at `out`.
PruneReport prune(const fs::path& input, const fs::path& out, const Options& options);

}  // namespace matrix::prune
