#include "matrix/builder/project/project_files.hpp"

#include <ranges>

#include "core/binary/inventory.hpp"
#include "core/formats/package_reader.hpp"
#include "core/results/results.hpp"
#include "core/system/hash.hpp"
#include "core/system/interrupt.hpp"

namespace matrix::builder {
namespace {

// Visits what is below `root` by its relative path, and enters the folders for which `visit` returns true.
void walk(const fs::path& root, const std::function<bool(const fs::path&)>& visit,
          const fs::path& below = {}) {
  for (const auto& path : list_folder(root / below)) {
    throw_if_interrupted();
    const fs::path relative = below / path.filename();
    if (visit(relative) && !fs::is_symlink(path) && fs::is_directory(path)) walk(root, visit, relative);
  }
}

// By its first keys: a project may have a search.json of its own.
bool is_search_result(const fs::path& file) {
  return fs::is_regular_file(file) && matches_glob(R"({*"format":*"finished":*)", read_file(file, 64));
}

bool is_output_folder(const fs::path& folder) {
  return fs::exists(folder / "CMakeCache.txt") || is_search_result(folder / "search.json") ||
         fs::exists(folder / "slurm/ledger.json") ||
         (fs::exists(folder / "results.json") && fs::exists(folder / "report.html"));
}

// By SQLite's application id. It changes with every run.
bool is_history(const fs::path& file) {
  const std::string header = read_file(file, 72);
  return header.starts_with("SQLite format 3") && header.ends_with("MTRX");
}

// Where a link leads, as seen from its own folder; nothing for a link to a file outside, which is copied.
std::optional<fs::path> link_target(const fs::path& link, const fs::path& root) {
  if (!fs::is_symlink(link)) return std::nullopt;
  std::error_code dangling;
  const fs::path target = fs::canonical(link, dangling);
  if (dangling) return fs::read_symlink(link);
  if (*target.lexically_relative(root).begin() != "..") return target.lexically_relative(link.parent_path());
  if (fs::is_regular_file(target)) return std::nullopt;
  throw InputError("{} leads out of the project; choose a 'source' that holds {}, or 'ignore' the link",
                   link.string(), target.string());
}

bool is_executable(const fs::path& file) {
  return (fs::status(file).permissions() & fs::perms::owner_exec) != fs::perms::none;
}

// A run with `--out .` writes among the source's own files.
bool is_report_file(const fs::path& relative, const std::set<fs::path>& logs) {
  static const std::set<fs::path> names = {"results.json", "report.html", "report.md",  "junit.xml",
                                           "gates.md",     "gates.xml",   "gates.json", "earlier"};
  return names.contains(relative) || logs.contains(relative);
}

// Nothing if the folder holds no results of a run.
std::optional<std::set<fs::path>> logs_of_report(const fs::path& folder) {
  if (!fs::exists(folder / "report.html")) return std::nullopt;
  try {
    std::set<fs::path> logs;
    for (const CellResult& cell : read_results(folder).cells) logs.insert(cell.provenance.log);
    return logs;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

struct SourceEntry {
  bool is_folder = false;
  std::optional<fs::path> target;
  // Of a file.
  std::string digest;
};

std::string digest_of(const fs::path& file) {
  return fmt::format("{} {}", sha256_of_file(file), is_executable(file));
}

// By relative path, a folder before what it holds.
std::map<fs::path, SourceEntry> list_source(const plan::ProjectSpec& project,
                                            const std::set<fs::path>& outputs) {
  const fs::path& root = project.source;
  const auto logs = logs_of_report(root);
  std::map<fs::path, SourceEntry> entries;
  std::set<fs::path> above_outputs;
  walk(root, [&](const fs::path& relative) {
    const fs::path path = root / relative;
    if (path.filename() == ".git" || project.ignores(relative)) return false;
    const bool is_output = outputs.contains(path) || (logs && is_report_file(relative, *logs));
    if (const auto target = is_output ? std::nullopt : link_target(path, root)) {
      entries[relative].target = target;
    } else if (is_output || (fs::is_directory(path) ? is_output_folder(path)
                                                    : fs::is_regular_file(path) && is_history(path))) {
      for (fs::path above = relative.parent_path(); !above.empty(); above = above.parent_path())
        above_outputs.insert(above);
    } else if (fs::is_regular_file(path)) {
      entries[relative].digest = digest_of(path);
    } else if (fs::is_directory(path)) {
      return entries[relative].is_folder = true;
    }
    return false;
  });
  // A folder that only holds outputs comes and goes with them.
  for (const fs::path& folder : std::views::reverse(above_outputs)) {
    const auto next = entries.upper_bound(folder);
    if (next == entries.end() || next->first.parent_path() != folder) entries.erase(folder);
  }
  return entries;
}

std::string content_of(const std::map<fs::path, SourceEntry>& entries) {
  std::string content;
  for (const auto& [relative, entry] : entries) {
    const auto next = entries.upper_bound(relative);
    // A folder that holds something is implied by that.
    if (next != entries.end() && next->first.parent_path() == relative) continue;
    content += fmt::format("{}\n{}\n", relative.string(),
                           entry.target      ? "link " + entry.target->string()
                           : entry.is_folder ? "folder"
                                             : entry.digest);
  }
  return content;
}

class SourceChanged : public EnvironmentError {
 public:
  using EnvironmentError::EnvironmentError;
};

void copy_source(const fs::path& root, const std::map<fs::path, SourceEntry>& entries,
                 const fs::path& folder) {
  fs::create_directory(folder);
  for (const auto& [relative, entry] : entries) {
    const fs::path copy = folder / relative;
    if (entry.target) {
      fs::create_symlink(*entry.target, copy);
    } else if (entry.is_folder) {
      fs::create_directory(copy);
    } else {
      if (fs::exists(root / relative)) fs::copy_file(root / relative, copy);
      if (!fs::exists(copy) || digest_of(copy) != entry.digest)
        throw SourceChanged("{} keeps changing while it is copied; 'ignore' it", (root / relative).string());
      fs::permissions(copy, fs::perms::owner_write, fs::perm_options::add);
    }
  }
}

}  // namespace

fs::path stored_source(Store& store, const plan::ProjectSpec& project, const fs::path& matrix_file,
                       const fs::path& out) {
  std::set<fs::path> outputs = {fs::weakly_canonical(fs::absolute(matrix_file)), store.root()};
  if (fs::is_directory(out) && fs::is_empty(out)) outputs.insert(fs::canonical(out));
  for (int tries_left = 2;; --tries_left) {
    const auto entries = list_source(project, outputs);
    try {
      return store.obtain(
                 {"sources", "project", {{"content", sha256(content_of(entries))}}},
                 [&](const fs::path& entry) { copy_source(project.source, entries, entry / "source"); }) /
             "source";
    } catch (const SourceChanged&) {
      if (tries_left == 0) throw;
    }
  }
}

bool is_build_product(const fs::path& file) {
  return is_package(file) || binary::is_binary_file(file);
}

void copy_for_build(const fs::path& source, const fs::path& work, const std::vector<std::string>& artifacts,
                    fs::file_time_type now) {
  fs::copy(source, work, fs::copy_options::recursive | fs::copy_options::copy_symlinks);
  for (const auto& file : list_files_below(work)) {
    const auto names_it = [&](const std::string& pattern) {
      return plan::matches_pattern(pattern, file.lexically_relative(work));
    };
    const bool made = is_build_product(file) || std::ranges::any_of(artifacts, names_it);
    fs::last_write_time(file, now - std::chrono::hours(made ? 2 : 1));
  }
}

std::vector<fs::path> find_matches(const fs::path& root, const std::vector<std::string>& patterns,
                                   std::string_view key) {
  std::vector<fs::path> found;
  for (const auto& pattern : patterns) {
    bool any = false;
    std::vector<std::string> names;
    walk(root, [&](const fs::path& relative) {
      const fs::path path = root / relative;
      if (!plan::matches_pattern(pattern, relative) || !fs::exists(path)) {
        names.push_back(contains(pattern, "/") ? relative : relative.filename());
        return path.filename() != "CMakeFiles";
      }
      any = true;
      const auto twin = std::ranges::find(found, path.filename(), &fs::path::filename);
      if (twin == found.end()) {
        found.push_back(path);
      } else if (!fs::equivalent(*twin, path)) {
        throw InputError("{}: both {} and {} match; give the path of one", key,
                         twin->lexically_relative(root).string(), relative.string());
      }
      return false;
    });
    if (any) continue;
    throw InputError("{}: the build made nothing that matches '{}'{}", key, pattern,
                     nearest_spelling(pattern, names) ? "; " + spelling_hint(pattern, names) : "");
  }
  return found;
}

}  // namespace matrix::builder
