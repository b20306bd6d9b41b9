#include "matrix/pipeline/pruned_cell.hpp"

#include "core/formats/package_reader.hpp"
#include "matrix/builder/shipped.hpp"
#include "package/prune/linked_file.hpp"
#include "package/prune/prune.hpp"

namespace matrix::pipeline {
namespace {

// Raise it when the same options give other bytes.
constexpr int prune_revision = 2;

// Returns the entry, which holds the copy under the file's name.
fs::path pruned_entry(Store& store, const fs::path& file, const Json& settings,
                      const prune::Options& options) {
  return store.obtain(measure_of("pruned", {file}, settings), [&](const fs::path& entry) {
    write_json(entry / "report.json",
               as_json(prune::prune(file, entry / "files" / file.filename(), options)));
  });
}

// The benchmark may know a library by another name too.
fs::path tools_with(Store& store, const BuiltCell& built, const std::map<fs::path, fs::path>& copies) {
  std::vector<ShippedPath> tools;
  for (const auto& entry : fs::recursive_directory_iterator(built.tools_folder)) {
    if (!entry.is_regular_file()) continue;
    const fs::path real = fs::canonical(entry);
    tools.push_back({entry.path().lexically_relative(built.tools_folder), "payload",
                     copies.contains(real) ? copies.at(real) : real});
  }
  std::ranges::sort(tools, {}, &ShippedPath::name);
  return builder::gather(store, built.id + "-pruned-tools", tools);
}

}  // namespace

plan::Cell without_prune_axes(plan::Cell cell) {
  cell.axes.erase("prune-for");
  cell.axes.erase("prune-compress");
  return cell;
}

void apply_prune_axes(Store& store, const plan::Cell& cell, builder::ProjectBuild& project) {
  prune::Options options{.compress = cell.value("prune-compress") == "zstd"};
  if (const std::string gpus = cell.value("prune-for"); !gpus.empty() && gpus != "all")
    for (const std::string& name : split_gpu_list(gpus)) options.add_gpu(name);
  if (options.gpus.empty() && !options.compress) return;
  BuiltCell& built = project.built;
  std::map<fs::path, fs::path> copies;
  for (ShippedPath& shipped : built.shipped) {
    if (shipped.library != "payload") continue;
    const bool wheel = wheel::is_wheel(shipped.file);
    if (!wheel && is_package(shipped.name))
      throw InputError("{}: of packages, only a wheel can be pruned", shipped.name);
    if (!wheel && !prune::is_linked_elf(read_file(shipped.file, sizeof(Elf64_Ehdr)))) continue;
    const fs::path entry =
        pruned_entry(store, shipped.file,
                     Json::array({cell.value("prune-for"), options.compress, prune_revision}), options);
    const auto report = from_json<prune::PruneReport>(read_json(entry / "report.json"));
    // A wheel's binaries are among the shipped files too, so its own report would repeat theirs.
    if (!wheel) {
      project.unpacked_bytes += report.bytes_after - report.bytes_before;
      std::ranges::copy_if(report.findings, std::back_inserter(project.findings), [](const Problem& finding) {
        return finding.kind == "proprietary-library" || finding.kind == "unread-code" ||
               finding.kind == "embedded-code";
      });
      if (const prune::PrunedFile& file = report.files.at(0);
          file.treatment == prune::Treatment::not_understood)
        throw InputError("{} cannot be pruned: {}", shipped.name, file.reason);
    }
    const fs::path copy = entry / "files" / shipped.file.filename();
    copies[fs::canonical(std::exchange(shipped.file, copy))] = copy;
  }
  built.library_folder = builder::gather(store, built.id + "-pruned", built.shipped);
  if (built.benchmark && fs::exists(built.tools_folder))
    built.tools_folder = tools_with(store, built, copies);
}

}  // namespace matrix::pipeline
