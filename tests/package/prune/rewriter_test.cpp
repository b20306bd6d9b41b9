// The rewriter, on made-up fatbins in what real linkers write. The system's loader is the judge.
#include <random>

#include "core/binary/synthetic.hpp"
#include "core/system/hash.hpp"
#include "core/system/process.hpp"
#include "core/text/strings.hpp"
#include "package/prune/linked_file.hpp"
#include "package/prune/prune.hpp"
#include "package/prune/self_check.hpp"
#include "workload/tracer/protocol.hpp"

namespace matrix::testing {
namespace {

using prune::Options;
using prune::Treatment;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

// Prints each fatbin as it lies in memory, after reading all that it once took. It also unwinds through the
// file and uses its thread-local data, both of which go by the program headers.
constexpr const char* dumper = R"(
#include <execinfo.h>
#include <stdio.h>
#include <string.h>
extern char* const fatbins[];
static __thread int seven = 7;
static char zeros[9000];
int dump(void) {
  void* frames[8];
  for (char* const* each = fatbins; *each; each += 2) {
    unsigned long size;
    for (volatile char* at = each[0]; at < each[1]; ++at) (void)*at;
    memcpy(&size, *each + 8, 8);
    fwrite(*each, 1, size + 16, stdout);
  }
  return seven++ != 7 || zeros[8999]++ || backtrace(frames, 8) < 3;
}
)";

struct Placed {
  std::string fatbin;
  std::string section = ".nv_fatbin,\"a\"";
  // The version of the wrapper that hands it to the runtime: 1, 2 for a device link, or 0 for none.
  int wrapper = 1;
};

class Rewriter : public ::testing::Test {
 protected:
  Rewriter() {
    write_file(work_ / "dump.c", dumper);
    write_file(work_ / "main.c", "int dump(void);\nint main(void) { return dump(); }\n");
    output_of({.arguments = {"cc", "-g", "-fPIC", "-c", "dump.c", "main.c"}, .folder = work_.path()});
  }

  fs::path link(const std::vector<Placed>& fatbins, const Names& flags = {"-shared"}) {
    std::string code = ".section .note.GNU-stack,\"\"\n";
    std::string table = ".data\n.globl fatbins\n.hidden fatbins\n.balign 8\nfatbins:\n";
    for (size_t i = 0; i < fatbins.size(); ++i) {
      write_file(work_ / std::to_string(i), fatbins[i].fatbin);
      code += fmt::format(".section {1}\n.balign 8\nf{0}: .incbin \"{0}\"\ne{0}:\n", i, fatbins[i].section);
      table += fmt::format(".quad f{0}, e{0}\n", i);
      if (fatbins[i].wrapper > 0)
        code +=
            fmt::format(".section .nvFatBinSegment,\"aw\"\n.balign 8\n.long 0x466243B1, {}\n.quad f{}, 0\n",
                        fatbins[i].wrapper, i);
    }
    write_file(work_ / "fatbins.s", code + table + ".quad 0\n");
    Command command{.arguments = {"cc", "fatbins.s", "dump.o", "-o", "input"}, .folder = work_.path()};
    command.arguments.insert(command.arguments.end(), flags.begin(), flags.end());
    if (flags.front() != "-shared") command.arguments.emplace_back("main.o");
    output_of(command);
    return work_ / "input";
  }

  // A library is linked against, too.
  Names kernels_in_memory(const fs::path& file) {
    const bool program = prune::is_program(ElfFile(read_file(file)));
    if (!program) output_of({.arguments = {"cc", "main.o", file, "-o", "user"}, .folder = work_.path()});
    return kernels_in(inventory_of(output_of({.arguments = {program ? file : work_ / "user"}})));
  }

  void expect_tools_keep(const fs::path& file, const Names& expected) {
    const std::string out = work_ / "patched";
    for (Names words : {Names{"strip", "-o", out},
                        {"llvm-strip", "-o", out},
                        {"patchelf", "--set-rpath", noise(300), "--output", out}}) {
      if (words[0] == "llvm-strip" && !find_program(words[0])) continue;
      SCOPED_TRACE(words[0]);
      words.push_back(file);
      output_of({.arguments = words});
      fs::permissions(out, fs::perms::owner_all);
      EXPECT_EQ(kernels_in_memory(out), expected);
    }
  }

