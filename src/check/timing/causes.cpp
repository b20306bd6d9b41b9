#include "check/timing/causes.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "check/changes.hpp"
#include "check/code/link_losses.hpp"
#include "check/timing/kernel_index.hpp"
#include "check/timing/kernel_roles.hpp"
#include "check/timing/program_changes.hpp"
#include "core/gpu/arch.hpp"
#include "core/gpu/library_name.hpp"
#include "core/results/samples.hpp"
#include "core/text/units.hpp"

namespace matrix::check {
namespace {

bool loaded(const GpuRun& run, const std::string& stem) {
  return std::ranges::count(run.loaded_libraries, stem, library_stem) > 0;
}

// Whether two cases differ at most in how the algorithm is found.
bool same_problem(Case one, const Case& other) {
  one.conv.api = other.conv.api;
  one.conv.search = other.conv.search;
  one.conv.algorithm = other.conv.algorithm;
  one.conv.knobs = other.conv.knobs;
  return one.op == Op::conv && other.op == Op::conv && one.pass == other.pass && one.dtype == other.dtype &&
         one.conv == other.conv && one.epilogue == other.epilogue &&
         compute_type(one) == compute_type(other) && math_mode(one) == math_mode(other);
}

// Tries each explanation on one pair of measurements, and keeps those that the evidence supports.
class Diagnosis {
 public:
  Diagnosis(const Measured& slow, const Measured& fast, std::string fast_name)
      : slow_(slow),
        fast_(fast),
        fast_name_(std::move(fast_name)),
        ran_(slow.result.status == CaseStatus::ok),
        named_(!slow.result.kernels.empty() && !fast.result.kernels.empty()),
        wanted_(named_ || !ran_ ? kernel_only_in(fast.result, slow.result) : nullptr),
        instead_(named_ ? kernel_only_in(slow.result, fast.result) : nullptr) {
    // In a whole program, the kernel that stops it or changes its course may be a short one.
    if (wanted_ != nullptr && is_gone(*wanted_)) return;
    const auto& theirs = fast.result.kernels;
    const auto gone = std::ranges::find_if(theirs, [&](const KernelTime& each) { return is_gone(each); });
    if (gone != theirs.end()) wanted_ = &*gone;
  }

  void check_sub_libraries() {
    // A library that is absent cannot have slowed a case that ran just as it did with it.
    const bool changed = !ran_ || wanted_ != nullptr || instead_ != nullptr ||
                         slow_.result.algorithm != fast_.result.algorithm;
    std::vector<std::string> absent = absent_libraries();
    if (!changed || absent.empty()) return;
    Cause cause{.kind = "sub-library-absent",
                .evidence = fmt::format("This build does not ship {}, which {} loaded. {}",
                                        fmt::join(absent, " or "), fast_name_, what_ran()),
                .remedy = fmt::format("Ship {}.", fmt::join(absent, " and ")),
                .kernels = wanted_names()};
    for (const File& file : fast_.in.subject.files) {
      if (std::ranges::count(absent, library_stem(file.name)) == 0) continue;
      cause.remedy_bytes = cause.remedy_bytes.value_or(0) + static_cast<int64_t>(file.bytes);
    }
    causes_.push_back(std::move(cause));
  }

  void check_workspace() {
    const auto& passed_over = slow_.result.passed_over;
    if (!passed_over) return;
    const bool theirs_would_not_fit = fast_.result.workspace_bytes > passed_over->available_bytes;
    const bool theirs_was_refused =
        !fast_.result.passed_over && passed_over->algorithm == fast_.result.algorithm;
    if (!theirs_would_not_fit && !theirs_was_refused && ran_) return;
    const std::string needed = format_bytes(passed_over->workspace_bytes);
    const std::string available = format_bytes(passed_over->available_bytes);
    // Only the suite tells its own limit from a full GPU.
    const bool full = slow_.work != nullptr && slow_.work->workspace_limit != passed_over->available_bytes;
    const std::string shortage = slow_.work == nullptr ? "only " + available + " was available"
                                 : full                ? "the GPU had only " + available + " free"
                                                       : "the limit is " + available;
    causes_.push_back(
        {.kind = "workspace-too-small",
         .evidence = fmt::format("{} needs {} of workspace, and {}. {}", passed_over->algorithm, needed,
                                 shortage, what_ran()),
         .remedy = full ? "Leave " + needed + " of GPU memory free." : "Allow " + needed + " of workspace.",
         .kernels = wanted_names()});
  }

