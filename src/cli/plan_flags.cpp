#include "cli/plan_flags.hpp"

#include <unistd.h>

namespace matrix::cli {

void declare_network_flags(Subcommand& command, provision::NetworkOptions& options) {
  command.flag("--offline", options.offline, "Use only what is downloaded already");
  command.flag("--refresh", options.refresh, "Ask the registries again, however recently they answered");
  command.flag("--accept-nvidia-license", options.accept_nvidia_license,
               "Accept NVIDIA's CUDA and cuDNN terms, and use its own archives too");
}

void declare_plan_flags(Subcommand& command, pipeline::PlanOptions& options) {
  options.matrix = plan::default_matrix_file;
  command.value(
      {"matrix", "MATRIX", "A YAML file (default: matrix.yaml), or a built-in matrix such as cuda11"},
      Subcommand::into(options.matrix));
  command.value({"--only", "AXIS=VALUE", "Keep only the cells with this value: cuda=12.8", false, true},
                Subcommand::appended_to(options.only));
  command.value(
      {"--source", "NAME[:VERSION]=WHERE", "Take cuda or cudnn from a registry, path or URL", false, true},
      Subcommand::appended_to(options.sources));
  command.value(
      {"--backend", "BACKEND", "Where to build: auto (default), docker or host"},
      [&options](const std::string& typed) { options.backend = parse_enum<plan::BackendChoice>(typed); });
  command.value({"--image", "IMAGE", "Compile and link in this image"}, Subcommand::into(options.image));
  command.value({"--lock", "FILE", "Use the versions that this file pins, and add those that it lacks"},
                Subcommand::into(options.provision.lock_file));
  declare_network_flags(command, options.provision.network);
}

fs::path writable_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error || access(folder.c_str(), W_OK) != 0)
    throw InputError("--out: {} is not a folder that you can write", folder.string());
  return folder;
}

}  // namespace matrix::cli
