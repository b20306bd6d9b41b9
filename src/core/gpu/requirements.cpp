#include "core/gpu/requirements.hpp"

#include "core/gpu/arch.hpp"
#include "core/gpu/nvidia_libraries.hpp"
#include "core/text/version.hpp"

namespace matrix::inline core {

std::string why_cannot_run(const Gpu& gpu, const std::string& cuda_version,
                           const std::string& cudnn_version) {
  for (const NvidiaLibrary& library : library_table().libraries) {
    const std::string& version = library.component == "cuda" ? cuda_version : cudnn_version;
    if (!gpu.sm.empty() && parse_arch(gpu.sm).sm < library.oldest_sm(version)) {
      return fmt::format("{} {} needs sm_{} or later, and the {} is {}", library.title, version,
                         library.oldest_sm(version), gpu.name, gpu.sm);
    }
  }
  struct Needs {
    int cuda;
    const char* driver;
    int sm;
  };
  constexpr std::array table{Needs{11, "450.80.02", 35}, Needs{12, "525.60.13", 50},
                             Needs{13, "580.65.06", 75}};
  const auto* const needs = std::ranges::find(table, Version::of(cuda_version).part(0), &Needs::cuda);
  if (needs == table.end()) return "";
  const Version driver = Version::of(gpu.driver);
  if (!driver.parts.empty() && driver < Version::of(needs->driver)) {
    return fmt::format("CUDA {} needs driver {} or later, and this machine has {}", needs->cuda,
                       needs->driver, gpu.driver);
  }
  if (!gpu.sm.empty() && parse_arch(gpu.sm).sm < needs->sm) {
    return fmt::format("CUDA {} needs sm_{} or later, and the {} is {}", needs->cuda, needs->sm, gpu.name,
                       gpu.sm);
  }
  return "";
}

}  // namespace matrix::inline core
