#include "workload/logs/excerpts.hpp"

#include <algorithm>
#include <array>

#include "workload/logs/readers/scan.hpp"

namespace matrix::logs {
namespace {

constexpr size_t longest_excerpt = 128 << 10;
constexpr size_t longest_landmark = 32;

struct Landmark {
  std::string_view text;
  // Where it has one of the rare pairs.
  size_t pair = 0;
};

// In the order of ExcerptKind.
constexpr std::array<Landmark, 4> excerpt_landmarks{
    {{"[cublasLt][", 3}, {"cublasStatus_t cublas", 2}, {"\"context\":", 7}, {"ConvolutionParams", 10}}};

scan::Letters rare_pairs_at(const char* place) {
  const scan::Letters first = scan::letters_at(place);
  const scan::Letters second = scan::letters_at(place + 1);
  return ((first == 'b') & (second == 'l')) | ((first == 't') & (second == '"')) |
         ((first == 'n') & (second == 'P'));
}

}  // namespace

void ExcerptFinder::feed(std::string_view block) {
  scan::append_without_nulls(buffer_, block);
  // Only what has room for a whole excerpt after it is visited, so the ends of blocks do not matter.
  if (buffer_.size() > 5 * longest_excerpt) visit_before(buffer_.size() - longest_excerpt - longest_landmark);
}

void ExcerptFinder::visit_before(size_t end) {
  const std::string_view text = buffer_;
  size_t counted = 0;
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
      visit_(static_cast<ExcerptKind>(kind), rest.substr(0, scan::find(rest, mark.text)), place_);
    }
    return false;
  };
  scan::first_place(
      text.substr(0, end + longest_landmark), 0, 1, [](const char* place) { return rare_pairs_at(place); },
      visit_if_landmark);
  count_lines_to(end);
  buffer_.erase(0, end);
}

}  // namespace matrix::logs
