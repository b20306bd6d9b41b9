#include "package/inspect/here.hpp"

#include "check/code/gpu_support.hpp"
#include "core/gpu/library_name.hpp"
#include "core/text/strings.hpp"
#include "package/inspect/package_subject.hpp"
#include "package/loading/driver_needs.hpp"
#include "package/loading/library_kinds.hpp"

namespace matrix::package {
namespace {

std::string package_of(const Library& library) {
  return library.owner.empty() ? library.name : library.owner;
}

std::string version_of(const Library& library) {
  const auto& host = library.inventory->host;
  const auto code = host.vendors.find(host.part_of);
  const Version read = code == host.vendors.end() ? Version() : Version::of(code->second.version);
  if (read.parts.size() >= 3 && !library.owner.starts_with("nvidia_")) return read.text();
  if (library.owner.starts_with("nvidia_")) return library.owner.substr(library.owner.find(' ') + 1);
  return version_in_name(library.path).text();
}

// Each loaded file once, by its package.
std::map<std::string, LibraryList> loaded_by_package(const Loader& loader) {
  std::map<std::string, LibraryList> packages;
  std::set<const Library*> seen;
  for (const Load& load : loader.loads()) {
    for (const Library* library : load.scope) {
      if (seen.insert(library).second) packages[package_of(*library)].push_back(library);
    }
  }
  return packages;
}

// Of NVIDIA's libraries, a framework cannot do without these. It loads others on GPUs that they do not serve.
bool must_serve_gpu(const Library& library) {
  const std::string& title = library.inventory->host.part_of;
  return library.inventory->has_kernels() &&
         (title.empty() ? !is_nvidia_library(library.name) : title == "cuDNN" || title == "cuBLAS");
}

// Never empty: a file's stray kernels are left out only where it has others.
std::set<Arch> served_by(const Library& library) {
  const check::File file = file_of(*library.inventory);
  std::set<Arch> all;
  std::set<Arch> served;
  for (const CodeForm& form : library.inventory->kernel_forms()) {
    all.insert({form.arch.sm});
    if (check::support_of(file, {form.arch.sm}).reach != Reach::none) served.insert({form.arch.sm});
  }
  return served.empty() ? all : served;
}

void check_gpu(const Loader& loader, const std::string& package, const LibraryList& files, Arch gpu,
               const std::optional<Version>& driver, std::vector<Problem>& findings) {
  struct Fate {
    const Library* library = nullptr;
    check::Support support;
    binary::DriverNeed need;
    uint64_t weight = 0;
  };
  // Of the builds for several versions of CUDA, the best counts.
  std::map<std::string, Fate> fates;

  for (const Library* library : files) {
    const check::File file = file_of(*library->inventory);
    const check::Support support = check::support_of(file, gpu);
    const Fate fate{library, support, need_of(*library->inventory, support.reach, gpu).most,
                    library->inventory->host.part_of.empty() ? support.kernels : library->inventory->bytes};
    Fate& best = fates.try_emplace(alternative_key(*library), fate).first->second;
    if (std::pair(fate.support.reach == Reach::none, fate.need.driver) <
        std::pair(best.support.reach == Reach::none, best.need.driver))
      best = fate;
  }
  // A package may have modules for newer GPUs alone, so only most of its kernels decide.
  const auto holds_for_most = [&](const auto& fails, std::vector<std::string>& names) {
    uint64_t all = 0;
    uint64_t failing = 0;
    for (const auto& [key, fate] : fates) {
      all += fate.weight;
      if (fails(fate)) failing += fate.weight;
      if (fails(fate)) names.push_back(fate.library->name);
    }
    return 2 * failing > all || names.size() == fates.size();
  };
  Problem lack{.kind = "no-code-for-gpu", .severity = Severity::error, .subject = gpu.name()};
  if (holds_for_most([](const Fate& fate) { return fate.support.reach == Reach::none; }, lack.files)) {
    const auto weight_without_code = [](const auto& each) {
      return std::pair(each.second.support.reach == Reach::none, each.second.weight);
    };
    const std::set<Arch> built_for =
        served_by(*std::ranges::max_element(fates, {}, weight_without_code)->second.library);
    lack.summary = fmt::format("{} has no code for {}", package, gpu_label(gpu));
    lack.cause =
        fmt::format("It was built for {} to {}. Launches fail with \"no kernel image is available\".",
                    built_for.begin()->name(), built_for.rbegin()->name());
    lack.remedy =
        gpu > *built_for.rbegin()
            ? fmt::format("Install a newer build of it, for CUDA {} or later.",
                          binary::cuda_of_driver(binary::least_driver(gpu).driver).text())
            : fmt::format("Install a build of it that has {}: an older release, or one for an older CUDA.",
                          gpu.name());
    findings.push_back(std::move(lack));
    return;
  }
  binary::DriverNeed need;
  const auto is_too_new = [&](const Fate& fate) {
    const bool fails =
        driver && fate.support.reach != Reach::none && !binary::driver_meets(*driver, fate.need.driver);
    if (fails) need.raise_to(fate.need);
    return fails;
  };
  Problem old{.kind = "driver-too-old", .severity = Severity::error, .subject = gpu.name()};
  if (!holds_for_most(is_too_new, old.files) || std::ranges::count(findings, old.kind, &Problem::kind) > 0)
    return;
  old.summary = fmt::format("{} needs driver {} on {}, for {}, and this is {}", package, need.driver.text(),
                            gpu_label(gpu), need.reason, loader.machine()->driver);
  old.cause =
      "A driver loads no code of a later major version of CUDA, and no PTX that is newer than itself.";
  old.remedy = "Upgrade the driver, or install a build for an older CUDA.";
  findings.push_back(std::move(old));
}

void check_runtimes(const Loader& loader, const Version& driver, std::vector<Problem>& findings) {
  std::map<int, std::pair<NameSet, NameSet>> users;
  for (const Load& load : loader.loads()) {
    for (const Need& need : load.needs) {
      const int cuda = plain_stem(need.name) == "libcudart" && !need.opened
                           ? cuda_of_library("libcudart" + need.name.substr(need.name.find(".so")))
                           : 0;
      if (cuda == 0 || need.found.empty() ||
          binary::driver_meets(driver, binary::least_driver_for_cuda({{cuda}}).driver))
        continue;
      users[cuda].first.insert(package_of(*load.root));
      users[cuda].second.insert(load.root->name);
    }
  }
  for (const auto& [cuda, names] : users) {
    findings.push_back(
        {.kind = "driver-too-old",
         .severity = Severity::error,
         .summary = fmt::format("{} is built for CUDA {}, which needs driver {}, and this is {}",
                                listed(as_list(names.first), 3), cuda,
                                binary::least_driver_for_cuda({{cuda}}).driver.text(), driver.text()),
         .cause = "The runtime refuses to start, with \"CUDA driver version is insufficient\".",
         .remedy = fmt::format("Upgrade the driver, or install builds for CUDA {}.",
                               binary::cuda_of_driver(driver).part(0)),
         .files = as_list(names.second)});
  }
}

// LD_LIBRARY_PATH comes before a RUNPATH, so a toolkit's copy can take the place of the one that pip
// installed.
void check_copies(const Loader& loader, std::vector<Problem>& findings) {
  std::map<std::string, Problem> by_folder;
  for (const Load& load : loader.loads()) {
    for (const Need& need : load.needs) {
      if (need.found.size() != 1 || need.found[0]->origin != Library::Origin::machine ||
          !is_nvidia_library(need.name))
        continue;
      const LibraryList own = loader.libraries().named(need.name, *need.user);
      if (own.empty() || own[0]->inventory->bytes == need.found[0]->inventory->bytes ||
          !loader.dependencies(*load.root).present.contains(own[0]->owner))
        continue;
      const std::string folder = fs::path(need.found[0]->path).parent_path();
      by_folder.try_emplace(
          folder,
          Problem{
              .kind = "shadowed-library",
              .summary = fmt::format("{} would load {} in place of {}", package_of(*load.root),
                                     need.found[0]->name, told(loader, *own[0])),
              .cause =
                  "The loader searches that folder first. Another version may lack functions, or be refused.",
              .remedy = fmt::format("Take {} out of LD_LIBRARY_PATH, or put {} before it.", folder,
                                    fs::path(own[0]->path).parent_path().string()),
              .files = {load.root->name, own[0]->name},
              .subject = need.name});
    }
  }
  for (auto& [folder, finding] : by_folder) findings.push_back(std::move(finding));
}

void check_pins(const Loader& loader, const std::map<std::string, LibraryList>& loaded,
                std::vector<Problem>& findings) {
  const binary::InstalledPackages& installed = loader.libraries().installed();
  const auto uses_gpu = [&](const std::string& owner) {
    return loaded.contains(owner) && std::ranges::any_of(loaded.at(owner), [](const Library* each) {
             return each->inventory->has_kernels() || is_nvidia_library(each->name);
           });
  };
  for (const auto& [owner, requirements] : installed.required) {
    for (const binary::Requirement& each : requirements) {
      const auto present = installed.present.find(each.name);
      if (present == installed.present.end() || !loaded.contains(owner) || !uses_gpu(present->second) ||
          contains(each.marker, "python") || !each.applies("linux", loader.machine()->processor) ||
          each.allows(present->second.substr(present->second.find(' ') + 1)))
        continue;
      findings.push_back(
          {.kind = "unmet-requirement",
           .summary = fmt::format("{} needs {}{}, and {} is installed", owner, each.name, each.versions,
                                  present->second),
           .cause = "A later installation replaced the version that it was built for.",
           .remedy = fmt::format("Run `pip install {}`, or install a release that goes with the other.",
                                 shell_quote(each.name + each.versions)),
           .files = {loaded.at(owner).front()->name},
           .subject = each.name});
    }
  }
}

void check_driver_library(const Loader& loader, std::vector<Problem>& findings) {
  const LibraryList& inputs = loader.libraries().inputs();
  const Library* const found =
      inputs.empty() ? nullptr : loader.on_system_path(*inputs.front(), "libcuda.so.1");
  // The real one has tens of megabytes.
  constexpr uint64_t largest_stub = 1'000'000;
  if (found == nullptr || found->inventory->bytes > largest_stub || !contains(found->path, "/stubs/")) return;
  findings.push_back(
      {.kind = "stub-driver",
       .severity = Severity::error,
       .summary = fmt::format("{} would be loaded as the driver, and it is only a stub", found->name),
       .cause = "The toolkit's stubs are for linking. Calls fail with \"CUDA driver is a stub library\".",
       .remedy =
           fmt::format("Take {} out of LD_LIBRARY_PATH.", fs::path(found->path).parent_path().string())});
}

}  // namespace

std::vector<LoadedLibrary> loaded_libraries(const Loader& loader) {
  std::map<std::pair<std::string, std::string>, std::pair<const Library*, NameSet>> copies;
  for (const Load& load : loader.loads()) {
    for (const Library* library : load.scope) {
      if (!is_nvidia_library(library->name)) continue;
      auto& [copy, users] = copies[{plain_stem(library->name), library->path}];
      copy = library;
      users.insert(load.root->owner.empty() ? load.root->name : binary::distribution_name(load.root->owner));
    }
  }
  std::vector<LoadedLibrary> list;
  for (const auto& [key, use] : copies)
    list.push_back({key.first, version_of(*use.first),
                    use.first->wheel.empty() ? key.second : use.first->name, as_list(use.second)});
  return list;
}

void check_here(const Loader& loader, const check::Limits& limits, LoadFindings& findings) {
  check_driver_library(loader, findings.found);
  if (limits.driver) check_runtimes(loader, *limits.driver, findings.found);
  const std::map<std::string, LibraryList> loaded = loaded_by_package(loader);
  // A library of NVIDIA's that a package bundles does not cover for the package's own kernels.
  std::map<std::string, LibraryList> makers;
  for (const auto& [package, files] : loaded) {
    for (const Library* file : files) {
      const std::string& vendor = file->inventory->host.part_of;
      const bool bundled = !vendor.empty() && !file->owner.empty() && !file->owner.starts_with("nvidia_");
      if (must_serve_gpu(*file))
        makers[bundled ? fmt::format("{}'s {}", package, vendor) : package].push_back(file);
    }
  }
  for (const auto& [maker, files] : makers) {
    for (const Arch gpu : limits.gpus) check_gpu(loader, maker, files, gpu, limits.driver, findings.found);
  }
  check_copies(loader, findings.found);
  check_pins(loader, loaded, findings.found);
}

}  // namespace matrix::package
