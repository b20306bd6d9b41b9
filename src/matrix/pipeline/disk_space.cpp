#include "matrix/pipeline/disk_space.hpp"

#include "core/text/units.hpp"

namespace matrix::pipeline {

std::optional<std::string> check_free_space(const fs::path& store, uint64_t free_bytes,
                                            const std::vector<provision::Download>& downloads,
                                            size_t static_links) {
  // As in matrices/cuda11.yaml, whose 3.8 GB unpack to 7.7 GB, and whose links take 0.2 to 0.7 GB.
  constexpr uint64_t growth = 2;
  constexpr uint64_t link_bytes = 500'000'000;
  uint64_t bytes = 0;
  uint64_t largest = 0;
  for (const auto& download : downloads) {
    bytes += download.package.bytes;
    largest = std::max(largest, download.package.bytes);
  }
  // With nothing to download, the store may well hold the links too.
  if (bytes == 0) return std::nullopt;
  const uint64_t estimate = growth * bytes + std::max<uint64_t>(largest, static_links * link_bytes);
  if (free_bytes >= estimate) return std::nullopt;
  std::string text = fmt::format(
      "this takes about {} in the store {}, whose disk has {} free; run 'matrix gc', set MATRIX_CACHE to a "
      "larger disk, or choose cells with --only",
      format_bytes(estimate), store.string(), format_bytes(free_bytes));
  if (free_bytes < bytes) throw EnvironmentError("{}", text);
  return text;
}

}  // namespace matrix::pipeline
