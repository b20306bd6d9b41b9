// Only some of a library's kernels have a telling name. But a linker keeps an archive's members together, and
// NVIDIA compiles them for the same architectures. So a library's code runs from its first telling fatbin to
// its last, and on over any neighbours that have the same forms.
#include "core/binary/kernel_groups.hpp"

#include <boost/unordered/unordered_flat_map.hpp>
#include <fmt/ranges.h>

#include "core/system/hash.hpp"
#include "core/text/strings.hpp"

namespace matrix::binary {
namespace {

using Forms = std::set<CodeForm>;

struct SourceFile {
  std::vector<const CodeImage*> images;
  Forms forms;
  const NvidiaLibrary* library = nullptr;
};

// One for each fatbin that has kernels, by section and in the file's order.
std::map<std::string_view, std::vector<SourceFile>> source_files_of(const Inventory& binary) {
  std::map<bool, std::map<std::string_view, std::vector<SourceFile>>> by_bareness;
  for (const ObjectInventory& object : binary.objects) {
    const CodeImage* last = nullptr;
    for (const CodeImage& image : object.images) {
      if (image.kernels.empty()) continue;
      auto& sources = by_bareness[image.bare][image.section];
      if (last == nullptr || last->fatbin != image.fatbin || sources.empty()) sources.emplace_back();
      sources.back().images.push_back(last = &image);
      sources.back().forms.insert({image.kind, image.arch});
    }
  }
  return std::move(by_bareness[!by_bareness.contains(false)]);
}

void mark_linked_in(std::vector<SourceFile>& sources, const NvidiaLibrary& library) {
  const auto is_telling = [&](const Kernel& kernel) {
    return std::ranges::any_of(library.kernels,
                               [&](const auto& each) { return matches_glob(each, kernel.name); });
  };
  size_t first = sources.size();
  size_t end = 0;
  for (size_t i = 0; i < sources.size(); ++i) {
    if (sources[i].library != nullptr || !is_telling(sources[i].images.front()->kernels.front())) continue;
    std::tie(first, end) = std::pair(std::min(first, i), i + 1);
  }
  if (end == 0) return;
  while (first > 0 && sources[first - 1].forms == sources[first].forms) --first;
  while (end < sources.size() && sources[end].forms == sources[end - 1].forms) ++end;
  for (size_t i = first; i < end; ++i) {
    if (sources[i].library == nullptr) sources[i].library = &library;
  }
}

}  // namespace

std::vector<KernelGroup> kernel_groups(const Inventory& binary, KernelLists* lists) {
  // Few sets of forms occur, so each kernel points to its set.
  using Owned = std::pair<const NvidiaLibrary*, Forms>;
  std::set<Owned> sets;
  boost::unordered_flat_map<std::string_view, const Owned*> kernels;
  for (auto& [section, sources] : source_files_of(binary)) {
    for (const NvidiaLibrary& library : library_table().libraries) mark_linked_in(sources, library);
    for (const SourceFile& source : sources) {
      // Only cuBLAS and cuDNN have this section, whose kernels are named as anyone's CUTLASS kernels are.
      const bool is_cask = source.library == nullptr && section == ".cask_resource";
      const NvidiaLibrary* const library = is_cask ? find_library("cublas") : source.library;
      for (const CodeImage* image : source.images) {
        std::map<const Owned*, const Owned*> widened;
        for (const Kernel& kernel : image->kernels) {
          const Owned*& known = kernels[kernel.name];
          const Owned*& wider = widened[known];
          if (wider == nullptr) {
            Owned owned = known != nullptr ? *known : Owned{library, {}};
            owned.second.insert({image->kind, image->arch});
            wider = &*sets.insert(std::move(owned)).first;
          }
          known = wider;
        }
      }
    }
  }
  std::map<const Owned*, std::vector<std::string_view>> names_by_set;
  for (const auto& [name, owned] : kernels) names_by_set[owned].push_back(name);
  std::vector<KernelGroup> groups;
  for (const Owned& owned : sets) {
    std::vector<std::string_view>& names = names_by_set[&owned];
    if (names.empty()) continue;
    KernelGroup& group = groups.emplace_back(KernelGroup{.kernels = names.size()});
    for (const CodeForm& form : owned.second) group.forms.push_back(form.name());
    if (owned.first != nullptr) group.library = owned.first->name;
    if (lists == nullptr || group.library) continue;
    std::ranges::sort(names);
    std::string list = fmt::to_string(fmt::join(names, "\n"));
    group.names = sha256(list).substr(0, 16);
    (*lists)[*group.names] = std::move(list);
  }
  return groups;
}

}  // namespace matrix::binary
