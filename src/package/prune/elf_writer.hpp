// Takes unused bytes out of a linked ELF file, and changes no address.
#pragma once

#include <deque>

#include "package/prune/elf_layout.hpp"

namespace matrix::prune {

// A range of the file gets these parts, and zeros after them.
struct Replacement {
  uint64_t offset = 0;
  uint64_t size = 0;
  std::vector<Bytes> parts;
};

struct ElfEdits {
  // In the file's order, and apart from each other.
  std::vector<Replacement> replacements;
  bool strip_debug = false;
  bool strip_symbols = false;
  // If not empty, the content of binary::workload_section.
  std::string record;

  bool strips(const binary::ElfSection& section) const;
};

// A new file, as pieces of the old one, of the replacements and of its own new tables.
class RewrittenElf {
 public:
  RewrittenElf() = default;
  // A copy's pieces would point into the original.
  RewrittenElf(RewrittenElf&&) = default;
  RewrittenElf& operator=(RewrittenElf&&) = default;

  void append(Bytes bytes);
  void append_zeros(uint64_t count);
  Bytes own(std::string bytes) { return owned_.emplace_back(std::move(bytes)); }

  uint64_t size() const { return size_; }
  const std::vector<Bytes>& pieces() const { return pieces_; }

 private:
  std::vector<Bytes> pieces_;
  std::deque<std::string> owned_;
  uint64_t size_ = 0;
};

bool is_debug_section(const binary::ElfSection& section);

// Throws InputError for a file whose layout it does not understand.
RewrittenElf rewrite_elf(const binary::ElfFile& elf, const ElfEdits& edits);

}  // namespace matrix::prune
