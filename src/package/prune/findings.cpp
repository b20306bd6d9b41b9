#include "package/prune/findings.hpp"

#include "core/document/document.hpp"
#include "core/text/strings.hpp"
#include "core/text/units.hpp"
#include "package/prune/ownership.hpp"

namespace matrix::prune {
namespace {

class Findings {
 public:
  explicit Findings(const std::vector<PrunedFile>& files) : files_(files) {}

  // Adds the problem if any file fits. `describe` gets their names and the sum of `bytes`, for the summary.
  void add(Problem problem, const auto& fits, uint64_t PrunedFile::* bytes, const auto& describe) {
    uint64_t sum = 0;
    for (const PrunedFile& file : files_) {
      if (!fits(file)) continue;
      problem.files.push_back(file.name);
      if (bytes != nullptr) problem.bytes = sum += file.*bytes;
    }
    if (problem.files.empty()) return;
    problem.summary = describe(listed(problem.files, 3), format_bytes(sum));
    found.push_back(std::move(problem));
  }

  std::vector<Problem> found;

 private:
  const std::vector<PrunedFile>& files_;
};

using Text = const std::string&;

void add_workload_findings(const stubs::Workload& workload, const Options& options,
                           const stubs::Verdicts& verdicts, const PruneReport& report, Findings& findings) {
  findings.found.push_back(
      {.kind = "pruned-for-workload",
       .summary = "This copy is for one workload",
       .cause = options.only_loaded_cubins
                    ? "with --only-loaded-cubins, other shapes, types or settings may fail, or silently run "
                      "slower kernels"
                    : "a program that needs a library which is now a stub stops, and says which",
       .remedy = "Check it on every workload that it will run, with --verify"});
  std::vector<std::string> untraced;
  for (const Arch gpu : options.gpus) {
    if (!workload.loaded_cubins().contains(gpu)) untraced.push_back(gpu_label(gpu));
  }
  if (!untraced.empty()) {
    findings.found.push_back(
        {.kind = "untraced-gpu",
         .summary = "The workload was not traced on " + listed(untraced),
         .cause = "libraries may call on other parts of themselves there, and a stub then stops the program",
         .remedy = "Add a run on each GPU to the record, with --record"});
  }
  ByReason kept;
  for (const PrunedFile& file : report.files) {
    if (const stubs::Verdict verdict = verdicts(file.name);
        !verdict.reason.empty() && !verdict.spared && file.treatment != Treatment::left_out)
      kept.add(verdict.reason, file.name);
  }
  for (const auto& [reason, names] : kept.groups()) {
    findings.found.push_back({.kind = "kept-library",
                              .severity = Severity::note,
                              .summary = "No stub for " + listed(names, 3),
                              .cause = reason,
                              .files = names});
  }
}

}  // namespace

std::vector<Problem> findings_of(const PruneReport& report, const Options& options,
                                 const stubs::Verdicts& verdicts) {
  Findings findings(report.files);
  if (options.workload) add_workload_findings(*options.workload, options, verdicts, report, findings);
  if (options.modify_nvidia_libraries) {
    findings.found.push_back({.kind = "licence-restriction",
                              .summary = "--modify-nvidia-libraries prunes NVIDIA's libraries too",
                              .cause = licence_restriction,
                              .remedy = "Use and ship the result only with NVIDIA's permission"});
  }
  for (const Arch gpu : options.gpus) {
    findings.add(
        {.kind = "no-code-for-gpu",
         .cause = "the input had none either",
         .remedy = "Check --gpu, or build for it"},
        [&](const PrunedFile& file) { return std::ranges::count(file.unserved_gpus, gpu.name()) > 0; },
        nullptr,
        [&](Text names, Text /*bytes*/) {
          return fmt::format("No code for {} in {}", gpu_label(gpu), names);
        });
  }
  findings.add(
      {.kind = "proprietary-library",
       .severity = Severity::note,
       .cause = licence_restriction,
       .remedy = "With NVIDIA's permission, pass --modify-nvidia-libraries"},
      [](const PrunedFile& file) { return file.treatment == Treatment::proprietary; },
      &PrunedFile::unused_code_bytes,
      [&](Text names, Text bytes) {
        return fmt::format("Left unchanged: {}{}", names,
                           options.gpus.empty() || bytes == format_bytes(0)
                               ? ""
                               : ", with " + bytes + " of code that the targets do not use");
      });
  findings.add(
      {.kind = "unread-code",
       .severity = Severity::note,
       .cause = "it lies outside any fatbin, or in one with a damaged entry or one of an unknown kind"},
      [](const PrunedFile& file) { return file.unread_code_bytes > 0; }, &PrunedFile::unread_code_bytes,
      [](Text names, Text bytes) { return fmt::format("Kept {} of GPU code unread in {}", bytes, names); });
  findings.add(
      {.kind = "embedded-code",
       .severity = Severity::note,
       .cause = "it lies among the host's own data, which the file itself may measure, check or unpack"},
      [](const PrunedFile& file) { return file.embedded_code_bytes > 0; }, &PrunedFile::embedded_code_bytes,
      [](Text names, Text bytes) {
        return fmt::format("Kept {} of GPU code that is embedded in {}", bytes, names);
      });
  if (options.ptx_from && !report.serves.empty() && report.serves.back().gpu != future_gpus.name()) {
    findings.found.push_back({.kind = "no-code-for-gpu",
                              .summary = "No code for future GPUs, although +PTX asks for it",
                              .cause = "a file of the input has no PTX to keep",
                              .remedy = "Build it with PTX too"});
  }
  if (!report.raised_drivers.empty()) {
    findings.found.push_back(
        {.kind = "needs-driver",
         .severity = Severity::note,
         .summary = "A newer driver is needed than before: " + package::served_text(report.raised_drivers),
         .cause =
             "an older driver knows neither zstd nor newer PTX, and says 'device kernel image is invalid'",
         .remedy = "Give the oldest driver that must work with --driver"});
  }
  return findings.found;
}

}  // namespace matrix::prune
