// Host code holds the addresses of fatbins, often with no relocation, so nothing may move in memory. A fatbin
// shrinks where it is, and the whole pages that it frees become a hole: its segment ends there, with zeros in
// memory as for .bss, and a new segment maps what follows from an earlier place in the file. Sections are cut
// at the same places, since strip lays a file out by those.
//
// More segments need a longer table. A library gets it on new pages before the old file, directly after the
// ELF header, which is the only place where strip can keep it; the loader then makes its own copy. A
// program's table must be mapped, and before Linux 5.18 at the same distance from its offset as the first
// segment is, so it goes into the first freed range that has room.
#include "package/prune/elf_writer.hpp"

#include <algorithm>
#include <bit>
#include <span>

#include "core/binary/host/workload_record.hpp"

namespace matrix::prune {
namespace {

// Linux before 6.17 refuses a program whose table is longer than a page.
constexpr size_t most_program_segments = 4096 / sizeof(Elf64_Phdr);
// Each hole costs a process two of its 65,530 mappings.
constexpr size_t most_library_segments = 1024;
// For patchelf, which adds one each time.
constexpr size_t spare_segments = 4;
constexpr std::string_view hole_name = ".pruned";

uint64_t round_down(uint64_t value, uint64_t step) {
  return value / step * step;
}

uint64_t round_up(uint64_t value, uint64_t step) {
  return round_down(value + step - 1, step);
}

struct Range {
  uint64_t begin = 0;
  uint64_t end = 0;

  uint64_t size() const { return end > begin ? end - begin : 0; }
  bool holds(Range other) const { return begin <= other.begin && other.end <= end; }
  bool overlaps(Range other) const { return std::max(begin, other.begin) < std::min(end, other.end); }
};

Range range_of(const Elf64_Phdr& segment) {
  return {segment.p_offset, segment.p_offset + segment.p_filesz};
}

Range range_of(const Elf64_Shdr& section) {
  const bool stored = section.sh_type != SHT_NOBITS && section.sh_type != SHT_NULL;
  return {section.sh_offset, section.sh_offset + (stored ? section.sh_size : 0)};
}

template <typename Record>
std::string table_bytes(std::span<const Record> records) {
  return {reinterpret_cast<const char*>(records.data()), records.size_bytes()};
}

// A range of the old file that changes. `cut` is the part of its zeros that the new file lacks.
struct Patch {
  Range range;
  std::vector<Bytes> parts;
  Range cut;
  bool mapped = false;

  uint64_t content_end() const {
    uint64_t end = range.begin;
    for (const Bytes part : parts) end += part.size();
    return end;
  }
};

class ElfWriter {
 public:
  ElfWriter(const binary::ElfFile& elf, const ElfEdits& edits)
      : elf_(elf), edits_(edits), header_(elf.header()), segments_(program_headers(elf)) {}

  RewrittenElf write() {
    read_sections();
    choose_page();
    add_patches();
    choose_holes();
    free_unmapped_ranges();
    split_segments();
    split_sections();
    return assemble();
  }

 private:
  void read_sections() {
    if (header_.e_shoff == 0 || header_.e_shstrndx == SHN_UNDEF) throw InputError("it has no section table");
    if (header_.e_shnum == 0 || header_.e_shstrndx >= header_.e_shnum ||
        header_.e_shnum + 2 * most_library_segments + 8 >= SHN_LORESERVE)
      throw InputError("it has too many sections");
    names_ = elf_.section(header_.e_shstrndx).bytes;
    uint64_t end = header_.e_shoff + header_.e_shnum * sizeof(Elf64_Shdr);
    for (size_t index = 0; index < header_.e_shnum; ++index) {
      const auto section = binary::load<Elf64_Shdr>(
          elf_.bytes(), header_.e_shoff + index * sizeof(Elf64_Shdr), "a section header");
      const binary::ElfSection read = elf_.section(index);
      if (!read.bytes.empty()) end = std::max(end, range_of(section).end);
      const bool dropped = (edits_.strip_debug && is_debug_section(read)) ||
                           (!edits_.record.empty() && read.name == binary::workload_section);
      sections_.push_back(dropped && index != header_.e_shstrndx ? Elf64_Shdr{} : section);
    }
    end = std::max(end, old_table().end);
    for (const Elf64_Phdr& segment : segments_) end = std::max(end, range_of(segment).end);
    // Whatever reads such data finds it by its distance from one end of the file.
    if (elf_.bytes().find_first_not_of('\0', end) != Bytes::npos)
      throw InputError("data is appended to it, such as an archive or a signature");
  }

