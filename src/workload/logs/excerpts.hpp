// Finds what a log holds beside cuDNN's own records. Each kind has a landmark, and an excerpt runs from there
// to the next landmark of its kind, so it may end in other text.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "workload/logs/readers/records.hpp"

namespace matrix::logs {

enum class ExcerptKind { cublaslt, cublas, frontend_graph, torch_dump, torch_product, xla_convolution };

class ExcerptFinder {
 public:
  // The text starts after the landmark. XLA's is the whole line.
  using Visit = std::function<void(ExcerptKind, std::string_view, RecordPlace)>;

  explicit ExcerptFinder(Visit visit) : visit_(std::move(visit)) {}

  // As RecordSplitter::feed().
  void feed(std::string_view block);
  void finish() { visit_before(buffer_.size()); }

 private:
  void visit_before(size_t end);

  Visit visit_;
  std::string buffer_;
  // The bytes at its start that are kept only for a line that goes on.
  size_t visited_ = 0;
  RecordPlace place_;
};

}  // namespace matrix::logs
