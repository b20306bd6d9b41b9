#include "package/inspect/findings.hpp"

#include <algorithm>
#include <set>

#include <fmt/ranges.h>

#include "core/gpu/nvidia_libraries.hpp"
#include "core/system/files.hpp"
#include "core/text/units.hpp"
#include "core/text/version.hpp"
#include "package/inspect/copies.hpp"
#include "package/loading/driver_needs.hpp"
#include "package/loading/environments.hpp"
#include "package/loading/loader.hpp"

namespace matrix::package {
namespace {

using Findings = std::vector<Problem>;

Problem describe_copies(const SharedCode& shared) {
  Problem finding{.kind = shared.whole ? "duplicate-copy" : "partial-copy", .bytes = shared.wasted_bytes};
  std::map<std::string, size_t> holders_by_vendor;
  std::set<std::string> sonames;
  bool copies = shared.whole;
  for (const binary::Inventory* file : shared.files) {
    copies |= !file->host.soname.empty() && !sonames.insert(file->host.soname).second;
    finding.files.push_back(file->name);
    for (const auto& [vendor, code] : file->host.vendors) ++holders_by_vendor[vendor];
  }
  finding.summary = fmt::format("{} of GPU code is shipped again: {} {}", format_bytes(shared.wasted_bytes),
                                listed(finding.files), shared.whole ? "hold the same code" : "overlap");
  std::vector<std::string> vendors;
  for (const auto& [vendor, holders] : holders_by_vendor) {
    if (holders > 1) vendors.push_back(vendor);
  }
  if (copies) {
    finding.cause = "One library is there twice: linked into each file, or a symbolic link became a copy.";
    finding.remedy = "Ship one copy, under the name that the loader asks for, and link the rest against it.";
  } else if (shared.among_vendor_files) {
    finding.severity = Severity::note;
    finding.cause = "NVIDIA linked the same code into each of these libraries.";
    finding.remedy = "Only leaving one of them out, or another version, avoids it.";
  } else {
    finding.cause =
        fmt::format("The same static library{} is linked into each, and each took the members it needs.",
                    vendors.empty() ? "" : fmt::format(" ({})", fmt::join(vendors, ", ")));
    finding.remedy = "Link it into one shared library and have the others call that, or link it dynamically.";
  }
  return finding;
}

void find_exports(const binary::Inventory& file, Findings& findings) {
  // What NVIDIA's own files export, no packager can change.
  if (!file.host.part_of.empty()) return;
  std::vector<std::string> exports;
  for (const auto& [vendor, code] : file.host.vendors) {
    // A whole interface of tiny functions is a set of stubs, which load the library on first use.
    constexpr uint64_t whole_interface = 20;
    if (code.exports == 0 || (code.exports >= whole_interface && !code.has_real_code())) continue;
    exports.push_back(
        fmt::format("{} ({})", count_of(code.exports, vendor + " function"), code.example_export));
  }
  if (exports.empty()) return;
  findings.push_back(
      {.kind = "vendor-symbols-exported",
       .summary = fmt::format("{} exports {}", file.name, fmt::join(exports, ", ")),
       .cause = "A static library's symbols keep their visibility when it is linked in. Another copy in the "
                "same process can then get these functions in place of its own, or the reverse.",
       .remedy =
           "Link with -Wl,--exclude-libs,ALL, or with a version script that lists only your own symbols.",
       .files = {file.name}});
}

void find_reach_limit(const binary::Inventory& file, Findings& findings) {
  constexpr uint64_t limit = uint64_t{1} << 31;
  const uint64_t span = file.host.address_span;
  if (span < limit / 100 * 85 || !file.host.part_of.empty()) return;
  findings.push_back(
      {.kind = "near-2gib",
       .summary = fmt::format("{} spans {} of code and data, {}% of 2 GiB", file.name, format_bytes(span),
                              span / (limit / 100)),
       .cause =
           "32-bit relocations reach 2 GiB. Past that, the link fails with \"relocation truncated to fit\".",
       .remedy = "Drop architectures, compress the fatbins, split the library, or link NVIDIA's libraries "
                 "dynamically. A linker script that places .nv_fatbin last also buys room.",
       .files = {file.name},
       .bytes = span - limit / 100 * 85});
}

void find_mixed_versions(const Environment& environment, const std::string& vendor, Findings& findings) {
  std::map<Version, std::vector<std::string>> files_by_version;
  for (const binary::Inventory& file : environment) {
    const auto code = file.host.vendors.find(vendor);
    if (!file.linked() || code == file.host.vendors.end() || code->second.version.empty()) continue;
    // A copy whose symbols are hidden never meets another.
    if (file.host.part_of != vendor && code->second.exports == 0) continue;
    files_by_version[Version::of(code->second.version)].push_back(file.name);
  }
  // A file that tells only "9" agrees with 9.19.0, and sorts before it.
  const auto agrees = [&](const auto& entry) {
    return files_by_version.rbegin()->first.starts_with(entry.first);
  };
  if (std::ranges::all_of(files_by_version, agrees)) return;
  Problem finding{.kind = "mixed-versions",
                  .severity = Severity::error,
                  .cause = "Its parts call each other through interfaces that change with every release.",
                  .remedy = fmt::format("Take every {} file from one package.", vendor),
                  .items = std::vector<std::string>()};
  std::vector<std::string> versions;
  for (const auto& [version, files] : files_by_version) {
    versions.push_back(fmt::format("{} ({})", version.text(), listed(files)));
    finding.items->push_back(version.text());
    finding.files.insert(finding.files.end(), files.begin(), files.end());
  }
  finding.summary = fmt::format("{} is there in several versions: {}", vendor, fmt::join(versions, "; "));
  findings.push_back(std::move(finding));
}

void find_missing_heuristic(const binary::Package& package, Findings& findings) {
  const auto files_of = [&](std::string_view library) {
    std::vector<std::string> names;
    for (const auto& file : package.binaries) {
      const bool named = std::filesystem::path(file.name).filename().string().starts_with(library);
      if (file.linked() && (named || file.host.soname.starts_with(library))) names.push_back(file.name);
    }
    return names;
  };
  const std::vector<std::string> engines = files_of("libcudnn_engines");
  if (engines.empty() || files_of("libcudnn_graph").empty() || !files_of("libcudnn_heuristic").empty())
    return;
  findings.push_back(
      {.kind = "heuristic-missing",
       .summary = "cuDNN's engines are there without libcudnn_heuristic",
       .cause = "cuDNN then takes fallback engines, with no error. With cuDNN 9.14 and 9.19 on Hopper, some "
                "are several times slower and one computes wrong values.",
       .remedy = "Ship libcudnn_heuristic, or check and time your own workload without it on each GPU.",
       .files = engines});
}

// A T4 runs sm_70 cubins, but NVIDIA's libraries pick their assembled kernels by the GPU's model. Those bear
// the generation's name, which tells them from the kernels of whoever linked the library in.
void find_inherited_only(const binary::Inventory& file, Findings& findings) {
  constexpr Arch volta{70};
  constexpr Arch turing{75};
  std::map<Arch, uint64_t> assembled;
  file.for_each_image([&](const binary::ObjectInventory& /*object*/, const binary::CodeImage& image) {
    for (const auto& kernel : image.kernels) {
      if (image.kind == CodeKind::sass &&
          (kernel.name.starts_with("volta_") || kernel.name.starts_with("turing_")))
        ++assembled[image.arch];
    }
  });
  if (assembled[volta] == 0 || assembled[turing] > 0 || (file.linked() && !file.host.part_of.empty())) return;
  std::vector<std::string> vendors;
  for (const auto& [vendor, code] : file.host.vendors) vendors.push_back(vendor);
  findings.push_back(
      {.kind = "no-own-cubins",
       .severity = Severity::error,
       .summary = fmt::format("NVIDIA's static libraries in {} have {} for {} and none for {}", file.name,
                              count_of(assembled[volta], "assembled kernel"), volta.name(), turing.name()),
       .cause = fmt::format(
           "They choose kernels by the GPU's model, so calls fail there although it runs older cubins.{}",
           vendors.empty() ? "" : fmt::format(" The file holds {}.", fmt::join(vendors, ", "))),
       .remedy = fmt::format("Keep {} when pruning the archives.", turing.name()),
       .files = {file.name},
       .subject = turing.name()});
}

void find_undecoded(const binary::Inventory& file, Findings& findings) {
  uint64_t count = 0;
  std::string first;
  file.for_each_image([&](const binary::ObjectInventory& object, const binary::CodeImage& image) {
    if (image.error.empty() || count++ > 0) return;
    first = fmt::format("At offset {} of {}: {}.", image.offset,
                        object.member.empty() ? "the file" : object.member, image.error);
  });
  if (count == 0) return;
  findings.push_back(
      {.kind = "undecoded-code",
       .summary = fmt::format("{}: {} could not be decoded, so kernels may be missing from every count",
                              file.name, count_of(count, "GPU code image")),
       .cause = first,
       .remedy = "Check the file against its source. If it is intact, its format is new to matrix.",
       .files = {file.name}});
}

void find_disagreement(const binary::Inventory& file, Findings& findings) {
  if (file.disagreements.empty()) return;
  findings.push_back(
      {.kind = "elf-readers-disagree",
       .summary = fmt::format("{}: matrix and LIEF read its ELF structure differently", file.name),
       .cause = fmt::format("{}", fmt::join(file.disagreements, " ")),
       .remedy = "Check the file against its source, and any tool that rewrote it. If it is intact, do not "
                 "rely on what matrix says of its sections, exports and libraries.",
       .files = {file.name}});
}

void find_workloads(const binary::Package& package, Findings& findings) {
  std::map<std::string, std::vector<std::string>> files;
  for (const auto& file : package.binaries) {
    if (!file.host.workload.empty()) files[file.host.workload].push_back(file.name);
  }
  for (const auto& [workload, names] : files) {
    findings.push_back(
        {.kind = "pruned-for-workload",
         .summary = fmt::format("{}: {}", listed(names, 3), shortened(workload, 300)),
         .cause = "Other work stops at a stub. Where single cubins were cut, it may instead fail, or "
                  "silently run slower kernels.",
         .remedy = "Check each workload with `matrix prune --verify`, or prune by GPU alone.",
         .files = names});
  }
}

void find_unreadable(const binary::Package& package, Findings& findings) {
  for (const auto& file : package.unreadable) {
    findings.push_back({.kind = "unreadable-file",
                        .severity = Severity::error,
                        .summary = fmt::format(
                            "{} could not be read, so its kernels are missing from every count", file.name),
                        .cause = file.error,
                        .remedy = "Build or fetch it again.",
                        .files = {file.name}});
  }
}

void find_mixed_versions(const Environment& environment, Findings& findings) {
  for (const NvidiaLibrary& library : library_table().libraries) {
    if (!library.version.functions.empty()) find_mixed_versions(environment, library.title, findings);
  }
}

// Only the copies that one process would load count.
void find_mixed_in_processes(const Loader& loader, Findings& findings) {
  Findings mixed;
  for (const Load& load : loader.loads()) {
    Environment process;
    for (const Library* library : load.scope) process.emplace_back(*library->inventory);
    find_mixed_versions(process, mixed);
  }
  if (mixed.empty()) return;
  mixed.front().remedy =
      "Take the other copy's folder out of LD_LIBRARY_PATH, or install that package again.";
  findings.push_back(mixed.front());
}

}  // namespace

Findings find_faults(const binary::Package& package) {
  Findings findings;
  find_unreadable(package, findings);
  for (const auto& file : package.unopened) {
    findings.push_back(
        {.kind = "unopened-file",
         .summary =
             fmt::format("{} was not opened, so any kernels in it are missing from every count", file.name),
         .cause = file.error,
         .remedy = "Unpack it and inspect that, or accept this if it holds no GPU code.",
         .files = {file.name}});
  }
  for (const Environment& environment : environments_of(package)) {
    find_mixed_versions(environment, findings);
  }
  find_missing_heuristic(package, findings);
  find_workloads(package, findings);
  for (const auto& shared : find_shared_code(package.binaries)) findings.push_back(describe_copies(shared));
  for (const auto& file : package.binaries) {
    find_exports(file, findings);
    find_reach_limit(file, findings);
    find_undecoded(file, findings);
    find_disagreement(file, findings);
  }
  std::ranges::stable_sort(findings, std::greater(), &Problem::severity);
  return findings;
}

Findings find_excesses(const check::Subject& subject, const check::Limits& limits) {
  return check::problems_in(
      check::check(subject, {.gpus = limits.gpus, .serves_gpus = true, .size_budget = limits.size_budget}));
}

PackageCheck check_package(const binary::Package& package, const check::Subject& subject,
                           const check::Limits& limits, const Context& context) {
  const Machine* const machine = context.machine;
  // An installation is judged package by package, by the files that would be loaded.
  const bool by_package = machine != nullptr && !subject.cpu_only;
  Findings findings =
      find_excesses(subject, by_package ? check::Limits{.size_budget = limits.size_budget} : limits);
  for (Problem& finding : findings) {
    if (finding.kind != "over-budget") continue;
    finding.remedy =
        fmt::format("Run `matrix prune {} --size-budget {}{} --out pruned/`, which drops no GPU unasked.",
                    fs::exists(package.name) ? shell_quote(package.name) : "FILE",
                    budget_spelling(limits.size_budget.value()),
                    limits.driver ? " --driver " + limits.driver->text() : "");
  }
  const auto add = [&](Findings more) { std::ranges::move(more, std::back_inserter(findings)); };
  const Loader loader(package, context);
  LoadFindings loading;
  PackageCheck checked;
  if (machine != nullptr) {
    if (!machine->no_gpu_reason.empty())
      findings.push_back(
          {.kind = "no-gpu",
           .severity = Severity::error,
           .summary = machine->no_gpu_reason,
           .cause = "The driver is not installed or not loaded, or this container was given no GPU.",
           .remedy =
               "Make nvidia-smi work first. To judge for another machine, name its --gpu and --driver."});
    find_unreadable(package, findings);
    check_here(loader, limits, loading);
    find_mixed_in_processes(loader, findings);
    checked.loaded = loaded_libraries(loader);
  } else {
    add(find_faults(package));
    if (limits.driver) add(find_driver_faults(package, subject, limits.gpus, *limits.driver));
    for (const auto& file : package.binaries) {
      if (std::ranges::count(limits.gpus, Arch{75}) > 0) find_inherited_only(file, findings);
    }
  }
  const check::Subject nothing;
  add(find_retired_gpus(package, machine != nullptr ? nothing : subject, limits.gpus, limits.driver));
  check_missing_libraries(loader, loading);
  check_symbols(loader, loading);
  check_bundling(loader, loading);
  check_system(loader, limits.gpus, loading);
  check_compilers(loader, limits.gpus, limits.driver, loading);
  add(std::move(loading.found));
  std::ranges::stable_sort(findings, std::greater(), &Problem::severity);
  std::tie(checked.findings, checked.unchecked) =
      std::pair(std::move(findings), std::move(loading.unchecked));
  return checked;
}

Findings find_faults(const std::vector<ShippedPath>& shipped) {
  binary::Package package;
  for (const auto& path : shipped) {
    if (!binary::is_binary_file(path.file)) continue;
    package.binaries.push_back(binary::read_inventory(path.file, binary::Depth::survey));
    package.binaries.back().name = path.name;
  }
  return find_faults(package);
}

}  // namespace matrix::package
