#include "core/binary/kernel_table.hpp"

#include <algorithm>

#include "core/binary/device/kernel_name.hpp"

namespace matrix::binary {

std::string StoredForm::name() const {
  return CodeForm{kind, arch}.name();
}

bool KnownKernel::has(CodeKind kind, Arch arch) const {
  return std::ranges::any_of(forms,
                             [&](const StoredForm& form) { return form.kind == kind && form.arch == arch; });
}

KernelTable::KernelTable(const std::vector<std::filesystem::path>& files) {
  for (const auto& file : files) add(read_inventory(file));
}

KernelTable::KernelTable(const std::vector<Inventory>& binaries) {
  for (const auto& binary : binaries) add(binary);
}

void KernelTable::add(const Inventory& binary) {
  size_t most_names = by_name_.size();
  binary.for_each_image(
      [&](const ObjectInventory& /*object*/, const CodeImage& image) { most_names += image.kernels.size(); });
  // Growing would hash every name again.
  if (most_names > by_name_.max_load()) by_name_.reserve(most_names);
  binary.for_each_image([&](const ObjectInventory& /*object*/, const CodeImage& image) {
    undecoded_ += image.error.empty() ? 0 : 1;
    // The 1 gives a kernel of no recorded size a share too.
    uint64_t code_left = 0;
    for (const auto& kernel : image.kernels) code_left += kernel.code_bytes + 1;
    uint64_t bytes_left = image.bytes;
    for (const auto& kernel : image.kernels) {
      // The last kernel's fraction is exactly 1, so the shares sum to the image.
      const double fraction = static_cast<double>(kernel.code_bytes + 1) / static_cast<double>(code_left);
      const auto share = static_cast<uint64_t>(fraction * static_cast<double>(bytes_left));
      code_left -= kernel.code_bytes + 1;
      bytes_left -= share;
      StoredForm& form = form_of(kernel.name, {image.kind, image.arch});
      form.copies += 1;
      form.bytes += share;
    }
  });
}

void KernelTable::add(const KnownKernel& kernel) {
  for (const StoredForm& added : kernel.forms) {
    StoredForm& form = form_of(kernel.name, {added.kind, added.arch});
    form.copies += added.copies;
    form.bytes += added.bytes;
  }
}

StoredForm& KernelTable::form_of(const std::string& name, CodeForm wanted) {
  auto found = by_name_.find(name);
  if (found == by_name_.end()) {
    kernels_.push_back({.name = name});
    found = by_name_.emplace(kernels_.back().name, &kernels_.back()).first;
  }
  std::vector<StoredForm>& forms = found->second->forms;
  for (auto& form : forms) {
    if (form.kind == wanted.kind && form.arch == wanted.arch) return form;
  }
  forms.push_back({.kind = wanted.kind, .arch = wanted.arch});
  return forms.back();
}

const KnownKernel* KernelTable::find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : found->second;
}

Reach KernelTable::reach(Arch gpu, std::string_view symbol) const {
  const KnownKernel* const kernel = find(normalise_kernel_name(symbol));
  return kernel == nullptr ? Reach::none : kernel->reach(gpu);
}

}  // namespace matrix::binary
