#include "matrix/pipeline/pipeline.hpp"

#include <mutex>

#include <fmt/chrono.h>
#include <spdlog/spdlog.h>

#include "core/suite/suite.hpp"
#include "core/system/assets.hpp"
#include "core/system/parallel.hpp"
#include "core/system/progress.hpp"
#include "core/system/secrets.hpp"
#include "matrix/builder/backends.hpp"
#include "matrix/builder/project/build_requirements.hpp"
#include "matrix/builder/project/project_build.hpp"
#include "matrix/builder/project/project_files.hpp"
#include "matrix/builder/toolchain.hpp"
#include "matrix/judge/cell_index.hpp"
#include "matrix/pipeline/disk_space.hpp"
#include "matrix/pipeline/measure.hpp"
#include "matrix/pipeline/payload_cells.hpp"
#include "matrix/pipeline/program_setup.hpp"
#include "matrix/pipeline/pruned_cell.hpp"
#include "matrix/pipeline/timing.hpp"
#include "package/inspect/findings.hpp"

namespace matrix::pipeline {
namespace {

// GNU ld takes 1.7 GB for static cuBLAS 11.8, and more with cuDNN beside it.
constexpr uint64_t memory_for_a_link = 2'500'000'000;

unsigned parallel_cells(const PlanOptions& options) {
  if (options.jobs > 0) return options.jobs;
  return static_cast<unsigned>(
      std::clamp<uint64_t>(usable_memory_bytes() / memory_for_a_link, 1, usable_cores()));
}

// Where a plan's toolkits, libraries and Python packages come from.
struct Sources {
  provision::Provisioner provisioner;
  CellPackages packages;
  std::optional<ProgramSetup> program;

  Sources(Plan& plan, const PlanOptions& options, Store& store)
      : provisioner(store, plan.matrix.sources, options.provision),
        packages(provisioner.python(), plan.matrix) {
    if (plan.matrix.program)
      program.emplace(plan.matrix, options, store).resolve(plan.cells, packages, provisioner);
    // A project may call nvcc, so each of its cells gets the tools.
    provisioner.resolve(plan.cells, plan.matrix.project.has_value());
  }

