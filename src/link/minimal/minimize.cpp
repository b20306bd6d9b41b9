#include "link/minimal/minimize.hpp"

#include <algorithm>
#include <set>

#include <fmt/ranges.h>

#include "core/gpu/library_name.hpp"
#include "core/gpu/nvidia_libraries.hpp"
#include "core/system/files.hpp"
#include "core/system/process.hpp"
#include "core/text/enum_names.hpp"
#include "core/text/strings.hpp"
#include "link/minimal/link_files.hpp"

namespace matrix::link {
namespace {

// NVIDIA ships some archives under two names.
std::vector<fs::path> each_file_once(const std::vector<fs::path>& files) {
  std::set<fs::path> seen;
  std::vector<fs::path> distinct;
  for (const auto& file : files) {
    if (seen.insert(fs::weakly_canonical(file)).second) distinct.push_back(file);
  }
  return distinct;
}

// libcublasLt.so* for libcublasLt_static.a. All of cuDNN's for libcudnn_static.a, which holds them all.
std::vector<fs::path> shared_libraries_beside(const fs::path& archive, const fs::path& binary) {
  const std::string name = archive.stem();
  const std::string stem = name.substr(0, name.find("_static"));
  const NvidiaLibrary* const vendor = library_of_shared(stem);
  const bool holds_parts = vendor != nullptr && !vendor->sole_archive.empty() && !vendor->has_part(stem);
  std::map<std::string, std::set<fs::path>> versions;
  for (const auto& file : list_folder(fs::absolute(archive).parent_path())) {
    const std::string candidate = file.filename();
    const std::string its_stem = library_stem(candidate);
    const bool same = its_stem == stem || (holds_parts && vendor->has_part(its_stem));
    if (same && its_stem != candidate && fs::is_regular_file(file) && binary::is_elf_file(file) &&
        !fs::equivalent(file, binary)) {
      versions[its_stem].insert(fs::canonical(file));
    }
  }
  std::vector<fs::path> found;
  for (const auto& [library, files] : versions) {
    if (files.size() > 1) {
      throw InputError("several versions of {}.so lie beside {}; name its own with --reference", library,
                       archive.string());
    }
    found.push_back(*files.begin());
  }
  return found;
}

// With only some of them, all the other archives' members would pass for orphans.
std::vector<fs::path> find_references(const std::vector<fs::path>& archives, const fs::path& binary) {
  std::vector<fs::path> references;
  for (const auto& archive : archives) {
    const auto found = shared_libraries_beside(archive, binary);
    if (found.empty()) return {};
    references.insert(references.end(), found.begin(), found.end());
  }
  return references;
}

binary::Inventory read_linked_binary(const fs::path& file) {
  binary::Inventory inventory = binary::read_inventory(file);
  if (inventory.format != binary::BinaryFormat::shared_library &&
      inventory.format != binary::BinaryFormat::executable &&
      inventory.format != binary::BinaryFormat::object) {
    throw InputError("{}: expected the shared library or program that was linked, but its format is '{}'",
                     file.string(), name_of(inventory.format));
  }
  return inventory;
}

// One binary, held against the library.
struct Examination {
  const StaticLibrary& library;
  // For the target GPUs.
  const std::vector<LibraryKernel>& kernels;
  const binary::Inventory& inventory;
  const LinkOutcome& outcome;

