#pragma once

#include "matrix/recommend/recommendation.hpp"

namespace matrix::report {

// A run as people should read it: with the axes' values as its matrix spelled them.
class SpelledRun {
 public:
  SpelledRun(const Results& results, recommend::Goal goal);

  const Results& results() const { return copy_ ? *copy_ : original_; }
  const recommend::Goal& goal() const { return goal_; }

 private:
  const Results& original_;
  // Only if any value differs, since results can be large.
  std::optional<Results> copy_;
  recommend::Goal goal_;
};

}  // namespace matrix::report