  std::vector<provision::Download> downloads() {
    std::vector<provision::Download> all = provisioner.downloads();
    for (const auto& package : provisioner.python().downloads())
      all.push_back({plan::SourceKind::pip, package});
    return all;
  }
};

size_t static_links_kept(const Plan& plan, const PlanOptions& options) {
  const auto links = static_cast<size_t>(std::ranges::count_if(
      plan.cells, [](const plan::Cell& cell) { return cell.ok() && !cell.link.all_dynamic(); }));
  return options.sizes_only && !plan.matrix.project ? std::min<size_t>(links, parallel_cells(options))
                                                    : links;
}

void check_store_space(Sources& sources, size_t static_links, const PlanOptions& options,
                       const Store& store) {
  std::error_code unknown;
  const fs::space_info space = fs::space(store.root(), unknown);
  // Some network file systems give no figures.
  if (unknown || space.capacity == 0 || options.provision.network.offline) return;
  if (const auto warning = check_free_space(store.root(), space.available, sources.downloads(), static_links))
    spdlog::warn("{}", *warning);
}

builder::ChosenBackend backend_for(const Plan& plan, const PlanOptions& options, Store& store,
                                   const std::vector<fs::path>& readable = {}) {
  builder::BackendOptions wanted{
      plan.matrix.backend, plan.matrix.image, {}, options.provision.network.offline, readable};
  if (plan.matrix.project) wanted.packages = builder::project_packages(plan.matrix, plan.cells);
  wanted.packages.merge(builder::cross_compiler_packages(plan.matrix, plan.cells));
  for (const auto& cell : plan.cells) {
    const std::string linker = cell.value("linker");
    if (linker == "lld" || linker == "mold") wanted.packages.insert(linker);
  }
  return builder::choose_backend(wanted, store);
}

std::vector<fs::path> folders_outside_store(const std::vector<std::optional<provision::CellTrees>>& trees) {
  std::set<fs::path> folders;
  for (const auto& cell : trees) {
    if (!cell) continue;
    for (const auto* tree : {&cell->cuda, &cell->cudnn})
      folders.insert(tree->outside.begin(), tree->outside.end());
  }
  return {folders.begin(), folders.end()};
}

// Results are shared, so they hold no credential and name no folder of this machine.
std::string fit_to_share(std::string text, const Store& store) {
  text = replace_all(without_secrets(text), store.root().string(), "$STORE");
  const auto home = environment_variable("HOME");
  return home && home->size() > 1 ? replace_all(text, *home + "/", "~/") : text;
}

std::string reproducing_command(const plan::Cell& cell, const plan::MatrixFile& matrix,
                                const PlanOptions& options) {
  const bool shipped = fs::equivalent(fs::absolute(matrix.file).parent_path(), asset("matrices"));
  const fs::path file = matrix.file.is_absolute() ? matrix.file.filename() : matrix.file;
  std::vector<std::string> words = {"matrix", "run"};
  const plan::TypedMatrix& typed = options.typed;
  const bool has_file = !options.matrix.empty() || typed.axes.empty();
  if (has_file) words.push_back(shipped ? file.stem() : file);
  for (const auto& [axis, value] : shown_axes(cell.axes))
    words.insert(words.end(), {typed.axes.empty() ? "--only" : "--axis", axis + "=" + value});
  for (const auto& each : typed.requirements)
    words.insert(words.end(), {"--requirement", without_credentials(each)});
  if (!typed.window.from.empty()) words.insert(words.end(), {"--from", typed.window.from});
  if (!typed.window.until.empty()) words.insert(words.end(), {"--until", typed.window.until});
  for (const auto& source : options.sources) {
    const size_t value = source.find('=') + 1;
    const auto folders_and_name = split(without_credentials(source.substr(value)), '/');
    words.insert(words.end(), {"--source", source.substr(0, value) +
                                               (folders_and_name.empty() ? "/" : folders_and_name.back())});
  }
  if (options.suite) words.insert(words.end(), {"--suite", fs::path(*options.suite).filename()});
  if (options.image) words.insert(words.end(), {"--image", *options.image});
  if (options.provision.network.accept_nvidia_license) words.emplace_back("--accept-nvidia-license");
  if (!typed.command.empty()) words.emplace_back("--");
  for (const std::string& word : typed.command) words.push_back(without_credentials(word));
  return shell_join(words);
}

Results empty_results(const plan::MatrixFile& matrix, const Store& store) {
  return {.tool_version = matrix_version(),
          .name = matrix.name,
          .created = utc_now(),
          .suite = matrix.suite.stem(),
          .axis_names = matrix.axis_names(),
          .gpus = matrix.gpus,
          .gates = matrix.gates,
          .size_budget = matrix.size_budget,
          .program = matrix.program ? std::optional(fit_to_share(shell_join(matrix.program->command), store))
                                    : std::nullopt,
          .ship_each = matrix.ship_each.empty() ? std::nullopt : std::optional(matrix.ship_each),
          .spellings = matrix.spellings.empty() ? std::nullopt : std::optional(matrix.spellings)};
}

// What one thread makes of one cell.
struct CellBuild {
  CellResult result;
  std::optional<BuiltCell> built;
  std::string log;
  // What a failed step left in the store.
  fs::path remains;
  KernelLists kernel_names;
};

CellBuild build_cell(plan::Cell& cell, const provision::CellTrees& trees, const plan::MatrixFile& matrix,
                     builder::ProjectInputs inputs, Sources& sources, PayloadCells& payloads, Store& store,
                     const Backend& backend, bool rebuild) {
  CellBuild made;
  CellResult& result = made.result;
  result.backend = backend.name();
  result.provenance = {trees.cuda.version, trees.cudnn.version, trees.cuda.packages, backend.image()};
  std::ranges::copy(trees.cudnn.packages, std::back_inserter(result.provenance.packages));
  if (cell.cpu != host_cpu) result.provenance.cpu = cell.cpu;
  std::vector<fs::path> readable = trees.cuda.outside;
  std::ranges::copy(trees.cudnn.outside, std::back_inserter(readable));

  std::optional<builder::BuildRunner> builder;
  plan::attempt(cell, [&] {
    const CellPackages::Installed packages = sources.packages.install(cell);
    std::ranges::copy(packages.records, std::back_inserter(result.provenance.packages));
    if (sources.program) {
      made.built = sources.program->build(cell, trees, packages, result, made.log);
      return;
    }
    inputs.python_folder = packages.environment;
    builder.emplace(store, backend, readable, rebuild);
    builder::use_compiler_for(cell.cpu, *builder);
    if (matrix.project) {
      auto project = builder::build_project(*builder, without_prune_axes(cell), trees, matrix, inputs,
                                            result.provenance);
      // A build that chooses its own compiler would give this machine's sizes.
      for (const ShippedPath& shipped : project.built.shipped) {
        if (cell.cpu != host_cpu) provision::require_cpu(shipped.file, cell.cpu, "the build");
      }
      apply_prune_axes(store, cell, project);
      made.kernel_names = measure_cell(store, project.built, matrix, result, project.unpacked_bytes);
      std::ranges::move(project.findings, std::back_inserter(result.findings));
      made.built = std::move(project.built);
      return;
    }
    made.built = payloads.build(*builder, cell, trees, result, made.log);
  });
  payloads.finish(cell, trees);
  if (builder) made.log = without_credentials(builder->log() + made.log);
  if (builder) made.remains = builder->remains();
  return made;
}

// What is over the matrix's own limits comes first among a cell's findings.
void add_excesses(CellResult& cell, const Results& results) {
  const auto found =
      package::find_excesses(check::subject_of(results, cell), recommend::default_goal(results).limits);
  cell.findings.insert(cell.findings.begin(), found.begin(), found.end());
  std::ranges::stable_sort(cell.findings, std::greater(), &Problem::severity);
}

// For a project whose build needs Python's packages. It is the same for all cells, so a failure stops them
// all.
void with_python_build(Plan& plan, const fs::path& source, const Backend& backend,
                       const std::function<void(const builder::PythonBuild&)>& use) {
  const auto& project = plan.matrix.project;
  if (!project || (plan.matrix.requirements.empty() && !builder::has_build_requirements(*project, source)))
    return;
  try {
    use(builder::describe_python_build(backend, *project, source));
  } catch (const std::exception&) {
    for (auto& cell : plan.cells) plan::attempt(cell, [] { throw; });
  }
}

void resolve_requirements(Plan& plan, Sources& sources, const builder::PythonBuild& python) {
  for (auto& cell : plan.cells)
    plan::attempt(cell, [&] { sources.packages.resolve_requirements(cell, python); });
}

// Returns the wheels for pip's own isolated build, which only a project without `requirements` has.
fs::path prepare_python(Plan& plan, Sources& sources, const fs::path& source, const PlanOptions& options,
                        Store& store, const Backend& backend) {
  fs::path wheels;
  with_python_build(plan, source, backend, [&](const builder::PythonBuild& python) {
    if (!plan.matrix.requirements.empty()) return resolve_requirements(plan, sources, python);
    wheels = builder::obtain_build_requirements(store, backend, python, options.provision.network.offline);
  });
  return wheels;
}

fs::path source_of(const Plan& plan, const PlanOptions& options, Store& store) {
  const auto& project = plan.matrix.project;
  return project ? builder::stored_source(store, *project, plan.matrix.file, options.out) : fs::path();
}

// Says each cause once, however many cells it stops. Thread-safe.
class FailureLog {
 public:
  void add(const plan::Cell& cell, const fs::path& remains) {
    const std::scoped_lock lock(mutex_);
    const auto [first, is_new] = first_cells_.emplace(cell.reason, cell.id);
    const std::string where =
        remains.empty()
            ? ""
            : fmt::format(
                  "\n  log: {}{}", (remains / "build.log").string(),
                  fs::exists(remains / "work") ? "\n  build folder: " + (remains / "work").string() : "");
    spdlog::error("{}: {}{}", cell.id, is_new ? cell.reason : "failed as " + first->second + " did", where);
  }

