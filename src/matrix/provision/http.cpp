#include "matrix/provision/http.hpp"

#include <curl/curl.h>
#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include "core/formats/package_reader.hpp"
#include "core/system/assets.hpp"
#include "core/system/error.hpp"
#include "core/system/files.hpp"
#include "core/system/interrupt.hpp"
#include "core/system/progress.hpp"
#include "core/text/strings.hpp"

namespace matrix::provision {
namespace {

constexpr int max_attempts = 5;
constexpr size_t max_index_bytes = 2'000'000'000;
constexpr double longest_wait_seconds = 120;

struct Attempt {
  CURLcode code = CURLE_OK;
  long status = 0;
  curl_off_t retry_after_seconds = 0;
  std::string cause;

  bool absent() const { return status == 404 || status == 410 || code == CURLE_FILE_COULDNT_READ_FILE; }
  bool refused() const { return status == 401 || status == 403 || status == 407; }
  bool cannot_resume() const { return code == CURLE_RANGE_ERROR || status == 416; }
  bool may_pass() const {
    constexpr std::array passing = {CURLE_COULDNT_CONNECT, CURLE_PARTIAL_FILE, CURLE_OPERATION_TIMEDOUT,
                                    CURLE_GOT_NOTHING,     CURLE_SEND_ERROR,   CURLE_RECV_ERROR,
                                    CURLE_HTTP2,           CURLE_HTTP2_STREAM, CURLE_SSL_CONNECT_ERROR};
    return status == 408 || status == 429 || status >= 500 || std::ranges::count(passing, code) > 0;
  }
};

struct Receiver {
  FileDescriptor file;
  uint64_t bytes;
  Progress* progress;
  std::exception_ptr error;

