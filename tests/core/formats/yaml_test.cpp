#include "core/formats/yaml.hpp"

#include "testing/errors.hpp"

namespace matrix::testing {
namespace {

std::string mistake_in(const std::string& text) {
  return error_of([&] { parse_yaml(text, "m.yaml").allow_keys({"axes", "name"}); });
}

TEST(Yaml, AnUnknownKeyGetsItsPlaceACaretAndTheNearestSpelling) {
  EXPECT_EQ(mistake_in("{name: é, axse: 1}\n"),
            "m.yaml:1:11: unknown key 'axse'; did you mean 'axes'?\n  {name: é, axse: 1}\n            ^");
}

TEST(Yaml, TheExcerptOfALongLineHidesAPassword) {
  const std::string url = "https://me:" + std::string(150, 'X') + "@mirror.example/a";
  EXPECT_EQ(mistake_in("{name: '" + url + "', axse: 1}"),
            "m.yaml:1:190: unknown key 'axse'; did you mean 'axes'?\n"
            "  {name: 'https://***@mirror.example/a', axse: 1}\n"
            "                                         ^");
}

TEST(Yaml, VersionsStayText) {
  EXPECT_THAT(parse_yaml("v: [9.10, 9.1, 011]", "m").at("v").texts(), ElementsAre("9.10", "9.1", "011"));
}

TEST(Yaml, ReadsFilesAsEditorsSaveThem) {
  const std::string clean = "a: é\nb: 2\n";
  const std::string utf16(
      "\xFF\xFE"
      "a\0:\0 \0\xE9\0\r\0\n\0b\0:\0 \0"
      "2\0",
      22);
  for (const std::string& text : {clean, "\xEF\xBB\xBF" + clean, std::string("A: é\r\nB: 2\r\n"),
                                  std::string("a: é\rb: 2"), "---\n" + clean + "...\n", utf16}) {
    const auto root = parse_yaml(text, "m");
    EXPECT_EQ(root.at("a").text(), "é");
    EXPECT_EQ(root.at("b").integer(), 2);
  }
}

TEST(Yaml, OwnKeysWinOverMergedOnes) {
  const auto merged = parse_yaml("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}", "m").at("b");
  EXPECT_EQ(merged.at("x").integer(), 1);
  EXPECT_EQ(merged.at("y").integer(), 3);
}

TEST(Yaml, RefusesWhatWouldBeMisread) {
  EXPECT_THAT(mistake_in("name: a\nName: b"), HasSubstr("m.yaml:2:1: the key 'Name' is repeated"));
  EXPECT_THAT(mistake_in("axes:\n\tcuda: 1"), HasSubstr("m.yaml:2:1: YAML is indented with spaces"));
  EXPECT_THAT(mistake_in("name:\u00A0a\naxes:"),
              HasSubstr("m.yaml:1:6: not valid YAML: this is a no-break space"));
  EXPECT_THAT(mistake_in("name: a\n---\nname: b"), HasSubstr("a second YAML document"));
  EXPECT_THAT(mistake_in("axes: [1, 2"), HasSubstr("not valid YAML"));
  EXPECT_THAT(mistake_in("axes: &a [*a]"), HasSubstr("refers to the value that contains it"));
}

TEST(Yaml, RefusesFilesPastItsLimits) {
  std::string aliases = "a0: &a0 [x, x, x, x, x, x, x, x]\n";
  for (int i = 1; i < 12; ++i)
    aliases += fmt::format("a{0}: &a{0} [*a{1}, *a{1}, *a{1}, *a{1}, *a{1}]\n", i, i - 1);
  EXPECT_THAT(mistake_in(aliases), HasSubstr("more than 2 million values"));
  EXPECT_THAT(mistake_in(std::string(100, '[') + std::string(100, ']')), HasSubstr("more than 64 deep"));
  EXPECT_THAT(error_of([] { read_yaml("/dev/zero"); }), HasSubstr("limit of 16 MB"));
}

}  // namespace
}  // namespace matrix::testing
