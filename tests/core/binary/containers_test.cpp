// GPU code in other places than an ELF file's fatbins, and files in other things than one package.
#include "core/binary/device/drivers.hpp"
#include "core/binary/device/kernel_name.hpp"
#include "core/binary/packages/package.hpp"
#include "core/binary/packages/zip_directory.hpp"
#include "core/binary/synthetic.hpp"
#include "core/system/files.hpp"
#include "core/system/process.hpp"
#include "testing/errors.hpp"

namespace matrix::testing {
namespace {

std::string bare_cubin(int sm, const Names& kernels) {
  return patched(cubin_of(kernels).bytes(), offsetof(Elf64_Ehdr, e_flags), sm);
}

std::string zstd_frame(const std::string& content, bool with_size = true) {
  ZSTD_CCtx* const context = ZSTD_createCCtx();
  ZSTD_CCtx_setParameter(context, ZSTD_c_contentSizeFlag, with_size ? 1 : 0);
  std::string frame(ZSTD_compressBound(content.size()), '\0');
  frame.resize(ZSTD_compress2(context, frame.data(), frame.size(), content.data(), content.size()));
  ZSTD_freeCCtx(context);
  return frame;
}

TEST(BareCubins, AreFoundPlainOrInZstdFramesAtAnyOffset) {
  const std::string data = "x" + bare_cubin(75, {"plain"}) + "abc" + zstd_frame(bare_cubin(80, {"framed"})) +
                           zstd_frame("other data") + fatbin_of(sass({86}, {"fat"})) +
                           zstd_frame(bare_cubin(90, {"unsized"}), false) +
                           bare_cubin(70, {"header"}).substr(0, 64);
  for (const size_t lead : {size_t{0}, size_t{61}, size_t{4 << 20} - 3}) {
    const Inventory inventory =
        inventory_of(MadeElf{.sections = {{".ldata", std::string(lead, '\0') + data}}}.bytes());
    EXPECT_THAT(kernels_in(inventory),
                ElementsAre("sm_75 plain", "sm_80 framed", "sm_86 fat", "sm_90 unsized"));
    EXPECT_EQ(inventory.objects[0].images[0].bytes, bare_cubin(75, {"plain"}).size());
    EXPECT_EQ(inventory.kernel_forms(), (std::set<CodeForm>{{CodeKind::sass, {86}}}));
    // The library unpacks the frame, not the driver.
    EXPECT_EQ(least_driver(inventory.objects[0].images[1], {80}).driver.text(), "");
  }
}

TEST(Windows, ADllHasItsFatbinsInASectionOfAShortName) {
  const std::string code = fatbin_of(mixed_entries());
  const std::string dll = dll_of(".nv_fatb", code);
  const Inventory inventory = inventory_of(dll, "app.dll");
  EXPECT_EQ(kernels_in(inventory), mixed_kernels());
  EXPECT_EQ(inventory.format, BinaryFormat::shared_library);
  EXPECT_EQ(inventory.bytes_by_section().at(".nv_fatb"), code.size());
  EXPECT_THAT(error_of([&] { inventory_of(dll.substr(0, dll.size() - 9), "app.dll"); }),
              HasSubstr("app.dll: truncated"));
}

TEST(Ptx, IsReadFromAFileOfItsOwn) {
  const Inventory inventory =
      inventory_of("// made\n.version 8.7\n.target sm_90a, debug\n.entry k()\n{\n}\n", "k.ptx");
  EXPECT_THAT(kernels_in(inventory), ElementsAre("sm_90a ptx k"));
  EXPECT_EQ(least_driver(inventory.objects[0].images[0], {90}).driver.text(), "570");
}

TEST(VersionNamespaces, AreNoPartOfAFunctionsName) {
  const std::string symbol = "_ZN3cub21CUB_200600_700_800_NS6ReduceIN6thrust20THRUST_200600_700_NS4plusEEEvv";
  EXPECT_EQ(function_name(symbol), "cub::Reduce");
  EXPECT_EQ(without_version_namespaces(symbol), "_ZN3cub6ReduceIN6thrust4plusEEEvv");
  EXPECT_EQ(namespace_versions(symbol), "CUB_200600THRUST_200600");
}

class Containers : public ::testing::Test {
 protected:
  void put(const std::string& path, const std::string& kernel) const {
    write_file(folder / path, library_of(sass({80}, {kernel})).bytes());
  }
  void shell(const std::string& script) const {
    output_of({.arguments = {"sh", "-ec", script}, .folder = folder.path()});
  }
  // "path kernel" for each binary.
  Names found_in(const std::string& input) {
    package = read_package(input, {folder / input});
    Names lines;
    for (const auto& binary : package.binaries)
      lines.push_back(binary.name + kernels_in(binary).at(0).substr(5));
    return lines;
  }

