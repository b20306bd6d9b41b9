// conda's clients print no token and no password. So a client is asked which files it reads, and the address
// is taken from those.
#include <re2/re2.h>

#include "core/formats/json.hpp"
#include "core/system/files.hpp"
#include "core/system/process.hpp"
#include "matrix/plan/source_spec.hpp"
#include "matrix/provision/registries/mirrors.hpp"

namespace matrix::provision {
namespace {

constexpr const char* conda_variable = "MATRIX_CONDA_CHANNEL";
constexpr const char* channel_name = "conda-forge";

// As the clients do, so that a file need not hold the token itself.
std::string with_variables(const std::string& text) {
  static const RE2 variable(R"((?s)(.*?)(\$\{(\w+)\}|\$(\w+)))");
  std::string expanded;
  re2::StringPiece rest = text;
  for (std::string before, whole, braced, bare;
       RE2::Consume(&rest, variable, &before, &whole, &braced, &bare);)
    expanded += before + environment_variable(braced + bare).value_or(whole);
  return expanded + std::string(rest);
}

class CondaSettings {
 public:
  explicit CondaSettings(const Json& info) {
    // mamba lists first the file that wins, and conda last.
    auto names = from_json<std::vector<std::string>>(info.value("config_files", Json::array()));
    std::ranges::reverse(names);
    if (const Json mambas = info.value("populated config files", Json()); mambas.is_array())
      names = from_json<std::vector<std::string>>(mambas);
    for (const auto& name : names) {
      if (fs::is_regular_file(name)) files_.push_back(read_yaml(name));
    }
  }

  // Those of every file, the winner's first. With `entry`, the key is a mapping by channel.
  std::vector<std::string> values(const char* key, const char* entry = nullptr) const {
    std::vector<std::string> found;
    for (const YamlNode& file : files_) {
      auto node = file.find(key);
      if (node && entry != nullptr) node = node->find(entry);
      if (node) std::ranges::transform(node->texts(), std::back_inserter(found), with_variables);
    }
    return found;
  }

  // Empty if it is not set. `variable` lacks the client's prefix.
  std::string value(const char* key, const std::string& variable) const {
    for (const char* prefix : {"MAMBA_", "CONDA_"}) {
      if (const auto set = environment_variable(prefix + variable)) return *set;
    }
    const auto found = values(key);
    return found.empty() ? "" : found.front();
  }

 private:
  std::vector<YamlNode> files_;
};

std::vector<std::string> only_urls(std::vector<std::string> names) {
  std::erase_if(names, [](const std::string& name) { return !contains(name, "://"); });
  return names;
}

// Empty where the settings leave the channel at the client's own default.
std::vector<std::string> configured_mirrors(const CondaSettings& settings) {
  if (auto urls = only_urls(settings.values("mirrored_channels", channel_name)); !urls.empty()) return urls;
  auto listed = split(environment_variable("CONDA_CHANNELS").value_or(""), ',');
  std::ranges::move(settings.values("channels"), std::back_inserter(listed));
  for (const auto& url : only_urls(listed)) {
    if (contains(split(url, '/').back(), channel_name)) return {url};
  }
  auto hosts = settings.values("custom_channels", channel_name);
  hosts.push_back(settings.value("channel_alias", "CHANNEL_ALIAS"));
  if (hosts.front().empty()) return {};
  return {as_folder_url(hosts.front()) + channel_name};
}

CondaForge channels_in(const Json& info) {
  const CondaSettings settings(info);
  auto urls = only_urls(settings.values("custom_multichannels", channel_name));
  CondaForge found{.are_mirrors = urls.empty()};
  if (urls.empty()) urls = configured_mirrors(settings);
  for (const auto& url : from_json<std::vector<std::string>>(info.value("channels", Json::array()))) {
    if (urls.empty() && url.ends_with(std::string(channel_name) + "/noarch"))
      urls.push_back(url.substr(0, url.rfind('/')));
  }
  // It is a switch, or the path of a company's certificates.
  const fs::path verify = user_path(settings.value("ssl_verify", "SSL_VERIFY"), fs::current_path());
  for (const auto& url : urls)
    found.channels.push_back({as_folder_url(url), fs::is_regular_file(verify) ? verify : fs::path()});
  return found;
}

}  // namespace

CondaForge conda_forge() {
  if (const auto channel = environment_variable(conda_variable)) return {{{as_folder_url(*channel)}}};
  for (const char* client : {"micromamba", "mamba", "conda"}) {
    if (!find_program(client)) continue;
    const auto said = run_process({{client, "info", "--json"}, {{"CONDA_CHANNELS", channel_name}}});
    const Json info = json_or_null(said.output);
    if (!info.is_object()) continue;
    if (CondaForge found = channels_in(info); !found.channels.empty()) return found;
  }
  throw plan::Unavailable("no conda client is on the PATH; install one, or name conda-forge's URL in {}",
                          conda_variable);
}

}  // namespace matrix::provision
