#include "package/inspect/shipped_size.hpp"

#include <atomic>
#include <mutex>

#include "core/binary/inventory.hpp"
#include "core/binary/kernel_groups.hpp"
#include "core/formats/deflate.hpp"
#include "core/system/hash.hpp"
#include "core/system/mapped_file.hpp"
#include "core/system/parallel.hpp"

namespace matrix::package {
namespace {

// Deflate looks back only 32 kB, so starting afresh every few megabytes costs next to nothing. Cutting where
// a fatbin starts makes two links of one archive fall into the same blocks, wherever the linker put them.
std::vector<binary::Bytes> blocks_of(binary::Bytes bytes) {
  constexpr size_t shortest = 1 << 20;
  constexpr size_t longest = 8 << 20;
  std::vector<binary::Bytes> blocks;
  while (!bytes.empty()) {
    const binary::Bytes most = bytes.substr(0, longest);
    blocks.push_back(most.substr(0, binary::find_bytes(most, binary::fatbin_magic, shortest)));
    bytes.remove_prefix(blocks.back().size());
  }
  return blocks;
}

uint64_t deflated_bytes(binary::Bytes block) {
  // On CUDA libraries this level of libdeflate comes nearest to zlib's level 6, at four times the speed.
  constexpr int level = 5;
  return deflated(block, level).size();
}

// The cells of a matrix share most of their bytes, and hashing a block is fifty times quicker than deflating
// it.
uint64_t remembered_deflated_size(binary::Bytes block) {
  static std::mutex mutex;
  static std::map<std::pair<size_t, size_t>, uint64_t> sizes;
  const std::pair key(block.size(), std::hash<binary::Bytes>()(block));
  std::unique_lock lock(mutex);
  if (const auto known = sizes.find(key); known != sizes.end()) return known->second;
  lock.unlock();
  const uint64_t size = deflated_bytes(block);
  lock.lock();
  return sizes[key] = size;
}

}  // namespace

ShippedFile measure_file(const ShippedPath& shipped, KernelLists* kernel_names) {
  ShippedFile file{.name = shipped.name, .library = shipped.library, .sha256 = sha256_of_file(shipped.file)};
  if (kernel_names != nullptr) file.kernel_groups.emplace();
  if (!binary::is_binary_file(shipped.file)) {
    file.bytes = std::filesystem::file_size(shipped.file);
    file.bytes_by_section["[not a binary]"] = file.bytes_by_sm["host"] = file.bytes;
    file.code.emplace();
    return file;
  }
  const binary::Inventory inventory = binary::read_inventory(
      shipped.file, kernel_names != nullptr ? binary::Depth::kernels : binary::Depth::survey);
  file.bytes = inventory.bytes;
  file.bytes_by_section = inventory.bytes_by_section();
  if (!inventory.has_unread_forms()) {
    file.code.emplace();
    for (const CodeForm& form : inventory.kernel_forms()) file.code->push_back(form.name());
  }
  if (kernel_names != nullptr && inventory.host.part_of.empty()) {
    file.kernel_groups = binary::kernel_groups(inventory, kernel_names);
  } else {
    file.kernel_groups.reset();
  }
  uint64_t host_bytes = inventory.bytes;
  inventory.for_each_image([&](const binary::ObjectInventory& /*object*/, const binary::CodeImage& image) {
    file.bytes_by_sm[image.sm_name()] += image.bytes;
    host_bytes -= image.bytes;
  });
  file.bytes_by_sm["host"] = host_bytes;
  return file;
}

uint64_t deflated_size(const std::filesystem::path& file) {
  const MappedFile mapped(file);
  const std::vector<binary::Bytes> blocks = blocks_of(mapped.bytes());
  std::atomic<uint64_t> total{0};
  parallel_for(blocks.size(), [&](size_t index) { total += remembered_deflated_size(blocks[index]); });
  return total;
}

}  // namespace matrix::package
