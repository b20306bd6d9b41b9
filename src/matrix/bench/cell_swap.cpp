#include "matrix/bench/cell_swap.hpp"

#include <ranges>

#include "core/binary/host/host_code.hpp"
#include "core/formats/yaml.hpp"
#include "core/gpu/library_name.hpp"
#include "core/system/assets.hpp"
#include "core/system/mapped_file.hpp"
#include "core/text/strings.hpp"
#include "core/text/version.hpp"

namespace matrix::bench {
namespace {

const std::vector<YamlNode>& version_checks() {
  static const auto checks = read_yaml(asset("data/frameworks.yaml")).at("version_checks").items();
  return checks;
}

// Empty for a file that has gone, as a program's temporary ones do.
binary::HostCode host_code_of(const fs::path& file) {
  try {
    const MappedFile mapped(file);
    binary::HostCode host = binary::read_host_code(binary::ElfFile(mapped.bytes()));
    host.add_file_name(file.filename().string());
    return host;
  } catch (const InputError&) {
    return {};
  }
}

// pip's copies have only the major version in their names.
Version version_of_wheel(const NvidiaLibrary& library, const fs::path& file) {
  const fs::path above = file.parent_path().parent_path().parent_path();
  if (above.filename() != "nvidia" || !library.packages.contains("pip")) return {};
  const std::string& project = library.packages.at("pip").front().names.front();
  const std::string name = replace_all(project.substr(0, project.find("-cu1")), "-", "_");
  std::vector<Version> found;
  for (const fs::path& entry : list_folder(above.parent_path())) {
    const std::string stored = entry.filename();
    if (matches_glob(name + "-*.dist-info", stored) || matches_glob(name + "_cu1?-*.dist-info", stored))
      found.push_back(Version::of(stored.substr(stored.find('-') + 1)));
  }
  return found.size() == 1 ? found[0] : Version();
}

Version version_of_library(const NvidiaLibrary& library, const fs::path& file) {
  const binary::HostCode host = host_code_of(file);
  const auto code = host.vendors.find(library.title);
  Version version = code != host.vendors.end() ? Version::of(code->second.version) : Version();
  for (const Version& other : {version_in_name(file.filename()), version_of_wheel(library, file)}) {
    if (version.parts.size() < 3 && other.parts.size() > version.parts.size()) version = other;
  }
  return version.first(3);
}

}  // namespace

CellSwap::CellSwap(const BuiltCell& cell, const std::vector<fs::path>& own_folders) : cell_(cell) {
  for (const std::string& name : cell.dropped) swaps_.push_back({library_stem(name)});
  // A copy within the project's own package is what it ships.
  std::set<const NvidiaLibrary*> packaged;
  for (const ShippedPath& file : cell.shipped) {
    if (contains(file.name, "/")) packaged.insert(library_of_shared(plain_stem(file.name)));
  }
  for (const fs::path& folder : {cell.library_folder, cell.tools_folder / unshipped_folder}) {
    for (const fs::path& file : list_folder(folder)) {
      const NvidiaLibrary* const library = library_of_shared(file.filename());
      if (library != nullptr && !packaged.contains(library)) add(file);
    }
  }
  // A part that only another version has must not be mixed in.
  for (const workload::Swap& swap : std::vector(swaps_)) {
    const NvidiaLibrary* const library = library_of_shared(swap.stem);
    if (swap.file.empty() || swap.stem != library->shared.front()) continue;
    for (const std::string& part : library->parts) swaps_.push_back({part, swap.major});
  }
  for (const fs::path& folder : own_folders) {
    for (const fs::path& file : list_folder(folder)) {
      const NvidiaLibrary* const library = library_of_shared(file.filename());
      if (library != nullptr && library->opened && !fs::is_symlink(folder_ / file.filename()))
        fs::create_symlink(fs::absolute(file), folder_ / file.filename());
    }
  }
}

void CellSwap::add(const fs::path& file) {
  const std::string name = file.filename();
  if (!own_.emplace(library_stem(name), fs::canonical(file)).second) return;
  fs::create_symlink(fs::canonical(file), folder_ / name);
  swaps_.push_back({library_stem(name), version_in_name(name).first(1).text(), folder_ / name});
}

std::vector<fs::path> CellSwap::readable() const {
  std::set<fs::path> folders = {folder_.path()};
  for (const auto& [stem, file] : own_) folders.insert(file.parent_path());
  return {folders.begin(), folders.end()};
}

std::map<std::string, std::string> CellSwap::variables() const {
  std::map<std::string, std::string> variables;
  for (const YamlNode& check : version_checks()) {
    if (!own_.empty()) variables[check.at("variable").text()] = "1";
  }
  return variables;
}

std::string CellSwap::why_unused(const std::string& axis, const workload::Trace& trace) const {
  const std::string& title = library_named(axis).title;
  for (const fs::path& file : trace.opened) {
    const binary::HostCode host = host_code_of(file);
    const auto code = host.vendors.find(title);
    if (host.part_of.empty() && code != host.vendors.end() &&
        (code->second.has_real_code() || !code->second.version.empty()))
      return fmt::format("{} has {} linked in statically, and such a copy cannot be swapped",
                         file.filename().string(), joined({title, code->second.version}, " "));
  }
  return fmt::format(
      "the program never loaded {} as a shared library, so this axis changes nothing. It does not use it, "
      "has a hidden static copy, or runs in a container or with a cleared environment",
      title);
}

std::string CellSwap::check(const workload::Trace& trace, bool succeeded) {
  opened_.insert(trace.opened.begin(), trace.opened.end());
  hidden_.insert(trace.hidden.begin(), trace.hidden.end());
  std::map<std::string, fs::path> foreign;
  for (const fs::path& file : trace.opened) {
    const std::string stem = plain_stem(file);
    if (library_of_shared(stem) == nullptr) continue;
    const auto own = own_.find(stem);
    if (own == own_.end() || own->second == file) loaded_[stem] = file;
    if (own != own_.end() && !trace.opened.contains(own->second)) foreign[stem] = file;
  }
  if (!foreign.empty()) {
    const auto& [stem, file] = *foreign.begin();
    const NvidiaLibrary& library = *library_of_shared(stem);
    return broken_ = fmt::format(
               "it loaded {} {} ({}), and the cell's {} cannot take the place of another major version",
               library.title, version_of_library(library, file).text(), file.filename().string(),
               version_of_library(library, own_.at(stem)).text());
  }
  if (!cell_.program || !succeeded) return "";
  const auto was_loaded = [&](const std::string& soname) {
    return trace.opened.contains(own_.at(library_stem(soname)));
  };
  for (const auto& [axis, sonames] : cell_.program->swapped) {
    if (std::ranges::none_of(sonames, was_loaded)) return broken_ = why_unused(axis, trace);
  }
  return "";
}

void CellSwap::describe(workload::CellBench& bench) const {
  if (opened_.empty()) return;
  std::map<std::pair<std::string, bool>, std::map<Version, std::set<std::string>, std::greater<>>> copies;
  std::set<std::string> names;
  for (const fs::path& file : opened_) {
    const std::string stem = plain_stem(file);
    const NvidiaLibrary* const library = library_of_shared(stem);
    // The tracer loads CUPTI too.
    if (library == nullptr || stem == "libcupti") continue;
    const bool from_cell = own_.contains(stem) && own_.at(stem) == file;
    const bool is_known = from_cell && library->name == "cudnn" && !cell_.cudnn_version.empty();
    const std::string name = library->name == "cuda" && stem != "libcudart" ? stem.substr(3) : library->name;
    copies[{name, from_cell}]
          [is_known ? Version::of(cell_.cudnn_version) : version_of_library(*library, file)]
              .insert(stem);
    names.insert(file.filename());
  }
  std::vector<LoadedVersion>& loaded = bench.loaded.emplace();
  for (const auto& [copy, by_version] : copies) {
    const size_t first = loaded.size();
    for (const auto& [version, stems] : by_version) {
      // A part that tells less of its version goes with one that tells more.
      if (loaded.size() == first || !Version::of(loaded.back().version).starts_with(version))
        loaded.push_back({copy.first, version.text(), {}, copy.second});
      std::ranges::copy(stems, std::back_inserter(loaded.back().files));
    }
  }
  bench.run.loaded_libraries = {names.begin(), names.end()};
  for (const std::string& name : cell_.dropped) {
    if (hidden_.contains(library_stem(name))) bench.run.absent_libraries.push_back(library_stem(name));
  }
  if (!broken_.empty())
    bench.findings.push_back({.kind = "swap-failed",
                              .severity = Severity::error,
                              .summary = "The cell's libraries are not the ones that ran",
                              .cause = broken_});
  for (const YamlNode& check : version_checks()) {
    if (own_.empty() ||
        std::ranges::count(opened_, fs::path(check.at("file").text()), &fs::path::filename) == 0)
      continue;
    bench.findings.push_back(
        {.kind = "version-check-lifted",
         .severity = Severity::note,
         .summary = fmt::format("{} refuses a library that is older than its own, so it ran with {}=1",
                                check.at("name").text(), check.at("variable").text()),
         .remedy = "Set that too if you ship an older one"});
  }
}

}  // namespace matrix::bench
