#include "package/text/here_text.hpp"

#include "core/text/units.hpp"
#include "package/text/findings_text.hpp"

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
  Table table{"NVIDIA's libraries that would be loaded", {"library", "version", "for", "loaded from"}};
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
  return fmt::format("From its own packages it loads {}.", listed(as_list(names), names.size()));
}

}  // namespace

Document here_document(const Summary& summary, const PrintOptions& options, bool brief) {
  const Machine& machine = summary.machine.value();
  const auto [faults, notes] = faults_and_notes(summary.findings);
  const Tone tone = tone_of(faults);
  Document document;
  document.tone(tone).title(
      fmt::format("{} {} here: {}", summary.name,
                  tone == Tone::bad        ? "will not run"
                  : tone == Tone::doubtful ? "may not run"
                                           : "should run",
                  joined({listed(machine.gpus), machine.driver.empty() ? "" : "driver " + machine.driver,
                          "glibc " + machine.glibc})));
  brief ? add_first_findings(document, faults) : add_findings(document, faults);
  const std::vector<LoadedLibrary>& loaded = summary.loaded.value();
  const bool in_a_sentence =
      brief && faults.empty() && std::ranges::all_of(loaded, [](const LoadedLibrary& each) {
        return contains(each.path, "-packages/");
      });
  if (in_a_sentence && !loaded.empty()) document.attach().paragraph(loaded_sentence(loaded));
  if (faults.empty() && (!in_a_sentence || loaded.empty()))
    document.attach().paragraph(
        "No fault was found in its libraries, its GPU code or the driver that it needs.");
  std::vector<NextStep> steps = help_steps(faults);
  if (!options.all())
    steps.push_back(
        {options.command("inspect", {"--here", "--all"}),
         "each file that would be loaded" +
             (notes.empty() ? "" : ", and " + count_of(notes.size(), "note") + " on optional parts")});
  document.next(steps);
  if (!in_a_sentence) document.table(loaded_table(loaded, options.all()));
  if (options.all()) add_findings(document, notes);
  add_findings(document, summary.unchecked);
  return document;
}

}  // namespace matrix::package
