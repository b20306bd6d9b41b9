#include "package/inspect/savings.hpp"

#include <algorithm>

#include "core/binary/device/kernel_name.hpp"

namespace matrix::package {
namespace {

// The zip tool's own level of compression differs a little from ours, and its total is known.
uint64_t upload_share(const binary::PackageFile& file, const binary::Weights& weights,
                      const binary::Weight& part) {
  if (!file.stored_bytes) return part.deflated;
  if (*file.stored_bytes == file.bytes) return part.bytes;
  return static_cast<uint64_t>(static_cast<double>(part.deflated) * static_cast<double>(*file.stored_bytes) /
                               static_cast<double>(weights.whole.deflated));
}

std::vector<Saving> cuts_within_binaries(const binary::Package& package) {
  std::map<std::pair<Cut, Arch>, Saving> cuts;
  for (const auto& file : package.files) {
    if (!file.binary) continue;
    const binary::Weights& weights = package.binaries[*file.binary].weights.value();
    const auto add = [&](Cut cut, Arch arch, const binary::Weight& part) {
      if (part.deflated == 0) return;
      Saving& saving = cuts[{cut, arch}];
      saving.cut = cut;
      if (cut == Cut::architecture) saving.of = {arch.name()};
      saving.bytes += part.bytes;
      saving.upload_bytes += upload_share(file, weights, part);
    };
    for (const auto& [form, weight] : weights.code) {
      if (form.kind == CodeKind::sass) add(Cut::architecture, form.arch, weight);
      if (form.kind == CodeKind::ptx) add(Cut::ptx, {}, weight);
      if (form.kind == CodeKind::lto) add(Cut::lto, {}, weight);
    }
    add(Cut::compression, {}, weights.recompression);
    add(Cut::debug, {}, weights.debug);
  }
  std::vector<Saving> list;
  for (auto& [key, saving] : cuts) list.push_back(std::move(saving));
  return list;
}

void add_duplicate_files(const binary::Package& package, std::vector<Saving>& cuts) {
  // Licences and empty modules repeat, and are not worth a row.
  constexpr uint64_t least_other_bytes = 100'000;
  std::map<std::pair<uint64_t, uint64_t>, std::vector<const binary::PackageFile*>> copies;
  for (const auto& file : package.files) {
    if (file.hash != 0 && (file.binary || file.bytes >= least_other_bytes))
      copies[{file.bytes, file.hash}].push_back(&file);
  }
  for (const auto& [key, files] : copies) {
    if (files.size() < 2) continue;
    Saving& saving = cuts.emplace_back(Saving{.cut = Cut::duplicate_files});
    for (const binary::PackageFile* file : files) {
      saving.of.push_back(file->name);
      if (file == files.front()) continue;
      saving.bytes += file->bytes;
      saving.upload_bytes += file->stored_bytes
                                 ? *file->stored_bytes
                                 : package.binaries[file->binary.value()].weights->whole.deflated;
    }
  }
}

std::vector<TemplateShare> shares_by_template(const binary::Package& package) {
  std::map<std::string, TemplateShare> shares;
  std::set<std::string_view> instances;
  for (const auto& file : package.binaries) {
    // Two static kernels may share a name, and then seldom their size.
    std::set<std::tuple<CodeForm, uint64_t, std::string_view>> seen;
    file.for_each_image([&](const binary::ObjectInventory& /*object*/, const binary::CodeImage& image) {
      double code = 0;
      for (const auto& kernel : image.kernels) code += static_cast<double>(kernel.code_bytes + 1);
      for (const auto& kernel : image.kernels) {
        const auto bytes = static_cast<uint64_t>(static_cast<double>(kernel.code_bytes + 1) / code *
                                                 static_cast<double>(image.bytes));
        TemplateShare& share = shares[binary::function_name(kernel.name)];
        share.instances += instances.insert(kernel.name).second ? 1 : 0;
        share.bytes += bytes;
        if (image.section != "__nv_relfatbin" &&
            !seen.emplace(CodeForm{image.kind, image.arch}, kernel.code_bytes, kernel.name).second)
          share.repeated_bytes += bytes;
      }
    });
  }
  std::vector<TemplateShare> list;
  for (const auto& [name, share] : shares)
    list.push_back({name, share.instances, share.bytes, share.repeated_bytes});
  std::ranges::stable_sort(list, std::greater(), &TemplateShare::bytes);
  return list;
}

}  // namespace

Savings find_savings(const binary::Package& package) {
  Savings savings{cuts_within_binaries(package), shares_by_template(package)};
  add_duplicate_files(package, savings.cuts);
  std::ranges::stable_sort(savings.cuts, std::greater(), &Saving::upload_bytes);
  return savings;
}

}  // namespace matrix::package
