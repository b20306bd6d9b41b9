#include "ci/bundle/bundle_writer.hpp"

#include <link.h>

#include "core/binary/host/elf.hpp"
#include "core/formats/json.hpp"
#include "core/system/assets.hpp"
#include "core/system/files.hpp"
#include "core/system/hash.hpp"
#include "core/system/interrupt.hpp"
#include "core/system/mapped_file.hpp"
#include "core/system/parallel.hpp"
#include "core/system/progress.hpp"

namespace matrix::ci {
namespace {

void copy_to(const fs::path& file, const fs::path& target) {
  throw_if_interrupted();
  std::error_code error;
  fs::create_directories(target.parent_path(), error);
  if (!fs::copy_file(file, target, fs::copy_options::overwrite_existing, error))
    throw EnvironmentError("cannot copy {} to {}: {}", file.string(), target.string(), error.message());
}

// Through links, which is how the store and a build tree hold their files. Sorted.
std::vector<fs::path> names_below(const fs::path& folder) {
  std::vector<fs::path> names;
  if (folder.empty() || !fs::exists(folder)) return names;
  for (const auto& entry :
       fs::recursive_directory_iterator(folder, fs::directory_options::follow_directory_symlink)) {
    if (fs::is_regular_file(entry.path())) names.push_back(entry.path().lexically_relative(folder));
  }
  std::ranges::sort(names);
  return names;
}

// The libraries that this process loaded, except the C library, which must be the node's own.
std::vector<fs::path> own_libraries() {
  std::vector<fs::path> loaded;
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t /*size*/, void* list) {
        static_cast<std::vector<fs::path>*>(list)->emplace_back(object->dlpi_name);
        return 0;
      },
      &loaded);
  std::erase_if(loaded, [](const fs::path& file) {
    constexpr std::array glibc{"ld-linux", "libc.",      "libm.",    "libdl.", "libpthread.",
                               "librt.",   "libresolv.", "libutil.", "libnss_"};
    const std::string name = file.filename();
    return !file.is_absolute() || contains(file.string(), "/gconv/") ||
           std::ranges::any_of(glibc, [&](const char* start) { return name.starts_with(start); });
  });
  return loaded;
}

// conda-forge's SQLiteCpp asks for SQLite by its full path, which another machine lacks.
void ask_by_name(const fs::path& copy, const std::vector<fs::path>& libraries) {
  const MappedFile original(copy);
  std::string mended;
  for (const std::string_view needed : binary::ElfFile(original.bytes()).dynamic_strings(DT_NEEDED)) {
    for (const fs::path& library : libraries) {
      if (std::error_code absent; !needed.starts_with('/') || !fs::equivalent(needed, library, absent))
        continue;
      if (mended.empty()) mended = original.bytes();
      const std::string name = library.filename().string() + '\0';
      mended.replace(needed.data() - original.bytes().data(), name.size(), name);
    }
  }
  if (!mended.empty()) write_file(copy, mended);
}

// In the layout of scripts/pack; matrix looks for its libraries in ../lib/matrix.
void copy_program(const fs::path& folder) {
  copy_to("/proc/self/exe", folder / "bin/matrix");
  const std::vector<fs::path> libraries = own_libraries();
  for (const fs::path& library : libraries) {
    copy_to(library, folder / "lib/matrix" / library.filename());
    ask_by_name(folder / "lib/matrix" / library.filename(), libraries);
  }
  const fs::path assets = asset(".");
  for (const auto& name : names_below(assets)) copy_to(assets / name, folder / "share/matrix" / name);
}

}  // namespace

void check_bundle_folder(const fs::path& folder) {
  if (!fs::exists(folder)) return;
  if (fs::is_directory(folder) &&
      (fs::is_empty(folder) || (fs::exists(folder / manifest_name) && fs::exists(folder / "bin/matrix")))) {
    constexpr std::array own{
        manifest_name, bundled_suite_name, "files",       "bin",       "lib",      "share",
        "logs",        "results.json",     "report.html", "report.md", "junit.xml"};
    for (const auto& entry : list_folder(folder)) {
      if (std::ranges::count(own, entry.filename().string()) > 0) continue;
      throw InputError(
          "{} is not part of the bundle there, and replacing the bundle would lose it; move it, or name "
          "another folder",
          entry.string());
    }
    return;
  }
  throw InputError("{} exists and is not a bundle; name a new folder", folder.string());
}

