// A matrix as its YAML file states it, checked and with its spellings made uniform.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/gpu/arch.hpp"
#include "core/results/results.hpp"
#include "matrix/plan/program_spec.hpp"
#include "matrix/plan/project_spec.hpp"
#include "matrix/plan/slurm_spec.hpp"
#include "matrix/plan/source_spec.hpp"

namespace matrix::plan {

enum class BackendChoice { automatic, docker, host };
constexpr auto enum_names(BackendChoice /*unused*/) {
  return std::array{"auto", "docker", "host"};
}

// On the cuda or cudnn axis, this value stands for every version found on the machine.
inline constexpr const char* installed_value = "installed";

// The cells of a cross build have this axis, so that their ids and their history are their own.
inline constexpr const char* cpu_axis = "cpu";

struct Axis {
  std::string name;
  std::vector<std::string> values;
};

// What the team ships today.
struct CurrentChoice {
  Axes axes;
  // Whether it picks one cell shows only once the cells are planned.
  YamlNode place;
};

struct MatrixFile {
  // It has no folder, and does not exist, if the command line gave the whole matrix.
  std::filesystem::path file;
  std::string name;
  std::vector<Axis> axes;
  // The four bare modes, and the file's own profiles. Each has every library that any of them names.
  std::map<std::string, LinkProfile> links;
  std::vector<Axes> exclude;
  std::vector<Axes> include;
  Axes baseline;
  std::optional<CurrentChoice> current;
  // Empty for a project or a program.
  std::filesystem::path suite;
  // Target GPUs ("sm_86"); empty means all.
  std::vector<std::string> gpus;
  std::optional<uint64_t> size_budget;
  SourceSpecs sources;
  BackendChoice backend = BackendChoice::automatic;
  // Supplies the compiler, in place of the image made from docker/.
  std::string image;
  std::optional<ProjectSpec> project;
  std::vector<GateSet> gates;
  SlurmSpec slurm;
  // One for the whole matrix: a build for one CPU is no alternative to a build for another.
  Cpu cpu = host_cpu;
  std::optional<Program> program;
  // The program's or the project's, in which $AXIS stands for a cell's value.
  std::vector<std::string> requirements;
  std::vector<std::string> ship_each;
  AxisSpellings spellings;

  bool times_suite() const { return !project && !program; }

  // The uniform spelling of a value typed for an axis.
  std::string axis_value(const std::string& axis, const std::string& typed) const;
  // The declared axes, then the keys that only `include` adds, then that of a cross build.
  std::vector<std::string> axis_names() const;
  bool has_axis(const std::string& axis) const;
};

bool is_built_in_axis(const std::string& name);

// For a command or a flag that exists to run the cells. Throws InputError for a cross build.
void require_host_cpu(const MatrixFile& matrix, std::string_view what);

MatrixFile parse_matrix(const YamlNode& root, const std::filesystem::path& file,
                        const TypedMatrix& typed = {});

// What `matrix init` writes, and what a command reads if it is given no matrix.
inline constexpr const char* default_matrix_file = "matrix.yaml";

// Takes a path, or the name of a shipped matrix. With neither, the typed axes are the whole matrix.
MatrixFile read_matrix(const std::string& name_or_path, const TypedMatrix& typed = {});

// The values of --only, each AXIS=VALUE, as those cells spell them.
AxisChoices read_only_flags(const std::vector<std::string>& filters, const CellSelector& cells);

// The `gates` of a matrix file, or of a file that holds nothing else.
std::vector<GateSet> read_gates_file(const std::filesystem::path& file);

}  // namespace matrix::plan
