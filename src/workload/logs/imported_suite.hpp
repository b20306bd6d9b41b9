// An imported log as a suite, and in words.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "workload/logs/import.hpp"

namespace matrix::logs {

// Names a case by its shape: "conv-8x64x56x56-k64-3x3/fwd".
class CaseNamer {
 public:
  // A name that was given before gets a number.
  std::string name(const Case& work);

 private:
  std::map<std::string, int> uses_;
};

// The case that repeats the call: its algorithm, and but for an RNN its workspace as the limit.
Case case_as_logged(const LoggedOperation& operation);

// The limit that the program evidently set. Most pass just what the algorithm needs, which limits nothing, so
// only a whole number of MiB or MB counts.
std::optional<uint64_t> workspace_cap(const LoggedOperation& operation);

// Unpins a convolution's algorithm.
void choose_afresh(Case& work, Search search, std::optional<uint64_t> workspace_limit);

struct ImportedSuite {
  Suite suite;
  // For each case, the first of the log's operations that it stands for.
  std::vector<const LoggedOperation*> origins;
};

// One case for each operation, weighted by its calls, all in the model `name`. With a `search` other than
// `fixed`, convolutions choose their algorithms afresh, and those that differed only in that become one.
ImportedSuite suite_from_log(const ImportedLog& log, const std::string& name, Search search = Search::fixed);

// "cuDNN 9.19.0 on NVIDIA H200".
std::string platform_text(const ImportedLog& log);
// One line for each reason, with its count and places.
std::vector<std::string> remark_lines(const ImportedLog& log);
// Throws InputError, saying what to do, if the log gave no operation. `what` names the log.
void require_operations(const ImportedLog& log, const std::string& what);

}  // namespace matrix::logs
