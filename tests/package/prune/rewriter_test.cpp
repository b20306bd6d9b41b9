// The rewriter, on made-up fatbins in what real linkers write. The system's loader is the judge.
#include <random>

#include "core/binary/synthetic.hpp"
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
        const bool always = i == 0 && (sm == 70 || sm == 90);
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
      const Options options{
          .gpus = {{86}, {90}}, .compress = random_() % 2 == 0, .strip_debug = random_() % 2 == 0};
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

      prune::prune(work_ / "out", work_ / "twice", options);
      EXPECT_TRUE(read_file(work_ / "twice") == after);
      if (flags.front() == "-shared") {
        output_of({.arguments = {"strip", work_ / "twice"}});
        EXPECT_EQ(kernels_in_memory(work_ / "twice"), expected);
        output_of({.arguments = {"patchelf", "--set-rpath", noise(300), "--output", work_ / "patched",
                                 work_ / "out"}});
        EXPECT_EQ(kernels_in_memory(work_ / "patched"), expected);
      }
      prune::prune(work_ / "out", work_ / "further", {.gpus = {{90}}});
      std::erase_if(expected, [](const std::string& kernel) { return !kernel.starts_with("sm_90"); });
      EXPECT_EQ(kernels_in_memory(work_ / "further"), expected);
    }
  }
  EXPECT_GE(linkers, 2);
}

TEST_F(Rewriter, AProgramKeepsWithinTheKernelsLimitOnSegments) {
  const std::vector<Placed> fatbins(90, {fatbin_of(cubin({80}, "k", 9'000) + sass({90}, {"k"}))});
  prune::prune(link(fatbins, {"-pie"}), work_ / "out", {.gpus = {{90}}});
  EXPECT_EQ(ElfFile(read_file(work_ / "out")).header().e_phnum, 73);
  EXPECT_EQ(kernels_in_memory(work_ / "out"), Names(90, "sm_90 k"));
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

TEST_F(Rewriter, ATargetWithNoCodeIsAWarning) {
  EXPECT_THAT(kernels_after(sass({90}, {"a"}), {.gpus = {{75}}}), IsEmpty());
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
  write_file(work_ / "vendor.c", "__attribute__((visibility(\"hidden\"))) int cudnnCreate() { return 0; }");
  EXPECT_EQ(treatment("vendor.c"), Treatment::proprietary);
  EXPECT_EQ(treatment("vendor.c", true), Treatment::pruned);
}

TEST_F(Rewriter, AWorkloadKeepsItsCubinsAndAllOfOtherTargets) {
  const fs::path input = link({{fatbin_of(sass({80}, {"used"}) + sass({90}, {"used"}, Compression::zstd))},
                               {fatbin_of(sass({80}, {"idle"}) + sass({90}, {"idle"}) + ptx({90}, {"idle"}))},
                               {fatbin_of(ptx({90}, {"compiled"}))}});
  const Options options{.gpus = {{80}, {90}},
                        .workload = prune::Workload{
                            "a record", {90}, {tracer::cubin_hash(cubin_of({"used"}).bytes())}, {"input"}}};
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
    return prune::faults_of_pruned(before, prune::find_fatbins(before).fatbins, after, {.gpus = {gpu}});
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
