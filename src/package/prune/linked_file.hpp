// One shared library or program: whether it may be pruned, and what it becomes.
#pragma once

#include "core/system/files.hpp"
#include "package/prune/elf_writer.hpp"
#include "package/prune/selection.hpp"
#include "package/stubs/verdicts.hpp"

namespace matrix::prune {

using stubs::fits_file;

bool is_linked_elf(Bytes file);

// It points into its LinkedFile.
struct LinkedFilePlan {
  PrunedFile report;
  Selection selection;
  // By the offset of each entry that changes: its new bytes, or none if it goes.
  std::map<uint64_t, Bytes> changes;
  std::deque<std::string> headers;
  // Set if the treatment is `pruned`.
  std::optional<RewrittenElf> rewritten;
};

// Read once, it can be planned under many options. It points into the file's bytes.
class LinkedFile {
 public:
  // These throw InputError if the file is damaged. `licence` is that of the package that holds the file.
  LinkedFile(Bytes file, const std::string& name, const std::string& licence = "");
  LinkedFile(Bytes file, binary::Inventory inventory, const std::string& licence = "");

  const binary::ElfFile& elf() const { return elf_; }
  const binary::Inventory& inventory() const { return inventory_; }
  const std::vector<Fatbin>& fatbins() const { return found_.fatbins; }
  bool is_proprietary() const { return !owner_.empty(); }

  // Uses all cores.
  LinkedFilePlan plan(const Options& options, const stubs::Verdict& verdict = {});
  binary::Inventory inventory_after(const LinkedFilePlan& plan) const;
  // Writes a planned file, and reads it again. If it fails that check, this throws EnvironmentError.
  void write(const LinkedFilePlan& plan, const fs::path& file) const;

 private:
  // What takes long to find out about one fatbin.
  struct Learned {
    KnownShadows shadows;
    std::map<size_t, std::string> repacked;
  };

  void choose_entries(bool compress, LinkedFilePlan& plan, ElfEdits& edits);

  binary::ElfFile elf_;
  binary::Inventory inventory_;
  FoundFatbins found_;
  std::string owner_;
  std::vector<Learned> learned_;
};

}  // namespace matrix::prune
