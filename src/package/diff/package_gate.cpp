#include "package/diff/package_gate.hpp"

#include "check/check.hpp"

namespace matrix::package {
namespace {

Results package_as_run(const binary::Package& package) {
  Size size{.shipped_bytes = package.stored_bytes};
  // Loose cubins and PTX files are alternatives, so they serve together.
  ShippedFile loose{.name = "the loose cubins and PTX", .code = std::vector<std::string>()};
  for (const auto& binary : package.binaries) {
    const bool is_loose =
        binary.format == binary::BinaryFormat::cubin || binary.format == binary::BinaryFormat::ptx;
    ShippedFile& file =
        is_loose ? loose
                 : size.files.emplace_back(ShippedFile{
                       .name = binary.name, .bytes = binary.bytes, .code = std::vector<std::string>()});
    for (const CodeForm& form : binary.kernel_forms()) file.code->push_back(form.name());
  }
  if (!loose.code->empty()) size.files.push_back(std::move(loose));
  return {.cells = {{.id = package.name, .status = CellStatus::ok, .size = std::move(size)}}};
}

}  // namespace

std::vector<Problem> check_release(const binary::Package& reference, const binary::Package& candidate,
                                   const PackageLimits& limits) {
  const Results before = package_as_run(reference);
  const Results after = package_as_run(candidate);
  const check::Difference difference = check::compare({after, after.cells[0]}, {{before, before.cells[0]}});
  std::vector<Problem> findings;
  for (const auto& check : check::check(difference, {.dropped_gpus = limits.gpus, .growth = limits.growth})) {
    if (check.outcome == check::Outcome::within) continue;
    if (check.gate == Gate::growth) {
      findings.push_back({.kind = "grew",
                          .severity = Severity::error,
                          .summary = "the upload grew: " + check.problem.summary,
                          .cause = "The tables by library and by cause say where.",
                          .remedy = "`matrix inspect --savings` says what each cut would save.",
                          .bytes = static_cast<uint64_t>(check.amount.value())});
    } else {
      findings.push_back(
          {.kind = "gpu-dropped",
           .severity = Severity::error,
           .summary = fmt::format("{} is no longer served", gpu_label(check.gpu)),
           .cause = check.problem.cause + ".",
           .remedy = fmt::format("Build for {}, or accept this if it was meant to go.", check.gpu),
           .subject = check.gpu});
    }
  }
  return findings;
}

}  // namespace matrix::package
