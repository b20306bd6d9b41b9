#include "package/prune/folder.hpp"

#include <algorithm>
#include <cstring>
#include <map>

#include <fcntl.h>
#include <fmt/ranges.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "core/system/interrupt.hpp"
#include "core/system/mapped_file.hpp"
#include "core/system/parallel.hpp"
#include "core/text/strings.hpp"
#include "package/prune/ownership.hpp"
#include "package/prune/relocation.hpp"

namespace matrix::prune {
namespace {

struct stat status_of(const fs::path& path) {
  struct stat status{};
  if (::lstat(path.c_str(), &status) != 0)
    throw InputError("cannot read {}: {}", path.string(), std::strerror(errno));
  return status;
}

std::map<std::string, std::string> extended_attributes(const fs::path& file) {
  const auto read = [](const auto& call) {
    std::string text(static_cast<size_t>(std::max<ssize_t>(call(nullptr, 0), 0)), '\0');
    if (!text.empty()) text.resize(static_cast<size_t>(std::max<ssize_t>(call(text.data(), text.size()), 0)));
    return text;
  };
  std::map<std::string, std::string> attributes;
  for (const std::string& name :
       split(read([&](char* room, size_t size) { return ::llistxattr(file.c_str(), room, size); }), '\0'))
    attributes[name] =
        read([&](char* room, size_t size) { return ::lgetxattr(file.c_str(), name.c_str(), room, size); });
  return attributes;
}

// Python compiles a module again if its date has changed. Only root may give a file away, and not every file
// system has extended attributes, so those two are kept where they can be.
void copy_attributes(const fs::path& from, const fs::path& to) {
  const struct stat status = status_of(from);
  const bool same_owner = ::lchown(to.c_str(), status.st_uid, status.st_gid) == 0;
  for (const auto& [name, value] : extended_attributes(from))
    ::lsetxattr(to.c_str(), name.c_str(), value.data(), value.size(), 0);
  // The owner must be able to move a folder into place, and to clear it away.
  const mode_t mode = S_ISDIR(status.st_mode) ? status.st_mode | S_IRWXU
                      : same_owner            ? status.st_mode
                                              : status.st_mode & ~static_cast<mode_t>(S_ISUID | S_ISGID);
  if (!S_ISLNK(status.st_mode)) fs::permissions(to, static_cast<fs::perms>(mode & ALLPERMS));
  const std::array times{status.st_mtim, status.st_mtim};
  ::utimensat(AT_FDCWD, to.c_str(), times.data(), AT_SYMLINK_NOFOLLOW);
}

class FolderPruner {
 public:
  FolderPruner(const fs::path& from, const Options& options)
      : typed_(from), from_(fs::canonical(from)), options_(options) {
    walk("");
  }

  PruneReport prune(const fs::path& to, const fs::path& scratch) {
    Relocation relocation = relocate(typed_, files_, options_.prefix);
    const Tree tree(std::move(files_), /*is_image=*/false);
    PrunedTree pruned = tree.prune(options_, scratch, std::move(relocation.texts));
    PruneReport& report = pruned.report;
    for (size_t place = 0; place < tree.files().size(); ++place) {
      const TreeFile& file = tree.files()[place];
      report.bytes_before += file.bytes;
      if (!names_kept(file, options_).empty())
        report.bytes_after += pruned.changes.contains(place) ? pruned.changes.at(place).bytes : file.bytes;
    }
    if (!to.empty()) write(tree.files(), pruned.changes, to);
    for (const fs::path& name : links_) copy_link(name, to, report);
    for (auto name = folders_.rbegin(); name != folders_.rend() && !to.empty(); ++name)
      copy_attributes(from_ / *name / "", to / *name);
    if (!relocation.unchanged.empty()) {
      report.findings.push_back(
          {.kind = "old-prefix",
           .severity = Severity::note,
           .summary = "The original's path is compiled into " + listed(relocation.unchanged, 3),
           .cause = "conda wrote it there, and they may look for their data files in the original",
           .remedy = "Prune with --prefix and the original's path, and move the copy there",
           .files = relocation.unchanged});
    }
    return std::move(report);
  }

 private:
  void walk(const fs::path& folder) {
    folders_.push_back(folder);
    // list_folder() takes a folder that may not be read for an empty one.
    const FileDescriptor readable(from_ / folder, O_RDONLY | O_DIRECTORY);
    for (const fs::path& entry : list_folder(from_ / folder)) {
      throw_if_interrupted();
      const fs::path name = folder / entry.filename();
      if (const struct stat status = status_of(entry); S_ISLNK(status.st_mode)) {
        links_.push_back(name);
      } else if (S_ISDIR(status.st_mode)) {
        walk(name);
      } else if (S_ISREG(status.st_mode)) {
        add_file(name, status);
      } else {
        throw InputError("{} is no file, folder or link", entry.string());
      }
    }
  }

