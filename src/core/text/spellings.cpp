#include "core/text/spellings.hpp"

#include <map>

namespace matrix::inline core {
namespace {

std::map<std::string, std::string>& typed_spellings() {
  static std::map<std::string, std::string> spellings;
  return spellings;
}

}  // namespace

void remember_spelling(const std::string& usual, const std::string& typed) {
  typed_spellings().emplace(usual, typed);
}

std::string as_typed(const std::string& usual) {
  const auto found = typed_spellings().find(usual);
  return found != typed_spellings().end() ? found->second : usual;
}

}  // namespace matrix::inline core
