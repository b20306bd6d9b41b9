#include "matrix/bisect/bug_report.hpp"

#include <gnu/libc-version.h>
#include <sys/utsname.h>

#include "core/formats/json.hpp"
#include "core/system/assets.hpp"
#include "core/system/remove_tree.hpp"
#include "core/system/secrets.hpp"
#include "core/text/units.hpp"

namespace matrix::bisect {
namespace {

constexpr const char* result_file = "bisect.json";

std::string verdict_of(const Bisection& found) {
  if (!found.first_bad) {
    const Trial& good = found.tried.at(0);
    const Trial& bad = found.tried.at(1);
    const Trial& odd = good.verdict != Judgement::good ? good : bad;
    return fmt::format("Nothing to bisect: {} {} {}", found.axis, odd.version,
                       odd.verdict == Judgement::not_judged ? "could not be judged"
                       : odd.verdict == Judgement::bad      ? "is bad itself"
                                                            : "is no worse than " + good.version);
  }
  std::vector<std::string> suspects = found.undecided;
  suspects.push_back(*found.first_bad);
  return fmt::format("The first {} {} is {}{}; the last good one is {}", name_of(found.fault.value()),
                     found.axis, found.undecided.empty() ? "" : "one of ", listed(suspects, suspects.size()),
                     found.last_good.value());
}

std::string kernels_text(const Attempt& attempt) {
  std::string text;
  for (const GpuRun& run : attempt.cell().timings) {
    for (const CaseResult& result : run.cases) {
      std::vector<KernelTime> kernels = result.kernels;
      std::ranges::stable_sort(kernels, std::greater(), &KernelTime::microseconds);
      if (!kernels.empty()) text += joined({result.name, result.description, result.algorithm}) + "\n";
      for (const KernelTime& kernel : kernels)
        text += fmt::format("{:>12} {:>7}×  {}\n", format_microseconds(kernel.microseconds), kernel.launches,
                            kernel.name);
    }
  }
  return text;
}

Table environment_table(const BugReport& report) {
  utsname system{};
  ::uname(&system);
  Table table{"Environment", {"part", report.good.version, report.bad.version}};
  std::map<std::string, std::array<std::string, 2>> versions;
  for (size_t side = 0; side < 2; ++side) {
    const CellResult& cell = (side == 0 ? report.good : report.bad).cell();
    for (const GpuRun& run : cell.timings) {
      versions["GPU"].at(side) = run.gpu.name;
      versions["driver"].at(side) = run.gpu.driver;
    }
    for (const PackageRecord& package : cell.provenance.packages)
      if (package.source != "installed" && package.source != "path")
        versions["package " + package.name].at(side) = package.version;
    versions["CUDA"].at(side) = cell.provenance.cuda_version;
    versions["cuDNN"].at(side) = cell.provenance.cudnn_version;
    for (const LoadedVersion& loaded : cell.provenance.loaded.value_or(std::vector<LoadedVersion>()))
      versions["loaded " + loaded.name].at(side) = loaded.version;
    versions["system"].at(side) = fmt::format("{} {} {}, glibc {}", system.sysname, system.release,
                                              system.machine, ::gnu_get_libc_version());
    versions["matrix"].at(side) = matrix_version();
  }
  for (const auto& [name, both] : versions) {
    if (!both[0].empty() || !both[1].empty()) table.rows.push_back({name, both[0], both[1]});
  }
  return table;
}

}  // namespace

Document bisection_document(const Bisection& bisection) {
  Document document;
  document.title(verdict_of(bisection));
  const auto bad = std::ranges::find_if(bisection.tried, [&](const Trial& each) {
    return bisection.first_bad ? each.version == bisection.first_bad : each.verdict != Judgement::good;
  });
  if (bad != bisection.tried.end()) {
    // A program's wrong values are told by the call, not by one of its two times.
    const bool of_program = bisection.fault == Fault::wrong &&
                            (bisection.case_name == gpu_time_case || bisection.case_name == wall_time_case);
    document.attach().paragraph(sentence(
        fmt::format("With {}{} {}", bad->version, of_program ? "," : ":",
                    joined({of_program ? "" : bisection.case_name, failure_in_a_line(bad->reason)}, ": "))));
  }
  document.attach().lines(bisection.notes);
  if (!bisection.repeat.empty())
    document.list(contains(bisection.repeat, case_file)
                      ? "To see it again, run this in the bug report's folder:"
                      : "To see it again, run this:",
                  {bisection.repeat});
  Table table{fmt::format("It tried {} of {}", bisection.tried.size(),
                          count_of(bisection.releases.size(), "release")),
              {"step", bisection.axis, "verdict", "what was seen"}};
  for (const std::string& release : bisection.releases) {
    const auto trial = std::ranges::find(bisection.tried, release, &Trial::version);
    if (trial == bisection.tried.end()) continue;
    constexpr size_t longest = 100;
    table.rows.push_back({std::to_string(trial - bisection.tried.begin() + 1), release,
                          replace_all(name_of(trial->verdict), "-", " "),
                          shortened(failure_in_a_line(trial->reason), longest)});
  }
  return document.table(table);
}

std::string repeating_command(const pipeline::PlanOptions& options) {
  std::vector<std::string> words = {"matrix", "run"};
  for (const std::string& axis : options.typed.axes) words.insert(words.end(), {"--axis", axis});
  for (const std::string& each : options.typed.requirements)
    words.insert(words.end(), {"--requirement", each});
  if (options.suite) words.insert(words.end(), {"--suite", fs::path(*options.suite).filename()});
  if (!options.typed.window.from.empty()) words.insert(words.end(), {"--from", options.typed.window.from});
  if (!options.typed.window.until.empty()) words.insert(words.end(), {"--until", options.typed.window.until});
  if (!options.typed.command.empty()) words.emplace_back("--");
  words.insert(words.end(), options.typed.command.begin(), options.typed.command.end());
  return without_secrets(shell_join(words));
}

void clear_bug_report(const fs::path& folder) {
  constexpr std::array own{result_file, case_file, "README.md", "logs", "kernels", "report"};
  const std::vector<fs::path> entries = list_folder(folder);
  for (const fs::path& entry : entries) {
    if (!fs::exists(folder / result_file) || std::ranges::count(own, entry.filename().string()) == 0)
      throw InputError("--out: {} is no part of an earlier bisection; name a new folder", entry.string());
  }
  for (const fs::path& entry : entries) remove_tree(entry);
  write_file(folder / result_file, "{}\n");
}

void write_bug_report(const Bisection& bisection, const BugReport& report, const fs::path& folder) {
  write_json(folder / result_file, as_json(bisection));
  for (size_t side = 0; side < 2; ++side) {
    const Attempt& attempt = side == 0 ? report.good : report.bad;
    const auto log = attempt.build->logs.find(attempt.cell().id);
    if (log != attempt.build->logs.end() && attempt.build->results.program)
      write_file(folder / "logs" / (attempt.version + "-program.log"), log->second);
    const std::string kernels = joined({report.with_case.empty() ? "" : kernels_text(report.with_case[side]),
                                        attempt.build->results.program ? kernels_text(attempt) : ""},
                                       "\n");
    if (!kernels.empty()) write_file(folder / "kernels" / (attempt.version + ".txt"), kernels);
  }
  if (!report.with_case.empty()) pipeline::write_outputs(*report.with_case.front().build, folder / "report");
  Document document = bisection_document(bisection);
  document.table(environment_table(report));
  if (fs::exists(folder / case_file))
    document.title("The one case").paragraph(describe(read_suite(folder / case_file).cases.at(0)));
  write_file(folder / "README.md", document.markdown());
}

}  // namespace matrix::bisect
