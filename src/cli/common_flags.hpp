// One idea has one flag, in every command that has the idea.
#pragma once

#include <filesystem>
#include <optional>

#include "cli/subcommand.hpp"
#include "core/gpu/arch.hpp"
#include "core/results/gates.hpp"
#include "core/text/version.hpp"

namespace matrix::cli {

// --gpu. A value may be a list: "sm_80,T4", or as CMake writes one, "80;86". `purpose` starts the help.
void declare_gpus(Subcommand& command, const std::string& purpose, const std::function<void(Arch)>& add,
                  const std::function<void()>& take_all = {});
// The same, with each GPU as it was typed.
void declare_gpu_names(Subcommand& command, const std::string& purpose, const Subcommand::Setter& add,
                       const std::function<void()>& take_all = {});

void declare_driver(Subcommand& command, const std::string& purpose, std::optional<Version>& driver);

void declare_size_budget(Subcommand& command, const std::string& purpose,
                         const std::function<void(const Budget&)>& set);

// --slowdown and --case-slowdown. What the targets hold now is the default.
void declare_slowdown(Subcommand& command, const std::string& of_what, double& limit);
void declare_case_slowdown(Subcommand& command, double& limit);

}  // namespace matrix::cli
