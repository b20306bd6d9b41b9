#pragma once

#include "package/proof/proof.hpp"
#include "package/prune/options.hpp"
#include "package/split/split.hpp"

namespace matrix::package {

std::string prune_text(const prune::PruneReport& report);
std::string record_text(const fs::path& file, const stubs::Workload& workload);
std::string split_text(const SplitReport& report, bool markdown);
std::string program_proof_text(const Proof& proof);

}  // namespace matrix::package
