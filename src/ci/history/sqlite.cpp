#include "ci/history/sqlite.hpp"

#include <sqlite3.h>

#include "core/system/error.hpp"
#include "core/system/interrupt.hpp"

namespace matrix::ci {
namespace {

// For up to two minutes. SQLite's own time-out would not heed Ctrl-C.
int wait_for_lock(void* /*unused*/, int tries) {
  constexpr int pause_ms = 20;
  if (interrupt_requested() || tries >= 120'000 / pause_ms) return 0;
  sqlite3_sleep(pause_ms);
  return 1;
}

}  // namespace

Database::Database(const std::filesystem::path& file, bool create) : file_(file) {
  sqlite3* handle = nullptr;
  // Absolute, so that no name means a URI or a database in memory. Readers too may have to roll back what a
  // killed writer left; SQLite falls back to reading where it may not write.
  const int status = sqlite3_open_v2(std::filesystem::absolute(file).c_str(), &handle,
                                     SQLITE_OPEN_READWRITE | (create ? SQLITE_OPEN_CREATE : 0), nullptr);
  handle_.reset(handle, sqlite3_close_v2);
  check(status);
  sqlite3_busy_handler(handle, wait_for_lock, nullptr);
}

int Database::check(int status) const {
  if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE) return status;
  if (status == SQLITE_BUSY) throw_if_interrupted();
  const char* const message = sqlite3_errmsg(handle_.get());
  if (status == SQLITE_NOTADB || status == SQLITE_CORRUPT || status == SQLITE_CANTOPEN)
    throw InputError("{}: {}", file_.string(), message);
  throw EnvironmentError("{}: {}", file_.string(), message);
}

void Database::execute(const std::string& statements) const {
  check(sqlite3_exec(handle_.get(), statements.c_str(), nullptr, nullptr, nullptr));
}

Database::Statement Database::prepare(const std::string& statement) const {
  sqlite3_stmt* handle = nullptr;
  check(sqlite3_prepare_v2(handle_.get(), statement.c_str(), -1, &handle, nullptr));
  Statement prepared;
  prepared.database_ = this;
  prepared.handle_.reset(handle, sqlite3_finalize);
  return prepared;
}

int64_t Database::integer(const std::string& statement, const std::vector<SqlValue>& values) const {
  Statement query = prepare(statement);
  query.with(values).next();
  return query.integer(0);
}

Database::Statement& Database::Statement::with(const std::vector<SqlValue>& values) {
  sqlite3_stmt* const handle = handle_.get();
  sqlite3_reset(handle);
  int place = 0;
  for (const SqlValue& value : values) {
    ++place;
    if (const auto* whole = std::get_if<int64_t>(&value)) {
      database_->check(sqlite3_bind_int64(handle, place, *whole));
    } else if (const auto* real = std::get_if<double>(&value)) {
      database_->check(sqlite3_bind_double(handle, place, *real));
    } else if (const auto* blob = std::get_if<Blob>(&value)) {
      database_->check(
          sqlite3_bind_blob64(handle, place, blob->bytes.data(), blob->bytes.size(), SQLITE_TRANSIENT));
    } else {
      const auto words = std::get<std::string_view>(value);
      database_->check(sqlite3_bind_text64(handle, place, words.empty() ? "" : words.data(), words.size(),
                                           SQLITE_TRANSIENT, SQLITE_UTF8));
    }
  }
  return *this;
}

bool Database::Statement::next() {
  return database_->check(sqlite3_step(handle_.get())) == SQLITE_ROW;
}

int64_t Database::Statement::integer(int column) const {
  return sqlite3_column_int64(handle_.get(), column);
}

double Database::Statement::number(int column) const {
  return sqlite3_column_double(handle_.get(), column);
}

std::string Database::Statement::text(int column) const {
  const auto* const bytes = static_cast<const char*>(sqlite3_column_blob(handle_.get(), column));
  if (bytes == nullptr) return "";
  return {bytes, static_cast<size_t>(sqlite3_column_bytes(handle_.get(), column))};
}

}  // namespace matrix::ci