  std::vector<const LibraryKernel*> with_fate(Fate fate) const {
    std::vector<const LibraryKernel*> found;
    for (const auto& kernel : kernels) {
      if (fate_of(kernel, library, outcome) == fate) found.push_back(&kernel);
    }
    return found;
  }
};

std::vector<AddedMember> list_added(const Examination& before, const Pulls& pulls) {
  const auto& members = before.library.members();
  std::map<MemberId, AddedMember> added;
  for (MemberId id = 0; id < members.size(); ++id) {
    // Where the binary's symbols cannot tell, only an orphan is sure to be new.
    const bool is_new = !before.outcome.members[id].value_or(!members[id].orphan);
    if (!pulls[id] || (pulls[id]->from && !is_new)) continue;
    added[id] = {members[id].archive.filename(), members[id].stored.name, members[id].stored.bytes.size()};
    if (pulls[id]->from) added[id].pulled_in_by = members[*pulls[id]->from].stored.name;
  }
  for (const LibraryKernel* kernel : before.with_fate(Fate::lost)) {
    const auto holder =
        std::ranges::find_if(kernel->holders, [&](MemberId id) { return added.contains(id); });
    if (holder != kernel->holders.end()) ++added[*holder].holds;
    for (const MemberId id : kernel->registrars) {
      if (added.contains(id)) ++added[id].registers;
    }
  }
  std::vector<AddedMember> list;
  for (auto& [id, member] : added) list.push_back(std::move(member));
  return list;
}

// The user's command, with the members first and the output elsewhere.
std::vector<std::string> relink_command(std::vector<std::string> words, const fs::path& response_file,
                                        const fs::path& output) {
  const auto flag = std::ranges::find(words, "-o");
  if (flag == words.end() || flag + 1 == words.end()) {
    throw InputError(
        "the link command must name its output as '-o FILE', so that the proof can write elsewhere");
  }
  *(flag + 1) = output;
  words.insert(words.begin() + 1, "@" + fs::absolute(response_file).string());
  return words;
}

uint64_t lost_after(const Examination& before, LinkOutcome after, const fs::path& output,
                    const Pulls& pulls) {
  after.kernels.add(binary::read_inventory(output));
  after.kept = before.outcome.kept;
  const auto shown = before.library.members_in(output);
  after.members.resize(shown.size());
  for (MemberId id = 0; id < shown.size(); ++id) {
    if (shown[id].value_or(pulls[id].has_value())) {
      after.members[id] = true;
      after.kept[id] = true;
    } else if (!after.members[id]) {
      after.members[id] = shown[id];
    }
  }
  after.uses = members_in_use(before.library, after.kept);
  return Examination{before.library, before.kernels, before.inventory, after}.with_fate(Fate::lost).size();
}

void prove(const MinimizeRequest& request, const Examination& before, const Pulls& pulls,
           const fs::path& response_file, MinimalLink& link) {
  const TemporaryFolder folder;
  const fs::path output = folder / "relinked";
  if (!request.link_command.empty()) {
    output_of({.arguments = relink_command(request.link_command, response_file, output)});
    link.proof = {"relink", lost_after(before, {}, output, pulls), fs::file_size(output)};
    return;
  }
  if (link.added.empty()) return;
  if (!find_program("ld")) {
    link.notes.emplace_back("the answer is not proven: there is no 'ld' to link it with");
    return;
  }
  const ProcessResult result =
      run_process({.arguments = {"ld", "-r", "-o", output, "@" + response_file.string()}});
  if (!result.ok()) {
    link.notes.push_back(fmt::format("the answer is not proven: 'ld -r' {}: {}", result.ending(),
                                     trim(last_lines(result.errors, 3))));
    return;
  }
  LinkOutcome together{.members = before.outcome.members};
  together.kernels.add(before.inventory);
  link.proof = {"partial-link", lost_after(before, std::move(together), output, pulls)};
}

std::vector<std::string> caveats(const MinimizeRequest& request, const Examination& before,
                                 const MinimalLink& link) {
  std::vector<std::string> notes;
  const auto& shown = before.outcome.members;
  const bool stripped = before.outcome.stripped();
  const auto is_registered_apart = [](const LibraryKernel& kernel) { return !kernel.registrars.empty(); };
  if (link.references.empty()) {
    notes.emplace_back(
        "no shared library was found beside the archives, so their public functions were inferred; "
        "--reference settles which they are");
  }
  if (before.kernels.empty()) {
    notes.emplace_back(request.gpus.empty() ? "the archives hold no kernels"
                                            : "the archives hold no kernel for these GPUs");
  } else if (std::ranges::count(shown, true) == 0 && before.with_fate(Fate::present).empty()) {
    notes.emplace_back("nothing from the archives was found in the binary: was it linked with them?");
  }
  if (stripped && std::ranges::any_of(before.kernels, is_registered_apart)) {
    notes.emplace_back(
        "the binary is stripped, so it does not show which registering members it has already");
  }
  if (stripped && link.lost > 0) notes.emplace_back(stripped_note);
  if (!request.explain.empty() && link.explanations.empty()) {
    notes.push_back(fmt::format("no kernel's name matches '{}'", fmt::join(request.explain, "' or '")));
  }
  return notes;
}

void write_cmake_file_if_possible(const std::vector<ChosenMember>& members,
                                  const std::vector<fs::path>& archives, const fs::path& folder,
                                  MinimalLink& link) {
  if (std::ranges::any_of(archives,
                          [](const fs::path& file) { return binary::is_thin_archive(read_file(file, 8)); })) {
    link.notes.emplace_back("no CMake file was written: a thin archive's hash does not cover its members");
  } else {
    link.cmake_file = write_cmake_file(members, archives, folder);
  }
}

}  // namespace

MinimalLink minimize(const MinimizeRequest& request) {
  const binary::Inventory binary = read_linked_binary(request.binary);
  const auto archives = each_file_once(request.archives);
  const auto references = each_file_once(
      request.references.empty() ? find_references(archives, request.binary) : request.references);
  const StaticLibrary library(archives, references);
  // A kernel that only a reference has changes no answer, so references are unpacked only to explain one.
  std::vector<binary::Inventory> reference_code;
  if (!request.explain.empty()) {
    for (const auto& file : references) reference_code.push_back(binary::read_inventory(file));
  }
  std::vector<LibraryKernel> kernels = list_kernels(reference_code, library);
  std::erase_if(kernels, [&](const LibraryKernel& kernel) { return !kernel.runs_on_any(request.gpus); });
  const LinkOutcome outcome = outcome_of(library, request.binary, binary);
  const Examination before{library, kernels, binary, outcome};

  const std::vector<MemberId> named = choose_orphans(library, kernels, request.gpus, &outcome);
  const Pulls pulls = link_members(library, named);
  MinimalLink link{.added = list_added(before, pulls),
                   .binary_bytes = binary.bytes,
                   .unused = before.with_fate(Fate::unused).size(),
                   .references = {references.begin(), references.end()},
                   .explanations = explain_kernels(request.explain, kernels, library, outcome)};
  for (const auto& member : link.added) {
    link.members.push_back(member.name);
    link.bytes += member.bytes;
  }
  for (const LibraryKernel* kernel : before.with_fate(Fate::lost)) {
    ++link.lost;
    ++link.lost_by_sm[kernel->arch.name()];
  }
  link.notes = caveats(request, before, link);
  if (auto note = undecoded_note({&binary}, library); !note.empty()) link.notes.push_back(std::move(note));

  std::vector<ChosenMember> chosen;
  for (const MemberId id : named) chosen.push_back(describe_member(library.members()[id]));
  const TemporaryFolder scratch;
  const fs::path response_file = write_response_file(chosen, archives, request.out.value_or(scratch.path()));
  if (request.out) {
    link.response_file = response_file;
    write_cmake_file_if_possible(chosen, archives, *request.out, link);
  }
  prove(request, before, pulls, response_file, link);
  return link;
}

}  // namespace matrix::link