  void choose_page() {
    if (header_.e_machine != EM_X86_64 && header_.e_machine != EM_AARCH64)
      throw InputError("it is for neither x86-64 nor aarch64");
    // An aarch64 kernel may have pages of 64 KiB.
    page_ = header_.e_machine == EM_AARCH64 ? 65536 : 4096;
    for (const Elf64_Shdr& section : sections_) {
      if ((section.sh_flags & SHF_ALLOC) != 0) page_ = std::max(page_, section.sh_addralign);
    }
    if (!std::has_single_bit(page_) || page_ > (2U << 20))
      throw InputError("a section has an alignment of {}", page_);
    if (std::ranges::count(segments_, uint32_t{PT_LOAD}, &Elf64_Phdr::p_type) == 0)
      throw InputError("it has no segment to load");
  }

  Range old_table() const {
    return {header_.e_phoff, header_.e_phoff + header_.e_phnum * sizeof(Elf64_Phdr)};
  }

  // The segment that maps this range, if nothing else describes any of it but one section.
  const Elf64_Phdr* sole_segment(Range range) const {
    const Elf64_Phdr* found = nullptr;
    for (const Elf64_Phdr& segment : segments_) {
      if (!range_of(segment).overlaps(range)) continue;
      if (found != nullptr || segment.p_type != PT_LOAD || !range_of(segment).holds(range)) return nullptr;
      found = &segment;
    }
    return found;
  }

  void add_patches() {
    std::vector<Range> stored;
    for (const Elf64_Shdr& section : sections_) stored.push_back(range_of(section));
    std::erase_if(stored, [](Range range) { return range.size() == 0; });
    stored.push_back({0, sizeof header_});
    stored.push_back(old_table());
    std::ranges::sort(stored, {}, &Range::begin);
    if (std::ranges::adjacent_find(stored, &Range::overlaps) != stored.end())
      throw InputError("its sections overlap");
    for (const Replacement& each : edits_.replacements) {
      Patch patch{{each.offset, each.offset + each.size}, each.parts};
      const auto after = std::ranges::upper_bound(stored, each.offset, {}, &Range::begin);
      if (!std::prev(after)->holds(patch.range) || patch.range.overlaps(old_table()) ||
          each.offset < sizeof header_)
        throw InputError("a fatbin lies outside its sections");
      patch.mapped = sole_segment(patch.range) != nullptr;
      if (patch.mapped) patch.cut = whole_pages({patch.content_end(), patch.range.end});
      patches_.push_back(std::move(patch));
    }
  }

  Range whole_pages(Range range) const {
    const Range pages{round_up(range.begin, page_), round_down(range.end, page_)};
    return pages.size() > 0 ? pages : Range{};
  }

  // Gives up the holes that lie before it.
  void find_room_for_table(uint64_t bytes) {
    const Elf64_Phdr& first = *std::ranges::find(segments_, uint32_t{PT_LOAD}, &Elf64_Phdr::p_type);
    for (Patch& patch : patches_) {
      const Range room{round_up(patch.content_end(), 8), round_up(patch.content_end(), 8) + bytes};
      const Elf64_Phdr* const segment = patch.mapped ? sole_segment(patch.range) : nullptr;
      patch.cut = {};
      if (segment == nullptr || !patch.range.holds(room) ||
          segment->p_vaddr - segment->p_offset != first.p_vaddr - first.p_offset)
        continue;
      table_ = room;
      patch.cut = whole_pages({room.end, patch.range.end});
      return;
    }
  }

  std::vector<Patch*> holes() {
    std::vector<Patch*> found;
    for (Patch& patch : patches_) {
      if (patch.mapped && patch.cut.size() > 0) found.push_back(&patch);
    }
    return found;
  }

