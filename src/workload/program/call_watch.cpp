#include "workload/program/call_watch.hpp"

#include "core/system/assets.hpp"
#include "core/text/strings.hpp"
#include "workload/program/trace.hpp"
#include "workload/tracer/library_exports.hpp"

namespace matrix::workload {

CallWatch::CallWatch(Command& command, const std::set<uint64_t>& sizes) {
  const std::vector<uint64_t> list(sizes.begin(), sizes.end());
  write_file(folder_ / "calls" / tracer::watched_sizes_file,
             {reinterpret_cast<const char*>(list.data()), list.size() * sizeof(uint64_t)});
  command.environment[tracer::watch_variable] = folder_ / "calls";
  const fs::path auditor = folder_ / "call_audit.so";
  fs::copy_file(asset("tracer") / auditor.filename(), auditor);
  command.environment["LD_AUDIT"] = joined({value_for(command, "LD_AUDIT"), auditor}, ":");
}

void CallWatch::open_to_all() const {
  for (const fs::path& file : list_files_below(folder())) fs::permissions(file, static_cast<fs::perms>(0755));
  fs::permissions(folder(), static_cast<fs::perms>(0755));
  fs::permissions(folder_ / "calls", fs::perms::all);
}

void CallWatch::empty_caches(Command& command) const {
  for (const char* variable : {"CUPY_CACHE_DIR", "NUMBA_CACHE_DIR", "PYTORCH_KERNEL_CACHE_PATH",
                               "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "WARP_CACHE_PATH"}) {
    if (!value_for(command, variable).empty()) continue;
    fs::create_directory(folder_ / variable);
    command.environment[variable] = folder_ / variable;
  }
}

std::set<fs::path> CallWatch::never_called() const {
  std::set<fs::path> libraries;
  for (const fs::path& file : list_folder(folder_ / "calls")) {
    if (file.filename() == tracer::watched_sizes_file) continue;
    if (const std::string text = read_file(file); text.starts_with('\0')) libraries.insert(text.substr(1));
  }
  return libraries;
}

}  // namespace matrix::workload
