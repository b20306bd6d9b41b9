// A file that compiles kernels with NVRTC runs only on the GPUs that this NVRTC knows, and its PTX needs a
// driver.
#include "core/binary/device/drivers.hpp"
#include "core/text/strings.hpp"
#include "package/loading/library_kinds.hpp"
#include "package/loading/load_check.hpp"

namespace matrix::package {
namespace {

// A wheel's NVRTC has only its major version in its name, but it opens its built-ins by their full one.
Version nvrtc_version(const Library& nvrtc) {
  constexpr std::string_view builtins = "libnvrtc-builtins.so.";
  for (const std::string& name : nvrtc.linkage->named) {
    if (name.starts_with(builtins) && Version::of(name.substr(builtins.size())).parts.size() >= 2)
      return Version::of(name.substr(builtins.size()));
  }
  const auto code = nvrtc.inventory->host.vendors.find("NVRTC");
  const Version named =
      code == nvrtc.inventory->host.vendors.end() ? Version() : Version::of(code->second.version);
  if (nvrtc.owner.starts_with("nvidia_cuda_nvrtc"))
    return Version::of(nvrtc.owner.substr(nvrtc.owner.find(' ') + 1)).first(2);
  // The SONAME of every release of CUDA 11 from 11.2 on ends in 11.2.
  return named.parts.size() >= 3 || (named.parts.size() == 2 && named < Version{{11, 2}}) ? named.first(2)
                                                                                          : Version();
}

bool imports(const Library& library, std::string_view symbol) {
  return std::ranges::count(library.linkage->imports, symbol, &binary::ImportedSymbol::name) > 0;
}

void check_compiler(const Loader& loader, const Library& nvrtc, const LibraryList& users,
                    const std::vector<Arch>& gpus, const std::optional<Version>& driver,
                    LoadFindings& findings) {
  const Version version = nvrtc_version(nvrtc);
  NameSet files;
  NameSet shown;
  for (const Library* user : users) {
    files.insert(user->name);
    shown.insert(loader.machine() != nullptr && !user->owner.empty() ? user->owner : user->name);
  }
  const std::string who =
      fmt::format("{} compiles kernels with NVRTC {}", listed(as_list(shown), 2), version.text());
  for (const Arch gpu : gpus) {
    const auto knows = version.parts.empty() ? std::nullopt : binary::cuda_compiles_for(version, gpu);
    if (!knows) {
      findings.unchecked.push_back(
          {.kind = "not-checked",
           .severity = Severity::note,
           .summary = fmt::format("it is not known whether {} compiles for {}", nvrtc.name, gpu_label(gpu)),
           .cause = "Its version cannot be read, or is newer than matrix knows.",
           .remedy = "Upgrade matrix.",
           .files = {nvrtc.name}});
    } else if (!*knows) {
      const Version first = binary::cuda_of_driver(binary::least_driver(gpu).driver);
      findings.found.push_back(
          {.kind = "compiler-lacks-gpu",
           .severity = Severity::error,
           .summary = fmt::format("{}, which cannot compile for {}", who, gpu_label(gpu)),
           .cause = fmt::format("{} is the copy that it would use. Compiling fails with \"invalid value for "
                                "--gpu-architecture\".",
                                told(loader, nvrtc)),
           .remedy = first > version ? fmt::format("Install the NVRTC of CUDA {} or later.", first.text())
                                     : "Install a build for an older major version of CUDA.",
           .files = as_list(files),
           .subject = gpu.name()});
    }
  }
  // A cubin from NVRTC loads on any driver of its major version.
  const auto takes_only_ptx = [](const Library* user) {
    return imports(*user, "nvrtcGetPTX") && !imports(*user, "nvrtcGetCUBIN");
  };
  const binary::DriverNeed need = binary::least_driver_for_ptx_of(version);
  if (!driver || std::ranges::none_of(users, takes_only_ptx) ||
      (need.known && binary::driver_meets(*driver, need.driver)))
    return;
  findings.found.push_back(
      {.kind = "driver-too-old",
       .severity = Severity::error,
       .summary =
           fmt::format("{}, whose PTX takes driver {}, not {}", who, need.driver.text(), driver->text()),
       .cause = "A driver compiles no PTX that is newer than itself.",
       .remedy =
           "Ask NVRTC for a cubin with nvrtcGetCUBIN, take an older NVRTC, or require the newer driver.",
       .files = as_list(files)});
}

}  // namespace

void check_compilers(const Loader& loader, const std::vector<Arch>& gpus,
                     const std::optional<Version>& driver, LoadFindings& findings) {
  const auto is_nvrtc = [](const std::string& name) { return plain_stem(name) == "libnvrtc"; };
  // By the compiler's name, for a steady order.
  std::map<std::string, std::pair<const Library*, LibraryList>> users;
  const auto add = [&](const Library* user, const LibraryList& found) {
    if (found.size() != 1 || user->origin != Library::Origin::input || is_nvidia_library(user->name)) return;
    users[found.front()->name].first = found.front();
    users[found.front()->name].second.push_back(user);
  };
  for (const Load& load : loader.loads()) {
    for (const Need& need : load.needs) {
      if (is_nvrtc(need.name)) add(need.user, need.found);
    }
  }
  for (const Library* user : loader.libraries().inputs()) {
    for (const std::string& name : user->linkage->named) {
      if (loader.machine() == nullptr && is_nvrtc(name)) add(user, loader.libraries().named(name, *user));
    }
  }
  for (const auto& [name, use] : users)
    check_compiler(loader, *use.first, use.second, gpus, driver, findings);
}

}  // namespace matrix::package
