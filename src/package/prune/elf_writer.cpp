// Host code holds the addresses of fatbins, often with no relocation, so nothing may move in memory. A fatbin
// shrinks where it is, and the whole pages that it frees become a hole: its segment ends there, with zeros in
// memory as for .bss, and a new segment maps what follows from an earlier place in the file. Sections are cut
// at the same places, since strip lays a file out by those.
//
// More segments need a longer table, and strip keeps a table only directly after the ELF header. So the notes
// move up within the first page, and the loader's own tables move from there to a new last segment. That
// gives room for about 50 holes. A library with many more gets its table on new pages before the old file.
#include "package/prune/elf_writer.hpp"

#include <algorithm>
#include <bit>
#include <span>

#include "core/binary/host/workload_record.hpp"
#include "package/prune/first_page.hpp"

namespace matrix::prune {
namespace {

// Each hole costs a process two of its 65,530 mappings.
constexpr size_t most_library_segments = 1024;
// For patchelf, which adds one each time.
constexpr size_t spare_segments = 4;
constexpr std::string_view hole_name = ".pruned";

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
    clear_first_page();
    free_unmapped_ranges();
    split_segments();
    split_sections();
    append_tables();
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
      const bool dropped =
          edits_.strips(read) || (!edits_.record.empty() && read.name == binary::workload_section);
      sections_.push_back(dropped && index != header_.e_shstrndx ? Elf64_Shdr{} : section);
    }
    drop_what_needs_symbols();
    end = std::max(end, old_table().end);
    for (const Elf64_Phdr& segment : segments_) end = std::max(end, range_of(segment).end);
    // Whatever reads such data finds it by its distance from one end of the file.
    if (elf_.bytes().find_first_not_of('\0', end) != Bytes::npos)
      throw InputError("data is appended to it, such as an archive or a signature");
  }

  // The symbols' names go with them, and so do the relocations that --emit-relocs leaves.
  void drop_what_needs_symbols() {
    for (size_t table = 0; edits_.strip_symbols && table < sections_.size(); ++table) {
      const Elf64_Shdr symbols = elf_.section_header(table);
      if (symbols.sh_type != SHT_SYMTAB || sections_[table].sh_type != SHT_NULL) continue;
      for (size_t index = 0; index < sections_.size(); ++index) {
        Elf64_Shdr& section = sections_[index];
        if (index == header_.e_shstrndx || (index != symbols.sh_link && section.sh_link != table)) continue;
        section.sh_link = 0;
        if ((section.sh_flags & SHF_ALLOC) == 0) section = {};
      }
    }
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

  std::vector<Patch*> holes() {
    std::vector<Patch*> found;
    for (Patch& patch : patches_) {
      if (patch.mapped && patch.cut.size() > 0) found.push_back(&patch);
    }
    return found;
  }

  // A way to make room for the table of segments.
  struct Layout {
    size_t holes = 0;
    uint64_t front = 0;
    // How far the notes move up, and the offset before which the loader's tables make way.
    uint64_t shift = 0;
    uint64_t cleared = 0;
  };

  // With the segment for the tables that move.
  uint64_t table_end(size_t holes) const {
    return sizeof header_ + (segments_.size() + holes + 1) * sizeof(Elf64_Phdr);
  }

  uint64_t bytes_to_move(const Layout& layout) const {
    uint64_t bytes = 0;
    for (const size_t index : first_page_->tables_before(layout.cleared))
      bytes += round_up(sections_[index].sh_size, 8);
    return bytes;
  }

  Layout in_place(size_t holes) const {
    const Range notes = first_page_->notes();
    const uint64_t shift = notes.size() == 0 ? 0 : round_up(Range{notes.begin, table_end(holes)}.size(), 8);
    return {.holes = holes, .shift = shift, .cleared = std::max(table_end(holes), notes.end + shift)};
  }

  // Such pages are not mapped, so the kernel would leave the old first page out of a core dump. It does dump
  // a page that was written to, and the loader writes zeros to one in which a segment ends.
  std::optional<Layout> in_front(size_t holes) const {
    const Layout layout{.holes = holes, .front = round_up(table_end(holes + 1 + spare_segments), page_)};
    if (is_program(elf_)) return std::nullopt;
    if (first_load().p_offset != 0) return layout;
    if (first_page_->limit() < page_ || first_page_end() >= dumped_bytes) return std::nullopt;
    return Layout{.holes = holes, .front = layout.front, .cleared = page_};
  }

  const Elf64_Phdr& first_load() const {
    return *std::ranges::find(segments_, uint32_t{PT_LOAD}, &Elf64_Phdr::p_type);
  }

  uint64_t first_page_end() const {
    return std::max(
        {sizeof header_, first_page_->notes().end, old_table().begin < page_ ? old_table().end : 0});
  }

  void choose_holes() {
    std::vector<Patch*> largest = holes();
    if (largest.empty()) return;
    std::ranges::stable_sort(largest, std::greater(), [](const Patch* patch) { return patch->cut.size(); });
    first_page_.emplace(elf_, segments_, page_);
    uint64_t best = 0;
    const auto consider = [&](const Layout& layout, uint64_t saved) {
      const uint64_t cost = layout.front + bytes_to_move(layout);
      if (saved <= best + cost) return;
      best = saved - cost;
      layout_ = layout;
    };
    size_t count = 0;
    uint64_t saved = 0;
    while (count < largest.size() && segments_.size() + count + 2 < most_library_segments) {
      saved += largest[count++]->cut.size();
      if (in_place(count).cleared <= std::min(first_page_->limit(), dumped_bytes))
        consider(in_place(count), saved);
    }
    if (const auto layout = in_front(count)) consider(*layout, saved);
    for (Patch* const patch : std::span(largest).subspan(layout_.holes)) patch->cut = {};
  }

  // Clears the first page as far as the layout needs.
  void clear_first_page() {
    if (layout_.cleared == 0) return;
    const Range notes = first_page_->notes();
    std::string page(elf_.bytes().substr(0, layout_.front > 0 ? first_page_end() : 0));
    page.resize(layout_.cleared);
    page.replace(notes.begin + layout_.shift, notes.size(), elf_.bytes().substr(notes.begin, notes.size()));
    moved_tables_ = first_page_->tables_before(layout_.cleared);
    for (const size_t index : moved_tables_)
      page.resize(std::max(page.size(), range_of(sections_[index]).end));
    for (Elf64_Shdr& section : sections_) {
      if (range_of(section).size() == 0 || !notes.holds(range_of(section))) continue;
      section.sh_offset += layout_.shift;
      section.sh_addr += layout_.shift;
    }
    for (Elf64_Phdr& segment : segments_) {
      if (segment.p_type == PT_LOAD || segment.p_filesz == 0 || !notes.holds(range_of(segment))) continue;
      for (uint64_t* const place : {&segment.p_offset, &segment.p_vaddr, &segment.p_paddr})
        *place += layout_.shift;
    }
    new_start_ = std::move(page);
  }

  // What no segment and no remaining section holds: debug sections, old tables and padding.
  void free_unmapped_ranges() {
    std::vector<Range> used = {{0, layout_.front > 0 ? 0 : sizeof header_},
                               layout_.holes > 0 ? Range{} : old_table()};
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
      if (range.begin > body_end_)
        patches_.push_back({{body_end_, range.begin}, {}, unmapped_cut({body_end_, range.begin})});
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
    const bool before_table = layout_.holes == 0 && gap.begin < old_table().begin;
    return before_table ? Range{} : Range{gap.begin, gap.begin + round_down(gap.size(), page_)};
  }

  uint64_t moved(uint64_t offset) const {
    offset = std::min(offset, body_end_);
    const auto after =
        std::ranges::upper_bound(cuts_, offset, {}, [](const auto& cut) { return cut.first.begin; });
    if (after == cuts_.begin()) return layout_.front + offset;
    const auto& [cut, removed] = *std::prev(after);
    return layout_.front + std::max(offset, cut.end) - removed;
  }

  void split_segments() {
    const std::vector<Patch*> all_holes = holes();
    std::vector<Elf64_Phdr> split;
    // The part of the segment up to `stored` becomes one of its own, with zeros in memory up to `next`.
    const auto split_off = [&](Elf64_Phdr& segment, uint64_t stored, uint64_t next) {
      const uint64_t span = next - segment.p_offset;
      Elf64_Phdr& before = split.emplace_back(segment);
      before.p_filesz = stored - segment.p_offset;
      before.p_memsz = span;
      segment = {segment.p_type,         segment.p_flags,        next,
                 segment.p_vaddr + span, segment.p_paddr + span, segment.p_filesz - span,
                 segment.p_memsz - span, segment.p_align};
    };
    for (Elf64_Phdr segment : segments_) {
      if (segment.p_type == PT_PHDR && layout_.front > 0) continue;
      if (segment.p_type == PT_LOAD) {
        if (layout_.front > 0 || !cuts_.empty()) segment.p_align = std::min(segment.p_align, page_);
        if (layout_.front > 0 && layout_.cleared > 0 && range_of(segment).holds({0, page_})) {
          split_off(segment, first_page_end(), page_);
          split.back().p_flags = PF_R;
        }
        for (const Patch* const patch : all_holes) {
          if (range_of(segment).holds(patch->cut)) split_off(segment, patch->cut.begin, patch->cut.end);
        }
        if (segment.p_memsz == 0) continue;
      }
      split.push_back(segment);
    }
    for (Elf64_Phdr& segment : split) {
      if (segment.p_type == PT_LOAD && segment.p_filesz == 0) {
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
      add(gap, true);
      at = gap.end;
    }
    add({at, range_of(whole).end}, false);
    sections_[index] = parts.at(0);
    sections_.insert(sections_.end(), parts.begin() + 1, parts.end());
  }

  void split_sections() {
    std::vector<Range> gaps;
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

  void append_tables() {
    if (moved_tables_.empty()) return;
    auto after_loads = segments_.begin();
    uint64_t address = 0;
    for (auto segment = segments_.begin(); segment != segments_.end(); ++segment) {
      if (segment->p_type != PT_LOAD) continue;
      after_loads = segment + 1;
      address = std::max(address, segment->p_vaddr + segment->p_memsz);
    }
    const uint64_t start = round_up(moved(body_end_), 8);
    address = round_up(address, page_) + start % page_;
    uint64_t size = 0;
    for (const size_t index : moved_tables_) {
      Elf64_Shdr& table = sections_[index];
      std::tie(table.sh_offset, table.sh_addr) = std::pair(start + size, address + size);
      size += round_up(table.sh_size, 8);
      overlays_[first_page_->pointer_to(index)] = out_.own(table_bytes<Elf64_Addr>({&table.sh_addr, 1}));
    }
    segments_.insert(after_loads, {PT_LOAD, PF_R, start, address, address, size, size, page_});
  }

  void copy_body() {
    uint64_t at = 0;
    // Copies up to `end`: the old file's bytes, or zeros.
    const auto advance = [&](uint64_t end, bool zeros) {
      const auto fill = [&](uint64_t until) {
        if (until <= at) return;
        zeros ? out_.append_zeros(until - at) : out_.append(elf_.bytes().substr(at, until - at));
        at = until;
      };
      for (const auto& [offset, bytes] : overlays_) {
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
    for (const size_t index : moved_tables_) end = round_up(range_of(sections_[index]).end, 8);
    for (Elf64_Phdr& segment : segments_) {
      if (segment.p_type != PT_PHDR || layout_.holes == 0) continue;
      const uint64_t bytes = segments_.size() * sizeof(Elf64_Phdr);
      const uint64_t address = first_load().p_vaddr + sizeof header_;
      segment = {PT_PHDR, PF_R, sizeof header_, address, address, bytes, bytes, 8};
    }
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
    if (layout_.holes > 0) header_.e_phoff = sizeof header_;
    const Bytes header = out_.own(table_bytes<Elf64_Ehdr>({&header_, 1}));
    const Bytes table = out_.own(table_bytes<Elf64_Phdr>(segments_));
    const Bytes start = out_.own(std::move(new_start_));
    if (layout_.front > 0) {
      out_.append(header);
      out_.append(table);
      out_.append_zeros(layout_.front - out_.size());
      overlays_[0] = start;
    } else {
      overlays_[0] = header;
      overlays_[header_.e_phoff] = table;
      if (!start.empty())
        overlays_[sizeof header_ + table.size()] = start.substr(sizeof header_ + table.size());
    }
    copy_body();
    for (const size_t index : moved_tables_) {
      out_.append_zeros(sections_[index].sh_offset - out_.size());
      out_.append(elf_.section(index).bytes);
      out_.append_zeros(round_up(out_.size(), 8) - out_.size());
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
  std::optional<FirstPage> first_page_;
  Layout layout_;
  // The indices of their sections.
  std::vector<size_t> moved_tables_;
  // What the old file's first bytes become, but for the new header and table.
  std::string new_start_;
  // New bytes, each at an offset of the old file, outside any cut.
  std::map<uint64_t, Bytes> overlays_;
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

bool is_debug_section(const binary::ElfSection& section) {
  return (section.flags & SHF_ALLOC) == 0 && !section.bytes.empty() &&
         (binary::is_debug_section(section.name) || section.name == ".gdb_index");
}

bool ElfEdits::strips(const binary::ElfSection& section) const {
  return (strip_debug && is_debug_section(section)) ||
         (strip_symbols && section.type == SHT_SYMTAB && (section.flags & SHF_ALLOC) == 0);
}

RewrittenElf rewrite_elf(const binary::ElfFile& elf, const ElfEdits& edits) {
  return ElfWriter(elf, edits).write();
}

}  // namespace matrix::prune
