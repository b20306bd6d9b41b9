// The flags of the commands that take a matrix.
#pragma once

#include "cli/subcommand.hpp"
#include "matrix/pipeline/pipeline.hpp"

namespace matrix::cli {

void declare_network_flags(Subcommand& command, provision::NetworkOptions& options);

// The matrix, which of its cells, and where their inputs come from.
void declare_program_flags(Subcommand& command, plan::TypedMatrix& typed);
void declare_plan_flags(Subcommand& command, pipeline::PlanOptions& options);

// For --out. Made before the work, so that an hour's results do not end at a folder that cannot be written.
fs::path writable_folder(const fs::path& folder);

}  // namespace matrix::cli
