#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "core/system/backend.hpp"
#include "core/system/store.hpp"
#include "matrix/plan/matrix_file.hpp"
#include "matrix/provision/engine.hpp"

namespace matrix::builder {

// Each job is a container of its own: no network, the store read-only, and files owned by the calling user.
//
// An engine that answers may still be unable to run a job. It may be on another machine, have a /tmp of its
// own, or lack NVIDIA's toolkit. So the why_cannot functions start a container to find out.
class ContainerBackend final : public Backend {
 public:
  ContainerBackend(provision::Engine engine, std::string image_name, std::string image_id, fs::path store,
                   bool required = false);

  std::string name() const override { return "docker"; }
  std::string image() const override { return image_name_ + " (" + image_id_ + ")"; }
  ProcessResult run(const Job& job) const override;
  // Each GPU is tried once.
  std::string why_cannot_time(const std::string& gpu) const override;
  bool is_required() const override { return required_; }

  // Why a job cannot use the store, or read one of those folders; empty if it can.
  std::string why_cannot_build(Store& store, const std::vector<fs::path>& readable = {}) const;

  // The engine's command line for a job.
  std::vector<std::string> arguments(const Job& job, const std::string& container) const;

 private:
  std::string try_job(Job job, const std::string& expected) const;
  std::string try_folders(std::vector<fs::path> readable, const std::optional<fs::path>& writable) const;
  std::string try_gpu(const std::string& gpu) const;

  provision::Engine engine_;
  std::string image_name_;
  std::string image_id_;
  fs::path store_;
  bool required_;
  mutable std::recursive_mutex mutex_;
  // By GPU: what its trial found, and the engine's option that passes it.
  mutable std::map<std::string, std::string> timing_problems_;
  mutable std::map<std::string, std::string> gpu_options_;
};

struct BackendOptions {
  plan::BackendChoice choice = plan::BackendChoice::automatic;
  // The user's own; empty for the one that docker/ describes.
  std::string image;
  // Debian packages to add to that one.
  std::set<std::string> packages;
  bool offline = false;
  // The folders outside the store that builds read.
  std::vector<fs::path> readable;
};

struct ChosenBackend {
  std::unique_ptr<Backend> backend;
  // Why it is the host, where the user did not ask for that.
  std::string notice;
};

// Where containers do not work, `auto` without an image gives the host, and any other choice throws.
ChosenBackend choose_backend(const BackendOptions& wanted, Store& store);

}  // namespace matrix::builder
