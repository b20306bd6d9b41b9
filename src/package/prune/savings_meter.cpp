#include "package/prune/savings_meter.hpp"

#include <algorithm>
#include <cmath>

#include <spdlog/spdlog.h>

#include "package/prune/ownership.hpp"
#include "package/prune/weights.hpp"
#include "package/stubs/library.hpp"

namespace matrix::prune {
namespace {

using package::Cut;

std::set<std::pair<Cut, int>> cuts_for(const LinkedFile& file) {
  std::set<std::pair<Cut, int>> cuts = {{Cut::unused, 0}, {Cut::debug, 0}, {Cut::symbols, 0}};
  for (const Fatbin& fatbin : file.fatbins()) {
    for (const binary::FatbinEntry& entry : fatbin.entries) {
      cuts.insert(entry.kind == CodeKind::sass
                      ? std::pair(Cut::architecture, entry.arch.sm)
                      : std::pair(entry.kind == CodeKind::ptx ? Cut::ptx : Cut::lto, 0));
    }
  }
  return cuts;
}

// The entries and sections that the plan takes out, and the entries that stay without zstd.
std::pair<std::vector<Range>, std::vector<const binary::FatbinEntry*>> parts_under(const LinkedFile& file,
                                                                                   const LinkedFilePlan& plan,
                                                                                   const Options& options) {
  std::vector<Range> gone;
  std::vector<const binary::FatbinEntry*> packable;
  for (const Fatbin& fatbin : file.fatbins()) {
    for (const binary::FatbinEntry& entry : fatbin.entries) {
      const uint64_t offset = entry.stored.data() - file.elf().bytes().data();
      if (plan.changes.contains(offset)) {
        gone.push_back({offset, offset + entry.stored.size()});
      } else if (entry.compression != binary::Compression::zstd) {
        packable.push_back(&entry);
      }
    }
  }
  const ElfEdits edits{.strip_debug = options.strip_debug, .strip_symbols = options.strip_symbols};
  for (const binary::ElfSection& section : file.elf().sections()) {
    if (edits.strips(section) || (options.strip_symbols && section.name == ".strtab"))
      gone.push_back({section.offset, section.offset + section.bytes.size()});
  }
  std::ranges::sort(gone, {}, &Range::begin);
  return {gone, packable};
}

bool is_nvidias(const binary::Package& package, const binary::PackageFile& file) {
  const auto owner = package.installed.owners.find(file.name);
  if (owner == package.installed.owners.end() || !package.installed.licences.contains(owner->second))
    return false;
  return !proprietary_file(file.name, package.binaries[file.binary.value()].host,
                           package.installed.licences.at(owner->second))
              .empty();
}

bool is_installation(const binary::Package& package) {
  return !package.layers.empty() || (!package.root.empty() && !package.installed.owners.empty());
}

uint64_t whole_number(double bytes) {
  return static_cast<uint64_t>(std::max(bytes, 0.0));
}

}  // namespace

Options SavingsMeter::options_for(const CutKey& key) const {
  const auto [cut, sm] = key;
  Options options{.compress = cut == Cut::compression,
                  .strip_debug = cut == Cut::debug || cut == Cut::symbols,
                  .strip_symbols = cut == Cut::symbols};
  if (cut == Cut::gpus) options.gpus = gpus_;
  if (cut == Cut::architecture) options.dropped_cubins = {sm};
  if (cut == Cut::ptx) options.dropped_kinds = {CodeKind::ptx};
  if (cut == Cut::lto) options.dropped_kinds = {CodeKind::lto};
  return options;
}

binary::BinaryVisitor SavingsMeter::visitor() {
  return [this](uint64_t hash, Bytes bytes, const binary::Inventory& inventory) {
    if (files_.contains(hash)) return;
    try {
      if (is_linked_elf(bytes)) files_[hash] = weigh(bytes, inventory);
    } catch (const InputError& error) {
      spdlog::debug("{} cannot be pruned: {}", inventory.name, error.what());
    }
    // A copy of a file that cannot be pruned can still be left out.
    if (!files_.contains(hash)) files_[hash] = {.deflated = Scales(bytes, rough_).whole().first};
  };
}

SavingsMeter::Weighed SavingsMeter::weigh(Bytes bytes, const binary::Inventory& inventory) const {
  LinkedFile file(bytes, inventory);
  Scales scales(bytes, rough_);
  Weighed weighed;
  if (const auto library = stubs::read_library(inventory.name, bytes, /*licensed=*/false))
    std::tie(weighed.can_be_stub, weighed.is_for_gpus) =
        std::pair(library->can_be_stub(), library->is_for_gpus());
  std::set<CutKey> cuts = cuts_for(file);
  if (!gpus_.empty()) cuts.insert({Cut::gpus, 0});
  for (const auto& [cut, sm] : cuts) {
    const Options options = options_for({cut, sm});
    const LinkedFilePlan plan = file.plan(options);
    if (plan.report.treatment != Treatment::pruned && plan.report.treatment != Treatment::unchanged) break;
    const auto [gone, packable] = parts_under(file, plan, options);
    Saved saved{static_cast<double>(bytes.size()) - static_cast<double>(plan.report.bytes_after),
                scales.saved_without(gone)};
    if (plan.rewritten) weighed.cuts[{cut, sm}] = saved;
    if (cut != Cut::unused) continue;
    for (const Fatbin& fatbin : file.fatbins()) weighed.cuttable_code_bytes += fatbin.bytes.size();
    const auto [stored, deflated] = scales.saved_by_zstd(packable);
    if (stored > 0) weighed.cuts[{Cut::compression, 0}] = {saved.bytes + stored, saved.deflated + deflated};
  }
  std::tie(weighed.deflated, weighed.exact) = scales.whole();
  return weighed;
}

void SavingsMeter::add_duplicates(const binary::Package& package, std::vector<package::Saving>& cuts) const {
  // Licences and empty modules repeat, and are not worth a row.
  constexpr uint64_t least_other_bytes = 100'000;
  // In an environment or an image they become links by themselves, but only within a layer.
  const bool linked = is_installation(package);
  std::map<std::tuple<uint64_t, uint64_t, size_t>, std::vector<const binary::PackageFile*>> copies;
  std::set<std::string> needed;
  for (const auto& file : package.files) {
    if (file.hash != 0 && !file.in_nvidia_base &&
        (linked ? file.binary && file.bytes >= least_other_bytes
                : file.binary || file.bytes >= least_other_bytes))
      copies[{file.bytes, file.hash, file.layer}].push_back(&file);
    if (file.linkage) needed.insert(file.linkage->needed.begin(), file.linkage->needed.end());
  }
  for (auto& [key, files] : copies) {
    if (files.size() < 2) continue;
    // The copy that stays is the one that the loader asks for.
    std::ranges::stable_partition(files, [&](const binary::PackageFile* file) {
      const std::string name = fs::path(file->name).filename();
      return needed.contains(name) || (file->binary && package.binaries[*file->binary].host.soname == name);
    });
    package::Saving& saving =
        cuts.emplace_back(package::Saving{.cut = Cut::duplicate_files, .of = {files.front()->name}});
    Options options;
    for (const binary::PackageFile* file : std::span(files).subspan(1)) {
      saving.of.push_back(options.left_out.emplace_back(file->name));
      saving.bytes += file->bytes;
      saving.upload_bytes +=
          file->stored_bytes ? *file->stored_bytes : whole_number(files_.at(file->hash).deflated);
    }
    if (!linked) saving.flags = flags_of(options);
  }
}

std::vector<package::PackageSaving> SavingsMeter::by_package(const binary::Package& package) const {
  std::map<std::string, package::PackageSaving> owners;
  for (const binary::PackageFile& file : package.files) {
    if (!file.binary) continue;
    const auto owner = package.installed.owners.find(file.name);
    const std::string name = owner == package.installed.owners.end() ? "" : owner->second;
    package::PackageSaving& saving = owners.try_emplace(name, package::PackageSaving{name}).first->second;
    const Weighed& weighed = files_.at(file.hash);
    const uint64_t whole = whole_number(weighed.deflated);
    saving.binary_bytes += whole;
    if (file.in_nvidia_base) continue;
    const bool nvidias = is_nvidias(package, file);
    const auto cut = weighed.cuts.find({gpus_.empty() ? Cut::unused : Cut::gpus, 0});
    const uint64_t saved =
        nvidias || cut == weighed.cuts.end() ? 0 : std::min(whole, whole_number(cut->second.deflated));
    saving.cut_bytes += saved;
    if (weighed.can_be_stub && (nvidias || weighed.is_for_gpus)) saving.library_bytes += whole - saved;
    if (package.binaries[*file.binary].format == binary::BinaryFormat::archive) saving.archive_bytes += whole;
  }
  std::vector<package::PackageSaving> list;
  for (const auto& [name, saving] : owners) list.push_back(saving);
  std::ranges::stable_sort(list, std::greater(), [](const package::PackageSaving& each) {
    return std::pair(each.cut_bytes + each.library_bytes + each.archive_bytes, each.binary_bytes);
  });
  return list;
}

package::Savings SavingsMeter::savings(const binary::Package& package) const {
  package::Savings savings{.by_template = package::shares_by_template(package)};
  std::vector<std::pair<const binary::PackageFile*, const Weighed*>> files;
  std::set<CutKey> keys;
  for (const binary::PackageFile& file : package.files) {
    if (!file.binary) continue;
    package.binaries[*file.binary].for_each_image(
        [&](const binary::ObjectInventory& /*object*/, const binary::CodeImage& image) {
          savings.uncut_code_bytes += image.bytes;
        });
    if (is_nvidias(package, file) || file.in_nvidia_base) continue;
    const Weighed& weighed = *files.emplace_back(&file, &files_.at(file.hash)).second;
    savings.uncut_code_bytes -= std::min(savings.uncut_code_bytes, weighed.cuttable_code_bytes);
    for (const auto& [key, saved] : weighed.cuts) {
      if (key.first != Cut::architecture || std::ranges::count(gpus_, key.second, &Arch::sm) == 0)
        keys.insert(key);
    }
  }
  const CutKey unused{Cut::unused, 0};
  const auto saving_of = [&](const CutKey& key) {
    Saved sum;
    for (const auto& [file, weighed] : files) {
      const auto cut = weighed->cuts.find(weighed->cuts.contains(key) ? key : unused);
      if (cut == weighed->cuts.end()) continue;
      sum.bytes += cut->second.bytes;
      sum.deflated += cut->second.deflated;
      // A changed file is deflated anew, and its zip tool may have done better or worse. A rough figure can
      // show only a large difference.
      const double gain =
          file->stored_bytes ? static_cast<double>(*file->stored_bytes) - weighed->deflated : 0;
      if (weighed->exact || std::abs(gain) > weighed->deflated * (rough_ ? 0.1 : 0.01)) sum.deflated += gain;
    }
    package::Saving saving{.cut = key.first,
                           .bytes = whole_number(sum.bytes),
                           .upload_bytes = whole_number(sum.deflated),
                           .flags = flags_of(options_for(key))};
    if (key.first == Cut::architecture) saving.of = {Arch{key.second}.name()};
    for (const Arch gpu : key.first == Cut::gpus ? gpus_ : std::vector<Arch>())
      saving.of.push_back(gpu.name());
    return saving;
  };
  const package::Saving free = saving_of(unused);
  add_duplicates(package, savings.cuts);
  if (is_installation(package)) savings.by_package = by_package(package);
  for (package::Saving& duplicate : savings.cuts) {
    if (duplicate.flags.empty()) continue;
    duplicate.bytes += free.bytes;
    duplicate.upload_bytes += free.upload_bytes;
  }
  for (const CutKey& key : keys) {
    package::Saving saving = saving_of(key);
    if (key == unused || saving.upload_bytes != free.upload_bytes) savings.cuts.push_back(std::move(saving));
  }
  std::ranges::stable_sort(savings.cuts, std::greater(), &package::Saving::upload_bytes);
  return savings;
}

}  // namespace matrix::prune
