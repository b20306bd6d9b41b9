// How the wheels of a split are told apart: their names, their metadata and the index that serves them.
#pragma once

#include <set>

#include "core/formats/json.hpp"
#include "core/results/problem.hpp"
#include "core/text/version.hpp"
#include "package/wheel/wheel_writer.hpp"

namespace matrix::package {

enum class Scheme { version, name, variant };
constexpr auto enum_names(Scheme /*unused*/) {
  return std::array{"version", "name", "variant"};
}

class Naming {
 public:
  // Throws InputError if the wheel's file name or METADATA lacks what is needed.
  Naming(const wheel::Wheel& original, Scheme scheme);

  // Changes the metadata to suit, and returns the wheel's file name.
  std::string apply(const std::string& label, const std::vector<std::string>& gpus, const Version& driver,
                    wheel::Draft& draft);
  std::string install_command(const std::string& label, const std::string& url) const;
  // For the wheels that apply() named, which now lie in this folder.
  void write_indexes(const fs::path& folder) const;
  // What this scheme may break in the package.
  std::vector<Problem> findings() const;

 private:
  std::string metadata_with(const std::string& name, const std::string& version) const;
  const wheel::Wheel& original_;
  Scheme scheme_;
  // As METADATA spells them.
  std::string name_;
  std::string version_;
  // The file's name after its version: "py3-none-linux_x86_64".
  std::string tags_;
  std::set<std::string> labels_;
  Json variants_ = Json::object();
};

}  // namespace matrix::package
