// Versions and symbols that a file needs, and that nothing in its process would have.
#include <dlfcn.h>

#include "core/binary/device/kernel_name.hpp"
#include "core/text/strings.hpp"
#include "core/text/units.hpp"
#include "package/loading/library_kinds.hpp"
#include "package/loading/load_check.hpp"

namespace matrix::package {
namespace {

using binary::ImportedSymbol;

// Any process has these, and this one's copies tell which names they define.
constexpr std::array common_libraries{"libc.so.6",       "libm.so.6",     "libdl.so.2",
                                      "libpthread.so.0", "librt.so.1",    "libutil.so.1",
                                      "libstdc++.so.6",  "libgcc_s.so.1", "libz.so.1"};

bool comes_with_process(const std::string& symbol) {
  static const std::vector<void*> handles = [] {
    std::vector<void*> opened;
    for (const char* name : common_libraries) opened.push_back(::dlopen(name, RTLD_LAZY));
    return opened;
  }();
  return symbol.starts_with("Py") || symbol.starts_with("_Py") ||
         std::ranges::any_of(handles, [&](void* handle) {
           return handle != nullptr && ::dlsym(handle, symbol.c_str()) != nullptr;
         });
}

bool any_defines(const LibraryList& libraries, const ImportedSymbol& symbol) {
  return std::ranges::any_of(libraries,
                             [&](const Library* library) { return library->linkage->defines(symbol); });
}

bool has_other_abi(const Library& library, const std::string& symbol) {
  const bool is_new = binary::uses_new_string_abi(symbol);
  return library.linkage->has_function(symbol, !is_new) &&
         (!library.linkage->has_function(symbol, is_new) ||
          (!is_new && contains(binary::demangle(symbol), "std::string")));
}

class SymbolCheck {
 public:
  explicit SymbolCheck(const Loader& loader) : loader_(loader) {
    for (const Load& load : loader.loads()) {
      for (const Library* user : load.scope) {
        if (user->origin == Library::Origin::input ||
            (loader.machine() != nullptr && is_nvidia_library(user->name)))
          check(load, *user);
      }
    }
  }

  void report(LoadFindings& findings) const {
    for (const auto& [pair, versions] : lacking_versions_)
      findings.found.push_back(version_finding(*pair.first, *pair.second, versions));
    for (const auto& [pair, symbols] : lacking_)
      findings.found.push_back(symbol_finding(*pair.first, pair.second, symbols));
    if (unsure_files_.empty()) return;
    findings.unchecked.push_back(
        {.kind = "not-checked",
         .severity = Severity::note,
         .summary = fmt::format("{} of {} were not checked, such as {}", count_of(unsure_.size(), "symbol"),
                                listed(as_list(unsure_files_), 3),
                                shortened(binary::demangle(*unsure_.begin()), 80)),
         .cause = "No file of the input defines them, but a library that is not among the inputs may.",
         .remedy = "Add its dependencies as inputs, or pass --with-dependencies or --here.",
         .files = as_list(unsure_files_)});
  }

 private:
  // By name, so that findings come in the same order every time.
  struct ByNames {
    using Pair = std::pair<const Library*, const Library*>;
    static auto key(const Pair& pair) {
      return std::pair(pair.first->name, pair.second == nullptr ? "" : pair.second->name);
    }
    bool operator()(const Pair& one, const Pair& other) const { return key(one) < key(other); }
  };

  static LibraryList linked_by(const Load& load, const Library& user) {
    LibraryList all = {&user};
    for (size_t next = 0; next < all.size(); ++next) {
      for (const Need& need : load.needs) {
        if (need.user != all[next] || need.opened) continue;
        std::ranges::copy_if(need.found, std::back_inserter(all),
                             [&](const Library* each) { return std::ranges::count(all, each) == 0; });
      }
    }
    return all;
  }

  static const Need* need_named(const Load& load, const Library& user, const std::string& name) {
    const auto found = std::ranges::find_if(
        load.needs, [&](const Need& need) { return need.user == &user && need.name == name; });
    return found == load.needs.end() ? nullptr : &*found;
  }

  void check(const Load& load, const Library& user) {
    for (const auto& [name, version] : user.linkage->version_needs) {
      const Need* const need = need_named(load, user, name);
      // The loader only warns of a library that defines no versions. If it has no table of them either, older
      // releases abort.
      const auto lacks = [&](const Library* each) {
        const binary::Linkage& linkage = *each->linkage;
        return linkage.versions.empty() ? linkage.has_symbols && !linkage.has_version_table
                                        : std::ranges::count(linkage.versions, version) == 0;
      };
      if (need != nullptr && !need->found.empty() && std::ranges::all_of(need->found, lacks))
        lacking_versions_[{&user, need->found.front()}].insert(version);
    }
    // Most symbols lie in what the file links to itself, which is the same in most processes.
    const LibraryList own = linked_by(load, user);
    const auto [rest, is_new] = left_over_.try_emplace(own);
    for (size_t index = 0; is_new && index < user.linkage->imports.size(); ++index) {
      if (!any_defines(own, user.linkage->imports[index]))
        rest->second.push_back(&user.linkage->imports[index]);
    }
    for (const ImportedSymbol* symbol : rest->second) {
      if (!any_defines(load.scope, *symbol))
        symbol->need.version.empty() ? judge_plain(load, own, *symbol) : judge_versioned(load, user, *symbol);
    }
  }

