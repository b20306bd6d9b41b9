// Does on paper what glibc's loader would do with each file that nothing else links to.
#pragma once

#include "package/loading/dependencies.hpp"
#include "package/loading/libraries.hpp"

namespace matrix::package {

enum class Route {
  // The loader's own search finds it.
  search,
  // It is only there by name, but something else loads it first.
  loaded_before,
  // It is there by name, and nothing leads to it.
  off_path,
  // Every machine is taken to have it.
  assumed,
  absent,
};

struct Need {
  const Library* user = nullptr;
  std::string name;
  Route route = Route::absent;
  // Only a name leaves room for several. A fault must then hold for all of them.
  LibraryList found;
  // The user holds its name for dlopen, and does not link to it.
  bool opened = false;
};

struct Load {
  const Library* root = nullptr;
  // All that is in the process because of it, itself included.
  LibraryList scope;
  std::vector<Need> needs;
};

class Loader {
 public:
  Loader(const binary::Package& package, const Context& context);

  const binary::Package& package() const { return package_; }
  // Null unless the package is judged on this machine.
  const Machine* machine() const { return machine_; }
  const Libraries& libraries() const { return libraries_; }
  const std::vector<Load>& loads() const { return loads_; }
  const Dependencies& dependencies(const Library& library) const;

  // Each file of that name along the user's own RPATH or RUNPATH.
  LibraryList on_own_path(const Library& user, const std::string& name) const;
  // Where a program with no search path of its own would find it.
  const Library* on_system_path(const Library& user, const std::string& name) const;

 private:
  struct Placed;
  class Process;

  const Library* in_folders(const std::vector<std::string>& folders, const std::string& origin,
                            const Library& user, const std::string& name, std::string* path = nullptr) const;
  bool is_loaded_before(const Library& root, const Library& library) const;
  bool is_entry(const Library& library) const;
  void drop_spare_alternatives();

  const binary::Package& package_;
  const Machine* machine_;
  Libraries libraries_;
  std::vector<std::string> library_path_;
  std::multimap<std::string, std::string> cache_;
  const Library* python_ = nullptr;
  // For each library, the owners of the files whose own search paths lead to it.
  std::map<const Library*, std::set<std::string>> reached_by_;
  mutable std::map<std::tuple<std::string, bool, std::string>, Dependencies> dependencies_;
  std::vector<Load> loads_;
};

// The same for the builds of one library for several versions of CUDA, of which a package picks one.
std::string alternative_key(const Library& library);

}  // namespace matrix::package
