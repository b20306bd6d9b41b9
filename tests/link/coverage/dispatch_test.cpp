// Lost and unused, on a small library that is laid out as cuBLAS is. Its objects hold made-up fatbins.
#include "core/binary/synthetic.hpp"
#include "core/system/files.hpp"
#include "core/system/hash.hpp"
#include "core/system/process.hpp"
#include "link/coverage/coverage.hpp"
#include "link/minimal/minimal.hpp"
#include "link/minimal/minimize.hpp"
#include "package/inspect/shipped_size.hpp"
#include "testing/errors.hpp"

namespace matrix::testing {
namespace {

using ::testing::Pair;

class SmallBlas : public ::testing::Test {
 protected:
  void SetUp() override {
    add("log", "void note(void) {}");
    add("table", "void note(void); void enter(void) { note(); } void look_up(void) {}");
    add("axpy", "void note(void); void blas_axpy(void) { note(); }", sass({80}, {"axpy_kernel"}));
    add("gemm", "void blas_gemm(void) {}",
        sass({80}, {"sgemm_128"}) + sass({86}, {"sgemm_64"}) + sass({90}, {"sgemm_32"}));
    add("solve", "void look_up(void); void blas_solve(void) { look_up(); }");
    // The orphans. One refers to nothing, and the other registers in the table.
    add("more_gemm", "", sass({80}, {"sgemm_64", "sgemm_32"}));
    add("solver", "void enter(void); __attribute__((constructor)) static void start(void) { enter(); }",
        sass({80}, {"solver_step"}));
  }

  void add(const std::string& name, const std::string& code, const std::string& entries = "",
           const std::string& section = ".nv_fatbin") {
    write_file(folder / "fatbin", fatbin_of(entries));
    const std::string fatbin =
        fmt::format(R"(__asm__(".section {0},\"a\"\n.balign 8\n{1}.incbin \"fatbin\"\n.text");)", section,
                    section == ".nv_fatbin" ? "" : fmt::format(".globl {0}_code; {0}_code: ", name));
    write_file(folder / "member.c", entries.empty() ? code : code + fatbin);
    output_of({.arguments = {"gcc", "-fPIC", "-c", "member.c", "-o", name + ".o"}, .folder = folder.path()});
    output_of({.arguments = {"ar", "rs", library.archives[0], name + ".o"}, .folder = folder.path()});
  }

  Coverage link(const std::string& function, const std::vector<std::string>& more = {}) {
    std::vector<std::string> arguments = {"gcc", "-shared", "-o", cell.payload(), "-Wl,-u," + function};
    arguments.insert(arguments.end(), more.begin(), more.end());
    arguments.push_back(library.archives[0]);
    output_of({.arguments = arguments});
    return link::combine({link::measure_library(library, cell)});
  }

  // The members that mode `minimal` adds to the last link, which must be those that `minimize` finds.
  Names added() const {
    Names names;
    for (const auto& member : link::minimal_members(library, {}, {cell.payload()}))
      names.push_back(member.name);
    const auto answer = link::minimize({.archives = library.archives, .binary = cell.payload()});
    Names named;
    for (const auto& member : answer.added) {
      if (!member.pulled_in_by) named.push_back(member.name);
    }
    EXPECT_EQ(named, names);
    EXPECT_EQ(answer.proof.lost.value_or(0), 0);
    return names;
  }

  TemporaryFolder folder;
  LinkedLibrary library{.name = "cublas", .mode = LinkMode::plain_static, .archives = {folder / "libblas.a"}};
  BuiltCell cell{.shipped = {{.name = "app.so", .library = "payload"}}, .library_folder = folder.path()};
};

TEST_F(SmallBlas, AProgramThatCallsOnlyAxpyLosesNothing) {
  const Coverage coverage = link("blas_axpy");
  EXPECT_EQ(coverage.lost, 0);
  EXPECT_EQ(coverage.libraries[0].by_sm.at("sm_80").unused, 4);
  EXPECT_THAT(added(), IsEmpty());
  EXPECT_EQ(link::minimal_members(library, {}).size(), 2);
  const auto answer =
      link::minimize({.archives = library.archives, .binary = cell.payload(), .explain = {"solver"}});
  EXPECT_THAT(answer.explanations.at(0).reason, HasSubstr("no code that could dispatch it"));
}