  void check_binary() {
    const auto place = [](const Measured& side, const KernelTime* kernel) {
      return kernel != nullptr ? find_kernel(side.in, symbol_of(*kernel)) : KernelPlace();
    };
    const std::optional<Reach> wanted = place(slow_, wanted_).reach;
    // A kernel that the reference's files lack too was compiled at run time, so its absence says nothing.
    const std::string was_in = place(fast_, wanted_).file;
    // Coverage knows of kernels that nothing registers too, and older results have nothing else.
    const LostKernels* const member = wanted_ != nullptr ? member_with_wanted_kernel() : nullptr;
    if (member != nullptr || (wanted == Reach::none && !was_in.empty())) {
      add_missing_kernel(was_in, member);
    } else if (wanted == Reach::native && ran_) {
      add_not_chosen("is in this build too, and was not chosen");
    }

    const KernelTime* const own = main_kernel(slow_.result);
    const std::string& sm = slow_.in.run->gpu.sm;
    if (place(slow_, own).reach == Reach::jit &&
        place(fast_, main_kernel(fast_.result)).reach == Reach::native) {
      causes_.push_back(
          {.kind = "ptx-jit",
           .evidence = fmt::format(
               "This build has {} only as PTX, which the driver compiled; {} ran code that was built for {}.",
               short_name(*own), fast_name_, gpu_label(sm)),
           .remedy = fmt::format("Ship code for {}.", sm)});
    } else if (wanted == Reach::jit && ran_) {
      add_not_chosen("is in this build only as PTX, and was not chosen");
    }
  }

  void check_choice() {
    if (!causes_.empty() || wanted_ == nullptr || slow_.work == nullptr || fast_.work == nullptr) return;
    if (same_problem(*slow_.work, *fast_.work)) add_not_chosen("does the same work, and was not chosen");
  }

  void check_tensor_cores() {
    const auto mostly = [](const CaseResult& result, KernelRole role) {
      return kernel_time(result, role) >
             (kernel_time(result) - kernel_time(result, KernelRole::transpose)) / 2;
    };
    const auto barred = [](const Case* work) {
      return work != nullptr && (math_mode(*work) == Math::fma || work->dtype == DataType::fp64);
    };
    // Against a case that may not use them, such as fp32, their use is what the relation counts on.
    const bool expected =
        mostly(fast_.result, KernelRole::tensor_core_math) || (barred(fast_.work) && !barred(slow_.work));
    if (!expected || !mostly(slow_.result, KernelRole::plain_math)) return;
    causes_.push_back(
        {.kind = "no-tensor-cores",
         .evidence = fmt::format("Most of the time went to kernels that use no tensor cores, such as {}.",
                                 short_name(*main_kernel(slow_.result)))});
  }

  void check_transposes() {
    if (!named_) return;
    const double own = kernel_time(slow_.result, KernelRole::transpose);
    const double theirs = kernel_time(fast_.result, KernelRole::transpose);
    const double lost = kernel_time(slow_.result) - kernel_time(fast_.result);
    const double share = own / kernel_time(slow_.result);
    // Where everything grew alike, transposes are no more to blame than the rest.
    const double gained_share = share - theirs / kernel_time(fast_.result);
    if (lost <= 0 || own - theirs < lost / 3 || gained_share < 0.1) return;
    const bool channels_first = slow_.work != nullptr && slow_.work->op == Op::conv &&
                                slow_.work->conv.layout == Layout::channels_first;
    causes_.push_back({.kind = "transposes",
                       .evidence = fmt::format(
                           "Layout transposes took {}, {:.0f}% of the kernel time, against {} in {}.",
                           format_microseconds(own), 100 * share, format_microseconds(theirs), fast_name_),
                       .remedy = channels_first ? "Keep the tensors channels-last." : ""});
  }

  std::vector<Cause> conclude() {
    if (!causes_.empty() || !ran_) return std::move(causes_);
    const bool differ = wanted_ != nullptr || instead_ != nullptr;
    const bool other_algorithm = !named_ && !slow_.result.algorithm.empty() &&
                                 !fast_.result.algorithm.empty() &&
                                 slow_.result.algorithm != fast_.result.algorithm;
    const std::string seen = differ || other_algorithm ? what_ran()
                             : !named_ ? "The kernels' names were not recorded."
                                       : fmt::format("The same kernels ran as in {}.", fast_name_);
    return {{.kind = "unknown", .evidence = "No cause was found. " + seen, .kernels = wanted_names()}};
  }

