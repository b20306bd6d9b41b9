// The one rule for what a GPU would load, of the forms in which a kernel or a file holds its code.
#pragma once

#include <array>
#include <ranges>

#include "core/gpu/arch.hpp"

namespace matrix::inline core {

enum class CodeKind { sass, ptx, lto, unknown };
constexpr auto enum_names(CodeKind /*unused*/) {
  return std::array{"sass", "ptx", "lto", "unknown"};
}

// How a GPU gets to run a kernel: from a cubin, by the driver compiling PTX, or not at all.
enum class Reach { native, jit, none };
constexpr auto enum_names(Reach /*unused*/) {
  return std::array{"native", "jit", "none"};
}

struct CodeForm {
  CodeKind kind = CodeKind::sass;
  Arch arch;

  // "sm_80" for a cubin, "compute_80" for PTX.
  std::string name() const { return kind == CodeKind::ptx ? "compute" + arch.name().substr(2) : arch.name(); }
  auto operator<=>(const CodeForm&) const = default;
};

// The reverse of CodeForm::name(). Other keys of the results, such as "host", give nothing.
inline std::optional<CodeForm> code_form_named(const std::string& name) {
  const bool ptx = name.starts_with("compute_");
  const auto arch = architecture_named(ptx ? "sm" + name.substr(7) : name);
  return arch ? std::optional(CodeForm{ptx ? CodeKind::ptx : CodeKind::sass, *arch}) : std::nullopt;
}

// Whether the GPU runs this code, as it is or once the driver has compiled it. LTO IR needs a linker first.
inline bool code_runs_on(CodeKind kind, Arch code, Arch gpu) {
  return (kind == CodeKind::sass && cubin_runs_on(code, gpu)) ||
         (kind == CodeKind::ptx && ptx_runs_on(code, gpu));
}

// The newest cubin that runs there, else the newest such PTX, else null. A form has a `kind` and an `arch`.
template <std::ranges::range Forms>
const std::ranges::range_value_t<Forms>* loaded_form(const Forms& forms, Arch gpu) {
  // A cubin that only new drivers take comes last, so that the answer holds for the older ones too.
  const auto rank = [&](const auto& form) {
    return std::pair(form.kind != CodeKind::sass                ? 1
                     : runs_only_on_new_drivers(form.arch, gpu) ? 0
                                                                : 2,
                     form.arch);
  };
  const std::ranges::range_value_t<Forms>* best = nullptr;
  for (const auto& form : forms) {
    if (code_runs_on(form.kind, form.arch, gpu) && (best == nullptr || rank(form) > rank(*best)))
      best = &form;
  }
  return best;
}

Reach reach_of(const std::ranges::range auto& forms, Arch gpu) {
  const auto* const form = loaded_form(forms, gpu);
  if (form == nullptr) return Reach::none;
  return form->kind == CodeKind::sass ? Reach::native : Reach::jit;
}

}  // namespace matrix::inline core
