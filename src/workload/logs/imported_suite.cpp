#include "workload/logs/imported_suite.hpp"

#include <algorithm>
#include <span>

#include <fmt/ranges.h>

#include "core/text/enum_names.hpp"
#include "core/text/terminal_text.hpp"
#include "core/text/units.hpp"

namespace matrix::logs {
namespace {

std::string remark_line(std::string_view verdict, const Remark& remark) {
  std::string places;
  const std::string* file = nullptr;
  for (const LogPlace& place : remark.places) {
    if (file != nullptr) places += ", ";
    places += file != nullptr && *file == place.file ? std::to_string(place.line) : place_text(place);
    file = &place.file;
  }
  return terminal_text(fmt::format("{} {}: {} (at {}{})", count_of(remark.count, "record"), verdict,
                                   remark.reason, places, remark.count > remark.places.size() ? ", …" : ""));
}

std::string shape_name(const Case& work) {
  const Convolution& conv = work.conv;
  const Rnn& rnn = work.rnn;
  const Attention& heads = work.attention;
  switch (work.op) {
    case Op::conv:
      return fmt::format("conv-{}-k{}-{}", fmt::join(conv.input, "x"), conv.filter[0],
                         fmt::join(std::span(conv.filter).subspan(2), "x"));
    case Op::rnn:
      return fmt::format("{}-{}x{}x{}-h{}", name_of(rnn.cell), rnn.sequence, rnn.batch, rnn.input_size,
                         rnn.hidden_size);
    case Op::gemm:
      return fmt::format("gemm-{}x{}x{}", work.gemm.m, work.gemm.n, work.gemm.k);
    case Op::attention:
      return fmt::format("attention-{}x{}x{}x{}", heads.batch, heads.heads, heads.q_length, heads.head_size);
  }
  throw std::logic_error("no such operation");
}

std::string description_of(const ImportedLog& log, Search search) {
  std::string text = fmt::format("Logged by {}. A weight is a number of calls.", platform_text(log));
  if (search == Search::fixed) {
    text += " Algorithms and workspaces are the logged ones; for another cuDNN or GPU, import with --search.";
  }
  return text;
}

}  // namespace

std::string CaseNamer::name(const Case& work) {
  const std::string plain = shape_name(work) + "/" + name_of(work.pass);
  const int use = ++uses_[plain];
  return use == 1 ? plain : fmt::format("{}.{}", plain, use);
}

Case case_as_logged(const LoggedOperation& operation) {
  Case work = operation.execution.work;
  work.report = place_text(operation.first);
  work.weight = static_cast<double>(operation.calls);
  // A fused call's workspace is no guide to what its convolution needs alone.
  if (work.op != Op::rnn && operation.execution.fused_with.empty()) {
    work.workspace_limit = operation.execution.workspace;
  }
  return work;
}

std::optional<uint64_t> workspace_cap(const LoggedOperation& operation) {
  if (operation.execution.work.op != Op::conv) return std::nullopt;
  const uint64_t bytes = operation.search_workspace.value_or(operation.execution.workspace.value_or(0));
  if (bytes == 0 || (bytes % (1 << 20) != 0 && bytes % 1'000'000 != 0)) return std::nullopt;
  return bytes;
}

ImportedSuite suite_from_log(const ImportedLog& log, const std::string& name, Search search) {
  ImportedSuite result{{.name = name, .description = description_of(log, search)}};
  std::vector<Case>& cases = result.suite.cases;
  CaseNamer namer;
  std::map<std::string, size_t> known;
  for (const LoggedOperation& operation : log.operations) {
    Case work = case_as_logged(operation);
    if (search != Search::fixed && work.op == Op::conv) choose_afresh(work, search, workspace_cap(operation));
    const std::string& fused_with = operation.execution.fused_with;
    const auto [found, added] = known.try_emplace(case_key(work, fused_with), cases.size());
    if (!added) {
      cases[found->second].weight += work.weight;
      continue;
    }
    work.name = namer.name(work) + (fused_with.empty() ? "" : "/unfused");
    work.model = name;
    cases.push_back(std::move(work));
    result.origins.push_back(&operation);
  }
  return result;
}

void choose_afresh(Case& work, Search search, std::optional<uint64_t> workspace_limit) {
  work.conv.search = search;
  work.conv.algorithm = 0;
  work.conv.knobs.clear();
  work.workspace_limit = workspace_limit;
}

std::string platform_text(const ImportedLog& log) {
  const auto is_product = [](const LoggedOperation& operation) {
    return operation.execution.work.op == Op::gemm;
  };
  if (!log.operations.empty() && log.cudnn_versions.empty() &&
      std::ranges::all_of(log.operations, is_product))
    return "cuBLAS";
  std::string text = "cuDNN";
  if (!log.cudnn_versions.empty()) text += fmt::format(" {}", fmt::join(log.cudnn_versions, " and "));
  if (!log.gpus.empty()) text += fmt::format(" on {}", fmt::join(log.gpus, " and "));
  return terminal_text(text);
}

std::vector<std::string> remark_lines(const ImportedLog& log) {
  std::vector<std::string> lines;
  for (const Remark& remark : log.unused) lines.push_back(remark_line("left out", remark));
  for (const Remark& remark : log.inexact) lines.push_back(remark_line("not replayed exactly", remark));
  return lines;
}

void require_operations(const ImportedLog& log, const std::string& what) {
  if (!log.operations.empty()) return;
  if (log.records == 0) {
    throw InputError(
        "{}: no cuDNN record found. To turn logging on, run the program with CUDNN_LOGDEST_DBG=cudnn.log and "
        "CUDNN_LOGLEVEL_DBG=3 (cuDNN 9) or CUDNN_LOGINFO_DBG=1 (cuDNN 7 and 8), and for matrix products "
        "CUBLASLT_LOG_FILE=cublaslt.log and CUBLASLT_LOG_LEVEL=2; or use 'matrix capture -- COMMAND'",
        what);
  }
  std::string message =
      fmt::format("{}: {}, but no convolution, RNN, attention or matrix product that can be replayed", what,
                  count_of(log.records, "record"));
  for (const std::string& line : remark_lines(log)) message += "\n  " + line;
  throw InputError("{}", message);
}

}  // namespace matrix::logs
