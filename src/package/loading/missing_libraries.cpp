#include <re2/re2.h>

#include "core/text/strings.hpp"
#include "package/loading/library_kinds.hpp"
#include "package/loading/load_check.hpp"

namespace matrix::package {
namespace {

// Why a library is not found, which decides how grave that is.
enum class Gap { belongs_here, unexplained, toolkit, optional, off_path, off_path_in_image, dependency };

struct Absence {
  NameSet libraries;
  NameSet files;
  // As the summary names them.
  NameSet users;
  // What to install, or the folders to search.
  NameSet cures;
  // Whether `cures` holds one for each library.
  bool curable = true;
};

int cuda_in(const Load& load) {
  int major = 0;
  for (const Need& need : load.needs) major = std::max(major, need.opened ? 0 : cuda_of_library(need.name));
  // A package that opens its libraries by name may hold the names of several versions, as cupy-cuda12x does.
  static const RE2 in_its_name(R"(_cu(?:da)?(1\d))");
  if (major == 0) RE2::PartialMatch(load.root->owner, in_its_name, &major);
  for (const Need& need : load.needs) major = major > 0 ? major : cuda_of_library(need.name);
  return major;
}

// A file may hold the names of several versions, and of libraries that it seldom needs.
bool must_open(const Load& load, const Need& need) {
  const NvidiaLibrary* const vendor = library_of_shared(plain_stem(need.name));
  const bool is_part = vendor->has_part(plain_stem(need.name));
  if (!need.user->inventory->host.part_of.empty())
    return is_part && (need.route == Route::off_path || is_bundled_name(need.user->name));
  const bool found_another = std::ranges::any_of(load.needs, [&](const Need& other) {
    return plain_stem(other.name) == plain_stem(need.name) &&
           (other.route == Route::search || other.route == Route::loaded_before ||
            (cuda_of_library(other.name) == cuda_in(load) && cuda_of_library(need.name) != cuda_in(load)));
  });
  return !found_another && (vendor->name == "cublas" || vendor->name == "cudnn" ||
                            (vendor->name == "nvrtc" && contains(need.user->name, "nvrtc")));
}

class MissingLibraries {
 public:
  explicit MissingLibraries(const Loader& loader) : loader_(loader) {
    bundles_cuda_ = std::ranges::any_of(loader.libraries().inputs(), [](const Library* each) {
      return is_nvidia_library(linux_name(each->name));
    });
    for (const Load& load : loader.loads()) {
      ++alternatives_[alternative_key(*load.root)];
      if (is_python_module(load.root->name)) ++modules_[load.root->owner];
    }
    for (const Load& load : loader.loads()) {
      for (const Need& need : load.needs) {
        // Whoever loads one of NVIDIA's wheels finds its files first.
        const bool left_to_users = need.route == Route::off_path && load.root->owner.starts_with("nvidia_") &&
                                   is_nvidia_library(load.root->name);
        const bool judged =
            (need.user->origin == Library::Origin::input || loader.machine() != nullptr) && !left_to_users;
        if (judged && (need.route == Route::absent || need.route == Route::off_path) &&
            (!need.opened || must_open(load, need)))
          add(load, need);
      }
    }
  }

  void report(LoadFindings& findings) const {
    for (const auto& [key, absence] : absences_)
      (key.first == Gap::dependency ? findings.unchecked : findings.found)
          .push_back(describe(key.first, absence));
  }

 private:
  // The declared dependency that would bring it, or empty.
  std::string bringer(const Load& load, const Need& need) const {
    if (loader_.libraries().is_complete() || is_bundled_name(need.name)) return "";
    const bool nvidias = is_nvidia_library(linux_name(need.name));
    for (const binary::Requirement& requirement : loader_.dependencies(*need.user).absent) {
      // A dependency with one of its libraries may have others, under any name: torch has libc10 too.
      const auto is_brought = [&](const Need& other) {
        return other.route == Route::absent && !is_nvidia_library(linux_name(other.name)) &&
               may_bring(requirement, other.name);
      };
      if (may_bring(requirement, need.name) || (!nvidias && std::ranges::any_of(load.needs, is_brought)))
        return requirement.name;
    }
    return "";
  }