  void choose_holes() {
    const bool program = is_program(elf_);
    const size_t most = program ? most_program_segments : most_library_segments;
    const size_t count = std::min(holes().size(), most - std::min(most, segments_.size()));
    if (program && count > 0) find_room_for_table((segments_.size() + count) * sizeof(Elf64_Phdr));
    std::vector<Patch*> largest = holes();
    std::ranges::stable_sort(largest, std::greater(), [](const Patch* patch) { return patch->cut.size(); });
    uint64_t saved = 0;
    for (size_t index = 0; index < largest.size(); ++index) {
      if (index >= count) largest[index]->cut = {};
      saved += largest[index]->cut.size();
    }
    if (!program)
      front_ =
          round_up(sizeof header_ + (segments_.size() + count + spare_segments) * sizeof(Elf64_Phdr), page_);
    if (saved > front_) return;
    for (Patch* const patch : largest) patch->cut = {};
    front_ = 0;
    table_ = {};
  }

  // What no segment and no remaining section holds: debug sections, old tables and padding.
  void free_unmapped_ranges() {
    std::vector<Range> used = {{0, front_ > 0 ? 0 : sizeof header_}, front_ > 0 ? Range{} : old_table()};
    for (const Elf64_Phdr& segment : segments_) {
      if (segment.p_type != PT_PHDR) used.push_back(range_of(segment));
    }
    for (size_t index = 0; index < sections_.size(); ++index) {
      // Some linkers keep symbols' names among those of sections, so the new table starts as the old one.
      if (index != header_.e_shstrndx || (sections_[index].sh_flags & SHF_ALLOC) != 0)
        used.push_back(range_of(sections_[index]));
    }
    std::erase_if(used, [](Range range) { return range.size() == 0; });
    std::ranges::sort(used, {}, &Range::begin);
    for (const Range range : used) {
      // Before a program's table, no offset may change.
      const Range pages = body_end_ >= table_.end ? unmapped_cut({body_end_, range.begin}) : Range{};
      if (range.begin > body_end_) patches_.push_back({{body_end_, range.begin}, {}, pages});
      body_end_ = std::max(body_end_, range.end);
    }
    std::ranges::sort(patches_, {}, [](const Patch& patch) { return patch.range.begin; });
    uint64_t removed = 0;
    for (const Patch& patch : patches_) {
      if (patch.cut.size() > 0) cuts_.emplace_back(patch.cut, removed += patch.cut.size());
    }
  }

  // It need not start at a page, since no segment ends there.
  Range unmapped_cut(Range gap) const {
    const bool before_table = front_ == 0 && gap.begin < old_table().begin;
    return before_table ? Range{} : Range{gap.begin, gap.begin + round_down(gap.size(), page_)};
  }

  uint64_t moved(uint64_t offset) const {
    offset = std::min(offset, body_end_);
    const auto after =
        std::ranges::upper_bound(cuts_, offset, {}, [](const auto& cut) { return cut.first.begin; });
    if (after == cuts_.begin()) return front_ + offset;
    const auto& [cut, removed] = *std::prev(after);
    return front_ + std::max(offset, cut.end) - removed;
  }

  void split_segments() {
    const std::vector<Patch*> all_holes = holes();
    std::vector<Elf64_Phdr> split;
    uint64_t table_address = 0;
    for (Elf64_Phdr segment : segments_) {
      if (segment.p_type == PT_PHDR && front_ > 0) continue;
      if (segment.p_type == PT_LOAD) {
        if (range_of(segment).overlaps(table_))
          table_address = segment.p_vaddr + table_.begin - segment.p_offset;
        if (front_ > 0 || !cuts_.empty()) segment.p_align = std::min(segment.p_align, page_);
        for (const Patch* const patch : all_holes) {
          if (!range_of(segment).holds(patch->cut)) continue;
          const uint64_t span = patch->cut.end - segment.p_offset;
          Elf64_Phdr& before = split.emplace_back(segment);
          before.p_filesz = patch->cut.begin - segment.p_offset;
          before.p_memsz = span;
          segment = {segment.p_type,         segment.p_flags,        patch->cut.end,
                     segment.p_vaddr + span, segment.p_paddr + span, segment.p_filesz - span,
                     segment.p_memsz - span, segment.p_align};
        }
        if (segment.p_memsz == 0) continue;
      }
      split.push_back(segment);
    }
    for (Elf64_Phdr& segment : split) {
      if (segment.p_type == PT_PHDR && table_.size() > 0) {
        const uint64_t bytes = split.size() * sizeof(Elf64_Phdr);
        segment = {PT_PHDR, PF_R, table_.begin, table_address, table_address, bytes, bytes, 8};
      } else if (segment.p_type == PT_LOAD && segment.p_filesz == 0) {
        // It reads nothing, but its offset must still agree with its address.
        segment.p_offset = round_down(moved(segment.p_offset), page_) + segment.p_vaddr % page_;
      } else if (segment.p_memsz > 0 || segment.p_filesz > 0) {
        segment.p_offset = moved(segment.p_offset);
      }
    }
    segments_ = std::move(split);
  }

