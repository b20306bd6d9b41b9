#include "matrix/pipeline/measure.hpp"

#include "core/formats/package_reader.hpp"
#include "core/system/assets.hpp"
#include "link/coverage/coverage.hpp"
#include "package/inspect/findings.hpp"
#include "package/inspect/shipped_size.hpp"

namespace matrix::pipeline {
namespace {

struct MeasuredFile {
  ShippedFile file;
  KernelLists kernel_names;
};

// `kernel_names` is null for any file but a project's own.
ShippedFile size_of(Store& store, const ShippedPath& shipped, KernelLists* kernel_names) {
  const Json settings = {shipped.name, shipped.library, kernel_names != nullptr};
  auto [file, names] = store.remember(measure_of("size", {shipped.file}, settings), [&] {
    MeasuredFile fresh;
    fresh.file = package::measure_file(shipped, kernel_names != nullptr ? &fresh.kernel_names : nullptr);
    return fresh;
  });
  if (kernel_names != nullptr) kernel_names->merge(names);
  if (is_package(shipped.name)) {
    // Its binaries are measured one by one. Here no byte can be put down to a section or an SM.
    file.bytes_by_section = file.bytes_by_sm = {{"[package]", file.bytes}};
    file.deflated_bytes = file.bytes;
    if (!shipped.name.ends_with(".tar")) return file;
  }
  // Much the slowest measure, so only a new release does it again.
  Recipe deflating = measure_of("deflated", {shipped.file});
  deflating.inputs["driver"] = matrix_version();
  file.deflated_bytes = store.remember(deflating, [&] { return package::deflated_size(shipped.file); });
  return file;
}

link::LibraryMeasure coverage_of(Store& store, const LinkedLibrary& library, const BuiltCell& built,
                                 const plan::MatrixFile& matrix) {
  std::vector<fs::path> files = library.references;
  files.insert(files.end(), library.archives.begin(), library.archives.end());
  const bool is_shared = library.mode == LinkMode::dynamic;
  for (const auto& shipped : built.shipped) {
    if (shipped.library == (is_shared ? library.name : "payload")) files.push_back(shipped.file);
  }
  // Cells share the measure of the vendor's own libraries. What a relinked one lacks depends on `archs`.
  const bool as_vendors = is_shared && !link::is_relinked(library, built);
  const Json settings = as_vendors ? Json() : Json{name_of(library.mode), as_json(built.link), matrix.gpus};
  return store.remember(measure_of("coverage-" + library.name, files, settings),
                        [&] { return link::measure_library(library, built, parse_archs(matrix.gpus)); });
}

std::vector<Problem> faults_of(Store& store, const std::vector<ShippedPath>& shipped) {
  std::vector<fs::path> files;
  for (const auto& each : shipped) files.push_back(each.file);
  return store.remember(measure_of("faults", files), [&] { return package::find_faults(shipped); });
}

}  // namespace

KernelLists measure_cell(Store& store, const BuiltCell& built, const plan::MatrixFile& matrix,
                         CellResult& result, uint64_t unpacked_bytes) {
  const bool external = matrix.project && matrix.project->nvidia_libraries == plan::NvidiaLibraries::external;
  KernelLists kernel_names;
  Size size;
  std::vector<ShippedPath> counted;
  std::vector<ShippedFile> others;
  uint64_t vendors_bytes = 0;
  for (const auto& shipped : built.shipped) {
    const bool is_vendors = shipped.library != "payload";
    ShippedFile file = size_of(store, shipped, matrix.project && !is_vendors ? &kernel_names : nullptr);
    if (is_vendors) vendors_bytes += file.bytes;
    if (shipped.packaged || (external && is_vendors)) {
      others.push_back(std::move(file));
      continue;
    }
    size.shipped_bytes += file.bytes;
    size.deflated_bytes += file.deflated_bytes;
    size.files.push_back(std::move(file));
    counted.push_back(shipped);
  }
  if (external) size.dependency_bytes = vendors_bytes;
  if (external || std::ranges::any_of(counted, is_package, &ShippedPath::name))
    size.installed_bytes = unpacked_bytes + vendors_bytes;

  std::vector<link::LibraryMeasure> measures;
  for (const auto& library : built.libraries) measures.push_back(coverage_of(store, library, built, matrix));
  if (!measures.empty()) result.coverage = link::combine(std::move(measures));
  result.findings = faults_of(store, built.shipped);
  if (!others.empty()) size.other_files = std::move(others);
  result.size = std::move(size);
  return kernel_names;
}

}  // namespace matrix::pipeline
