// What a user's program did in each cell, as tables that every form of the report shows.
#pragma once

#include "core/document/document.hpp"
#include "core/results/results.hpp"

namespace matrix::report {

// Empty unless the cells ran a program.
std::vector<Table> program_parts(const Results& results);

}  // namespace matrix::report
