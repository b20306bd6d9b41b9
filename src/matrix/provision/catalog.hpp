#pragma once

#include <map>
#include <memory>

#include "core/system/store.hpp"
#include "matrix/provision/registries/registry.hpp"

namespace matrix::provision {

struct NetworkOptions {
  bool offline = false;
  // Asks the registries again, however recently they answered.
  bool refresh = false;
  bool accept_nvidia_license = false;
};

struct Request {
  plan::Component component = plan::Component::cuda;
  // As typed: "8.9" stands for the newest 8.9.x.
  std::string version;
  // For cuDNN, the CUDA that it must be built for; 0 for any.
  int cuda_major = 0;
  Cpu cpu = host_cpu;

  auto operator<=>(const Request&) const = default;
};

// The registries' offers. A whole answer is kept in the store for a day, and any for good when offline.
class Catalog {
 public:
  Catalog(const Store& store, NetworkOptions options);

  // The registries that may be asked for a component, in order of preference.
  std::vector<plan::SourceKind> registries(plan::Component component) const;
  // Newest first. An empty version stands for all. Warns of those that could not be listed, and throws if
  // none could.
  std::vector<Offer> offers(plan::SourceKind registry, plan::Component component, const std::string& version,
                            Cpu cpu = host_cpu);

  // From that registry. For `automatic`, from the first that has static libraries, else the first that has
  // the version: every link mode must get the same build, or their sizes could not be compared.
  Offer choose(const Request& request, plan::SourceKind registry);

  // Throws the error that kept the registry from listing that library, if one did.
  void require_listed(const Request& request, plan::SourceKind registry, const std::string& library);

  // Thread-safe. Throws Unavailable when offline.
  std::vector<Address> addresses_of(const Offer& offer, const OfferedFile& package) const;
  void require_network(const OfferedFile& package) const;

 private:
  Registry& registry(plan::SourceKind kind) const;
  Answer ask(plan::SourceKind kind, const Request& request, const fs::path& cache) const;
  // Only what fits the request, newest first.
  Answer answer_to(const Request& request, plan::SourceKind kind);

  const Store& store_;
  NetworkOptions options_;
  std::map<plan::SourceKind, std::unique_ptr<Registry>> registries_;
  std::map<fs::path, Answer> answers_;
  std::map<fs::path, std::exception_ptr> failures_;
};

}  // namespace matrix::provision
