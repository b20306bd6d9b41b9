
#include "cli/commands.hpp"
#include "cli/common_flags.hpp"
#include "cli/cut_flags.hpp"
#include "cli/output_flags.hpp"
#include "cli/package_argument.hpp"
#include "core/formats/json.hpp"
#include "matrix/provision/engine.hpp"
#include "package/proof/container_trial.hpp"
#include "package/prune/budget.hpp"
#include "package/text/prune_text.hpp"

namespace matrix::cli {
namespace {

struct PruneFlags {
  fs::path input;
  // It differs for a pip requirement or an image's name.
  std::string typed_input;
  fs::path out;
  fs::path verify;
  fs::path record;
  std::vector<fs::path> records;
  prune::Options options;
  std::vector<std::string> command;
  std::vector<std::string> run_options;
  // 0 leaves it to how well the runs agree.
  unsigned processes = 0;
  double max_slowdown = 0.05;
  std::optional<Budget> budget;
  std::optional<Version> driver;
  bool overwrite = false;
  bool workload = false;
  bool dry_run = false;
  bool json = false;

  bool traces() const { return workload || !record.empty(); }
  bool has_workload() const { return traces() || !records.empty(); }
};

void require_sense(const PruneFlags& flags) {
  const prune::Options& options = flags.options;
  const bool changes = !prune::flags_of(options).empty() || flags.budget || flags.driver;
  if (flags.processes > 0 && flags.processes < check::fewest_processes)
    throw InputError("--processes: it takes {} to tell a slowdown from noise", check::fewest_processes);
  if (flags.command.empty() && (flags.traces() || !flags.verify.empty()))
    throw InputError("{} needs a command, after --", flags.workload   ? "--workload"
                                                     : flags.traces() ? "--record"
                                                                      : "--verify");
  if (!flags.verify.empty()) {
    if (changes || flags.has_workload() || flags.dry_run || !flags.out.empty())
      throw InputError("--verify prunes nothing, so it takes none of the flags that say how");
    if (!fs::exists(flags.verify) || fs::is_directory(flags.verify) != fs::is_directory(flags.input) ||
        (flags.verify.extension() == ".whl") != (flags.input.extension() == ".whl"))
      throw InputError("--verify: {} is missing, or not of the input's kind", flags.verify.string());
    return;
  }
  if (options.only_loaded_cubins && (!flags.has_workload() || options.gpus.empty()))
    throw InputError("--only-loaded-cubins needs --gpu, and --workload or --from-record");
  if (options.ptx_from && options.dropped_kinds.contains(CodeKind::ptx))
    throw InputError("--gpu asks for PTX, and --drop takes it out");
  if (flags.out.empty() && !flags.dry_run && (flags.record.empty() || flags.budget))
    throw InputError("--out is needed, or --dry-run");
  if (flags.dry_run && !flags.command.empty() && !flags.traces())
    throw InputError("--dry-run writes nothing for the command to run against");
}

void add_dropped(const std::string& typed, prune::Options& options) {
  const std::vector<std::string> names = split_gpu_list(typed);
  if (names.empty()) throw InputError("expected an architecture, ptx or lto");
  for (const std::string& name : names) {
    if (same_word(name, "ptx") || same_word(name, "lto")) {
      options.dropped_kinds.insert(parse_enum<CodeKind>(name));
    } else if (asks_for_ptx(name)) {
      throw InputError("'{}': give an architecture for its cubins, or ptx for all the PTX", name);
    } else {
      options.dropped_cubins.insert(parse_arch(name).sm);
    }
  }
}

std::unique_ptr<package::Trial> start_trial(const prune::Pruning& pruning, const PruneFlags& flags) {
  if (pruning.image() == nullptr) {
    if (!flags.run_options.empty())
      throw InputError("--run-option is for images, and {} is none", flags.input.string());
    return std::make_unique<package::ProgramTrial>(flags.input, flags.command, flags.traces());
  }
  const provision::Engine engine = provision::find_engine();
  return std::make_unique<package::ContainerTrial>(
      *pruning.image(), flags.command,
      package::ContainerSetup{engine.program, engine.podman, flags.run_options}, pruning.scratch(),
      flags.traces());
}

package::Proof prove(const package::Trial& trial, const fs::path& pruned, const PruneFlags& flags) {
  workload::BenchOptions turns;
  if (flags.processes > 0) turns = {.processes = static_cast<int>(flags.processes), .extra_processes = 0};
  return trial.prove(pruned, turns, flags.max_slowdown);
}

ExitStatus status_of(const package::Proof& proof) {
  return proof.outcome == check::Outcome::within ? exit_ok : exit_check_failed;
}

ExitStatus verify(const PruneFlags& flags) {
  const prune::Pruning original(flags.input, {});
  const package::Proof proof = prove(*start_trial(original, flags), flags.verify, flags);
  print(flags.json ? json_text({{"proof", as_json(proof)}}) : package::program_proof_text(proof));
  return status_of(proof);
}

stubs::Workload recorded_workload(const PruneFlags& flags) {
  std::vector<fs::path> files = flags.records;
  if (fs::exists(flags.record)) files.push_back(flags.record);
  stubs::Workload workload;
  for (const fs::path& file : files) {
    const stubs::Workload recorded = stubs::read_workload(file);
    naming_errors(file.string(), [&] { workload.add(recorded); });
  }
  return workload;
}

void require_traced_gpus(const stubs::Workload& workload, const std::vector<Arch>& targets) {
  const auto traced = workload.loaded_cubins();
  if (targets.empty() || std::ranges::any_of(targets, [&](Arch gpu) { return traced.contains(gpu); })) return;
  throw InputError("the workload ran on {}, which --gpu does not name", traced.begin()->first.name());
}

ExitStatus prune_and_prove(PruneFlags flags) {
  stubs::Workload workload = recorded_workload(flags);
  prune::Pruning pruning(flags.input, flags.dry_run ? fs::path() : flags.out);
  const auto trial = flags.command.empty() ? nullptr : start_trial(pruning, flags);
  if (trial && flags.traces()) workload.add(trial->workload());
  if (!flags.record.empty()) stubs::write_workload(flags.record, workload);
  if (flags.out.empty() && !flags.dry_run) {
    print(flags.json ? json_text({{"record", flags.record.string()}})
                     : package::record_text(flags.record, flags.typed_input, workload));
    return exit_ok;
  }
  if (flags.has_workload()) require_traced_gpus(flags.options.workload.emplace(workload), flags.options.gpus);
  prune::PruneReport report =
      flags.budget ? prune::fit_budget(pruning, flags.typed_input, flags.options, *flags.budget, flags.driver)
                   : pruning.attempt(flags.options);
  if (const auto gpus = prune::beyond_driver(report, flags.driver); !gpus.empty())
    throw InputError("--driver {}: with these cuts it would run on {}", flags.driver.value().text(),
                     package::served_text(gpus));
  const bool writes = !flags.dry_run && !report.choices;
  std::optional<package::Proof> proof;
  if (trial && writes) proof = prove(*trial, pruning.staged(), flags);
  const bool disproved = proof && proof->outcome == check::Outcome::over;
  if (writes && !disproved) report.out = pruning.commit(flags.overwrite);
  if (flags.json) {
    Json json = as_json(report);
    if (proof) json["proof"] = as_json(*proof);
    print(json_text(json));
  } else {
    print(package::prune_text(report, flags.typed_input, proof));
  }
  return report.choices ? exit_check_failed : proof ? status_of(*proof) : exit_ok;
}

}  // namespace

Action declare_prune(Subcommand& command) {
  const auto flags = std::make_shared<PruneFlags>();
  prune::Options& options = flags->options;
  command.value(
      {"input", "INPUT", "A shared library, a program, a wheel, a folder, an environment or an image", true},
      Subcommand::into(flags->input));
  command.value({"-o,--out", "PATH", "Write the pruned copy here, or for a file into this folder"},
                Subcommand::into(flags->out));
  declare_cuts(command, "Keep only the code that these GPUs use, and after 9.0+PTX the PTX for later ones",
               options, flags->overwrite);
  command.value({"--drop", "CODE",
                 "Take out the cubins of an architecture, or all of a kind: sm_70, ptx or lto", false, true},
                [&options](const std::string& typed) { add_dropped(typed, options); });
  command.value({"--optional", "FILE", "This file needs no code for every GPU that is named; * is any text",
                 false, true},
                Subcommand::appended_to(options.optional_files));
  declare_size_budget(command, "Add cuts that lose no GPU, until the output is no larger",
                      [flags](const Budget& budget) { flags->budget = budget; });
  declare_driver(command, "Make no cut that this NVIDIA driver could not load", flags->driver);
  command.flag("-n,--dry-run", flags->dry_run, "Show the savings, and write nothing");
  command.flag("--workload", flags->workload,
               "Put stubs in place of the libraries that the command never calls");
  command.value(
      {"--record", "FILE", "As --workload, and add the command to this record; without --out, only that"},
      Subcommand::into(flags->record));
  command.value(
      {"--from-record", "FILE", "Prune for the workload in this record, which needs no GPU", false, true},
      Subcommand::appended_to(flags->records));
  command.flag(
      "--only-loaded-cubins", options.only_loaded_cubins,
      "Also cut the GPU code that the workload did not load; other work may fail or silently run slower");
  command.value({"--keep", "NAME", "Leave this library or package as it is; * is any text", false, true},
                Subcommand::appended_to(options.kept));
  command.value(
      {"--prefix", "PATH", "Where an environment's copy will be used, for its scripts (default: --out)"},
      [&options](const std::string& typed) { options.prefix = fs::absolute(typed); });
  command.value({"--layers", "gzip|zstd", "Compress an image's new layers so (default: gzip)"},
                Subcommand::into(options.layer_packing));
  command.value({"--base-layers", "N", "Leave an image's lowest N layers whole (default: those of NVIDIA's)"},
                [&options](const std::string& typed) {
                  unsigned count = 0;
                  if (typed != "0") Subcommand::positive_number(count)(typed);
                  options.base_layers = count;
                });
  command.value({"--verify", "PRUNED", "Prune nothing, and run the command against this earlier output"},
                Subcommand::into(flags->verify));
  declare_slowdown(command, "the command's GPU work", flags->max_slowdown);
  command.value({"--processes", "N", "Run the command this often with each copy (default: 3 to 9)"},
                Subcommand::positive_number(flags->processes));
  command.value({"--run-option", "OPTION",
                 "For an image: give this to `docker run`, as in --run-option=--shm-size=1g", false, true},
                Subcommand::appended_to(flags->run_options));
  command.value({"command", "-- COMMAND",
                 "Your own program, to run with the original and with the pruned copy", false, true},
                Subcommand::appended_to(flags->command));
  declare_format(command, flags->json);
  command.examples({"matrix prune app.whl --size-budget pypi --out pruned/",
                    "matrix prune app.whl --gpu A100,H100+PTX --compress zstd --out pruned/",
                    "matrix prune libapp.so --gpu H100 --out pruned/ -- python train.py",
                    "matrix prune .venv --gpu H100 --record workload.json -- .venv/bin/python train.py",
                    "matrix prune image.tar --gpu H100 --from-record workload.json --out small.tar",
                    "matrix prune libapp.so --verify pruned/libapp.so -- python evaluate.py"});
  return [flags, after_dashes = command.words_after_dashes()] {
    if (flags->command.size() > after_dashes)
      throw InputError("unexpected argument '{}'; give one input, and any command after --",
                       flags->command.front());
    std::deque<prune::WorkFolder> fetched;
    const std::vector<fs::path> inputs =
        files_of(flags->input, [&] { return fetched.emplace_back(fs::temp_directory_path()).path(); });
    if (inputs.size() != 1)
      throw InputError("{} stands for {} files; give one", flags->input.string(), inputs.size());
    flags->typed_input = std::exchange(flags->input, inputs.front());
    require_sense(*flags);
    return flags->verify.empty() ? prune_and_prove(*flags) : verify(*flags);
  };
}

}  // namespace matrix::cli
