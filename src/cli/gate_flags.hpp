// Gates and history on the command line.
#pragma once

#include <filesystem>
#include <optional>

#include "ci/gates/run_checks.hpp"
#include "cli/subcommand.hpp"

namespace matrix::cli {

void declare_skip_gate(Subcommand& command, ci::GateOptions& options);

void declare_check_flags(Subcommand& command, ci::CheckOptions& options);

}  // namespace matrix::cli
