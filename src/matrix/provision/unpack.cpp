#include "matrix/provision/unpack.hpp"

#include <fcntl.h>
#include <spdlog/spdlog.h>

#include "core/formats/package_reader.hpp"
#include "core/system/hash.hpp"
#include "core/system/progress.hpp"
#include "matrix/provision/engine.hpp"
#include "matrix/provision/http.hpp"

namespace matrix::provision {
namespace {

constexpr const char* checksum_file = "sha256";

Recipe recipe_of(const Offer& offer, const OfferedFile& package, const std::string& content) {
  Recipe recipe{
      "packages",
      package.name + (package.version.empty() ? "" : "-" + package.version),
      {{"content", content}, {"component", name_of(offer.component)}, {"layout", library_table().layout}}};
  if (package.library) recipe.inputs["libraries"] = *package.library;
  return recipe;
}

std::string content_of_download(const OfferedFile& package) {
  return package.sha256.empty() ? sha256(package.location) : package.sha256;
}

std::string content_of_file(Store& store, const fs::path& file) {
  return store.remember({"checksums", "file", {{"file", change_stamp(file)}}},
                        [&] { return sha256_of_file(file); });
}

// Links are never made, and names come from place_of(), so no entry can reach outside the folder.
void unpack(plan::Component component, const fs::path& archive, const fs::path& folder,
            const std::string& libraries, const std::function<bool(const std::string&)>& wanted) {
  const auto names = split(libraries, '+');
  const std::set<std::string> requested(names.begin(), names.end());
  Progress progress("unpacking " + archive.filename().string(), fs::file_size(archive),
                    Progress::Unit::bytes);
  const auto write = [&](PackageEntry& entry) {
    const auto place = place_of(component, entry.name);
    if (entry.kind != PackageEntry::Kind::file || !place || !wanted(entry.name)) return;
    if (is_unrequested(*place, requested)) return;
    fs::create_directories((folder / *place).parent_path());
    const FileDescriptor file(folder / *place, O_WRONLY | O_CREAT | O_TRUNC, entry.executable ? 0777 : 0666);
    for (auto block = entry.read_block(); !block.empty(); block = entry.read_block()) file.write_all(block);
  };
  for_each_package_entry(archive, write, [&](uint64_t done) { progress.set(done); });
}

// An image may also hold Python's copies, and other toolkits.
bool is_system_file(const std::string& name) {
  return name.starts_with("usr/local/cuda") || name.starts_with("usr/include/") ||
         name.starts_with("usr/lib64/") || matches_glob("usr/lib/*-linux-gnu/*", name) ||
         name.starts_with("usr/lib/nvidia-cuda-toolkit/");
}

void export_image(const std::string& id, const fs::path& tar) {
  const Engine engine = find_engine();
  const std::string container = new_container_name();
  fs::create_directories(tar.parent_path());
  try {
    engine.output({"create", "--name", container, "sha256:" + id, "true"});
    engine.output({"export", "--output", tar, container});
  } catch (...) {
    engine.remove_container(container);
    throw;
  }
  engine.remove_container(container);
}

[[noreturn]] void fail_checksum(const OfferedFile& package, const std::string& found) {
  throw EnvironmentError("{} has the SHA-256 {}, not the expected {}", package.name, found, package.sha256);
}

// Returns the checksum.
std::string download_checked(const Address& address, const OfferedFile& package, const fs::path& file) {
  // Only a checksum can show that two halves belong together.
  if (package.sha256.empty()) fs::remove(file);
  const bool resumed = fs::exists(file);
  download(address, file, package.bytes);
  std::string found = sha256_of_file(file);
  if (package.sha256.empty() || found == package.sha256) return found;
  fs::remove(file);
  if (!resumed) fail_checksum(package, found);
  return download_checked(address, package, file);
}

// If no mirror has it, the error is the first one's.
std::string download_from_any(const std::vector<Address>& addresses, const OfferedFile& package,
                              const fs::path& file) {
  std::exception_ptr first_failure;
  for (const Address& address : addresses) {
    try {
      return download_checked(address, package, file);
    } catch (const EnvironmentError&) {
      if (!first_failure) first_failure = std::current_exception();
    }
  }
  std::rethrow_exception(first_failure);
}

}  // namespace

FileMap Unpacked::files() const {
  FileMap files;
  for (const auto& file : list_files_below(folder)) {
    const std::string place = file.string().substr(folder.string().size() + 1);
    if (contains(place, "/")) files[place] = file;
  }
  return files;
}

bool is_at_hand(const Store& store, const Offer& offer, const OfferedFile& package) {
  return offer.source == plan::SourceKind::installed || offer.source == plan::SourceKind::path ||
         offer.source == plan::SourceKind::image ||
         store.has(recipe_of(offer, package, content_of_download(package)));
}

Unpacked obtain_package(Store& store, const Catalog& catalog, const Offer& offer,
                        const OfferedFile& package) {
  const std::string content = offer.source == plan::SourceKind::path
                                  ? content_of_file(store, package.location)
                                  : content_of_download(package);
  const fs::path folder = store.obtain(recipe_of(offer, package, content), [&](const fs::path& entry) {
    const bool is_image = offer.source == plan::SourceKind::image;
    fs::path archive = package.location;
    std::string checksum = package.sha256;
    if (is_image) {
      archive = store.download_folder(entry) / "image.tar";
      export_image(package.sha256, archive);
    } else if (offer.source == plan::SourceKind::path) {
      checksum = content;
    } else {
      const auto addresses = catalog.addresses_of(offer, package);
      archive = store.download_folder(entry) / file_name_in_url(addresses.at(0).url);
      spdlog::info("fetching {}", archive.filename().string());
      checksum = download_from_any(addresses, package, archive);
    }
    unpack(offer.component, archive, entry, package.library.value_or(""),
           [&](const std::string& name) { return !is_image || is_system_file(name); });
    write_file(entry / checksum_file, checksum);
  });
  Unpacked unpacked{folder, read_file(folder / checksum_file)};
  if (!package.sha256.empty() && unpacked.sha256 != package.sha256) fail_checksum(package, unpacked.sha256);
  return unpacked;
}

}  // namespace matrix::provision
