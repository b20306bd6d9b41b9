#include "package/split/split.hpp"

#include <spdlog/spdlog.h>

#include "check/check.hpp"
#include "package/inspect/package_subject.hpp"
#include "package/prune/prune.hpp"
#include "package/split/grouping.hpp"

namespace matrix::package {
namespace {

// The parts of a generation that have cubins of their own, such as sm_80 and sm_86.
std::vector<Generation> chips_of(const Generation& generation, const binary::Package& code) {
  std::set<int> compiled;
  for (const binary::Inventory& file : code.binaries) {
    for (const CodeForm& form : file.kernel_forms()) {
      if (form.kind == CodeKind::sass) compiled.insert(form.arch.sm);
    }
  }
  std::vector<Generation> chips;
  for (const Arch gpu : generation.gpus) {
    if (chips.empty() || compiled.contains(gpu.sm)) chips.push_back({gpu});
    chips.back().gpus.push_back(gpu);
  }
  return chips;
}

std::string label_of(const std::vector<Generation>& parts) {
  constexpr size_t longest_variant_label = 16;
  std::vector<std::string> numbers;
  for (const Generation& part : parts) numbers.push_back(std::to_string(part.first.sm));
  const std::string label = "sm" + joined(numbers, ".");
  return label.size() <= longest_variant_label ? label
                                               : fmt::format("sm{}to{}", numbers.front(), numbers.back());
}

class Splitter {
 public:
  Splitter(const fs::path& input, const fs::path& out, const SplitOptions& options)
      : options_(options),
        work_(prune::nearest_folder(out / "wheel")),
        pruner_(input, "", work_.path()),
        code_(pruner_.own_code()),
        naming_(pruner_.wheel(), options.scheme),
        report_{.input = input,
                .bytes = fs::file_size(input),
                .scheme = options.scheme,
                .size_budget = options.size_budget} {}

  SplitReport split(const fs::path& out) {
    const std::vector<std::vector<Generation>> groups = choose_groups();
    for (const auto& parts : groups) add_wheel(parts, out);
    std::ranges::move(naming_.findings(), std::back_inserter(report_.findings));
    if (std::ranges::any_of(report_.wheels, [&](const SplitWheel& wheel) { return is_over(wheel.bytes); }))
      return report_;
    for (const SplitWheel& wheel : report_.wheels) {
      if (fs::exists(out / wheel.file) && fs::equivalent(out / wheel.file, report_.input))
        throw InputError("--out: {} is the input; the input is never changed", (out / wheel.file).string());
      if (!options_.overwrite) prune::require_replaceable(out / wheel.file, work_ / wheel.file);
    }
    fs::create_directories(out);
    for (const SplitWheel& wheel : report_.wheels) fs::rename(work_ / wheel.file, out / wheel.file);
    naming_.write_indexes(out);
    report_.out = out;
    return report_;
  }

 private:
  bool is_over(uint64_t bytes) const { return options_.size_budget && bytes > *options_.size_budget; }

  std::vector<Generation> find_generations() {
    const check::Subject subject = subject_of(code_);
    std::vector<Generation> all = generations_of(subject, possible_gpus(code_));
    if (all.empty())
      throw InputError("{}: no library or program in it has GPU code, so there is nothing to split",
                       report_.input);
    if (options_.cuts.gpus.empty()) return all;
    std::vector<Arch> named = options_.cuts.gpus;
    for (const Arch gpu : named) {
      if (generations_of(subject, {gpu}).empty())
        throw InputError("--gpu: {} has no code of its own for {}", report_.input, gpu_label(gpu));
    }
    for (const Generation& generation : all) {
      for (const Arch gpu : generation.gpus) {
        if (std::ranges::count(named, gpu) > 0) continue;
        if (!options_.cuts.ptx_from || gpu < std::ranges::max(options_.cuts.gpus))
          report_.lost_gpus.push_back(gpu.name());
      }
    }
    return generations_of(subject, named);
  }

  prune::Options cuts_for(const std::vector<Arch>& gpus) const {
    prune::Options cuts = options_.cuts;
    // Only the newest GPU's wheel is the one for later GPUs.
    if (cuts.ptx_from && std::ranges::count(gpus, std::ranges::max(cuts.gpus)) == 0) cuts.ptx_from.reset();
    cuts.gpus = gpus;
    // What had no code for a GPU loses nothing there.
    cuts.optional_files = {"*"};
    return cuts;
  }

  const prune::PrunedWheel& pruned_for(const std::vector<Generation>& parts) {
    std::vector<Arch> gpus;
    for (const Generation& part : parts) gpus.insert(gpus.end(), part.gpus.begin(), part.gpus.end());
    if (!made_.contains(gpus)) {
      spdlog::info("trying a wheel{}", gpus.empty() ? "" : " from " + gpu_label(gpus.front()) + " on");
      const prune::Options cuts = cuts_for(gpus);
      prune::PrunedWheel pruned = pruner_.prune(cuts);
      require_nothing_lost(pruned.tally, gpus);
      pruned.tally = {};
      made_.emplace(gpus, std::move(pruned));
    }
    return made_.at(gpus);
  }

