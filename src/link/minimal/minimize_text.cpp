#include "link/minimal/minimize_text.hpp"

#include "core/document/document.hpp"
#include "core/text/enum_names.hpp"
#include "core/text/units.hpp"

namespace matrix::link {
namespace {

Lines loss_lines(const MinimalLink& link) {
  const std::string unused = link.unused == 0 ? ""
                                              : fmt::format(" It also dropped {} that it has no use for.",
                                                            count_of(link.unused, "kernel"));
  if (link.lost == 0) return {"The binary lost no kernel." + unused};
  std::vector<std::string> by_sm;
  for (const auto& [sm, count] : link.lost_by_sm)
    by_sm.push_back(fmt::format("{} for {}", format_count(count), gpu_name(architecture_named(sm).value())));
  return {fmt::format("The binary lost {} ({}).{}", count_of(link.lost, "kernel"), joined(by_sm), unused),
          fmt::format("To restore {}, add {} of {} to its {}.", link.lost == 1 ? "it" : "them",
                      count_of(link.added.size(), "member"), format_bytes(link.bytes),
                      format_bytes(link.binary_bytes))};
}

Table members_table(const std::vector<AddedMember>& added) {
  Table table{"The members to add", {"archive", "member", ">size", "why"}};
  for (const auto& member : added) {
    std::vector<std::string> reasons;
    if (member.holds > 0) reasons.push_back("holds " + count_of(member.holds, "kernel"));
    if (member.registers > 0) reasons.push_back("registers " + count_of(member.registers, "kernel"));
    if (member.pulled_in_by) reasons.push_back("pulled in by " + *member.pulled_in_by);
    if (reasons.empty()) reasons.emplace_back("pulls in others");
    table.rows.push_back({member.archive, member.name, format_bytes(member.bytes), joined(reasons, "; ")});
  }
  return table;
}

std::string proof_text(const MinimalLink& link) {
  const Proof& proof = link.proof;
  const std::string result =
      *proof.lost == 0 ? "no kernel is lost" : count_of(*proof.lost, "kernel") + " STILL LOST";
  if (!proof.bytes) {
    return fmt::format("With these members linked, {}. To check your own link too, add its command after --.",
                       result);
  }
  const auto change = static_cast<int64_t>(*proof.bytes) - static_cast<int64_t>(link.binary_bytes);
  return fmt::format("Linked again with your command: {}, and the size is {} ({}).", result,
                     format_bytes(*proof.bytes), format_byte_change(change));
}

}  // namespace

std::string minimal_link_text(const MinimalLink& link) {
  Lines lines;
  if (link.proof.lost) lines.push_back(proof_text(link));
  if (link.response_file) lines.push_back("For a link line: @" + *link.response_file);
  if (link.cmake_file)
    lines.push_back(
        fmt::format("For CMake: include({}), then matrix_link_minimal(TARGET)", *link.cmake_file));
  if (!link.response_file && !link.added.empty())
    lines.emplace_back("--out DIR writes a response file and a CMake function.");
  for (const auto& note : link.notes) lines.push_back("Note: " + note + ".");
  Document document;
  document.lines(loss_lines(link)).attach().lines(lines).table(members_table(link.added));
  for (const auto& each : link.explanations) {
    document.list(
        each.kernel,
        {joined({each.sm, name_of(each.fate), each.member.empty() ? "" : "in " + each.member}), each.reason});
  }
  return document.text();
}

}  // namespace matrix::link
