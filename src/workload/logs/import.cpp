#include "workload/logs/import.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "core/formats/package_reader.hpp"
#include "core/system/error.hpp"
#include "core/text/strings.hpp"
#include "workload/logs/excerpts.hpp"
#include "workload/logs/readers/records.hpp"
#include "workload/logs/readers/scan.hpp"
#include "workload/logs/tally.hpp"
#include "workload/logs/trials.hpp"

namespace matrix::logs {
namespace {

constexpr size_t most_threads = 1024;
constexpr size_t most_labels = 8;
constexpr size_t most_lone_records = 1024;
constexpr const char* lone_record = "an inner record whose call is not in the log";

enum class Call {
  convolution,
  find,
  query,
  graph,
  inner,
  rnn,
  rnn_backward,
  finalize,
  other_work,
  bookkeeping
};

struct Function {
  Call call;
  std::optional<Pass> pass;
};

Function classify(std::string_view name) {
  static const std::map<std::string_view, Function> known = {
      {"ConvolutionForward", {Call::convolution, Pass::fwd}},
      {"ConvolutionBiasActivationForward", {Call::convolution, Pass::fwd}},
      {"ConvolutionBackwardData", {Call::convolution, Pass::dgrad}},
      {"ConvolutionBackwardFilter", {Call::convolution, Pass::wgrad}},
      {"BackendExecute", {Call::graph}},
      {"BackendExecuteInternal", {Call::inner}},
      {"BackendFinalize", {Call::finalize}},
      {"RNNForward", {Call::rnn}},
      {"RNNForwardInference", {Call::rnn, Pass::inference}},
      {"RNNForwardInferenceEx", {Call::rnn, Pass::inference}},
      {"RNNForwardTraining", {Call::rnn, Pass::training}},
      {"RNNForwardTrainingEx", {Call::rnn, Pass::training}},
  };
  name.remove_prefix(std::string_view("cudnn").size());
  if (const auto found = known.find(name); found != known.end()) return found->second;
  const Pass pass = contains(name, "BackwardData")     ? Pass::dgrad
                    : contains(name, "BackwardFilter") ? Pass::wgrad
                                                       : Pass::fwd;
  if (name.starts_with("FindConvolution")) return {Call::find, pass};
  if (name.starts_with("Find")) return {Call::find};
  if (name.starts_with("GetConvolution") && (contains(name, "Algorithm") || name.ends_with("WorkspaceSize")))
    return {Call::query, pass};
  if (name.starts_with("RNNBackwardData")) return {Call::rnn_backward};
  for (const std::string_view start : {"Get", "Set", "Create", "Destroy", "Backend", "RNN"}) {
    if (name.starts_with(start)) return {Call::bookkeeping};
  }
  const bool works = contains(name, "Forward") || contains(name, "Backward") || contains(name, "Loss") ||
                     name.ends_with("Tensor") || name.ends_with("Execute");
  return {works ? Call::other_work : Call::bookkeeping};
}

// Of cuBLAS's functions.
bool is_product(std::string_view name) {
  return contains(lower(name), "gemm") && !contains(name, "Grouped");
}

// 7605 is 7.6.5, and from cuDNN 9 on, 91900 is 9.19.0.
std::string version_text(int version) {
  const int major_unit = version < 10'000 ? 1000 : 10'000;
  return fmt::format("{}.{}.{}", version / major_unit, version % major_unit / 100, version % 100);
}

void add_label(std::vector<std::string>& labels, std::string_view label) {
  if (labels.size() < most_labels && std::ranges::count(labels, label) == 0) labels.emplace_back(label);
}

struct Thread {
  TrialFilter trials;
  // The call that an error or a status would speak of, if it was counted.
  std::string last_function;
  RecordPlace last_place;
  // A cudnnBackendExecute that showed no graph; the inner record may yet show it.
  std::optional<RecordPlace> awaited;
};

// Follows the records of one file.
class Importer {
 public:
  Importer(ImportedLog& log, Tally& tally, const ImportOptions& options)
      : log_(log), tally_(tally), options_(options) {}

