#include "package/proof/container_trial.hpp"

#include <random>

#include <re2/re2.h>
#include <spdlog/spdlog.h>

#include "core/text/strings.hpp"
#include "package/image/image_writer.hpp"
#include "workload/program/call_watch.hpp"
#include "workload/program/gpus.hpp"

namespace matrix::package {
namespace {

// Each run has a trace folder of its own, which only the environment tells. This hands that on to the
// container, behind what the image sets itself. $0 is the engine; then come the image's three settings.
constexpr const char* enter_container = R"(
preload=$1${1:+:}$LD_PRELOAD audit=$2${2:+:}$LD_AUDIT tunables=$GLIBC_TUNABLES${3:+:}$3
shift 3
unset LD_PRELOAD LD_AUDIT
chmod -R a+rX "$MATRIX_TRACE" && chmod a+w "$MATRIX_TRACE/log" || exit
exec "$0" run --rm --security-opt=label=disable --volume="$MATRIX_TRACE:$MATRIX_TRACE" --env=MATRIX_TRACE \
  --env=CUDA_INJECTION64_PATH --env=LD_PRELOAD="$preload" --env=LD_AUDIT="$audit" --env=GLIBC_TUNABLES="$tunables" "$@"
)";

// The copies that an image of PyTorch or CUDA has. Triton's own may be for another CUDA.
std::string cupti_in(const std::vector<stubs::Library>& libraries) {
  std::vector<std::string> paths;
  for (const stubs::Library& library : libraries) {
    if (library.file_name().starts_with("libcupti.so"))
      paths.insert(contains(library.name, "/triton/") ? paths.end() : paths.begin(), "/" + library.name);
  }
  return joined(paths, ":");
}

// The paths at which the run opened the library.
std::vector<fs::path> opened_paths(const stubs::Library& library, const workload::Trace& trace) {
  std::vector<fs::path> paths = {"/" + library.name};
  for (const std::string& name : library.other_names) paths.emplace_back("/" + name);
  std::erase_if(paths, [&](const fs::path& path) { return !trace.opened.contains(path); });
  return paths;
}

std::map<std::string, binary::Bytes> by_name(const std::vector<stubs::Library>& libraries) {
  std::map<std::string, binary::Bytes> contents;
  for (const stubs::Library& library : libraries) {
    contents[library.name] = library.elf.bytes();
    for (const std::string& name : library.other_names) contents[name] = library.elf.bytes();
  }
  return contents;
}

}  // namespace

LoadedImage::LoadedImage(std::string engine, const image::SavedImage& image, const fs::path& scratch)
    : engine_(std::move(engine)), label_(fmt::format("{:08x}", std::random_device()())) {
  spdlog::info("Loading an image into {}", engine_);
  const TemporaryFolder folder(scratch);
  image::write_for_engine(image, label_, folder / "image.tar");
  const std::string said =
      output_of({.arguments = {engine_, "load", "--quiet", "--input", folder / "image.tar"}});
  static const RE2 digest("([0-9a-f]{64})");
  if (!RE2::PartialMatch(said, digest, &id_))
    throw EnvironmentError("{} did not load the image: {}", engine_, trim(said));
}

LoadedImage::~LoadedImage() {
  const auto run = [&](std::vector<std::string> words) {
    words.insert(words.begin(), engine_);
    return run_process({.arguments = words, .timeout_seconds = 120, .uninterruptible = true}).output;
  };
  try {
    // Killing the engine's client leaves its container running.
    for (const std::string& container :
         split(run({"ps", "--all", "--quiet", "--filter=label=matrix.proof=" + label_}), '\n'))
      run({"rm", "--force", container});
    run({"rmi", "--no-prune", id_});
  } catch (const std::exception& error) {
    spdlog::warn("cannot remove the image {}: {}", id_, error.what());
  }
}

ContainerTrial::ContainerTrial(const image::SavedImage& image, std::vector<std::string> command,
                               ContainerSetup setup, fs::path scratch, bool records)
    : image_(image),
      command_(std::move(command)),
      setup_(std::move(setup)),
      scratch_(std::move(scratch)),
      contents_(image, 0),
      recording_(contents_.tree().libraries(), /*only_for_gpus=*/true),
      loaded_(setup_.program, image, scratch_) {
  if (const workload::FoundGpus found = workload::find_gpus(); !found.devices.empty()) {
    gpu_ = found.devices.front().gpu;
    if (std::ranges::none_of(setup_.options, [](const std::string& option) {
          return option.starts_with("--gpus") || option.starts_with("--runtime") ||
                 contains(option, "nvidia.com/gpu");
        }))
      setup_.options.emplace_back(setup_.podman ? "--device=nvidia.com/gpu=all" : "--gpus=all");
  }
  spdlog::info("Tracing {}", without_credentials(shell_join(command_)));
  Command watched{.environment = {{"LD_AUDIT", ""}}};
  std::optional<workload::CallWatch> watch;
  if (records) watch.emplace(watched, recording_.watched_sizes()).open_to_all();
  Command first = command_in(loaded_, watch ? watch->folder() : fs::path());
  for (const auto& [variable, value] : watched.environment) first.environment[variable] = value;
  first_ = workload::run_program(first, {});
  if (watch) never_called_ = watch->never_called();
  if (!first_.failure.empty()) throw InputError("in the original image, the command {}", first_.failure);
}

