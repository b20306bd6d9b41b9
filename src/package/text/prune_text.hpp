#pragma once

#include "package/proof/proof.hpp"
#include "package/prune/options.hpp"
#include "package/split/split.hpp"

namespace matrix::package {

// `input` is as the user typed it. A proof that failed is why nothing was written.
std::string prune_text(const prune::PruneReport& report, const std::string& input,
                       const std::optional<Proof>& proof);
std::string record_text(const fs::path& file, const std::string& input, const stubs::Workload& workload);
std::string split_text(const SplitReport& report, const std::string& input, const prune::Options& cuts,
                       bool markdown);
std::string program_proof_text(const Proof& proof);

}  // namespace matrix::package
