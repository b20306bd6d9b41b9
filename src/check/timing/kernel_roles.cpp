#include "check/timing/kernel_roles.hpp"

#include <algorithm>

#include "core/binary/device/kernel_name.hpp"
#include "core/text/long_names.hpp"
#include "core/text/strings.hpp"

namespace matrix::check {
namespace {

bool mentions(const std::string& name, std::initializer_list<const char*> words) {
  return std::ranges::any_of(words, [&](const char* word) { return contains(name, word); });
}

const KernelTime* longest(const CaseResult& result, const std::function<bool(const KernelTime&)>& counts) {
  const KernelTime* found = nullptr;
  for (const KernelTime& kernel : result.kernels) {
    if (counts(kernel) && (found == nullptr || kernel.microseconds > found->microseconds)) found = &kernel;
  }
  return found;
}

}  // namespace

KernelRole role_of(const KernelTime& kernel) {
  // Template arguments and parameters name all kinds of things that the kernel does not do.
  const std::string name = lower(short_name(kernel));
  if (mentions(name, {"nchwtonhwc", "nhwctonchw", "transpose", "tensortransform", "addpadding"})) {
    return KernelRole::transpose;
  }
  if (binary::uses_tensor_cores(symbol_of(kernel))) return KernelRole::tensor_core_math;
  // A name with no sign of tensor cores proves nothing, so these are listed too.
  const bool plain = mentions(name, {"ffma", "simt", "sgemm", "scudnn", "dgemm", "_engine", "convolve", "fft",
                                     "dgrad2d", "wgrad2d", "direct", "depthwise", "c1_k1"});
  return plain ? KernelRole::plain_math : KernelRole::unknown;
}

double kernel_time(const CaseResult& result) {
  double sum = 0;
  for (const KernelTime& kernel : result.kernels) sum += kernel.microseconds;
  return sum;
}

double kernel_time(const CaseResult& result, KernelRole role) {
  double sum = 0;
  for (const KernelTime& kernel : result.kernels) {
    if (role_of(kernel) == role) sum += kernel.microseconds;
  }
  return sum;
}

const KernelTime* main_kernel(const CaseResult& result) {
  const auto* found =
      longest(result, [](const KernelTime& kernel) { return role_of(kernel) != KernelRole::transpose; });
  return found != nullptr ? found : longest(result, [](const KernelTime& /*any*/) { return true; });
}

const KernelTime* kernel_only_in(const CaseResult& result, const CaseResult& other) {
  const double least = kernel_time(result) / 10;
  const auto differs = [&](const KernelTime& kernel) {
    const std::string name = binary::normalise_kernel_name(symbol_of(kernel));
    return std::ranges::none_of(other.kernels, [&](const KernelTime& theirs) {
      return binary::normalise_kernel_name(symbol_of(theirs)) == name;
    });
  };
  if (const auto* main = main_kernel(result); main != nullptr && differs(*main)) return main;
  return longest(result,
                 [&](const KernelTime& kernel) { return kernel.microseconds >= least && differs(kernel); });
}

const std::string& symbol_of(const KernelTime& kernel) {
  return kernel.symbol.empty() ? kernel.name : kernel.symbol;
}

std::string short_name(const KernelTime& kernel, const KernelTime* beside) {
  constexpr size_t longest = 60;
  if (beside != nullptr && beside->name != kernel.name && short_name(*beside) == short_name(kernel))
    return cut_where_alike({kernel.name, beside->name}, longest).front();
  std::string name = replace_all(kernel.name, "(anonymous namespace)::", "");
  if (name.starts_with("void ")) name.erase(0, 5);
  name = name.substr(0, name.find('('));
  const size_t open = name.find('<');
  if (open == std::string::npos) return name;
  // CUTLASS has one kernel template, and puts what the kernel is in its one argument.
  const bool one_argument = name.find_first_of("<,", open + 1) == std::string::npos && name.ends_with('>');
  return one_argument ? name : name.substr(0, open) + "<…>";
}

}  // namespace matrix::check
