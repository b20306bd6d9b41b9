#include "matrix/search/search.hpp"

#include <chrono>

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include "core/gpu/arch.hpp"
#include "core/gpu/nvidia_libraries.hpp"
#include "core/text/enum_names.hpp"
#include "core/text/units.hpp"
#include "matrix/search/proposals.hpp"
#include "matrix/search/standings.hpp"

namespace matrix::search {
namespace {

constexpr size_t baseline = 0;
constexpr int most_rounds = 3;

class Searcher {
 public:
  Searcher(const SearchGoal& goal, const Suite& suite, Results& results, const SearchHooks& hooks)
      : suite_(suite), hooks_(hooks), results_(results), result_{.suite = suite.name, .goal = goal} {
    result_.cost.suite_cases = static_cast<unsigned>(suite.cases.size());
  }

  SearchResult run() {
    const std::vector<size_t> links = build_links();
    std::set<std::string> extra_probes;
    if (!hooks_.time) conclude();
    for (int round = 0; hooks_.time && round < most_rounds; ++round) {
      start_screening(extra_probes);
      const size_t best = descend(with_subsets(links));
      if (round == 0) go_on_past_the_goal(best);
      if (round > 0 && at(best).standing == Standing::meets) break;
      if (round == 0) result_.recommendation = at(baseline).name;
      if (hooks_.save) hooks_.save(result_);
      const auto against_best = time_finalists(best, round == 0);
      if (at(best).standing == Standing::meets) break;
      extra_probes.insert(against_best.begin(), against_best.end());
    }
    result_.finished = true;
    return result_;
  }

 private:
  SearchCandidate& at(size_t index) { return result_.candidates[index]; }

  std::optional<size_t> find(const LinkProfile& link) const {
    const auto found = std::ranges::find(result_.candidates, link, &SearchCandidate::link);
    return found == result_.candidates.end() ? std::nullopt
                                             : std::optional<size_t>(found - result_.candidates.begin());
  }

  std::vector<size_t> build(const std::vector<LinkProfile>& links) {
    std::vector<LinkProfile> fresh = links;
    std::erase_if(fresh, [&](const LinkProfile& link) { return find(link).has_value(); });
    const auto start = std::chrono::steady_clock::now();
    if (!fresh.empty()) std::ranges::move(hooks_.build(fresh), std::back_inserter(droppable_));
    result_.cost.build_seconds +=
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    for (size_t i = 0; i < fresh.size(); ++i)
      result_.cost.builds += standings_.add_next().shipped_bytes ? 1 : 0;
    std::vector<size_t> indices;
    for (const auto& link : links) indices.push_back(*find(link));
    return indices;
  }

  // Builds the baseline and each way to link, side by side. Returns those that are smaller than the baseline.
  std::vector<size_t> build_links() {
    std::vector<LinkProfile> ways =
        ways_to_link(result_.goal.gpus, result_.goal.modify_nvidia_libraries.has_value());
    ways.emplace(ways.begin());
    std::vector<size_t> links = build(ways);
    links.erase(links.begin());
    const auto is_built = [&](size_t index) { return at(index).standing != Standing::not_built; };
    // Without nvprune, the archives are linked as they are.
    if (std::ranges::none_of(links, is_built)) links = build(ways_to_link({}, false));
    // Beside a static cuBLAS the shared cuBLASLt ships only for cuDNN, which few workloads make load it.
    for (const size_t index : std::vector(links)) {
      if (hooks_.time && std::ranges::count(droppable_[index], "cublaslt") > 0) {
        links.push_back(build({without(at(index).link, "cublaslt")}).front());
      }
    }
    std::erase_if(links, [&](size_t index) { return at(index).standing != Standing::possible; });
    return links;
  }

  std::vector<GpuRun> time(const std::vector<size_t>& indices, const Suite& suite, unsigned processes) {
    std::vector<LinkProfile> links;
    for (const size_t index : indices) links.push_back(at(index).link);
    std::vector<GpuRun> runs = hooks_.time(links, suite, processes);
    for (const GpuRun& run : runs) result_.cost.gpu_seconds += run.seconds;
    if (indices.front() == baseline) check_baseline(runs.front());
    return runs;
  }

