#include "package/prune/work_folder.hpp"

#include <array>

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/system/remove_tree.hpp"

namespace matrix::prune {

// Where no shell can be started, the folder is an ordinary temporary one.
WorkFolder::WorkFolder(const fs::path& parent) : folder_(parent) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return;
  pipe_ = ends[1];
  posix_spawn_file_actions_t actions{};
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
  // A session of its own, so that a signal to the whole process group misses it.
  posix_spawnattr_t attributes{};
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  const std::array<const char*, 5> words{"sh", "-c", R"(read -r _; command -p rm -rf -- "$0")",
                                         path().c_str(), nullptr};
  const std::array<char*, 1> no_variables{};
  if (::posix_spawn(&sweeper_, "/bin/sh", &actions, &attributes, const_cast<char* const*>(words.data()),
                    no_variables.data()) != 0)
    sweeper_ = 0;
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  ::close(ends[0]);
}

WorkFolder::~WorkFolder() {
  std::error_code ignored;
  remove_tree(path(), ignored);
  ::close(pipe_);
  if (sweeper_ != 0) TEMP_FAILURE_RETRY(::waitpid(sweeper_, nullptr, 0));
}

}  // namespace matrix::prune
