#include "core/results/gates.hpp"

#include "core/system/error.hpp"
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

std::string budget_spelling(uint64_t bytes) {
  for (const Budget& named : named_budgets()) {
    if (named.bytes == bytes) return named.name;
  }
  return bytes % 1'000'000 == 0 ? fmt::format("{}MB", bytes / 1'000'000) : fmt::format("{}B", bytes);
}

Budget parse_budget(const std::string& typed) {
  for (const Budget& budget : named_budgets()) {
    if (same_word(typed, budget.name)) return budget;
  }
  return {.bytes = parse_bytes(typed)};
}

}  // namespace matrix::inline core
