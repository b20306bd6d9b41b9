#include <spdlog/spdlog.h>

#include "ci/history/history_trends.hpp"
#include "ci/history/trends_text.hpp"
#include "cli/commands.hpp"
#include "cli/output_flags.hpp"
#include "core/system/files.hpp"

namespace matrix::cli {
namespace {

struct HistoryFlags {
  fs::path file;
  std::vector<fs::path> add;
  ci::TrendFilter filter;
  unsigned export_run = 0;
  unsigned accept = 0;
  std::optional<std::string> reason;
  bool json = false;
  bool markdown = false;
};

ExitStatus show_history(HistoryFlags& flags) {
  if (flags.reason && flags.accept == 0) throw InputError("--reason needs --accept");
  // The runs are read before the file is touched, so that one bad argument adds nothing.
  std::vector<Results> runs;
  for (const auto& path : flags.add) runs.push_back(read_results(path));
  ci::HistoryFile history(
      flags.file, runs.empty() ? ci::HistoryFile::IfMissing::refuse : ci::HistoryFile::IfMissing::create);
  for (size_t i = 0; i < runs.size(); ++i) {
    if (!history.add(runs[i])) spdlog::info("{} is in the history already", flags.add[i].string());
  }
  if (flags.accept > 0)
    flags.filter.matrix = history.accept(flags.accept, flags.reason.value_or("no reason was given"));
  if (flags.export_run > 0) {
    print(results_json(history.results_of(flags.export_run)));
    return exit_ok;
  }
  if (flags.filter.matrix.empty() && !runs.empty()) flags.filter.matrix = runs.back().name;
  const ci::Trends trends = ci::trends_of(history, flags.filter);
  print(flags.json ? ci::trends_json(trends) : ci::trends_text(trends, flags.markdown, flags.file));
  return exit_ok;
}

}  // namespace

Action declare_history(Subcommand& command) {
  const auto flags = std::make_shared<HistoryFlags>();
  command.value({"file", "FILE", "The history: an SQLite file", true}, Subcommand::into(flags->file));
  command.value({"--add", "RESULTS", "First add this run: results.json, or its folder", false, true},
                Subcommand::appended_to(flags->add));
  command.value(
      {"--accept", "RUN", "Take the run with this number as the level that the gates hold later runs to"},
      Subcommand::positive_number(flags->accept));
  command.value({"--reason", "TEXT", "Why it is accepted, for the record"}, Subcommand::into(flags->reason));
  command.value({"--matrix", "NAME", "Which matrix, if the file holds several"},
                Subcommand::into(flags->filter.matrix));
  command.value({"--cell", "PATTERN", "Only the cells whose id matches"},
                Subcommand::into(flags->filter.cell));
  command.value({"--case", "PATTERN", "Only the timings of cases that match"},
                Subcommand::into(flags->filter.case_name));
  command.value({"--last", "N", "Look at this many runs (default 180)"},
                Subcommand::positive_number(flags->filter.last_runs));
  command.value({"--export", "RUN", "Print that run's results.json"},
                Subcommand::positive_number(flags->export_run));
  declare_format(command, flags->json, flags->markdown);
  command.examples({"matrix history history.sqlite --add tonight",
                    "matrix history history.sqlite --accept 12 --reason 'cuDNN 9.19 is larger'",
                    "matrix history history.sqlite --cell '*static' --last 30"});
  return [flags] { return show_history(*flags); };
}

}  // namespace matrix::cli
