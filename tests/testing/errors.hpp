#pragma once

#include <functional>
#include <string>

#include <gmock/gmock.h>

#include "core/system/error.hpp"

namespace matrix::testing {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::StartsWith;

// The message of the error that `action` must throw.
template <typename Expected = InputError>
std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Expected& error) {
    return error.what();
  }
  ADD_FAILURE() << "no error was thrown";
  return "";
}

}  // namespace matrix::testing
