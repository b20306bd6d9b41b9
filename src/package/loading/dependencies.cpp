#include "package/loading/dependencies.hpp"

#include <re2/re2.h>

#include "core/gpu/library_name.hpp"
#include "core/system/files.hpp"
#include "core/text/strings.hpp"
#include "core/text/version.hpp"
#include "package/loading/library_kinds.hpp"

namespace matrix::package {
namespace {

// A row of `wheels` in data/loading.yaml.
struct NvidiaWheel {
  std::string name;
  std::vector<std::string> libraries;
  std::vector<std::string> brings;
  // Its name among the extras of cuda-toolkit.
  std::string extra;
  std::map<int, std::vector<int>> cuda;
  bool suffix = false;
  bool optional = false;
  bool apart = false;
};

// From here on, the toolkit's wheels have no suffix.
constexpr int first_plain_cuda = 13;

NvidiaWheel read_wheel_row(const std::string& name, const YamlNode& row) {
  NvidiaWheel wheel{name,
                    row.at("libraries").texts(),
                    {},
                    name.substr(name.rfind('-') + 1),
                    {},
                    bool(row.find("suffix")),
                    bool(row.find("optional")),
                    bool(row.find("apart"))};
  if (const auto brings = row.find("brings")) wheel.brings = brings->texts();
  if (const auto extra = row.find("extra")) wheel.extra = extra->text();
  if (const auto cuda = row.find("cuda")) {
    for (const auto& [own, majors] : cuda->fields()) {
      for (const YamlNode& major : majors.items())
        wheel.cuda[static_cast<int>(own.integer())].push_back(static_cast<int>(major.integer()));
    }
  }
  return wheel;
}

const std::vector<NvidiaWheel>& nvidia_wheels() {
  static const std::vector<NvidiaWheel> wheels = [] {
    std::vector<NvidiaWheel> rows;
    const YamlNode table = loading_table().at("wheels");
    for (const auto& [name, row] : table.fields()) rows.push_back(read_wheel_row(name.text(), row));
    return rows;
  }();
  return wheels;
}

const NvidiaWheel* wheel_with(const std::string& library) {
  const auto found = std::ranges::find_if(nvidia_wheels(), [&](const NvidiaWheel& wheel) {
    return fits_any(wheel.libraries, library_stem(linux_name(library)));
  });
  return found == nvidia_wheels().end() ? nullptr : &*found;
}

bool suits_cuda(const NvidiaWheel& wheel, const std::string& library,
                const std::function<bool(int)>& is_cuda) {
  const auto majors = wheel.cuda.find(version_in_name(library).part(0));
  return majors == wheel.cuda.end() || std::ranges::any_of(majors->second, is_cuda);
}

// Whether some release of this major version meets the requirement.
bool allows_major(const binary::Requirement& requirement, int major) {
  std::vector<std::string> tried = {fmt::format("{}.0", major), fmt::format("{}.999", major)};
  for (const std::string& clause : split(requirement.versions, ',')) {
    const Version bound =
        Version::of(clause.substr(std::min(clause.find_first_of("0123456789"), clause.size())));
    if (bound.part(0) == major) tried.insert(tried.end(), {bound.text(), bound.text() + ".1"});
  }
  return std::ranges::any_of(tried, [&](const std::string& version) { return requirement.allows(version); });
}

bool brings_nvidias(const binary::Requirement& requirement, const NvidiaWheel& wheel,
                    const std::string& library) {
  static const std::vector<std::string> frameworks = loading_table().at("frameworks").texts();
  if (std::ranges::count(frameworks, requirement.name) > 0) return !wheel.apart;
  static const RE2 suffixed(R"((.*)-cu(\d\d)(?:-libs)?)");
  std::string name = requirement.name;
  int cuda = 0;
  RE2::FullMatch(requirement.name, suffixed, &name, &cuda);
  const bool toolkit = name == "cuda-toolkit";
  const auto is_asked_for = [&](const NvidiaWheel& each) {
    return toolkit ? !each.suffix && (std::ranges::count(requirement.extras, each.extra) > 0 ||
                                      std::ranges::count(requirement.extras, "all") > 0)
                   : each.name == name;
  };
  const bool brought = std::ranges::any_of(nvidia_wheels(), [&](const NvidiaWheel& each) {
    return is_asked_for(each) && (&each == &wheel || std::ranges::count(each.brings, wheel.name) > 0);
  });
  // Such a wheel's own version is its library's.
  if (name == wheel.name && wheel.name == "nvidia-cudnn" && version_in_name(library).part(0) > 0 &&
      !allows_major(requirement, version_in_name(library).part(0)))
    return false;
  return brought && suits_cuda(wheel, library, [&](int major) {
           return toolkit     ? allows_major(requirement, major)
                  : cuda == 0 ? major >= first_plain_cuda
                              : major == cuda;
         });
}

}  // namespace

Dependencies dependencies_of(const binary::InstalledPackages& installed, const std::string& owner,
                             bool windows, const std::string& machine) {
  const std::string system = windows ? "win32" : "linux";
  // Each package, with an extra that is asked of it.
  std::vector<std::pair<std::string, std::string>> wanted = {{owner, ""}};
  for (const auto& [name, required] : installed.required) {
    if (owner.empty()) wanted.emplace_back(name, "");
  }
  const size_t own = wanted.size();
  Dependencies found;
  for (size_t next = 0; next < wanted.size(); ++next) {
    const auto [name, extra] = wanted[next];
    found.present.insert(name);
    const auto required = installed.required.find(name);
    if (required == installed.required.end()) continue;
    for (const binary::Requirement& requirement : required->second) {
      const auto present = installed.present.find(requirement.name);
      if (!requirement.applies(system, machine, extra)) {
        for (const std::string& other :
             next < own ? requirement.marker_extras() : std::vector<std::string>()) {
          if (requirement.applies(system, machine, other)) found.optional.emplace_back(requirement, other);
        }
      } else if (present == installed.present.end()) {
        found.absent.push_back(requirement);
      } else {
        std::vector<std::string> extras = requirement.extras;
        extras.emplace_back();
        for (const std::string& each : extras) {
          if (std::ranges::count(wanted, std::pair(present->second, each)) == 0)
            wanted.emplace_back(present->second, each);
        }
      }
    }
  }
  return found;
}

bool may_bring(const binary::Requirement& requirement, const std::string& library) {
  if (is_bundled_name(library)) return false;
  if (const NvidiaWheel* const wheel = wheel_with(library))
    return brings_nvidias(requirement, *wheel, library);
  // torch has libtorch, and apache-tvm-ffi libtvm_ffi.
  const std::string stem = lower(plain_stem(linux_name(library)));
  return std::ranges::any_of(split(requirement.name, '-'), [&](const std::string& word) {
    return word.size() > 2 && word != "cuda" && word != "lib" && word != "nvidia" && contains(stem, word);
  });
}

int cuda_of_library(const std::string& library) {
  const NvidiaWheel* const wheel = wheel_with(library);
  if (wheel == nullptr) return 0;
  const auto majors = wheel->cuda.find(version_in_name(library).part(0));
  return majors != wheel->cuda.end() && majors->second.size() == 1 ? majors->second.front() : 0;
}

std::string wheel_for(const std::string& library, int cuda) {
  const NvidiaWheel* const wheel = wheel_with(library);
  if (wheel == nullptr) return "";
  const auto majors = wheel->cuda.find(version_in_name(library).part(0));
  if (majors != wheel->cuda.end() && std::ranges::count(majors->second, cuda) == 0)
    cuda = majors->second.back();
  if (cuda == 0 || (majors == wheel->cuda.end() && !wheel->cuda.empty())) return "";
  const bool own_versions = wheel->name == "nvidia-cudnn" || wheel->apart;
  return wheel->name + (wheel->suffix || cuda < first_plain_cuda ? fmt::format("-cu{}", cuda) : "") +
         (own_versions && version_in_name(library).part(0) > 0
              ? fmt::format("=={}.*", version_in_name(library).part(0))
              : "");
}

bool is_optional_binding(const std::string& file, const std::string& library) {
  const NvidiaWheel* const wheel = wheel_with(library);
  const std::string name = lower(fs::path(file).filename().string());
  return wheel != nullptr && wheel->optional && wheel != wheel_with(fs::path(file).filename()) &&
         contains(name, wheel->extra);
}

}  // namespace matrix::package