  // Enough exports to fill the first page with the loader's tables, as in any real library.
  std::string many_exports() {
    std::string code;
    for (int i = 0; i < 400; ++i) code += fmt::format("int exported_{};\n", i);
    write_file(work_ / "exports.c", code);
    return "exports.c";
  }

  Names kernels_after(const std::string& entries, const Options& options) {
    report_ = prune::prune(link({{fatbin_of(entries)}}), work_ / "out", options);
    return kernels_in(read_inventory(work_ / "out"));
  }

  std::string noise(size_t bytes) {
    std::string text(bytes, '\0');
    for (char& each : text) each = static_cast<char>('a' + random_() % 16);
    return text;
  }

  std::string cubin(Arch arch, const std::string& kernel, size_t bytes,
                    Compression packing = Compression::none) {
    MadeElf made = cubin_of({kernel}, bytes);
    made.sections.back().content = noise(bytes);
    return entry_of(2, arch, made.bytes(), packing);
  }

  // Also lists the kernels that an sm_86 or an sm_90 runs.
  std::vector<Placed> random_fatbins(Names& expected) {
    const Names sections = {".nv_fatbin,\"a\"", ".nv_fatbin,\"a\"", ".rodata", ".data",
                            "__nv_relfatbin,\"a\""};
    std::vector<Placed> fatbins(2 + random_() % 6);
    for (size_t i = 0; i < fatbins.size(); ++i) {
      std::string entries;
      for (const int sm : {70, 80, 86, 89, 90, 120}) {
        // The first always has room to spare, and something to keep.
        const bool always = i == 0 && (sm == 70 || sm == 86 || sm == 90);
        if (!always && sm != 120 && random_() % 3 == 0) continue;
        const std::string kernel = fmt::format("k{}", i);
        entries += always
                       ? cubin({sm}, kernel, 40'000)
                       : cubin({sm}, kernel, 16 << random_() % 12, static_cast<Compression>(random_() % 3));
        if (sm == 80 || sm == 86 || sm == 90) expected.push_back(fmt::format("sm_{} {}", sm, kernel));
      }
      fatbins[i] = {fatbin_of(entries), sections[i == 0 ? 0 : random_() % sections.size()]};
    }
    return fatbins;
  }

  TemporaryFolder work_;
  std::mt19937 random_{17};  // NOLINT(cert-msc51-cpp,cert-msc32-c)
  prune::PruneReport report_;
};

TEST_F(Rewriter, EachLinkersOutputShrinksAndLoads) {
  const std::vector<Names> kinds = {
      {"-shared"}, {"-shared", "-Wl,-z,noseparate-code,-z,max-page-size=0x200000"}, {"-pie"}, {"-no-pie"}};
  size_t linkers = 0;
  for (const std::string linker : {"bfd", "gold", "lld", "mold"}) {
    if (!find_program("ld." + linker)) continue;
    ++linkers;
    for (Names flags : kinds) {
      if (linker == "gold" && flags.size() > 1) flags.back() = "-Wl,-z,max-page-size=0x200000";
      flags.push_back("-fuse-ld=" + linker);
      SCOPED_TRACE(shell_join(flags));
      Names expected;
      const fs::path input = link(random_fatbins(expected), flags);
      const std::string before = read_file(input);
      const Options options{.gpus = {{86}, {90}},
                            .compress = random_() % 2 == 0,
                            .strip_debug = random_() % 2 == 0,
                            .strip_symbols = random_() % 2 == 0};
      const auto report = prune::prune(input, work_ / "out", options);
      const std::string after = read_file(work_ / "out");
      EXPECT_EQ(read_file(input), before);
      EXPECT_LT(after.size(), before.size() - 20'000);
      EXPECT_EQ(report.bytes_after, after.size());
      EXPECT_EQ(prune::prune(input, {}, options).bytes_after, after.size());
      EXPECT_EQ(kernels_in_memory(work_ / "out"), expected);
      EXPECT_THAT(kernels_in(inventory_of(after)), ::testing::UnorderedElementsAreArray(expected));
      EXPECT_EQ(std::ranges::any_of(ElfFile(after).sections(), prune::is_debug_section),
                !options.strip_debug);
      EXPECT_EQ(ElfFile(after).symbols().size() == 0, options.strip_symbols);

      prune::prune(work_ / "out", work_ / "twice", options);
      EXPECT_TRUE(read_file(work_ / "twice") == after);
      expect_tools_keep(work_ / "out", expected);
      prune::prune(work_ / "out", work_ / "further", {.gpus = {{90}}});
      std::erase_if(expected, [](const std::string& kernel) { return !kernel.starts_with("sm_90"); });
      EXPECT_EQ(kernels_in_memory(work_ / "further"), expected);
    }
  }
  EXPECT_GE(linkers, 2);
}

TEST_F(Rewriter, ManyHolesSurviveStripAndLeaveTheBuildIdInACoreDump) {
  write_file(work_ / "crash.c",
             "#include <stdlib.h>\n__attribute__((constructor)) static void crash() { if (getenv(\"CRASH\")) "
             "abort(); }");
  const std::string id = "0123456789abcdef0123456789abcdef01234567";
  bool dumped = false;
  for (const auto& [kind, count] :
       {std::pair("-pie", 90), {"-no-pie", 90}, {"-shared", 3}, {"-shared", 300}}) {
    SCOPED_TRACE(fmt::format("{} with {} fatbins", kind, count));
    const std::vector<Placed> fatbins(count, {fatbin_of(cubin({80}, "k", 13'000) + sass({90}, {"k"}))});
    const fs::path input =
        link(fatbins, {kind, "-fPIC", "-rdynamic", many_exports(), "crash.c", "-Wl,--build-id=0x" + id});
    const auto report = prune::prune(input, work_ / "out", {.gpus = {{90}}});
    const bool program = kind != std::string("-shared");
    EXPECT_GE(report.bytes_before - report.bytes_after, (program ? 45 : count - 1) * 8192);
    // Linux before 6.17 refuses a program whose table is longer than a page.
    EXPECT_LE(ElfFile(read_file(work_ / "out")).header().e_phnum, program ? 72 : 1024);
    expect_tools_keep(work_ / "out", Names(count, "sm_90 k"));
    EXPECT_EQ(kernels_in_memory(work_ / "out"), Names(count, "sm_90 k"));
    const TemporaryFolder dump;
    run_process(
        {.arguments = {"sh", "-c", "ulimit -c unlimited; CRASH=1 \"$0\"", work_ / (program ? "out" : "user")},
         .folder = dump.path()});
    for (const fs::path& core : list_folder(dump.path())) {
      dumped = true;
      EXPECT_THAT(output_of({.arguments = {"eu-unstrip", "-n", "--core", core}}), HasSubstr(id));
    }
  }
  if (!dumped) GTEST_SKIP() << "this machine puts no core dump in the working folder";
}

TEST_F(Rewriter, OnlyWhatTheRuntimeAloneReadsIsChanged) {
  const std::string fatbin = fatbin_of(sass({80}, {"k"}) + sass({90}, {"k"}));
  const auto report =
      prune::prune(link({{fatbin, ".nv_fatbin,\"a\"", 0}, {fatbin, ".rodata", 1}, {fatbin, ".rodata", 0}}),
                   work_ / "out", {.gpus = {{90}}});
  EXPECT_THAT(kernels_in_memory(work_ / "out"), ElementsAre("sm_90 k", "sm_90 k", "sm_80 k", "sm_90 k"));
  EXPECT_EQ(report.files.at(0).embedded_code_bytes, fatbin.size());
  EXPECT_EQ(report.findings.at(0).kind, "embedded-code");
}

TEST_F(Rewriter, RelocatableCodeGoesOnlyWhereEveryDeviceLinkHasACubin) {
  const Placed source{fatbin_of(sass({80}, {"r"}) + sass({90}, {"r"}) + ptx({90}, {"r"})),
                      "__nv_relfatbin,\"a\""};
  const auto linked = [](const std::string& entries, int wrapper = 2) {
    return Placed{fatbin_of(entries), ".nv_fatbin,\"a\"", wrapper};
  };
  const auto left = [&](std::vector<Placed> fatbins, const Options& options = {}) {
    fatbins.push_back(source);
    prune::prune(link(fatbins), work_ / "out", options);
    Names kernels = kernels_in_memory(work_ / "out");
    std::erase_if(kernels, [](const std::string& kernel) { return !kernel.ends_with(" r"); });
    return kernels;
  };
  const std::string both = sass({80}, {"k"}) + sass({90}, {"k"});
  EXPECT_THAT(left({linked(both)}), ElementsAre("sm_90 ptx r"));
  EXPECT_THAT(left({linked(both)}, {.gpus = {{90}}}), IsEmpty());
  EXPECT_THAT(left({linked(both), linked(sass({80}, {"k"}))}), ElementsAre("sm_90 r", "sm_90 ptx r"));
  EXPECT_THAT(left({linked(both), linked("")}), ::testing::SizeIs(3));
  EXPECT_THAT(left({linked(both, 1)}), ::testing::SizeIs(3));
}

TEST_F(Rewriter, WithNoOptionsOnlyPtxThatNoGpuLoadsGoes) {
  EXPECT_THAT(
      kernels_after(
          sass({80}, {"a"}) + sass({90}, {"a"}) + ptx({70}, {"a"}) + ptx({80}, {"a"}) + ptx({90}, {"a"}), {}),
      ElementsAre("sm_80 a", "sm_90 a", "sm_70 ptx a", "sm_90 ptx a"));
  EXPECT_THAT(report_.lost_gpus, IsEmpty());
  EXPECT_THAT(report_.raised_drivers, IsEmpty());
}

TEST_F(Rewriter, PlusPtxKeepsFutureGpusAndTheReportNamesWhatIsLost) {
  const std::string entries =
      sass({80}, {"a"}) + sass({90}, {"a"}) + sass({120}, {"a"}) + ptx({90}, {"a"}) + ptx({120}, {"a"});
  Options options;
  options.add_gpu("9.0");
  EXPECT_THAT(kernels_after(entries, options), ElementsAre("sm_90 a"));
  EXPECT_THAT(report_.lost_gpus, ::testing::IsSupersetOf({"sm_80", "sm_100", "sm_120", "future"}));
  options.add_gpu("9.0+PTX");
  EXPECT_THAT(kernels_after(entries, options), ElementsAre("sm_90 a", "sm_90 ptx a"));
  EXPECT_THAT(report_.lost_gpus, ::testing::Each(::testing::StartsWith("sm_8")));
  EXPECT_THAT(report_.gpus_left_to_ptx, ElementsAre("sm_120"));
}

TEST_F(Rewriter, Aarch64KeepsItsLargePages) {
  const fs::path input = link({{fatbin_of(cubin({80}, "k", 400'000) + sass({90}, {"k"}))}},
                              {"-shared", "-Wl,-z,max-page-size=0x10000"});
  write_file(input, patched(read_file(input), offsetof(Elf64_Ehdr, e_machine), uint16_t{EM_AARCH64}));
  const auto report = prune::prune(input, work_ / "out", {.gpus = {{90}}});
  EXPECT_LT(report.bytes_after, report.bytes_before - 200'000);
  const std::string after = read_file(work_ / "out");
  for (const Elf64_Phdr& segment : prune::program_headers(ElfFile(after))) {
    if (segment.p_type != PT_LOAD) continue;
    EXPECT_EQ(segment.p_align, 0x10000);
    EXPECT_EQ(segment.p_vaddr % 0x10000, segment.p_offset % 0x10000);
  }
}

TEST_F(Rewriter, PtxStaysWhereItIsLoadedOrHasMoreKernels) {
  const std::string entries = sass({80}, {"a"}) + ptx({70}, {"a"}) + ptx({80}, {"a"}) + ptx({100}, {"a"});
  EXPECT_THAT(kernels_after(entries, {.gpus = {{86}}}), ElementsAre("sm_80 a"));
  EXPECT_THAT(kernels_after(entries, {.gpus = {{90}}}), ElementsAre("sm_80 ptx a"));
  EXPECT_THAT(kernels_after(sass({80}, {"a"}) + ptx({80}, {"b"}), {.gpus = {{80}}}),
              ElementsAre("sm_80 a", "sm_80 ptx b"));
  EXPECT_THAT(kernels_after(sass({90, 'a'}, {"a"}) + sass({100, 'a'}, {"b"}) + sass({100, 'f'}, {"c"}),
                            {.gpus = {{90}, {103}}}),
              ElementsAre("sm_90a a", "sm_100f c"));
}

TEST_F(Rewriter, ATargetWithNoCodeIsRefusedUnlessTheFileIsOptional) {
  const auto refusal = [](const char* words) {
    return ::testing::ThrowsMessage<InputError>(HasSubstr(words));
  };
  EXPECT_THAT([&] { kernels_after(sass({90}, {"a"}), {.gpus = {{75}}}); },
              refusal("no code of its own for T4 (sm_75), since the input"));
  EXPECT_THAT([&] { kernels_after(sass({90}, {"a"}), {.gpus = {{90}}, .dropped_cubins = {90}}); },
              refusal("since --drop"));
  EXPECT_FALSE(fs::exists(work_ / "out"));
  EXPECT_THAT(kernels_after(sass({90}, {"a"}), {.gpus = {{75}}, .optional_files = {"in*"}}), IsEmpty());
  EXPECT_EQ(report_.findings.at(0).summary, "No code for T4 (sm_75) in input");
}

TEST_F(Rewriter, AFatbinWithAnUnknownEntryIsKeptAndReported) {
  const std::string entries = sass({75}, {"a"}) + entry_of(0x200, {90}, "an index", Compression::none);
  kernels_after(entries, {.gpus = {{90}}});
  EXPECT_TRUE(read_file(work_ / "out") == read_file(work_ / "input"));
  EXPECT_EQ(report_.files.at(0).unread_code_bytes, entries.size());
  EXPECT_EQ(report_.findings.at(0).kind, "unread-code");
}

TEST_F(Rewriter, AFileWithAppendedDataIsKeptAndReported) {
  const fs::path input = link({{fatbin_of(cubin({80}, "k", 50'000))}});
  write_file(input, read_file(input) + "an archive");
  const auto file = prune::prune(input, work_ / "out", {.gpus = {{90}}}).files.at(0);
  EXPECT_EQ(file.treatment, Treatment::not_understood);
  EXPECT_THAT(file.reason, HasSubstr("appended"));
  EXPECT_TRUE(read_file(work_ / "out") == read_file(input));
}

TEST_F(Rewriter, NvidiasCodeIsKnownUnderAnyName) {
  const auto treatment = [&](const std::string& flag, bool permitted = false) {
    const fs::path input =
        link({{fatbin_of(cubin({80}, "k", 50'000) + sass({90}, {"k"}))}}, {"-shared", flag});
    return prune::prune(input, {}, {.gpus = {{90}}, .modify_nvidia_libraries = permitted})
        .files.at(0)
        .treatment;
  };
  EXPECT_EQ(treatment("-Wl,-soname,libcublasLt-1a2b3c4d.so.12"), Treatment::proprietary);
  EXPECT_EQ(treatment("-Wl,-soname,libcudart-1a2b3c4d.so.12"), Treatment::proprietary);
  EXPECT_EQ(treatment("-Wl,-soname,libcudart.1a2b3c4d.so.12"), Treatment::proprietary);
  EXPECT_EQ(treatment("-Wl,-soname,libnccl.so.2"), Treatment::pruned);
  EXPECT_EQ(treatment("-Wl,-soname,libnvoptix.so.1"), Treatment::proprietary);
  const auto define_function = [&](int bytes) {
    write_file(
        work_ / "vendor.c",
        fmt::format(R"(__attribute__((visibility("hidden"))) void cudnnCreate() {{ asm(".skip {}"); }})",
                    bytes));
  };
  define_function(5);
  EXPECT_EQ(treatment("vendor.c"), Treatment::pruned);
  define_function(5000);
  EXPECT_EQ(treatment("vendor.c"), Treatment::proprietary);
  EXPECT_EQ(treatment("vendor.c", true), Treatment::pruned);
}

TEST_F(Rewriter, NvidiasCodeIsKnownByItsKernelsAndByItsPackagesLicence) {
  const auto treatment = [](const fs::path& input) {
    return prune::prune(input, {}, {.gpus = {{90}}}).files.at(0).treatment;
  };
  const auto library_with = [&](const std::string& kernel) {
    return link({{fatbin_of(sass({80}, {kernel}) + sass({90}, {kernel}))}}, {"-shared", "-s"});
  };
  EXPECT_EQ(treatment(library_with("ampere_sgemm_128x64_nn")), Treatment::proprietary);
  write_file(work_ / "site/vendor/libnew.so", read_file(library_with("k")));
  write_file(work_ / "site/vendor-1.dist-info/RECORD", "vendor/libnew.so,,\n");
  for (const auto& [licence, expected] :
       {std::pair("License: Copyright NVIDIA. BSD", Treatment::pruned),
        {"License: NVIDIA Proprietary Software", Treatment::proprietary},
        {"License-Expression: LicenseRef-NVIDIA-SOFTWARE-LICENSE", Treatment::proprietary}}) {
    write_file(work_ / "site/vendor-1.dist-info/METADATA", fmt::format("Name: vendor\n{}\n", licence));
    EXPECT_EQ(treatment(work_ / "site/vendor"), expected) << licence;
    EXPECT_EQ(treatment(work_ / "site/vendor/libnew.so"), expected) << licence;
  }
}

TEST_F(Rewriter, AWorkloadKeepsItsCubinsAndAllOfOtherTargets) {
  const fs::path input = link({{fatbin_of(sass({80}, {"used"}) + sass({90}, {"used"}, Compression::zstd))},
                               {fatbin_of(sass({80}, {"idle"}) + sass({90}, {"idle"}) + ptx({90}, {"idle"}))},
                               {fatbin_of(ptx({90}, {"compiled"}))}});
  const Options options{
      .gpus = {{80}, {90}},
      .workload =
          stubs::Workload{
              .commands = {{"run",
                            "sm_90",
                            {fmt::format("{:x}", tracer::cubin_hash(cubin_of({"used"}).bytes()))}}},
              .files = {{"input", fs::file_size(input), sha256_of_file(input)}}},
      .only_loaded_cubins = true};
  prune::prune(input, work_ / "out", options);
  EXPECT_THAT(kernels_in_memory(work_ / "out"),
              ElementsAre("sm_80 used", "sm_90 used", "sm_80 idle", "sm_90 ptx compiled"));
}

TEST_F(Rewriter, TheSelfCheckSeesLostCodeAndChangedMemory) {
  const fs::path input = link({{fatbin_of(cubin({80}, "k", 50'000) + sass({90}, {"k"}))}});
  prune::prune(input, work_ / "out", {.gpus = {{90}}});
  const std::string before = read_file(input);
  std::string after = read_file(work_ / "out");
  const auto faults = [&](Arch gpu) {
    const prune::LinkedFile file(before, "input");
    return prune::faults_of_pruned(before, file.fatbins(), after, {{.gpus = {gpu}}, file.fatbins(), {}});
  };
  EXPECT_THAT(faults({90}), IsEmpty());
  EXPECT_THAT(faults({80}), ElementsAre(HasSubstr("lost code that a target loads")));
  for (const ElfSection& section : ElfFile(after).sections()) {
    if (section.name == ".text") after[section.offset] ^= 1;
  }
  EXPECT_THAT(faults({90}), ElementsAre(HasSubstr("Memory differs")));
}

}  // namespace
}  // namespace matrix::testing
