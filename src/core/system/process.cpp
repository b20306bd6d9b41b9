#include "core/system/process.hpp"

#include <array>
#include <chrono>
#include <csignal>
#include <cstring>
#include <mutex>
#include <thread>

#include <boost/asio/readable_pipe.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/process/v2/environment.hpp>
#include <boost/process/v2/posix/vfork_launcher.hpp>
#include <boost/process/v2/process.hpp>
#include <boost/process/v2/start_dir.hpp>
#include <boost/process/v2/stdio.hpp>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "core/system/error.hpp"
#include "core/system/files.hpp"
#include "core/system/interrupt.hpp"
#include "core/text/strings.hpp"

namespace matrix::inline core {
namespace {

namespace asio = boost::asio;
namespace bp = boost::process::v2;
using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

// Lets the child be killed together with its own children, and makes it die with this program.
struct OwnProcessGroup {
  bool enabled;

  template <typename... Ignored>
  boost::system::error_code on_exec_setup(Ignored&&... /*launcher_and_command*/) const {
    if (enabled) ::setpgid(0, 0);
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    return {};
  }
};

// Boost.Process listens for SIGCHLD; without this, each child's exit would fail other threads' system calls.
void restart_calls_after_child_signals() {
  static asio::io_context context;
  static asio::signal_set signals(context);
  static std::once_flag once;
  std::call_once(once, [] { signals.add(SIGCHLD, asio::signal_set::flags::restart); });
}

class Capture {
 public:
  using Listener = std::function<void(std::string_view)>;

  Capture(asio::io_context& context, std::string& text, Listener on_block, Listener on_line = {})
      : pipe(context), text_(text), on_block_(std::move(on_block)), on_line_(std::move(on_line)) {}

  void read_to_end() {
    pipe.async_read_some(asio::buffer(block_), [this](const boost::system::error_code& error, size_t count) {
      text_.append(block_.data(), count);
      for (size_t end = 0; on_line_ && (end = text_.find('\n', line_start_)) != std::string::npos;) {
        on_line_(std::string_view(text_).substr(line_start_, end - line_start_));
        line_start_ = end + 1;
      }
      if (on_block_) on_block_({block_.data(), count});
      if (on_block_ && !on_line_ && text_.size() > 2 * kept_bytes) text_.erase(0, text_.size() - kept_bytes);
      if (!error) read_to_end();
    });
  }

  asio::readable_pipe pipe;

 private:
  static constexpr size_t kept_bytes = 1 << 16;

