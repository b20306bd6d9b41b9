#include "workload/logs/logs_text.hpp"

#include "core/document/document.hpp"
#include "core/text/enum_names.hpp"
#include "core/text/units.hpp"

namespace matrix::logs {
namespace {

std::string calls_text(const LoggedOperation& operation) {
  return fmt::format("{}, {}", place_text(operation.first), count_of(operation.calls, "call"));
}

void add_unpaired(Document& document, const char* side, const std::vector<LoggedOperation>& operations) {
  Lines lines;
  for (const auto& operation : operations)
    lines.push_back(fmt::format("{} ({})", describe(operation.execution.work), calls_text(operation)));
  if (!lines.empty()) document.list(fmt::format("Only in the {} log:", side), lines);
}

}  // namespace

std::string comparison_text(const LogComparison& comparison) {
  const auto alike =
      std::ranges::count_if(comparison.pairs, [](const auto& pair) { return pair.differences.empty(); });
  Document document;
  document.paragraph(fmt::format("{} paired: {} with differences, {} without.",
                                 count_of(comparison.pairs.size(), "operation"),
                                 std::ssize(comparison.pairs) - alike, alike));
  for (const OperationPair& pair : comparison.pairs) {
    if (pair.differences.empty()) continue;
    Table table{describe(pair.first.execution.work),
                {"what differs", calls_text(pair.first), calls_text(pair.second)}};
    for (const auto& [factor, first, second] : pair.differences)
      table.rows.push_back({name_of(factor), first, second});
    document.table(table);
  }
  add_unpaired(document, "first", comparison.only_first);
  add_unpaired(document, "second", comparison.only_second);
  return document.text();
}

std::string explanation_text(const Explanation& explanation) {
  Table table{fmt::format("Time for the same work, in {} on {}", explanation.cell, explanation.gpu),
              {"difference", ">second / first", ">all else as first", ">all else as second"}};
  const auto cell = [](std::optional<double> ratio) {
    return ratio ? fmt::format("{:.3g}", *ratio) : "not measured";
  };
  for (const FactorCost& cost : explanation.factors) {
    auto& row = table.rows.emplace_back(std::vector{factor_title(cost.factor), cell(cost.ratio)});
    if (cost.factor != Factor::algorithm)
      row.insert(row.end(), {cell(cost.within_first), cell(cost.within_second)});
  }
  table.rows.push_back({"all together", cell(explanation.ratio)});
  return Document().paragraph(explanation.statement).table(table).attach().lines(explanation.notes).text();
}

}  // namespace matrix::logs
