#include "matrix/pipeline/measure.hpp"

#include "core/formats/package_reader.hpp"
#include "core/system/assets.hpp"
#include "core/text/units.hpp"
#include "link/coverage/coverage.hpp"
#include "package/inspect/findings.hpp"
#include "package/inspect/shipped_size.hpp"

namespace matrix::pipeline {
namespace {

ShippedFile size_of(Store& store, const ShippedPath& shipped) {
  auto file = store.remember(measure_of("size", {shipped.file}, {shipped.name, shipped.library}),
                             [&] { return package::measure_file(shipped); });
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

std::vector<Problem> faults_of(Store& store, const std::vector<ShippedPath>& shipped,
                               const std::vector<std::string>& gpus, std::optional<uint64_t> budget) {
  std::vector<fs::path> files;
  for (const auto& each : shipped) files.push_back(each.file);
  return store.remember(measure_of("faults", files, {as_json(gpus), as_json(budget)}),
                        [&] { return package::find_faults(shipped, parse_archs(gpus), budget); });
}

}  // namespace

void measure_cell(Store& store, const BuiltCell& built, const plan::MatrixFile& matrix, CellResult& result,
                  uint64_t unpacked_bytes) {
  const bool external = matrix.project && matrix.project->nvidia_libraries == plan::NvidiaLibraries::external;
  Size size;
  std::vector<ShippedPath> counted;
  std::vector<ShippedFile> others;
  uint64_t vendors_bytes = 0;
  for (const auto& shipped : built.shipped) {
    ShippedFile file = size_of(store, shipped);
    const bool is_vendors = shipped.library != "payload";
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
  result.findings =
      faults_of(store, built.shipped, matrix.gpus, others.empty() ? matrix.size_budget : std::nullopt);
  // The budget is for what is uploaded.
  if (!others.empty() && matrix.size_budget) {
    const auto faults = faults_of(store, counted, {}, matrix.size_budget);
    const auto over = std::ranges::find(faults, "over-budget", &Problem::kind);
    if (over != faults.end()) {
      Problem& finding = *result.findings.insert(result.findings.begin(), *over);
      const auto largest = std::ranges::max_element(size.files, {}, &ShippedFile::bytes);
      finding.cause = fmt::format("The largest file is {}: {}.", largest->name, format_bytes(largest->bytes));
    }
  }
  if (!others.empty()) size.other_files = std::move(others);
  result.size = std::move(size);
}

}  // namespace matrix::pipeline
