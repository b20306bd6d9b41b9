#include "check/subject.hpp"

#include "core/gpu/library_name.hpp"
#include "core/results/samples.hpp"
#include "core/text/strings.hpp"

namespace matrix::check {
namespace {

std::vector<CodeForm> forms_named(const std::vector<std::string>& names) {
  std::vector<CodeForm> forms;
  for (const std::string& name : names) {
    if (const auto form = code_form_named(name)) forms.push_back(*form);
  }
  return forms;
}

// Older results have only bytes by SM, in which PTX passes for a cubin.
std::vector<CodeForm> stored_forms(const ShippedFile& file) {
  std::vector<std::string> names;
  for (const auto& [sm, bytes] : file.bytes_by_sm) {
    if (bytes > 0) names.push_back(sm);
  }
  return forms_named(file.code.value_or(names));
}

File file_of(const ShippedFile& shipped, const KernelLists& lists, bool counted) {
  File file{.name = shipped.name,
            .bytes = shipped.bytes,
            .deflated_bytes = shipped.deflated_bytes,
            .sha256 = shipped.sha256.value_or(""),
            .counted = counted,
            .unread = shipped.sha256 && !shipped.code,
            .alternative = shipped.name.ends_with(".cubin") || shipped.name.ends_with(".ptx")};
  if (!shipped.kernel_groups) {
    if (auto forms = stored_forms(shipped); !forms.empty()) file.code = {{std::move(forms)}};
    return file;
  }
  file.code = kernel_sets(*shipped.kernel_groups);
  file.kernels = lazy_table([&groups = *shipped.kernel_groups, &lists](binary::KernelTable& table) {
    for (const KernelGroup& group : groups) {
      if (!group.names) continue;
      if (!lists.contains(*group.names))
        throw InputError("the results lack the kernel list {}", *group.names);
      std::vector<binary::StoredForm> forms;
      for (const CodeForm& form : forms_named(group.forms)) forms.push_back({form.kind, form.arch});
      for (const std::string& name : split(lists.at(*group.names), '\n')) table.add({name, forms});
    }
  });
  return file;
}

bool is_host_code(const ShippedFile& file) {
  return file.code && file.code->empty() && !plain_stem(file.name).starts_with("libnvrtc");
}

}  // namespace

const GpuRun* Subject::run_on(const std::string& gpu) const {
  const auto found =
      std::ranges::find_if(timings, [&](const GpuRun& run) { return run.gpu.name == gpu && ran_cases(run); });
  return found == timings.end() ? nullptr : &*found;
}

Subject subject_of(const Results& results, const CellResult& cell, std::string name) {
  Subject subject = subject_of(cell, results.kernel_lists);
  subject.name = std::move(name);
  subject.origin.axis_names = results.axis_names;
  subject.origin.tool_version = results.tool_version;
  return subject;
}

Subject subject_of(const CellResult& cell, const KernelLists& lists) {
  Subject subject{
      .coverage = cell.coverage ? &*cell.coverage : nullptr,
      .findings = cell.findings,
      .timings = cell.timings,
      .not_timed_reason = cell.not_timed_reason,
      .kernel_lists = &lists,
      .origin = {cell.id, cell.baseline, cell.axes, {}, cell.link, cell.provenance, cell.backend}};
  if (!cell.size) return subject;
  subject.shipped_bytes = cell.size->shipped_bytes;
  subject.deflated_bytes = cell.size->deflated_bytes;
  subject.cpu_only = !cell.size->files.empty();
  const auto add = [&](const std::vector<ShippedFile>& files, bool counted) {
    for (const ShippedFile& file : files) subject.files.push_back(file_of(file, lists, counted));
    subject.cpu_only = subject.cpu_only && std::ranges::all_of(files, is_host_code);
  };
  add(cell.size->files, true);
  if (cell.size->other_files) add(*cell.size->other_files, false);
  return subject;
}

std::vector<KernelSet> kernel_sets(const std::vector<KernelGroup>& groups) {
  std::vector<KernelSet> sets;
  for (const KernelGroup& group : groups)
    sets.push_back({forms_named(group.forms), group.kernels, group.library.value_or("")});
  return sets;
}

std::function<const binary::KernelTable&()> lazy_table(std::function<void(binary::KernelTable&)> fill) {
  return [fill = std::move(fill),
          table = std::make_shared<std::optional<binary::KernelTable>>()]() -> const binary::KernelTable& {
    if (!*table) fill(table->emplace());
    return **table;
  };
}

std::vector<FilePair> pair_files(const Subject& before, const Subject& after) {
  if (before.files.size() == 1 && after.files.size() == 1) return {{before.files.data(), after.files.data()}};
  std::multimap<std::string, const File*> unmatched;
  for (const File& file : before.files) unmatched.emplace(file.name, &file);
  const auto take = [&](const std::string& key) {
    const auto found = unmatched.extract(key);
    return found ? found.mapped() : nullptr;
  };
  std::vector<FilePair> pairs;
  for (const File& file : after.files) pairs.emplace_back(take(file.name), &file);
  for (const auto& [name, file] : std::exchange(unmatched, {}))
    unmatched.emplace(release_free_path(name), file);
  for (auto& [old, file] : pairs) {
    if (old == nullptr) old = take(release_free_path(file->name));
  }
  for (const auto& [name, file] : unmatched) pairs.emplace_back(file, nullptr);
  return pairs;
}

}  // namespace matrix::check
