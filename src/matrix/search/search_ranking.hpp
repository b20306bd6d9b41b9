// The search's choices that need no memory of what it has tried.
#pragma once

#include <set>

#include "core/gpu/nvidia_libraries.hpp"
#include "matrix/search/search_result.hpp"

namespace matrix::search {

// "dynamic", or "cublas-relinked-no-adv-no-nvrtc". Different profiles of one search have different names.
std::string candidate_name(const LinkProfile& link);

// Every way to link that is worth a build, but for the baseline. Whole archives are not: `minimal` is never
// larger, and keeps every kernel that the program can reach.
std::vector<LinkProfile> ways_to_link(const std::vector<std::string>& gpus);

LinkProfile without(LinkProfile link, const std::string& library);

// What to drop from these files to get one of the library's `subsets`. Nothing if they lack a part of it.
std::set<std::string> parts_outside(const NvidiaLibrary& library, const std::vector<std::string>& subset,
                                    const std::vector<ShippedFile>& files);

// The cheapest case of each kind, since cases of one kind tend to need the same libraries; and those named.
Suite probes_of(const Suite& suite, const std::set<std::string>& also);

// Judges `run`, and sets the candidate's standing from it. Returns the cases that speak against it.
std::vector<std::string> assess(SearchCandidate& candidate, Evidence evidence, const GpuRun& run,
                                const GpuRun& baseline, const SearchGoal& goal);

// Indices, largest first. The first candidate, the baseline, is always on it.
std::vector<size_t> frontier_of(const std::vector<SearchCandidate>& candidates);

}  // namespace matrix::search
