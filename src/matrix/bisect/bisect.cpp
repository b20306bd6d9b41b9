#include "matrix/bisect/bisect.hpp"

#include <cmath>

#include <spdlog/spdlog.h>

#include "check/timing/check_times.hpp"
#include "check/timing/program_changes.hpp"
#include "core/text/units.hpp"
#include "matrix/bisect/bug_report.hpp"
#include "matrix/pipeline/program_setup.hpp"
#include "matrix/pipeline/timing.hpp"
#include "workload/logs/imported_suite.hpp"

namespace matrix::bisect {
namespace {

bool has_finding(const CellResult& cell, std::string_view kind) {
  return std::ranges::count(cell.findings, kind, &Problem::kind) > 0;
}

// What a release does that the good end does not.
struct Symptom {
  bool judged = true;
  std::optional<Fault> fault;
  std::string case_name;
  std::string text;
  std::optional<Comparison> time;
};

Symptom symptom_in_times(const check::RunDifference& run, const std::string& only_case, double limit) {
  Symptom worst;
  for (const check::Check& each : check::check_times(run, {.case_slowdown = limit})) {
    if (each.case_name.empty() || (!only_case.empty() && each.case_name != only_case)) continue;
    const check::CaseDifference& work =
        *std::ranges::find(run.cases, each.case_name, &check::CaseDifference::name);
    Symptom found{
        .case_name = each.case_name,
        .text = joined({each.problem.summary, each.outcome == check::Outcome::over ? "" : each.problem.cause},
                       ": ")};
    if (each.outcome == check::Outcome::over) {
      found.fault = each.reason == check::Reason::wrong_values ? Fault::wrong
                    : each.reason == check::Reason::slow_case  ? Fault::slower
                                                               : Fault::failing;
    }
    if (found.fault == Fault::wrong || found.fault == Fault::failing) found.text = work.own->reason;
    if (work.pairing == check::Pairing::compared) found.time = work.time.comparison;
    found.judged =
        found.fault || only_case.empty() || (each.reason == check::Reason::noisy && std::isinf(limit));
    const auto rank = [](const Symptom& symptom) {
      return std::tuple(symptom.fault && symptom.fault != Fault::slower, symptom.fault.has_value(),
                        !symptom.judged, symptom.time.value_or(Comparison()).ratio);
    };
    if ((found.fault || !found.judged) && rank(found) > rank(worst)) worst = found;
  }
  const auto own = std::ranges::find(run.cases, only_case, &check::CaseDifference::name);
  if (own != run.cases.end() && own->pairing == check::Pairing::compared && !std::isinf(limit)) {
    worst.time = own->time.comparison;
    if (worst.text.empty())
      worst.text = format_interval(worst.time->ratio, worst.time->low, worst.time->high);
  }
  return worst;
}

// `only_case` may be empty, for any.
Symptom symptom_of(const Attempt& attempt, const Attempt& good, const std::string& only_case, double limit) {
  const CellResult& cell = attempt.cell();
  const bool ran = cell.provenance.loaded || !cell.timings.empty();
  if (cell.status != CellStatus::ok) {
    const bool judged = ran && !has_finding(cell, "swap-failed") && !has_finding(cell, "skipped-by-program");
    return {judged, judged ? std::optional(Fault::failing) : std::nullopt, "", cell.reason};
  }
  const check::Subject reference = check::subject_of(good.build->results, good.cell(), good.version);
  const check::Subject subject = check::subject_of(attempt.build->results, cell);
  const std::vector<check::RunDifference> runs = check::compare_runs(subject, &reference);
  if (!runs.empty()) return symptom_in_times(runs.front(), only_case, limit);
  // A program that ran without a GPU is judged by its exit status.
  const bool untimed = ran && cell.timings.empty();
  return {untimed, std::nullopt, "", untimed ? "it ran" : check::why_not_timed(subject)};
}

class Bisector {
 public:
  Bisector(const Request& request, Store& store)
      : request_(request), store_(store), plan_(request.plan), axis_(request.range.axis) {
    plan_.sizes_only = workload::find_gpus().devices.empty();
    if (!runs_program() && plan_.sizes_only)
      throw plan::Unavailable(
          "a suite needs a GPU, and there is none here: {}; to judge by a command's exit status, give it "
          "after --",
          workload::find_gpus().reason);
    if (!runs_program() && !component_of(axis_))
      throw InputError("a suite can bisect only cuda and cudnn; for {}, give a command after --", axis_);
    const auto names_axis = [&](const std::string& each) {
      return contains(each, "$" + axis_) || contains(each, "${" + axis_);
    };
    if (find_library(axis_) == nullptr && std::ranges::none_of(plan_.typed.requirements, names_axis))
      plan_.typed.requirements.push_back(fmt::format("{0}==${{{0}}}", axis_));
    // The logs are wanted, and a container would not pass them on.
    plan_.backend = plan::BackendChoice::host;
  }