TEST_F(SmallBlas, AnOrphanIsLostWithKernelsOfItsOperationOrWithItsTable) {
  EXPECT_EQ(link("blas_gemm").lost, 2);
  EXPECT_THAT(added(), ElementsAre("more_gemm.o"));
  EXPECT_EQ(link("blas_solve").lost, 1);
  EXPECT_THAT(added(), ElementsAre("solver.o"));
}

TEST_F(SmallBlas, AnOrphanWithNoTieIsAlwaysLost) {
  add("stray", "", sass({80}, {"mystery"}));
  EXPECT_EQ(link("blas_axpy").lost, 1);
  EXPECT_THAT(added(), ElementsAre("stray.o"));
}

TEST_F(SmallBlas, WhatAnAddedMemberPullsInMayGiveAnotherAUse) {
  add("batched", "void enter(void); __attribute__((constructor)) static void begin(void) { enter(); }",
      sass({80}, {"sgemm_batched"}));
  EXPECT_EQ(link("blas_gemm").lost, 3);
  EXPECT_THAT(added(), ElementsAre("more_gemm.o", "solver.o", "batched.o"));
}

TEST_F(SmallBlas, AStrippedProgramLosesWhatItsKernelsCannotRuleOut) {
  const Coverage coverage = link("blas_axpy", {"-s"});
  EXPECT_EQ(coverage.lost, 1);
  EXPECT_THAT(coverage.libraries[0].note, HasSubstr("may be unused"));
  EXPECT_THAT(added(), ElementsAre("solver.o"));
  EXPECT_EQ(link("blas_gemm", {"-s"}).lost, 3);
  // After pruning, a kernel that is not there does not show that its member was dropped.
  cell.link.archs = {"sm_80"};
  EXPECT_EQ(link("blas_axpy", {"-s"}).lost, 3);
  EXPECT_EQ(link("blas_axpy").lost, 0);
}

TEST_F(SmallBlas, AStrippedProgramCallsNoFunctionThatWouldHaveBroughtMissingKernels) {
  add("matmul", "void blas_gemm(void), plan(void); void blas_matmul(void) { plan(); blas_gemm(); }");
  add("plan", "void plan(void) {}");
  add("tuned", "void plan(void); __attribute__((constructor)) static void begin(void) { plan(); }",
      sass({80}, {"tuned_step"}));
  link("blas_axpy", {"-s"});
  EXPECT_THAT(added(), ElementsAre("solver.o"));
  link("blas_matmul", {"-s"});
  EXPECT_THAT(added(), ElementsAre("more_gemm.o", "solver.o", "tuned.o"));
  // The link may have taken this one for the symbol.
  add("other_gemm", "void blas_gemm(void) {}");
  link("blas_axpy", {"-s"});
  EXPECT_THAT(added(), ElementsAre("solver.o", "tuned.o"));
}

TEST_F(SmallBlas, CubinsInPlainDataThatNothingNamesAreNeverLost) {
  add("tegra", "", sass({87}, {"sgemm_128"}), ".rodata");
  const Coverage coverage = link("blas_gemm");
  EXPECT_EQ(coverage.lost, 2);
  EXPECT_EQ(coverage.libraries[0].by_sm.at("sm_87").unused, 1);
  EXPECT_THAT(added(), ElementsAre("more_gemm.o"));
  EXPECT_EQ(link::minimal_members(library, {}).size(), 2);
}

