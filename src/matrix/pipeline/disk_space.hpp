// A first run downloads for minutes before it fills a disk, so it looks at the free space first.
#pragma once

#include "matrix/provision/provisioner.hpp"

namespace matrix::pipeline {

// Throws EnvironmentError if even the downloads are more than `free_bytes`. Otherwise returns a warning if
// the estimate for the run is, and else nothing. `static_links` is how many the store will hold at once.
std::optional<std::string> check_free_space(const fs::path& store, uint64_t free_bytes,
                                            const std::vector<provision::Download>& downloads,
                                            size_t static_links);

}  // namespace matrix::pipeline
