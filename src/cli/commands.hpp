// Each is defined in NAME_command.cpp; fetch shares that of plan.
#pragma once

#include "cli/subcommand.hpp"

namespace matrix::cli {

Action declare_bench(Subcommand& command);
Action declare_bisect(Subcommand& command);
Action declare_bundle(Subcommand& command);
Action declare_capture(Subcommand& command);
Action declare_compare(Subcommand& command);
Action declare_compare_logs(Subcommand& command);
Action declare_diff(Subcommand& command);
Action declare_doctor(Subcommand& command);
Action declare_fetch(Subcommand& command);
Action declare_gc(Subcommand& command);
Action declare_history(Subcommand& command);
Action declare_import_log(Subcommand& command);
Action declare_init(Subcommand& command);
Action declare_inspect(Subcommand& command);
Action declare_minimize(Subcommand& command);
Action declare_plan(Subcommand& command);
Action declare_prune(Subcommand& command);
Action declare_report(Subcommand& command);
Action declare_run(Subcommand& command);
Action declare_search(Subcommand& command);
Action declare_split(Subcommand& command);
Action declare_versions(Subcommand& command);

}  // namespace matrix::cli
