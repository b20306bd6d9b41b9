#include "check/code/allow_list.hpp"

#include <algorithm>

#include "core/gpu/arch.hpp"
#include "core/system/error.hpp"
#include "core/text/strings.hpp"

namespace matrix::check {
namespace {

constexpr std::string_view line_blanks = " \t";

// A demangled name may hold a `#` too, as in {lambda()#1}, but never after a blank.
std::string_view without_comment(std::string_view line) {
  for (size_t at = line.find('#'); at != std::string_view::npos; at = line.find('#', at + 1)) {
    if (at == 0 || line_blanks.find(line[at - 1]) != std::string_view::npos) return trim(line.substr(0, at));
  }
  return trim(line);
}

// Kernels have names such as "sm80_xmma_fprop" and "compute_gemm_pointers", which must not be taken for an
// SM.
bool is_sm_pattern(const std::string& word) {
  for (const std::string_view prefix : {"sm_", "compute_"}) {
    if (word.starts_with(prefix))
      return word.find_first_not_of("0123456789af*?", prefix.size()) == std::string_view::npos;
  }
  return false;
}

// "sm86" or "8.6", as `--gpu` takes them.
bool is_short_sm(std::string_view word) {
  if (word.starts_with("sm")) word.remove_prefix(2);
  return word.find_first_of("0123456789") == 0 &&
         word.find_first_not_of("0123456789.af") == std::string_view::npos;
}

KernelPattern parse_rule(std::string_view line) {
  KernelPattern rule;
  const std::string first = lower(line.substr(0, line.find_first_of(line_blanks)));
  if (is_sm_pattern(first) || is_short_sm(first)) {
    if (first.find_first_of("*?") == std::string_view::npos) parse_arch(first);
    rule.sm = is_short_sm(first) ? parse_arch(first).name() : first;
    line = trim(line.substr(first.size()));
    if (line.empty())
      throw InputError("a pattern must follow the SM; '{} *' accepts all of its losses", first);
  }
  if (constexpr std::string_view key = "family:"; lower(line).starts_with(key)) {
    rule.family = lower(trim(line.substr(key.size())));
    if (rule.family.empty()) throw InputError("a pattern must follow 'family:'");
  } else {
    rule.name = line;
  }
  return rule;
}

}  // namespace

std::vector<Acceptance> parse_allow_list(const std::string& typed, const std::string& file_name) {
  const std::string text = replace_all(typed, "\u00A0", " ");
  std::vector<Acceptance> rules;
  for (size_t start = 0, number = 1; start < text.size(); ++number) {
    const size_t end = std::min(text.find('\n', start), text.size());
    const std::string_view line = without_comment(std::string_view(text).substr(start, end - start));
    start = end + 1;
    if (line.empty()) continue;
    const std::string place = fmt::format("{}:{}", file_name, number);
    rules.push_back({.gate = Gate::newly_lost_kernels,
                     .reason = fmt::format("{}: {}", place, line),
                     .kernels = naming_errors(place, [&] { return parse_rule(line); })});
  }
  return rules;
}

}  // namespace matrix::check
