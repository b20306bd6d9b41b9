// Runs a user's command in a container of an image, and in one of its pruned copy.
#pragma once

#include "package/proof/trial.hpp"
#include "package/prune/image_contents.hpp"

namespace matrix::package {

struct ContainerSetup {
  // Docker's or Podman's.
  std::string program;
  bool podman = false;
  // The user's own options of its `run`.
  std::vector<std::string> options;
};

// An image in the engine, without a name. It goes, with its containers, at the end of its scope.
class LoadedImage {
 public:
  // Throws EnvironmentError if the engine does not take it.
  LoadedImage(std::string engine, const image::SavedImage& image, const fs::path& scratch);
  LoadedImage(const LoadedImage&) = delete;
  LoadedImage& operator=(const LoadedImage&) = delete;
  ~LoadedImage();

  const std::string& id() const { return id_; }

 private:
  std::string engine_;
  std::string label_;
  std::string id_;
};

class ContainerTrial final : public Trial {
 public:
  // Runs the command once. Throws InputError if it fails. It points into the image.
  ContainerTrial(const image::SavedImage& image, std::vector<std::string> command, ContainerSetup setup,
                 fs::path scratch, bool records);

  stubs::Workload workload() const override;
  Proof prove(const fs::path& pruned, const workload::BenchOptions& options,
              double max_slowdown) const override;

 private:
  Command command_in(const LoadedImage& loaded, const fs::path& watch_folder = {}) const;

  const image::SavedImage& image_;
  std::vector<std::string> command_;
  ContainerSetup setup_;
  fs::path scratch_;
  prune::ImageContents contents_;
  stubs::Recording recording_;
  LoadedImage loaded_;
  Gpu gpu_;
  workload::ProgramRun first_;
  std::set<fs::path> never_called_;
};

}  // namespace matrix::package
