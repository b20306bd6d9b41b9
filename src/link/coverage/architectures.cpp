#include "link/coverage/architectures.hpp"

#include <set>

#include "core/binary/inventory.hpp"

namespace matrix::link {

KeptArchitectures architectures_to_keep(const std::filesystem::path& archive, const std::vector<Arch>& gpus) {
  std::set<Arch> cubins;
  std::set<Arch> ptx;
  const binary::Inventory inventory = binary::read_inventory(archive, binary::Depth::layout);
  for (const auto& object : inventory.objects) {
    for (const Arch gpu : gpus) {
      for (const auto& image : object.images) {
        if (image.kind == CodeKind::sass && code_runs_on(image.kind, image.arch, gpu))
          cubins.insert(image.arch);
      }
      const binary::CodeImage* const loaded = loaded_form(object.images, gpu);
      if (loaded != nullptr && loaded->kind == CodeKind::ptx) ptx.insert(loaded->arch);
    }
  }
  return {{cubins.begin(), cubins.end()}, {ptx.begin(), ptx.end()}};
}

std::vector<std::string> nvprune_options(const KeptArchitectures& kept) {
  std::vector<std::string> options;
  const auto keep = [&](Arch arch, std::string_view kind) {
    const std::string number = arch.name().substr(std::string_view("sm_").size());
    options.insert(options.end(), {"-gencode", fmt::format("arch=compute_{0},code={1}_{0}", number, kind)});
  };
  for (const Arch arch : kept.cubins) keep(arch, "sm");
  for (const Arch arch : kept.ptx) keep(arch, "compute");
  return options;
}

}  // namespace matrix::link
