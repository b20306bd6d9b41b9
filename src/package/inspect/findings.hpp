// The packaging faults that need no GPU to find. docs/inspect.md lists them.
#pragma once

#include <vector>

#include "check/check.hpp"
#include "core/binary/packages/package.hpp"
#include "core/results/built_cell.hpp"
#include "package/inspect/here.hpp"

namespace matrix::package {

// The faults that hold whatever the limits are, the gravest first.
std::vector<Problem> find_faults(const binary::Package& package);
// The same for a built cell's files. It reads little more than their headers.
std::vector<Problem> find_faults(const std::vector<ShippedPath>& shipped);

// What is over the size budget, and the GPUs that are not served.
std::vector<Problem> find_excesses(const check::Subject& subject, const check::Limits& limits);

struct PackageCheck {
  // The gravest first.
  std::vector<Problem> findings;
  std::vector<Problem> unchecked;
  // On this machine.
  std::vector<LoadedLibrary> loaded;
};

// Both of those, and whether the package will load. On this machine, only what keeps it from running.
PackageCheck check_package(const binary::Package& package, const check::Subject& subject,
                           const check::Limits& limits, const Context& context = {});

}  // namespace matrix::package
