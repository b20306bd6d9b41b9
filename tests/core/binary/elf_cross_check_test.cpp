#include "core/binary/host/elf_cross_check.hpp"

#include "core/binary/host/dynamic_section.hpp"
#include "core/binary/host/elf_outline.hpp"
#include "core/binary/synthetic.hpp"
#include "core/system/files.hpp"
#include "core/system/process.hpp"
#include "testing/errors.hpp"

namespace matrix::testing {
namespace {

class CrossCheck : public ::testing::Test {
 protected:
  std::string built(const std::vector<std::string>& options) const {
    write_file(folder / "app.c", R"(#include <stdio.h>
      const char constants[1 << 20] = {1};
      char variables[1 << 20] = {1};
      int zeros[99];
      int main(void) { return puts(""); })");
    std::vector<std::string> arguments = {"gcc", "-fPIC", "app.c", "-o", "app"};
    arguments.insert(arguments.end(), options.begin(), options.end());
    output_of({.arguments = arguments, .folder = folder.path()});
    return read_file(folder / "app");
  }

  TemporaryFolder folder;
};

TEST_F(CrossCheck, TheReadersAgreeOnWhatALinkerMakes) {
  for (const Names& options :
       {Names{"-pie"}, Names{"-no-pie", "-s"}, Names{"-shared", "-Wl,-soname,libapp.so.1"},
        Names{"-shared", "-g", "-Wl,--hash-style=sysv"}}) {
    EXPECT_THAT(binary::cross_check_elf(built(options)), IsEmpty()) << options.back();
  }
}

TEST_F(CrossCheck, LiefIsNotGivenTheCodeOrTheData) {
  for (const Names& options : {Names{"-shared"}, Names{"-shared", "-Wl,-z,noseparate-code"}, Names{"-pie"}}) {
    const std::string file = built(options);
    const binary::ElfFile elf(file);
    EXPECT_LT(binary::ElfOutline(elf).bytes().size(), file.size() / 20) << options.back();
    EXPECT_THAT(binary::cross_check_elf(file), IsEmpty()) << options.back();
  }
}

// As a rewriter would leave it that cut a page out, and moved the sections after it but not their segment.
TEST_F(CrossCheck, ASegmentAtTheWrongOffsetShows) {
  std::string file = built({"-shared"});
  const binary::ElfFile elf(file);
  for (size_t index = 0; index < elf.header().e_phnum; ++index) {
    if (elf.segment(index).p_type != PT_LOAD || (elf.segment(index).p_flags & PF_W) == 0) continue;
    const size_t field = elf.header().e_phoff + index * sizeof(Elf64_Phdr) + offsetof(Elf64_Phdr, p_offset);
    EXPECT_THAT(binary::cross_check_elf(patched(file, field, elf.segment(index).p_offset + 4096)),
                ::testing::Contains(HasSubstr("matrix reads libc.so.6 where LIEF reads nothing")));
    return;
  }
  FAIL() << "it has no writable segment";
}

TEST_F(CrossCheck, ASectionTableThatContradictsTheSegmentsShows) {
  const std::string good = built({"-shared"});
  const binary::ElfFile elf(good);
  const auto sections = elf.sections();
  const auto names = std::ranges::find(sections, ".dynstr", &binary::ElfSection::name);
  const size_t header =
      elf.header().e_shoff + static_cast<size_t>(names - sections.begin()) * sizeof(Elf64_Shdr);
  const std::string bad = patched(good, header + offsetof(Elf64_Shdr, sh_offset), names->offset + 1);
  const auto differences = binary::cross_check_elf(bad);
  EXPECT_THAT(differences, ElementsAre(HasSubstr("Dynamic symbols"),
                                       HasSubstr("matrix reads ibc.so.6 where LIEF reads libc.so.6")));
  EXPECT_EQ(binary::read_inventory(bad, "app", binary::Depth::thorough).disagreements, differences);
  EXPECT_THAT(binary::read_inventory(bad, "app", binary::Depth::kernels).disagreements, IsEmpty());
}

TEST_F(CrossCheck, NeededLibrariesAreFoundWithoutASectionTable) {
  std::string bytes = built({"-shared", "-Wl,-soname,libapp.so.1"});
  bytes = patched(bytes, offsetof(Elf64_Ehdr, e_shoff), uint64_t{0});
  bytes = patched(bytes, offsetof(Elf64_Ehdr, e_shnum), uint32_t{0});
  write_file(folder / "bare.so", bytes);
  const binary::DynamicSection dynamic = binary::read_dynamic_section(folder / "bare.so");
  EXPECT_EQ(dynamic.soname, "libapp.so.1");
  EXPECT_THAT(dynamic.needed, ElementsAre("libc.so.6"));
  EXPECT_THAT(binary::cross_check_elf(bytes),
              ElementsAre(HasSubstr("Dynamic symbols: matrix reads nothing")));
}

}  // namespace
}  // namespace matrix::testing