BundleWriter::BundleWriter(const pipeline::Build& build, const Suite& suite) : build_(build), suite_(suite) {
  for (const CellResult& result : build.results.cells) {
    const auto found = build.built.find(result.id);
    if (found == build.built.end()) continue;
    const BuiltCell& cell = found->second;
    BundledCell& bundled = manifest_.cells.emplace_back(BundledCell{.id = cell.id,
                                                                    .cuda_version = cell.cuda_version,
                                                                    .cudnn_version = cell.cudnn_version,
                                                                    .link = cell.link,
                                                                    .dropped = cell.dropped,
                                                                    .benchmark = cell.benchmark,
                                                                    .program = cell.program});
    for (const auto& file : cell.shipped) bundled.shipped.push_back(file.name);
    bundled.libraries = entries_below(cell.library_folder);
    bundled.tools = entries_below(cell.tools_folder);
    bundled.python = entries_below(cell.python_folder);
  }
  store_each_content_once();
}

std::vector<BundleEntry> BundleWriter::entries_below(const fs::path& folder) {
  std::vector<BundleEntry> entries;
  for (const auto& name : names_below(folder)) {
    const fs::path source = fs::canonical(folder / name);
    const auto [place, is_new] = source_places_.try_emplace(source, sources_.size());
    if (is_new) sources_.push_back(source);
    const bool executable = (fs::status(source).permissions() & fs::perms::owner_exec) != fs::perms::none;
    const bool is_library = name.extension() == ".so" || contains(name.filename().string(), ".so.");
    entries.push_back({name, place->second, fs::is_symlink(folder / name), executable && !is_library});
  }
  return entries;
}

void BundleWriter::store_each_content_once() {
  std::vector<std::string> hashes(sources_.size());
  Progress progress("reading the cells' files", sources_.size(), Progress::Unit::items);
  parallel_for(sources_.size(), [&](size_t i) {
    hashes[i] = sha256_of_file(sources_[i]);
    progress.advance();
  });
  const std::vector<fs::path> all = std::exchange(sources_, {});
  std::map<std::string, size_t> places;
  for (auto& cell : manifest_.cells) {
    for (auto* entries : {&cell.libraries, &cell.tools, &cell.python}) {
      for (BundleEntry& entry : *entries) {
        const std::string& hash = hashes[entry.file];
        const auto [place, is_new] = places.try_emplace(hash, sources_.size());
        if (is_new) {
          sources_.push_back(all[entry.file]);
          manifest_.files.push_back({fs::path("files") / hash.substr(0, 16) / fs::path(entry.name).filename(),
                                     fs::file_size(sources_.back()), hash});
        }
        entry.file = place->second;
      }
    }
  }
}

std::string BundleWriter::fingerprint() const {
  std::string baselines;
  for (const auto& cell : build_.results.cells) baselines += cell.id + " " + cell.baseline + "\n";
  return sha256(json_text(as_json(manifest_), -1) + baselines + suite_yaml(suite_));
}

uint64_t BundleWriter::stored_bytes() const {
  uint64_t bytes = 0;
  for (const auto& file : manifest_.files) bytes += file.bytes;
  return bytes;
}

uint64_t BundleWriter::cell_bytes() const {
  uint64_t bytes = 0;
  for (const auto& cell : manifest_.cells) {
    for (const auto* entries : {&cell.libraries, &cell.tools, &cell.python}) {
      for (const BundleEntry& entry : *entries) bytes += manifest_.files[entry.file].bytes;
    }
  }
  return bytes;
}

void BundleWriter::write(const fs::path& folder) const {
  check_bundle_folder(folder);
  fs::path target = fs::weakly_canonical(fs::absolute(folder));
  if (!target.has_filename()) target = target.parent_path();
  fs::create_directories(target.parent_path());
  const TemporaryFolder beside(target.parent_path());
  const fs::path fresh = beside / "new";
  Progress progress("writing the bundle", stored_bytes(), Progress::Unit::bytes);
  for (uint64_t i = 0, done = 0; i < sources_.size(); ++i) {
    copy_to(sources_[i], fresh / manifest_.files[i].path);
    progress.set(done += manifest_.files[i].bytes);
  }
  copy_program(fresh);
  if (!suite_.cases.empty()) write_file(fresh / bundled_suite_name, suite_yaml(suite_));
  pipeline::write_outputs(build_, fresh);
  write_json(fresh / manifest_name, as_json(manifest_), -1);
  if (fs::exists(target)) fs::rename(target, beside / "old");
  fs::rename(fresh, target);
}

}  // namespace matrix::ci
