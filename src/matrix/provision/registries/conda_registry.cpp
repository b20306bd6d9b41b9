// conda-forge. Only NVIDIA's own files are wanted, so no environment is solved.
#include <sstream>

#include <spdlog/spdlog.h>

#include "core/formats/json.hpp"
#include "matrix/provision/registries/mirrors.hpp"
#include "matrix/provision/registries/registry.hpp"

namespace matrix::provision {
namespace {

struct Record {
  OfferedFile package;
  // The oldest CUDA that it may be installed with.
  Version cuda;
  int build_number = 0;
  std::vector<std::string> depends;

  auto rank() const { return std::tuple(Version::of(package.version), cuda, build_number); }
};

Record parse_record(const std::string& location, const Json& json) {
  Record record{.package = {json.value("name", ""), json.value("version", ""), location,
                            json.value("sha256", ""), json.value("size", uint64_t{0})},
                .build_number = json.value("build_number", 0),
                .depends = from_json<std::vector<std::string>>(json.value("depends", Json::array()))};
  for (const auto& depends : record.depends) {
    const size_t digit = depends.find_first_of("0123456789");
    if ((depends.starts_with("cuda-version ") || depends.starts_with("cudatoolkit ")) &&
        digit != std::string::npos)
      record.cuda = std::max(record.cuda, Version::of(depends.substr(digit)).first(2));
  }
  return record;
}

// Jetson's builds have the same names as those for servers.
bool is_for_tegra(const Json& json) {
  return std::ranges::any_of(std::array{"depends", "constrains"}, [&](const char* key) {
    return std::ranges::any_of(
        from_json<std::vector<std::string>>(json.value(key, Json::array())),
        [](const std::string& rule) { return rule.starts_with("arm-variant") && contains(rule, "tegra"); });
  });
}

// The index has hundreds of megabytes, so only the records that a text search finds are parsed.
void add_records(const std::string& index, const std::string& subdir, const std::string& name,
                 std::vector<Record>& records) {
  constexpr size_t longest_record = 1 << 15;
  const std::string opening = "\"" + name + "-";
  for (size_t at = index.find(opening); at != std::string::npos; at = index.find(opening, at + 1)) {
    const size_t end = index.find('"', at + 1);
    const size_t value = index.find_first_not_of("\": \n", end);
    if (value == std::string::npos || index[value] != '{') continue;
    Json json;
    std::istringstream(index.substr(value, longest_record)) >> json;
    Record record = parse_record(subdir + "/" + index.substr(at + 1, end - at - 1), json);
    if (record.package.name == name && !record.package.sha256.empty() && !is_for_tegra(json))
      records.push_back(std::move(record));
  }
}

// The newest complete set of the group's packages among those that `fits` accepts; empty if there is none.
std::vector<OfferedFile> newest_set(const std::vector<Record>& newest_first, const LibraryPackages& group,
                                    const std::function<bool(const Record&)>& fits) {
  for (const auto& first : newest_first) {
    if (first.package.name != group.names.front() || !fits(first)) continue;
    std::vector<OfferedFile> set;
    for (const auto& name : group.names) {
      const auto found = std::ranges::find_if(newest_first, [&](const Record& record) {
        return record.package.name == name && record.package.version == first.package.version && fits(record);
      });
      if (found != newest_first.end()) set.push_back(group.offered(found->package));
    }
    if (set.size() == group.names.size()) return set;
  }
  return {};
}

// By package.
using Pins = std::map<std::string, Version>;

// The versions that each update of the toolkit, such as 12.9.1, is made of.
std::map<Version, Pins> pins_of_updates(const std::vector<Record>& records) {
  std::map<Version, Pins> updates;
  for (const auto& record : records) {
    if (std::ranges::count(library_table().conda_releases, record.package.name) == 0) continue;
    for (const auto& depends : record.depends) {
      const auto words = split(depends, ' ');
      const Version pin = words.size() > 1 ? Version::of(replace_all(words[1], "=", "")) : Version();
      if (!pin.parts.empty()) updates[Version::of(record.package.version)].emplace(words[0], pin);
    }
  }
  return updates;
}

// One that is not pinned by name, as cuda-nvcc-tools, has the version of one that is.
bool is_pinned(const Record& record, const Pins& pins) {
  const Version version = Version::of(record.package.version);
  const auto own = std::ranges::find_if(pins.rbegin(), pins.rend(), [&](const auto& pin) {
    return record.package.name.starts_with(pin.first);
  });
  if (own != pins.rend()) return version == own->second;
  return std::ranges::any_of(pins, [&](const auto& pin) { return version == pin.second; });
}

// With no pins, the newest of everything.
std::optional<Offer> toolkit(const std::vector<Record>& records, const Version& version, const Pins& pins,
                             Cpu cpu) {
  Offer offer{plan::Component::cuda, plan::SourceKind::conda, version.text(), version.part(0)};
  std::map<std::string, std::string> shared_versions;
  for (const auto& group : package_groups(plan::SourceKind::conda, plan::Component::cuda, cpu)) {
    const NvidiaLibrary& library = *group.library;
    // An archive must be the same version as the shared library that it is compared with.
    const bool is_compared = library.link && group.role == PackageRole::archives;
    auto set = newest_set(records, group, [&](const Record& record) {
      if (library.separate) return record.cuda.part(0) == version.part(0) && record.cuda <= version;
      // nvJitLink may be installed with any CUDA of its major version, so only its own version tells.
      const bool by_own_version = library.on_request() && record.cuda.part(1) == 0 &&
                                  record.cuda.part(0) == version.part(0) &&
                                  Version::of(record.package.version).first(2) == version.first(2);
      return (record.cuda == version.first(2) || by_own_version) &&
             (pins.empty() || is_pinned(record, pins)) &&
             (!is_compared || record.package.version == shared_versions[library.name]);
    });
    if (set.empty() && group.required) return std::nullopt;
    // What is not tied to this CUDA is no part of its toolkit.
    for (OfferedFile& package : set) {
      const auto is_tied = [&](const Record& record) {
        return record.package.location == package.location && record.cuda == version.first(2);
      };
      if (library.on_request() && std::ranges::none_of(records, is_tied)) package.library = library.name;
    }
    if (!set.empty()) shared_versions.emplace(library.name, set.front().version);
    offer.may_have_archives |= is_compared && !library.on_request() && !set.empty();
    offer.packages.insert(offer.packages.end(), set.begin(), set.end());
  }
  return offer;
}

std::vector<Offer> toolkits(const std::vector<Record>& records, Cpu cpu) {
  std::map<Version, Pins> versions = pins_of_updates(records);
  for (const auto& record : records) {
    if (record.cuda.parts.size() == 2) versions[record.cuda].clear();
  }
  std::vector<Offer> offers;
  for (const auto& [version, pins] : versions) {
    if (auto offer = toolkit(records, version, pins, cpu)) offers.push_back(std::move(*offer));
  }
  return offers;
}

std::vector<Offer> cudnns(const std::vector<Record>& records) {
  std::set<std::pair<std::string, int>> builds;
  for (const auto& record : records) builds.emplace(record.package.version, record.cuda.part(0));
  std::vector<Offer> offers;
  for (const auto& [version, cuda_major] : builds) {
    const auto fits = [&](const Record& record) {
      const bool only_points_on =
          record.package.name == "cudnn" && std::ranges::any_of(record.depends, [](const std::string& name) {
            return name.starts_with("libcudnn");
          });
      return record.package.version == version && record.cuda.part(0) == cuda_major && !only_points_on;
    };
    for (const auto& group : package_groups(plan::SourceKind::conda, plan::Component::cudnn)) {
      auto set = newest_set(records, group, fits);
      if (set.empty()) continue;
      offers.push_back(
          {plan::Component::cudnn, plan::SourceKind::conda, version, cuda_major, false, std::move(set)});
      break;
    }
  }
  return offers;
}

// Some servers refuse a name that they do not know, as that of the compressed index.
std::optional<std::string> repodata_at(const Address& address) {
  try {
    if (auto index = fetch_text(address.below(".zst"))) return index;
  } catch (const Refused& refusal) {
    spdlog::debug("{}", refusal.what());
  }
  return fetch_text(address);
}

// Returns whether the channel has that platform.
bool add_platform(const Address& channel, const std::string& platform, const std::vector<std::string>& names,
                  std::vector<Record>& records) {
  const Address address = channel.below(platform + "/repodata.json");
  const auto index = repodata_at(address);
  if (!index) return false;
  try {
    for (const auto& name : names) add_records(*index, platform, name, records);
  } catch (const Json::exception& error) {
    throw EnvironmentError("{} cannot be read: {}", without_credentials(address.url), error.what());
  }
  return true;
}

void add_platform(const CondaForge& forge, const std::string& platform, const std::vector<std::string>& names,
                  std::vector<Record>& records) {
  bool found = false;
  for (const Address& channel : forge.channels) {
    try {
      if (!found || !forge.are_mirrors) found |= add_platform(channel, platform, names, records);
    } catch (const EnvironmentError& error) {
      if (!forge.are_mirrors || &channel == &forge.channels.back()) throw;
      spdlog::warn("{}; trying the next mirror", error.what());
    }
  }
  // A company may mirror only its own machines' platform.
  if (!found && platform != conda_platform(Cpu::aarch64)) {
    throw EnvironmentError("{}{}/repodata.json does not exist",
                           without_credentials(forge.channels.front().url), platform);
  }
}

class CondaRegistry final : public Registry {
 public:
  Answer offers(plan::Component component, const Version& /*wanted*/, Cpu cpu) override {
    const bool is_toolkit = component == plan::Component::cuda;
    auto names = is_toolkit ? library_table().conda_releases : std::vector<std::string>();
    for (const auto& group : package_groups(plan::SourceKind::conda, component, cpu))
      std::ranges::copy(group.names, std::back_inserter(names));
    std::vector<Record> records;
    add_platform(forge_.get(), conda_platform(cpu), names, records);
    if (is_toolkit) add_platform(forge_.get(), "noarch", names, records);
    std::ranges::stable_sort(records, std::greater(), &Record::rank);
    return {is_toolkit ? toolkits(records, cpu) : cudnns(records)};
  }

  std::vector<Address> addresses_of(plan::Component /*component*/, const OfferedFile& package) override {
    auto addresses = forge_.get().channels;
    for (Address& address : addresses) address = address.below(package.location);
    return addresses;
  }

 private:
  ClientSettings<conda_forge> forge_;
};

}  // namespace

std::unique_ptr<Registry> conda_registry() {
  return std::make_unique<CondaRegistry>();
}

}  // namespace matrix::provision
