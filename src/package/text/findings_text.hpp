#pragma once

#include "core/document/document.hpp"
#include "package/limits/package_limits.hpp"

namespace matrix::package {

// The errors and warnings, and the notes.
std::pair<std::vector<Problem>, std::vector<Problem>> faults_and_notes(const std::vector<Problem>& findings);
// "2 errors and 1 warning".
std::string faults_phrase(const std::vector<Problem>& faults);
// Of the first finding, which is the gravest.
Tone tone_of(const std::vector<Problem>& faults);

// Each with its cause and remedy.
void add_findings(Document& document, const std::vector<Problem>& findings);
// The same for the first few. The next few get a line each, and the rest a count.
void add_first_findings(Document& document, const std::vector<Problem>& findings);
std::string finding_line(const Problem& finding);
void add_notes(Document& document, const std::vector<AcceptedFinding>& accepted, Lines notes);

// `matrix help` for the first of them, if there is one.
std::vector<NextStep> help_steps(const std::vector<Problem>& faults);

}  // namespace matrix::package
