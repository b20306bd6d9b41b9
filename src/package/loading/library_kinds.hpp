// What a shared library is, going by its name (data/loading.yaml and data/libraries.yaml).
#pragma once

#include <optional>

#include "core/binary/packages/package.hpp"
#include "core/formats/yaml.hpp"
#include "core/gpu/library_name.hpp"

namespace matrix::package {

const YamlNode& loading_table();
bool fits_any(const std::vector<std::string>& wildcards, const std::string& stem);

bool is_dll_name(const std::string& name);
// "libcublas.so" for "cublas64_12.dll", since the tables have Linux's names. Any other name stays.
std::string linux_name(const std::string& path);

// Whether auditwheel renamed it, so that only the wheel that asks for it can have it.
bool is_bundled_name(const std::string& name);
bool is_python_module(const std::string& name);
bool is_system_library(const std::string& name);
bool is_driver_library(const std::string& name);
bool is_platform_library(const std::string& name);
bool is_nvidia_library(const std::string& name);

// Kernels that no inventory can list.
struct RunTimeKernels {
  std::string file;
  // The library that compiles them, where the file calls one.
  std::vector<std::string> compilers;
  // Wildcards for their names, where those are known.
  std::vector<std::string> names;
};

std::vector<RunTimeKernels> run_time_kernels(const binary::Package& package);
// Whether it calls a run-time compiler, or ships one.
bool compiles_kernels(const binary::Package& package);

}  // namespace matrix::package
