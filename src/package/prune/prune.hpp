// Makes a built library, program, wheel, folder or image smaller.
#pragma once

#include "package/image/saved_image.hpp"
#include "package/prune/wheel_pruner.hpp"
#include "package/prune/work_folder.hpp"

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
  // Null unless the input is an image.
  const image::SavedImage* image() const { return image_ ? &*image_ : nullptr; }
  // It lies beside the output, and goes with this.
  const fs::path& scratch() const { return work_.path(); }
  // Each attempt replaces the one before. A file, a wheel or an image is read only once.
  PruneReport attempt(const Options& options);
  // Where the last attempt lies, until it is committed.
  fs::path staged() const { return work_ / "output" / (target_.empty() ? input_ : target_).filename(); }
  // Returns the output's path. Without `overwrite`, it asks require_replaceable() first.
  fs::path commit(bool overwrite = false) const;

 private:
  PruneReport attempt_folder(Options options);
  PruneReport attempt_image(const image::SavedImage& image, const Options& options);
  PruneReport attempt_wheel(const Options& options);
  PruneReport attempt_linked(const Options& options);

  fs::path input_;
  fs::path target_;
  WorkFolder work_;
  std::optional<image::SavedImage> image_;
  std::optional<WheelPruner> wheel_;
  std::optional<MappedFile> bytes_;
  std::optional<LinkedFile> linked_;
};

// One attempt, which replaces what is at `out`.
PruneReport prune(const fs::path& input, const fs::path& out, const Options& options);

}  // namespace matrix::prune
