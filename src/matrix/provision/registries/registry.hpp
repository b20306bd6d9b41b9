// The places that publish CUDA and cuDNN. data/libraries.yaml says which of their packages are needed.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "core/gpu/cpu.hpp"
#include "core/text/version.hpp"
#include "matrix/provision/http.hpp"
#include "matrix/provision/offer.hpp"

namespace matrix::provision {

// What a registry should have been able to list, and was not.
struct Gap {
  // Empty and 0 stand for any.
  std::string version;
  int cuda_major = 0;
  std::string why;
  // The server failed or refused, so it may have that version. Otherwise another source may stand in.
  bool failed = true;
  // If set, the version is offered, and lacks only this library, which few cells need.
  std::string library;

  bool covers(const Version& wanted, int wanted_cuda) const;
};

struct Answer {
  std::vector<Offer> offers;
  std::vector<Gap> gaps;
};

class Registry {
 public:
  virtual ~Registry() = default;

  // At least the offers whose version starts with `wanted`. Throws Unavailable if the registry's address is
  // not known on this machine.
  virtual Answer offers(plan::Component component, const Version& wanted, Cpu cpu) = 0;
  // To be tried in order. Thread-safe.
  virtual std::vector<Address> addresses_of(plan::Component component, const OfferedFile& package) = 0;

  // Whether offers() lists every version, whatever is wanted.
  virtual bool lists_everything(plan::Component /*component*/) const { return true; }
};

std::unique_ptr<Registry> apt_registry();
std::unique_ptr<Registry> conda_registry();
std::unique_ptr<Registry> pip_registry();
std::unique_ptr<Registry> nvidia_registry();

// The versions of a Python package that have a wheel for this machine, newest first.
std::vector<std::string> pip_releases(const std::string& project);

// A client is slow to ask, so its settings are read once, and only when they are needed. Thread-safe.
template <auto read>
class ClientSettings {
 public:
  const auto& get() {
    const std::scoped_lock lock(mutex_);
    if (!value_) value_ = read();
    return *value_;
  }

 private:
  std::mutex mutex_;
  std::optional<decltype(read())> value_;
};

// One of NVIDIA's redistrib_VERSION.json files: an offer for each CUDA that it has a build for.
std::vector<Offer> parse_nvidia_manifest(plan::Component component, const std::string& version,
                                         std::string_view text, Cpu cpu = host_cpu);
// False if NVIDIA's site certainly has no manifest for that version.
bool may_have_manifest(plan::Component component, const std::string& version);

// A group of packages, and the library that they are of.
struct LibraryPackages : PackageGroup {
  const NvidiaLibrary* library = nullptr;

  bool has(const std::string& package) const;
  // One of them, with its role and its licence.
  OfferedFile offered(OfferedFile package) const;
};
std::vector<LibraryPackages> package_groups(plan::SourceKind registry, plan::Component component,
                                            Cpu cpu = host_cpu);

// "linux-64" or "linux-aarch64".
std::string conda_platform(Cpu cpu);

}  // namespace matrix::provision
