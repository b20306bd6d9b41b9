#include "matrix/provision/catalog.hpp"

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include "core/system/hash.hpp"
#include "matrix/provision/unpack.hpp"

namespace matrix::provision {
namespace {

constexpr std::chrono::hours fresh_for{24};

std::optional<std::vector<Offer>> read_cached(const fs::path& file) {
  try {
    return from_json<std::vector<Offer>>(read_json(file));
  } catch (const InputError&) {
    return std::nullopt;
  }
}

std::string describe(const Request& request) {
  const bool for_cuda = request.component == plan::Component::cudnn && request.cuda_major != 0;
  return fmt::format("{} {}{}{}", plan::title_of(request.component), request.version,
                     for_cuda ? fmt::format(" for CUDA {}", request.cuda_major) : "",
                     request.cpu == host_cpu ? "" : " on " + name_of(request.cpu));
}

// An answer lists only the packages that the table named when it was asked for.
std::string table_mark(plan::SourceKind kind, plan::Component component) {
  std::string names;
  for (const auto& group : package_groups(kind, component)) names += shell_join(group.names) + "\n";
  return sha256(names).substr(0, 8);
}

// A version that was listed before stays if the server failed, or if it is gone there and the store has it.
void fill_gaps(Answer& answer, const std::vector<Offer>& earlier, const Store& store) {
  std::erase_if(answer.gaps, [&](const Gap& gap) {
    if (!gap.library.empty()) return false;
    const size_t before = answer.offers.size();
    std::ranges::copy_if(earlier, std::back_inserter(answer.offers), [&](const Offer& offer) {
      return gap.covers(Version::of(offer.version), offer.cuda_major) &&
             (gap.failed || is_at_hand(store, offer, offer.packages.at(0)));
    });
    if (gap.failed && answer.offers.size() > before) spdlog::warn("{}; using the last answer", gap.why);
    return answer.offers.size() > before;
  });
}

// conda-forge's 12.9 has the newest build of each package, and its 12.9.1 those of that update.
bool is_narrower_than_asked(const Offer& offer, const Request& request) {
  return offer.source == plan::SourceKind::conda && offer.component == plan::Component::cuda &&
         Version::of(offer.version).parts.size() >
             std::max<size_t>(2, Version::of(request.version).parts.size());
}

}  // namespace

Catalog::Catalog(const Store& store, NetworkOptions options) : store_(store), options_(options) {
  registries_[plan::SourceKind::apt] = apt_registry();
  registries_[plan::SourceKind::conda] = conda_registry();
  registries_[plan::SourceKind::pip] = pip_registry();
  registries_[plan::SourceKind::nvidia] = nvidia_registry();
}

Registry& Catalog::registry(plan::SourceKind kind) const {
  if (kind == plan::SourceKind::nvidia && !options_.accept_nvidia_license) {
    throw plan::Unavailable(
        "NVIDIA's archives come under the {} and the {}; pass --accept-nvidia-license to accept them",
        licence_of(plan::Component::cuda), licence_of(plan::Component::cudnn));
  }
  return *registries_.at(kind);
}

std::vector<plan::SourceKind> Catalog::registries(plan::Component component) const {
  auto kinds = component == plan::Component::cuda
                   ? std::vector{plan::SourceKind::apt, plan::SourceKind::conda, plan::SourceKind::pip}
                   : std::vector{plan::SourceKind::conda, plan::SourceKind::pip};
  if (options_.accept_nvidia_license) kinds.push_back(plan::SourceKind::nvidia);
  return kinds;
}

Answer Catalog::ask(plan::SourceKind kind, const Request& request, const fs::path& cache) const {
  const auto now = fs::file_time_type::clock::now();
  const auto cached = read_cached(cache);
  const bool fresh = cached && now - fs::last_write_time(cache) < fresh_for;
  if (cached && (options_.offline || (fresh && !options_.refresh))) return {*cached};
  if (options_.offline)
    throw plan::Unavailable("its index is not in the store; run 'matrix fetch' without --offline");
  spdlog::info("asking {} for its {} versions", name_of(kind), plan::title_of(request.component));
  Answer answer;
  try {
    answer = registry(kind).offers(request.component, Version::of(request.version), request.cpu);
  } catch (const std::exception& error) {
    if (!cached || cached->empty() || options_.refresh) throw;
    spdlog::warn("{}; using the last answer", error.what());
    return {*cached};
  }
  const bool whole = answer.gaps.empty() && !answer.offers.empty();
  if (cached && !options_.refresh) fill_gaps(answer, *cached, store_);
  // Offline, what is kept would pass for the registry's word.
  if (answer.offers.empty() && std::ranges::any_of(answer.gaps, &Gap::failed)) return answer;
  try {
    write_json(cache, as_json(answer.offers), -1);
    // So that a setting which the user then fixes takes effect at once.
    if (!whole) fs::last_write_time(cache, now - fresh_for);
  } catch (const std::exception& error) {
    spdlog::debug("the answer is not kept: {}", error.what());
  }
  return answer;
}

Answer Catalog::answer_to(const Request& request, plan::SourceKind kind) {
  const Version wanted = Version::of(request.version);
  // No mirror setting is part of the name: an air-gapped machine has none of those that filled its store.
  const std::string name =
      fmt::format("{}-{}{}{}", name_of(kind), name_of(request.component),
                  registry(kind).lists_everything(request.component) ? "" : wanted.text(),
                  request.cpu == Cpu::x86_64 ? "" : "-" + name_of(request.cpu));
  const fs::path folder = store_.root() / "catalog";
  const fs::path cache = folder / fmt::format("{}-{}.json", name, table_mark(kind, request.component));
  if (failures_.contains(cache)) std::rethrow_exception(failures_[cache]);
  if (!answers_.contains(cache)) {
    try {
      answers_[cache] = ask(kind, request, cache);
    } catch (const std::exception&) {
      failures_[cache] = std::current_exception();
      throw;
    }
  }
  Answer answer = answers_[cache];
  std::erase_if(answer.offers, [&](const Offer& offer) {
    return !Version::of(offer.version).starts_with(wanted) ||
           (request.cuda_major != 0 && offer.cuda_major != request.cuda_major);
  });
  std::erase_if(answer.gaps, [&](const Gap& gap) { return !gap.covers(wanted, request.cuda_major); });
  std::ranges::stable_sort(answer.offers, std::greater(), [](const Offer& offer) {
    return std::pair(Version::of(offer.version), offer.cuda_major);
  });
  return answer;
}

std::vector<Offer> Catalog::offers(plan::SourceKind kind, plan::Component component,
                                   const std::string& version, Cpu cpu) {
  Answer answer = answer_to({component, version, 0, cpu}, kind);
  const auto failed = std::ranges::find_if(answer.gaps, &Gap::failed);
  if (answer.offers.empty() && failed != answer.gaps.end()) throw EnvironmentError("{}", failed->why);
  for (const Gap& gap : answer.gaps) spdlog::warn("{}: {}", name_of(kind), gap.why);
  return std::move(answer.offers);
}

Offer Catalog::choose(const Request& request, plan::SourceKind named) {
  const bool automatic = named == plan::SourceKind::automatic;
  std::optional<Offer> chosen;
  std::vector<std::string> obstacles;
  for (const auto kind : automatic ? registries(request.component) : std::vector{named}) {
    if (chosen && (chosen->may_have_archives || kind == plan::SourceKind::pip)) continue;
    try {
      auto [found, gaps] = answer_to(request, kind);
      std::erase_if(found, [&](const Offer& offer) { return is_narrower_than_asked(offer, request); });
      // What a registry fails to list is not passed over: another build would give other figures.
      for (const Gap& gap : gaps) {
        if (gap.failed && (found.empty() || Version::of(gap.version) > Version::of(found.front().version)))
          throw EnvironmentError("{}", gap.why);
      }
      if (!found.empty() && (!chosen || found.front().may_have_archives)) chosen = std::move(found.front());
      obstacles.push_back(name_of(kind) + (gaps.empty() ? " does not have it" : ": " + gaps.front().why));
    } catch (const plan::Unavailable& obstacle) {
      obstacles.push_back(fmt::format("{}: {}", name_of(kind), obstacle.what()));
    }
  }
  if (chosen) return *chosen;
  const bool can_ask_nvidia =
      automatic && !options_.accept_nvidia_license && may_have_manifest(request.component, request.version);
  throw plan::Unavailable("{} is not available ({}); {}name your own copy with --source {}:{}=PATH",
                          describe(request), fmt::join(obstacles, "; "),
                          can_ask_nvidia ? "pass --accept-nvidia-license, or " : "",
                          name_of(request.component), request.version);
}

void Catalog::require_listed(const Request& request, plan::SourceKind kind, const std::string& library) {
  const Answer answer = answer_to(request, kind);
  const auto gap = std::ranges::find(answer.gaps, library, &Gap::library);
  if (gap != answer.gaps.end()) throw EnvironmentError("{}", gap->why);
}

void Catalog::require_network(const OfferedFile& package) const {
  if (options_.offline)
    throw plan::Unavailable("{} is not in the store; run 'matrix fetch' without --offline", package.name);
}

std::vector<Address> Catalog::addresses_of(const Offer& offer, const OfferedFile& package) const {
  require_network(package);
  if (offer.source == plan::SourceKind::url) return {{package.location}};
  return registry(offer.source).addresses_of(offer.component, package);
}

}  // namespace matrix::provision