  // One of a package's several modules that is named after the library, as Numba's tbbpool is after libtbb.
  bool is_back_end(const Library& module, const std::string& library) const {
    const std::string stem = lower(plain_stem(library));
    const std::string file = fs::path(module.name).filename();
    const std::string own = lower(file.substr(0, file.find('.')));
    return modules_.at(module.owner) > 1 && stem.starts_with("lib") && stem.size() > 5 &&
           contains(own, stem.substr(3));
  }

  Gap gap_of(const Load& load, const Need& need, std::string& cure) const {
    const std::string name = linux_name(need.name);
    const bool here = loader_.machine() != nullptr;
    if (need.route == Route::off_path) {
      cure = fs::path(here ? need.found.front()->path : need.found.front()->name).parent_path();
      return loader_.libraries().is_complete() && !here ? Gap::off_path_in_image : Gap::off_path;
    }
    cure = bringer(load, need);
    if (!cure.empty()) return Gap::dependency;
    cure = wheel_for(need.name, cuda_in(load));
    const NvidiaLibrary* const vendor = library_of_shared(plain_stem(name));
    if (is_bundled_name(name) ||
        (vendor != nullptr && vendor == library_of_shared(plain_stem(linux_name(need.user->name)))))
      return Gap::belongs_here;
    const auto is_optional = [&](const Need& other) {
      return other.route == Route::absent && is_optional_binding(load.root->name, other.name);
    };
    if (is_platform_library(name) || std::ranges::any_of(load.needs, is_optional))
      return here ? Gap::optional : Gap::toolkit;
    const bool nvidias = is_nvidia_library(name) || is_driver_library(name);
    if (here) {
      // Importing a package loads its modules. It may well never load a plug-in, or any of several builds.
      const bool is_plain_module =
          (is_python_module(load.root->name) && alternatives_.at(alternative_key(*load.root)) == 1 &&
           !is_back_end(*load.root, name)) ||
          !loader_.libraries().has_python();
      return nvidias || is_plain_module ? Gap::belongs_here : Gap::optional;
    }
    for (const auto& [requirement, extra] : loader_.dependencies(*need.user).optional) {
      if (!loader_.libraries().is_complete() && may_bring(requirement, need.name)) return Gap::toolkit;
    }
    const auto is_other_version = [&](const binary::Requirement& requirement) {
      return !cure.empty() && may_bring(requirement, library_stem(need.name) + ".so");
    };
    const bool declared_wrongly =
        std::ranges::any_of(loader_.dependencies(*need.user).absent, is_other_version);
    return nvidias && !bundles_cuda_ && !declared_wrongly && !loader_.libraries().is_complete()
               ? Gap::toolkit
               : Gap::unexplained;
  }

  void add(const Load& load, const Need& need) {
    std::string cure;
    const Gap gap = gap_of(load, need, cure);
    // On this machine each package has its own findings, and the package at fault is the one that is
    // imported.
    const bool here = loader_.machine() != nullptr;
    Absence& absence = absences_[{gap, here ? load.root->owner : ""}];
    absence.libraries.insert(need.name);
    absence.files.insert(need.user->name);
    if (here) absence.files.insert(load.root->name);
    absence.users.insert(here && !load.root->owner.empty() ? load.root->owner : need.user->name);
    if (!cure.empty()) absence.cures.insert(cure);
    absence.curable = absence.curable && !cure.empty();
  }

  std::string remedy_here(const Absence& absence) const {
    if (std::ranges::any_of(absence.libraries, is_driver_library))
      return "Install NVIDIA's driver. In a container, pass --gpus all.";
    if (!absence.curable && std::ranges::any_of(absence.libraries, is_nvidia_library))
      return "Install a build of that package for the CUDA that you have, or the CUDA that it was built for.";
    if (!absence.curable)
      return "Install the system's package that has it, or add its folder to LD_LIBRARY_PATH.";
    return fmt::format(
        "Install a build of that package for the CUDA that you have, or run `pip install {}` and add the new "
        "lib folders to LD_LIBRARY_PATH.",
        shell_join(as_list(absence.cures)));
  }

