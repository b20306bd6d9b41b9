// Any bytes must give an answer that adds up, or an InputError. scripts/fuzz builds and runs this.
#include <cstdlib>

#include "core/binary/device/cubin_start.hpp"
#include "core/system/files.hpp"
#include "package/inspect/size_map.hpp"
#include "package/prune/savings_meter.hpp"
#include "package/text/package_text.hpp"

namespace {

using namespace matrix;
using namespace matrix::binary;
using namespace matrix::package;

void require(bool holds) {
  if (!holds) std::abort();
}

void read_as_package(Bytes bytes) {
  const Package package{.binaries = {read_inventory(bytes, "libinput.so", Depth::kernels)}};
  const Summary summary = summarise(package, {.limits = {.gpus = {{86}}}, .list_kernels = true});
  for (const auto& shares : {summary.by_kind, summary.by_section, summary.by_family}) {
    uint64_t left = bytes.size();
    for (const auto& share : shares) {
      require(share.bytes <= left);
      left -= share.bytes;
    }
    require(left == 0);
  }
  summary_text(summary, {});
  require(diff_packages(package, package, {}).lost == 0);
}

// As a tar or zip file, and so as an image, an environment, or whatever lies within.
void read_as_container(Bytes bytes) {
  static const TemporaryFolder folder;
  write_file(folder / "input.tar", bytes);
  prune::SavingsMeter meter;
  package::SizeMap sizes;
  const auto weigh = [&](uint64_t hash, Bytes file, const Inventory& inventory) {
    meter.visitor()(hash, file, inventory);
    sizes.visitor()(hash, file, inventory);
  };
  const Package package = read_package("input", {folder / "input.tar"}, Depth::kernels, weigh);
  meter.savings(package);
  uint64_t sum = 0;
  for (const auto& file : package.files) sum += file.bytes;
  require(sum == package.bytes());
  summary_html(summarise(package, {.limits = {.driver = Version{{525}}}}), sizes.views(package), {});
}

void read_linkage_of(Bytes bytes) {
  read_linkage(ElfFile(bytes));
}

// The reader does this only to cubins larger than any input here.
void read_starts_of_cubins(Bytes bytes) {
  EntryUnpacker unpacker;
  for (const auto& entry : find_fatbin_entries(bytes, Surroundings::other_data)) {
    unpacker.open(entry);
    if (const auto symbols = symbols_at_start(unpacker)) kernels_among(*symbols, entry.unpacked_bytes);
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  for (const auto read : {read_as_package, read_as_container, read_linkage_of, read_starts_of_cubins}) {
    try {
      read({reinterpret_cast<const char*>(data), size});
    } catch (const InputError& error) {
      require(*error.what() != '\0');
    }
  }
  return 0;
}
