#include "core/document/junit.hpp"

#include <algorithm>

#include "core/formats/json.hpp"

namespace matrix::inline core {
namespace {

struct Totals {
  size_t tests = 0;
  std::map<JunitOutcome, size_t> outcomes;

  void add(const JunitSuite& suite) {
    tests += suite.cases.size();
    for (const auto& each : suite.cases) ++outcomes[each.outcome];
  }
  std::string attributes() {
    return fmt::format(R"(tests="{}" failures="{}" errors="{}" skipped="{}")", tests,
                       outcomes[JunitOutcome::failure], outcomes[JunitOutcome::error],
                       outcomes[JunitOutcome::skipped]);
  }
};

std::string case_xml(const JunitCase& test, const std::string& name, const std::string& suite) {
  const std::string start = fmt::format(R"(    <testcase classname="{}" name="{}"{})", suite, xml_text(name),
                                        test.seconds ? fmt::format(R"( time="{:.6f}")", *test.seconds) : "");
  if (test.outcome == JunitOutcome::passed) {
    if (test.message.empty()) return start + "/>\n";
    return fmt::format("{}><system-out>{}</system-out></testcase>\n", start, xml_text(test.message));
  }
  constexpr std::array elements{"", "failure", "error", "skipped"};
  return fmt::format("{0}><{1} message=\"{2}\">{3}</{1}></testcase>\n", start,
                     elements.at(static_cast<size_t>(test.outcome)), xml_text(test.message),
                     xml_text(test.details));
}

std::string valid_utf8(std::string_view text) {
  if (std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; })) return std::string(text);
  const auto mended = json_or_null(json_text(Json(text))).get<std::string>();
  return replace_all(replace_all(mended, "\xEF\xBF\xBE", "\uFFFD"), "\xEF\xBF\xBF", "\uFFFD");
}

}  // namespace

std::string junit_xml(const std::string& name, const std::vector<JunitSuite>& suites) {
  Totals all;
  std::string body;
  for (const auto& suite : suites) {
    Totals own;
    own.add(suite);
    all.add(suite);
    const std::string suite_name = xml_text(suite.name);
    body += fmt::format("  <testsuite name=\"{}\" {}>\n", suite_name, own.attributes());
    std::map<std::string_view, int> uses;
    for (const auto& test : suite.cases) {
      const int use = ++uses[test.name];
      body += case_xml(test, use == 1 ? test.name : fmt::format("{} ({})", test.name, use), suite_name);
    }
    body += "  </testsuite>\n";
  }
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"{}\" {}>\n{}</testsuites>\n",
      xml_text(name), all.attributes(), body);
}

std::string xml_text(std::string_view text) {
  std::string result;
  for (const char c : valid_utf8(text)) {
    if (contains("<>&\"'\n\r\t", std::string_view(&c, 1))) {
      result += fmt::format("&#{};", static_cast<int>(c));
    } else if (static_cast<unsigned char>(c) < 0x20) {
      result += "\uFFFD";
    } else {
      result += c;
    }
  }
  return result;
}

}  // namespace matrix::inline core
