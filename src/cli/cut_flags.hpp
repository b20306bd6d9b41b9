// What `prune` and `split` share on the command line.
#pragma once

#include "cli/subcommand.hpp"
#include "package/prune/options.hpp"

namespace matrix::cli {

// `gpu_help` says what naming a GPU does in this command.
void declare_cuts(Subcommand& command, const std::string& gpu_help, prune::Options& options, bool& overwrite);

}  // namespace matrix::cli
