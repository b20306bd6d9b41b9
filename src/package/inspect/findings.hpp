// The packaging faults that need no GPU to find. docs/inspect.md lists them.
#pragma once

#include <optional>
#include <vector>

#include "core/binary/packages/package.hpp"
#include "core/results/built_cell.hpp"
#include "core/results/problem.hpp"
#include "core/text/version.hpp"

namespace matrix::package {

// The gravest first. With no `gpus`, no GPU is checked. The budget is for Package::stored_bytes.
std::vector<Problem> find_faults(const binary::Package& package, const std::vector<Arch>& gpus,
                                 std::optional<uint64_t> size_budget);

// With what takes a package's every kernel and file to find: whether it will load.
std::vector<Problem> check_package(const binary::Package& package, const std::vector<Arch>& gpus,
                                   const std::optional<Version>& driver, std::optional<uint64_t> size_budget);

// For a built cell. Reads little more than headers, and the budget is for the files' raw bytes.
std::vector<Problem> find_faults(const std::vector<ShippedPath>& shipped, const std::vector<Arch>& gpus,
                                 std::optional<uint64_t> size_budget);

}  // namespace matrix::package
