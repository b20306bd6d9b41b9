// Safe in a process that is ending, or has just forked: it takes no lock and no memory.
#pragma once

#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include "workload/tracer/protocol.hpp"

namespace matrix::tracer {

using Path = std::array<char, PATH_MAX>;

// The folder is remembered, since a program may clear its environment.
inline int open_in_trace(const char* name, int flags) {
  static Path folder{};
  if (const char* const named = folder[0] == '\0' ? std::getenv(folder_variable) : nullptr)
    std::snprintf(folder.data(), folder.size(), "%s", named);
  Path path{};
  if (folder[0] == '\0' || std::snprintf(path.data(), path.size(), "%s/%s", folder.data(), name) >= PATH_MAX)
    return -1;
  return ::open(path.data(), flags | O_CLOEXEC);
}

// Opened for each line, since programs close descriptors that they do not know.
inline bool log_line(std::string_view start, std::string_view rest = "") {
  const int log = open_in_trace(log_file, O_WRONLY | O_APPEND);
  const auto part = [](std::string_view text) { return iovec{const_cast<char*>(text.data()), text.size()}; };
  const std::array parts = {part(start), part(rest), part("\n")};
  const bool written = ::writev(log, parts.data(), parts.size()) > 0;
  ::close(log);
  return written;
}

}  // namespace matrix::tracer
