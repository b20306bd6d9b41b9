// Pins what each requested version resolved to. It names no host, so it serves behind any mirror.
#pragma once

#include "matrix/provision/catalog.hpp"

namespace matrix::provision {

class LockFile {
 public:
  // With no path, it pins nothing and saves nothing. The file need not exist yet.
  explicit LockFile(std::optional<fs::path> file);

  const Offer* find(const Request& request) const;
  // An entry that is there stays.
  void add(const Request& request, Offer offer);
  void save() const;

 private:
  std::optional<fs::path> file_;
  std::map<Request, Offer> offers_;
  bool changed_ = false;
};

}  // namespace matrix::provision
