#include "core/binary/device/decoding.hpp"

#include <algorithm>
#include <atomic>
#include <set>
#include <span>

#include "core/binary/device/cubin_start.hpp"
#include "core/system/interrupt.hpp"
#include "core/system/parallel.hpp"
#include "core/text/units.hpp"

namespace matrix::binary {
namespace {

// For one binary. cuDNN 9.19's largest has 2.3 GB.
constexpr uint64_t max_unpacked_bytes = 64'000'000'000;
// Images above this size get only as many cores as keep their buffers within the budget.
constexpr uint64_t large_image_bytes = 4 << 20;
constexpr uint64_t large_buffers_budget = 128 << 20;
// Finding the symbols of one this small takes as long as unpacking it.
constexpr uint64_t small_cubin_bytes = 16 << 10;

uint64_t fingerprint_of(const FatbinEntry& entry) {
  // Compression spreads a difference over its block, and changes the size.
  const size_t end =
      std::min<size_t>(entry.payload.size(), entry.compression == Compression::zstd ? 256 : 4096);
  uint64_t hash = entry.payload.size() * 1000 + static_cast<uint64_t>(entry.arch.sm);
  for (const Bytes part : {entry.payload.substr(0, end), entry.payload.substr(entry.payload.size() - end)}) {
    hash = hash * 0x9E3779B97F4A7C15 + std::hash<Bytes>()(part);
  }
  return hash;
}

bool start_may_do(const FatbinEntry& entry, Depth depth) {
  return depth != Depth::thorough && !entry.part && entry.kind == CodeKind::sass &&
         entry.compression != Compression::none && entry.unpacked_bytes > small_cubin_bytes;
}

void read_image(const FatbinEntry& entry, Depth depth, EntryUnpacker& unpacker, CodeImage& image) {
  if (entry.kind != CodeKind::sass && entry.kind != CodeKind::ptx) return;
  unpacker.open(entry);
  if (entry.kind == CodeKind::ptx) {
    image.kernels = ptx_kernels(unpacker);
    image.version = ptx_version(unpacker.first(0));
    return;
  }
  const auto symbols = start_may_do(entry, depth) ? symbols_at_start(unpacker) : std::nullopt;
  image.kernels = symbols ? kernels_among(*symbols, entry.unpacked_bytes) : cubin_kernels(unpacker.whole());
  image.version = cubin_toolkit(unpacker.first(0));
}

void decode(const DecodingJob& job, Depth depth, EntryUnpacker& unpacker) {
  throw_if_interrupted();
  try {
    read_image(*job.entry, depth, unpacker, *job.image);
  } catch (const InputError& error) {
    job.image->error = error.what();
  }
}

class JobQueue {
 public:
  JobQueue(std::span<const DecodingJob> jobs, Depth depth) : jobs_(jobs), depth_(depth) {}

  void drain(EntryUnpacker& unpacker) {
    for (size_t index = next_++; index < jobs_.size(); index = next_++) {
      jobs_[index].image->fingerprint = fingerprint_of(*jobs_[index].entry);
      decode(jobs_[index], depth_, unpacker);
    }
  }

 private:
  std::span<const DecodingJob> jobs_;
  Depth depth_;
  std::atomic<size_t> next_{0};
};

void decode_all(std::vector<DecodingJob>& jobs, Depth depth) {
  // Largest first: no core is left with a long job at the end, and buffers seldom grow.
  std::ranges::sort(jobs, std::greater(), [](const DecodingJob& job) { return job.entry->unpacked_bytes; });
  const auto others = std::ranges::stable_partition(jobs, [&](const DecodingJob& job) {
    return job.entry->compression != Compression::none && job.entry->unpacked_bytes > large_image_bytes &&
           !start_may_do(*job.entry, depth);
  });
  const std::span large(jobs.begin(), others.begin());
  size_t large_workers = 0;
  for (uint64_t bytes = 0; large_workers < large.size(); ++large_workers) {
    bytes += large[large_workers].entry->unpacked_bytes;
    if (large_workers > 0 && bytes > large_buffers_budget) break;
  }
  JobQueue large_queue(large, depth);
  JobQueue other_queue(others, depth);
  parallel_for(std::min<size_t>(usable_cores(), jobs.size()), [&](size_t worker) {
    EntryUnpacker unpacker;
    // Fresh pages cost as much as unpacking into them, so every other core leaves the largest alone.
    if (worker < large_workers && worker % 2 == 0) large_queue.drain(unpacker);
    other_queue.drain(unpacker);
    if (worker < large_workers) large_queue.drain(unpacker);
  });
}

void survey(std::vector<DecodingJob>& jobs) {
  std::ranges::stable_sort(jobs, {}, [](const DecodingJob& job) { return job.entry->unpacked_bytes; });
  std::set<CodeForm> with_kernels;
  EntryUnpacker unpacker;
  for (const auto& job : jobs) {
    job.image->fingerprint = fingerprint_of(*job.entry);
    if (with_kernels.contains({job.entry->kind, job.entry->arch})) continue;
    decode(job, Depth::survey, unpacker);
    if (!job.image->kernels.empty()) with_kernels.insert({job.entry->kind, job.entry->arch});
  }
}

void check_total_size(const std::vector<DecodingJob>& jobs) {
  uint64_t bytes = 0;
  for (const auto& job : jobs) {
    // A claim beyond the limit for one image is refused on its own, and never unpacked.
    if (job.entry->unpacked_bytes <= max_image_bytes) bytes += job.entry->unpacked_bytes;
  }
  if (bytes <= max_unpacked_bytes) return;
  throw InputError("its GPU code unpacks to {}, more than the limit of {}", format_bytes(bytes),
                   format_bytes(max_unpacked_bytes));
}

}  // namespace

void decode_images(std::vector<DecodingJob> jobs, Depth depth) {
  if (depth == Depth::layout) return;
  check_total_size(jobs);
  if (depth == Depth::survey) {
    survey(jobs);
  } else {
    decode_all(jobs, depth);
  }
}

}  // namespace matrix::binary