  void check_baseline(const GpuRun& run) {
    if (std::ranges::count(run.cases, CaseStatus::ok, &CaseResult::status) == 0) {
      throw EnvironmentError("the baseline runs no case on {}: {}", run.gpu.name,
                             run.cases.empty() ? run.not_run_reason : run.cases.front().reason);
    }
    result_.gpu = run.gpu;
    baseline_run_ = run;
  }

  void start_screening(const std::set<std::string>& extra_probes) {
    probes_ = probes_of(suite_, extra_probes);
    result_.cost.probe_cases = static_cast<unsigned>(probes_.cases.size());
    screened_ = {baseline};
    time({baseline}, probes_, 1);
    ++result_.cost.screening_runs;
  }

  void screen(size_t index) {
    if (at(index).standing != Standing::possible || !screened_.insert(index).second) return;
    standings_.screen(index, time({index}, probes_, 1).front(), baseline_run_);
    ++result_.cost.screening_runs;
    log(index);
  }

  void log(size_t index) {
    spdlog::info("{} ({}): {}{}", at(index).name, format_bytes(*at(index).shipped_bytes),
                 name_of(at(index).standing), at(index).reason.empty() ? "" : ", " + at(index).reason);
  }

  bool passes(size_t index) {
    screen(index);
    return at(index).standing >= Standing::possible;
  }

  // Adds NVIDIA's smaller packages, such as cuDNN JIT. Leaving out one part at a time does not get there: a
  // library that finds some of its parts may insist on all. Each is tried as NVIDIA ships it, and if that
  // passes, with every way to link the other libraries. Returns them all, smallest first.
  std::vector<size_t> with_subsets(std::vector<size_t> links) {
    for (const NvidiaLibrary& library : library_table().libraries) {
      for (const auto& [title, kept] : library.subsets) {
        const auto absent = parts_outside(library, kept, results_.cells[baseline].size->files);
        if (absent.empty()) continue;
        const auto cut = [&](size_t from) {
          LinkProfile link = at(from).link;
          for (const std::string& part : absent) link = without(link, part);
          return build({link}).front();
        };
        const size_t as_shipped = subsets_[title] = cut(baseline);
        if (!passes(as_shipped)) continue;
        for (const size_t index : std::vector(links)) {
          if (at(index).link.mode(library.name) == LinkMode::dynamic) links.push_back(cut(index));
        }
        links.push_back(as_shipped);
      }
    }
    std::ranges::stable_sort(links, {}, [&](size_t index) { return at(index).shipped_bytes; });
    return links;
  }

  // Leaves out one library after another, and keeps each step that `accept` takes. Each is tried only once.
  size_t walk(size_t current, std::set<std::string> tried,
              const std::function<bool(const std::string&, size_t)>& accept) {
    for (size_t i = 0; i < droppable_[current].size();) {
      const std::string library = droppable_[current][i++];
      if (!tried.insert(library).second) continue;
      const size_t next = build({without(at(current).link, library)}).front();
      if (at(next).standing == Standing::possible) standings_.require_smaller(next, current);
      if (accept(library, next)) std::tie(current, i) = std::pair(next, 0);
    }
    return current;
  }

  size_t descend(const std::vector<size_t>& links) {
    const auto link = std::ranges::find_if(links, [&](size_t index) { return passes(index); });
    return walk(link != links.end() ? *link : baseline, {}, [&](const std::string& step, size_t next) {
      if (passes(next)) return true;
      if (at(next).standing < Standing::too_slow) dead_ends_.insert(step);
      return false;
    });
  }

  // For the frontier's slow end: the steps that were refused only for their speed, one on top of another.
  void go_on_past_the_goal(size_t best) {
    walk(best, dead_ends_, [&](const std::string& /*step*/, size_t next) {
      screen(next);
      return at(next).standing >= Standing::too_slow;
    });
  }

