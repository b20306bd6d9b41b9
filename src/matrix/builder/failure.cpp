#include "matrix/builder/failure.hpp"

#include <algorithm>
#include <csignal>

#include <fmt/format.h>

#include "core/text/strings.hpp"

namespace matrix::builder {
namespace {

using Lines = std::vector<std::string>;

bool has_any(const std::string& line, std::initializer_list<const char*> parts) {
  return std::ranges::any_of(parts, [&](const char* part) { return contains(line, part); });
}

// The tools that call a compiler report its failure again, in words that say nothing.
bool only_passes_it_on(const std::string& line) {
  return has_any(line, {"subprocess-exited-with-error", "returned 1 exit status", "-Werror ", "-Wno-error",
                        "failed with exit", "originates from a subprocess"});
}

// GNU ld marks none of its errors as one: "/usr/bin/ld: failed to set dynamic section sizes".
bool is_linker_error(const std::string& line) {
  const std::string speaker = line.substr(0, line.find(": "));
  const bool from_ld =
      speaker == "ld" || speaker.ends_with("/ld") || speaker.ends_with("-ld") || speaker.ends_with("ld.bfd");
  return from_ld && !line.ends_with(':') && !has_any(line, {"warning:", "NOTE:", "skipping incompatible"});
}

bool is_overflow(const std::string& line) {
  return has_any(line, {"relocation truncated", "relocation overflow", "offset overflow", "entry overflow",
                        "failed to convert GOTPCREL"}) ||
         (contains(line, "relocation R_") && contains(line, "out of range"));
}

bool is_diagnostic(const std::string& line) {
  if (contains(line, "warning:")) return false;
  return is_linker_error(line) || is_overflow(line) ||
         has_any(line, {"error:", "error #", "Error:", "fatal   :", "error   :", "undefined reference",
                        "multiple definition", "cannot find -l", "No space left"});
}

bool sounds_wrong(const std::string& line) {
  return contains(lower(line), "error") || has_any(line, {"undefined", "cannot", "relocation", "not found"});
}

size_t indent_of(const std::string& line) {
  return line.find_first_not_of(' ');
}

// A linker names each archive by its whole path, which would push the cause past the end of the reason.
std::string without_archive_folders(std::string line) {
  for (size_t at = 0; (at = line.find(".a(", at)) != std::string::npos; ++at) {
    const size_t slash = line.rfind('/', at);
    const size_t before = line.rfind(" /", at);
    const size_t start = before != std::string::npos ? before + 1
                         : line.starts_with('/')     ? 0
                                                     : std::string::npos;
    if (start == std::string::npos || contains(line.substr(start, at - start), ": ")) continue;
    line.erase(start, slash + 1 - start);
    at -= slash + 1 - start;
  }
  return line;
}

std::string cause_in(const Lines& lines) {
  const auto first = [&](const auto& fits) {
    return std::ranges::find_if(
        lines, [&](const std::string& line) { return fits(line) && !only_passes_it_on(line); });
  };
  auto telling = first(is_diagnostic);
  if (telling == lines.end())
    telling = first([](const std::string& line) { return contains(line, "CMake Error"); });
  if (telling == lines.end()) telling = first(sounds_wrong);
  if (telling == lines.end()) return lines.empty() ? "" : std::string(trim(lines.back()));
  std::string cause = without_archive_folders(std::string(trim(*telling)));
  // CMake's first line gives only the place, and the indented ones give the cause.
  for (auto line = telling + 1;
       contains(*telling, "CMake Error") && line != lines.end() && indent_of(*line) > indent_of(*telling);
       ++line) {
    if (!trim(*line).empty()) cause += fmt::format(" {}", trim(*line));
  }
  return cause;
}

}  // namespace

std::string failure_of(const std::string& program, const ProcessResult& result, const std::string& output) {
  if (result.signal == SIGKILL || has_any(output, {"signal 9", "Killed", "memory exhausted"})) {
    return program +
           " or its linker was killed, most likely out of memory; a static link takes about 2 GB, so try "
           "--jobs 1";
  }
  const std::string cause = cause_in(split(output, '\n'));
  return fmt::format("{} {}{}{}", program, result.ending(),
                     cause.empty() ? "" : ": " + shortened(without_credentials(cause), 400),
                     is_overflow(cause) ? "; its code and data span more than 2 GiB, so keep fewer GPUs with "
                                          "'archs', or link a library dynamically"
                                        : "");
}

}  // namespace matrix::builder
