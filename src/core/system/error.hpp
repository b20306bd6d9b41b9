// The one error convention: throw one of these, with a message that a user can act on.
#pragma once

#include <stdexcept>
#include <utility>

#include <fmt/format.h>

namespace matrix::inline core {

enum ExitStatus : int {
  exit_ok = 0,
  exit_check_failed = 1,
  exit_bad_input = 2,
  exit_environment_failed = 3,
  exit_interrupted = 130,
};

template <ExitStatus>
class Error : public std::runtime_error {
 public:
  template <typename... Args>
  explicit Error(fmt::format_string<Args...> message, Args&&... args)
      : std::runtime_error(fmt::format(message, std::forward<Args>(args)...)) {}
};

// The user's file, flag or value is wrong.
using InputError = Error<exit_bad_input>;
// The machine, a tool or a download failed.
using EnvironmentError = Error<exit_environment_failed>;

// Not a std::exception, so that code which contains one cell's failure lets it through.
struct Interrupted {};

template <typename Action>
auto naming_errors(std::string_view name, const Action& action) {
  try {
    return action();
  } catch (const InputError& error) {
    throw InputError("{}: {}", name, error.what());
  }
}

}  // namespace matrix::inline core
