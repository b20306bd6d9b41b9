// Debian's non-free archive, read directly: apt itself would need root, or would change the system's lists.
#include <spdlog/spdlog.h>

#include "provision/http.hpp"
#include "provision/registry.hpp"
#include "support/files.hpp"
#include "support/hash.hpp"
#include "support/process.hpp"

namespace matrix::provision {
namespace {

constexpr const char* index_name = "non-free/binary-amd64/Packages.xz";
constexpr const char* keyring = "/usr/share/keyrings/debian-archive-keyring.gpg";
constexpr const char* apt_variable = "MATRIX_APT_MIRROR";

// The first URL on a line of the file that holds the key.
std::optional<std::string> url_in_file(const fs::path& file, std::string_view key) {
  if (!fs::exists(file)) return std::nullopt;
  for (const auto& line : split(read_file(file), '\n')) {
    const size_t start = line.find("http");
    if (trim(line).starts_with(key) && start != std::string::npos)
      return line.substr(start, line.find_first_of("\"' ", start) - start);
  }
  return std::nullopt;
}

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
std::optional<std::string> release_text(const std::string& url) {
  const TemporaryFolder folder;
  if (!download_if_present(url, folder / "InRelease")) return std::nullopt;
  if (auto text = verified_text(folder / "InRelease", url)) return text;
  if (!url.starts_with("http:")) return read_file(folder / "InRelease");
  if (!environment_variable(apt_variable)) return fetch_text("https" + url.substr(4));
  spdlog::warn("{}: neither a signature nor HTTPS vouches for it", url);
  return read_file(folder / "InRelease");
}

std::optional<std::string> package_index(const std::string& mirror, const std::string& release) {
  const std::string base = mirror + "dists/" + release + "/";
  const auto checksums = release_text(base + "InRelease");
  const TemporaryFolder folder;
  if (!checksums || !download_if_present(base + index_name, folder / "index")) return std::nullopt;
  if (!contains(*checksums, sha256_of_file(folder / "index")))
    throw EnvironmentError("{}{} does not match its release's checksum", without_credentials(base),
                           index_name);
  return unpacked_text(folder / "index", base + index_name);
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

class AptRegistry final : public Registry {
 public:
  std::vector<Offer> offers(plan::Component component, const Version& /*wanted*/) override {
    std::vector<Offer> offers;
    if (component != plan::Component::cuda) return offers;
    const std::string base = mirror();
    for (const auto& release : library_table().debian_releases) {
      const auto index = package_index(base, release.name);
      if (const auto offer = toolkit_in(parse_index(index.value_or("")))) offers.push_back(*offer);
    }
    return offers;
  }

  std::string url_of(plan::Component /*component*/, const OfferedFile& package) override {
    return mirror() + package.location;
  }

 private:
  static std::string mirror() {
    static const auto mirror = debian_mirror();
    if (!mirror) throw plan::Unavailable("no Debian mirror is set up here; name one in {}", apt_variable);
    return *mirror;
  }
};

}  // namespace

std::optional<std::string> debian_mirror_among(const std::string& sources) {
  std::optional<std::string> likely;
  for (const auto& line : split(sources, '\n')) {
    const auto words = split(line, ' ');
    if (words.size() != 3 || !words[0].starts_with("http") || words[2] != "main") continue;
    std::string url = as_folder_url(words[0]);
    if (!url.ends_with("/debian/")) continue;
    // Other people's repositories look much the same, but have no such suite.
    if (words[1].ends_with("-updates")) return url;
    if (!likely) likely = url;
  }
  return likely;
}

std::optional<std::string> debian_mirror() {
  if (const auto mirror = environment_variable(apt_variable)) return as_folder_url(*mirror);
  if (find_program("apt-get")) {
    // Without release information, apt lists its sources before their first update too.
    const auto sources = run_process({{"apt-get", "indextargets", "--no-release-info", "--format",
                                       "$(REPO_URI) $(RELEASE) $(COMPONENT)"}});
    if (auto mirror = debian_mirror_among(sources.output)) return mirror;
  }
  // Ubuntu and others know Debian's address only through these.
  auto url = url_in_file("/usr/share/python-apt/templates/Debian.info", "BaseURI:");
  if (!url) url = url_in_file("/usr/sbin/debootstrap", "DEF_MIRROR=");
  return url ? std::optional(as_folder_url(*url)) : std::nullopt;
}

std::unique_ptr<Registry> apt_registry() {
  return std::make_unique<AptRegistry>();
}

}  // namespace matrix::provision
