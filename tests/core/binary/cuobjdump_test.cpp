// Holds the reader against NVIDIA's own, on NVIDIA's own files.
#include "core/binary/inventory.hpp"
#include "core/system/files.hpp"
#include "core/system/process.hpp"
#include "core/text/strings.hpp"
#include "testing/errors.hpp"

namespace matrix::testing {

using namespace binary;

namespace {

// How often each "sm_80 symbol" occurs.
using KernelCounts = std::map<std::string, int>;

fs::path cuda_libraries() {
  const fs::path home = environment_variable("CUDA_HOME").value_or("/usr/local/cuda");
  return fs::exists(home / "lib64") ? home / "lib64" : home / "lib";
}

// Those that MATRIX_REAL_LIBRARIES names, with colons between them, or else a few of the installed toolkit.
std::vector<fs::path> real_libraries() {
  const auto named = split(environment_variable("MATRIX_REAL_LIBRARIES").value_or(""), ':');
  if (!named.empty()) return {named.begin(), named.end()};
  std::vector<fs::path> files = list_folder(cuda_libraries());
  std::erase_if(files, [](const fs::path& file) {
    const auto is = [&](const char* pattern) { return matches_glob(pattern, file.filename()); };
    return fs::is_symlink(file) ||
           !(is("libcublas.so*") || is("libcudnn_engines_*.so*") || is("libcudadevrt.a"));
  });
  return files;
}

// Without -all, it leaves out the __nv_relfatbin of a file that has .nv_fatbin too.
KernelCounts kernels_by_cuobjdump(const fs::path& file) {
  KernelCounts counts;
  std::string sm;
  const ProcessResult result = run_process(
      {.arguments = {"cuobjdump", "-all", "-symbols", file}, .on_line = [&](std::string_view line) {
         if (line.starts_with("arch = ")) sm = trim(line.substr(7));
         if (!line.starts_with("STT_FUNC")) return;
         // A fifth word, "U", marks a kernel that is defined elsewhere.
         if (const auto words = split(trim(line), ' '); words.size() == 4 && words[2] == "STO_ENTRY")
           ++counts[sm + " " + words[3]];
       }});
  EXPECT_TRUE(result.ok() || contains(result.errors, "does not contain device code")) << result.errors;
  return counts;
}

// cuobjdump looks only in nvcc's sections.
KernelCounts kernels_in_nvcc_sections(const Inventory& inventory) {
  KernelCounts counts;
  inventory.for_each_image([&](const ObjectInventory& /*object*/, const CodeImage& image) {
    EXPECT_EQ(image.error, "");
    if (image.kind != CodeKind::sass || (image.section != ".nv_fatbin" && image.section != "__nv_relfatbin"))
      return;
    for (const auto& kernel : image.kernels) ++counts[image.sm_name() + " " + kernel.symbol()];
  });
  return counts;
}

// All that was read, in a form that is quick to compare.
std::vector<size_t> digest_of(const Inventory& inventory) {
  std::vector<size_t> hashes;
  inventory.for_each_image([&](const ObjectInventory& /*object*/, const CodeImage& image) {
    for (const auto& kernel : image.kernels)
      hashes.push_back(std::hash<std::string>()(kernel.symbol()) + kernel.code_bytes);
    hashes.push_back(image.error.size());
  });
  return hashes;
}

TEST(RealLibraries, HoldTheKernelsThatCuobjdumpLists) {
  const std::vector<fs::path> files = real_libraries();
  if (!find_program("cuobjdump")) GTEST_SKIP() << "cuobjdump is not on the PATH";
  if (files.empty()) GTEST_SKIP() << "no CUDA libraries: set MATRIX_REAL_LIBRARIES or CUDA_HOME";
  size_t compared = 0;
  for (const auto& file : files) {
    SCOPED_TRACE(file);
    const Inventory inventory = read_inventory(file);
    const KernelCounts ours = kernels_in_nvcc_sections(inventory);
    const KernelCounts theirs = kernels_by_cuobjdump(file);
    std::vector<std::pair<std::string, int>> differences;
    std::ranges::set_symmetric_difference(ours, theirs, std::back_inserter(differences));
    EXPECT_THAT(differences, IsEmpty());
    EXPECT_EQ(digest_of(inventory), digest_of(read_inventory(file, Depth::thorough)));
    fmt::print("{}: {} pairs of SM and name\n", file.filename().string(), theirs.size());
    compared += theirs.size();
  }
  EXPECT_GT(compared, 0);
}

TEST(RealLibraries, Cudnn919HoldsKernelsWhereCuobjdumpDoesNotLook) {
  constexpr uint64_t size_on_pypi = 245'391'920;
  for (const auto& file : real_libraries()) {
    if (!contains(file.string(), "engines_precompiled") || fs::file_size(file) != size_on_pypi) continue;
    std::map<std::string, size_t> by_section;
    read_inventory(file).for_each_image([&](const ObjectInventory& /*object*/, const CodeImage& image) {
      if (image.kind == CodeKind::sass) by_section[image.section] += image.kernels.size();
    });
    EXPECT_EQ(by_section, (std::map<std::string, size_t>{{".nv_fatbin", 54'860}, {".cask_resource", 1'476}}));
    return;
  }
  GTEST_SKIP() << "needs libcudnn_engines_precompiled.so.9 of nvidia-cudnn-cu13 9.19";
}

}  // namespace
}  // namespace matrix::testing
