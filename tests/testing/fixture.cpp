#include "testing/fixture.hpp"

#include "core/system/error.hpp"
#include "core/system/files.hpp"
#include "core/system/process.hpp"
#include "core/text/strings.hpp"

#ifndef MATRIX_FIXTURE_DIR
#define MATRIX_FIXTURE_DIR ""
#define MATRIX_FIXTURE_CUDART ""
#endif

namespace matrix::testing {
namespace {

std::vector<fs::path> libraries_named(const fs::path& tree, const std::string& pattern) {
  auto files = list_folder(tree / "lib");
  std::erase_if(files, [&](const fs::path& file) {
    return fs::is_symlink(file) || !matches_glob(pattern, file.filename());
  });
  return files;
}

}  // namespace

std::optional<fs::path> fixture_tree(const std::string& version) {
  const fs::path root = MATRIX_FIXTURE_DIR;
  if (root.empty()) return std::nullopt;
  if (!fs::exists(root / version / "lib/libcudnn.so"))
    throw EnvironmentError("build the target 'fixture' first");
  return root / version;
}

std::vector<fs::path> fixture_archives(const fs::path& tree) {
  return libraries_named(tree, "*.a");
}

std::vector<fs::path> fixture_shared_libraries(const fs::path& tree) {
  return libraries_named(tree, "*.so.*");
}

void link_with_fixture(const fs::path& output, const std::vector<std::string>& inputs) {
  std::vector<std::string> arguments = {
      "g++", "-shared", "-o", output, "-Wl,-z,defs,-u,cudnnCreate,-u,cudnnConvolutionForward,--start-group"};
  arguments.insert(arguments.end(), inputs.begin(), inputs.end());
  arguments.insert(arguments.end(), {"-Wl,--end-group", MATRIX_FIXTURE_CUDART, "-ldl", "-lrt", "-lpthread"});
  output_of({.arguments = arguments});
}

}  // namespace matrix::testing