  static size_t receive(const char* data, size_t /*one*/, size_t size, void* self) {
    auto& receiver = *static_cast<Receiver*>(self);
    try {
      receiver.file.write_all({data, size});
      receiver.bytes += size;
      if (receiver.progress != nullptr) receiver.progress->set(receiver.bytes);
      return size;
    } catch (...) {
      receiver.error = std::current_exception();
      return 0;
    }
  }
};

// The library's built-in path is that of the machine that built it.
std::optional<std::string> certificate_bundle() {
  for (const char* name : {"CURL_CA_BUNDLE", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"}) {
    if (auto file = environment_variable(name)) return file;
  }
  for (const char* file : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (fs::exists(file)) return file;
  }
  return std::nullopt;
}

Attempt attempt_download(const Address& address, const fs::path& file, Progress* progress) {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle(curl_easy_init(), curl_easy_cleanup);
  if (started != CURLE_OK || !handle) throw EnvironmentError("libcurl cannot start");
  Receiver receiver{{file, O_WRONLY | O_CREAT | O_APPEND}, fs::file_size(file), progress};
  std::array<char, CURL_ERROR_SIZE> cause{};
  const auto set = [&](CURLoption option, auto value) { curl_easy_setopt(handle.get(), option, value); };
  set(CURLOPT_URL, address.url.c_str());
  set(CURLOPT_USERAGENT, ("matrix/" + matrix_version()).c_str());
  set(CURLOPT_PROTOCOLS_STR, "http,https,ftp,file");
  set(CURLOPT_NETRC, static_cast<long>(CURL_NETRC_OPTIONAL));
  for (const auto option : {CURLOPT_FOLLOWLOCATION, CURLOPT_FAILONERROR, CURLOPT_NOSIGNAL}) set(option, 1L);
  set(CURLOPT_CONNECTTIMEOUT, address.guessed ? 10L : 30L);
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(CURLOPT_LOW_SPEED_TIME, 180L);
  set(CURLOPT_BUFFERSIZE, 1L << 19);
  set(CURLOPT_RESUME_FROM_LARGE, static_cast<curl_off_t>(receiver.bytes));
  set(CURLOPT_WRITEFUNCTION, &Receiver::receive);
  set(CURLOPT_WRITEDATA, &receiver);
  set(CURLOPT_NOPROGRESS, 0L);
  set(
      CURLOPT_XFERINFOFUNCTION,
      +[](void*, curl_off_t, curl_off_t, curl_off_t, curl_off_t) { return interrupt_requested() ? 1 : 0; });
  set(CURLOPT_ERRORBUFFER, cause.data());
  if (!address.certificates.empty()) {
    set(fs::is_directory(address.certificates) ? CURLOPT_CAPATH : CURLOPT_CAINFO,
        address.certificates.c_str());
  } else if (const auto bundle = certificate_bundle()) {
    set(CURLOPT_CAINFO, bundle->c_str());
  }

  Attempt attempt{curl_easy_perform(handle.get())};
  throw_if_interrupted();
  if (receiver.error) std::rethrow_exception(receiver.error);
  curl_easy_getinfo(handle.get(), CURLINFO_RESPONSE_CODE, &attempt.status);
  curl_easy_getinfo(handle.get(), CURLINFO_RETRY_AFTER, &attempt.retry_after_seconds);
  attempt.cause = attempt.status >= 400 ? fmt::format("the server answered {}", attempt.status)
                  : cause[0] != 0       ? cause.data()
                                        : curl_easy_strerror(attempt.code);
  return attempt;
}

Attempt download_with_retries(const Address& address, const fs::path& file, Progress* progress) {
  fs::create_directories(file.parent_path());
  uint64_t furthest = 0;
  for (int failures = 0;;) {
    Attempt attempt = attempt_download(address, file, progress);
    if (attempt.code == CURLE_OK) return attempt;
    const uint64_t bytes = fs::file_size(file);
    if (attempt.cannot_resume() && bytes > 0) {
      fs::resize_file(file, 0);
      continue;
    }
    // A link that keeps breaking is worth staying on for as long as it gets further.
    failures = bytes > furthest ? 1 : failures + 1;
    furthest = std::max(furthest, bytes);
    const bool out_of_reach = address.guessed && attempt.status == 0 && furthest == 0;
    if (!attempt.may_pass() || out_of_reach || failures == max_attempts) return attempt;
    const double seconds = std::clamp(static_cast<double>(attempt.retry_after_seconds),
                                      0.125 * (1 << failures), longest_wait_seconds);
    spdlog::warn("{}: {}; trying again in {} s", without_credentials(address.url), attempt.cause, seconds);
    sleep_unless_interrupted(seconds);
  }
}

[[noreturn]] void fail(const std::string& url, const Attempt& attempt) {
  const std::string message = without_credentials(fmt::format("cannot download {} ({})", url, attempt.cause));
  if (attempt.refused()) throw Refused("{}; check the credentials in its address or in ~/.netrc", message);
  throw EnvironmentError("{}", message);
}

std::string url_part(const std::vector<std::string>& links, CURLUPart part, unsigned flags) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> url(curl_url(), curl_url_cleanup);
  for (const auto& link : links) {
    if (curl_url_set(url.get(), CURLUPART_URL, link.c_str(), CURLU_ALLOW_SPACE) != CURLUE_OK)
      throw InputError("'{}' is not a URL", without_credentials(link));
  }
  char* text = nullptr;
  curl_url_get(url.get(), part, &text, flags);
  const std::unique_ptr<char, decltype(&curl_free)> owner(text, curl_free);
  return text != nullptr ? text : "";
}

}  // namespace

Address Address::follow(const std::string& link) const {
  const std::string target = url_part({url, link}, CURLUPART_URL, 0);
  const auto same = [&](CURLUPart part) {
    return url_part({url}, part, CURLU_DEFAULT_PORT) == url_part({target}, part, CURLU_DEFAULT_PORT);
  };
  if (url_part({url}, CURLUPART_USER, 0).empty() || !url_part({target}, CURLUPART_USER, 0).empty() ||
      !same(CURLUPART_SCHEME) || !same(CURLUPART_HOST) || !same(CURLUPART_PORT))
    return {target, certificates};
  const auto path_start = [](const std::string& text) { return text.find('/', text.find("://") + 3); };
  return {url.substr(0, path_start(url)) + target.substr(path_start(target)), certificates};
}

void download(const Address& address, const fs::path& file, uint64_t bytes) {
  Progress progress("downloading " + file.filename().string(), bytes, Progress::Unit::bytes);
  const Attempt attempt = download_with_retries(address, file, &progress);
  if (attempt.code != CURLE_OK) fail(address.url, attempt);
}

bool download_if_present(const Address& address, const fs::path& file) {
  const Attempt attempt = download_with_retries(address, file, nullptr);
  if (attempt.code != CURLE_OK && !attempt.absent()) fail(address.url, attempt);
  return attempt.code == CURLE_OK;
}

std::string unpacked_text(const fs::path& file, const std::string& url) {
  std::string text;
  if (fs::is_empty(file)) return text;
  const auto add = [&](std::string_view block) {
    if (text.size() > max_index_bytes)
      throw EnvironmentError("{} unpacks to more than the limit of 2 GB", without_credentials(url));
    text += block;
  };
  try {
    for_each_decompressed_block(file, add);
  } catch (const InputError& error) {
    throw EnvironmentError("{}", replace_all(error.what(), file.string(), without_credentials(url)));
  }
  return text;
}

std::optional<std::string> fetch_text(const Address& address) {
  const TemporaryFolder folder;
  if (!download_if_present(address, folder / "index")) return std::nullopt;
  return unpacked_text(folder / "index", address.url);
}

std::string file_name_in_url(const std::string& url) {
  return fs::path(url_part({url}, CURLUPART_PATH, CURLU_URLDECODE)).filename();
}

std::string as_folder_url(std::string_view url) {
  url = trim(url);
  while (url.ends_with('/')) url.remove_suffix(1);
  const size_t host = url.substr(0, url.find('/', url.find("://") + 3)).rfind('@');
  if (host == std::string_view::npos) return std::string(url) + "/";
  return replace_all(url.substr(0, host), "@", "%40") + std::string(url.substr(host)) + "/";
}

std::vector<std::string> words_of(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return std::isspace(c) != 0; }, ' ');
  return split(text, ' ');
}

}  // namespace matrix::provision
