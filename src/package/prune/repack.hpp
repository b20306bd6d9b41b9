// Writes the headers of a fatbin and of its entries anew.
#pragma once

#include "core/binary/device/unpacker.hpp"

namespace matrix::prune {

// The entry, packed with zstd. Empty where that gains nothing, or it is stored in a way that is not known.
std::string repack(const binary::FatbinEntry& entry, binary::EntryUnpacker& unpacker);

// Whether it is stored in a way that is known, and that zstd could improve on.
bool can_repack(const binary::FatbinEntry& entry);
// A slice of an unpacked image, packed much as it would be within the whole.
std::string repacked_slice(binary::Bytes slice, binary::Bytes before);

// The header of this fatbin, once its entries take so many bytes.
std::string fatbin_header(binary::Bytes fatbin, uint64_t entry_bytes);

}  // namespace matrix::prune
