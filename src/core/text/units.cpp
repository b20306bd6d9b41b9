#include "core/text/units.hpp"

#include <charconv>
#include <cmath>
#include <map>

#include <re2/re2.h>

#include "core/system/error.hpp"
#include "core/text/strings.hpp"

namespace matrix::inline core {
namespace {

double parse_quantity(std::string_view text, const std::map<std::string, double>& units,
                      std::string_view what) {
  static const RE2 form(R"((\d{1,3}(?:[,_]\d{3})+|\d*\.?\d+) ?([a-z%]*))");
  const std::string typed = lower(replace_all(trim(text), "\u00a0", " "));
  std::string digits;
  std::string unit;
  if (!RE2::FullMatch(typed, form, &digits, &unit) || !units.contains(unit))
    throw InputError("'{}' is not {}", text, what);
  digits = replace_all(replace_all(digits, ",", ""), "_", "");
  double number = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), number);
  return number * units.at(unit);
}

}  // namespace

std::string format_bytes(uint64_t bytes) {
  const auto value = static_cast<double>(bytes);
  if (bytes < 1000) return fmt::format("{} B", bytes);
  if (bytes < 999'950) return fmt::format("{:.1f} kB", value / 1e3);
  if (bytes < 999'950'000) return fmt::format("{:.1f} MB", value / 1e6);
  return fmt::format("{:.2f} GB", value / 1e9);
}

std::string format_byte_change(int64_t change) {
  if (change == 0) return "0 B";
  return (change > 0 ? "+" : "-") + format_bytes(static_cast<uint64_t>(std::abs(change)));
}

std::string format_count(uint64_t count) {
  std::string digits = std::to_string(count);
  for (size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
  return digits;
}

std::string count_of(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", format_count(count), noun, count == 1 ? "" : "s");
}

std::string format_microseconds(double microseconds) {
  if (microseconds >= 1e6) return fmt::format("{:.2f} s", microseconds / 1e6);
  if (microseconds >= 1e4) return fmt::format("{:.1f} ms", microseconds / 1e3);
  return microseconds < 1 ? fmt::format("{:.1f} ns", microseconds * 1000)
                          : fmt::format("{:.1f} µs", microseconds);
}

uint64_t parse_bytes(std::string_view text) {
  static const std::map<std::string, double> units = {
      {"", 1},      {"b", 1},        {"bytes", 1},    {"kb", 1e3},     {"mb", 1e6},    {"gb", 1e9},
      {"tb", 1e12}, {"kib", 0x1p10}, {"mib", 0x1p20}, {"gib", 0x1p30}, {"tib", 0x1p40}};
  const double bytes = parse_quantity(text, units, "a size; write one like 100 MB (10^6) or 32 MiB (2^20)");
  if (bytes >= 0x1p63) throw InputError("the size '{}' is too large", text);
  return static_cast<uint64_t>(std::llround(bytes));
}

double parse_percent(std::string_view text) {
  if (trim(text) == "0") return 0;
  return parse_quantity(text, {{"%", 1}}, "a percentage; write one like 2%") / 100;
}

double parse_seconds(std::string_view text) {
  static const std::map<std::string, double> units = {{"", 1},   {"ms", 1e-3}, {"s", 1},   {"sec", 1},
                                                      {"m", 60}, {"min", 60},  {"h", 3600}};
  return parse_quantity(text, units, "a duration; write one like 90s, 5 min or 2h");
}

std::string format_ratio(double ratio) {
  if (ratio >= 2) return fmt::format("{:.2f}×", ratio);
  const std::string percent = fmt::format("{:+.1f}%", (ratio - 1) * 100);
  return percent.substr(1) == "0.0%" ? "0.0%" : percent;
}

std::string time_phrase(double ratio) {
  if (ratio >= 2) return fmt::format("takes {:.2f} times as long", ratio);
  const std::string change = format_ratio(ratio);
  if (change == "0.0%") return "takes the same time";
  return fmt::format("takes {} {}", change.substr(1), ratio > 1 ? "longer" : "less time");
}

std::string format_interval(double ratio, double low, double high) {
  return fmt::format("{} ({} to {})", format_ratio(ratio), format_ratio(low), format_ratio(high));
}

}  // namespace matrix::inline core
