#include "check/code/gpu_support.hpp"

#include "core/gpu/nvidia_libraries.hpp"
#include "core/results/samples.hpp"

namespace matrix::check {
namespace {

// Files often hold kernels for newer generations only, and choose at run time: of the kernels of vLLM 0.8's
// extension, a V100 runs 55%. Below this share, what runs is a stray object and not a fallback.
constexpr double least_running_share = 0.1;

bool is_own(const KernelSet& set) {
  return set.library.empty();
}

// Kernels for sm_90a alone say nothing of the GPUs that the file is meant for.
bool is_specialised(const KernelSet& set) {
  return std::ranges::all_of(set.forms, [](const CodeForm& form) { return form.arch.suffix != 0; });
}

}  // namespace

Support support_of(const File& file, Arch gpu) {
  Support support{file.name, &file};
  const bool has_own = std::ranges::any_of(file.code, is_own);
  std::map<Reach, uint64_t> counts;
  for (const KernelSet& set : file.code) {
    if (has_own && !is_own(set)) continue;
    const Reach reach = reach_of(set.forms, gpu);
    if (reach == Reach::none && is_specialised(set)) continue;
    counts[reach] += set.kernels;
    support.kernels += set.kernels;
    if (reach != Reach::none) support.running += set.kernels;
  }
  const auto enough = [&](uint64_t count) {
    return !has_own ||
           static_cast<double>(count) >= least_running_share * static_cast<double>(support.kernels);
  };
  if (counts.contains(Reach::native) && enough(counts[Reach::native])) {
    support.reach = Reach::native;
  } else if (counts.contains(Reach::jit) && enough(support.running)) {
    support.reach = Reach::jit;
  }
  return support;
}

GpuSupport::GpuSupport(const Subject& subject) : subject_(subject) {
  const Origin& origin = subject.origin;
  // Older results do not tell a project's kernels from those of the libraries that it links in, but its axis
  // does.
  if (!origin.link.all_dynamic() && origin.axes.contains("architectures") &&
      std::ranges::none_of(subject.files, [](const File& file) { return bool(file.kernels); })) {
    Library own{"the project's own code"};
    for (const CodeTarget& target : code_targets(origin.axes.at("architectures"))) {
      if (target.cubin) own.forms.push_back({CodeKind::sass, target.arch});
      if (target.ptx) own.forms.push_back({CodeKind::ptx, target.arch});
    }
    if (!own.forms.empty()) libraries_.push_back(std::move(own));
  }
  // One file may hold several static libraries, and only coverage tells them all apart.
  for (size_t i = 0; subject.coverage != nullptr && i < subject.coverage->libraries.size(); ++i) {
    const LibraryCoverage& measured = subject.coverage->libraries[i];
    Library& library = libraries_.emplace_back(Library{.name = measured.library, .has_code = false});
    for (const auto& [sm, counts] : measured.by_sm) {
      const auto arch = architecture_named(sm);
      if (arch && counts.present > 0) library.forms.push_back({CodeKind::sass, *arch});
      if (arch && counts.jit_only > 0) library.forms.push_back({CodeKind::ptx, *arch});
      library.has_code = library.has_code || counts.pruned > 0 || !library.forms.empty();
    }
    if (const NvidiaLibrary* row = find_library(library.name))
      library.oldest_sm = row->oldest_sm(row->component == "cuda" ? origin.provenance.cuda_version
                                                                  : origin.provenance.cudnn_version);
  }
  for (const GpuRun& run : subject.timings) {
    const auto gpu = architecture_named(run.gpu.sm);
    if (gpu && std::ranges::any_of(run.cases, is_timed)) ran_on_.insert(*gpu);
  }
}

std::vector<Support> GpuSupport::files_on(Arch gpu) const {
  std::vector<Support> files;
  Reach best = Reach::none;
  for (const File& file : subject_.files) {
    if (file.code.empty()) continue;
    files.push_back(support_of(file, gpu));
    if (file.alternative) best = std::min(best, files.back().reach);
  }
  std::erase_if(files, [&](const Support& each) { return each.file->alternative && each.reach != best; });
  return files;
}

std::vector<Support> GpuSupport::gaps_for(Arch gpu) const {
  std::vector<Support> gaps = files_on(gpu);
  for (const Library& library : libraries_) {
    const Reach reach = library.has_code ? reach_of(library.forms, gpu) : Reach::native;
    gaps.push_back({.name = library.name, .reach = gpu.sm < library.oldest_sm ? Reach::none : reach});
  }
  if (subject_.cpu_only && !ran_on_.contains(gpu)) gaps.push_back({"the package"});
  std::erase_if(gaps, [&](const Support& each) {
    return each.reach == Reach::native || (each.reach == Reach::jit && ran_on_.contains(gpu));
  });
  return gaps;
}

bool GpuSupport::has_kernels() const {
  return std::ranges::any_of(libraries_, &Library::has_code) ||
         std::ranges::any_of(subject_.files, [](const File& file) { return !file.code.empty(); });
}

bool GpuSupport::covers(Arch gpu) const {
  return has_kernels() && std::ranges::all_of(gaps_for(gpu), [](const Support& gap) {
           return gap.kernels > 0 && gap.running == gap.kernels;
         });
}

bool GpuSupport::may_run_on(Arch gpu) const {
  return has_kernels() && std::ranges::count(gaps_for(gpu), Reach::none, &Support::reach) == 0;
}

std::vector<Arch> GpuSupport::compiled_for() const {
  std::set<Arch> gpus = ran_on_;
  const auto add = [&](const auto& holders) {
    for (const auto& holder : holders) {
      for (const CodeForm& form : holder.forms) gpus.insert({form.arch.sm});
    }
  };
  add(libraries_);
  for (const File& file : subject_.files) add(file.code);
  return {gpus.begin(), gpus.end()};
}

std::vector<Arch> GpuSupport::served() const {
  std::vector<Arch> gpus = compiled_for();
  std::erase_if(gpus, [&](Arch gpu) { return !serves(gpu); });
  return gpus;
}

}  // namespace matrix::check
