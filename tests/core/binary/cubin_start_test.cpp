#include "core/binary/device/cubin_start.hpp"

#include <random>

#include "core/binary/synthetic.hpp"
#include "testing/errors.hpp"

namespace matrix::testing {

using namespace binary;

namespace {

constexpr std::array compressions = {Compression::lz4, Compression::zstd};

// How many kernels the start of the cubin tells; nothing if it has to be read whole.
std::optional<size_t> kernels_at_start(const std::string& cubin, Compression compression) {
  const std::string fatbin = fatbin_of(entry_of(2, {80}, cubin, compression));
  EXPECT_EQ(kernels_in(inventory_of(fatbin)), kernels_in(inventory_of(fatbin, "x", Depth::thorough)));
  const auto entries = find_fatbin_entries(fatbin, Surroundings::padding_only);
  EntryUnpacker unpacker;
  unpacker.open(entries.at(0));
  const auto symbols = symbols_at_start(unpacker);
  if (!symbols) return std::nullopt;
  EXPECT_LT(unpacker.first(0).size(), cubin.size() / 2);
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

TEST(FindBytes, AgreesWithThePlainSearchAtEveryPlaceOfAStride) {
  std::mt19937 random(3);
  const auto letters = [&](size_t size, size_t kinds) {
    std::string text(size, '\0');
    for (char& letter : text) letter = static_cast<char>(random() % kinds * 51);
    return text;
  };
  for (int round = 0; round < 20'000; ++round) {
    const size_t kinds = 2 + random() % 4;
    const std::string text = letters(random() % 400, kinds);
    const std::string needle = letters(2 + random() % 6, kinds);
    const std::array magics = {letters(4, kinds), letters(4, kinds), letters(4, kinds)};
    const size_t from = random() % (text.size() + 3);
    ASSERT_EQ(find_bytes(text, needle, from), text.find(needle, from)) << round;
    ASSERT_EQ(find_magic(text, {magics[0], magics[1], magics[2]}, from),
              std::min({text.find(magics[0], from), text.find(magics[1], from), text.find(magics[2], from)}))
        << round;
  }
}

constexpr size_t zstd_block_bytes = 128 << 10;

TEST(PtxKernels, AreFoundAcrossTheEndOfABlockButNotInDamagedText) {
  const auto kernels_in_entry = [](const std::string& entry) {
    const std::string fatbin = fatbin_of(entry);
    const auto entries = find_fatbin_entries(fatbin, Surroundings::padding_only);
    EntryUnpacker unpacker;
    unpacker.open(entries.at(0));
    return ptx_kernels(unpacker).size();
  };
  std::string text;
  for (size_t before_end = 0; before_end <= 7; ++before_end) {
    text = ".version 8.7\n.entry a()\n{\n}\n";
    text.resize(zstd_block_bytes - before_end, '\n');
    text += ".entry b()\n{\n}\n";
    for (const Compression compression : compressions)
      EXPECT_EQ(kernels_in_entry(entry_of(1, {80}, text, compression)), 2) << before_end;
  }
  const std::string entry = entry_of(1, {80}, text, Compression::zstd);
  // The packed size, and the unpacked one.
  for (const auto& [field, change] : {std::pair{0x10, -1}, {0x38, -1}, {0x38, 1}}) {
    const std::string damaged = patched(entry, field, load<uint32_t>(entry, field, "") + change);
    EXPECT_THROW(kernels_in_entry(damaged), InputError) << field << ", " << change;
  }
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
    cut_short += unpacker.first(64).size() < std::min(image.size(), zstd_block_bytes) ? 1 : 0;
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

}  // namespace
}  // namespace matrix::testing
