#include "link/coverage/coverage.hpp"

#include <dlfcn.h>

#include "core/system/files.hpp"
#include "core/system/process.hpp"
#include "link/coverage/architectures.hpp"
#include "link/minimal/minimal.hpp"
#include "testing/errors.hpp"
#include "testing/fixture.hpp"

namespace matrix::testing {

using namespace link;

namespace {

using ::testing::Pair;
using ::testing::UnorderedElementsAre;

// present, lost, unused, never in the archive, pruned, JIT only.
using Fates = std::array<uint64_t, 6>;

Fates counts_of(const LibraryMeasure& measure, const std::string& sm) {
  const KernelCounts& counts = measure.coverage.by_sm.at(sm);
  EXPECT_EQ(counts.reference, counts.present + counts.lost + counts.unused + counts.never_in_archive +
                                  counts.pruned + counts.jit_only);
  return {counts.present,          counts.lost,   counts.unused,
          counts.never_in_archive, counts.pruned, counts.jit_only};
}

std::vector<std::string> names_of(const std::vector<ChosenMember>& members) {
  std::vector<std::string> names;
  for (const auto& member : members) names.push_back(member.name);
  return names;
}

// Loads the payload, and asks the fixture's own table.
std::vector<std::string> registered_kernels(const fs::path& payload) {
  void* const handle = dlopen(payload.c_str(), RTLD_NOW);
  if (handle == nullptr) throw EnvironmentError("{}", dlerror());
  const auto has_kernel = reinterpret_cast<int (*)(const char*)>(dlsym(handle, "fixture_has_kernel"));
  std::vector<std::string> names = {"dgrad", "fprop_128x128", "fprop_128x64", "fprop_256x64", "wgrad"};
  std::erase_if(names, [&](const std::string& name) { return has_kernel(name.c_str()) == 0; });
  return names;
}

class FixtureCell : public ::testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    const auto tree = fixture_tree(GetParam());
    if (!tree) GTEST_SKIP() << no_fixture;
    library = {
        .name = "cudnn", .references = fixture_shared_libraries(*tree), .archives = fixture_archives(*tree)};
    cell = {.shipped = {{.name = "payload.so", .library = "payload"}}, .library_folder = folder.path()};
  }

  LibraryMeasure link(LinkMode mode, std::vector<std::string> inputs = {},
                      const std::vector<Arch>& gpus = {}) {
    library.mode = mode;
    if (mode == LinkMode::minimal) {
      for (const auto& object : extract_members(minimal_members(library, gpus), folder / "members")) {
        inputs.push_back(object);
      }
    }
    if (mode == LinkMode::whole_archive) inputs.emplace_back("-Wl,--whole-archive");
    inputs.insert(inputs.end(), library.archives.begin(), library.archives.end());
    inputs.emplace_back("-Wl,--no-whole-archive");
    link_with_fixture(cell.payload(), inputs);
    return measure_library(library, cell, gpus);
  }

  TemporaryFolder folder;
  LinkedLibrary library;
  BuiltCell cell;
};

INSTANTIATE_TEST_SUITE_P(Layouts, FixtureCell, ::testing::Values("8.0.5", "9.10.1"));

TEST_P(FixtureCell, StaticLosesWhatOrphansHoldOrRegister) {
  const LibraryMeasure measure = link(LinkMode::plain_static);
  EXPECT_EQ(counts_of(measure, "sm_75"), (Fates{1, 4, 1, 1, 0, 1}));
  EXPECT_EQ(counts_of(measure, "sm_90"), (Fates{1, 3, 1, 1, 0, 1}));
  EXPECT_EQ(measure.coverage.note, "");
  EXPECT_THAT(registered_kernels(cell.payload()), IsEmpty());

  const Coverage coverage = combine({measure});
  EXPECT_EQ(coverage.lost, 10);
  EXPECT_THAT(coverage.lost_by_sm, ElementsAre(Pair("sm_75", 4), Pair("sm_80", 3), Pair("sm_90", 3)));
  std::map<std::string, std::vector<std::string>> lost_on_sm_80;
  for (const auto& lost : coverage.lost_kernels) {
    if (lost.sm == "sm_80") lost_on_sm_80[lost.member] = lost.names_by_family.begin()->second;
  }
  EXPECT_THAT(lost_on_sm_80,
              ElementsAre(Pair("dgrad.cu.o", ElementsAre("fixture::dgrad_engine(float*)")),
                          Pair("fprop_ampere.cu.o", ElementsAre(HasSubstr("s16816fprop_128x64"))),
                          Pair("wgrad_registration.cpp.o", ElementsAre("fixture::wgrad_engine(float*)"))));
}

TEST_P(FixtureCell, WholeArchiveLosesNothing) {
  const LibraryMeasure measure = link(LinkMode::whole_archive);
  EXPECT_EQ(counts_of(measure, "sm_75"), (Fates{6, 0, 0, 1, 0, 1}));
  EXPECT_EQ(combine({measure}).lost, 0);
  EXPECT_EQ(registered_kernels(cell.payload()).size(), 5);
}

