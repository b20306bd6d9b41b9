#include "link/coverage/dispatch.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "core/binary/device/kernel_name.hpp"
#include "core/system/parallel.hpp"

namespace matrix::link {
namespace {

std::set<std::string> operations_of(const Member& member) {
  std::set<std::string_view> names;
  for (const auto& image : member.images) {
    for (const auto& kernel : image.kernels) names.insert(kernel.name);
  }
  std::set<std::string> operations;
  for (const auto name : names) operations.insert(binary::kernel_operation(name));
  return operations;
}

bool has_kernel_of(const Member& member, const binary::KernelTable& kernels) {
  return std::ranges::any_of(member.images, [&](const binary::CodeImage& image) {
    return std::ranges::any_of(
        image.kernels, [&](const binary::Kernel& kernel) { return kernels.find(kernel.name) != nullptr; });
  });
}

// nvcc's initialiser refers to such a fatbin, so not even --gc-sections keeps the member without its kernels.
bool registers_its_kernels(const Member& member) {
  return std::ranges::any_of(member.images, [](const binary::CodeImage& image) {
    return image.section == ".nv_fatbin" && !image.kernels.empty();
  });
}

// By MemberId: these members, and all that no link has without one of them.
std::vector<bool> with_dependents(const std::vector<Member>& members, std::vector<MemberId> queue) {
  std::vector<std::vector<MemberId>> users(members.size());
  for (MemberId id = 0; id < members.size(); ++id) {
    for (const MemberId need : members[id].sure_needs) users[need].push_back(id);
  }
  std::vector<bool> found(members.size());
  while (!queue.empty()) {
    const MemberId id = queue.back();
    queue.pop_back();
    if (!found[id]) queue.insert(queue.end(), users[id].begin(), users[id].end());
    found[id] = true;
  }
  return found;
}

}  // namespace

std::vector<bool> members_kept(const StaticLibrary& library, std::vector<std::optional<bool>> shown,
                               const binary::KernelTable& kernels, bool pruned) {
  const auto& members = library.members();
  const bool absence_counts = !pruned && kernels.undecoded() == 0;
  std::vector<Definition> start;
  std::vector<MemberId> dropped;
  for (MemberId id = 0; id < members.size(); ++id) {
    if (!shown[id] && members[id].holds_kernels()) {
      const bool found = has_kernel_of(members[id], kernels);
      if (found || absence_counts) shown[id] = found;
      if (!found && absence_counts && registers_its_kernels(members[id])) dropped.push_back(id);
    }
    if (shown[id].value_or(false)) start.push_back({"", id});
  }
  // The program may call any public function that nothing rules out.
  const std::vector<bool> ruled_out = with_dependents(members, std::move(dropped));
  std::ranges::copy_if(
      library.public_functions(), std::back_inserter(start),
      [&](const Definition& function) { return !shown[function.member] && !ruled_out[function.member]; });
  const Pulls reached = library.follow(start);
  std::vector<bool> kept(members.size());
  for (MemberId id = 0; id < members.size(); ++id) kept[id] = shown[id].value_or(reached[id].has_value());
  return kept;
}

Uses members_in_use(const StaticLibrary& library, const std::vector<bool>& kept) {
  const auto& members = library.members();
  std::vector<std::set<std::string>> operations(members.size());
  parallel_for(members.size(), [&](MemberId id) { operations[id] = operations_of(members[id]); });
  Uses uses(members.size());
  std::map<std::string_view, bool> operation_kept;
  for (MemberId id = 0; id < members.size(); ++id) {
    if (members[id].orphan) continue;
    uses[id] = kept[id];
    for (const auto& operation : operations[id]) operation_kept[operation] |= kept[id];
  }
  for (MemberId id = 0; id < members.size(); ++id) {
    if (members[id].inert) uses[id] = false;
    if (!members[id].orphan || members[id].inert) continue;
    const auto tie = [&](bool is_kept) { uses[id] = uses[id].value_or(false) || is_kept; };
    for (const auto& operation : operations[id]) {
      if (const auto found = operation_kept.find(operation); found != operation_kept.end())
        tie(found->second);
    }
    if (members[id].needs.empty()) continue;
    const Pulls reached = library.follow({{"", id}});
    for (MemberId other = 0; other < members.size(); ++other) {
      if (!reached[other] || !members[other].orphan) continue;
      // What those members refer to in turn is no tie: every program has the library's logging.
      for (const auto& need : members[other].needs) {
        if (!members[need.member].orphan) tie(kept[need.member]);
      }
    }
  }
  return uses;
}

}  // namespace matrix::link
