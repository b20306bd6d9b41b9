#include "package/inspect/package_subject.hpp"

#include "core/binary/kernel_groups.hpp"
#include "core/system/parallel.hpp"
#include "package/loading/library_kinds.hpp"

namespace matrix::package {
namespace {

std::vector<check::KernelSet> code_of(const binary::Inventory& binary) {
  if (!binary.has_kernels()) return {};
  if (binary.host.part_of.empty()) return check::kernel_sets(binary::kernel_groups(binary));
  // Most kernels of NVIDIA's own libraries are for one generation each, so counting them says nothing.
  const std::set<CodeForm> forms = binary.kernel_forms();
  return {{{forms.begin(), forms.end()}}};
}

}  // namespace

check::File file_of(const binary::Inventory& binary) {
  return {.name = binary.name,
          .bytes = binary.bytes,
          .code = code_of(binary),
          .unread = binary.has_unread_forms(),
          .alternative =
              binary.format == binary::BinaryFormat::cubin || binary.format == binary::BinaryFormat::ptx,
          .kernels = check::lazy_table([&binary](binary::KernelTable& table) { table.add(binary); })};
}

check::Subject subject_of(const binary::Package& package) {
  check::Subject subject{.name = "the reference", .shipped_bytes = package.stored_bytes};
  subject.files.resize(package.binaries.size());
  parallel_for(package.binaries.size(),
               [&](size_t index) { subject.files[index] = file_of(package.binaries[index]); });
  const auto has_gpu_code = [](const binary::Inventory& binary) {
    return std::ranges::any_of(binary.objects, [](const auto& object) {
      return std::ranges::any_of(object.images, [](const binary::CodeImage& image) {
        return !image.kernels.empty() || !image.error.empty() || image.kind == CodeKind::lto;
      });
    });
  };
  subject.cpu_only = package.unreadable.empty() && package.unopened.empty() &&
                     std::ranges::none_of(package.binaries, has_gpu_code) && !compiles_kernels(package);
  return subject;
}

}  // namespace matrix::package
