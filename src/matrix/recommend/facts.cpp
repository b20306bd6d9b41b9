#include "matrix/recommend/facts.hpp"

#include "check/code/gpu_support.hpp"
#include "core/results/wording.hpp"

namespace matrix::recommend {
namespace {

std::string name_beside(const check::Subject& other, const check::Subject& own,
                        const std::vector<std::string>& axes) {
  const std::string apart = axes_phrase(axes_apart(other.origin.axes, own.origin.axes), axes);
  return apart.empty() ? other.origin.id : apart;
}

// "1.7 MB (0.2%) more than".
std::string size_phrase(uint64_t bytes, uint64_t before) {
  if (bytes == before) return "as much as";
  const uint64_t gap = std::max(bytes, before) - std::min(bytes, before);
  const double percent = 100 * static_cast<double>(gap) / static_cast<double>(std::max<uint64_t>(before, 1));
  return fmt::format("{} ({:.1f}%) {} than", format_bytes(gap), percent, bytes < before ? "less" : "more");
}

std::string size_fact(const ComparedCell& compared, const std::vector<std::string>& axes) {
  const Size& size = *compared.cell.size;
  const std::string ships = fmt::format(
      "It ships {} ({} compressed{})", format_bytes(size.shipped_bytes), format_bytes(size.deflated_bytes),
      size.installed_bytes ? fmt::format(", {} installed", format_bytes(*size.installed_bytes)) : "");
  if (compared.baseline == nullptr || !compared.baseline->shipped_bytes) return ships + ".";
  return fmt::format("{}: {} its baseline, {}.", ships,
                     size_phrase(size.shipped_bytes, *compared.baseline->shipped_bytes),
                     name_beside(*compared.baseline, compared.subject, axes));
}

std::string kernel_fact(const check::Subject& subject) {
  std::vector<std::string> served;
  for (const Arch gpu : check::GpuSupport(subject).served()) served.push_back(gpu_label(gpu));
  const std::string code = served.size() > 4 ? fmt::format("{} GPU architectures, from {} to {}",
                                                           served.size(), served.front(), served.back())
                                             : listed(served);
  const Coverage* const coverage = subject.coverage;
  // Coverage compares a build with its own libraries, and says nothing of what another version has.
  const std::string lost = coverage == nullptr   ? "Lost kernels were not measured"
                           : coverage->lost == 0 ? "Its link loses no kernel"
                                                 : "It loses " + lost_phrase(*coverage);
  return lost + (served.empty() ? "." : ". It has code for " + code + ".");
}

std::string program_fact(const check::RunDifference& run, const char* reference) {
  std::vector<std::string> times;
  for (const check::CaseDifference& work : run.cases) {
    const Comparison& time = work.time.comparison;
    if (work.pairing == check::Pairing::compared)
      times.push_back(
          fmt::format("its {} is {}", work.name(), format_interval(time.ratio, time.low, time.high)));
  }
  const ProgramProfile& profile = run.own.run->program.value();
  const std::string values =
      profile.checked_share
          ? fmt::format("Calls that take {:.0f}% of its GPU time were checked against the CPU.",
                        100 * *profile.checked_share)
          : sentence("Its values were not checked: " + profile.not_checked);
  return (times.empty() ? fmt::format("It ran on {}. ", run.gpu())
                        : fmt::format("Compared with {} on {}, {}. ", reference, run.gpu(), listed(times))) +
         values;
}

std::string speed_fact(const check::RunDifference& run, const char* reference) {
  const std::vector<CaseResult>& cases = run.own.run->cases;
  const auto share = [&](size_t count) {
    return count == cases.size() ? count_of(count, "case")
                                 : fmt::format("{} of {}", count, count_of(cases.size(), "case"));
  };
  if (run.own.run->program) return program_fact(run, reference);
  if (!run.overall)
    return fmt::format("On {} it ran {}.", run.gpu(), share(std::ranges::count_if(cases, is_timed)));
  const Comparison& overall = run.overall->comparison;
  const check::CaseDifference* const slowest = run.slowest();
  const std::string worst = slowest != nullptr     ? fmt::format("the worst case, {}, {}", slowest->name(),
                                                                 time_phrase(slowest->time.comparison.ratio))
                            : run.overall->at_most ? "no case was found slower"
                                                   : "too few processes ran to tell a slowdown from noise";
  return fmt::format("Compared with {} on {}, it {} over {} ({} to {}); {}.", reference, run.gpu(),
                     time_phrase(overall.ratio), share(run.compared), format_ratio(overall.low),
                     format_ratio(overall.high), worst);
}

std::string drop_fact(std::vector<std::string> dropped) {
  const auto of_cudnn = std::ranges::stable_partition(dropped, is_toolkit_library);
  if (!of_cudnn.empty()) of_cudnn.front().insert(0, "cuDNN's ");
  return "It ships without " + listed(dropped) + ".";
}

void add_today(std::vector<std::string>& facts, const check::Subject& own, const check::Subject& today,
               const std::vector<std::string>& axes) {
  if (&today == &own) return facts.push_back("It is what you ship today.");
  facts.push_back(fmt::format("It is {} what you ship today, {}.",
                              size_phrase(*own.shipped_bytes, *today.shipped_bytes),
                              name_beside(today, own, axes)));
  for (const check::RunDifference& run : check::compare_runs(own, &today)) {
    if (run.overall) facts.push_back(speed_fact(run, "what you ship today"));
  }
}

}  // namespace

std::vector<std::string> facts_of(const ComparedCell& compared,
                                  const std::vector<std::string>& served_only_by_others,
                                  const std::vector<std::string>& axes) {
  const auto& [cell, subject, baseline, against_baseline, today] = compared;
  std::vector<std::string> facts;
  if (today != nullptr) add_today(facts, subject, *today, axes);
  // A program's cell may swap no library at all.
  if (!cell.size->files.empty()) facts.insert(facts.end(), {size_fact(compared, axes), kernel_fact(subject)});
  if (!served_only_by_others.empty())
    facts.push_back(fmt::format("Unlike some other builds, it lacks code for {}.",
                                listed(gpu_labels(served_only_by_others))));
  if (!cell.link.drop.empty()) facts.push_back(drop_fact(cell.link.drop));
  for (const GpuRun& own : cell.timings) {
    const auto run = std::ranges::find(against_baseline, own.gpu.name, &check::RunDifference::gpu);
    if (run == against_baseline.end()) {
      if (ran_cases(own)) facts.push_back(speed_fact({{subject, &own}}, ""));
    } else if (today != baseline || !run->overall) {
      facts.push_back(speed_fact(*run, "its baseline"));
    }
  }
  if (std::ranges::none_of(cell.timings, ran_cases)) facts.emplace_back("Its speed was not measured.");
  return facts;
}

}  // namespace matrix::recommend
