#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

struct evp_md_ctx_st;  // NOLINT(readability-identifier-naming): OpenSSL's.

namespace matrix::inline core {

// For bytes that come in parts.
class Sha256 {
 public:
  Sha256();

  void add(std::string_view bytes);
  std::string finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> state_;
};

// All give 64 lower-case hexadecimal digits.
std::string sha256(std::string_view bytes);
std::string sha256_of_file(const std::filesystem::path& file);
// Only for records that are kept in it, as dpkg's are.
std::string md5(std::string_view bytes);

}  // namespace matrix::inline core
