#include "matrix/plan/cells.hpp"

#include <random>
#include <set>

#include <fmt/ranges.h>

#include "core/formats/json.hpp"
#include "core/system/assets.hpp"
#include "core/system/files.hpp"
#include "testing/errors.hpp"

namespace matrix::testing {

using namespace plan;

namespace {

MatrixFile matrix_of(const std::string& text) {
  return parse_matrix(parse_yaml(text, "m.yaml"), "/project/m.yaml");
}

std::vector<std::string> ids_of(const std::vector<Cell>& cells) {
  std::vector<std::string> ids;
  for (const auto& cell : cells) ids.push_back(cell.id);
  return ids;
}

std::vector<Cell> cells_of(const std::string& text) {
  return plan_cells(matrix_of(text));
}

std::string mistake_in(const std::string& text) {
  return error_of([&] { cells_of(text); });
}

const std::string pair = "axes:\n  cuda: 11.8\n  cudnn: 8.9.7\n";

TEST(Plan, OnlyACrossBuildsCellsNameTheirCpu) {
  EXPECT_THAT(ids_of(cells_of(pair + "cpu: x86_64")), ElementsAre("cuda11.8-cudnn8.9.7"));
  for (const char* typed : {"aarch64", "ARM64", "sbsa"}) {
    const auto cells = cells_of(pair + "include: [{cuda: 12.4, cudnn: 9.10}]\ncpu: " + typed);
    EXPECT_THAT(ids_of(cells),
                ElementsAre("cuda11.8-cudnn8.9.7-cpu-aarch64", "cuda12.4-cudnn9.10-cpu-aarch64"));
    EXPECT_EQ(cells.at(1).cpu, Cpu::aarch64);
  }
}

TEST(Plan, AMatrixHasOneCpu) {
  EXPECT_THAT(mistake_in(pair + "cpu: [x86-64, aarch64]"),
              AllOf(HasSubstr("m.yaml:4"), HasSubstr("one CPU")));
  EXPECT_THAT(mistake_in(pair + "  cpu: [x86-64, aarch64]"), HasSubstr("write 'cpu: aarch64' beside 'axes'"));
  EXPECT_THAT(mistake_in(pair + "cpu: arch64"), HasSubstr("did you mean 'aarch64'"));
}

TEST(Plan, ExcludesFirstThenIncludes) {
  const auto cells = cells_of(R"(
axes: {cuda: [11.2, 11.8], cudnn: [8.0.5, 8.9.7], link: [dynamic, static-cublas]}
links: {static-cublas: {cudnn: dynamic, cublas: static}}
exclude: [{cuda: 11.2, cudnn: 8.9.7}, {cudnn: 8.0.5, link: static-cublas}]
include: [{cuda: 11.8, cudnn: 9.10, link: dynamic}])");
  EXPECT_THAT(ids_of(cells), ElementsAre("cuda11.2-cudnn8.0.5-dynamic", "cuda11.8-cudnn8.0.5-dynamic",
                                         "cuda11.8-cudnn8.9.7-dynamic", "cuda11.8-cudnn8.9.7-static-cublas",
                                         "cuda11.8-cudnn9.10-dynamic"));
  EXPECT_EQ(cells[3].link, (LinkProfile{LinkMode::dynamic, LinkMode::plain_static}));
  EXPECT_EQ(cells[3].baseline, "cuda11.8-cudnn8.9.7-dynamic");
}

TEST(Plan, AnIncludeExtendsTheCellsThatItDoesNotContradict) {
  const auto cells = cells_of(R"(
axes: {cuda: [11.2, 11.8], cudnn: 8.9.7}
include: [{linker: gold}, {cuda: 11.8, linker: mold}, {cuda: 12.4, cudnn: 8.9.7}, {cuda: 12.4, linker: lld}])");
  EXPECT_THAT(ids_of(cells), ElementsAre("cuda11.2-cudnn8.9.7-linker-gold", "cuda11.8-cudnn8.9.7-linker-mold",
                                         "cuda12.4-cudnn8.9.7", "cuda12.4-linker-lld"));
  EXPECT_EQ(cells[3].reason, "its 'include' entry names no cudnn version");
}

TEST(Plan, InvalidPairsAreSkippedWithTheirRule) {
  const auto cells = cells_of("axes: {cuda: [11.8, 13.0], cudnn: [9, 9.10, 9.11]}");
  std::vector<std::string> reasons;
  for (const auto& cell : cells) reasons.push_back(cell.reason);
  EXPECT_THAT(reasons, ElementsAre("", "", "cuDNN 9.11 dropped CUDA 11", "",
                                   "CUDA 13 needs cuDNN 9.12 or later", "CUDA 13 needs cuDNN 9.12 or later"));
  EXPECT_EQ(cells[2].status, CellStatus::skipped);
}

TEST(Plan, SpellingsDoNotChangeTheCells) {
  EXPECT_EQ(
      ids_of(cells_of("\xEF\xBB\xBF"
                      "Axes:\r\n  CUDA: v11.8\r\n  cuDNN: '9.10'\r\n  Link: [Static, whole_archive]\r\n")),
      ids_of(cells_of("axes: {cuda: [11.8], cudnn: [9.10], link: [static, whole-archive]}")));
  const auto profile =
      matrix_of(pair + "links: {a: {cublas: static, archs: [A100, 8.6], drop: libcudnn_adv.so.9}}")
          .links.at("a");
  EXPECT_THAT(profile.archs, ElementsAre("sm_80", "sm_86"));
  EXPECT_THAT(profile.drop, ElementsAre("adv"));
}

TEST(Plan, MistakesAreShownWhereTheyStand) {
  EXPECT_THAT(mistake_in(pair + "  link: [dynamic, statik]"),
              AllOf(HasSubstr("m.yaml:4:19:"), HasSubstr("did you mean 'static'?")));
  EXPECT_THAT(mistake_in("axes: {cuda: 11.8, cudn: 8}"),
              HasSubstr("unknown axis 'cudn'; did you mean 'cudnn'?"));
  EXPECT_THAT(mistake_in("axes:\n  cuda: 11.2, 11.8"), HasSubstr("write a list as [11.2, 11.8]"));
  EXPECT_THAT(mistake_in("axes: {cuda: 11.8}"), HasSubstr("the axis 'cudnn' is missing"));
  EXPECT_THAT(mistake_in(pair + "  link: [static, Static]"), HasSubstr("is on this axis twice"));
  EXPECT_THAT(mistake_in(pair + "  link: static\nbaseline: {link: dynamic}"),
              HasSubstr("no cell has link 'dynamic'"));
  EXPECT_THAT(mistake_in(pair + "exclude: [{cuda: 11.8}]"), HasSubstr("no cells left"));
  EXPECT_THAT(mistake_in(pair + "links: {a: {archs: 80}}"),
              HasSubstr("needs cudnn or cublas in a static mode"));
  EXPECT_THAT(mistake_in(pair + "sources: {cudnn: {url: x, sha256: 12}}"),
              HasSubstr("64 hexadecimal digits"));
  EXPECT_THAT(mistake_in(""), HasSubstr("'axes' is missing"));
}

TEST(Plan, AnAxisNamedAfterALibraryIsRefusedWithTheRightSpelling) {
  EXPECT_THAT(mistake_in(pair + "  cuBLAS: [dynamic, static]"),
              AllOf(HasSubstr("m.yaml:4:"), HasSubstr("links: {static-cublas: {cublas: static}}")));
  EXPECT_THAT(mistake_in(pair + "include:\n  - {cublas: static}"),
              AllOf(HasSubstr("m.yaml:5:"), HasSubstr("would change nothing")));
}

TEST(Plan, AProfileKeepsItsTwoKeysInJsonAndHoldsAnyOtherLibraryBesideThem) {
  LinkProfile profile = matrix_of(pair).links.at("minimal");
  EXPECT_EQ(as_json(profile).dump(),
            R"({"cudnn":"minimal","cublas":"minimal","archs":[],"drop":[],"relink":false})");
  profile.set_mode("cufft", LinkMode::plain_static);
  EXPECT_EQ(from_json<LinkProfile>(as_json(profile)).mode("cufft"), LinkMode::plain_static);
}

TEST(Plan, CurrentPicksExactlyOneCell) {
  const std::string axes = "axes: {cuda: 11.8, cudnn: [8.9.7, 9.10.1], link: [dynamic, static]}\n";
  const auto cells = cells_of(axes + "current: {cuDNN: 8.9, link: Static}");
  EXPECT_EQ(current_cell(cells), "cuda11.8-cudnn8.9.7-static");
  EXPECT_EQ(current_cell(keep_only(cells, {"link=static"})), "cuda11.8-cudnn8.9.7-static");
  EXPECT_EQ(current_cell(keep_only(cells, {"link=dynamic"})), std::nullopt);
  EXPECT_EQ(current_cell(cells_of(axes)), std::nullopt);
  EXPECT_THAT(mistake_in(axes + "current: {link: static}"),
              AllOf(HasSubstr("m.yaml:2:"), HasSubstr("picks 2: cuda11.8-cudnn8.9.7-static and")));
  EXPECT_THAT(mistake_in(axes + "current: {cudnn: 9.1, link: static}"),
              AllOf(HasSubstr("m.yaml:2:"), HasSubstr("picks none")));
  EXPECT_THAT(mistake_in(axes + "current: &gone {cudnn: 8.9.7, link: static}\nexclude: *gone"),
              HasSubstr("picks none"));
  EXPECT_THAT(mistake_in(axes + "current: {lnk: static}"), HasSubstr("did you mean 'link'?"));
}

TEST(Plan, InstalledInCurrentIsTheNewestFound) {
  auto matrix = matrix_of("axes: {cuda: 13.0, cudnn: installed}\ncurrent: {cudnn: installed}");
  expand_installed(matrix, Component::cudnn, {"9.14.0", "9.19.0"});
  EXPECT_EQ(current_cell(plan_cells(matrix)), "cuda13.0-cudnn9.19.0");
}

TEST(Plan, RefusesTooManyCellsBeforeMakingThem) {
  std::string text = pair;
  for (int axis = 0; axis < 70; ++axis) text += fmt::format("  option{}: [a, b]\n", axis);
  EXPECT_THAT(mistake_in(text), HasSubstr("limit of 100,000 cells"));
}

TEST(Plan, IdsAreUniqueAndSafeAsFileNames) {
  const auto ids = ids_of(cells_of(pair + "  flags: ['../a b', '../a;b']"));
  EXPECT_NE(ids[0], ids[1]);
  EXPECT_THAT(ids[0], ::testing::MatchesRegex("[a-z0-9._-]+"));
}

TEST(Plan, OnlyNarrowsTheCells) {
  const auto matrix = matrix_of("axes: {cuda: [11.2, 11.8], cudnn: 8.9.7, link: [dynamic, static, minimal]}");
  const auto cells = keep_only(plan_cells(matrix), {"cuda=11.8", "link=Static", "link=minimal"});
  EXPECT_THAT(ids_of(cells), ElementsAre("cuda11.8-cudnn8.9.7-static", "cuda11.8-cudnn8.9.7-minimal"));
  EXPECT_EQ(cells[0].baseline, "");
  EXPECT_THAT(error_of([&] { keep_only(plan_cells(matrix), {"cuda=11.9"}); }),
              HasSubstr("no cell has cuda '11.9'"));
}

TEST(Plan, InstalledStandsForEachVersionFound) {
  auto matrix = matrix_of("axes: {cuda: installed, cudnn: installed}");
  expand_installed(matrix, Component::cudnn, {"9.14.0", "9.19.0"});
  EXPECT_THAT(plan_cells(matrix)[0].reason, HasSubstr("set CUDA_HOME"));
  expand_installed(matrix, Component::cuda, {"13.0"});
  EXPECT_THAT(ids_of(plan_cells(matrix)), ElementsAre("cuda13.0-cudnn9.14.0", "cuda13.0-cudnn9.19.0"));
  EXPECT_EQ(matrix.sources.find(Component::cudnn, "9.14.0").kind, SourceKind::installed);
}

TEST(Plan, InstalledStandsForThoseVersionsInGatesToo) {
  auto matrix = matrix_of(
      "axes: {cuda: 13.0, cudnn: installed}\n"
      "gates: {cells: &own {cudnn: installed}, required: *own, accept: {gate: growth, reason: x, cell: "
      "*own}}");
  expand_installed(matrix, Component::cudnn, {"9.14.0", "9.19.0"});
  const GateSet& set = matrix.gates.at(0);
  EXPECT_THAT(set.cells, ElementsAre(Axes{{"cudnn", "9.14.0"}}, Axes{{"cudnn", "9.19.0"}}));
  EXPECT_EQ(set.required, set.cells);
  EXPECT_EQ(set.accept.at(1).cell, set.cells.at(1));
}

TEST(Plan, TheMostExactSourceWins) {
  auto sources =
      matrix_of(pair + "sources: {cudnn: {8: pip, 8.0.5: my files/cudnn.tgz}, cuda: conda}").sources;
  EXPECT_THAT(sources.find(Component::cudnn, "8.0.5").locations, ElementsAre("/project/my files/cudnn.tgz"));
  EXPECT_EQ(sources.find(Component::cudnn, "8.9.7").kind, SourceKind::pip);
  EXPECT_EQ(sources.find(Component::cudnn, "9.1").kind, SourceKind::automatic);
  sources.add_typed("cuda:11.8=https://mirror.example/cuda.tar.xz?a=b");
  EXPECT_THAT(sources.find(Component::cuda, "11.8").locations,
              ElementsAre("https://mirror.example/cuda.tar.xz?a=b"));
  EXPECT_EQ(sources.find(Component::cuda, "12.4").kind, SourceKind::conda);
}

TEST(Plan, RandomMatricesKeepExactlyTheRowsThatNoExcludeMatches) {
  std::mt19937 random(50153);
  for (int round = 0; round < 50; ++round) {
    const size_t a = 2 + random() % 4;
    const size_t b = 2 + random() % 4;
    const auto values = [](size_t count) {
      std::vector<size_t> list(count);
      std::iota(list.begin(), list.end(), 0);
      return list;
    };
    const size_t gone = random() % a;
    const auto cells = cells_of(
        pair + fmt::format("  first: {}\n  second: {}\nexclude: [{{first: {}}}, {{first: {}, second: 0}}]",
                           values(a), values(b), gone, (gone + 1) % a));
    const auto ids = ids_of(cells);
    EXPECT_EQ(std::set(ids.begin(), ids.end()).size(), (a - 1) * b - 1);
    for (const auto& cell : cells) EXPECT_NE(cell.value("first"), std::to_string(gone));
  }
}

TEST(Plan, EveryShippedMatrixIsValid) {
  for (const auto& file : list_folder(asset("matrices"))) {
    if (file.extension() != ".yaml") continue;
    EXPECT_THAT(plan_cells(read_matrix(file.stem())), Not(IsEmpty())) << file;
  }
  EXPECT_THAT(error_of([] { read_matrix("cuda1l"); }), HasSubstr("did you mean 'cuda11'?"));
}

}  // namespace
}  // namespace matrix::testing
