// Losses that a packager has accepted. One rule a line: an optional SM, then a pattern for the kernel's
// mangled or demangled name, or for its family.
//
//   sm_35 *                      # Kepler is gone for good
//   family: rnn*
//   sm_7? *turing_h1688gemm*
#pragma once

#include <string>
#include <vector>

namespace matrix::package {

struct AllowRule {
  // "file:line: text", for messages.
  std::string origin;
  // Each is a pattern, in which `*` stands for any text and `?` for one character.
  std::string sm = "*";
  std::string name = "*";
  std::string family = "*";

  bool covers(const std::string& form, const std::string& symbol, const std::string& demangled,
              const std::string& kernel_family) const;
};

// `typed` is as read_text() gives it. Errors name the file and the line.
std::vector<AllowRule> parse_allow_list(const std::string& typed, const std::string& file_name);

}  // namespace matrix::package