  std::string& text_;
  Listener on_block_;
  Listener on_line_;
  size_t line_start_ = 0;
  std::array<char, 1 << 14> block_{};
};

// A daemon leaves its process group, but keeps its environment. This variable is the thread's own.
std::string descendant_mark() {
  return fmt::format("MATRIX_STARTED_BY_{}={}", ::syscall(SYS_gettid), ::getpid());
}

// While their parents live, this finds even those that cleared their environment.
void kill_tree(pid_t process) {
  ::kill(process, SIGSTOP);
  for (const fs::path& thread : list_folder(fmt::format("/proc/{}/task", process))) {
    try {
      for (const std::string& child : split(read_file(thread / "children"), ' ')) kill_tree(std::stoi(child));
    } catch (const InputError&) {
      continue;  // It has ended.
    }
  }
  ::kill(process, SIGKILL);
}

void kill_descendants(pid_t group) {
  ::kill(-group, SIGKILL);
  const std::string mark = descendant_mark() + '\0';
  for (const auto& process : list_folder("/proc")) {
    const auto id = static_cast<pid_t>(std::strtol(process.filename().c_str(), nullptr, 10));
    try {
      if (id > 0 && contains(read_file(process / "environ"), mark)) ::kill(id, SIGKILL);
    } catch (const InputError&) {
      continue;  // It has ended, or is another user's.
    }
  }
}

std::vector<std::string> child_environment(const Command& command) {
  std::vector<std::string> variables;
  if (command.ends_descendants) variables.push_back(descendant_mark());
  for (char** entry = environ; !command.clean_environment && *entry != nullptr; ++entry) {
    const std::string variable = *entry;
    if (!command.environment.contains(variable.substr(0, variable.find('=')))) variables.push_back(variable);
  }
  for (const auto& [name, value] : command.environment) {
    if (!value.empty()) variables.push_back(name + "=" + value);
  }
  return variables;
}

bp::process start(asio::io_context& context, const Command& command, Capture& output, Capture& errors) {
  const std::string& name = command.arguments.at(0);
  const fs::path folder = command.folder.empty() ? fs::current_path() : fs::absolute(command.folder);
  const auto program = contains(name, "/") ? folder / name : find_program(name);
  if (!program) throw EnvironmentError("cannot run '{}': it is not on the PATH", name);
  const std::vector<std::string> arguments(command.arguments.begin() + 1, command.arguments.end());
  const auto variables = child_environment(command);
  try {
    // fork() copies the page tables, so each command would cost more as the run's results grow.
    return bp::posix::vfork_launcher()(
        context, program->string(), arguments,
        command.interactive ? bp::process_stdio{} : bp::process_stdio{nullptr, output.pipe, errors.pipe},
        bp::process_environment(variables), bp::process_start_dir(folder.string()),
        OwnProcessGroup{!command.interactive});
  } catch (const boost::system::system_error& error) {
    throw EnvironmentError("cannot run '{}': {}", name, error.code().message());
  }
}

void wait_for_exit(asio::io_context& context, bp::process& child, const Command& command,
                   ProcessResult& result) {
  const auto started = Clock::now();
  while (child.running()) {
    if (!command.uninterruptible) throw_if_interrupted();
    const std::chrono::duration<double> elapsed = Clock::now() - started;
    result.timed_out = command.timeout_seconds > 0 && elapsed.count() > command.timeout_seconds;
    result.stopped = command.should_stop && command.should_stop();
    if (result.timed_out || result.stopped) return;
    if (command.on_wait) command.on_wait(elapsed.count());
    if (context.stopped()) {
      std::this_thread::sleep_for(elapsed < 100ms ? 1ms : 10ms);
    } else {
      context.run_for(20ms);
    }
  }
}

}  // namespace

std::string ProcessResult::ending() const {
  if (timed_out) return "ran past its time limit";
  if (signal != 0) return fmt::format("was killed by signal {} ({})", signal, ::strsignal(signal));
  return fmt::format("exited with status {}", status);
}

ProcessResult run_process(const Command& command) {
  restart_calls_after_child_signals();
  ProcessResult result;
  asio::io_context context;
  Capture output(context, result.output, command.on_output, command.on_line);
  Capture errors(context, result.errors, command.on_errors);
  bp::process child = start(context, command, output, errors);
  if (!command.interactive) {
    output.read_to_end();
    errors.read_to_end();
  }
  const auto kill_child = [&] {
    if (command.ends_descendants) kill_tree(child.id());
    ::kill(command.interactive ? child.id() : -child.id(), SIGKILL);
    boost::system::error_code already_gone;
    child.wait(already_gone);
  };
  try {
    wait_for_exit(context, child, command, result);
  } catch (...) {
    kill_child();
    if (command.ends_descendants) kill_descendants(child.id());
    throw;
  }
  if (result.timed_out || result.stopped) kill_child();
  if (command.ends_descendants) kill_descendants(child.id());
  // Bounded, since a daemon that the child left behind may hold the pipes open.
  context.run_for(1s);
  const int native = child.native_exit_code();
  result.signal = WIFSIGNALED(native) ? WTERMSIG(native) : 0;
  result.status = result.signal != 0 ? 128 + result.signal : WEXITSTATUS(native);
  return result;
}

std::string output_of(const Command& command) {
  ProcessResult result = run_process(command);
  if (!result.ok()) {
    throw EnvironmentError("{} {}:\n{}", without_credentials(shell_join(command.arguments)), result.ending(),
                           without_credentials(last_lines(result.output + result.errors, 15)));
  }
  return std::move(result.output);
}

std::optional<fs::path> find_program(const std::string& name) {
  const auto runnable = [](const fs::path& file) {
    return ::access(file.c_str(), X_OK) == 0 && fs::is_regular_file(file);
  };
  if (contains(name, "/")) return runnable(name) ? std::optional(fs::absolute(name)) : std::nullopt;
  for (const auto& folder : split(environment_variable("PATH").value_or("/usr/bin:/bin"), ':')) {
    if (runnable(fs::path(folder) / name)) return fs::absolute(fs::path(folder) / name);
  }
  return std::nullopt;
}

}  // namespace matrix::inline core
