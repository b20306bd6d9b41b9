// The GPUs that a package runs on, and the record of them in a pruned wheel. Field names are JSON keys.
#pragma once

#include "check/subject.hpp"
#include "core/binary/packages/package.hpp"

namespace matrix::package {

struct ServedGpu {
  // "sm_90", or "future".
  std::string gpu;
  Reach reach = Reach::native;
  std::string least_driver;

  bool operator==(const ServedGpu&) const = default;
};

// The content of binary::gpu_record_file. It is stored, so a change needs a new format.
struct GpuRecord {
  int format = 1;
  std::vector<ServedGpu> serves;
};

// Those that its processor can have, those that it holds cubins for, and future_gpus.
std::vector<Arch> possible_gpus(const binary::Inventory& file);
// The same, but only those that its processor can have.
std::vector<Arch> possible_gpus(const binary::Package& package);

// Of the candidates, those for which every file has code.
std::vector<ServedGpu> served_gpus(const binary::Package& package, const check::Subject& subject,
                                   const std::vector<Arch>& candidates);

// GPUs that share their cubins, since they have one major version. Those that have no cubins go with the
// generation before them.
struct Generation {
  // The oldest of them with cubins of its own.
  Arch first;
  std::vector<Arch> gpus;
};

// For GPUs in ascending order.
void add_to_generations(Arch gpu, Reach reach, std::vector<Generation>& generations);
// Of the candidates that any file has code for, oldest first.
std::vector<Generation> generations_of(const check::Subject& subject, std::vector<Arch> candidates);

// "A100 (sm_80) and H100 (sm_90) from driver 525; future GPUs through PTX, from driver 570".
std::string served_text(const std::vector<ServedGpu>& gpus);

// By the package that holds each. A record that cannot be read gets a note.
std::map<std::string, GpuRecord> gpu_records(const binary::Package& package, std::vector<std::string>& notes);

}  // namespace matrix::package
