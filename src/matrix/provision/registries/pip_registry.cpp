// NVIDIA's wheels, through the simple index of PEP 503. They hold shared libraries only, and nvcc from CUDA
// 13 on.
#include <future>

#include <re2/re2.h>
#include <spdlog/spdlog.h>

#include "core/formats/package_reader.hpp"
#include "core/system/files.hpp"
#include "core/system/parallel.hpp"
#include "matrix/provision/registries/mirrors.hpp"
#include "matrix/provision/registries/registry.hpp"

namespace matrix::provision {
namespace {

struct Wheel {
  std::string file;
  std::string version;
  Address address;
  // Empty where the index gives none.
  std::string sha256;
  // Its publisher has withdrawn it. By PEP 592, only a lock file may still ask for it.
  bool yanked = false;

  // Not a trial build, nor a placeholder that held the name before the first release.
  bool is_release() const {
    const Version numbers = Version::of(version);
    const std::string rest = version.substr(std::min(numbers.text().size(), version.size()));
    return !yanked && (rest.empty() || rest.starts_with(".post")) && numbers.part(0) > 0 &&
           numbers.part(0) < 1000;
  }
  bool is_for(Cpu cpu) const {
    return matches_glob(cpu == Cpu::aarch64 ? "*linux*_aarch64.whl" : "*linux*_x86_64.whl", file);
  }
  bool serves(Cpu cpu) const { return is_release() && is_for(cpu); }
  OfferedFile offered_as(const std::string& project) const { return {project, version, file, sha256}; }
};

void add_wheels(const Address& address, const std::string& page, std::vector<Wheel>& wheels) {
  constexpr std::string_view attribute = "href=";
  constexpr std::string_view fragment = "#sha256=";
  for (size_t at = page.find("<a "); at != std::string::npos; at = page.find("<a ", at + 1)) {
    const std::string anchor = page.substr(at, page.find("</a", at) - at);
    const size_t found = anchor.find(attribute);
    const size_t quote = found + attribute.size();
    if (found == std::string::npos || quote >= anchor.size()) continue;
    const std::string link = replace_all(
        anchor.substr(quote + 1, anchor.find(anchor[quote], quote + 1) - quote - 1), "&amp;", "&");
    if (!contains(link, ".whl")) continue;
    Wheel wheel{.address = address.follow(link.substr(0, link.find('#'))),
                .yanked = contains(anchor, "data-yanked")};
    wheel.file = file_name_in_url(wheel.address.url);
    if (!matches_glob("?*-?*-*.whl", wheel.file)) continue;
    wheel.version = split(wheel.file, '-').at(1);
    if (const size_t hash = link.find(fragment); hash != std::string::npos)
      wheel.sha256 = lower(link.substr(hash + fragment.size()));
    wheels.push_back(std::move(wheel));
  }
}

// Newest first. As with pip, an index that fails does no harm while another has the project.
std::vector<Wheel> list_wheels(const std::vector<Address>& indexes, const std::string& project) {
  std::vector<Wheel> wheels;
  std::vector<std::string> failures;
  for (const Address& index : indexes) {
    const Address address = index.below(project + (index.url.starts_with("file:") ? "/index.html" : "/"));
    try {
      add_wheels(address, fetch_text(address).value_or(""), wheels);
    } catch (const EnvironmentError& error) {
      failures.emplace_back(error.what());
    }
  }
  if (wheels.empty() && !failures.empty()) throw EnvironmentError("{}", failures.front());
  for (const auto& failure : failures) spdlog::warn("{}", failure);
  std::ranges::stable_sort(wheels, {}, &Wheel::file);
  std::ranges::stable_sort(wheels, std::greater(), [](const Wheel& wheel) {
    return std::pair(Version::of(wheel.version), wheel.version);
  });
  return wheels;
}

// The version of each project that a release of the toolkit is made of.
std::map<std::string, Version> requirements_of(const Wheel& release) {
  static const RE2 requirement(R"(^Requires-Dist: *([\w.-]+)[^;]*?([=>])= *([0-9.]+))");
  const TemporaryFolder folder;
  if (!download_if_present(release.address, folder / "release.whl"))
    throw EnvironmentError("the package index lists {}, and does not have it", release.file);
  std::string metadata;
  for_each_package_entry(folder / "release.whl", [&](PackageEntry& entry) {
    if (!entry.name.ends_with(".dist-info/METADATA")) return;
    for (auto block = entry.read_block(); !block.empty(); block = entry.read_block()) metadata += block;
  });
  std::map<std::string, Version> pins;
  for (const auto& line : split(metadata, '\n')) {
    std::string name;
    std::string relation;
    std::string version;
    // Where it gives only the oldest that will do, that is the release's own.
    if (RE2::PartialMatch(line, requirement, &name, &relation, &version) &&
        (relation == "=" || !pins.contains(name))) {
      pins[name] = Version::of(version);
    }
  }
  return pins;
}

class PipRegistry final : public Registry {
 public:
  Answer offers(plan::Component component, const Version& wanted, Cpu cpu) override {
    indexes_.get();
    return component == plan::Component::cuda ? toolkits(wanted, cpu) : cudnns(cpu);
  }

