#include "package/prune/options.hpp"

#include <algorithm>

#include "core/text/strings.hpp"
#include "package/limits/package_limits.hpp"

namespace matrix::prune {

void Options::add_gpu(const std::string& typed) {
  const Arch gpu{parse_arch(typed).sm};
  package::add_gpu(gpu, gpus);
  if (asks_for_ptx(typed)) ptx_from = std::min(gpu, ptx_from.value_or(gpu));
}

std::vector<std::string> flags_of(const Options& options) {
  std::vector<std::string> words;
  const auto add_list = [&](const char* flag, const std::vector<std::string>& values) {
    if (!values.empty()) words.insert(words.end(), {flag, joined(values, ",")});
  };
  std::vector<std::string> gpus;
  for (const Arch gpu : options.gpus) gpus.push_back(gpu.name() + (gpu == options.ptx_from ? "+PTX" : ""));
  add_list("--gpu", gpus);
  std::vector<std::string> dropped;
  for (const int sm : options.dropped_cubins) dropped.push_back(Arch{sm}.name());
  for (const CodeKind kind : options.dropped_kinds) dropped.push_back(name_of(kind));
  add_list("--drop", dropped);
  for (const std::string& file : options.left_out) add_list("--leave-out", {file});
  for (const std::string& file : options.optional_files) add_list("--optional", {file});
  if (options.strip_debug) words.emplace_back(options.strip_symbols ? "--strip" : "--strip-debug");
  if (options.compress) add_list("--compress", {"zstd"});
  if (options.modify_nvidia_libraries) words.emplace_back("--modify-nvidia-libraries");
  return words;
}

bool fits_file(const std::vector<std::string>& wildcards, const std::string& name) {
  return std::ranges::any_of(wildcards, [&](const std::string& wildcard) {
    return wildcard == name || matches_glob(wildcard, name) ||
           matches_glob(wildcard, name.substr(name.rfind('/') + 1));
  });
}

}  // namespace matrix::prune
