#include "package/stubs/verdicts.hpp"

#include <deque>

#include "core/binary/host/dynamic_section.hpp"
#include "core/gpu/library_name.hpp"
#include "core/text/strings.hpp"

namespace matrix::stubs {
namespace {

// "nvidia_cufft" fits nvidia-cufft.
bool fits_package(const std::string& wildcard, const std::string& package) {
  const auto plain = [](const std::string& name) { return replace_all(plain_word(name), ".", "-"); };
  return !package.empty() && matches_glob(plain(wildcard), plain(package));
}

// The file may be libcufft.so.12.0.1, where users know its SONAME.
bool fits_library(const std::string& wildcard, const Library& library) {
  const auto fits = [&](const std::string& name) { return fits_file({wildcard}, name); };
  return fits(library.name) || std::ranges::any_of(library.other_names, fits) ||
         fits_package(wildcard, library.package_name()) || wildcard == library_stem(library.file_name()) ||
         std::ranges::count(library.elf.dynamic_strings(DT_SONAME), wildcard) > 0;
}

// What the workload never called, and is kept all the same, is of no use without what it links to or opens.
void keep_needs_of(std::deque<const Library*> wanted, const std::vector<Library>& libraries,
                   Verdicts& verdicts) {
  for (; !wanted.empty(); wanted.pop_front()) {
    const Library& user = *wanted.front();
    std::set<std::string> stems;
    for (const std::string_view name : user.elf.dynamic_strings(DT_NEEDED))
      stems.insert(library_stem(std::string(name)));
    for (const std::string& name : binary::library_names_in(user.elf)) stems.insert(library_stem(name));
    for (const Library& library : libraries) {
      Verdict& verdict = verdicts.of[library.name];
      if (!verdict.stub || !stems.contains(library_stem(library.file_name()))) continue;
      verdict = {.reason = user.file_name() + " needs it"};
      wanted.push_back(&library);
    }
  }
}

// PyTorch asks NVRTC for its version, so NVRTC stays. Without its small other half it could compile nothing.
void keep_builtins_of_compiler(const std::vector<Library>& libraries, Verdicts& verdicts) {
  for (const Library& compiler : libraries) {
    if (!verdicts(compiler.name).called || plain_stem(compiler.name) != "libnvrtc") continue;
    for (const Library& library : libraries) {
      if (verdicts(library.name).stub && plain_stem(library.name) == "libnvrtc-builtins")
        verdicts.of[library.name] = {.reason = compiler.file_name() + " needs it"};
    }
  }
}

void keep_what_has_data_in_use(const std::vector<Library>& libraries, Verdicts& verdicts) {
  std::vector<const Library*> users;
  for (const Library& library : libraries) {
    if (!verdicts(library.name).stub) users.push_back(&library);
  }
  // One that stays is a user in turn.
  while (!users.empty()) {
    std::vector<const Library*> kept;
    for (const Library& library : libraries) {
      if (verdicts(library.name).stub != Trigger::call) continue;
      const std::string use = user_of_data(library, users);
      if (use.empty()) continue;
      verdicts.of[library.name] = {.reason = use};
      kept.push_back(&library);
    }
    users = std::move(kept);
  }
}

}  // namespace

Verdict Verdicts::operator()(const std::string& name) const {
  const auto found = of.find(name);
  return found == of.end() ? Verdict() : found->second;
}

Verdicts judge_libraries(const std::vector<Library>& libraries, const std::optional<Workload>& workload,
                         const std::vector<std::string>& kept) {
  const std::vector<TracedFile> traced = workload ? workload->files : std::vector<TracedFile>();
  const std::vector<std::string> hashes = hashes_of(libraries, [&](size_t index) {
    return std::ranges::count(traced, libraries[index].elf.bytes().size(), &TracedFile::bytes) > 0;
  });
  Verdicts verdicts;
  std::deque<const Library*> wanted;
  for (size_t index = 0; index < libraries.size(); ++index) {
    const Library& library = libraries[index];
    Verdict& verdict = verdicts.of[library.name];
    verdicts.hashes[library.name] = hashes[index];
    for (const std::string& wildcard : kept) {
      if (!fits_library(wildcard, library)) continue;
      verdict.spared = true;
      verdicts.used_wildcards.insert(wildcard);
    }
    const auto file =
        hashes[index].empty() ? traced.end() : std::ranges::find(traced, hashes[index], &TracedFile::sha256);
    verdict.unused = file != traced.end() && file->use != Use::called;
    if (file == traced.end()) {
      if (workload && library.can_be_stub() && library.is_for_gpus())
        verdict.reason = "the record does not know it";
    } else if (file->use == Use::called) {
      verdict.called = true;
    } else if (verdict.spared) {
      wanted.push_back(&library);
    } else if (!library.fixed && library.can_be_stub()) {
      verdict.stub = file->use == Use::loaded ? Trigger::call : Trigger::load;
    }
  }
  keep_needs_of(std::move(wanted), libraries, verdicts);
  keep_builtins_of_compiler(libraries, verdicts);
  keep_what_has_data_in_use(libraries, verdicts);
  return verdicts;
}

bool fits_file(const std::vector<std::string>& wildcards, const std::string& name) {
  return std::ranges::any_of(wildcards, [&](const std::string& wildcard) {
    return wildcard == name || matches_glob(wildcard, name) ||
           matches_glob(wildcard, name.substr(name.rfind('/') + 1));
  });
}

}  // namespace matrix::stubs