  void add_file(const std::string& name, const struct stat& status) {
    // Two packages' records may be one file, in which the same lines mean other files.
    if (status.st_nlink > 1 && !binary::is_install_record(name)) {
      const auto [first, is_new] = places_.try_emplace({status.st_dev, status.st_ino}, files_.size());
      if (!is_new) return files_[first->second].names.push_back(name);
    }
    const fs::path path = from_ / name;
    TreeFile& file = files_.emplace_back(TreeFile{{name}, static_cast<uint64_t>(status.st_size)});
    if (!matters_to_pruning(name, read_file(path, 4096))) return;
    file.content = mapped_.emplace_back(path).bytes();
    if (!binary::is_binary(file.content)) return;
    file.licence = licences_.nvidias_licence_of(path);
    file.kin =
        fmt::format("{} {} {} {}", status.st_uid, status.st_gid, status.st_mode, extended_attributes(path));
  }

  void write(const std::vector<TreeFile>& files, const std::map<size_t, FileChange>& changes,
             const fs::path& to) const {
    for (const fs::path& name : folders_) fs::create_directory(to / name);
    const auto change_of = [&](size_t place) {
      return changes.contains(place) ? changes.at(place) : FileChange();
    };
    parallel_for(files.size(), [&](size_t place) {
      const std::vector<std::string> names = names_kept(files[place], options_);
      const FileChange change = change_of(place);
      if (names.empty() || change.same_as) return;
      const fs::path copy = to / names.front();
      if (change.text) {
        FileDescriptor(copy, O_WRONLY | O_CREAT | O_EXCL, 0600).write_all(*change.text);
      } else if (change.has_content()) {
        fs::rename(change.file, copy);
      } else {
        fs::copy_file(from_ / names.front(), copy);
      }
      copy_attributes(from_ / names.front(), copy);
    });
    for (size_t place = 0; place < files.size(); ++place) {
      const size_t original = change_of(place).same_as.value_or(place);
      for (const std::string& name : names_kept(files[place], options_)) {
        const std::string first = names_kept(files[original], options_).front();
        if (name != first) fs::create_hard_link(to / first, to / name);
      }
    }
  }

  // A relative link within the folder leads to the pruned file. Any other would lead to an original.
  void copy_link(const fs::path& name, const fs::path& to, PruneReport& report) const {
    const fs::path link = from_ / name;
    fs::path target = fs::read_symlink(link);
    if (std::error_code unknown; fs::is_directory(link, unknown) ||
                                 (fs::is_regular_file(link, unknown) && binary::is_binary_file(link))) {
      const fs::path real = fs::canonical(link);
      if (!is_within(real, from_)) {
        report.files.push_back(
            {.name = name, .treatment = Treatment::not_understood, .reason = "it links out of the folder"});
      } else if (!fs::is_directory(real) && fits_file(options_.left_out, real.lexically_relative(from_))) {
        return;
      } else if (!stays_within(link)) {
        target = real.lexically_relative(link.parent_path());
      }
    }
    if (to.empty()) return;
    fs::create_symlink(target, to / name);
    copy_attributes(link, to / name);
  }

  // Whether the link's own step is relative, and does not pass through the folder's parent.
  bool stays_within(const fs::path& link) const {
    const fs::path step =
        (link.parent_path().lexically_relative(from_) / fs::read_symlink(link)).lexically_normal();
    return step.is_relative() && *step.begin() != "..";
  }

  // Scripts may know it by either path.
  fs::path typed_;
  fs::path from_;
  const Options& options_;
  LicenceFinder licences_;
  std::deque<MappedFile> mapped_;
  std::vector<TreeFile> files_;
  // Of the files with several names.
  std::map<std::pair<dev_t, ino_t>, size_t> places_;
  // Each folder comes before those within it.
  std::vector<fs::path> folders_;
  std::vector<fs::path> links_;
};

}  // namespace

bool is_within(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

PruneReport prune_folder(const fs::path& from, const fs::path& to, const fs::path& scratch,
                         const Options& options) {
  const TemporaryFolder work(scratch);
  return FolderPruner(from, options).prune(to, work.path());
}

}  // namespace matrix::prune
