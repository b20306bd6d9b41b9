// `inspect` and `diff` as a gate, over made-up wheels.
#include <random>

#include "core/binary/synthetic.hpp"
#include "core/document/document.hpp"
#include "core/formats/json.hpp"
#include "core/system/files.hpp"
#include "testing/driver.hpp"
#include "testing/errors.hpp"

namespace matrix::testing {
namespace {

class ReleaseGate : public ::testing::Test {
 protected:
  std::string wheel(const std::string& name, const std::map<std::string, MadeElf>& files) const {
    for (const auto& [path, file] : files) write_file(folder / name / path, file.bytes());
    output_of({.arguments = {"sh", "-ec", fmt::format("cmake -E tar cf ../{}.whl --format=zip *", name)},
               .folder = folder / name});
    return folder / (name + ".whl");
  }
  std::string wheel_with(const std::string& name, const std::string& entries) const {
    return wheel(name, {{"libapp.so", library_of(entries)}});
  }
  static Json told(Names arguments, int status) {
    arguments.emplace_back("--json");
    const ProcessResult result = run_matrix(arguments);
    EXPECT_EQ(result.status, status) << result.output << result.errors;
    return Json::parse(result.output);
  }
  static Names kinds(const Json& findings) {
    Names names;
    for (const Json& finding : findings) names.push_back(finding["kind"].get<std::string>());
    return names;
  }
  static std::string ptx_of_isa(const std::string& version) {
    return entry_of(1, {86}, ".version " + version + "\n.entry k()\n{\n}\n", Compression::none);
  }
  static std::string noise(size_t bytes) {
    std::string text(bytes, '\0');
    std::ranges::generate(text, [random = std::mt19937(1)]() mutable { return static_cast<char>(random()); });
    return text;
  }

