// Why a case is slower than another, or broken. Every cause quotes what was measured; none is a guess.
#pragma once

#include <vector>

#include "check/subject.hpp"
#include "core/suite/suite.hpp"

namespace matrix::check {

// One case, of one subject, on one GPU.
struct Measured {
  Timed in;
  const CaseResult& result;
  // Null where the suite is not at hand.
  const Case* work = nullptr;
};

// For a case that is slower than in the reference, or that runs only there. The most telling cause comes
// first. A slow case always gets one, of kind "unknown" if need be.
std::vector<Cause> causes_against(const Measured& own, const Measured& reference,
                                  const std::string& reference_name);

// For two cases of one cell, of which `slow` should have been faster.
std::vector<Cause> causes_within_cell(const Measured& slow, const Measured& other);

// With its cost in bytes, where that is known.
std::string remedy_text(const Cause& cause);

}  // namespace matrix::check
