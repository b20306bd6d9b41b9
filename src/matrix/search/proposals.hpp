// The link profiles and the probes that a search of the payload proposes.
#pragma once

#include <set>

#include "core/gpu/nvidia_libraries.hpp"
#include "matrix/search/search_result.hpp"

namespace matrix::search {

// "dynamic", or "cublas-relinked-no-adv-no-nvrtc". Different profiles of one search have different names.
std::string candidate_name(const LinkProfile& link);

// Every way to link that is worth a build, but for the baseline. Whole archives are not: `minimal` is never
// larger, and keeps every kernel that the program can reach.
std::vector<LinkProfile> ways_to_link(const std::vector<std::string>& gpus, bool relink);

LinkProfile without(LinkProfile link, const std::string& library);

// What to drop from these files to get one of the library's `subsets`. Nothing if they lack a part of it.
std::set<std::string> parts_outside(const NvidiaLibrary& library, const std::vector<std::string>& subset,
                                    const std::vector<ShippedFile>& files);

// The cheapest case of each kind, since cases of one kind tend to need the same libraries; and those named.
Suite probes_of(const Suite& suite, const std::set<std::string>& also);

}  // namespace matrix::search
