#include "check/gpu_support.hpp"

#include "core/gpu/nvidia_libraries.hpp"
#include "core/results/samples.hpp"

namespace matrix::check {
namespace {

void add_form(std::vector<CodeForm>& forms, const std::string& name) {
  if (const auto form = code_form_named(name)) forms.push_back(*form);
}

// Older results have only bytes by SM, in which PTX passes for a cubin.
std::vector<CodeForm> forms_in(const ShippedFile& file) {
  std::vector<CodeForm> forms;
  for (const auto& name : file.code.value_or(std::vector<std::string>())) add_form(forms, name);
  for (const auto& [sm, bytes] : file.bytes_by_sm) {
    if (!file.code && bytes > 0) add_form(forms, sm);
  }
  return forms;
}

std::vector<std::string> gpus_that_load(const LostKernels& lost, const std::vector<Arch>& gpus) {
  std::vector<CodeForm> forms;
  add_form(forms, lost.sm);
  const bool unknown_sm = forms.empty();
  for (const auto& name : lost.superseded_by.value_or(std::vector<std::string>())) add_form(forms, name);
  std::vector<std::string> names;
  for (const Arch gpu : gpus) {
    if (unknown_sm || loaded_form(forms, gpu) == &forms.front()) names.push_back(gpu.name());
  }
  return names;
}

// In a static link, NVIDIA's architectures hide which ones the project's own code has. Its axis tells.
std::vector<CodeForm> own_forms(const CellResult& cell) {
  std::vector<CodeForm> forms;
  if (cell.link.all_dynamic() || !cell.axes.contains("architectures")) return forms;
  for (const CodeTarget& target : code_targets(cell.axes.at("architectures"))) {
    if (target.cubin) forms.push_back({CodeKind::sass, target.arch});
    if (target.ptx) forms.push_back({CodeKind::ptx, target.arch});
  }
  return forms;
}

}  // namespace

GpuSupport::GpuSupport(const CellResult& cell) {
  for (const ShippedFile& file : cell.size ? cell.size->all_files() : std::vector<ShippedFile>()) {
    if (file.sha256 && !file.code) unread_.push_back(file.name);
    if (auto forms = forms_in(file); !forms.empty()) libraries_.emplace_back(file.name, std::move(forms));
  }
  if (auto forms = own_forms(cell); !forms.empty())
    libraries_.emplace_back("the project's own code", std::move(forms));
  // One file may hold several static libraries, and only coverage tells them apart.
  for (size_t i = 0; cell.coverage && i < cell.coverage->libraries.size(); ++i) {
    const LibraryCoverage& library = cell.coverage->libraries[i];
    std::vector<CodeForm> forms;
    bool pruned = false;
    for (const auto& [sm, counts] : library.by_sm) {
      const auto arch = architecture_named(sm);
      if (arch && counts.present > 0) forms.push_back({CodeKind::sass, *arch});
      if (arch && counts.jit_only > 0) forms.push_back({CodeKind::ptx, *arch});
      pruned = pruned || counts.pruned > 0;
    }
    if (pruned || !forms.empty()) libraries_.emplace_back(library.library, std::move(forms));
    if (const NvidiaLibrary* row = find_library(library.library)) {
      const Provenance& origin = cell.provenance;
      oldest_sms_[library.library] =
          row->oldest_sm(row->component == "cuda" ? origin.cuda_version : origin.cudnn_version);
    }
  }
  for (const GpuRun& run : cell.timings) {
    const auto gpu = architecture_named(run.gpu.sm);
    if (gpu && std::ranges::any_of(run.cases, is_timed)) ran_on_.insert(*gpu);
  }
}

std::optional<GpuSupport::Gap> GpuSupport::gap_for(Arch gpu) const {
  std::optional<Gap> gap;
  for (const auto& [name, forms] : libraries_) {
    const Reach reach = reach_of(forms, gpu);
    if (reach == Reach::none) return Gap{name, reach};
    if (reach == Reach::jit && !gap && !ran_on_.contains(gpu)) gap = {name, reach};
  }
  for (const auto& [name, sm] : oldest_sms_) {
    if (gpu.sm < sm) return Gap{name, Reach::none};
  }
  return gap;
}

std::vector<Arch> GpuSupport::served() const {
  std::set<Arch> gpus = ran_on_;
  for (const auto& [name, forms] : libraries_) {
    for (const CodeForm& form : forms) gpus.insert({form.arch.sm});
  }
  std::erase_if(gpus, [&](Arch gpu) { return !serves(gpu); });
  return {gpus.begin(), gpus.end()};
}

bool would_load(const LostKernels& lost, const std::vector<Arch>& gpus) {
  return gpus.empty() || !gpus_that_load(lost, gpus).empty();
}

std::vector<Loss> losses_of(const Coverage& coverage, const std::vector<Arch>& gpus) {
  std::vector<Loss> losses;
  std::map<std::string, uint64_t> left = coverage.lost_by_sm;
  if (left.empty()) left["unknown"] = coverage.lost;
  for (const LostKernels& lost : coverage.lost_kernels) {
    if (!lost.superseded_by) continue;
    uint64_t count = 0;
    for (const auto& [family, names] : lost.names_by_family) count += names.size();
    count = std::min(count, left[lost.sm]);
    left[lost.sm] -= count;
    losses.push_back({lost.sm, count, gpus_that_load(lost, gpus)});
  }
  for (const auto& [sm, count] : left) {
    if (count > 0) losses.push_back({sm, count, gpus_that_load({.sm = sm}, gpus)});
  }
  return losses;
}

Coverage losses_for(const Coverage& coverage, const std::vector<Arch>& gpus) {
  Coverage part;
  for (const Loss& loss : losses_of(coverage, gpus)) {
    if (!gpus.empty() && loss.gpus.empty()) continue;
    part.lost += loss.kernels;
    part.lost_by_sm[loss.sm] += loss.kernels;
  }
  return part;
}

}  // namespace matrix::check
