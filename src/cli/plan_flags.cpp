#include "cli/plan_flags.hpp"

#include <unistd.h>

namespace matrix::cli {

void declare_network_flags(Subcommand& command, provision::NetworkOptions& options) {
  command.flag("--offline", options.offline, "Use only what is downloaded already");
  command.flag("--refresh", options.refresh, "Ask the registries again, however recently they answered");
  command.flag("--accept-nvidia-license", options.accept_nvidia_license,
               "Accept NVIDIA's CUDA and cuDNN terms, and use its own archives too");
}

void declare_program_flags(Subcommand& command, plan::TypedMatrix& typed) {
  command.value({"--requirement", "SPEC",
                 "Give each cell an environment with this pip requirement: 'torch==$torch'", false, true},
                Subcommand::appended_to(typed.requirements));
  command.value({"--from", "TEXT", "Time the program from when it prints this"},
                Subcommand::into(typed.window.from));
  command.value({"--until", "TEXT", "End the program when it prints this"},
                Subcommand::into(typed.window.until));
}

void declare_plan_flags(Subcommand& command, pipeline::PlanOptions& options) {
  // The parser would take the command's first word for the matrix, so both are told apart here.
  const auto words = std::make_shared<std::vector<std::string>>();
  const auto add_word = [&options, words,
                         after_dashes = command.words_after_dashes()](const std::string& word) {
    words->push_back(word);
    if (word.empty() && words->size() == 1) throw InputError("an empty argument names no file");
    if (words->size() > after_dashes + 1)
      throw InputError("unexpected argument '{}'; a command of your own goes after --", words->at(1));
    options.matrix = words->size() > after_dashes ? words->front() : "";
    options.typed.command = {words->begin() + (options.matrix.empty() ? 0 : 1), words->end()};
  };
  command.value(
      {"matrix", "MATRIX", "A YAML file (default: matrix.yaml), or a built-in matrix such as cuda11"},
      add_word);
  command.value({"command", "-- COMMAND", "Your own program, which each cell runs in place of the payload",
                 false, true},
                add_word);
  command.value(
      {"--axis", "NAME=V1,V2", "An axis and its values. With no MATRIX, no file is read", false, true},
      Subcommand::appended_to(options.typed.axes));
  declare_program_flags(command, options.typed);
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
