#include "matrix/provision/registries/registry.hpp"

namespace matrix::provision {

bool Gap::covers(const Version& wanted, int wanted_cuda) const {
  const Version own = Version::of(version);
  return (own.starts_with(wanted) || wanted.starts_with(own)) &&
         (cuda_major == 0 || wanted_cuda == 0 || cuda_major == wanted_cuda);
}

// Up to CUDA 12, a Python package's name ends in its CUDA.
bool LibraryPackages::has(const std::string& package) const {
  return std::ranges::any_of(names, [&](const std::string& name) {
    return matches_glob(name, package) || matches_glob(name + "-cu[1-9][0-9]", package);
  });
}

OfferedFile LibraryPackages::offered(OfferedFile package) const {
  package.role = role;
  package.licence = library->licence;
  if (library->on_request() && !library->opened) package.library = library->name;
  return package;
}

std::vector<LibraryPackages> package_groups(plan::SourceKind registry, plan::Component component, Cpu cpu) {
  std::vector<LibraryPackages> groups;
  for (const auto& library : library_table().libraries) {
    if (library.component != name_of(component) || !library.packages.contains(name_of(registry))) continue;
    for (const auto& group : library.packages.at(name_of(registry))) {
      groups.push_back({group, &library});
      for (auto& name : groups.back().names)
        name = replace_all(name, conda_platform(Cpu::x86_64), conda_platform(cpu));
    }
  }
  return groups;
}

std::string conda_platform(Cpu cpu) {
  return cpu == Cpu::aarch64 ? "linux-aarch64" : "linux-64";
}

}  // namespace matrix::provision
