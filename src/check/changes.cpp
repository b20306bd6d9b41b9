#include "check/changes.hpp"

#include <set>

#include <fmt/ranges.h>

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

std::vector<Change> list_changes(const Timed& before, const Timed& after, bool every_file) {
  const Provenance& from = before.subject.origin.provenance;
  const Provenance& to = after.subject.origin.provenance;
  ChangeList list;
  list.add("cuDNN", from.cudnn_version, to.cudnn_version);
  list.add("CUDA", from.cuda_version, to.cuda_version);
  if (list.changes.empty()) list.add_packages(from.packages, to.packages);
  if (before.subject.origin.link != after.subject.origin.link) {
    list.add_words("link profile", profile_words(before.subject.origin.link),
                   profile_words(after.subject.origin.link));
  } else {
    list.add_words("link line", link_words(from.link_line), link_words(to.link_line));
  }
  if (every_file || list.changes.empty()) {
    for (const FileChange& file : file_changes(before.subject, after.subject))
      list.changes.push_back(change_of(file));
  }
  if (before.run != nullptr && after.run != nullptr) {
    list.add("driver", before.run->gpu.driver, after.run->gpu.driver);
    list.add("GPU clock limits", clocks_of(before.run->gpu), clocks_of(after.run->gpu));
  }
  list.add("linker", from.linker, to.linker);
  list.add("compiler", from.compiler, to.compiler);
  list.add("backend", before.subject.origin.backend, after.subject.origin.backend);
  list.add("image", from.image, to.image);
  list.add("matrix", before.subject.origin.tool_version, after.subject.origin.tool_version);
  return list.changes;
}

// Older results have no checksum, but other content hardly ever compresses to the same size.
bool same_content(const File& one, const File& other) {
  if (!one.sha256.empty() && !other.sha256.empty()) return one.sha256 == other.sha256;
  return one.bytes == other.bytes && one.deflated_bytes == other.deflated_bytes;
}

std::string axes_that_differ(const Origin& one, const Origin& other) {
  const std::string phrase = axes_phrase(axes_apart(one.axes, other.axes), one.axis_names);
  return phrase.empty() ? one.id : phrase;
}

}  // namespace

std::vector<FileChange> file_changes(const Subject& before, const Subject& after) {
  if (before.files.empty() || after.files.empty()) return {};
  const auto bytes = [](const File* file) {
    return file != nullptr ? std::optional(file->bytes) : std::nullopt;
  };
  std::vector<FileChange> changes;
  for (const auto& [old, file] : pair_files(before, after)) {
    if (old == nullptr || file == nullptr || !same_content(*old, *file))
      changes.push_back({(file != nullptr ? file : old)->name, bytes(old), bytes(file)});
  }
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

std::vector<Change> changes_between(const Timed& before, const Timed& after) {
  return list_changes(before, after, true);
}

std::string changes_text(const Timed& before, const Timed& after) {
  constexpr size_t most = 3;
  const std::vector<Change> changes = list_changes(before, after, false);
  Words parts;
  for (size_t i = 0; i < std::min(changes.size(), most); ++i) parts.push_back(change_text(changes[i]));
  if (changes.size() > most) parts.push_back(fmt::format("and {} more", changes.size() - most));
  return fmt::to_string(fmt::join(parts, "; "));
}

std::string reference_name(const Subject& subject, const Subject& reference) {
  if (!reference.name.empty()) return reference.name;
  return subject.origin.baseline == reference.origin.id ? "the baseline"
                                                        : axes_that_differ(reference.origin, subject.origin);
}

std::string what_differs(const Timed& own, const Timed& reference) {
  const auto& [one, other] = std::tie(own.subject.origin, reference.subject.origin);
  if (reference.subject.name.empty())
    return fmt::format("{} in place of {}", axes_that_differ(one, other), axes_that_differ(other, one));
  const std::string changes = changes_text(reference, own);
  return changes.empty() ? unknown_change : changes;
}

}  // namespace matrix::check