 private:
  std::mutex mutex_;
  std::map<std::string, std::string> first_cells_;
};

// The folder may hold the user's own files, in logs/ too.
void keep_earlier_report(const fs::path& folder) {
  std::vector<fs::path> names = {"results.json", "report.html", "report.md", "junit.xml"};
  try {
    for (const CellResult& cell : read_results(folder).cells) {
      if (!cell.provenance.log.empty()) names.push_back("logs" / fs::path(cell.provenance.log).filename());
    }
  } catch (const InputError& error) {
    spdlog::debug("its logs stay where they are: {}", error.what());
  }
  fs::path kept = folder / "earlier/1";
  for (int number = 2; fs::exists(kept); ++number) kept.replace_filename(std::to_string(number));
  for (const fs::path& name : names) {
    if (!fs::exists(folder / name)) continue;
    fs::create_directories((kept / name).parent_path());
    fs::rename(folder / name, kept / name);
  }
  spdlog::info("this run failed, so the report before it is kept in {}", kept.string());
}

}  // namespace

Plan make_plan(const PlanOptions& options) {
  const bool reads_default = options.matrix.empty() && options.typed.axes.empty();
  plan::MatrixFile matrix =
      plan::read_matrix(reads_default ? plan::default_matrix_file : options.matrix, options.typed);
  provision::expand_installed(matrix);
  for (const auto& source : options.sources) matrix.sources.add_typed(source);
  matrix.backend = options.backend.value_or(matrix.backend);
  matrix.image = options.image.value_or(matrix.image);
  if (options.suite && !matrix.times_suite())
    throw InputError("--suite: {}", matrix.project ? "a project is timed by its own benchmark"
                                                   : "a program is timed by itself");
  if (matrix.program && (matrix.backend == plan::BackendChoice::docker || !matrix.image.empty()))
    throw InputError("a program runs on this machine; to try it in an image, run matrix in that image");
  if (matrix.program) matrix.backend = plan::BackendChoice::host;
  if (options.suite) matrix.suite = find_suite(*options.suite, fs::current_path());
  auto cells = plan::keep_only(plan::plan_cells(matrix), options.only);
  return {std::move(matrix), std::move(cells)};
}

std::string utc_now() {
  return fmt::format("{:%FT%TZ}", std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now()));
}

