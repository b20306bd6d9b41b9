#include "package/diff/release_changes.hpp"

#include <algorithm>

#include "core/text/strings.hpp"
#include "core/text/units.hpp"
#include "package/inspect/findings.hpp"
#include "package/loading/library_kinds.hpp"
#include "package/loading/system.hpp"

namespace matrix::package {
namespace {

// Two inputs with no binary in common, such as an archive and what was linked from it, are no two releases.
void compare_files(const check::Subject& reference, const check::Subject& candidate, Diff& diff) {
  std::vector<ChangedFile> removed;
  std::vector<ChangedFile> added;
  for (const auto& [old, file] : check::pair_files(reference, candidate)) {
    if (file == nullptr) removed.push_back({old->name, old->bytes, !old->code.empty()});
    if (old == nullptr) added.push_back({file->name, file->bytes, !file->code.empty()});
  }
  if (removed.size() == reference.files.size() && !candidate.files.empty()) return;
  diff.removed_files = std::move(removed);
  diff.added_files = std::move(added);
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

void compare_drivers(const Release& reference, const Release& candidate, const check::Limits& limits,
                     Diff& diff) {
  // GPUs whose need rose to the same driver, for the same file, make one finding.
  std::map<std::pair<std::string, std::string>, std::vector<DriverChange>> raised;
  for (const Arch gpu : gpus_to_show({&reference.package, &candidate.package}, limits.gpus)) {
    const DriverChange& change =
        diff.drivers.emplace_back(DriverChange{driver_row(reference.package, reference.subject, gpu),
                                               driver_row(candidate.package, candidate.subject, gpu)});
    const auto& [before, after] = change;
    if (!before.least_driver.empty() && Version::of(after.least_driver) > Version::of(before.least_driver))
      raised[{after.least_driver, after.file}].push_back(change);
  }
  for (const auto& [need, changes] : raised) {
    const auto& [before, after] = changes.front();
    std::vector<std::string> gpus;
    for (const DriverChange& each : changes) gpus.push_back(each.candidate.gpu);
    diff.findings.push_back(
        {.kind = "driver-raised",
         // With a driver to meet, driver-too-old is the judge.
         .severity = limits.driver ? Severity::note : Severity::error,
         .summary = fmt::format("{} now {} driver {} ({}), where {} did ({})", listed(gpu_labels(gpus)),
                                gpus.size() == 1 ? "needs" : "need", after.least_driver, after.reason,
                                before.least_driver, before.reason),
         .cause = fmt::format("Older drivers cannot load the code of {}.", after.file),
         .remedy =
             "Ship cubins for this GPU, build with the earlier CUDA, or name the oldest driver that you "
             "support with --driver.",
         .files = {after.file},
         .subject = joined(gpus, " ")});
  }
}

// Within its tag, a wheel's needs may rise without losing anyone.
void compare_systems(const binary::Package& reference, const binary::Package& candidate, Diff& diff) {
  const SystemNeeds before = system_needs(reference);
  const SystemNeeds after = system_needs(candidate);
  const auto floor = [](const SystemNeeds& needs) {
    return std::max(Version::of(needs.oldest_tag), Version::of(needs.own_tag));
  };
  // A tag that only one side has says nothing of a rise.
  const bool both_tagged = !before.own_tag.empty() && !after.own_tag.empty();
  const Version now = both_tagged ? floor(after) : Version::of(after.oldest_tag);
  if (floor(before).parts.empty() || now <= floor(before)) return;
  diff.findings.push_back(
      {.kind = "system-raised",
       .severity = Severity::error,
       .summary =
           fmt::format("it now needs a system with glibc {}, where {} did", now.text(), floor(before).text()),
       .cause = joined({after.glibc.empty() ? "" : "Its files ask for glibc " + after.glibc + ".",
                        after.libstdcxx.empty() ? "" : "They ask for GLIBCXX_" + after.libstdcxx + ".",
                        after.own_tag.empty() ? "" : "Its tag is for glibc " + after.own_tag + "."},
                       " "),
       .remedy = "Build it in the same image as before, or accept this if older systems were meant to go."});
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

// A finding is inherited if the reference had it for the same subjects, files and items, and it has got no
// worse.
bool is_inherited(const Problem& finding, const std::vector<Problem>& earlier, bool same_files) {
  const auto parts = [&](const Problem& problem) {
    std::set<std::string> found;
    for (const auto& word : split(problem.subject.value_or(""), ' ')) found.insert(word);
    for (const auto& file : problem.files) found.insert(same_files ? "" : release_free_path(file));
    if (problem.items) found.insert(problem.items->begin(), problem.items->end());
    return found;
  };
  return std::ranges::any_of(earlier, [&](const Problem& other) {
    return other.kind == finding.kind && other.severity >= finding.severity && other.bytes >= finding.bytes &&
           std::ranges::includes(parts(other), parts(finding));
  });
}

}  // namespace

void add_release_changes(const Release& reference, const Release& candidate, const check::Limits& limits,
                         Diff& diff) {
  diff.findings =
      check::problems_in(check::check(candidate.subject, reference.subject,
                                      {.gpus = limits.gpus, .dropped_gpus = true, .growth = limits.growth}));
  for (Problem& finding : diff.findings) {
    if (finding.kind == "grew") {
      finding.summary.insert(0, "the upload grew: ");
      finding.cause = "The tables by library and by cause say where.";
      finding.remedy = "`matrix inspect FILE --savings` says what each cut would save.";
    } else {
      // An allow-list that accepts every loss has accepted the GPUs that go with them.
      finding.severity = diff.lost == 0 && diff.allowed > 0 ? Severity::note : Severity::error;
    }
  }
  compare_drivers(reference, candidate, limits, diff);
  compare_files(reference.subject, candidate.subject, diff);
  find_not_compared(reference.package, diff.reference, diff);
  find_not_compared(candidate.package, diff.candidate, diff);
  compare_systems(reference.package, candidate.package, diff);
  PackageCheck checked = check_package(candidate.package, candidate.subject, limits);
  diff.unchecked = std::move(checked.unchecked);
  std::ranges::move(checked.findings, std::back_inserter(diff.findings));
  std::ranges::stable_sort(diff.findings, std::greater(), &Problem::severity);
  diff.accepted_findings = take_accepted(diff.findings, limits.accept);

  // The budget and the driver are limits, which hold whatever the reference did.
  const std::vector<Problem> earlier =
      check_package(reference.package, reference.subject, {.gpus = limits.gpus}).findings;
  const bool one_file_each = reference.subject.files.size() == 1 && candidate.subject.files.size() == 1;
  for (const Problem& finding : diff.findings)
    (is_inherited(finding, earlier, one_file_each) ? diff.inherited_findings : diff.new_findings)
        .push_back(finding);
  diff.passed =
      diff.lost == 0 && std::ranges::count(diff.new_findings, Severity::error, &Problem::severity) == 0;
}

}  // namespace matrix::package
