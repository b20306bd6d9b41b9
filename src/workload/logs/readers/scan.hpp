// Reading backwards from a landmark, which is how a log is read when its line starts cannot be trusted.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace matrix::logs::scan {

inline constexpr size_t nowhere = std::string_view::npos;

// The compiler maps these to the vector registers of any processor.
using Letters [[gnu::vector_size(16)]] = signed char;

inline Letters letters_at(const char* place) {
  Letters letters;
  std::memcpy(&letters, place, sizeof letters);
  return letters;
}

// The first place that `fits`. `might_fit` rules out 16 places at once, and reads `reach` letters past the
// last. An import searches each byte for six landmarks, and with memmem that was half of its time.
size_t first_place(std::string_view text, size_t from, size_t reach, const auto& might_fit,
                   const auto& fits) {
  static_assert(std::endian::native == std::endian::little);
  using Words = std::array<uint64_t, 2>;
  constexpr size_t step = 2 * sizeof(Letters);
  const size_t stop = text.size() - std::min(text.size(), step + reach);
  for (; from < stop; from += step) {
    const std::array hits{might_fit(text.data() + from), might_fit(text.data() + from + sizeof(Letters))};
    if (const auto any = std::bit_cast<Words>(hits[0] | hits[1]); (any[0] | any[1]) == 0) [[likely]]
      continue;
    size_t first = from;
    for (const uint64_t word : std::bit_cast<std::array<uint64_t, 4>>(hits)) {
      for (uint64_t bits = word & 0x0101010101010101; bits != 0; bits &= bits - 1) {
        if (const size_t at = first + std::countr_zero(bits) / 8; fits(at)) return at;
      }
      first += sizeof word;
    }
  }
  for (; from < text.size(); ++from) {
    if (fits(from)) return from;
  }
  return nowhere;
}

// `part` must not be empty.
inline size_t find(std::string_view text, std::string_view part, size_t from = 0) {
  const size_t last = part.size() - 1;
  const Letters front = Letters{} + static_cast<signed char>(part.front());
  const Letters back = Letters{} + static_cast<signed char>(part.back());
  return first_place(
      text, from, last,
      [&](const char* place) { return (letters_at(place) == front) & (letters_at(place + last) == back); },
      [&](size_t at) { return text[at] == part.front() && text.substr(at).starts_with(part); });
}

inline size_t count_lines(std::string_view text) {
  size_t count = 0;
  while (text.size() >= sizeof(Letters)) {
    Letters sums{};
    for (int i = 0; i < INT8_MAX && text.size() >= sizeof sums; ++i, text.remove_prefix(sizeof sums))
      sums -= letters_at(&text.front()) == '\n';
    for (size_t i = 0; i < sizeof sums; ++i) count += static_cast<unsigned char>(sums[i]);
  }
  return count + static_cast<size_t>(std::ranges::count(text, '\n'));
}

// All that matters in a log is ASCII, which this recovers from UTF-16 of either byte order. It also closes
// the holes that two processes leave when each opens the same file.
inline void append_without_nulls(std::string& buffer, std::string_view block) {
  const auto old_size = std::ssize(buffer);
  buffer += block;
  if (block.find('\0') != nowhere)
    buffer.erase(std::remove(buffer.begin() + old_size, buffer.end(), '\0'), buffer.end());
}

// With the two bytes of a no-break space, which web pages put in place of others.
inline bool is_space(char letter) {
  return letter == ' ' || letter == '\n' || letter == '\r' || letter == '\t' || letter == '\xC2' ||
         letter == '\xA0';
}

inline bool is_word(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
         (letter >= '0' && letter <= '9') || letter == '_';
}

// Each removes from one end of `text`, and returns what it removed.
inline std::string_view take_first(std::string_view& text, bool (*wanted)(char)) {
  size_t count = 0;
  while (count < text.size() && wanted(text[count])) ++count;
  const std::string_view taken = text.substr(0, count);
  text.remove_prefix(count);
  return taken;
}

inline std::string_view take_last(std::string_view& text, bool (*wanted)(char)) {
  size_t kept = text.size();
  while (kept > 0 && wanted(text[kept - 1])) --kept;
  const std::string_view taken = text.substr(kept);
  text.remove_suffix(taken.size());
  return taken;
}

// Each skips spaces, and then removes `part` if it is there.
inline bool drop_first(std::string_view& text, std::string_view part) {
  take_first(text, is_space);
  if (!text.starts_with(part)) return false;
  text.remove_prefix(part.size());
  return true;
}

inline bool drop_last(std::string_view& text, std::string_view part) {
  take_last(text, is_space);
  if (!text.ends_with(part)) return false;
  text.remove_suffix(part.size());
  return true;
}

}  // namespace matrix::logs::scan
