#include "link/minimal/kernel_explanation.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "core/binary/device/kernel_name.hpp"
#include "core/text/strings.hpp"

namespace matrix::link {
namespace {

class Explainer {
 public:
  Explainer(const StaticLibrary& library, const LinkOutcome& outcome)
      : library_(library), outcome_(outcome), from_any_function_(library.follow(library.public_functions())) {
    std::vector<Definition> linked = library.public_functions();
    std::erase_if(linked,
                  [&](const Definition& function) { return outcome.members[function.member] != true; });
    from_linked_functions_ = library.follow(linked);
  }

  KernelExplanation explain(const LibraryKernel& kernel, std::string name) const {
    KernelExplanation explanation{std::move(name), kernel.arch.name(), fate_of(kernel, library_, outcome_)};
    if (kernel.holders.empty()) {
      explanation.reason = explanation.fate == Fate::never_in_archive
                               ? "only the shared library has it"
                               : "the binary has it, but not from these archives";
      return explanation;
    }
    const MemberId holder = holder_of(kernel, explanation.fate);
    const Member& member = library_.members()[holder];
    explanation.member = fmt::format("{}({})", member.archive.filename().string(), member.stored.name);
    explanation.reason = reason(kernel, holder, explanation.fate);
    return explanation;
  }

 private:
  // Of a kernel that is there, the copy that was linked.
  MemberId holder_of(const LibraryKernel& kernel, Fate fate) const {
    if (fate == Fate::lost) return kernel.holders.front();
    const auto linked =
        std::ranges::find_if(kernel.holders, [&](MemberId id) { return outcome_.members[id] == true; });
    return linked != kernel.holders.end() ? *linked : kernel.holders.back();
  }

  // "cudnnCreate (handle.o) -> registrations() (registry.o)".
  std::string chain(const Pulls& pulls, MemberId member) const {
    std::vector<std::string> steps;
    for (std::optional<MemberId> at = member; at; at = pulls[*at]->from) {
      steps.push_back(fmt::format("{} ({})", binary::demangle(std::string(pulls[*at]->symbol)),
                                  library_.members()[*at].stored.name));
    }
    return fmt::format("{}", fmt::join(steps.rbegin(), steps.rend(), " -> "));
  }

  std::string why_lost(const LibraryKernel& kernel, MemberId holder) const {
    std::vector<std::string> registrars;
    for (const MemberId id : missing_registrars(kernel, library_, outcome_)) {
      registrars.push_back(library_.members()[id].stored.name);
    }
    if (registrars.empty()) return "dropped: no public function reaches its member";
    const bool has_code = kernel.reach_in(outcome_.kernels) == Reach::native;
    return fmt::format("{}: no public function reaches {}{}, which registers it",
                       has_code ? "in the binary, but never registered" : "dropped",
                       !has_code && library_.members()[holder].orphan ? "its member, or " : "",
                       fmt::join(registrars, " or "));
  }

  std::string reason(const LibraryKernel& kernel, MemberId holder, Fate fate) const {
    if (fate == Fate::lost) return why_lost(kernel, holder);
    if (fate == Fate::unused) {
      if (!from_any_function_[holder]) return "dropped: the binary kept no code that could dispatch it";
      return "dropped with functions that the binary does not call, such as " +
             chain(from_any_function_, holder);
    }
    const std::string kept = fate == Fate::jit_only ? "kept, as PTX only" : "kept";
    if (from_linked_functions_[holder])
      return fmt::format("{}: {}", kept, chain(from_linked_functions_, holder));
    if (from_any_function_[holder]) {
      return fmt::format("{}: a public function reaches it, such as {}", kept,
                         chain(from_any_function_, holder));
    }
    return kept + ": an orphan, which the link named or took with the whole archive";
  }

  const StaticLibrary& library_;
  const LinkOutcome& outcome_;
  Pulls from_any_function_;
  Pulls from_linked_functions_;
};

}  // namespace

std::vector<KernelExplanation> explain_kernels(const std::vector<std::string>& patterns,
                                               const std::vector<LibraryKernel>& kernels,
                                               const StaticLibrary& library, const LinkOutcome& outcome) {
  if (patterns.empty()) return {};
  const Explainer explainer(library, outcome);
  std::vector<KernelExplanation> explanations;
  for (const auto& kernel : kernels) {
    const std::string mangled(kernel.name);
    const std::string name = binary::demangle(mangled);
    const auto matches = [&](const std::string& pattern) {
      const std::string anywhere = "*" + pattern + "*";
      return contains(name, pattern) || matches_glob(anywhere, name) || matches_glob(anywhere, mangled);
    };
    if (std::ranges::any_of(patterns, matches)) explanations.push_back(explainer.explain(kernel, name));
  }
  return explanations;
}

}  // namespace matrix::link