  Bisection run() {
    Bisection found{.axis = axis_};
    found.releases = releases_in(request_.range, cuda_major(), plan_, store_, found.notes);
    spdlog::info("{} from {} to {}", count_of(found.releases.size(), "release"), found.releases.front(),
                 found.releases.back());
    attempt(plan_, {found.releases.front(), found.releases.back()},
            {.processes = request_.processes, .startup = false}, attempts_);
    good_ = attempts_.at(found.releases.front());
    if (!judge_ends(found)) return found;
    if (!runs_program() && !sought_.case_name.empty())
      keep_one_case(pipeline::suite_of(pipeline::make_plan(options_for(plan_, {good_.version})).matrix),
                    sought_.case_name, plan_);
    find_first_bad(found, request_.all, [&](const std::string& version) { return judge(version); });
    report(found);
    return found;
  }

 private:
  bool runs_program() const { return !request_.plan.typed.command.empty(); }

  std::optional<std::string> typed_value(const std::string& axis) const {
    for (const std::string& typed : plan_.typed.axes) {
      if (same_word(typed.substr(0, typed.find('=')), axis)) return typed.substr(typed.find('=') + 1);
    }
    return std::nullopt;
  }

  int cuda_major() const {
    if (const int typed = Version::of(typed_value("cuda").value_or("")).part(0); typed > 0) return typed;
    if (runs_program())
      return pipeline::cuda_of_program({.command = plan_.typed.command, .folder = fs::current_path()});
    const auto toolkits = provision::find_installed(plan::Component::cuda);
    return toolkits.empty() ? 0 : toolkits.back().version.part(0);
  }

  // The payload needs both components, and takes those that are installed where the user named none.
  pipeline::PlanOptions options_for(pipeline::PlanOptions options,
                                    const std::vector<std::string>& versions) const {
    options.typed.axes.insert(options.typed.axes.begin(), axis_ + "=" + joined(versions, ","));
    for (const plan::Component component : options.typed.command.empty()
                                               ? std::vector{plan::Component::cuda, plan::Component::cudnn}
                                               : std::vector<plan::Component>()) {
      const std::string name = name_of(component);
      const std::vector<provision::Installed> copies = provision::find_installed(component);
      std::vector<std::string> wanted = versions;
      if (name != axis_ && typed_value(name)) continue;
      if (name != axis_) {
        const bool has_copy = !copies.empty() && (component == plan::Component::cudnn ||
                                                  copies.back().version.part(0) == cuda_major());
        wanted = {has_copy                                                 ? copies.back().version.text()
                  : component == plan::Component::cuda && cuda_major() > 0 ? std::to_string(cuda_major())
                                                                           : ""};
        if (wanted[0].empty())
          throw InputError("no {} is installed; name one with --axis {}=VERSION", plan::title_of(component),
                           name);
        options.typed.axes.push_back(name + "=" + wanted[0]);
      }
      const auto is_named = [&](const std::string& source) { return lower(source).starts_with(name); };
      for (const provision::Installed& copy :
           std::ranges::any_of(plan_.sources, is_named) ? std::vector<provision::Installed>() : copies) {
        if (std::ranges::count(wanted, copy.version.text()) > 0)
          options.sources.push_back(fmt::format("{}:{}=installed", name, copy.version.text()));
      }
    }
    return options;
  }

  void attempt(const pipeline::PlanOptions& general, const std::vector<std::string>& versions,
               const workload::BenchOptions& timing, std::map<std::string, Attempt>& attempts) {
    const pipeline::PlanOptions options = options_for(general, versions);
    pipeline::Plan plan = pipeline::make_plan(options);
    if (plan.cells.size() != versions.size())
      throw InputError("--axis: beside the one to bisect, each axis takes one value");
    for (plan::Cell& cell : plan.cells) cell.baseline = plan.cells.front().id;
    const Suite suite = pipeline::suite_of(plan.matrix);
    const auto build =
        std::make_shared<pipeline::Build>(pipeline::build_plan(std::move(plan), options, store_));
    pipeline::time_build(*build, suite, timing);
    for (size_t place = 0; place < versions.size(); ++place)
      attempts[versions[place]] = {versions[place], build, place};
  }

