#include "package/prune/folder.hpp"

#include <algorithm>
#include <map>

#include <fcntl.h>
#include <sys/stat.h>

#include "core/system/interrupt.hpp"
#include "package/prune/ownership.hpp"
#include "package/prune/wheel_pruner.hpp"

namespace matrix::prune {
namespace {

class FolderPruner {
 public:
  FolderPruner(const Options& options, fs::path scratch) : options_(options), scratch_(std::move(scratch)) {}

  PruneReport report() const {
    PruneReport report = tally_.report(options_);
    std::tie(report.bytes_before, report.bytes_after) = std::pair(bytes_before_, bytes_after_);
    return report;
  }

  // These write `to` and give its size, or give nothing if the file stays as it is. One that is left out has
  // 0.
  std::optional<uint64_t> prune_linked(const fs::path& from, const std::string& name, const fs::path& to) {
    const MappedFile original(from);
    LinkedFile file(original.bytes(), name, licences_.nvidias_licence_of(from));
    const LinkedFilePlan plan = file.plan(options_);
    tally_.add(file, plan);
    if (!plan.rewritten && plan.report.treatment != Treatment::left_out) return std::nullopt;
    if (plan.rewritten && !to.empty()) {
      file.write(plan, to);
      fs::permissions(to, fs::status(from).permissions());
    }
    return plan.report.bytes_after;
  }

  std::optional<uint64_t> prune_wheel(const fs::path& from, const std::string& name, const fs::path& to) {
    WheelPruner pruner(from, name + "/", scratch_);
    const PrunedWheel pruned = pruner.prune(options_);
    tally_.add(pruned.tally);
    if (!pruned.tally.changes_anything()) return std::nullopt;
    // Only writing it tells its size.
    const TemporaryFolder work(scratch_);
    const fs::path file = to.empty() ? work / "wheel" : to;
    pruned.draft.write(file);
    return fs::file_size(file);
  }

  std::optional<uint64_t> prune_file(const fs::path& from, const std::string& name, const fs::path& to) {
    if (wheel::is_wheel(from) && !fits_file(options_.left_out, name)) return prune_wheel(from, name, to);
    const std::string start = read_file(from, 4096);
    auto file = unlinked_member(name, fs::file_size(from), binary::is_binary(start), options_);
    if (!file) return std::nullopt;
    try {
      if (file->treatment != Treatment::left_out && is_linked_elf(start)) return prune_linked(from, name, to);
    } catch (const InputError& error) {
      file->reason = error.what();
    }
    tally_.add(*file);
    return file->treatment == Treatment::left_out ? std::optional<uint64_t>(0) : std::nullopt;
  }

  void copy_file(const fs::path& from, const std::string& name, const fs::path& to) {
    const std::optional<uint64_t> after = prune_file(from, name, to);
    bytes_before_ += fs::file_size(from);
    bytes_after_ += after.value_or(fs::file_size(from));
    if (!after && !to.empty()) fs::copy_file(from, to);
  }

  void copy_folder(const fs::path& from, const fs::path& name, const fs::path& to) {
    if (!to.empty()) fs::create_directory(to);
    // list_folder() takes a folder that may not be read for an empty one.
    const FileDescriptor readable(from, O_RDONLY | O_DIRECTORY);
    for (const fs::path& entry : list_folder(from)) {
      throw_if_interrupted();
      const fs::path target = to.empty() ? to : to / entry.filename();
      if (fs::is_symlink(entry)) {
        if (!to.empty()) fs::copy_symlink(entry, target);
        if (fs::is_directory(entry) || (fs::is_regular_file(entry) && binary::is_binary_file(entry)))
          links_.emplace_back(name / entry.filename(), fs::canonical(entry));
      } else if (fs::is_directory(entry)) {
        copy_folder(entry, name / entry.filename(), target);
      } else if (!fs::is_regular_file(entry)) {
        throw InputError("{} is no file, folder or link", entry.string());
      } else if (const fs::path* const first = earlier_hard_link(entry, target); first == nullptr) {
        copy_file(entry, name / entry.filename(), target);
      } else if (fs::exists(*first)) {
        fs::create_hard_link(*first, target);
      }
    }
    // The owner must be able to move it into place, and to clear it away.
    if (!to.empty()) fs::permissions(to, fs::status(from).permissions() | fs::perms::owner_all);
  }

  // A relative link within the folder leads to the pruned file. Any other would lead to an original.
  void mend_links(const fs::path& from, const fs::path& to) {
    for (const auto& [name, real] : links_) {
      if (!is_within(real, from)) {
        tally_.add(
            {.name = name, .treatment = Treatment::not_understood, .reason = "it links out of the folder"});
      } else if (const fs::path copy = to / real.lexically_relative(from);
                 !to.empty() && (!fs::exists(to / name) || !fs::equivalent(to / name, copy))) {
        fs::remove(to / name);
        if (fs::exists(copy))
          fs::create_symlink(real.lexically_relative((from / name).parent_path()), to / name);
      }
    }
  }

 private:
  // Where another name of this file went; null for the first name.
  const fs::path* earlier_hard_link(const fs::path& file, const fs::path& target) {
    struct stat status{};
    if (::stat(file.c_str(), &status) != 0 || status.st_nlink < 2) return nullptr;
    const auto [place, is_new] = written_.try_emplace({status.st_dev, status.st_ino}, target);
    return is_new ? nullptr : &place->second;
  }

  const Options& options_;
  Tally tally_;
  LicenceFinder licences_;
  uint64_t bytes_before_ = 0;
  uint64_t bytes_after_ = 0;
  fs::path scratch_;
  std::map<std::pair<dev_t, ino_t>, fs::path> written_;
  // Each link to a binary or a folder, and where it ends.
  std::vector<std::pair<fs::path, fs::path>> links_;
};

}  // namespace

bool is_within(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

PruneReport prune_folder(const fs::path& from, const fs::path& to, const fs::path& scratch,
                         const Options& options) {
  FolderPruner pruner(options, scratch);
  pruner.copy_folder(from, "", to);
  pruner.mend_links(fs::canonical(from), to);
  return pruner.report();
}

}  // namespace matrix::prune
