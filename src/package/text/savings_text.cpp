#include "package/text/savings_text.hpp"

#include "core/binary/device/drivers.hpp"

namespace matrix::package {
namespace {

std::string cut_text(const Saving& saving) {
  switch (saving.cut) {
    case Cut::architecture:
      return "drop the cubins of " + listed(gpu_labels(saving.of));
    case Cut::gpus:
      return "keep only the code for " + listed(gpu_labels(saving.of));
    case Cut::ptx:
      return "drop the PTX";
    case Cut::lto:
      return "drop the LTO IR";
    case Cut::compression:
      return fmt::format("compress the fatbins with zstd (needs driver {})",
                         binary::least_driver(binary::Compression::zstd).text());
    case Cut::debug:
      return "strip the debug sections";
    case Cut::symbols:
      return "strip the symbol tables and any debug sections";
    case Cut::unused:
      return "drop the code that no GPU loads";
    case Cut::duplicate_files:
      break;
  }
  return "keep one of " + listed(saving.of, 2);
}

const Saving* best_cut(const Savings& savings) {
  auto best = std::ranges::find(savings.cuts, Cut::gpus, &Saving::cut);
  if (best == savings.cuts.end())
    best = std::ranges::find_if(savings.cuts, [](const Saving& each) {
      return each.cut != Cut::architecture && each.cut != Cut::ptx && each.cut != Cut::lto;
    });
  return best == savings.cuts.end() || best->upload_bytes == 0 ? nullptr : &*best;
}

const char* transfer_of(const Savings& savings) {
  return savings.by_package ? "download" : "upload";
}

Table package_savings_table(const std::vector<PackageSaving>& packages, const PrintOptions& options) {
  Table table{"What could come off each package's download",
              {"package", ">its binaries", ">prune takes", ">--workload may take", ">static libraries"}};
  for (const PackageSaving& each :
       folded(packages, options.most_rows, &PackageSaving::package, &PackageSaving::binary_bytes,
              &PackageSaving::cut_bytes, &PackageSaving::library_bytes, &PackageSaving::archive_bytes))
    table.rows.push_back({each.package.empty() ? "(no package)" : each.package,
                          format_bytes(each.binary_bytes), bytes_or_blank(each.cut_bytes),
                          bytes_or_blank(each.library_bytes), bytes_or_blank(each.archive_bytes)});
  return table;
}

}  // namespace

std::string best_cut_text(const Savings& savings, const std::string& name) {
  const Saving* const best = best_cut(savings);
  if (best == nullptr) return fmt::format("No cut that keeps every GPU makes {} smaller", name);
  return fmt::format("To take {} off the {} of {}, {}", format_bytes(best->upload_bytes),
                     transfer_of(savings), name, cut_text(*best));
}

std::vector<NextStep> cut_steps(const Savings& savings, const PrintOptions& options) {
  const Saving* const best = best_cut(savings);
  if (options.inputs.size() != 1) return {};
  Lines command = {"matrix", "prune", options.inputs.front()};
  if (best != nullptr) command.insert(command.end(), best->flags.begin(), best->flags.end());
  command.insert(command.end(), {"--out", "pruned/"});
  std::vector<NextStep> steps;
  if (best != nullptr)
    steps.push_back({command, fmt::format("takes {} off", format_bytes(best->upload_bytes))});
  const auto free = std::ranges::find(savings.cuts, Cut::unused, &Saving::cut);
  if (free != savings.cuts.end() && best != nullptr && best != &*free &&
      2 * free->upload_bytes > best->upload_bytes)
    steps.push_back({{"matrix", "prune", options.inputs.front(), "--out", "pruned/"},
                     fmt::format("takes {} off, and costs nothing", format_bytes(free->upload_bytes))});
  command.insert(command.end(), {"--workload", "--", "COMMAND"});
  if (savings.by_package) steps.push_back({command, "also leaves out what your program never calls"});
  return steps;
}

void add_cuts(Document& document, const Savings& savings, const PrintOptions& options) {
  Table cuts{
      "What each cut would save (they overlap, so they do not add up)",
      {fmt::format(">off the {}", transfer_of(savings)), ">off the disk", "cut", "flags of matrix prune"}};
  // Of each kind, so that a dozen architectures do not crowd out the other cuts.
  const size_t most_of_a_kind = options.brief() ? rows_on_a_screen : 2 * PrintOptions::usual_rows;
  std::map<Cut, size_t> counts;
  for (const auto& saving : savings.cuts) {
    if (counts[saving.cut]++ >= most_of_a_kind && !options.all()) continue;
    cuts.rows.push_back(
        {format_bytes(saving.upload_bytes), format_bytes(saving.bytes),
         cut_text(saving) + (saving.cut == Cut::unused ? ", which every other row includes" : ""),
         saving.flags.empty() ? "none" : shell_join(saving.flags)});
  }
  if (cuts.rows.size() < savings.cuts.size())
    cuts.rows.push_back({"", "", and_more(savings.cuts.size() - cuts.rows.size())});
  document.table(std::move(cuts));
  if (savings.by_package) document.table(package_savings_table(*savings.by_package, options));
  if (savings.uncut_code_bytes > 0)
    document.paragraph(fmt::format(
        "No cut takes the {} of GPU code that is NVIDIA's, or lies outside the fatbins of linked files.",
        format_bytes(savings.uncut_code_bytes)));
}

void add_templates(Document& document, std::vector<TemplateShare> shares, const PrintOptions& options) {
  const auto add_ranking = [&](const char* title, uint64_t TemplateShare::* measure, const char* unit) {
    std::erase_if(shares, [&](const auto& share) { return share.*measure == 0; });
    std::ranges::stable_sort(shares, std::greater(), measure);
    Table table{title, {"template", unit, ">instances"}};
    for (const auto& share : folded(shares, options.brief() ? rows_on_a_screen : options.most_rows,
                                    &TemplateShare::name, measure, &TemplateShare::instances))
      table.rows.push_back({share.name, format_bytes(share.*measure), format_count(share.instances)});
    document.table(with_short_names(std::move(table), 0, options));
  };
  add_ranking("The largest kernel templates", &TemplateShare::bytes, ">size");
  add_ranking("Templates that are repeated between source files", &TemplateShare::repeated_bytes, ">waste");
}

}  // namespace matrix::package
