#include "check/code/check_code.hpp"

#include "check/changes.hpp"
#include "check/code/gpu_support.hpp"
#include "check/code/kernel_losses.hpp"
#include "check/code/link_losses.hpp"
#include "core/binary/device/kernel_name.hpp"
#include "core/results/wording.hpp"

namespace matrix::check {
namespace {

constexpr Gate newly_lost = Gate::newly_lost_kernels;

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

Check unmeasured(Gate gate, const std::string& where) {
  return not_within(gate, Outcome::not_known, Reason::no_coverage,
                    "kernel coverage was not measured in " + where);
}

Check check_link(const Subject& subject, const std::vector<Arch>& gpus) {
  if (subject.coverage == nullptr) return unmeasured(Gate::lost_kernels, "this run");
  const Coverage losses = losses_for(*subject.coverage, gpus);
  if (losses.lost == 0) return within(Gate::lost_kernels, "its link loses no kernel" + for_gpus(gpus), 0);
  return loss_check(Gate::lost_kernels, *subject.coverage, losses, gpus);
}

// Coverage is measured against the libraries as they came, so it cannot show that those have fewer kernels
// than the same versions had before.
Coverage losses_in_libraries(const Subject& before, const Subject& after, const std::vector<Arch>& gpus) {
  const auto made_from = [](const Origin& origin) {
    return std::tie(origin.link, origin.provenance.cuda_version, origin.provenance.cudnn_version);
  };
  if (made_from(before.origin) != made_from(after.origin)) return {};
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

Check check_link_since(const Subject& subject, const Subject& reference, const std::vector<Arch>& gpus) {
  const std::string name = reference_name(subject, reference);
  if (subject.coverage == nullptr || reference.coverage == nullptr)
    return unmeasured(newly_lost, subject.coverage != nullptr ? name : "this run");
  if (const Coverage losses = losses_since(*reference.coverage, *subject.coverage, gpus); losses.lost > 0) {
    Check check = loss_check(newly_lost, *subject.coverage, losses, gpus);
    check.problem.summary += fmt::format(" that {} did not", name);
    check.evidence = std::exchange(check.problem.cause, what_differs({subject}, {reference}));
    return check;
  }
  const Coverage gone = losses_in_libraries(reference, subject, gpus);
  if (gone.lost == 0)
    return within(newly_lost, fmt::format("its link loses no kernel{} that {} kept", for_gpus(gpus), name),
                  0);
  Check check = not_within(
      newly_lost, Outcome::over, Reason::lost_kernels, what_differs({subject}, {reference}),
      fmt::format("its libraries lack {} that the same versions had in {}", lost_phrase(gone), name));
  check.evidence = file_changes_text(file_changes(reference, subject));
  check.amount = static_cast<double>(gone.lost);
  return check;
}

// One check for the kernels that nobody accepted, and one for each reason that was given.
void check_own_kernels(const Subject& subject, const Subject& reference, const Limits& limits,
                       Checks& checks) {
  const std::string name = reference_name(subject, reference);
  std::map<std::optional<std::string>, std::vector<LostKernel>> by_reason;
  for (LostKernel& kernel : kernels_lost(reference, subject, limits.gpus).kernels) {
    const auto rules = rules_that_accept(kernel, limits.accept);
    by_reason[rules.empty() ? std::nullopt : std::optional(rules[0]->reason)].push_back(std::move(kernel));
  }
  if (by_reason.empty())
    checks.push_back(
        within(newly_lost, fmt::format("it has every kernel{} that {} had", for_gpus(limits.gpus), name), 0));
  for (const auto& [reason, kernels] : by_reason) {
    const LostKernel& first = kernels.front();
    Check& check = checks.emplace_back(
        not_within(newly_lost, Outcome::over, Reason::lost_kernels, what_differs({subject}, {reference}),
                   fmt::format("lacks {}{} that {} had", count_of(kernels.size(), "kernel"),
                               for_gpus(limits.gpus), name)));
    check.evidence = fmt::format("such as {} for {} in {}", shortened(binary::demangle(first.symbol), 120),
                                 first.form.name(), first.files.front());
    check.problem.remedy = "`matrix diff --kernels` on the two builds lists them all.";
    check.amount = static_cast<double>(kernels.size());
    check.accepted = reason;
  }
}

bool names_kernels(const Subject& subject) {
  return std::ranges::any_of(subject.files, [](const File& file) { return bool(file.kernels); });
}

void check_newly_lost(const Subject& subject, const Subject& reference, const Limits& limits,
                      Checks& checks) {
  const bool by_name = names_kernels(subject) && names_kernels(reference);
  if (by_name) check_own_kernels(subject, reference, limits, checks);
  if (!by_name || subject.coverage != nullptr || reference.coverage != nullptr)
    checks.push_back(check_link_since(subject, reference, limits.gpus));
}

std::string gap_text(const Support& gap, Arch gpu) {
  if (gap.reach == Reach::jit) return fmt::format("{} has only PTX for {}", gap.name, gpu_label(gpu));
  if (gap.running > 0)
    return fmt::format("{} has code for {} in only {} of its {}", gap.name, gpu_label(gpu),
                       format_count(gap.running), count_of(gap.kernels, "kernel"));
  std::set<std::string> covering;
  for (size_t i = 0; gap.file != nullptr && i < gap.file->code.size(); ++i) {
    const KernelSet& set = gap.file->code[i];
    if (!set.library.empty() && reach_of(set.forms, gpu) != Reach::none)
      covering.insert(library_named(set.library).title);
  }
  return fmt::format(
      "{} has no code for {}{}", gap.name, gpu_label(gpu),
      covering.empty() ? "" : ", but for the linked-in " + listed({covering.begin(), covering.end()}));
}

// For gaps that all have one reach.
Check gap_check(Gate gate, Arch gpu, const std::vector<Support>& gaps) {
  const bool ptx = gaps.front().reach == Reach::jit;
  Check check = not_within(gate, ptx ? Outcome::not_known : Outcome::over, Reason::no_code,
                           gap_text(gaps.front(), gpu));
  Problem& problem = check.problem;
  for (const Support& gap : gaps) problem.files.push_back(gap.name);
  problem.subject = check.gpu = gpu.name();
  problem.kind = ptx ? "ptx-only-for-gpu" : "no-code-for-gpu";
  problem.summary =
      fmt::format("{} for {} in {}", ptx ? "only PTX" : "no code", gpu_label(gpu), listed(problem.files));
  problem.remedy = fmt::format(
      "Compile with -gencode arch=compute{0},code=sm{0} and keep {1} when pruning. For NVIDIA's libraries, "
      "take a "
      "version that supports it.",
      gpu.name().substr(2), gpu.name());
  check.evidence = ptx ? "The driver compiles PTX at first use, which can take minutes, and kernels that "
                         "have no PTX cannot run"
                       : "Launches fail with \"no kernel image is available\"";
  return check;
}

std::map<Reach, std::vector<Support>> by_reach(std::vector<Support> gaps) {
  std::map<Reach, std::vector<Support>> sorted;
  for (Support& gap : gaps) sorted[gap.reach].push_back(std::move(gap));
  return sorted;
}

void check_served(const Subject& subject, const std::vector<Arch>& gpus, Checks& checks) {
  const GpuSupport support(subject);
  for (const Arch gpu : gpus) {
    std::vector<Support> gaps = support.gaps_for(gpu);
    // The GPU's code may be among what could not be read, which has a check of its own.
    std::erase_if(gaps, [](const Support& gap) { return gap.file != nullptr && gap.file->unread; });
    for (const auto& [reach, alike] : by_reach(std::move(gaps))) {
      Check& check = checks.emplace_back(gap_check(Gate::lost_kernels, gpu, alike));
      if (!subject.cpu_only) continue;
      check.problem.cause = "It has no GPU code at all, and no compiler that could make any while it runs";
      check.problem.remedy = "Check that the build found nvcc, and compiled the kernels.";
      check.evidence.clear();
    }
  }
}

// Whether a file that served the GPU has lost its code for it, or for most of its kernels.
std::optional<Support> gap_since(const File& before, const File& after, Arch gpu) {
  const Support was = support_of(before, gpu);
  Support is = support_of(after, gpu);
  if (was.reach != Reach::native || after.alternative) return std::nullopt;
  if (2 * is.running < was.running && 2 * is.running * was.kernels < was.running * is.kernels)
    is.reach = Reach::none;
  return is.reach == Reach::none ? std::optional(is) : std::nullopt;
}

void check_dropped_ptx(const std::vector<FilePair>& pairs, Checks& checks) {
  std::vector<Support> gaps;
  for (const auto& [old, file] : pairs) {
    if (old == nullptr || file == nullptr || file->alternative || file->unread) continue;
    const Support is = support_of(*file, future_gpus);
    if (support_of(*old, future_gpus).reach == Reach::jit && is.reach == Reach::none && !file->code.empty())
      gaps.push_back(is);
  }
  if (gaps.empty()) return;
  Check& check = checks.emplace_back(gap_check(newly_lost, future_gpus, gaps));
  check.problem.kind = "gpu-dropped";
  check.problem.summary = "future GPUs are no longer served";
  check.problem.remedy = "Keep the PTX of the newest architecture, or accept this if it was meant to go.";
}

void check_dropped_gpus(const Subject& subject, const Subject& reference, const Limits& limits,
                        Checks& checks) {
  const GpuSupport before(reference);
  const GpuSupport after(subject);
  const std::vector<FilePair> pairs = pair_files(reference, subject);
  if (limits.gpus.empty() && reference.origin.link == subject.origin.link) check_dropped_ptx(pairs, checks);
  for (const Arch gpu : limits.gpus.empty() ? before.compiled_for() : limits.gpus) {
    std::vector<Support> gaps;
    if (before.serves(gpu))
      gaps = after.has_kernels() ? after.gaps_for(gpu) : std::vector<Support>{{"the build"}};
    for (const auto& [old, file] : pairs) {
      // Another way to link moves NVIDIA's kernels into or out of a file.
      if (old == nullptr || file == nullptr || reference.origin.link != subject.origin.link ||
          std::ranges::count(gaps, file, &Support::file) > 0)
        continue;
      if (const auto gap = gap_since(*old, *file, gpu)) gaps.push_back(*gap);
    }
    if (gaps.empty()) continue;
    Check& check =
        checks.emplace_back(gap_check(newly_lost, gpu, by_reach(std::move(gaps)).rbegin()->second));
    check.problem.kind = "gpu-dropped";
    check.problem.summary = fmt::format("{} is no longer served", gpu_label(gpu));
    check.problem.remedy = fmt::format("Build for {}, or accept this if it was meant to go.", gpu.name());
    if (!subject.origin.id.empty())
      check.evidence = fmt::format("unlike in {}: {}", reference_name(subject, reference),
                                   what_differs({subject}, {reference}));
  }
}

}  // namespace

void check_code(const Subject& subject, std::span<const Subject> references, const Limits& limits,
                Checks& checks) {
  if (limits.lost_kernels) checks.push_back(check_link(subject, limits.gpus));
  if (limits.serves_gpus) check_served(subject, limits.gpus, checks);
  if (limits.newly_lost_kernels && std::ranges::none_of(references, names_kernels) &&
      (references.empty() || names_kernels(subject)))
    checks.push_back(not_within(newly_lost, Outcome::not_known, Reason::no_reference,
                                references.empty()
                                    ? nothing_to_compare
                                    : "the earlier results do not list the project's own kernels"));
  // Against several references, each thing is told once: from the first against which it is gravest.
  std::map<std::string, Checks> gravest;
  const auto gravity = [](const Checks& found) {
    return std::ranges::min(found | std::views::transform([](const Check& each) {
                              return each.accepted ? Outcome::not_known : each.outcome;
                            }));
  };
  const auto keep = [&](const std::string& key, Checks found) {
    if (!gravest.contains(key) || gravity(found) < gravity(gravest[key])) gravest[key] = std::move(found);
  };
  for (const Subject& reference : references) {
    // A history supplies some references for their timings alone.
    if (!reference.shipped_bytes && references.size() > 1) continue;
    Checks lost;
    Checks dropped;
    if (limits.newly_lost_kernels) check_newly_lost(subject, reference, limits, lost);
    if (limits.dropped_gpus) check_dropped_gpus(subject, reference, limits, dropped);
    if (!lost.empty()) keep("", std::move(lost));
    for (const Check& each : dropped) keep(each.gpu, {each});
  }
  for (auto& [key, found] : gravest) std::ranges::move(found, std::back_inserter(checks));

  std::vector<std::string> unread;
  for (const File& file : subject.files) {
    if (file.unread) unread.push_back(file.name);
  }
  if (!unread.empty() && (limits.serves_gpus || limits.dropped_gpus))
    checks.push_back(not_within(limits.serves_gpus ? Gate::lost_kernels : newly_lost, Outcome::not_known,
                                Reason::no_code, "the GPU code of " + listed(unread) + " could not be read"));
}

}  // namespace matrix::check
