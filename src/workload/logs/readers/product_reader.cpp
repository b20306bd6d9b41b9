// Matrix products, from cuBLASLt's log of one line a call:
//
//   [Trace][cublasLtMatmul] A=0X7F Adesc=[type=R_16BF rows=768 cols=768 ld=768] … computeDesc=[…] … beta=0
//
// and from cuBLAS's, of one line an argument:
//
//   i!  transa: type=cublasOperation_t; val=CUBLAS_OP_T(1)
#include <algorithm>

#include "core/system/error.hpp"
#include "core/text/enum_names.hpp"
#include "core/text/strings.hpp"
#include "workload/logs/execution.hpp"
#include "workload/logs/readers/scan.hpp"
#include "workload/tracer/call_protocol.hpp"

namespace matrix::logs {
namespace {

// Named values. Those that nobody took are what the replay leaves out.
class Arguments {
 public:
  Arguments() { values_.reserve(16); }

  void add(std::string_view name, std::string_view value) {
    if (has(name)) throw InputError("mixed with another record: {} is there twice", name);
    if (values_.size() == most_arguments)
      throw InputError("damaged: it has over {} arguments", most_arguments);
    values_.emplace_back(name, value);
  }

  bool has(std::string_view name) const { return place_of(name) != values_.end(); }

  std::string_view take(std::string_view name, std::optional<std::string_view> usual = {}) {
    const auto found = place_of(name);
    if (found == values_.end() && !usual) throw InputError("cut off or damaged: {} is missing", name);
    if (found == values_.end()) return *usual;
    const std::string_view value = found->second;
    values_.erase(found);
    return value;
  }

  int64_t number(std::string_view name, std::optional<std::string_view> usual = {}) {
    return integer_of({.name = name, .value = take(name, usual)});
  }

  void report_rest(Execution& execution) const {
    for (const auto& [name, value] : values_) {
      execution.caveats.push_back(fmt::format("a product is replayed without its {}", name));
    }
  }

 private:
  static constexpr size_t most_arguments = 100;
  // So few that a list is faster than a map.
  using Values = std::vector<std::pair<std::string_view, std::string_view>>;

  Values::const_iterator place_of(std::string_view name) const {
    return std::ranges::find_if(values_, [&](const auto& entry) {
      return entry.first.size() == name.size() && (name.empty() || entry.first[0] == name[0]) &&
             entry.first == name;
    });
  }

