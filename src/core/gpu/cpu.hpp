#pragma once

#include <array>

namespace matrix::inline core {

// What a cell's host code is built for. aarch64 is NVIDIA's SBSA platform (GH200, GB200), and not Jetson.
enum class Cpu { x86_64, aarch64 };
constexpr auto enum_names(Cpu /*unused*/) {
  return std::array{"x86-64", "aarch64"};
}

// `matrix` itself is built for no other.
inline constexpr Cpu host_cpu = Cpu::x86_64;

}  // namespace matrix::inline core
