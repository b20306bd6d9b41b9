// Finds what each cut would save by planning it, so that every row is one that `matrix prune` can make.
#pragma once

#include "package/inspect/savings.hpp"
#include "package/prune/options.hpp"

namespace matrix::prune {

class SavingsMeter {
 public:
  // With GPUs, keeping only those is one more cut. `rough` samples less, for inputs of gigabytes.
  explicit SavingsMeter(std::vector<Arch> gpus = {}, bool rough = false)
      : gpus_(std::move(gpus)), rough_(rough) {}

  // For binary::read_package().
  binary::BinaryVisitor visitor();
  // Of the package that was read with it.
  package::Savings savings(const binary::Package& package) const;

 private:
  struct Saved {
    double bytes = 0;
    double deflated = 0;
  };
  // With the SM, for a cut of cubins.
  using CutKey = std::pair<package::Cut, int>;
  struct Weighed {
    // Only those that change the file.
    std::map<CutKey, Saved> cuts;
    double deflated = 0;
    bool exact = false;
    uint64_t cuttable_code_bytes = 0;
    bool can_be_stub = false;
    bool is_for_gpus = false;
  };

  Options options_for(const CutKey& key) const;
  Weighed weigh(binary::Bytes bytes, const binary::Inventory& inventory) const;
  std::vector<package::PackageSaving> by_package(const binary::Package& package) const;
  void add_duplicates(const binary::Package& package, std::vector<package::Saving>& cuts) const;

  std::vector<Arch> gpus_;
  bool rough_;
  // By the file's hash.
  std::map<uint64_t, Weighed> files_;
};

}  // namespace matrix::prune
