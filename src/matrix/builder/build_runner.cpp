#include "matrix/builder/build_runner.hpp"

#include <chrono>

#include <fcntl.h>
#include <spdlog/spdlog.h>

#include "core/system/hash.hpp"
#include "core/system/remove_tree.hpp"
#include "matrix/builder/failure.hpp"

namespace matrix::builder {
namespace {

// Where these are set, the host's compiler could pick up another CUDA than the cell's.
constexpr std::array search_path_variables = {"CPATH", "CPLUS_INCLUDE_PATH", "C_INCLUDE_PATH", "LIBRARY_PATH",
                                              "LD_RUN_PATH"};

constexpr const char* log_name = "step.log";

const std::string& this_run() {
  static const std::string time = std::to_string(std::chrono::system_clock::now().time_since_epoch().count());
  return time;
}

std::string host_compiler() {
  if (const auto named = environment_variable("CXX")) return *named;
  for (const char* name : {"g++", "c++", "x86_64-conda-linux-gnu-g++", "clang++"}) {
    if (find_program(name)) return name;
  }
  throw plan::Unavailable("this machine has no C++ compiler; install g++, Docker or Podman");
}

void expand_compiler(std::vector<std::string>& arguments, const std::string& compiler) {
  if (arguments.at(0) != compiler) return;
  const auto words = compiler_words(compiler);
  arguments.insert(arguments.erase(arguments.begin()), words.begin(), words.end());
}

// Moves the log and the build folder into an entry of their own, in the place of the same step's last.
fs::path keep_remains(Store& store, const fs::path& entry) {
  const Recipe recipe{"failures", entry.filename(), {{"run", this_run()}}};
  for (const auto& earlier : list_folder(store.root() / recipe.kind)) {
    if (earlier.filename().string().starts_with(recipe.label) && !store.has(recipe)) remove_tree(earlier);
  }
  return store.obtain(recipe, [&](const fs::path& folder) {
    fs::rename(entry / log_name, folder / "build.log");
    if (fs::exists(entry / "work")) fs::rename(entry / "work", folder / "work");
  });
}

// No entry can be finished after an interrupt, so `gc` takes this for an unfinished one.
void keep_interrupted_log(const Store& store, const fs::path& entry) {
  const fs::path log = store.root() / "failures" / (entry.filename().string() + "-interrupted") / "build.log";
  std::error_code error;
  fs::create_directories(log.parent_path(), error);
  fs::rename(entry / log_name, log, error);
  if (!error) spdlog::warn("the log of the interrupted build is {}", log.string());
}

}  // namespace

std::vector<std::string> compiler_words(const std::string& compiler) {
  return find_program(compiler) ? std::vector{compiler} : split(compiler, ' ');
}

std::vector<std::string> linker_option(const std::string& linker) {
  if (linker.empty()) return {};
  return {"-fuse-ld=" + (linker == "ld" ? "bfd" : linker)};
}

BuildRunner::BuildRunner(Store& store, const Backend& backend, std::vector<fs::path> readable, bool rebuild)
    : store_(store),
      backend_(backend),
      readable_(std::move(readable)),
      compiler_(backend.image().empty() ? host_compiler() : "c++"),
      rebuild_(rebuild) {}

ProcessResult BuildRunner::ask(Command command) const {
  if (command.folder.empty()) command.folder = "/";
  command.environment.emplace("LC_ALL", "C");
  expand_compiler(command.arguments, compiler_);
  return backend_.run({std::move(command), readable_});
}

// Remembered for as long as the image, or the host's program, stays the same.
std::string BuildRunner::first_line_of(const std::vector<std::string>& arguments,
                                       const std::string& program) {
  std::string identity = backend_.image();
  if (identity.empty()) {
    auto names = compiler_words(compiler_);
    names.push_back(program);
    for (const auto& name : names) {
      if (const auto file = find_program(name)) identity += file_stamp(*file);
    }
  }
  return store_.remember(
      {"versions", "tool", {{"command", shell_join(arguments)}, {"tools", identity}}}, [&] {
        const auto result = ask({arguments});
        const auto lines = split(result.output, '\n');
        if (!result.ok() && backend_.image().empty() && find_program(program))
          throw plan::Unavailable("'{}' fails: {}", shell_join(arguments), last_lines(result.errors, 3));
        if (!result.ok() || lines.empty())
          throw plan::Unavailable("{} is not installed {}", program,
                                  backend_.image().empty() ? "on this machine" : "in the image");
        return lines.front();
      });
}

std::string BuildRunner::compiler_version() {
  return first_line_of({compiler_, "--version"}, compiler_);
}

std::string BuildRunner::linker_version(const std::string& linker) {
  std::vector<std::string> arguments = {compiler_, "-Wl,--version"};
  append(arguments, linker_option(linker));
  return first_line_of(arguments, linker.empty() || linker == "ld" ? "ld" : "ld." + linker);
}

int BuildRunner::gcc_major(const std::string& compiler) {
  if (contains(first_line_of({compiler, "--version"}, compiler), "clang")) return 0;
  return Version::of(first_line_of({compiler, "-dumpversion"}, compiler)).part(0);
}

bool BuildRunner::has_program(const std::string& name) const {
  return ask({{"sh", "-c", "command -v " + shell_quote(name)}}).ok();
}

// Another run may be using the earlier entry, so a rebuild makes a new one and points later runs to it.
Recipe BuildRunner::as_last_rebuilt(Recipe recipe) const {
  const fs::path pointer =
      store_.root() / "rebuilt" / sha256(recipe.label + json_text(as_json(recipe.inputs), -1));
  if (rebuild_) write_file(pointer, this_run());
  if (fs::exists(pointer)) recipe.inputs["time of rebuilding"] = read_file(pointer);
  return recipe;
}

void BuildRunner::run_logged(Command command, const fs::path& entry, std::string& transcript) const {
  constexpr double seconds_between_reports = 30;
  const fs::path called = command.arguments.at(0);
  if (command.folder.empty()) command.folder = entry;
  for (const char* variable : search_path_variables) command.environment.emplace(variable, "");
  command.environment.emplace("LC_ALL", "C");
  expand_compiler(command.arguments, compiler_);

  const fs::path log_file = entry / log_name;
  const FileDescriptor log(log_file, O_WRONLY | O_CREAT | O_APPEND);
  command.on_output = command.on_errors = [&](std::string_view text) {
    transcript += text;
    log.write_all(text);
  };
  command.on_output(
      fmt::format("$ cd {} && {}\n", shell_quote(command.folder.string()), shell_join(command.arguments)));
  const size_t start = transcript.size();
  double next_report = seconds_between_reports;
  command.on_wait = [&](double seconds) {
    if (seconds < next_report) return;
    next_report += seconds_between_reports;
    spdlog::info(
        "building for {:.0f} s, as {} shows: {}", seconds, log_file.string(),
        shortened(std::string(trim(last_lines(trim(std::string_view(transcript).substr(start)), 1))), 80));
  };
  const auto result = backend_.run({command, readable_, {entry}});
  if (result.ok()) return;
  throw EnvironmentError("{}", failure_of(called == "sh" ? "the build command" : called.filename().string(),
                                          result, transcript.substr(start)));
}

fs::path BuildRunner::step(Recipe recipe, const Make& make) {
  recipe.inputs["compiler"] = compiler_version();
  recipe.inputs["image"] = backend_.image();
  fs::path entry = store_.obtain(as_last_rebuilt(std::move(recipe)), [&](const fs::path& folder) {
    std::string transcript;
    write_file(folder / log_name, "");
    try {
      make(folder, [&](Command command) { run_logged(std::move(command), folder, transcript); });
    } catch (const Interrupted&) {
      keep_interrupted_log(store_, folder);
      throw;
    } catch (const std::exception&) {
      log_ += transcript;
      try {
        remains_ = keep_remains(store_, folder);
      } catch (const std::exception& error) {
        spdlog::warn("the build folder is not kept: {}", error.what());
      }
      throw;
    }
  });
  log_ += read_file(entry / log_name);
  return entry;
}

}  // namespace matrix::builder
