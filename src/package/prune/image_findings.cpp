#include "package/prune/image_findings.hpp"

#include "core/formats/deflate.hpp"
#include "core/gpu/library_name.hpp"
#include "core/text/strings.hpp"
#include "core/text/units.hpp"

namespace matrix::prune {
namespace {

constexpr const char* container_licence =
    "NVIDIA's container licence allows passing on a derived image only with the whole of NVIDIA's in it";

struct Share {
  std::vector<std::string> names;
  std::vector<Bytes> contents;

  void add(const std::string& name, Bytes content) {
    names.push_back(name);
    contents.push_back(content);
  }
};

// The base's files that a container could do without. Each counts once, under the first reason that fits.
std::optional<Problem> smaller_base(const Tree& tree, const stubs::Verdicts& verdicts) {
  std::set<std::string> above;
  for (const stubs::Library& library : tree.libraries()) {
    if (!library.fixed && library.nvidias) above.insert(plain_stem(library.name));
  }
  Share repeated;
  Share unused;
  Share archives;
  for (const stubs::Library& library : tree.libraries()) {
    if (!library.fixed || !library.is_for_gpus() || !library.can_be_stub()) continue;
    if (above.contains(plain_stem(library.name))) {
      repeated.add(library.name, library.elf.bytes());
    } else if (verdicts(library.name).unused) {
      unused.add(library.name, library.elf.bytes());
    }
  }
  for (const TreeFile& file : tree.files()) {
    if (file.fixed && is_static_library(file)) archives.add(file.names.front(), file.content);
  }
  Problem problem{.kind = "smaller-base",
                  .severity = Severity::note,
                  .remedy =
                      "Build on a smaller base, such as a -base- or -runtime- tag of nvidia/cuda, or a plain "
                      "system where pip brings CUDA"};
  uint64_t total = 0;
  std::vector<std::string> parts;
  for (const auto& [share, what] : {std::pair(&repeated, "libraries that later layers install again"),
                                    std::pair(&unused, "libraries that the workload never calls"),
                                    std::pair(&archives, "static libraries")}) {
    if (share->names.empty()) continue;
    const uint64_t bytes = estimate_deflated(share->contents);
    total += bytes;
    parts.push_back(fmt::format("{} of {}", format_bytes(bytes), what));
    std::ranges::copy(share->names, std::back_inserter(problem.files));
  }
  if (parts.empty()) return std::nullopt;
  problem.bytes = total;
  problem.summary = fmt::format("A smaller base would take about {} off the download", format_bytes(total));
  problem.cause = "the base holds " + listed(parts);
  return problem;
}

}  // namespace

void add_image_findings(const image::SavedImage& image, const ImageContents& contents, size_t nvidia_layers,
                        const stubs::Verdicts& verdicts, const Options& options, PruneReport& report) {
  const size_t base = options.base_layers.value_or(nvidia_layers);
  if (base < nvidia_layers) {
    report.findings.push_back(
        {.kind = "licence-restriction",
         .summary = fmt::format("--base-layers {} prunes layers that seem to be NVIDIA's, whose image has {}",
                                base, nvidia_layers),
         .cause = container_licence,
         .remedy = "Pass the result on only with NVIDIA's permission"});
  } else if (nvidia_layers > 0) {
    report.findings.push_back(
        {.kind = "nvidia-base",
         .severity = Severity::note,
         .summary = "Left whole: NVIDIA's base image, which has " + count_of(nvidia_layers, "layer"),
         .cause = container_licence,
         .remedy = "If the base ends elsewhere, say so with --base-layers"});
  }
  if (auto problem = smaller_base(contents.tree(), verdicts)) report.findings.push_back(std::move(*problem));
  if (image.has_other_manifests()) {
    report.findings.push_back(
        {.kind = "manifests-left-out",
         .severity = Severity::note,
         .summary = "The index's other entries, such as signatures and attestations, were left out",
         .cause = "they describe the original",
         .remedy = "Sign the pruned image again"});
  }
  if (options.layer_packing == image::Packing::zstd) {
    report.findings.push_back({.kind = "needs-engine",
                               .severity = Severity::note,
                               .summary = "Layers in zstd need Docker 23, containerd 1.5, or Podman"});
  }
}

}  // namespace matrix::prune
