#include "matrix/bench/suite_share.hpp"

#include <algorithm>
#include <sstream>

#include "core/text/strings.hpp"
#include "workload/tracer/call_protocol.hpp"
#include "workload/tracer/protocol.hpp"

namespace matrix::bench {

void trace_library_calls(Command& command) {
  command.environment[tracer::calls_variable] = "1";
}

SuiteShare suite_share(const workload::Tracing& tracing, const logs::ImportedLog& log) {
  const workload::Trace trace = tracing.read();
  if (!trace.problem.empty()) return {trace.problem};
  double replayed_us = 0;
  bool saw_cudnn = false;
  bool saw_cublas = false;
  for (const std::string& line : split(read_file(tracing.folder() / tracer::log_file), '\n')) {
    if (line == "graph") return {"the program launches CUDA graphs, whose kernels do not show their calls"};
    if (!line.starts_with("call ")) continue;
    std::string word, outer, inner;
    double nanoseconds = 0;
    std::istringstream(line) >> word >> nanoseconds >> outer >> inner;
    if (!logs::is_replayed(outer, inner)) continue;
    replayed_us += nanoseconds / 1000;
    (outer.starts_with("cudnn") ? saw_cudnn : saw_cublas) = true;
  }
  const auto is_unseen = [&](const logs::LoggedOperation& operation) {
    return !(operation.execution.work.op == Op::gemm ? saw_cublas : saw_cudnn);
  };
  double kernels_us = 0;
  for (const KernelTime& kernel : trace.kernels) kernels_us += kernel.microseconds;
  if (kernels_us == 0 || std::ranges::any_of(log.operations, is_unseen))
    return {"no kernel was seen under some logged calls, as happens when a library is linked statically"};
  return {"", kernels_us, std::min(replayed_us / kernels_us, 1.0), log.lacks_some_calls};
}

}  // namespace matrix::bench
