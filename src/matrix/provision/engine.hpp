// The container engine's command line: Docker's, or Podman's.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/system/process.hpp"
#include "matrix/plan/source_spec.hpp"

namespace matrix::provision {

struct Engine {
  std::string program;
  std::string version;
  bool podman = false;
  // Root in its containers is the calling user.
  bool rootless = false;
  // Whether it has a registry for names such as nvidia/cuda. Debian's Podman has none.
  bool has_default_registry = true;

  ProcessResult run(std::vector<std::string> arguments) const;
  // The standard output of a command that must succeed, trimmed.
  std::string output(std::vector<std::string> arguments) const;
  // "sha256:…"; nothing if the engine does not have the image.
  std::optional<std::string> image_id(const std::string& image) const;
  // The id, after a pull if needed. Throws Unavailable if the image is not available.
  std::string obtain_image(const std::string& image, bool offline) const;
  // Also after Ctrl-C.
  void remove_container(const std::string& name) const;
};

// What an engine's failed command printed, on one line.
std::string engine_error(const ProcessResult& result);

// $MATRIX_ENGINE, else docker, else podman. Throws Unavailable, with the cause, if none answers.
Engine find_engine();

// Unique on this machine, so that a container can be removed by it.
std::string new_container_name();

}  // namespace matrix::provision
