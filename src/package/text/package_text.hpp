// `inspect` and `diff` for people: on a terminal, or in a pull request.
#pragma once

#include "core/document/document.hpp"
#include "package/diff/diff.hpp"
#include "package/inspect/summary.hpp"

namespace matrix::package {

struct PrintOptions {
  bool markdown = false;
  // Longer tables end in one row for the rest, so that they still add up.
  size_t most_rows = 10;
};

void add_findings(Document& document, const std::vector<Problem>& findings);

std::string summary_text(const Summary& summary, const PrintOptions& options);
std::string diff_text(const Diff& diff, bool list_kernels, const PrintOptions& options);

// Pages with a treemap of the bytes: for a diff, the candidate's.
std::string summary_html(const Summary& summary, const PrintOptions& options);
std::string diff_html(const Diff& diff, const binary::Package& candidate, bool list_kernels,
                      const PrintOptions& options);

}  // namespace matrix::package