  void judge_versioned(const Load& load, const Library& user, const ImportedSymbol& symbol) {
    const Need* const need = need_named(load, user, symbol.need.library);
    if (need == nullptr || need->found.empty() || !need->found.front()->linkage->has_symbols) return;
    const auto versions = lacking_versions_.find({&user, need->found.front()});
    if (versions == lacking_versions_.end() || !versions->second.contains(symbol.need.version))
      lacking_[{&user, need->found.front()}].insert(symbol.name);
  }

  // A library that was opened for all to see, or the program itself, may have it.
  bool is_offered_elsewhere(const Load& load, const ImportedSymbol& symbol) const {
    const Libraries& libraries = loader_.libraries();
    const std::string root = fs::path(load.root->path).filename();
    // A process has one library of a name, so another copy of one that is loaded offers nothing.
    const auto is_rival = [&](const Library* other) {
      const std::string& soname = other->inventory->host.soname;
      return !soname.empty() && std::ranges::any_of(load.scope, [&](const Library* each) {
        return each->inventory->host.soname == soname;
      });
    };
    return std::ranges::any_of(libraries.all(), [&](const Library* other) {
      return other->linkage->defines(symbol) && !is_rival(other) &&
             (libraries.has_python() || !loader_.package().layers.empty() ||
              !loader_.package().dependencies_known ||
              other->inventory->format == binary::BinaryFormat::executable ||
              std::ranges::any_of(libraries.all(), [&](const Library* opener) {
                return std::ranges::count(opener->linkage->named, root) > 0;
              }));
    });
  }

  // The one that has a function of that name, or else the first with symbols of its family.
  static const Library* expected_in(const LibraryList& own, const std::string& symbol) {
    const auto others = std::span(own).subspan(1);
    auto found = std::ranges::find_if(others, [&](const Library* each) {
      return each->linkage->has_function(symbol, true) || each->linkage->has_function(symbol, false);
    });
    if (found == others.end())
      found = std::ranges::find_if(others, [family = binary::symbol_family(symbol)](const Library* each) {
        return each->linkage->has_family(family);
      });
    // A C function's first word often names its package, as in torch_new_stable_ivalue.
    if (found == others.end())
      found = std::ranges::find_if(others, [&](const Library* each) {
        const std::string package = binary::distribution_name(each->owner);
        return !package.empty() && each->owner != own.front()->owner &&
               (symbol.starts_with(package + "_") || contains(symbol, "_" + package + "_"));
      });
    return found == others.end() ? nullptr : *found;
  }

  // Whether a library that is not at hand could define a symbol of this kind.
  bool may_lie_outside(const Load& load, const std::string& symbol, bool has_family) const {
    const bool nvidias = binary::vendor_of_function(symbol) != nullptr;
    const bool plain_c = !symbol.starts_with("_Z");
    const auto may_have_it = [&](const Need& need) {
      if (need.opened || (!need.found.empty() && need.found.front()->linkage->has_symbols)) return false;
      if (std::ranges::count(common_libraries, need.name) > 0 || need.name.starts_with("ld-linux"))
        return false;
      if (need.route == Route::assumed) return plain_c && !has_family;
      return !is_nvidia_library(need.name) || nvidias || !has_family;
    };
    return std::ranges::any_of(load.needs, may_have_it);
  }

  void judge_plain(const Load& load, const LibraryList& own, const ImportedSymbol& symbol) {
    const Library& user = *own.front();
    if (comes_with_process(symbol.name) || is_offered_elsewhere(load, symbol)) return;
    const auto has_rival_with_it = [&](const Library* each) {
      return each != &user &&
             std::ranges::any_of(loader_.libraries().named(each->inventory->host.soname, user),
                                 [&](const Library* rival) { return rival->linkage->defines(symbol); });
    };
    const auto displacing = std::ranges::find_if(own, has_rival_with_it);
    const Library* const expected = displacing != own.end() ? *displacing : expected_in(own, symbol.name);
    const bool complete = loader_.libraries().is_complete();
    // A library that is missing has a finding of its own.
    if (may_lie_outside(load, symbol.name, expected != nullptr)) return;
    if (expected == nullptr && (complete || !loader_.package().dependencies_known)) {
      // It is a plug-in, for a program that is not here.
      const auto is_another_packages = [&](const Library* each) {
        return !each->owner.empty() && each->owner != user.owner && each->origin == Library::Origin::input;
      };
      const bool extends_a_package =
          loader_.machine() != nullptr && std::ranges::any_of(own, is_another_packages);
      if (!is_python_module(load.root->name) && !extends_a_package &&
          (loader_.machine() == nullptr || loader_.libraries().has_python()))
        return;
    }
    // A framework often loads CUDA's libraries for all to see.
    const bool is_cudas = binary::vendor_of_function(symbol.name) != nullptr ||
                          symbol.name.starts_with("cuda") || symbol.name.starts_with("__cuda");
    if (expected == nullptr && !complete &&
        (is_cudas || !loader_.package().dependencies_known || !loader_.dependencies(user).absent.empty())) {
      unsure_.insert(symbol.name);
      unsure_files_.insert(user.name);
      return;
    }
    lacking_[{&user, expected}].insert(symbol.name);
  }

