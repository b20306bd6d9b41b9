// The Python packages of a matrix's cells: their `requirements`, and for a program the wheels of the
// libraries that its axes name.
#pragma once

#include "matrix/builder/project/build_requirements.hpp"
#include "matrix/plan/cells.hpp"
#include "matrix/provision/python_packages.hpp"

namespace matrix::pipeline {

class CellPackages {
 public:
  CellPackages(provision::PythonPackages& python, const plan::MatrixFile& matrix)
      : python_(python), matrix_(matrix) {}

  // Each stops the cell that it throws for. `build` describes the Python, and what a project's build adds.
  const std::vector<provision::OfferedFile>& resolve_requirements(const plan::Cell& cell,
                                                                  const builder::PythonBuild& build);
  void resolve_libraries(const plan::Cell& cell, int cuda_major, const builder::PythonBuild& build);

  struct Installed {
    // Empty if the cell has no requirements.
    fs::path environment;
    // By axis.
    std::map<std::string, fs::path> libraries;
    std::vector<PackageRecord> records;
    uint64_t download_bytes = 0;
  };
  // Thread-safe.
  Installed install(const plan::Cell& cell) const;

 private:
  struct Wanted {
    provision::PythonRequest request;
    std::vector<provision::OfferedFile> packages;
  };

  const std::vector<provision::OfferedFile>& resolve(const plan::Cell& cell, const std::string& axis,
                                                     const provision::PythonRequest& request);

  provision::PythonPackages& python_;
  const plan::MatrixFile& matrix_;
  // By cell, and then by axis, or by nothing for its requirements.
  std::map<std::string, std::map<std::string, Wanted>> wanted_;
};

}  // namespace matrix::pipeline
