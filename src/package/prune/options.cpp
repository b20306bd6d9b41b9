#include "package/prune/options.hpp"

#include <algorithm>

#include "core/text/spellings.hpp"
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
  for (const Arch gpu : options.gpus)
    gpus.push_back(as_typed(gpu.name()) + (gpu == options.ptx_from ? "+PTX" : ""));
  add_list("--gpu", gpus);
  std::vector<std::string> dropped;
  for (const int sm : options.dropped_cubins) dropped.push_back(Arch{sm}.name());
  for (const CodeKind kind : options.dropped_kinds) dropped.push_back(name_of(kind));
  add_list("--drop", dropped);
  for (const std::string& file : options.left_out) add_list("--leave-out", {file});
  for (const std::string& file : options.optional_files) add_list("--optional", {file});
  for (const std::string& name : options.kept) add_list("--keep", {name});
  if (options.only_loaded_cubins) words.emplace_back("--only-loaded-cubins");
  if (options.base_layers) add_list("--base-layers", {std::to_string(*options.base_layers)});
  if (options.layer_packing != image::Packing::gzip) add_list("--layers", {name_of(options.layer_packing)});
  if (options.strip_debug) words.emplace_back(options.strip_symbols ? "--strip" : "--strip-debug");
  if (options.compress) add_list("--compress", {"zstd"});
  if (options.modify_nvidia_libraries) words.emplace_back("--modify-nvidia-libraries");
  return words;
}

}  // namespace matrix::prune
