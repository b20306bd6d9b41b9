// Debian's non-free archive, read directly: apt itself would need root, or would change the system's lists.
#include <ranges>

#include <spdlog/spdlog.h>

#include "core/system/files.hpp"
#include "core/system/hash.hpp"
#include "core/system/process.hpp"
#include "matrix/provision/registries/mirrors.hpp"
#include "matrix/provision/registries/registry.hpp"

namespace matrix::provision {
namespace {

constexpr const char* keyring = "/usr/share/keyrings/debian-archive-keyring.gpg";

// The signed text; nothing where this machine has no key to check it with.
std::optional<std::string> verified_text(const fs::path& release, const std::string& url) {
  if (!find_program("gpgv") || !fs::exists(keyring)) return std::nullopt;
  const auto result =
      run_process({{"gpgv", "--status-fd", "2", "--keyring", keyring, "--output", "-", release}});
  if (contains(result.errors, "[GNUPG:] BADSIG"))
    throw EnvironmentError("{} has a bad signature", without_credentials(url));
  if (!contains(result.errors, "[GNUPG:] GOODSIG")) return std::nullopt;
  return result.output;
}

// The list of checksums that vouches for a release's index.
std::optional<std::string> release_text(Address address) {
  const TemporaryFolder folder;
  if (!download_if_present(address, folder / "InRelease")) return std::nullopt;
  if (auto text = verified_text(folder / "InRelease", address.url)) return text;
  if (!address.url.starts_with("http:")) return read_file(folder / "InRelease");
  if (environment_variable(apt_variable)) {
    spdlog::warn("{}: neither a signature nor HTTPS vouches for it", address.url);
    return read_file(folder / "InRelease");
  }
  address.url.insert(4, "s");
  return fetch_text(address);
}

// Debian's main part has 60,000 packages, so only those that the table names outright are kept.
std::string named_records(const std::string& index) {
  std::string records;
  for (const auto& group : package_groups(plan::SourceKind::apt, plan::Component::cuda)) {
    for (const auto& name : group.names) {
      const size_t at = index.find("Package: " + name + "\n");
      if (at != std::string::npos) records += "\n" + index.substr(at, index.find("\n\n", at) - at);
    }
  }
  return records;
}

std::optional<std::string> package_index(const Address& mirror, const std::string& release, Cpu cpu) {
  const Address base = mirror.below("dists/" + release + "/");
  const auto checksums = release_text(base.below("InRelease"));
  const auto index_of = [&](const char* part) -> std::optional<std::string> {
    const Address index =
        base.below(fmt::format("{}/binary-{}/Packages.xz", part, cpu == Cpu::aarch64 ? "arm64" : "amd64"));
    const TemporaryFolder folder;
    if (!checksums || !download_if_present(index, folder / "index")) return std::nullopt;
    if (!contains(*checksums, sha256_of_file(folder / "index")))
      throw EnvironmentError("{} does not match its release's checksum", without_credentials(index.url));
    return unpacked_text(folder / "index", index.url);
  };
  auto text = index_of("non-free");
  // Thrust, CUB and libcu++ are free software.
  if (text && !named_records(*text).empty()) *text += named_records(index_of("main").value_or(""));
  return text;
}

std::vector<OfferedFile> parse_index(const std::string& text) {
  std::vector<OfferedFile> packages;
  for (const auto& line : split(text, '\n')) {
    const size_t colon = line.find(": ");
    if (colon == std::string::npos) continue;
    const std::string key = line.substr(0, colon);
    const std::string value = line.substr(colon + 2);
    if (key == "Package") packages.push_back({.name = value});
    if (packages.empty()) continue;
    if (key == "Version") packages.back().version = value;
    if (key == "Filename") packages.back().location = value;
    if (key == "SHA256") packages.back().sha256 = value;
    if (key == "Size") packages.back().bytes = std::strtoull(value.c_str(), nullptr, 10);
  }
  return packages;
}

// 11.8.0 from "11.8.89~11.8.0-5~deb12u1", and 11.2.2 from "11.2.2-3".
Version toolkit_version(const std::string& debian_version) {
  const std::string upstream = debian_version.substr(0, debian_version.find('-'));
  return Version::of(upstream.substr(upstream.find('~') + 1));
}

std::optional<Offer> toolkit_in(const std::vector<OfferedFile>& index) {
  Offer offer{.component = plan::Component::cuda, .source = plan::SourceKind::apt, .may_have_archives = true};
  for (const auto& group : package_groups(plan::SourceKind::apt, plan::Component::cuda)) {
    for (const auto& pattern : group.names) {
      auto found = std::ranges::find_if(
          index, [&](const OfferedFile& each) { return matches_glob(pattern, each.name); });
      if (found != index.end()) {
        offer.packages.push_back(group.offered(*found));
      } else if (group.required) {
        return std::nullopt;
      }
    }
  }
  const Version version = toolkit_version(offer.packages.front().version);
  offer.version = version.text();
  offer.cuda_major = version.part(0);
  return offer;
}

// Returns whether one of the mirrors has the release.
bool add_release(const DebianRelease& release, const std::vector<Address>& mirrors, Cpu cpu, Answer& answer) {
  Gap gap{
      release.cuda, 0,
      fmt::format("the mirror lacks Debian {}; add one that has its non-free part, such as Debian's archive "
                  "of past releases, to {}",
                  release.name, apt_variable),
      false};
  for (const Address& mirror : mirrors) {
    try {
      const auto index = package_index(mirror, release.name, cpu);
      if (!index) continue;
      if (auto offer = toolkit_in(parse_index(*index))) answer.offers.push_back(std::move(*offer));
      return true;
    } catch (const EnvironmentError& error) {
      if (mirror.guessed) spdlog::warn("{}", error.what());
      if (!mirror.guessed && !gap.failed) gap = {release.cuda, 0, error.what()};
    }
  }
  if (!release.cuda.empty()) answer.gaps.push_back(gap);
  return false;
}

class AptRegistry final : public Registry {
 public:
  Answer offers(plan::Component component, const Version& /*wanted*/, Cpu cpu) override {
    Answer answer;
    if (component != plan::Component::cuda) return answer;
    bool has_newer = false;
    for (const auto& release : std::views::reverse(library_table().debian_releases))
      has_newer |= add_release(release, has_newer ? with_archive() : mirrors_.get().live, cpu, answer);
    return answer;
  }

  std::vector<Address> addresses_of(plan::Component /*component*/, const OfferedFile& package) override {
    auto addresses = with_archive();
    for (Address& address : addresses) address = address.below(package.location);
    return addresses;
  }

 private:
  std::vector<Address> with_archive() {
    auto [mirrors, archive] = mirrors_.get();
    if (archive) mirrors.push_back(*archive);
    return mirrors;
  }

  ClientSettings<debian_mirrors> mirrors_;
};

}  // namespace

std::unique_ptr<Registry> apt_registry() {
  return std::make_unique<AptRegistry>();
}

}  // namespace matrix::provision
