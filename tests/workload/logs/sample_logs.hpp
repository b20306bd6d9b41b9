// Writes records in the forms of cuDNN 7.6, 8.0, 8.9 and 9.19.
#pragma once

#include <string>
#include <vector>

#include <fmt/ranges.h>

#include "core/text/strings.hpp"
#include "workload/logs/import.hpp"

namespace matrix::testing {

using namespace logs;

using Sizes = std::vector<int64_t>;

inline std::string record(const std::string& function, const std::string& fields, int thread = 1,
                          const std::string& version = "91900 56") {
  std::string text = fmt::format("I! CuDNN (v{}) function {}() called:\n", version, function);
  for (const std::string& line : split(fields, '\n')) text += "i!     " + line + "\n";
  return text + fmt::format(
                    "i! Time: 2026-01-02T03:04:05.000006 (0d+0h+0m+1s since start)\n"
                    "i! Process=7; Thread={}; GPU=0; Handle=0x10; StreamId=(nil) (defaultStream).\n\n",
                    thread);
}

inline std::string list_field(const std::string& name, const Sizes& values) {
  return fmt::format("    {}: type=int; val=[{}];\n", name, fmt::join(values, ","));
}

struct SampleConvolution {
  Sizes input{8, 16, 10, 12};
  Sizes filter{32, 16, 3, 3};
  Sizes output{8, 32, 10, 12};
  Sizes pad{1, 1};
  Sizes stride{1, 1};
  int groups = 1;
  bool channels_last = false;
  std::string type = "CUDNN_DATA_HALF (2)";
  std::string compute = "CUDNN_DATA_FLOAT (0)";
  int algorithm = 1;
  uint64_t workspace = 4100;
  int thread = 1;
  std::string version = "91900 56";

  Sizes strides_of(const Sizes& sizes) const {
    Sizes strides(sizes.size());
    int64_t step = channels_last ? sizes[1] : 1;
    for (size_t i = sizes.size() - 1; i > 1; step *= sizes[i--]) strides[i] = step;
    strides[1] = channels_last ? 1 : step;
    strides[0] = channels_last ? step : step * sizes[1];
    return strides;
  }

  std::string tensor(const std::string& name, const Sizes& sizes, bool graph = false) const {
    return fmt::format("{}: type={}:\n    {}: type=cudnnDataType_t; val={};\n    nbDims: type=int; val={};\n",
                       name, graph ? "CUDNN_BACKEND_TENSOR_DESCRIPTOR" : "cudnnTensorDescriptor_t",
                       graph ? "type" : "dataType", type, sizes.size()) +
           list_field("dimA", sizes) + list_field("strideA", strides_of(sizes));
  }

  std::string geometry() const {
    return "    mode: type=cudnnConvolutionMode_t; val=CUDNN_CROSS_CORRELATION (1);\n" +
           list_field("strideA", stride) + list_field("dilationA", Sizes(pad.size(), 1));
  }

  std::string descriptors(const std::string& x, const std::string& w, const std::string& y,
                          const std::string& arguments) const {
    return tensor(x, input) +
           fmt::format("{}: type=cudnnFilterDescriptor_t:\n    dataType: type=cudnnDataType_t; val={};\n", w,
                       type) +
           list_field("dimA", filter) +
           fmt::format(
               "    format: type=cudnnTensorFormat_t; val={};\n"
               "convDesc: type=cudnnConvolutionDescriptor_t:\n"
               "    dataType: type=cudnnDataType_t; val={};\n"
               "    mathType: type=cudnnMathType_t; val=CUDNN_TENSOR_OP_MATH (1);\n"
               "    groupCount: type=int; val={};\n",
               channels_last ? "CUDNN_TENSOR_NHWC (1)" : "CUDNN_TENSOR_NCHW (0)", compute, groups) +
           list_field("padA", pad) + geometry() + arguments + tensor(y, output);
  }

  std::string workspace_field() const {
    return fmt::format("workSpace: location=dev; addr=0x20;\nworkSpaceSizeInBytes: type=size_t; val={};\n",
                       workspace);
  }

  std::string legacy(const std::string& call = "Forward", const std::string& more = "") const {
    const std::string arguments =
        fmt::format("algo: type=cudnnConvolutionFwdAlgo_t; val=CUDNN_CONVOLUTION_ALGO ({});\n", algorithm);
    return record(
        "cudnnConvolution" + call,
        descriptors(call == "BackwardData" ? "dxDesc" : "xDesc",
                    call == "BackwardFilter" ? "dwDesc" : "wDesc",
                    call.ends_with("Forward") ? "yDesc" : "dyDesc", arguments + workspace_field() + more),
        thread, version);
  }

  std::string find() const {
    return record("cudnnFindConvolutionForwardAlgorithmEx",
                  descriptors("srcDesc", "filterDesc", "destDesc", "") + workspace_field(), thread, version);
  }

