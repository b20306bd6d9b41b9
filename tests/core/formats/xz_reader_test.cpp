#include "core/formats/xz_reader.hpp"

#include <random>

#include <lzma.h>

#include "core/formats/package_reader.hpp"
#include "core/system/files.hpp"
#include "core/system/process.hpp"
#include "testing/errors.hpp"

namespace matrix::testing {
namespace {

std::string random_letters(size_t count, std::mt19937& random) {
  std::string text(count, '\0');
  for (char& letter : text) letter = static_cast<char>('a' + random() % 8);
  return text;
}

std::string xz_in_blocks(std::string_view text, uint64_t block_bytes) {
  lzma_stream stream = LZMA_STREAM_INIT;
  const lzma_mt options{.threads = 1, .block_size = block_bytes, .preset = 0, .check = LZMA_CHECK_CRC64};
  EXPECT_EQ(lzma_stream_encoder_mt(&stream, &options), LZMA_OK);
  std::string packed(text.size() + 4096, '\0');
  stream.next_in = reinterpret_cast<const uint8_t*>(text.data());
  stream.avail_in = text.size();
  stream.next_out = reinterpret_cast<uint8_t*>(packed.data());
  stream.avail_out = packed.size();
  EXPECT_EQ(lzma_code(&stream, LZMA_FINISH), LZMA_STREAM_END);
  packed.resize(stream.total_out);
  lzma_end(&stream);
  return packed;
}

TEST(XzReader, GivesTheSameBytesWhateverIsSkipped) {
  for (unsigned seed = 0; seed < 8; ++seed) {
    std::mt19937 random(seed);
    const std::string first = random_letters(random() % 700'000, random);
    const std::string second = random_letters(random() % 100'000, random);
    const std::string text = first + second;
    // A file may hold several streams, with zeros between them.
    const std::string packed = xz_in_blocks(first, seed % 2 == 0 ? 30'000 : 400'000) + std::string(4, '\0') +
                               xz_in_blocks(second, 10'000);
    XzReader reader(packed);
    size_t at = 0;
    for (std::string_view bytes = reader.read(); !bytes.empty(); bytes = reader.read()) {
      ASSERT_TRUE(bytes == text.substr(at, bytes.size())) << "seed " << seed << ", at " << at;
      at += bytes.size();
      if (random() % 2 == 0) at += reader.skip(random() % 80'000);
    }
    EXPECT_EQ(at, text.size()) << seed;
    EXPECT_EQ(reader.skip(1), 0U);
  }
}

TEST(XzReader, DamageAnywhereIsRefused) {
  std::mt19937 random(1);
  const std::string text = random_letters(600, random);
  const std::string packed = xz_in_blocks(text, 200);
  for (size_t at = 0; at < packed.size(); ++at) {
    std::string damaged = packed;
    damaged[at] = static_cast<char>(damaged[at] ^ (1 + random() % 255));
    for (const std::string& bytes : {damaged, packed.substr(0, at)}) {
      const auto read_all = [&] {
        XzReader reader(bytes);
        while (!reader.read().empty()) {
        }
      };
      EXPECT_THAT(error_of(read_all), ::testing::HasSubstr("damaged or cut short")) << at;
    }
  }
}

// Damage shows whether a block was unpacked.
TEST(XzReader, AFileOfADebianPackageThatIsNotReadIsNotUnpacked) {
  const TemporaryFolder folder;
  const auto run = [&](const std::string& script) {
    ASSERT_TRUE(run_process({.arguments = {"sh", "-ec", script}, .folder = folder.path()}).ok()) << script;
  };
  std::mt19937 random(1);
  write_file(folder / "large", random_letters(1'000'000, random));
  write_file(folder / "small", "wanted");
  run("tar cf data.tar large small");
  std::string packed = xz_in_blocks(read_file(folder / "data.tar"), 50'000);
  packed[packed.size() / 2] ^= 1;
  write_file(folder / "data.tar.xz", packed);
  run("echo 2.0 >debian-binary; echo >control.tar; ar qc p.deb debian-binary control.tar data.tar.xz");

  const auto content_of = [&](const std::string& name) {
    std::string content;
    for_each_package_entry(folder / "p.deb", [&](PackageEntry& entry) {
      if (entry.name != name) return;
      for (auto block = entry.read_block(); !block.empty(); block = entry.read_block()) content += block;
    });
    return content;
  };
  EXPECT_EQ(content_of("small"), "wanted");
  EXPECT_THAT(error_of([&] { content_of("large"); }),
              ::testing::EndsWith("p.deb: cannot be unpacked: its xz data is damaged or cut short"));
}

}  // namespace
}  // namespace matrix::testing
