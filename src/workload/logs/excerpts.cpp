#include "workload/logs/excerpts.hpp"

#include <algorithm>
#include <array>

#include "workload/logs/readers/scan.hpp"

namespace matrix::logs {
namespace {

constexpr size_t longest_excerpt = 128 << 10;
constexpr size_t longest_landmark = 32;
constexpr size_t longest_lead = 2048;

struct Landmark {
  std::string_view text;
  // Where it has one of the rare pairs.
  size_t pair = 0;
};

// In the order of ExcerptKind.
constexpr std::array<Landmark, 6> excerpt_landmarks{{{"[cublasLt][", 3},
                                                     {"cublasStatus_t cublas", 2},
                                                     {"\"context\":", 7},
                                                     {"ConvolutionParams", 10},
                                                     {"when calling cublas", 15},
                                                     {"dim_labels=", 9}}};

scan::Letters rare_pairs_at(const char* place) {
  const scan::Letters first = scan::letters_at(place);
  const scan::Letters second = scan::letters_at(place + 1);
  return ((first == 'b') & (second == 'l')) | ((first == 't') & (second == '"')) |
         ((first == 'n') & (second == 'P')) | ((first == 's') & (second == '='));
}

}  // namespace

void ExcerptFinder::feed(std::string_view block) {
  scan::append_without_nulls(buffer_, block);
  // Only what has room for a whole excerpt after it is visited, so the ends of blocks do not matter.
  if (buffer_.size() > 5 * longest_excerpt) visit_before(buffer_.size() - longest_excerpt - longest_landmark);
}

void ExcerptFinder::visit_before(size_t end) {
  const std::string_view text = buffer_;
  size_t counted = visited_;
  const auto count_lines_to = [&](size_t at) {
    place_.line += scan::count_lines(text.substr(counted, at - counted));
    counted = at;
  };
  const auto visit_if_landmark = [&](size_t pair) {
    for (size_t kind = 0; kind < excerpt_landmarks.size(); ++kind) {
      const Landmark& mark = excerpt_landmarks.at(kind);
      const size_t at = pair - mark.pair;
      if (pair < mark.pair || at < counted || at >= end || text[at] != mark.text[0] ||
          !text.substr(at).starts_with(mark.text)) {
        continue;
      }
      count_lines_to(at);
      ++place_.number;
      const std::string_view rest = text.substr(at + mark.text.size(), longest_excerpt);
      // XLA's landmark stands in the middle of its line.
      const size_t start = at - std::min(at, longest_lead);
      const bool xla = static_cast<ExcerptKind>(kind) == ExcerptKind::xla_convolution;
      const size_t line = xla ? start + text.substr(start, at - start).rfind('\n') + 1 : 0;
      visit_(static_cast<ExcerptKind>(kind),
             xla ? text.substr(line, at - line + mark.text.size() + std::min(rest.find('\n'), rest.size()))
                 : rest.substr(0, scan::find(rest, mark.text)),
             place_);
    }
    return false;
  };
  scan::first_place(
      text.substr(0, end + longest_landmark), 0, 1, [](const char* place) { return rare_pairs_at(place); },
      visit_if_landmark);
  count_lines_to(end);
  visited_ = std::min(end, longest_lead);
  buffer_.erase(0, end - visited_);
}

}  // namespace matrix::logs
