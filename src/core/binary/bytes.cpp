#include "core/binary/bytes.hpp"

#include <algorithm>
#include <array>

namespace matrix::binary {
namespace {

using NarrowLanes = char __attribute__((vector_size(16)));

// Tests `steps` vectors of positions at once for each needle's first and last byte; few positions have both.
// The needles are of one length. If it finds none, `from` is where too few bytes were left for a stride.
template <typename Lanes, size_t steps, size_t count>
[[gnu::always_inline]] inline size_t scan_strides(Bytes bytes, const std::array<Bytes, count>& needles,
                                                  size_t& from) {
  constexpr size_t width = sizeof(Lanes);
  const size_t last = needles[0].size() - 1;
  std::array<char, count> firsts{};
  std::array<char, count> lasts{};
  for (size_t index = 0; index < count; ++index) {
    firsts[index] = needles[index].front();
    lasts[index] = needles[index].back();
  }
  size_t at = from;
  for (; holds_range(bytes, at, width * steps + last); at += width * steps) {
    std::array<Lanes, steps> hits;
    Lanes any{};
#pragma GCC unroll 4
    for (size_t step = 0; step < steps; ++step) {
      const char* const start = bytes.data() + at + step * width;
      // The processor does not fetch ahead across pages by itself.
      if (step * width % 64 == 0)
        __builtin_prefetch(bytes.data() + std::min(at + step * width + 4096, bytes.size()));
      Lanes head;
      Lanes tail;
      std::memcpy(&head, start, width);
      std::memcpy(&tail, start + last, width);
      hits[step] = Lanes{};
#pragma GCC unroll 4
      for (size_t index = 0; index < count; ++index)
        hits[step] |= (head == firsts[index]) & (tail == lasts[index]);
      any |= hits[step];
    }
    uint64_t some = 0;
#pragma GCC unroll 4
    for (const uint64_t word : std::bit_cast<std::array<uint64_t, width / 8>>(any)) some |= word;
    if (some == 0) continue;
    const auto words = std::bit_cast<std::array<uint64_t, width * steps / 8>>(hits);
    for (size_t word = 0; word < words.size(); ++word) {
      for (uint64_t bits = words[word] & 0x0101010101010101; bits != 0; bits &= bits - 1) {
        const size_t place = at + word * 8 + static_cast<size_t>(std::countr_zero(bits)) / 8;
        if (std::ranges::count(needles, bytes.substr(place, last + 1)) > 0) return place;
      }
    }
  }
  from = at;
  return Bytes::npos;
}

#ifdef __x86_64__
using WideLanes = char __attribute__((vector_size(32)));

template <size_t count>
[[gnu::target("avx2")]] size_t scan_with_avx2(Bytes bytes, const std::array<Bytes, count>& needles,
                                              size_t& from) {
  return scan_strides<WideLanes, 4>(bytes, needles, from);
}
#endif

// Each stride takes what the wider one before it left over.
template <size_t count>
size_t find_needles(Bytes bytes, const std::array<Bytes, count>& needles, size_t from) {
  size_t found = Bytes::npos;
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) found = scan_with_avx2(bytes, needles, from);
#endif
  if (found == Bytes::npos) found = scan_strides<NarrowLanes, 4>(bytes, needles, from);
  if (found == Bytes::npos) found = scan_strides<NarrowLanes, 1>(bytes, needles, from);
  for (; found == Bytes::npos && holds_range(bytes, from, needles[0].size()); ++from) {
    for (const Bytes needle : needles) {
      if (bytes[from] == needle.front() && bytes.substr(from).starts_with(needle)) found = from;
    }
  }
  return found;
}

}  // namespace

void refuse_range(std::string_view what, uint64_t offset, uint64_t size, uint64_t available) {
  throw InputError("truncated or corrupt: {} takes {} bytes at offset {}, but the data ends at {}", what,
                   size, offset, available);
}

std::string_view string_at(Bytes table, uint64_t offset) {
  const size_t end = table.find('\0', offset);
  if (end == Bytes::npos) throw InputError("corrupt: a name at offset {} runs past its string table", offset);
  return table.substr(offset, end - offset);
}

size_t find_bytes(Bytes bytes, Bytes needle, size_t from) {
  return find_needles(bytes, std::array{needle}, from);
}

size_t find_magic(Bytes bytes, const std::array<Bytes, 3>& magics, size_t from) {
  return find_needles(bytes, magics, from);
}

}  // namespace matrix::binary
