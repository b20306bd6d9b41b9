#include "cli/argument_kind.hpp"

#include "core/binary/inventory.hpp"
#include "core/formats/package_reader.hpp"
#include "core/system/error.hpp"
#include "core/system/files.hpp"

namespace matrix::cli {
namespace {

bool starts_with(const fs::path& path, std::string_view magic) {
  std::error_code unknown;
  return fs::is_regular_file(path, unknown) && read_file(path, magic.size()) == magic;
}

bool is_binary(const fs::path& path) {
  std::error_code unknown;
  return is_package(path) || (fs::is_regular_file(path, unknown) && binary::is_binary_file(path));
}

bool holds(const fs::path& folder, const char* name) {
  std::error_code unknown;
  return fs::exists(folder / name, unknown);
}

}  // namespace

bool is_history(const fs::path& path) {
  return starts_with(path, "SQLite format 3");
}

void refuse_results(const fs::path& path, const std::string& other_command) {
  const bool is_run = holds(path, "results.json") && holds(path, "report.html");
  if (is_run || is_history(path) || (path.extension() == ".json" && starts_with(path, "{")))
    throw InputError("{} holds results, not a package; use 'matrix {}'", path.string(), other_command);
}

void refuse_package(const fs::path& path, const std::string& other_command) {
  std::error_code unknown;
  const bool of_binaries = fs::is_directory(path, unknown) && !holds(path, "results.json") &&
                           std::ranges::any_of(list_folder(path), is_binary);
  if (of_binaries || is_binary(path))
    throw InputError("{} is a package, not results; use 'matrix {}'", path.string(), other_command);
}

}  // namespace matrix::cli
