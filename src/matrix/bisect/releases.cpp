#include "matrix/bisect/releases.hpp"

#include <re2/re2.h>

#include "core/binary/packages/requirement.hpp"

namespace matrix::bisect {
namespace {

std::set<Version> releases_of(plan::Component component, int cuda_major, const pipeline::PlanOptions& options,
                              const Store& store, std::vector<std::string>& notes) {
  // The parts after these tell apart only builds of one release.
  const size_t parts = component == plan::Component::cuda ? 2 : 3;
  plan::SourceSpecs sources;
  for (const std::string& typed : options.sources) sources.add_typed(typed);
  const plan::SourceKind named = sources.find(component, "").kind;
  std::set<Version> releases;
  if (named == plan::SourceKind::automatic || named == plan::SourceKind::installed) {
    for (const provision::Installed& copy : provision::find_installed(component))
      releases.insert(copy.version.first(parts));
  }
  for (const std::string& version : sources.versions_of(component)) releases.insert(Version::of(version));
  provision::Catalog catalog(store, options.provision.network);
  for (const plan::SourceKind registry : catalog.registries(component)) {
    if (named != plan::SourceKind::automatic && named != registry) continue;
    try {
      for (const provision::Offer& offer : catalog.offers(registry, component, "")) {
        if (component == plan::Component::cuda || cuda_major == 0 || offer.cuda_major == cuda_major)
          releases.insert(Version::of(offer.version).first(parts));
      }
    } catch (const EnvironmentError& error) {
      notes.push_back(sentence(
          fmt::format("The releases of {} are not among them: {}", name_of(registry), error.what())));
    }
  }
  return releases;
}

}  // namespace

Range parse_range(const std::string& typed) {
  static const RE2 form(R"( *([\w.-]+) *= *(\S+?) *\.\.\.? *(\S+) *)");
  Range range;
  if (!RE2::FullMatch(typed, form, &range.axis, &range.good, &range.bad))
    throw InputError("'{}' is not AXIS=GOOD..BAD, as in cudnn=9.1..9.19", typed);
  return {binary::distribution_name(range.axis), plan::parse_version(range.good),
          plan::parse_version(range.bad)};
}

std::optional<plan::Component> component_of(const std::string& axis) {
  return axis == "cuda" || axis == "cudnn" ? std::optional(parse_enum<plan::Component>(axis)) : std::nullopt;
}

std::vector<std::string> releases_in(const Range& range, int cuda_major, const pipeline::PlanOptions& options,
                                     const Store& store, std::vector<std::string>& notes) {
  std::set<Version> known;
  if (const auto component = component_of(range.axis)) {
    known = releases_of(*component, cuda_major, options, store, notes);
  } else {
    if (options.provision.network.offline)
      throw plan::Unavailable("the releases of {} cannot be listed offline", range.axis);
    const NvidiaLibrary* const library = plan::library_of_axis(range.axis);
    for (const std::string& version : provision::pip_releases(
             library != nullptr ? provision::pip_project_of(*library, cuda_major) : range.axis))
      known.insert(Version::of(version));
  }
  const std::vector<Version> all(known.begin(), known.end());
  const auto place_of = [&](const std::string& typed) {
    const Version wanted = Version::of(typed);
    for (size_t place = all.size(); place-- > 0;) {
      if (all[place].starts_with(wanted) || wanted.starts_with(all[place])) return place;
    }
    const std::string what =
        fmt::format("{} {}{}", range.axis, typed,
                    range.axis != "cuda" && find_library(range.axis) != nullptr && cuda_major != 0
                        ? fmt::format(" for CUDA {}", cuda_major)
                        : "");
    if (all.empty() || !notes.empty())
      throw plan::Unavailable("no source has {}. {}", what, joined(notes, " "));
    throw InputError("no source has {}; they have {} to {}", what, all.front().text(), all.back().text());
  };
  const size_t good = place_of(range.good);
  const size_t bad = place_of(range.bad);
  if (good == bad)
    throw InputError("{} and {} are the same release, {}", range.good, range.bad, all[good].text());
  std::vector<std::string> releases;
  for (size_t place = std::min(good, bad); place <= std::max(good, bad); ++place)
    releases.push_back(all[place].text());
  if (bad < good) std::ranges::reverse(releases);
  return releases;
}

}  // namespace matrix::bisect
