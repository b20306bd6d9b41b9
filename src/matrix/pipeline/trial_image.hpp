#pragma once

#include "matrix/provision/engine.hpp"

namespace matrix::pipeline {

// An image of this machine's shell and C library, which is enough for the container trials. It takes a second
// and no network, where the build image takes minutes. It is removed at the end of its scope.
class TrialImage {
 public:
  // Throws EnvironmentError if it cannot be made.
  explicit TrialImage(provision::Engine engine);
  TrialImage(const TrialImage&) = delete;
  TrialImage& operator=(const TrialImage&) = delete;
  ~TrialImage();

  const std::string& name() const { return name_; }

 private:
  provision::Engine engine_;
  std::string name_ = provision::new_container_name();
};

}  // namespace matrix::pipeline
