#include "package/prune/budget.hpp"

#include <ranges>

#include <spdlog/spdlog.h>

#include "core/binary/device/drivers.hpp"
#include "core/text/strings.hpp"
#include "core/text/units.hpp"

namespace matrix::prune {
namespace {

std::string losses_of(const PruneReport& report) {
  return "loses " + listed(gpu_labels(report.lost_gpus), report.lost_gpus.size());
}

// Every figure comes from a real attempt.
class ChoiceFinder {
 public:
  ChoiceFinder(Pruning& pruning, const std::string& typed_input, const Options& options, const Budget& budget)
      : pruning_(pruning), typed_input_(typed_input), options_(options), budget_(budget) {}

  void try_compression() {
    Options packed = options_;
    packed.compress = true;
    const PruneReport report = pruning_.attempt(packed);
    offer("prune", packed, report.bytes_after,
          joined({report.raised_drivers.empty()
                      ? ""
                      : "needs a newer driver: " + package::served_text(report.raised_drivers),
                  report.lost_gpus.empty() ? "" : losses_of(report)},
                 "; it "));
  }

  void try_without_ptx(const PruneReport& whole) {
    if (std::ranges::count(whole.serves, Reach::jit, &package::ServedGpu::reach) == 0 ||
        !options_.gpus.empty())
      return;
    Options fewer = options_;
    fewer.dropped_kinds.insert(CodeKind::ptx);
    offer_fewer_gpus(fewer);
  }

  void try_newest(const std::vector<package::Generation>& generations) {
    for (size_t first = 1; first < generations.size(); ++first) {
      if (offer_fewer_gpus(only_for(std::span(generations).subspan(first)))) return;
    }
  }

  // The last resort, from the newest GPU down.
  void try_one_gpu(const PruneReport& whole) {
    for (const package::ServedGpu& served : whole.serves | std::views::reverse) {
      if (!choices.empty() || served.reach != Reach::native || options_.gpus.size() == 1) continue;
      const Arch gpu = architecture_named(served.gpu).value();
      offer_fewer_gpus(only_for(std::array{package::Generation{gpu, {gpu}}}));
    }
  }

  void try_split(const std::vector<package::Generation>& generations) {
    if (generations.size() < 2 || !wheel::is_wheel(pruning_.input())) return;
    uint64_t largest = 0;
    for (size_t index = 0; index < generations.size() && largest <= budget_.bytes; ++index)
      largest = std::max(largest, pruning_.attempt(only_for({&generations[index], 1})).bytes_after);
    offer("split", options_, largest, "loses no GPU, but users must choose their wheel");
  }

  std::vector<Choice> choices;

 private:
  Options only_for(std::span<const package::Generation> generations) const {
    Options fewer = options_;
    fewer.gpus.clear();
    fewer.ptx_from.reset();
    for (const package::Generation& generation : generations) {
      for (const Arch gpu : generation.gpus) {
        if (gpu != future_gpus) fewer.gpus.push_back(gpu);
        if (gpu == future_gpus && !fewer.gpus.empty()) fewer.ptx_from = fewer.gpus.back();
      }
    }
    return fewer;
  }

  bool offer_fewer_gpus(const Options& fewer) {
    const PruneReport report = pruning_.attempt(fewer);
    return offer("prune", fewer, report.bytes_after, losses_of(report));
  }

  bool offer(const char* command, const Options& options, uint64_t bytes, std::string cost) {
    if (bytes > budget_.bytes) return false;
    std::vector<std::string> words = {"matrix", command, typed_input_};
    std::ranges::copy(flags_of(options), std::back_inserter(words));
    words.insert(words.end(), {"--size-budget", budget_spelling(budget_.bytes), "--out", "pruned/"});
    choices.push_back({shell_join(words), bytes, std::move(cost)});
    return true;
  }

  Pruning& pruning_;
  const std::string& typed_input_;
  const Options& options_;
  const Budget& budget_;
};

// Of the GPUs that every file serves.
std::vector<package::Generation> served_generations(const PruneReport& report) {
  std::vector<package::Generation> generations;
  for (const package::ServedGpu& served : report.serves)
    package::add_to_generations(architecture_named(served.gpu).value(), served.reach, generations);
  return generations;
}

}  // namespace

std::vector<package::ServedGpu> beyond_driver(const PruneReport& report,
                                              const std::optional<Version>& driver) {
  std::vector<package::ServedGpu> gpus = report.raised_drivers;
  std::erase_if(gpus, [&](const package::ServedGpu& gpu) {
    return !driver || binary::driver_meets(*driver, Version::of(gpu.least_driver));
  });
  return gpus;
}

PruneReport fit_budget(Pruning& pruning, const std::string& typed_input, Options options,
                       const Budget& budget, const std::optional<Version>& driver) {
  PruneReport report = pruning.attempt(options);
  bool barred = false;
  // The cheapest first: the last one costs older drivers.
  for (bool Options::* const cut : {&Options::strip_debug, &Options::strip_symbols, &Options::compress}) {
    if (report.bytes_after <= budget.bytes || options.*cut) continue;
    options.*cut = true;
    spdlog::info("{} is over the budget; trying {}", format_bytes(report.bytes_after),
                 shell_join(flags_of(options)));
    PruneReport next = pruning.attempt(options);
    barred = !beyond_driver(next, driver).empty() || next.lost_gpus != report.lost_gpus;
    options.*cut = !barred;
    if (!barred) report = std::move(next);
  }
  report.size_budget = budget.bytes;
  if (report.bytes_after <= budget.bytes) return report;
  spdlog::info("{} is over the budget; looking for what would fit", format_bytes(report.bytes_after));
  ChoiceFinder finder(pruning, typed_input, options, budget);
  if (barred) finder.try_compression();
  finder.try_split(served_generations(report));
  finder.try_without_ptx(report);
  finder.try_newest(served_generations(report));
  finder.try_one_gpu(report);
  report.choices = std::move(finder.choices);
  return report;
}

}  // namespace matrix::prune
