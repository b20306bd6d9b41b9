#include "matrix/pipeline/payload_cells.hpp"

#include "matrix/builder/reproducer.hpp"
#include "matrix/builder/vendor/large_link.hpp"
#include "matrix/pipeline/measure.hpp"
#include "matrix/pipeline/pipeline.hpp"

namespace matrix::pipeline {
namespace {

// The payload of smaller archives is not worth linking twice.
constexpr uint64_t most_archive_bytes_to_keep = 100'000'000;

struct MeasuredCell {
  CellResult result;
  std::string link_log;
};

}  // namespace

PayloadCells::PayloadCells(Store& store, const plan::MatrixFile& matrix, const std::vector<plan::Cell>& cells,
                           const std::vector<std::optional<provision::CellTrees>>& trees, bool sizes_only)
    : store_(store), matrix_(matrix), sizes_only_(sizes_only) {
  for (size_t i = 0; i < cells.size(); ++i) {
    if (const auto& of_cell = trees[i]) ++group_of(cells[i], *of_cell).unfinished;
  }
}

PayloadCells::Group& PayloadCells::group_of(const plan::Cell& cell, const provision::CellTrees& trees) {
  std::string key = trees.cuda.home.string() + trees.cudnn.home.string();
  for (const auto& [library, mode] : cell.link.modes()) key += " " + name_of(mode);
  return groups_[key];
}

std::optional<BuiltCell> PayloadCells::build(builder::BuildRunner& builder, const plan::Cell& cell,
                                             const provision::CellTrees& trees, CellResult& result,
                                             std::string& log) {
  builder::PayloadLink link = builder::compile_payload(builder, cell, trees, parse_archs(matrix_.gpus),
                                                       payload_parts(suite_of(matrix_)), result.provenance);
  if (!sizes_only_ || builder::archive_bytes(link.libraries) <= most_archive_bytes_to_keep) {
    BuiltCell built = builder::link_payload(builder, cell, trees, link);
    measure_cell(store_, built, matrix_, result);
    if (sizes_only_) return std::nullopt;
    built.tools_folder = builder::build_runner(builder, trees.cuda);
    return built;
  }

  // The link line names every input by its content.
  const Provenance& tools = result.provenance;
  const Json settings = {tools.link_line,           tools.linker,       tools.compiler, tools.image,
                         trees.cudnn.home.string(), as_json(cell.link), matrix_.gpus};
  const size_t logged = builder.log().size();
  MeasuredCell measured = store_.remember(measure_of("cell", {}, settings), [&] {
    const BuiltCell built = builder::link_payload(builder, cell, trees, link);
    if (const std::scoped_lock lock(mutex_); !link.new_entry.empty())
      group_of(cell, trees).new_entries.push_back(link.new_entry);
    MeasuredCell fresh{.link_log = builder.log().substr(logged)};
    measure_cell(store_, built, matrix_, fresh.result);
    return fresh;
  });
  if (builder.log().size() == logged) log = std::move(measured.link_log);
  result.size = std::move(measured.result.size);
  result.coverage = std::move(measured.result.coverage);
  result.findings = std::move(measured.result.findings);
  return std::nullopt;
}

void PayloadCells::finish(const plan::Cell& cell, const provision::CellTrees& trees) {
  const std::scoped_lock lock(mutex_);
  Group& group = group_of(cell, trees);
  if (--group.unfinished > 0) return;
  for (const auto& entry : group.new_entries) store_.discard(entry);
}

}  // namespace matrix::pipeline