  Problem describe(Gap gap, const Absence& absence) const {
    const bool here = loader_.machine() != nullptr;
    const std::string names = listed(as_list(absence.libraries), 8);
    const std::string users = listed(as_list(absence.users), 3);
    const bool several = absence.libraries.size() > 1;
    Problem finding{
        .kind = "missing-library",
        .summary = fmt::format("{} must come from the machine, for {}", names, users),
        .cause =
            "It is not in the package, nor a system library, and no declared dependency brings it. Where the "
            "machine lacks it, "
            "loading fails with \"cannot open shared object file\".",
        .remedy =
            "Bundle it, declare the package that has it, or accept this if users are told to install it.",
        .files = as_list(absence.files),
        .subject = joined(as_list(absence.libraries), " ")};
    if (gap == Gap::belongs_here) finding.severity = Severity::error;
    if (gap == Gap::belongs_here)
      finding.cause =
          "It belongs with files that are bundled, and is not there. Loading fails, or mixes versions.";
    if (gap == Gap::toolkit || gap == Gap::optional)
      std::tie(finding.kind, finding.severity) = std::pair("external-library", Severity::note);
    if (loader_.libraries().is_complete()) {
      finding.summary = fmt::format("{} {} not {}, for {}{}", names, several ? "are" : "is",
                                    here ? "installed" : "in the image",
                                    gap == Gap::optional ? "an optional part of " : "", users);
      finding.cause = "Loading fails with \"cannot open shared object file\".";
      finding.remedy =
          here ? remedy_here(absence) : "Install it in the image, or remove the files that need it.";
    }
    if (gap == Gap::off_path || gap == Gap::off_path_in_image) {
      finding.kind = "not-on-search-path";
      finding.severity = gap == Gap::off_path_in_image ? Severity::note
                         : here                        ? Severity::error
                                                       : Severity::warning;
      finding.summary = fmt::format("{} {} there, but not where the loader looks for {}", names,
                                    several ? "are" : "is", users);
      finding.cause =
          "No RPATH, RUNPATH or other search path leads to it, and nothing seems to load it first.";
      finding.remedy = here ? fmt::format("Run `export LD_LIBRARY_PATH={}:$LD_LIBRARY_PATH`.",
                                          shell_quote(joined(as_list(absence.cures), ":")))
                            : "Link with an RPATH from $ORIGIN, or accept this if users set LD_LIBRARY_PATH.";
    }
    if (gap == Gap::dependency) {
      finding.kind = "not-checked";
      finding.severity = Severity::note;
      finding.summary = fmt::format("the symbols of {} were not checked, for {}", names, users);
      finding.cause = "A declared dependency should bring it, and is not among the inputs.";
      finding.remedy =
          fmt::format("Add {} as an input, or pass --with-dependencies.", listed(as_list(absence.cures)));
    }
    return finding;
  }

  const Loader& loader_;
  bool bundles_cuda_ = false;
  std::map<std::string, size_t> alternatives_;
  // How many Python modules each package has.
  std::map<std::string, size_t> modules_;
  std::map<std::pair<Gap, std::string>, Absence> absences_;
};

}  // namespace

void check_missing_libraries(const Loader& loader, LoadFindings& findings) {
  if (loader.package().dependencies_known || loader.machine() != nullptr)
    return MissingLibraries(loader).report(findings);
  NameSet absent;
  for (const Load& load : loader.loads()) {
    for (const Need& need : load.needs) {
      if (need.route == Route::absent) absent.insert(need.name);
    }
  }
  if (absent.empty()) return;
  findings.unchecked.push_back(
      {.kind = "not-checked",
       .severity = Severity::note,
       .summary = fmt::format("the symbols of {} were not checked", listed(as_list(absent), 8)),
       .cause = "It is not among the inputs.",
       .remedy = "Add it as an input, or pass --here to take this machine's."});
}

}  // namespace matrix::package