Suite suite_of(const plan::MatrixFile& matrix) {
  return matrix.times_suite() ? read_suite(matrix.suite) : Suite();
}

std::vector<provision::Download> resolve_plan(Plan& plan, const PlanOptions& options, Store& store) {
  Sources sources(plan, options, store);
  const fs::path source = plan.matrix.project ? plan.matrix.project->source : fs::path();
  // This machine's Python stands for an image's, which only a run would start.
  with_python_build(plan, source, HostBackend(), [&](const builder::PythonBuild& python) {
    if (!plan.matrix.requirements.empty()) return resolve_requirements(plan, sources, python);
    try {
      if (!builder::has_obtained(store, python))
        sources.provisioner.python().resolve({python.requirements, python.version, python.glibc}, source);
    } catch (const EnvironmentError& error) {
      spdlog::warn("the build requirements are not counted: {}", error.what());
    }
  });
  return sources.downloads();
}

void fetch_plan(Plan& plan, const PlanOptions& options, Store& store) {
  Sources sources(plan, options, store);
  if (std::ranges::none_of(plan.cells, &plan::Cell::ok)) return;
  const auto chosen = backend_for(plan, options, store);
  if (!chosen.notice.empty()) spdlog::info("{}", chosen.notice);
  prepare_python(plan, sources, source_of(plan, options, store), options, store, *chosen.backend);
  check_store_space(sources, 0, options, store);
  const auto trees = sources.provisioner.provide(plan.cells);
  for (size_t i = 0; i < plan.cells.size(); ++i) {
    plan::attempt(plan.cells[i], [&] {
      const CellPackages::Installed packages = sources.packages.install(plan.cells[i]);
      // Only building a program's cell shows what its replay needs.
      CellResult unused;
      if (sources.program)
        sources.program->build(plan.cells[i], trees[i].value(), packages, unused, unused.reason);
    });
  }
}

