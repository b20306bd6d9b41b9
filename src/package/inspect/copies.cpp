#include "package/inspect/copies.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "package/loading/library_kinds.hpp"

namespace matrix::package {
namespace {

// Places in the list of binaries.
using Holders = std::set<size_t>;

struct HeldImage {
  uint64_t bytes = 0;
  Holders holders;
};

// The bytes of distinct images, by exactly which files hold them.
std::map<Holders, uint64_t> bytes_by_holders(const std::vector<binary::Inventory>& binaries) {
  std::unordered_map<uint64_t, HeldImage> images;
  for (size_t index = 0; index < binaries.size(); ++index) {
    // An archive beside its shared library is how development packages are meant to be.
    if (!binaries[index].linked() || !binaries[index].has_kernels()) continue;
    binaries[index].for_each_image(
        [&](const binary::ObjectInventory& /*object*/, const binary::CodeImage& image) {
          if (!image.error.empty()) return;
          HeldImage& held = images[image.fingerprint];
          held.bytes = image.bytes;
          held.holders.insert(index);
        });
  }
  std::map<Holders, uint64_t> bytes;
  for (const auto& [fingerprint, image] : images) bytes[image.holders] += image.bytes;
  return bytes;
}

struct Group {
  Holders holders;
  uint64_t wasted_bytes = 0;
  bool among_vendor_files = false;
};

// Joins `added` with the groups of its kind that it has a file in common with.
void join(std::vector<Group>& groups, Group added) {
  for (auto group = groups.begin(); group != groups.end();) {
    const bool touches =
        std::ranges::any_of(group->holders, [&](size_t file) { return added.holders.contains(file); });
    if (!touches || group->among_vendor_files != added.among_vendor_files) {
      ++group;
      continue;
    }
    added.holders.merge(group->holders);
    added.wasted_bytes += group->wasted_bytes;
    group = groups.erase(group);
  }
  groups.push_back(std::move(added));
}

}  // namespace

std::vector<SharedCode> find_shared_code(const std::vector<binary::Inventory>& binaries) {
  if (binaries.size() < 2) return {};
  const auto bytes_by_files = bytes_by_holders(binaries);
  std::vector<uint64_t> gpu_bytes(binaries.size());
  for (const auto& [holders, bytes] : bytes_by_files) {
    for (const size_t file : holders) gpu_bytes[file] += bytes;
  }
  std::vector<Group> groups;
  for (const auto& [holders, bytes] : bytes_by_files) {
    // Unrelated libraries have a few small images in common, such as empty cubins.
    const auto notable_in = [&](size_t file) { return bytes >= 1'000'000 || bytes >= gpu_bytes[file] / 4; };
    if (holders.size() < 2 || std::ranges::none_of(holders, notable_in)) continue;
    const auto vendors = [&](size_t file) {
      return (!binaries[file].host.part_of.empty() || is_nvidia_library(binaries[file].name));
    };
    join(groups, {holders, bytes * (holders.size() - 1), std::ranges::all_of(holders, vendors)});
  }
  std::vector<SharedCode> found;
  for (const auto& group : groups) {
    SharedCode shared{.wasted_bytes = group.wasted_bytes, .among_vendor_files = group.among_vendor_files};
    uint64_t in_all = 0;
    for (const auto& [holders, bytes] : bytes_by_files)
      in_all += std::ranges::includes(holders, group.holders) ? bytes : 0;
    shared.whole = std::ranges::all_of(group.holders, [&](size_t file) { return gpu_bytes[file] == in_all; });
    for (const size_t file : group.holders) shared.files.push_back(&binaries[file]);
    found.push_back(std::move(shared));
  }
  std::ranges::stable_sort(found, std::greater(), &SharedCode::wasted_bytes);
  return found;
}

}  // namespace matrix::package
