#include "package/text/package_text.hpp"

#include <fmt/format.h>

#include "core/document/document.hpp"
#include "core/text/strings.hpp"
#include "core/text/units.hpp"
#include "package/text/here_text.hpp"

namespace matrix::package {
namespace {

// Sums the rows past the limit into one, named "[12 more]". One that stood for a single row would save
// nothing.
template <typename Row, typename... Number>
std::vector<Row> folded(std::vector<Row> rows, const PrintOptions& options, std::string Row::* name,
                        Number Row::*... sums) {
  if (rows.empty() || rows.size() - 1 <= options.most_rows) return rows;
  Row rest;
  rest.*name = fmt::format("[{} more]", format_count(rows.size() - options.most_rows));
  for (; rows.size() > options.most_rows; rows.pop_back()) ((rest.*sums += rows.back().*sums), ...);
  rows.push_back(rest);
  return rows;
}

std::string count_or_blank(uint64_t count) {
  return count == 0 ? "" : format_count(count);
}

std::string bytes_or_blank(uint64_t bytes) {
  return bytes == 0 ? "" : format_bytes(bytes);
}

std::string percent(uint64_t part, uint64_t whole) {
  return fmt::format("{:.1f}%",
                     whole == 0 ? 0 : 100 * static_cast<double>(part) / static_cast<double>(whole));
}

void add_notes(Document& document, const std::vector<AcceptedFinding>& accepted, Lines notes) {
  for (const auto& [finding, reason] : accepted)
    document.list(fmt::format("accepted [{}]: {}", finding.kind, finding.summary), {"reason: " + reason});
  for (auto& note : notes) note.insert(0, "note: ");
  document.lines(notes);
}

Table share_table(const PrintOptions& options, const std::string& heading, std::vector<Share> shares,
                  uint64_t total) {
  shares = folded(std::move(shares), options, &Share::name, &Share::bytes, &Share::kernels);
  Table table{.headings = {heading, ">size", ">share", ">kernels"}};
  for (const auto& [name, bytes, kernels] : shares) {
    table.rows.push_back({name, format_bytes(bytes), percent(bytes, total), count_or_blank(kernels)});
  }
  return table;
}

std::string kind_of(const FileSummary& file) {
  std::vector<std::string> parts = {replace_all(name_of(file.format), "-", " ")};
  if (!file.machine.empty()) parts.push_back(file.machine);
  for (const auto& [library, version] : file.libraries)
    parts.push_back(version.empty() ? library : library + " " + version);
  return joined(parts);
}

Table file_table(const PrintOptions& options, const Summary& summary) {
  Table table{.headings = {"file", ">size", ">GPU code", ">kernels", "kind"}};
  const auto add = [&](const FileSummary& file, const std::string& kind) {
    table.rows.push_back({file.name, format_bytes(file.bytes), bytes_or_blank(file.gpu_bytes),
                          count_or_blank(file.kernels), kind});
  };
  for (const FileSummary& file : folded(summary.files, options, &FileSummary::name, &FileSummary::bytes,
                                        &FileSummary::gpu_bytes, &FileSummary::kernels))
    add(file, file.format == binary::BinaryFormat::other ? "" : kind_of(file));
  if (summary.other_files > 0) {
    add({.name = "[" + count_of(summary.other_files, "other file") + "]", .bytes = summary.other_bytes}, "");
  }
  return table;
}

Table sm_table(const Summary& summary) {
  Table table{.headings = {"code for", ">size", ">share", ">cubins", ">kernels", ">machine code", ">PTX",
                           ">PTX kernels", ">LTO"}};
  for (const auto& sm : summary.by_sm) {
    table.rows.push_back({gpu_label(sm.name), format_bytes(sm.bytes), percent(sm.bytes, summary.bytes),
                          count_or_blank(sm.cubins), count_or_blank(sm.kernels),
                          bytes_or_blank(sm.sass_bytes), bytes_or_blank(sm.ptx_bytes),
                          count_or_blank(sm.ptx_kernels), bytes_or_blank(sm.lto_bytes)});
  }
  return table;
}

Table gpu_table(const Summary& summary) {
  Table table{.headings = {"GPU", ">kernels ready", ">compiled at start", ">cannot run", "code used"}};
  for (const auto& gpu : summary.gpus) {
    table.rows.push_back({gpu_label(gpu.gpu), format_count(gpu.native), format_count(gpu.jit),
                          format_count(gpu.cannot_run), joined(gpu.uses)});
  }
  return table;
}

Table kernel_table(const Summary& summary) {
  Table table{.headings = {">size", "family", "stored as"}};
  for (const auto& gpu : summary.gpus) table.headings.push_back("on " + gpu_label(gpu.gpu));
  table.headings.emplace_back("kernel");
  for (const auto& kernel : *summary.kernel_list) {
    std::vector<std::string> row = {format_bytes(kernel.bytes), kernel.family, joined(kernel.forms, " ")};
    for (const auto& gpu : summary.gpus) row.push_back(name_of(kernel.runs.at(gpu.gpu)));
    row.push_back(kernel.name);
    table.rows.push_back(std::move(row));
  }
  return table;
}

std::string side_line(const char* role, const DiffSide& side) {
  const std::string libraries = side.libraries.empty() ? "" : ", " + joined(side.libraries);
  return fmt::format("{}: {} ({}{})", role, side.name, format_bytes(side.bytes), libraries);
}

std::string fallback_line(const Diff& diff) {
  std::vector<std::string> parts;
  for (const auto& [fallback, outcome] :
       {std::pair(check::Fallback::nothing, "gone"), std::pair(check::Fallback::ptx, "left only as PTX"),
        std::pair(check::Fallback::other_cubin, "left as code for an older GPU")}) {
    const auto count = diff.lost_by_fallback.find(name_of(fallback));
    if (count != diff.lost_by_fallback.end()) parts.push_back(format_count(count->second) + " " + outcome);
  }
  return "of the lost: " + joined(parts);
}

Table sm_table(const Diff& diff) {
  Table table{.headings = {"kernels for", ">reference", ">candidate", ">lost", ">gained"}};
  if (diff.allowed > 0) table.headings.emplace_back(">allowed");
  for (const auto& sm : diff.by_sm) {
    table.rows.push_back({gpu_label(sm.sm), format_count(sm.reference), format_count(sm.candidate),
                          count_or_blank(sm.lost), count_or_blank(sm.gained), count_or_blank(sm.allowed)});
  }
  return table;
}

// Parameter types fill most of a demangled name, and tell least.
std::string short_name(std::string_view name) {
  constexpr size_t longest = 60;
  if (name.starts_with("void ")) name.remove_prefix(5);
  return name.size() <= longest ? std::string(name) : fmt::format("{}...", name.substr(0, longest - 3));
}

Table family_table(const PrintOptions& options, const Diff& diff) {
  Table table{.headings = {"family", ">lost", ">gained", "lost on", "such as"}};
  for (const FamilyChange& family :
       folded(diff.by_family, options, &FamilyChange::family, &FamilyChange::lost, &FamilyChange::gained)) {
    table.rows.push_back({family.family, count_or_blank(family.lost), count_or_blank(family.gained),
                          listed(family.lost_on), short_name(family.example)});
  }
  return table;
}

Table size_table(const PrintOptions& options, const std::string& heading, std::vector<SizeChange> sizes) {
  sizes = folded(std::move(sizes), options, &SizeChange::cause, &SizeChange::reference_bytes,
                 &SizeChange::candidate_bytes, &SizeChange::change);
  Table table{.headings = {heading, ">reference", ">candidate", ">change"}};
  for (const auto& size : sizes) {
    table.rows.push_back({size.cause, bytes_or_blank(size.reference_bytes),
                          bytes_or_blank(size.candidate_bytes), format_byte_change(size.change)});
  }
  return table;
}

Table kernel_table(const Diff& diff) {
  Table table{.headings = {"change", "SM", "fallback", "family", "kernel"}};
  const auto add = [&](const char* change, const std::vector<ChangedKernel>& kernels) {
    for (const auto& kernel : kernels) {
      table.rows.push_back(
          {change, kernel.sm, kernel.fallback ? name_of(*kernel.fallback) : "", kernel.family, kernel.name});
    }
  };
  add("lost", diff.lost_kernels);
  add("allowed", diff.allowed_kernels);
  add("gained", diff.gained_kernels);
  return table;
}

std::string reach_text(const DriverRow& row) {
  if (row.reach == Reach::native) return "cubins";
  if (row.file.empty() && row.reach == Reach::none) return "no code";
  return fmt::format("{} in {}", row.reach == Reach::jit ? "only PTX" : "no code",
                     count_of(row.files, "file"));
}

Table driver_table(const Summary& summary) {
  Table table{.headings = {"GPU", "runs from", ">oldest driver", ">last driver", "because of",
                           ">for every kernel", "in"}};
  for (const auto& row : summary.drivers) {
    Lines line = {gpu_label(row.gpu),
                  reach_text(row),
                  row.least_driver,
                  row.last_driver.value_or(""),
                  row.reason,
                  row.least_driver_for_all.value_or(""),
                  row.file.substr(row.file.rfind('/') + 1)};
    table.rows.push_back(std::move(line));
  }
  return table;
}

Table driver_table(const Diff& diff) {
  const auto told = [](const DriverRow& row) {
    return joined({reach_text(row), row.least_driver.empty()
                                        ? ""
                                        : fmt::format("driver {} ({})", row.least_driver, row.reason)});
  };
  Table table{.headings = {"GPU that changed", "reference", "candidate"}};
  for (const auto& [before, after] : diff.drivers) {
    if (before.reach != after.reach || before.least_driver != after.least_driver)
      table.rows.push_back({gpu_label(after.gpu), told(before), told(after)});
  }
  return table;
}

Table layer_table(const Summary& summary) {
  Table table{.headings = {">layer", ">size", ">hidden by later layers", "made by"}};
  for (const auto& layer : summary.layers) {
    table.rows.push_back({std::to_string(table.rows.size() + 1), format_bytes(layer.bytes),
                          bytes_or_blank(layer.hidden_bytes), shortened(layer.created_by, 80)});
  }
  return table;
}

std::string cut_text(const Saving& saving) {
  switch (saving.cut) {
    case Cut::architecture:
      return "drop the cubins of " + listed(gpu_labels(saving.of));
    case Cut::gpus:
      return "keep only the code for " + listed(gpu_labels(saving.of));
    case Cut::ptx:
      return "drop the PTX";
    case Cut::lto:
      return "drop the LTO IR";
    case Cut::compression:
      return fmt::format("compress the fatbins with zstd (takes driver {})",
                         binary::least_driver(binary::Compression::zstd).text());
    case Cut::debug:
      return "strip the debug sections";
    case Cut::symbols:
      return "strip the symbol tables and any debug sections";
    case Cut::unused:
      return "drop the code that no GPU loads, which every other row includes";
    case Cut::duplicate_files:
      break;
  }
  return "keep one of " + listed(saving.of, 2);
}

void add_package_savings(Document& document, const std::vector<PackageSaving>& packages,
                         const PrintOptions& options) {
  const auto amount = [](uint64_t bytes) { return bytes == 0 ? "" : format_bytes(bytes); };
  Table table{.headings = {"package", ">download of its binaries", ">prune takes", ">--workload may take",
                           ">static libraries"}};
  for (const PackageSaving& each : std::span(packages).first(std::min(packages.size(), options.most_rows)))
    table.rows.push_back({each.package.empty() ? "(no package)" : each.package,
                          format_bytes(each.binary_bytes), amount(each.cut_bytes), amount(each.library_bytes),
                          amount(each.archive_bytes)});
  if (packages.size() > table.rows.size())
    table.rows.push_back({and_more(packages.size() - table.rows.size()), "", "", "", ""});
  document.table(std::move(table));
}

void add_savings(Document& document, Savings savings, const PrintOptions& options) {
  Table cuts{.headings = {savings.by_package ? ">off the download" : ">off the upload", ">unpacked", "cut",
                          "flags of matrix prune"}};
  for (const auto& saving : savings.cuts)
    cuts.rows.push_back({format_bytes(saving.upload_bytes), format_bytes(saving.bytes), cut_text(saving),
                         saving.flags.empty() ? "none" : shell_join(saving.flags)});
  document.table(std::move(cuts));
  if (savings.by_package) add_package_savings(document, *savings.by_package, options);
  if (savings.uncut_code_bytes > 0)
    document.paragraph(fmt::format(
        "No cut takes the {} of GPU code that is NVIDIA's, or lies outside the fatbins of linked files.",
        format_bytes(savings.uncut_code_bytes)));
  auto& shares = savings.by_template;
  const auto add_ranking = [&](const char* heading, uint64_t TemplateShare::* measure, const char* unit) {
    std::erase_if(shares, [&](const auto& share) { return share.*measure == 0; });
    std::ranges::stable_sort(shares, std::greater(), measure);
    Table table{.headings = {heading, unit, ">instances"}};
    for (const auto& share :
         folded(shares, options, &TemplateShare::name, measure, &TemplateShare::instances))
      table.rows.push_back(
          {shortened(share.name, 80), format_bytes(share.*measure), format_count(share.instances)});
    document.table(std::move(table));
  };
  add_ranking("template", &TemplateShare::bytes, ">size");
  add_ranking("repeated between source files", &TemplateShare::repeated_bytes, ">waste");
}

std::vector<Tile> tiles_of(const std::vector<FileSummary>& files, uint64_t other_bytes) {
  std::vector<Tile> tiles = {{"[other files]", other_bytes}};
  for (const auto& file : files) {
    Tile& tile = tiles.emplace_back(Tile{file.name, file.bytes, {{"host", file.bytes - file.gpu_bytes}}});
    for (const auto& [code, bytes] : file.bytes_by_code) tile.parts.push_back({code, bytes});
  }
  return tiles;
}

void add_files(Document& document, const char* what, const std::vector<ChangedFile>& files,
               const PrintOptions& options) {
  if (files.empty()) return;
  Lines lines;
  for (const auto& file : files) lines.push_back(fmt::format("{} ({})", file.name, format_bytes(file.bytes)));
  document.list(fmt::format("{} {}", count_of(files.size(), "binary file"), what),
                first_of(lines, std::min(options.most_rows, lines.size())));
}

Document summary_document(const Summary& summary, const PrintOptions& options) {
  if (summary.machine && !summary.kernel_list) return here_document(summary, options);
  Document document;
  const std::string packed = summary.stored_bytes == summary.bytes
                                 ? ""
                                 : fmt::format(" ({} compressed)", format_bytes(summary.stored_bytes));
  document.title(fmt::format("{}: {}{}, {} with {}", summary.name, format_bytes(summary.bytes), packed,
                             count_of(summary.kernels, "kernel"),
                             count_of(summary.distinct_kernels, "distinct name")));
  document.treemap(tiles_of(summary.files, summary.other_bytes));
  if (summary.kernel_list) {
    document.lines({count_of(summary.kernel_list->size(), "name") + " listed"});
    document.table(kernel_table(summary));
  } else {
    document.table(layer_table(summary));
    document.table(share_table(options, "package", summary.by_package, summary.bytes));
    document.table(file_table(options, summary));
    document.table(sm_table(summary));
    document.table(share_table(options, "section", summary.by_section, summary.bytes));
    document.table(share_table(options, "family", summary.by_family, summary.bytes));
    document.table(share_table(options, "member", summary.by_member, summary.bytes));
    document.table(driver_table(summary));
    if (!summary.system.glibc.empty())
      document.paragraph(
          fmt::format("It needs glibc {}{}.", summary.system.glibc,
                      summary.system.libstdcxx.empty() ? "" : " and GLIBCXX_" + summary.system.libstdcxx));
  }
  document.table(gpu_table(summary));
  for (const auto& [owner, record] : summary.recorded_gpus)
    document.paragraph(
        fmt::format("The metadata of {} says that it serves {}.", owner, served_text(record.serves)));
  if (summary.savings) add_savings(document, *summary.savings, options);
  add_findings(document, summary.findings);
  add_findings(document, summary.unchecked);
  add_notes(document, summary.accepted_findings, summary.notes);
  return document;
}

Document diff_document(const Diff& diff, bool list_kernels, const PrintOptions& options) {
  Document document;
  document.title(fmt::format("{}: the upload is {} ({})", diff.passed ? "Passed" : "Failed",
                             format_bytes(diff.candidate.stored_bytes),
                             format_byte_change(diff.stored_change)));
  document.lines({side_line("reference", diff.reference), side_line("candidate", diff.candidate)});
  document.table(driver_table(diff));
  add_files(document, "removed", diff.removed_files, options);
  add_files(document, "added", diff.added_files, options);
  add_findings(document, diff.new_findings);
  document.title(
      fmt::format("{} lost{}{}, {} gained; unpacked size {}", count_of(diff.lost, "kernel"),
                  diff.gpus.empty() ? "" : " for " + listed(gpu_labels(diff.gpus), diff.gpus.size()),
                  diff.allowed == 0 ? "" : fmt::format(" ({} more allowed)", format_count(diff.allowed)),
                  format_count(diff.gained), format_byte_change(diff.size_change)));
  Lines lines;
  if (diff.lost > 0) lines.push_back(fallback_line(diff));
  if (diff.renamed > 0)
    lines.push_back(format_count(diff.renamed) + " only moved to another version namespace of CUB or Thrust");
  document.lines(lines);
  document.table(sm_table(diff));
  document.table(family_table(options, diff));
  document.table(size_table(options, "size by library", diff.size_by_library));
  document.table(size_table(options, "size by cause", diff.size_by_cause));
  if (list_kernels) document.table(kernel_table(diff));
  if (!diff.inherited_findings.empty()) {
    Document inherited;
    add_findings(inherited, diff.inherited_findings);
    document.fold(count_of(diff.inherited_findings.size(), "finding") + " that the reference has too",
                  std::move(inherited));
  }
  add_findings(document, diff.unchecked);
  add_notes(document, diff.accepted_findings, diff.notes);
  return document;
}

}  // namespace

void add_findings(Document& document, const std::vector<Problem>& findings) {
  for (const auto& finding : findings) {
    Lines lines = {"cause: " + finding.cause};
    if (!finding.remedy.empty()) lines.push_back("remedy: " + finding.remedy);
    document.list(fmt::format("{} [{}]: {}", name_of(finding.severity), finding.kind, finding.summary),
                  lines);
  }
}

std::string summary_text(const Summary& summary, const PrintOptions& options) {
  return summary_document(summary, options).rendered(options.markdown);
}

std::string summary_html(const Summary& summary, const PrintOptions& options) {
  return summary_document(summary, options).html();
}

std::string diff_text(const Diff& diff, bool list_kernels, const PrintOptions& options) {
  return diff_document(diff, list_kernels, options).rendered(options.markdown);
}

std::string diff_html(const Diff& diff, const binary::Package& candidate, bool list_kernels,
                      const PrintOptions& options) {
  std::vector<FileSummary> files;
  for (const auto& binary : candidate.binaries) files.push_back(summarise_file(binary));
  return diff_document(diff, list_kernels, options)
      .title("The candidate's bytes")
      .treemap(tiles_of(files, candidate.other_bytes))
      .html();
}

}  // namespace matrix::package
