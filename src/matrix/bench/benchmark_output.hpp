// What a project's benchmark prints: lines of "NAME: TIME UNIT", or Google Benchmark's JSON.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace matrix::bench {

struct PrintedCase {
  std::string name;
  std::vector<double> samples_us;
  // Why the benchmark gave no time, if it gave none.
  std::string error;
  // It chose not to run, rather than failed.
  bool skipped = false;
};

// Reads the output as it arrives, and keeps only the results. Other output may surround them.
class BenchmarkReader {
 public:
  // Throws InputError for broken JSON, and past a limit on the results' size.
  void add(std::string_view block);
  // In the order of first mention.
  std::vector<PrintedCase> finish();

  // The lines that have a number after a colon, and are no result: how many, and the first.
  size_t passed_over = 0;
  std::string first_passed_over;

 private:
  void read_line(const std::string& line);
  void read_time(const std::string& line);
  void read_json_line(std::string_view line);
  void read_google_json(std::string_view text);
  PrintedCase& named(const std::string& name);
  void add_sample(const std::string& name, double microseconds);

  std::vector<PrintedCase> cases_;
  std::map<std::string, size_t> places_;
  size_t result_bytes_ = 0;
  std::string line_;
  // Whether the line before could stand before a key of a JSON object.
  bool within_object_ = false;
  // The JSON that has begun, and how many of its objects are open.
  std::string json_;
  int depth_ = 0;
};

}  // namespace matrix::bench
