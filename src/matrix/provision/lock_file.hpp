// Pins what each requested version resolved to. It names no host, so it serves behind any mirror.
#pragma once

#include "matrix/provision/catalog.hpp"

namespace matrix::provision {

// Field names of these two are JSON keys.
struct PythonRequest {
  std::vector<std::string> requirements;
  // "3.12" and "2.36".
  std::string python;
  std::string glibc;
  bool with_dependencies = true;

  auto operator<=>(const PythonRequest&) const = default;
};

struct PythonPins {
  // A requirements file, with each package's version and checksums.
  std::string text;
  // Each has a name, a version, and the bytes of its download where the index tells them.
  std::vector<OfferedFile> packages;
};

class LockFile {
 public:
  // With no path, it pins nothing and saves nothing. The file need not exist yet.
  explicit LockFile(std::optional<fs::path> file);

  const Offer* find(const Request& request) const;
  // An entry that is there stays.
  void add(const Request& request, Offer offer);
  // Pins hold for any glibc, so that a lock file serves on other machines.
  const PythonPins* find(PythonRequest request) const;
  void add(PythonRequest request, PythonPins pins);
  void save() const;

 private:
  std::optional<fs::path> file_;
  std::map<Request, Offer> offers_;
  std::map<PythonRequest, PythonPins> pins_;
  bool changed_ = false;
};

}  // namespace matrix::provision
