// The stages that need a GPU.
#pragma once

#include "matrix/bench/bench.hpp"
#include "matrix/judge/judge.hpp"
#include "matrix/pipeline/pipeline.hpp"

namespace matrix::pipeline {

// Where to time what was built in `built_in`: there, or on the host if a container cannot use that GPU (a
// UUID, or empty) or the temporary folder. That adds a notice, once. Throws Unavailable if the user asked for
// containers.
const Backend& timing_backend(const Backend& built_in, const std::string& gpu,
                              std::vector<std::string>& notices);

// Tries that before any cell is built, so that the user need not wait to learn of a problem.
void try_timing(Build& build, const plan::MatrixFile& matrix);

// Times the built cells on this machine's GPUs, one of each model, and judges them. Where there is none, each
// cell says why.
void time_build(Build& build, const Suite& suite, const workload::BenchOptions& options);

// Adds each built cell's run on that GPU to its result, without judging it. A project's cells run their own
// benchmark; give no GPU for one that needs none.
void time_on(const std::optional<workload::GpuDevice>& device, Build& build, const Suite& suite,
             const workload::BenchOptions& options);

// Says why each `ok` cell without timings has none: for its GPU's own reason, else for this one.
void mark_not_timed(Results& results, const std::string& reason);

// Records which kernels each timed cell holds, and judges the cells against their baselines.
void judge_build(Build& build, const Suite& suite);

}  // namespace matrix::pipeline
