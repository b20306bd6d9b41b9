#include "core/document/treemap.hpp"

#include <algorithm>
#include <map>
#include <span>

#include <fmt/format.h>

#include "core/document/junit.hpp"
#include "core/text/long_names.hpp"
#include "core/text/strings.hpp"
#include "core/text/units.hpp"

namespace matrix::inline core {
namespace {

struct TileBox {
  double x = 0;
  double y = 0;
  double width = 0;
  double height = 0;
};

using PlacedTiles = std::vector<std::pair<const Tile*, TileBox>>;

// Halves the bytes across the longer side, again and again, which keeps the tiles near to square.
void place_tiles(std::span<const Tile* const> tiles, const TileBox& box, PlacedTiles& placed) {
  if (tiles.size() == 1) placed.emplace_back(tiles[0], box);
  if (tiles.size() <= 1) return;
  uint64_t total = 0;
  for (const Tile* tile : tiles) total += tile->bytes;
  size_t count = 1;
  uint64_t first = tiles[0]->bytes;
  for (; count + 1 < tiles.size() && first + tiles[count]->bytes / 2 < total / 2; ++count)
    first += tiles[count]->bytes;
  const double share = static_cast<double>(first) / static_cast<double>(total);
  TileBox near = box;
  TileBox far = box;
  if (box.width > box.height) {
    near.width *= share;
    far = {box.x + near.width, box.y, box.width - near.width, box.height};
  } else {
    near.height *= share;
    far = {box.x, box.y + near.height, box.width, box.height - near.height};
  }
  place_tiles(tiles.first(count), near, placed);
  place_tiles(tiles.subspan(count), far, placed);
}

PlacedTiles tiles_in(const std::vector<Tile>& tiles, const TileBox& box) {
  std::vector<const Tile*> sorted;
  for (const Tile& tile : tiles) {
    if (tile.bytes > 0) sorted.push_back(&tile);
  }
  std::ranges::stable_sort(sorted, std::greater(), &Tile::bytes);
  PlacedTiles placed;
  place_tiles(sorted, box, placed);
  return placed;
}

constexpr double label_height = 18;
// The tiles are laid out for this size. Their widths are then written as shares, so that on a narrow screen
// the text keeps its size.
constexpr TileBox whole_map{0, 0, 900, 480};

// An inner <svg> clips its label.
std::string tile_svg(const std::string& label, const std::string& path, uint64_t bytes, const TileBox& box,
                     const std::string& colour) {
  const bool has_room = box.height >= label_height && box.width >= 3 * label_height;
  return fmt::format(
      R"(<svg x="{:.2f}%" y="{:.1f}" width="{:.2f}%" height="{:.1f}"><title>{}: {}</title>)"
      R"(<rect width="100%" height="100%" fill="{}" stroke="#fff"/><text x="4" y="13">{}</text></svg>)"
      "\n",
      100 * box.x / whole_map.width, box.y, 100 * box.width / whole_map.width, box.height, xml_text(path),
      format_bytes(bytes), colour, has_room ? xml_text(label + " " + format_bytes(bytes)) : "");
}

// Only the largest tiles have room for one.
std::vector<std::string> tile_labels(const PlacedTiles& placed) {
  constexpr size_t most_labels = 100;
  constexpr size_t longest_label = 22;
  std::vector<std::string> names;
  for (const auto& [tile, box] : std::span(placed).first(std::min(placed.size(), most_labels)))
    names.push_back(tile->name.substr(tile->name.rfind('/') + 1));
  names = cut_where_alike(names, longest_label);
  names.resize(placed.size());
  return names;
}

}  // namespace

std::string treemap_svg(const std::vector<Tile>& tiles) {
  std::string svg = R"(<svg class="treemap" role="img" aria-label="Treemap of the bytes" font-size="12">)";
  std::map<std::string, size_t> hues;
  for (const Tile& tile : tiles) {
    // The golden angle keeps the first few hues far apart.
    for (const Tile& part : tile.parts) hues.try_emplace(part.name, (210 + hues.size() * 137) % 360);
  }
  const PlacedTiles placed = tiles_in(tiles, whole_map);
  const std::vector<std::string> labels = tile_labels(placed);
  for (size_t index = 0; index < placed.size(); ++index) {
    const auto& [tile, box] = placed[index];
    svg += tile_svg(labels[index], tile->name, tile->bytes, box, "#c9ced6");
    if (box.height < 2 * label_height || box.width < label_height) continue;
    for (const auto& [part, place] : tiles_in(
             tile->parts, {box.x + 2, box.y + label_height, box.width - 4, box.height - label_height - 2}))
      svg += tile_svg(part->name, tile->name + ", " + part->name, part->bytes, place,
                      fmt::format("hsl({} 60% 80%)", hues.at(part->name)));
  }
  return svg + "</svg>\n";
}

}  // namespace matrix::inline core
