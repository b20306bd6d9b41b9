#include "core/system/assets.hpp"

#include "core/system/error.hpp"
#include "core/system/files.hpp"

namespace matrix::inline core {

fs::path asset(const fs::path& name) {
  const fs::path path = matrix_path().parent_path().parent_path() / "share/matrix" / name;
  if (!fs::exists(path)) {
    throw EnvironmentError("{} is missing; keep share/matrix beside the folder that holds the program",
                           path.string());
  }
  return fs::canonical(path);
}

fs::path matrix_path() {
  static const fs::path path = fs::read_symlink("/proc/self/exe");
  return path;
}

std::string matrix_version() {
  return MATRIX_VERSION;
}

}  // namespace matrix::inline core
