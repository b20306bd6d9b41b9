// Every linked file that the loader could meet, each at the path where it would lie.
#pragma once

#include <deque>

#include "core/binary/packages/package.hpp"
#include "package/loading/machine.hpp"

namespace matrix::package {

// What a package is judged among, beside its own files.
struct Context {
  const binary::Package* dependencies = nullptr;
  const Machine* machine = nullptr;
  // The normalised name of the one installed package to judge; empty for all.
  std::string only_package;
};

struct Library {
  enum class Origin { input, dependency, machine };

  // For messages.
  std::string name;
  // Absolute. Wheels that ship together lie in one made-up folder, as pip would install them.
  std::string path;
  const binary::Linkage* linkage = nullptr;
  const binary::Inventory* inventory = nullptr;
  Origin origin = Origin::input;
  // The package that installed it, and the wheel that it came in. Either may be empty.
  std::string owner;
  std::string wheel;
  // It lies in a package that is not installed, as in pip's cache.
  bool packed = false;
};

using LibraryList = std::vector<const Library*>;

class Libraries {
 public:
  Libraries(const binary::Package& package, const Context& context);
  // Libraries are handed out by their addresses.
  Libraries(const Libraries&) = delete;
  Libraries& operator=(const Libraries&) = delete;

  const LibraryList& inputs() const { return inputs_; }
  // With those of the dependencies.
  const LibraryList& all() const { return all_; }
  // Of the input and the dependencies together.
  const binary::InstalledPackages& installed() const { return installed_; }
  // Whether the files that it does not know are known to be absent: in an image, or on this machine.
  bool is_complete() const { return complete_; }
  bool has_python() const { return has_python_; }
  // The text of an owner's Python files that load libraries themselves.
  std::string_view loading_scripts(const std::string& owner) const;

  // The file that this user would find at that path, through any links; null if none, or for another
  // processor. On this machine, a file outside the input is read on first use.
  const Library* at(const std::string& path, const Library& user) const;
  const Library* on_this_machine(const fs::path& path) const;
  // Those of the input and the dependencies that have this file name or SONAME.
  LibraryList named(const std::string& name, const Library& user) const;

 private:
  void add(const binary::Package& package, Library::Origin origin);
  std::string without_links(const std::string& path) const;

  const Machine* machine_;
  bool complete_;
  bool has_python_ = false;
  binary::InstalledPackages installed_;
  LibraryList inputs_;
  LibraryList all_;
  std::map<std::string, std::string> scripts_;
  std::map<std::string, std::string> links_;
  std::map<std::string, LibraryList> by_name_;
  // These grow as files of the machine are read.
  mutable std::deque<Library> libraries_;
  mutable std::map<std::string, LibraryList> by_path_;
  mutable std::deque<std::pair<binary::Inventory, binary::Linkage>> read_;
};

}  // namespace matrix::package
