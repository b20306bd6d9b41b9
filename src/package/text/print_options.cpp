#include "package/text/print_options.hpp"

#include <set>

#include "core/text/long_names.hpp"

namespace matrix::package {

Lines PrintOptions::command(const std::string& name, const Lines& flags) const {
  Lines words = {"matrix", name};
  for (const Lines* part : {&inputs, &limits, &flags}) words.insert(words.end(), part->begin(), part->end());
  return words;
}

Table with_short_names(Table table, size_t column, const PrintOptions& options) {
  constexpr size_t longest = 60;
  if (options.all()) return table;
  Lines names;
  for (const Lines& row : table.rows) names.push_back(row.at(column));
  names = cut_where_alike(names, longest);
  for (size_t row = 0; row < names.size(); ++row) table.rows[row][column] = names[row];
  return table;
}

void leave_out_wheel_names(Document& document, const Lines& files) {
  constexpr std::string_view ending = ".whl/";
  std::map<std::string, std::set<std::string>> wheels_by_path;
  for (const std::string& file : files) {
    const size_t found = file.rfind(ending);
    const size_t end = found == std::string::npos ? 0 : found + ending.size();
    wheels_by_path[file.substr(end)].insert(file.substr(0, end));
  }
  std::set<std::string> all;
  std::set<std::string> needed;
  for (const auto& [path, wheels] : wheels_by_path) {
    all.insert(wheels.begin(), wheels.end());
    if (wheels.size() > 1) needed.insert(wheels.begin(), wheels.end());
  }
  all.erase("");
  const Lines names(needed.begin(), needed.end());
  const Lines cut = cut_where_alike(names, 24);
  // The longest first, since one may end another.
  Lines wheels(all.begin(), all.end());
  std::ranges::stable_sort(wheels, std::greater(), &std::string::size);
  for (const std::string& wheel : wheels) {
    const auto place = std::ranges::find(names, wheel);
    const std::string kept = place == names.end() ? "" : cut[place - names.begin()];
    document.replace(wheel, kept.empty() || kept.ends_with('/') ? kept : kept + "/");
  }
}

}  // namespace matrix::package
