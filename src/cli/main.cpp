#include <spdlog/spdlog.h>

#include "cli/commands.hpp"
#include "core/system/interrupt.hpp"
#include "core/system/progress.hpp"

int main(int argc, char** argv) {
  using namespace matrix;
  using namespace matrix::cli;
  const std::vector<CommandGroup> groups = {
      {"Check a package",
       {{"inspect", "Show a wheel's, library's or image's size, GPUs and packaging faults", declare_inspect},
        {"diff", "Show what a package lost since the last release; exit with 1 on a loss", declare_diff}}},
      {"Make it smaller",
       {{"prune", "Cut a wheel, library, environment or image down to the code that your GPUs use",
         declare_prune},
        {"split", "Make a wheel for each generation of GPUs out of one wheel", declare_split},
        {"search", "Find the smallest build that runs your workload nearly as fast", declare_search},
        {"minimize", "Restore the kernels that a static link lost, for the fewest bytes", declare_minimize}}},
      {"Compare builds in a matrix",
       {{"run", "Build each combination, measure it, time it and write the report", declare_run},
        {"init", "Write matrix.yaml for the project in this folder, or one to start from", declare_init},
        {"plan", "Show what a run would build and download", declare_plan},
        {"report", "Report on a run under other limits or in another format; merge runs", declare_report}}},
      {"Time your own workload",
       {{"bisect", "Find the first release that makes a program or a suite slower, wrong or fail",
         declare_bisect},
        {"capture", "Run a program, and write its cuDNN and cuBLAS calls as a suite to time",
         declare_capture},
        {"import-log", "Write a suite from a cuDNN or cuBLAS log", declare_import_log},
        {"compare-logs", "Show how two programs' cuDNN calls differ, and what each difference costs",
         declare_compare_logs}}},
      {"Run in CI",
       {{"compare", "Compare a run with an earlier one; exit with 1 if it got worse", declare_compare},
        {"history", "Show size, lost kernels and speed over time, and when each changed", declare_history},
        {"bundle", "Build a matrix, and pack it for machines that have a GPU and no compiler",
         declare_bundle},
        {"bench", "Time a bundle on this machine's GPUs", declare_bench}}},
      {"Set up",
       {{"doctor", "Check containers, GPUs, disk and registries, and say how to fix each", declare_doctor},
        {"versions", "List the CUDA and cuDNN versions that can be fetched", declare_versions},
        {"fetch", "Download what a matrix needs, so that it can run offline", declare_fetch},
        {"gc", "Remove old downloads and builds", declare_gc}}},
  };
  start_logging(Verbosity::normal);
  handle_interrupts();
  try {
    return run_command_line(argc, argv, groups);
  } catch (const Interrupted&) {
    spdlog::error("interrupted");
    return exit_interrupted;
  } catch (const InputError& error) {
    spdlog::error("{}", error.what());
    return exit_bad_input;
  } catch (const std::exception& error) {
    spdlog::error("{}", error.what());
    return exit_environment_failed;
  }
}
