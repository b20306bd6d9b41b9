#include "ci/history/history_file.hpp"

#include <cmath>
#include <unordered_map>

#include <SQLiteCpp/SQLiteCpp.h>
#include <SQLiteCpp/VariadicBind.h>
#include <sqlite3.h>
#include <zstd.h>

#include "core/formats/json.hpp"
#include "core/results/samples.hpp"
#include "core/system/files.hpp"
#include "core/system/hash.hpp"
#include "core/system/interrupt.hpp"
#include "core/text/enum_names.hpp"

namespace matrix::ci {
namespace {

// "MTRX".
constexpr int application_id = 0x4D545258;
constexpr int history_format = 2;

constexpr const char* schema = R"(
CREATE TABLE runs (
  id INTEGER PRIMARY KEY, matrix TEXT NOT NULL, created TEXT NOT NULL, sha256 TEXT NOT NULL UNIQUE,
  results_zstd BLOB NOT NULL);
CREATE INDEX runs_in_order ON runs (matrix, created);
CREATE TABLE series (
  id INTEGER PRIMARY KEY, matrix TEXT NOT NULL, cell TEXT NOT NULL, metric TEXT NOT NULL, gpu TEXT NOT NULL,
  case_name TEXT NOT NULL, shape TEXT NOT NULL, UNIQUE (matrix, cell, metric, gpu, case_name, shape));
CREATE TABLE points (
  run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, series INTEGER NOT NULL REFERENCES series,
  value REAL NOT NULL, noise REAL NOT NULL, PRIMARY KEY (run, series)) WITHOUT ROWID;
)";

// Format 2 added this table. In format 1 every run became the new level, which a reason of NULL stands for.
constexpr const char* format_1_levels =
    "SELECT id AS run, id AS newest_run, NULL AS reason FROM runs ORDER BY created, id";
constexpr const char* levels_schema =
    "CREATE TABLE accepted (run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, newest_run INTEGER NOT "
    "NULL, reason TEXT);";

// Waits for up to two minutes. SQLite's own time-out would not heed Ctrl-C.
int wait_for_lock(void* /*unused*/, int tries) {
  constexpr int pause_ms = 20;
  if (interrupt_requested() || tries >= 120'000 / pause_ms) return 0;
  sqlite3_sleep(pause_ms);
  return 1;
}

SQLite::Statement query(const SQLite::Database& database, const char* text, const auto&... values) {
  SQLite::Statement statement(database, text);
  SQLite::bind(statement, values...);
  return statement;
}

int64_t integer(SQLite::Statement statement) {
  statement.executeStep();
  return statement.getColumn(0).getInt64();
}

double kernel_forms_in(const Size& size) {
  size_t count = 0;
  for (const ShippedFile& file : size.all_files()) {
    count += file.code.value_or(std::vector<std::string>()).size();
    for (const KernelGroup& group : file.kernel_groups.value_or(std::vector<KernelGroup>()))
      count += group.kernels * group.forms.size();
  }
  return static_cast<double>(count);
}

double standard_error(const std::vector<double>& times) {
  const double middle = median(times);
  std::vector<double> distances;
  for (const double time : times) distances.push_back(std::abs(time / middle - 1));
  constexpr double deviation_per_median_distance = 1.4826;
  return deviation_per_median_distance * median(distances) / std::sqrt(static_cast<double>(times.size()));
}

std::string compress(const std::string& text) {
  std::string packed(ZSTD_compressBound(text.size()), '\0');
  const size_t size = ZSTD_compress(packed.data(), packed.size(), text.data(), text.size(), 9);
  if (ZSTD_isError(size) != 0) throw EnvironmentError("cannot compress results: {}", ZSTD_getErrorName(size));
  packed.resize(size);
  return packed;
}

// Empty if the bytes are damaged.
std::string decompress(const std::string& packed) {
  constexpr uint64_t largest = uint64_t{1} << 32;
  const uint64_t size = ZSTD_getFrameContentSize(packed.data(), packed.size());
  if (size > largest) return "";
  std::string text(size, '\0');
  return ZSTD_decompress(text.data(), size, packed.data(), packed.size()) == size ? text : "";
}

fs::path prepared(const fs::path& file, HistoryFile::IfMissing if_missing) {
  if (fs::is_directory(file)) throw InputError("{}: is a folder, and a history is a file", file.string());
  if (fs::exists(file)) return file;
  if (if_missing == HistoryFile::IfMissing::refuse)
    throw InputError("{}: no such history; 'matrix run --history' or 'matrix history --add' starts one",
                     file.string());
  std::error_code reported_by_sqlite;
  fs::create_directories(fs::absolute(file).parent_path(), reported_by_sqlite);
  return file;
}

}  // namespace

std::vector<Figure> figures_of(const Results& results) {
  std::vector<Figure> figures;
  for (const auto& cell : results.cells) {
    if (cell.status != CellStatus::ok) continue;
    const auto add = [&](Metric metric, auto value) {
      figures.push_back({cell, metric, "", "", "", static_cast<double>(value)});
    };
    if (cell.size) add(Metric::shipped_bytes, cell.size->shipped_bytes);
    if (cell.size) add(Metric::kernels, kernel_forms_in(*cell.size));
    if (cell.coverage) add(Metric::lost_kernels, cell.coverage->lost);
    for (const auto& run : cell.timings) {
      for (const auto& result : run.cases) {
        if (!is_timed(result)) continue;
        const std::vector<double> times = process_times(result);
        figures.push_back({cell, Metric::time_us, run.gpu.name, result.name, result.description,
                           median(times), standard_error(times)});
      }
    }
  }
  return figures;
}

auto HistoryFile::guarded(const auto& action) const {
  try {
    return action();
  } catch (const SQLite::Exception& error) {
    const int status = error.getErrorCode();
    if (status == SQLITE_BUSY) throw_if_interrupted();
    if (status == SQLITE_NOTADB || status == SQLITE_CORRUPT || status == SQLITE_CANTOPEN)
      throw InputError("{}: {}", file_.string(), error.what());
    throw EnvironmentError("{}: {}", file_.string(), error.what());
  }
}

HistoryFile::HistoryFile(const fs::path& file, IfMissing if_missing) : file_(file) {
  guarded([&] {
    // The path is absolute, so that no name means a URI or a database in memory. Readers too may have to roll
    // back what a killed writer left; SQLite falls back to reading where it may not write.
    database_ = std::make_shared<SQLite::Database>(
        fs::absolute(prepared(file, if_missing)).string(),
        SQLite::OPEN_READWRITE | (if_missing == IfMissing::create ? SQLite::OPEN_CREATE : 0));
    sqlite3_busy_handler(database_->getHandle(), wait_for_lock, nullptr);
    const auto is_blank = [&] {
      return integer(query(*database_, "SELECT count(*) FROM sqlite_master")) == 0;
    };
    if (if_missing == IfMissing::create && is_blank()) {
      SQLite::Transaction transaction(*database_, SQLite::TransactionBehavior::IMMEDIATE);
      if (is_blank())
        database_->exec(
            fmt::format("{} PRAGMA application_id = {}; PRAGMA user_version = 1;", schema, application_id));
      transaction.commit();
    }
    if (integer(query(*database_, "PRAGMA application_id")) != application_id)
      throw InputError("{}: not a history of matrix runs", file.string());
    const int64_t format = integer(query(*database_, "PRAGMA user_version"));
    FileFormat{.newest = history_format}.require_readable(format, file.string());
    // Only reading must leave the file as it is.
    if (format == 1) database_->exec(fmt::format("CREATE TEMP TABLE accepted AS {}", format_1_levels));
  });
}

// Call it within a transaction.
void HistoryFile::upgrade() {
  database_->exec("DROP TABLE IF EXISTS temp.accepted");
  if (integer(query(*database_, "PRAGMA user_version")) == history_format) return;
  database_->exec(fmt::format("{} INSERT INTO accepted {}; PRAGMA user_version = {};", levels_schema,
                              format_1_levels, history_format));
}

bool HistoryFile::add(const Results& results) {
  if (results.created.empty()) throw InputError("the results have no 'created' time to order them by");
  const std::string json = results_json(results);
  const std::string packed = compress(json);
  return guarded([&] {
    SQLite::Transaction transaction(*database_, SQLite::TransactionBehavior::IMMEDIATE);
    if (find(results)) return false;
    upgrade();
    auto insert =
        query(*database_,
              "INSERT INTO runs (matrix, created, sha256, results_zstd) VALUES (?, ?, ?, ?) RETURNING id",
              results.name, results.created, sha256(json));
    insert.bindNoCopy(4, packed.data(), static_cast<int>(packed.size()));
    const int64_t run = integer(std::move(insert));
    // The id of a run that was deleted by hand may be given out again.
    for (const char* forget : {"DELETE FROM points WHERE run = ?", "DELETE FROM accepted WHERE run = ?",
                               "UPDATE accepted SET newest_run = min(newest_run, ? - 1)"})
      query(*database_, forget, run).exec();
    auto find_series =
        query(*database_,
              "INSERT INTO series (matrix, cell, metric, gpu, case_name, shape) VALUES (?, ?, ?, ?, ?, ?) "
              "ON CONFLICT DO UPDATE SET id = id RETURNING id");
    auto add_point = query(*database_, "INSERT OR REPLACE INTO points VALUES (?, ?, ?, ?)");
    for (const Figure& each : figures_of(results)) {
      SQLite::bind(find_series, results.name, each.cell.id, name_of(each.metric), std::string(each.gpu),
                   std::string(each.case_name), std::string(each.shape));
      find_series.executeStep();
      SQLite::bind(add_point, run, find_series.getColumn(0).getInt64(), each.value, each.noise);
      add_point.exec();
      find_series.reset();
      add_point.reset();
    }
    transaction.commit();
    return true;
  });
}

std::string HistoryFile::accept(int64_t run, const std::string& reason) {
  return guarded([&] {
    SQLite::Transaction transaction(*database_, SQLite::TransactionBehavior::IMMEDIATE);
    std::string matrix = results_of(run).name;
    upgrade();
    query(*database_, "INSERT INTO accepted SELECT ?, max(id), ? FROM runs", run, reason).exec();
    transaction.commit();
    return matrix;
  });
}

// Releases write the same results with different fields, so a stored run is read and written again to compare
// it.
std::optional<int64_t> HistoryFile::find(const Results& results) const {
  return guarded([&]() -> std::optional<int64_t> {
    const std::string json = results_json(results);
    auto rows = query(*database_, "SELECT id, sha256 FROM runs WHERE matrix = ? AND created = ?",
                      results.name, results.created);
    while (rows.executeStep()) {
      const int64_t run = rows.getColumn(0);
      if (rows.getColumn(1).getString() == sha256(json) || results_json(results_of(run)) == json) return run;
    }
    return std::nullopt;
  });
}

std::vector<std::string> HistoryFile::matrices() const {
  return guarded([&] {
    std::vector<std::string> names;
    for (auto rows = query(*database_, "SELECT DISTINCT matrix FROM runs ORDER BY matrix");
         rows.executeStep();)
      names.push_back(rows.getColumn(0).getString());
    return names;
  });
}

std::vector<StoredRun> HistoryFile::runs(const std::string& matrix, size_t count) const {
  return guarded([&] {
    std::vector<StoredRun> found;
    auto rows = query(*database_,
                      "SELECT id, created, (SELECT reason FROM accepted WHERE run = id ORDER BY rowid DESC) "
                      "FROM runs WHERE matrix = ? "
                      "ORDER BY created DESC, id DESC LIMIT ?",
                      matrix, static_cast<int64_t>(count));
    while (rows.executeStep()) {
      found.push_back({rows.getColumn(0), rows.getColumn(1).getString()});
      if (!rows.isColumnNull(2)) found.back().accepted = rows.getColumn(2).getString();
    }
    std::ranges::reverse(found);
    return found;
  });
}

std::vector<Level> HistoryFile::levels(const std::string& matrix) const {
  return guarded([&] {
    std::vector<Level> found;
    auto rows = query(*database_,
                      "SELECT run, newest_run FROM accepted JOIN runs ON id = run WHERE matrix = ? ORDER BY "
                      "accepted.rowid DESC",
                      matrix);
    while (rows.executeStep()) found.push_back({rows.getColumn(0), rows.getColumn(1)});
    return found;
  });
}

Results HistoryFile::results_of(int64_t run) const {
  return guarded([&] {
    auto row = query(*database_, "SELECT results_zstd, sha256 FROM runs WHERE id = ?", run);
    if (!row.executeStep()) throw InputError("{}: has no run {}", file_.string(), run);
    const std::string json = decompress(row.getColumn(0).getString());
    if (sha256(json) != row.getColumn(1).getString())
      throw InputError("{}: run {} is damaged", file_.string(), run);
    return parse_results(json, fmt::format("{}, run {}", file_.string(), run));
  });
}

std::vector<Series> HistoryFile::series(const std::string& matrix, const std::vector<StoredRun>& runs) const {
  return guarded([&] {
    std::vector<Series> found;
    std::unordered_map<int64_t, size_t> places;
    auto rows = query(
        *database_, "SELECT id, cell, metric, gpu, case_name, shape FROM series WHERE matrix = ? ORDER BY id",
        matrix);
    while (rows.executeStep()) {
      const auto text = [&](int column) { return rows.getColumn(column).getString(); };
      places[rows.getColumn(0).getInt64()] = found.size();
      found.emplace_back(Series{text(1), parse_enum<Metric>(text(2)), text(3), text(4)}).shape = text(5);
    }
    std::vector<std::vector<double>> noises(found.size());
    for (const StoredRun& run : runs) {
      for (auto points = query(*database_, "SELECT series, value, noise FROM points WHERE run = ?", run.id);
           points.executeStep();) {
        const auto place = places.find(points.getColumn(0).getInt64());
        if (place == places.end()) continue;
        found[place->second].runs.push_back(run.id);
        found[place->second].values.push_back(points.getColumn(1));
        noises[place->second].push_back(points.getColumn(2));
      }
    }
    for (size_t i = 0; i < found.size(); ++i) found[i].noise = noises[i].empty() ? 0 : median(noises[i]);
    std::erase_if(found, [](const Series& each) { return each.runs.empty(); });
    return found;
  });
}

}  // namespace matrix::ci