TEST_F(SmallBlas, CubinsInDataAreLostWhereSomeCodeCouldFindThem) {
  const auto add_data = [&](const std::string& name, int sm, const std::string& code = "",
                            const std::string& section = ".rodata") {
    add(name, code, sass({sm}, {"sgemm_128"}), section);
  };
  add_data("weakly_named", 50);
  add("list",
      "extern char weakly_named_code[] __attribute__((weak)); char* blas_list(void) { return "
      "weakly_named_code; }");
  add_data("loads_itself", 60,
           "void load(void); __attribute__((constructor)) static void begin(void) { load(); }");
  add_data("shares_a_list", 70,
           "__attribute__((weak)) void* head; __attribute__((constructor)) static void begin(void) { head = "
           "begin; }");
  add("head", "__attribute__((weak)) void* head;");
  add_data("in_own_section", 75, "", "resources");
  EXPECT_THAT(link("blas_gemm").lost_by_sm, ElementsAre(Pair("sm_50", 1), Pair("sm_60", 1), Pair("sm_70", 1),
                                                        Pair("sm_75", 1), Pair("sm_80", 2)));
}

TEST_F(SmallBlas, KernelsWhoseLaunchersNothingCallsAreNeverLost) {
  const auto add_cuda_file = [&](const std::string& name, int sm, const std::string& more = "") {
    add(name,
        "void __cudaRegisterFatBinary(void), __cudaRegisterFunction(void*), note(void);"
        "__attribute__((weak)) void " +
            name +
            "(void) { note(); }"
            "__attribute__((constructor)) static void nvccs(void) { __cudaRegisterFatBinary(); "
            "__cudaRegisterFunction(" +
            name + "); }" + more,
        sass({sm}, {"sgemm_128"}));
  };
  add_cuda_file("uncalled", 50);
  add_cuda_file("helper", 52);
  add("uncalled_too", "void helper(void); __attribute__((weak)) void caller(void) { helper(); }");
  EXPECT_THAT(link("blas_gemm").lost_by_sm, ElementsAre(Pair("sm_80", 2)));

  add_cuda_file("enters_itself", 60,
                "void enter(void); __attribute__((constructor)) static void own(void) { enter(); }");
  add_cuda_file("entered", 61);
  add("registrar", "void entered(void); __attribute__((constructor)) static void own(void) { entered(); }");
  add("default", "__attribute__((weak)) void choose(void) {} void blas_choose(void) { choose(); }");
  add_cuda_file("overrides", 70, R"(__attribute__((visibility("hidden"))) void choose(void) {})");
  add_cuda_file("in_a_table", 75,
                R"(__attribute__((used, section("launchers"))) static void* entry = in_a_table;)");
  EXPECT_THAT(link("blas_gemm").lost_by_sm, ElementsAre(Pair("sm_60", 1), Pair("sm_61", 1), Pair("sm_70", 1),
                                                        Pair("sm_75", 1), Pair("sm_80", 2)));
}

TEST_F(SmallBlas, OnlyACubinThatTheSameGpuPrefersSupersedesALostOne) {
  std::map<std::string, Names> superseding;
  for (const auto& group : link("blas_gemm").lost_kernels) {
    for (const auto& name : group.names_by_family.begin()->second)
      superseding[name] = group.superseded_by.value();
  }
  EXPECT_EQ(superseding, (std::map<std::string, Names>{{"sgemm_32", {}}, {"sgemm_64", {"sm_86"}}}));
}

TEST(ShippedCode, NamesTheFormsThatHoldKernels) {
  const TemporaryFolder folder;
  const auto measured = [&](const std::string& bytes) {
    write_file(folder / "file", bytes);
    const ShippedFile file = package::measure_file({"file", "payload", folder / "file"});
    EXPECT_EQ(file.sha256, sha256(bytes));
    return file.code;
  };
  const std::string entries = sass({80}, {"a"}) + sass({90}, {}) + ptx({80}, {"a"});
  EXPECT_EQ(measured(library_of(entries).bytes()), (Names{"sm_80", "compute_80"}));
  EXPECT_EQ(measured(library_of(sass({90}, {})).bytes()), Names());
  EXPECT_EQ(measured("a text"), Names());
  const std::string damaged = entry_of(2, {100}, std::string(64, 'x'), binary::Compression::none);
  EXPECT_EQ(measured(library_of(entries + damaged).bytes()), std::nullopt);
}

}  // namespace
}  // namespace matrix::testing
