#include "check/timing/kernel_index.hpp"

#include <ranges>

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include "core/binary/device/kernel_name.hpp"
#include "core/system/hash.hpp"

namespace matrix::check {
namespace {

constexpr size_t digits = 8;

std::string kernel_hash(const std::string& symbol) {
  return sha256(binary::normalise_kernel_name(symbol)).substr(0, digits);
}

bool list_holds(std::string_view list, std::string_view hash) {
  return std::ranges::binary_search(std::views::iota(size_t{0}, list.size() / digits), hash, {},
                                    [&](size_t place) { return list.substr(place * digits, digits); });
}

}  // namespace

std::string add_kernel_list(KernelLists& lists, const std::vector<std::string>& symbols) {
  std::set<std::string> hashes;
  for (const auto& symbol : symbols) hashes.insert(kernel_hash(symbol));
  std::string list = fmt::to_string(fmt::join(hashes, ""));
  std::string key = sha256(list).substr(0, 2 * digits);
  lists[key] = std::move(list);
  return key;
}

IndexedFile KernelIndexer::index_of(const ShippedPath& shipped, Arch gpu) {
  const auto [entry, is_new] = known_.try_emplace({std::filesystem::canonical(shipped.file), gpu});
  IndexedFile& file = entry->second;
  file.name = shipped.name;
  if (!is_new) return file;
  binary::KernelTable table;
  try {
    if (binary::is_binary_file(shipped.file)) table = binary::KernelTable(std::vector{shipped.file});
    file.complete = table.undecoded() == 0;
  } catch (const InputError& error) {
    // Timings cost more than the index, so they must not be lost over it.
    spdlog::warn("{}", error.what());
    file.complete = false;
  }
  std::map<Reach, std::vector<std::string>> names;
  for (const auto& kernel : table.kernels()) names[kernel.reach(gpu)].push_back(kernel.name);
  file.native = add_kernel_list(lists_, names[Reach::native]);
  file.jit = add_kernel_list(lists_, names[Reach::jit]);
  return file;
}

void KernelIndexer::add(std::span<GpuRun> runs, const std::vector<ShippedPath>& shipped) {
  for (GpuRun& run : runs) {
    const auto gpu = architecture_named(run.gpu.sm);
    // A case that failed before its first kernel may have failed for lack of it.
    const auto tells_nothing = [](const CaseResult& each) {
      return each.kernels.empty() && each.status != CaseStatus::failed;
    };
    if (!gpu || std::ranges::all_of(run.cases, tells_nothing)) continue;
    run.kernel_index.clear();
    for (const ShippedPath& each : shipped) run.kernel_index.push_back(index_of(each, *gpu));
  }
}

KernelPlace find_kernel(const Timed& timed, const std::string& symbol) {
  if (timed.subject.kernel_lists == nullptr) return {};
  const KernelLists& lists = *timed.subject.kernel_lists;
  const std::string hash = kernel_hash(symbol);
  bool complete = !timed.run->kernel_index.empty();
  std::optional<std::string> ptx_in;
  for (const IndexedFile& file : timed.run->kernel_index) {
    const auto holds = [&](const std::string& key) {
      const auto list = lists.find(key);
      complete = complete && file.complete && list != lists.end();
      return list != lists.end() && list_holds(list->second, hash);
    };
    if (holds(file.native)) return {Reach::native, file.name};
    if (holds(file.jit)) ptx_in = file.name;
  }
  if (!complete) return {};
  return {ptx_in ? Reach::jit : Reach::none, ptx_in.value_or("")};
}

}  // namespace matrix::check
