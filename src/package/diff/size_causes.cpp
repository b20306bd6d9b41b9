#include "package/diff/size_causes.hpp"

#include <algorithm>
#include <set>

#include "core/binary/device/kernel_name.hpp"
#include "package/loading/library_kinds.hpp"

namespace matrix::package {
namespace {

using BytesByCause = std::map<std::string, uint64_t>;

const char* host_cause(std::string_view section) {
  const auto is = [&](std::initializer_list<std::string_view> starts) {
    return std::ranges::any_of(starts, [&](std::string_view start) { return section.starts_with(start); });
  };
  if (binary::is_debug_section(section)) return "debug information";
  if (is({".rel", ".symtab", ".strtab", ".dynsym", ".dynstr", ".hash", ".gnu.hash", "[archive index]"})) {
    return "symbols and relocations";
  }
  return "host code and data";
}

void add_binary(const binary::Inventory& binary, BytesByCause& bytes) {
  auto sections = binary.bytes_by_section();
  binary.for_each_image([&](const binary::ObjectInventory& /*object*/, const binary::CodeImage& image) {
    sections[image.section] -= image.bytes;
    if (image.kind == CodeKind::ptx) {
      bytes["PTX"] += image.bytes;
    } else if (image.kind == CodeKind::lto) {
      bytes["LTO IR"] += image.bytes;
    } else if (image.kernels.empty()) {
      bytes["GPU code without kernels"] += image.bytes;
    }
  });
  for (const auto& [section, size] : sections) bytes[host_cause(section)] += size;
}

// `own_kernel` and `own_sm` are the causes for cubins that only this side has.
BytesByCause causes_of(const binary::Package& package, const binary::KernelTable& kernels,
                       const binary::KernelTable& others, const char* own_kernel, const char* own_sm) {
  BytesByCause bytes = {{"other files", package.other_bytes}};
  for (const auto& binary : package.binaries) add_binary(binary, bytes);
  std::set<Arch> other_sms;
  for (const auto& kernel : others.kernels()) {
    for (const auto& form : kernel.forms) {
      if (form.kind == CodeKind::sass) other_sms.insert(form.arch);
    }
  }
  for (const auto& kernel : kernels.kernels()) {
    const binary::KnownKernel* const other = others.find(kernel.name);
    const bool renamed = other == nullptr && !binary::namespace_versions(kernel.name).empty();
    for (const auto& form : kernel.forms) {
      if (form.kind != CodeKind::sass) continue;
      const bool in_both = other != nullptr && other->has(form.kind, form.arch);
      const char* const new_here = renamed ? "kernels in a version namespace" : own_kernel;
      bytes[in_both ? "kernels in both" : other_sms.contains(form.arch) ? new_here : own_sm] += form.bytes;
    }
  }
  return bytes;
}

// That of most of its kernels, going by their names. Null for the file's own code.
const NvidiaLibrary* library_of_image(const binary::CodeImage& image) {
  for (const NvidiaLibrary& library : library_table().libraries) {
    const auto is_its = [&](const binary::Kernel& kernel) {
      return binary::name_parts(kernel.name)[0].starts_with(library.prefix);
    };
    if (!library.prefix.empty() &&
        2 * std::ranges::count_if(image.kernels, is_its) > std::ssize(image.kernels))
      return &library;
  }
  return nullptr;
}

BytesByCause libraries_of(const binary::Package& package) {
  BytesByCause bytes = {{"other files", package.other_bytes}};
  for (const auto& binary : package.binaries) {
    uint64_t& own =
        bytes[binary.host.part_of.empty() ? plain_stem(release_free_path(binary.name)) : binary.host.part_of];
    own += binary.bytes;
    if (!binary.host.part_of.empty()) continue;
    binary.for_each_image([&](const binary::ObjectInventory& /*object*/, const binary::CodeImage& image) {
      const NvidiaLibrary* const library = library_of_image(image);
      if (library == nullptr) return;
      own -= image.bytes;
      bytes[library->title + " kernels, linked in"] += image.bytes;
    });
  }
  return bytes;
}

std::vector<SizeChange> changes_between(const BytesByCause& reference, const BytesByCause& candidate) {
  std::map<std::string, SizeChange> by_cause;
  for (const auto& [cause, bytes] : reference) by_cause[cause].reference_bytes = bytes;
  for (const auto& [cause, bytes] : candidate) by_cause[cause].candidate_bytes = bytes;
  std::vector<SizeChange> changes;
  for (const auto& [cause, sizes] : by_cause) {
    if (sizes.reference_bytes == 0 && sizes.candidate_bytes == 0) continue;
    changes.push_back({cause, sizes.reference_bytes, sizes.candidate_bytes,
                       static_cast<int64_t>(sizes.candidate_bytes - sizes.reference_bytes)});
  }
  std::ranges::stable_sort(changes, std::greater(),
                           [](const SizeChange& size) { return std::abs(size.change); });
  return changes;
}

}  // namespace

std::vector<SizeChange> size_by_cause(const binary::Package& reference,
                                      const binary::KernelTable& reference_kernels,
                                      const binary::Package& candidate,
                                      const binary::KernelTable& candidate_kernels) {
  return changes_between(
      causes_of(reference, reference_kernels, candidate_kernels, "kernels lost", "architectures dropped"),
      causes_of(candidate, candidate_kernels, reference_kernels, "kernels gained", "architectures added"));
}

std::vector<SizeChange> size_by_library(const binary::Package& reference, const binary::Package& candidate) {
  return changes_between(libraries_of(reference), libraries_of(candidate));
}

}  // namespace matrix::package
