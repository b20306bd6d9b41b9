#include "core/formats/deflate.hpp"

#include <random>

#include <fcntl.h>
#include <gtest/gtest.h>

#include "core/binary/packages/zip_directory.hpp"
#include "core/formats/gzip_reader.hpp"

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

std::string gunzipped(std::string_view packed) {
  GzipReader reader(packed);
  std::string content;
  for (std::string_view block; !(block = reader.read()).empty();) content += block;
  return content;
}

TEST(Gzip, MembersFollowEachOtherAndDamageIsRefused) {
  const std::string large(3 << 20, 'a');
  const std::string packed = gzipped("first") + gzipped("") + gzipped(large) + gzipped("last");
  EXPECT_TRUE(gunzipped(packed + std::string(9, '\0')) == "first" + large + "last");
  for (size_t missing = 1; missing < gzipped("last").size() - 1; ++missing)
    EXPECT_THROW(gunzipped(packed.substr(0, packed.size() - missing)), InputError) << missing;
  std::string wrong_sum = packed;
  wrong_sum[packed.size() - 6] ^= 1;
  EXPECT_THROW(gunzipped(wrong_sum), InputError);
}

TEST(Deflate, AnEstimateFromPiecesIsClose) {
  std::mt19937 random(5);  // NOLINT(cert-msc51-cpp,cert-msc32-c)
  std::string content(48 << 20, '\0');
  for (char& each : std::span(content).first(16 << 20)) each = static_cast<char>(random());
  const std::string_view all = content;
  EXPECT_NEAR(static_cast<double>(estimate_deflated({all.substr(0, 999), {}, all.substr(999)})), 16 << 20,
              3 << 20);
  EXPECT_EQ(estimate_deflated({all.substr(0, 5), all.substr(5, 995)}), deflated(all.substr(0, 1000)).size());
}

}  // namespace
}  // namespace matrix::testing
