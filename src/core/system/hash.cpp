#include "core/system/hash.hpp"

#include <array>
#include <memory>

#include <fmt/ranges.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

#include "core/system/error.hpp"
#include "core/system/interrupt.hpp"
#include "core/system/mapped_file.hpp"

namespace matrix::inline core {

Sha256::Sha256() : state_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  // Looked up once: OpenSSL would do so for each hash, in a lock-free table that TSan takes for a race.
  static const EVP_MD* const algorithm = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  if (EVP_DigestInit_ex(state_.get(), algorithm, nullptr) != 1)
    throw EnvironmentError("OpenSSL has no SHA-256");
}

void Sha256::add(std::string_view bytes) {
  constexpr size_t block = 32 << 20;
  for (size_t at = 0; at < bytes.size(); at += block) {
    if (at > 0) throw_if_interrupted();
    EVP_DigestUpdate(state_.get(), bytes.data() + at, std::min(block, bytes.size() - at));
  }
}

std::string Sha256::finish() {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  EVP_DigestFinal_ex(state_.get(), digest.data(), nullptr);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

std::string sha256(std::string_view bytes) {
  Sha256 hash;
  hash.add(bytes);
  return hash.finish();
}

std::string md5(std::string_view bytes) {
  std::array<unsigned char, 16> digest{};
  if (EVP_Q_digest(nullptr, "MD5", nullptr, bytes.data(), bytes.size(), digest.data(), nullptr) != 1)
    throw EnvironmentError("OpenSSL has no MD5");
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

std::string sha256_of_file(const std::filesystem::path& file) {
  return sha256(MappedFile(file).bytes());
}

}  // namespace matrix::inline core
