// Writes a wheel in the plain form of zip that PyPI demands: each member's sizes stand before its bytes.
#pragma once

#include <memory>

#include "package/wheel/wheel.hpp"

namespace matrix::wheel {

// A member that is packed already.
struct Member {
  ZipMember zip;
  // Of its content, as a RECORD spells it.
  std::string digest;
  // Holds the packed bytes, unless those lie in another wheel.
  std::shared_ptr<const void> storage;
};

std::string record_digest(std::string_view content);
// From a SHA-256 in hexadecimal.
std::string as_record_digest(const std::string& hash);
std::string record_line(const std::string& name, const std::string& digest, std::optional<uint64_t> bytes);

// These give new content to a member that is otherwise like `model`. Large content is packed in `scratch`.
Member text_member(ZipMember model, std::string_view text);
Member large_member(ZipMember model, std::string_view content, const fs::path& scratch,
                    uint64_t left_plain = 0);

// A wheel in the making. Its RECORD is made when it is written.
class Draft {
 public:
  // `members` may still hold the original's RECORD and its signatures.
  Draft(const Wheel& original, std::vector<Member> members);

  // Adds or replaces a file of the .dist-info folder.
  void set_info(const std::string& name, std::string_view text);
  // Gives the .dist-info and .data folders another stem, such as "app-1.0+sm90".
  void rename(const std::string& stem);
  // The same members give the same bytes.
  void write(const fs::path& file) const;

 private:
  std::vector<Member> members_;
  ZipMember record_;
};

}  // namespace matrix::wheel
