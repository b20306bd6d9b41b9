// A tar file that lies in memory. An entry that does not change is copied as it is stored, so it keeps
// whatever its header says.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/binary/bytes.hpp"

namespace matrix::image {

using binary::Bytes;

struct TarEntry {
  enum class Kind { file, hard_link, symlink, other };

  // As binary::tree_path() spells them. A symbolic link's target is from the root too.
  std::string name;
  std::string target;
  Kind kind = Kind::other;
  uint64_t bytes = 0;
  // Its headers, content and padding.
  Bytes stored;
  // Empty for a sparse file, whose content does not lie in one piece.
  Bytes content;
};

// Throws InputError if it is damaged.
std::vector<TarEntry> list_tar(Bytes tar);

// Equal for two entries with the same owner, mode and extended attributes.
std::string attributes_of(const TarEntry& entry);

// These give the headers of an entry that is otherwise like `model`.
std::string file_header(const TarEntry& model, const std::string& name, uint64_t bytes);
std::string hard_link_header(const TarEntry& model, const std::string& name, const std::string& target);
// For a short name, always one block.
std::string plain_header(const std::string& name, uint64_t bytes);

inline constexpr size_t tar_block_bytes = 512;
// What follows content of this size.
Bytes tar_padding(uint64_t bytes);
Bytes tar_end();

}  // namespace matrix::image
