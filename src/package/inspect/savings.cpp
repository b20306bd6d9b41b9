#include "package/inspect/savings.hpp"

#include <algorithm>

#include "core/binary/device/kernel_name.hpp"

namespace matrix::package {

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

}  // namespace matrix::package
