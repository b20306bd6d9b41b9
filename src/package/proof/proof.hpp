// Whether a pruned copy does for a user's program what the original does. Field names are JSON keys.
#pragma once

#include "check/check.hpp"
#include "check/timing/statistics.hpp"
#include "core/results/built_cell.hpp"
#include "workload/program/program_bench.hpp"

namespace matrix::package {

// `what` becomes its problem's kind: "files", "exit-status", "output", "kernels" or "gpu-time".
check::Check proof_check(Gate gate, std::string what, check::Outcome outcome, std::string summary);

// The typical values of the runs, whose ratio the comparison gives.
struct ProofMeasure {
  // "gpu-time" and "start-up" are in microseconds, "host-memory" and "gpu-memory" in bytes.
  std::string name;
  bool in_bytes = false;
  double original = 0;
  double pruned = 0;
  Comparison comparison;
};

struct Proof {
  std::string command;
  std::string gpu;
  // The gravest of the checks'.
  check::Outcome outcome = check::Outcome::within;
  std::vector<check::Check> checks;
  std::vector<ProofMeasure> measures;
  // Demangled: those that one side launched in every run, and the other in none.
  std::vector<std::string> missing_kernels;
  std::vector<std::string> new_kernels;
  std::vector<Cause> causes;
  // What could not be compared.
  std::vector<std::string> notes;
};

struct ProofSide {
  workload::ProgramBench bench;
  // The input's files that the program loads, as this side has them.
  std::vector<ShippedPath> files;
};

// `files` tells whether the pruned files were loaded at all.
Proof judge_proof(const ProofSide& original, const ProofSide& pruned, check::Check files,
                  double max_slowdown);

}  // namespace matrix::package
