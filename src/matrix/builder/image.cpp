#include "matrix/builder/image.hpp"

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include "core/system/assets.hpp"
#include "core/system/hash.hpp"
#include "matrix/provision/registries/mirrors.hpp"

namespace matrix::builder {
namespace {

constexpr const char* official_base = "debian:bookworm-slim";
constexpr const char* bootstrapped_base = "matrix-base:bookworm";

fs::path bootstrap(Store& store, const std::string& mirror) {
  const auto make = [&](const fs::path& entry) {
    spdlog::info("making a base image with debootstrap");
    // Not in the store, whose path may hold a space, which debootstrap cannot take.
    const TemporaryFolder work;
    // In a mount namespace of its own, so that no /proc stays mounted if it is killed.
    output_of(
        {{"unshare", "--mount", "debootstrap", "--variant=minbase", "bookworm", work / "root", mirror}});
    output_of({{"tar", "--create", "--file", entry / "base.tar", "--exclude=./var/cache/apt/archives/*.deb",
                "--directory", work / "root", "."}});
  };
  return store.obtain({"images", "bookworm"}, make) / "base.tar";
}

std::string obtain_base(const provision::Engine& engine, Store& store) {
  for (const char* name : {official_base, "debian:bookworm", "debian:12", bootstrapped_base}) {
    if (engine.image_id(name)) return name;
  }
  const auto mirror =
      geteuid() == 0 && find_program("debootstrap") ? provision::debian_mirror() : std::nullopt;
  try {
    if (mirror) {
      engine.output({"import", bootstrap(store, *mirror), bootstrapped_base});
      return bootstrapped_base;
    }
  } catch (const EnvironmentError& error) {
    spdlog::warn("{}", error.what());
  }
  engine.obtain_image(official_base, false);
  return official_base;
}

}  // namespace

std::string obtain_build_image(const provision::Engine& engine, const std::set<std::string>& packages,
                               bool offline, Store& store) {
  const fs::path context = fs::canonical(asset("docker"));
  const std::string added = fmt::to_string(fmt::join(packages, " "));
  std::string name = "matrix-build:" + sha256(read_file(context / "Dockerfile") + added).substr(0, 12);
  if (engine.image_id(name)) return name;
  if (offline)
    throw plan::Unavailable("the build image has not been made; run 'matrix fetch' without --offline");
  std::vector<std::string> arguments = {"build",
                                        "--network=host",
                                        "--force-rm",
                                        "--tag=" + name,
                                        "--build-arg=BASE=" + obtain_base(engine, store),
                                        "--build-arg=PACKAGES=" + added};
  // By name alone, which keeps a proxy's password off the command line.
  for (const std::string proxy : {"http_proxy", "https_proxy", "no_proxy"}) {
    if (environment_variable(proxy)) arguments.push_back("--build-arg=" + proxy);
  }
  arguments.push_back(context);
  spdlog::info("building the image {}", name);
  engine.output(arguments);
  return name;
}

}  // namespace matrix::builder
