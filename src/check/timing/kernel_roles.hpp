// What the kernels of a case did, as far as their names tell.
#pragma once

#include <string>
#include <vector>

#include "core/results/timing.hpp"

namespace matrix::check {

enum class KernelRole { tensor_core_math, plain_math, transpose, unknown };

KernelRole role_of(const KernelTime& kernel);

// Microseconds, in all kernels or in those of one role.
double kernel_time(const CaseResult& result);
double kernel_time(const CaseResult& result, KernelRole role);

// The longest kernel that is not a transpose, or else the longest; null if there are no names.
const KernelTime* main_kernel(const CaseResult& result);

// The longest kernel of `result` that `other` did not run, if it took a tenth of the time or more; else null.
const KernelTime* kernel_only_in(const CaseResult& result, const CaseResult& other);

const std::string& symbol_of(const KernelTime& kernel);

// Without the return type, the parameters and long template arguments, to fit in a sentence.
// Where that would equal the short name of the kernel `beside` it, the part that differs stays.
std::string short_name(const KernelTime& kernel, const KernelTime* beside = nullptr);

}  // namespace matrix::check
