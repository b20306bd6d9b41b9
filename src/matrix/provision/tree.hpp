// A toolkit or a cuDNN, ready to build with: a folder of links in the common layout.
#pragma once

#include "core/gpu/library_name.hpp"
#include "core/results/results.hpp"
#include "core/system/store.hpp"
#include "matrix/provision/layout.hpp"

namespace matrix::provision {

struct SharedLibrary {
  // "libcublasLt.so.11".
  std::string soname;
  // The real file.
  std::string file;
  std::vector<std::string> needed;
  // The libraries that it may dlopen, by stem.
  std::vector<std::string> named;

  std::string stem() const { return library_stem(soname); }
};

struct Tree {
  plan::Component component = plan::Component::cuda;
  // From its headers.
  std::string version;
  plan::SourceKind source = plan::SourceKind::automatic;
  // Has include/, lib/ (also as lib64/) and, if it came with tools, a bin/nvcc that works from there. Its
  // name changes with its content.
  fs::path home;
  std::vector<SharedLibrary> libraries;
  // The folders outside the store that its links lead into.
  std::vector<fs::path> outside;
  std::vector<PackageRecord> packages;

  // For a project that has no such axis.
  bool empty() const { return home.empty(); }
  fs::path include() const { return home / "include"; }
  fs::path lib() const { return home / "lib"; }
  const SharedLibrary* library(const std::string& stem) const;
  // Those in lib/ whose names match.
  std::vector<fs::path> archives(const std::string& pattern) const;
  // In link order. Empty if the library's static form is not here.
  std::vector<fs::path> archives_of(const NvidiaLibrary& library) const;
  // All of the library's shared libraries that are here.
  std::vector<fs::path> shared_files_of(const NvidiaLibrary& library) const;
  std::optional<fs::path> program(const std::string& name) const;
};

// Throws InputError if that is an ELF file for another CPU. `owner` says whose file it is.
void require_cpu(const fs::path& file, Cpu cpu, const std::string& owner);

// `origin` names the files in errors. `unpinned` has the checksums of downloads that are stored by their URL
// alone.
Tree assemble_tree(Store& store, plan::Component component, const FileMap& files, const std::string& origin,
                   const std::string& unpinned);

}  // namespace matrix::provision
