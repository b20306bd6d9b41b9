#include "runner/protocol.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <stdexcept>

#include <fcntl.h>
#include <nlohmann/json.hpp>
#include <sys/file.h>
#include <unistd.h>

#include "runner/reference.hpp"

namespace reproducer {

static void to_json(nlohmann::json& json, CaseStatus status) {
  json = enum_names(status).at(static_cast<size_t>(status));
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(KernelTime, symbol, launches, microseconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(PassedOver, algorithm, workspace_bytes, available_bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(Outcome, index, status, reason, choice, algorithm,
                                                  workspace_bytes, passed_over, tried_us, error_share,
                                                  compile_ms, kernels, samples_us, throttled_samples,
                                                  min_clock_mhz, max_clock_mhz, gated, notes,
                                                  gpu_memory_share, seconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(Libraries, loaded, foreign, absent)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(DeviceState, sm, other_processes, utilization_percent,
                                                  resident_bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(Startup, load_ms, first_call_ms, host_memory_bytes,
                                                  gpu_memory_bytes)

namespace {

using Json = nlohmann::json;

template <typename Enum>
Enum named(const Json& value, std::initializer_list<const char*> names) {
  const auto* found = std::find(names.begin(), names.end(), value.get<std::string>());
  if (found == names.end()) throw std::runtime_error("the job has an unknown value: " + value.dump());
  return static_cast<Enum>(found - names.begin());
}

Type read_type(const Json& value) {
  return value == "tf32" ? Type::fp32
                         : named<Type>(value, {"fp32", "fp16", "bf16", "fp64", "fp8", "int8", "int32"});
}

// The values after the first `skip`, with `filler` in front to make three.
std::array<int64_t, 3> spatial(const Json& values, size_t skip, int64_t filler) {
  std::array<int64_t, 3> result{filler, filler, filler};
  for (size_t i = skip; i < values.size(); ++i) result.at(3 - values.size() + i) = values[i].get<int64_t>();
  return result;
}

Convolution read_convolution(const Json& json) {
  Convolution conv;
  const Json& input = json.at("input");
  const Json& filter = json.at("filter");
  conv.dimensions = input.size() == 5 ? 3 : 2;
  conv.pad = spatial(json.at("pad"), 0, 0);
  conv.pad_end = json.at("pad_end").empty() ? conv.pad : spatial(json.at("pad_end"), 0, 0);
  conv.stride = spatial(json.at("stride"), 0, 1);
  conv.dilation = spatial(json.at("dilation"), 0, 1);
  conv.groups = json.at("groups").get<int64_t>();
  conv.channels_last = json.at("layout") == "channels_last";
  conv.flip = json.at("flip").get<bool>();
  conv.graph = json.at("api") == "graph";
  conv.search = named<Search>(json.at("search"), {"heuristic", "exhaustive", "fixed"});
  conv.algorithm = json.at("algorithm").get<int64_t>();
  for (const Json& knob : json.at("knobs")) {
    conv.knobs.at(conv.knob_count++) = {knob.at("type").get<int64_t>(), knob.at("value").get<int64_t>()};
  }
  const auto sizes = [](const Json& shape) {
    const auto [depth, height, width] = spatial(shape, 2, 1);
    return std::array{shape.at(0).get<int64_t>(), shape.at(1).get<int64_t>(), depth, height, width};
  };
  set_shapes(conv, sizes(input), sizes(filter));
  return conv;
}

Rnn read_rnn(const Json& json) {
  Rnn rnn;
  rnn.cell = named<RnnCell>(json.at("cell"), {"relu", "tanh", "lstm", "gru"});
  rnn.input_size = json.at("input_size").get<int>();
  rnn.hidden_size = json.at("hidden_size").get<int>();
  rnn.layers = json.at("layers").get<int>();
  rnn.sequence = json.at("sequence").get<int>();
  rnn.batch = json.at("batch").get<int>();
  rnn.directions = json.at("bidirectional").get<bool>() ? 2 : 1;
  rnn.split = json.at("split").get<bool>();
  rnn.dropout = json.at("dropout").get<float>();
  rnn.algorithm = json.at("algorithm").get<int>();
  return rnn;
}

Gemm read_gemm(const Json& json, std::optional<uint64_t> workspace_limit) {
  // What NVIDIA recommends for its largest GPUs.
  constexpr uint64_t usual_workspace = 32 << 20;
  return {json.at("m").get<int>(),
          json.at("n").get<int>(),
          json.at("k").get<int>(),
          json.at("transpose_a").get<bool>(),
          json.at("transpose_b").get<bool>(),
          json.at("batch_count").get<int>(),
          json.at("library") == "cublaslt",
          workspace_limit.value_or(usual_workspace)};
}

Attention read_attention(const Json& json) {
  const auto size = [&](const char* key) { return json.at(key).get<int64_t>(); };
  const auto size_if = [&](const char* flag, const char* key) {
    return json.at(flag).get<bool>() ? size(key) : 1;
  };
  const auto order = named<HeadOrder>(json.at("order"), {"bhsd", "bshd", "sbhd"});
  Attention attention;
  attention.queries = head_shape({size("batch"), size("heads"), size("q_length"), size("head_size")}, order);
  attention.keys = head_shape({size("batch"), size("kv_heads"), size("kv_length"), size("head_size")}, order);
  attention.bias = head_shape({size_if("mask_per_batch", "batch"), size_if("mask_per_head", "heads"),
                               size("q_length"), size("kv_length")});
  attention.statistics = head_shape({size("batch"), size("heads"), size("q_length"), 1});
  attention.mask = named<Mask>(json.at("mask"), {"none", "causal", "padding", "bias"});
  attention.dropout = json.at("dropout").get<double>();
  attention.inference = json.at("inference").get<bool>();
  if (const Json& scores = json.at("scores"); !scores.empty()) {
    attention.lowest_score = scores.at(0).get<double>();
    attention.highest_score = scores.at(1).get<double>();
  }
  return attention;
}

Task read_task(const Json& json) {
  const Json& work = json.at("work");
  Task task;
  task.index = json.at("index").get<int>();
  if (json.contains("choice")) task.choice = json["choice"].get<int>();
  task.warm = json.value("warm", false);
  task.known_kernels_us = json.value("known_kernels_us", task.known_kernels_us);
  task.preferred = json.value("preferred", "");
  task.known_us = json.value("known_us", task.known_us);
  if (work.contains("workspace_limit")) task.workspace_limit = work["workspace_limit"].get<uint64_t>();
  if (work.contains("free_memory")) task.free_memory = work["free_memory"].get<uint64_t>();
  task.time_limit_seconds = work.at("time_limit_seconds").get<double>();
  Problem& problem = task.problem;
  problem.op = named<Op>(work.at("op"), {"conv", "rnn", "gemm", "attention"});
  problem.pass = named<Pass>(work.at("pass"), {"fwd", "dgrad", "wgrad", "inference", "training", "bwd"});
  problem.type = read_type(work.at("dtype"));
  problem.compute = read_type(work.at("compute"));
  problem.math = named<Math>(work.at("math"), {"default", "tensor-op", "allow-conversion", "fma"});
  const Json& epilogue = work.at("epilogue");
  problem.epilogue = {epilogue.at("beta").get<double>(), epilogue.at("bias").get<bool>(),
                      named<Activation>(epilogue.at("activation"), {"none", "relu", "gelu"})};
  switch (problem.op) {
    case Op::conv:
      problem.conv = read_convolution(work.at("conv"));
      break;
    case Op::rnn:
      problem.rnn = read_rnn(work.at("rnn"));
      break;
    case Op::gemm:
      problem.gemm = read_gemm(work.at("gemm"), task.workspace_limit);
      break;
    case Op::attention:
      problem.attention = read_attention(work.at("attention"));
      break;
  }
  return task;
}

// The newline in front ends whatever a library left unfinished on standard output.
void print(const char* event, Json content) {
  Json line;
  line[event] = std::move(content);
  const std::string text = "\n@matrix " + line.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
  std::fputs(text.c_str(), stdout);
  std::fflush(stdout);
}

}  // namespace

Job read_job(const std::string& file) {
  std::ifstream stream(file);
  if (!stream) throw std::runtime_error("cannot read " + file);
  const Json json = Json::parse(std::string(std::istreambuf_iterator<char>(stream), {}));
  Job job;
  job.mode = named<Mode>(json.at("mode"), {"survey", "time", "startup"});
  job.payload = json.at("payload").get<std::string>();
  job.cupti = json.at("cupti").get<std::string>();
  job.turn = json.value("turn", "");
  for (const Json& task : json.at("tasks")) job.tasks.push_back(read_task(task));
  return job;
}

std::vector<Task> await_tasks(const std::string& turn) {
  const int file = open(turn.c_str(), O_RDONLY | O_CLOEXEC);
  print("ready", true);
  if (file < 0 || flock(file, LOCK_SH) != 0 || lseek(file, 0, SEEK_END) <= 0) return {};
  return read_job(turn).tasks;
}

void report(const Outcome& outcome) {
  print("outcome", outcome);
}

void report(const Libraries& libraries) {
  print("libraries", libraries);
}

void report(const DeviceState& state) {
  print("device", state);
}

void report(const Startup& cost) {
  print("startup", cost);
}

void report_begin(int index) {
  print("begin", index);
}

void report_launch(double microseconds) {
  print("launch", std::round(microseconds * 1000) / 1000);
}

void report_warning(const std::string& text) {
  print("warning", text);
}

void report_fatal(const std::string& part, const std::string& reason) {
  print("fatal", {{"part", part}, {"reason", reason}});
}

}  // namespace reproducer
