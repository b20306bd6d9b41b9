// Runs a cell's commands in the backend, and keeps what they make in the store.
#pragma once

#include "core/system/backend.hpp"
#include "core/system/store.hpp"
#include "matrix/provision/tree.hpp"

namespace matrix::builder {

class BuildRunner {
 public:
  // Runs a command in the entry's folder, and throws if it fails. Name outputs relative to that folder: a
  // command that outlives a killed run then cannot write into the next run's entry.
  using Run = std::function<void(Command)>;
  using Make = std::function<void(const fs::path& folder, const Run& run)>;

  // `readable` is what the commands need outside the store. With `rebuild`, no step is taken from an
  // earlier run.
  BuildRunner(Store& store, const Backend& backend, std::vector<fs::path> readable = {},
              bool rebuild = false);

  Store& store() const { return store_; }
  // $CXX or the first that the host has; in an image, its `c++`.
  const std::string& compiler() const { return compiler_; }
  void use_compiler(std::string name) { compiler_ = std::move(name); }
  // "g++ (Debian 12.2.0-14) 12.2.0".
  std::string compiler_version();
  // `linker` is a value of that axis; empty for the compiler's default.
  std::string linker_version(const std::string& linker);
  // The first number of that compiler's version; 0 unless it is GCC.
  int gcc_major(const std::string& compiler);
  bool in_container() const { return !backend_.image().empty(); }
  // For a question to the backend's tools. Nothing is stored or logged.
  ProcessResult ask(Command command) const;
  bool has_program(const std::string& name) const;

  // Store::obtain, with the compiler and the image among the inputs. The output can be followed in
  // the entry. After a failure, remains() has that log and the entry's folder `work`.
  fs::path step(Recipe recipe, const Make& make);

  // Every step's command lines and output, those of cached steps too.
  const std::string& log() const { return log_; }
  // The folder with what the step that failed left; empty if none did.
  const fs::path& remains() const { return remains_; }

 private:
  Recipe as_last_rebuilt(Recipe recipe) const;
  void run_logged(Command command, const fs::path& entry, std::string& transcript) const;
  std::string first_line_of(const std::vector<std::string>& arguments, const std::string& program);

  Store& store_;
  const Backend& backend_;
  std::vector<fs::path> readable_;
  std::string compiler_;
  bool rebuild_;
  std::string log_;
  fs::path remains_;
};

// The words of a compiler's command, such as "ccache g++".
std::vector<std::string> compiler_words(const std::string& compiler);

// "-fuse-ld=mold"; none for the default.
std::vector<std::string> linker_option(const std::string& linker);

template <typename Items>
void append(std::vector<std::string>& words, const Items& more) {
  words.insert(words.end(), more.begin(), more.end());
}

}  // namespace matrix::builder
