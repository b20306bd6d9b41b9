#include "package/proof/printed.hpp"

#include "core/text/strings.hpp"
#include "core/text/units.hpp"

namespace matrix::package {
namespace {

using workload::PrintedLines;
using workload::ProgramRun;

size_t times_printed(const ProgramRun& run, const std::string& line) {
  const auto found = run.lines.find(line);
  return found == run.lines.end() ? 0 : found->second;
}

PrintedLines repeated_in(const std::vector<ProgramRun>& runs) {
  PrintedLines lines = runs.front().lines;
  for (auto& [line, count] : lines) {
    for (const ProgramRun& run : runs) count = std::min(count, times_printed(run, line));
  }
  std::erase_if(lines, [](const auto& entry) { return entry.second == 0; });
  return lines;
}

size_t line_count(const PrintedLines& lines) {
  size_t count = 0;
  for (const auto& [line, times] : lines) count += times;
  return count;
}

check::Check output_check(check::Outcome outcome, std::string summary) {
  return proof_check(Gate::wrong_values, "output", outcome, std::move(summary));
}

std::optional<check::Check> find_difference(const std::vector<ProgramRun>& original,
                                            const std::vector<ProgramRun>& pruned,
                                            const PrintedLines& repeated) {
  std::optional<check::Check> doubt;
  for (const auto& [line, count] : repeated) {
    const auto lacking = std::ranges::count_if(
        pruned, [&](const ProgramRun& run) { return times_printed(run, line) < count; });
    if (lacking == 0) continue;
    const std::string told =
        fmt::format("it differs: the original always prints '{}', and {} of {} with the pruned copy did not",
                    shortened(line, 80), lacking, count_of(pruned.size(), "run"));
    if (lacking == std::ssize(pruned)) return output_check(check::Outcome::over, told);
    // The original's runs may have agreed by chance, as on a time with few digits.
    if (!doubt) doubt = output_check(check::Outcome::not_known, told);
  }
  const auto length = [](const ProgramRun& run) { return line_count(run.lines); };
  if (length(std::ranges::min(pruned, {}, length)) <= length(std::ranges::max(original, {}, length)))
    return doubt;
  for (const auto& [line, count] : repeated_in(pruned)) {
    if (std::ranges::all_of(original, [&](const ProgramRun& run) { return times_printed(run, line) == 0; }))
      return output_check(check::Outcome::over,
                          fmt::format("it differs: only the pruned copy prints '{}'", shortened(line, 80)));
  }
  return doubt;
}

}  // namespace

void check_printed(const std::vector<ProgramRun>& original, const std::vector<ProgramRun>& pruned,
                   Proof& proof) {
  const auto as_first = [&](const ProgramRun& run) {
    return run.output_sha256 == original.front().output_sha256;
  };
  const PrintedLines repeated = repeated_in(original);
  const std::optional<check::Check> difference = find_difference(original, pruned, repeated);
  if (std::ranges::all_of(original, as_first)) {
    proof.checks.push_back(std::ranges::all_of(pruned, as_first)
                               ? output_check(check::Outcome::within,
                                              repeated.empty() ? "none in any run" : "the same in every run")
                               : output_check(check::Outcome::over,
                                              difference
                                                  ? difference->problem.summary
                                                  : "it differs, and the original always prints the same"));
    return;
  }
  const size_t compared = line_count(repeated);
  if (difference || compared > 0)
    proof.checks.push_back(difference.value_or(
        output_check(check::Outcome::within,
                     "the same in the " + count_of(compared, "line") + " that the original repeats")));
  const size_t varying = line_count(original.front().lines) - compared;
  proof.notes.push_back(
      varying == 0
          ? "The order and number of the lines of output were not compared, since those vary between runs of "
            "the original."
          : fmt::format(
                "{} of output could not be compared, since the original prints {} differently each time.",
                count_of(varying, "line"), varying == 1 ? "it" : "them"));
}

}  // namespace matrix::package
