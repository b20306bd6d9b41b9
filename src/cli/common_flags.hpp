// One idea has one flag, in every command that has the idea.
#pragma once

#include <filesystem>
#include <optional>

#include "cli/subcommand.hpp"
#include "core/gpu/arch.hpp"

namespace matrix::cli {

// --gpu. A value may be a list: "sm_80,T4", or as CMake writes one, "80;86". `purpose` starts the help.
void declare_gpus(Subcommand& command, const std::string& purpose, const std::function<void(Arch)>& add,
                  const std::function<void()>& take_all = {});

// --size-budget. `is_upload` tells one of PyPI's limits, which count compressed bytes.
void declare_size_budget(Subcommand& command, const std::string& purpose,
                         const std::function<void(uint64_t bytes, bool is_upload)>& set);

// --slowdown and --case-slowdown. What the targets hold now is the default.
void declare_slowdown(Subcommand& command, const std::string& of_what, double& limit);
void declare_case_slowdown(Subcommand& command, double& limit);

}  // namespace matrix::cli
