#include "core/binary/host/archive.hpp"

#include <charconv>
#include <optional>
#include <unordered_map>

#include "core/system/files.hpp"
#include "core/text/strings.hpp"

namespace matrix::binary {
namespace {

constexpr Bytes plain_magic = "!<arch>\n";
constexpr Bytes thin_magic = "!<thin>\n";
constexpr size_t header_bytes = 60;

struct Header {
  std::string_view name;
  uint64_t size = 0;
};

uint64_t decimal(std::string_view text) {
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end())
    throw InputError("corrupt: a member's header has a bad number");
  return number;
}

Header header_at(Bytes archive, uint64_t offset) {
  const Bytes header = slice(archive, offset, header_bytes, "a member's header");
  if (!header.ends_with("`\n")) throw InputError("corrupt: no member starts at offset {}", offset);
  return {trim(header.substr(0, 16)), decimal(trim(header.substr(48, 10)))};
}

bool is_table(std::string_view name) {
  return name == "/" || name == "//" || name == "/SYM64/";
}

std::string_view without_slash(std::string_view name) {
  return name.ends_with('/') ? name.substr(0, name.size() - 1) : name;
}

// "name/", or "/123" for the name at that offset among the long names.
std::string_view gnu_name(std::string_view field, Bytes long_names) {
  if (!field.starts_with('/')) return without_slash(field);
  const uint64_t offset = decimal(field.substr(1, field.find_first_of(": ") - 1));
  const size_t end = long_names.find('\n', offset);
  if (end == Bytes::npos)
    throw InputError("corrupt: a member's name is missing from the table of long names");
  return without_slash(long_names.substr(offset, end - offset));
}

// BSD writes "#1/20" for a name in the first 20 bytes of the content.
ArchiveMember stored_member(const Header& header, Bytes content, Bytes long_names) {
  if (!header.name.starts_with("#1/")) return {std::string(gnu_name(header.name, long_names)), 1, content};
  const Bytes name = slice(content, 0, decimal(header.name.substr(3)), "a member's name");
  return {std::string(name.substr(0, name.find('\0'))), 1, content.substr(name.size())};
}

// A thin archive writes "/123:456" for the member at offset 456 of the ordinary archive that /123 names.
ArchiveMember nested_member(Bytes archive, std::string_view field) {
  const std::string_view place = field.substr(field.find(':') + 1);
  const uint64_t offset = decimal(place.substr(0, place.find(' ')));
  Bytes long_names;
  for (uint64_t at = plain_magic.size(); at < offset;) {
    const Header table = header_at(archive, at);
    if (!is_table(table.name)) break;
    if (table.name == "//") long_names = slice(archive, at + header_bytes, table.size, "the long names");
    at += header_bytes + table.size + table.size % 2;
  }
  const Header header = header_at(archive, offset);
  return stored_member(header, slice(archive, offset + header_bytes, header.size, "a member"), long_names);
}

// An archive that is cut between two members looks whole, but its symbol index still points past the cut.
void check_index(Bytes index, uint64_t archive_bytes) {
  const auto number_at = [&](uint64_t place) {
    return __builtin_bswap32(load<uint32_t>(index, place * sizeof(uint32_t), "the symbol index"));
  };
  if (index.empty() || number_at(0) == 0) return;
  const uint64_t last_member = number_at(number_at(0));
  if (last_member >= archive_bytes)
    refuse_range("a member's header", last_member, header_bytes, archive_bytes);
}

}  // namespace

bool is_thin_archive(Bytes bytes) {
  return bytes.starts_with(thin_magic);
}

bool is_archive(Bytes bytes) {
  return bytes.starts_with(plain_magic) || is_thin_archive(bytes);
}

Archive::Archive(const fs::path& file) {
  const Bytes bytes = map(file);
  naming_errors(file.string(), [&] { read(bytes, fs::canonical(file).parent_path()); });
}

Archive::Archive(Bytes bytes, const fs::path& folder) {
  read(bytes, folder);
}

Bytes Archive::map(const fs::path& file) {
  return files_.try_emplace(file, file).first->second.bytes();
}

void Archive::read(Bytes bytes, const fs::path& folder) {
  if (!is_archive(bytes)) throw InputError("not a static library");
  const bool thin = is_thin_archive(bytes);
  if (thin && folder.empty()) throw InputError("a thin archive can be read only on disk, with its members");
  Bytes long_names;
  std::unordered_map<std::string, unsigned> occurrences;
  for (uint64_t offset = plain_magic.size(); offset < bytes.size();) {
    const Header header = header_at(bytes, offset);
    const bool stored = !thin || is_table(header.name);
    const Bytes content = slice(bytes, offset + header_bytes, stored ? header.size : 0, "a member");
    offset += header_bytes + content.size() + content.size() % 2;
    if (header.name == "/") check_index(content, bytes.size());
    if (header.name == "//") long_names = content;
    if (is_table(header.name)) continue;

    ArchiveMember member = stored_member(header, content, long_names);
    if (member.name.starts_with("__.SYMDEF")) continue;
    if (thin) member.bytes = map(folder / member.name);
    if (thin && header.name.starts_with('/') && contains(header.name, ":")) {
      member = nested_member(member.bytes, header.name);
    }
    member.occurrence = ++occurrences[member.name];
    members_.push_back(std::move(member));
  }
}

}  // namespace matrix::binary
