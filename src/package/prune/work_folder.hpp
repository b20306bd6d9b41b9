// A scratch folder that goes even if this process is killed outright, as by the kernel for want of memory.
#pragma once

#include <sys/types.h>

#include "core/system/files.hpp"

namespace matrix::prune {

class WorkFolder {
 public:
  explicit WorkFolder(const fs::path& parent);
  WorkFolder(const WorkFolder&) = delete;
  WorkFolder& operator=(const WorkFolder&) = delete;
  ~WorkFolder();

  const fs::path& path() const { return folder_.path(); }
  fs::path operator/(const fs::path& name) const { return folder_ / name; }

 private:
  TemporaryFolder folder_;
  // A process that waits for this pipe to close, and then removes the folder.
  pid_t sweeper_ = 0;
  int pipe_ = -1;
};

}  // namespace matrix::prune
