#include "cli/commands.hpp"
#include "cli/output_flags.hpp"
#include "core/document/document.hpp"
#include "core/system/store.hpp"
#include "core/text/units.hpp"

namespace matrix::cli {

Action declare_gc(Subcommand& command) {
  struct Options {
    uint64_t max_bytes = 30'000'000'000;
    bool dry_run = false;
    bool json = false;
  };
  const auto options = std::make_shared<Options>();
  command.value({"--max-size", "SIZE", "Remove the least recently used until the store fits (default 30GB)"},
                [options](const std::string& typed) { options->max_bytes = parse_bytes(typed); });
  command.flag("-n,--dry-run", options->dry_run, "Say what would go, and remove nothing");
  declare_format(command, options->json);
  command.examples({"matrix gc --max-size 20GB", "matrix gc --max-size 0 --dry-run"});
  return [options] {
    const Collected collected = Store().collect_garbage(options->max_bytes, options->dry_run);
    if (options->json) {
      print(json_text(as_json(collected)));
      return exit_ok;
    }
    Lines lines{fmt::format("{} {} ({}), leaving {}.", options->dry_run ? "Would remove" : "Removed",
                            count_of(collected.removed_entries, "item"),
                            format_bytes(collected.removed_bytes), format_bytes(collected.kept_bytes))};
    if (collected.in_use_bytes > 0)
      lines.push_back(format_bytes(collected.in_use_bytes) + " stays because a running job uses it.");
    print(Document().lines(lines).text());
    return exit_ok;
  };
}

}  // namespace matrix::cli
