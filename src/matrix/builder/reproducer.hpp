// Builds src/reproducer in a cell: the payload that stands for the user's library, and the runner.
#pragma once

#include "core/gpu/arch.hpp"
#include "core/results/built_cell.hpp"
#include "matrix/builder/build_runner.hpp"
#include "matrix/plan/cells.hpp"
#include "matrix/provision/provisioner.hpp"

namespace matrix::builder {

// A payload that is compiled, and yet to be linked.
struct PayloadLink {
  std::vector<std::string> arguments;
  std::vector<LinkedLibrary> libraries;
  // Set by link_payload() to the store's entry, unless that was there already.
  fs::path new_entry;
};

// Fills in the provenance's compiler, linker and link line. `gpus` are the matrix's targets, and `parts` the
// suite's payload_parts().
PayloadLink compile_payload(BuildRunner& builder, const plan::Cell& cell, const provision::CellTrees& trees,
                            const std::vector<Arch>& gpus, const std::vector<std::string>& parts,
                            Provenance& provenance);

// The cell without its tools, which only timing needs.
BuiltCell link_payload(BuildRunner& builder, const plan::Cell& cell, const provision::CellTrees& trees,
                       PayloadLink& link);

// The folder with the runner, and CUPTI if the toolkit has it.
fs::path build_runner(BuildRunner& builder, const provision::Tree& cuda);

}  // namespace matrix::builder
