#include "core/gpu/link_mode.hpp"

#include <algorithm>

#include "core/gpu/nvidia_libraries.hpp"

namespace matrix::inline core {

std::vector<std::pair<std::string, LinkMode>> LinkProfile::modes() const {
  std::vector<std::pair<std::string, LinkMode>> all = {{"cudnn", cudnn}, {"cublas", cublas}};
  if (unused)
    std::erase_if(all, [&](const auto& each) { return std::ranges::count(*unused, each.first) > 0; });
  if (others) all.insert(all.end(), others->begin(), others->end());
  return all;
}

bool LinkProfile::has(const std::string& library) const {
  return std::ranges::any_of(modes(), [&](const auto& each) { return each.first == library; });
}

LinkMode LinkProfile::mode(const std::string& library) const {
  for (const auto& [name, its_mode] : modes()) {
    if (name == library) return its_mode;
  }
  return LinkMode::dynamic;
}

void LinkProfile::set_mode(const std::string& library, LinkMode new_mode) {
  if (library == "cudnn") {
    cudnn = new_mode;
  } else if (library == "cublas") {
    cublas = new_mode;
  } else {
    if (!others) others.emplace();
    (*others)[library] = new_mode;
  }
}

bool LinkProfile::all_dynamic() const {
  return std::ranges::all_of(modes(), [](const auto& each) { return each.second == LinkMode::dynamic; });
}

bool LinkProfile::relinks(const std::string& library) const {
  return relink && library == relinkable_library().name;
}

bool LinkProfile::takes_archives(const std::string& library) const {
  return mode(library) != LinkMode::dynamic || relinks(library);
}

bool is_toolkit_library(const std::string& name) {
  return library_of_drop(name).component == "cuda";
}

}  // namespace matrix::inline core
