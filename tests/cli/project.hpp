// Runs a matrix over a small project, on the host.
#pragma once

#include <gmock/gmock.h>

#include "core/results/results.hpp"
#include "core/system/files.hpp"
#include "testing/driver.hpp"

namespace matrix::testing {

class Project : public ::testing::Test {
 protected:
  // The report goes into the source folder, as it would for a user who stands there.
  ProcessResult run(const std::string& matrix, std::vector<std::string> flags = {}) {
    write_file(source / "matrix.yaml", matrix);
    flags.insert(flags.begin(),
                 {"run", source / "matrix.yaml", "--backend", "host", "--out", source / "report"});
    ProcessResult ran = run_matrix(flags, shell);
    if (fs::exists(source / "report/results.json")) cells = read_results(source / "report").cells;
    return ran;
  }

  // Links app.cpp with the stand-in toolkit in each cell, and gives the time that it prints there.
  std::vector<double> answers_of_app(const std::string& axes) {
    const ProcessResult ran = run(axes + R"(
sources: {cuda: ../cuda}
project:
  source: .
  build: $CXX $LDFLAGS app.cpp "-Wl,@$MATRIX_LIBS_FILE" -o app
  artifacts: app
  benchmark: {gpu: no, command: ./app}
)");
    EXPECT_EQ(ran.status, 0) << ran.errors;
    std::vector<double> answers;
    for (const CellResult& cell : cells) answers.push_back(cell.timings.at(0).cases.at(0).median_us.value());
    return answers;
  }

  uint64_t bytes(size_t cell) const { return cells.at(cell).size.value().shipped_bytes; }

  TemporaryFolder folder;
  fs::path source = folder / "my project";
  std::map<std::string, std::string> shell = {{"MATRIX_CACHE", folder / "store"},
                                              {"CXXFLAGS", "--the-shells-own"}};
  std::vector<CellResult> cells;
};

// A stand-in, whose archives answer 2 where its shared libraries answer 1. Only those hold `device_code`.
inline void make_cublas(const fs::path& cuda, const std::string& device_code = "") {
  write_file(cuda / "include/cuda_runtime_api.h", "#define CUDART_VERSION 11080\n");
  write_file(cuda / "bin/nvprune", "");
  write_file(cuda / "lib/libcudart_static.a", "!<arch>\n");
  output_of({{"sh", "-ec", R"(for name in cublas cublasLt; do
      echo "int ${name}Answer(void) { return ANSWER; }" >a.c
      echo "lib$name.so.11 { global: cublas*; local: *; };" >a.map
      gcc -DANSWER=1 -shared a.c -Wl,--version-script=a.map,-soname,lib$name.so.11 -o lib$name.so.11 \
        -Wl,--whole-archive ${CODE:+"$CODE"} -Wl,--no-whole-archive
      gcc -DANSWER=2 -fPIC -c a.c && ar rc lib${name}_static.a a.o
    done)"},
             {{"CODE", device_code}},
             cuda / "lib"});
}

}  // namespace matrix::testing
