#pragma once

#include <optional>

#include "core/binary/device/unpacker.hpp"
#include "core/binary/host/elf.hpp"

namespace matrix::binary {

// The symbols of the open cubin, found by unpacking little more than them. Nothing unless that is certain to
// give every kernel: the caller then reads the whole cubin. A few records that are no symbols may follow
// them.
std::optional<ElfSymbols> symbols_at_start(EntryUnpacker& cubin);

}  // namespace matrix::binary
