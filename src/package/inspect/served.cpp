#include "package/inspect/served.hpp"

#include "check/code/gpu_support.hpp"
#include "core/document/document.hpp"
#include "core/formats/json.hpp"
#include "package/loading/driver_needs.hpp"

namespace matrix::package {

std::vector<Arch> possible_gpus(const binary::Inventory& file) {
  const std::vector<Arch> known = core::possible_gpus(file.machine);
  std::set<Arch> gpus(known.begin(), known.end());
  file.for_each_image([&](const binary::ObjectInventory& /*object*/, const binary::CodeImage& image) {
    if (image.kind == CodeKind::sass || image.arch.suffix != 0) gpus.insert({image.arch.sm});
  });
  return {gpus.begin(), gpus.end()};
}

std::vector<Arch> possible_gpus(const binary::Package& package) {
  std::set<Arch> gpus;
  for (const binary::Inventory& file : package.binaries) {
    if (!file.has_kernels()) continue;
    std::ranges::copy_if(possible_gpus(file), std::inserter(gpus, gpus.end()),
                         [&](Arch gpu) { return fits_processor(gpu, file.machine); });
  }
  return {gpus.begin(), gpus.end()};
}

std::vector<ServedGpu> served_gpus(const binary::Package& package, const check::Subject& subject,
                                   const std::vector<Arch>& candidates) {
  std::vector<ServedGpu> served;
  for (const Arch gpu : candidates) {
    const DriverRow row = driver_row(package, subject, gpu);
    if (row.reach != Reach::none && row.has_a_driver())
      served.push_back({row.gpu, row.reach, row.least_driver});
  }
  return served;
}

void add_to_generations(Arch gpu, Reach reach, std::vector<Generation>& generations) {
  if (generations.empty() || (reach == Reach::native && generations.back().first.major() != gpu.major()))
    generations.push_back({gpu});
  generations.back().gpus.push_back(gpu);
}

std::vector<Generation> generations_of(const check::Subject& subject, std::vector<Arch> candidates) {
  std::ranges::sort(candidates);
  std::vector<Generation> generations;
  for (const Arch gpu : candidates) {
    Reach best = Reach::none;
    for (const check::File& file : subject.files) best = std::min(best, check::support_of(file, gpu).reach);
    if (best != Reach::none) add_to_generations(gpu, best, generations);
  }
  return generations;
}

std::string served_text(const std::vector<ServedGpu>& gpus) {
  ByReason alike;
  for (const auto& [gpu, reach, driver] : gpus) {
    alike.add(joined({reach == Reach::jit ? "through PTX" : "",
                      driver.empty() || gpu == future_gpus.name() ? "" : "from driver " + driver}),
              gpu_label(gpu));
  }
  Lines parts;
  for (const auto& [how, names] : alike.groups())
    parts.push_back(joined({listed(names, names.size()), how}, " "));
  return parts.empty() ? "no GPU" : joined(parts, "; ");
}

std::map<std::string, GpuRecord> gpu_records(const binary::Package& package,
                                             std::vector<std::string>& notes) {
  std::map<std::string, GpuRecord> records;
  for (const auto& [owner, text] : package.installed.gpu_records) {
    try {
      records.emplace(
          owner, parse_json_file<GpuRecord>(text, fmt::format("{} of {}", binary::gpu_record_file, owner),
                                            {"a record of GPUs", GpuRecord().format, "serves"}));
    } catch (const InputError& error) {
      notes.emplace_back(error.what());
    }
  }
  return records;
}

}  // namespace matrix::package
