#include "core/system/secrets.hpp"

#include <re2/re2.h>
#include <unistd.h>

#include "core/text/strings.hpp"

namespace matrix::inline core {

std::string without_secrets(const std::string& text) {
  // A shorter value is a switch, and could match any word.
  static const RE2 secret(R"((?is)(?:\w*_)?(?:token|secret|password|passwd|key)s?(?:_\w*)?=(.{8,}))");
  std::string hidden = without_credentials(text);
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (std::string value; RE2::FullMatch(*variable, secret, &value))
      hidden = replace_all(hidden, value, "***");
  }
  return hidden;
}

}  // namespace matrix::inline core