  // Returns the cases that speak against `best`. In a later round, it meets only the earlier round's pick.
  std::vector<std::string> time_finalists(size_t best, bool first_round) {
    std::vector<size_t> finalists = {baseline};
    const auto enter = [&](size_t index) {
      if (std::ranges::count(finalists, index) == 0) finalists.push_back(index);
    };
    enter(best);
    if (!first_round) enter(&chosen() - result_.candidates.data());
    for (const size_t index : standings_.contenders()) {
      if (first_round && finalists.size() <= result_.goal.finalists) enter(index);
    }
    std::vector<GpuRun> runs = time(finalists, suite_, result_.goal.processes);
    result_.cost.suite_runs += static_cast<unsigned>(finalists.size());
    unusable_cases_ =
        suite_.cases.size() - std::ranges::count(runs.front().cases, CaseStatus::ok, &CaseResult::status);
    for (CellResult& cell : results_.cells) cell.timings.clear();
    for (size_t i = 0; i < finalists.size(); ++i) {
      warnings_.insert(runs[i].warnings.begin(), runs[i].warnings.end());
      results_.cells[finalists[i]].timings = {std::move(runs[i])};
    }
    auto against = conclude();
    for (const auto& [index, cases] : against) log(index);
    return against[best];
  }

  const SearchCandidate& chosen() const {
    return *std::ranges::find(result_.candidates, result_.recommendation, &SearchCandidate::name);
  }

  std::vector<std::string> notes(const SearchCandidate& chosen) const {
    if (!result_.gpu) {
      return {
          "Nothing ran on a GPU. The sizes are measured, and the speed is not. The "
          "recommendation has every kernel for the target GPUs that the archives hold and the payload can "
          "reach. No library was left out, since only a run shows which are needed."};
    }
    std::vector<std::string> notes = {
        fmt::format("This holds for the suite '{}' with these library versions, and for no other workload: "
                    "another shape, type or "
                    "operation may need what was left out, and may then fail or silently run slower.",
                    suite_.name)};
    std::vector<std::string> others = result_.goal.gpus;
    std::erase_if(
        others, [&](const std::string& gpu) { return parse_arch(gpu).sm == parse_arch(result_.gpu->sm).sm; });
    if (!others.empty()) {
      notes.push_back(
          fmt::format("Nothing ran on {}: only the binaries show that pruning kept that code{}.",
                      fmt::join(others, " or "),
                      chosen.link.drop.empty() ? "" : ", and other GPUs may need the libraries left out"));
    }
    if (unusable_cases_ > 0) {
      notes.push_back(fmt::format("The baseline itself does not run {}, so no candidate was checked on that.",
                                  count_of(unusable_cases_, "case")));
    }
    for (const auto& [title, index] : subsets_) {
      notes.push_back(
          fmt::format("{} has the files of NVIDIA's {} package.", result_.candidates[index].name, title));
    }
    for (const auto& warning : warnings_) notes.push_back(fmt::format("While timing: {}.", warning));
    return notes;
  }

  std::map<size_t, std::vector<std::string>> conclude() {
    auto against = standings_.conclude();
    std::ranges::move(notes(chosen()), std::back_inserter(result_.notes));
    return against;
  }

  const Suite& suite_;
  const SearchHooks& hooks_;
  Results& results_;
  SearchResult result_;
  Standings standings_{results_, result_};
  // By candidate.
  std::vector<std::vector<std::string>> droppable_;
  Suite probes_;
  // The baseline's latest run, and what has been screened against it.
  GpuRun baseline_run_;
  std::set<size_t> screened_;
  // Steps that broke a case or saved nothing.
  std::set<std::string> dead_ends_;
  // The candidate that is each of NVIDIA's smaller packages, by its title.
  std::map<std::string, size_t> subsets_;
  size_t unusable_cases_ = 0;
  std::set<std::string> warnings_;
};

}  // namespace

SearchResult search(const SearchGoal& goal, const Suite& suite, Results& results, const SearchHooks& hooks) {
  return Searcher(goal, suite, results, hooks).run();
}

}  // namespace matrix::search
