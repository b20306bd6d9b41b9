// Standard error: log lines scroll by, and on a terminal the progress bars stay below them.
#pragma once

#include <cstdint>
#include <string>

namespace matrix::inline core {

enum class Verbosity { quiet, normal, verbose };

// Routes spdlog's default logger to standard error, with credentials in URLs hidden.
void start_logging(Verbosity verbosity);

// A bar for as long as it lives; off a terminal, a plain line every 15 seconds. Safe to use from any thread.
class Progress {
 public:
  enum class Unit { bytes, items };

  Progress(std::string label, uint64_t total, Unit unit);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void set(uint64_t done);
  void advance();
};

}  // namespace matrix::inline core
