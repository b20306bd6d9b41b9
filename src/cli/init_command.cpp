#include <spdlog/spdlog.h>

#include "cli/commands.hpp"
#include "core/system/assets.hpp"
#include "core/system/files.hpp"
#include "matrix/plan/matrix_file.hpp"
#include "matrix/plan/project_survey.hpp"

namespace matrix::cli {

Action declare_init(Subcommand& command) {
  const auto file = std::make_shared<fs::path>(plan::default_matrix_file);
  command.value({"file", "FILE", "The file to write (default: matrix.yaml)"}, Subcommand::into(*file));
  command.examples({"matrix init", "matrix init nightly.yaml"});
  return [file] {
    if (fs::exists(fs::symlink_status(*file)))
      throw InputError("{} exists; name another file", file->string());
    const std::string schema =
        replace_all(fs::canonical(asset("data/schemas/matrix.json")).string(), " ", "%20");
    const fs::path here = fs::current_path();
    const auto own = plan::matrix_for_project(here, fs::proximate(here, fs::absolute(*file).parent_path()));
    write_file(*file, fmt::format("# yaml-language-server: $schema=file://{}\n{}", schema,
                                  own ? *own : read_file(asset("data/starter.yaml"))));
    spdlog::info("wrote {}{}; next: matrix plan{}", file->string(),
                 own ? " for the project in this folder" : "",
                 *file == plan::default_matrix_file ? "" : " " + shell_quote(file->string()));
    return exit_ok;
  };
}

}  // namespace matrix::cli