TEST_P(FixtureCell, MinimalRegistersEveryKernelAndLeavesTheUnusedOut) {
  EXPECT_THAT(names_of(minimal_members(library, {})),
              UnorderedElementsAre("fprop_turing.cu.o", "fprop_ampere.cu.o", "dgrad_registration.cpp.o",
                                   "wgrad_registration.cpp.o"));
  const LibraryMeasure measure = link(LinkMode::minimal);
  EXPECT_EQ(counts_of(measure, "sm_75"), (Fates{5, 0, 1, 1, 0, 1}));
  EXPECT_EQ(registered_kernels(cell.payload()).size(), 5);
}

TEST_P(FixtureCell, EveryMinimalMemberIsNeeded) {
  const auto objects = extract_members(minimal_members(library, {}), folder / "members");
  for (const auto& left_out : objects) {
    std::vector<std::string> inputs(objects.begin(), objects.end());
    std::erase(inputs, left_out.string());
    EXPECT_GT(combine({link(LinkMode::plain_static, inputs)}).lost, 0) << left_out;
  }
}

TEST_P(FixtureCell, MinimalForOneGpuKeepsWhatThatGpuInherits) {
  const LibraryMeasure measure = link(LinkMode::minimal, {}, {parse_arch("sm_86")});
  EXPECT_EQ(counts_of(measure, "sm_80"), (Fates{4, 0, 1, 1, 0, 1}));
  EXPECT_EQ(counts_of(measure, "sm_75"), (Fates{3, 0, 1, 1, 2, 1}));
  EXPECT_THAT(registered_kernels(cell.payload()), ElementsAre("dgrad", "fprop_128x64", "wgrad"));
}

TEST_P(FixtureCell, AStrippedPayloadIsJudgedByItsModeAndSaysSo) {
  const LibraryMeasure plain = link(LinkMode::plain_static, {"-s"});
  EXPECT_EQ(combine({plain}).lost, 10);
  EXPECT_THAT(plain.coverage.note, HasSubstr("2 registering members"));
  EXPECT_EQ(combine({link(LinkMode::minimal, {"-s"})}).lost, 0);
  EXPECT_EQ(combine({link(LinkMode::whole_archive, {"-s"})}).lost, 0);
}

TEST_P(FixtureCell, ASharedCopyDoesNotHideAStaticLoss) {
  for (const auto& reference : library.references)
    cell.shipped.push_back({reference.filename(), "cudnn", reference});
  EXPECT_EQ(combine({link(LinkMode::plain_static)}).lost, 10);
}

TEST_P(FixtureCell, WithoutAReferenceThePublicFunctionsAreInferred) {
  library.references.clear();
  const LibraryMeasure measure = link(LinkMode::plain_static);
  EXPECT_EQ(counts_of(measure, "sm_80"), (Fates{1, 3, 1, 0, 0, 0}));
  EXPECT_THAT(measure.coverage.note, HasSubstr("inferred"));
}

TEST_P(FixtureCell, ASubLibraryThatDoesNotShipIsPruned) {
  for (const auto& reference : library.references) {
    const std::string name = reference.filename();
    if (!name.starts_with("libcudnn_adv"))
      cell.shipped.push_back({name.substr(0, name.find(".so") + 5), "cudnn"});
  }
  EXPECT_EQ(counts_of(measure_library(library, cell), "sm_75"), (Fates{7, 0, 0, 0, 1, 0}));
}

TEST_P(FixtureCell, OtherArchitecturesArePruned) {
  cell.link = {.archs = {"sm_86"}};
  const LibraryMeasure measure = link(LinkMode::plain_static);
  EXPECT_EQ(counts_of(measure, "sm_80"), (Fates{1, 3, 1, 1, 0, 1}));
  EXPECT_EQ(measure.coverage.by_sm.at("sm_75").lost, 0);
}

TEST(Architectures, AGpuKeepsTheCubinsItInheritsAndThePtxItNeeds) {
  const auto tree = fixture_tree("8.0.5");
  if (!tree) GTEST_SKIP() << no_fixture;
  const fs::path archive = *tree / "lib/libcudnn_static.a";
  EXPECT_THAT(
      nvprune_options(architectures_to_keep(archive, {parse_arch("RTX 3090")})),
      ElementsAre("-gencode", "arch=compute_80,code=sm_80", "-gencode", "arch=compute_75,code=compute_75"));
  EXPECT_THAT(nvprune_options(architectures_to_keep(archive, {parse_arch("sm_70")})), IsEmpty());
}

TEST(Extraction, MembersOfOneNameStayApart) {
  const TemporaryFolder folder;
  write_file(folder / "a/same name.o", "first");
  write_file(folder / "b/same name.o", "second");
  output_of({.arguments = {"ar", "qcS", "lib.a", "a/same name.o", "b/same name.o"}, .folder = folder.path()});
  const auto objects = extract_members(
      {{folder / "lib.a", "same name.o", 2}, {folder / "lib.a", "same name.o", 1}}, folder / "out");
  EXPECT_EQ(read_file(objects.at(0)), "second");
  EXPECT_EQ(read_file(objects.at(1)), "first");
}

}  // namespace
}  // namespace matrix::testing
