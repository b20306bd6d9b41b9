#include "package/split/naming.hpp"

#include <re2/re2.h>

#include "core/binary/device/drivers.hpp"
#include "core/binary/packages/installed.hpp"
#include "core/text/strings.hpp"
#include "package/split/index.hpp"

namespace matrix::package {
namespace {

// As a wheel's file name and folders spell them.
std::string stem_of(const std::string& name, const std::string& version) {
  return replace_all(binary::distribution_name(name), "-", "_") + "-" + replace_all(version, "-", "_");
}

// The draft of PEP 850 that uv reads. Without `plugin-api` it takes no variant, and does not say so.
std::string variants_text(const Json& variants) {
  const Json provider = {{"requires", {"nvidia-variant-provider"}},
                         {"plugin-api", "nvidia_variant_provider.plugin:NvidiaVariantPlugin"}};
  return json_text({{"$schema", "https://variants-schema.wheelnext.dev/peps/850/v0.2.0.json"},
                    {"default-priorities", {{"namespace", {"nvidia"}}}},
                    {"providers", {{"nvidia", provider}}},
                    {"variants", variants}});
}

Json variant_properties(const std::vector<std::string>& gpus, const Version& driver) {
  Json architectures = Json::array();
  Arch newest;
  for (const std::string& name : gpus) {
    const Arch gpu = architecture_named(name).value();
    if (gpu != future_gpus) architectures.push_back(fmt::format("{}_real", (newest = gpu).sm));
    // A GPU offers only the virtual architecture of its own major version, and the provider knows them up
    // to 15.
    constexpr int last_major = 15;
    for (int major = newest.major() + 1; gpu == future_gpus && major <= last_major; ++major)
      architectures.push_back(fmt::format("{}0_virtual", major));
  }
  return {
      {"nvidia",
       {{"sm_arch", architectures}, {"cuda_version_lower_bound", {binary::cuda_of_driver(driver).text()}}}}};
}

}  // namespace

Naming::Naming(const wheel::Wheel& original, Scheme scheme) : original_(original), scheme_(scheme) {
  const std::vector<std::string> names = binary::metadata_field(original.metadata(), "Name");
  const std::vector<std::string> versions = binary::metadata_field(original.metadata(), "Version");
  static const RE2 name(R"([A-Za-z0-9][\w.-]*)");
  static const RE2 version(R"(\w[\w.!+-]*)");
  if (names.size() != 1 || versions.size() != 1 || !RE2::FullMatch(names[0], name) ||
      !RE2::FullMatch(versions[0], version))
    throw InputError("{}: its METADATA must have one valid Name and one Version", original.path().string());
  name_ = names[0];
  version_ = versions[0];
  static const RE2 file_name(R"([^-]+-[^-]+-((?:\d[^-]*-)?[^-]+-[^-]+-[^-]+))");
  if (!RE2::FullMatch(original.path().stem().string(), file_name, &tags_))
    throw InputError(
        "{}: a wheel is named NAME-VERSION-PYTHON-ABI-PLATFORM.whl; give it back the name that it was built "
        "with",
        original.path().string());
}

std::string Naming::metadata_with(const std::string& name, const std::string& version) const {
  const std::string& metadata = original_.metadata();
  const size_t end = std::min({metadata.find("\n\n"), metadata.find("\n\r\n"), metadata.size()});
  std::string fields = metadata.substr(0, end);
  static const RE2 name_field(R"((?im)^(Name:[ \t]*)\S+)");
  static const RE2 version_field(R"((?im)^(Version:[ \t]*)\S+)");
  // One extra may ask for another, by the project's own name.
  const RE2 own_extra(fmt::format(R"((?im)^(Requires-Dist:[ \t]*){}( *\[))",
                                  replace_all(binary::distribution_name(name_), "-", "[-_.]+")));
  RE2::Replace(&fields, name_field, "\\1" + name);
  RE2::Replace(&fields, version_field, "\\1" + version);
  RE2::GlobalReplace(&fields, own_extra, "\\1" + name + "\\2");
  return fields + metadata.substr(end);
}

std::string Naming::apply(const std::string& label, const std::vector<std::string>& gpus,
                          const Version& driver, wheel::Draft& draft) {
  const std::string name = scheme_ == Scheme::name ? name_ + "-" + replace_all(label, ".", "-") : name_;
  const std::string version =
      scheme_ == Scheme::version ? version_ + (contains(version_, "+") ? "." : "+") + label : version_;
  draft.rename(stem_of(name, version));
  if (scheme_ == Scheme::variant) {
    variants_[label] = variant_properties(gpus, driver);
    draft.set_info("variant.json", variants_text({{label, variants_[label]}}));
  } else {
    draft.set_info("METADATA", metadata_with(name, version));
  }
  labels_.insert(label);
  return fmt::format("{}-{}{}.whl", stem_of(name, version), tags_,
                     scheme_ == Scheme::variant ? "-" + label : "");
}

std::string Naming::install_command(const std::string& label, const std::string& url) const {
  const std::string project = binary::distribution_name(name_);
  if (scheme_ == Scheme::name) return fmt::format("pip install {}-{}", project, replace_all(label, ".", "-"));
  if (scheme_ == Scheme::variant)
    return shell_join(
        {"uv", "pip", "install", project, "--preview-features", "wheel-variants", "--index", url + "/"});
  // pip takes the highest version of all its indexes, and a local version is higher than the plain one.
  return shell_join({"pip", "install",
                     project + "==" + version_ + (contains(version_, "+") ? "." + label : ""),
                     "--extra-index-url", url + "/" + label + "/"});
}

void Naming::write_indexes(const fs::path& folder) const {
  const std::string project = binary::distribution_name(name_);
  const std::string start = replace_all(project, "-", "_");
  if (scheme_ == Scheme::variant) {
    // Another Python's wheel may have been split into this folder, for other GPUs.
    const fs::path file = folder / (stem_of(name_, version_) + "-variants.json");
    Json all = fs::exists(file) ? read_json(file).value("variants", Json::object()) : Json::object();
    all.update(variants_);
    write_file(file, variants_text(all));
    return write_project_page(folder, project, start + R"(-.*(\.whl|-variants\.json))");
  }
  for (const std::string& label : labels_) {
    if (scheme_ == Scheme::version) {
      write_project_page(folder, label + "/" + project,
                         start + "-[^-]*[+.]" + RE2::QuoteMeta(label) + R"(-.*\.whl)");
    } else {
      write_project_page(folder, project + "-" + replace_all(label, ".", "-"),
                         start + "_" + replace_all(label, ".", "_") + R"(-.*\.whl)");
    }
  }
}

std::vector<Problem> Naming::findings() const {
  if (scheme_ != Scheme::name) return {};
  const RE2 lookup(fmt::format(
      R"((?i)\b(version|distribution|get_distribution|metadata)\(\s*(["']{}["']|__name__|__package__))",
      replace_all(binary::distribution_name(name_), "-", "[-_.]+")));
  Problem finding{.kind = "looks-up-own-name",
                  .cause = "the project's new name has no metadata under the old one",
                  .remedy = "Let that code catch PackageNotFoundError, or split --as version"};
  for (const wheel::ZipMember& member : original_.members()) {
    if (member.name.ends_with(".py") && RE2::PartialMatch(binary::unpacked_text(member), lookup))
      finding.files.push_back(member.name);
  }
  if (finding.files.empty()) return {};
  finding.summary = fmt::format("{} may ask for the metadata of {}", listed(finding.files, 3), name_);
  return {finding};
}

}  // namespace matrix::package
