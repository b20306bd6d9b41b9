// What a bisection says, and the folder that it leaves to attach to a bug report.
#pragma once

#include "core/document/document.hpp"
#include "matrix/bisect/bisection.hpp"
#include "matrix/pipeline/pipeline.hpp"

namespace matrix::bisect {

inline constexpr const char* case_file = "case.yaml";

// One release's cell in a step's run.
struct Attempt {
  std::string version;
  std::shared_ptr<const pipeline::Build> build;
  size_t place = 0;

  const CellResult& cell() const { return build->results.cells.at(place); }
};

struct BugReport {
  Attempt good;
  Attempt bad;
  // The same two on the one case, if that shows the fault.
  std::vector<Attempt> with_case;
};

Document bisection_document(const Bisection& bisection);

// Without this machine's folders, and without credentials.
std::string repeating_command(const pipeline::PlanOptions& options);

// Removes what an earlier bisection wrote there. Throws InputError if the folder holds anything else.
void clear_bug_report(const fs::path& folder);
void write_bug_report(const Bisection& bisection, const BugReport& report, const fs::path& folder);

}  // namespace matrix::bisect
