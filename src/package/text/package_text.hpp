// `inspect` and `diff` for people: on a terminal, in a pull request, or as a page. Each gives its verdict,
// then what to do next, and then the evidence.
#pragma once

#include "core/document/document.hpp"
#include "package/diff/diff.hpp"
#include "package/inspect/summary.hpp"
#include "package/text/print_options.hpp"

namespace matrix::package {

std::string summary_text(const Summary& summary, const PrintOptions& options);
std::string diff_text(const Diff& diff, bool list_kernels, const PrintOptions& options);

// The savings and the treemap of a diff are the candidate's.
std::string summary_html(const Summary& summary, std::vector<TreemapView> treemap,
                         const PrintOptions& options);
std::string diff_html(const Diff& diff, const Savings& savings, std::vector<TreemapView> treemap,
                      bool list_kernels, const PrintOptions& options);

}  // namespace matrix::package
