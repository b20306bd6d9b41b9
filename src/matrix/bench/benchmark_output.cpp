#include "matrix/bench/benchmark_output.hpp"

#include <charconv>
#include <cmath>
#include <utility>

#include "core/formats/json.hpp"
#include "core/text/units.hpp"

namespace matrix::bench {
namespace {

// For the results of one process, and for one line.
constexpr size_t most_result_bytes = 64'000'000;

void check_result_bytes(size_t bytes) {
  if (bytes > most_result_bytes)
    throw InputError("a line, or its results, are past the limit of {}", format_bytes(most_result_bytes));
}

std::optional<double> microseconds_per(std::string_view unit) {
  static const std::map<std::string, double> units = {{"ns", 1e-3},   {"us", 1},   {"\u00b5s", 1},
                                                      {"\u03bcs", 1}, {"ms", 1e3}, {"s", 1e6}};
  const auto found = units.find(lower(unit));
  return found == units.end() ? std::nullopt : std::optional(found->second);
}

// Without a terminal's colour codes, and with plain spaces.
std::string plain_line(const std::string& printed) {
  std::string line =
      replace_all(replace_all(replace_all(printed, "\uFEFF", ""), "\u00A0", " "), "\u202F", " ");
  for (size_t at = 0; (at = line.find("\033[", at)) != std::string::npos;) {
    const size_t last = std::min(line.find_first_not_of("0123456789;", at + 2), line.size());
    line.erase(at, last + 1 - at);
  }
  return line;
}

// Field names are Google Benchmark's.
struct GoogleRun {
  std::string name;
  std::optional<std::string> run_name;
  std::string aggregate_name;
  bool error_occurred = false;
  std::string error_message;
  bool skipped = false;
  std::string skip_message;
  std::optional<double> real_time;
  std::string time_unit = "ns";
};

struct GoogleOutput {
  std::vector<GoogleRun> benchmarks;
};

}  // namespace

PrintedCase& BenchmarkReader::named(const std::string& name) {
  const auto [place, is_new] = places_.try_emplace(name, cases_.size());
  if (is_new) {
    check_result_bytes(result_bytes_ += sizeof(PrintedCase) + 2 * name.size());
    cases_.push_back({name});
  }
  return cases_[place->second];
}

void BenchmarkReader::add_sample(const std::string& name, double microseconds) {
  PrintedCase& printed = named(name);
  check_result_bytes(result_bytes_ += sizeof(microseconds));
  // Every comparison divides by a time.
  if (std::isfinite(microseconds) && microseconds > 0) {
    printed.samples_us.push_back(microseconds);
  } else {
    printed.error = fmt::format("the benchmark printed a time of {}", microseconds);
  }
}

void BenchmarkReader::read_time(const std::string& line) {
  const size_t colon = line.rfind(':');
  if (colon == std::string::npos) return;
  const std::string name(trim(std::string_view(line).substr(0, colon)));
  const std::string_view time = trim(std::string_view(line).substr(colon + 1));
  double number = 0;
  const auto [end, error] = std::from_chars(time.data(), time.data() + time.size(), number);
  if (error != std::errc()) return;
  const std::string_view rest = time.substr(static_cast<size_t>(end - time.data()));
  // "started at 10:15:30 s" names no case.
  const bool names_case = !name.empty() && time.data() != line.data() + colon + 1;
  if (const auto scale = microseconds_per(trim(rest)); scale && names_case) {
    add_sample(name, number * *scale);
  } else if (names_case &&
             microseconds_per(rest.substr(std::min(rest.find_first_not_of("0123456789,.' "), rest.size())))) {
    // The samples that could be read are only the shorter ones, so their median would be wrong.
    named(name).error =
        fmt::format("the benchmark printed '{}'; print a decimal point, and no separator of thousands", time);
  } else if (passed_over++ == 0) {
    first_passed_over = shortened(std::string(trim(line)), 100);
  }
}

void BenchmarkReader::read_google_json(std::string_view text) {
  for (const auto& run : from_json<GoogleOutput>(parse_json(text, "its JSON")).benchmarks) {
    if (!run.aggregate_name.empty() && run.aggregate_name != "median") continue;
    const std::string name = run.run_name.value_or(run.name);
    PrintedCase& printed = named(name);
    if (run.error_occurred || run.skipped) {
      printed.skipped = run.skipped;
      printed.error = run.skipped ? "skipped: " + run.skip_message : "error: " + run.error_message;
    } else if (run.aggregate_name.empty() || printed.samples_us.empty()) {
      // The median stands in where only aggregates are reported.
      const auto scale = microseconds_per(run.time_unit);
      if (!scale) throw InputError("{}: unknown time unit '{}'", run.name, run.time_unit);
      add_sample(name, run.real_time.value_or(NAN) * *scale);
    }
  }
}

// The NaN and Infinity that Google Benchmark writes are made null. No string spans two lines.
void BenchmarkReader::read_json_line(std::string_view line) {
  for (size_t at = 0; at < line.size() && depth_ > 0;) {
    size_t end = at + 1;
    if (line[at] == '"') {
      while (end < line.size() && line[end] != '"') end += line[end] == '\\' ? 2 : 1;
      ++end;
    }
    std::string_view token = line.substr(at, end - at);
    for (const std::string_view word : {"NaN", "-NaN", "Infinity", "-Infinity"}) {
      if (!line.substr(at).starts_with(word)) continue;
      token = "null";
      end = at + word.size();
    }
    json_ += token;
    if (token == "{") ++depth_;
    if (token == "}") --depth_;
    at = end;
  }
  check_result_bytes(json_.size());
  if (depth_ == 0 && contains(json_, "\"benchmarks\"")) read_google_json(json_);
}

void BenchmarkReader::read_line(const std::string& line) {
  if (depth_ > 0) return read_json_line(line);
  const bool follows_brace =
      std::exchange(within_object_, trim(line).ends_with('{') || trim(line).ends_with(','));
  if (!contains(line, ":")) return;
  // Google Benchmark's first key is "context".
  const size_t key = std::min(line.find("\"context\""), line.find("\"benchmarks\""));
  if (key != std::string::npos && (follows_brace || line.find('{') < key)) {
    json_ = "{";
    depth_ = 1;
    return read_json_line(std::string_view(line).substr(key));
  }
  read_time(plain_line(line));
}

// A progress bar ends its lines with a carriage return alone.
void BenchmarkReader::add(std::string_view block) {
  for (size_t end = 0; (end = block.find_first_of("\r\n")) != std::string_view::npos;
       block.remove_prefix(end + 1)) {
    read_line(line_.append(block.substr(0, end)));
    line_.clear();
  }
  line_ += block;
  check_result_bytes(line_.size());
}

std::vector<PrintedCase> BenchmarkReader::finish() {
  add("\n");
  if (depth_ > 0) throw InputError("its JSON ends before its last brace");
  return std::move(cases_);
}

}  // namespace matrix::bench
