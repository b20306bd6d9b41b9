#include "core/results/gates.hpp"

#include "core/system/error.hpp"
#include "core/text/spellings.hpp"
#include "core/text/strings.hpp"
#include "core/text/units.hpp"

namespace matrix::inline core {

Amount parse_growth(const std::string& typed) {
  if (contains(typed, "%")) return {parse_percent(typed), true};
  if (typed != "0" && typed.find_first_not_of("0123456789.") == std::string::npos)
    throw InputError("'{0}' needs a unit: write {0}% or {0} MB", typed);
  return {static_cast<double>(parse_bytes(typed))};
}

std::vector<Budget> named_budgets() {
  return {{"pypi", "PyPI default", 100ULL << 20}, {"pypi-max", "PyPI maximum", 1ULL << 30}};
}

namespace {

std::string exact_size(uint64_t bytes) {
  return bytes % 1'000'000 == 0 ? fmt::format("{}MB", bytes / 1'000'000) : fmt::format("{}B", bytes);
}

}  // namespace

std::string budget_spelling(uint64_t bytes) {
  return as_typed(exact_size(bytes));
}

std::string budget_text(uint64_t bytes) {
  const std::string typed = budget_spelling(bytes);
  const bool is_decimal = lower(typed).ends_with('b') && !lower(typed).ends_with("ib");
  return is_decimal ? format_bytes(bytes) : fmt::format("{} ({})", typed, format_bytes(bytes));
}

Budget parse_typed_budget(const std::string& typed) {
  Budget budget = parse_budget(typed);
  remember_spelling(exact_size(budget.bytes), std::string(trim(typed)));
  return budget;
}

Budget parse_budget(const std::string& typed) {
  for (const Budget& budget : named_budgets()) {
    if (same_word(typed, budget.name)) return budget;
  }
  return {.bytes = parse_bytes(typed)};
}

}  // namespace matrix::inline core
