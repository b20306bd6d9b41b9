// The stages of `matrix run`, for every command that needs some of them.
#pragma once

#include <map>
#include <memory>

#include "core/results/built_cell.hpp"
#include "core/results/results.hpp"
#include "core/suite/suite.hpp"
#include "core/system/backend.hpp"
#include "matrix/plan/cells.hpp"
#include "matrix/provision/provisioner.hpp"
#include "matrix/report/report.hpp"

namespace matrix::pipeline {

struct PlanOptions {
  // A path, or the name of a shipped matrix. If empty, the typed axes, or else the default file.
  std::string matrix;
  std::vector<std::string> only;
  // As typed: "cudnn:8.0.5=FILE".
  std::vector<std::string> sources;
  std::optional<plan::BackendChoice> backend;
  std::optional<std::string> image;
  // In the place of the matrix's.
  std::optional<std::string> suite;
  provision::ProvisionOptions provision;
  // Cells built at once; 0 for as many as the cores and the memory allow.
  unsigned jobs = 0;
  // Builds again what the store has.
  bool rebuild = false;
  // Nothing will be timed or bundled, so `Build::built` may be left without the cells.
  bool sizes_only = false;
  // Where the reports will go, which is no part of a project's source.
  fs::path out;
  // Whether the cells will be timed on this machine.
  bool timed_here = false;
  plan::TypedMatrix typed;
};

struct Plan {
  plan::MatrixFile matrix;
  std::vector<plan::Cell> cells;
};

// The matrix with the command line's overrides, and its cells.
Plan make_plan(const PlanOptions& options);

// Empty for a project or a program.
Suite suite_of(const plan::MatrixFile& matrix);

// Everything short of a GPU.
struct Build {
  Results results;
  // By cell id, for the cells that were built, and for those that have a log.
  std::map<std::string, BuiltCell> built;
  std::map<std::string, std::string> logs;
  // What the cells were built in; null if none got that far.
  std::shared_ptr<const Backend> backend;
  // By cell id: the calls that a program made there.
  std::map<std::string, Suite> calls;
};

// Provisions, builds and measures.
Build build_plan(Plan plan, const PlanOptions& options, Store& store);

// For `matrix plan`: stops the cells that have no source, and returns what the others still need.
std::vector<provision::Download> resolve_plan(Plan& plan, const PlanOptions& options, Store& store);

// For `matrix fetch`: gets all that build_plan() would need the network for. Stops the cells that lack it.
void fetch_plan(Plan& plan, const PlanOptions& options, Store& store);

// results.json, report.html, the other forms of the report, logs/, and any calls/. A failed run first moves
// the report before it to earlier/NUMBER.
void write_outputs(const Build& build, const fs::path& folder,
                   const std::optional<recommend::Goal>& goal = {});
// Each wheel that was built, into wheels/CELL.
void copy_wheels(const Build& build, const fs::path& folder);
// Only the forms of the report.
void write_reports(const Results& results, const fs::path& folder, const recommend::Goal& goal,
                   const report::ExtraBlocks& extras = {});

// For `Results::created`.
std::string utc_now();

// 3 if a cell failed or none could be built.
ExitStatus exit_status_of(const Results& results);

}  // namespace matrix::pipeline
