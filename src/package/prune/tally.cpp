#include "package/prune/tally.hpp"

#include <algorithm>

#include "check/code/gpu_support.hpp"
#include "core/binary/host/elf_cross_check.hpp"
#include "core/formats/package_reader.hpp"
#include "core/text/strings.hpp"
#include "package/inspect/package_subject.hpp"
#include "package/prune/findings.hpp"

namespace matrix::prune {
namespace {

// How many of its kernels, linked-in ones too, the GPU runs in this way or a better one.
uint64_t kernels_running(const check::File& file, Arch gpu, Reach worst) {
  uint64_t count = 0;
  for (const check::KernelSet& set : file.code) {
    if (reach_of(set.forms, gpu) <= worst) count += std::max<uint64_t>(set.kernels, 1);
  }
  return count;
}

// What becomes of a GPU: Reach::native if it runs all as before.
Reach fate_of(Arch gpu, const check::Subject& before, const check::Subject& after) {
  Reach fate = Reach::native;
  for (size_t index = 0; index < before.files.size(); ++index) {
    const auto fewer = [&](Reach reach) {
      return kernels_running(after.files[index], gpu, reach) <
             kernels_running(before.files[index], gpu, reach);
    };
    if (check::support_of(before.files[index], gpu).reach == Reach::none) continue;
    if (fewer(Reach::jit)) return Reach::none;
    if (fewer(Reach::native)) fate = Reach::jit;
  }
  return fate;
}

void note_unserved(Arch gpu, const check::Subject& before, const check::Subject& after,
                   const Options& options, std::vector<PrunedFile>& files) {
  const bool any_serves = std::ranges::any_of(before.files, [&](const check::File& file) {
    return check::support_of(file, gpu).reach != Reach::none;
  });
  std::vector<std::string> refused;
  bool dropped = false;
  for (size_t index = 0; index < before.files.size(); ++index) {
    const check::Support was = check::support_of(before.files[index], gpu);
    const bool had_code = was.reach != Reach::none;
    if (had_code &&
        (options.only_loaded_cubins || check::support_of(after.files[index], gpu).reach != Reach::none))
      continue;
    PrunedFile& file = *std::ranges::find(files, was.name, &PrunedFile::name);
    // A file with kernels for one chip alone, such as sm_90a, is an extra that other GPUs never use.
    const bool is_extra = !had_code && was.kernels == 0 && any_serves && file.treatment == Treatment::pruned;
    if (is_extra || before.files[index].unread) continue;
    file.unserved_gpus.push_back(gpu.name());
    if (file.treatment != Treatment::pruned || file.unused_code_bytes == 0 ||
        fits_file(options.optional_files, file.name))
      continue;
    refused.push_back(file.name);
    dropped = dropped || had_code;
  }
  if (refused.empty()) return;
  throw InputError("{} would have no code of its own for {}, {}. Check --gpu{}", listed(refused, 3),
                   gpu_label(gpu), dropped ? "since --drop takes it out" : "since the input has none",
                   any_serves && before.files.size() > 1
                       ? ", or add --optional FILE for each file that this GPU never uses"
                       : "");
}

}  // namespace

void Tally::add(const LinkedFile& file, const LinkedFilePlan& plan) {
  files_.push_back(plan.report);
  if (plan.report.treatment == Treatment::left_out || !file.inventory().has_kernels()) return;
  before_.binaries.push_back(file.inventory());
  after_.binaries.push_back(file.inventory_after(plan));
}

void Tally::add(const Tally& other) {
  std::ranges::copy(other.files_, std::back_inserter(files_));
  std::ranges::copy(other.before_.binaries, std::back_inserter(before_.binaries));
  std::ranges::copy(other.after_.binaries, std::back_inserter(after_.binaries));
  add(other.verdicts_);
}

void Tally::add(const stubs::Verdicts& verdicts) {
  verdicts_.of.insert(verdicts.of.begin(), verdicts.of.end());
  verdicts_.hashes.insert(verdicts.hashes.begin(), verdicts.hashes.end());
  verdicts_.used_wildcards.insert(verdicts.used_wildcards.begin(), verdicts.used_wildcards.end());
}

void Tally::require_fit(const Options& options) const {
  if (options.workload) options.workload->require_match(verdicts_.hashes);
  for (const std::string& wildcard : options.kept) {
    if (!verdicts_.used_wildcards.contains(wildcard))
      throw InputError("--keep: '{}' fits no library or program of the input, and no package that has one",
                       wildcard);
  }
}

bool Tally::changes_anything() const {
  return std::ranges::any_of(files_, [](const PrunedFile& file) {
    return file.treatment == Treatment::pruned || file.treatment == Treatment::left_out ||
           file.treatment == Treatment::stubbed;
  });
}

PruneReport Tally::report(const Options& options) const {
  PruneReport report{.files = files_, .flags = flags_of(options)};
  const check::Subject before = package::subject_of(before_);
  const check::Subject after = package::subject_of(after_);
  for (const Arch gpu : options.gpus) {
    report.gpus.push_back(gpu.name());
    note_unserved(gpu, before, after, options, report.files);
  }
  const auto loaded = options.only_loaded_cubins && options.workload ? options.workload->loaded_cubins()
                                                                     : std::map<Arch, std::set<uint64_t>>();
  std::vector<Arch> kept;
  for (const Arch gpu : package::possible_gpus(before_)) {
    const bool traced = loaded.contains(gpu);
    const Reach fate = traced ? Reach::native : fate_of(gpu, before, after);
    if (fate == Reach::jit) report.gpus_left_to_ptx.push_back(gpu.name());
    fate == Reach::none ? report.lost_gpus.push_back(gpu.name()) : kept.push_back(gpu);
  }
  report.serves = package::served_gpus(after_, after, kept);
  for (const package::ServedGpu& was : package::served_gpus(before_, before, kept)) {
    const auto now = std::ranges::find(report.serves, was.gpu, &package::ServedGpu::gpu);
    // No driver both supports that GPU and loads the new code.
    if (now == report.serves.end() && !options.only_loaded_cubins) report.lost_gpus.push_back(was.gpu);
    if (now != report.serves.end() && Version::of(now->least_driver) > Version::of(was.least_driver))
      report.raised_drivers.push_back(*now);
  }
  report.findings = findings_of(report, options, verdicts_);
  return report;
}

std::optional<Stub> stub_for(const stubs::Library& library, const stubs::Verdict& verdict,
                             const Options& options) {
  const uint16_t machine = library.elf.header().e_machine;
  if (!verdict.stub || !options.workload || fits_file(options.left_out, library.name) ||
      (machine != EM_X86_64 && machine != EM_AARCH64))
    return std::nullopt;
  const std::string reason = verdict.stub == stubs::Trigger::call ? "never called" : "never opened";
  std::string bytes = naming_errors(library.name, [&] {
    return stubs::write_stub(library, *verdict.stub,
                             "stubs for what was not used by " + options.workload->description());
  });
  if (bytes.size() >= library.elf.bytes().size()) return std::nullopt;
  if (const auto faults = binary::cross_check_elf(bytes); !faults.empty())
    throw EnvironmentError("{}: the stub fails its check, so nothing was written. {}", library.name,
                           faults.front());
  return Stub{{library.name, Treatment::stubbed, reason, library.elf.bytes().size(), bytes.size()},
              std::move(bytes)};
}

std::optional<PrunedFile> unlinked_member(const std::string& name, uint64_t bytes, bool is_binary,
                                          const Options& options) {
  if (fits_file(options.left_out, name))
    return PrunedFile{
        .name = name, .treatment = Treatment::left_out, .reason = "as asked", .bytes_before = bytes};
  if (!is_binary && !is_package(name)) return std::nullopt;
  return PrunedFile{name, Treatment::not_understood, "it is no 64-bit ELF shared library or program", bytes,
                    bytes};
}

}  // namespace matrix::prune
