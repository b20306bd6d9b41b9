// Downloads. Proxies come from the usual variables, and credentials from the URL or ~/.netrc.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/system/error.hpp"

namespace matrix::provision {

// It may hold credentials, so it is never stored, and is shown only through without_credentials().
struct Address {
  std::string url;
  // The certificates that the registry's own client is set to trust; empty for the machine's.
  std::filesystem::path certificates;
  // The user did not name it, and this network may not reach it. It is tried once, and briefly.
  bool guessed = false;

  Address below(const std::string& path) const { return {url + path, certificates, guessed}; }
  // As a browser follows a link on this page. As pip does, it keeps the credentials for the same server.
  Address follow(const std::string& link) const;
};

// The server answered 401, 403 or 407, which does not tell whether the file exists.
class Refused : public EnvironmentError {
 public:
  using EnvironmentError::EnvironmentError;
};

// Continues from whatever the file already holds. Retries, with back-off, what may pass: a cut connection, a
// time-out, 429 and 5xx. `bytes` is for the progress bar; 0 if not known.
void download(const Address& address, const std::filesystem::path& file, uint64_t bytes = 0);

// For an index, which may not exist: false on 404 and 410.
bool download_if_present(const Address& address, const std::filesystem::path& file);

// The content of a downloaded index, unpacked if it is compressed. `url` names it in errors.
std::string unpacked_text(const std::filesystem::path& file, const std::string& url);

// Both of those in one.
std::optional<std::string> fetch_text(const Address& address);

// The last part of the path, decoded.
std::string file_name_in_url(const std::string& url);

// Ends in one slash. An `@` in the user's name or password, which pip and conda accept, is escaped.
std::string as_folder_url(std::string_view url);

// The items of a setting that lists several addresses: what lies between spaces, tabs and line breaks.
std::vector<std::string> words_of(std::string text);

}  // namespace matrix::provision
