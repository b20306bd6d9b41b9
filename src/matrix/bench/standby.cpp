#include "matrix/bench/standby.hpp"

#include <fcntl.h>
#include <sys/file.h>

namespace matrix::bench {

Standby::Standby(const Backend& backend, Job job, fs::path turn)
    : turn_(std::move(turn)), lock_(std::in_place, turn_, O_WRONLY | O_CREAT | O_TRUNC) {
  // Without the lock the runner finds no tasks and ends, and its turn starts another.
  flock(lock_->get(), LOCK_EX);
  result_ = std::async(std::launch::async, [this, &backend, job = std::move(job)]() mutable {
    job.command.on_line = [this](std::string_view line) {
      if (line.starts_with(R"(@matrix {"ready")")) ready_ = true;
    };
    return backend.run(job);
  });
}

bool Standby::becomes_ready() const {
  while (result_.wait_for(std::chrono::milliseconds(2)) != std::future_status::ready) {
    if (ready_) return true;
  }
  return false;
}

ProcessResult Standby::take_turn(const Json& job) {
  lock_.value().write_all(json_text(job, -1));
  dismiss();
  return result_.get();
}

}  // namespace matrix::bench
