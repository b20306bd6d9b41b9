// A zip file of members that are packed already, with no data descriptors, comments or needless extras.
#pragma once

#include <memory>

#include "core/binary/packages/zip_directory.hpp"

namespace matrix::wheel {

class ZipWriter {
 public:
  explicit ZipWriter(const std::filesystem::path& file);

  void add(const binary::ZipMember& member);
  void close();

 private:
  using Handle = std::unique_ptr<void, void (*)(void*)>;

  void check(int32_t status) const;

  std::filesystem::path path_;
  Handle file_;
  Handle zip_;
};

}  // namespace matrix::wheel