  void visit(const Record& record) {
    ++log_.records;
    if (record.version > 0 && record.version != std::exchange(version_, record.version)) {
      add_label(log_.cudnn_versions, version_text(record.version));
    }
    try {
      if (record.kind == RecordKind::call) visit_call(record);
      if (record.kind == RecordKind::error) take_back(record);
    } catch (const InputError& reason) {
      tally_.unused(fmt::format("{}: {}", record.function, reason.what()), record.place);
    }
    if (record.kind == RecordKind::fragment) {
      saw_outer_call_ = true;
      tally_.unused("part of a record whose heading is missing", record.place);
    }
  }

  void visit(ExcerptKind kind, std::string_view text, RecordPlace at) {
    constexpr std::array titles{"cuBLASLt",        "cuBLAS",          "cudnn-frontend's graph",
                                "PyTorch's error", "PyTorch's error", "XLA's convolution"};
    constexpr std::array readers{read_frontend_graph, read_torch_dump, read_torch_product,
                                 read_xla_convolution};
    try {
      if (kind == ExcerptKind::cublas) return visit_cublas(text, at);
      if (kind == ExcerptKind::cublaslt) {
        ++log_.records;
        visit_lt(text, at);
      } else if (const auto failure = readers.at(static_cast<size_t>(kind) -
                                                 static_cast<size_t>(ExcerptKind::frontend_graph))(text)) {
        ++log_.records;
        tally_.mentioned(*failure, at);
      }
    } catch (const InputError& reason) {
      if (kind >= ExcerptKind::frontend_graph) ++log_.records;
      tally_.unused(fmt::format("{}: {}", titles.at(static_cast<size_t>(kind)), reason.what()), at);
    }
  }

  void finish() {
    Thread& unnamed = thread_of({});
    for (auto& [execution, at] : lone_records_) {
      if (saw_outer_call_) {
        tally_.unused(lone_record, at);
        continue;
      }
      execution.caveats.push_back(
          fmt::format("{}; its engine is replayed through the graph API", lone_record));
      unnamed.trials.executed(std::move(execution), at);
    }
    flush_threads();
    if (rnn_forwards_ > rnn_backwards_) {
      tally_.inexact("an RNN ran in training mode with no backward pass; it is replayed with one", last_rnn_,
                     rnn_forwards_ - rnn_backwards_);
    } else if (rnn_backwards_ > rnn_forwards_) {
      tally_.unused("an RNN's backward pass without a usable forward pass", last_rnn_,
                    rnn_backwards_ - rnn_forwards_);
    }
  }

 private:
  void visit_call(const Record& record) {
    const auto [call, pass] = classify(record.function);
    if (call == Call::bookkeeping) return;
    if (call == Call::finalize) return visit_finalize(record);
    if (call == Call::inner) return visit_inner(record);
    if (call == Call::find) return visit_find(record, pass);
    if (call == Call::query) return visit_query(record, *pass);
    count_call(record, call, pass);
  }

  void count_call(const Record& record, Call call, std::optional<Pass> pass) {
    const std::vector<Field> list = split_fields(record.body);
    const Fields fields(list);
    // cuDNN 9 logs some calls a second time, with their result.
    if (!list.empty() && list.front().name == "status") {
      if (fields.word({"status"}) != "CUDNN_STATUS_SUCCESS") take_back(record);
      return;
    }
    Thread& thread = start_call(record);
    if (fields.has({"deviceName"})) add_label(log_.gpus, replace_all(fields.text({"deviceName"}), "\"", ""));
    if (call == Call::convolution) {
      count(thread, record.function, record.place, read_legacy_convolution(fields, *pass));
    } else if (call == Call::graph) {
      if (std::optional<Execution> execution = read_graph(fields)) {
        count(thread, record.function, record.place, std::move(*execution));
      } else {
        thread.awaited = record.place;
      }
    } else if (call == Call::rnn) {
      Execution execution = read_rnn(fields, pass);
      if (execution.work.pass == Pass::training) {
        ++rnn_forwards_;
        last_rnn_ = record.place;
      }
      count(thread, record.function, record.place, std::move(execution));
    } else if (call == Call::rnn_backward) {
      ++rnn_backwards_;
      last_rnn_ = record.place;
    } else {
      tally_.other_work(fmt::format("{}: suites have no such operation", record.function), record.place);
    }
  }

