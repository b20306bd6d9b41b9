#include "core/binary/device/drivers.hpp"

#include "core/formats/yaml.hpp"
#include "core/system/assets.hpp"
#include "core/text/strings.hpp"

namespace matrix::binary {
namespace {

// By major * 10 + minor, or by SM.
using DriverSteps = std::map<int, Version>;

struct DriverTable {
  DriverSteps ptx;
  DriverSteps cubin;
  DriverSteps gpu;
  DriverSteps cuda;
  DriverSteps last;
  DriverSteps oldest_target;
  Version zstd;
  Version concat;
  Version orin_inherits;
};

const DriverTable& driver_table() {
  static const DriverTable table = [] {
    const YamlNode root = read_yaml(asset("data/drivers.yaml"));
    const auto steps = [&](std::string_view name) {
      DriverSteps found;
      const YamlNode node = root.at(name);
      for (const auto& [key, driver] : node.fields())
        found[parse_arch_number(key.text()).value().sm] = Version::of(replace_all(driver.text(), "sm_", ""));
      return found;
    };
    const auto single = [&](std::string_view name) { return Version::of(root.at(name).text()); };
    return DriverTable{steps("ptx"),   steps("cubin"),   steps("gpu"),
                       steps("cuda"),  steps("last"),    steps("oldest_target"),
                       single("zstd"), single("concat"), single("orin_inherits")};
  }();
  return table;
}

Version step_for(const DriverSteps& steps, int version) {
  const auto after = steps.upper_bound(version);
  return after == steps.begin() ? Version() : std::prev(after)->second;
}

int tenths_of(const Version& version) {
  return 10 * version.part(0) + version.part(1);
}

DriverNeed beyond_tables(const std::string& what) {
  return {{{driver_table().cuda.rbegin()->second.part(0) + 1}},
          what + ", which is newer than matrix knows",
          false};
}

}  // namespace

Version least_driver(Compression compression) {
  return compression == Compression::zstd ? driver_table().zstd : Version();
}

DriverNeed least_driver(const CodeImage& image, Arch gpu) {
  const DriverTable& table = driver_table();
  const int major = image.version / 10;
  DriverNeed need{step_for(table.cubin, image.version), fmt::format("CUDA {} cubins", major)};
  if (image.kind == CodeKind::ptx) {
    need = {step_for(table.ptx, image.version), fmt::format("PTX ISA {}.{}", major, image.version % 10)};
    if (image.version > table.ptx.rbegin()->first) need = beyond_tables(need.reason);
  } else if (major > table.cubin.rbegin()->first / 10) {
    need = beyond_tables(fmt::format("CUDA {}", major));
  } else if (runs_only_on_new_drivers(image.arch, gpu)) {
    need.raise_to({table.orin_inherits, image.arch.name() + " cubins on an Orin"});
  }
  // Outside a fatbin, the library itself unpacks the image.
  if (!image.bare) need.raise_to({least_driver(image.compression), "zstd compression"});
  if (image.concatenated) need.raise_to({table.concat, "nvcc --concat"});
  return need;
}

DriverNeed least_driver(Arch gpu) {
  const DriverSteps& steps = driver_table().gpu;
  if (gpu != future_gpus && gpu.sm > steps.begin()->first && !steps.contains(gpu.sm))
    return beyond_tables(gpu.name());
  return {step_for(steps, gpu.sm), "the GPU itself"};
}

DriverNeed least_driver_for_cuda(const Version& cuda) {
  const DriverSteps& steps = driver_table().cubin;
  const std::string name = fmt::format("CUDA {}", cuda.part(0));
  return cuda.part(0) > steps.rbegin()->first / 10 ? beyond_tables(name)
                                                   : DriverNeed{step_for(steps, tenths_of(cuda)), name};
}

DriverNeed least_driver_for_ptx_of(const Version& cuda) {
  const DriverSteps& steps = driver_table().cuda;
  const std::string name = "the PTX of CUDA " + cuda.first(2).text();
  return tenths_of(cuda) > steps.rbegin()->first ? beyond_tables(name)
                                                 : DriverNeed{step_for(steps, tenths_of(cuda)), name};
}

Version last_driver(Arch gpu) {
  const auto found = driver_table().last.lower_bound(gpu.sm);
  return found == driver_table().last.end() ? Version() : found->second;
}

std::optional<bool> cuda_compiles_for(const Version& cuda, Arch gpu) {
  const DriverNeed first = least_driver(gpu);
  const DriverNeed own = least_driver_for_ptx_of(cuda);
  if (gpu.sm < step_for(driver_table().oldest_target, tenths_of(cuda)).part(0)) return false;
  return own.known ? std::optional(own.driver >= first.driver) : std::nullopt;
}

Version cuda_of_driver(const Version& driver) {
  const DriverSteps& steps = driver_table().cuda;
  const auto found =
      std::ranges::find_if(steps, [&](const auto& step) { return step.second >= driver.first(1); });
  const int cuda = found == steps.end() ? steps.rbegin()->first + 1 : found->first;
  return {{cuda / 10, cuda % 10}};
}

Version parse_driver(const std::string& typed) {
  std::string text = lower(trim(typed));
  if (text.starts_with('r')) text.erase(0, 1);
  constexpr int oldest_branch = 300;
  Version driver = Version::of(text);
  if (text.find_first_not_of("0123456789.") != std::string::npos || driver.part(0) < oldest_branch)
    throw InputError("'{}' is not a driver's version, such as 535 or 535.104.05; nvidia-smi shows it", typed);
  return driver;
}

bool driver_meets(const Version& driver, const Version& least) {
  return driver >= least.first(driver.parts.size());
}

}  // namespace matrix::binary
