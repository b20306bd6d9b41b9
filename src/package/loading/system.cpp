#include "package/loading/system.hpp"

#include <re2/re2.h>

#include "core/text/strings.hpp"
#include "package/loading/library_kinds.hpp"
#include "package/loading/load_check.hpp"

namespace matrix::package {
namespace {

// By the version's prefix: GLIBC, GLIBCXX or CXXABI.
using Newest = std::map<std::string, Version>;

void raise_by(const binary::Linkage& linkage, const NameSet& bundled, Newest& newest) {
  for (const auto& [library, version] : linkage.version_needs) {
    if (!is_system_library(library) || bundled.contains(library)) continue;
    const size_t end = version.find('_');
    const Version number =
        version == "GLIBC_ABI_DT_RELR" ? Version{{2, 36}} : Version::of(version.substr(end + 1));
    newest[version.substr(0, end)] = std::max(newest[version.substr(0, end)], number);
  }
}

NameSet sonames_in(const binary::Package& package) {
  NameSet names;
  for (const binary::Inventory& file : package.binaries) names.insert(file.host.soname);
  return names;
}

// One past the last of the table, if none of it is new enough.
Version oldest_tag_for(Newest newest) {
  const YamlNode table = loading_table().at("manylinux");
  Version tag;
  for (const auto& [glibc, allowed] : table.fields()) {
    tag = Version::of(glibc.text());
    if (newest["GLIBCXX"] <= Version::of(allowed.at("GLIBCXX").text()) &&
        newest["CXXABI"] <= Version::of(allowed.at("CXXABI").text()))
      return std::max(tag, newest["GLIBC"].first(2));
  }
  return std::max(Version{{tag.part(0), tag.part(1) + 1}}, newest["GLIBC"].first(2));
}

std::optional<Version> tag_of(const std::string& wheel) {
  static const RE2 tag(R"([-.]manylinux(1|2010|2014|_\d+_\d+)_)");
  const std::map<std::string, std::string> old_names{{"1", "2.5"}, {"2010", "2.12"}, {"2014", "2.17"}};
  std::optional<Version> oldest;
  re2::StringPiece rest(wheel);
  for (std::string name; RE2::FindAndConsume(&rest, tag, &name);) {
    const Version glibc =
        Version::of(old_names.contains(name) ? old_names.at(name) : replace_all(name.substr(1), "_", "."));
    oldest = std::min(glibc, oldest.value_or(glibc));
  }
  return oldest;
}

void check_tag(const Loader& loader, const std::string& wheel, std::vector<Problem>& findings) {
  const auto tag = tag_of(wheel);
  if (!tag) return;
  const NameSet bundled = sonames_in(loader.package());
  Newest worst;
  Problem finding{.kind = "newer-than-tag", .severity = Severity::error};
  for (const Library* library : loader.libraries().inputs()) {
    Newest own;
    if (library->wheel == wheel) raise_by(*library->linkage, bundled, own);
    if (oldest_tag_for(own) <= *tag) continue;
    raise_by(*library->linkage, bundled, worst);
    finding.files.push_back(library->name);
  }
  if (finding.files.empty()) return;
  const Version needed = oldest_tag_for(worst);
  const std::string what = worst["GLIBC"].first(2) == needed
                               ? "glibc " + needed.text()
                               : fmt::format("the libstdc++ of systems with glibc {} (GLIBCXX_{}, CXXABI_{})",
                                             needed.text(), worst["GLIBCXX"].text(), worst["CXXABI"].text());
  finding.summary = fmt::format("the wheel's tag promises glibc {}, but {} needs {}", tag->text(),
                                listed(finding.files, 3), what);
  finding.cause = "pip installs it on older systems too, where loading fails with \"version not found\".";
  finding.remedy = fmt::format("Build it in that tag's manylinux image, or tag it manylinux_{}.",
                               replace_all(needed.text(), ".", "_"));
  finding.subject = needed.text();
  findings.push_back(std::move(finding));
}

// Whether glibc refuses to open such a library. Where the system is not known, some system will.
bool refuses_executable_stack(const Loader& loader, const Library& user) {
  const Version first_to_refuse{{2, 41}};
  if (loader.machine() != nullptr) return Version::of(loader.machine()->glibc) >= first_to_refuse;
  if (!loader.libraries().is_complete()) return true;
  const Library* const libc = loader.on_system_path(user, "libc.so.6");
  return libc != nullptr && std::ranges::any_of(libc->linkage->versions, [&](const std::string& version) {
           return version.starts_with("GLIBC_") && Version::of(version.substr(6)) >= first_to_refuse;
         });
}

void check_stacks(const Loader& loader, std::vector<Problem>& findings) {
  NameSet files;
  NameSet shown;
  for (const Load& load : loader.loads()) {
    // A program's own libraries get the stack that they ask for.
    if (load.root->inventory->format != binary::BinaryFormat::shared_library) continue;
    for (const Library* library : load.scope) {
      if (!library->linkage->executable_stack || library->origin == Library::Origin::dependency ||
          !refuses_executable_stack(loader, *library))
        continue;
      files.insert(library->name);
      shown.insert(told(loader, *library));
    }
  }
  if (files.empty()) return;
  findings.push_back(
      {.kind = "executable-stack",
       .severity = Severity::error,
       .summary = fmt::format("{} asks for an executable stack, which glibc 2.41 and later refuse",
                              listed(as_list(shown), 3)),
       .cause = "An object of assembly code usually lacks .note.GNU-stack. Loading fails with \"cannot "
                "enable executable stack\".",
       .remedy =
           fmt::format("{}, or run `patchelf --clear-execstack` on the file.",
                       loader.machine() != nullptr ? "Upgrade that package" : "Link with -Wl,-z,noexecstack"),
       .files = as_list(files)});
}

void check_processor(const Loader& loader, const std::vector<Arch>& gpus, std::vector<Problem>& findings) {
  const auto add = [&](std::string summary, std::string remedy, std::vector<std::string> files,
                       std::string subject) {
    findings.push_back(
        {.kind = "wrong-processor",
         .severity = Severity::error,
         .summary = std::move(summary),
         .cause = "The loader passes over a library for another processor, as if it were absent.",
         .remedy = std::move(remedy),
         .files = std::move(files),
         .subject = std::move(subject)});
  };
  // By the wheel, and then by the processor.
  std::map<std::string, std::map<std::string, std::vector<std::string>>> files;
  for (const Library* library : loader.libraries().inputs())
    files[library->wheel][library->inventory->machine].push_back(library->name);
  for (const auto& [wheel, by_machine] : files) {
    const std::string wanted = loader.machine() != nullptr   ? loader.machine()->processor
                               : contains(wheel, "_x86_64")  ? "x86-64"
                               : contains(wheel, "_aarch64") ? "aarch64"
                                                             : "";
    // A package may hold tools for several processors.
    if (by_machine.size() > 1) continue;
    const auto& [machine, names] = *by_machine.begin();
    if (!wanted.empty() && wanted != machine)
      add(fmt::format("{} is {} code, and the {} is for {}", listed(names, 3), machine,
                      loader.machine() != nullptr ? "machine" : "wheel", wanted),
          fmt::format("Build it for {}.", wanted), names, wanted);
    for (const Arch gpu : machine == "x86-64" ? gpus : std::vector<Arch>()) {
      if (const auto models = arm_only_models(gpu); !models.empty())
        add(fmt::format("{} comes only with an Arm processor, and {} is x86-64 code", listed(models),
                        listed(names, 3)),
            "Build it for aarch64.", names, gpu.name());
    }
  }
}

}  // namespace

SystemNeeds system_needs(const binary::Package& package) {
  Newest newest;
  const NameSet bundled = sonames_in(package);
  for (const binary::PackageFile& file : package.files) {
    if (file.linkage && package.layers.empty()) raise_by(*file.linkage, bundled, newest);
  }
  SystemNeeds needs{.oldest_tag = newest.empty() ? "" : oldest_tag_for(newest).text()};
  std::tie(needs.glibc, needs.libstdcxx) = std::pair(newest["GLIBC"].text(), newest["GLIBCXX"].text());
  for (const auto& [prefix, wheel] : package.wheels)
    needs.own_tag = std::max(Version::of(needs.own_tag), tag_of(wheel).value_or(Version())).text();
  return needs;
}

void check_system(const Loader& loader, const std::vector<Arch>& gpus, LoadFindings& findings) {
  for (const auto& [prefix, wheel] : loader.package().wheels) {
    if (loader.machine() == nullptr) check_tag(loader, wheel, findings.found);
  }
  check_stacks(loader, findings.found);
  check_processor(loader, gpus, findings.found);
}

}  // namespace matrix::package
