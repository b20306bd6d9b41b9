// Just enough of SQLite's C interface to own its handles and turn its errors into ours.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <variant>
#include <vector>

struct sqlite3;
struct sqlite3_stmt;

namespace matrix::ci {

struct Blob {
  std::string_view bytes;
};
using SqlValue = std::variant<int64_t, double, std::string_view, Blob>;

class Database {
 public:
  class Statement {
   public:
    // Starts the statement afresh with these values for its `?` marks.
    Statement& with(const std::vector<SqlValue>& values);
    // Runs to the next row; false at the end.
    bool next();
    int64_t integer(int column) const;
    double number(int column) const;
    // Of a text or a blob.
    std::string text(int column) const;

   private:
    friend Database;
    const Database* database_ = nullptr;
    std::shared_ptr<sqlite3_stmt> handle_;
  };

  // With `create`, a missing file is made. Waits for another process's lock rather than failing.
  Database(const std::filesystem::path& file, bool create);

  void execute(const std::string& statements) const;
  Statement prepare(const std::string& statement) const;
  // The first column of the one row that the statement gives.
  int64_t integer(const std::string& statement, const std::vector<SqlValue>& values = {}) const;

 private:
  int check(int status) const;

  std::filesystem::path file_;
  std::shared_ptr<sqlite3> handle_;
};

}  // namespace matrix::ci
