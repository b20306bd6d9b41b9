#pragma once

#include <filesystem>

#include "ci/gates/gates.hpp"
#include "core/document/document.hpp"

namespace matrix::ci {

// Each cause once, the gravest first, with a few of its findings under it.
std::string gates_text(const GateReport& report, bool markdown, const std::vector<NextStep>& steps = {});

// A suite for each gate. A check that was not evaluated is an error, or skipped where that only warns.
std::string gates_junit(const GateReport& report);

std::string gates_json(const GateReport& report);

// gates.md, gates.xml and gates.json.
void write_gate_outputs(const GateReport& report, const std::filesystem::path& folder);
// So that an old verdict does not lie beside results that were not checked.
void remove_gate_outputs(const std::filesystem::path& folder);

}  // namespace matrix::ci
