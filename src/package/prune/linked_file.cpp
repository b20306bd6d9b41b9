#include "package/prune/linked_file.hpp"

#include <algorithm>

#include "core/binary/host/workload_record.hpp"
#include "core/gpu/nvidia_libraries.hpp"
#include "core/system/files.hpp"
#include "core/text/strings.hpp"

namespace matrix::prune {
namespace {

// Whose proprietary code the file is or holds; empty if nobody's. A static link mixes NVIDIA's fatbins with
// the team's own, and nothing tells them apart.
std::string proprietary_code(const binary::ElfFile& elf, const std::string& name) {
  binary::HostCode host = binary::read_host_code(elf);
  host.add_file_name(name);
  // Wheels hold libcudart.so.12 as libcudart-1a2b3c4d.so.12 or libcudart.1a2b3c4d.so.12, by SONAME too.
  std::string own_name = host.soname.empty() ? fs::path(name).filename().string() : host.soname;
  own_name = own_name.substr(0, own_name.find('.'));
  std::vector<std::string> linked;
  for (const NvidiaLibrary& library : library_table().libraries) {
    if (library.open_source) continue;
    if (host.part_of == library.title || library.has_shared(own_name) ||
        library.has_shared(own_name.substr(0, own_name.rfind('-'))))
      return library.title;
    if (host.vendors.contains(library.title)) linked.push_back(library.title);
  }
  return linked.empty() ? "" : listed(linked) + ", linked in";
}

std::vector<std::string> unserved_gpus(const std::vector<Fatbin>& fatbins, const std::vector<Arch>& gpus) {
  std::vector<std::string> names;
  for (const Arch gpu : gpus) {
    const auto serves = [&](const Fatbin& each) { return reach_of(each.entries, gpu) != Reach::none; };
    if (!fatbins.empty() && std::ranges::none_of(fatbins, serves)) names.push_back(gpu.name());
  }
  return names;
}

}  // namespace

bool is_linked_elf(Bytes file) {
  if (!binary::is_elf64(file)) return false;
  const auto header = binary::load<Elf64_Ehdr>(file, 0, "the ELF header");
  return (header.e_type == ET_DYN || header.e_type == ET_EXEC) && header.e_machine != EM_CUDA;
}

LinkedFilePlan plan_linked_file(Bytes file, const std::string& name, const Options& options) {
  const binary::ElfFile elf(file);
  LinkedFilePlan plan{{.name = name, .bytes_before = file.size(), .bytes_after = file.size()}};
  PrunedFile& report = plan.report;
  Options asked = options;
  if (options.workload && !options.workload->opened.contains(name)) {
    if (!is_program(elf))
      return {{.name = name, .treatment = Treatment::left_out, .bytes_before = file.size()}};
    asked.workload.reset();
  }
  const std::string owner = options.modify_nvidia_libraries ? "" : proprietary_code(elf, name);
  if (!owner.empty()) asked = {.gpus = options.gpus};

  FoundFatbins found = find_fatbins(file);
  plan.fatbins = std::move(found.fatbins);
  plan.smaller = shrink_fatbins(plan.fatbins, asked);
  report.unread_code_bytes = found.unread_bytes;
  report.unserved_gpus = unserved_gpus(plan.fatbins, options.gpus);
  ElfEdits edits{.record = asked.workload ? asked.workload->record : ""};
  for (size_t index = 0; index < plan.fatbins.size(); ++index) {
    const auto& smaller = plan.smaller[index];
    if (!smaller) continue;
    report.unused_code_bytes += smaller->dropped_bytes;
    report.repacked_entries += smaller->repacked.size();
    std::vector<Bytes> parts = {smaller->header};
    parts.insert(parts.end(), smaller->entries.begin(), smaller->entries.end());
    edits.replacements.push_back({plan.fatbins[index].offset, plan.fatbins[index].bytes.size(), parts});
  }
  if (!owner.empty()) {
    std::tie(report.treatment, report.reason) = std::pair(Treatment::proprietary, owner);
    return plan;
  }
  for (const binary::ElfSection& section : elf.sections()) {
    edits.strip_debug = edits.strip_debug || (options.strip_debug && is_debug_section(section));
    if (section.name == binary::workload_section && section.bytes == edits.record) edits.record.clear();
  }
  if (edits.replacements.empty() && !edits.strip_debug && edits.record.empty()) return plan;
  try {
    report.bytes_after = plan.rewritten.emplace(rewrite_elf(elf, edits)).size();
    report.treatment = Treatment::pruned;
  } catch (const InputError& error) {
    report.treatment = Treatment::not_understood;
    report.reason = error.what();
    report.repacked_entries = 0;
  }
  return plan;
}

}  // namespace matrix::prune
