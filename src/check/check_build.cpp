// The checks that need no GPU: size, kernels and the GPUs served.
#include "check/check.hpp"
#include "core/results/wording.hpp"

namespace matrix::check {
namespace {

using Checks = std::vector<Check>;

std::string bytes_text(double bytes) {
  return format_bytes(static_cast<uint64_t>(bytes));
}

Check within(Gate gate, std::string summary, double amount = 0) {
  return {
      .gate = gate, .problem = {.severity = Severity::note, .summary = std::move(summary)}, .amount = amount};
}

Check unmeasured(Gate gate, Reason reason, const char* what, const std::string& where) {
  return not_within(gate, Outcome::not_known, reason, fmt::format("{} was not measured in {}", what, where));
}

Check unreferenced(Gate gate) {
  return not_within(gate, Outcome::not_known, Reason::no_reference, "there is nothing to compare it with");
}

Check check_budget(const CellResult& cell, Gate gate, uint64_t budget) {
  if (!cell.size) return unmeasured(gate, Reason::not_built, "the size", "this run");
  const Size& size = *cell.size;
  const bool deflated = gate == Gate::deflated_budget;
  const uint64_t bytes = deflated ? size.deflated_bytes : size.shipped_bytes;
  const std::string ships = fmt::format("ships {}{}, with {} allowed", format_bytes(bytes),
                                        deflated ? " compressed" : "", format_bytes(budget));
  if (bytes <= budget) return within(gate, ships, static_cast<double>(bytes));
  Check check = not_within(gate, Outcome::over, Reason::over_budget, "over the budget",
                           fmt::format("{}: {} over", ships, format_bytes(bytes - budget)));
  check.amount = static_cast<double>(bytes);
  if (size.files.empty()) return check;
  const auto measure = deflated ? &ShippedFile::deflated_bytes : &ShippedFile::bytes;
  const ShippedFile& largest = *std::ranges::max_element(size.files, {}, measure);
  check.problem.cause += ", with the most in " + largest.name;
  check.evidence = fmt::format("{} is {}", largest.name, format_bytes(largest.*measure));
  return check;
}

Check check_growth(const Difference& difference, const Amount& limit) {
  if (!difference.reference) return unreferenced(Gate::growth);
  const auto& [subject, reference] = std::tie(difference.subject, *difference.reference);
  const std::string name = reference_name(subject, reference);
  if (!subject.cell.size || !reference.cell.size)
    return unmeasured(Gate::growth, Reason::not_built, "the size", subject.cell.size ? name : "this run");
  const auto before = static_cast<double>(reference.cell.size->shipped_bytes);
  const double growth = static_cast<double>(subject.cell.size->shipped_bytes) - before;
  const double share = growth / std::max(before, 1.0);
  const std::string summary = fmt::format(
      "{} ({}) on the {} of {}, with {} allowed", format_byte_change(static_cast<int64_t>(growth)),
      format_ratio(1 + share), bytes_text(before), name,
      limit.relative ? format_ratio(1 + limit.value) : bytes_text(limit.value));
  const bool over = (limit.relative ? share : growth) > limit.value;
  Check check =
      over ? not_within(Gate::growth, Outcome::over, Reason::grew, what_differs(subject, reference), summary)
           : within(Gate::growth, summary);
  check.amount = growth;
  check.share = share;
  if (over) check.evidence = file_changes_text(difference.files);
  return check;
}

std::string for_gpus(const std::vector<Arch>& gpus) {
  std::vector<std::string> names;
  for (const Arch gpu : gpus) names.push_back(gpu_label(gpu));
  return gpus.empty() ? "" : " for " + listed(names);
}

Check loss_check(Gate gate, const Coverage& coverage, const Coverage& losses, const std::vector<Arch>& gpus) {
  std::set<std::string> archives;
  std::map<std::string, uint64_t> members;
  for (const auto& lost : coverage.lost_kernels) {
    if (!would_load(lost, gpus)) continue;
    archives.insert(lost.archive);
    members[lost.archive + "/" + lost.member] = lost.member_bytes;
  }
  Check check =
      not_within(gate, Outcome::over, Reason::lost_kernels,
                 fmt::format("the link drops members of {} that nothing refers to",
                             archives.empty() ? "the archives" : listed({archives.begin(), archives.end()})),
                 "loses " + lost_phrase(losses));
  check.amount = static_cast<double>(losses.lost);
  uint64_t bytes = 0;
  for (const auto& member : members) bytes += member.second;
  if (!members.empty())
    check.problem.remedy = fmt::format("The link mode 'minimal' keeps them: {}, {}.",
                                       count_of(members.size(), "member"), format_bytes(bytes));
  return check;
}

Check check_lost_kernels(const CellResult& cell, const std::vector<Arch>& gpus) {
  if (!cell.coverage)
    return unmeasured(Gate::lost_kernels, Reason::no_coverage, "kernel coverage", "this run");
  const Coverage losses = losses_for(*cell.coverage, gpus);
  if (losses.lost == 0) return within(Gate::lost_kernels, "its link loses no kernel" + for_gpus(gpus));
  return loss_check(Gate::lost_kernels, *cell.coverage, losses, gpus);
}

std::map<std::string, std::set<std::string_view>> lost_names(const Coverage& coverage,
                                                             const std::vector<Arch>& gpus) {
  std::map<std::string, std::set<std::string_view>> by_sm;
  for (const auto& lost : coverage.lost_kernels) {
    if (!would_load(lost, gpus)) continue;
    for (const auto& [family, names] : lost.names_by_family)
      by_sm[lost.sm].insert(names.begin(), names.end());
  }
  return by_sm;
}

// By name too, since a link may lose some kernels and regain as many others.
Coverage losses_since(const Coverage& before, const Coverage& after, const std::vector<Arch>& gpus) {
  auto names_before = lost_names(before, gpus);
  auto names_after = lost_names(after, gpus);
  auto counts_before = losses_for(before, gpus).lost_by_sm;
  Coverage added;
  for (const auto& [sm, count] : losses_for(after, gpus).lost_by_sm) {
    const std::set<std::string_view>& known = names_before[sm];
    std::erase_if(names_after[sm],
                  [&](std::string_view name) { return known.empty() || known.contains(name); });
    const uint64_t more =
        std::max<uint64_t>(count - std::min(count, counts_before[sm]), names_after[sm].size());
    added.lost += more;
    if (more > 0) added.lost_by_sm[sm] = more;
  }
  return added;
}

// Coverage is measured against the libraries as they came, so it cannot show that those have fewer kernels
// than the same versions had before.
Coverage losses_in_libraries(const CellResult& before, const CellResult& after,
                             const std::vector<Arch>& gpus) {
  if (before.link != after.link || before.provenance.cuda_version != after.provenance.cuda_version ||
      before.provenance.cudnn_version != after.provenance.cudnn_version)
    return {};
  Coverage gone;
  for (const LibraryCoverage& was : before.coverage->libraries) {
    const auto is = std::ranges::find(after.coverage->libraries, was.library, &LibraryCoverage::library);
    if (is == after.coverage->libraries.end()) continue;
    for (const auto& [sm, counts] : was.by_sm) {
      const uint64_t now = is->by_sm.contains(sm) ? is->by_sm.at(sm).reference : 0;
      if (now < counts.reference) gone.lost_by_sm[sm] += counts.reference - now;
    }
  }
  return losses_for(gone, gpus);
}

Check check_newly_lost_kernels(const Difference& difference, const std::vector<Arch>& gpus) {
  constexpr Gate gate = Gate::newly_lost_kernels;
  if (!difference.reference) return unreferenced(gate);
  const auto& [subject, reference] = std::tie(difference.subject, *difference.reference);
  const std::string name = reference_name(subject, reference);
  if (!subject.cell.coverage || !reference.cell.coverage)
    return unmeasured(gate, Reason::no_coverage, "kernel coverage",
                      subject.cell.coverage ? name : "this run");
  if (const Coverage losses = losses_since(*reference.cell.coverage, *subject.cell.coverage, gpus);
      losses.lost > 0) {
    Check check = loss_check(gate, *subject.cell.coverage, losses, gpus);
    check.problem.summary += fmt::format(" that {} did not", name);
    check.evidence = std::exchange(check.problem.cause, what_differs(subject, reference));
    return check;
  }
  const Coverage gone = losses_in_libraries(reference.cell, subject.cell, gpus);
  if (gone.lost == 0)
    return within(gate, fmt::format("its link loses no kernel{} that {} kept", for_gpus(gpus), name));
  Check check = not_within(
      gate, Outcome::over, Reason::lost_kernels, what_differs(subject, reference),
      fmt::format("its libraries lack {} that the same versions had in {}", lost_phrase(gone), name));
  check.evidence = file_changes_text(difference.files);
  check.amount = static_cast<double>(gone.lost);
  return check;
}

Check gap_check(Gate gate, Arch gpu, const GpuSupport::Gap& gap) {
  const bool ptx = gap.reach == Reach::jit;
  Check check =
      not_within(gate, ptx ? Outcome::not_known : Outcome::over, Reason::no_code,
                 fmt::format("{} has {} for {}", gap.library, ptx ? "only PTX" : "no code", gpu_label(gpu)),
                 fmt::format("{} {}", ptx ? "has not been timed on" : "does not run on", gpu_label(gpu)));
  check.gpu = gpu.name();
  check.problem.remedy =
      fmt::format("Build for {}, keep it in 'archs', or take a version that has it.", gpu.name());
  return check;
}

void check_served(const Difference& difference, const std::vector<Arch>& gpus, Checks& checks) {
  for (const Arch gpu : gpus) {
    if (const auto gap = difference.gpus.gap_for(gpu))
      checks.push_back(gap_check(Gate::lost_kernels, gpu, *gap));
  }
}

// A file with no kernels left stands in no GPU's way, so the rule for serving would pass it.
std::optional<GpuSupport::Gap> emptied_file(const Difference& difference) {
  if (!difference.gpus.has_kernels()) return GpuSupport::Gap{"the build"};
  const CellResult& before = difference.reference->cell;
  const CellResult& after = difference.subject.cell;
  if (before.link != after.link || !before.size || !after.size) return std::nullopt;
  const std::vector<ShippedFile> earlier = before.size->all_files();
  for (const ShippedFile& file : after.size->all_files()) {
    if (!file.code || !file.code->empty()) continue;
    const auto was = std::ranges::find(earlier, file.name, &ShippedFile::name);
    if (was != earlier.end() && was->code && !was->code->empty()) return GpuSupport::Gap{file.name};
  }
  return std::nullopt;
}

void check_dropped_gpus(const Difference& difference, const std::vector<Arch>& gpus, Checks& checks) {
  if (!difference.reference) return;
  const GpuSupport before(difference.reference->cell);
  const auto emptied = emptied_file(difference);
  for (const Arch gpu : gpus.empty() ? before.served() : gpus) {
    const auto gap = emptied ? emptied : difference.gpus.gap_for(gpu);
    if (!gap || !before.serves(gpu)) continue;
    Check& check = checks.emplace_back(gap_check(Gate::newly_lost_kernels, gpu, *gap));
    check.problem.summary += ", unlike " + reference_name(difference.subject, *difference.reference);
    check.evidence = what_differs(difference.subject, *difference.reference);
  }
}

}  // namespace

void check_build(const Difference& difference, const Limits& limits, Checks& checks) {
  const CellResult& cell = difference.subject.cell;
  for (const Problem& finding : cell.findings) {
    if (!limits.packaging_errors || finding.severity != Severity::error) continue;
    checks.push_back({.gate = Gate::packaging_errors,
                      .outcome = Outcome::over,
                      .reason = Reason::packaging_error,
                      .problem = finding});
  }
  if (limits.lost_kernels) {
    checks.push_back(check_lost_kernels(cell, *limits.lost_kernels));
    check_served(difference, *limits.lost_kernels, checks);
  }
  if (limits.newly_lost_kernels)
    checks.push_back(check_newly_lost_kernels(difference, *limits.newly_lost_kernels));
  if (limits.dropped_gpus) check_dropped_gpus(difference, *limits.dropped_gpus, checks);
  if (!difference.gpus.unread().empty() && (limits.lost_kernels || limits.dropped_gpus)) {
    checks.push_back(not_within(
        limits.lost_kernels ? Gate::lost_kernels : Gate::newly_lost_kernels, Outcome::not_known,
        Reason::no_code, "the GPU code of " + listed(difference.gpus.unread()) + " could not be read"));
  }
  if (limits.size_budget) checks.push_back(check_budget(cell, Gate::size_budget, *limits.size_budget));
  if (limits.deflated_budget)
    checks.push_back(check_budget(cell, Gate::deflated_budget, *limits.deflated_budget));
  if (limits.growth) checks.push_back(check_growth(difference, *limits.growth));
}

}  // namespace matrix::check
