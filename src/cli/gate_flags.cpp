#include "cli/gate_flags.hpp"

#include <spdlog/spdlog.h>

namespace matrix::cli {

void declare_skip_gate(Subcommand& command, ci::GateOptions& options) {
  command.value({"--skip-gate", "GATE", "Leave this gate out, and say so: slowdown, on a machine with no GPU",
                 false, true},
                [&options](const std::string& typed) { options.skip.insert(parse_enum<Gate>(typed)); });
}

void declare_check_flags(Subcommand& command, ci::CheckOptions& options) {
  command.flag("--check", options.check, "Apply the matrix's gates, and exit with 1 if one fails");
  declare_skip_gate(command, options.gates);
  command.value(
      {"--history", "FILE", "Add the run to this SQLite file; --check then holds it to the earlier runs"},
      Subcommand::into(options.history));
}

}  // namespace matrix::cli
