// What import-log and capture share: the flags that shape the suite, and writing it.
#pragma once

#include <filesystem>
#include <optional>

#include "cli/subcommand.hpp"
#include "matrix/bench/suite_share.hpp"
#include "workload/logs/import.hpp"

namespace matrix::cli {

// Of the JSON that the log commands print.
inline constexpr int logs_json_format = 1;

struct SuiteFlags {
  logs::ImportOptions import;
  Search search = Search::fixed;
  std::optional<std::filesystem::path> out;
  std::optional<std::string> name;
  bool json = false;

  void declare(Subcommand& command);
};

// Throws InputError if `out` is one of the `logs`, or cannot be written. Called before the work.
void check_suite_file(const std::optional<std::filesystem::path>& out,
                      const std::vector<std::filesystem::path>& logs);

// Also logs what was left out, and a captured program's `share`.
void write_imported_suite(const logs::ImportedLog& log, const std::string& default_name,
                          const SuiteFlags& flags, const std::optional<bench::SuiteShare>& share = {});

}  // namespace matrix::cli
