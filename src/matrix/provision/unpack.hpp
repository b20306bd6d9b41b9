#pragma once

#include "matrix/provision/catalog.hpp"
#include "matrix/provision/layout.hpp"

namespace matrix::provision {

struct Unpacked {
  // Holds the package's files in the common layout.
  fs::path folder;
  std::string sha256;

  FileMap files() const;
};

// Whether getting the package needs no download.
bool is_at_hand(const Store& store, const Offer& offer, const OfferedFile& package);

// Downloads it, checks it and unpacks it into the store, unless it is there. Thread-safe.
Unpacked obtain_package(Store& store, const Catalog& catalog, const Offer& offer, const OfferedFile& package);

}  // namespace matrix::provision
