#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace matrix::inline core {

// A rectangle whose area stands for its bytes. Its parts, if it has any, sum to them.
struct Tile {
  std::string name;
  uint64_t bytes = 0;
  std::vector<Tile> parts;
};

// One way to count the bytes, such as "compressed".
struct TreemapView {
  std::string name;
  std::vector<Tile> tiles;
};

// Two levels deep. Parts of one name share a colour, and each tile has its name and size as a tooltip.
std::string treemap_svg(const std::vector<Tile>& tiles);

}  // namespace matrix::inline core
