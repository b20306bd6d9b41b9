// A library's archives as a linker sees them: members, and the symbol references between them.
//
// A linker takes a member only to define a symbol that something already linked needs. So a member that no
// public function reaches by references, an *orphan*, is dropped by every ordinary link, whatever the program
// calls. The vendor's shared library has the orphans, and their static initialisers enter kernels in the
// tables that it dispatches from. Having an initialiser does not single them out, since nvcc gives one to
// every object; only the references do.
#pragma once

#include <deque>
#include <filesystem>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/binary/host/archive.hpp"
#include "core/binary/inventory.hpp"

namespace matrix::link {

// An index into StaticLibrary::members(). Names will not do: they repeat.
using MemberId = size_t;

// A symbol, and the member that defines it.
struct Definition {
  std::string_view symbol;
  MemberId member = 0;
};

struct Member {
  std::filesystem::path archive;
  binary::ArchiveMember stored;
  std::vector<binary::CodeImage> images;
  // One for each member that linking this one pulls in.
  std::vector<Definition> needs;
  // Those of them that alone define a symbol that it needs, so that no link has it without them.
  std::vector<MemberId> sure_needs;
  bool orphan = true;
  // An orphan that is dead in the vendor's shared library too: functions that nothing calls, as in cuSOLVER,
  // or cubins in data that nothing names, as cuFFT's for Tegra GPUs.
  bool inert = false;

  bool holds_kernels() const;
};

// Why a walk along references took a member: `symbol` was needed by member `from`, or was where it started.
struct Pull {
  std::string_view symbol;
  std::optional<MemberId> from;
};
// By MemberId; empty for a member that the walk did not reach.
using Pulls = std::vector<std::optional<Pull>>;

class StaticLibrary {
 public:
  // The public functions are what `references`, the shared libraries of the same version, export. With none,
  // they are the archives' global functions that no other member calls.
  StaticLibrary(const std::vector<std::filesystem::path>& archives,
                const std::vector<std::filesystem::path>& references);

  const std::vector<Member>& members() const { return members_; }
  const std::vector<Definition>& public_functions() const { return public_functions_; }

  // What a linker takes for these symbols, each member by its shortest chain of references.
  Pulls follow(const std::vector<Definition>& start) const;

  // The host-only orphans whose initialisers make this kernel known: those that name its launch stub, and,
  // if its holder is an orphan too, those that reach the holder.
  std::vector<MemberId> registrars(MemberId holder, const binary::Kernel& kernel) const;

  // Which members the binary's symbol table shows. Empty where it cannot tell, as after `strip`.
  std::vector<std::optional<bool>> members_in(const std::filesystem::path& binary) const;

 private:
  void note_registrar(MemberId registrar, const std::vector<std::string_view>& undefined);

  std::deque<binary::Archive> archives_;
  std::vector<Member> members_;
  std::vector<Definition> public_functions_;
  std::unordered_map<std::string_view, std::vector<MemberId>> registrars_by_symbol_;
  std::unordered_map<MemberId, std::vector<MemberId>> registrars_by_orphan_;
};

}  // namespace matrix::link
