// What `inspect` and `diff` share on the command line.
#pragma once

#include <optional>

#include "cli/output_flags.hpp"
#include "core/binary/packages/package.hpp"
#include "package/inspect/size_map.hpp"
#include "package/prune/savings_meter.hpp"
#include "package/text/package_text.hpp"

namespace matrix::cli {

// Reads, as one package, what the user typed: paths, specs such as "cudnn=8.0.5", pip requirements and the
// names of images.
binary::Package read_package_arguments(const std::vector<std::string>& typed,
                                       binary::Depth depth = binary::Depth::kernels,
                                       const binary::BinaryVisitor& visit = {});

bool names_image(const std::string& typed);
// The files that one such argument stands for. `scratch` makes a folder for what has to be fetched.
std::vector<std::filesystem::path> files_of(const std::string& typed,
                                            const std::function<std::filesystem::path()>& scratch);

// What pip would install beside the package's wheels, for the same Python and platform.
binary::Package read_dependencies(const binary::Package& package);

// Weighs the binaries while a package is read: for --savings, and for a page, which has a treemap too.
class WeighedReading {
 public:
  WeighedReading(const std::vector<std::string>& inputs, const std::vector<Arch>& gpus, bool savings,
                 bool page);

  binary::BinaryVisitor visitor();

  prune::SavingsMeter meter;
  package::SizeMap sizes;

 private:
  bool savings_;
  bool page_;
};

struct PackageFlags {
  check::Limits typed_limits;
  std::optional<std::filesystem::path> config;
  DocumentOutput output;
  bool list_kernels = false;
  bool all_rows = false;

  // `gpu_help` says what naming a GPU does in this command.
  void declare(Subcommand& command, const std::string& gpu_help);
  package::PrintOptions print_options(Format format, const std::vector<std::string>& inputs) const;
  // What goes to files is summed up on standard output too.
  void write(const std::function<std::string(Format)>& render) const;
  // Those of --config, or else of ./pyproject.toml. A flag replaces the key of its name.
  check::Limits limits() const;
};

}  // namespace matrix::cli