  std::string remedy_for(const Library& user, const Library& library) const {
    if (loader_.machine() == nullptr) return "Take both from one release, and pin the dependency's version.";
    if (library.origin == Library::Origin::machine) {
      const LibraryList own = loader_.libraries().named(library.inventory->host.soname, user);
      if (!own.empty())
        return fmt::format("Take {} out of LD_LIBRARY_PATH, so that {} is loaded.",
                           fs::path(library.path).parent_path().string(), told(loader_, *own.front()));
      return fmt::format("Upgrade {}, or install a build of {} for this system.", library.name,
                         user.owner.empty() ? user.name : user.owner);
    }
    const auto required = loader_.libraries().installed().required.find(user.owner);
    const std::string name = binary::distribution_name(library.owner);
    for (size_t index = 0;
         required != loader_.libraries().installed().required.end() && index < required->second.size();
         ++index) {
      const binary::Requirement& each = required->second[index];
      if (each.name == name && !each.allows(library.owner.substr(library.owner.find(' ') + 1)))
        return fmt::format("Run `pip install {}`, as {} asks, or install a build of it for {}.",
                           shell_quote(name + each.versions), user.owner, library.owner);
    }
    if (user.owner == library.owner)
      return fmt::format("Install {} again.", user.owner.empty() ? "both" : user.owner);
    return fmt::format("Install a release of {} that was built for {}, or the reverse.",
                       binary::distribution_name(user.owner), library.owner);
  }

  Problem version_finding(const Library& user, const Library& library, const NameSet& versions) const {
    return {.kind = "missing-version",
            .severity = Severity::error,
            .summary = fmt::format("{} needs {}, which {} lacks", told(loader_, user),
                                   listed(as_list(versions)), told(loader_, library)),
            .cause =
                "It was linked against a later release of that library. Loading fails with \"version not "
                "found\".",
            .remedy = remedy_for(user, library),
            .files = {user.name, library.name},
            .subject = plain_stem(library.name),
            .items = as_list(versions)};
  }

  Problem symbol_finding(const Library& user, const Library* library, const NameSet& mangled) const {
    std::vector<std::string> symbols;
    for (const std::string& symbol : mangled) symbols.push_back(binary::demangle(symbol));
    std::ranges::sort(symbols);
    const std::string examples =
        loader_.machine() != nullptr ? listed({shortened(symbols.front(), 80)}) : listed(symbols, 8);
    Problem finding{
        .kind = "undefined-symbol",
        .severity = library != nullptr || loader_.machine() != nullptr ? Severity::error : Severity::warning,
        .summary = fmt::format(
            "{} needs {} that {}: {}", told(loader_, user), count_of(symbols.size(), "symbol"),
            library != nullptr ? told(loader_, *library) + " lacks" : "none of its libraries has", examples),
        .cause = "Loading it, or the first call, fails with \"undefined symbol\".",
        .remedy =
            "Link it against the library that has them, or accept this if the program that loads it does.",
        .files = {user.name},
        .items = symbols};
    if (library == nullptr) return finding;
    finding.files.push_back(library->name);
    finding.subject = plain_stem(library->name);
    finding.remedy = remedy_for(user, *library);
    const auto mismatch = std::ranges::find_if(
        mangled, [&](const std::string& symbol) { return has_other_abi(*library, symbol); });
    if (mismatch == mangled.end()) {
      finding.cause.insert(0, "It was linked against another version of that library. ");
    } else {
      const bool is_new = binary::uses_new_string_abi(*mismatch);
      finding.cause = fmt::format(
          "The two differ in the ABI of std::string: it was built with _GLIBCXX_USE_CXX11_ABI={:d}, and that "
          "library with {:d}.",
          is_new, !is_new);
      if (loader_.machine() == nullptr)
        finding.remedy = fmt::format(
            "Build it with -D_GLIBCXX_USE_CXX11_ABI={:d}, or pin the dependency to a release with its ABI.",
            !is_new);
    }
    return finding;
  }

  const Loader& loader_;
  std::map<LibraryList, std::vector<const ImportedSymbol*>> left_over_;
  // By the user, and the library that should have them; that may be null.
  std::map<ByNames::Pair, NameSet, ByNames> lacking_;
  std::map<ByNames::Pair, NameSet, ByNames> lacking_versions_;
  NameSet unsure_;
  NameSet unsure_files_;
};

}  // namespace

void check_symbols(const Loader& loader, LoadFindings& findings) {
  SymbolCheck(loader).report(findings);
}

}  // namespace matrix::package
