// The least driver on which a package's GPU code loads, GPU by GPU.
#pragma once

#include "check/subject.hpp"
#include "core/binary/device/drivers.hpp"
#include "core/binary/packages/package.hpp"
#include "core/results/problem.hpp"

namespace matrix::package {

// Field names are JSON keys.
struct DriverRow {
  std::string gpu;
  // Of the file that serves it worst, and how many files serve it so.
  Reach reach = Reach::none;
  uint64_t files = 0;
  // For the files that have code for it. Empty if none has.
  std::string least_driver;
  std::string reason;
  std::string file;
  // Where a newer driver is needed only for a minority of some file's kernels, which are there only as PTX.
  std::optional<std::string> least_driver_for_all;
  // The last branch that supports the GPU, if new ones no longer do.
  std::optional<std::string> last_driver;

  bool has_a_driver() const {
    return !last_driver || binary::driver_meets(Version::of(*last_driver), Version::of(least_driver));
  }
};

// `named`, or with none named those that the code was compiled for and today's common ones.
std::vector<Arch> gpus_to_show(const std::vector<const binary::Package*>& packages,
                               const std::vector<Arch>& named);

DriverRow driver_row(const binary::Package& package, const check::Subject& subject, Arch gpu);

// What a file needs on a GPU that runs it: for most of its kernels, and for all of them.
struct FileNeed {
  std::string file;
  Reach reach = Reach::none;
  binary::DriverNeed most;
  binary::DriverNeed all;
};
FileNeed need_of(const binary::Inventory& file, Reach reach, Arch gpu);

// For named GPUs that the driver no longer supports, or that no driver which loads the code supports.
std::vector<Problem> find_retired_gpus(const binary::Package& package, const check::Subject& subject,
                                       const std::vector<Arch>& gpus, const std::optional<Version>& driver);

// With no GPU named, a file is at fault if the driver loads it on none.
std::vector<Problem> find_driver_faults(const binary::Package& package, const check::Subject& subject,
                                        const std::vector<Arch>& gpus, const Version& driver);

}  // namespace matrix::package