  void visit_find(const Record& record, std::optional<Pass> pass) {
    start_call(record).trials.called_find();
    if (pass) mention(record, *pass, Evidence::searched);
  }

  void visit_query(const Record& record, Pass pass) {
    if (!tally_.ran_convolution()) mention(record, pass, Evidence::queried);
  }

  void mention(const Record& record, Pass pass, Evidence evidence) {
    // Some of these are logged a second time, with only their answer, and some name no shapes at all.
    if (!contains(record.body, "Descriptor_t")) return;
    const std::vector<Field> list = split_fields(record.body);
    tally_.mentioned(read_question(Fields(list), pass, evidence), record.place);
  }

  void visit_lt(std::string_view text, RecordPlace at) {
    const std::optional<Execution> product = read_lt_product(text);
    if (!product) return;
    if (is_cudnns_own_product(text)) return tally_.called_by_cudnn(*product, at);
    tally_.executed(*product, at, 1);
  }

  void visit_cublas(std::string_view text, RecordPlace at) {
    const std::string_view function = scan::take_first(text, scan::is_word);
    // A compiler's message or a header may quote a declaration.
    if (!contains(text.substr(0, 1000), ") called:")) return;
    ++log_.records;
    for (const std::string_view start : {"Get", "Set", "Create", "Destroy", "Logger"}) {
      if (function.starts_with(start)) return;
    }
    if (!is_product(function))
      return tally_.other_work(fmt::format("cuBLAS: cublas{} is not read from this log", function), at);
    tally_.called_cublas(read_cublas_product(function, text), at);
  }

  void visit_finalize(const Record& record) {
    if (scan::find(record.body, "_VARIANT_PACK_DESCRIPTOR") != scan::nowhere) {
      thread_of(record).trials.made_variant_pack();
    } else if (scan::find(record.body, "_ENGINEHEUR_DESCRIPTOR") != scan::nowhere) {
      thread_of(record).trials.asked_heuristic();
    }
  }

  // An inner record repeats its outer call. It counts only where that showed no shapes, or where someone
  // pasted inner records alone.
  void visit_inner(const Record& record) {
    Thread& thread = thread_of(record);
    if (saw_outer_call_ && !thread.awaited) return;
    const std::optional<RecordPlace> outer = std::exchange(thread.awaited, std::nullopt);
    const std::vector<Field> list = split_fields(record.body);
    std::optional<Execution> execution = read_inner_convolution(Fields(list));
    if (!execution) throw InputError("not a lone convolution");
    if (outer) return count(thread, "cudnnBackendExecute", *outer, std::move(*execution));
    if (lone_records_.size() == most_lone_records) return tally_.unused(lone_record, record.place);
    lone_records_.emplace_back(std::move(*execution), record.place);
  }

  Thread& start_call(const Record& record) {
    saw_outer_call_ = true;
    Thread& thread = thread_of(record);
    stop_waiting(thread);
    thread.last_function.clear();
    return thread;
  }

  static void count(Thread& thread, std::string_view function, RecordPlace at, Execution execution) {
    thread.trials.executed(std::move(execution), at);
    thread.last_function = function;
    thread.last_place = at;
  }

