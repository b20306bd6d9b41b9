#include "core/binary/weights.hpp"

#include <algorithm>
#include <mutex>

#include <libdeflate.h>
#include <zstd.h>

#include "core/binary/device/unpacker.hpp"
#include "core/system/interrupt.hpp"
#include "core/system/parallel.hpp"

namespace matrix::binary {
namespace {

// Deflate looks back only 32 kB, so starting afresh this often costs next to nothing.
constexpr size_t weighed_block_bytes = 4 << 20;

// Pieces are deflated together, since a small one alone would weigh more than it does in its file.
Weight weight_of(const std::vector<Bytes>& pieces) {
  std::vector<std::vector<Bytes>> blocks;
  Weight weight;
  for (Bytes piece : pieces) {
    while (!piece.empty()) {
      const size_t used = weight.bytes % weighed_block_bytes;
      if (used == 0) blocks.emplace_back();
      const Bytes part = blocks.back().emplace_back(piece.substr(0, weighed_block_bytes - used));
      weight.bytes += part.size();
      piece.remove_prefix(part.size());
    }
  }
  std::mutex mutex;
  parallel_for(blocks.size(), [&](size_t index) {
    throw_if_interrupted();
    std::string block;
    for (const Bytes part : blocks[index]) block += part;
    const uint64_t deflated = deflated_bytes(block);
    const std::scoped_lock lock(mutex);
    weight.deflated += deflated;
  });
  return weight;
}

// Nothing for an entry that does not unpack: the inventory reports it.
std::string repacked(const FatbinEntry& entry) {
  constexpr int level = 12;
  try {
    EntryUnpacker unpacker;
    unpacker.open(entry);
    const Bytes image = unpacker.whole();
    std::string packed(ZSTD_compressBound(image.size()), '\0');
    const size_t size = ZSTD_compress(packed.data(), packed.size(), image.data(), image.size(), level);
    return size < entry.payload.size() ? packed.substr(0, size) : std::string(entry.payload);
  } catch (const InputError&) {
    return std::string(entry.payload);
  }
}

// Samples are spread evenly over the bytes, so the mean of their shares is the share of the whole.
Weight saved_by_zstd(const std::vector<const FatbinEntry*>& entries) {
  constexpr uint64_t samples = 100;
  uint64_t total = 0;
  for (const FatbinEntry* entry : entries) total += entry->payload.size();
  const uint64_t stride = entries.size() <= samples ? 1 : std::max<uint64_t>(total / samples, 1);
  std::vector<std::pair<const FatbinEntry*, uint64_t>> sample;
  uint64_t passed = stride / 2;
  for (const FatbinEntry* entry : entries) {
    const uint64_t hits = (passed + entry->payload.size()) / stride - passed / stride;
    passed += entry->payload.size();
    if (hits > 0) sample.emplace_back(entry, hits * stride);
  }
  std::mutex mutex;
  double bytes = 0;
  double deflated = 0;
  parallel_for(sample.size(), [&](size_t index) {
    throw_if_interrupted();
    const auto [entry, stands_for] = sample[index];
    const std::string packed = repacked(*entry);
    const auto size = static_cast<double>(entry->payload.size());
    const double gain =
        static_cast<double>(deflated_bytes(entry->payload)) - static_cast<double>(deflated_bytes(packed));
    const std::scoped_lock lock(mutex);
    bytes += static_cast<double>(stands_for) * (size - static_cast<double>(packed.size())) / size;
    deflated += static_cast<double>(stands_for) * gain / size;
  });
  return {static_cast<uint64_t>(bytes), static_cast<uint64_t>(std::max(deflated, 0.0))};
}

}  // namespace

uint64_t deflated_bytes(Bytes block) {
  // On CUDA libraries this level of libdeflate comes nearest to zlib's level 6, at four times the speed.
  constexpr int level = 5;
  const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> compressor(
      libdeflate_alloc_compressor(level), libdeflate_free_compressor);
  if (!compressor) throw std::bad_alloc();
  std::string output(libdeflate_deflate_compress_bound(compressor.get(), block.size()), '\0');
  return libdeflate_deflate_compress(compressor.get(), block.data(), block.size(), output.data(),
                                     output.size());
}

Weights weigh(const std::vector<WeighedObject>& objects) {
  std::map<CodeForm, std::vector<Bytes>> code;
  std::vector<Bytes> debug;
  std::vector<Bytes> rest;
  std::vector<const FatbinEntry*> without_zstd;
  for (const auto& object : objects) {
    std::vector<std::pair<Bytes, std::vector<Bytes>*>> parts;
    for (const Bytes section : object.debug_sections) parts.emplace_back(section, &debug);
    for (const FatbinEntry* entry : object.entries) {
      if (!entry->error.empty()) continue;
      parts.emplace_back(entry->stored, &code[{entry->kind, entry->arch}]);
      if (entry->fatbin != nullptr && entry->compression != Compression::zstd) without_zstd.push_back(entry);
    }
    std::ranges::sort(parts, {}, [](const auto& part) { return part.first.data(); });
    const char* done = object.bytes.data();
    for (const auto& [bytes, pieces] : parts) {
      if (bytes.data() < done) continue;
      rest.emplace_back(done, bytes.data());
      pieces->push_back(bytes);
      done = bytes.data() + bytes.size();
    }
    rest.emplace_back(done, object.bytes.data() + object.bytes.size());
  }
  Weights weights{
      .debug = weight_of(debug), .whole = weight_of(rest), .recompression = saved_by_zstd(without_zstd)};
  weights.whole.add(weights.debug);
  for (const auto& [form, pieces] : code) weights.whole.add(weights.code[form] = weight_of(pieces));
  return weights;
}

}  // namespace matrix::binary
