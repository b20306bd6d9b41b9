#include "core/formats/deflate.hpp"

#include <random>

#include <fcntl.h>
#include <gtest/gtest.h>

#include "core/binary/packages/zip_directory.hpp"

namespace matrix::testing {
namespace {

TEST(Deflate, BlocksThatArePackedApartMakeOneStream) {
  std::mt19937 random(3);  // NOLINT(cert-msc51-cpp,cert-msc32-c)
  std::string content(deflate_block_bytes + 5000, '\0');
  for (char& each : std::span(content).first(40'000)) each = static_cast<char>(random() % 7);
  const TemporaryFolder folder;
  // The plain start shifts where each block ends, down to the bit.
  for (int turn = 0; turn < 24; ++turn) {
    const std::string_view part = std::string_view(content).substr(0, turn == 0 ? 0 : content.size() - turn);
    deflate_to(FileDescriptor(folder / "packed", O_WRONLY | O_CREAT | O_TRUNC), part, random() % 3000);
    const std::string packed = read_file(folder / "packed");
    EXPECT_LT(packed.size(), 40'000);
    EXPECT_TRUE(binary::unpacked_text(
                    {"part", packed, part.size(), crc32_of(part), binary::ZipMethod::deflated}) == part);
  }
}

}  // namespace
}  // namespace matrix::testing
