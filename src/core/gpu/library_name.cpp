#include "core/gpu/library_name.hpp"

#include <re2/re2.h>

#include "core/system/files.hpp"

namespace matrix::inline core {

Version version_in_name(const std::string& name) {
  const size_t at = name.rfind(".so.");
  return at == std::string::npos ? Version() : Version::of(name.substr(at + 4));
}

std::string plain_stem(const std::string& path) {
  constexpr size_t hash_length = 8;
  std::string stem = library_stem(fs::path(path).filename());
  for (size_t end = 0; (end = stem.find_last_not_of("0123456789abcdef")) != std::string::npos &&
                       stem.size() - end == hash_length + 1 && (stem[end] == '-' || stem[end] == '.');)
    stem.resize(end);
  return stem;
}

std::string release_free_path(const std::string& path) {
  static const RE2 release(R"(-\d[^/]*(\.(?:data|whl)/)|\.(?:cpython-|cp\d|abi3)[^./]*|python3\.\d+)");
  std::string plain = fs::path(path).replace_filename(plain_stem(path));
  RE2::GlobalReplace(&plain, release, R"(\1)");
  return plain;
}

}  // namespace matrix::inline core
