#include "package/text/prune_text.hpp"

#include <filesystem>

#include "check/timing/causes.hpp"
#include "core/document/document.hpp"
#include "core/text/units.hpp"
#include "package/text/package_text.hpp"

namespace matrix::package {
namespace {

std::string size_change(uint64_t before, uint64_t after) {
  return before == after
             ? ""
             : fmt::format("{:+.1f}%", 100 * (static_cast<double>(after) / static_cast<double>(before) - 1));
}

std::string as_typed(const std::filesystem::path& path) {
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
                     ? "Every GPU that it ran on still runs it."
                     : fmt::format("It no longer runs on {}.", all_labels(report.lost_gpus))};
  if (future_lost && !report.gpus.empty())
    lines.push_back(
        fmt::format("To keep the PTX for future GPUs, name the last GPU as {}+PTX.", report.gpus.back()));
  if (!future && !future_lost) lines.emplace_back("Like the input, it lacks the PTX for future GPUs.");
  if (!report.gpus_left_to_ptx.empty())
    lines.push_back(fmt::format("On {}, the driver now compiles kernels from PTX at first use.",
                                all_labels(report.gpus_left_to_ptx)));
  if (!report.serves.empty())
    lines.push_back(fmt::format("All of it runs on {}.", served_text(report.serves)));
  return lines;
}

void add_layers(Document& document, const std::vector<prune::PrunedLayer>& layers) {
  uint64_t before = 0;
  uint64_t after = 0;
  Table table{.headings = {">layer", ">download", ">after", "", "made by"}};
  for (const prune::PrunedLayer& layer : layers) {
    before += layer.download_before;
    after += layer.download_after;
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
                          shortened(replace_all(layer.created_by, "\n", " "), 50)});
  }
  document
      .paragraph(fmt::format("The download: {}", joined({format_bytes(before) + " → " + format_bytes(after),
                                                         size_change(before, after)})))
      .table(std::move(table));
}

void add_leftovers(Document& document, const std::vector<prune::Leftover>& leftovers) {
  constexpr size_t most_packages = 15;
  const auto amount = [](uint64_t bytes) { return bytes == 0 ? "" : format_bytes(bytes); };
  Table table{.headings = {"package", ">GPU libraries", ">static libraries"}};
  for (const prune::Leftover& each : std::span(leftovers).first(std::min(leftovers.size(), most_packages)))
    table.rows.push_back({each.package.empty() ? "(no package)" : each.package, amount(each.library_bytes),
                          amount(each.archive_bytes)});
  if (table.rows.empty()) return;
  document
      .paragraph(
          "This much more of the download could go. --workload takes the GPU libraries that your program "
          "never calls, and --leave-out '*.a' the static ones.")
      .table(std::move(table));
}

std::string over_budget_text(const prune::PruneReport& report) {
  Document document;
  document.paragraph(fmt::format("Nothing was written: {} comes down to {} with {}, and the budget is {}.",
                                 report.input, format_bytes(report.bytes_after), shell_join(report.flags),
                                 format_bytes(report.size_budget.value())));
  if (report.choices.value().empty())
    return document
        .paragraph(
            "Keeping fewer GPUs would not be enough. `matrix inspect --savings` shows what takes the room.")
        .text();
  document.paragraph("These would fit:");
  for (const auto& [command, bytes, cost] : *report.choices)
    document.list(command, {fmt::format("It takes {}, and {}.", format_bytes(bytes), cost)});
  return document.text();
}

}  // namespace

std::string prune_text(const prune::PruneReport& report) {
  if (report.choices) return over_budget_text(report);
  constexpr size_t most_rows = 30;
  std::vector<prune::PrunedFile> files = report.files;
  const size_t unchanged =
      std::erase_if(files, [](const auto& file) { return file.treatment == prune::Treatment::unchanged; });
  // A system has many archives, which would crowd out what changed.
  std::ranges::stable_sort(files, std::greater(), [](const prune::PrunedFile& file) {
    return std::pair(file.treatment != prune::Treatment::not_understood, file.bytes_before);
  });
  Table table{.headings = {"file", ">before", ">after", ">change", ""}};
  for (size_t row = 0; row < std::min(files.size(), most_rows); ++row)
    table.rows.push_back(pruned_row(files[row]));

  Document document;
  document.paragraph(fmt::format(
      "{} {}: {}", report.out ? "Wrote" : "Dry run of", report.out ? as_typed(*report.out) : report.input,
      joined({format_bytes(report.bytes_before) + " → " + format_bytes(report.bytes_after),
              size_change(report.bytes_before, report.bytes_after),
              report.gpus.empty() ? "" : "for " + all_labels(report.gpus)})));
  if (report.size_budget)
    document.paragraph(fmt::format("That is within the budget of {}{}.", format_bytes(*report.size_budget),
                                   report.flags.empty() ? "" : ", with " + shell_join(report.flags)));
  if (report.layers) add_layers(document, *report.layers);
  document.lines(gpu_lines(report));
  Lines rest;
  if (files.size() > most_rows)
    rest.push_back(and_more(files.size() - most_rows) + "; --format json lists all");
  if (unchanged > 0) rest.push_back(fmt::format("Nothing to take out of {}.", count_of(unchanged, "file")));
  document.table(std::move(table)).lines(std::move(rest));
  if (report.leftovers) add_leftovers(document, *report.leftovers);
  add_findings(document, report.findings);
  return document.text();
}

std::string record_text(const fs::path& file, const stubs::Workload& workload) {
  Table table{.headings = {"", ">files", ">size"}};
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
      .table(std::move(table))
      .text();
}

std::string split_text(const SplitReport& report, bool markdown) {
  Document document;
  if (report.out) {
    document.paragraph(
        fmt::format("Wrote {} to {}, from one of {}. {}", count_of(report.wheels.size(), "wheel"),
                    as_typed(*report.out), format_bytes(report.bytes),
                    report.lost_gpus.empty() ? "Together they run on every GPU that it did."
                                             : fmt::format("None is for {}.", all_labels(report.lost_gpus))));
  } else {
    document.paragraph(
        fmt::format("Nothing was written: a wheel for one GPU is still over the budget of {}. Try --strip "
                    "and --compress zstd.",
                    format_bytes(report.size_budget.value())));
  }
  Table table{.headings = {"GPUs", ">oldest driver", ">size", report.out ? "install with" : "wheel"}};
  for (const SplitWheel& wheel : report.wheels)
    table.rows.push_back({all_labels(wheel.gpus), wheel.least_driver, format_bytes(wheel.bytes),
                          report.out ? wheel.install : wheel.file});
  document.table(std::move(table));
  add_findings(document, report.findings);
  return document.rendered(markdown);
}

std::string program_proof_text(const Proof& proof) {
  const auto verdict = [](check::Outcome outcome) {
    return outcome == check::Outcome::within ? "passed"
           : outcome == check::Outcome::over ? "FAILED"
                                             : "not known";
  };
  Lines checks;
  for (const check::Check& check : proof.checks)
    checks.push_back(
        fmt::format("{}, {}: {}", check.problem.kind, verdict(check.outcome), check.problem.summary));
  Table table{.headings = {"", ">original", ">pruned", "change"}};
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
  document.list(fmt::format("Proof {}: {}", verdict(proof.outcome), proof.command), checks, proof.gpu)
      .lines(proof.notes)
      .table(std::move(table));
  for (const Cause& cause : proof.causes)
    document.paragraph(
        joined({fmt::format("cause [{}]:", cause.kind), cause.evidence, check::remedy_text(cause)}, " "));
  return document.text();
}

}  // namespace matrix::package
