#include "matrix/pipeline/cell_packages.hpp"

#include "core/binary/packages/requirement.hpp"

namespace matrix::pipeline {

const std::vector<provision::OfferedFile>& CellPackages::resolve(const plan::Cell& cell,
                                                                 const std::string& axis,
                                                                 const provision::PythonRequest& request) {
  const provision::PythonPins& pins = python_.resolve(request, fs::absolute(matrix_.file).parent_path());
  return (wanted_[cell.id][axis] = {request, pins.packages}).packages;
}

const std::vector<provision::OfferedFile>& CellPackages::resolve_requirements(
    const plan::Cell& cell, const builder::PythonBuild& build) {
  provision::PythonRequest request{{}, build.version, build.glibc};
  std::set<std::string> named;
  for (const std::string& each : matrix_.requirements)
    named.insert(binary::distribution_name(
        request.requirements.emplace_back(plan::with_axis_values(each, cell.axes))));
  std::vector<std::string> for_build = build.requirements;
  if (!for_build.empty()) for_build.insert(for_build.end(), {"pip", "ninja"});
  // The cell's version of a package holds for the build too, whatever pyproject.toml says.
  std::ranges::copy_if(for_build, std::back_inserter(request.requirements), [&](const std::string& each) {
    return !named.contains(binary::distribution_name(each));
  });
  return resolve(cell, "", request);
}

void CellPackages::resolve_libraries(const plan::Cell& cell, int cuda_major,
                                     const builder::PythonBuild& build) {
  for (const auto& [axis, version] : cell.axes) {
    const NvidiaLibrary* const library = plan::library_of_axis(axis);
    if (library == nullptr) continue;
    if (cuda_major == 0)
      throw plan::Unavailable("it is not known which CUDA the program uses; add the axis 'cuda'");
    resolve(cell, axis,
            {{fmt::format("{}=={}.*", provision::pip_project_of(*library, cuda_major), version)},
             build.version,
             build.glibc,
             false});
  }
}

CellPackages::Installed CellPackages::install(const plan::Cell& cell) const {
  Installed installed;
  if (!wanted_.contains(cell.id)) return installed;
  for (const auto& [axis, wanted] : wanted_.at(cell.id)) {
    (axis.empty() ? installed.environment : installed.libraries[axis]) = python_.install(wanted.request);
    for (const provision::OfferedFile& package : wanted.packages) {
      installed.records.push_back({package.name, package.version, "pip"});
      if (axis.empty()) installed.download_bytes += package.bytes;
    }
  }
  return installed;
}

}  // namespace matrix::pipeline
