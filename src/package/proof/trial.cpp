#include "package/proof/trial.hpp"

#include <spdlog/spdlog.h>

#include "core/binary/host/elf.hpp"
#include "core/system/mapped_file.hpp"
#include "core/text/strings.hpp"
#include "package/prune/ownership.hpp"
#include "package/prune/tree.hpp"
#include "package/wheel/wheel.hpp"
#include "workload/program/call_watch.hpp"
#include "workload/program/gpus.hpp"

namespace matrix::package {
namespace {

using NamedFiles = std::map<std::string, fs::path>;

// Under the names that pruning gives them. Wheels are unpacked into `scratch`.
NamedFiles elf_files_of(const fs::path& input, const std::string& lone_name, const fs::path& scratch) {
  NamedFiles files;
  const auto add = [&](const fs::path& file, const std::string& name, const std::string& prefix) {
    if (binary::is_elf_file(file)) files[name] = fs::canonical(file);
    if (!wheel::is_wheel(file)) return;
    for (const auto& [member, unpacked] : wheel::Wheel(file).unpack(scratch / prefix)) {
      if (binary::is_elf_file(unpacked)) files[prefix + member] = unpacked;
    }
  };
  if (!fs::is_directory(input)) {
    add(input, lone_name, "");
    return files;
  }
  for (const fs::path& file : list_files_below(input)) {
    const std::string name = file.lexically_relative(input);
    add(file, name, name + "/");
  }
  return files;
}

bool same_bytes(const fs::path& one, const fs::path& other) {
  std::error_code gone;
  return fs::file_size(one, gone) == fs::file_size(other) &&
         (fs::equivalent(one, other) || MappedFile(one).bytes() == MappedFile(other).bytes());
}

// A library finds its neighbours from $ORIGIN, so each replacement is put at its original's path below
// `root`, among links to all else that lies along that path.
workload::Replacements place_among_neighbours(const workload::Replacements& replacements,
                                              const fs::path& root) {
  workload::Replacements placed;
  std::set<fs::path> folders;
  for (const auto& [original, replacement] : replacements) {
    if (placed[original] = replacement; replacement.empty()) continue;
    const fs::path& copy = placed[original] = root / original.relative_path();
    fs::create_directories(copy.parent_path());
    std::error_code other_disk;
    fs::create_hard_link(replacement, copy, other_disk);
    if (other_disk) fs::copy_file(replacement, copy);
    for (fs::path folder = original; folder.has_relative_path();)
      folders.insert(folder = folder.parent_path());
  }
  for (const fs::path& folder : folders) {
    for (const fs::path& entry : list_folder(folder)) {
      if (const fs::path link = root / entry.relative_path(); !fs::exists(fs::symlink_status(link)))
        fs::create_symlink(entry, link);
    }
  }
  return placed;
}

check::Check check_loading(const workload::Replacements& replacements,
                           const workload::ProgramBench& unchanged, const workload::ProgramBench& pruned) {
  using check::Outcome;
  std::vector<std::string> changed;
  std::vector<std::string> absent;
  for (const auto& [original, replacement] : replacements) {
    // The first run may have loaded more, as when it filled a cache.
    const auto loads = [&](const workload::ProgramRun& run) { return run.trace.opened.contains(original); };
    const bool always = std::ranges::all_of(unchanged.runs, loads);
    for (const workload::ProgramRun& run : pruned.runs) {
      if (run.trace.opened.contains(original))
        return proof_check(Gate::required, "files", Outcome::not_known,
                           original.string() + " was loaded in place of its pruned copy");
      if (always && run.failure.empty() && !replacement.empty() && !run.trace.opened.contains(replacement))
        return proof_check(Gate::required, "files", Outcome::not_known,
                           "a run did not load the pruned " + original.filename().string());
    }
    if (std::ranges::any_of(unchanged.runs, loads))
      (replacement.empty() ? absent : changed).push_back(original.filename());
  }
  if (changed.empty() && absent.empty())
    return proof_check(Gate::required, "files", Outcome::not_known,
                       "the command loads no file that pruning changed");
  if (!absent.empty())
    return proof_check(Gate::required, "files", Outcome::over,
                       "it loads what the pruned copy lacks: " + listed(absent));
  return proof_check(Gate::required, "files", Outcome::within, "it loads the pruned " + listed(changed));
}

}  // namespace

stubs::TracedCommand traced_command(const std::vector<std::string>& command, const Gpu& gpu,
                                    const workload::Trace& trace) {
  if (!trace.problem.empty()) throw EnvironmentError("--workload needs a trace, but {}", trace.problem);
  const std::optional<Arch> arch = architecture_named(gpu.sm);
  if (!arch || trace.cubins.empty())
    throw EnvironmentError("--workload: the GPU or its cubins are not known");
  stubs::TracedCommand traced{without_credentials(shell_join(command)), arch->name()};
  for (const uint64_t cubin : trace.cubins) traced.cubins.push_back(fmt::format("{:016x}", cubin));
  return traced;
}

ProgramTrial::ProgramTrial(const fs::path& input, const std::vector<std::string>& command, bool records)
    : input_(input), command_{.arguments = command} {
  const fs::path unpacked = fs::canonical(work_.path()) / "original";
  originals_ = elf_files_of(input, input.filename(), unpacked);
  if (const workload::FoundGpus found = workload::find_gpus(); !found.devices.empty())
    gpu_ = found.devices.front().gpu;
  if (records) read_libraries();
  discover();
  if (loaded_.empty() && wheel::is_wheel(input)) {
    spdlog::info("It does not load this wheel from an installation, so the wheel goes on PYTHONPATH");
    const auto others = environment_variable("PYTHONPATH");
    command_.environment["PYTHONPATH"] = unpacked.string() + (others ? ":" + *others : "");
    discover();
  }
  if (!first_.failure.empty()) throw InputError("with the original, the command {}", first_.failure);
  if (loaded_.empty())
    throw InputError("the command loads nothing of {}, nor a copy of it, so it can prove nothing",
                     input.string());
}

void ProgramTrial::read_libraries() {
  prune::LicenceFinder licences;
  for (const auto& [name, file] : originals_) {
    const binary::Bytes bytes = mapped_.emplace_back(file).bytes();
    if (auto library = stubs::read_library(name, bytes, !licences.nvidias_licence_of(file).empty()))
      libraries_.push_back(std::move(*library));
  }
  const auto marks = [&](const fs::path& file) {
    return prune::marks_environment(file.lexically_relative(input_));
  };
  recording_.emplace(libraries_,
                     fs::is_directory(input_) && std::ranges::any_of(list_files_below(input_), marks));
}

void ProgramTrial::discover() {
  spdlog::info("Tracing {}", without_credentials(shell_join(command_.arguments)));
  Command command = command_;
  std::optional<workload::CallWatch> watch;
  if (recording_) watch.emplace(command, recording_->watched_sizes()).empty_caches(command);
  first_ = workload::run_program(command, {});
  if (watch) never_called_ = watch->never_called();
  for (const fs::path& opened : first_.trace.opened) {
    for (const auto& [name, file] : originals_) {
      if (same_bytes(opened, file)) loaded_.emplace(opened, name);
    }
  }
}

stubs::Workload ProgramTrial::workload() const {
  std::map<std::string, stubs::Use> seen;
  for (const auto& [file, name] : loaded_)
    seen[name] = std::max(seen[name], never_called_.contains(file) ? stubs::Use::loaded : stubs::Use::called);
  std::deque<MappedFile> mapped;
  std::vector<stubs::Library> others;
  for (const fs::path& file : first_.trace.opened) {
    if (std::error_code gone; loaded_.contains(file) || !fs::is_regular_file(file, gone)) continue;
    if (auto library = stubs::read_library(file, mapped.emplace_back(file).bytes(), /*licensed=*/false))
      others.push_back(std::move(*library));
  }
  return recording_.value().workload(traced_command(command_.arguments, gpu_, first_.trace), seen, others);
}

Proof ProgramTrial::prove(const fs::path& pruned, const workload::BenchOptions& options,
                          double max_slowdown) const {
  const TemporaryFolder work(fs::canonical(work_.path()));
  const NamedFiles copies = elf_files_of(pruned, input_.filename(), work / "pruned");
  ProofSide before;
  ProofSide after;
  workload::Replacements replacements;
  for (const auto& [file, name] : loaded_) {
    before.files.push_back({.name = name, .file = file});
    const auto copy = copies.find(name);
    if (copy != copies.end()) after.files.push_back({.name = name, .file = copy->second});
    if (copy == copies.end() || !same_bytes(file, copy->second))
      replacements[file] = copy == copies.end() ? fs::path() : copy->second;
  }
  replacements = place_among_neighbours(replacements, work / "root");
  auto benches = workload::bench_program(command_, {{}, replacements}, gpu_, options);
  before.bench = std::move(benches[0]);
  after.bench = std::move(benches[1]);
  Proof proof =
      judge_proof(before, after, check_loading(replacements, before.bench, after.bench), max_slowdown);
  proof.command = without_credentials(shell_join(command_.arguments));
  return proof;
}

}  // namespace matrix::package
