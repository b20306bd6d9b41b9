#include "package/prune/prune.hpp"

#include <algorithm>
#include <map>

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>

#include "core/formats/package_reader.hpp"
#include "core/system/interrupt.hpp"
#include "core/system/mapped_file.hpp"
#include "package/prune/findings.hpp"
#include "package/prune/linked_file.hpp"
#include "package/prune/self_check.hpp"

namespace matrix::prune {
namespace {

bool is_within(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

// In each function an empty `to` means a dry run.
class Pruner {
 public:
  Pruner(const Options& options, const UnpackedWheels& unpacked, PruneReport& report, fs::path scratch)
      : options_(options), unpacked_(unpacked), report_(report), scratch_(std::move(scratch)) {}

  // Writes `to` unless the file stays as it is or is left out. A damaged file is an InputError.
  PrunedFile prune_linked(const fs::path& from, const std::string& name, const fs::path& to) {
    const MappedFile original(from);
    const LinkedFilePlan plan = plan_linked_file(original.bytes(), name, options_);
    if (!plan.rewritten || to.empty()) return plan.report;
    spdlog::debug("Writing {}", name);
    {
      const FileDescriptor output(to, O_WRONLY | O_CREAT | O_EXCL);
      for (const Bytes piece : plan.rewritten->pieces()) {
        throw_if_interrupted();
        output.write_all(piece);
      }
    }
    const auto faults = faults_of_pruned(original.bytes(), plan.fatbins, MappedFile(to).bytes(), options_);
    if (!faults.empty()) {
      throw EnvironmentError("{}: the pruned file fails its check, so nothing was written. {}", name,
                             faults.front());
    }
    fs::permissions(to, fs::status(from).permissions());
    return plan.report;
  }

  // The same for any file of a folder or a wheel, where what is damaged stays as it is.
  PrunedFile prune_member(const fs::path& from, const std::string& name, const fs::path& to) {
    const uint64_t bytes = fs::file_size(from);
    PrunedFile file{.name = name, .bytes_before = bytes, .bytes_after = bytes};
    const std::string start = read_file(from, 4096);
    if (!binary::is_binary(start) && !is_package(from)) return file;
    try {
      if (!is_linked_elf(start)) throw InputError("it is no 64-bit ELF shared library or program");
      file = prune_linked(from, name, to);
    } catch (const InputError& error) {
      file.treatment = Treatment::not_understood;
      file.reason = error.what();
    }
    report_.files.push_back(file);
    return file;
  }

  // Writes `to` only if something changed, and returns the new size then.
  std::optional<uint64_t> prune_wheel(const fs::path& from, const std::string& prefix, const fs::path& to) {
    const TemporaryFolder work(scratch_);
    std::vector<WheelMember> kept;
    bool changed = false;
    const bool lent = unpacked_.contains(from);
    for (WheelMember& member : lent ? std::vector(unpacked_.at(from)) : unpack_wheel(from, work / "files")) {
      const fs::path pruned = work / std::to_string(kept.size());
      const Treatment treatment = member.file.empty()
                                      ? Treatment::unchanged
                                      : prune_member(member.file, prefix + member.name, pruned).treatment;
      changed = changed || treatment == Treatment::pruned || treatment == Treatment::left_out;
      if (treatment == Treatment::pruned && !lent) fs::remove(member.file);
      if (treatment == Treatment::pruned) member.file = pruned;
      if (treatment != Treatment::left_out) kept.push_back(std::move(member));
    }
    if (!changed) return std::nullopt;
    // Only compressing it tells its size.
    const fs::path wheel = to.empty() ? work / "wheel" : to;
    write_wheel(kept, wheel);
    return fs::file_size(wheel);
  }

  void prune_file(const fs::path& from, const std::string& name, const fs::path& to, bool alone) {
    const uint64_t bytes = fs::file_size(from);
    PrunedFile file{.bytes_after = bytes};
    if (is_wheel(from)) {
      if (const auto after = prune_wheel(from, alone ? "" : name + "/", to))
        file = {.treatment = Treatment::pruned, .bytes_after = *after};
    } else if (alone) {
      file = report_.files.emplace_back(
          naming_errors(from.string(), [&] { return prune_linked(from, name, to); }));
    } else {
      file = prune_member(from, name, to);
    }
    report_.bytes_before += bytes;
    report_.bytes_after += file.bytes_after;
    if (!to.empty() && file.treatment != Treatment::pruned && file.treatment != Treatment::left_out)
      fs::copy_file(from, to);
  }

  void prune_folder(const fs::path& from, const fs::path& name, const fs::path& to) {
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
        prune_folder(entry, name / entry.filename(), target);
      } else if (!fs::is_regular_file(entry)) {
        throw InputError("{} is no file, folder or link", entry.string());
      } else if (const fs::path* const first = earlier_hard_link(entry, target); first == nullptr) {
        prune_file(entry, name / entry.filename(), target, false);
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
        report_.files.push_back(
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
  const UnpackedWheels& unpacked_;
  PruneReport& report_;
  fs::path scratch_;
  std::map<std::pair<dev_t, ino_t>, fs::path> written_;
  // Each link to a binary or a folder, and where it ends.
  std::vector<std::pair<fs::path, fs::path>> links_;
};

void require_prunable(const fs::path& input) {
  if (fs::is_directory(input) || is_wheel(input)) return;
  const MappedFile file(input);
  if (!naming_errors(input.string(), [&] { return is_linked_elf(file.bytes()); })) {
    throw InputError("{}: not a 64-bit ELF shared library or program, a wheel or a folder{}", input.string(),
                     binary::is_binary(file.bytes()) ? "; nvprune takes archives and objects" : "");
  }
}

}  // namespace

fs::path output_path(const fs::path& input, const fs::path& out) {
  require_prunable(input);
  const bool folder = fs::is_directory(input);
  const fs::path named =
      !folder && (fs::is_directory(out) || !out.has_filename()) ? out / input.filename() : out;
  fs::path path = fs::weakly_canonical(fs::absolute(named));
  if (!path.has_filename()) path = path.parent_path();
  if (is_within(path, fs::canonical(input)) || (fs::exists(path) && fs::equivalent(path, input)))
    throw InputError("--out: {} is the input, or within it; the input is never changed", named.string());
  if (fs::exists(path) &&
      (folder ? !fs::is_directory(path) || !fs::is_empty(path) : !fs::is_regular_file(path)))
    throw InputError("--out: {} exists, and is not {}", named.string(),
                     folder ? "an empty folder" : "a file");
  if (is_wheel(input) && path.extension() != ".whl")
    throw InputError("--out: {} is neither a folder nor a wheel's name; end a new folder with /",
                     named.string());
  return path;
}

PruneReport prune(const fs::path& input, const fs::path& out, const Options& options,
                  const UnpackedWheels& unpacked) {
  require_prunable(input);
  const fs::path target = out.empty() ? out : output_path(input, out);
  PruneReport report{.input = input};
  for (const Arch gpu : options.gpus) report.gpus.push_back(gpu.name());
  const TemporaryFolder work(out.empty() ? fs::temp_directory_path() : target.parent_path());
  const fs::path partial = out.empty() ? out : work / "output";
  Pruner pruner(options, unpacked, report, work.path());
  if (fs::is_directory(input)) {
    pruner.prune_folder(input, "", partial);
    pruner.mend_links(fs::canonical(input), partial);
  } else {
    pruner.prune_file(input, input.filename(), partial, true);
  }
  report.findings = findings_of(report.files, options);
  if (!out.empty()) {
    fs::rename(partial, target);
    report.out = target;
  }
  return report;
}

}  // namespace matrix::prune
