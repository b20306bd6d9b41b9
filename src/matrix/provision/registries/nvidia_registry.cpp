// NVIDIA's redistributable archives: the only published source of static cuDNN.
#include "core/formats/json.hpp"
#include "core/system/files.hpp"
#include "matrix/provision/registries/registry.hpp"

namespace matrix::provision {
namespace {

constexpr const char* nvidia_variable = "MATRIX_NVIDIA_MIRROR";

struct ManifestFile {
  std::string relative_path;
  std::string sha256;
  // Text in every manifest so far.
  std::optional<Json> size;
};

Address folder_of(plan::Component component) {
  const auto mirror = environment_variable(nvidia_variable);
  return {as_folder_url(mirror.value_or(library_table().nvidia_url)) + name_of(component) + "/redist/"};
}

// 11 from "cudnn-linux-x86_64-8.5.0.96_cuda11-archive.tar.xz" or from "cuda11"; 0 if it names none.
int cuda_major_in(const std::string& name) {
  const size_t at = name.rfind("cuda");
  return at == std::string::npos ? 0 : Version::of(name.substr(at + 4)).part(0);
}

// By CUDA major version. The platform holds either one file, or one for each "cudaNN".
std::map<int, OfferedFile> builds_of(const Json& manifest, const std::string& name, plan::Component component,
                                     Cpu cpu) {
  // "linux-aarch64" is Jetson's.
  const char* const platform = cpu == Cpu::aarch64 ? "linux-sbsa" : "linux-x86_64";
  std::map<int, OfferedFile> builds;
  if (!manifest.contains(name) || !manifest[name].contains(platform)) return builds;
  const Json& files = manifest[name][platform];
  const Json variants = files.contains("relative_path") ? Json{{"", files}} : files;
  for (const auto& variant : variants.items()) {
    const auto file = from_json<ManifestFile>(variant.value());
    if (file.relative_path.empty() || file.sha256.size() != 64)
      throw InputError("{} has no relative_path or no sha256", name);
    const std::string size = file.size ? replace_all(file.size->dump(), "\"", "") : "0";
    builds[cuda_major_in(variant.key().empty() ? file.relative_path : variant.key())] = {
        name,
        from_json<std::string>(manifest[name].value("version", Json(""))),
        file.relative_path,
        lower(file.sha256),
        std::strtoull(size.c_str(), nullptr, 10),
        licence_of(component)};
  }
  return builds;
}

std::vector<Offer> toolkit_offers(const Json& manifest, const std::string& version, Cpu cpu) {
  Offer offer{plan::Component::cuda, plan::SourceKind::nvidia, version, Version::of(version).part(0), true};
  for (const auto& group : package_groups(plan::SourceKind::nvidia, plan::Component::cuda)) {
    for (const auto& name : group.names) {
      const auto builds = builds_of(manifest, name, plan::Component::cuda, cpu);
      if (builds.empty() && group.required) return {};
      if (!builds.empty()) offer.packages.push_back(group.offered(builds.rbegin()->second));
    }
  }
  return {offer};
}

std::set<Version> listed_versions(const std::string& page) {
  constexpr std::string_view prefix = "redistrib_";
  std::set<Version> versions;
  for (size_t at = page.find(prefix); at != std::string::npos; at = page.find(prefix, at + 1)) {
    const Version version = Version::of(std::string_view(page).substr(at + prefix.size(), 32));
    if (!version.parts.empty()) versions.insert(version);
  }
  return versions;
}

class NvidiaRegistry final : public Registry {
 public:
  Answer offers(plan::Component component, const Version& wanted, Cpu cpu) override {
    const Address folder = folder_of(component);
    std::set<Version> versions;
    // A mirror need not list its folders, and may refuse to.
    try {
      versions = listed_versions(fetch_text(folder).value_or(""));
    } catch (const Refused&) {
      if (wanted.parts.empty()) throw;
    }
    const bool guessed = versions.empty() && !wanted.parts.empty();
    if (guessed) versions = {wanted, Version::of(wanted.text() + ".0")};
    Answer answer;
    for (const auto& version : versions) {
      // A manifest's name may have fewer parts than its package's version: 9.1.0 holds 9.1.0.70.
      if (!version.starts_with(wanted) && !wanted.starts_with(version)) continue;
      try {
        const auto text = fetch_text(folder.below(fmt::format("redistrib_{}.json", version.text())));
        if (!text) continue;
        for (auto& offer : parse_nvidia_manifest(component, version.text(), *text, cpu))
          answer.offers.push_back(std::move(offer));
      } catch (const std::exception& error) {
        answer.gaps.push_back({version.text(), 0, error.what()});
      }
    }
    // Such a mirror also refuses the name that was guessed wrongly.
    if (guessed && !answer.offers.empty()) answer.gaps.clear();
    return answer;
  }

  std::vector<Address> addresses_of(plan::Component component, const OfferedFile& package) override {
    return {folder_of(component).below(package.location)};
  }
  bool lists_everything(plan::Component /*component*/) const override { return false; }
};

}  // namespace

std::vector<Offer> parse_nvidia_manifest(plan::Component component, const std::string& version,
                                         std::string_view text, Cpu cpu) {
  const std::string name = fmt::format("redistrib_{}.json", version);
  const Json manifest = parse_json(text, name);
  try {
    if (component == plan::Component::cuda) return toolkit_offers(manifest, version, cpu);
    std::vector<Offer> offers;
    const std::string package_name =
        package_groups(plan::SourceKind::nvidia, component).front().names.front();
    for (const auto& [cuda_major, package] : builds_of(manifest, package_name, component, cpu))
      offers.push_back({component, plan::SourceKind::nvidia, package.version, cuda_major, true, {package}});
    return offers;
  } catch (const InputError& error) {
    throw InputError("{}: {}", name, error.what());
  }
}

bool may_have_manifest(plan::Component component, const std::string& version) {
  const Version numbers = Version::of(version);
  return numbers.parts.size() < 2 ||
         version_in_range(numbers, library_named(name_of(component)).in_manifests);
}

std::unique_ptr<Registry> nvidia_registry() {
  return std::make_unique<NvidiaRegistry>();
}

}  // namespace matrix::provision
