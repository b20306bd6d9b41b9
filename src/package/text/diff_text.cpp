// What `diff` prints.
#include "package/text/drivers_text.hpp"
#include "package/text/findings_text.hpp"
#include "package/text/package_text.hpp"
#include "package/text/savings_text.hpp"

namespace matrix::package {
namespace {

std::string side_text(const DiffSide& side) {
  return side.name + (side.libraries.empty() ? "" : " (" + joined(side.libraries) + ")");
}

std::string fallback_line(const Diff& diff) {
  std::vector<std::string> parts;
  for (const auto& [fallback, outcome] :
       {std::pair(check::Fallback::nothing, "gone"), std::pair(check::Fallback::ptx, "left only as PTX"),
        std::pair(check::Fallback::other_cubin, "left as code for an older GPU")}) {
    const auto count = diff.lost_by_fallback.find(name_of(fallback));
    if (count != diff.lost_by_fallback.end())
      parts.push_back(
          fmt::format("{} {} {}", format_count(count->second), count->second == 1 ? "is" : "are", outcome));
  }
  return fmt::format("Of the lost kernels, {}.", listed(parts));
}

Table sm_table(const Diff& diff) {
  Table table{"Distinct kernels by GPU architecture", {"kernels for", ">before", ">now", ">lost", ">gained"}};
  if (diff.allowed > 0) table.headings.emplace_back(">accepted losses");
  for (const auto& sm : diff.by_sm) {
    table.rows.push_back({gpu_label(sm.sm), format_count(sm.reference), format_count(sm.candidate),
                          count_or_blank(sm.lost), count_or_blank(sm.gained), count_or_blank(sm.allowed)});
  }
  return table;
}

Table family_table(const PrintOptions& options, const Diff& diff) {
  Table table{"Changed kernels by family", {"family", ">lost", ">gained", "lost on", "such as"}};
  for (const FamilyChange& family : folded(diff.by_family, options.most_rows, &FamilyChange::family,
                                           &FamilyChange::lost, &FamilyChange::gained)) {
    table.rows.push_back({family.family, count_or_blank(family.lost), count_or_blank(family.gained),
                          listed(family.lost_on),
                          family.example.substr(family.example.starts_with("void ") ? 5 : 0)});
  }
  return with_short_names(std::move(table), 4, options);
}

Table size_table(const PrintOptions& options, const std::string& heading, std::vector<SizeChange> sizes) {
  sizes = folded(std::move(sizes), options.most_rows, &SizeChange::cause, &SizeChange::reference_bytes,
                 &SizeChange::candidate_bytes, &SizeChange::change);
  Table table{"Unpacked size by " + heading, {heading, ">before", ">now", ">change"}};
  for (const auto& size : sizes) {
    table.rows.push_back({size.cause, bytes_or_blank(size.reference_bytes),
                          bytes_or_blank(size.candidate_bytes), format_byte_change(size.change)});
  }
  return table;
}

Table kernel_table(const Diff& diff) {
  Table table{"Every changed kernel", {"change", "architecture", "what runs instead", "family", "kernel"}};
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

Table driver_table(const Diff& diff, bool only_changes) {
  const auto told = [](const DriverRow& row) {
    return row.reach == Reach::none
               ? runs_text(row)
               : fmt::format("{}, with driver {} ({})", runs_text(row), drivers_text(row), row.reason);
  };
  Table table{only_changes ? "GPUs and drivers that changed" : "GPUs and drivers",
              {"GPU", "what it got before", "what it gets now"}};
  for (const auto& [before, after] : diff.drivers) {
    if (!only_changes || before.reach != after.reach || before.least_driver != after.least_driver)
      table.rows.push_back({gpu_label(after.gpu), told(before), told(after)});
  }
  return table;
}

void add_files(Document& document, const char* what, const std::vector<ChangedFile>& files,
               const PrintOptions& options) {
  if (files.empty()) return;
  Lines lines;
  for (const auto& file : files) lines.push_back(fmt::format("{} ({})", file.name, format_bytes(file.bytes)));
  document.list(fmt::format("{} {}", count_of(files.size(), "binary file"), what),
                first_of(lines, std::min(options.most_rows, lines.size())));
}

std::string for_its_gpus(const Diff& diff) {
  return diff.gpus.empty() ? "" : " for " + listed(gpu_labels(diff.gpus), diff.gpus.size());
}

std::string diff_verdict(const Diff& diff, const std::vector<Problem>& faults) {
  if (diff.passed)
    return fmt::format(
        "Passed: no lost kernel{} and no new error{}", for_its_gpus(diff),
        diff.allowed > 0 || !diff.accepted_findings.empty() ? ", but for those that you accepted" : "");
  const auto errors = static_cast<size_t>(std::ranges::count(faults, Severity::error, &Problem::severity));
  Lines reasons;
  if (errors > 0) reasons.push_back(faults.front().summary);
  if (diff.lost > 0)
    reasons.push_back(fmt::format("{} {} lost{}", count_of(diff.lost, "kernel"),
                                  diff.lost == 1 ? "is" : "are", for_its_gpus(diff)));
  if (errors > 1) reasons.push_back(count_of(errors - 1, "more error"));
  return "Failed: " + joined(reasons, "; ");
}

std::vector<NextStep> diff_steps(const Diff& diff, const std::vector<Problem>& faults, bool list_kernels,
                                 const PrintOptions& options) {
  if (options.inputs.empty()) return {};
  std::vector<NextStep> steps = help_steps(faults);
  if (diff.lost > 0 && !list_kernels)
    steps.push_back({options.command("diff", {"--kernels"}), "names each lost kernel"});
  if (diff.lost > 0)
    steps.push_back({{"matrix", "help", "lost-kernels"}, "how to accept a loss that is meant"});
  if (steps.empty())
    steps.push_back({{"matrix", "inspect", options.inputs.back(), "--savings"}, "what each cut would save"});
  return steps;
}

void add_kernel_changes(Document& document, const Diff& diff, const PrintOptions& options) {
  Lines lines = {fmt::format(
      "{} lost{}{}, {} gained; unpacked size {}", count_of(diff.lost, "kernel"), for_its_gpus(diff),
      diff.allowed == 0 ? "" : fmt::format(" ({} more allowed)", format_count(diff.allowed)),
      format_count(diff.gained), format_byte_change(diff.size_change))};
  if (diff.lost > 0) lines.push_back(fallback_line(diff));
  if (diff.renamed > 0)
    lines.push_back(format_count(diff.renamed) +
                    " only moved to another version namespace of CUB or Thrust.");
  document.lines(lines);
  if (diff.lost + diff.allowed + diff.gained > 0 || options.all()) document.table(sm_table(diff));
  document.table(family_table(options, diff));
}

// `of_candidate` is what a page adds.
Document diff_document(const Diff& diff, bool list_kernels, const PrintOptions& options,
                       std::optional<Document> of_candidate = {}) {
  const auto [faults, notes] = faults_and_notes(diff.new_findings);
  Document document;
  document.tone(diff.passed ? tone_of(faults) : Tone::bad).title(diff_verdict(diff, faults));
  document.attach().paragraph(
      fmt::format("From {} to {}, the upload goes from {} to {} ({}).", side_text(diff.reference),
                  side_text(diff.candidate), format_bytes(diff.reference.stored_bytes),
                  format_bytes(diff.candidate.stored_bytes), format_byte_change(diff.stored_change)));
  Lines unserved;
  for (const auto& [before, after] : diff.drivers) {
    if (!diff.gpus.empty() && before.reach == Reach::none && after.reach == Reach::none)
      unserved.push_back(gpu_label(after.gpu));
  }
  if (!unserved.empty())
    document.attach().paragraph(fmt::format("Neither release runs whole on {}.", listed(unserved)));
  add_findings(document, faults);
  document.next(diff_steps(diff, faults, list_kernels, options));
  document.table(driver_table(diff, !of_candidate && !options.all()));
  add_files(document, "removed", diff.removed_files, options);
  add_files(document, "added", diff.added_files, options);
  add_kernel_changes(document, diff, options);
  document.table(size_table(options, "library", diff.size_by_library));
  document.table(size_table(options, "cause", diff.size_by_cause));
  if (of_candidate) document.append(std::move(*of_candidate));
  if (list_kernels) document.table(kernel_table(diff));
  if (!diff.inherited_findings.empty()) {
    Document inherited;
    add_findings(inherited, diff.inherited_findings);
    document.fold(count_of(diff.inherited_findings.size(), "finding") + " that the reference has too",
                  std::move(inherited));
  }
  add_findings(document, notes);
  add_findings(document, diff.unchecked);
  add_notes(document, diff.accepted_findings, diff.notes);
  Lines files;
  for (const auto* findings : {&diff.findings, &diff.unchecked}) {
    for (const Problem& each : *findings) files.insert(files.end(), each.files.begin(), each.files.end());
  }
  for (const auto* changed : {&diff.removed_files, &diff.added_files}) {
    for (const ChangedFile& each : *changed) files.push_back(each.name);
  }
  leave_out_wheel_names(document, files);
  return document;
}

}  // namespace

std::string diff_text(const Diff& diff, bool list_kernels, const PrintOptions& options) {
  return diff_document(diff, list_kernels, options).rendered(options.markdown);
}

std::string diff_html(const Diff& diff, const Savings& savings, std::vector<TreemapView> treemap,
                      bool list_kernels, const PrintOptions& options) {
  Document of_candidate;
  add_cuts(of_candidate, savings, options);
  of_candidate.treemap("Where the bytes are now", std::move(treemap));
  return diff_document(diff, list_kernels, options, std::move(of_candidate)).html();
}

}  // namespace matrix::package
