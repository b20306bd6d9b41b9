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
  Version zstd;
};

const DriverTable& driver_table() {
  static const DriverTable table = [] {
    const YamlNode root = read_yaml(asset("data/drivers.yaml"));
    const auto steps = [&](std::string_view name) {
      DriverSteps found;
      const YamlNode node = root.at(name);
      for (const auto& [key, driver] : node.fields())
        found[parse_arch_number(key.text()).value().sm] = Version::of(driver.text());
      return found;
    };
    return DriverTable{steps("ptx"), steps("cubin"), steps("gpu"), steps("cuda"),
                       Version::of(root.at("zstd").text())};
  }();
  return table;
}

Version step_for(const DriverSteps& steps, int version) {
  const auto after = steps.upper_bound(version);
  return after == steps.begin() ? Version() : std::prev(after)->second;
}

}  // namespace

Version least_driver(Compression compression) {
  return compression == Compression::zstd ? driver_table().zstd : Version();
}

DriverNeed least_driver(const CodeImage& image) {
  const DriverTable& table = driver_table();
  const int major = image.version / 10;
  DriverNeed need;
  if (image.kind == CodeKind::ptx) {
    need = {step_for(table.ptx, image.version), fmt::format("PTX ISA {}.{}", major, image.version % 10)};
    if (image.version > table.ptx.rbegin()->first) {
      need = {{{need.driver.part(0) + 1}}, need.reason + " (newer than matrix knows: a lower bound)"};
    }
  } else {
    need = {step_for(table.cubin, image.version), fmt::format("CUDA {} cubins", major)};
  }
  // Outside a fatbin, the library itself unpacks the image.
  if (!image.bare) need.raise_to({least_driver(image.compression), "zstd compression"});
  return need;
}

DriverNeed least_driver(Arch gpu) {
  return {step_for(driver_table().gpu, gpu.sm), "the GPU itself"};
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
