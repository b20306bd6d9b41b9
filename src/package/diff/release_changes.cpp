#include "package/diff/release_changes.hpp"

#include <algorithm>

#include "core/text/strings.hpp"
#include "core/text/units.hpp"
#include "package/inspect/findings.hpp"
#include "package/loading/library_kinds.hpp"

namespace matrix::package {
namespace {

std::vector<ChangedFile> binaries_only_in(const binary::Package& package, const binary::Package& other) {
  std::set<std::string> others;
  for (const auto& file : other.binaries) others.insert(release_free_path(file.name));
  std::vector<ChangedFile> files;
  for (const auto& file : package.binaries) {
    if (!others.contains(release_free_path(file.name)))
      files.push_back({file.name, file.bytes, file.has_kernels()});
  }
  return files;
}

// Two inputs with no binary in common, such as an archive and what was linked from it, are no two releases.
void compare_files(const binary::Package& reference, const binary::Package& candidate, Diff& diff) {
  auto removed = binaries_only_in(reference, candidate);
  if (removed.size() == reference.binaries.size() && !candidate.binaries.empty()) return;
  diff.removed_files = std::move(removed);
  diff.added_files = binaries_only_in(candidate, reference);
  Problem finding{
      .kind = "library-removed",
      .cause = "The reference has them, and the candidate has no file of the same path.",
      .remedy = "Check that the build still makes them, or accept this if they were meant to go."};
  for (const auto& file : diff.removed_files) {
    if (file.has_kernels) finding.files.push_back(file.name);
  }
  if (finding.files.empty()) return;
  finding.summary =
      fmt::format("{} with kernels gone: {}", count_of(finding.files.size(), "file"), listed(finding.files));
  diff.findings.push_back(std::move(finding));
}

void compare_drivers(const binary::Package& reference, const binary::Package& candidate,
                     const DiffOptions& options, Diff& diff) {
  for (const Arch gpu : gpus_to_show({&reference, &candidate}, options.gpus)) {
    const auto& [before, after] =
        diff.drivers.emplace_back(DriverChange{driver_row(reference, gpu), driver_row(candidate, gpu)});
    // With a driver to meet, driver-too-old is the judge. With no GPU named, the table tells.
    if (options.gpus.empty() || before.least_driver.empty() ||
        Version::of(after.least_driver) <= Version::of(before.least_driver))
      continue;
    diff.findings.push_back(
        {.kind = "driver-raised",
         .severity = options.driver ? Severity::note : Severity::error,
         .summary = fmt::format("{} now needs driver {} ({}), where {} did ({})", gpu_label(after.gpu),
                                after.least_driver, after.reason, before.least_driver, before.reason),
         .cause = fmt::format("Older drivers cannot load the code of {}.", after.file),
         .remedy = "Ship cubins for this GPU, build with the earlier CUDA, or name the oldest driver that "
                   "you support "
                   "with --driver.",
         .files = {after.file},
         .subject = after.gpu});
  }
}

void find_not_compared(const binary::Package& package, const DiffSide& side, Diff& diff) {
  Problem finding{.kind = "not-compared",
                  .severity = Severity::error,
                  .cause = "A kernel may be lost there, or only seem to be.",
                  .remedy = "`matrix inspect` says what could not be read, and why."};
  for (const auto& file : package.unopened) finding.files.push_back(file.name);
  for (const auto& file : package.binaries) {
    bool undecoded = false;
    file.for_each_image(
        [&](const auto& /*object*/, const binary::CodeImage& image) { undecoded |= !image.error.empty(); });
    if (undecoded) finding.files.push_back(file.name);
  }
  if (finding.files.empty()) return;
  finding.summary = fmt::format("not all of {} was read: {}", side.name, listed(finding.files));
  diff.findings.push_back(std::move(finding));
}

// The reference had it too if it had the same kind, as gravely, for the same subjects and at least these
// files.
bool is_inherited(const Problem& finding, const std::vector<Problem>& earlier, bool same_files) {
  const auto parts = [&](const Problem& problem) {
    std::set<std::string> found;
    for (const auto& word : split(problem.subject.value_or(""), ' ')) found.insert(word);
    for (const auto& file : problem.files) found.insert(same_files ? "" : release_free_path(file));
    return found;
  };
  return std::ranges::any_of(earlier, [&](const Problem& other) {
    return other.kind == finding.kind && other.severity >= finding.severity &&
           std::ranges::includes(parts(other), parts(finding));
  });
}

}  // namespace

void add_release_changes(const binary::Package& reference, const binary::Package& candidate,
                         const DiffOptions& options, Diff& diff) {
  diff.findings = options.over_limits;
  for (Problem& finding : diff.findings) {
    // An allow-list that accepts every loss has accepted the GPUs that go with them.
    if (finding.kind == "gpu-dropped" && diff.lost == 0)
      finding.severity = diff.allowed > 0 ? Severity::note : Severity::warning;
  }
  compare_drivers(reference, candidate, options, diff);
  compare_files(reference, candidate, diff);
  find_not_compared(reference, diff.reference, diff);
  find_not_compared(candidate, diff.candidate, diff);
  std::ranges::move(check_package(candidate, options.gpus, options.driver, options.size_budget),
                    std::back_inserter(diff.findings));
  std::ranges::stable_sort(diff.findings, std::greater(), &Problem::severity);
  diff.accepted_findings = take_accepted(diff.findings, options.accept);

  // The budget and the driver are limits, which hold whatever the reference did.
  const std::vector<Problem> earlier = check_package(reference, options.gpus, std::nullopt, std::nullopt);
  const bool one_file_each = reference.binaries.size() == 1 && candidate.binaries.size() == 1;
  for (const Problem& finding : diff.findings)
    (is_inherited(finding, earlier, one_file_each) ? diff.inherited_findings : diff.new_findings)
        .push_back(finding);
  diff.passed =
      diff.lost == 0 && std::ranges::count(diff.new_findings, Severity::error, &Problem::severity) == 0;
}

}  // namespace matrix::package
