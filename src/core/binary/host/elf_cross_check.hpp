// An independent check of ElfFile, and of any ELF file that matrix writes: LIEF reads the same tables.
#pragma once

#include <string>
#include <vector>

#include "core/binary/bytes.hpp"

namespace matrix::binary {

// Compares the sections, the dynamic symbols, the needed libraries and the soname of a shared library or a
// program. Gives a sentence for the first difference in each, so none means that the readers agree. ElfFile
// goes by the section table and LIEF by the segments, as the loader does, so a file in which those two
// contradict each other shows too. LIEF is given the file's ElfOutline, so offsets and sizes are those in
// that.
std::vector<std::string> cross_check_elf(Bytes bytes);

}  // namespace matrix::binary
