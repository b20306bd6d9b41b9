// Checks a program's values. Its printed output differs between right versions, so its calls to cuDNN and
// cuBLAS are run again against the CPU, with the libraries that it loaded and the algorithms that it ran.
#pragma once

#include "matrix/bench/bench.hpp"
#include "workload/logs/import.hpp"

namespace matrix::bench {

// `loaded` has the program's NVIDIA libraries by stem. Fills in the profile's calls, or why there are none,
// and returns them as a suite.
Suite replay_calls(const logs::ImportedLog& log, const BuiltCell& cell,
                   const std::map<std::string, fs::path>& loaded, const workload::GpuDevice& device,
                   ProgramProfile& profile);

// Shares each kernel's time in the program among the calls that launch it. The log cannot: it has a CUDA
// graph's calls only once, and no times.
void weigh_calls(const CaseResult& gpu_time, ProgramProfile& profile);

}  // namespace matrix::bench