  uint32_t name_offset(std::string_view name) {
    const std::string entry = std::string(name) + '\0';
    if (names_.find(entry) == std::string::npos) names_ += entry;
    return static_cast<uint32_t>(names_.find(entry));
  }

  // The first part keeps its index, which symbols hold. The others go to the end of the table.
  void split_section(size_t index, const std::vector<Range>& gaps) {
    const Elf64_Shdr whole = sections_[index];
    std::vector<Elf64_Shdr> parts;
    Elf64_Shdr like = whole;
    const std::string_view name = elf_.section(index).name;
    if (name == ".nv_fatbin" || name == "__nv_relfatbin") {
      // cuobjdump reads the first section of this name, whatever its type. Tools that go by addresses pass
      // over an inactive one.
      like.sh_name = name_offset(std::string(name) + ".part");
      sections_.push_back({.sh_name = whole.sh_name, .sh_offset = whole.sh_offset, .sh_size = whole.sh_size});
    }
    const auto add = [&](Range range, bool hole) {
      if (range.size() == 0) return;
      Elf64_Shdr& part = parts.emplace_back(like);
      part.sh_offset = range.begin;
      part.sh_addr += range.begin - whole.sh_offset;
      part.sh_size = range.size();
      if (parts.size() > 1) part.sh_addralign = 1;
      if (hole) std::tie(part.sh_name, part.sh_type) = std::pair(name_offset(hole_name), SHT_NOBITS);
    };
    uint64_t at = whole.sh_offset;
    for (const Range gap : gaps) {
      if (!range_of(whole).holds(gap)) continue;
      add({at, gap.begin}, false);
      if (!gap.overlaps(table_)) add(gap, true);
      at = gap.end;
    }
    add({at, range_of(whole).end}, false);
    sections_[index] = parts.at(0);
    sections_.insert(sections_.end(), parts.begin() + 1, parts.end());
  }

  void split_sections() {
    std::vector<Range> gaps;
    if (table_.size() > 0) gaps.push_back(table_);
    for (const Patch* const patch : holes()) gaps.push_back(patch->cut);
    for (size_t index = 0; index < header_.e_shnum; ++index) {
      if (std::ranges::any_of(gaps, [&](Range gap) { return range_of(sections_[index]).holds(gap); }))
        split_section(index, gaps);
    }
    for (Elf64_Shdr& section : std::span(sections_).subspan(1)) {
      if (section.sh_type == SHT_NULL && section.sh_size == 0) continue;
      if (section.sh_type == SHT_NULL)
        section.sh_size = moved(section.sh_offset + section.sh_size) - moved(section.sh_offset);
      section.sh_offset = moved(section.sh_offset);
    }
  }

  // With `overlays`, each of which stands at an offset of the old file, outside any cut.
  void copy_body(const std::vector<std::pair<uint64_t, Bytes>>& overlays) {
    uint64_t at = 0;
    // Copies up to `end`: the old file's bytes, or zeros.
    const auto advance = [&](uint64_t end, bool zeros) {
      const auto fill = [&](uint64_t until) {
        if (until <= at) return;
        zeros ? out_.append_zeros(until - at) : out_.append(elf_.bytes().substr(at, until - at));
        at = until;
      };
      for (const auto& [offset, bytes] : overlays) {
        if (offset < at || offset >= end) continue;
        fill(offset);
        out_.append(bytes);
        at += bytes.size();
      }
      fill(end);
    };
    for (const Patch& patch : patches_) {
      advance(patch.range.begin, false);
      for (const Bytes part : patch.parts) out_.append(part);
      at = patch.content_end();
      if (patch.cut.size() > 0) {
        advance(patch.cut.begin, true);
        at = patch.cut.end;
      }
      advance(patch.range.end, true);
    }
    advance(body_end_, false);
  }

