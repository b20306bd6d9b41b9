// A user with a matrix, a store, and a loopback mirror that holds the fixture library as NVIDIA's site would.
#pragma once

#include "core/formats/json.hpp"
#include "core/system/files.hpp"
#include "testing/background.hpp"
#include "testing/driver.hpp"
#include "testing/errors.hpp"
#include "testing/fixture.hpp"
#include "testing/source_tree.hpp"

namespace matrix::testing {

class WithMirror : public ::testing::Test {
 protected:
  void SetUp() override {
    const auto tree = fixture_tree("9.10.1");
    if (!tree) GTEST_SKIP() << no_fixture;
    fixture = tree->parent_path();
    server.emplace(Command{{"python3", source_file("tests/testing/serve.py"), fixture / "mirror"}});
    wait_until([&] { return !server->lines().empty(); });
    serve_as("ok");
    write_matrix("axes: {cuda: 11.8, cudnn: 9.10.1, link: [dynamic, static]}");
  }

  // The modes are those of serve.py.
  std::string url(const std::string& mode) const { return server->lines().front() + "/" + mode; }
  void serve_as(const std::string& mode) { environment["MATRIX_NVIDIA_MIRROR"] = url(mode); }

  void write_matrix(const std::string& text,
                    const std::string& sources = "{cuda: nvidia, cudnn: nvidia}") const {
    write_file(folder / "m.yaml", text + "\nsources: " + sources + "\n");
  }

  Command command(const std::string& verb, const std::vector<std::string>& more = {}) const {
    Command command{
        {matrix_path().parent_path() / "matrix", verb, "m.yaml", "--accept-nvidia-license", "--json"},
        environment,
        folder.path(),
        600};
    command.environment["MATRIX_CACHE"] = store;
    if (verb == "run") command.arguments.insert(command.arguments.end(), {"--out", "out", "--no-bench"});
    command.arguments.insert(command.arguments.end(), more.begin(), more.end());
    return command;
  }
  ProcessResult matrix(const std::string& verb, const std::vector<std::string>& more = {}) const {
    return run_process(command(verb, more));
  }

  static Json cells_of(const ProcessResult& result) {
    return parse_json(result.output, result.errors)["cells"];
  }
  static std::string first_reason(const ProcessResult& result) {
    return cells_of(result)[0]["reason"].dump();
  }

  // Folders of the store that a later run must not trust.
  std::vector<fs::path> unfinished_entries() const {
    std::vector<fs::path> found;
    for (const auto& kind : list_folder(store)) {
      if (!fs::is_directory(kind) || kind.filename() == "catalog" ||
          kind.filename().string().starts_with('.'))
        continue;
      for (const auto& entry : list_folder(kind)) {
        if (!fs::exists(entry / ".entry.json")) found.push_back(entry);
      }
    }
    return found;
  }

  TemporaryFolder folder;
  fs::path store = folder / "the störe";
  fs::path fixture;
  std::optional<Background> server;
  std::map<std::string, std::string> environment = {{"no_proxy", "127.0.0.1"}};
};

}  // namespace matrix::testing
