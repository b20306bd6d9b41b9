// A kernel's name is all there is to go by, and it comes in three forms:
//
//   volta_h884cudnn_256x128_ldg8_dgrad_exp_small_nhwc_tt_v1    the words say everything
//   cudnn::cnn::wgrad_alg1_engine<__half, float, …>(…)         the words, and a type among the arguments
//   xmma::gemm::kernel<…dgrad::Kernel_traits<Volta_hmma_…>>    a wrapper, whose arguments hold the words
//
// The arguments of any other function name all kinds of things that it does not do, so their words are
// ignored. Names are read as they are mangled: demangling tens of thousands would take longer than finding
// them.
#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "core/binary/device/kernel_name.hpp"
#include "core/text/strings.hpp"

namespace matrix::binary {
namespace {

enum Aspect : uint8_t { operation, direction, type, units, aspect_count };

struct Sign {
  Aspect aspect;
  std::string_view label;
  // Each may stand anywhere in the lower-case name. A dot stands for the end of an identifier.
  std::string_view words;
};

// Within an aspect the first sign that is found wins, so the narrowest type stands for a mixed kernel.
constexpr auto signs = std::to_array<Sign>({
    {operation, "layout", "nchwto nhwcto addpadding tensortransform"},
    {operation, "convolution",
     "fprop dgrad wgrad convol conv1d conv2d conv3d convnd conv_ _conv. winograd scudnn hcudnn icudnn "
     "884cudnn "
     "1688cudnn 816cudnn first_layer im2col col2im"},
    {operation, "attention", "attention attn fmha flash_ sdpa"},
    {operation, "rnn", "rnn lstm gru_"},
    {operation, "triangular", "trmm trsm trmv trsv tbmv tbsv tpmv tpsv triangular"},
    {operation, "symmetric", "syrk syr2k herk her2k symm hemm symv hemv hbmv"},
    {operation, "gemv", "gemv gbmv"},
    {operation, "gemm", "gemm matmul nvjet splitkreduce"},
    {operation, "factorisation", "getrf getri geqr potrf"},
    {operation, "normalisation", "batchnorm batch_norm layernorm layer_norm rmsnorm groupnorm bn_ lrn_"},
    {operation, "pooling", "pool"},
    {operation, "softmax", "softmax"},
    {operation, "dropout", "dropout"},
    {operation, "ctc loss", "ctc"},
    {operation, "fft", "fft"},
    {operation, "layout", "transpose converttensor"},
    {operation, "sort", "sort topk"},
    {operation, "reduction", "reduc nrm2 asum iamax iamin dot_kernel"},
    {operation, "elementwise",
     "elementwise pointwise activation op_generic_tensor op_tensor add_tensor settensor scaletensor axpy "
     "scal_kernel geam"},
    {direction, "wgrad", "wgrad"},
    {direction, "dgrad", "dgrad"},
    {direction, "backward", "_bw bwd backward bprop _bp"},
    {direction, "forward", "fprop convolve _fw fwd forward _fp. _fp_"},
    {type, "complex", "complex float2. double2. cf16 cbf16 cf32 cf64 cp32 cp64 cgemm zgemm z884 c1688"},
    {type, "fp4", "e2m1 xf4 fp4"},
    {type, "fp8", "e4m3 e5m2 xf8 fp8"},
    {type, "int8", "int8 _i8 _s8_ _u8_ imma_ igemm icudnn"},
    {type, "bf16", "bf16 bfloat16"},
    {type, "tf32", "tf32 tfloat32"},
    {type, "fp16", "f16 fp16 half hgemm hcudnn h884 h1688 h16816 h161616 hmma hgmma"},
    {type, "fp64", "f64 fp64 dgemm d884 dmma"},
    {type, "fp32", "f32 fp32 sgemm scudnn"},
    {units, "", "_ffma _simt_"},
    {units, "tensor cores",
     "tensorop hmma imma_ _dmma gmma wmma s884 h884 d884 z884 s1688 h1688 c1688 s16816 h16816 i8816 i16832 "
     "tensor16x tensor8x warpgroupsize"},
});

// For each aspect, the place in `signs` of the first that was found.
using Found = std::array<size_t, aspect_count>;
constexpr size_t not_found = signs.size();

// Looks for all the words in one pass, by their first two characters.
class SignFinder {
 public:
  SignFinder() {
    for (size_t sign = 0; sign < signs.size(); ++sign) {
      for (auto& word : split(signs[sign].words, ' '))
        words_[bucket_of(word)].push_back({std::move(word), sign});
    }
  }

  Found find_in(std::string_view text) const {
    Found found;
    found.fill(not_found);
    for (; text.size() >= 2; text.remove_prefix(1)) {
      for (const auto& [word, sign] : words_[bucket_of(text)]) {
        if (text.size() < word.size() || text[2] != word[2] || !text.starts_with(word)) continue;
        found[signs[sign].aspect] = std::min(found[signs[sign].aspect], sign);
      }
    }
    return found;
  }

