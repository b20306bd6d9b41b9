// A linked file of the input, as far as stubs are concerned.
#pragma once

#include <functional>
#include <optional>

#include "core/binary/host/elf.hpp"

namespace matrix::stubs {

struct Library {
  std::string name;
  // Its sections and dynamic symbols can be read.
  binary::ElfFile elf;
  // By its name or its package's licence. NCCL counts, although it is open source.
  bool nvidias = false;
  // The package that installed it, with its version; empty if none did.
  std::string package;
  // It lies in a layer that stays whole.
  bool fixed = false;
  // Its hard links.
  std::vector<std::string> other_names;

  std::string file_name() const { return name.substr(name.rfind('/') + 1); }
  // Without the version.
  std::string package_name() const;
  // Whether it is a shared library that is neither the system's, nor the driver's, nor a stub already.
  bool can_be_stub() const;
  // Whether it holds fatbins, or is NVIDIA's and no mere binding for Python.
  bool is_for_gpus() const;
};

// Nothing for a file that is damaged. `licensed` tells whether its package is under a licence of NVIDIA's.
std::optional<Library> read_library(const std::string& name, binary::Bytes bytes, bool licensed);

// The name of one of the users that is bound to what `library` has beside its functions, and that symbol;
// empty if there is none. No trace sees such a use, and no stub could serve it.
std::string user_of_data(const Library& library, const std::vector<const Library*>& users);

// The SHA-256 of each library that is wanted, and nothing for the others.
std::vector<std::string> hashes_of(const std::vector<Library>& libraries,
                                   const std::function<bool(size_t)>& wanted);

}  // namespace matrix::stubs
