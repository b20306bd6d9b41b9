#include "package/text/here_text.hpp"

#include "core/text/units.hpp"

namespace matrix::package {
namespace {

// The files of one library in one folder, such as cuDNN's parts, share a row.
Table loaded_table(const std::vector<LoadedLibrary>& loaded, bool each_file) {
  std::map<std::array<std::string, 3>, NameSet> rows;
  for (const LoadedLibrary& library : loaded) {
    const NvidiaLibrary* const vendor = each_file ? nullptr : library_of_shared(library.name);
    rows[{vendor != nullptr && vendor->name != "cuda" ? vendor->shared.front() : library.name,
          library.version, each_file ? library.path : fs::path(library.path).parent_path().string()}]
        .insert(library.users.begin(), library.users.end());
  }
  Table table{.headings = {"NVIDIA's library", "version", "for", "loaded from"}};
  for (const auto& [row, users] : rows)
    table.rows.push_back({row[0], row[1], listed(as_list(users), each_file ? users.size() : 2), row[2]});
  return table;
}

// Where all come from the installation's own packages, their names and versions say enough.
std::string loaded_sentence(const std::vector<LoadedLibrary>& loaded) {
  NameSet names;
  for (const LoadedLibrary& library : loaded) {
    if (const NvidiaLibrary* const vendor = library_of_shared(library.name);
        vendor != nullptr && vendor->shared.front() == library.name)
      names.insert(joined({vendor->title, Version::of(library.version).first(3).text()}, " "));
  }
  return fmt::format("From its own packages it loads {}. --all shows each file.",
                     listed(as_list(names), names.size()));
}

}  // namespace

Document here_document(const Summary& summary, const PrintOptions& options) {
  const Machine& machine = summary.machine.value();
  const bool all = options.most_rows > PrintOptions().most_rows;
  std::vector<Problem> findings = summary.findings;
  const size_t notes =
      all ? 0 : std::erase_if(findings, [](const Problem& each) { return each.severity == Severity::note; });
  const auto count = [&](Severity severity) {
    return std::ranges::count(findings, severity, &Problem::severity);
  };
  const std::string verdict = count(Severity::error) > 0     ? "will not run here"
                              : count(Severity::warning) > 0 ? "may not run here"
                                                             : "should run here";
  Document document;
  document.title(
      fmt::format("{} {}: {}", summary.name, verdict,
                  joined({listed(machine.gpus), machine.driver.empty() ? "" : "driver " + machine.driver,
                          "glibc " + machine.glibc})));
  add_findings(document, findings);
  const std::vector<LoadedLibrary>& loaded = summary.loaded.value();
  const bool from_packages = std::ranges::all_of(
      loaded, [](const LoadedLibrary& each) { return contains(each.path, "-packages/"); });
  if (all || !findings.empty() || !from_packages) {
    document.table(loaded_table(loaded, all));
  } else if (!loaded.empty()) {
    document.paragraph(loaded_sentence(loaded));
  }
  add_findings(document, summary.unchecked);
  if (notes > 0)
    document.paragraph(fmt::format("--all shows {} on optional parts.", count_of(notes, "note")));
  return document;
}

}  // namespace matrix::package
