#include "matrix/builder/backends.hpp"

#include <csignal>

#include <unistd.h>

#include "matrix/builder/image.hpp"

namespace matrix::builder {
namespace {

// What `docker run` itself exits with, unlike the program in the container.
constexpr int engine_failed = 125;
constexpr int program_not_found = 127;

constexpr double trial_seconds = 60;

// The value of --mount is a CSV record. Podman before 4.1 cannot read quotes, so they are used only where
// needed.
std::string mount(const fs::path& path, bool writable) {
  const char* const quote = path.string().find_first_of(",\"\r\n") == std::string::npos ? "" : "\"";
  return fmt::format("--mount=type=bind,{0}source={1}{0},{0}target={1}{0}{2}", quote,
                     replace_all(path.string(), "\"", "\"\""), writable ? "" : ",readonly");
}

// The options that may pass a GPU, the narrowest first. Under WSL, and in the CDI files of NVIDIA's toolkit
// up to 1.14, no GPU goes by its UUID. Then all are passed, and CUDA_VISIBLE_DEVICES picks the one.
std::vector<std::string> gpu_options_for(const provision::Engine& engine, const std::string& gpu) {
  if (engine.podman) return {"--device=nvidia.com/gpu=" + gpu, "--device=nvidia.com/gpu=all"};
  return {"--gpus=device=" + gpu, "--gpus=all", "--device=nvidia.com/gpu=all"};
}

// Mounting the host's system folders would hide the image's own compiler and C library.
void refuse_system_folder(const fs::path& path) {
  const std::string text = path.string() + "/";
  constexpr std::array system_folders = {"/usr/lib", "/usr/include/", "/usr/bin/", "/lib/", "/lib64/"};
  if (std::ranges::any_of(system_folders, [&](const char* folder) { return text.starts_with(folder); })) {
    throw plan::Unavailable("{} would hide the image's own files if it were mounted; use --backend host",
                            path.string());
  }
}

}  // namespace

ContainerBackend::ContainerBackend(provision::Engine engine, std::string image_name, std::string image_id,
                                   fs::path store, bool required)
    : engine_(std::move(engine)),
      image_name_(std::move(image_name)),
      image_id_(std::move(image_id)),
      store_(std::move(store)),
      required_(required) {}

std::vector<std::string> ContainerBackend::arguments(const Job& job, const std::string& container) const {
  std::vector<std::string> words = {engine_.program,
                                    "run",
                                    "--rm",
                                    "--name=" + container,
                                    "--network=none",
                                    "--security-opt=label=disable",
                                    "--log-driver=none",
                                    "--env=HOME=/tmp"};
  // Without this, a rootless engine would run as the image's own user, who cannot write to the store.
  words.push_back(engine_.rootless ? "--user=0:0" : fmt::format("--user={}:{}", getuid(), getgid()));
  std::map<fs::path, bool> mounts = {{store_, false}};
  for (const auto& path : job.readable) {
    if (!path.string().starts_with(store_.string() + "/")) mounts[fs::absolute(path)] = false;
  }
  for (const auto& path : job.writable) mounts[fs::absolute(path)] = true;
  for (const auto& [path, writable] : mounts) {
    refuse_system_folder(path);
    words.push_back(mount(path, writable));
  }
  if (job.gpu.empty()) {
    // NVIDIA's images ask for every GPU, and NVIDIA's runtime then refuses them on an older driver.
    words.emplace_back("--env=NVIDIA_VISIBLE_DEVICES=void");
  } else {
    const std::scoped_lock lock(mutex_);
    const auto tried = gpu_options_.find(job.gpu);
    words.push_back(tried != gpu_options_.end() ? tried->second : gpu_options_for(engine_, job.gpu).front());
    words.push_back("--env=CUDA_VISIBLE_DEVICES=" + job.gpu);
  }
  for (const auto& [variable, value] : job.command.environment) {
    if (!value.empty()) words.push_back(fmt::format("--env={}={}", variable, value));
  }
  if (!job.command.folder.empty()) words.push_back("--workdir=" + job.command.folder.string());
  // An image's own entry point may print a banner, as NVIDIA's does.
  words.insert(words.end(), {"--entrypoint=" + job.command.arguments.at(0), image_id_});
  words.insert(words.end(), job.command.arguments.begin() + 1, job.command.arguments.end());
  return words;
}

ProcessResult ContainerBackend::run(const Job& job) const {
  const std::string container = provision::new_container_name();
  ProcessResult result;
  try {
    result = run_process({.arguments = arguments(job, container),
                          .timeout_seconds = job.command.timeout_seconds,
                          .on_line = job.command.on_line,
                          .on_output = job.command.on_output,
                          .on_errors = job.command.on_errors,
                          .on_wait = job.command.on_wait});
  } catch (...) {
    engine_.remove_container(container);
    throw;
  }
  if (result.ok()) return result;
  // Killing the client leaves the container running.
  if (result.timed_out || result.signal != 0) engine_.remove_container(container);
  // crun puts the program's name between "executable file" and "not found".
  if (result.status == program_not_found && contains(result.errors, "executable file "))
    throw plan::Unavailable("the image {} has no {}", image_name_, job.command.arguments[0]);
  if (!result.timed_out && !engine_.image_id(image_id_))
    throw EnvironmentError("the container engine stopped answering; start it, and run again to resume");
  if (result.status == engine_failed)
    throw EnvironmentError("the container engine failed: {}", provision::engine_error(result));
  if (result.status > 128 && result.status < 128 + NSIG) result.signal = result.status - 128;
  return result;
}

// Empty if the job succeeds and prints that text.
std::string ContainerBackend::try_job(Job job, const std::string& expected) const {
  job.command.timeout_seconds = trial_seconds;
  try {
    const ProcessResult result = run(job);
    if (!result.ok()) return provision::engine_error(result);
    return contains(result.output, expected) ? "" : "the container does not see it";
  } catch (const EnvironmentError& error) {
    return error.what();
  }
}

// An engine on another machine may have folders of the same names, so a mount that succeeds proves nothing.
std::string ContainerBackend::try_folders(std::vector<fs::path> readable,
                                          const std::optional<fs::path>& writable) const {
  constexpr const char* script =
      R"(for file; do [ -e "$file" ] || [ -L "$file" ] || exit 0; done; [ -z "$0" ] || echo >"$0" && echo seen)";
  std::optional<TemporaryFolder> scratch;
  if (writable) scratch.emplace(*writable);
  Job job{{{"sh", "-c", script, scratch ? (*scratch / "written").string() : ""}}, std::move(readable)};
  if (scratch) job.writable = {scratch->path()};
  for (const fs::path& folder : job.readable) {
    if (const auto files = list_folder(folder); !files.empty())
      job.command.arguments.push_back(files.front());
  }
  std::string problem = try_job(std::move(job), "seen");
  if (!scratch) return problem;
  if (problem.empty() && !fs::exists(*scratch / "written")) return "what it writes there does not arrive";
  return replace_all(problem, scratch->path().string(), writable->filename().string() + "/…");
}

std::string ContainerBackend::why_cannot_build(Store& store, const std::vector<fs::path>& readable) const {
  // Builds write inside entries, and `gc` leaves an entry alone while it is in use.
  std::optional<fs::path> entry;
  if (access(store_.c_str(), W_OK) == 0)
    entry = store.obtain({"trials", fmt::format("user-{}", getuid())}, [](const fs::path& /*folder*/) {});
  if (const std::string problem = try_folders({store_}, entry); !problem.empty())
    return fmt::format("a container cannot use the store {}: {}", store_.string(), problem);
  const std::string problem = readable.empty() ? "" : try_folders(readable, std::nullopt);
  return problem.empty() ? "" : "a container cannot read the cells' installed libraries: " + problem;
}

std::string ContainerBackend::try_gpu(const std::string& gpu) const {
  std::string first_problem;
  for (const std::string& option : gpu_options_for(engine_, gpu)) {
    gpu_options_[gpu] = option;
    const std::string problem = try_job({.command = {{"nvidia-smi", "-L"}}, .gpu = gpu}, gpu);
    if (problem.empty()) return "";
    if (first_problem.empty()) first_problem = problem;
  }
  // A UUID names this machine's card, so it stays out of results.
  return "a container cannot use the GPU: " + replace_all(first_problem, gpu, "UUID");
}

std::string ContainerBackend::why_cannot_time(const std::string& gpu) const {
  const std::scoped_lock lock(mutex_);
  if (!timing_problems_.contains("")) {
    const std::string problem = try_folders({}, fs::temp_directory_path());
    timing_problems_[""] = problem.empty() ? "" : "a container cannot use the temporary folder: " + problem;
  }
  if (!timing_problems_[""].empty()) return timing_problems_[""];
  if (!timing_problems_.contains(gpu)) timing_problems_[gpu] = try_gpu(gpu);
  return timing_problems_[gpu];
}

ChosenBackend choose_backend(const BackendOptions& wanted, Store& store) {
  if (wanted.choice == plan::BackendChoice::host) return {std::make_unique<HostBackend>()};
  const bool required = wanted.choice == plan::BackendChoice::docker;
  const bool host_may_build = !required && wanted.image.empty();
  try {
    const provision::Engine engine = provision::find_engine();
    const std::string name = wanted.image.empty()
                                 ? obtain_build_image(engine, wanted.packages, wanted.offline, store)
                                 : wanted.image;
    const std::string id = engine.obtain_image(name, wanted.offline);
    auto backend = std::make_unique<ContainerBackend>(engine, name, id, store.root(), required);
    // Where the host is no choice, a folder that cannot be read stops only the cells that need it.
    const std::string problem =
        backend->why_cannot_build(store, host_may_build ? wanted.readable : std::vector<fs::path>());
    if (!problem.empty()) throw EnvironmentError("{}", problem);
    return {std::move(backend)};
  } catch (const EnvironmentError& error) {
    if (!host_may_build) throw;
    return {std::make_unique<HostBackend>(),
            fmt::format("Built on the host, not in a container: {}", error.what())};
  }
}

}  // namespace matrix::builder
