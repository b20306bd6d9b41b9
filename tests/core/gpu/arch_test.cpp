#include "core/gpu/arch.hpp"

#include "testing/errors.hpp"

namespace matrix::testing {

TEST(Arch, HasManySpellings) {
  for (const char* typed :
       {"sm_86", "SM86", "8.6", "86", "compute_86", "rtx3090", "NVIDIA GeForce RTX 3090"}) {
    EXPECT_EQ(parse_arch(typed).name(), "sm_86") << typed;
  }
  EXPECT_EQ(parse_arch("12.0f").name(), "sm_120f");
}

TEST(Arch, TakesNamesAsNvidiaSmiAndPeopleWriteThem) {
  const std::map<int, std::vector<const char*>> names = {
      {53, {"Jetson Nano"}},
      {61, {"GTX 1080 Ti", "1080ti", "Quadro P4000", "NVIDIA TITAN Xp"}},
      {70, {"Tesla V100-SXM2-16GB", "Tesla V100S-PCIE-32GB"}},
      {75, {"Quadro RTX 6000", "GeForce RTX 2070 with Max-Q Design", "GRID T4-16Q"}},
      {80, {"NVIDIA A100-SXM4-40GB", "NVIDIA A100 80GB PCIe", "A100-SXM4-40GB MIG 1g.5gb"}},
      {86, {"RTX 3080 Ti", "A6000", "NVIDIA A10G", "NVIDIA GeForce RTX 3050 Ti Laptop GPU"}},
      {87, {"Jetson Orin", "Jetson AGX Orin 64GB", "Jetson Orin Nano", "Orin (nvgpu)"}},
      {89, {"NVIDIA RTX 6000 Ada Generation", "RTX 4070 Ti SUPER", "4090", "RTX 4090 D"}},
      {90, {"NVIDIA H100 80GB HBM3", "NVIDIA H100 NVL", "NVIDIA GH200 480GB"}},
      {120, {"NVIDIA RTX PRO 6000 Blackwell Server Edition"}}};
  for (const auto& [sm, spellings] : names) {
    for (const char* typed : spellings) EXPECT_EQ(parse_archs({typed}), std::vector{Arch{sm}}) << typed;
  }
}

TEST(Arch, AHintNeverNamesAnotherArchitecture) {
  for (const char* typed : {"H10", "A200", "RTX 6000", "RTX 6090", "L400", "NVIDIA"})
    EXPECT_THAT(error_of([&] { parse_arch(typed); }), Not(HasSubstr("did you mean"))) << typed;
  EXPECT_THAT(error_of([] { parse_arch("RXT 3090"); }), HasSubstr("did you mean 'RTX 3090'?"));
}

TEST(Arch, TakesListsAsPyTorchAndCMakeWriteThem) {
  for (const char* typed : {"7.5;8.0+PTX", "7.5 8.0", "75-real;80", " T4, NVIDIA A100 80GB PCIe;", "T4 A100"})
    EXPECT_THAT(parse_archs({typed}), ElementsAre(Arch{75}, Arch{80})) << typed;
}

TEST(Arch, ACubinRunsWithinItsMajorVersion) {
  EXPECT_TRUE(cubin_runs_on({80}, {86}));
  EXPECT_FALSE(cubin_runs_on({86}, {80}));
  EXPECT_FALSE(cubin_runs_on({86}, {90}));
  EXPECT_FALSE(cubin_runs_on({87}, {89}));
  EXPECT_FALSE(cubin_runs_on({100, 'a'}, {103}));
  EXPECT_TRUE(cubin_runs_on({100, 'f'}, {103}));
}

TEST(Arch, ATegraChipRunsOnlyItsOwnCubins) {
  for (const auto& [desktop, tegra] : {std::pair(50, 53), {61, 62}, {70, 72}, {100, 101}}) {
    EXPECT_FALSE(cubin_runs_on({desktop}, {tegra})) << desktop;
    EXPECT_TRUE(cubin_runs_on({tegra}, {tegra})) << tegra;
    EXPECT_TRUE(ptx_runs_on({desktop}, {tegra})) << desktop;
  }
  EXPECT_FALSE(cubin_runs_on({100, 'f'}, {101}));
  EXPECT_TRUE(cubin_runs_on({120}, {121}));
}

TEST(Arch, AnOrinRunsDesktopCubinsAndThorHasTwoNumbers) {
  EXPECT_TRUE(cubin_runs_on({80}, {87}));
  EXPECT_TRUE(cubin_runs_on({86}, {87}));
  EXPECT_TRUE(cubin_runs_on({101}, {110}));
  EXPECT_TRUE(cubin_runs_on({110}, {101}));
}

TEST(Arch, TakesGenerationsAndWhatNvidiaSmiPrints) {
  EXPECT_THAT(parse_archs({"Ampere"}), ElementsAre(Arch{80}, Arch{86}));
  EXPECT_THAT(parse_archs({"NVIDIA A100-SXM4-80GB", "NVIDIA H100 80GB HBM3", "Tesla V100-PCIE-16GB"}),
              ::testing::UnorderedElementsAre(Arch{70}, Arch{80}, Arch{90}));
}

TEST(Arch, PtxRunsOnLaterGpusUnlessItHasASuffix) {
  EXPECT_TRUE(ptx_runs_on({70}, {120}));
  EXPECT_FALSE(ptx_runs_on({90}, {89}));
  EXPECT_FALSE(ptx_runs_on({90, 'a'}, {100}));
  EXPECT_FALSE(ptx_runs_on({100, 'f'}, {120}));
}

}  // namespace matrix::testing
