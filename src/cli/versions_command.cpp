#include <spdlog/spdlog.h>

#include "cli/commands.hpp"
#include "cli/output_flags.hpp"
#include "cli/plan_flags.hpp"
#include "core/document/document.hpp"

namespace matrix::cli {
namespace {

struct VersionsOptions {
  std::optional<plan::Component> component;
  std::string version;
  std::optional<plan::SourceKind> source;
  bool only_static = false;
  provision::NetworkOptions network;
  bool json = false;
};

struct Listed {
  plan::Component component = plan::Component::cuda;
  std::string version;
  plan::SourceKind source = plan::SourceKind::automatic;
  std::optional<int> cuda_major;
  bool static_libraries = false;
};

struct Listing {
  int format = 1;
  std::vector<Listed> versions;
  // The sources that could not be asked, and why.
  std::vector<std::string> problems;
};

void list_component(provision::Catalog& catalog, plan::Component component, const VersionsOptions& options,
                    Listing& listing) {
  const std::string& version = options.version;
  for (const auto& copy : provision::find_installed(component)) {
    if (!copy.version.starts_with(Version::of(version))) continue;
    const auto is_archive = [&](const auto& file) {
      return std::ranges::any_of(provision::main_library(component).archives, [&](const std::string& name) {
        return matches_glob("lib/" + name, file.first);
      });
    };
    listing.versions.push_back(
        {component, copy.version.text(), plan::SourceKind::installed, std::nullopt,
         std::ranges::any_of(provision::files_in_folder(component, copy.folder), is_archive)});
  }
  for (const auto source : catalog.registries(component)) {
    if (options.source.value_or(source) != source) continue;
    try {
      for (const auto& offer : catalog.offers(source, component, version))
        listing.versions.push_back(
            {component, offer.version, source, offer.cuda_major, offer.may_have_archives});
    } catch (const EnvironmentError& error) {
      spdlog::warn("{}", listing.problems.emplace_back(fmt::format("{}: {}", name_of(source), error.what())));
    }
  }
}

// "cudnn", "8.9", "cudnn=8.9", "conda" or "static".
void add_filter(VersionsOptions& options, const std::string& typed) {
  const std::vector<std::string> components = names_of<plan::Component>();
  const std::vector<std::string> sources = {"apt", "conda", "pip", "nvidia", "installed"};
  for (const auto& word : split(lower(typed), '=')) {
    if (std::ranges::count(components, word) > 0) {
      options.component = parse_enum<plan::Component>(word);
    } else if (std::ranges::count(sources, word) > 0) {
      options.source = parse_enum<plan::SourceKind>(word);
    } else if (word == "static") {
      options.only_static = true;
    } else if (word.find_first_of("0123456789") != std::string::npos) {
      options.version = plan::parse_version(word);
    } else {
      std::vector<std::string> known = components;
      known.insert(known.end(), sources.begin(), sources.end());
      known.emplace_back("static");
      throw InputError("unknown value '{}'; {}", word, spelling_hint(word, known));
    }
  }
}

std::string listing_text(const Listing& listing) {
  Table table{"The versions that the sources have",
              {"component", "version", "for CUDA", "source", "libraries"}};
  for (const auto& each : listing.versions) {
    const bool names_cuda = each.component == plan::Component::cudnn && each.cuda_major.value_or(0) > 0;
    table.rows.push_back({name_of(each.component), each.version,
                          names_cuda ? std::to_string(*each.cuda_major) : "", name_of(each.source),
                          each.static_libraries ? "shared, static" : "shared"});
  }
  return table.rows.empty() ? "No source has that.\n" : Document().table(table).text();
}

}  // namespace

Action declare_versions(Subcommand& command) {
  const auto options = std::make_shared<VersionsOptions>();
  command.value({"filter", "FILTER",
                 "cuda or cudnn; the start of a version; a source such as conda; or static, for those with "
                 "static libraries",
                 false, true},
                [options](const std::string& typed) { add_filter(*options, typed); });
  declare_network_flags(command, options->network);
  declare_format(command, options->json);
  command.examples({"matrix versions cuda 12 static", "matrix versions cudnn 8.9 --accept-nvidia-license"});
  return [options] {
    const Store store;
    provision::Catalog catalog(store, options->network);
    Listing listing;
    for (const auto component : {plan::Component::cuda, plan::Component::cudnn}) {
      if (options->component.value_or(component) == component)
        list_component(catalog, component, *options, listing);
    }
    std::erase_if(listing.versions, [&](const Listed& each) {
      return options->source.value_or(each.source) != each.source ||
             (options->only_static && !each.static_libraries);
    });
    print(options->json ? json_text(as_json(listing)) : listing_text(listing));
    return listing.versions.empty() && !listing.problems.empty() ? exit_environment_failed : exit_ok;
  };
}

}  // namespace matrix::cli
