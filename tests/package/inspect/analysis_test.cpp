// Summaries, findings and comparisons, over made-up libraries.
#include <random>

#include "check/code/allow_list.hpp"
#include "core/binary/synthetic.hpp"
#include "package/inspect/findings.hpp"
#include "package/inspect/package_subject.hpp"
#include "package/made_up_packages.hpp"
#include "package/text/package_text.hpp"
#include "testing/errors.hpp"

namespace matrix::testing {

using namespace binary;
using namespace package;

namespace {

using Counts = std::map<std::string, uint64_t>;

template <typename Row, typename Number>
Number sum_of(const std::vector<Row>& rows, Number Row::* field) {
  Number sum = 0;
  for (const auto& row : rows) sum += row.*field;
  return sum;
}

Names findings_of(const Package& package, const std::vector<Arch>& gpus = {},
                  std::optional<uint64_t> budget = {}) {
  Names lines;
  for (const auto& finding :
       check_package(package, subject_of(package), {.gpus = gpus, .size_budget = budget}).findings) {
    EXPECT_FALSE(finding.cause.empty() || finding.remedy.empty()) << finding.kind;
    lines.push_back(finding.kind + ": " + finding.summary);
  }
  return lines;
}

TEST(Summary, FollowsTheRulesOfCompatibility) {
  const Package package =
      package_with(sass({80}, {"plain"}) + sass({90, 'a'}, {"chip"}) + sass({100, 'f'}, {"family"}) +
                   ptx({86}, {"portable"}) + ptx({90, 'a'}, {"chip_ptx"}));
  const Summary summary = summarise(package, {{.gpus = {{75}, {80}, {89}, {90}, {103}, {120}}}});
  Names lines;
  for (const auto& gpu : summary.gpus) {
    lines.push_back(fmt::format("{} {} {} {} {}", gpu.gpu, gpu.native, gpu.jit, gpu.cannot_run,
                                fmt::join(gpu.uses, ",")));
  }
  EXPECT_THAT(lines, ElementsAre("sm_75 0 0 5 ", "sm_80 1 0 4 sm_80", "sm_89 1 1 3 sm_80,compute_86",
                                 "sm_90 1 2 2 sm_90a,compute_86,compute_90a",
                                 "sm_103 1 1 3 sm_100f,compute_86", "sm_120 0 1 4 compute_86"));
  EXPECT_EQ(summary.kernels_by_sm, (Counts{{"sm_80", 1}, {"sm_90a", 1}, {"sm_100f", 1}}));
}

TEST(Summary, SaysWhenItCountsTheInputOfADeviceLink) {
  MadeElf file = library_of(sass({80}, {"a"}));
  file.sections.push_back({"__nv_relfatbin", fatbin_of(sass({80}, {"a"}))});
  const Summary summary = summarise(package_of({{"libapp.so", file}}), {});
  EXPECT_EQ(summary.kernels, 2);
  EXPECT_THAT(summary.notes, ElementsAre(HasSubstr("1 kernel in __nv_relfatbin of libapp.so")));
}

TEST(Summary, FiltersByNameSymbolOrFamily) {
  const Package package = package_with(sass({80}, {"_ZN3app4blurEPf", "ampere_sgemm_32x32"}));
  for (const auto& [filter, name] : std::map<std::string, std::string>{{"APP::blur", "app::blur(float*)"},
                                                                       {"3app", "app::blur(float*)"},
                                                                       {"gemm*fp32", "ampere_sgemm_32x32"}}) {
    const auto list = summarise(package, {.list_kernels = true, .filters = {filter}}).kernel_list.value();
    ASSERT_EQ(list.size(), 1) << filter;
    EXPECT_EQ(list[0].name, name);
  }
}

TEST(Summary, NamesFromFilesStayText) {
  const Summary summary = summarise(package_with(sass({80}, {"<img>|\x1b[2J"})), {.list_kernels = true});
  EXPECT_THAT(summary_text(summary, {}), AllOf(HasSubstr("<img>|?[2J"), Not(HasSubstr("\x1b"))));
  EXPECT_THAT(summary_text(summary, {.markdown = true}), AllOf(HasSubstr("img"), Not(HasSubstr("<img>|"))));
}

TEST(Findings, AGpuWithNoCodeOrOnlyPtx) {
  const Package package = package_with(sass({75}, {"a"}) + ptx({75}, {"a"}));
  EXPECT_THAT(findings_of(package, {{75}}), IsEmpty());
  EXPECT_THAT(findings_of(package, {{70}, {86}}),
              ElementsAre("no-code-for-gpu: no code for V100 (sm_70) in libapp.so",
                          "ptx-only-for-gpu: only PTX for RTX 3090 (sm_86) in libapp.so"));
  // What cannot be decoded may be the very code that this GPU needs.
  EXPECT_THAT(
      findings_of(package_with(sass({75}, {"a"}) + entry_of(2, {80}, "damaged", Compression::none)), {{80}}),
      ElementsAre(HasSubstr("undecoded-code: libapp.so: 1 GPU code image")));
}

TEST(Findings, WholeAndPartialCopies) {
  const std::string shared = sass({80}, {"gemm"});
  const Package twice = package_of({{"a.so", library_of(shared)}, {"b.so", library_of(shared)}});
  EXPECT_THAT(findings_of(twice),
              ElementsAre(AllOf(HasSubstr("duplicate-copy"), HasSubstr("a.so and b.so"))));
  const auto overlap = find_faults(package_of({{"a.so", library_of(shared)},
                                               {"b.so", library_of(shared + sass({80}, {"own"}))},
                                               {"c.so", library_of(shared)}}));
  ASSERT_EQ(overlap.size(), 1);
  EXPECT_EQ(overlap[0].kind, "partial-copy");
  EXPECT_EQ(overlap[0].bytes, 2 * shared.size());
  EXPECT_THAT(
      findings_of(package_of({{"a.so", library_of(shared)}, {"b.so", library_of(sass({80}, {"own"}))}})),
      IsEmpty());
}

TEST(Findings, VendorSymbolsThatAreExported) {
  MadeElf file{.sections = {{".text", "code"}}, .functions = {{"cublasCreate_v2"}, {"cublas_helper"}}};
  EXPECT_THAT(findings_of(package_of({{"libapp.so", file}})), IsEmpty());
  file.symbol_table = SHT_DYNSYM;
  EXPECT_THAT(findings_of(package_of({{"libapp.so", file}})),
              ElementsAre("vendor-symbols-exported: libapp.so exports 1 cuBLAS function (cublasCreate_v2)"));
  // cuDNN 8.0.5 does so itself, which no packager can change.
  EXPECT_THAT(findings_of(package_of({{"libcublas.so.11", file}, {"libcudnn_ops_infer.so.8", file}})),
              IsEmpty());
}

TEST(Findings, MixedVersions) {
  EXPECT_THAT(findings_of(package_of({{"libcudnn.so.9.10.1", {}}, {"libcudnn_ops.so.9", {}}})), IsEmpty());
  EXPECT_THAT(
      findings_of(package_of({{"libcudnn.so.9.10.1", {}}, {"libcudnn_ops.so.9.1.0", {}}})),
      ElementsAre("mixed-versions: cuDNN is there in several versions: 9.1.0 (libcudnn_ops.so.9.1.0); "
                  "9.10.1 (libcudnn.so.9.10.1)"));
}

TEST(Findings, CudnnWithoutItsHeuristic) {
  const std::pair<std::string, MadeElf> graph{"lib/libcudnn_graph.so.9", {}};
  const std::pair<std::string, MadeElf> engines{"lib/libcudnn_engines_precompiled-1a2b3c4d.so.9", {}};
  EXPECT_THAT(findings_of(package_of({graph, engines})), ElementsAre(HasSubstr("heuristic-missing")));
  EXPECT_THAT(findings_of(package_of({graph, engines, {"lib/libcudnn_heuristic.so.9", {}}})), IsEmpty());
  // One library by itself is being looked at, not shipped.
  EXPECT_THAT(findings_of(package_of({engines})), IsEmpty());
}

TEST(Findings, NearingTheReachOfRelocationsOrOverBudget) {
  const auto spanning = [](uint64_t bytes) {
    return package_of({{"libapp.so", {.sections = {{".text", "a"}, {".data", "b", SHT_PROGBITS, bytes}}}}});
  };
  EXPECT_THAT(findings_of(spanning(1'900'000'000)),
              ElementsAre(HasSubstr("near-2gib: libapp.so spans 1.90 GB")));
  const Package small = spanning(1'700'000'000);
  EXPECT_THAT(findings_of(small, {}, small.bytes()), IsEmpty());
  EXPECT_THAT(findings_of(small, {}, small.bytes() - 1), ElementsAre(HasSubstr("allowed: 1 B over")));
}

TEST(Diff, TellsWhatEachLossFallsBackOn) {
  const Diff diff = diff_packages(package_with(sass({80}, {"gone", "jit", "older"}) + sass({86}, {"older"})),
                                  package_with(ptx({70}, {"jit"}) + sass({80}, {"older", "new"})), {});
  EXPECT_EQ(diff.lost_by_sm, (Counts{{"sm_80", 2}, {"sm_86", 1}}));
  EXPECT_EQ(diff.lost_by_fallback, (Counts{{"nothing", 1}, {"ptx", 1}, {"other-cubin", 1}}));
  EXPECT_EQ(diff.gained_by_sm.at("sm_80"), 1);
}

TEST(Diff, AGpuCountsTheCubinsThatItInherits) {
  const Package reference =
      package_with(sass({75}, {"turing"}) + sass({80}, {"both", "inherited"}) + sass({86}, {"both"}));
  const Diff diff = diff_packages(reference, package_with(sass({86}, {"both"})), {.gpus = {{86}}});
  ASSERT_EQ(diff.lost, 1);
  EXPECT_EQ(diff.lost_kernels[0].name, "inherited");
  EXPECT_THAT(diff_packages(reference, reference, {.gpus = {{90}}}).notes,
              ElementsAre(HasSubstr("holds no kernels for these GPUs")));
}

TEST(Diff, AnAllowListAcceptsBySmNameOrFamily) {
  const Package reference =
      package_with(sass({35}, {"old"}) + sass({80}, {"old", "sm80_xmma_fprop", "_Z4blurPf", "lstm_cell"}));
  const auto rules = check::parse_allow_list(
      "SM_35 *  # Kepler\n\nsm80_xmma*\nsm_8? blur(float*)\nfamily: RNN*\nstale\n", "known.txt");
  const Diff diff = diff_packages(reference, package_with(""), {.accept = rules});
  EXPECT_EQ(diff.allowed, 4);
  EXPECT_EQ(diff.lost_by_sm, (Counts{{"sm_80", 1}}));
  EXPECT_THAT(diff.notes, ElementsAre(HasSubstr("matches no loss: known.txt:6: stale")));
  EXPECT_THAT(error_of([] { check::parse_allow_list("a\nsm_35\n", "known.txt"); }),
              HasSubstr("known.txt:2: a pattern must follow"));
}

TEST(AllowList, TakesAnSmInEachSpelling) {
  for (const char* line : {"sm_86 blur", "SM86\tblur", "8.6 blur", "sm_86\u00A0blur\u00A0# pasted"}) {
    const KernelPattern rule = check::parse_allow_list(line, "known.txt").at(0).kernels.value();
    EXPECT_EQ(rule.sm + " " + rule.name, "sm_86 blur") << line;
  }
}

// Cubins as a plain set of SM and name, and a package that holds each kernel in either of two files.
struct RandomPackage {
  std::set<std::pair<int, std::string>> cubins;
  Package package;

  explicit RandomPackage(std::mt19937& random) {
    std::array<std::string, 2> entries;
    std::map<std::string, size_t> homes;
    for (const char* name : {"sgemm", "hgemm", "dgrad", "pool", "blur"}) homes[name] = random() % 2;
    for (auto images = random() % 8; images > 0; --images) {
      const int sm = std::array{70, 75, 80, 86, 90}[random() % 5];
      const size_t file = random() % 2;
      Names names;
      for (const auto& [name, home] : homes) {
        if (home != file || random() % 4 == 0) continue;
        names.push_back(name);
        cubins.emplace(sm, name);
      }
      const auto compression = static_cast<Compression>(random() % 3);
      entries.at(file) +=
          sass({sm}, names, compression) + (random() % 3 == 0 ? ptx({sm}, names, compression) : "");
    }
    package = package_of({{"a.so", library_of(entries[0])}, {"b.so", library_of(entries[1])}});
  }

  // 0 if no cubin of the kernel runs there.
  int best_sm(const std::string& name, int gpu) const {
    int best = 0;
    for (int sm = gpu / 10 * 10; sm <= gpu; ++sm) best = cubins.contains({sm, name}) ? sm : best;
    return best;
  }
};

TEST(Diff, AgreesWithPlainSetsOnRandomPackages) {
  std::mt19937 random(3);
  for (int round = 0; round < 300; ++round) {
    SCOPED_TRACE(round);
    const RandomPackage before(random);
    const RandomPackage after(random);
    Counts lost;
    Counts lost_for_sm_89;
    for (const auto& [sm, name] : before.cubins) {
      if (!after.cubins.contains({sm, name})) ++lost[Arch{sm}.name()];
      if (before.best_sm(name, 89) == sm && after.best_sm(name, 89) < sm) ++lost_for_sm_89[Arch{sm}.name()];
    }
    const Diff diff = diff_packages(before.package, after.package, {});
    ASSERT_EQ(diff.lost_by_sm, lost);
    ASSERT_EQ(diff_packages(after.package, before.package, {}).gained_by_sm, lost);
    Counts narrowed = diff_packages(before.package, after.package, {.gpus = {{89}}}).lost_by_sm;
    std::erase_if(narrowed, [](const auto& count) { return count.first.starts_with("compute"); });
    ASSERT_EQ(narrowed, lost_for_sm_89);
    ASSERT_EQ(diff_packages(before.package, before.package, {.gpus = {{75}, {89}}}).lost, 0);
    ASSERT_EQ(
        diff_packages(before.package, after.package, {.accept = {{.kernels = KernelPattern()}}}).allowed,
        diff.lost);

    for (const auto& sm : diff.by_sm) ASSERT_EQ(sm.reference - sm.lost + sm.gained, sm.candidate);
    ASSERT_EQ(sum_of(diff.by_family, &FamilyChange::lost), diff.lost);
    ASSERT_EQ(sum_of(diff.size_by_cause, &SizeChange::reference_bytes), before.package.bytes());
    ASSERT_EQ(sum_of(diff.size_by_cause, &SizeChange::change), diff.size_change);
    const Summary summary = summarise(before.package, {});
    ASSERT_EQ(sum_of(summary.by_sm, &SmSummary::bytes), summary.bytes);
    for (const auto& shares : {summary.by_kind, summary.by_section, summary.by_family}) {
      ASSERT_EQ(sum_of(shares, &Share::bytes), summary.bytes);
      ASSERT_EQ(sum_of(shares, &Share::kernels), summary.kernels);
    }
  }
}

}  // namespace
}  // namespace matrix::testing
