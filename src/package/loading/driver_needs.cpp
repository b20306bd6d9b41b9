#include "package/loading/driver_needs.hpp"

#include <algorithm>
#include <span>

#include "check/code/gpu_support.hpp"
#include "core/text/strings.hpp"

namespace matrix::package {
namespace {

// The driver reads relocatable code only where the device link left no cubin for the GPU.
void forget_linked_already(std::vector<const binary::CodeImage*>& images) {
  const auto is_relocatable = [](const binary::CodeImage* image) {
    return image->section == "__nv_relfatbin";
  };
  if (std::ranges::none_of(images, is_relocatable)) return;
  std::set<std::string_view> linked;
  for (const binary::CodeImage* image : images) {
    if (is_relocatable(image) || image->kind != CodeKind::sass) continue;
    for (const binary::Kernel& kernel : image->kernels) linked.insert(kernel.name);
  }
  std::erase_if(images, [&](const binary::CodeImage* image) {
    return is_relocatable(image) && std::ranges::any_of(image->kernels, [&](const auto& kernel) {
             return linked.contains(kernel.name);
           });
  });
}

std::vector<FileNeed> needs_on(const binary::Package& package, const check::Subject& subject, Arch gpu) {
  std::vector<FileNeed> needs;
  for (const check::Support& support : check::GpuSupport(subject).files_on(gpu))
    needs.push_back(need_of(package.binaries[support.file - subject.files.data()], support.reach, gpu));
  return needs;
}

Problem too_old(const Version& driver, const binary::DriverNeed& need, const std::vector<std::string>& files,
                const std::string& gpu, Severity severity) {
  if (!need.known && binary::driver_meets(driver, need.driver))
    return {.kind = "driver-not-known",
            .severity = std::min(severity, Severity::warning),
            .summary = fmt::format("on {}, it is not known whether driver {} loads {}, because of {}",
                                   gpu_label(gpu), driver.text(), listed(files, 3), need.reason),
            .cause = "The tables of drivers end before that.",
            .remedy = "Upgrade matrix.",
            .files = files,
            .subject = gpu};
  return {.kind = "driver-too-old",
          .severity = severity,
          .summary = fmt::format("on {}, driver {} cannot load {}{}: that takes {}, for {}", gpu_label(gpu),
                                 driver.text(), severity == Severity::error ? "" : "some kernels of ",
                                 listed(files, 3), need.driver.text(), need.reason),
          .cause =
              "A driver loads no PTX newer than itself, no cubin of a later major version of CUDA, and no "
              "compression that it does not know.",
          .remedy = "Ship cubins for this GPU, build with an older CUDA, or require the newer driver.",
          .files = files,
          .subject = gpu};
}

}  // namespace

// NVIDIA's libraries hold a few kernels only as PTX, and work on drivers that cannot compile those.
FileNeed need_of(const binary::Inventory& file, Reach reach, Arch gpu) {
  FileNeed need{file.name, reach, binary::least_driver(gpu)};
  std::map<CodeKind, uint64_t> kernels;
  std::vector<const binary::CodeImage*> loaded;
  for (const auto& object : file.objects) {
    for (auto first = object.images.begin(); first != object.images.end();) {
      const auto last = std::find_if(first, object.images.end(),
                                     [&](auto& image) { return image.fatbin != first->fatbin; });
      const binary::CodeImage* const image = loaded_form(std::span(first, last), gpu);
      first = last;
      if (image != nullptr && !image->kernels.empty()) loaded.push_back(image);
    }
  }
  if (file.linked()) forget_linked_already(loaded);
  for (const binary::CodeImage* image : loaded) {
    kernels[image->kind] += image->kernels.size();
    (image->kind == CodeKind::sass ? need.most : need.all).raise_to(binary::least_driver(*image, gpu));
  }
  if (kernels[CodeKind::ptx] >= kernels[CodeKind::sass]) need.most.raise_to(need.all);
  need.all.raise_to(need.most);
  return need;
}

std::vector<Arch> gpus_to_show(const std::vector<const binary::Package*>& packages,
                               const std::vector<Arch>& named) {
  if (!named.empty()) return named;
  std::set<Arch> gpus;
  for (const binary::Package* package : packages) {
    for (const auto& file : package->binaries) {
      for (const CodeForm& form : file.kernel_forms()) {
        if (fits_processor({form.arch.sm}, file.machine)) gpus.insert({form.arch.sm});
      }
    }
  }
  if (!gpus.empty()) gpus.insert({{75}, {80}, {86}, {89}, {90}, {100}, {120}});
  return {gpus.begin(), gpus.end()};
}

DriverRow driver_row(const binary::Package& package, const check::Subject& subject, Arch gpu) {
  DriverRow row{.gpu = gpu.name()};
  std::map<Reach, uint64_t> files;
  Version most;
  Version all;
  for (const FileNeed& need : needs_on(package, subject, gpu)) {
    ++files[need.reach];
    if (need.reach == Reach::none) continue;
    all = std::max(all, need.all.driver);
    if (need.most.driver <= most) continue;
    most = need.most.driver;
    row.least_driver = most.text();
    row.reason = need.most.reason;
    row.file = need.file;
  }
  if (!files.empty()) std::tie(row.reach, row.files) = *files.rbegin();
  if (all > most) row.least_driver_for_all = all.text();
  if (const Version last = binary::last_driver(gpu); !last.parts.empty()) row.last_driver = last.text();
  return row;
}

std::vector<Problem> find_retired_gpus(const binary::Package& package, const check::Subject& subject,
                                       const std::vector<Arch>& gpus, const std::optional<Version>& driver) {
  std::vector<Problem> findings;
  for (const Arch gpu : gpus) {
    const DriverRow row = driver_row(package, subject, gpu);
    if (!row.last_driver) continue;
    Problem finding{.kind = "gpu-retired",
                    .severity = Severity::error,
                    .cause = fmt::format("Branch {} is the last that supports it.", *row.last_driver),
                    .subject = row.gpu};
    if (!row.has_a_driver()) {
      finding.summary = fmt::format("no driver for {} loads {}: that takes {}, for {}", gpu_label(gpu),
                                    row.file, row.least_driver, row.reason);
      finding.remedy = "Ship cubins for this GPU, from a CUDA that still supports it.";
      finding.files = {row.file};
    } else if (driver && driver->first(1) > Version::of(*row.last_driver)) {
      finding.summary = fmt::format("driver {} does not support {}", driver->text(), gpu_label(gpu));
      finding.remedy = fmt::format("Use driver {} with this GPU.", *row.last_driver);
    }
    if (!finding.summary.empty()) findings.push_back(std::move(finding));
  }
  return findings;
}

std::vector<Problem> find_driver_faults(const binary::Package& package, const check::Subject& subject,
                                        const std::vector<Arch>& gpus, const Version& driver) {
  struct Refusal {
    binary::DriverNeed need;
    std::vector<std::string> files;
  };
  std::map<std::pair<std::string, Severity>, Refusal> refusals;
  const auto refuse = [&](const std::string& gpu, Severity severity, const binary::DriverNeed& need,
                          const std::string& file) {
    Refusal& refusal = refusals[{gpu, severity}];
    refusal.need.raise_to(need);
    refusal.files.push_back(file);
  };
  const auto meets = [&](const binary::DriverNeed& need) {
    return need.known && binary::driver_meets(driver, need.driver);
  };
  std::map<std::string, binary::DriverNeed> lowest;
  for (const Arch gpu : gpus_to_show({&package}, gpus)) {
    for (const FileNeed& need : needs_on(package, subject, gpu)) {
      if (need.reach == Reach::none) continue;
      if (gpus.empty()) {
        binary::DriverNeed& least = lowest.try_emplace(need.file, need.most).first->second;
        if (need.most.driver < least.driver) least = need.most;
      } else if (!meets(need.most)) {
        refuse(gpu.name(), Severity::error, need.most, need.file);
      } else if (!meets(need.all)) {
        refuse(gpu.name(), Severity::note, need.all, need.file);
      }
    }
  }
  for (const auto& [file, need] : lowest) {
    if (!meets(need)) refuse("any GPU", Severity::error, need, file);
  }
  std::vector<Problem> findings;
  for (const auto& [key, refusal] : refusals)
    findings.push_back(too_old(driver, refusal.need, refusal.files, key.first, key.second));
  return findings;
}

}  // namespace matrix::package
