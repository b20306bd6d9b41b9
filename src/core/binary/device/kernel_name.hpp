#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace matrix::binary {

// Without what nvcc makes up anew for each build: the `__nv_static_…` prefix, and the hashes in the names of
// `_INTERNAL_…` and anonymous namespaces. The result is still a valid mangled name.
std::string normalise_kernel_name(std::string_view symbol);

// The namespaces and the function of a mangled name, up to any template arguments. A plain name is one part.
std::vector<std::string_view> name_parts(std::string_view symbol);
// Those parts with "::" between them, without any version namespace: what all instances of a template share.
std::string function_name(std::string_view symbol);
// CUB and Thrust put their version and the build's architectures in a namespace: "CUB_200600_700_800_NS".
// This leaves those out, wherever they stand. The result is only for comparing.
std::string without_version_namespaces(std::string_view symbol);
// Those namespaces' versions, such as "CUB_200600". Empty if the name has none.
std::string namespace_versions(std::string_view symbol);

// A name that is not mangled, or that cannot be demangled, comes back as it is.
std::string demangle(const std::string& name);

// `*` stands for any text and `?` for one character. Unlike in a shell, all else is literal, so that a name
// such as "f(int (*) [4])" matches itself.
bool matches_kernel(const std::string& pattern, const std::string& name);

// What a kernel does, going by its mangled name: operation, direction, type and use of tensor cores, as in
// "convolution dgrad fp16 tensor cores". What the name does not tell is left out; at worst it is "other".
std::string kernel_family(std::string_view name);

// Whether the name shows that the kernel uses tensor cores. A name with no such sign proves nothing.
bool uses_tensor_cores(std::string_view name);

// The operation alone, such as "gemm". Where the name tells none, the function's name without its namespaces.
std::string kernel_operation(std::string_view name);

inline bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

}  // namespace matrix::binary
