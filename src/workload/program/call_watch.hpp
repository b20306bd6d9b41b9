// Tells which libraries a program, or anything that it starts, only loads. See tracer/call_audit.cpp.
#pragma once

#include <set>

#include "core/system/files.hpp"
#include "core/system/process.hpp"

namespace matrix::workload {

class CallWatch {
 public:
  // Adds to the command's environment. A library is watched if it has one of these sizes, wherever it lies.
  CallWatch(Command& command, const std::set<uint64_t>& sizes);

  // Gives the command empty caches of compiled kernels, since a warm one hides the use of a compiler.
  void empty_caches(Command& command) const;
  // For a program that runs as another user.
  void open_to_all() const;
  const fs::path& folder() const { return folder_.path(); }
  // The real paths of the watched libraries that were loaded, and that nothing called.
  std::set<fs::path> never_called() const;

 private:
  TemporaryFolder folder_;
};

}  // namespace matrix::workload
