#include "package/inspect/size_map.hpp"

#include "core/formats/deflate.hpp"
#include "package/inspect/summary.hpp"

namespace matrix::package {
namespace {

constexpr const char* host_part = "host";

// A zip member's true size is known, so its parts are scaled to that.
Tile tile_of(const std::string& name, const std::map<std::string, uint64_t>& parts,
             std::optional<uint64_t> bytes) {
  uint64_t sum = 0;
  for (const auto& part : parts) sum += part.second;
  Tile tile{name, bytes.value_or(sum)};
  const double scale = static_cast<double>(tile.bytes) / static_cast<double>(std::max<uint64_t>(sum, 1));
  for (const auto& [part, size] : parts)
    tile.parts.push_back({part, static_cast<uint64_t>(static_cast<double>(size) * scale)});
  return tile;
}

}  // namespace

binary::BinaryVisitor SizeMap::visitor() {
  return [this](uint64_t hash, binary::Bytes bytes, const binary::Inventory& inventory) {
    if (deflated_.contains(hash)) return;
    std::map<uint64_t, const binary::CodeImage*> by_offset;
    inventory.for_each_image([&](const binary::ObjectInventory& /*object*/, const binary::CodeImage& image) {
      if (inventory.format != binary::BinaryFormat::archive) by_offset[image.offset] = &image;
    });
    std::map<std::string, std::vector<binary::Bytes>> pieces;
    uint64_t end = 0;
    for (const auto& [offset, image] : by_offset) {
      if (offset < end || offset > bytes.size()) continue;
      pieces[host_part].push_back(bytes.substr(end, offset - end));
      end = offset + pieces[code_name(*image)].emplace_back(bytes.substr(offset, image->bytes)).size();
    }
    pieces[inventory.format == binary::BinaryFormat::archive ? "archive" : host_part].push_back(
        bytes.substr(end));
    for (const auto& [part, ranges] : pieces) deflated_[hash][part] = estimate_deflated(ranges);
  };
}

std::vector<TreemapView> SizeMap::views(const binary::Package& package) const {
  TreemapView compressed{"Compressed, as in a wheel"};
  TreemapView unpacked{"Unpacked"};
  Tile others{"[other files]"};
  Tile others_unpacked{"[other files, not compressed]"};
  for (const binary::PackageFile& file : package.files) {
    if (!file.binary) {
      (file.stored_bytes ? others : others_unpacked).bytes += file.stored_bytes.value_or(file.bytes);
      continue;
    }
    FileSummary summary = summarise_file(package.binaries[*file.binary]);
    summary.bytes_by_code[host_part] = summary.bytes - summary.gpu_bytes;
    unpacked.tiles.push_back(tile_of(file.name, summary.bytes_by_code, summary.bytes));
    compressed.tiles.push_back(tile_of(file.name, deflated_.at(file.hash), file.stored_bytes));
  }
  unpacked.tiles.push_back({others.name, package.other_bytes});
  compressed.tiles.insert(compressed.tiles.end(), {others, others_unpacked});
  return {compressed, unpacked};
}

}  // namespace matrix::package
