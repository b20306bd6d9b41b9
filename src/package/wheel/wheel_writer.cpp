#include "package/wheel/wheel_writer.hpp"

#include <algorithm>

#include <boost/algorithm/hex.hpp>
#include <fcntl.h>

#include "core/formats/deflate.hpp"
#include "core/system/hash.hpp"
#include "core/text/base64.hpp"
#include "core/text/strings.hpp"
#include "package/wheel/zip_writer.hpp"

namespace matrix::wheel {
namespace {

std::string folder_of(const ZipMember& member) {
  return member.name.substr(0, member.name.rfind('/') + 1);
}

// PyPI takes a large wheel that unpacks to 50 times its size for a zip bomb, and freed pages that stay in a
// file are all zeros. Then the start of the member that packs best is stored as it is.
void keep_ratio_plausible(std::vector<Member>& members, const fs::path& scratch) {
  constexpr uint64_t least_checked_bytes = 64 << 20;
  constexpr uint64_t largest_ratio = 50;
  uint64_t packed = 0;
  uint64_t unpacked = 0;
  for (const Member& member : members) {
    packed += member.zip.packed.size();
    unpacked += member.zip.bytes;
  }
  if (unpacked <= least_checked_bytes || unpacked / largest_ratio < packed) return;
  Member& best = *std::ranges::max_element(members, {}, [](const Member& member) {
    return member.zip.bytes - std::min(member.zip.bytes, member.zip.packed.size());
  });
  binary::ZipInflater inflater;
  best = large_member(best.zip, inflater.inflate(best.zip), scratch, unpacked / largest_ratio + 1);
}

}  // namespace

std::string record_digest(std::string_view content) {
  return as_record_digest(sha256(content));
}

std::string as_record_digest(const std::string& hash) {
  std::string text = base64(boost::algorithm::unhex(hash));
  text.resize(text.find('='));
  return "sha256=" + replace_all(replace_all(text, "+", "-"), "/", "_");
}

std::string record_line(const std::string& name, const std::string& digest, std::optional<uint64_t> bytes) {
  const bool plain = name.find_first_of(",\"\r\n") == std::string::npos;
  return fmt::format("{},{},{}\n", plain ? name : '"' + replace_all(name, "\"", "\"\"") + '"', digest,
                     bytes ? std::to_string(*bytes) : "");
}

Member text_member(ZipMember model, std::string_view text) {
  const auto packed = std::make_shared<std::string>(deflated(text));
  model.packed = *packed;
  model.bytes = text.size();
  model.crc = crc32_of(text);
  model.method = binary::ZipMethod::deflated;
  return {std::move(model), record_digest(text), packed};
}

Member large_member(ZipMember model, std::string_view content, const fs::path& scratch, uint64_t left_plain) {
  // The mapping outlives the file's name.
  const TemporaryFolder folder(scratch);
  model.crc = crc32_of(content);
  deflate_to(FileDescriptor(folder / "packed", O_WRONLY | O_CREAT | O_EXCL), content, left_plain);
  const auto packed = std::make_shared<MappedFile>(folder / "packed");
  model.packed = packed->bytes();
  model.bytes = content.size();
  model.method = binary::ZipMethod::deflated;
  return {std::move(model), record_digest(content), packed};
}

Draft::Draft(const Wheel& original, std::vector<Member> members)
    : members_(std::move(members)),
      record_(*std::ranges::find(original.members(), original.info_folder() + "RECORD", &ZipMember::name)) {
  std::erase_if(members_, [&](const Member& member) {
    const std::string& name = member.zip.name;
    return name == record_.name || name == record_.name + ".jws" || name == record_.name + ".p7s";
  });
}

void Draft::set_info(const std::string& name, std::string_view text) {
  ZipMember model = record_;
  model.name = folder_of(record_) + name;
  const auto old =
      std::ranges::find_if(members_, [&](const Member& member) { return member.zip.name == model.name; });
  if (old == members_.end()) {
    members_.push_back(text_member(model, text));
  } else {
    *old = text_member(old->zip, text);
  }
}

void Draft::rename(const std::string& stem) {
  const std::string old = record_.name.substr(0, record_.name.rfind(".dist-info/"));
  const auto mend = [&](std::string& name) {
    if (name.starts_with(old + ".dist-info/") || name.starts_with(old + ".data/"))
      name.replace(0, old.size(), stem);
  };
  for (Member& member : members_) mend(member.zip.name);
  mend(record_.name);
}

void Draft::write(const fs::path& file) const {
  std::vector<Member> members = members_;
  std::string record;
  for (const Member& member : members) {
    if (!is_folder(member.zip)) record += record_line(member.zip.name, member.digest, member.zip.bytes);
  }
  members.push_back(text_member(record_, record + record_line(record_.name, "", std::nullopt)));
  keep_ratio_plausible(members, file.parent_path());
  ZipWriter zip(file);
  for (const Member& member : members) zip.add(member.zip);
  zip.close();
}

}  // namespace matrix::wheel
