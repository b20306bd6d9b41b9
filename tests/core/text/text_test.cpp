#include <random>
#include <set>

#include "core/system/process.hpp"
#include "core/text/long_names.hpp"
#include "core/text/strings.hpp"
#include "core/text/text_file.hpp"
#include "core/text/units.hpp"
#include "core/text/version.hpp"
#include "testing/errors.hpp"

namespace matrix::testing {

TEST(Units, MegabytesAreNotMebibytes) {
  EXPECT_EQ(parse_bytes("32MiB"), 33'554'432U);
  EXPECT_EQ(parse_bytes("32 mb"), 32'000'000U);
  EXPECT_EQ(parse_bytes("1.5 GB"), 1'500'000'000U);
  EXPECT_EQ(parse_bytes("453,246,976"), 453'246'976U);
  EXPECT_EQ(format_bytes(705'073'384), "705.1 MB");
  EXPECT_EQ(format_byte_change(-1200), "-1.2 kB");
}

TEST(Units, AmbiguousValuesAreRefused) {
  for (const char* size : {"32M", "1,5 GB", "-1", ""}) {
    EXPECT_THAT(error_of([&] { parse_bytes(size); }), HasSubstr("is not a size"));
  }
  EXPECT_THAT(error_of([] { parse_percent("0.5"); }), HasSubstr("like 2%"));
  EXPECT_DOUBLE_EQ(parse_percent("2 %"), 0.02);
}

TEST(Version, ComparesByNumbers) {
  EXPECT_GT(Version::of("9.10"), Version::of("9.9.1"));
  EXPECT_FALSE(Version::of("9.10.1").starts_with(Version::of("9.1")));
  EXPECT_EQ(Version::of("11.8.89~11.8.0-5").text(), "11.8.89");
  EXPECT_TRUE(version_in_range(Version::of("11.8.89"), ">=11, <=11.8"));
  EXPECT_FALSE(version_in_range(Version::of("9.11.0"), "<9.11"));
}

TEST(Strings, QuotedWordsSurviveAShell) {
  const std::string word = "it's $(a) `b` \"c\" \\ *\n;";
  EXPECT_EQ(output_of({.arguments = {"sh", "-c", "printf %s " + shell_quote(word)}}), word);
}

TEST(Strings, CredentialsInUrlsAreHidden) {
  EXPECT_EQ(without_credentials("get https://me:p@ss@mirror.example/t/token/a?sig=1 failed"),
            "get https://***@mirror.example/t/***/a?*** failed");
  EXPECT_EQ(without_credentials("https://me:ab/cd@mirror.example/a\nhttp://token@mirror.example"),
            "https://***@mirror.example/a\nhttp://***@mirror.example");
  const std::string harmless = "http://mirror.example:8080/a@b http://[::1]/a@b me@mail.example";
  EXPECT_EQ(without_credentials(harmless), harmless);
}

TEST(Strings, AFileNameKeepsOnlyPlainBytes) {
  EXPECT_EQ(safe_file_name("../Lib a_é-1.2"), ".._Lib_a___-1.2");
}

TEST(LongNames, AreCutWhereTheyAgree) {
  const std::string start = "sm90_xmma_fprop_implicit_gemm_f16f16_f16f32_f32_nhwckrsc_nhwc_tilesize";
  EXPECT_THAT(cut_where_alike({start + "128x64x64_stage3_execute_kernel",
                               start + "256x64x64_stage3_execute_kernel", "short"},
                              40),
              ElementsAre("sm90_xmma_fprop_impl…tilesize128x64x64_st…",
                          "sm90_xmma_fprop_impl…tilesize256x64x64_st…", "short"));
}

TEST(LongNames, ThatDifferStillDo) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    std::string stem;
    for (int i = 0; i < 100; ++i) stem += i % 7 == 0 ? "é" : std::to_string(i);
    std::set<std::string> names;
    while (names.size() < 6) {
      std::string name = stem;
      for (int change = 0; change < 2; ++change) {
        if (char& letter = name[random() % name.size()]; letter >= '0' && letter <= '9') letter = 'x';
      }
      names.insert(name);
    }
    const std::vector<std::string> cut = cut_where_alike({names.begin(), names.end()}, 30);
    EXPECT_EQ(std::set(cut.begin(), cut.end()).size(), names.size());
    for (const std::string& name : cut) EXPECT_EQ(decode_text(name, "f"), name);
  }
}

TEST(TextFile, IsUtf8OrMarkedUtf16) {
  using namespace std::string_literals;
  for (const std::string& bytes : {"aé\n"s, "\xEF\xBB\xBF"s + "aé\r\n", "aé\r"s,
                                   "\xFF\xFE"s + "a\0\xE9\0\n\0"s, "\xFE\xFF\0a\0\xE9\0\n"s})
    EXPECT_EQ(decode_text(bytes, "f"), "aé\n") << ::testing::PrintToString(bytes);
  for (const std::string& bytes : {"\na\xE9\n"s, "\n\0a\0"s, "\xFF\xFE\n\0\0\xDC\n\0"s})
    EXPECT_THAT(error_of([&] { decode_text(bytes, "f"); }), HasSubstr("f:2: this is not UTF-"));
}

}  // namespace matrix::testing
