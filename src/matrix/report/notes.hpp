#pragma once

#include <string>
#include <vector>

#include "core/results/results.hpp"

namespace matrix::report {

// Why some cells were not built or timed, or what makes their timings less sure: said once for all of them.
struct Note {
  // "unavailable", "not timed on NVIDIA T4".
  std::string topic;
  // "cuda 11.8, link static", or "12 cells with link static or minimal".
  std::string subject;
  std::string text;
  std::vector<std::string> cells;
  // For the page to choose by: "status", "not-timed" or "warning"; and the GPU, if it is about one.
  std::string kind;
  std::string gpu;
};

// `cells` are those of the results that are being reported on.
std::vector<Note> notes_of(const Results& results, const std::vector<const CellResult*>& cells);

}  // namespace matrix::report
