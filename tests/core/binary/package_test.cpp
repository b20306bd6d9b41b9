#include "core/binary/packages/package.hpp"

#include "core/binary/synthetic.hpp"
#include "core/system/files.hpp"
#include "core/system/process.hpp"
#include "testing/errors.hpp"

namespace matrix::testing {

using namespace binary;

namespace {

using ::testing::EndsWith;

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

TEST_F(OnDisk, APackageThatDeclaresTooMuchIsRefusedBeforeItIsUnpacked) {
  run("truncate -s 40G a b; tar cSf zeros.tar a b");
  EXPECT_THAT(error_of([&] { read("zeros.tar"); }),
              HasSubstr("zeros.tar: unpacks to more than the limit of 64 GB"));
  run("printf '\\177ELF\\2\\1' >huge.so; truncate -s 9G huge.so; tar cSf binary.tar huge.so");
  EXPECT_THAT(error_of([&] { read("binary.tar"); }),
              AllOf(HasSubstr("binary.tar"), HasSubstr("huge.so"), HasSubstr("limit of 8")));
}

}  // namespace
}  // namespace matrix::testing
