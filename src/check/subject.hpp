// What a check judges. A package, a cell and a traced program each make one.
#pragma once

#include <functional>
#include <span>

#include "core/binary/kernel_table.hpp"
#include "core/results/results.hpp"

namespace matrix::check {

// Kernels that a file holds in the same forms.
struct KernelSet {
  std::vector<CodeForm> forms;
  // 0 where the kernels were not counted.
  uint64_t kernels = 0;
  // The NVIDIA library that they were linked in with. Empty for the file's own kernels.
  std::string library;
};

struct File {
  std::string name;
  uint64_t bytes = 0;
  uint64_t deflated_bytes = 0;
  // Empty if it was not taken.
  std::string sha256;
  // Whether the subject's size includes it. A wheel's members and outside dependencies do not count.
  bool counted = true;
  std::vector<KernelSet> code;
  // Some of its GPU code could not be read.
  bool unread = false;
  // Loose cubins and PTX files are alternatives: a GPU needs only one of them.
  bool alternative = false;
  // Its kernels by name. Empty if those are not known.
  std::function<const binary::KernelTable&()> kernels;
};

// How a subject was made, which explains why it differs from another.
struct Origin {
  std::string id;
  // The id of its baseline.
  std::string baseline;
  Axes axes;
  std::span<const std::string> axis_names;
  LinkProfile link;
  Provenance provenance;
  std::string backend;
  std::string tool_version;
};

// It points into what it was made from. What is absent or null was not measured.
struct Subject {
  // What sentences call it as a reference: "the earlier run". If this is empty, its axes name it.
  std::string name;
  std::optional<uint64_t> shipped_bytes;
  std::optional<uint64_t> deflated_bytes;
  std::vector<File> files;
  // It is known to have no GPU code, and no compiler that could make any while it runs.
  bool cpu_only = false;
  const Coverage* coverage = nullptr;
  std::span<const Problem> findings;
  std::span<const GpuRun> timings;
  std::string not_timed_reason;
  const KernelLists* kernel_lists = nullptr;
  Origin origin;

  // Null unless a GPU of that name ran its cases. Timings from different models are never compared.
  const GpuRun* run_on(const std::string& gpu) const;
};

Subject subject_of(const CellResult& cell, const KernelLists& lists);
Subject subject_of(const Results& results, const CellResult& cell, std::string name = "");

std::vector<KernelSet> kernel_sets(const std::vector<KernelGroup>& groups);

// For File::kernels: fills the table on first use.
std::function<const binary::KernelTable&()> lazy_table(std::function<void(binary::KernelTable&)> fill);

// Each file beside its counterpart in another release or build, or beside null.
using FilePair = std::pair<const File*, const File*>;
std::vector<FilePair> pair_files(const Subject& before, const Subject& after);

// A subject on one GPU model. For what has nothing to do with time, `run` is null.
struct Timed {
  const Subject& subject;
  const GpuRun* run = nullptr;
};

}  // namespace matrix::check
