#pragma once

#include <string>

namespace matrix::inline core {

// As without_credentials(), and also hides the values of the environment variables whose names say that they
// are secret, such as HF_TOKEN.
std::string without_secrets(const std::string& text);

}  // namespace matrix::inline core
