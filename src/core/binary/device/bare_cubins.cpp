#include "core/binary/device/bare_cubins.hpp"

#include <algorithm>
#include <memory>
#include <optional>

#include <zstd.h>

#include "core/binary/device/device_code.hpp"
#include "core/binary/device/unpacker.hpp"

namespace matrix::binary {
namespace {

constexpr Bytes zstd_magic = "\x28\xB5\x2F\xFD";
constexpr std::array<Bytes, 3> image_magics = {fatbin_magic, zstd_magic, ELFMAG};

std::optional<Elf64_Ehdr> cubin_header(Bytes start) {
  if (!is_elf64(start) || start.size() < sizeof(Elf64_Ehdr)) return std::nullopt;
  const auto header = load<Elf64_Ehdr>(start, 0, "");
  return header.e_machine == EM_CUDA && header.e_shoff != 0 ? std::optional(header) : std::nullopt;
}

// Programs that write cubins hold bare headers too, so a match counts only with a whole section table.
std::optional<FatbinEntry> plain_cubin_at(Bytes bytes) {
  const auto header = cubin_header(bytes);
  if (!header) return std::nullopt;
  try {
    const ElfFile elf(bytes);
    uint64_t end = header->e_shoff + elf.section_count() * sizeof(Elf64_Shdr);
    if (const uint64_t size = header->e_phnum * sizeof(Elf64_Phdr); holds_range(bytes, header->e_phoff, size))
      end = std::max(end, header->e_phoff + size);
    for (const auto& section : elf.sections()) {
      // Types of NVIDIA's own may claim room that they do not take.
      if (!section.bytes.empty() && section.type < SHT_LOOS)
        end = std::max(end, section.offset + section.size);
    }
    const Bytes cubin = bytes.substr(0, end);
    return FatbinEntry{.kind = CodeKind::sass,
                       .arch = cubin_arch(elf),
                       .stored = cubin,
                       .payload = cubin,
                       .unpacked_bytes = cubin.size()};
  } catch (const InputError&) {
    return std::nullopt;
  }
}

class FrameReader {
 public:
  explicit FrameReader(Bytes frame) : input_{frame.data(), frame.size(), 0} {
    thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                                    ZSTD_freeDCtx);
    if (!context) throw std::bad_alloc();
    context_ = context.get();
    ZSTD_DCtx_reset(context_, ZSTD_reset_session_only);
  }

  // Empty at the frame's end, or at damage.
  Bytes next(size_t bytes) {
    if (ended_) return {};
    block_.resize(bytes);
    ZSTD_outBuffer output{block_.data(), block_.size(), 0};
    const size_t status = ZSTD_decompressStream(context_, &output, &input_);
    ended_ = status == 0 || ZSTD_isError(status) != 0;
    return {block_.data(), output.pos};
  }

 private:
  ZSTD_DCtx* context_ = nullptr;
  ZSTD_inBuffer input_;
  std::string block_;
  bool ended_ = false;
};

std::optional<FatbinEntry> framed_cubin_at(Bytes bytes) {
  FrameReader frame(bytes);
  const Bytes start = frame.next(sizeof(Elf64_Ehdr));
  const auto header = cubin_header(start);
  if (!header && !start.starts_with(fatbin_signature)) return std::nullopt;
  const size_t size = ZSTD_findFrameCompressedSize(bytes.data(), bytes.size());
  if (ZSTD_isError(size) != 0)
    return FatbinEntry{.stored = bytes.substr(0, zstd_magic.size()),
                       .error = "corrupt: a zstd frame is cut short"};
  bytes = bytes.substr(0, size);
  if (!header) return FatbinEntry{.stored = bytes, .error = "a whole fatbin in a zstd frame is not opened"};

  FatbinEntry entry{.kind = CodeKind::sass,
                    .arch = cubin_arch(*header, {}),
                    .stored = bytes,
                    .payload = bytes,
                    .compression = Compression::zstd,
                    .unpacked_bytes = ZSTD_getFrameContentSize(bytes.data(), bytes.size())};
  const bool size_unknown = entry.unpacked_bytes == ZSTD_CONTENTSIZE_UNKNOWN;
  bool note_to_come = entry.arch.suffix == 0 && has_tool_note(*header);
  // Steps overlap, since the note may straddle two.
  constexpr size_t overlap = 64;
  std::string text;
  uint64_t unpacked = sizeof(Elf64_Ehdr);
  while ((size_unknown || note_to_come) && unpacked <= max_image_bytes) {
    const Bytes block = frame.next(1 << 17);
    if (block.empty()) break;
    unpacked += block.size();
    if (!note_to_come) continue;
    text.erase(0, text.size() - std::min(text.size(), overlap)) += block;
    entry.arch = cubin_arch(*header, text);
    const size_t note = find_bytes(text, "-arch sm_");
    note_to_come = entry.arch.suffix == 0 && (note == Bytes::npos || note + overlap > text.size());
  }
  if (size_unknown) entry.unpacked_bytes = unpacked;
  return entry;
}

}  // namespace

bool may_hold_images(Bytes bytes, size_t within) {
  // Machine code has each magic number now and then.
  const Bytes piece = bytes.substr(0, within + zstd_magic.size() - 1);
  for (size_t at = 0; (at = find_magic(piece, image_magics, at)) != Bytes::npos; ++at) {
    Bytes start = bytes.substr(at);
    std::optional<FrameReader> frame;
    if (start.starts_with(zstd_magic)) start = frame.emplace(start).next(sizeof(Elf64_Ehdr));
    if (start.starts_with(fatbin_signature) || cubin_header(start)) return true;
  }
  return false;
}

std::vector<FatbinEntry> find_bare_cubins(Bytes bytes) {
  std::vector<FatbinEntry> entries;
  for (size_t at = 0; (at = find_magic(bytes, image_magics, at)) != Bytes::npos;) {
    const Bytes rest = bytes.substr(at);
    auto entry = rest.starts_with(zstd_magic) ? framed_cubin_at(rest) : plain_cubin_at(rest);
    at += entry ? entry->stored.size() : 1;
    if (entry) entries.push_back(std::move(*entry));
  }
  return entries;
}

}  // namespace matrix::binary