  // The same check as `matrix diff`, for this wheel's share of the GPUs.
  void require_nothing_lost(const prune::Tally& tally, const std::vector<Arch>& gpus) const {
    const check::Subject before = subject_of(tally.before());
    const check::Subject after = subject_of(tally.after());
    for (const check::Check& each :
         check::check(after, {&before, 1}, {.gpus = gpus, .newly_lost_kernels = true})) {
      if (each.outcome != check::Outcome::within)
        throw EnvironmentError("a wheel of the split fails its check, so nothing was written: it {}",
                               each.problem.summary);
    }
  }

  uint64_t size_of(const std::vector<Generation>& parts) {
    // Room for the longer names, and for a variant's own file.
    const uint64_t naming_bytes =
        1000 + 64 * std::ranges::count_if(pruner_.wheel().members(), [](const auto& member) {
                 return contains(member.name, ".dist-info/") || contains(member.name, ".data/");
               });
    pruned_for(parts).draft.write(work_ / "trial");
    return fs::file_size(work_ / "trial") + naming_bytes;
  }

  std::vector<std::vector<Generation>> choose_groups() {
    std::vector<Generation> parts;
    std::vector<uint64_t> sizes;
    for (const Generation& generation : find_generations()) {
      const bool too_large = options_.size_budget && is_over(size_of({generation}));
      for (const Generation& part : too_large ? chips_of(generation, code_) : std::vector{generation}) {
        parts.push_back(part);
        sizes.push_back(options_.size_budget ? size_of({part}) : 0);
      }
    }
    std::vector<std::vector<Generation>> groups;
    if (!options_.size_budget || is_over(std::ranges::max(sizes))) {
      for (const Generation& part : parts) groups.push_back({part});
      return groups;
    }
    const auto parts_of = [&](const Group& group) {
      std::vector<Generation> chosen;
      for (const size_t index : group) chosen.push_back(parts[index]);
      return chosen;
    };
    // No code is for sm_00, so that wheel has only what all share.
    const uint64_t shared_bytes = size_of({{.gpus = {Arch()}}});
    for (const Group& group : fewest_groups(sizes, shared_bytes, *options_.size_budget,
                                            [&](const Group& tried) { return size_of(parts_of(tried)); }))
      groups.push_back(parts_of(group));
    return groups;
  }

  void add_wheel(const std::vector<Generation>& parts, const fs::path& out) {
    const prune::PrunedWheel& pruned = pruned_for(parts);
    SplitWheel& wheel =
        report_.wheels.emplace_back(SplitWheel{.label = label_of(parts), .gpus = pruned.report.gpus});
    std::vector<ServedGpu> served = pruned.report.serves;
    if (cuts_for(parts.back().gpus).ptx_from && !served.empty() && served.back().gpu == future_gpus.name())
      wheel.gpus.push_back(future_gpus.name());
    std::erase_if(served, [&](const ServedGpu& gpu) { return std::ranges::count(wheel.gpus, gpu.gpu) == 0; });
    if (!served.empty())
      wheel.least_driver = std::ranges::min(served, {}, [](const auto& gpu) {
                             return Version::of(gpu.least_driver);
                           }).least_driver;
    wheel::Draft draft = pruned.draft;
    wheel.file = naming_.apply(wheel.label, wheel.gpus, Version::of(wheel.least_driver), draft);
    draft.write(work_ / wheel.file);
    wheel.bytes = fs::file_size(work_ / wheel.file);
    wheel.install =
        naming_.install_command(wheel.label, options_.url.empty() ? "file://" + out.string() : options_.url);
    for (const Problem& finding : pruned.report.findings) {
      if (finding.kind != "no-code-for-gpu" &&
          std::ranges::count(report_.findings, finding.kind, &Problem::kind) == 0)
        report_.findings.push_back(finding);
    }
  }

  const SplitOptions& options_;
  TemporaryFolder work_;
  prune::WheelPruner pruner_;
  binary::Package code_;
  Naming naming_;
  SplitReport report_;
  std::map<std::vector<Arch>, prune::PrunedWheel> made_;
};

}  // namespace

SplitReport split_wheel(const fs::path& input, const fs::path& out, const SplitOptions& options) {
  if (!wheel::is_wheel(input))
    throw InputError("{}: {}", input.string(), fs::exists(input) ? "not a wheel" : "there is no such file");
  if (fs::exists(out) && !fs::is_directory(out)) throw InputError("--out: {} is not a folder", out.string());
  const fs::path folder = (fs::weakly_canonical(fs::absolute(out)) / "").parent_path();
  return Splitter(input, folder, options).split(folder);
}

}  // namespace matrix::package
