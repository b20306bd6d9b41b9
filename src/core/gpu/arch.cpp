#include "core/gpu/arch.hpp"

#include <cctype>
#include <charconv>
#include <map>
#include <set>

#include <fmt/ranges.h>
#include <re2/re2.h>

#include "core/formats/yaml.hpp"
#include "core/system/assets.hpp"
#include "core/text/spellings.hpp"

namespace matrix::inline core {
namespace {

// Without the words that differ between the boards of one chip.
std::string model_key(std::string_view name) {
  static const RE2 board(
      R"(\b(jetson|drive|grid|[ah]gx|nx|gpu|laptop|mobile|generation|edition|workstation|server|blackwell|)"
      R"(with|max q|design|ti|super|d|sff|sxm\d*|pci ?e|nvl\d*|hbm\d*e?|3e|dgxs|fhhl|ls|pg\d+( \d+)?|mig|)"
      R"(nvgpu|developer kit|\d{1,3} ?gi?b|\d{1,2}[gqc])\b|nvidia|geforce|tesla)");
  static const RE2 edition(R"((\d{3})(ti|super|tisuper|d)$)");
  std::string key = lower(name);
  std::ranges::replace_if(key, [](unsigned char c) { return std::isalnum(c) == 0; }, ' ');
  RE2::GlobalReplace(&key, board, "");
  std::erase(key, ' ');
  RE2::Replace(&key, edition, R"(\1)");
  return key;
}

bool is_tegra(Arch arch) {
  return std::ranges::count(std::array{32, 53, 62, 72, 87, 88, 101, 110}, arch.sm) > 0;
}

// CUDA 13 renamed Thor from sm_101 to sm_110.
int newer_number(Arch arch) {
  return arch.sm == 101 ? 110 : arch.sm;
}

struct GpuModel {
  std::string name;
  Arch arch;
  bool arm_only = false;
};

const YamlNode& gpu_table() {
  static const YamlNode table = read_yaml(asset("data/gpus.yaml"));
  return table;
}

const std::vector<GpuModel>& gpu_models() {
  static const std::vector<GpuModel> models = [] {
    std::vector<GpuModel> all;
    const YamlNode table = gpu_table().at("models");
    const std::vector<std::string> arm_only = gpu_table().at("arm_only").texts();
    for (const auto& [key, names] : table.fields()) {
      const Arch arch = parse_arch_number(key.text()).value();
      for (const auto& name : names.texts())
        all.push_back({name, arch, is_tegra(arch) || std::ranges::count(arm_only, name) > 0});
    }
    return all;
  }();
  return models;
}

// Made only when a name is typed, since that takes milliseconds.
const std::vector<std::pair<std::string, GpuModel>>& keyed_models() {
  static const auto keyed = [] {
    std::vector<std::pair<std::string, GpuModel>> all;
    for (const GpuModel& model : gpu_models()) all.emplace_back(model_key(model.name), model);
    return all;
  }();
  return keyed;
}

const GpuModel* find_model(std::string_view text) {
  const std::string key = model_key(text);
  for (const auto& [known, model] : keyed_models()) {
    // "RTX 6000" may be a Quadro, an Ada or a PRO.
    const bool quadro = !key.starts_with("rtx") && known == "quadro" + key;
    if (known == key || known == "rtx" + key || known == "gtx" + key || quadro) return &model;
  }
  // nvidia-smi's name for a data-centre GPU starts with its model, and what follows tells only the board.
  static const RE2 with_board(R"((?i)\s*(?:nvidia|tesla) +([a-z]{1,2}\d{2,3}[a-z]?)[ -].*)");
  std::string model;
  return RE2::FullMatch(text, with_board, &model) ? find_model(model) : nullptr;
}

// By architecture.
std::map<int, std::set<std::string>>& preferred_names() {
  static std::map<int, std::set<std::string>> names;
  return names;
}

std::string without_code_form(std::string_view text) {
  text = trim(text);
  for (const std::string_view ending : {"+ptx", "-real", "-virtual"}) {
    if (lower(text).ends_with(ending)) text.remove_suffix(ending.size());
  }
  return std::string(text);
}

std::optional<Arch> find_arch(std::string_view text) {
  const std::string word = lower(without_code_form(text));
  if (const auto arch = parse_arch_number(word)) return arch;
  const GpuModel* const model = find_model(word);
  return model != nullptr ? std::optional(model->arch) : std::nullopt;
}

// "Ampere+PTX" gives sm_80 and sm_86+PTX.
std::vector<std::string> chips_of_generation(std::string_view text) {
  const std::string word = lower(trim(text));
  const size_t end = word.ends_with("+ptx") ? word.rfind('+') : word.size();
  const auto found = gpu_table().at("generations").find(word.substr(0, end));
  std::vector<std::string> chips = found ? found->texts() : std::vector<std::string>();
  if (found && end < word.size()) chips.back() += "+PTX";
  return chips;
}

// The nearest spelling of a model is mostly another generation, so only a number that one architecture has to
// itself gives a hint.
std::string model_hint(std::string_view text) {
  const auto number_in = [](std::string key) {
    std::erase_if(key, [](unsigned char c) { return std::isdigit(c) == 0; });
    return key;
  };
  const std::string number = number_in(model_key(text));
  std::vector<GpuModel> alike;
  for (const auto& [key, model] : keyed_models()) {
    if (number_in(key) == number) alike.push_back(model);
  }
  if (number.size() == 4 && alike.size() == 1) return fmt::format("did you mean '{}'?", alike[0].name);
  return "`nvidia-smi --query-gpu=compute_cap --format=csv` gives a GPU's architecture";
}

CodeTarget parse_target(const std::string& typed) {
  const std::string word = lower(typed);
  if (word == "native") throw InputError("'native' would differ between machines; name the architectures");
  if (word.ends_with("-real")) return {parse_arch(word.substr(0, word.rfind('-'))), true, false};
  if (word.ends_with("-virtual")) return {parse_arch(word.substr(0, word.rfind('-'))), false, true};
  if (word.starts_with("compute_")) return {parse_arch(word), false, true};
  return {parse_arch(word)};
}

}  // namespace

std::string Arch::name() const {
  if (*this == future_gpus) return "future";
  return "sm_" + std::to_string(sm) + (suffix != 0 ? std::string(1, suffix) : "");
}

std::optional<Arch> parse_arch_number(std::string_view text) {
  static const RE2 form(R"((?:(?:sm|compute)[-_ ]?)?([1-9]\d?)\.?(\d)([af]?))");
  int major = 0;
  int minor = 0;
  std::string suffix;
  if (!RE2::FullMatch(lower(trim(text)), form, &major, &minor, &suffix)) return std::nullopt;
  const Arch arch{10 * major + minor, suffix[0]};
  constexpr int oldest_sm = 20;
  return arch.sm >= oldest_sm ? std::optional(arch) : std::nullopt;
}

Arch parse_arch(std::string_view text) {
  if (const auto arch = find_arch(text)) return *arch;
  throw InputError("'{}' is neither an architecture such as sm_86 nor a known GPU; {}", text,
                   model_hint(text));
}

bool asks_for_ptx(std::string_view text) {
  const std::string word = lower(trim(text));
  return word.ends_with("+ptx") || word.ends_with("-virtual") || word.starts_with("compute");
}

std::vector<std::string> split_gpu_list(std::string_view text) {
  std::vector<std::string> names;
  for (const auto& piece : split(replace_all(replace_all(text, ";", ","), "\n", ","), ',')) {
    const std::vector<std::string> words = split(replace_all(trim(piece), "\t", " "), ' ');
    const auto known = [](const std::string& word) {
      return find_arch(word) || !chips_of_generation(word).empty();
    };
    if (!known(piece) && std::ranges::all_of(words, known)) {
      names.insert(names.end(), words.begin(), words.end());
    } else if (!words.empty()) {
      names.emplace_back(trim(piece));
    }
  }
  std::vector<std::string> expanded;
  for (const std::string& name : names) {
    const std::vector<std::string> chips = chips_of_generation(name);
    chips.empty() ? expanded.push_back(name)
                  : void(expanded.insert(expanded.end(), chips.begin(), chips.end()));
  }
  return expanded;
}

std::vector<Arch> parse_archs(const std::vector<std::string>& names) {
  std::vector<Arch> archs;
  for (const auto& list : names) {
    for (const auto& name : split_gpu_list(list)) archs.push_back(parse_arch(name));
  }
  return archs;
}

std::map<std::string, std::vector<std::string>> known_gpus() {
  std::map<std::string, std::vector<std::string>> names;
  for (const GpuModel& model : gpu_models()) names[model.arch.name()].push_back(model.name);
  return names;
}

std::vector<std::string> arm_only_models(Arch gpu) {
  const auto typed = preferred_names().find(gpu.sm);
  std::vector<std::string> names;
  for (const GpuModel& model : gpu_models()) {
    if (model.arm_only && typed != preferred_names().end() && typed->second.contains(model.name))
      names.push_back(model.name);
  }
  if (names.empty() && !fits_processor(gpu, "x86-64")) names.push_back(gpu_name(gpu));
  return names;
}

bool fits_processor(Arch gpu, const std::string& machine) {
  const auto is_of_it = [&](const GpuModel& model) { return model.arch.sm == gpu.sm; };
  return machine != "x86-64" ||
         (!is_tegra(gpu) && (std::ranges::none_of(gpu_models(), is_of_it) ||
                             std::ranges::any_of(gpu_models(), [&](const GpuModel& model) {
                               return is_of_it(model) && !model.arm_only;
                             })));
}

std::vector<Arch> possible_gpus(const std::string& machine) {
  std::set<Arch> gpus = {future_gpus};
  for (const GpuModel& model : gpu_models()) gpus.insert(model.arch);
  std::erase_if(gpus, [&](Arch gpu) { return !fits_processor(gpu, machine); });
  return {gpus.begin(), gpus.end()};
}

std::string gpu_name(Arch arch) {
  if (arch == future_gpus) return "future GPUs";
  if (const auto typed = preferred_names().find(arch.sm); typed != preferred_names().end()) {
    std::vector<std::string> names;
    for (const std::string& model : typed->second) names.push_back(as_typed(model));
    return joined(names, "/");
  }
  const auto first = std::ranges::find(gpu_models(), Arch{newer_number(arch)}, &GpuModel::arch);
  return first != gpu_models().end() ? first->name : arch.name();
}

std::string gpu_label(Arch arch) {
  std::string name = gpu_name(arch);
  if (name == arch.name() || arch == future_gpus) return name;
  const std::string typed = as_typed(arch.name());
  return fmt::format("{} ({})", name, parse_arch_number(typed) ? typed : arch.name());
}

std::string gpu_label(const std::string& architecture) {
  const auto arch = architecture_named(architecture);
  return arch ? gpu_label(*arch) : architecture;
}

std::vector<std::string> gpu_labels(std::vector<std::string> architectures) {
  for (auto& each : architectures) each = gpu_label(each);
  return architectures;
}

void prefer_gpu_name(std::string_view typed) {
  const std::string word = without_code_form(typed);
  if (const GpuModel* const model = find_model(word)) {
    preferred_names()[model->arch.sm].insert(model->name);
    remember_spelling(model->name, word);
  }
  // "compute_90" would ask for PTX in a suggested command.
  if (const auto arch = find_arch(word); arch && !asks_for_ptx(word)) remember_spelling(arch->name(), word);
}

bool runs_only_on_new_drivers(Arch cubin, Arch gpu) {
  return gpu.sm == 87 && (cubin == Arch{80} || cubin == Arch{86});
}

bool cubin_runs_on(Arch cubin, Arch gpu) {
  // NVIDIA supports no other binary compatibility between a Tegra chip and any other, in either direction.
  if (cubin.suffix == 'a' || is_tegra(cubin) || is_tegra(gpu))
    return newer_number(cubin) == newer_number(gpu) || runs_only_on_new_drivers(cubin, gpu);
  return cubin.major() == gpu.major() && cubin.sm <= gpu.sm;
}

bool ptx_runs_on(Arch ptx, Arch gpu) {
  return ptx.suffix == 0 ? ptx.sm <= newer_number(gpu) : cubin_runs_on(ptx, gpu);
}

std::optional<Arch> architecture_named(std::string_view name) {
  if (name == future_gpus.name()) return future_gpus;
  if (!name.starts_with("sm_")) return std::nullopt;
  Arch arch;
  const char* const last = name.data() + name.size();
  const auto [end, error] = std::from_chars(name.data() + 3, last, arch.sm);
  if (error != std::errc() || last - end > 1) return std::nullopt;
  if (end != last) arch.suffix = *end;
  return arch;
}

std::vector<std::string> by_architecture(std::vector<std::string> names) {
  std::erase_if(names, [](const std::string& name) { return !architecture_named(name); });
  std::ranges::sort(names, {}, architecture_named);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

bool is_whole_set(const std::string& architectures) {
  return same_word(architectures, "all") || same_word(architectures, "all-major");
}

std::vector<CodeTarget> code_targets(const std::string& architectures) {
  if (is_whole_set(architectures)) return {};
  std::vector<CodeTarget> targets;
  // "+PTX" marks PyTorch's spelling, in which the other entries have none.
  const bool as_pytorch = contains(lower(architectures), "+ptx");
  for (const auto& word : split_gpu_list(architectures)) {
    CodeTarget& target = targets.emplace_back(parse_target(word));
    if (as_pytorch && target.cubin) target.ptx = lower(word).ends_with("+ptx");
  }
  return targets;
}

std::vector<Arch> architectures_named(const std::vector<std::string>& names) {
  std::set<Arch> archs;
  for (const auto& name : by_architecture(names)) archs.insert({architecture_named(name)->sm});
  return {archs.begin(), archs.end()};
}

}  // namespace matrix::inline core
