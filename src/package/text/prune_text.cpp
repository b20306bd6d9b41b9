#include "package/text/prune_text.hpp"

#include <filesystem>

#include "check/timing/causes.hpp"
#include "core/document/document.hpp"
#include "core/text/units.hpp"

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
  std::string remark = file.treatment == prune::Treatment::left_out ? "left out: never opened" : "";
  if (file.treatment == prune::Treatment::not_understood) remark = "kept: " + file.reason;
  if (file.treatment == prune::Treatment::proprietary) {
    remark = joined({"kept: NVIDIA's " + file.reason,
                     file.unused_code_bytes == 0 ? "" : format_bytes(file.unused_code_bytes) + " unused"},
                    "; ");
  }
  return {file.name, format_bytes(file.bytes_before), format_bytes(file.bytes_after),
          size_change(file.bytes_before, file.bytes_after), remark};
}

}  // namespace

std::string prune_text(const prune::PruneReport& report) {
  constexpr size_t most_rows = 30;
  std::vector<prune::PrunedFile> files = report.files;
  const size_t unchanged =
      std::erase_if(files, [](const auto& file) { return file.treatment == prune::Treatment::unchanged; });
  std::ranges::stable_sort(files, std::greater(), &prune::PrunedFile::bytes_before);
  Table table{.headings = {"file", ">before", ">after", ">change", ""}};
  for (size_t row = 0; row < std::min(files.size(), most_rows); ++row)
    table.rows.push_back(pruned_row(files[row]));

  Document document;
  document.paragraph(fmt::format(
      "{} {}: {}", report.out ? "Wrote" : "Dry run of", report.out ? as_typed(*report.out) : report.input,
      joined({format_bytes(report.bytes_before) + " → " + format_bytes(report.bytes_after),
              size_change(report.bytes_before, report.bytes_after),
              report.gpus.empty() ? "" : "for " + listed(gpu_labels(report.gpus), report.gpus.size())})));
  Lines rest;
  if (files.size() > most_rows)
    rest.push_back(and_more(files.size() - most_rows) + "; --format json lists all");
  if (unchanged > 0) rest.push_back(fmt::format("Nothing to take out of {}.", count_of(unchanged, "file")));
  document.table(std::move(table)).lines(std::move(rest));
  for (const Problem& finding : report.findings) {
    Lines lines = {"cause: " + finding.cause};
    if (!finding.remedy.empty()) lines.push_back("remedy: " + finding.remedy);
    document.list(fmt::format("{} [{}]: {}", name_of(finding.severity), finding.kind, finding.summary),
                  lines);
  }
  return document.text();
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
      .table(std::move(table));
  for (const Cause& cause : proof.causes)
    document.paragraph(
        joined({fmt::format("cause [{}]:", cause.kind), cause.evidence, check::remedy_text(cause)}, " "));
  return document.text();
}

}  // namespace matrix::package
