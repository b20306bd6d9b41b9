#include "workload/program/window_watch.hpp"

#include "core/text/strings.hpp"

namespace matrix::workload {
namespace {

constexpr uint64_t not_yet = tracer::TimeWindow::not_yet;

uint64_t wall_nanoseconds() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

}  // namespace

WindowWatch::WindowWatch(Command& command, Window window, const Tracing& tracing)
    : window_(std::move(window)),
      tracing_(tracing),
      times_{window_.from.empty() ? wall_nanoseconds() : not_yet} {
  if (window_.is_whole()) return;
  tracing.set_window(times_);
  command.environment[tracer::window_variable] = command.environment["PYTHONUNBUFFERED"] = "1";
  command.on_output = [this](std::string_view block) { listen(unfinished_lines_[0], block); };
  command.on_errors = [this](std::string_view block) { listen(unfinished_lines_[1], block); };
  command.should_stop = [this, other_reason = command.should_stop] {
    constexpr uint64_t longest_wait = 10'000'000'000;
    return (other_reason && other_reason()) ||
           (times_.end != not_yet && (tracing_.is_whole() || wall_nanoseconds() - times_.end > longest_wait));
  };
}

void WindowWatch::listen(std::string& unfinished, std::string_view block) {
  unfinished += block;
  for (std::string text; !(text = awaited()).empty() && contains(unfinished, text);) {
    (times_.start == not_yet ? times_.start : times_.end) = wall_nanoseconds();
    tracing_.set_window(times_);
    unfinished.erase(0, unfinished.find(text) + text.size());
  }
  // Only a text that is cut by the block's end can still be found in it.
  unfinished.erase(0, unfinished.size() - std::min(unfinished.size(), awaited().size()));
}

std::string WindowWatch::awaited() const {
  return times_.start == not_yet ? window_.from : times_.end == not_yet ? window_.until : "";
}

double WindowWatch::seconds() const {
  return static_cast<double>(std::min(times_.end, wall_nanoseconds()) - times_.start) / 1e9;
}

}  // namespace matrix::workload
