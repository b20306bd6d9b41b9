#include "ci/history/history_file.hpp"

#include <cmath>
#include <set>
#include <unordered_map>

#include <zstd.h>

#include "core/formats/json.hpp"
#include "core/results/samples.hpp"
#include "core/system/files.hpp"
#include "core/system/hash.hpp"
#include "core/text/enum_names.hpp"

namespace matrix::ci {
namespace {

// "MTRX".
constexpr int application_id = 0x4D545258;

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

// How far back a gate looks for a measurement that the last run lacks.
constexpr int64_t runs_to_look_back = 14;

// Rolls back unless it is committed.
class Transaction {
 public:
  explicit Transaction(const Database& database) : database_(database) {
    database.execute("BEGIN IMMEDIATE");
  }
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  ~Transaction() {
    try {
      if (open_) database_.execute("ROLLBACK");
    } catch (...) {  // NOLINT(bugprone-empty-catch): after some errors SQLite has done it
    }
  }

  void commit() {
    database_.execute("COMMIT");
    open_ = false;
  }

 private:
  const Database& database_;
  bool open_ = true;
};

struct Figure {
  const std::string& cell;
  Metric metric;
  std::string_view gpu, case_name, shape;
  double value = 0;
  double noise = 0;
};

double standard_error(const std::vector<double>& times) {
  const double middle = median(times);
  std::vector<double> distances;
  for (const double time : times) distances.push_back(std::abs(time / middle - 1));
  constexpr double deviation_per_median_distance = 1.4826;
  return deviation_per_median_distance * median(distances) / std::sqrt(static_cast<double>(times.size()));
}

std::vector<Figure> figures_of(const Results& results) {
  std::vector<Figure> figures;
  for (const auto& cell : results.cells) {
    if (cell.status != CellStatus::ok) continue;
    if (cell.size)
      figures.push_back(
          {cell.id, Metric::shipped_bytes, "", "", "", static_cast<double>(cell.size->shipped_bytes)});
    if (cell.coverage)
      figures.push_back(
          {cell.id, Metric::lost_kernels, "", "", "", static_cast<double>(cell.coverage->lost)});
    for (const auto& run : cell.timings) {
      for (const auto& result : run.cases) {
        const std::vector<double> times = process_times(result);
        if (!is_timed(result)) continue;
        figures.push_back({cell.id, Metric::time_us, run.gpu.name, result.name, result.description,
                           median(times), standard_error(times)});
      }
    }
  }
  return figures;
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

HistoryFile::HistoryFile(const fs::path& file, IfMissing if_missing)
    : file_(file), database_(prepared(file, if_missing), if_missing == IfMissing::create) {
  const auto is_blank = [&] { return database_.integer("SELECT count(*) FROM sqlite_master") == 0; };
  if (if_missing == IfMissing::create && is_blank()) {
    Transaction transaction(database_);
    if (is_blank()) {
      database_.execute(fmt::format("{} PRAGMA application_id = {}; PRAGMA user_version = {};", schema,
                                    application_id, history_format));
    }
    transaction.commit();
  }
  if (database_.integer("PRAGMA application_id") != application_id)
    throw InputError("{}: not a history of matrix runs", file.string());
  FileFormat{.newest = history_format}.require_readable(database_.integer("PRAGMA user_version"),
                                                        file.string());
}

bool HistoryFile::add(const Results& results) {
  if (results.created.empty()) throw InputError("the results have no 'created' time to order them by");
  const std::string json = results_json(results);
  const std::string digest = sha256(json);
  const std::string packed = compress(json);
  Transaction transaction(database_);
  if (database_.integer("SELECT count(*) FROM runs WHERE sha256 = ?", {digest}) > 0) return false;
  const int64_t run = database_.integer(
      "INSERT INTO runs (matrix, created, sha256, results_zstd) VALUES (?, ?, ?, ?) RETURNING id",
      {results.name, results.created, digest, Blob{packed}});
  add_points(run, results);
  transaction.commit();
  return true;
}

void HistoryFile::add_points(int64_t run, const Results& results) {
  auto find_series = database_.prepare(
      "INSERT INTO series (matrix, cell, metric, gpu, case_name, shape) VALUES (?, ?, ?, ?, ?, ?) "
      "ON CONFLICT DO UPDATE SET id = id RETURNING id");
  // Replaces, since the id of a run that was deleted by hand may be given out again.
  database_.prepare("DELETE FROM points WHERE run = ?").with({run}).next();
  auto add_point = database_.prepare("INSERT OR REPLACE INTO points VALUES (?, ?, ?, ?)");
  for (const Figure& each : figures_of(results)) {
    find_series.with({results.name, each.cell, name_of(each.metric), each.gpu, each.case_name, each.shape})
        .next();
    add_point.with({run, find_series.integer(0), each.value, each.noise}).next();
  }
}

std::vector<std::string> HistoryFile::matrices() const {
  std::vector<std::string> names;
  auto rows = database_.prepare("SELECT DISTINCT matrix FROM runs ORDER BY matrix");
  while (rows.next()) names.push_back(rows.text(0));
  return names;
}

std::vector<StoredRun> HistoryFile::runs(const std::string& matrix, size_t count) const {
  std::vector<StoredRun> found;
  auto rows = database_.prepare(
      "SELECT id, created FROM runs WHERE matrix = ? ORDER BY created DESC, id DESC LIMIT ?");
  rows.with({matrix, static_cast<int64_t>(count)});
  while (rows.next()) found.push_back({rows.integer(0), rows.text(1)});
  std::ranges::reverse(found);
  return found;
}

Results HistoryFile::results_of(int64_t run) const {
  auto row = database_.prepare("SELECT results_zstd, sha256 FROM runs WHERE id = ?");
  if (!row.with({run}).next()) throw InputError("{}: has no run {}", file_.string(), run);
  const std::string json = decompress(row.text(0));
  if (sha256(json) != row.text(1)) throw InputError("{}: run {} is damaged", file_.string(), run);
  return parse_results(json, fmt::format("{}, run {}", file_.string(), run));
}

std::vector<Series> HistoryFile::series(const std::string& matrix, const std::vector<StoredRun>& runs) const {
  std::vector<Series> found;
  std::unordered_map<int64_t, size_t> places;
  auto rows = database_.prepare(
      "SELECT id, cell, metric, gpu, case_name, shape FROM series WHERE matrix = ? ORDER BY id");
  for (rows.with({matrix}); rows.next();) {
    places[rows.integer(0)] = found.size();
    found.push_back({rows.text(1), parse_enum<Metric>(rows.text(2)), rows.text(3), rows.text(4)});
    found.back().shape = rows.text(5);
  }
  std::vector<std::vector<double>> noises(found.size());
  auto points = database_.prepare("SELECT series, value, noise FROM points WHERE run = ?");
  for (const StoredRun& run : runs) {
    for (points.with({run.id}); points.next();) {
      const auto place = places.find(points.integer(0));
      if (place == places.end()) continue;
      found[place->second].runs.push_back(run.id);
      found[place->second].values.push_back(points.number(1));
      noises[place->second].push_back(points.number(2));
    }
  }
  for (size_t i = 0; i < found.size(); ++i) found[i].noise = noises[i].empty() ? 0 : median(noises[i]);
  std::erase_if(found, [](const Series& each) { return each.runs.empty(); });
  return found;
}

std::vector<Results> HistoryFile::runs_before(const Results& results) const {
  std::set<std::pair<std::string, std::string>> wanted;
  for (const Figure& figure : figures_of(results)) wanted.emplace(figure.cell, figure.gpu);
  auto rows = database_.prepare(
      "SELECT id FROM runs WHERE matrix = ? AND created <= ? AND sha256 != ? ORDER BY created DESC, id DESC "
      "LIMIT ?");
  auto measured =
      database_.prepare("SELECT DISTINCT cell, gpu FROM points JOIN series ON id = series WHERE run = ?");
  std::vector<Results> earlier;
  for (rows.with({results.name, results.created, sha256(results_json(results)), runs_to_look_back});
       rows.next();) {
    size_t supplied = 0;
    for (measured.with({rows.integer(0)}); measured.next();)
      supplied += wanted.erase({measured.text(0), measured.text(1)});
    if (earlier.empty() || supplied > 0) earlier.push_back(results_of(rows.integer(0)));
    if (wanted.empty()) break;
  }
  return earlier;
}

}  // namespace matrix::ci
