#include "matrix/provision/engine.hpp"

#include <atomic>
#include <random>

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include "core/formats/json.hpp"
#include "core/system/files.hpp"

namespace matrix::provision {
namespace {

// As both engines decide it: only a first part with a dot or a port, or "localhost", is a registry.
bool names_registry(const std::string& image) {
  const size_t slash = image.find('/');
  return slash != std::string::npos && (image.find_first_of(".:") < slash || image.starts_with("localhost/"));
}

Engine ask_engine(const std::string& program) {
  const auto result =
      run_process({.arguments = {program, "info", "--format", "{{json .}}"}, .timeout_seconds = 30});
  const Json info = json_or_null(result.output);
  const auto text_at = [&](const char* path) {
    const Json::json_pointer pointer(path);
    return info.is_object() && info.contains(pointer)
               ? replace_all(trim(json_text(info[pointer], -1)), "\"", "")
               : "";
  };
  const bool podman = !text_at("/host/buildahVersion").empty();
  Engine engine{
      program, text_at(podman ? "/version/Version" : "/ServerVersion"), podman,
      text_at("/host/security/rootless") == "true" || contains(text_at("/SecurityOptions"), "rootless"),
      !podman || !text_at("/registries/search/0").empty()};
  if (result.ok() && !engine.version.empty()) return engine;
  const std::string cause = text_at("/ServerErrors/0");
  throw plan::Unavailable("{} does not answer: {}", program, cause.empty() ? engine_error(result) : cause);
}

}  // namespace

std::string engine_error(const ProcessResult& result) {
  std::vector<std::string> lines = split(last_lines(trim(result.errors), 4), '\n');
  std::erase_if(lines, [](const std::string& line) { return contains(line, " --help'"); });
  return lines.empty() ? "it " + result.ending() : fmt::to_string(fmt::join(lines, "; "));
}

ProcessResult Engine::run(std::vector<std::string> arguments) const {
  arguments.insert(arguments.begin(), program);
  return run_process({arguments});
}

std::string Engine::output(std::vector<std::string> arguments) const {
  arguments.insert(arguments.begin(), program);
  return std::string(trim(output_of({arguments})));
}

std::optional<std::string> Engine::image_id(const std::string& image) const {
  const auto result = run({"image", "inspect", "--format", "{{.Id}}", "--", image});
  if (!result.ok()) return std::nullopt;
  return "sha256:" + replace_all(trim(result.output), "sha256:", "");
}

std::string Engine::obtain_image(const std::string& image, bool offline) const {
  if (const auto id = image_id(image)) return *id;
  if (offline)
    throw plan::Unavailable("the image {} is not on this machine; run 'matrix fetch' without --offline",
                            image);
  spdlog::info("pulling {}", image);
  auto pull = run({"pull", "--quiet", "--", image});
  // The name as typed comes first, since Podman may have an alias for it.
  if (!pull.ok() && !has_default_registry && !names_registry(image))
    pull = run({"pull", "--quiet", "--", "docker.io/" + image});
  if (const auto id = pull.ok() ? image_id(image) : std::nullopt) return *id;
  const std::string cause = engine_error(pull);
  if (!contains(cause, "manifest unknown") && !contains(cause, "not found"))
    throw plan::Unavailable("the image {} cannot be pulled: {}", image, cause);
  throw plan::Unavailable(
      "the registry has no image {}{}", image,
      contains(image, "nvidia/cuda")
          ? ": NVIDIA deletes old tags. Tags say -cudnn8- up to CUDA 12.2, -cudnn9- for 12.3.2, and "
            "-cudnn- after it, and only -devel- images have headers"
          : "; its tag may have been deleted");
}

void Engine::remove_container(const std::string& name) const {
  run_process(
      {.arguments = {program, "rm", "--force", name}, .timeout_seconds = 20, .uninterruptible = true});
}

Engine find_engine() {
  const auto named = environment_variable("MATRIX_ENGINE");
  std::string cause;
  for (const auto& program : named ? std::vector{*named} : std::vector<std::string>{"docker", "podman"}) {
    try {
      if (find_program(program)) return ask_engine(program);
    } catch (const plan::Unavailable& error) {
      if (cause.empty()) cause = error.what();
    }
  }
  if (cause.empty()) cause = named ? *named + " is not installed" : "neither docker nor podman is installed";
  throw plan::Unavailable("{}", cause);
}

std::string new_container_name() {
  static const unsigned salt = std::random_device()();
  static std::atomic<unsigned> serial;
  return fmt::format("matrix-{}-{:08x}-{}", getpid(), salt, serial++);
}

}  // namespace matrix::provision
