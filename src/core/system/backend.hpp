// Where a cell's commands run: in a container, or on the host. Paths are the same in both.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/system/process.hpp"

namespace matrix::inline core {

struct Job {
  Command command;
  // What the job touches besides the store and matrix's own files, which it can always read.
  std::vector<std::filesystem::path> readable;
  std::vector<std::filesystem::path> writable;
  // The UUID ("GPU-…") of the one GPU that the job sees; empty for none.
  std::string gpu;
};

class Backend {
 public:
  virtual ~Backend() = default;

  // "docker" or "host".
  virtual std::string name() const = 0;
  // The image and its digest; empty on the host.
  virtual std::string image() const = 0;
  virtual ProcessResult run(const Job& job) const = 0;

  // Why a job that uses the temporary folder and that GPU (empty for none) cannot run; empty if it can.
  virtual std::string why_cannot_time(const std::string& /*gpu*/) const { return ""; }
  // Whether the user asked for this backend, so that the host may not take its place.
  virtual bool is_required() const { return true; }
};

class HostBackend final : public Backend {
 public:
  std::string name() const override { return "host"; }
  std::string image() const override { return ""; }
  ProcessResult run(const Job& job) const override {
    Command command = job.command;
    if (!job.gpu.empty()) command.environment["CUDA_VISIBLE_DEVICES"] = job.gpu;
    return run_process(command);
  }
};

}  // namespace matrix::inline core
