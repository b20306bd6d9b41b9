#include <random>

#include "inspect/cubin_start.hpp"
#include "inspect/kernel_name.hpp"
#include "inspect/package.hpp"
#include "support/files.hpp"
#include "support/process.hpp"
#include "synthetic.hpp"
#include "testing/errors.hpp"

namespace matrix::testing {
namespace {

using ::testing::EndsWith;
using ::testing::StartsWith;

constexpr std::array compressions = {Compression::lz4, Compression::zstd};

std::string mixed_entries() {
  return sass({75}, {"a", "b"}) + sass({90, 'a'}, {"a"}, Compression::lz4) +
         sass({100, 'f'}, {"c"}, Compression::zstd) + ptx({80}, {"d"}, Compression::zstd);
}

Names mixed_kernels() {
  return {"sm_75 a", "sm_75 b", "sm_90a a", "sm_100f c", "sm_80 ptx d"};
}

uint64_t section_bytes(const Inventory& inventory) {
  uint64_t sum = 0;
  for (const auto& [section, bytes] : inventory.bytes_by_section()) sum += bytes;
  return sum;
}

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

// How many kernels the start of the cubin tells; nothing if it has to be read whole.
std::optional<size_t> kernels_at_start(const std::string& cubin, Compression compression) {
  const std::string fatbin = fatbin_of(entry_of(2, {80}, cubin, compression));
  EXPECT_EQ(kernels_in(inventory_of(fatbin)), kernels_in(inventory_of(fatbin, "x", Depth::thorough)));
  const auto entries = find_fatbin_entries(fatbin, Surroundings::padding_only);
  EntryUnpacker unpacker;
  unpacker.open(entries.at(0));
  const auto symbols = symbols_at_start(unpacker);
  if (!symbols) return std::nullopt;
  EXPECT_LT(unpacker.first(0).size(), cubin.size() / 4);
  return kernels_among(*symbols, cubin.size()).size();
}

// Runs of zeros, of noise and of what came before, as in a cubin.
std::string mixed_bytes(std::mt19937& random, size_t size) {
  std::string bytes(1, 'x');
  const size_t longest = size_t{8} << random() % 10;
  while (bytes.size() < size) {
    const size_t length = random() % longest + 1;
    const size_t kind = random() % 8;
    if (kind == 0) bytes.append(length, '\0');
    if (kind > 1) bytes += bytes.substr(random() % bytes.size(), length);
    for (size_t count = 0; kind == 1 && count < length; ++count) bytes += static_cast<char>(random() % 64);
  }
  return bytes;
}

// This holds zstd to what it does not promise: see cut_zstd_short().
TEST(EntryUnpacker, GivesATrueStartWithoutUnpackingAWholeBlock) {
  std::mt19937 random(7);
  EntryUnpacker unpacker;
  int cut_short = 0;
  for (int round = 0; round < 200; ++round) {
    const std::string image = mixed_bytes(random, 20'000 + random() % 250'000);
    const std::string fatbin = fatbin_of(entry_of(2, {80}, image, Compression::zstd));
    const auto entries = find_fatbin_entries(fatbin, Surroundings::padding_only);
    unpacker.open(entries.at(0));
    // A stream gives exactly 8 KiB here.
    cut_short += unpacker.first(64).size() != 8192 ? 1 : 0;
    for (size_t wanted = 64; wanted < 2 * image.size(); wanted += random() % (2 * wanted)) {
      const Bytes start = unpacker.first(wanted);
      ASSERT_GE(start.size(), std::min(wanted, image.size())) << round;
      ASSERT_TRUE(image.starts_with(start)) << round << ", " << wanted;
    }
  }
  EXPECT_GT(cut_short, 100);
}

TEST(CubinStart, IsEnoughInTheLayoutsOfNvidiasTools) {
  Names names;
  for (int count = 0; count < 300; ++count) names.push_back(fmt::format("kernel_{:060}", count));
  MadeElf assembled = cubin_of({"a", "b"}, 200'000);
  assembled.table_first = true;
  MadeElf struck_out = cubin_of({"first", "second_of_two"}, 200'000);
  struck_out.functions[0].name += std::string(50, '\0');
  struck_out.sections[1].name += std::string(50, '\0');
  for (const Compression compression : compressions) {
    EXPECT_EQ(kernels_at_start(cubin_of(names, 2000).bytes(), compression), 300);
    EXPECT_EQ(kernels_at_start(assembled.bytes(), compression), 2);
    EXPECT_EQ(kernels_at_start(struck_out.bytes(), compression), 2);
  }
}

TEST(CubinStart, IsNotTrustedWhereSectionsAndSymbolsDisagree) {
  MadeElf one_section = cubin_of({"a"}, 200'000);
  one_section.functions.push_back({"b", 0x10});
  MadeElf no_symbol = cubin_of({"a", "b"}, 200'000);
  no_symbol.functions.pop_back();
  MadeElf assembled = no_symbol;
  assembled.table_first = true;
  const std::string other_start = patched(cubin_of({"a"}, 200'000).bytes(), sizeof(Elf64_Ehdr) + 1, 'X');
  for (const Compression compression : compressions) {
    for (const auto& cubin : {one_section.bytes(), no_symbol.bytes(), assembled.bytes(), other_start}) {
      EXPECT_EQ(kernels_at_start(cubin, compression), std::nullopt);
    }
  }
}

TEST(CubinStart, OnlyAThoroughReadSeesDamagePastTheSymbols) {
  std::string entry = entry_of(2, {80}, cubin_of({"a"}, 600'000).bytes(), Compression::zstd);
  entry = patched(entry, 0x10, load<uint32_t>(entry, 0x10, "") - 5);
  const std::string file = library_of(entry).bytes();
  EXPECT_THAT(kernels_in(inventory_of(file)), ElementsAre("sm_80 a"));
  EXPECT_THAT(kernels_in(inventory_of(file, "x", Depth::thorough)),
              ElementsAre(HasSubstr("does not unpack")));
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

class OnDisk : public ::testing::Test {
 protected:
  void run(const std::string& script) const {
    output_of({.arguments = {"sh", "-ec", script}, .folder = folder.path()});
  }
  Package read(const std::string& name) const { return read_package(name, {folder / name}); }

  TemporaryFolder folder;
};

TEST_F(OnDisk, ReadsArchivesWithThinLongAndRepeatedMembers) {
  const std::string name = "a_member_whose_name_is_long.cu.o";
  for (const std::string kernel : {"one", "two"}) {
    MadeElf object = library_of(sass({80}, {kernel}));
    object.type = ET_REL;
    write_file(folder / kernel / name, object.bytes());
  }
  run("ar qcS plain.a one/* two/*; ar qcST thin.a one/* two/*; ar qcST nested.a plain.a");
  for (const char* archive : {"plain.a", "thin.a", "nested.a"}) {
    const Inventory inventory = read_inventory(folder / archive);
    EXPECT_THAT(kernels_in(inventory), ElementsAre("sm_80 one", "sm_80 two")) << archive;
    EXPECT_THAT(inventory.objects.at(1).member, EndsWith(name));
    EXPECT_EQ(section_bytes(inventory), inventory.bytes);
  }
  run("rm two/*; head -c -10 plain.a >cut.a");
  EXPECT_THAT(error_of([&] { read("thin.a"); }), AllOf(HasSubstr("thin.a"), HasSubstr("two/" + name)));
  EXPECT_THAT(error_of([&] { read("cut.a"); }), HasSubstr("cut.a: truncated"));
}

TEST_F(OnDisk, EveryKindOfPackageGivesWhatItsFolderDoes) {
  MadeElf large = library_of(sass({80}, {"spooled"}));
  large.sections.push_back({".data", std::string(17 << 20, '\0')});
  write_file(folder / "tree/lib/libapp é.so.1", library_of(mixed_entries()).bytes());
  write_file(folder / "tree/lib/liblarge.so", large.bytes());
  write_file(folder / "tree/README", "text");
  // CMake's tar needs no other program for any format, but unlike GNU's it stores a hard link as a copy.
  run(R"(cd tree; ln -s libapp* lib/link.so; pack() { LC_ALL=C.UTF-8 cmake -E tar "$@"; }
         pack cjf ../p.tar.bz2 .; pack cJf ../p.tar.xz .; pack cf ../p.tar.zst --zstd .; pack cf ../p.whl --format=zip .
         ln lib/liblarge.so lib/same.so; tar czf ../p.tar.gz .; cd ..
         cp p.tar.zst pkg-p.tar.zst; pack cf p.conda --format=zip pkg-p.tar.zst
         cp p.tar.xz data.tar.xz; echo 2.0 >debian-binary; ar qc p.deb debian-binary data.tar.xz)");
  Names expected = mixed_kernels();
  expected.emplace_back("sm_80 spooled");
  for (const char* name :
       {"tree", "p.tar.gz", "p.tar.bz2", "p.tar.xz", "p.tar.zst", "p.whl", "p.conda", "p.deb"}) {
    const Package package = read(name);
    Names found;
    for (const auto& binary : package.binaries)
      std::ranges::copy(kernels_in(binary), std::back_inserter(found));
    EXPECT_THAT(found, ::testing::UnorderedElementsAreArray(expected)) << name;
    EXPECT_EQ(package.bytes(), fs::file_size(folder / "tree/lib/libapp é.so.1") + large.bytes().size() + 4)
        << name;
    if (fs::is_directory(folder / name)) continue;
    fs::resize_file(folder / name, fs::file_size(folder / name) / 2);
    EXPECT_THAT(error_of([&] { read(name); }), HasSubstr(name));
  }
}

TEST_F(OnDisk, APackageWithinAPackageIsNamedAndStaysClosed) {
  write_file(folder / "libapp.so", library_of(mixed_entries()).bytes());
  run("tar czf inner.tar.gz libapp.so; touch data.zip; tar cf outer.tar inner.tar.gz data.zip");
  const Package package = read("outer.tar");
  EXPECT_THAT(package.binaries, IsEmpty());
  EXPECT_THAT(package.notes, ElementsAre(HasSubstr("not opened: inner.tar.gz and 1 more")));
}

TEST_F(OnDisk, APackageThatDeclaresTooMuchIsRefusedBeforeItIsUnpacked) {
  run("truncate -s 40G a b; tar cSf zeros.tar a b");
  EXPECT_THAT(error_of([&] { read("zeros.tar"); }),
              HasSubstr("zeros.tar: unpacks to more than the limit of 64 GB"));
  run("printf '\\177ELF\\2\\1' >huge.so; truncate -s 9G huge.so; tar cSf binary.tar huge.so");
  EXPECT_THAT(error_of([&] { read("binary.tar"); }),
              AllOf(HasSubstr("binary.tar"), HasSubstr("huge.so"), HasSubstr("limit of 8")));
}

TEST(KernelName, IsTheSameFromOneBuildToTheNext) {
  EXPECT_EQ(demangle(normalise_kernel_name("_ZN37_GLOBAL__N__1a2b3c4d_4_a_cu_5e6f7a8b_6kernelEPf")),
            "(anonymous namespace)::kernel(float*)");
  EXPECT_EQ(demangle(normalise_kernel_name("_ZN25_INTERNAL_1a2b3c4d_4_a_cu6kernelEv")),
            "_INTERNAL::kernel()");
  EXPECT_EQ(normalise_kernel_name("__nv_static_12__1a2b_4_a_cu__Z6kernelv"), "_Z6kernelv");
  EXPECT_EQ(demangle("f"), "f");
}

TEST(KernelName, TellsTheFamily) {
  const std::vector<std::pair<std::string, std::string>> families = {
      {"volta_h884cudnn_256x128_ldg8_dgrad_exp_small_nhwc_tt_v1", "convolution dgrad fp16 tensor cores"},
      {"maxwell_scudnn_128x32_3dconv_wgrad_large_nn_v0", "convolution wgrad fp32"},
      {"sm80_xmma_fprop_implicit_gemm_f32f32_f32f32_f32_nchwkcrs_nchw_g1_ffma_aligna4",
       "convolution fprop fp32"},
      {"sm90_xmma_gemm_f32f32_tf32f32_f32_nn_n_warpgroupsize1x1x1", "gemm tf32 tensor cores"},
      {"sm89_xmma_gemm_e4m3e4m3_e4m3f32_f32_tn_n_tensor16x8x32_bias_f16", "gemm fp8 tensor cores"},
      {"ampere_bf16_s16816gemm_bf16_64x128_ldg8_relu_f2f_stages_32x6_nn", "gemm bf16 tensor cores"},
      {"ampere_sgemm_128x64_nn", "gemm fp32"},
      {"_ZN7cutlass6KernelI62cutlass_tensorop_f16_s16816fprop_precomputed_f16_128x64_32x6_vEEvNT_6ParamsE",
       "convolution fprop fp16 tensor cores"},
      {"_ZN8xmma_new4gemm6kernelINS_13implicit_gemm5dgrad13Kernel_traitsINS_22Volta_hmma_fp32_traitsEEEEEvNT_"
       "6ParamsE",
       "convolution dgrad fp16 tensor cores"},
      {"_Z23implicit_convolve_sgemmI6__halffLi128EEviPKT_", "convolution fprop fp16"},
      {"_ZN5cudnn3ops17softmax_fw_kernelILi3EffLi256EEEv17cudnnTensorStruct", "softmax forward fp32"},
      {"_Z14RNN_persist_bpIdddL14cudnnRNNMode_t1EEvv", "rnn backward fp64"},
      {"_Z16nchwToNhwcKernelI13__nv_bfloat16fEv17Conv_dgrad_params", "layout bf16"},
      {"_Z13convertTensorIfEvv", "layout fp32"},
      {"_Z6kernelPf", "other"},
      {"_Z99999999999999999999999", "other"}};
  for (const auto& [name, family] : families) EXPECT_EQ(kernel_family(name), family) << name;
}

}  // namespace
}  // namespace matrix::testing