  TemporaryFolder folder;
  Package package;
};

TEST_F(Containers, OfTwoMembersOfOneNameTheLaterCounts) {
  put("a/lib.so", "first");
  put("b/lib.so", "second");
  shell("tar cf p.tar -C a lib.so; tar rf p.tar -C b ./lib.so");
  EXPECT_THAT(found_in("p.tar"), ElementsAre("lib.so second"));
  EXPECT_THAT(package.notes, ElementsAre(HasSubstr("lib.so is stored twice")));
}

TEST_F(Containers, ALinkedFolderIsReadOnce) {
  put("outside/lib.so", "far");
  put("p/lib/lib.so", "near");
  shell("ln -s ../outside p/vendored; ln -s lib p/a-lib64; ln -s .. p/lib/loop; ln -s .. p/up");
  EXPECT_THAT(found_in("p"), ElementsAre("lib/lib.so near", "vendored/lib.so far"));
  EXPECT_EQ(package.links.at("a-lib64"), "lib");
}

TEST_F(Containers, PackagesWithinAreOpenedOrElseNamed) {
  put("lib.so", "inner");
  shell(R"(mkdir p; tar czf 1.tgz lib.so; tar cf 2.tar 1.tgz; tar cf 3.tar 2.tar; tar cf p/4.tar 3.tar
           cmake -E tar cf p/app.whl --format=zip 1.tgz; echo text >p/broken.zip; gzip <lib.so >p/lib.so.gz)");
  EXPECT_THAT(found_in("p"), ElementsAre("app.whl/1.tgz/lib.so inner"));
  Names unopened;
  for (const auto& file : package.unopened) unopened.push_back(file.name);
  EXPECT_THAT(unopened, ElementsAre("4.tar/3.tar/2.tar/1.tgz", "broken.zip", "lib.so.gz"));
}

TEST_F(Containers, ALargeZipMemberIsCheckedAsItIsInflated) {
  MadeElf large = library_of(sass({80}, {"large"}));
  large.sections.push_back({".data", std::string(1 << 20, 'd')});
  write_file(folder / "lib.so", large.bytes());
  shell("cmake -E tar cf p.whl --format=zip lib.so");
  EXPECT_THAT(found_in("p.whl"), ElementsAre("lib.so large"));
  const std::string zip = read_file(folder / "p.whl");
  EXPECT_EQ(package.files.at(0).stored_bytes, read_zip_directory(zip).at(0).packed.size());
  write_file(folder / "p.whl", patched(zip, zip.find("PK\1\2") + 16, 1));
  EXPECT_THAT(error_of([&] { found_in("p.whl"); }), HasSubstr("p.whl: cannot be unpacked"));
}

TEST_F(Containers, AnImageShowsWhatItsLayersLeave) {
  for (const char* name : {"kept", "replaced", "deleted", "folder/old", "linked"})
    put(fmt::format("1/{}.so", name), "one");
  for (const char* name : {"replaced", "folder/new"}) put(fmt::format("2/{}.so", name), "two");
  shell(R"(ln 1/linked.so 1/other-name.so; touch 2/.wh.deleted.so 2/.wh.linked.so 2/folder/.wh..wh..opq
           mkdir -p oci/blobs/sha256; cd oci; echo {} >oci-layout
           tar czf blobs/sha256/b -C ../1 --sort=name .; tar cf blobs/sha256/a -C ../2 .
           echo '{"history":[{"created_by":"ADD"},{"empty_layer":true},{"created_by":"RUN"}]}' >blobs/sha256/c
           echo '{"config":{"digest":"sha256:c"},"layers":[{"digest":"sha256:b"},{"digest":"sha256:a"}]}' >blobs/sha256/m
           echo '{"manifests":[{"digest":"sha256:m"},{"digest":"sha256:absent"}]}' >index.json; tar cf ../oci.tar .
           echo '[{"Config":"blobs/sha256/c","Layers":["blobs/sha256/b","blobs/sha256/a"]}]' >manifest.json
           tar czf ../saved.tar.gz blobs manifest.json; tar cf ../cut.tar blobs/sha256/a manifest.json; rm manifest.json)");
  for (const char* input : {"oci", "oci.tar", "saved.tar.gz"}) {
    EXPECT_THAT(found_in(input),
                ElementsAre("folder/new.so two", "kept.so one", "replaced.so two", "other-name.so one"));
    ASSERT_EQ(package.layers.size(), 2) << input;
    EXPECT_EQ(package.layers[0].hidden_bytes, 3 * fs::file_size(folder / "1/kept.so"));
    EXPECT_EQ(package.layers[1].created_by, "RUN");
  }
  EXPECT_THAT(error_of([&] { found_in("cut.tar"); }), HasSubstr("layer blobs/sha256/b cannot be read"));
}

}  // namespace
}  // namespace matrix::testing
