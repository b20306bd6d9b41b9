#include "core/system/progress.hpp"

#include <chrono>
#include <cstdio>
#include <list>
#include <mutex>

#include <spdlog/sinks/callback_sink.h>
#include <spdlog/spdlog.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "core/system/files.hpp"
#include "core/system/time_left.hpp"
#include "core/text/strings.hpp"
#include "core/text/units.hpp"

namespace matrix::inline core {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

struct Bar {
  const Progress* owner;
  std::string label;
  uint64_t total;
  Progress::Unit unit;
  uint64_t done = 0;
  Clock::time_point shown = Clock::now();
  // The rate is taken from here on. What is done in the first second was resumed, or found in the store.
  Clock::time_point started = Clock::now();
  uint64_t done_at_start = 0;
  std::string time_left;

  void set(uint64_t amount) {
    done = amount;
    const std::chrono::duration<double> elapsed = Clock::now() - started;
    if (elapsed < 1s || done < done_at_start) done_at_start = done;
    time_left = time_left_text(done - done_at_start, total - std::min(total, done), elapsed.count());
  }

  std::string figures() const {
    const auto amount = unit == Progress::Unit::bytes ? format_bytes : format_count;
    return total == 0 ? amount(done) : fmt::format("{} of {}{}", amount(done), amount(total), time_left);
  }
};

// One for the process, as standard error is.
class Console {
 public:
  static Console& get() {
    static Console console;
    return console;
  }

  void log(spdlog::level::level_enum level, const std::string& message) {
    const bool error = level >= spdlog::level::err;
    std::string prefix = error ? "error: " : level == spdlog::level::warn ? "warning: " : "";
    if (colour_ && !prefix.empty()) prefix = fmt::format("\033[1;{}m{}\033[0m", error ? 31 : 33, prefix);
    const std::scoped_lock lock(mutex_);
    draw(prefix + without_credentials(message) + "\n");
  }

  void add(Bar bar) {
    const std::scoped_lock lock(mutex_);
    bars_.push_back(std::move(bar));
    draw("");
  }

  void remove(const Progress* owner) {
    const std::scoped_lock lock(mutex_);
    bars_.remove_if([&](const Bar& bar) { return bar.owner == owner; });
    draw("");
  }

  void update(const Progress* owner, std::optional<uint64_t> done) {
    const std::scoped_lock lock(mutex_);
    Bar& bar = *std::ranges::find(bars_, owner, &Bar::owner);
    bar.set(done.value_or(bar.done + 1));
    if (!spdlog::should_log(spdlog::level::info) || Clock::now() - bar.shown < (terminal_ ? 100ms : 15s))
      return;
    bar.shown = Clock::now();
    draw(terminal_ ? "" : fmt::format("{}: {}\n", bar.label, bar.figures()));
  }

 private:
  void draw(const std::string& text_above) {
    std::string text =
        lines_drawn_ > 0 ? fmt::format("\033[{}F\033[J{}", lines_drawn_, text_above) : text_above;
    lines_drawn_ = 0;
    if (terminal_ && spdlog::should_log(spdlog::level::info)) {
      winsize window{};
      const size_t columns =
          ::ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0 ? window.ws_col : 80;
      constexpr uint64_t width = 20;
      for (const Bar& bar : bars_) {
        const std::string filled(bar.total == 0 ? 0 : std::min(width, bar.done * width / bar.total), '#');
        text +=
            fmt::format("[{:<{}}] {}, {}", filled, width, bar.label, bar.figures()).substr(0, columns - 1) +
            "\n";
        ++lines_drawn_;
      }
    }
    std::fwrite(text.data(), 1, text.size(), stderr);
  }

  bool terminal_ = ::isatty(STDERR_FILENO) != 0 && environment_variable("TERM") != "dumb";
  bool colour_ = terminal_ && !environment_variable("NO_COLOR");
  std::mutex mutex_;
  std::list<Bar> bars_;
  size_t lines_drawn_ = 0;
};

}  // namespace

void start_logging(Verbosity verbosity) {
  const auto sink =
      std::make_shared<spdlog::sinks::callback_sink_mt>([](const spdlog::details::log_msg& message) {
        Console::get().log(message.level, std::string(message.payload.data(), message.payload.size()));
      });
  spdlog::set_default_logger(std::make_shared<spdlog::logger>("matrix", sink));
  constexpr std::array levels = {spdlog::level::warn, spdlog::level::info, spdlog::level::debug};
  spdlog::set_level(levels.at(static_cast<size_t>(verbosity)));
}

Progress::Progress(std::string label, uint64_t total, Unit unit) {
  Console::get().add({this, std::move(label), total, unit});
}

Progress::~Progress() {
  Console::get().remove(this);
}

void Progress::set(uint64_t done) {
  Console::get().update(this, done);
}

void Progress::advance() {
  Console::get().update(this, std::nullopt);
}

}  // namespace matrix::inline core
