// Writes the small library that stands in for one which is left out. It holds none of the original's code:
// only its name, what it needs, and the names and versions of its symbols.
#pragma once

#include "package/stubs/library.hpp"

namespace matrix::stubs {

enum class Trigger { call, load };

bool is_stub(const binary::ElfFile& elf);

// The stub prints why the program ends, and ends it. `record` goes into binary::workload_section. Throws
// InputError if the original has no table of symbols, or is for neither x86-64 nor aarch64.
std::string write_stub(const Library& original, Trigger trigger, const std::string& record);

}  // namespace matrix::stubs
