#include "matrix/provision/provisioner.hpp"

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include "core/formats/package_reader.hpp"
#include "core/system/parallel.hpp"
#include "core/text/units.hpp"
#include "matrix/provision/engine.hpp"
#include "matrix/provision/registries/mirrors.hpp"

namespace matrix::provision {
namespace {

// In link order.
std::vector<const NvidiaLibrary*> libraries_from_archives(const LinkProfile& profile) {
  std::vector<const NvidiaLibrary*> libraries;
  for (const auto& library : library_table().libraries) {
    if (profile.takes_archives(library.name)) libraries.push_back(&library);
  }
  return libraries;
}

Order order_of(const plan::Cell& cell, plan::Component component) {
  const bool is_toolkit = component == plan::Component::cuda;
  Order order{{component, cell.value(name_of(component)),
               is_toolkit ? 0 : cell.program_cuda.value_or(Version::of(cell.value("cuda")).part(0)),
               cell.cpu}};
  for (const auto& library : library_table().libraries) {
    const bool is_here = library.component == name_of(component);
    // Every static link takes some of the toolkit's archives.
    order.archives |= (is_here || is_toolkit) && cell.link.takes_archives(library.name);
    if (is_here && library.on_request() && cell.link.has(library.name)) order.libraries.insert(library.name);
  }
  if (is_toolkit && cell.link.unused) order.unused = *cell.link.unused;
  return order;
}

std::string key_of(const OfferedFile& package) {
  return package.location + "\n" + package.library.value_or("");
}

// Where the offer does not tell, the tree will.
bool lacks_archives(const Offer& offer, const NvidiaLibrary& library) {
  if (&library == &main_library(offer.component)) return !offer.may_have_archives;
  if (library.opened) return false;
  const auto has = [&](PackageRole role) {
    return std::ranges::any_of(offer.packages, [&](const OfferedFile& package) {
      return package.library == library.name && package.role == role;
    });
  };
  return offer.source == plan::SourceKind::conda && has(PackageRole::base) && !has(PackageRole::archives);
}

bool is_folder(const Offer& offer, const OfferedFile& package) {
  return offer.source == plan::SourceKind::installed ||
         (offer.source == plan::SourceKind::path && fs::is_directory(package.location));
}

OfferedFile own_package(plan::SourceKind kind, const std::string& location, bool offline) {
  if (kind == plan::SourceKind::image) {
    const std::string id = find_engine().obtain_image(location, offline);
    return {.name = location.substr(location.rfind('/') + 1),
            .location = location,
            .sha256 = id.substr(id.find(':') + 1)};
  }
  const bool is_url = kind == plan::SourceKind::url;
  if (!is_url && !fs::exists(location)) throw plan::Unavailable("{} does not exist", location);
  const std::string name = is_url ? file_name_in_url(location) : fs::canonical(location).filename().string();
  if ((is_url || !fs::is_directory(location)) && !is_package(is_url ? name : location))
    throw InputError("{} is not a folder, tarball, .deb, .conda, .whl or .zip",
                     without_credentials(location));
  return {.name = name, .location = location};
}

// Headers give fewer parts than a package's version has.
bool agree(const Version& a, const Version& b) {
  return a.starts_with(b) || b.starts_with(a);
}

}  // namespace

void expand_installed(plan::MatrixFile& matrix) {
  for (const auto component : {plan::Component::cuda, plan::Component::cudnn}) {
    if (!plan::mentions_installed(matrix, component)) continue;
    std::vector<std::string> versions;
    const auto installed = find_installed(component);
    for (const auto& copy : installed) versions.push_back(copy.version.text());
    plan::expand_installed(matrix, component, versions);
  }
}

Provisioner::Provisioner(Store& store, plan::SourceSpecs sources, const ProvisionOptions& options)
    : store_(store),
      sources_(std::move(sources)),
      network_(options.network),
      catalog_(store, options.network),
      lock_(options.lock_file),
      python_(store, lock_, options.network) {}

Offer Provisioner::own_offer(const Request& request, const plan::SourceSpec& spec) {
  Offer offer{request.component, spec.kind, request.version, request.cuda_major, true};
  if (spec.kind == plan::SourceKind::installed) {
    if (!installed_.contains(request.component))
      installed_[request.component] = find_installed(request.component);
    for (const auto& copy : installed_[request.component]) {
      if (agree(copy.version, Version::of(request.version)))
        offer.packages = {{.name = name_of(request.component), .location = copy.folder}};
    }
    if (offer.packages.empty())
      throw plan::Unavailable("{} {} is not installed", plan::title_of(request.component), request.version);
  }
  const Offer* const locked = lock_.find(request);
  for (size_t i = 0; i < spec.locations.size(); ++i) {
    OfferedFile& package =
        offer.packages.emplace_back(own_package(spec.kind, spec.locations[i], network_.offline));
    if (!spec.checksums.empty()) package.sha256 = spec.checksums[i];
    if (is_folder(offer, package) && !package.sha256.empty())
      throw InputError("{} is a folder, which has no checksum", package.location);
    if (locked == nullptr || locked->source != spec.kind || i >= locked->packages.size()) continue;
    if (!package.sha256.empty() && package.sha256 != locked->packages[i].sha256)
      throw EnvironmentError("{} is not the one that the lock file pins", package.name);
    package.sha256 = locked->packages[i].sha256;
  }
  for (auto& package : offer.packages) package.licence = licence_of(request.component);
  return offer;
}

// Cells with one cause share its text, so this names no version.
void Provisioner::lack_archives(const NvidiaLibrary& library, const Offer& offer) const {
  const plan::SourceKind source = offer.source;
  const bool is_toolkit_wheel = source == plan::SourceKind::pip && offer.component == plan::Component::cuda;
  const std::string lack =
      fmt::format(fmt::runtime(source == plan::SourceKind::image       ? "the image has no static {}"
                               : source == plan::SourceKind::installed ? "the installed copy has no static {}"
                               : source > plan::SourceKind::installed  ? "the files given have no static {}"
                               : is_toolkit_wheel ? "this CUDA comes from pip, which has no static {}"
                               : library.component == library.name
                                   ? "no package registry has static {}"
                                   : "the package registries have no static {} for this CUDA"),
                  library.title);
  const bool is_in_debian =
      std::ranges::any_of(library_table().debian_releases,
                          [&](const DebianRelease& release) { return release.cuda == offer.version; });
  const bool is_named = sources_.find(offer.component, offer.version).kind != plan::SourceKind::automatic;
  std::string ways;
  if (is_toolkit_wheel && is_in_debian && !is_named)
    ways += fmt::format("name a Debian mirror in {}, which has it, or ", apt_variable);
  if (source < plan::SourceKind::nvidia && may_have_manifest(offer.component, offer.version)) {
    std::vector<std::string> flags;
    if (!network_.accept_nvidia_license) flags.emplace_back("--accept-nvidia-license");
    if (is_named) flags.push_back(fmt::format("--source {}=nvidia", library.component));
    if (!flags.empty()) ways += fmt::format("pass {} to download it from NVIDIA, or ", listed(flags));
  }
  throw plan::Unavailable("{}; {}name a copy of NVIDIA's archive with --source {}:VERSION=PATH", lack, ways,
                          library.component);
}

const Offer& Provisioner::offer_for(const Order& order) {
  const Request& request = order.request;
  if (offers_.contains(request)) return offers_.at(request);
  plan::SourceSpec spec = sources_.find(request.component, request.version);
  // The user's own copy is for the other CPU.
  if (order.only_programs && spec.kind >= plan::SourceKind::installed) spec = {};
  const Offer* const locked = lock_.find(request);
  const bool follows_lock =
      locked != nullptr && (spec.kind == locked->source || (spec.kind == plan::SourceKind::automatic &&
                                                            locked->source < plan::SourceKind::installed));
  if (locked != nullptr && !follows_lock) {
    throw InputError(
        "the lock file takes {} {} from '{}', and this run from '{}'; remove its entry to change that",
        plan::title_of(request.component), request.version, name_of(locked->source), name_of(spec.kind));
  }
  Offer offer = spec.kind >= plan::SourceKind::installed ? own_offer(request, spec)
                : follows_lock                           ? *locked
                                                         : catalog_.choose(request, spec.kind);
  return offers_[request] = std::move(offer);
}

// A lock file may be older than a library's row in the table.
void Provisioner::add_missing_libraries(const Order& order) {
  Offer& offer = offers_.at(order.request);
  if (offer.source >= plan::SourceKind::installed || network_.offline) return;
  for (const auto& library : order.libraries) {
    if (std::ranges::count(offer.packages, std::optional(library), &OfferedFile::library) > 0) continue;
    if (offer.source == plan::SourceKind::pip) catalog_.require_listed(order.request, offer.source, library);
    if (lock_.find(order.request) == nullptr) continue;
    const auto today = catalog_.offers(offer.source, offer.component, offer.version, order.request.cpu);
    const auto same = std::ranges::find(today, offer.version, &Offer::version);
    if (same == today.end()) return;
    std::ranges::copy_if(same->packages, std::back_inserter(offer.packages),
                         [&](const OfferedFile& package) { return package.library == library; });
  }
}

std::optional<Order> Provisioner::programs_for(const Order& order) const {
  if (order.request.cpu == host_cpu || !order.tools) return std::nullopt;
  const Version version = Version::of(offers_.at(order.request).version).first(2);
  return Order{.request = {order.request.component, version.text()}, .tools = true, .only_programs = true};
}

void Provisioner::add_order(const Order& order) {
  offer_for(order);
  add_missing_libraries(order);
  if (const auto programs = programs_for(order)) add_order(*programs);
  orders_.insert(order);
}

void Provisioner::resolve(std::vector<plan::Cell>& cells, bool with_tools) {
  for (auto& cell : cells) {
    plan::attempt(cell, [&] {
      Order cuda = order_of(cell, plan::Component::cuda);
      cuda.tools = with_tools || !cell.link.archs.empty();
      const Order cudnn = order_of(cell, plan::Component::cudnn);
      std::vector<Order> orders = {cudnn, cuda};
      // A project may do without either.
      std::erase_if(orders, [](const Order& order) { return order.request.version.empty(); });
      for (const Order& order : orders) {
        const Offer& offer = offer_for(order);
        for (const NvidiaLibrary* library : libraries_from_archives(cell.link)) {
          if (lacks_archives(offer, *library)) lack_archives(*library, offer);
        }
      }
      for (const Order& order : orders) add_order(order);
      cell_orders_[cell.id] = {cuda, cudnn};
    });
  }
}

std::vector<OfferedFile> Provisioner::packages_for(const Order& order) const {
  const Offer& offer = offers_.at(order.request);
  const auto groups = package_groups(offer.source, offer.component, order.request.cpu);
  auto packages = offer.packages;
  std::erase_if(packages, [&](const OfferedFile& package) {
    return (package.role == PackageRole::archives && !order.archives) ||
           (package.role == PackageRole::tools && !order.tools) ||
           (package.library && !order.libraries.contains(*package.library)) ||
           std::ranges::any_of(groups, [&](const LibraryPackages& group) {
             return group.has(package.name) && std::ranges::count(order.unused, group.library->name) > 0;
           });
  });
  std::erase_if(packages, [&](const OfferedFile& package) {
    const bool has_programs = std::ranges::any_of(
        groups, [&](const LibraryPackages& group) { return group.programs && group.has(package.name); });
    return has_programs ? order.request.cpu != host_cpu && package.role == PackageRole::tools
                        : order.only_programs;
  });
  // Two libraries may ask for one package.
  std::set<std::string> locations;
  std::erase_if(packages, [&](const OfferedFile& package) {
    return package.library && !locations.insert(package.location).second;
  });
  // The user's own packages, and the first of Debian's, hold every library. Only those in use are unpacked.
  for (size_t i = 0; i < packages.size() && !order.libraries.empty(); ++i) {
    if (offer.source > plan::SourceKind::installed || (offer.source == plan::SourceKind::apt && i == 0))
      packages[i].library = fmt::to_string(fmt::join(order.libraries, "+"));
  }
  return packages;
}

std::vector<Download> Provisioner::downloads() const {
  std::map<std::string, Download> by_location;
  for (const auto& order : orders_) {
    const Offer& offer = offers_.at(order.request);
    for (const auto& package : packages_for(order)) {
      if (!is_at_hand(store_, offer, package)) by_location[package.location] = {offer.source, package};
    }
  }
  std::vector<Download> downloads;
  for (auto& entry : by_location) downloads.push_back(std::move(entry.second));
  return downloads;
}

void Provisioner::fetch_packages() {
  if (const auto missing = downloads(); !missing.empty() && !network_.offline) {
    std::set<std::string> licences;
    uint64_t bytes = 0;
    for (const auto& download : missing) {
      licences.insert(download.package.licence);
      bytes += download.package.bytes;
    }
    spdlog::info("{} to download ({}), under the {}", count_of(missing.size(), "package"),
                 bytes == 0 ? "size not known" : format_bytes(bytes), fmt::join(licences, " and the "));
  }
  std::vector<std::pair<const Offer*, OfferedFile>> wanted;
  for (const auto& order : orders_) {
    const Offer& offer = offers_.at(order.request);
    for (const auto& package : packages_for(order)) {
      if (!is_folder(offer, package) && failures_.emplace(key_of(package), nullptr).second)
        wanted.emplace_back(&offer, package);
    }
  }
  std::ranges::stable_sort(wanted, std::greater(), [](const auto& each) { return each.second.bytes; });
  constexpr unsigned connections = 4;
  const auto fetch = [&](size_t i) {
    try {
      obtain_package(store_, catalog_, *wanted[i].first, wanted[i].second);
    } catch (const std::exception&) {
      failures_.at(key_of(wanted[i].second)) = std::current_exception();
    }
  };
  parallel_for(wanted.size(), fetch, connections);
}

FileMap Provisioner::files_of(const Order& order, std::vector<PackageRecord>& records,
                              std::string& unpinned) {
  const Offer& offer = offers_.at(order.request);
  FileMap files;
  for (const auto& package : packages_for(order)) {
    records.push_back({package.name, package.version, name_of(offer.source), "", package.licence});
    if (is_folder(offer, package)) {
      files.merge(files_in_folder(offer.component, package.location));
      continue;
    }
    if (const auto failure = failures_.at(key_of(package))) std::rethrow_exception(failure);
    const Unpacked unpacked = obtain_package(store_, catalog_, offer, package);
    files.merge(unpacked.files());
    records.back().sha256 = unpacked.sha256;
    if (package.sha256.empty() && offer.source != plan::SourceKind::path) unpinned += unpacked.sha256;
  }
  keep_requested(files, order.libraries);
  // A cross build runs only this machine's programs, and links only the other CPU's libraries.
  std::erase_if(files, [&](const auto& file) {
    if (order.only_programs) return file.first.starts_with("lib/");
    return order.request.cpu != host_cpu &&
           (file.first.starts_with("bin/") || file.first.starts_with("nvvm/"));
  });
  return files;
}

void Provisioner::pin(const Order& order, const std::vector<PackageRecord>& records) {
  Offer pinned = offers_.at(order.request);
  for (size_t i = 0; i < records.size() && pinned.source >= plan::SourceKind::installed; ++i) {
    pinned.packages[i].sha256 = records[i].sha256;
    pinned.version = records[i].version;
  }
  // A company's package index may give no checksum.
  for (OfferedFile& package : pinned.packages) {
    const auto record = std::ranges::find(records, package.name, &PackageRecord::name);
    if (pinned.source == plan::SourceKind::pip && record != records.end()) package.sha256 = record->sha256;
  }
  lock_.add(order.request, pinned);
}

Tree Provisioner::make_tree(const Order& order) {
  const Offer& offer = offers_.at(order.request);
  std::vector<PackageRecord> records;
  std::vector<PackageRecord> program_records;
  std::string unpinned;
  FileMap files = files_of(order, records, unpinned);
  const auto programs = programs_for(order);
  if (programs) files.merge(files_of(*programs, program_records, unpinned));
  const std::string origin = without_credentials(offer.packages.at(0).location);
  Tree tree = assemble_tree(store_, offer.component, files, origin, unpinned);
  if (!agree(Version::of(tree.version), Version::of(order.request.version))) {
    throw InputError("{} holds {} {}, not {}", origin, plan::title_of(offer.component), tree.version,
                     order.request.version);
  }
  for (const SharedLibrary& library : tree.libraries) require_cpu(library.file, order.request.cpu, origin);
  for (PackageRecord& record : records) {
    if (offer.source >= plan::SourceKind::installed) record.version = tree.version;
  }
  pin(order, records);
  if (programs) pin(*programs, program_records);
  tree.source = offer.source;
  tree.packages = std::move(records);
  std::ranges::move(program_records, std::back_inserter(tree.packages));
  return tree;
}

const Tree& Provisioner::tree_for(const Order& order) {
  if (!trees_.contains(order)) trees_.emplace(order, make_tree(order));
  return trees_.at(order);
}

std::vector<std::optional<CellTrees>> Provisioner::provide(std::vector<plan::Cell>& cells) {
  fetch_packages();
  std::vector<std::optional<CellTrees>> provided(cells.size());
  for (size_t i = 0; i < cells.size(); ++i) {
    plan::attempt(cells[i], [&] {
      const auto& [cuda, cudnn] = cell_orders_.at(cells[i].id);
      const auto tree_of = [&](const Order& order) {
        return order.request.version.empty() ? Tree() : tree_for(order);
      };
      CellTrees trees{tree_of(cuda), tree_of(cudnn)};
      for (const NvidiaLibrary* library : libraries_from_archives(cells[i].link)) {
        const Tree& tree = trees.of(*library);
        // A source may mention a library that the build can do without.
        if (library->on_request() && tree.shared_files_of(*library).empty()) continue;
        if (tree.archives_of(*library).empty())
          lack_archives(*library, offers_.at((&tree == &trees.cuda ? cuda : cudnn).request));
      }
      // The wheels of CUDA 11 and 12 have only the shared runtime.
      if (trees.cuda.source == plan::SourceKind::pip &&
          trees.cuda.archives_of(library_named(name_of(plan::Component::cuda))).empty())
        cells[i].link.shared_runtime = true;
      provided[i] = std::move(trees);
    });
  }
  lock_.save();
  return provided;
}

Tree Provisioner::provide(const Order& order) {
  add_order(order);
  fetch_packages();
  return tree_for(order);
}

}  // namespace matrix::provision
