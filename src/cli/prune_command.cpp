#include "cli/commands.hpp"
#include "cli/common_flags.hpp"
#include "cli/output_flags.hpp"
#include "core/formats/json.hpp"
#include "package/limits/package_limits.hpp"
#include "package/proof/trial.hpp"
#include "package/prune/prune.hpp"
#include "package/text/prune_text.hpp"

namespace matrix::cli {
namespace {

struct PruneFlags {
  fs::path input;
  fs::path out;
  fs::path verify;
  prune::Options options;
  std::vector<std::string> command;
  // 0 leaves it to how well the runs agree.
  unsigned processes = 0;
  double max_slowdown = 0.05;
  bool workload = false;
  bool dry_run = false;
  bool json = false;
};

void require_sense(const PruneFlags& flags) {
  const prune::Options& options = flags.options;
  const bool changes = !options.gpus.empty() || options.compress || options.strip_debug;
  if (flags.processes > 0 && flags.processes < check::fewest_processes)
    throw InputError("--processes: it takes {} to tell a slowdown from noise", check::fewest_processes);
  if (flags.command.empty() && (flags.workload || !flags.verify.empty()))
    throw InputError("{} needs a command, after --", flags.workload ? "--workload" : "--verify");
  if (!flags.verify.empty()) {
    if (changes || flags.workload || flags.dry_run || options.modify_nvidia_libraries || !flags.out.empty())
      throw InputError("--verify prunes nothing, so it takes none of the flags that say how");
    if (!fs::exists(flags.verify) || fs::is_directory(flags.verify) != fs::is_directory(flags.input) ||
        (flags.verify.extension() == ".whl") != (flags.input.extension() == ".whl"))
      throw InputError("--verify: {} is missing, or not of the input's kind", flags.verify.string());
    return;
  }
  if (flags.workload && options.gpus.empty()) throw InputError("--workload needs --gpu");
  if (!changes) throw InputError("say what to take out: --gpu, --compress zstd or --strip-debug");
  if (flags.out.empty() && !flags.dry_run) throw InputError("--out is needed, or --dry-run");
  if (flags.dry_run && !flags.command.empty() && !flags.workload)
    throw InputError("--dry-run writes nothing for the command to run against");
}

ExitStatus prune_and_prove(PruneFlags flags) {
  require_sense(flags);
  const fs::path out = flags.out.empty() ? flags.out : prune::output_path(flags.input, flags.out);
  std::optional<package::ProgramTrial> trial;
  if (!flags.command.empty()) trial.emplace(flags.input, flags.command);
  if (flags.workload) flags.options.workload = trial.value().workload(flags.options.gpus);
  Json json = Json::object();
  if (flags.verify.empty()) {
    const prune::PruneReport report =
        prune::prune(flags.input, flags.dry_run ? fs::path() : out, flags.options,
                     trial ? trial->wheels() : prune::UnpackedWheels());
    json = as_json(report);
    if (!flags.json) print(package::prune_text(report));
  }
  bool passed = true;
  if (trial && !flags.dry_run) {
    workload::BenchOptions turns;
    if (flags.processes > 0) turns = {.processes = static_cast<int>(flags.processes), .extra_processes = 0};
    const package::Proof proof =
        trial->prove(flags.verify.empty() ? out : flags.verify, turns, flags.max_slowdown);
    json["proof"] = as_json(proof);
    if (!flags.json) print((flags.verify.empty() ? "\n" : "") + package::program_proof_text(proof));
    passed = proof.outcome == check::Outcome::within;
  }
  if (flags.json) print(json_text(json));
  return passed ? exit_ok : exit_check_failed;
}

}  // namespace

Action declare_prune(Subcommand& command) {
  const auto flags = std::make_shared<PruneFlags>();
  prune::Options& options = flags->options;
  command.value({"input", "INPUT", "A shared library, a program, a wheel or a folder", true},
                Subcommand::into(flags->input));
  declare_gpus(command, "Keep only the code that these GPUs use",
               [&options](Arch gpu) { package::add_gpu(gpu, options.gpus); });
  command.value({"-o,--out", "PATH", "Write the pruned copy here, or for a file into this folder"},
                Subcommand::into(flags->out));
  command.value({"--compress", "zstd", "Compress the GPU code that stays; older drivers cannot load that"},
                [&options](const std::string& typed) {
                  if (!same_word(typed, "zstd")) throw InputError("expected zstd, found '{}'", typed);
                  options.compress = true;
                });
  command.flag("--strip-debug", options.strip_debug, "Drop the host code's debug sections");
  command.flag("-n,--dry-run", flags->dry_run, "Show the savings, and write nothing");
  command.flag(
      "--modify-nvidia-libraries", options.modify_nvidia_libraries,
      fmt::format("Prune NVIDIA's libraries too, if NVIDIA permits you. {}", prune::licence_restriction));
  command.flag(
      "--workload", flags->workload,
      "Keep only the GPU code and libraries that the command loads; other work may fail or run slower");
  command.value({"--verify", "PRUNED", "Prune nothing, and run the command against this earlier output"},
                Subcommand::into(flags->verify));
  declare_slowdown(command, "the command's GPU work", flags->max_slowdown);
  command.value({"--processes", "N", "Run the command this often with each copy (default: 3 to 9)"},
                Subcommand::positive_number(flags->processes));
  command.value({"command", "-- COMMAND",
                 "Your own program, to run with the original and with the pruned copy", false, true},
                Subcommand::appended_to(flags->command));
  declare_format(command, flags->json);
  command.examples({"matrix prune app.whl --gpu A100,H100 --compress zstd --out pruned/",
                    "matrix prune libapp.so --gpu H100 --out pruned/ -- python train.py",
                    "matrix prune libapp.so --verify pruned/libapp.so -- python evaluate.py"});
  return [flags, after_dashes = command.words_after_dashes()] {
    if (flags->command.size() > after_dashes)
      throw InputError("unexpected argument '{}'; give one input, and any command after --",
                       flags->command.front());
    return prune_and_prove(*flags);
  };
}

}  // namespace matrix::cli
