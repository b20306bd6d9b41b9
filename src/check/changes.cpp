#include "check/changes.hpp"

#include <set>

#include <fmt/ranges.h>

#include "core/gpu/library_name.hpp"
#include "core/results/wording.hpp"
#include "core/text/enum_names.hpp"
#include "core/text/units.hpp"

namespace matrix::check {
namespace {

using Words = std::vector<std::string>;

// Without folders, whose names in the store change with every version.
Words link_words(const std::string& line) {
  Words words = split(line, ' ');
  for (auto& word : words) word.erase(0, word.rfind('/') + 1);
  return words;
}

Words profile_words(const LinkProfile& link) {
  Words words;
  for (const auto& [library, mode] : link.modes()) words.push_back(library + "=" + name_of(mode));
  for (const auto& arch : link.archs) words.push_back("archs=" + arch);
  for (const auto& part : link.drop) words.push_back("drop=" + part);
  if (link.relink) words.emplace_back("relink");
  if (link.shared_runtime) words.emplace_back("cudart=dynamic");
  return words;
}

std::string only_in(const Words& words, const Words& others) {
  std::multiset<std::string> unmatched(others.begin(), others.end());
  Words extra;
  for (const auto& word : words) {
    if (unmatched.extract(word).empty()) extra.push_back(word);
  }
  return listed(extra, 3);
}

class ChangeList {
 public:
  // What one of the runs did not record is not a change.
  void add(const std::string& what, const std::string& from, const std::string& to) {
    if (from != to && !from.empty() && !to.empty()) changes.push_back({what, from, to});
  }

  void add_words(const std::string& what, const Words& from, const Words& to) {
    if (from == to || from.empty() || to.empty()) return;
    changes.push_back({what, only_in(from, to), only_in(to, from)});
  }

  void add_packages(const std::vector<PackageRecord>& before, const std::vector<PackageRecord>& after) {
    for (const auto& package : after) {
      const auto earlier = std::ranges::find(before, package.name, &PackageRecord::name);
      if (earlier == before.end()) continue;
      if (earlier->version != package.version) {
        add(package.name, earlier->version, package.version);
      } else {
        add(package.name + " checksum", earlier->sha256.substr(0, 8), package.sha256.substr(0, 8));
      }
    }
  }

  std::vector<Change> changes;
};

std::string clocks_of(const Gpu& gpu) {
  return gpu.max_sm_clock_mhz == 0 ? ""
                                   : fmt::format("{}/{} MHz", gpu.max_sm_clock_mhz, gpu.max_memory_clock_mhz);
}

std::string change_text(const Change& change) {
  if (change.from.empty() && change.to.empty()) return change.what + " reordered";
  if (change.from.empty()) return fmt::format("{} gained {}", change.what, change.to);
  if (change.to.empty()) return fmt::format("{} lost {}", change.what, change.from);
  return fmt::format("{} {} → {}", change.what, change.from, change.to);
}

std::string size_text(const std::optional<uint64_t>& bytes, bool exact) {
  return !bytes ? "not shipped" : exact ? format_count(*bytes) + " B" : format_bytes(*bytes);
}

Change change_of(const FileChange& file) {
  if (file.before == file.after) return {file.name, "old content", "new content of the same size"};
  const bool exact = size_text(file.before, false) == size_text(file.after, false);
  return {file.name, size_text(file.before, exact), size_text(file.after, exact)};
}

std::vector<Change> list_changes(const CellInRun& before, const CellInRun& after, bool every_file) {
  const Provenance& from = before.cell.provenance;
  const Provenance& to = after.cell.provenance;
  ChangeList list;
  list.add("cuDNN", from.cudnn_version, to.cudnn_version);
  list.add("CUDA", from.cuda_version, to.cuda_version);
  if (list.changes.empty()) list.add_packages(from.packages, to.packages);
  if (before.cell.link != after.cell.link) {
    list.add_words("link profile", profile_words(before.cell.link), profile_words(after.cell.link));
  } else {
    list.add_words("link line", link_words(from.link_line), link_words(to.link_line));
  }
  if (every_file || list.changes.empty()) {
    for (const FileChange& file : file_changes(before.cell, after.cell))
      list.changes.push_back(change_of(file));
  }
  if (before.run != nullptr && after.run != nullptr) {
    list.add("driver", before.run->gpu.driver, after.run->gpu.driver);
    list.add("GPU clock limits", clocks_of(before.run->gpu), clocks_of(after.run->gpu));
  }
  list.add("linker", from.linker, to.linker);
  list.add("compiler", from.compiler, to.compiler);
  list.add("backend", before.cell.backend, after.cell.backend);
  list.add("image", from.image, to.image);
  list.add("matrix", before.results.tool_version, after.results.tool_version);
  return list.changes;
}

// Older results have no checksum, but other content hardly ever compresses to the same size.
bool same_content(const ShippedFile& one, const ShippedFile& other) {
  if (one.sha256 && other.sha256) return one.sha256 == other.sha256;
  return one.bytes == other.bytes && one.deflated_bytes == other.deflated_bytes;
}

}  // namespace

std::vector<FileChange> file_changes(const CellResult& before, const CellResult& after) {
  if (!before.size || !after.size || before.size->files.empty() || after.size->files.empty()) return {};
  std::map<std::string, const ShippedFile*> unmatched;
  const std::vector<ShippedFile> earlier = before.size->all_files();
  const std::vector<ShippedFile> later = after.size->all_files();
  for (const auto& file : earlier) unmatched[file.name] = &file;
  std::vector<std::pair<const ShippedFile*, const ShippedFile*>> pairs;
  for (const auto& file : later) {
    const auto same = unmatched.extract(file.name);
    pairs.emplace_back(same ? same.mapped() : nullptr, &file);
  }
  std::multimap<std::string, const ShippedFile*> by_stem;
  for (const auto& [name, file] : unmatched) by_stem.emplace(library_stem(name), file);
  std::vector<FileChange> changes;
  for (auto [old, file] : pairs) {
    if (const auto renamed = by_stem.find(library_stem(file->name));
        old == nullptr && renamed != by_stem.end())
      old = by_stem.extract(renamed).mapped();
    if (old == nullptr || !same_content(*old, *file))
      changes.push_back({file->name, old != nullptr ? std::optional(old->bytes) : std::nullopt, file->bytes});
  }
  for (const auto& [stem, file] : by_stem) changes.push_back({file->name, file->bytes, std::nullopt});
  std::ranges::stable_sort(changes, std::greater(),
                           [](const FileChange& each) { return std::abs(each.growth()); });
  return changes;
}

std::string file_changes_text(const std::vector<FileChange>& files) {
  Words phrases;
  for (const FileChange& file : files)
    phrases.push_back(file.name + " " + (file.growth() == 0 ? "changed" : format_byte_change(file.growth())));
  return listed(phrases);
}

std::vector<Change> changes_between(const CellInRun& before, const CellInRun& after) {
  return list_changes(before, after, true);
}

std::string changes_text(const CellInRun& before, const CellInRun& after) {
  constexpr size_t most = 3;
  const std::vector<Change> changes = list_changes(before, after, false);
  Words parts;
  for (size_t i = 0; i < std::min(changes.size(), most); ++i) parts.push_back(change_text(changes[i]));
  if (changes.size() > most) parts.push_back(fmt::format("and {} more", changes.size() - most));
  return fmt::to_string(fmt::join(parts, "; "));
}

}  // namespace matrix::check
