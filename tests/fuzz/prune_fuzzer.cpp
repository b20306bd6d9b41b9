// Whatever the rewriter accepts, it must write in the size that it announced. Unless its own check then
// refuses the result, pruning that again must change nothing. A wheel that was written must open, and keep
// its members when it is pruned again. scripts/fuzz-prune builds and runs this.
#include <cstdlib>

#include "package/prune/prune.hpp"
#include "package/prune/self_check.hpp"
#include "package/split/split.hpp"

namespace {

using namespace matrix;
using namespace matrix::prune;

void prune_twice(Bytes bytes, const Options& options) {
  LinkedFile file(bytes, "libinput.so");
  const LinkedFilePlan plan = file.plan(options);
  if (!plan.rewritten) return;
  std::string pruned;
  for (const Bytes piece : plan.rewritten->pieces()) pruned += piece;
  if (pruned.size() != plan.report.bytes_after) std::abort();
  if (!faults_in_memory(bytes, file.fatbins(), pruned, plan.selection).empty()) return;
  if (!LinkedFile(pruned, "libinput.so").plan(options).changes.empty() && !options.compress) std::abort();
}

void rewrite_wheel(Bytes bytes, package::Scheme scheme) {
  const TemporaryFolder folder;
  const fs::path input = folder / "app-1-py3-none-any.whl";
  write_file(input, bytes);
  uint64_t unpacked = 0;
  const wheel::Wheel original(input);
  for (const wheel::ZipMember& member : original.members()) unpacked += member.bytes;
  // A claim of gigabytes is within the limits, and only slow.
  if (unpacked > 10'000'000) return;
  const Options options{.optional_files = {"*"}};
  WheelPruner(input, "", folder.path()).prune(options).draft.write(folder / "once.whl");
  try {
    WheelPruner(folder / "once.whl", "", folder.path()).prune(options).draft.write(folder / "twice.whl");
  } catch (const InputError&) {
    std::abort();
  }
  if (wheel::Wheel(folder / "once.whl").members().size() !=
      wheel::Wheel(folder / "twice.whl").members().size())
    std::abort();
  package::split_wheel(input, folder / "split", {.scheme = scheme});
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const Bytes bytes(reinterpret_cast<const char*>(data), size);
  try {
    if (bytes.starts_with("PK")) {
      rewrite_wheel(bytes, static_cast<package::Scheme>(size % 3));
    } else if (is_linked_elf(bytes)) {
      prune_twice(bytes, {.gpus = size % 5 == 0 ? std::vector<Arch>() : std::vector<Arch>{{90}},
                          .compress = size % 3 == 0,
                          .strip_debug = true,
                          .strip_symbols = size % 2 == 0,
                          .modify_nvidia_libraries = true});
    }
  } catch (const InputError& error) {
    if (*error.what() == '\0') std::abort();
  }
  return 0;
}
