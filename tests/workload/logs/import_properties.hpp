// What must hold for any bytes at all. The fuzzer and a seeded test both check it.
#pragma once

#include <stdexcept>

#include "core/system/files.hpp"
#include "workload/logs/comparison.hpp"
#include "workload/logs/imported_suite.hpp"
#include "workload/logs/sample_logs.hpp"

namespace matrix::testing {

using namespace logs;

// Throws if a property fails.
inline void check_import_properties(std::string_view bytes, const fs::path& scratch_file) {
  const ImportedLog log = import_text(bytes);
  const ImportedLog in_pieces = import_text(bytes, 1 + bytes.size() % 97);
  const Suite suite = suite_from_log(log, "model").suite;
  if (suite.cases != suite_from_log(in_pieces, "model").suite.cases ||
      remark_lines(log) != remark_lines(in_pieces)) {
    throw std::logic_error("the result depends on where the blocks end");
  }
  if (suite.cases.empty()) return;
  write_file(scratch_file, suite_yaml(suite));
  if (read_suite(scratch_file).cases != suite.cases) throw std::logic_error("the suite does not read back");
  const LogComparison comparison = compare_logs(log, in_pieces);
  if (comparison.pairs.size() != log.operations.size())
    throw std::logic_error("a log does not pair with itself");
}

}  // namespace matrix::testing
