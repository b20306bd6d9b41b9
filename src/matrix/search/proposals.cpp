#include "matrix/search/proposals.hpp"

#include <numeric>

#include <fmt/ranges.h>

#include "core/text/enum_names.hpp"

namespace matrix::search {
namespace {

std::string detail_of(const Case& work) {
  switch (work.op) {
    case Op::conv:
      return fmt::format("{} {} {} {}", name_of(work.conv.api), name_of(work.conv.search),
                         name_of(work.conv.layout), work.conv.groups > 1);
    case Op::rnn:
      return fmt::format("{} {}", name_of(work.rnn.cell), work.rnn.algorithm);
    case Op::gemm:
      return name_of(work.gemm.library);
    case Op::attention:
      return name_of(work.attention.mask);
  }
  throw std::logic_error("no such operation");
}

std::string kind_of(const Case& work) {
  return fmt::format("{} {} {} {} {}", name_of(work.op), name_of(work.pass), name_of(work.dtype),
                     detail_of(work), work.epilogue.fused());
}

// Roughly its multiplications.
double cost_of(const Case& work) {
  const auto product = [](const std::vector<int64_t>& sizes) {
    return std::accumulate(sizes.begin(), sizes.end(), 1.0,
                           [](double so_far, int64_t size) { return so_far * static_cast<double>(size); });
  };
  const Rnn& rnn = work.rnn;
  const Attention& attention = work.attention;
  switch (work.op) {
    case Op::conv:
      return product(output_shape(work.conv)) * product(work.conv.filter) /
             static_cast<double>(work.conv.filter.at(0));
    case Op::rnn:
      return product({rnn.sequence, rnn.batch, rnn.layers, rnn.hidden_size, rnn.hidden_size});
    case Op::gemm:
      return product({work.gemm.batch_count, work.gemm.m, work.gemm.n, work.gemm.k});
    case Op::attention:
      return product({2, attention.batch, attention.heads, attention.q_length, attention.kv_length,
                      attention.head_size});
  }
  throw std::logic_error("no such operation");
}

}  // namespace

std::string candidate_name(const LinkProfile& link) {
  std::vector<std::string> words;
  for (const auto& [library, mode] : link.modes()) {
    if (mode != LinkMode::dynamic) words.push_back(library + "-" + name_of(mode));
    if (link.relinks(library)) words.push_back(library + "-relinked");
  }
  if (words.empty()) words.emplace_back("dynamic");
  if (!link.archs.empty()) words.emplace_back("pruned");
  for (const auto& library : link.drop) words.push_back("no-" + library);
  return fmt::to_string(fmt::join(words, "-"));
}

std::vector<LinkProfile> ways_to_link(const std::vector<std::string>& gpus, bool relink) {
  std::vector<LinkProfile> ways;
  for (const LinkMode cudnn : {LinkMode::dynamic, LinkMode::minimal}) {
    if (cudnn != LinkMode::dynamic) ways.push_back({.cudnn = cudnn, .archs = gpus});
    ways.push_back({.cudnn = cudnn, .cublas = LinkMode::minimal, .archs = gpus});
    if (relink && !gpus.empty()) ways.push_back({.cudnn = cudnn, .archs = gpus, .relink = true});
  }
  return ways;
}

LinkProfile without(LinkProfile link, const std::string& library) {
  link.drop.insert(std::ranges::lower_bound(link.drop, library), library);
  return link;
}

std::set<std::string> parts_outside(const NvidiaLibrary& library, const std::vector<std::string>& subset,
                                    const std::vector<ShippedFile>& files) {
  std::set<std::string> parts;
  for (const ShippedFile& file : files) {
    const auto part = name_for_drop(file.name);
    if (part && library_of_drop(*part).name == library.name) parts.insert(*part);
  }
  for (const std::string& part : subset) {
    if (parts.erase(part) == 0) return {};
  }
  return parts;
}

Suite probes_of(const Suite& suite, const std::set<std::string>& also) {
  std::map<std::string, const Case*> cheapest;
  for (const Case& work : suite.cases) {
    const Case*& best = cheapest[kind_of(work)];
    if (best == nullptr || cost_of(work) < cost_of(*best)) best = &work;
  }
  Suite probes{.name = suite.name};
  for (const Case& work : suite.cases) {
    if (cheapest.at(kind_of(work)) == &work || also.contains(work.name)) probes.cases.push_back(work);
  }
  return probes;
}

}  // namespace matrix::search
