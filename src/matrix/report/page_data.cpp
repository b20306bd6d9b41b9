#include "matrix/report/page_data.hpp"

#include <algorithm>
#include <cmath>

#include "check/timing/statistics.hpp"
#include "core/results/wording.hpp"
#include "core/text/strings.hpp"
#include "matrix/report/notes.hpp"
#include "matrix/report/program_parts.hpp"

namespace matrix::report {
namespace {

// Stores each distinct value once, and gives its place.
class Pool {
 public:
  size_t add(Json value) {
    const auto [place, is_new] = places_.try_emplace(json_text(value, -1), values_.size());
    if (is_new) values_.push_back(std::move(value));
    return place->second;
  }
  template <typename T>
  Json add_each(const std::vector<T>& values) {
    Json places = Json::array();
    for (const auto& value : values) places.push_back(add(as_json(value)));
    return places;
  }
  Json take() { return std::move(values_); }

 private:
  std::unordered_map<std::string, size_t> places_;
  Json values_ = Json::array();
};

// As a struct's JSON, but without its bulky fields.
template <typename T>
Json json_without(const T& value, std::initializer_list<std::string_view> left_out) {
  Json object = Json::object();
  boost::pfr::for_each_field_with_name(value, [&](std::string_view name, const auto& field) {
    if (std::ranges::count(left_out, name) > 0) return;
    if (Json json = as_json(field); !json.is_null()) object[std::string(name)] = std::move(json);
  });
  return object;
}

// The page shows three digits; more would only make the file larger.
double rounded(double value) {
  if (!std::isnormal(value)) return value;
  const double scale = std::pow(10, std::max(0.0, 3 - std::floor(std::log10(std::abs(value)))));
  return std::round(value * scale) / scale;
}

// Every sample, or if there are too many, evenly spaced quantiles from the least to the greatest. They are
// stored as steps, in thousandths of the median, which compress well.
Json sample_steps(std::vector<double> samples, double median, size_t at_most) {
  std::ranges::sort(samples);
  const size_t count = std::min(samples.size(), at_most);
  Json steps = Json::array();
  int64_t previous = 1000;
  for (size_t i = 0; i < count; ++i) {
    const size_t rank = count == 1 ? 0 : (i * (samples.size() - 1) + (count - 1) / 2) / (count - 1);
    const int64_t value = std::llround(samples[rank] / median * 1000);
    steps.push_back(value - previous);
    previous = value;
  }
  return steps;
}

// One more than a multiple of four, so that the quartiles are among the quantiles.
size_t quantiles_per_case(const Results& results) {
  constexpr size_t room = 500'000;
  size_t cases = 1;
  for (const auto& cell : results.cells) {
    for (const auto& run : cell.timings) cases += run.cases.size();
  }
  return std::clamp<size_t>(room / cases / 4, 1, 100) * 4 + 1;
}

// What the grid of cases shows: [case, status, median, verdict, ratio, low, high].
Json case_row(const CaseResult& result, Pool& pool) {
  Json row = {pool.add({result.name, result.description, result.model, result.weight, result.report}),
              pool.add(as_json(result.status)), result.median_us ? Json(rounded(*result.median_us)) : Json()};
  if (const auto& time = result.comparison) {
    row.push_back(pool.add(as_json(time->verdict)));
    for (const double value : {time->ratio, time->low, time->high}) row.push_back(rounded(value));
  }
  return row;
}

// What one case's page adds: [setting, causes, sample count, sample steps, kernel times, error in percent of
// the tolerance].
Json case_detail(const CaseResult& result, Pool& pool, size_t quantiles) {
  std::vector<double> samples;
  for (const auto& process : result.samples_us) samples.insert(samples.end(), process.begin(), process.end());
  Json kernels = Json::array();
  Json times = Json::array();
  for (const auto& kernel : result.kernels) {
    kernels.push_back({pool.add(kernel.name), kernel.launches});
    times.push_back(rounded(kernel.microseconds));
  }
  const Json setting = {{"reason", result.reason},
                        {"algorithm", result.algorithm},
                        {"workspace_bytes", result.workspace_bytes},
                        {"processes", result.samples_us.size()},
                        {"kernels", kernels},
                        {"notes", result.notes},
                        {"passed_over", as_json(result.passed_over)}};
  const bool has_median = result.median_us.value_or(0) > 0;
  return {pool.add(setting),
          pool.add_each(result.causes),
          samples.size(),
          has_median ? sample_steps(samples, *result.median_us, quantiles) : Json::array(),
          times,
          result.error_share ? Json(std::ceil(*result.error_share * 100)) : Json()};
}

// An array with an entry for each cell, made by `entry_of(cell, pool)`.
template <typename Entry>
Json pooled_block(const Results& results, const Entry& entry_of) {
  Pool pool;
  Json cells = Json::array();
  for (const auto& cell : results.cells) cells.push_back(entry_of(cell, pool));
  return {{"cells", std::move(cells)}, {"pool", pool.take()}};
}

template <typename Row>
Json case_block(const Results& results, const Row& row_of) {
  return pooled_block(results, [&](const CellResult& cell, Pool& pool) {
    Json runs = Json::array();
    for (const auto& run : cell.timings) {
      Json rows = Json::array();
      for (const auto& result : run.cases) rows.push_back(row_of(result, pool));
      runs.push_back(std::move(rows));
    }
    return runs;
  });
}

Json cell_summary(const CellResult& cell) {
  Json summary = json_without(cell, {"size", "coverage", "findings", "timings", "provenance"});
  if (cell.size) summary["size"] = json_without(*cell.size, {"files", "other_files"});
  if (cell.coverage) summary["coverage"] = json_without(*cell.coverage, {"libraries", "lost_kernels"});
  Json& runs = summary["timings"] = Json::array();
  for (const auto& run : cell.timings) {
    runs.push_back(
        json_without(run, {"cases", "models", "relations", "loaded_libraries", "kernel_index", "program"}));
    runs.back()["case_count"] = run.cases.size();
  }
  return summary;
}

Json cell_detail(const CellResult& cell, Pool& pool) {
  Json runs = Json::array();
  for (const auto& run : cell.timings) {
    runs.push_back({{"models", as_json(run.models)},
                    {"relations", pool.add_each(run.relations)},
                    {"loaded_libraries", pool.add(run.loaded_libraries)}});
  }
  return {{"files", cell.size ? pool.add_each(cell.size->files) : Json::array()},
          {"libraries", cell.coverage ? pool.add_each(cell.coverage->libraries) : Json::array()},
          {"findings", pool.add_each(cell.findings)},
          {"packages", pool.add_each(cell.provenance.packages)},
          {"provenance", json_without(cell.provenance, {"packages"})},
          {"runs", runs}};
}

// The reader's choice of cells decides which baseline is the fastest, so each cell is compared with all of
// them. Where that is too much work, the page knows only those that it opens with.
void compare_with_anchors(recommend::Candidates& cells, const recommend::Goal& goal,
                          std::vector<recommend::CellCheck>& problems) {
  constexpr size_t most_case_pairs = 300'000;
  std::map<std::string, std::set<std::string>> anchors;
  size_t pairs = 0;
  for (const recommend::Candidate& cell : cells.all()) {
    for (const recommend::Speed& speed : cell.speeds) {
      if (speed.anchor == cell.id) anchors[speed.gpu].insert(cell.id);
    }
  }
  for (const CellResult& cell : cells.results().cells) {
    for (const GpuRun& run : cell.timings) pairs += (run.cases.size() + 10) * anchors[run.gpu.name].size();
  }
  if (pairs > most_case_pairs) {
    anchors.clear();
    for (const auto& [gpu, id] : recommend::references_for(cells, {.only = goal.only})) anchors[gpu] = {id};
  }
  for (const recommend::Candidate& cell : cells.all()) {
    for (const recommend::Speed& speed : cell.speeds) {
      std::set<std::string> others = anchors[speed.gpu];
      others.insert(speed.anchor);
      others.erase(cell.id);
      for (const std::string& other : others)
        recommend::add_slowdown(problems, cells.compare_times(cell, speed.gpu, other));
    }
  }
}

Json core_block(const Results& results, const recommend::Goal& goal) {
  const check::Limits& limits = goal.limits;
  std::vector<std::string> targets;
  for (const Arch gpu : limits.gpus) targets.push_back(gpu.name());
  const auto gpu_models = known_gpus();
  auto gpus = targets;
  for (const auto& [sm, models] : gpu_models) gpus.push_back(sm);
  recommend::Candidates candidates(results, architectures_named(gpus), goal.failed_gates);
  auto problems = recommend::problems_of(candidates);
  compare_with_anchors(candidates, goal, problems);
  recommend::sort_problems(problems);

  Json core = json_without(results, {"cells", "kernel_lists"});
  core["axes"] = varying_axes(results);
  core["confidence"] = fmt::format("{:g}%", check::interval_confidence * 100);
  core["limits"] = {{"budget_bytes", as_json(limits.size_budget)},
                    {"measure", as_json(goal.measure)},
                    {"slowdown", *limits.slowdown},
                    {"case_slowdown", *limits.case_slowdown},
                    {"gpus", targets},
                    {"only", as_json(goal.only)}};
  core["presets"] = as_json(named_budgets());
  core["offered_gpus"] = by_architecture(gpus);
  core["gpu_models"] = gpu_models;
  for (const recommend::Candidate& cell : candidates.all())
    gpus.insert(gpus.end(), cell.serves.begin(), cell.serves.end());
  for (const CellResult& cell : results.cells) {
    if (!cell.coverage) continue;
    for (const auto& library : cell.coverage->libraries) {
      for (const auto& [sm, counts] : library.by_sm) gpus.push_back(sm);
    }
  }
  for (const auto& sm : by_architecture(gpus)) core["gpu_labels"][sm] = gpu_label(sm);
  core["program_parts"] = as_json(program_parts(results));
  core["candidates"] = as_json(candidates.all());
  core["problems"] = as_json(problems);
  for (const auto& name : names_of<recommend::Obstacle>())
    core["obstacles"][name] = recommend::obstacle_phrase(parse_enum<recommend::Obstacle>(name));
  std::vector<const CellResult*> every_cell;
  for (const auto& cell : results.cells) every_cell.push_back(&cell);
  core["notes"] = as_json(notes_of(results, every_cell));
  Json& cells = core["cells"] = Json::array();
  for (const auto& cell : results.cells) cells.push_back(cell_summary(cell));
  return core;
}

}  // namespace

std::map<std::string, Json> page_data(const Results& results, const recommend::Goal& goal) {
  const size_t quantiles = quantiles_per_case(results);
  std::map<std::string, Json> blocks;
  blocks["core"] = core_block(results, goal);
  blocks["details"] = pooled_block(results, cell_detail);
  blocks["lost"] = pooled_block(results, [](const CellResult& cell, Pool& pool) {
    return cell.coverage ? pool.add_each(cell.coverage->lost_kernels) : Json::array();
  });
  blocks["cases"] = case_block(results, case_row);
  blocks["case-details"] = case_block(
      results, [&](const CaseResult& result, Pool& pool) { return case_detail(result, pool, quantiles); });
  return blocks;
}

}  // namespace matrix::report
