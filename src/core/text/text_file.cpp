#include "core/text/text_file.hpp"

#include <algorithm>

#include <boost/locale/encoding_utf.hpp>
#include <iconv.h>

#include "core/system/error.hpp"
#include "core/system/files.hpp"
#include "core/text/strings.hpp"

namespace matrix::inline core {
namespace {

// What is not a character in that encoding is left out.
std::string as_utf8(std::string bytes, const char* encoding) {
  iconv_t converter = iconv_open("UTF-8//IGNORE", encoding);
  if (reinterpret_cast<intptr_t>(converter) == -1) throw EnvironmentError("iconv cannot read {}", encoding);
  std::string text(2 * bytes.size(), '\0');
  char* from = bytes.data();
  char* to = text.data();
  size_t unread = bytes.size();
  size_t room = text.size();
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  text.resize(text.size() - room);
  return text;
}

bool is_utf8(const std::string& bytes) {
  const bool ascii = std::ranges::all_of(bytes, [](unsigned char byte) { return byte < 0x80; });
  return ascii || boost::locale::conv::utf_to_utf<char>(bytes).size() == bytes.size();
}

}  // namespace

std::string decode_text(std::string bytes) {
  const bool has_pair = bytes.size() >= 2;
  if (bytes.starts_with("\xFF\xFE") || (has_pair && bytes[0] != '\0' && bytes[1] == '\0')) {
    bytes = as_utf8(std::move(bytes), "UTF-16LE");
  } else if (bytes.starts_with("\xFE\xFF") || (has_pair && bytes[0] == '\0' && bytes[1] != '\0')) {
    bytes = as_utf8(std::move(bytes), "UTF-16BE");
  } else if (!is_utf8(bytes)) {
    bytes = as_utf8(std::move(bytes), "ISO-8859-1");
  }
  constexpr std::string_view bom = "\xEF\xBB\xBF";
  while (bytes.starts_with(bom)) bytes.erase(0, bom.size());
  if (contains(bytes, "\r")) return replace_all(replace_all(bytes, "\r\n", "\n"), "\r", "\n");
  return bytes;
}

std::string read_text(const std::filesystem::path& file) {
  return decode_text(read_file(file));
}

}  // namespace matrix::inline core
