#include "package/text/prune_text.hpp"

#include <filesystem>

#include "check/timing/causes.hpp"
#include "core/document/document.hpp"
#include "core/text/spellings.hpp"
#include "core/text/units.hpp"
#include "package/text/findings_text.hpp"
#include "package/text/print_options.hpp"

namespace matrix::package {
namespace {

std::string size_change(uint64_t before, uint64_t after) {
  return before == after
             ? ""
             : fmt::format("{:+.1f}%", 100 * (static_cast<double>(after) / static_cast<double>(before) - 1));
}

std::string short_path(const std::filesystem::path& path) {
  const std::filesystem::path relative = path.lexically_proximate(std::filesystem::current_path());
  return *relative.begin() == ".." ? path : relative;
}

Lines pruned_row(const prune::PrunedFile& file) {
  std::string remark = file.treatment == prune::Treatment::left_out ? "left out: " + file.reason : "";
  if (file.treatment == prune::Treatment::not_understood) remark = "kept: " + file.reason;
  if (file.treatment == prune::Treatment::stubbed) remark = "stub: " + file.reason;
  if (file.treatment == prune::Treatment::linked) remark = "link to " + file.reason;
  if (file.treatment == prune::Treatment::spared) remark = "kept: as asked";
  if (file.treatment == prune::Treatment::proprietary) {
    remark = joined({"kept: NVIDIA's " + file.reason,
                     file.unused_code_bytes == 0 ? "" : format_bytes(file.unused_code_bytes) + " unused"},
                    "; ");
  }
  return {file.name, format_bytes(file.bytes_before), format_bytes(file.bytes_after),
          size_change(file.bytes_before, file.bytes_after), remark};
}

std::string all_labels(const std::vector<std::string>& gpus) {
  return listed(gpu_labels(gpus), gpus.size());
}

Lines gpu_lines(const prune::PruneReport& report) {
  if (report.serves.empty() && report.lost_gpus.empty()) return {};
  const bool future = !report.serves.empty() && report.serves.back().gpu == future_gpus.name();
  const bool future_lost = std::ranges::count(report.lost_gpus, future_gpus.name()) > 0;
  Lines lines = {report.lost_gpus.empty()
                     ? fmt::format("Every GPU that it ran on still runs it{}.",
                                   report.raised_drivers.empty() ? "" : ", but some need a newer driver")
                     : fmt::format("It no longer runs on {}.", all_labels(report.lost_gpus))};
  if (future_lost && !report.gpus.empty())
    lines.push_back(fmt::format("To keep the PTX for future GPUs, name the last GPU as {}+PTX.",
                                as_typed(report.gpus.back())));
  if (!future && !future_lost) lines.emplace_back("Like the input, it lacks the PTX for future GPUs.");
  if (!report.gpus_left_to_ptx.empty())
    lines.push_back(fmt::format("On {}, the driver now compiles kernels from PTX at first use.",
                                all_labels(report.gpus_left_to_ptx)));
  if (!report.serves.empty())
    lines.push_back(fmt::format("All of it runs on {}.", served_text(report.serves)));
  return lines;
}

std::string download_line(const std::vector<prune::PrunedLayer>& layers) {
  uint64_t before = 0;
  uint64_t after = 0;
  for (const prune::PrunedLayer& layer : layers) {
    before += layer.download_before;
    after += layer.download_after;
  }
  return "The download: " +
         joined({format_bytes(before) + " → " + format_bytes(after), size_change(before, after)});
}

Table pruned_layer_table(const std::vector<prune::PrunedLayer>& layers) {
  Table table{"The download of each layer", {">layer", ">before", ">after", "what became of it", "made by"}};
  for (const prune::PrunedLayer& layer : layers) {
    const bool same = layer.digest_before == layer.digest_after;
    const std::string hidden =
        layer.hidden_bytes == 0
            ? ""
            : fmt::format("{} of hidden files {}", format_bytes(layer.hidden_bytes), same ? "kept" : "gone");
    table.rows.push_back({std::to_string(table.rows.size() + 1), format_bytes(layer.download_before),
                          format_bytes(layer.download_after),
                          joined({layer.in_base ? "base"
                                  : same        ? "same digest"
                                                : "new",
                                  hidden},
                                 "; "),
                          replace_all(layer.created_by, "\n", " ")});
  }
  return with_short_names(std::move(table), 4, {});
}

void add_leftovers(Document& document, const std::vector<prune::Leftover>& leftovers) {
  using prune::Leftover;
  Table table{"What else could come off the download",
              {"package", ">GPU libraries, with --workload", ">static libraries, with --leave-out '*.a'"}};
  for (const Leftover& each : folded(leftovers, PrintOptions::usual_rows, &Leftover::package,
                                     &Leftover::library_bytes, &Leftover::archive_bytes))
    table.rows.push_back({each.package.empty() ? "(no package)" : each.package,
                          bytes_or_blank(each.library_bytes), bytes_or_blank(each.archive_bytes)});
  document.table(std::move(table));
}

Lines command_with(Lines words, const Lines& flags, const Lines& more) {
  for (const Lines* part : {&flags, &more}) words.insert(words.end(), part->begin(), part->end());
  return words;
}

std::string over_budget_text(const prune::PruneReport& report, const std::string& input) {
  Document document;
  document.paragraph(fmt::format("Nothing was written: {} comes down to {} with {}, and the budget is {}.",
                                 input, format_bytes(report.bytes_after), shell_join(report.flags),
                                 budget_text(report.size_budget.value())));
  if (report.choices.value().empty())
    return document.attach()
        .paragraph("Even the code for one GPU would not fit.")
        .next({{{"matrix", "inspect", input, "--savings"}, "what takes the room"}})
        .text();
  document.paragraph("These would fit:").attach();
  for (const auto& [command, bytes, cost] : *report.choices)
    document.list(command, {fmt::format("It takes {}, and {}.", format_bytes(bytes), cost)});
  return document.text();
}

void add_pruned_files(Document& document, std::vector<prune::PrunedFile> files) {
  constexpr size_t most_rows = 30;
  const size_t unchanged =
      std::erase_if(files, [](const auto& file) { return file.treatment == prune::Treatment::unchanged; });
  // A system has many archives, which would crowd out what changed.
  std::ranges::stable_sort(files, std::greater(), [](const prune::PrunedFile& file) {
    return std::pair(file.treatment != prune::Treatment::not_understood, file.bytes_before);
  });
  Table table{"Each binary, unpacked", {"file", ">before", ">after", ">change", "what became of it"}};
  for (size_t row = 0; row < std::min(files.size(), most_rows); ++row)
    table.rows.push_back(pruned_row(files[row]));
  Lines rest;
  if (files.size() > most_rows)
    rest.push_back(and_more(files.size() - most_rows) + "; --format json lists all");
  if (unchanged > 0) rest.push_back(fmt::format("Nothing to take out of {}.", count_of(unchanged, "file")));
  document.table(std::move(table)).lines(std::move(rest));
}

std::vector<NextStep> prune_steps(const prune::PruneReport& report, const std::string& input, bool proved) {
  const bool for_workload = std::ranges::count(report.findings, "pruned-for-workload", &Problem::kind) > 0;
  if (!report.out && for_workload) return help_steps(report.findings);
  if (!report.out)
    return {{command_with({"matrix", "prune", input}, report.flags, {"--out", "pruned/"}), "writes it"}};
  const std::string out = short_path(*report.out);
  if (proved || for_workload)
    return {{{"matrix", "prune", input, "--verify", out, "--", "COMMAND"},
             "checks the copy on a program of yours"}};
  if (report.layers || report.leftovers)
    return {{{"matrix", "inspect", out}, "checks that the copy will load"}};
  Lines limits;
  Lines gpus;
  for (const std::string& gpu : report.gpus) gpus.push_back(as_typed(gpu));
  if (!gpus.empty()) limits = {"--gpu", joined(gpus, ",")};
  Version driver;
  for (const ServedGpu& gpu : report.raised_drivers) driver = std::max(driver, Version::of(gpu.least_driver));
  if (!report.raised_drivers.empty()) limits.insert(limits.end(), {"--driver", driver.text()});
  return {{command_with({"matrix", "diff", input, out}, limits, {}), "compares the two, kernel by kernel"}};
}

const char* proof_word(check::Outcome outcome) {
  return outcome == check::Outcome::within ? "passed"
         : outcome == check::Outcome::over ? "FAILED"
                                           : "not known";
}

std::string proof_check_line(const check::Check& check) {
  return fmt::format("{}, {}: {}", check.problem.kind, proof_word(check.outcome), check.problem.summary);
}

Document proof_document(const Proof& proof) {
  std::vector<check::Check> gravest_first = proof.checks;
  std::ranges::stable_sort(gravest_first, {}, &check::Check::outcome);
  Lines checks;
  for (const check::Check& check : gravest_first) checks.push_back(proof_check_line(check));
  Table table{"The program with each copy", {"measure", ">original", ">pruned", "change (99% interval)"}};
  for (const ProofMeasure& measure : proof.measures) {
    const auto amount = [&](double value) {
      return measure.in_bytes ? format_bytes(static_cast<uint64_t>(value))
                              : fmt::format("{:.3f} ms", value / 1000);
    };
    const Comparison& change = measure.comparison;
    table.rows.push_back({measure.name, amount(measure.original), amount(measure.pruned),
                          format_interval(change.ratio, change.low, change.high)});
  }
  Document document;
  document.list(fmt::format("Proof {}: {}", proof_word(proof.outcome), proof.command), checks, proof.gpu);
  std::vector<NextStep> steps;
  for (const Cause& cause : proof.causes) {
    document.paragraph(
        joined({fmt::format("cause [{}]:", cause.kind), cause.evidence, check::remedy_text(cause)}, " "));
    if (steps.empty()) steps = help_steps({{.kind = cause.kind}});
  }
  return document.next(steps).lines(proof.notes).table(std::move(table));
}

// The proof in one line, for the top.
std::string proof_line(const Proof& proof) {
  if (proof.outcome == check::Outcome::within) return "Your program runs the same with it.";
  return fmt::format("It is not known that your program runs the same with it: {}",
                     sentence(std::ranges::min(proof.checks, {}, &check::Check::outcome).problem.summary));
}

}  // namespace

std::string prune_text(const prune::PruneReport& report, const std::string& input,
                       const std::optional<Proof>& proof) {
  if (report.choices) return over_budget_text(report, input);
  Document document;
  if (proof && proof->outcome == check::Outcome::over)
    return document.paragraph("Nothing was written, since the pruned copy failed its proof.")
        .append(proof_document(*proof))
        .text();
  Lines lines = {fmt::format(
      "{} {}: {}", report.out ? "Wrote" : "Dry run of", report.out ? short_path(*report.out) : input,
      joined({format_bytes(report.bytes_before) + " → " + format_bytes(report.bytes_after),
              size_change(report.bytes_before, report.bytes_after),
              report.gpus.empty() ? "" : "for " + all_labels(report.gpus)}))};
  if (report.layers) lines.push_back(download_line(*report.layers));
  if (proof) lines.push_back(proof_line(*proof));
  if (report.size_budget)
    lines.push_back(fmt::format("That is within the budget of {}{}.", budget_text(*report.size_budget),
                                report.flags.empty() ? "" : ", with " + shell_join(report.flags)));
  std::ranges::move(gpu_lines(report), std::back_inserter(lines));
  const auto [faults, notes] = faults_and_notes(report.findings);
  add_findings(document.lines(lines), faults);
  document.next(prune_steps(report, input, proof.has_value()));
  if (report.layers) document.table(pruned_layer_table(*report.layers));
  add_pruned_files(document, report.files);
  if (report.leftovers) add_leftovers(document, *report.leftovers);
  add_findings(document, notes);
  if (proof) document.append(proof_document(*proof));
  Lines files;
  for (const prune::PrunedFile& file : report.files) files.push_back(file.name);
  leave_out_wheel_names(document, files);
  return document.text();
}

std::string record_text(const fs::path& file, const std::string& input, const stubs::Workload& workload) {
  Table table{"What the workload did with the libraries", {"use", ">files", ">size"}};
  for (const auto& [use, label] :
       {std::pair(stubs::Use::called, "called"), std::pair(stubs::Use::loaded, "loaded, and never called"),
        std::pair(stubs::Use::unopened, "never opened")}) {
    uint64_t bytes = 0;
    for (const stubs::TracedFile& each : workload.files) bytes += each.use == use ? each.bytes : 0;
    table.rows.push_back({label,
                          std::to_string(std::ranges::count(workload.files, use, &stubs::TracedFile::use)),
                          format_bytes(bytes)});
  }
  return Document()
      .paragraph(fmt::format("Wrote {}, the record of {}.", file.string(), workload.description()))
      .next({{{"matrix", "prune", input, "--from-record", file, "--out", "pruned"},
              "prunes for it, with no GPU"}})
      .table(std::move(table))
      .text();
}

std::string split_text(const SplitReport& report, const std::string& input, const prune::Options& cuts,
                       bool markdown) {
  Document document;
  const auto largest = std::ranges::max_element(report.wheels, {}, &SplitWheel::bytes);
  if (report.out) {
    document.paragraph(
        fmt::format("Wrote {} to {}, from one of {}. {}", count_of(report.wheels.size(), "wheel"),
                    short_path(*report.out), format_bytes(report.bytes),
                    report.lost_gpus.empty() ? "Together they run on every GPU that it did."
                                             : fmt::format("None is for {}.", all_labels(report.lost_gpus))));
    // Markdown is for the project's own README.
    if (!markdown)
      document.next({{{"matrix", "inspect", fs::path(short_path(*report.out)) / largest->file},
                      "checks the largest of them"}});
  } else {
    const uint64_t budget = report.size_budget.value();
    document.paragraph(
        fmt::format("Nothing was written: the wheel for {} alone takes {}, and the budget is {}.",
                    all_labels(largest->gpus), format_bytes(largest->bytes), budget_text(budget)));
    prune::Options more = cuts;
    more.strip_debug = more.strip_symbols = more.compress = true;
    document.next({cuts.compress && cuts.strip_symbols
                       ? NextStep{{"matrix", "inspect", input, "--savings"}, "what takes the room"}
                       : NextStep{command_with({"matrix", "split", input}, prune::flags_of(more),
                                               {"--as", name_of(report.scheme), "--size-budget",
                                                budget_spelling(budget), "--out", "wheels/"}),
                                  "cuts more, but needs a newer driver"}});
  }
  Table table{"A wheel for each GPU",
              {"GPUs", ">oldest driver", ">size", report.out ? "install with" : "wheel"}};
  for (const SplitWheel& wheel : report.wheels)
    table.rows.push_back({all_labels(wheel.gpus), wheel.least_driver, format_bytes(wheel.bytes),
                          report.out ? wheel.install : wheel.file});
  document.table(std::move(table));
  add_findings(document, report.findings);
  return document.rendered(markdown);
}

std::string program_proof_text(const Proof& proof) {
  return proof_document(proof).text();
}

}  // namespace matrix::package
