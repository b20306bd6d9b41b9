// Results with only what a test names.
#pragma once

#include "core/results/results.hpp"

namespace matrix::testing {

// One case, "conv", timed by five processes that lie within `spread` of that time.
inline GpuRun made_up_run(const std::string& gpu, double microseconds, double spread = 0.002) {
  CaseResult result{.name = "conv", .status = CaseStatus::ok, .median_us = microseconds, .error_share = 0.1};
  for (const double offset : {0.0, 1.0, -1.0, 0.5, -0.5})
    result.samples_us.push_back({microseconds * (1 + offset * spread)});
  return {.gpu = {.name = gpu, .sm = "sm_90", .driver = "550.54"}, .cases = {result}};
}

// The cells "dynamic", which is the baseline, and "static": 100 MB and 100 µs on an H100 each.
inline Results made_up_results(const std::string& created = "2027-01-02T03:00:00Z") {
  Results results{.name = "nightly", .created = created, .axis_names = {"link"}};
  for (const char* link : {"dynamic", "static"}) {
    results.cells.push_back(
        {.id = link,
         .axes = {{"link", link}},
         .status = CellStatus::ok,
         .baseline = "dynamic",
         .size = Size{.shipped_bytes = 100'000'000,
                      .deflated_bytes = 60'000'000,
                      .files = {{.name = "libpayload.so", .bytes = 100'000'000}}},
         .coverage = Coverage(),
         .timings = {made_up_run("NVIDIA H100", 100)},
         .provenance = {.cuda_version = "12.4", .cudnn_version = "8.9.7", .link_line = "g++ $STORE/1/a.o"}});
  }
  return results;
}

}  // namespace matrix::testing
