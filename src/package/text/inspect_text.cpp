// What `inspect` prints.
#include "package/text/drivers_text.hpp"
#include "package/text/findings_text.hpp"
#include "package/text/here_text.hpp"
#include "package/text/package_text.hpp"
#include "package/text/savings_text.hpp"

namespace matrix::package {
namespace {

std::string percent(uint64_t part, uint64_t whole) {
  return fmt::format("{:.1f}%",
                     whole == 0 ? 0 : 100 * static_cast<double>(part) / static_cast<double>(whole));
}

Table share_table(const std::string& heading, std::vector<Share> shares, uint64_t total, size_t most_rows) {
  Table table{"Unpacked size by " + heading, {heading, ">size", ">share", ">kernel copies"}};
  for (const auto& [name, bytes, kernels] :
       folded(std::move(shares), most_rows, &Share::name, &Share::bytes, &Share::kernels))
    table.rows.push_back({name, format_bytes(bytes), percent(bytes, total), count_or_blank(kernels)});
  return table;
}

std::string kind_of(const FileSummary& file) {
  std::vector<std::string> parts = {replace_all(name_of(file.format), "-", " ")};
  if (!file.machine.empty()) parts.push_back(file.machine);
  for (const auto& [library, version] : file.libraries)
    parts.push_back(version.empty() ? library : library + " " + version);
  return joined(parts);
}

Table file_table(const Summary& summary, size_t most_rows) {
  Table table{"The largest files, unpacked", {"file", ">size", ">GPU code", ">kernel copies", "kind"}};
  const auto add = [&](const FileSummary& file, const std::string& kind) {
    table.rows.push_back({file.name, format_bytes(file.bytes), bytes_or_blank(file.gpu_bytes),
                          count_or_blank(file.kernels), kind});
  };
  for (const FileSummary& file : folded(summary.files, most_rows, &FileSummary::name, &FileSummary::bytes,
                                        &FileSummary::gpu_bytes, &FileSummary::kernels))
    add(file, file.format == binary::BinaryFormat::other ? "" : kind_of(file));
  if (summary.other_files > 0) {
    add({.name = "[" + count_of(summary.other_files, "other file") + "]", .bytes = summary.other_bytes}, "");
  }
  return table;
}

Table sm_table(const Summary& summary) {
  Table table{"Unpacked size by GPU architecture",
              {"code for", ">size", ">share", ">cubins", ">kernels in them", ">size of the cubins",
               ">size of the PTX", ">kernels in it", ">size of the LTO IR"}};
  for (const auto& sm : summary.by_sm) {
    table.rows.push_back({gpu_label(sm.name), format_bytes(sm.bytes), percent(sm.bytes, summary.bytes),
                          count_or_blank(sm.cubins), count_or_blank(sm.kernels),
                          bytes_or_blank(sm.sass_bytes), bytes_or_blank(sm.ptx_bytes),
                          count_or_blank(sm.ptx_kernels), bytes_or_blank(sm.lto_bytes)});
  }
  return table;
}

Table gpu_table(const Summary& summary) {
  Table table{"Distinct kernels on each GPU (some are only for other generations)",
              {"GPU", ">ready to run", ">compiled from PTX", ">cannot run", "code that it loads"}};
  for (const auto& gpu : summary.gpus) {
    table.rows.push_back({gpu_label(gpu.gpu), format_count(gpu.native), format_count(gpu.jit),
                          format_count(gpu.cannot_run), joined(gpu.uses)});
  }
  return table;
}

Table kernel_table(const Summary& summary) {
  Table table{count_of(summary.kernel_list->size(), "name") + " listed", {">size", "family", "stored as"}};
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

Table layer_table(const Summary& summary) {
  Table table{"Layers of the image, unpacked", {">layer", ">size", ">hidden by later layers", "made by"}};
  for (const auto& layer : summary.layers) {
    table.rows.push_back({std::to_string(table.rows.size() + 1), format_bytes(layer.bytes),
                          bytes_or_blank(layer.hidden_bytes), replace_all(layer.created_by, "\n", " ")});
  }
  return table;
}

Table driver_table(const Summary& summary, bool names_files) {
  Table table{"GPUs and drivers",
              {"GPU", "what it gets", "driver", "the driver is set by", ">code built for it"}};
  for (const DriverRow& row : summary.drivers) {
    uint64_t bytes = 0;
    for (const SmSummary& sm : summary.by_sm) {
      if (const auto arch = architecture_named(sm.name); arch && Arch{arch->sm}.name() == row.gpu)
        bytes += sm.bytes;
    }
    const bool runs = row.reach != Reach::none;
    const std::string file = names_files ? row.file.substr(row.file.rfind('/') + 1) : "";
    table.rows.push_back({gpu_label(row.gpu), runs_text(row), runs ? drivers_text(row) : "",
                          runs ? joined({row.reason, file}, " in ") : "", bytes_or_blank(bytes)});
  }
  return table;
}

// Why no fault was found. A GPU that was not named is no fault, so those that it lacks are told too.
Lines served_lines(const Summary& summary) {
  ByReason by_driver;
  Lines unserved;
  for (const DriverRow& row : summary.drivers) {
    const std::string name = gpu_name(architecture_named(row.gpu).value());
    if (row.reach == Reach::none || !row.has_a_driver()) {
      unserved.push_back(name);
    } else {
      by_driver.add(row.least_driver, name);
    }
  }
  Lines parts;
  for (const auto& [driver, names] : by_driver.groups())
    parts.push_back(joined({listed(names, names.size()), driver}, " from driver "));
  Lines lines;
  if (!parts.empty()) lines.push_back(fmt::format("It has code for {}.", joined(parts, "; for ")));
  if (!unserved.empty() && summary.gpus.empty())
    lines.push_back(fmt::format("Not all of it runs on {}, which is a fault only if you name it with --gpu.",
                                listed(unserved)));
  return lines;
}

std::string size_sentence(const Summary& summary) {
  const SystemNeeds& system = summary.system;
  return fmt::format(
      "It takes {}{}, and holds {}.{}", format_bytes(summary.bytes),
      summary.stored_bytes >= summary.bytes || !summary.layers.empty()
          ? ""
          : fmt::format(" unpacked and {} compressed", format_bytes(summary.stored_bytes)),
      summary.distinct_kernels == 0
          ? "no kernel"
          : fmt::format("{} in {}", count_of(summary.distinct_kernels, "distinct kernel"),
                        summary.kernels == 0 ? "PTX" : count_of(summary.kernels, "compiled version")),
      system.glibc.empty() ? ""
                           : fmt::format(" It needs glibc {}{}.", system.glibc,
                                         system.libstdcxx.empty() ? "" : " and GLIBCXX_" + system.libstdcxx));
}

std::vector<NextStep> inspect_steps(const Summary& summary, const std::vector<Problem>& faults,
                                    const PrintOptions& options, bool brief) {
  if (options.inputs.empty()) return {};
  std::vector<NextStep> steps = help_steps(faults);
  if (summary.savings) {
    // `prune` would refuse a GPU that a file has no code for.
    const bool prunable = std::ranges::count(faults, "no-code-for-gpu", &Problem::kind) == 0;
    const std::vector<NextStep> cuts =
        prunable ? cut_steps(*summary.savings, options) : std::vector<NextStep>();
    steps.insert(options.savings_first ? steps.begin() : steps.end(), cuts.begin(), cuts.end());
  } else if (faults.empty() && summary.distinct_kernels > 0) {
    steps.push_back(summary.gpus.empty()
                        ? NextStep{options.command("inspect", {"--gpu", "T4,H100", "--check"}),
                                   "checks the GPUs that you name"}
                        : NextStep{options.command("inspect", {"--savings"}), "what each cut would save"});
  }
  if (brief)
    steps.push_back(
        {options.command("inspect", options.savings_first ? Lines{"--savings", "--all"} : Lines{"--all"}),
         "every table, finding and note"});
  return steps;
}

void add_verdict(Document& document, const Summary& summary, const std::vector<Problem>& faults,
                 const PrintOptions& options, bool brief) {
  const std::string verdict =
      faults.empty() ? "No fault found in " + summary.name +
                           (summary.accepted_findings.empty() ? "" : ", but for those that you accepted")
                     : fmt::format("Found {} in {}", faults_phrase(faults), summary.name);
  if (summary.savings && options.savings_first) {
    document.tone(tone_of(faults)).title(best_cut_text(*summary.savings, summary.name));
    if (!faults.empty()) document.attach().paragraph(fmt::format("It also has {}:", faults_phrase(faults)));
  } else {
    document.tone(tone_of(faults)).title(verdict);
    if (faults.empty()) document.attach().lines(served_lines(summary));
  }
  brief ? add_first_findings(document, faults) : add_findings(document, faults);
  if (faults.empty()) document.attach();
  document.paragraph(size_sentence(summary));
}

// What was accepted or not checked limits the verdict, so one screen has a line for each too.
Lines remark_lines(const Summary& summary, const std::vector<Problem>& notes) {
  constexpr size_t longest_note = 120;
  Lines lines;
  for (const auto& [finding, reason] : summary.accepted_findings)
    lines.push_back(fmt::format("accepted [{}]: {} ({})", finding.kind, finding.summary, reason));
  for (const auto* findings : {&summary.unchecked, &notes}) {
    for (const Problem& each : *findings) lines.push_back(finding_line(each));
  }
  size_t left_out = lines.size() - std::min(lines.size(), rows_on_a_screen);
  lines.resize(lines.size() - left_out);
  for (const std::string& note : summary.notes) {
    if (note.size() > longest_note || lines.size() > rows_on_a_screen) {
      ++left_out;
    } else {
      lines.push_back("note: " + note);
    }
  }
  if (left_out > 0)
    lines.push_back(fmt::format("--all shows {}.", count_of(left_out, lines.empty() ? "note" : "more note")));
  return lines;
}

void add_one_screen(Document& document, const Summary& summary, const PrintOptions& options) {
  if (summary.savings && options.savings_first) {
    add_cuts(document, *summary.savings, options);
    if (!summary.savings->by_package) add_templates(document, summary.savings->by_template, options);
    return;
  }
  document.table(driver_table(summary, false));
  document.table(summary.by_package.empty()
                     ? file_table(summary, rows_on_a_screen)
                     : share_table("package", summary.by_package, summary.bytes, rows_on_a_screen));
}

Document size_tables(const Summary& summary, const PrintOptions& options) {
  const auto shares = [&](const char* heading, const std::vector<Share>& rows) {
    return share_table(heading, rows, summary.bytes, options.most_rows);
  };
  Document document;
  document.table(with_short_names(layer_table(summary), 3, options))
      .table(shares("package", summary.by_package));
  document.table(file_table(summary, options.most_rows)).table(sm_table(summary));
  document.table(shares("section", summary.by_section)).table(shares("kernel family", summary.by_family));
  document.table(shares("archive member", summary.by_member)).table(gpu_table(summary));
  if (summary.savings) add_templates(document, summary.savings->by_template, options);
  return document;
}

// Only a page has a treemap.
Document summary_document(const Summary& summary, const PrintOptions& options,
                          std::vector<TreemapView> treemap = {}) {
  const bool brief = options.brief() && treemap.empty();
  if (summary.machine && !summary.kernel_list) return here_document(summary, options, brief);
  const auto [faults, notes] = faults_and_notes(summary.findings);
  Document document;
  add_verdict(document, summary, faults, options, brief);
  document.next(inspect_steps(summary, faults, options, brief && !summary.kernel_list));
  if (summary.kernel_list) {
    summary.kernel_list->empty() ? document.paragraph("0 names listed")
                                 : document.table(kernel_table(summary));
    document.table(gpu_table(summary));
  } else if (brief) {
    add_one_screen(document, summary, options);
  } else {
    document.table(driver_table(summary, true));
    if (summary.savings) add_cuts(document, *summary.savings, options);
    document.treemap("Where the bytes are", std::move(treemap));
    document.fold("Sizes in detail", size_tables(summary, options));
  }
  for (const auto& [owner, record] : summary.recorded_gpus)
    document.paragraph(
        fmt::format("The metadata of {} says that it serves {}.", owner, served_text(record.serves)));
  if (brief) {
    document.lines(remark_lines(summary, notes));
  } else {
    add_findings(document, notes);
    add_findings(document, summary.unchecked);
    add_notes(document, summary.accepted_findings, summary.notes);
  }
  Lines files;
  for (const FileSummary& file : summary.files) files.push_back(file.name);
  leave_out_wheel_names(document, files);
  return document;
}

}  // namespace

std::string summary_text(const Summary& summary, const PrintOptions& options) {
  return summary_document(summary, options).rendered(options.markdown);
}

std::string summary_html(const Summary& summary, std::vector<TreemapView> treemap,
                         const PrintOptions& options) {
  return summary_document(summary, options, std::move(treemap)).html();
}

}  // namespace matrix::package
