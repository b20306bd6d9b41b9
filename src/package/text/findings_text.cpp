#include "package/text/findings_text.hpp"

#include "core/text/enum_names.hpp"
#include "core/text/units.hpp"

namespace matrix::package {
namespace {

Tone severity_tone(Severity severity) {
  return severity == Severity::error     ? Tone::bad
         : severity == Severity::warning ? Tone::doubtful
                                         : Tone::plain;
}

}  // namespace

std::pair<std::vector<Problem>, std::vector<Problem>> faults_and_notes(const std::vector<Problem>& findings) {
  std::pair<std::vector<Problem>, std::vector<Problem>> parts;
  for (const Problem& each : findings)
    (each.severity == Severity::note ? parts.second : parts.first).push_back(each);
  return parts;
}

std::string faults_phrase(const std::vector<Problem>& faults) {
  Lines parts;
  for (const Severity severity : {Severity::error, Severity::warning}) {
    if (const auto count = std::ranges::count(faults, severity, &Problem::severity); count > 0)
      parts.push_back(count_of(count, name_of(severity)));
  }
  return listed(parts);
}

Tone tone_of(const std::vector<Problem>& faults) {
  return faults.empty() ? Tone::good : severity_tone(faults.front().severity);
}

std::string finding_line(const Problem& finding) {
  return fmt::format("{} [{}]: {}", name_of(finding.severity), finding.kind, finding.summary);
}

void add_findings(Document& document, const std::vector<Problem>& findings) {
  for (const auto& finding : findings) {
    Lines lines;
    if (!finding.cause.empty()) lines.push_back("cause: " + finding.cause);
    if (!finding.remedy.empty()) lines.push_back("remedy: " + finding.remedy);
    document.tone(severity_tone(finding.severity)).list(finding_line(finding), lines);
  }
}

void add_first_findings(Document& document, const std::vector<Problem>& findings) {
  constexpr size_t most_in_full = 3;
  constexpr size_t most_lines = 4;
  std::vector<Problem> in_full;
  Lines lines;
  for (const Problem& each : findings) {
    if (in_full.size() < most_in_full && std::ranges::count(in_full, each.kind, &Problem::kind) == 0) {
      in_full.push_back(each);
    } else {
      lines.push_back(finding_line(each));
    }
  }
  add_findings(document, in_full);
  document.lines(first_of(std::move(lines), most_lines));
}

void add_notes(Document& document, const std::vector<AcceptedFinding>& accepted, Lines notes) {
  for (const auto& [finding, reason] : accepted)
    document.list(fmt::format("accepted [{}]: {}", finding.kind, finding.summary), {"reason: " + reason});
  for (auto& note : notes) note.insert(0, "note: ");
  document.lines(notes);
}

std::vector<NextStep> help_steps(const std::vector<Problem>& faults) {
  if (faults.empty()) return {};
  return {{{"matrix", "help", faults.front().kind}, "what this finding means, and its fix"}};
}

}  // namespace matrix::package
