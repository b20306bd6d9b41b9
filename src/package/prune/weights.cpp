#include "package/prune/weights.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "core/formats/deflate.hpp"
#include "core/system/parallel.hpp"
#include "package/prune/repack.hpp"

namespace matrix::prune {
namespace {

constexpr uint64_t window_bytes = 128 << 10;
// Sampling stops at these standard errors, as shares of the result. They are those of random samples, and
// evenly spread ones do several times better.
constexpr double usual_error = 0.01;
constexpr double zstd_error = 0.04;
constexpr double rough_error = 0.06;
constexpr double any_error = std::numeric_limits<double>::infinity();

// The sum of value(index) over parts of these sizes, or an estimate of it. Parts are drawn in proportion to
// their size, at points that spread evenly however many there are.
double sum_by_sampling(const std::vector<uint64_t>& sizes, const std::function<double(size_t)>& value,
                       double allowed_error = usual_error) {
  // Where any error will do, two small batches are drawn.
  const size_t batch = std::isinf(allowed_error) ? std::clamp<size_t>(sizes.size() / 32, 2, 16) : 32;
  std::vector<double> ends;
  for (const uint64_t size : sizes)
    ends.push_back((ends.empty() ? 0 : ends.back()) + static_cast<double>(size));
  std::map<size_t, double> known;
  const auto measure = [&](std::vector<size_t> parts) {
    std::erase_if(parts, [&](size_t part) { return !known.emplace(part, 0).second; });
    parallel_for(parts.size(), [&](size_t index) { known.at(parts[index]) = value(parts[index]); });
  };
  double sum = 0;
  double squares = 0;
  for (size_t drawn = 0; drawn + batch < sizes.size() / 2;) {
    std::vector<size_t> parts;
    while (parts.size() < batch) {
      const double point = std::fmod(0.5 + static_cast<double>(drawn++) * std::numbers::phi, 1) * ends.back();
      parts.push_back(std::ranges::upper_bound(ends, point) - ends.begin());
    }
    measure(parts);
    for (const size_t part : parts) {
      const double share = known[part] / static_cast<double>(sizes[part]);
      sum += share;
      squares += share * share;
    }
    const auto count = static_cast<double>(drawn);
    const double mean = sum / count;
    if (drawn > batch && (std::isinf(allowed_error) ||
                          squares / count - mean * mean <= std::pow(allowed_error * mean, 2) * count))
      return mean * ends.back();
  }
  std::vector<size_t> all(sizes.size());
  std::iota(all.begin(), all.end(), 0);
  measure(all);
  double total = 0;
  for (const auto& [part, each] : known) total += each;
  return total;
}

double deflated_size(Bytes block, Bytes before = {}) {
  constexpr size_t reach = 32 << 10;
  before.remove_prefix(before.size() - std::min(before.size(), reach));
  const size_t known = before.empty() ? 0 : deflated(before).size();
  return static_cast<double>(deflated(std::string(before).append(block)).size()) - static_cast<double>(known);
}

// An image can unpack to a hundred megabytes, so slices of the images are drawn, and not whole ones.
constexpr uint64_t slice_bytes = 512 << 10;

struct ImageSlice {
  const binary::FatbinEntry* entry = nullptr;
  uint64_t start = 0;
  // Its share of the entry's stored bytes, which foretell the packed size better than unpacked ones.
  uint64_t stored = 0;