 private:
  // Whether the faster side's files hold it, and the slower side's neither hold it nor ran it.
  bool is_gone(const KernelTime& kernel) const {
    const std::string& symbol = symbol_of(kernel);
    return std::ranges::count(slow_.result.kernels, symbol, symbol_of) == 0 &&
           find_kernel(slow_.in, symbol).reach == Reach::none && !find_kernel(fast_.in, symbol).file.empty();
  }

  std::vector<std::string> absent_libraries() const {
    std::vector<std::string> stems = slow_.in.run->absent_libraries;
    for (const std::string& name : slow_.in.subject.origin.link.drop) {
      // A process that aborts over a library has no time to report it.
      if (std::ranges::count(stems, "libcudnn_" + name) == 0) stems.push_back("libcudnn_" + name);
    }
    std::erase_if(stems, [&](const std::string& stem) {
      return !loaded(*fast_.in.run, stem) || loaded(*slow_.in.run, stem);
    });
    return stems;
  }

  std::vector<std::string> wanted_names() const {
    return wanted_ != nullptr ? std::vector{wanted_->name} : std::vector<std::string>{};
  }

  static std::string label(const CaseResult& result, const KernelTime* kernel, const KernelTime* beside) {
    if (kernel == nullptr) kernel = main_kernel(result);
    return kernel != nullptr ? short_name(*kernel, beside) : result.algorithm;
  }

  std::string what_ran() const {
    const std::string theirs = label(fast_.result, wanted_, instead_);
    if (slow_.result.status == CaseStatus::wrong_values) {
      return fmt::format("It got wrong values from {}, where {} ran {}.",
                         label(slow_.result, instead_, wanted_), fast_name_, theirs);
    }
    if (!ran_) return fmt::format("The case does not run, where {} ran {}.", fast_name_, theirs);
    return fmt::format("It ran {}, where {} ran {}.", label(slow_.result, instead_, wanted_), fast_name_,
                       theirs);
  }

  void add_not_chosen(const char* state) {
    const bool heuristic =
        slow_.work != nullptr && slow_.work->op == Op::conv && slow_.work->conv.search == Search::heuristic;
    causes_.push_back(
        {.kind = "kernel-not-chosen",
         .evidence = fmt::format("{}, which {} ran, {}: {} ran instead.", short_name(*wanted_, instead_),
                                 fast_name_, state, label(slow_.result, instead_, wanted_)),
         .remedy = heuristic && causes_.empty() ? "Try an exhaustive search." : "",
         .kernels = wanted_names()});
  }

  std::vector<Arch> gpu() const {
    const auto arch = architecture_named(slow_.in.run->gpu.sm);
    return arch ? std::vector{*arch} : std::vector<Arch>();
  }

  const LostKernels* member_with_wanted_kernel() const {
    if (slow_.in.subject.coverage == nullptr || gpu().empty()) return nullptr;
    for (const LostKernels& lost : slow_.in.subject.coverage->lost_kernels) {
      if (!would_load(lost, gpu())) continue;
      for (const auto& [family, names] : lost.names_by_family) {
        if (std::ranges::count(names, wanted_->name) > 0) return &lost;
      }
    }
    return nullptr;
  }

  std::string fate_of_file(const std::string& name) const {
    for (const FileChange& file : file_changes(fast_.in.subject, slow_.in.subject)) {
      if (!file.before || library_stem(file.name) != library_stem(name)) continue;
      if (!file.after)
        return fmt::format(" ({}), which this build does not ship", format_bytes(*file.before));
      if (file.growth() == 0) return ", whose content changed";
      return fmt::format(", which {} by {}", file.growth() < 0 ? "shrank" : "grew",
                         format_bytes(std::abs(file.growth())));
    }
    return "";
  }

