// Opens and closes a trace's window as the program prints the lines that mark it. A window of time would give
// a slower cell less work.
#pragma once

#include "core/results/built_cell.hpp"
#include "workload/program/trace.hpp"

namespace matrix::workload {

class WindowWatch {
 public:
  // Listens to the command's output, and stops the command once the window has closed.
  WindowWatch(Command& command, Window window, const Tracing& tracing);
  WindowWatch(const WindowWatch&) = delete;
  WindowWatch& operator=(const WindowWatch&) = delete;

  // The text that the program has not printed; empty if there is none.
  std::string awaited() const;
  // Until now, if the window has not closed.
  double seconds() const;

 private:
  void listen(std::string& unfinished, std::string_view block);

  Window window_;
  const Tracing& tracing_;
  tracer::TimeWindow times_;
  std::array<std::string, 2> unfinished_lines_;
};

}  // namespace matrix::workload
