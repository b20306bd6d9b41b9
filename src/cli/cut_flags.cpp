#include "cli/cut_flags.hpp"

#include "cli/common_flags.hpp"
#include "package/prune/ownership.hpp"

namespace matrix::cli {

void declare_cuts(Subcommand& command, const std::string& gpu_help, prune::Options& options,
                  bool& overwrite) {
  declare_gpu_names(command, gpu_help, [&options](const std::string& typed) { options.add_gpu(typed); });
  command.value({"--compress", "zstd", "Compress the GPU code that stays; older drivers cannot load that"},
                [&options](const std::string& typed) {
                  if (!same_word(typed, "zstd")) throw InputError("expected zstd, found '{}'", typed);
                  options.compress = true;
                });
  command.flag("--strip-debug", options.strip_debug, "Drop the host code's debug sections");
  command.flag(
      "--strip", [&options] { options.strip_debug = options.strip_symbols = true; },
      "Drop its symbol tables too; backtraces then name only exported functions");
  command.value(
      {"--leave-out", "FILE", "Leave out this file of a wheel, folder or image; * is any text", false, true},
      Subcommand::appended_to(options.left_out));
  command.flag(
      "--modify-nvidia-libraries", options.modify_nvidia_libraries,
      fmt::format("Prune NVIDIA's libraries too, if NVIDIA permits you. {}", prune::licence_restriction));
  command.flag("--overwrite", overwrite, "Replace an output that has code for other GPUs");
}

}  // namespace matrix::cli