  std::string packed() const {
    binary::EntryUnpacker unpacker;
    try {
      unpacker.open(*entry);
      const Bytes image = unpacker.first(start + slice_bytes);
      return std::string(entry->stored.begin(), start == 0 ? entry->payload.begin() : entry->stored.begin()) +
             repacked_slice(image.substr(std::min(start, image.size()), slice_bytes), image.substr(0, start));
    } catch (const InputError&) {
      return std::string(entry->stored.substr(0, stored));
    }
  }
};

// Small images are often so alike that deflate finds one's packed bytes again in the next. So a run of them
// is weighed together, after those before it. Returns its size as packed, and once deflated.
std::pair<double, double> weigh_run(const std::vector<ImageSlice>& slices, size_t first, size_t end) {
  constexpr size_t reach = 32 << 10;
  std::string run;
  for (size_t index = first; index < end; ++index) run += slices[index].packed();
  std::string before;
  for (size_t index = first; end - first > 1 && index > 0 && before.size() < reach; --index)
    before.insert(0, slices[index - 1].packed());
  return {run.size(), deflated_size(run, before)};
}

}  // namespace

Scales::Scales(Bytes file, bool rough) : file_(file), rough_(rough) {}

double Scales::deflated_window(size_t index) {
  std::unique_lock lock(mutex_);
  if (const auto known = windows_.find(index); known != windows_.end()) return known->second;
  lock.unlock();
  const double size =
      deflated_size(file_.substr(index * window_bytes, window_bytes), file_.substr(0, index * window_bytes));
  lock.lock();
  return windows_[index] = size;
}

std::pair<double, bool> Scales::whole() {
  if (rough_) return {estimate_deflated({file_}), false};
  constexpr uint64_t largest_exact = 128 << 20;
  const bool exact = file_.size() <= largest_exact;
  const uint64_t step = exact ? deflate_block_bytes : window_bytes;
  std::vector<uint64_t> sizes;
  for (uint64_t at = 0; at < file_.size(); at += step) sizes.push_back(std::min(step, file_.size() - at));
  const auto part = [&](size_t index) {
    return exact ? deflated_size(file_.substr(index * step, step)) : deflated_window(index);
  };
  return {sum_by_sampling(sizes, part, exact ? 0 : usual_error), exact};
}

double Scales::saved_without(const std::vector<Range>& ranges) {
  if (rough_) {
    std::vector<Bytes> pieces;
    for (const Range range : ranges) pieces.push_back(file_.substr(range.begin, range.size()));
    return static_cast<double>(estimate_deflated(pieces));
  }
  std::vector<size_t> windows;
  std::vector<uint64_t> sizes;
  for (Range range : ranges) {
    while (range.size() > 0) {
      const size_t window = range.begin / window_bytes;
      const uint64_t end = std::min(range.end, (window + 1) * window_bytes);
      if (windows.empty() || windows.back() != window) {
        windows.push_back(window);
        sizes.push_back(0);
      }
      sizes.back() += end - std::exchange(range.begin, end);
    }
  }
  const auto remains_of = [&](Range part) {
    std::string kept;
    for (auto cut = std::ranges::upper_bound(ranges, part.begin, {}, &Range::end);
         cut != ranges.end() && cut->begin < part.end; ++cut) {
      kept += file_.substr(part.begin, Range{part.begin, cut->begin}.size());
      part.begin = std::min(cut->end, part.end);
    }
    return kept.append(file_.substr(part.begin, part.size()));
  };
  return sum_by_sampling(sizes, [&](size_t index) {
    const uint64_t start = windows[index] * window_bytes;
    const std::string kept = remains_of({start, std::min(start + window_bytes, file_.size())});
    const std::string before = remains_of({start - std::min(start, window_bytes), start});
    return deflated_window(windows[index]) - (kept.empty() ? 0 : deflated_size(kept, before));
  });
}

std::pair<double, double> Scales::saved_by_zstd(const std::vector<const binary::FatbinEntry*>& entries) {
  std::vector<Range> ranges;
  std::vector<ImageSlice> slices;
  // Where each run of slices starts, and its stored size.
  std::vector<size_t> runs;
  std::vector<uint64_t> sizes;
  uint64_t in_run = slice_bytes;
  double stored = 0;
  for (const binary::FatbinEntry* entry : entries) {
    const uint64_t unpacked =
        entry->compression == binary::Compression::none ? entry->payload.size() : entry->unpacked_bytes;
    if (!can_repack(*entry) || unpacked == 0 || unpacked > binary::max_image_bytes) continue;
    const uint64_t offset = entry->stored.data() - file_.data();
    ranges.push_back({offset, offset + entry->stored.size()});
    stored += static_cast<double>(entry->stored.size());
    for (uint64_t start = 0; start < unpacked; start += slice_bytes) {
      const uint64_t bytes = std::min(slice_bytes, unpacked - start);
      if (in_run + bytes > slice_bytes) {
        runs.push_back(slices.size());
        sizes.push_back(in_run = 0);
      }
      in_run += bytes;
      slices.push_back({entry, start, 1 + bytes * entry->stored.size() / unpacked});
      sizes.back() += slices.back().stored;
    }
  }
  if (slices.empty()) return {};
  runs.push_back(slices.size());
  std::vector<std::optional<std::pair<double, double>>> weights(sizes.size());
  const auto weight = [&](size_t run) {
    if (!weights[run]) weights[run] = weigh_run(slices, runs[run], runs[run + 1]);
    return weights[run].value();
  };
  const double in_wheel =
      sum_by_sampling(sizes, [&](size_t run) { return weight(run).second; }, rough_ ? any_error : zstd_error);
  const double packed =
      sum_by_sampling(sizes, [&](size_t run) { return weight(run).first; }, rough_ ? any_error : rough_error);
  std::ranges::sort(ranges, {}, &Range::begin);
  return {stored - packed, saved_without(ranges) - in_wheel};
}

}  // namespace matrix::prune
