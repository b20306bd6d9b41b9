#include "matrix/bench/replay.hpp"

#include <fmt/ranges.h>

#include "core/gpu/library_name.hpp"
#include "core/gpu/nvidia_libraries.hpp"
#include "core/system/hash.hpp"
#include "core/text/units.hpp"
#include "workload/logs/imported_suite.hpp"

namespace matrix::bench {
namespace {

// A program of dynamic shapes has thousands. The most frequent are taken.
constexpr size_t most_calls = 1000;

// The payload, beside the program's own copy of each library that it needs.
BuiltCell replaying_cell(const BuiltCell& cell, const std::map<std::string, fs::path>& loaded,
                         const fs::path& folder) {
  BuiltCell replaying{
      .id = cell.id, .library_folder = folder, .tools_folder = cell.tools_folder, .dropped = cell.dropped};
  std::map<std::string, fs::path> files;
  std::map<const NvidiaLibrary*, std::string> sonames;
  for (const fs::path& file : list_folder(cell.tools_folder / replay_folder)) {
    const std::string name = file.filename();
    files[name] = file;
    const NvidiaLibrary* const library = library_of_shared(name);
    if (library == nullptr) replaying.shipped.push_back({name, "payload", file});
    if (library != nullptr && library_stem(name) == library->shared.front()) sonames[library] = name;
  }
  for (const auto& [library, soname] : sonames) {
    const auto own = loaded.find(library_stem(soname));
    if (own == loaded.end() || library->name == "cuda") continue;
    const fs::path beside =
        fs::exists(cell.library_folder / soname) ? cell.library_folder : own->second.parent_path();
    if (std::error_code absent; !fs::equivalent(beside / soname, own->second, absent))
      throw EnvironmentError("the replay needs {}, and the program has {}", soname,
                             own->second.filename().string());
    std::erase_if(files, [&](const auto& file) { return library->has_shared(file.first); });
    for (const fs::path& file : list_folder(beside)) {
      if (library->has_shared(file.filename())) files[file.filename()] = file;
    }
  }
  for (const auto& [name, file] : files) {
    if (std::ranges::count(cell.dropped, library_stem(name), library_stem) == 0 && fs::exists(file))
      fs::create_symlink(fs::canonical(file), folder / name);
  }
  return replaying;
}

}  // namespace

Suite replay_calls(const logs::ImportedLog& log, const BuiltCell& cell,
                   const std::map<std::string, fs::path>& loaded, const workload::GpuDevice& device,
                   ProgramProfile& profile) {
  Suite suite = logs::suite_from_log(log, "calls").suite;
  std::ranges::stable_sort(suite.cases, std::greater(), &Case::weight);
  suite.cases.resize(std::min(suite.cases.size(), most_calls));
  profile.not_checked = suite.cases.empty() ? "it made no call to cuDNN or cuBLAS that can be replayed"
                                            : cell.program.value().cannot_replay;
  if (!profile.not_checked.empty()) return suite;
  const TemporaryFolder folder;
  workload::CellBench replayed;
  try {
    replayed = bench_suite({replaying_cell(cell, loaded, folder.path())}, suite, HostBackend(), device,
                           {.processes = 0, .extra_processes = 0, .startup = false})
                   .at(0);
  } catch (const EnvironmentError& error) {
    replayed.run.not_run_reason = error.what();
  }
  profile.not_checked = replayed.run.not_run_reason;
  for (size_t i = 0; i < replayed.run.cases.size(); ++i) {
    const Case& work = suite.cases[i];
    const std::string problem = fmt::format("{} {}", logs::problem_key(work), work.epilogue.fused());
    profile.calls.push_back(
        {.problem = sha256(problem).substr(0, 12), .replay = std::move(replayed.run.cases[i])});
  }
  return suite;
}

void weigh_calls(const CaseResult& gpu_time, ProgramProfile& profile) {
  if (!profile.not_checked.empty()) return;
  struct Times {
    double in_program = 0;
    double in_calls = 0;
    double in_checked_calls = 0;
  };
  std::map<std::string_view, Times> kernels;
  for (const KernelTime& kernel : gpu_time.kernels) kernels[kernel.name].in_program += kernel.microseconds;
  for (const ProgramCall& call : profile.calls) {
    for (const KernelTime& kernel : call.replay.kernels) {
      kernels[kernel.name].in_calls += call.replay.weight * kernel.microseconds;
      if (call.replay.error_share)
        kernels[kernel.name].in_checked_calls += call.replay.weight * kernel.microseconds;
    }
  }
  for (ProgramCall& call : profile.calls) {
    for (const KernelTime& kernel : call.replay.kernels) {
      const Times& times = kernels[kernel.name];
      if (times.in_calls > 0)
        call.microseconds += times.in_program * call.replay.weight * kernel.microseconds / times.in_calls;
    }
  }
  double checked = 0;
  for (const auto& [name, times] : kernels)
    checked += times.in_calls > 0 ? times.in_program * times.in_checked_calls / times.in_calls : 0;
  if (checked > 0) {
    profile.checked_share = std::min(checked / gpu_time.samples_us.front().front(), 1.0);
  } else {
    profile.not_checked = fmt::format("the replay of its {} ran none of the kernels that it was seen to run",
                                      count_of(profile.calls.size(), "call"));
  }
}

}  // namespace matrix::bench
