// Whatever the rewriter accepts, it must write in the size that it announced. Unless its own check then
// refuses the result, pruning that again must change nothing. scripts/fuzz-prune builds and runs this.
#include <cstdlib>

#include "package/prune/linked_file.hpp"
#include "package/prune/self_check.hpp"

namespace {

using namespace matrix;
using namespace matrix::prune;

void prune_twice(Bytes bytes, const Options& options) {
  if (!is_linked_elf(bytes)) return;
  const LinkedFilePlan plan = plan_linked_file(bytes, "libinput.so", options);
  if (!plan.rewritten) return;
  std::string pruned;
  for (const Bytes piece : plan.rewritten->pieces()) pruned += piece;
  if (pruned.size() != plan.report.bytes_after) std::abort();
  if (!faults_in_memory(bytes, plan.fatbins, pruned, options).empty()) return;
  if (plan_linked_file(pruned, "libinput.so", options).report.unused_code_bytes > 0) std::abort();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    prune_twice(
        {reinterpret_cast<const char*>(data), size},
        {.gpus = {{90}}, .compress = size % 3 == 0, .strip_debug = true, .modify_nvidia_libraries = true});
  } catch (const InputError& error) {
    if (*error.what() == '\0') std::abort();
  }
  return 0;
}
