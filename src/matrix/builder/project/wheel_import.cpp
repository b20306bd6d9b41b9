#include "matrix/builder/project/wheel_import.hpp"

#include "core/system/assets.hpp"
#include "core/system/hash.hpp"
#include "core/system/remove_tree.hpp"
#include "workload/program/python.hpp"

namespace matrix::builder {
namespace {

// As data/python/import_wheel.py writes it.
struct FailedImport {
  std::string module;
  std::string cause;
  std::string error;
};

Problem finding_of(const FailedImport& failed, bool has_requirements) {
  Problem finding{.kind = "not-checked",
                  .severity = Severity::note,
                  .summary = fmt::format("The import of {} could not be tried", failed.module),
                  .cause = shortened(failed.error, 400),
                  .subject = failed.module};
  if (failed.cause == "no-gpu" || failed.cause == "other-python") return finding;
  if (failed.cause == "absent-package" || (failed.cause == "absent-library" && !has_requirements)) {
    finding.remedy = "Add the package that has it to the project's 'requirements'";
    return finding;
  }
  finding.kind = "import-fails";
  finding.severity = failed.cause == "other" ? Severity::warning : Severity::error;
  finding.summary = fmt::format("The wheel was built, and importing {} fails: {}", failed.module,
                                shortened(failed.error, 200));
  if (failed.cause != "other")
    finding.remedy = "Compile or link what is missing, against this cell's packages";
  return finding;
}

}  // namespace

std::vector<Problem> import_wheel(BuildRunner& builder, const BuiltCell& built, const fs::path& unpacked) {
  constexpr double most_seconds = 600;
  const std::string script = read_file(asset("data/python/import_wheel.py"));
  if (!builder.has_program("python3"))
    return {finding_of({"the wheel", "other-python", "There is no python3"}, false)};
  const Recipe recipe{"imports",
                      "wheel",
                      {{"wheel", unpacked},
                       {"packages", built.python_folder},
                       {"libraries", built.library_folder},
                       {"script", sha256(script)}}};
  const fs::path entry = builder.step(recipe, [&](const fs::path& folder, const BuildRunner::Run& run) {
    write_file(folder / "import_wheel.py", script);
    Command command{.arguments = {"python3", "import_wheel.py", unpacked},
                    .environment = {{"LD_LIBRARY_PATH", built.library_folder}, {"PYTHONPATH", ""}},
                    .timeout_seconds = most_seconds,
                    .ends_descendants = true};
    if (!built.python_folder.empty())
      command.arguments =
          workload::in_environment(command.arguments, built.python_folder, folder / "environment");
    run(command);
    remove_tree(folder / "environment");
  });
  std::vector<Problem> findings;
  for (const auto& failed : from_json<std::vector<FailedImport>>(read_json(entry / "imports.json")))
    findings.push_back(finding_of(failed, !built.python_folder.empty()));
  return findings;
}

}  // namespace matrix::builder
