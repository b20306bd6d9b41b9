#include "matrix/plan/matrix_file.hpp"

#include <ranges>
#include <set>

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include "core/gpu/nvidia_libraries.hpp"
#include "core/suite/suite.hpp"
#include "core/system/assets.hpp"
#include "core/system/files.hpp"
#include "core/text/units.hpp"
#include "core/text/version.hpp"
#include "matrix/plan/build_axes.hpp"
#include "matrix/plan/gates_reader.hpp"

namespace matrix::plan {
namespace {

const std::vector<std::string> built_in_axes = {
    "cuda",        "cudnn",      "link",       "linker",    "architectures", "compress-mode",
    "gc-sections", "link-order", "visibility", "prune-for", "prune-compress"};
constexpr const char* cmakes_architectures = "CMAKE_CUDA_ARCHITECTURES";

std::string one_of(const std::vector<std::string>& names, const std::string& typed, std::string_view what) {
  const auto found =
      std::ranges::find_if(names, [&](const std::string& name) { return same_word(name, typed); });
  if (found == names.end()) throw InputError("unknown {} '{}'; {}", what, typed, spelling_hint(typed, names));
  return *found;
}

// Any name may be an axis, but a near miss of a built-in one is far more likely a typing mistake.
std::string parse_axis_name(const std::string& typed) {
  if (trim(typed).empty()) throw InputError("an axis needs a name");
  if (same_word(typed, cmakes_architectures)) return "architectures";
  return nearest_spelling(typed, built_in_axes) ? one_of(built_in_axes, typed, "axis") : typed;
}

std::vector<std::string> read_gpus(const std::optional<YamlNode>& node) {
  std::set<Arch> archs;
  for (const auto& item : node ? node->items() : std::vector<YamlNode>()) {
    for (const Arch arch : item.parse([](const std::string& typed) { return parse_archs({typed}); }))
      archs.insert(arch);
  }
  std::vector<std::string> names;
  for (const Arch arch : archs) names.push_back(arch.name());
  return names;
}

// "heuristic" from "heuristic", "cudnn_heuristic" or "libcudnn_heuristic.so.9".
std::string parse_drop(const std::string& typed) {
  std::string name = replace_all(plain_word(typed.substr(0, typed.find('.'))), "-", "_");
  if (name.starts_with("lib")) name.erase(0, 3);
  name = name_for_drop("lib" + name).value_or(name);
  const NvidiaLibrary& library = library_of_drop(name);
  if (name.empty() || (name == library.name && library.link && !library.opened))
    throw InputError("'{}' is not a {} sub-library such as heuristic", typed, library.title);
  return name;
}

void check_drop(const YamlNode& item, const std::string& name, const LinkProfile& profile) {
  const NvidiaLibrary& library = library_of_drop(name);
  const auto needed = std::ranges::find(library.shared, std::optional(name), name_for_drop);
  const bool is_dynamic = profile.mode(library.name) == LinkMode::dynamic;
  if (needed == library.shared.end() && !is_dynamic)
    item.fail(fmt::format("'drop' leaves out shared libraries, so it needs {}: dynamic", library.name));
  if (needed != library.shared.end() && needed != library.shared.begin() && is_dynamic) {
    item.fail(fmt::format("the shared {} cannot load without {}, so this needs {} in a static mode",
                          library.title, *needed, library.name));
  }
}

LinkProfile all_in_mode(LinkMode mode, LinkProfile libraries) {
  for (const auto& library : libraries.modes()) libraries.set_mode(library.first, mode);
  return libraries;
}

// `libraries` has those of the matrix, all dynamic.
LinkProfile read_profile(const YamlNode& node, const LinkProfile& libraries) {
  if (node.is_scalar()) return all_in_mode(node.choice<LinkMode>(), libraries);
  const auto linkable = linkable_libraries();
  auto keys = linkable;
  keys.insert(keys.end(), {"archs", "drop", "relink", "cudart"});
  node.allow_keys(keys);
  LinkProfile profile = libraries;
  profile.archs = read_gpus(node.find("archs"));
  for (const auto& library : linkable) {
    if (const auto mode = node.find(library)) profile.set_mode(library, mode->choice<LinkMode>());
  }
  if (const auto drop = node.find("drop")) {
    for (const auto& item : drop->items())
      check_drop(item, profile.drop.emplace_back(item.parse(parse_drop)), profile);
  }
  if (const auto runtime = node.find("cudart")) {
    const auto mode = runtime->choice<LinkMode>();
    if (mode > LinkMode::plain_static) runtime->fail("the runtime is either dynamic or static");
    if (mode == LinkMode::dynamic) profile.shared_runtime = true;
  }
  profile.relink = node.find("relink") && node.at("relink").boolean();
  const NvidiaLibrary& relinked = relinkable_library();
  if (profile.relink && (profile.archs.empty() || profile.mode(relinked.name) != LinkMode::dynamic)) {
    node.at("relink").fail(
        fmt::format("'relink' makes a shared {} for fewer GPUs, so it needs 'archs' and {}: dynamic",
                    relinked.title, relinked.name));
  }
  if (!profile.archs.empty() && profile.all_dynamic() && !profile.relink) {
    node.at("archs").fail(
        fmt::format("'archs' cuts down archives, so it needs {} in a static mode, or 'relink'",
                    fmt::join(std::views::keys(libraries.modes()), " or ")));
  }
  return profile;
}

void add_library(LinkProfile& libraries, const NvidiaLibrary& library) {
  if (!library.link || libraries.has(library.name)) return;
  libraries.set_mode(library.name, LinkMode::dynamic);
  for (const auto& needed : library.link->needs) {
    if (!library_named(needed).opened) add_library(libraries, library_named(needed));
  }
}

// Every cell has the same libraries, or a baseline could not be built from the same source.
LinkProfile libraries_named_in(const std::vector<YamlField>& profiles,
                               const std::optional<ProjectSpec>& project) {
  LinkProfile libraries;
  for (const auto& name : project ? project->libraries : std::set<std::string>())
    add_library(libraries, library_named(name));
  for (const auto& profile : profiles) {
    if (!project && profile.value.is_map() && profile.value.find("cudart"))
      profile.value.at("cudart").fail("this applies only to a 'project'");
    for (const auto& library : library_table().libraries) {
      if (!library.on_request() || !profile.value.is_map() || !profile.value.find(library.name)) continue;
      if (!project) {
        profile.value.at(library.name)
            .fail(fmt::format("the payload does not call {}, so this applies only to a 'project'",
                              library.title));
      }
      add_library(libraries, library);
    }
  }
  return libraries;
}

// Where an axis is first named: among the axes, or else in an `include`.
std::optional<YamlNode> place_of_axis(const YamlNode& root, const std::string& axis) {
  std::vector<YamlNode> maps = {root.at("axes")};
  if (const auto include = root.find("include"))
    std::ranges::copy(include->items(), std::back_inserter(maps));
  for (const auto& map : maps) {
    if (const auto found = map.find(axis)) return found;
  }
  return std::nullopt;
}

// Whether the matrix names the library, or one that needs it.
bool is_asked_for(const std::string& name, const LinkProfile& libraries, const YamlNode& root,
                  const std::vector<YamlField>& profiles) {
  const auto needs_it = [&](const auto& each) {
    const NvidiaLibrary& library = library_named(each.first);
    return (library.on_request() || place_of_axis(root, library.name).has_value()) &&
           std::ranges::count(library.link.value().needs, name) > 0;
  };
  return is_built_in_axis(name) || std::ranges::any_of(libraries.modes(), needs_it) ||
         std::ranges::any_of(profiles, [&](const YamlField& profile) {
           return profile.value.is_map() && (profile.value.find(name) || profile.value.find("relink"));
         });
}

std::map<std::string, LinkProfile> read_links(const YamlNode& root,
                                              const std::optional<ProjectSpec>& project) {
  const auto profiles = root.find("links") ? root.at("links").fields() : std::vector<YamlField>();
  LinkProfile libraries = libraries_named_in(profiles, project);
  // A project that names other libraries, and not those that every cell has, does without them.
  std::vector<std::string> unused;
  for (const auto& [name, mode] : LinkProfile().modes()) {
    if (project && libraries.others && !project->libraries.contains(name) &&
        !is_asked_for(name, libraries, root, profiles))
      unused.push_back(name);
  }
  if (!unused.empty()) libraries.unused = unused;
  std::map<std::string, LinkProfile> links;
  for (const auto& name : names_of<LinkMode>())
    links[name] = all_in_mode(parse_enum<LinkMode>(name), libraries);
  for (const auto& [name, profile] : profiles) {
    if (links.contains(plain_word(name.text()))) {
      name.fail(fmt::format("'{}' is a link mode; give the profile another name", name.text()));
    }
    links[name.text()] = read_profile(profile, libraries);
  }
  return links;
}

// A list of GPUs has many spellings, so the matrix's own is kept for the reports.
std::string parse_value(MatrixFile& matrix, const std::string& axis, const std::string& typed) {
  std::string value = matrix.axis_value(axis, typed);
  if (value != typed && (axis == "architectures" || axis == "prune-for"))
    matrix.spellings[axis].emplace(value, typed);
  return value;
}

std::string axis_name_in(const MatrixFile& matrix, const std::string& typed) {
  const std::string word = plain_word(typed);
  return matrix.program && (word == drop_axis || library_of_axis(word) != nullptr) ? word
                                                                                   : parse_axis_name(typed);
}

// An empty value leaves a variable unset.
Axis parse_typed_axis(MatrixFile& matrix, const std::string& typed) {
  const size_t equals = typed.find('=');
  if (equals == std::string::npos || equals + 1 == typed.size())
    throw InputError("'{}' is not NAME=VALUE,VALUE", typed);
  Axis axis{axis_name_in(matrix, std::string(trim(typed.substr(0, equals))))};
  for (size_t start = equals + 1, end = 0; end != std::string::npos; start = end + 1) {
    end = typed.find(',', start);
    const std::string value =
        parse_value(matrix, axis.name, std::string(trim(typed.substr(start, end - start))));
    if (std::ranges::count(axis.values, value) > 0)
      throw InputError("'{}' is on the axis {} twice", value, axis.name);
    axis.values.push_back(value);
  }
  return axis;
}

// Each takes the place of the file's axis of that name.
void add_typed_axes(MatrixFile& matrix, const std::vector<std::string>& typed) {
  std::set<std::string> seen;
  for (const std::string& each : typed) {
    const Axis axis = parse_typed_axis(matrix, each);
    if (!seen.insert(axis.name).second) throw InputError("the axis '{}' is named twice", axis.name);
    const auto own = std::ranges::find(matrix.axes, axis.name, &Axis::name);
    (own != matrix.axes.end() ? *own : matrix.axes.emplace_back()) = axis;
  }
}

Axis read_axis(MatrixFile& matrix, const YamlField& field) {
  Axis axis{field.key.parse([&](const std::string& typed) { return axis_name_in(matrix, typed); })};
  std::set<std::string> seen;
  for (const auto& item : field.value.items()) {
    axis.values.push_back(
        item.parse([&](const std::string& typed) { return parse_value(matrix, axis.name, typed); }));
    if (!seen.insert(axis.values.back()).second)
      item.fail(fmt::format("'{}' is on this axis twice", item.text()));
  }
  if (axis.values.empty()) field.key.fail(fmt::format("the axis '{}' has no values", axis.name));
  return axis;
}

enum class NewAxes { allowed, refused };

Axes read_match(const MatrixFile& matrix, const YamlNode& node, NewAxes new_axes) {
  const auto known = matrix.axis_names();
  auto allowed = known;
  if (matrix.has_axis("architectures")) allowed.emplace_back(cmakes_architectures);
  if (new_axes == NewAxes::refused) node.allow_keys(allowed);
  Axes match;
  for (const auto& field : node.fields()) {
    const auto same =
        std::ranges::find_if(known, [&](const auto& name) { return same_word(name, field.key.text()); });
    const std::string axis = same != known.end() ? *same : field.key.parse(parse_axis_name);
    match[axis] = field.value.parse([&](const std::string& typed) { return matrix.axis_value(axis, typed); });
  }
  if (match.empty()) node.fail("name at least one axis, as in {link: dynamic}");
  return match;
}

bool can_have_value(const MatrixFile& matrix, const std::string& axis, const std::string& value) {
  const auto declared = std::ranges::find(matrix.axes, axis, &Axis::name);
  const auto lists = [&](const std::string& each) { return each == value || each == installed_value; };
  return (declared != matrix.axes.end() && std::ranges::any_of(declared->values, lists)) ||
         std::ranges::any_of(matrix.include,
                             [&](const Axes& row) { return row.contains(axis) && lists(row.at(axis)); });
}

void read_selection(MatrixFile& matrix, const YamlNode& root) {
  const auto rows = [&](const char* key) {
    return root.find(key) ? root.at(key).items() : std::vector<YamlNode>();
  };
  for (const auto& node : rows("exclude")) {
    matrix.exclude.push_back(read_match(matrix, node, NewAxes::refused));
    for (const auto& [axis, value] : matrix.exclude.back()) {
      if (can_have_value(matrix, axis, value)) continue;
      spdlog::warn("{}: an exclude matches nothing: {} is not on the {} axis", matrix.file.string(), value,
                   axis);
    }
  }
  for (const auto& node : rows("include"))
    matrix.include.push_back(read_match(matrix, node, NewAxes::allowed));
  if (const auto node = root.find("baseline")) {
    matrix.baseline = read_match(matrix, *node, NewAxes::refused);
    for (const auto& [axis, value] : matrix.baseline) {
      if (!can_have_value(matrix, axis, value))
        node->at(axis).fail(fmt::format("no cell has {} '{}'", axis, value));
    }
  } else if (matrix.program) {
    for (const Axis& axis : matrix.axes) {
      if (std::ranges::count(matrix.ship_each, axis.name) == 0)
        matrix.baseline[axis.name] = axis.values.front();
    }
  } else if (can_have_value(matrix, "link", "dynamic")) {
    matrix.baseline = {{"link", "dynamic"}};
  }
  if (const auto node = root.find("current"))
    matrix.current = CurrentChoice{read_match(matrix, *node, NewAxes::refused), *node};
}

// Why an axis would leave all of a program's cells alike; empty if it would not.
std::string why_idle_in_program(const MatrixFile& matrix, const Axis& axis) {
  const std::string& name = axis.name;
  if (name == "cuda" || name == "cudnn" || name == drop_axis || library_of_axis(name) != nullptr) return "";
  if (is_built_in_axis(name))
    return "needs a build, and a program has none; the axis 'drop' leaves out parts of its libraries";
  const auto uses_it = [&](const std::string& text) {
    return contains(text, "$" + name) || contains(text, "${" + name);
  };
  const auto is_version = [](const std::string& value) {
    return Version::of(value).parts.size() > 1 && !value.starts_with("0.0");
  };
  if (name != lower(name) || !std::ranges::all_of(axis.values, is_version) ||
      std::ranges::any_of(matrix.requirements, uses_it) ||
      std::ranges::any_of(matrix.program->command, uses_it))
    return "";
  return fmt::format(
      "would only set a variable; for a package add the requirement '{0}==${0}', and for a variable use "
      "capitals",
      name);
}

void check_axes(const MatrixFile& matrix, const YamlNode& root, bool typed) {
  const auto fail = [&](const std::string& axis, const std::string& why) {
    const auto place = place_of_axis(root, axis);
    if (typed && !place) throw InputError("--axis: the axis '{}' {}", axis, why);
    place.value_or(root.at("axes")).fail(fmt::format("the axis '{}' {}", axis, why));
  };
  if (matrix.program) {
    for (const Axis& axis : matrix.axes) {
      if (const std::string why = why_idle_in_program(matrix, axis); !why.empty()) fail(axis.name, why);
    }
    return;
  }
  if (matrix.project) {
    for (const char* axis : {"cudnn", "link", "link-order", "architectures", "compress-mode"}) {
      if (matrix.has_axis(axis) && !matrix.has_axis("cuda")) fail(axis, "needs the axis 'cuda'");
    }
    return;
  }
  for (const auto& axis : names_of<Component>()) {
    if (!matrix.has_axis(axis))
      fail(axis, typed ? "is missing; or give your own command after --" : "is missing");
  }
  for (const char* axis : {"architectures", "compress-mode", "visibility", "prune-for", "prune-compress"}) {
    if (matrix.has_axis(axis)) fail(axis, "applies only to a 'project'");
  }
  for (const auto& axis : matrix.axis_names()) {
    if (same_word(axis, cpu_axis) && can_have_value(matrix, axis, name_of(Cpu::aarch64)))
      fail(axis, "would change nothing: a matrix has one CPU, so write 'cpu: aarch64' beside 'axes'");
    const NvidiaLibrary* const library = find_library(plain_word(axis));
    if (!is_built_in_axis(axis) && library != nullptr && library->link && !library->on_request()) {
      fail(axis,
           fmt::format(
               "would change nothing: {0}'s version follows the axis '{1}', and its mode the axis 'link'; "
               "write link: [dynamic, static-{2}] and links: {{static-{2}: {{{2}: static}}}}",
               library->title, library->component, library->name));
    }
  }
}

Cpu read_cpu(const YamlNode& node, const MatrixFile& matrix) {
  if (node.is_list()) node.fail("a matrix has one CPU; write a matrix for each");
  const std::map<std::string, Cpu> other_names = {
      {"amd64", Cpu::x86_64}, {"arm64", Cpu::aarch64}, {"sbsa", Cpu::aarch64}};
  const auto other = other_names.find(lower(node.text()));
  const Cpu cpu = other != other_names.end() ? other->second : node.choice<Cpu>();
  if (cpu == host_cpu) return cpu;
  if (matrix.program) node.fail("a program runs on this machine, so it has this machine's CPU");
  if (matrix.has_axis(cpu_axis)) node.fail("the matrix has an axis of this name too; give that another name");
  if (matrix.project && matrix.project->makes_wheel()) {
    node.fail(
        "pip builds a wheel for the Python that runs it, so build this on such a machine, and give the wheel "
        "to 'matrix inspect'");
  }
  return cpu;
}

void read_requirements(MatrixFile& matrix, const std::optional<YamlNode>& owner,
                       const std::vector<std::string>& typed) {
  Axes axes;
  for (const std::string& axis : matrix.axis_names()) axes[axis];
  const auto parse = [&](const std::string& text) {
    with_axis_values(text, axes);
    return parse_requirement(text);
  };
  const auto listed = owner ? owner->find("requirements") : std::nullopt;
  for (const YamlNode& item : listed ? listed->items() : std::vector<YamlNode>())
    matrix.requirements.push_back(item.parse(parse));
  for (const std::string& each : typed)
    matrix.requirements.push_back(naming_errors("--requirement", [&] { return parse(each); }));
  if (matrix.times_suite() && !typed.empty())
    throw InputError("--requirement is for a command after --, or a project");
}

void read_ship_each(MatrixFile& matrix, const YamlNode& node) {
  std::vector<std::string> names;
  for (const Axis& axis : matrix.axes) names.push_back(axis.name);
  for (const YamlNode& item : node.items())
    matrix.ship_each.push_back(
        item.parse([&](const std::string& typed) { return one_of(names, typed, "axis"); }));
}

void read_runner(MatrixFile& matrix, const YamlNode& root, const TypedMatrix& typed, const fs::path& base) {
  const auto node = root.find("program");
  if (node && matrix.project) node->fail("a matrix has a 'program' or a 'project', not both");
  if (!typed.command.empty() && matrix.project)
    throw InputError("{} builds a project, which its own benchmark times; leave out the command",
                     matrix.file.string());
  if (node || !typed.command.empty()) matrix.program = read_program(node, typed, base);
  if (!matrix.program && !typed.window.is_whole())
    throw InputError("--from and --until are for a command after --");
  if (const auto suite = root.find("suite"); suite && (node || matrix.project))
    suite->fail(node ? "a program is timed by itself, not by a suite"
                     : "a project is timed by its own benchmark, not by a suite");
}

std::string uniform_drops(const std::string& typed) {
  std::set<std::string> names;
  for (const std::string& name : split(typed, '+')) {
    if (!same_word(name, "none")) names.insert(parse_drop(std::string(trim(name))));
  }
  return names.empty() ? "none" : fmt::to_string(fmt::join(names, "+"));
}

// Only the matrix itself knows its link profiles; other values have one spelling in all.
std::string spelling_in_any_matrix(const std::string& axis, const std::string& typed) {
  return axis == "link" ? typed : MatrixFile().axis_value(axis, typed);
}

}  // namespace

AxisChoices read_only_flags(const std::vector<std::string>& filters, const CellSelector& cells) {
  try {
    AxisChoices typed;
    for (const auto& filter : filters) {
      const size_t equals = filter.find('=');
      if (equals == std::string::npos) throw InputError("'{}' is not AXIS=VALUE", filter);
      const std::string axis = parse_axis_name(std::string(trim(filter.substr(0, equals))));
      typed[axis].push_back(spelling_in_any_matrix(axis, std::string(trim(filter.substr(equals + 1)))));
    }
    return cells.resolve(typed);
  } catch (const InputError& error) {
    throw InputError("--only: {}", error.what());
  }
}

bool is_built_in_axis(const std::string& name) {
  return std::ranges::count(built_in_axes, name) > 0;
}

void require_host_cpu(const MatrixFile& matrix, std::string_view what) {
  if (matrix.cpu == host_cpu) return;
  throw InputError(
      "{}: {} is for timing cells, and those for {} cannot be timed yet; 'matrix run' gives their "
      "sizes and coverage",
      matrix.file.string(), what, name_of(matrix.cpu));
}

bool MatrixFile::has_axis(const std::string& axis) const {
  return std::ranges::count(axis_names(), axis) > 0;
}

std::string MatrixFile::axis_value(const std::string& axis, const std::string& typed) const {
  if (axis == "cuda" || axis == "cudnn")
    return same_word(typed, installed_value) ? installed_value : parse_version(typed);
  if (program && axis == drop_axis) return uniform_drops(typed);
  if (program && library_of_axis(axis) != nullptr) return parse_version(typed);
  if (axis == "linker")
    return one_of({"ld", "gold", "lld", "mold"}, same_word(typed, "bfd") ? "ld" : typed, "linker");
  if (axis != "link") return build_axis_value(axis, typed);
  std::vector<std::string> profiles;
  for (const auto& link : links) profiles.push_back(link.first);
  return one_of(profiles, typed, "link mode or profile");
}

std::vector<std::string> MatrixFile::axis_names() const {
  std::vector<std::string> names;
  for (const auto& axis : axes) names.push_back(axis.name);
  for (const auto& row : include) {
    for (const auto& added : row) {
      if (std::ranges::find(names, added.first) == names.end()) names.push_back(added.first);
    }
  }
  if (cpu != host_cpu) names.emplace_back(cpu_axis);
  return names;
}

MatrixFile parse_matrix(const YamlNode& root, const fs::path& file, const TypedMatrix& typed) {
  root.allow_keys({"name", "axes", "links", "exclude", "include", "baseline", "current", "suite", "gpus",
                   "size_budget", "sources", "backend", "image", "project", "gates", "slurm", "cpu",
                   "program", "ship_each"});
  const fs::path base = fs::absolute(file).parent_path();
  std::optional<ProjectSpec> project;
  if (const auto node = root.find("project")) project = read_project(*node, base);
  MatrixFile matrix{.file = file,
                    .name = root.find("name") ? root.at("name").text() : file.stem().string(),
                    .links = read_links(root, project),
                    .gpus = read_gpus(root.find("gpus")),
                    .project = project};
  read_runner(matrix, root, typed, base);
  const YamlNode axes = root.at("axes");
  for (const auto& field : axes.fields()) {
    Axis axis = read_axis(matrix, field);
    if (matrix.has_axis(axis.name)) field.key.fail(fmt::format("the axis '{}' is named twice", axis.name));
    matrix.axes.push_back(std::move(axis));
  }
  naming_errors("--axis", [&] { add_typed_axes(matrix, typed.axes); });
  if (const auto node = root.find("gpus"); node && !matrix.gpus.empty()) {
    for (const std::string& list : node->texts()) {
      for (const std::string& name : split_gpu_list(list))
        matrix.spellings["gpus"].emplace(parse_arch(name).name(), name);
    }
  }
  if (const auto node = root.find("ship_each")) read_ship_each(matrix, *node);
  read_selection(matrix, root);
  read_requirements(matrix, root.find(matrix.project ? "project" : "program"), typed.requirements);
  check_axes(matrix, root, !typed.axes.empty());
  if (const auto node = root.find("cpu")) matrix.cpu = read_cpu(*node, matrix);
  const auto locate_suite = [&](const std::string& name) { return find_suite(name, base); };
  if (matrix.times_suite())
    matrix.suite = root.find("suite") ? root.at("suite").parse(locate_suite) : locate_suite("regressions");
  if (const auto node = root.find("size_budget")) matrix.size_budget = node->parse(parse_budget).bytes;
  if (const auto node = root.find("sources")) matrix.sources.read(*node, base);
  if (const auto node = root.find("backend")) matrix.backend = node->choice<BackendChoice>();
  if (const auto node = root.find("image")) matrix.image = node->text();
  const auto read_cells = [&](const YamlNode& node) { return read_match(matrix, node, NewAxes::refused); };
  if (const auto node = root.find("gates")) matrix.gates = read_gates(*node, read_cells);
  if (const auto node = root.find("slurm")) matrix.slurm = read_slurm(*node);
  return matrix;
}

MatrixFile read_matrix(const std::string& name_or_path, const TypedMatrix& typed) {
  if (name_or_path.empty())
    return parse_matrix(parse_yaml("axes: {}", "--axis"), typed.command.empty() ? "axes" : "program", typed);
  fs::path file = name_or_path;
  if ((!fs::exists(file) || fs::is_directory(file)) && !file.has_parent_path()) {
    std::vector<std::string> shipped;
    for (const auto& entry : list_folder(asset("matrices"))) {
      if (entry.extension() == ".yaml") shipped.push_back(entry.stem());
    }
    const std::string name = file.extension() == ".yaml" ? file.stem() : file;
    if (file == default_matrix_file) {
      throw InputError("this folder has no {}; 'matrix init' writes one, or name a built-in matrix: {}",
                       default_matrix_file, listed(shipped, shipped.size()));
    }
    if (std::ranges::find(shipped, name) == shipped.end()) {
      throw InputError("'{}' is neither a file nor a built-in matrix; {}", name_or_path,
                       spelling_hint(name, shipped));
    }
    file = asset("matrices") / (name + ".yaml");
  }
  return parse_matrix(read_yaml(file), file, typed);
}

std::vector<GateSet> read_gates_file(const fs::path& file) {
  return read_gates(read_yaml(file).at("gates"), [](const YamlNode& node) {
    Axes match;
    for (const auto& [key, value] : node.fields()) {
      const std::string axis = key.parse(parse_axis_name);
      match[axis] =
          value.parse([&](const std::string& typed) { return spelling_in_any_matrix(axis, typed); });
    }
    return match;
  });
}

}  // namespace matrix::plan
