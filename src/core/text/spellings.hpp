// How the user spelled a GPU or a size, so that messages and suggested commands give it back unchanged.
#pragma once

#include <string>

namespace matrix::inline core {

// The first spelling of a value stays. Call it before any thread starts.
void remember_spelling(const std::string& usual, const std::string& typed);
// `usual` itself, if the user typed no other spelling of it.
std::string as_typed(const std::string& usual);

}  // namespace matrix::inline core