  RewrittenElf assemble() {
    uint64_t end = moved(body_end_);
    if (!edits_.record.empty()) {
      sections_.push_back({.sh_name = name_offset(binary::workload_section),
                           .sh_type = SHT_PROGBITS,
                           .sh_offset = end,
                           .sh_size = edits_.record.size(),
                           .sh_addralign = 1});
      end += edits_.record.size();
    }
    sections_[header_.e_shstrndx].sh_offset = end;
    sections_[header_.e_shstrndx].sh_size = names_.size();
    header_.e_shoff = round_up(end + names_.size(), 8);
    header_.e_shnum = static_cast<uint16_t>(sections_.size());
    header_.e_phnum = static_cast<uint16_t>(segments_.size());
    if (front_ > 0 || table_.size() > 0) header_.e_phoff = front_ > 0 ? sizeof header_ : table_.begin;
    const Bytes header = out_.own(table_bytes<Elf64_Ehdr>({&header_, 1}));
    const Bytes table = out_.own(table_bytes<Elf64_Phdr>(segments_));
    if (front_ > 0) {
      out_.append(header);
      out_.append(table);
      out_.append_zeros(front_ - out_.size());
      copy_body({});
    } else {
      copy_body({{0, header}, {header_.e_phoff, table}});
    }
    out_.append(out_.own(edits_.record + names_));
    out_.append_zeros(header_.e_shoff - std::min(header_.e_shoff, out_.size()));
    out_.append(out_.own(table_bytes<Elf64_Shdr>(sections_)));
    return std::move(out_);
  }

  const binary::ElfFile& elf_;
  const ElfEdits& edits_;
  Elf64_Ehdr header_;
  std::vector<Elf64_Phdr> segments_;
  std::vector<Elf64_Shdr> sections_;
  std::string names_;
  uint64_t page_ = 0;
  std::vector<Patch> patches_;
  // Each with the bytes that it and those before it remove.
  std::vector<std::pair<Range, uint64_t>> cuts_;
  // The bytes before the old file in a library, or the place of a program's new table. Without holes,
  // neither.
  uint64_t front_ = 0;
  Range table_;
  uint64_t body_end_ = 0;
  RewrittenElf out_;
};

}  // namespace

void RewrittenElf::append(Bytes bytes) {
  pieces_.push_back(bytes);
  size_ += bytes.size();
}

void RewrittenElf::append_zeros(uint64_t count) {
  static const std::string zeros(1 << 16, '\0');
  for (const uint64_t end = size_ + count; size_ < end;) append(Bytes(zeros).substr(0, end - size_));
}

std::vector<Elf64_Phdr> program_headers(const binary::ElfFile& elf) {
  const Elf64_Ehdr& header = elf.header();
  if (header.e_phentsize != sizeof(Elf64_Phdr))
    throw InputError("it has no program headers of the usual size");
  const Bytes table =
      binary::slice(elf.bytes(), header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr), "the program headers");
  std::vector<Elf64_Phdr> segments;
  for (size_t at = 0; at < table.size(); at += sizeof(Elf64_Phdr)) {
    const Elf64_Phdr& segment = segments.emplace_back(binary::load<Elf64_Phdr>(table, at, "a segment"));
    if (segment.p_filesz > 0) binary::slice(elf.bytes(), segment.p_offset, segment.p_filesz, "a segment");
    if (segment.p_filesz == 0 && segment.p_offset > elf.bytes().size()) segments.back().p_offset = 0;
    if (segment.p_type == PT_LOAD && segment.p_memsz < segment.p_filesz)
      throw InputError("corrupt: a segment is longer in the file than in memory");
  }
  return segments;
}

bool is_program(const binary::ElfFile& elf) {
  for (const Elf64_Phdr& segment : program_headers(elf)) {
    if (segment.p_type == PT_INTERP) return true;
    for (uint64_t at = 0; segment.p_type == PT_DYNAMIC && at < segment.p_filesz; at += sizeof(Elf64_Dyn)) {
      const auto entry = binary::load<Elf64_Dyn>(elf.bytes(), segment.p_offset + at, "a dynamic entry");
      if (entry.d_tag == DT_FLAGS_1 && (entry.d_un.d_val & DF_1_PIE) != 0) return true;
    }
  }
  return elf.header().e_type == ET_EXEC;
}

bool is_debug_section(const binary::ElfSection& section) {
  return (section.flags & SHF_ALLOC) == 0 && !section.bytes.empty() &&
         (binary::is_debug_section(section.name) || section.name == ".gdb_index");
}

RewrittenElf rewrite_elf(const binary::ElfFile& elf, const ElfEdits& edits) {
  return ElfWriter(elf, edits).write();
}

}  // namespace matrix::prune
