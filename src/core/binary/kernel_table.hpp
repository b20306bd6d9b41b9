// The kernels of some binaries by name, each with the forms that it is stored in.
#pragma once

#include <deque>

#include <boost/unordered/unordered_flat_map.hpp>

#include "core/binary/inventory.hpp"

namespace matrix::binary {

// A kernel's cubins, or its PTX, for one architecture.
struct StoredForm {
  CodeKind kind = CodeKind::sass;
  Arch arch;
  // Libraries often hold one kernel in several translation units.
  uint64_t copies = 0;
  // Its share of the stored images, in proportion to its code.
  uint64_t bytes = 0;

  // "sm_80" for a cubin, "compute_80" for PTX.
  std::string name() const;
};

struct KnownKernel {
  // Mangled and normalised.
  std::string name;
  std::vector<StoredForm> forms;

  bool has(CodeKind kind, Arch arch) const;
  const StoredForm* form_for(Arch gpu) const { return loaded_form(forms, gpu); }
  Reach reach(Arch gpu) const { return reach_of(forms, gpu); }
};

class KernelTable {
 public:
  KernelTable() = default;
  // Unpacks every image, which takes up to a second or two for each large library: keep the table.
  explicit KernelTable(const std::vector<std::filesystem::path>& files);
  explicit KernelTable(const std::vector<Inventory>& binaries);
  // A copy's index would point into the original.
  KernelTable(KernelTable&&) noexcept = default;
  KernelTable& operator=(KernelTable&&) noexcept = default;

  void add(const Inventory& binary);
  void add(const KnownKernel& kernel);

  // `symbol` is mangled, as a cubin or CUPTI gives it.
  Reach reach(Arch gpu, std::string_view symbol) const;
  // Images that could not be decoded. Unless this is 0, Reach::none may mean "not known".
  uint64_t undecoded() const { return undecoded_; }

  // By normalised name; null if absent.
  const KnownKernel* find(std::string_view name) const;
  const std::deque<KnownKernel>& kernels() const { return kernels_; }

 private:
  StoredForm& form_of(const std::string& name, CodeForm wanted);

  std::deque<KnownKernel> kernels_;
  boost::unordered_flat_map<std::string_view, KnownKernel*> by_name_;
  uint64_t undecoded_ = 0;
};

}  // namespace matrix::binary
