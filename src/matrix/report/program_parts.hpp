// What a user's program did in each cell, as tables that every form of the report shows.
#pragma once

#include "core/document/document.hpp"
#include "core/results/results.hpp"

namespace matrix::report {

// Field names are the keys that the page reads.
struct ProgramPart {
  std::string title;
  Table table;
};

// Empty unless the cells ran a program.
std::vector<ProgramPart> program_parts(const Results& results);

}  // namespace matrix::report
