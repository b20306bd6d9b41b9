// One shared library or program: whether it may be pruned, and what it becomes.
#pragma once

#include "package/prune/elf_writer.hpp"
#include "package/prune/fatbins.hpp"

namespace matrix::prune {

bool is_linked_elf(Bytes file);

// It points into the original's bytes.
struct LinkedFilePlan {
  PrunedFile report;
  std::vector<Fatbin> fatbins;
  std::vector<std::optional<SmallerFatbin>> smaller;
  // Set if the treatment is `pruned`.
  std::optional<RewrittenElf> rewritten;
};

// Throws InputError if the file is damaged. `name` is its name in the input.
LinkedFilePlan plan_linked_file(Bytes file, const std::string& name, const Options& options);

}  // namespace matrix::prune
