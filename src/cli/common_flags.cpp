#include "cli/common_flags.hpp"

#include "core/binary/device/drivers.hpp"
#include "core/text/units.hpp"

namespace matrix::cli {

void declare_gpu_names(Subcommand& command, const std::string& purpose, const Subcommand::Setter& add,
                       const std::function<void()>& take_all) {
  const auto read = [add, take_all](const std::string& typed) {
    if (take_all && same_word(typed, "all")) return take_all();
    const std::vector<std::string> names = split_gpu_list(typed);
    if (names.empty() && take_all) return take_all();
    if (names.empty()) throw InputError("expected an architecture or a GPU's name");
    for (const auto& name : names) {
      add(name);
      prefer_gpu_name(name);
    }
  };
  command.value({"--gpu", "GPU", purpose + ". Write A100, sm_86, or a list such as T4,H100", false, true},
                read);
}

void declare_gpus(Subcommand& command, const std::string& purpose, const std::function<void(Arch)>& add,
                  const std::function<void()>& take_all) {
  declare_gpu_names(command, purpose, [add](const std::string& name) { add(parse_arch(name)); }, take_all);
}

void declare_driver(Subcommand& command, const std::string& purpose, std::optional<Version>& driver) {
  command.value({"--driver", "VERSION", purpose + ". Write a version such as 535"},
                [&driver](const std::string& typed) { driver = binary::parse_driver(typed); });
}

void declare_size_budget(Subcommand& command, const std::string& purpose,
                         const std::function<void(const Budget&)>& set) {
  const auto read = [set](const std::string& typed) { set(parse_typed_budget(typed)); };
  command.value({"--size-budget", "SIZE", purpose + ". Write 800MB, 1GiB, pypi (100MiB) or pypi-max (1GiB)"},
                read);
}

void declare_slowdown(Subcommand& command, const std::string& of_what, double& limit) {
  command.value({"--slowdown", "PERCENT",
                 fmt::format("How much slower {} may be (default {:g}%)", of_what, limit * 100)},
                [&limit](const std::string& typed) { limit = parse_percent(typed); });
}

void declare_case_slowdown(Subcommand& command, double& limit) {
  command.value({"--case-slowdown", "PERCENT",
                 fmt::format("How much slower any one case may be (default {:g}%)", limit * 100)},
                [&limit](const std::string& typed) { limit = parse_percent(typed); });
}

}  // namespace matrix::cli
