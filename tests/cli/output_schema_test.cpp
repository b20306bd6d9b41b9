// data/schemas/output.json and data/findings.yaml, against the code that they describe.
#include <re2/re2.h>

#include "ci/history/trends.hpp"
#include "core/formats/json.hpp"
#include "core/results/finding_kinds.hpp"
#include "core/system/files.hpp"
#include "link/minimal/minimize.hpp"
#include "matrix/bisect/bisection.hpp"
#include "matrix/recommend/recommendation.hpp"
#include "matrix/search/search_result.hpp"
#include "package/diff/diff.hpp"
#include "package/inspect/summary.hpp"
#include "package/proof/proof.hpp"
#include "package/split/split.hpp"
#include "testing/driver.hpp"
#include "testing/errors.hpp"
#include "testing/source_tree.hpp"

namespace matrix::testing {
namespace {

class OutputSchema : public ::testing::Test {
 protected:
  // `added` are the fields that the command puts beside the struct's.
  template <typename T>
  void expect_described(const std::string& name, const std::set<std::string>& added = {}) {
    T value{};
    compare(json_detail::slot_of(value), schema_["definitions"][name], name, added);
  }

 private:
  void compare(const json_detail::Slot& slot, const Json& node, const std::string& path,
               std::set<std::string> fields = {}) {
    if (node.contains("$ref"))
      return compare(slot, schema_.at(Json::json_pointer(node["$ref"].get<std::string>().substr(1))), path);
    if (slot.item != nullptr) return compare(slot.item(slot.target), node.at("items"), path + "[]");
    if (slot.entry != nullptr)
      return compare(slot.entry(slot.target, "key"), node.at("additionalProperties"), path + ".*");
    std::set<std::string> described;
    const Json properties = node.value("properties", Json::object());
    for (const auto& [name, field] : properties.items()) described.insert(name);
    for (const auto& [name, slot_in] : slot.fields) {
      const std::string key = *fields.emplace(name).first;
      if (described.contains(key))
        compare(slot_in(slot.target), properties[key], fmt::format("{}.{}", path, key));
    }
    EXPECT_EQ(described, fields) << path;
  }

  Json schema_ = read_json(source_file("data/schemas/output.json"));
};

TEST_F(OutputSchema, HasEachFieldAndNoOther) {
  expect_described<Results>("Results");
  expect_described<recommend::Recommendation>("Decision", {"format"});
  expect_described<package::Summary>("Inspection");
  expect_described<package::Diff>("Diff");
  expect_described<prune::PruneReport>("Pruning", {"proof", "record"});
  expect_described<package::Proof>("Proof");
  expect_described<package::SplitReport>("Split");
  expect_described<bisect::Bisection>("Bisection");
  expect_described<search::SearchResult>("Search");
  expect_described<link::MinimalLink>("MinimalLink");
  expect_described<ci::Trends>("History");
}

TEST(FindingsHelp, ExplainsEveryKindThatTheCodeGives) {
  static const RE2 assignment(R"(\.kind = ([^,;}]*))");
  static const RE2 literal(R"re("([a-z0-9-]+)")re");
  // These get their names in other ways. A proof's checks are no findings.
  std::set<std::string> kinds = {"external-library", "over-budget", "grew", "lost-kernels"};
  for (const auto& entry : fs::recursive_directory_iterator(source_file("src"))) {
    if (entry.path().extension() != ".cpp" || entry.path().filename() == "proof.cpp") continue;
    const std::string code = read_file(entry.path());
    re2::StringPiece rest = code;
    for (re2::StringPiece value; RE2::FindAndConsume(&rest, assignment, &value);) {
      for (std::string kind; RE2::FindAndConsume(&value, literal, &kind);) kinds.insert(kind);
    }
  }
  std::set<std::string> explained;
  for (const FindingKind& each : finding_kinds()) explained.insert(each.kind);
  EXPECT_EQ(explained, kinds);
}

TEST(FindingsHelp, GivesAnExampleAndAFix) {
  EXPECT_THAT(run_matrix({"help", "[Executable_Stack]"}).output,
              AllOf(StartsWith("executable-stack:"), HasSubstr("Example:"), HasSubstr("noexecstack"),
                    HasSubstr("accept = ")));
  EXPECT_THAT(run_matrix({"help", "findings"}).output, HasSubstr("kernel-missing"));
  EXPECT_THAT(run_matrix({"help", "gpu-droped"}).errors, HasSubstr("did you mean 'gpu-dropped'?"));
}

}  // namespace
}  // namespace matrix::testing