  void take_back(const Record& record) {
    Thread& thread = thread_of(record);
    if (thread.last_function != record.function) return;
    thread.last_function.clear();
    if (thread.trials.failed() == Pass::training) --rnn_forwards_;
    tally_.unused(fmt::format("{}: the call failed", record.function), thread.last_place);
  }

  void stop_waiting(Thread& thread) {
    if (const auto at = std::exchange(thread.awaited, std::nullopt)) {
      tally_.unused("cudnnBackendExecute: the record shows no graph; it is cut off, or from an early cuDNN 8",
                    *at);
    }
  }

  Thread& thread_of(const Record& record) {
    std::string id(record.thread);
    std::erase_if(id, [](char letter) { return !scan::is_word(letter); });
    if (const auto found = threads_.find(id); found != threads_.end()) return found->second;
    if (threads_.size() == most_threads) flush_threads();
    TrialFilter trials([this](const Stretch& stretch, uint64_t count) { add_stretch(stretch, count); });
    return threads_.emplace(std::move(id), Thread{std::move(trials)}).first->second;
  }

  void add_stretch(const Stretch& stretch, uint64_t trials) {
    if (options_.keep_trials) trials = 0;
    if (trials > 0) tally_.unused("autotuning trials (--keep-trials counts them)", stretch.at, trials);
    if (trials < stretch.count) tally_.executed(stretch.execution, stretch.at, stretch.count - trials);
  }

  void flush_threads() {
    for (auto& [id, thread] : threads_) {
      stop_waiting(thread);
      thread.trials.flush();
    }
    threads_.clear();
  }

  ImportedLog& log_;
  Tally& tally_;
  const ImportOptions& options_;
  std::map<std::string, Thread> threads_;
  int version_ = 0;
  bool saw_outer_call_ = false;
  // Inner records before any outer call: the end of the log shows whether they are all that it has.
  std::vector<std::pair<Execution, RecordPlace>> lone_records_;
  // A training case is a forward and a backward pass, and the forward one stands for both.
  uint64_t rnn_forwards_ = 0;
  uint64_t rnn_backwards_ = 0;
  RecordPlace last_rnn_;
};

}  // namespace

bool is_replayed(std::string_view outer, std::string_view inner) {
  if (!outer.starts_with("cudnn")) return is_product(outer) || inner.ends_with("Matmul");
  const Call call = classify(outer).call;
  return call == Call::convolution || call == Call::graph || call == Call::rnn ||
         outer.starts_with("cudnnRNNBackward");
}

std::string place_text(const LogPlace& place) {
  return fmt::format("{}:{}", place.file, place.line);
}

LogSource log_file(const std::filesystem::path& file) {
  const std::filesystem::path readable = file == "-" ? "/dev/stdin" : file;
  return {readable.filename(), [readable](const auto& feed) { for_each_decompressed_block(readable, feed); }};
}

ImportedLog import_logs(const std::vector<LogSource>& sources, const ImportOptions& options) {
  ImportedLog log;
  Tally tally;
  for (const LogSource& source : sources) {
    tally.start_file(source.name);
    Importer importer(log, tally, options);
    std::optional<RecordPlace> last;
    RecordSplitter splitter([&](const Record& record) {
      last = record.place;
      importer.visit(record);
    });
    ExcerptFinder finder([&](ExcerptKind kind, std::string_view text, RecordPlace at) {
      last = std::max(last, std::optional(at));
      importer.visit(kind, text, at);
    });
    try {
      source.read([&](std::string_view block) {
        splitter.feed(block);
        finder.feed(block);
      });
    } catch (const InputError& error) {
      finder.finish();
      // A compressed log that is cut off is still good up to there.
      if (!last) throw;
      tally.unused(fmt::format("the rest of the file: {}", error.what()), *last);
    }
    splitter.finish();
    finder.finish();
    importer.finish();
  }
  tally.move_into(log);
  return log;
}

}  // namespace matrix::logs