  bool judge_ends(Bisection& found) {
    const Attempt& bad = attempts_.at(found.releases.back());
    const Symptom at_good = symptom_of(good_, good_, "", request_.slowdown);
    sought_ = symptom_of(bad, good_, "", request_.slowdown);
    const auto verdict = [](const Symptom& symptom) {
      return !symptom.judged ? Judgement::not_judged : symptom.fault ? Judgement::bad : Judgement::good;
    };
    found.tried = {{good_.version, verdict(at_good), at_good.text},
                   {bad.version, verdict(sought_), sought_.text, sought_.time}};
    if (verdict(at_good) == Judgement::good && verdict(sought_) == Judgement::bad) {
      std::tie(found.fault, found.case_name) = std::tie(sought_.fault, sought_.case_name);
      return true;
    }
    const Symptom reversed = symptom_of(good_, bad, "", request_.slowdown);
    if (bad.cell().status == CellStatus::ok && reversed.fault) {
      found.tried = {{good_.version, Judgement::bad, reversed.text, reversed.time},
                     {bad.version, Judgement::good}};
      found.monotonic = false;
      found.notes.push_back(
          fmt::format("It is the other way round. To find the last release that is {}, bisect {}={}..{}.",
                      name_of(*reversed.fault), axis_, bad.version, good_.version));
    }
    return false;
  }

  Trial judge(const std::string& version) {
    // Halfway to the bad end is furthest from both, and so surest to be told.
    const bool by_time = sought_.fault == Fault::slower;
    const double limit = by_time ? std::sqrt(sought_.time.value().ratio) - 1 : INFINITY;
    const workload::BenchOptions once{.processes = 1, .extra_processes = 0, .startup = false};
    std::map<std::string, Attempt> step;
    attempt(plan_, by_time ? std::vector{good_.version, version} : std::vector{version},
            by_time ? workload::BenchOptions{.processes = request_.processes, .startup = false} : once, step);
    const Symptom seen = symptom_of(attempts_[version] = step.at(version),
                                    by_time ? step.at(good_.version) : good_, sought_.case_name, limit);
    // Another fault hides whether it has this one.
    const bool judged = seen.judged && (!seen.fault || seen.fault == sought_.fault);
    Trial trial{version,
                !judged      ? Judgement::not_judged
                : seen.fault ? Judgement::bad
                             : Judgement::good,
                seen.text, by_time ? seen.time : std::nullopt};
    spdlog::info("{} {} is {}", axis_, version, judged ? name_of(trial.verdict) : "not judged");
    return trial;
  }

  void keep_one_case(const Suite& suite, const std::string& name, pipeline::PlanOptions& options) const {
    Case work = *std::ranges::find(suite.cases, name, &Case::name);
    // A logged algorithm has another number in another release.
    if (runs_program() && work.op == Op::conv) logs::choose_afresh(work, Search::heuristic, std::nullopt);
    if (runs_program()) work.report.clear();
    work.model.clear();
    write_file(request_.folder / case_file, suite_yaml({.name = "case", .cases = {work}}));
    options.suite = fs::absolute(request_.folder / case_file);
    options.typed.command.clear();
  }

  // The call of a program that shows its fault, as a suite of one case.
  std::optional<pipeline::PlanOptions> options_for_call(const Attempt& good, const Attempt& bad) const {
    const CellResult& cell = bad.cell();
    if (!component_of(axis_) || cell.timings.empty() || !cell.timings[0].program ||
        good.cell().timings.empty())
      return std::nullopt;
    const ProgramCall* const call = check::telling_call(cell.timings[0], good.cell().timings[0]).own;
    if (call == nullptr) return std::nullopt;
    pipeline::PlanOptions options = plan_;
    options.typed = {};
    if (const auto other = typed_value(axis_ == "cuda" ? "cudnn" : "cuda"))
      options.typed.axes = {(axis_ == "cuda" ? "cudnn=" : "cuda=") + *other};
    keep_one_case(bad.build->calls.at(cell.id), call->replay.name, options);
    return options;
  }

  // The one case runs once more on the two releases, which shows that it repeats the fault, and gives their
  // logs.
  void report(Bisection& found) {
    const std::vector<std::string> pair = {found.last_good.value(), found.first_bad.value()};
    BugReport report{attempts_.at(pair[0]), attempts_.at(pair[1])};
    pipeline::PlanOptions repeating = plan_;
    const auto with_case = runs_program() ? options_for_call(report.good, report.bad) : std::optional(plan_);
    if (with_case) {
      std::map<std::string, Attempt> last;
      attempt(*with_case, pair,
              {.processes = request_.processes, .startup = false, .logs = request_.folder / "logs"}, last);
      if (!runs_program() ||
          symptom_of(last.at(pair[1]), last.at(pair[0]), "", request_.slowdown).fault == found.fault) {
        report.with_case = {last.at(pair[0]), last.at(pair[1])};
        repeating = *with_case;
      } else {
        found.notes.push_back(fmt::format(
            "The call in {} does not show the fault without the rest of the program.", case_file));
      }
    }
    found.repeat = repeating_command(options_for(repeating, pair));
    write_bug_report(found, report, request_.folder);
  }

  const Request& request_;
  Store& store_;
  pipeline::PlanOptions plan_;
  std::string axis_;
  std::map<std::string, Attempt> attempts_;
  Attempt good_;
  Symptom sought_;
};

}  // namespace

Bisection bisect(const Request& request, Store& store) {
  return Bisector(request, store).run();
}

}  // namespace matrix::bisect
