#include "core/text/text_file.hpp"

#include <algorithm>

#include <iconv.h>

#include "core/system/error.hpp"
#include "core/system/files.hpp"
#include "core/text/strings.hpp"

namespace matrix::inline core {

std::string decode_text(std::string bytes, std::string_view origin) {
  const bool wide = bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
  const char* const encoding = wide ? "UTF-16" : "UTF-8";
  std::string text(wide ? 2 * bytes.size() : bytes.size(), '\0');
  char* from = bytes.data();
  char* to = text.data();
  size_t unread = bytes.size();
  size_t room = text.size();
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(converter) == -1) throw EnvironmentError("iconv cannot read {}", encoding);
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  text.resize(std::min(text.size() - room, text.find('\0')));
  if (unread > 0 || text.data() + text.size() != to) {
    throw InputError("{}:{}: this is not {} text; save the file as UTF-8", origin,
                     1 + std::ranges::count(text, '\n'), encoding);
  }
  constexpr std::string_view mark = "\xEF\xBB\xBF";
  while (text.starts_with(mark)) text.erase(0, mark.size());
  if (contains(text, "\r")) return replace_all(replace_all(text, "\r\n", "\n"), "\r", "\n");
  return text;
}

std::string read_text(const std::filesystem::path& file) {
  return decode_text(read_file(file), file.string());
}

}  // namespace matrix::inline core
