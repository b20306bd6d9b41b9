#include "package/prune/ownership.hpp"

#include <re2/re2.h>
#include <unistd.h>

#include "core/binary/kernel_groups.hpp"
#include "core/text/strings.hpp"
#include "package/loading/library_kinds.hpp"

namespace matrix::prune {
namespace {

std::map<std::string, std::string> nvidias_files_in(const fs::path& folder) {
  binary::FileTree records;
  const auto read = [&](const fs::path& file) {
    if (::access(file.c_str(), R_OK) != 0) return std::string();
    const auto content = std::make_shared<binary::FileContent>(binary::FileContent{.text = read_file(file)});
    records[file.lexically_relative(folder)] = {content};
    return content->text;
  };
  for (const fs::path& entry : list_folder(folder)) {
    if (entry.extension() == ".dist-info" && is_nvidias_licence(binary::licence_in(read(entry / "METADATA"))))
      read(entry / "RECORD");
  }
  for (const fs::path& entry : list_folder(folder / "conda-meta")) {
    if (entry.extension() == ".json") read(entry);
  }
  binary::InstalledPackages installed;
  binary::add_install_records(records, "", "", installed);
  std::map<std::string, std::string> files;
  for (const auto& [file, owner] : installed.owners) {
    if (is_nvidias_licence(installed.licences[owner])) files[file] = installed.licences[owner];
  }
  return files;
}

}  // namespace

bool is_nvidias_licence(const std::string& licence) {
  // An open licence may name NVIDIA too, as the holder of the copyright.
  static const RE2 terms(
      R"((?i)(nvidia|cudnn|cuda).*(proprietary|eula|end.user|licen[sc]e.agreement|\bsla\b|software.licen[sc]e))");
  return RE2::PartialMatch(licence, terms);
}

std::string proprietary_file(const std::string& name, const binary::HostCode& host,
                             const std::string& licence) {
  // Wheels hold libcudart.so.12 as libcudart-1a2b3c4d.so.12 or libcudart.1a2b3c4d.so.12, by SONAME too.
  const std::string own_name = host.soname.empty() ? fs::path(name).filename().string() : host.soname;
  std::string stem = plain_stem(own_name.substr(0, own_name.find('.')) + ".so");
  for (const NvidiaLibrary& library : library_table().libraries) {
    // NCCL's wheels have carried the toolkit's licence, but its source is open.
    if (host.part_of == library.title || library.has_shared(stem))
      return library.open_source ? "" : library.title;
  }
  if (package::is_driver_library(stem)) return "driver";
  if (package::is_nvidia_library(stem)) return stem;
  return is_nvidias_licence(licence)
             ? fmt::format("file, by its package's licence ({})", shortened(licence, 60))
             : "";
}

std::string proprietary_code_within(const binary::Inventory& file) {
  std::set<std::string> by_kernels;
  for (const KernelGroup& group : binary::kernel_groups(file)) by_kernels.insert(group.library.value_or(""));
  std::vector<std::string> linked;
  for (const NvidiaLibrary& library : library_table().libraries) {
    const auto code = file.host.vendors.find(library.title);
    const bool by_functions = code != file.host.vendors.end() && code->second.has_real_code();
    if (!library.open_source && (by_functions || by_kernels.contains(library.name)))
      linked.push_back(library.title);
  }
  return linked.empty() ? "" : listed(linked) + ", linked in";
}

std::string LicenceFinder::nvidias_licence_of(const fs::path& file) {
  const fs::path real = fs::canonical(file);
  for (fs::path folder = real; folder.has_relative_path();) {
    folder = folder.parent_path();
    if (!folders_.contains(folder)) folders_[folder] = nvidias_files_in(folder);
    const auto& files = folders_[folder];
    if (const auto found = files.find(real.lexically_relative(folder)); found != files.end())
      return found->second;
    if (std::error_code hidden;
        fs::exists(folder / "EULA.txt", hidden) && fs::exists(folder / "targets", hidden))
      return library_named("cuda").licence;
  }
  return "";
}

}  // namespace matrix::prune
