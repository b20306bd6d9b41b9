#include "package/prune/wheel_pruner.hpp"

#include <algorithm>
#include <numeric>

#include "core/formats/json.hpp"
#include "core/system/parallel.hpp"
#include "core/text/strings.hpp"
#include "package/prune/ownership.hpp"

namespace matrix::prune {

WheelPruner::WheelPruner(const fs::path& file, std::string prefix, fs::path scratch)
    : wheel_(file),
      prefix_(std::move(prefix)),
      scratch_(std::move(scratch)),
      sources_(wheel_.members().size()) {
  const std::vector<wheel::ZipMember>& members = wheel_.members();
  std::vector<size_t> largest_first(members.size());
  std::iota(largest_first.begin(), largest_first.end(), 0);
  std::ranges::sort(largest_first, std::greater(), [&](size_t index) { return members[index].bytes; });
  naming_errors(file.string(), [&] {
    parallel_for(members.size(),
                 [&](size_t turn) { read(members[largest_first[turn]], sources_[largest_first[turn]]); });
  });
  const std::string licence = binary::licence_in(wheel_.metadata());
  for (Source& source : sources_) {
    if (!source.unpacked) continue;
    try {
      source.linked =
          std::make_unique<LinkedFile>(source.unpacked->bytes(), prefix_ + source.member.zip.name, licence);
    } catch (const InputError& error) {
      source.damage = error.what();
    }
    if (auto library = stubs::read_library(prefix_ + source.member.zip.name, source.unpacked->bytes(),
                                           is_nvidias_licence(licence))) {
      library->package = replace_all(fs::path(wheel_.info_folder()).parent_path().stem().string(), "-", " ");
      source.library = libraries_.size();
      libraries_.push_back(std::move(*library));
    }
  }
}

// Every member is unpacked, so that the new RECORD is true even where the old one was not.
void WheelPruner::read(const wheel::ZipMember& member, Source& source) const {
  constexpr uint64_t most_in_memory = 4 << 20;
  constexpr size_t telling_bytes = 4096;
  const auto learn = [&](Bytes content) {
    source.member = {member, wheel::record_digest(content)};
    source.is_binary = binary::is_binary(content.substr(0, telling_bytes));
    return content.size() >= sizeof(Elf64_Ehdr) && is_linked_elf(content);
  };
  if (member.bytes <= most_in_memory && !learn(binary::unpacked_text(member))) return;
  // The mapping outlives the file's name.
  const TemporaryFolder folder(scratch_);
  binary::unpack_to_file(member, folder / "member");
  source.unpacked = std::make_unique<MappedFile>(folder / "member");
  if (!learn(source.unpacked->bytes())) source.unpacked.reset();
}

binary::Package WheelPruner::own_code() const {
  std::map<bool, binary::Package> by_owner;
  for (const Source& source : sources_) {
    if (!source.linked || !source.linked->inventory().has_kernels()) continue;
    const binary::Inventory& file = source.linked->inventory();
    by_owner[source.linked->is_proprietary() || !file.host.part_of.empty()].binaries.push_back(file);
  }
  return by_owner.empty() ? binary::Package() : std::move(by_owner.begin()->second);
}

const wheel::Member& WheelPruner::pack(Source& source, const LinkedFilePlan& plan) const {
  const TemporaryFolder folder(scratch_);
  source.linked->write(plan, folder / "member");
  const MappedFile pruned(folder / "member");
  const bool known = source.pruned && source.pruned->zip.bytes == pruned.bytes().size() &&
                     source.pruned->digest == wheel::record_digest(pruned.bytes());
  if (!known) source.pruned = wheel::large_member(source.member.zip, pruned.bytes(), scratch_);
  return *source.pruned;
}

PrunedWheel WheelPruner::prune(const Options& options) {
  Tally tally;
  std::deque<std::pair<Source*, std::optional<LinkedFilePlan>>> kept;
  const stubs::Verdicts verdicts = stubs::judge_libraries(libraries_, options.workload, options.kept);
  tally.add(verdicts);
  std::map<const Source*, wheel::Member> stand_ins;
  for (Source& source : sources_) {
    const stubs::Verdict verdict = verdicts(prefix_ + source.member.zip.name);
    if (const auto stub =
            source.library ? stub_for(libraries_[*source.library], verdict, options) : std::nullopt) {
      tally.add(stub->report);
      stand_ins[&source] = wheel::text_member(source.member.zip, stub->bytes);
      kept.emplace_back(&source, std::nullopt);
      continue;
    }
    if (source.linked) {
      LinkedFilePlan plan = source.linked->plan(options, verdict);
      tally.add(*source.linked, plan);
      if (plan.report.treatment != Treatment::left_out) kept.emplace_back(&source, std::move(plan));
      continue;
    }
    const wheel::ZipMember& member = source.member.zip;
    auto file = unlinked_member(prefix_ + member.name, member.bytes, source.is_binary, options);
    if (!file || file->treatment != Treatment::left_out) kept.emplace_back(&source, std::nullopt);
    if (file && !source.damage.empty()) file->reason = source.damage;
    if (file) tally.add(std::move(*file));
  }
  // Before the slow part, since it may refuse.
  PruneReport report = tally.report(options);
  std::vector<wheel::Member> members;
  for (const auto& [source, plan] : kept)
    members.push_back(plan && plan->rewritten      ? pack(*source, *plan)
                      : stand_ins.contains(source) ? stand_ins.at(source)
                                                   : source->member);
  wheel::Draft draft(wheel_, std::move(members));
  if (!tally.before().binaries.empty())
    draft.set_info(std::string(binary::gpu_record_file),
                   json_text(as_json(package::GpuRecord{.serves = report.serves})));
  return {std::move(tally), std::move(report), std::move(draft)};
}

}  // namespace matrix::prune