 private:
  struct Word {
    std::string text;
    size_t sign;
  };

  static size_t bucket_of(std::string_view text) { return (text[0] & 0x1FU) << 5 | (text[1] & 0x1FU); }

  std::array<std::vector<Word>, 1024> words_;
};

Found signs_in(std::string words) {
  static const SignFinder finder;
  for (char& c : words) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return finder.find_in(words);
}

// Takes an identifier, or else one character of the grammar, from the front of a mangled name.
std::string_view take_token(std::string_view& rest) {
  size_t digits = 0;
  size_t length = 0;
  for (; digits < rest.size() && is_digit(rest[digits]) && length < rest.size(); ++digits) {
    length = length * 10 + static_cast<size_t>(rest[digits] - '0');
  }
  rest.remove_prefix(digits);
  // A number is a length, unless it ends a literal, as in "L6Mode_t2E". "Li64E" and "S3_" go whole.
  const bool value = rest.starts_with('E') && (rest.size() < 2 || rest[1] < 'a' || rest[1] > 'z');
  const std::string_view token = rest.substr(0, digits == 0 || value ? 1 : length);
  rest.remove_prefix(token.size());
  if (token == "L" && !rest.empty() && rest[0] >= 'a')
    rest.remove_prefix(std::min(rest.find('E'), rest.size()));
  if (token == "S" || token == "T") {
    const size_t end = rest.find_first_not_of("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    if (end != std::string_view::npos) rest.remove_prefix(end + 1);
  }
  return token;
}

// Takes the function's name, with its namespaces, from the front of a mangled name.
std::string take_function(std::string_view& rest) {
  const bool nested = rest.starts_with('N');
  std::string words;
  while (!rest.empty() && (is_digit(rest[0]) || rest[0] == 'N' || rest[0] == 'L')) {
    const std::string_view token = take_token(rest);
    if (token.size() < 2) continue;
    words.append(token).push_back('.');
    if (!nested) break;
  }
  return words;
}

std::string identifiers_in(std::string_view rest) {
  std::string words;
  while (!rest.empty()) {
    if (const std::string_view token = take_token(rest); token.size() > 1) words.append(token).push_back('.');
  }
  return words;
}

// Integers are passed over: they are indices and sizes.
std::string_view first_type_in(std::string_view rest) {
  while (!rest.empty()) {
    const std::string_view token = take_token(rest);
    if (token == "f") return "fp32";
    if (token == "d") return "fp64";
    if (token == "a") return "int8";
    if (token.size() < 2) continue;
    if (const size_t sign = signs_in(std::string(token) + '.')[type]; sign != not_found)
      return signs[sign].label;
  }
  return "";
}

std::string_view label_of(size_t sign) {
  return sign == not_found ? "" : signs[sign].label;
}

struct NameReading {
  // The namespaces and the function, each with a dot after it.
  std::string function;
  std::string_view arguments;
  bool wrapper = false;
  Found found{};
};

NameReading read_name(std::string_view name) {
  const bool mangled = name.starts_with("_Z");
  std::string_view arguments = mangled ? name.substr(2) : "";
  std::string function = mangled ? take_function(arguments) : std::string(name) + '.';
  const bool wrapper = mangled && (contains(function, "xmma") || contains(function, "cutlass"));
  const Found found = signs_in(wrapper ? function + identifiers_in(arguments) : function);
  return {std::move(function), arguments, wrapper, found};
}

}  // namespace

bool uses_tensor_cores(std::string_view name) {
  return !label_of(read_name(name).found[units]).empty();
}

std::string kernel_operation(std::string_view name) {
  const NameReading reading = read_name(name);
  if (reading.found[operation] != not_found) return std::string(label_of(reading.found[operation]));
  if (reading.function.empty()) return std::string(name);
  const std::string function = reading.function.substr(0, reading.function.size() - 1);
  return function.substr(function.rfind('.') + 1);
}

std::string kernel_family(std::string_view name) {
  const auto [function, arguments, wrapper, found] = read_name(name);
  if (found[operation] == not_found && found[units] == not_found) return "other";

  std::string_view data_type = label_of(found[type]);
  if (!wrapper && (data_type.empty() || arguments.starts_with('I'))) {
    if (const std::string_view argument = first_type_in(arguments); !argument.empty()) data_type = argument;
  }
  std::string family(found[operation] == not_found ? "other" : label_of(found[operation]));
  std::string_view pass = label_of(found[direction]);
  if (family == "convolution" && pass == "forward") pass = "fprop";
  for (const std::string_view part : {pass, data_type, label_of(found[units])}) {
    if (!part.empty()) family.append(" ").append(part);
  }
  return family;
}

}  // namespace matrix::binary
