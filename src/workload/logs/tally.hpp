// Adds up operations and remarks, within bounds that no log can push.
#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "workload/logs/import.hpp"
#include "workload/logs/readers/records.hpp"

namespace matrix::logs {

class Tally {
 public:
  void start_file(std::string name) { files_.push_back(std::move(name)); }

  void executed(const Execution& execution, RecordPlace at, uint64_t count);
  // An error's dump, or a search or a query. These two become cases only if the logs show no convolution that
  // ran.
  void mentioned(const Execution& execution, RecordPlace at);
  bool ran_convolution() const { return ran_convolution_; }
  // A call in cuBLAS's log. Those that cuBLASLt's log shows too are counted there.
  void called_cublas(const Execution& execution, RecordPlace at);
  // A product that is part of one of cuDNN's calls.
  void called_by_cudnn(const Execution& execution, RecordPlace at);
  // Unused, as every call of its function is.
  void other_work(const std::string& reason, RecordPlace at);
  void unused(const std::string& reason, RecordPlace at, uint64_t count = 1);
  void inexact(const std::string& reason, RecordPlace at, uint64_t count = 1);

  void move_into(ImportedLog& log);

 private:
  // Threads report late, so places are put in order here.
  using Position = std::pair<size_t, RecordPlace>;
  struct Count {
    uint64_t count = 0;
    std::vector<Position> first;
  };
  using Remarks = std::map<std::string, Count>;
  struct Entry {
    Position first;
    LoggedOperation operation;
  };

  void count(const Execution& execution, const Position& at, uint64_t calls);
  void count_cublas_calls();
  Position position(RecordPlace at) const { return {files_.size() - 1, at}; }
  LogPlace place(const Position& position) const { return {files_[position.first], position.second.line}; }
  static void add(Remarks& remarks, const std::string& reason, const Position& at, uint64_t count);
  std::vector<Remark> in_order(const Remarks& remarks) const;

  std::vector<std::string> files_;
  // By case_key().
  std::unordered_map<std::string, Entry> entries_;
  // By problem_key().
  std::map<std::vector<int64_t>, Entry> mentions_, cublas_calls_;
  std::map<std::vector<int64_t>, uint64_t> cudnns_products_;
  bool ran_convolution_ = false;
  bool lacks_some_calls_ = false;
  Remarks unused_, inexact_;
};

}  // namespace matrix::logs