Build build_plan(Plan plan, const PlanOptions& options, Store& store) {
  auto& [matrix, cells] = plan;
  Build build{empty_results(matrix, store)};

  builder::ProjectInputs inputs{source_of(plan, options, store)};
  Sources sources(plan, options, store);
  check_store_space(sources, static_links_kept(plan, options), options, store);
  const auto prepare_backend = [&](const std::vector<fs::path>& readable) {
    auto [backend, notice] = backend_for(plan, options, store, readable);
    build.backend = std::move(backend);
    if (!notice.empty()) spdlog::warn("{}", build.results.notices.emplace_back(fit_to_share(notice, store)));
    if (options.timed_here) try_timing(build, plan.matrix);
    inputs.wheels = prepare_python(plan, sources, inputs.source, options, store, *build.backend);
  };
  // Before the downloads, so that a missing engine is known at once.
  if (std::ranges::any_of(cells, &plan::Cell::ok)) prepare_backend({});
  const auto trees = sources.provisioner.provide(cells);
  // Only now is it known which installed libraries a container would have to mount.
  if (const auto outside = folders_outside_store(trees); !outside.empty() && !build.backend->image().empty())
    prepare_backend(outside);

  Progress progress("building cells", static_cast<uint64_t>(std::ranges::count_if(cells, &plan::Cell::ok)),
                    Progress::Unit::items);
  std::vector<CellBuild> made(cells.size());
  PayloadCells payloads(store, matrix, cells, trees, options.sizes_only);
  FailureLog failures;
  const auto work_on = [&](size_t i) {
    plan::Cell& cell = plan.cells[i];
    if (cell.ok()) {
      made[i] = build_cell(cell, *trees[i], plan.matrix, inputs, sources, payloads, store, *build.backend,
                           options.rebuild);
      progress.advance();
    }
    CellResult& result = made[i].result;
    std::tie(result.id, result.link, result.baseline) = std::tie(cell.id, cell.link, cell.baseline);
    result.axes = shown_axes(cell.axes);
    result.status = cell.status;
    if (result.size) add_excesses(result, build.results);
    result.reason = fit_to_share(cell.reason, store);
    result.provenance.link_line = fit_to_share(result.provenance.link_line, store);
    result.provenance.reproduce = reproducing_command(cell, plan.matrix, options);
    if (cell.status == CellStatus::failed) {
      failures.add(cell, made[i].remains);
      made[i].log += "error: " + cell.reason + "\n";
    }
    if (!made[i].log.empty()) result.provenance.log = "logs/" + cell.id + ".log";
  };
  parallel_for(cells.size(), work_on, parallel_cells(options));
  for (auto& [result, built, log, remains, kernel_names] : made) {
    build.results.kernel_lists.merge(kernel_names);
    if (built) build.built[result.id] = std::move(*built);
    if (!log.empty()) build.logs[result.id] = std::move(log);
    build.results.cells.push_back(std::move(result));
  }
  judge::compare_sizes(build.results);
  build.results.current = plan::current_cell(cells);
  return build;
}

void write_reports(const Results& results, const fs::path& folder, const recommend::Goal& goal,
                   const report::ExtraBlocks& extras) {
  write_file(folder / "report.html", report::html_report(results, goal, extras));
  write_file(folder / "report.md", report::markdown_report(results, goal));
  write_file(folder / "junit.xml", report::junit_report(results, goal));
}

void copy_wheels(const Build& build, const fs::path& folder) {
  for (const auto& [id, built] : build.built) {
    for (const ShippedPath& file : built.shipped) {
      if (!file.name.ends_with(".whl")) continue;
      fs::create_directories(folder / "wheels" / id);
      const fs::path copy = folder / "wheels" / id / fs::path(file.name).filename();
      fs::remove(copy);
      fs::copy_file(file.file, copy);
    }
  }
}

void write_outputs(const Build& build, const fs::path& folder, const std::optional<recommend::Goal>& goal) {
  const Results& results = build.results;
  if (exit_status_of(results) != exit_ok && fs::exists(folder / "results.json")) keep_earlier_report(folder);
  for (const CellResult& cell : results.cells) {
    if (const auto log = build.logs.find(cell.id); log != build.logs.end() && !cell.provenance.log.empty())
      write_file(folder / cell.provenance.log, log->second);
  }
  for (const auto& [id, calls] : build.calls)
    write_file(folder / "calls" / (id + ".yaml"), suite_yaml(calls));
  write_file(folder / "results.json", results_json(results));
  write_reports(results, folder, goal.value_or(recommend::default_goal(results)));
}

ExitStatus exit_status_of(const Results& results) {
  const auto count = [&](CellStatus status) {
    return std::ranges::count(results.cells, status, &CellResult::status);
  };
  return count(CellStatus::failed) > 0 || count(CellStatus::ok) == 0 ? exit_environment_failed : exit_ok;
}

}  // namespace matrix::pipeline