Command ContainerTrial::command_in(const LoadedImage& loaded, const fs::path& watch_folder) const {
  std::vector<std::string> words = {"sh", "-c", enter_container, setup_.program};
  for (const char* variable : {"LD_PRELOAD", "LD_AUDIT", "GLIBC_TUNABLES"})
    words.push_back(image_.variable(variable));
  const std::optional<std::string> own_cupti = environment_variable("MATRIX_CUPTI");
  words.push_back("--env=MATRIX_TRACE_CUPTI=" + own_cupti.value_or(cupti_in(contents_.tree().libraries())));
  if (own_cupti) words.push_back(fmt::format("--volume={0}:{0}:ro", *own_cupti));
  if (!watch_folder.empty())
    words.insert(words.end(), {fmt::format("--volume={0}:{0}", watch_folder.string()), "--env=MATRIX_WATCH"});
  words.insert(words.end(), setup_.options.begin(), setup_.options.end());
  words.push_back(loaded.id());
  words.insert(words.end(), command_.begin(), command_.end());
  // This machine's own settings mean nothing in the container.
  return {.arguments = words, .environment = {{"LD_PRELOAD", ""}, {"LD_AUDIT", ""}, {"GLIBC_TUNABLES", ""}}};
}

stubs::Workload ContainerTrial::workload() const {
  std::map<std::string, stubs::Use> seen;
  for (const stubs::Library& library : contents_.tree().libraries()) {
    for (const fs::path& path : opened_paths(library, first_.trace))
      seen[library.name] = std::max(seen[library.name],
                                    never_called_.contains(path) ? stubs::Use::loaded : stubs::Use::called);
  }
  return recording_.workload(traced_command(command_, gpu_, first_.trace), seen, {});
}

Proof ContainerTrial::prove(const fs::path& pruned, const workload::BenchOptions& options,
                            double max_slowdown) const {
  const TemporaryFolder work(scratch_);
  const image::SavedImage copy(pruned, work.path());
  const prune::ImageContents copy_contents(copy, 0);
  const std::map<std::string, binary::Bytes> copies = by_name(copy_contents.tree().libraries());
  ProofSide before;
  ProofSide after;
  const auto add_file = [&](ProofSide& side, const char* folder, const std::string& name,
                            binary::Bytes bytes) {
    write_file(side.files.emplace_back(ShippedPath{.name = name, .file = work / folder / name}).file, bytes);
  };
  std::vector<std::string> changed;
  bool any_differs = false;
  for (const auto& [name, bytes] : by_name(contents_.tree().libraries())) {
    const auto twin = copies.find(name);
    if (twin != copies.end() && twin->second == bytes) continue;
    any_differs = true;
    if (!first_.trace.opened.contains("/" + name)) continue;
    changed.push_back(fs::path(name).filename());
    // They tell which file a lost kernel was in.
    add_file(before, "original", name, bytes);
    if (twin != copies.end()) add_file(after, "pruned", name, twin->second);
  }
  const LoadedImage loaded(setup_.program, copy, work.path());
  auto benches = workload::bench_programs({command_in(loaded_), command_in(loaded)}, {{}, {}}, gpu_, options);
  before.bench = std::move(benches[0]);
  after.bench = std::move(benches[1]);
  const check::Check files = !any_differs ? proof_check(Gate::required, "files", check::Outcome::within,
                                                        "every library and program is as it was")
                             : changed.empty()
                                 ? proof_check(Gate::required, "files", check::Outcome::not_known,
                                               "the command loads no file that pruning changed")
                                 : proof_check(Gate::required, "files", check::Outcome::within,
                                               "it loads the pruned " + listed(changed));
  Proof proof = judge_proof(before, after, files, max_slowdown);
  proof.command = without_credentials(shell_join(command_));
  return proof;
}

}  // namespace matrix::package