  void add_missing_kernel(const std::string& was_in, const LostKernels* member) {
    const std::string& sm = slow_.in.run->gpu.sm;
    Cause cause{.kind = "kernel-missing",
                .evidence = fmt::format("{} This build has no {} for {}.", what_ran(), short_name(*wanted_),
                                        gpu_label(sm)),
                .kernels = wanted_names()};
    if (!was_in.empty()) cause.evidence += fmt::format(" It was in {}{}.", was_in, fate_of_file(was_in));
    const Provenance& own = slow_.in.subject.origin.provenance;
    const Provenance& theirs = fast_.in.subject.origin.provenance;
    const auto& archs = slow_.in.subject.origin.link.archs;
    const auto covers_gpu = [&](const std::string& arch) { return would_load({.sm = arch}, gpu()); };
    if (member != nullptr) {
      cause.remedy =
          fmt::format("Link {} of {}, as the link mode 'minimal' does.", member->member, member->archive);
      cause.remedy_bytes = static_cast<int64_t>(member->member_bytes);
    } else if (!archs.empty() && std::ranges::none_of(archs, covers_gpu)) {
      cause.remedy = fmt::format("Add {} to 'archs'.", sm);
    } else if (own.cudnn_version != theirs.cudnn_version || own.cuda_version != theirs.cuda_version) {
      cause.evidence +=
          fmt::format(" The versions differ: CUDA {} and cuDNN {}, against {} and {}.", own.cuda_version,
                      own.cudnn_version, theirs.cuda_version, theirs.cudnn_version);
    }
    causes_.push_back(std::move(cause));
  }

  const Measured& slow_;
  const Measured& fast_;
  std::string fast_name_;
  bool ran_;
  bool named_;
  // A kernel that only the faster side ran, and one that only the slower side ran. Either may be null.
  const KernelTime* wanted_;
  const KernelTime* instead_;
  std::vector<Cause> causes_;
};

// Empty unless the kernels took less than half of the wall time that the program lost.
std::vector<Cause> causes_on_host(const GpuRun& own, const GpuRun& theirs, const std::string& their_name) {
  const auto lost_in = [&](size_t index) {
    return own.cases.at(index).median_us.value_or(0) - theirs.cases.at(index).median_us.value_or(0);
  };
  if (!is_timed(own.cases.at(0)) || !is_timed(theirs.cases.at(0)) || 2 * lost_in(0) > lost_in(1)) return {};
  const auto start_of = [](const GpuRun& run) {
    const std::vector<double>& times = run.program.value().first_kernel_us;
    return times.empty() ? "a time that is not known" : format_microseconds(median(times));
  };
  return {{.kind = "host-time",
           .evidence = fmt::format("The time went to the CPU, and not to kernels. The first kernel started "
                                   "after {}, against {} in {}.",
                                   start_of(own), start_of(theirs), their_name)}};
}

}  // namespace

std::vector<Cause> causes_against(const Measured& own, const Measured& reference,
                                  const std::string& reference_name) {
  const GpuRun& run = *own.in.run;
  const GpuRun& other = *reference.in.run;
  if (run.program && other.program && own.result.name == wall_time_case) {
    const auto causes = causes_on_host(run, other, reference_name);
    return !causes.empty()
               ? causes
               : causes_against({own.in, run.cases.at(0)}, {reference.in, other.cases.at(0)}, reference_name);
  }
  const CallChange call = run.program && other.program && own.result.name == gpu_time_case
                              ? telling_call(run, other)
                              : CallChange();
  if (call.own != nullptr) {
    auto causes =
        causes_against({own.in, call.own->replay}, {reference.in, call.theirs->replay}, reference_name);
    for (Cause& cause : causes)
      cause.evidence = fmt::format("The call is {}. {}", call.own->replay.name, cause.evidence);
    if (!causes.empty()) return causes;
  }
  Diagnosis diagnosis(own, reference, reference_name);
  diagnosis.check_sub_libraries();
  diagnosis.check_workspace();
  diagnosis.check_binary();
  if (own.result.status == CaseStatus::ok) {
    diagnosis.check_tensor_cores();
    diagnosis.check_transposes();
  }
  return diagnosis.conclude();
}

std::vector<Cause> causes_within_cell(const Measured& slow, const Measured& other) {
  Diagnosis diagnosis(slow, other, other.result.name);
  diagnosis.check_workspace();
  diagnosis.check_choice();
  diagnosis.check_tensor_cores();
  diagnosis.check_transposes();
  return diagnosis.conclude();
}

std::string remedy_text(const Cause& cause) {
  if (!cause.remedy_bytes || cause.remedy.empty()) return cause.remedy;
  return fmt::format("{} That costs {}.", cause.remedy, format_byte_change(*cause.remedy_bytes));
}

}  // namespace matrix::check
