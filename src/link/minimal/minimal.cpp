#include "link/minimal/minimal.hpp"

#include <algorithm>
#include <set>

#include "core/system/files.hpp"
#include "core/text/strings.hpp"

namespace matrix::link {
namespace {

// What restoring a kernel takes. Thousands of kernels share each of these.
struct Need {
  // Empty when its code is there already.
  std::vector<MemberId> any_of;
  std::vector<MemberId> all_of;

  bool met_by(const Pulls& linked) const {
    const auto is_linked = [&](MemberId id) { return linked[id].has_value(); };
    return (any_of.empty() || std::ranges::any_of(any_of, is_linked)) &&
           std::ranges::all_of(all_of, is_linked);
  }
  auto operator<=>(const Need&) const = default;
};

std::optional<Need> need_of(const LibraryKernel& kernel, const StaticLibrary& library,
                            const LinkOutcome* outcome) {
  if (outcome == nullptr) {
    return depends_on_orphan(kernel, library) ? std::optional(Need{kernel.holders, kernel.registrars})
                                              : std::nullopt;
  }
  const Fate fate = fate_of(kernel, library, *outcome);
  // The members that are added may give an unused kernel a use.
  if (fate != Fate::lost && (fate != Fate::unused || !depends_on_orphan(kernel, library)))
    return std::nullopt;
  const bool has_code = kernel.reach_in(outcome->kernels) == Reach::native;
  return Need{has_code ? std::vector<MemberId>{} : kernel.holders,
              missing_registrars(kernel, library, *outcome)};
}

std::vector<MemberId> meet(const std::set<Need>& needs, const StaticLibrary& library) {
  const auto& members = library.members();
  std::set<MemberId> candidates;
  for (const auto& need : needs) {
    candidates.insert(need.all_of.begin(), need.all_of.end());
    std::ranges::copy_if(need.any_of, std::inserter(candidates, candidates.end()),
                         [&](MemberId id) { return members[id].orphan; });
  }

  std::vector<MemberId> chosen(candidates.begin(), candidates.end());
  std::vector<MemberId> largest_first = chosen;
  std::ranges::stable_sort(largest_first, std::greater(),
                           [&](MemberId id) { return members[id].stored.bytes.size(); });
  for (const MemberId id : largest_first) {
    std::vector<MemberId> without = chosen;
    std::erase(without, id);
    const Pulls linked = link_members(library, without);
    if (std::ranges::all_of(needs, [&](const Need& need) { return need.met_by(linked); }))
      chosen = std::move(without);
  }
  return chosen;
}

// What the chosen members pull in may give other orphans a use, so this goes on until no need is new.
std::vector<MemberId> choose_for(std::vector<bool> kept, const StaticLibrary& library,
                                 const std::vector<LibraryKernel>& kernels, const std::vector<Arch>& gpus,
                                 const LinkOutcome* outcome) {
  std::set<Need> needs;
  std::vector<MemberId> chosen;
  for (;;) {
    const Uses uses = members_in_use(library, kept);
    const size_t known = needs.size();
    for (const auto& kernel : kernels) {
      if (!kernel.runs_on_any(gpus)) continue;
      auto need = need_of(kernel, library, outcome);
      if (!need) continue;
      const bool lost = outcome != nullptr && fate_of(kernel, library, *outcome) == Fate::lost;
      if (lost || kernel.has_use(uses)) needs.insert(std::move(*need));
    }
    if (needs.size() == known) return chosen;
    chosen = meet(needs, library);
    const Pulls linked = link_members(library, chosen);
    for (MemberId id = 0; id < kept.size(); ++id) kept[id] = kept[id] || linked[id].has_value();
  }
}

}  // namespace

Pulls link_members(const StaticLibrary& library, const std::vector<MemberId>& named) {
  std::vector<Definition> start;
  for (const MemberId id : named) start.push_back({"", id});
  return library.follow(start);
}

std::vector<MemberId> choose_orphans(const StaticLibrary& library, const std::vector<LibraryKernel>& kernels,
                                     const std::vector<Arch>& gpus, const LinkOutcome* outcome) {
  return choose_for(outcome != nullptr ? outcome->kept : std::vector(library.members().size(), true), library,
                    kernels, gpus, outcome);
}

ChosenMember describe_member(const Member& member) {
  return {member.archive, member.stored.name, member.stored.occurrence, member.stored.bytes.size()};
}

std::vector<ChosenMember> minimal_members(const LinkedLibrary& library, const std::vector<Arch>& gpus,
                                          const std::vector<fs::path>& plain_links) {
  const StaticLibrary archives(library.archives, library.references);
  std::vector<bool> kept(archives.members().size(), plain_links.empty());
  for (const auto& file : plain_links) {
    const std::vector<bool> here =
        members_kept(archives, archives.members_in(file), binary::KernelTable(std::vector{file}), false);
    for (MemberId id = 0; id < kept.size(); ++id) kept[id] = kept[id] || here[id];
  }
  std::vector<ChosenMember> chosen;
  for (const MemberId id : choose_for(kept, archives, list_kernels({}, archives), gpus, nullptr)) {
    chosen.push_back(describe_member(archives.members()[id]));
  }
  return chosen;
}

std::string object_name(size_t place, const ChosenMember& member) {
  // A member's name is untrusted, and need be neither unique nor short.
  constexpr size_t longest = 200;
  const std::string stem = safe_file_name(fs::path(member.name).stem().string().substr(0, longest));
  return fmt::format("{:03}-{}.o", place, stem);
}

std::vector<fs::path> extract_members(const std::vector<ChosenMember>& members, const fs::path& folder) {
  std::map<fs::path, binary::Archive> archives;
  std::vector<fs::path> objects;
  for (const auto& member : members) {
    const auto& stored = archives.try_emplace(member.archive, member.archive).first->second.members();
    const auto found = std::ranges::find_if(stored, [&](const binary::ArchiveMember& candidate) {
      return candidate.name == member.name && candidate.occurrence == member.occurrence;
    });
    if (found == stored.end()) throw InputError("{} has no member {}", member.archive.string(), member.name);
    objects.push_back(folder / object_name(objects.size(), member));
    write_file(objects.back(), found->bytes);
  }
  return objects;
}

}  // namespace matrix::link
