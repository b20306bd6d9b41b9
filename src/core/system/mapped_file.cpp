#include "core/system/mapped_file.hpp"

#include <cerrno>
#include <cstring>

#include <fcntl.h>
#include <sys/mman.h>

#include "core/system/error.hpp"
#include "core/system/files.hpp"

namespace matrix::inline core {

MappedFile::MappedFile(const fs::path& file) {
  const FileDescriptor input(file, O_RDONLY | O_NONBLOCK);
  if (!fs::is_regular_file(file)) throw InputError("cannot read {}: not a regular file", file.string());
  size_ = fs::file_size(file);
  if (size_ == 0) return;
  address_ = ::mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, input.get(), 0);
  if (address_ == MAP_FAILED)
    throw EnvironmentError("cannot map {}: {}", file.string(), std::strerror(errno));
}

MappedFile::~MappedFile() {
  if (address_ != nullptr) ::munmap(address_, size_);
}

}  // namespace matrix::inline core