  TemporaryFolder folder;
};

TEST_F(ReleaseGate, NewerPtxOrZstdNeedsANewerDriver) {
  const std::string before = wheel_with("before", sass({86}, {"k"}) + ptx_of_isa("8.4"));
  const std::string after = wheel_with("after", sass({86}, {"k"}) + ptx_of_isa("8.7"));
  EXPECT_EQ(told({"inspect", before, "--gpu", "H800", "--driver", "525"}, 0)["findings"][0]["kind"],
            "driver-too-old");
  EXPECT_THAT(kinds(told({"inspect", after, "--gpu", "A10", "--driver", "525", "--check"}, 0)["findings"]),
              IsEmpty());
  const Json diff = told({"diff", before, after, "--gpu", "H100"}, 1);
  EXPECT_THAT(kinds(diff["new_findings"]), ElementsAre("driver-raised"));
  EXPECT_THAT(kinds(diff["inherited_findings"]), ElementsAre("ptx-only-for-gpu"));
  EXPECT_EQ(diff["drivers"][0]["reference"]["least_driver"], "550");
  EXPECT_EQ(diff["drivers"][0]["candidate"]["least_driver"], "570");
  told({"diff", before, after, "--gpu", "H100", "--driver", "R570"}, 0);

  const std::string packed = wheel_with("packed", sass({80}, {"k"}, Compression::zstd));
  told({"inspect", packed, "--driver", "550", "--check"}, 0);
  told({"inspect", packed, "--driver", "550.40.07", "--check"}, 1);
  EXPECT_THAT(run_matrix({"inspect", packed, "--driver", "12.4"}).errors,
              HasSubstr("not a driver's version"));
}

TEST_F(ReleaseGate, AStaticLibraryNeedsTheGpusOwnCubins) {
  const std::string linked = sass({70}, {"volta_sgemm", "own"}) + sass({75}, {"own"});
  EXPECT_THAT(kinds(told({"inspect", wheel_with("a", linked), "--gpu", "T4", "--check"}, 1)["findings"]),
              ElementsAre("no-own-cubins"));
  told({"inspect", wheel_with("b", linked + sass({75}, {"volta_sgemm"})), "--gpu", "T4", "--check"}, 0);
}

TEST_F(ReleaseGate, AFindingCanBeAcceptedWithAReason) {
  const std::string app = wheel("app", {{"x/hopper.so", library_of(sass({90, 'a'}, {"k"}))},
                                        {"x/base.so", library_of(sass({80}, {"j"}))}});
  const std::string config = folder / "pyproject.toml";
  const std::string toml =
      "[project]\nname = 'x'\n[tool.matrix]\ngpus = ['A100']\n\n[[tool.matrix.accept]]\nfile = 'hopper*'\n";
  write_file(config, toml + "finding = 'no-code-for-gpu'\nreason = \"\"\"Loaded only\non an H100\"\"\"\n");
  EXPECT_EQ(told({"inspect", app, "--check", "--config", config}, 0)["accepted_findings"][0]["reason"],
            "Loaded only\non an H100");
  told({"inspect", app, "--check", "--config", config, "--gpu", "T4"}, 1);
  write_file(config, toml + "finding = 'no-code-for-cpu'\nreason = 'x'\n");
  EXPECT_THAT(run_matrix({"inspect", app, "--config", config}).errors,
              AllOf(HasSubstr("pyproject.toml:8"), HasSubstr("no-code-for-gpu")));
  write_file(folder / "limits.yaml", "accept: [{finding: no-code-for-gpu}]");
  EXPECT_THAT(run_matrix({"inspect", app, "--config", folder / "limits.yaml"}).errors, HasSubstr("reason"));
}

TEST_F(ReleaseGate, AKernelInAnotherVersionNamespaceIsNotLost) {
  const auto reduce = [](const std::string& space, const std::string& type) {
    return fmt::format("_ZN3cub{}{}6ReduceI{}EEvv", space.size(), space, type);
  };
  const std::string before =
      wheel_with("a", sass({80}, {reduce("CUB_200600_800_NS", "f"), reduce("CUB_200600_800_NS", "d")}));
  const auto compared = [&](const Names& kernels, int status) {
    return told({"diff", before, wheel_with("b", sass({80}, kernels))}, status);
  };
  EXPECT_EQ(compared({reduce("CUB_200800_SM_800", "fi"), reduce("CUB_200800_SM_800", "di")}, 0)["renamed"],
            2);
  EXPECT_EQ(compared({reduce("CUB_200800_SM_800", "f")}, 1)["lost"], 1);
  // Within one version, other arguments make another kernel.
  EXPECT_EQ(compared({reduce("CUB_200600_800_900_NS", "f"), reduce("CUB_200600_800_900_NS", "i")}, 1)["lost"],
            1);
}

TEST_F(ReleaseGate, ADiffNamesFilesLibrariesGpusAndGrowth) {
  const std::string own = sass({80}, {"k"});
  const std::string before = wheel(
      "a", {{"app-1.data/libapp.so", library_of(own + sass({70}, {"k"}))}, {"libextra.so", library_of(own)}});
  MadeElf nccl = cubin_of({"ncclAllReduceKernel"});
  nccl.sections.push_back({".nv.constant", noise(50'000)});
  const std::string after = wheel(
      "b", {{"app-2.data/libapp.so", library_of(own + entry_of(2, {80}, nccl.bytes(), Compression::none))}});
  const Json diff = told({"diff", before, after, "--growth", "10%"}, 1);
  EXPECT_THAT(kinds(diff["new_findings"]), ElementsAre("gpu-dropped", "grew", "library-removed"));
  EXPECT_EQ(diff["removed_files"].size(), 1);
  EXPECT_EQ(diff["size_by_library"][0]["cause"], "NCCL kernels, linked in");

  const std::string wide = wheel_with("wide", own + sass({70}, {"k"}));
  const std::string narrow = wheel_with("narrow", own);
  EXPECT_THAT(kinds(told({"diff", wide, narrow}, 1)["findings"]), ElementsAre("gpu-dropped"));
  write_file(folder / "limits.yaml", "accept: [{kernels: sm_70 *, reason: Volta is gone}]");
  told({"diff", wide, narrow, "--config", folder / "limits.yaml"}, 0);
  told({"diff", narrow, narrow, "--size-budget", "10 B"}, 1);
}

TEST_F(ReleaseGate, WhatWasNotReadNeverPasses) {
  const std::string damaged =
      wheel_with("a", sass({80}, {"k"}) + entry_of(2, {80}, "damaged", Compression::none));
  EXPECT_EQ(told({"diff", damaged, damaged}, 1)["new_findings"][0]["kind"], "not-compared");
  write_file(folder / "tree/inner.whl", "no zip file");
  EXPECT_TRUE(told({"inspect", folder / "tree", "--check"}, 1)["notes"].empty());
  told({"diff", folder / "tree", folder / "tree"}, 1);
}

TEST_F(ReleaseGate, SavingsRankTemplatesAndCopiesAndListNoCutThatCannotBeMade) {
  const auto image = [](int sm, const std::string& data) {
    MadeElf cubin = cubin_of({"_Z4blurIfEvv"});
    cubin.sections.push_back({".nv.constant", data});
    return entry_of(2, {sm}, cubin.bytes(), Compression::none);
  };
  const std::string kept = image(80, std::string(400'000, 'c')) + image(80, "");
  const std::string whole = wheel_with("a", kept + image(70, noise(200'000) + std::string(300'000, 'c')));
  const Json savings = told({"inspect", whole, "--savings"}, 0)["savings"];
  // A made-up library has no segments, so it cannot be pruned.
  EXPECT_EQ(savings["cuts"].size(), 0);
  EXPECT_GT(savings["uncut_code_bytes"], 900'000);
  EXPECT_EQ(savings["by_template"][0]["name"], "blur");
  EXPECT_EQ(savings["by_template"][0]["repeated_bytes"], image(80, "").size());

  const MadeElf debug{.sections = {{".debug_info", noise(9000)}}};
  const Json cuts =
      told({"inspect", wheel("c", {{"a.so", debug}, {"b.so", debug}}), "--savings"}, 0)["savings"]["cuts"];
  EXPECT_EQ(cuts.at(0)["flags"], Json({"--leave-out", "b.so"}));
  EXPECT_EQ(cuts.at(0)["bytes"], debug.bytes().size());
}

TEST_F(ReleaseGate, APageHasATreemapAndKeepsNamesAsText) {
  const std::string app = wheel("app", {{"<img>.so", library_of(sass({80}, {"k"}))}});
  for (Names command : {Names{"inspect", app}, Names{"diff", app, app}}) {
    command.insert(command.end(), {"--out", folder / "page.html"});
    EXPECT_THAT(run_matrix(command).output, HasSubstr(command[0] == "diff" ? "Passed" : "1 distinct kernel"));
    EXPECT_THAT(read_file(folder / "page.html"),
                AllOf(HasSubstr("<title>&#60;img&#62;.so, sm_80: "), HasSubstr("Compressed, as in a wheel"),
                      HasSubstr("GPUs and drivers"), Not(HasSubstr("<img>"))));
  }
}

TEST_F(ReleaseGate, TheVerdictAndItsReasonComeFirst) {
  const std::string both = wheel_with("both", sass({75}, {"k"}) + sass({80}, {"k"}));
  const std::string fewer = wheel_with("fewer", sass({80}, {"k"}));
  const auto start = [](const Names& arguments) {
    return joined(first_of(split(run_matrix(arguments).output, '\n'), 2), "\n");
  };
  EXPECT_THAT(start({"inspect", both, "--gpu", "t4"}),
              StartsWith("No fault found in " + both + "\nIt has code for t4 from"));
  EXPECT_THAT(start({"inspect", fewer, "--gpu", "7.5"}),
              StartsWith("Found 1 error in " + fewer +
                         "\nerror [no-code-for-gpu]: no code for T4 (7.5) in libapp.so"));
  EXPECT_THAT(start({"diff", both, fewer}),
              StartsWith("Failed: T4 (sm_75) is no longer served; 1 kernel is lost"));
  EXPECT_THAT(start({"diff", fewer, both}), StartsWith("Passed: no lost kernel and no new error"));
}

TEST_F(ReleaseGate, InspectFitsOneScreenHoweverMuchIsWrong) {
  std::map<std::string, MadeElf> files;
  for (int i = 0; i < 40; ++i)
    files[fmt::format("lib{}.so", i)] = library_of(sass({90}, {fmt::format("k{}", i)}));
  Names command = {"inspect", wheel("many", files), "--gpu", "P100,GTX 1080,V100,T4,A100,A10,L4,B200"};
  const std::string brief = run_matrix(command).output;
  EXPECT_LE(std::ranges::count(brief, '\n'), 40);
  EXPECT_THAT(brief, AllOf(StartsWith("Found 8 errors"), HasSubstr("matrix help no-code-for-gpu"),
                           Not(HasSubstr("lib39.so  "))));
  command.emplace_back("--all");
  EXPECT_THAT(run_matrix(command).output,
              AllOf(HasSubstr("lib39.so  "), HasSubstr("no code for B200"), HasSubstr("by section")));
}

TEST_F(ReleaseGate, AWheelsNameStandsBeforeAFileOnlyToTellTwoApart) {
  const MadeElf library = library_of(sass({80}, {"k"}));
  const std::string first = wheel("first", {{"a/liba.so", library}});
  EXPECT_THAT(run_matrix({"inspect", first, wheel("second", {{"b/libb.so", library}})}).output,
              AllOf(HasSubstr("\na/liba.so "), Not(HasSubstr(".whl/"))));
  EXPECT_THAT(run_matrix({"inspect", first, wheel("third", {{"a/liba.so", library}})}).output,
              AllOf(HasSubstr("first.whl/a/liba.so "), HasSubstr("third.whl/a/liba.so ")));
}

TEST_F(ReleaseGate, ARequirementIsFetchedWithPip) {
  write_file(folder / "app/app-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: app\nVersion: 1.0\n");
  write_file(folder / "app/app-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\n");
  fs::rename(wheel_with("app", sass({80}, {"k"})), folder / "app-1.0-py3-none-any.whl");
  const std::map<std::string, std::string> index = {{"PIP_NO_INDEX", "1"}, {"PIP_FIND_LINKS", folder.path()}};
  EXPECT_THAT(run_matrix({"inspect", "app==1.0"}, index).output, HasSubstr("1 distinct kernel"));
  EXPECT_THAT(run_matrix({"inspect", "app>2"}, index).errors, HasSubstr("pip has no wheel for 'app>2'"));
}

}  // namespace
}  // namespace matrix::testing
