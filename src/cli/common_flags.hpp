// One idea has one flag, in every command that has the idea.
#pragma once

#include <filesystem>
#include <optional>

#include "cli/subcommand.hpp"
#include "core/gpu/arch.hpp"
#include "core/results/gates.hpp"

namespace matrix::cli {

// --gpu. A value may be a list: "sm_80,T4", or as CMake writes one, "80;86". `purpose` starts the help.
void declare_gpus(Subcommand& command, const std::string& purpose, const std::function<void(Arch)>& add,
                  const std::function<void()>& take_all = {});

void declare_size_budget(Subcommand& command, const std::string& purpose,
                         const std::function<void(const Budget&)>& set);

// --slowdown and --case-slowdown. What the targets hold now is the default.
void declare_slowdown(Subcommand& command, const std::string& of_what, double& limit);
void declare_case_slowdown(Subcommand& command, double& limit);

}  // namespace matrix::cli
