#include "cli/package_argument.hpp"

#include <deque>

#include <re2/re2.h>
#include <spdlog/spdlog.h>

#include "cli/common_flags.hpp"
#include "core/system/files.hpp"
#include "core/text/units.hpp"
#include "matrix/provision/engine.hpp"
#include "matrix/provision/package_spec.hpp"
#include "package/image/saved_image.hpp"

namespace matrix::cli {
namespace {

// Only a wheel: for a source package, pip would run its code.
fs::path download_wheel(const std::string& requirement, const fs::path& folder) {
  spdlog::info("downloading {} with pip", requirement);
  const ProcessResult result =
      run_process({.arguments = {"python3", "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary",
                                 ":all:", "--dest", folder, "--", requirement}});
  const std::vector<fs::path> files = list_folder(folder);
  if (!result.ok() || files.size() != 1)
    throw EnvironmentError("pip has no wheel for '{}':\n{}", requirement, last_lines(result.errors, 3));
  return files[0];
}

// pip's flags for the Python and the platform of this wheel. pip takes only the very tags that it is given.
std::vector<std::string> flags_for_tags(const std::string& wheel) {
  static const RE2 for_one_python(R"(-cp3(\d+)-cp3)");
  static const RE2 platform(R"(-[^-]*(x86_64|aarch64|win_amd64)[^-]*(?:-[^-]+)?\.whl$)");
  std::vector<std::string> flags;
  if (std::string minor; RE2::PartialMatch(wheel, for_one_python, &minor))
    flags = {"--python-version", "3." + minor};
  std::string processor;
  if (!RE2::PartialMatch(wheel, platform, &processor)) return flags;
  const bool windows = processor == "win_amd64";
  constexpr int newest_glibc = 45;
  for (int minor = newest_glibc; minor >= 5 && !windows; --minor)
    flags.push_back(fmt::format("--platform=manylinux_2_{}_{}", minor, processor));
  flags.push_back("--platform=" + (windows ? processor : "manylinux2014_" + processor));
  return flags;
}

fs::path save_image(const std::string& name, const fs::path& file) {
  const provision::Engine engine = provision::find_engine();
  const auto id = engine.image_id(name);
  if (!id)
    throw InputError("{}: there is no such file, and {} has no such image; pull it first", name,
                     engine.program);
  spdlog::info("saving {} to {}", name, file.string());
  engine.output({"save", "--output", file, *id});
  return file;
}

bool is_large(const std::string& input) {
  std::error_code unknown;
  return fs::is_directory(input, unknown) || names_image(input) ||
         (fs::exists(input, unknown) && image::may_be_image(input));
}

}  // namespace

bool names_image(const std::string& typed) {
  static const RE2 image(R"(image:\w.*|\w[\w./:-]*(:\w[\w.-]*|@sha256:\w+))");
  std::error_code unknown;
  return !fs::exists(typed, unknown) && !typed.starts_with("pip:") && RE2::FullMatch(typed, image);
}

std::vector<fs::path> files_of(const std::string& typed, const std::function<fs::path()>& scratch) {
  if (std::error_code unknown; fs::exists(typed, unknown)) return {typed};
  static const RE2 requirement(R"(pip:\w.*|\w[\w.-]*(\[[\w, -]*\])? *(==|>=|<=|~=|!=|<|>).+)");
  if (provision::is_package_spec(typed)) {
    // Kept until the end, so that `gc` leaves the files alone while they are read.
    static Store store;
    return provision::files_of_package_spec(store, typed);
  }
  if (RE2::FullMatch(typed, requirement))
    return {download_wheel(typed.substr(typed.starts_with("pip:") ? 4 : 0), scratch())};
  if (names_image(typed))
    return {save_image(typed.substr(typed.starts_with("image:") ? 6 : 0), scratch() / "image.tar")};
  return {typed};
}

binary::Package read_package_arguments(const std::vector<std::string>& typed, binary::Depth depth,
                                       const binary::BinaryVisitor& visit) {
  std::deque<TemporaryFolder> fetched;
  std::vector<fs::path> inputs;
  // Where the store keeps a spec's files tells the reader nothing.
  std::map<std::string, std::string> short_names;
  for (const auto& argument : typed) {
    if (argument.empty()) throw InputError("an empty argument names no file");
    for (const auto& file : files_of(argument, [&] { return fetched.emplace_back().path(); })) {
      inputs.push_back(file);
      if (file != argument) short_names[file] = file.filename();
    }
  }
  binary::Package package = binary::read_package(
      typed.size() == 1 ? typed.front() : count_of(typed.size(), "input"), inputs, depth, visit);
  for (auto& binary : package.binaries) {
    for (const auto& [path, name] : short_names) {
      if (binary.name == path || binary.name.starts_with(path + "/"))
        binary.name.replace(0, path.size(), name);
    }
  }
  return package;
}

binary::Package read_dependencies(const binary::Package& package) {
  if (package.wheels.empty())
    throw InputError("--with-dependencies takes a wheel, and {} is none", package.name);
  const std::string& wheel = package.wheels.begin()->second;
  const TemporaryFolder folder;
  Command command{
      {"python3", "-m", "pip", "download", "--quiet", "--only-binary", ":all:", "--dest", folder.path()}};
  std::ranges::copy(flags_for_tags(wheel), std::back_inserter(command.arguments));
  command.arguments.emplace_back("--");
  const auto absent = package::dependencies_of(package.installed, "", contains(wheel, "win_"),
                                               contains(wheel, "aarch64") ? "aarch64" : "x86-64")
                          .absent;
  if (absent.empty()) return {};
  for (const binary::Requirement& each : absent) {
    const std::string extras = each.extras.empty() ? "" : "[" + joined(each.extras, ",") + "]";
    // pip judges what a marker says of Python's version.
    const bool by_python = contains(each.marker, "python_") && each.marker_extras().empty();
    command.arguments.push_back(each.name + extras + each.versions + (by_python ? ";" + each.marker : ""));
  }
  spdlog::info("downloading the dependencies of {} with pip", package.name);
  if (const ProcessResult result = run_process(command); !result.ok())
    throw EnvironmentError("pip cannot download the dependencies of {}:\n{}", package.name,
                           last_lines(result.errors, 3));
  std::vector<std::string> files;
  for (const fs::path& file : list_folder(folder.path())) {
    const std::string name = file.filename();
    if (!package.installed.present.contains(binary::distribution_name(name.substr(0, name.find('-')))))
      files.push_back(file);
  }
  binary::Package dependencies =
      binary::read_package("its dependencies", {files.begin(), files.end()}, binary::Depth::survey);
  for (binary::Inventory& binary : dependencies.binaries)
    binary.name = replace_all(binary.name, (folder / "").string(), "");
  return dependencies;
}

WeighedReading::WeighedReading(const std::vector<std::string>& inputs, const std::vector<Arch>& gpus,
                               bool savings, bool page)
    : meter(gpus, (savings || page) && std::ranges::any_of(inputs, is_large)),
      savings_(savings),
      page_(page) {}

binary::BinaryVisitor WeighedReading::visitor() {
  if (!page_) return savings_ ? meter.visitor() : binary::BinaryVisitor();
  return [this](uint64_t hash, binary::Bytes bytes, const binary::Inventory& inventory) {
    meter.visitor()(hash, bytes, inventory);
    sizes.visitor()(hash, bytes, inventory);
  };
}

void PackageFlags::declare(Subcommand& command, const std::string& gpu_help) {
  declare_gpus(command, gpu_help, [this](Arch gpu) { package::add_gpu(gpu, typed_limits.gpus); });
  declare_driver(command, "Check that this NVIDIA driver can load the code", typed_limits.driver);
  declare_size_budget(command, "Check that the package is no larger",
                      [this](const Budget& budget) { typed_limits.size_budget = budget.bytes; });
  command.value(
      {"--config", "FILE", "Limits and accepted findings, in YAML or TOML (default: pyproject.toml)"},
      Subcommand::into(config));
  command.flag("--kernels", list_kernels, "List the kernels by name");
  command.flag("--all", all_rows, "Show every table, row, finding and note");
  output.declare(command, {Format::text, Format::markdown, Format::html, Format::json});
}

check::Limits PackageFlags::limits() const {
  const fs::path project = "pyproject.toml";
  std::optional<check::Limits> stored;
  if (config) {
    stored = package::read_package_limits(*config);
    if (!stored) throw InputError("{} has no table [tool.matrix]", config->string());
  } else if (fs::is_regular_file(project) && contains(read_file(project), "matrix")) {
    stored = package::read_package_limits(project);
    if (stored) spdlog::info("taking the limits of {}", project.string());
  }
  if (!stored) return typed_limits;
  if (!typed_limits.gpus.empty()) stored->gpus = typed_limits.gpus;
  if (typed_limits.driver) stored->driver = typed_limits.driver;
  if (typed_limits.size_budget) stored->size_budget = typed_limits.size_budget;
  if (typed_limits.growth) stored->growth = typed_limits.growth;
  return *stored;
}

package::PrintOptions PackageFlags::print_options(Format format,
                                                  const std::vector<std::string>& inputs) const {
  package::PrintOptions options{.markdown = format == Format::markdown, .inputs = inputs};
  Lines& words = options.limits = prune::flags_of({.gpus = typed_limits.gpus});
  if (typed_limits.driver) words.insert(words.end(), {"--driver", typed_limits.driver->text()});
  if (typed_limits.size_budget)
    words.insert(words.end(), {"--size-budget", budget_spelling(*typed_limits.size_budget)});
  if (config) words.insert(words.end(), {"--config", *config});
  if (all_rows) options.most_rows = std::numeric_limits<size_t>::max();
  return options;
}

void PackageFlags::write(const std::function<std::string(Format)>& render) const {
  output.write(render);
  if (output.has_files()) print(render(Format::text));
}

}  // namespace matrix::cli