  std::vector<Address> addresses_of(plan::Component /*component*/, const OfferedFile& package) override {
    std::vector<Address> addresses;
    for (const Wheel& wheel : wheels_of(package.name)) {
      if (wheel.file == package.location) addresses.push_back(wheel.address);
    }
    if (addresses.empty()) throw EnvironmentError("the package index has no {}", package.location);
    return addresses;
  }

  bool lists_everything(plan::Component component) const override {
    return component != plan::Component::cuda;
  }

 private:
  // Each page is fetched once, by the first thread that needs it.
  const std::vector<Wheel>& wheels_of(const std::string& project) {
    std::unique_lock lock(mutex_);
    if (!pages_.contains(project)) {
      pages_[project] =
          std::async(std::launch::deferred, [this, project] { return list_wheels(indexes_.get(), project); });
    }
    const auto& page = pages_.at(project);
    lock.unlock();
    return page.get();
  }

  Answer cudnns(Cpu cpu) {
    const auto groups = package_groups(plan::SourceKind::pip, plan::Component::cudnn);
    Answer answer;
    for (const auto& project : groups.front().names) {
      const int cuda_major = Version::of(project.substr(project.rfind("-cu") + 3)).part(0);
      try {
        for (const Wheel& wheel : wheels_of(project)) {
          if (!wheel.serves(cpu)) continue;
          answer.offers.push_back({plan::Component::cudnn,
                                   plan::SourceKind::pip,
                                   wheel.version,
                                   cuda_major,
                                   false,
                                   {groups.front().offered(wheel.offered_as(project))}});
        }
      } catch (const EnvironmentError& error) {
        answer.gaps.push_back({"", cuda_major, error.what()});
      }
    }
    return answer;
  }

  void add_group(const LibraryPackages& group, const std::map<std::string, Version>& pins, Cpu cpu,
                 Offer& offer) {
    for (const auto& [project, pin] : pins) {
      if (!group.has(project)) continue;
      for (const Wheel& wheel : wheels_of(project)) {
        if (!wheel.serves(cpu) || !Version::of(wheel.version).starts_with(pin)) continue;
        offer.packages.push_back(group.offered(wheel.offered_as(project)));
        break;
      }
    }
  }

  Answer toolkit(const Wheel& release, Cpu cpu) {
    const Version version = Version::of(release.version).first(3);
    Offer offer{plan::Component::cuda, plan::SourceKind::pip, version.text(), version.part(0)};
    Answer answer;
    auto pins = requirements_of(release);
    for (const auto& group : package_groups(plan::SourceKind::pip, plan::Component::cuda)) {
      // No release pins it, so it is the newest for that CUDA.
      if (group.library->separate)
        pins.emplace(fmt::format("{}-cu{}", group.names.front(), version.part(0)), Version());
      const size_t before = offer.packages.size();
      try {
        add_group(group, pins, cpu, offer);
      } catch (const EnvironmentError& error) {
        // A company's index may let only some packages through.
        const auto library = group.offered({}).library;
        if (!library) throw;
        answer.gaps.push_back({offer.version, 0, error.what(), false, *library});
      }
      if (group.required && offer.packages.size() == before) return {};
    }
    answer.offers.push_back(std::move(offer));
    return answer;
  }

  Answer toolkits(const Version& wanted, Cpu cpu) {
    std::vector<Wheel> releases;
    for (const Wheel& wheel : wheels_of(library_table().pip_release)) {
      if (wheel.is_release() && Version::of(wheel.version).starts_with(wanted) &&
          (releases.empty() || releases.back().version != wheel.version))
        releases.push_back(wheel);
    }
    Answer answer;
    const auto add = [&](size_t i) {
      try {
        Answer part = toolkit(releases[i], cpu);
        const std::scoped_lock lock(mutex_);
        std::ranges::move(part.offers, std::back_inserter(answer.offers));
        std::ranges::move(part.gaps, std::back_inserter(answer.gaps));
      } catch (const std::exception& error) {
        const std::scoped_lock lock(mutex_);
        answer.gaps.push_back({releases[i].version, 0, error.what()});
      }
    };
    constexpr unsigned connections = 8;
    parallel_for(releases.size(), add, connections);
    return answer;
  }

  ClientSettings<pip_indexes> indexes_;
  std::mutex mutex_;
  std::map<std::string, std::shared_future<std::vector<Wheel>>> pages_;
};

}  // namespace

std::vector<std::string> pip_releases(const std::string& project) {
  std::vector<std::string> versions;
  for (const Wheel& wheel : list_wheels(pip_indexes(), project)) {
    const bool is_final = !wheel.yanked && Version::of(wheel.version).text() == wheel.version;
    if (((is_final && (wheel.file.ends_with("-any.whl") || wheel.is_for(host_cpu))) ||
         wheel.serves(host_cpu)) &&
        (versions.empty() || versions.back() != wheel.version))
      versions.push_back(wheel.version);
  }
  return versions;
}

std::unique_ptr<Registry> pip_registry() {
  return std::make_unique<PipRegistry>();
}

}  // namespace matrix::provision
