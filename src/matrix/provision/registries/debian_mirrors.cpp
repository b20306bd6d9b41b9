#include <spdlog/spdlog.h>

#include "core/gpu/nvidia_libraries.hpp"
#include "core/system/files.hpp"
#include "core/system/process.hpp"
#include "matrix/plan/source_spec.hpp"
#include "matrix/provision/registries/mirrors.hpp"

namespace matrix::provision {
namespace {

struct AptSource {
  std::string url;
  std::string suite;
  // As the repository's own Release file gives it. apt knows it only after an update.
  std::string label;
};

// Debian's cloud images name a file that lists the mirrors.
std::vector<std::string> urls_of_source(const std::string& url) {
  constexpr std::string_view list_prefix = "mirror+file:";
  if (!url.starts_with(list_prefix)) return {url};
  const fs::path file = fs::path(as_folder_url(url.substr(list_prefix.size()))).parent_path();
  std::vector<std::string> urls;
  for (const auto& line : split(fs::exists(file) ? read_file(file) : "", '\n')) {
    if (const auto words = words_of(line); !words.empty()) urls.push_back(words.front());
  }
  return urls;
}

std::vector<AptSource> apt_sources() {
  if (!find_program("apt-get")) return {};
  std::vector<std::string> command = {"apt-get", "indextargets", "--format",
                                      "$(COMPONENT)\t$(REPO_URI)\t$(RELEASE)\t$(LABEL)"};
  std::string listing = run_process({command}).output;
  // With this, apt also lists the sources that it has never updated.
  command.emplace_back("--no-release-info");
  listing += run_process({command}).output;
  std::vector<AptSource> sources;
  for (const auto& line : split(listing, '\n')) {
    const auto fields = split(line, '\t');
    if (fields.size() < 3 || fields[0] != "main") continue;
    for (const auto& url : urls_of_source(fields[1])) {
      if (url.starts_with("http") || url.starts_with("file:"))
        sources.push_back({as_folder_url(url), fields[2], fields.size() > 3 ? fields[3] : ""});
    }
  }
  return sources;
}

bool is_debian_suite(const std::string& suite) {
  constexpr std::array aliases = {"oldstable", "stable", "testing", "unstable", "sid"};
  return std::ranges::count(aliases, suite) > 0 ||
         std::ranges::count(library_table().debian_releases, suite, &DebianRelease::name) > 0;
}

bool calls_itself_debian(const AptSource& source) {
  try {
    const auto release =
        fetch_text({.url = source.url + "dists/" + source.suite + "/InRelease", .guessed = true});
    return release && contains("\n" + *release, "\nLabel: Debian\n");
  } catch (const EnvironmentError& error) {
    spdlog::warn("{}", error.what());
    return false;
  }
}

// Other people's repositories use Debian's paths and suites too, but neither its label nor its "-updates".
std::vector<Address> debian_among(const std::vector<AptSource>& sources) {
  constexpr std::string_view updates = "-updates";
  std::vector<Address> mirrors;
  for (const auto& [url, suite, label] : sources) {
    const bool has_updates =
        suite.ends_with(updates) && is_debian_suite(suite.substr(0, suite.size() - updates.size()));
    if ((label == "Debian" || has_updates) && std::ranges::count(mirrors, url, &Address::url) == 0)
      mirrors.push_back({url});
  }
  std::set<std::string> asked;
  for (const auto& source : sources) {
    if (mirrors.empty() && is_debian_suite(source.suite) && asked.insert(source.url).second &&
        calls_itself_debian(source))
      mirrors.push_back({source.url});
  }
  return mirrors;
}

// The first URL on a line of the file that starts with the key.
std::optional<Address> default_in(const fs::path& file, std::string_view key) {
  if (!fs::is_regular_file(file)) return std::nullopt;
  for (const auto& line : split(read_file(file), '\n')) {
    if (!trim(line).starts_with(key)) continue;
    for (const auto& word : words_of(replace_all(line, "\"", " "))) {
      if (contains(word, "://")) return Address{.url = as_folder_url(word), .guessed = true};
    }
  }
  return std::nullopt;
}

DebianMirrors find_debian_mirrors() {
  DebianMirrors mirrors;
  for (const auto& url : words_of(environment_variable(apt_variable).value_or("")))
    mirrors.live.push_back({as_folder_url(url)});
  if (!mirrors.live.empty()) return mirrors;
  mirrors.live = debian_among(apt_sources());
  if (mirrors.live.empty()) {
    // Ubuntu and others know Debian's address only through these.
    auto mirror = default_in("/usr/share/python-apt/templates/Debian.info", "BaseURI:");
    if (!mirror)
      mirror = default_in(find_program("debootstrap").value_or("/usr/sbin/debootstrap"), "DEF_MIRROR=");
    if (mirror) mirrors.live.push_back(*mirror);
  }
  // debootstrap names the archive in its script for a release that went there long ago.
  const fs::path scripts = environment_variable("DEBOOTSTRAP_DIR").value_or("/usr/share/debootstrap");
  mirrors.archive = default_in(scripts / "scripts/squeeze", "default_mirror");
  return mirrors;
}

}  // namespace

DebianMirrors debian_mirrors() {
  DebianMirrors mirrors = find_debian_mirrors();
  if (mirrors.live.empty())
    throw plan::Unavailable("no Debian mirror is set up here; name one in {}", apt_variable);
  return mirrors;
}

std::optional<std::string> debian_mirror() {
  const auto live = find_debian_mirrors().live;
  return live.empty() ? std::nullopt : std::optional(live.front().url);
}

}  // namespace matrix::provision
