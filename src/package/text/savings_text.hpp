// What `inspect --savings` prints.
#pragma once

#include "package/inspect/savings.hpp"
#include "package/text/print_options.hpp"

namespace matrix::package {

// The cut for the GPUs that were named, or else the largest that keeps every GPU.
std::string best_cut_text(const Savings& savings, const std::string& name);
// The commands that make it.
std::vector<NextStep> cut_steps(const Savings& savings, const PrintOptions& options);

void add_cuts(Document& document, const Savings& savings, const PrintOptions& options);
void add_templates(Document& document, std::vector<TemplateShare> shares, const PrintOptions& options);

}  // namespace matrix::package
