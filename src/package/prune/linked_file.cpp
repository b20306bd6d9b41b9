// Entries are removed and never blanked, since the driver does not fall back from a damaged one.
#include "package/prune/linked_file.hpp"

#include <algorithm>
#include <atomic>

#include <fcntl.h>
#include <spdlog/spdlog.h>

#include "core/binary/host/workload_record.hpp"
#include "core/system/interrupt.hpp"
#include "core/system/mapped_file.hpp"
#include "core/system/parallel.hpp"
#include "package/prune/ownership.hpp"
#include "package/prune/repack.hpp"
#include "package/prune/self_check.hpp"

namespace matrix::prune {
namespace {

// The kernels tell whose code a file holds and which GPUs it serves. NVIDIA's own need only a survey.
binary::Inventory inventory_for_pruning(Bytes file, const std::string& name, const std::string& licence) {
  binary::HostCode host;
  for (const auto soname : binary::ElfFile(file).dynamic_strings(DT_SONAME)) host.soname = soname;
  host.add_file_name(name);
  const bool nvidias = !host.part_of.empty() && !proprietary_file(name, host, licence).empty();
  return binary::read_inventory(file, name, nvidias ? binary::Depth::survey : binary::Depth::kernels);
}

}  // namespace

bool is_linked_elf(Bytes file) {
  if (!binary::is_elf64(file)) return false;
  const auto header = binary::load<Elf64_Ehdr>(file, 0, "the ELF header");
  return (header.e_type == ET_DYN || header.e_type == ET_EXEC) && header.e_machine != EM_CUDA;
}

LinkedFile::LinkedFile(Bytes file, const std::string& name, const std::string& licence)
    : LinkedFile(file, inventory_for_pruning(file, name, licence), licence) {}

LinkedFile::LinkedFile(Bytes file, binary::Inventory inventory, const std::string& licence)
    : elf_(file),
      inventory_(std::move(inventory)),
      found_(find_fatbins(elf_, inventory_)),
      owner_(proprietary_file(inventory_.name, inventory_.host, licence)),
      learned_(found_.fatbins.size()) {
  if (owner_.empty()) owner_ = proprietary_code_within(inventory_);
}

void LinkedFile::choose_entries(bool compress, LinkedFilePlan& plan, ElfEdits& edits) {
  // Each core holds an unpacked image, and those reach 75 MB.
  constexpr unsigned most_cores = 4;
  // For each entry of each fatbin: what stands in its place.
  std::vector<std::vector<Bytes>> chosen(fatbins().size());
  std::atomic<size_t> next = 0;
  parallel_for(std::min(most_cores, usable_cores()), [&](size_t /*core*/) {
    binary::EntryUnpacker unpacker;
    for (size_t at = next++; at < chosen.size(); at = next++) {
      auto& [shadows, repacked] = learned_[at];
      const std::vector<bool> kept = plan.selection.kept_of(fatbins()[at], shadows);
      for (size_t index = 0; index < kept.size(); ++index) {
        throw_if_interrupted();
        const binary::FatbinEntry& entry = fatbins()[at].entries[index];
        Bytes& bytes = chosen[at].emplace_back(kept[index] ? entry.stored : Bytes());
        if (!kept[index] || !compress) continue;
        if (!repacked.contains(index)) repacked[index] = repack(entry, unpacker);
        if (!repacked[index].empty()) bytes = repacked[index];
      }
    }
  });
  for (size_t at = 0; at < chosen.size(); ++at) {
    const Fatbin& fatbin = fatbins()[at];
    uint64_t size = 0;
    for (size_t index = 0; index < chosen[at].size(); ++index) {
      const Bytes before = fatbin.entries[index].stored;
      const Bytes after = chosen[at][index];
      size += after.size();
      if (after.size() == before.size()) continue;
      plan.changes[before.data() - elf_.bytes().data()] = after;
      if (after.empty()) plan.report.unused_code_bytes += before.size();
      if (!after.empty()) ++plan.report.repacked_entries;
    }
    if (binary::fatbin_header_bytes + size == fatbin.bytes.size()) continue;
    chosen[at].insert(chosen[at].begin(), plan.headers.emplace_back(fatbin_header(fatbin.bytes, size)));
    edits.replacements.push_back({fatbin.offset, fatbin.bytes.size(), std::move(chosen[at])});
  }
}

LinkedFilePlan LinkedFile::plan(const Options& options, const stubs::Verdict& verdict) {
  const std::string& name = inventory_.name;
  const bool untouchable = is_proprietary() && !options.modify_nvidia_libraries;
  Options asked = untouchable ? Options{.gpus = options.gpus, .ptx_from = options.ptx_from} : options;
  asked.only_loaded_cubins = asked.only_loaded_cubins && verdict.called && !fatbins().empty();
  const uint64_t bytes = elf_.bytes().size();
  LinkedFilePlan plan{{.name = name, .bytes_before = bytes, .bytes_after = bytes},
                      {asked, fatbins(), package::possible_gpus(inventory_)}};
  PrunedFile& report = plan.report;
  if (fits_file(options.left_out, name)) {
    report = {.name = name, .treatment = Treatment::left_out, .reason = "as asked", .bytes_before = bytes};
    return plan;
  }
  if (verdict.spared) {
    report.treatment = Treatment::spared;
    return plan;
  }
  ElfEdits edits{.strip_debug = asked.strip_debug, .strip_symbols = asked.strip_symbols};
  if (asked.only_loaded_cubins && asked.workload)
    edits.record = "pruned to what " + asked.workload->description("loaded");
  if (!untouchable || !options.gpus.empty()) choose_entries(asked.compress, plan, edits);
  report.unread_code_bytes = found_.unread_bytes;
  if (untouchable) {
    std::tie(report.treatment, report.reason) = std::pair(Treatment::proprietary, owner_);
    plan.changes.clear();
    return plan;
  }
  report.embedded_code_bytes = found_.embedded_bytes;
  bool strips = false;
  for (const binary::ElfSection& section : elf_.sections()) {
    strips = strips || edits.strips(section);
    if (section.name == binary::workload_section && section.bytes == edits.record) edits.record.clear();
  }
  if (edits.replacements.empty() && !strips && edits.record.empty()) return plan;
  try {
    report.bytes_after = plan.rewritten.emplace(rewrite_elf(elf_, edits)).size();
    report.treatment = Treatment::pruned;
  } catch (const InputError& error) {
    report.treatment = Treatment::not_understood;
    report.reason = error.what();
    report.repacked_entries = 0;
    plan.changes.clear();
  }
  return plan;
}

binary::Inventory LinkedFile::inventory_after(const LinkedFilePlan& plan) const {
  binary::Inventory after = inventory_;
  std::vector<binary::CodeImage>& images = after.objects.front().images;
  for (binary::CodeImage& image : images) {
    const auto change = plan.changes.find(image.offset);
    if (change == plan.changes.end()) continue;
    image.bytes = change->second.size();
    image.compression = binary::Compression::zstd;
  }
  std::erase_if(images, [](const binary::CodeImage& image) { return image.bytes == 0; });
  return after;
}

void LinkedFile::write(const LinkedFilePlan& plan, const fs::path& file) const {
  spdlog::debug("Writing {}", inventory_.name);
  {
    const FileDescriptor output(file, O_WRONLY | O_CREAT | O_EXCL);
    for (const Bytes piece : plan.rewritten.value().pieces()) {
      throw_if_interrupted();
      output.write_all(piece);
    }
  }
  const auto faults = faults_of_pruned(elf_.bytes(), fatbins(), MappedFile(file).bytes(), plan.selection);
  if (!faults.empty())
    throw EnvironmentError("{}: the pruned file fails its check, so nothing was written. {}", inventory_.name,
                           faults.front());
}

}  // namespace matrix::prune
