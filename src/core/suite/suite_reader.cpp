#include <algorithm>
#include <set>

#include "core/suite/case_reader.hpp"
#include "core/system/assets.hpp"
#include "core/system/files.hpp"
#include "core/text/units.hpp"

namespace matrix::inline core {
namespace {

constexpr size_t most_cases = 100'000;

Settings with_keys_of(const YamlNode& entry, Settings settings) {
  static const std::vector<std::string> keys = case_keys();
  for (const std::string& key : keys) {
    if (const auto value = entry.find(key)) settings.insert_or_assign(key, *value);
  }
  return settings;
}

// Gathers the cases and relations of one file and of all that it includes.
class SuiteReader {
 public:
  Suite read(const fs::path& file) {
    const YamlNode root = add_file(file);
    if (suite_.cases.empty()) root.fail("this suite has no cases");
    const auto name = root.find("name");
    suite_.name = name ? name->text() : file.stem().string();
    if (const auto description = root.find("description")) suite_.description = description->text();
    return std::move(suite_);
  }

 private:
  YamlNode add_file(const fs::path& file) {
    const YamlNode root = read_yaml(file);
    root.allow_keys(suite_keys());
    if (const auto format = root.find("format"); format && format->integer() != suite_format) {
      format->fail(fmt::format("this version of matrix reads suites of format {}", suite_format));
    }
    const fs::path identity = fs::weakly_canonical(file);
    open_files_.insert(identity);
    const size_t first_case = suite_.cases.size();
    if (const auto includes = root.find("include")) {
      for (const YamlNode& item : includes->items()) include(item, file.parent_path());
    }
    Settings settings;
    if (const auto defaults = root.find("defaults")) {
      defaults->allow_keys(case_keys());
      settings = with_keys_of(*defaults, {});
    }
    if (const auto cases = root.find("cases")) add_entries(*cases, "", settings);
    if (const auto patterns = root.find("skip")) skip(patterns->items(), first_case);
    if (const auto relations = root.find("relations")) {
      for (const YamlNode& item : relations->items()) add_relation(item);
    }
    open_files_.erase(identity);
    done_files_.insert(identity);
    return root;
  }

  void include(const YamlNode& item, const fs::path& base) {
    const fs::path file = item.parse([&](const std::string& text) { return find_suite(text, base); });
    if (open_files_.contains(fs::weakly_canonical(file))) item.fail("this suite would include itself");
    if (!done_files_.contains(fs::weakly_canonical(file))) add_file(file);
  }

  void add_entries(const YamlNode& entries, const std::string& prefix, const Settings& inherited) {
    std::vector<std::string> keys = case_keys();
    keys.insert(keys.end(), {"name", "cases"});
    for (const YamlNode& entry : entries.items()) {
      entry.allow_keys(keys);
      const YamlNode name = entry.at("name");
      if (trim(name.text()).empty()) name.fail("the name is empty");
      const Settings settings = with_keys_of(entry, inherited);
      if (const auto members = entry.find("cases")) {
        add_entries(*members, prefix + name.text() + "/", settings);
        continue;
      }
      for (Case& work : read_cases(entry, prefix + name.text(), settings)) add_case(std::move(work), name);
    }
  }

  void add_case(Case work, const YamlNode& place) {
    if (suite_.cases.size() == most_cases)
      place.fail("a suite holds at most " + count_of(most_cases, "case"));
    if (!case_names_.insert(work.name).second) {
      place.fail(fmt::format("there is already a case named '{}'", work.name));
    }
    if (!work.model.empty()) model_names_.insert(work.model);
    // A relation could not tell the two apart.
    for (const std::string& name : {work.name, work.model}) {
      if (case_names_.contains(name) && model_names_.contains(name)) {
        place.fail(fmt::format("'{}' names both a case and a model", name));
      }
    }
    suite_.cases.push_back(std::move(work));
  }

  // Leaves out matching cases from `first` on, and with them the relations that lose a side.
  void skip(const std::vector<YamlNode>& patterns, size_t first) {
    const auto own =
        std::ranges::subrange(suite_.cases.begin() + static_cast<ptrdiff_t>(first), suite_.cases.end());
    std::set<std::string> skipped;
    for (const YamlNode& pattern : patterns) {
      const auto matches = [&](const Case& work) { return matches_glob(pattern.text(), work.name); };
      if (std::ranges::none_of(own, matches)) pattern.fail("this matches no case; * stands for any text");
      for (const Case& work : own) {
        if (matches(work)) skipped.insert(work.name);
      }
    }
    std::erase_if(suite_.cases, [&](const Case& work) { return skipped.contains(work.name); });
    for (const std::string& name : skipped) case_names_.erase(name);
    model_names_.clear();
    for (const Case& work : suite_.cases) {
      if (!work.model.empty()) model_names_.insert(work.model);
    }
    std::erase_if(suite_.relations, [&](const Relation& relation) {
      return !exists(relation.time_of) || !exists(relation.times);
    });
  }

  bool exists(const std::string& name) const {
    return case_names_.contains(name) || model_names_.contains(name);
  }

  std::string known_name(const YamlNode& node) const {
    const std::string& name = node.text();
    if (exists(name)) return name;
    std::vector<std::string> names(model_names_.begin(), model_names_.end());
    names.insert(names.end(), case_names_.begin(), case_names_.end());
    // A name that lacks the values of its lists is the likeliest mistake.
    const auto continues = [&](const std::string& other) { return other.starts_with(name + "/"); };
    const auto longer = std::ranges::find_if(names, continues);
    node.fail(fmt::format(
        "no case or model is named '{}'; {}", name,
        longer != names.end() ? fmt::format("did you mean '{}'?", *longer) : spelling_hint(name, names)));
  }

  void add_relation(const YamlNode& item) {
    item.allow_keys(relation_keys());
    Relation relation{known_name(item.at("time_of")), item.at("at_most").number(),
                      known_name(item.at("times"))};
    if (relation.at_most <= 0) item.at("at_most").fail("the factor must be above 0");
    if (relation.time_of == relation.times) item.at("times").fail("a relation needs two different names");
    if (const auto says = item.find("says")) relation.says = says->text();
    suite_.relations.push_back(std::move(relation));
  }

  Suite suite_;
  std::set<std::string> case_names_, model_names_;
  std::set<fs::path> open_files_, done_files_;
};

}  // namespace

std::vector<std::string> suite_keys() {
  return {"format", "name", "description", "include", "defaults", "cases", "skip", "relations"};
}

std::vector<std::string> relation_keys() {
  return {"time_of", "at_most", "times", "says"};
}

Suite read_suite(const fs::path& file) {
  return SuiteReader().read(file);
}

fs::path find_suite(const std::string& name_or_path, const fs::path& base) {
  std::vector<std::string> shipped;
  for (const fs::path& file : list_folder(asset("matrices/suites"))) {
    if (file.extension() != ".yaml") continue;
    if (same_word(file.stem().string(), name_or_path)) return file;
    shipped.push_back(file.stem());
  }
  fs::path file = user_path(name_or_path, base);
  std::error_code unreadable;
  if (fs::is_regular_file(file, unreadable)) return file;
  if (file.has_extension() || contains(name_or_path, "/")) {
    throw InputError("there is no suite file {}", file.string());
  }
  throw InputError("'{}' is neither a built-in suite nor a file; {}", name_or_path,
                   spelling_hint(name_or_path, shipped));
}

}  // namespace matrix::inline core
