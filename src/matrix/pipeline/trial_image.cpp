#include "matrix/pipeline/trial_image.hpp"

#include <set>

#include <spdlog/spdlog.h>

#include "core/system/files.hpp"

namespace matrix::pipeline {

TrialImage::TrialImage(provision::Engine engine) : engine_(std::move(engine)) {
  // NVIDIA's toolkit adds nvidia-smi to a container, but not the C library that it needs.
  Command ldd{{"ldd", "/bin/sh"}};
  if (const auto program = find_program("nvidia-smi")) ldd.arguments.push_back(*program);
  std::set<std::string> files = {"/bin/sh"};
  for (const std::string& line : split(run_process(ldd).output, '\n')) {
    // A library's line is "\tNAME => PATH (ADDRESS)", and the loader's is "\tPATH (ADDRESS)".
    const size_t start = line.find('/');
    const size_t end = line.rfind(" (0x");
    if (start < end && end != std::string::npos) files.insert(line.substr(start, end - start));
  }
  const TemporaryFolder folder;
  Command tar{{"tar", "--create", "--dereference", "--hard-dereference", "--owner=0", "--group=0", "--file",
               folder / "image.tar"}};
  tar.arguments.insert(tar.arguments.end(), files.begin(), files.end());
  output_of(tar);
  engine_.output({"import", folder / "image.tar", name_});
}

TrialImage::~TrialImage() {
  try {
    output_of({.arguments = {engine_.program, "rmi", name_}, .timeout_seconds = 20, .uninterruptible = true});
  } catch (const std::exception& error) {
    spdlog::warn("the image {} was not removed: {}", name_, error.what());
  }
}

}  // namespace matrix::pipeline
