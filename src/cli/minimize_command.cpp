#include <memory>

#include "cli/commands.hpp"
#include "cli/common_flags.hpp"
#include "cli/output_flags.hpp"
#include "core/formats/json.hpp"
#include "link/minimal/minimize.hpp"
#include "link/minimal/minimize_text.hpp"

namespace matrix::cli {

Action declare_minimize(Subcommand& command) {
  struct Options {
    link::MinimizeRequest request;
    bool json = false;
  };
  const auto options = std::make_shared<Options>();
  link::MinimizeRequest& request = options->request;
  command.value({"--archive", "LIB.a",
                 "A static library; repeat it for each part, such as cuBLAS and cuBLASLt", true, true},
                Subcommand::appended_to(request.archives));
  command.value({"--binary", "FILE", "The shared library or program that was linked with them", true},
                Subcommand::into(request.binary));
  declare_gpus(command, "Restore only what these GPUs run",
               [&request](Arch gpu) { request.gpus.push_back(gpu); });
  command.value({"--reference", "LIB.so",
                 "The same version's shared library, if it is not beside the archive", false, true},
                Subcommand::appended_to(request.references));
  command.value(
      {"--explain", "NAME", "Say why each kernel with this in its name was kept or dropped", false, true},
      Subcommand::appended_to(request.explain));
  command.value({"-o,--out", "DIR", "Write the objects, minimal.rsp and minimal.cmake here"},
                Subcommand::into(request.out));
  command.value({"link-command", "-- COMMAND", "The command that linked the binary, to check the result with",
                 false, true},
                Subcommand::appended_to(request.link_command));
  declare_format(command, options->json);
  command.examples(
      {"matrix minimize --archive libcudnn_static.a --binary libapp.so --gpu sm_86 --out minimal",
       "matrix minimize --archive libcudnn_static.a --binary libapp.so --explain s16816fprop",
       "matrix minimize --archive libcudnn_static.a --binary app -- g++ app.o libcudnn_static.a -o app"});
  return [options] {
    const link::MinimalLink link = link::minimize(options->request);
    print(options->json ? json_text(as_json(link)) : link::minimal_link_text(link));
    return link.proof.lost.value_or(0) > 0 ? exit_check_failed : exit_ok;
  };
}

}  // namespace matrix::cli
