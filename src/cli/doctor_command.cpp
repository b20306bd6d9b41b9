#include "cli/commands.hpp"
#include "cli/output_flags.hpp"
#include "cli/plan_flags.hpp"
#include "core/document/document.hpp"
#include "matrix/pipeline/doctor.hpp"

namespace matrix::cli {

Action declare_doctor(Subcommand& command) {
  struct Options {
    provision::NetworkOptions network;
    bool json = false;
  };
  const auto options = std::make_shared<Options>();
  declare_network_flags(command, options->network);
  declare_format(command, options->json);
  command.examples({"matrix doctor", "matrix doctor --offline --format json"});
  return [options] {
    const auto checks = pipeline::check_machine(options->network);
    Lines lines;
    for (const auto& check : checks) {
      lines.push_back(fmt::format("{:8} {}: {}", name_of(check.status), check.name, check.found));
      if (!check.remedy.empty()) lines.push_back(fmt::format("{:8} to fix: {}", "", check.remedy));
    }
    print(options->json ? json_text({{"format", 1}, {"checks", as_json(checks)}})
                        : Document().lines(lines).text());
    return std::ranges::count(checks, pipeline::Health::broken, &pipeline::Check::status) > 0
               ? exit_environment_failed
               : exit_ok;
  };
}

}  // namespace matrix::cli
