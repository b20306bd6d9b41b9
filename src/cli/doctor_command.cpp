#include "cli/commands.hpp"
#include "cli/output_flags.hpp"
#include "cli/plan_flags.hpp"
#include "core/document/document.hpp"
#include "matrix/pipeline/doctor.hpp"

namespace matrix::cli {
namespace {

std::string doctor_text(std::vector<pipeline::Check> checks) {
  std::ranges::stable_sort(checks, std::greater(), &pipeline::Check::status);
  const pipeline::Health worst = checks.front().status;
  Lines names;
  Lines lines;
  for (const auto& check : checks) {
    if (check.status == worst) names.push_back(check.name);
    lines.push_back(fmt::format("{:8} {}: {}", name_of(check.status), check.name, check.found));
    if (!check.remedy.empty()) lines.push_back(fmt::format("{:8} to fix: {}", "", check.remedy));
  }
  Document document;
  if (worst == pipeline::Health::broken)
    return document.title("This machine cannot run a matrix, because of: " + listed(names))
        .lines(lines)
        .text();
  document.title(worst == pipeline::Health::ok
                     ? "This machine can build and time a matrix"
                     : "This machine can run a matrix, with limits on: " + listed(names));
  return document.next({{{"matrix", "run", "smoke"}, "builds three small cells"}}).lines(lines).text();
}

}  // namespace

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
    print(options->json ? json_text({{"format", 1}, {"checks", as_json(checks)}}) : doctor_text(checks));
    return std::ranges::count(checks, pipeline::Health::broken, &pipeline::Check::status) > 0
               ? exit_environment_failed
               : exit_ok;
  };
}

}  // namespace matrix::cli
