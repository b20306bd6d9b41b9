#include "package/inspect/summary.hpp"

#include <algorithm>
#include <set>

#include "core/binary/device/kernel_name.hpp"
#include "core/system/parallel.hpp"
#include "core/text/strings.hpp"
#include "core/text/units.hpp"
#include "package/inspect/findings.hpp"
#include "package/inspect/package_subject.hpp"

namespace matrix::package {
namespace {

constexpr const char* host = "[host]";
constexpr const char* other_files = "[other files]";

class Tally {
 public:
  void add(const std::string& name, uint64_t bytes, uint64_t kernels = 0) {
    if (bytes == 0 && kernels == 0) return;
    Share& share = shares_[name];
    share.bytes += bytes;
    share.kernels += kernels;
  }

  std::vector<Share> largest_first() const {
    std::vector<Share> shares;
    for (const auto& [name, share] : shares_) shares.push_back({name, share.bytes, share.kernels});
    std::ranges::stable_sort(shares, std::greater(), &Share::bytes);
    return shares;
  }

 private:
  std::map<std::string, Share> shares_;
};

uint64_t cubin_kernel_count(const binary::CodeImage& image) {
  return image.kind == CodeKind::sass ? image.kernels.size() : 0;
}

void add_to_sm(SmSummary& sm, const binary::CodeImage& image) {
  sm.name = image.sm_name();
  sm.bytes += image.bytes;
  if (image.kind == CodeKind::sass) {
    sm.cubins += 1;
    sm.kernels += image.kernels.size();
    sm.sass_bytes += image.bytes;
  } else if (image.kind == CodeKind::ptx) {
    sm.ptx_kernels += image.kernels.size();
    sm.ptx_bytes += image.bytes;
  } else if (image.kind == CodeKind::lto) {
    sm.lto_bytes += image.bytes;
  }
}

void break_down_images(const binary::Package& package, uint64_t host_bytes, Summary& summary) {
  std::map<Arch, SmSummary> sms;
  Tally kinds;
  Tally sections;
  for (const auto& binary : package.binaries) {
    for (const auto& [section, bytes] : binary.bytes_by_section()) sections.add(section, bytes);
    binary.for_each_image([&](const binary::ObjectInventory& object, const binary::CodeImage& image) {
      add_to_sm(sms[image.arch], image);
      kinds.add(name_of(image.kind), image.bytes, cubin_kernel_count(image));
      sections.add(image.section, 0, cubin_kernel_count(image));
      if (image.error.empty()) return;
      summary.undecoded.push_back(
          {binary.name, object.member, image.section, image.offset, image.bytes, image.error});
    });
  }
  for (const auto& [arch, sm] : sms) {
    summary.by_sm.push_back(sm);
    if (sm.kernels > 0) summary.kernels_by_sm[sm.name] = sm.kernels;
  }
  for (const auto& [name, bytes] :
       {std::pair(host, host_bytes), std::pair(other_files, package.other_bytes)}) {
    if (bytes > 0) summary.by_sm.push_back({.name = name, .bytes = bytes});
    kinds.add(name, bytes);
  }
  sections.add(other_files, package.other_bytes);
  summary.by_kind = kinds.largest_first();
  summary.by_section = sections.largest_first();
}

std::vector<Share> by_family(const binary::KernelTable& table, const std::vector<std::string>& families,
                             uint64_t host_bytes, const binary::Package& package) {
  Tally tally;
  uint64_t rest = package.bytes() - package.other_bytes - host_bytes;
  for (size_t index = 0; index < families.size(); ++index) {
    Share sum;
    for (const auto& form : table.kernels()[index].forms) {
      sum.bytes += form.bytes;
      sum.kernels += form.kind == CodeKind::sass ? form.copies : 0;
    }
    tally.add(families[index], sum.bytes, sum.kernels);
    rest -= sum.bytes;
  }
  tally.add("[GPU code without kernels]", rest);
  tally.add(host, host_bytes);
  tally.add(other_files, package.other_bytes);
  return tally.largest_first();
}

std::vector<Share> by_member(const binary::Package& package) {
  const auto archives =
      std::ranges::count(package.binaries, binary::BinaryFormat::archive, &binary::Inventory::format);
  if (archives == 0) return {};
  Tally tally;
  for (const auto& binary : package.binaries) {
    if (binary.format != binary::BinaryFormat::archive) {
      tally.add("[outside archives]", binary.bytes, summarise_file(binary).kernels);
      continue;
    }
    uint64_t rest = binary.bytes;
    std::map<std::string_view, unsigned> occurrences;
    for (const auto& object : binary.objects) {
      const unsigned occurrence = ++occurrences[object.member];
      const std::string member =
          occurrence > 1 ? fmt::format("{} #{}", object.member, occurrence) : object.member;
      uint64_t kernels = 0;
      for (const auto& image : object.images) kernels += cubin_kernel_count(image);
      tally.add(archives > 1 ? fmt::format("{}({})", binary.name, member) : member, object.bytes, kernels);
      rest -= object.bytes;
    }
    tally.add("[archive index]", rest);
  }
  tally.add(other_files, package.other_bytes);
  return tally.largest_first();
}

std::vector<Share> by_package(const binary::Package& package) {
  const auto& owners = package.installed.owners;
  const auto is_first = [&](const auto& entry) { return entry.second == owners.begin()->second; };
  if (std::ranges::all_of(owners, is_first)) return {};
  Tally tally;
  for (const auto& file : package.files) {
    const auto owner = owners.find(file.name);
    tally.add(owner == owners.end() ? "[no package]" : owner->second, file.bytes,
              file.binary ? summarise_file(package.binaries[*file.binary]).kernels : 0);
  }
  return tally.largest_first();
}

void note_limits(const binary::Package& package, uint64_t host_bytes, Summary& summary) {
  if (host_bytes + package.other_bytes == summary.bytes && package.unreadable.empty() &&
      package.unopened.empty())
    summary.notes.push_back(fmt::format("{} holds no GPU code", package.name));
  if (std::ranges::any_of(summary.by_sm, [](const SmSummary& sm) { return sm.lto_bytes > 0; }))
    summary.notes.emplace_back("LTO IR counts in bytes only: its kernels exist once it is linked");
  std::vector<std::string> makers;
  for (const auto& [file, compilers, names] : summary.run_time_kernels) {
    makers.push_back(fmt::format("{} ({})", std::filesystem::path(file).filename().string(),
                                 names.empty() ? "with " + listed(compilers) : listed(names)));
  }
  if (!makers.empty())
    summary.notes.push_back("kernels that are made at run time are in no count, and may come from " +
                            listed(makers));
  const auto is_windows = [](const binary::PackageFile& file) {
    return file.binary && lower(file.name).ends_with(".dll");
  };
  if (std::ranges::any_of(package.files, is_windows))
    summary.notes.emplace_back("of what a DLL imports, the libraries are checked and the functions are not");
}

using FormOrder = std::set<CodeForm>;

std::vector<std::string> names_in_order(const FormOrder& forms) {
  std::vector<std::string> names;
  for (const CodeForm& form : forms) names.push_back(form.name());
  return names;
}

GpuSummary summarise_gpu(const binary::KernelTable& table, Arch gpu) {
  GpuSummary summary{.gpu = gpu.name()};
  FormOrder used;
  for (const auto& kernel : table.kernels()) {
    const binary::StoredForm* const form = kernel.form_for(gpu);
    ++(form == nullptr ? summary.cannot_run : form->kind == CodeKind::sass ? summary.native : summary.jit);
    if (form != nullptr) used.insert({form->kind, form->arch});
  }
  summary.uses = names_in_order(used);
  return summary;
}

bool passes(const ListedKernel& kernel, const std::vector<std::string>& filters) {
  return filters.empty() || std::ranges::any_of(filters, [&](const std::string& filter) {
           const std::string pattern = "*" + lower(filter) + "*";
           return binary::matches_kernel(pattern, lower(kernel.name)) ||
                  binary::matches_kernel(pattern, lower(kernel.symbol)) ||
                  binary::matches_kernel(pattern, kernel.family);
         });
}

std::vector<ListedKernel> list_kernels(const binary::KernelTable& table,
                                       const std::vector<std::string>& families,
                                       const SummaryOptions& options) {
  std::vector<ListedKernel> list(families.size());
  parallel_for(list.size(), [&](size_t index) {
    const binary::KnownKernel& kernel = table.kernels()[index];
    ListedKernel listed{
        .name = binary::demangle(kernel.name), .symbol = kernel.name, .family = families[index]};
    if (!passes(listed, options.filters)) return;
    FormOrder forms;
    for (const auto& form : kernel.forms) {
      listed.bytes += form.bytes;
      forms.insert({form.kind, form.arch});
    }
    listed.forms = names_in_order(forms);
    for (const Arch gpu : options.limits.gpus) listed.runs[gpu.name()] = kernel.reach(gpu);
    list[index] = std::move(listed);
  });
  std::erase_if(list, [](const ListedKernel& kernel) { return kernel.forms.empty(); });
  std::ranges::stable_sort(list, {}, &ListedKernel::name);
  return list;
}

void note_relocatable_kernels(const binary::Package& package, std::vector<std::string>& notes) {
  uint64_t kernels = 0;
  std::vector<std::string> files;
  for (const auto& binary : package.binaries) {
    if (!binary.linked()) continue;
    const uint64_t before = kernels;
    binary.for_each_image([&](const binary::ObjectInventory& /*object*/, const binary::CodeImage& image) {
      if (image.section == "__nv_relfatbin") kernels += cubin_kernel_count(image);
    });
    if (kernels > before) files.push_back(binary.name);
  }
  if (files.empty()) return;
  notes.push_back(fmt::format(
      "the count includes {} in __nv_relfatbin of {}: the input of a device link, which cuobjdump "
      "lists only with -all",
      count_of(kernels, "kernel"), listed(files, 2)));
}

void summarise_kernels(const binary::Package& package, const SummaryOptions& options, uint64_t host_bytes,
                       Summary& summary) {
  const binary::KernelTable table(package.binaries);
  summary.distinct_kernels = table.kernels().size();
  std::vector<std::string> families(table.kernels().size());
  parallel_for(families.size(),
               [&](size_t index) { families[index] = binary::kernel_family(table.kernels()[index].name); });
  summary.by_family = by_family(table, families, host_bytes, package);
  for (const Arch gpu : options.limits.gpus) summary.gpus.push_back(summarise_gpu(table, gpu));
  if (options.list_kernels) summary.kernel_list = list_kernels(table, families, options);
}

void summarise_images(const binary::Package& package, const SummaryOptions& options, uint64_t host_bytes,
                      Summary& summary) {
  const check::Subject subject = subject_of(package);
  PackageCheck checked = check_package(package, subject, options.limits, options.context);
  summary.findings = std::move(checked.findings);
  summary.unchecked = std::move(checked.unchecked);
  summary.system = system_needs(package);
  if (options.context.machine != nullptr)
    std::tie(summary.machine, summary.loaded) =
        std::pair(*options.context.machine, std::move(checked.loaded));
  note_relocatable_kernels(package, summary.notes);
  break_down_images(package, host_bytes, summary);
  summary.by_member = by_member(package);
  for (const Arch gpu : gpus_to_show({&package}, options.limits.gpus))
    summary.drivers.push_back(driver_row(package, subject, gpu));
  summary.run_time_kernels = run_time_kernels(package);
  summary.by_package = by_package(package);
  summary.layers = package.layers;
}

}  // namespace

std::string code_name(const binary::CodeImage& image) {
  return image.kind == CodeKind::ptx ? "PTX" : image.kind == CodeKind::lto ? "LTO IR" : image.sm_name();
}

FileSummary summarise_file(const binary::Inventory& binary) {
  FileSummary file{
      .name = binary.name, .format = binary.format, .machine = binary.machine, .bytes = binary.bytes};
  binary.for_each_image([&](const binary::ObjectInventory& /*object*/, const binary::CodeImage& image) {
    file.gpu_bytes += image.bytes;
    file.bytes_by_code[code_name(image)] += image.bytes;
    file.kernels += cubin_kernel_count(image);
  });
  for (const auto& [vendor, code] : binary.host.vendors) file.libraries[vendor] = code.version;
  return file;
}

Summary summarise(const binary::Package& package, const SummaryOptions& options) {
  Summary summary{.name = package.name,
                  .bytes = package.bytes(),
                  .stored_bytes = package.stored_bytes,
                  .other_files = package.other_files,
                  .other_bytes = package.other_bytes,
                  .notes = package.notes};
  uint64_t host_bytes = 0;
  for (const auto& binary : package.binaries) {
    summary.files.push_back(summarise_file(binary));
    summary.kernels += summary.files.back().kernels;
    host_bytes += binary.bytes - summary.files.back().gpu_bytes;
  }
  std::ranges::stable_sort(summary.files, std::greater(), &FileSummary::bytes);
  // Side by side, since each leaves cores idle. They write different fields.
  const std::array parts = {summarise_kernels, summarise_images};
  parallel_for(parts.size(), [&](size_t index) { parts[index](package, options, host_bytes, summary); });
  summary.recorded_gpus = gpu_records(package, summary.notes);
  summary.accepted_findings = take_accepted(summary.findings, options.limits.accept);
  note_limits(package, host_bytes, summary);
  return summary;
}

}  // namespace matrix::package
