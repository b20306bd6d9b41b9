#include "package/stubs/workload.hpp"

#include <algorithm>
#include <charconv>

#include "core/formats/json.hpp"
#include "core/text/strings.hpp"

namespace matrix::stubs {
namespace {

constexpr FileFormat workload_format{"a workload record", 1, "commands"};

std::map<std::string, std::string> hashes_in(const Workload& workload) {
  std::map<std::string, std::string> hashes;
  for (const TracedFile& file : workload.files) hashes[file.name] = file.sha256;
  return hashes;
}

}  // namespace

void Workload::add(const Workload& other) {
  if (commands.empty()) {
    *this = other;
    return;
  }
  // A library that only one of the two knows may have been called by the other's commands.
  const auto find_in = [](const Workload& workload, const TracedFile& file) {
    const auto found = std::ranges::find(workload.files, file.sha256, &TracedFile::sha256);
    return found == workload.files.end() ? nullptr : &*found;
  };
  std::vector<TracedFile> merged = files;
  for (TracedFile& file : merged) {
    const TracedFile* const twin = find_in(other, file);
    if (twin != nullptr) file.use = std::max(file.use, twin->use);
  }
  std::ranges::copy_if(other.files, std::back_inserter(merged),
                       [&](const TracedFile& file) { return find_in(*this, file) == nullptr; });
  const std::map<std::string, std::string> theirs = hashes_in(other);
  for (const TracedFile& file : files) {
    if (const auto twin = theirs.find(file.name); twin != theirs.end() && twin->second != file.sha256)
      throw InputError("{} has changed between the commands of the workload; record them all again",
                       file.name);
  }
  std::erase_if(merged, [&](const TracedFile& file) {
    return file.use != Use::called && (find_in(*this, file) == nullptr || find_in(other, file) == nullptr);
  });
  files = std::move(merged);
  for (const TracedCommand& command : other.commands) {
    const auto same = std::ranges::find_if(commands, [&](const TracedCommand& each) {
      return each.command == command.command && each.gpu == command.gpu;
    });
    if (same == commands.end()) {
      commands.push_back(command);
      continue;
    }
    std::set<std::string> cubins(same->cubins.begin(), same->cubins.end());
    cubins.insert(command.cubins.begin(), command.cubins.end());
    same->cubins.assign(cubins.begin(), cubins.end());
  }
}

void Workload::require_match(const std::map<std::string, std::string>& hashes) const {
  std::set<std::string> present;
  std::set<fs::path> names;
  for (const auto& [name, hash] : hashes) {
    present.insert(hash);
    names.insert(fs::path(name).filename());
  }
  std::vector<std::string> changed;
  std::vector<std::string> missing;
  for (const TracedFile& file : files) {
    if (present.contains(file.sha256)) continue;
    const fs::path name = fs::path(file.name).filename();
    // Two packages may each have a file of that name, and the input only one of the packages.
    const bool explained = std::ranges::any_of(files, [&](const TracedFile& other) {
      return present.contains(other.sha256) && fs::path(other.name).filename() == name;
    });
    if (names.contains(name) && !explained) {
      changed.push_back(file.name);
    } else if (file.use != Use::unopened) {
      missing.push_back(file.name);
    }
  }
  if (changed.empty() && missing.empty()) return;
  throw InputError("the workload was recorded on other files: the input {}. Record it again on these files",
                   joined({changed.empty() ? "" : "has another " + listed(changed, 3),
                           missing.empty() ? "" : "lacks " + listed(missing, 3)},
                          ", and "));
}

std::map<Arch, std::set<uint64_t>> Workload::loaded_cubins() const {
  std::map<Arch, std::set<uint64_t>> loaded;
  for (const TracedCommand& command : commands) {
    std::set<uint64_t>& cubins = loaded[parse_arch(command.gpu)];
    for (const std::string& text : command.cubins) {
      uint64_t hash = 0;
      const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), hash, 16);
      if (error != std::errc() || end != text.data() + text.size())
        throw InputError("'{}' is not the hash of a cubin", shortened(text, 40));
      cubins.insert(hash);
    }
  }
  return loaded;
}

std::string Workload::description(const std::string& verb) const {
  std::vector<std::string> parts;
  for (const TracedCommand& command : commands)
    parts.push_back(joined({"`" + command.command + "`", verb, "on", command.gpu}, " "));
  return listed(parts, parts.size());
}

Workload read_workload(const fs::path& file) {
  auto workload = parse_json_file<Workload>(read_file(file), file.string(), workload_format);
  naming_errors(file.string(), [&] {
    if (workload.loaded_cubins().empty() ||
        std::ranges::count(workload.files, Use::called, &TracedFile::use) == 0)
      throw InputError("the record has no command, or no file that was called");
  });
  return workload;
}

void write_workload(const fs::path& file, const Workload& workload) {
  write_json(file, as_json(workload));
}

}  // namespace matrix::stubs
