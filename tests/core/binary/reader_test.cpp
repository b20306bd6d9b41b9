#include <random>

#include "core/binary/synthetic.hpp"
#include "testing/errors.hpp"

namespace matrix::testing {

using namespace binary;

namespace {

TEST(Reader, FindsFatbinsInAnySectionAtAnyAlignment) {
  for (const char* section :
       {".nv_fatbin", "__nv_relfatbin", ".cask_resource", ".data", ".rodata", ".text"}) {
    const std::string file =
        MadeElf{.sections = {{section, std::string(3, '\0') + fatbin_of(mixed_entries())}}}.bytes();
    const Inventory inventory = inventory_of(file);
    EXPECT_EQ(kernels_in(inventory), mixed_kernels()) << section;
    EXPECT_EQ(inventory.objects[0].images[0].section, section);
    EXPECT_EQ(section_bytes(inventory), file.size());
  }
}

TEST(Reader, CountsTheSectionsOfSingleFunctionsAndVariablesTogether) {
  MadeElf file;
  for (const char* name :
       {".text._Z1f", ".text._Z1g", ".tdata._Z1v", ".rela.ldata.w", ".rela.data.rel.ro.x", ".data.rel.ro",
        ".data.rel.ro.y", ".textual", ".rela.lib_ed2a0aff43ccb031b0b3416c8ac3a8d0235f221d"})
    file.sections.push_back({name, "12345678"});
  EXPECT_THAT(inventory_of(file.bytes()).bytes_by_section(),
              ::testing::IsSupersetOf(std::map<std::string, uint64_t>{{".text", 16},
                                                                      {".tdata", 8},
                                                                      {".rela.ldata", 8},
                                                                      {".rela.data", 8},
                                                                      {".data.rel.ro", 16},
                                                                      {".textual", 8},
                                                                      {".rela.lib", 8}}));
}

TEST(Reader, FindsAFatbinAcrossTheSeamOfTwoPieces) {
  for (const size_t before_seam : {0, 1, 4, 7, 8}) {
    const std::string data = std::string((4 << 20) - before_seam, 'x') + fatbin_of(mixed_entries());
    EXPECT_EQ(kernels_in(inventory_of(MadeElf{.sections = {{".data", data}}}.bytes())), mixed_kernels());
  }
}

TEST(Reader, TheMagicNumberAloneIsNoFatbin) {
  const std::string data = std::string(fatbin_signature) + std::string(200, 'x');
  EXPECT_THAT(kernels_in(inventory_of(MadeElf{.sections = {{".rodata", data}}}.bytes())), IsEmpty());
}

TEST(Reader, CountsOnlyKernelsThatAreDefined) {
  MadeElf cubin = cubin_of({"kernel"});
  cubin.functions.push_back({.name = "device_function"});
  cubin.functions.push_back({.name = "launched", .other = 0x10, .section = SHN_UNDEF});
  const std::string text =
      ".version 8.0\n.extern .entry declared(\n);\n.entry later(.param .u32 n);\n"
      "// .entry comment() {\n.func not.entry() {}\n.entry later(.param .u32 n)\n{\n}\n";
  const std::string entries =
      entry_of(2, {80}, cubin.bytes(), Compression::none) + entry_of(1, {80}, text, Compression::none);
  EXPECT_THAT(kernels_in(inventory_of(fatbin_of(entries))), ElementsAre("sm_80 kernel", "sm_80 ptx later"));
}

TEST(Reader, TakesALoneCubinsArchitectureFromItsHeaderAndNotes) {
  const auto arch = [](char abi, uint32_t flags, const std::string& options) {
    MadeElf cubin = cubin_of({"a"});
    cubin.sections.push_back({".note.nv.tkinfo", options});
    const std::string bytes =
        patched(patched(cubin.bytes(), EI_ABIVERSION, abi), offsetof(Elf64_Ehdr, e_flags), flags);
    return kernels_in(inventory_of(bytes)).at(0);
  };
  EXPECT_EQ(arch(7, 0x500550, ""), "sm_80 a");
  EXPECT_EQ(arch(7, 0x5A0D5A, ""), "sm_90a a");
  EXPECT_EQ(arch(8, 0x6006402, "-arch sm_100 -m 64"), "sm_100 a");
  EXPECT_EQ(arch(8, 0x6006402, "-arch sm_100a -m 64"), "sm_100a a");
  EXPECT_EQ(arch(8, 0x6006402, "-arch sm_100f -m 64"), "sm_100f a");
}

TEST(Reader, ReportsEachEntryThatItCannotDecode) {
  const std::string packed = sass({80}, {"lost"}, Compression::zstd);
  const std::vector<std::pair<std::string, std::string>> damaged = {
      {patched(packed, entry_header_bytes, 0), "its zstd data does not unpack"},
      {patched(sass({80}, {"lost"}, Compression::lz4), unpacked_size_field, 50),
       "its LZ4 data does not unpack"},
      {patched(packed, unpacked_size_field, uint64_t{1} << 40), "claim to unpack to 1099511627776"},
      {entry_of(2, {80}, "no cubin", Compression::none), "not an ELF file"},
      {entry_of(1, {80}, "no text", Compression::none), "not PTX text"},
      {entry_of(64, {80}, "new", Compression::none), "unknown kind 64"}};
  for (const auto& [entry, message] : damaged) {
    EXPECT_THAT(kernels_in(inventory_of(library_of(entry + sass({90}, {"kept"})).bytes())),
                ElementsAre(AllOf(StartsWith("sm_80"), HasSubstr(message)), "sm_90 kept"));
  }
  const std::string section = fatbin_of(patched(packed, 4, 0)) + fatbin_of(sass({90}, {"kept"})) + "junk";
  EXPECT_THAT(kernels_in(inventory_of(MadeElf{.sections = {{".nv_fatbin", section}}}.bytes())),
              ElementsAre(HasSubstr("not a fatbin entry's header"), "sm_90 kept", HasSubstr("not a fatbin")));
}

TEST(Reader, RefusesWhatWouldUnpackBeyondItsLimits) {
  const std::string entry = entry_of(2, {80}, std::string(40'000, 'x'), Compression::none);
  const auto claiming = [&](uint64_t bytes) {
    return patched(patched(entry, 0x28, uint64_t{0x8000}), unpacked_size_field, bytes);
  };
  EXPECT_THAT(kernels_in(inventory_of(library_of(claiming(1'200'000'000)).bytes())),
              ElementsAre(HasSubstr("more than the limit of 1.00 GB")));
  std::string many;
  for (int count = 0; count < 65; ++count) many += claiming(1'000'000'000);
  EXPECT_THAT(error_of([&] { inventory_of(library_of(many).bytes()); }),
              AllOf(StartsWith("libapp.so: "), HasSubstr("more than the limit of 64")));
}

TEST(Reader, AFileCutAnywhereIsRefusedByName) {
  const std::string file = library_of(mixed_entries()).bytes();
  for (size_t size = 0; size < file.size(); ++size) {
    ASSERT_THAT(error_of([&] { inventory_of(file.substr(0, size)); }), StartsWith("libapp.so: ")) << size;
  }
  EXPECT_THAT(error_of([] { inventory_of("GROUP(libc.so.6)"); }), HasSubstr("not a CUDA binary"));
  EXPECT_THAT(error_of([&] { inventory_of(patched(file, EI_CLASS, char{ELFCLASS32})); }),
              HasSubstr("not a 64-bit"));
}

TEST(Reader, EveryByteIsAccountedForWhateverIsDamaged) {
  const std::string file = library_of(mixed_entries()).bytes();
  std::mt19937 random(1);
  int accepted = 0;
  for (int round = 0; round < 2000; ++round) {
    std::string damaged = file;
    for (int count = 0; count < 3; ++count) damaged[random() % file.size()] = static_cast<char>(random());
    try {
      ASSERT_EQ(section_bytes(inventory_of(damaged)), file.size()) << round;
      ++accepted;
    } catch (const InputError& error) {
      ASSERT_THAT(error.what(), StartsWith("libapp.so: "));
    }
  }
  EXPECT_GT(accepted, 1000);
}

TEST(Reader, TakesVersionsFromTheCodeOfEitherProcessor) {
  const auto version = [](uint16_t machine, const std::string& code, const std::string& name = "libapp.so") {
    const MadeElf file{.machine = machine,
                       .sections = {{".text", code}},
                       .functions = {{.name = "cudnnGetVersion", .size = code.size()}}};
    return inventory_of(file.bytes(), name).host.vendors.at("cuDNN").version;
  };
  const auto move = [](uint32_t number) { return "\xB8" + bytes_of(number); };
  EXPECT_EQ(version(EM_X86_64, move(7605)), "7.6.5");
  EXPECT_EQ(version(EM_X86_64, move(91001)), "9.10.1");
  EXPECT_EQ(version(EM_X86_64, move(7605) + move(8005)), "");
  // lea 0x1e1c(%rip),%rdi, in cuDNN 9.14, is not a comparison with 7708.
  EXPECT_EQ(version(EM_X86_64, "\x48\x8D\x3D" + bytes_of(7708)), "");
  EXPECT_EQ(version(EM_X86_64, move(7708), "libcudnn.so.9"), "9");
  EXPECT_EQ(version(EM_X86_64, move(91400), "libcudnn.so.9"), "9.14.0");
  // mov x0, #0x66fc; movk x0, #1, lsl #16
  EXPECT_EQ(version(EM_AARCH64, bytes_of(0xD28CDF80) + bytes_of(0xF2A00020)), "9.19.0");
}

}  // namespace
}  // namespace matrix::testing
