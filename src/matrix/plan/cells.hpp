#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "matrix/plan/matrix_file.hpp"

namespace matrix::plan {

inline constexpr size_t max_cells = 100'000;

// A cell goes through every stage; once its status is not `ok`, the later stages pass it on untouched.
struct Cell {
  // Unique in its matrix, and safe as a file name.
  std::string id;
  Axes axes;
  LinkProfile link;
  std::string baseline;
  CellStatus status = CellStatus::ok;
  std::string reason;
  // Whether the matrix's `current` names it.
  bool current = false;
  Cpu cpu = host_cpu;
  // The major version of CUDA that its program uses, where it has no such axis.
  std::optional<int> program_cuda;

  bool ok() const { return status == CellStatus::ok; }
  // Empty if the cell does not have that axis.
  std::string value(const std::string& axis) const { return axes.contains(axis) ? axes.at(axis) : ""; }
  void stop(CellStatus new_status, std::string why) {
    status = new_status;
    reason = std::move(why);
  }
};

// Does a stage's work for a cell that is still `ok`. An error stops that cell, and no other.
void attempt(Cell& cell, const std::function<void()>& work);

// Puts `versions` in the place of the value `installed`, and marks them as coming from this machine.
void expand_installed(MatrixFile& matrix, Component component, const std::vector<std::string>& versions);
bool mentions_installed(const MatrixFile& matrix, Component component);

// The axes' product, less `exclude`, plus `include`, with invalid version pairs marked as skipped.
std::vector<Cell> plan_cells(const MatrixFile& matrix);

// Each filter is AXIS=VALUE. Filters on one axis are alternatives; those on different axes must all hold.
std::vector<Cell> keep_only(std::vector<Cell> cells, const std::vector<std::string>& filters);

// The id of the cell that the team ships today. Nothing if the matrix names none, or keep_only() left it out.
std::optional<std::string> current_cell(const std::vector<Cell>& cells);

}  // namespace matrix::plan
