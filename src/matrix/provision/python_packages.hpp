// A cell's pip requirements: resolved once, pinned, and installed into the store. uv does the work.
#pragma once

#include "matrix/provision/lock_file.hpp"

namespace matrix::provision {

class PythonPackages {
 public:
  PythonPackages(Store& store, LockFile& lock, NetworkOptions network)
      : store_(store), lock_(lock), network_(network) {}

  // From the lock file, else as they were first resolved, unless the user asked for a refresh. Paths in
  // requirements start at `base`.
  const PythonPins& resolve(const PythonRequest& request, const fs::path& base);
  // What the resolved requests need, and the store lacks.
  std::vector<OfferedFile> downloads() const;
  // The folder with a resolved request's packages, and their scripts in bin/. Thread-safe.
  fs::path install(const PythonRequest& request) const;

 private:
  struct Resolved {
    PythonPins pins;
    fs::path base;
  };

  PythonPins ask_uv(const PythonRequest& request, const fs::path& base) const;

  Store& store_;
  LockFile& lock_;
  NetworkOptions network_;
  std::map<PythonRequest, Resolved> resolved_;
};

// The package that has this library for that major version of CUDA: "nvidia-cublas-cu12".
std::string pip_project_of(const NvidiaLibrary& library, int cuda_major);

}  // namespace matrix::provision
