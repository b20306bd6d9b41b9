#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace matrix::inline core {

enum class LinkMode { dynamic, plain_static, whole_archive, minimal };
constexpr auto enum_names(LinkMode /*unused*/) {
  return std::array{"dynamic", "static", "whole-archive", "minimal"};
}

// One value of the `link` axis: the libraries that a cell has, each with its mode.
struct LinkProfile {
  // Every cell has these two, and stored results have them as keys. Code goes through mode() and modes().
  LinkMode cudnn = LinkMode::dynamic;
  LinkMode cublas = LinkMode::dynamic;
  // The GPUs ("sm_86") that the archives are cut down to; empty keeps every architecture.
  std::vector<std::string> archs;
  // What does not ship, as name_for_drop() calls it: "heuristic", "cnn_train", "nvrtc".
  std::vector<std::string> drop;
  // The relinkable library that ships is not the vendor's, but made anew from archives that are cut down to
  // `archs`.
  bool relink = false;
  // The libraries that the matrix asks for beside those two, dynamic ones too.
  std::optional<std::map<std::string, LinkMode>> others;
  // Of those two, the ones that a project does without. They are neither fetched nor linked.
  std::optional<std::vector<std::string>> unused;
  // The CUDA runtime is static unless this is set.
  std::optional<bool> shared_runtime;

  std::vector<std::pair<std::string, LinkMode>> modes() const;
  bool has(const std::string& library) const;
  // Dynamic for a library that it does not have.
  LinkMode mode(const std::string& library) const;
  void set_mode(const std::string& library, LinkMode new_mode);
  bool all_dynamic() const;
  bool relinks(const std::string& library) const;
  bool takes_archives(const std::string& library) const;
  bool operator==(const LinkProfile&) const = default;
};

// Whether this name in `drop` is of the CUDA toolkit, and not a sub-library's.
bool is_toolkit_library(const std::string& name);

}  // namespace matrix::inline core
