#include "core/system/interrupt.hpp"

#include <atomic>
#include <chrono>
#include <csignal>
#include <thread>

#include "core/system/error.hpp"

namespace matrix::inline core {
namespace {

std::atomic<bool> requested{false};

}  // namespace

void handle_interrupts() {
  struct sigaction action{};
  action.sa_handler = [](int) { requested = true; };
  action.sa_flags = static_cast<int>(SA_RESTART | SA_RESETHAND);  // a second signal ends the process at once
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction inherited{};
    sigaction(signal, nullptr, &inherited);
    const bool under_nohup = signal == SIGHUP && inherited.sa_handler == SIG_IGN;
    if (!under_nohup) sigaction(signal, &action, nullptr);
  }
}

bool interrupt_requested() {
  return requested;
}

void resume_after_interrupt() {
  requested = false;
}

void throw_if_interrupted() {
  if (requested) throw Interrupted{};
}

void sleep_unless_interrupted(double seconds) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  while (std::chrono::steady_clock::now() < end) {
    throw_if_interrupted();
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

}  // namespace matrix::inline core