  std::string engine() const {
    return fmt::format(
        "engine_id: type=int; val={};\n"
        "knobDesc: type=cudnnBackendDescriptor_t:\n"
        "    CUDNN_KNOB_TYPE_STAGES: type=int; val=4;\n"
        "    CUDNN_KNOB_TYPE_TILE_SIZE: type=int; val=5;\n"
        "numericalNotes: type=cudnnBackendDescriptor_t:\n"
        "    CUDNN_NUMERICAL_NOTE_TENSOR_CORE: type=bool; val=true;\n"
        "behaviorNotes: type=cudnnBackendDescriptor_t; val=NULL_PTR;\n",
        algorithm);
  }

  std::string inner() const {
    return record("cudnnBackendExecuteInternal",
                  "operation: type=internalType; val=CONV_FORWARD;\n" +
                      descriptors("xDesc", "wDesc", "yDesc", "") + engine(),
                  thread, version);
  }

  std::string operation() const {
    return "operation: type=CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR:\n" +
           tensor("xDesc", input, true) + tensor("wDesc", filter, true) +
           "convDesc: type=CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR:\n"
           "    computeType: type=cudnnDataType_t; val=" +
           compute + ";\n" + list_field("upperPadA", pad) + list_field("lowerPadA", pad) + geometry() +
           tensor("yDesc", output, true);
  }

  std::string execute(const std::string& operations) const {
    return record("cudnnBackendExecute",
                  "deviceName: type=string; val=\"Some GPU\";\n"
                  "executionPlan: type=CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR:\n"
                  "opGraph: type=CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR:\n" +
                      operations + engine() + "variantPack: type=CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR:\n",
                  thread, version);
  }

  // All three records of one execution.
  std::string graph(const std::string& status = "CUDNN_STATUS_SUCCESS (0)") const {
    return execute(operation()) + inner() +
           record("cudnnBackendExecute", "status: type=cudnnStatus_t; val=" + status + ";", thread, version);
  }
};

inline const std::string rnn_settings = R"(
    algo: type=cudnnRNNAlgo_t; val=CUDNN_RNN_ALGO_PERSIST_STATIC (1);
    hiddenSize: type=int; val=20;
    numLayers: type=int; val=2;
    dropoutDesc: type=cudnnDropoutDescriptor_t:
        dropout: type=float; val=0.25;
    inputMode: type=cudnnRNNInputMode_t; val=CUDNN_LINEAR_INPUT (0);
    bidirectional: type=cudnnDirectionMode_t; val=CUDNN_BIDIRECTIONAL (1);
    mathPrec: type=cudnnDataType_t; val=CUDNN_DATA_FLOAT (0);
)";

inline const std::string rnn_forward =
    record("cudnnRNNForward", "rnnDesc: type=cudnnRNNDescriptor_t:" + rnn_settings + R"(
    cellMode: type=cudnnRNNMode_t; val=CUDNN_GRU (3);
    inputSize: type=int; val=6;
    projSize: type=int; val=20;
    mathMode: type=cudnnMathType_t; val=CUDNN_DEFAULT_MATH (0);
fwdMode: type=cudnnForwardMode_t; val=CUDNN_FWD_MODE_TRAINING (1);
xDesc: type=cudnnRNNDataDescriptor_t:
    dataType: type=cudnnDataType_t; val=CUDNN_DATA_FLOAT (0);
    dimA: type=int; val=[50,3,6];
    seqLengthArray: type=int; val=[50,50,50];
)");
inline const std::string rnn_backward =
    record("cudnnRNNBackwardData_v8", "") + record("cudnnRNNBackwardWeights_v8", "");

// The two programs of onnxruntime#7212.
inline const SampleConvolution pytorch_form{.input = {32, 896, 1, 832},
                                            .filter = {1792, 896, 1, 19},
                                            .output = {32, 1792, 1, 416},
                                            .pad = {0, 9},
                                            .stride = {1, 2},
                                            .workspace = 453'246'976};
inline const SampleConvolution onnxruntime_form{.input = {4, 896, 128, 1},
                                                .filter = {1792, 896, 19, 1},
                                                .output = {4, 1792, 64, 1},
                                                .pad = {9, 0},
                                                .stride = {2, 1},
                                                .compute = "CUDNN_DATA_HALF (2)",
                                                .algorithm = 0,
                                                .workspace = 33'554'432};

inline ImportedLog import_text(std::string_view text, size_t block = std::string::npos,
                               const ImportOptions& options = {}) {
  const auto read = [&](const auto& feed) {
    for (size_t at = 0; at < text.size(); at += std::min(block, text.size())) feed(text.substr(at, block));
  };
  return import_logs({{"a.log", read}}, options);
}

}  // namespace matrix::testing