  Values values_;
};

// Each NAME=VALUE of the text. A value in brackets is given whole, without them.
Arguments assignments_in(std::string_view text) {
  Arguments arguments;
  for (size_t at = text.find('='); at != scan::nowhere; at = text.find('=')) {
    std::string_view before = text.substr(0, at);
    const std::string_view name = scan::take_last(before, scan::is_word);
    text.remove_prefix(at + 1);
    if (text.starts_with('[')) {
      const size_t close = text.find(']');
      if (close == scan::nowhere) break;
      arguments.add(name, text.substr(1, close - 1));
      text.remove_prefix(close);
    } else {
      arguments.add(name, scan::take_first(text, [](char letter) { return !scan::is_space(letter); }));
    }
    // Whatever follows the last argument is the program's own.
    if (name == "beta") break;
  }
  return arguments;
}

DataType element_type(std::string_view name) {
  if (name.starts_with("CUDA_")) name.remove_prefix(5);
  if (name == "R_32F") return DataType::fp32;
  if (name == "R_16F") return DataType::fp16;
  if (name == "R_16BF") return DataType::bf16;
  if (name == "R_64F") return DataType::fp64;
  if (name.starts_with("R_8F_E")) return DataType::fp8;
  throw InputError("suites have no product of the type {}", name);
}

void read_types(Execution& execution, std::string_view a, std::string_view b, std::string_view result,
                std::string_view compute) {
  Case& work = execution.work;
  work.dtype = element_type(a);
  if (element_type(b) != work.dtype) throw InputError("suites have no product whose factors differ in type");
  if (a.ends_with("E5M2") || b.ends_with("E5M2"))
    execution.caveats.emplace_back("a product of E5M2 is replayed in E4M3");
  if (const DataType usual = work.dtype == DataType::fp8 ? DataType::bf16 : work.dtype;
      element_type(result) != usual) {
    execution.caveats.push_back(fmt::format("a product's result is replayed in {}, not {}", name_of(usual),
                                            name_of(element_type(result))));
  }
  set_compute_type(work, contains(compute, "64F")   ? DataType::fp64
                         : contains(compute, "32F") ? DataType::fp32
                                                    : DataType::fp16);
  if (work.dtype == DataType::fp32 && compute.ends_with("_TF32")) {
    work.dtype = DataType::tf32;
  } else if (work.dtype == DataType::fp32 && compute.ends_with("FAST_16F")) {
    work.math = Math::allow_conversion;
  } else if (compute.ends_with("PEDANTIC")) {
    work.math = Math::fma;
  } else if (!compute.ends_with("_16F") && !compute.ends_with("_32F") && !compute.ends_with("_64F")) {
    execution.caveats.push_back(fmt::format("a product is replayed without {}", compute));
  }
}

// Of A, B and the result, in elements.
struct Spacing {
  std::array<int64_t, 3> columns{}, matrices{};
};

void finish_product(Execution& execution, const Spacing& spacing) {
  const Gemm& gemm = execution.work.gemm;
  require_tensor({gemm.batch_count, gemm.m, gemm.n});
  require_tensor({gemm.batch_count, gemm.k, std::max(gemm.m, gemm.n)});
  const Spacing packed{{gemm.transpose_a ? gemm.k : gemm.m, gemm.transpose_b ? gemm.n : gemm.k, gemm.m},
                       {gemm.m * gemm.k, gemm.k * gemm.n, gemm.m * gemm.n}};
  if (spacing.columns != packed.columns || (gemm.batch_count > 1 && spacing.matrices != packed.matrices)) {
    execution.caveats.emplace_back("a product's matrices have gaps or are shared; they are replayed packed");
  }
}

// "EPILOGUE_GELU_AUX_BIAS".
void read_lt_epilogue(Execution& execution, std::string_view name) {
  Epilogue& epilogue = execution.work.epilogue;
  for (const std::string& part : split(name, '_')) {
    if (part == "BIAS") {
      epilogue.bias = true;
    } else if (part == "RELU" || part == "GELU") {
      epilogue.activation = part == "RELU" ? Activation::relu : Activation::gelu;
    } else if (part != "EPILOGUE" && part != "DEFAULT") {
      execution.caveats.push_back(fmt::format("a product is replayed without the {} of its epilogue", part));
    }
  }
}

Arguments cublas_arguments(std::string_view text) {
  constexpr std::string_view mark = ": type=";
  Arguments arguments;
  for (size_t at = text.find(mark); at != scan::nowhere; at = text.find(mark)) {
    std::string_view before = text.substr(0, at);
    const size_t value = text.find("val=", at);
    if (value == scan::nowhere) break;
    text.remove_prefix(value + 4);
    const std::string_view name = scan::take_last(before, scan::is_word);
    arguments.add(name, scan::take_first(text, scan::is_word));
  }
  return arguments;
}

}  // namespace

bool is_cudnns_own_product(std::string_view text) {
  scan::take_first(text, scan::is_word);
  return text.starts_with(tracer::nested_product_mark);
}

std::optional<Execution> read_lt_product(std::string_view text) {
  // The thread's id comes first.
  scan::take_first(text, scan::is_word);
  if (!scan::drop_first(text, tracer::product_mark) && !scan::drop_first(text, tracer::nested_product_mark))
    return std::nullopt;
  const std::string_view function = scan::take_first(text, scan::is_word);
  if (!function.ends_with("Matmul")) return std::nullopt;
  Arguments call = assignments_in(text);
  std::array matrices{assignments_in(call.take("Adesc")), assignments_in(call.take("Bdesc")),
                      assignments_in(call.take("Ddesc"))};
  auto& [a, b, d] = matrices;
  Arguments settings = assignments_in(call.take("computeDesc"));

  Execution execution{.work = {.op = Op::gemm}};
  Gemm& gemm = execution.work.gemm;
  gemm = {.m = d.number("rows"),
          .n = d.number("cols"),
          .transpose_a = settings.take("transa", "OP_N") != "OP_N",
          .transpose_b = settings.take("transb", "OP_N") != "OP_N",
          .batch_count = d.number("batchCount", "1")};
  gemm.k = a.number(gemm.transpose_a ? "rows" : "cols");
  if (a.number(gemm.transpose_a ? "cols" : "rows") != gemm.m ||
      b.number(gemm.transpose_b ? "cols" : "rows") != gemm.k ||
      b.number(gemm.transpose_b ? "rows" : "cols") != gemm.n) {
    throw InputError("the matrices do not fit together");
  }
  const std::string_view a_type = a.take("type");
  read_types(execution, a_type, b.take("type"), d.take("type"), settings.take("computeType"));
  read_lt_epilogue(execution, settings.take("epilogue", ""));
  // The log says only whether it is 0.
  const std::string_view beta = call.take("beta");
  if (beta.empty()) throw InputError("cut off or damaged: beta is missing");
  execution.work.epilogue.beta = beta == "0" ? 0 : 1;
  // cuBLAS passes its calls on under other names, such as cublasLtHSHMatmul.
  if (function == "cublasLtMatmul" || execution.work.epilogue.fused() ||
      execution.work.dtype == DataType::fp8) {
    gemm.library = GemmLibrary::cublaslt;
    execution.workspace = std::max<int64_t>(call.number("workSpaceSizeInBytes"), 0);
  } else {
    settings.take("smCountTarget", "");
  }
  Spacing spacing;
  for (size_t i = 0; i < matrices.size(); ++i) {
    spacing.columns.at(i) = matrices.at(i).number("ld");
    spacing.matrices.at(i) = matrices.at(i).number("stridedBatchOffset", "0");
    matrices.at(i).take("batchCount", "");
  }
  finish_product(execution, spacing);
  // One number that scales a whole matrix changes no work.
  for (const char* name : {"scaleType", "pointerMode", "biasPointer", "aScalePointer", "bScalePointer"})
    settings.take(name, "");
  d.report_rest(execution);
  if (a.has("order") || b.has("order"))
    execution.caveats.emplace_back("a product's factors are replayed column by column");
  settings.report_rest(execution);
  return execution;
}

// "LtMatmul with transpose_mat1 1 transpose_mat2 0 m 384 n 24 k 160 mat1_ld 160 … abcType 2 computeType 68".
std::optional<Execution> read_torch_product(std::string_view text) {
  constexpr std::string_view start = "LtMatmul with ";
  if (!text.starts_with(start)) return std::nullopt;
  text.remove_prefix(start.size());
  Arguments call;
  for (std::string_view name; name != "scaleType";) {
    scan::take_first(text, scan::is_space);
    name = scan::take_first(text, scan::is_word);
    scan::take_first(text, scan::is_space);
    if (name.empty()) throw InputError("cut off or damaged: scaleType is missing");
    call.add(name, scan::take_first(text, scan::is_word));
  }
  const auto named = [](std::string_view key, int64_t number,
                        const std::map<int64_t, std::string_view>& names) {
    if (!names.contains(number)) throw InputError("suites have no product with {} {}", key, number);
    return names.at(number);
  };
  // As cudaDataType_t and cublasComputeType_t number them.
  const auto type = [&](std::string_view key) {
    return named(key, call.number(key), {{0, "R_32F"}, {1, "R_64F"}, {2, "R_16F"}, {14, "R_16BF"}});
  };
  const std::string_view factors = type(call.has("abType") ? "abType" : "abcType");
  const auto transposes = [&](std::string_view key) { return !contains("0nN", call.take(key)); };
  Execution execution{.work = {.op = Op::gemm}, .evidence = Evidence::failed};
  execution.work.gemm = {call.number("m"),
                         call.number("n"),
                         call.number("k"),
                         transposes("transpose_mat1"),
                         transposes("transpose_mat2"),
                         1,
                         GemmLibrary::cublaslt};
  read_types(
      execution, factors, factors, call.has("cType") ? type("cType") : factors,
      named("computeType", call.number("computeType"),
            {{64, "COMPUTE_16F"}, {68, "COMPUTE_32F"}, {70, "COMPUTE_64F"}, {77, "COMPUTE_32F_FAST_TF32"}}));
  const auto spacing = [&](std::string_view old_name, std::string_view name) {
    return call.number(call.has(name) ? name : old_name);
  };
  finish_product(execution,
                 {{spacing("mat1_ld", "lda"), spacing("mat2_ld", "ldb"), spacing("result_ld", "ldc")}});
  execution.caveats.emplace_back("PyTorch's error does not show a product's bias, activation or batch");
  return execution;
}

Execution read_cublas_product(std::string_view function, std::string_view text) {
  const size_t end = text.find("Time:");
  if (end == scan::nowhere) throw InputError("cut off or damaged: the call has no end");
  Arguments call = cublas_arguments(text.substr(0, end));
  Execution execution{.work = {.op = Op::gemm}};
  execution.work.gemm = {call.number("m"),
                         call.number("n"),
                         call.number("k"),
                         call.take("transa") != "CUBLAS_OP_N",
                         call.take("transb") != "CUBLAS_OP_N",
                         call.number("batchCount", "1")};
  // The older calls have the type in their names.
  const char letter = function.front();
  const std::string_view named = letter == 'S'   ? "R_32F"
                                 : letter == 'D' ? "R_64F"
                                 : letter == 'H' ? "R_16F"
                                                 : "complex";
  const std::string_view a = call.take("Atype", named);
  std::string_view compute = call.take("computeType", named);
  std::string_view mode = text.substr(std::min(text.find("MathMode=", end), text.size()));
  scan::drop_first(mode, "MathMode=");
  if (a.ends_with("R_32F") && compute.ends_with("_32F") && mode.starts_with("CUBLAS_TF32"))
    compute = "32F_FAST_TF32";
  read_types(execution, a, call.take("Btype", named), call.take("Ctype", named), compute);
  if (execution.work.dtype == DataType::fp8)
    throw InputError("suites have fp8 products through cuBLASLt only");
  finish_product(execution,
                 {{call.number("lda"), call.number("ldb"), call.number("ldc")},
                  {call.number("strideA", "0"), call.number("strideB", "0"), call.number("strideC", "0")}});
  execution.caveats.emplace_back(
      "cuBLAS's log does not show beta, so it is replayed as 0; cuBLASLt's log does");
  return execution;
}

}  // namespace matrix::logs
