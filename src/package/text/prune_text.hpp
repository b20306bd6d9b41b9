#pragma once

#include "package/proof/proof.hpp"
#include "package/prune/options.hpp"

namespace matrix::package {

std::string prune_text(const prune::PruneReport& report);
std::string program_proof_text(const Proof& proof);

}  // namespace matrix::package
