#pragma once

#include <compare>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace matrix::inline core {

// A GPU architecture, as code is compiled for it (sm_90a) or as a GPU has it (sm_90).
struct Arch {
  int sm = 0;
  // 'a': this chip alone. 'f': this chip and later ones of its family. Otherwise 0.
  char suffix = 0;

  int major() const { return sm / 10; }
  std::string name() const;

  auto operator<=>(const Arch&) const = default;
};

// Stands for every GPU that is newer than today's code. It runs plain PTX and nothing else.
inline constexpr Arch future_gpus{9990};

// "sm_86", "SM86", "8.6", "86" or "compute_90a"; nothing for any other text.
std::optional<Arch> parse_arch_number(std::string_view text);
// One of those, or a GPU's name such as "A100" or "NVIDIA H100 80GB HBM3" (data/gpus.yaml). A final "+PTX",
// "-real" or "-virtual" is passed over.
Arch parse_arch(std::string_view text);
// Whether it is spelled to ask for PTX: "9.0+PTX", "90-virtual" or "compute_90".
bool asks_for_ptx(std::string_view text);
// The items of "T4,RTX 3090", "80-real;90" or "7.5 8.0+PTX", as they were typed. "Ampere" gives its
// architectures.
std::vector<std::string> split_gpu_list(std::string_view text);
// Each name may be such a list.
std::vector<Arch> parse_archs(const std::vector<std::string>& names);

// One entry of CMAKE_CUDA_ARCHITECTURES: "90" is both forms, "90-real" the cubin and "90-virtual" the PTX.
struct CodeTarget {
  Arch arch;
  bool cubin = true;
  bool ptx = true;
};

// Takes a value of the `architectures` axis. Empty for "all" and "all-major", which nvcc expands.
std::vector<CodeTarget> code_targets(const std::string& architectures);

bool is_whole_set(const std::string& architectures);

// The GPUs' names, by architecture.
std::map<std::string, std::vector<std::string>> known_gpus();
// Whether any GPU of this architecture comes with this processor, such as "x86-64".
bool fits_processor(Arch gpu, const std::string& machine);
// The models that the user named for it and that come only with an Arm processor; or its first, if all do.
std::vector<std::string> arm_only_models(Arch gpu);
// Every known architecture that a machine with this processor ("x86-64") can have, and then future_gpus.
std::vector<Arch> possible_gpus(const std::string& machine);
// The best-known GPU of an architecture: "H100", or "sm_99" if none is known.
std::string gpu_name(Arch arch);
// "H100 (sm_90)". A name that is no architecture stays as it is.
std::string gpu_label(Arch arch);
std::string gpu_label(const std::string& architecture);
std::vector<std::string> gpu_labels(std::vector<std::string> architectures);
// Makes those, and as_typed(), call an architecture as the user did. Call it before any thread starts.
void prefer_gpu_name(std::string_view typed);

// Whether a GPU runs a cubin as it is, and whether its driver can compile PTX for it.
bool cubin_runs_on(Arch cubin, Arch gpu);
bool ptx_runs_on(Arch ptx, Arch gpu);
// An Orin runs the cubins of Ampere's cards only from CUDA 13.2 on.
bool runs_only_on_new_drivers(Arch cubin, Arch gpu);

// Empty for a key of the results that is no architecture, such as "host".
std::optional<Arch> architecture_named(std::string_view name);
// The names that are architectures, such as "sm_75", oldest first.
std::vector<std::string> by_architecture(std::vector<std::string> names);
// The same as GPUs, without suffixes or repeats: the one that runs sm_90a code is sm_90.
std::vector<Arch> architectures_named(const std::vector<std::string>& names);

}  // namespace matrix::inline core
