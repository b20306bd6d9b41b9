// What a decision needs to know about each cell, whatever the reader's limits are. The page gets these values
// as they stand, so that only the last steps, recommendation.cpp and pitfalls.cpp, have twins in JavaScript.
#pragma once

#include "check/code/link_losses.hpp"
#include "matrix/recommend/speed.hpp"

namespace matrix::recommend {

// Why a cell is not recommended.
using Obstacle = check::Reason;

// "loses kernels", "over the budget".
std::string obstacle_phrase(Obstacle obstacle);

// A fault is an obstacle that no limit lifts.
bool is_fault(Obstacle obstacle);

// Field names are the keys that the page reads.
struct Candidate {
  std::string id;
  // "cuda 11.8, link static", or the id where the axes do not tell two cells apart.
  std::string label;
  Axes axes;
  std::vector<Obstacle> faults;
  uint64_t shipped_bytes = 0;
  uint64_t deflated_bytes = 0;
  // Empty if coverage was not measured.
  std::optional<uint64_t> lost;
  std::vector<check::Loss> losses;
  // Of the GPUs that any cell was built for, those that it has all its kernels for; oldest first.
  std::vector<std::string> serves;
  // How many of the known architectures it may run on, from cubins or PTX.
  size_t reach = 0;
  std::vector<std::string> gpus_without_code;
  // It lacks a GPU that its baseline serves, or that today's build does.
  bool narrowed = false;
  // It ships without some sub-libraries, which only a run on a GPU can show to be harmless.
  bool drops = false;
  std::vector<Speed> speeds;
  // Sentences on its size, kernels and speed.
  std::vector<std::string> facts;

  const Speed* speed_on(const std::string& gpu) const;
};

// Every cell of a run, compared with its baseline. It points into the results.
class Candidates {
 public:
  // `gpus` are the architectures that may later be named as targets.
  Candidates(const Results& results, const std::vector<Arch>& gpus,
             const std::set<std::string>& failed_gates);

  const Results& results() const { return index_.results(); }
  // In the order of the cells.
  const std::vector<Candidate>& all() const { return all_; }
  const Candidate& named(const std::string& id) const { return all_[place_of(id)]; }
  const check::Subject& subject(const std::string& id) const { return subjects_[place_of(id)]; }
  // The checks behind its `faults`.
  const check::Checks& faults(const Candidate& cell) const { return faults_[place_of(cell.id)]; }

  // The checks of its kernels, and of the GPUs that it serves.
  check::Checks check_code(const Candidate& cell, const std::vector<Arch>& gpus) const;

  // Both must have run on that GPU model. Also adds the pace to the cell's `speeds`.
  check::RunDifference compare_times(const Candidate& cell, const std::string& gpu,
                                     const std::string& anchor);

 private:
  size_t place_of(const std::string& id) const { return index_.find(id) - results().cells.data(); }
  // Null if there is none, or it is the cell itself.
  const check::Subject* baseline_of(size_t place) const;
  check::Checks fault_checks(size_t place, const std::vector<Speed>& speeds) const;
  void describe(size_t place, const std::vector<Arch>& gpus, const std::set<Arch>& served_by_any);

  judge::CellIndex index_;
  std::vector<std::string> axes_;
  std::vector<Candidate> all_;
  std::vector<check::Subject> subjects_;
  // What ships today; null if the results do not name it.
  const check::Subject* current_ = nullptr;
  // For each cell, its timings against its baseline's.
  std::vector<std::vector<check::RunDifference>> against_baseline_;
  std::vector<check::Checks> faults_;
};

}  // namespace matrix::recommend
