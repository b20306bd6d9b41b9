#include "core/system/files.hpp"
#include "core/system/process.hpp"
#include "matrix/plan/source_spec.hpp"
#include "matrix/provision/registries/mirrors.hpp"

namespace matrix::provision {
namespace {

struct Pip {
  std::vector<std::string> command;
  // By "section.key", as `pip config list` has them.
  std::map<std::string, std::string> settings;

  // pip's variable wins, then the section of a command that fetches, then the global one.
  std::string setting(const std::string& key, const char* variable) const {
    if (const auto value = environment_variable(variable)) return *value;
    for (const char* section : {"download.", "install.", "global."}) {
      const auto found = settings.find(section + key);
      if (found != settings.end() && !found->second.empty()) return found->second;
    }
    return "";
  }

  bool uses_no_index() const {
    constexpr std::array yes = {"1", "true", "yes", "on", "y", "t"};
    return std::ranges::count(yes, lower(setting("no-index", "PIP_NO_INDEX"))) > 0;
  }
};

// The text that Python's repr() stands for, with a space for each line break or tab.
std::string unquoted(std::string_view repr) {
  std::string text;
  for (size_t i = 1; i + 1 < repr.size(); ++i) {
    const bool escaped = repr[i] == '\\';
    if (escaped) ++i;
    text += escaped && (repr[i] == 'n' || repr[i] == 't') ? ' ' : repr[i];
  }
  return text;
}

// Only `config list` has every file's settings, and their passwords. A distribution's Python may have no pip.
Pip find_pip() {
  for (const char* client : {"python3 -m pip", "pip3", "pip"}) {
    Pip pip{words_of(client)};
    if (!find_program(pip.command.front())) continue;
    const auto listing = run_process({words_of(std::string(client) + " config list")});
    // Without its settings, pip's built-in index would be asked in the place of the company's.
    constexpr int unreadable_settings = 2;
    if (listing.status == unreadable_settings) {
      throw EnvironmentError("'{} config list' {}: {}", client, listing.ending(),
                             without_credentials(last_lines(listing.output + listing.errors, 3)));
    }
    if (!listing.ok()) continue;
    for (const auto& line : split(listing.output, '\n')) {
      if (const size_t equals = line.find('='); equals != std::string::npos)
        pip.settings[line.substr(0, equals)] = unquoted(line.substr(equals + 1));
    }
    return pip;
  }
  return {};
}

// pip tells its built-in index only in its help, which it wraps to the terminal's width.
std::string built_in_index(std::vector<std::string> command) {
  if (command.empty()) return "";
  command.insert(command.end(), {"download", "--help"});
  const std::string help = run_process({command, {{"COLUMNS", "10000"}}}).output;
  const size_t start = help.find("http", help.find("--index-url <"));
  return start == std::string::npos ? "" : help.substr(start, help.find_first_of(") \n", start) - start);
}

}  // namespace

void add_pip_settings(Command& uv) {
  static const Pip pip = find_pip();
  if (pip.uses_no_index()) uv.arguments.emplace_back("--no-index");
  // pip passes over a folder that is not there, and uv would fail.
  auto links = words_of(pip.setting("find-links", "PIP_FIND_LINKS"));
  std::erase_if(links, [](const std::string& link) { return !contains(link, "://") && !fs::exists(link); });
  const std::map<std::string, std::string> settings = {
      {"UV_INDEX_URL",
       environment_variable("UV_DEFAULT_INDEX") ? "" : pip.setting("index-url", "PIP_INDEX_URL")},
      {"UV_EXTRA_INDEX_URL", pip.setting("extra-index-url", "PIP_EXTRA_INDEX_URL")},
      {"UV_FIND_LINKS", joined(links, ",")},
      {"SSL_CERT_FILE", pip.setting("cert", "PIP_CERT")}};
  for (const auto& [name, value] : settings) {
    if (!value.empty() && !environment_variable(name)) uv.environment[name] = value;
  }
}

std::vector<Address> pip_indexes() {
  const Pip pip = find_pip();
  if (pip.uses_no_index()) throw plan::Unavailable("pip is set to use no index");
  std::string index = pip.setting("index-url", "PIP_INDEX_URL");
  if (index.empty()) index = built_in_index(pip.command);
  if (index.empty()) throw plan::Unavailable("pip is not installed; name a package index in PIP_INDEX_URL");
  auto urls = words_of(pip.setting("extra-index-url", "PIP_EXTRA_INDEX_URL"));
  urls.insert(urls.begin(), index);
  const std::string cert = pip.setting("cert", "PIP_CERT");
  std::vector<Address> indexes;
  for (const auto& url : urls) {
    indexes.push_back({as_folder_url(url.starts_with('/') ? "file://" + url : url),
                       cert.empty() ? fs::path() : user_path(cert, fs::current_path())});
  }
  return indexes;
}

}  // namespace matrix::provision
