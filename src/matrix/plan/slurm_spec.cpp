#include "matrix/plan/slurm_spec.hpp"

#include <cmath>
#include <map>

#include "core/text/units.hpp"

namespace matrix::plan {
namespace {

// Each goes to sbatch under the same name.
const std::vector<std::string> sbatch_keys = {"partition", "gres", "constraint", "account", "qos", "mem"};

// Through these, matrix finds its jobs, counts their attempts and reads their logs.
const std::vector<std::string> reserved_options = {"array",    "job-name",  "output",  "error",
                                                   "wait",     "wrap",      "requeue", "chdir",
                                                   "clusters", "test-only", "quiet"};

std::vector<std::string> class_keys() {
  std::vector<std::string> keys = sbatch_keys;
  keys.insert(keys.end(), {"time", "options", "jobs", "max_queued"});
  return keys;
}

// Slurm's own forms pass as they are. In them, as in sbatch, a bare number is minutes.
std::string parse_time_limit(const std::string& typed) {
  const bool is_slurms = !typed.empty() && typed.find_first_not_of("0123456789:-") == std::string::npos;
  if (is_slurms && typed.front() != '-') return typed;
  const double minutes = std::ceil(parse_seconds(typed) / 60);
  if (minutes < 1) throw InputError("a time limit must be above 0");
  return fmt::format("{:.0f}", minutes);
}

std::string parse_option(const std::string& typed) {
  if (!typed.starts_with("--") || typed.size() == 2 || typed[2] == '=' ||
      contains(typed.substr(0, typed.find('=')), " "))
    throw InputError("write each option of sbatch in its long form, as one word: --cpus-per-task=4");
  const std::string name = typed.substr(2, typed.find('=') - 2);
  for (const std::string& reserved : reserved_options) {
    // sbatch takes any start of an option's name for the whole.
    if (!reserved.starts_with(name)) continue;
    throw InputError("--{} cannot be used: matrix would lose track of its jobs{}", reserved,
                     reserved == "clusters" ? "; to use another cluster, set SLURM_CLUSTERS" : "");
  }
  return typed;
}

unsigned read_count(const YamlNode& node, int64_t least) {
  constexpr int64_t most = 1'000'000;
  if (node.integer() < least || node.integer() > most)
    node.fail(fmt::format("expected a whole number from {} to {}", least, format_count(most)));
  return static_cast<unsigned>(node.integer());
}

double read_duration(const YamlNode& node) {
  const double seconds = node.parse(parse_seconds);
  if (seconds <= 0) node.fail("expected a duration above 0");
  return seconds;
}

// A key that the class lacks is taken from the level above it.
GpuClass read_class(const std::string& name, const YamlNode& own, const YamlNode& shared) {
  const auto find = [&](const std::string& key) { return own.find(key) ? own.find(key) : shared.find(key); };
  GpuClass result{name};
  for (const auto& key : sbatch_keys) {
    const auto value = find(key);
    if (key == "gres" && value && same_word(value->text(), "none")) continue;
    if (value || key == "gres")
      result.options.push_back(fmt::format("--{}={}", key, value ? value->text() : "gpu:1"));
  }
  if (const auto time = find("time")) result.options.push_back("--time=" + time->parse(parse_time_limit));
  if (const auto options = find("options")) {
    for (const auto& item : options->items()) result.options.push_back(item.parse(parse_option));
  }
  if (const auto jobs = find("jobs")) result.jobs = read_count(*jobs, 1);
  if (const auto most = find("max_queued")) result.max_queued = read_count(*most, 1);
  return result;
}

std::string parse_class_name(const std::string& typed) {
  const auto fits = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.'; };
  if (typed.empty() || typed.size() > 40 || typed.front() == '.' || !std::ranges::all_of(typed, fits))
    throw InputError("a class needs a name of up to 40 letters, digits, '-', '_' and '.', such as h100");
  return typed;
}

}  // namespace

SlurmSpec read_slurm(const YamlNode& node) {
  std::vector<std::string> keys = class_keys();
  keys.insert(keys.end(), {"classes", "retries", "poll", "deadline"});
  node.allow_keys(keys);
  SlurmSpec spec{.classes = {}};
  if (const auto classes = node.find("classes")) {
    for (const auto& [name, settings] : classes->fields()) {
      settings.allow_keys(class_keys());
      spec.classes.push_back(read_class(name.parse(parse_class_name), settings, node));
    }
  }
  if (spec.classes.empty()) spec.classes.push_back(read_class("gpu", node, node));
  if (const auto retries = node.find("retries")) spec.retries = read_count(*retries, 0);
  if (const auto poll = node.find("poll")) spec.poll_seconds = read_duration(*poll);
  if (const auto deadline = node.find("deadline")) spec.deadline_seconds = read_duration(*deadline);
  return spec;
}

}  // namespace matrix::plan
