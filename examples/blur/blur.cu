// One unrolled kernel for each pixel type and radius: the habit that makes CUDA libraries large.
#include <cmath>
#include <cstdint>
#include <type_traits>

#include "blur.h"

namespace {

constexpr int tile = 16;

// Which of the two loops over a pixel's neighbours are unrolled.
enum class Unroll { none, inner, both };
#ifndef BLUR_UNROLL
#define BLUR_UNROLL both
#endif
constexpr Unroll unrolled = Unroll::BLUR_UNROLL;

template <int radius>
struct Weights {
  float at[2 * radius + 1][2 * radius + 1];
};

template <int radius>
Weights<radius> gaussian() {
  Weights<radius> weights{};
  float sum = 0;
  for (int y = -radius; y <= radius; ++y) {
    for (int x = -radius; x <= radius; ++x) {
      sum += weights.at[y + radius][x + radius] =
          std::exp(-2.0F * static_cast<float>(x * x + y * y) / (radius * radius));
    }
  }
  for (auto& row : weights.at) {
    for (float& weight : row) weight /= sum;
  }
  return weights;
}

template <typename Pixel, int radius>
__global__ void blur_kernel(Weights<radius> weights, int width, int height, const Pixel* in, Pixel* out) {
  constexpr int side = tile + 2 * radius;
  __shared__ float window[side][side];
  const int left = static_cast<int>(blockIdx.x * tile);
  const int top = static_cast<int>(blockIdx.y * tile);
  for (int i = static_cast<int>(threadIdx.y * tile + threadIdx.x); i < side * side; i += tile * tile) {
    const int x = min(max(left + i % side - radius, 0), width - 1);
    const int y = min(max(top + i / side - radius, 0), height - 1);
    window[i / side][i % side] = in[size_t(y) * width + x];
  }
  __syncthreads();

  float sum = std::is_integral_v<Pixel> ? 0.5F : 0.0F;
  constexpr int rows_unrolled = unrolled == Unroll::both ? 2 * radius + 1 : 1;
  constexpr int columns_unrolled = unrolled == Unroll::none ? 1 : 2 * radius + 1;
#pragma unroll rows_unrolled
  for (int y = 0; y <= 2 * radius; ++y) {
#pragma unroll columns_unrolled
    for (int x = 0; x <= 2 * radius; ++x) sum += weights.at[y][x] * window[threadIdx.y + y][threadIdx.x + x];
  }
  const int x = static_cast<int>(left + threadIdx.x);
  const int y = static_cast<int>(top + threadIdx.y);
  if (x < width && y < height) out[size_t(y) * width + x] = static_cast<Pixel>(sum);
}

template <typename Pixel, int radius = blur_max_radius>
void launch(int wanted, int width, int height, const void* in, void* out) {
  if constexpr (radius > 1) {
    if (wanted < radius) return launch<Pixel, radius - 1>(wanted, width, height, in, out);
  }
  static const Weights<radius> weights = gaussian<radius>();
  const dim3 blocks((width + tile - 1) / tile, (height + tile - 1) / tile);
  blur_kernel<Pixel, radius><<<blocks, dim3(tile, tile)>>>(
      weights, width, height, static_cast<const Pixel*>(in), static_cast<Pixel*>(out));
}

const char* error_of(cudaError_t status) {
  return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}

}  // namespace

const char* blur_start() {
  return error_of(cudaFree(nullptr));
}

const char* blur(BlurPixel pixel, int radius, int width, int height, const void* in, void* out,
                 float* gpu_ms) {
  if (radius < 1 || radius > blur_max_radius) return "the radius is out of range";
  if (width < 1 || height < 1) return "the image is empty";
  const size_t bytes = size_t(width) * height * (pixel == blur_u8 ? 1 : pixel == blur_u16 ? 2 : 4);
  char* images = nullptr;
  if (const char* error = error_of(cudaMalloc(&images, 2 * bytes))) return error;
  cudaEvent_t start = nullptr;
  cudaEvent_t stop = nullptr;
  cudaEventCreate(&start);
  cudaEventCreate(&stop);

  cudaMemcpy(images, in, bytes, cudaMemcpyHostToDevice);
  cudaEventRecord(start);
  if (pixel == blur_u8) launch<uint8_t>(radius, width, height, images, images + bytes);
  if (pixel == blur_u16) launch<uint16_t>(radius, width, height, images, images + bytes);
  if (pixel == blur_f32) launch<float>(radius, width, height, images, images + bytes);
  cudaEventRecord(stop);
  cudaMemcpy(out, images + bytes, bytes, cudaMemcpyDeviceToHost);
  cudaEventElapsedTime(gpu_ms, start, stop);

  cudaEventDestroy(start);
  cudaEventDestroy(stop);
  cudaFree(images);
  return error_of(cudaGetLastError());
}
