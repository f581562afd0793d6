#include "harness.h"

// The innermost loops run along the output channels, which is what can be vectorised.
static void convolve(const uint8_t* restrict in, int height, int width, const Argument* layer,
                     int32_t* restrict sums, uint8_t* restrict out) {
  const int8_t* restrict weights = data_of(layer);
  const int32_t* restrict bias = data_of(layer + 1);
  const int32_t* restrict multiplier = data_of(layer + 2);
  const int channels = layer->shape[2];
  const int outputs = layer->shape[3];
  for (int y = 0; y < height - 2; ++y) {
    for (int x = 0; x < width - 2; ++x, out += outputs) {
      for (int o = 0; o < outputs; ++o) sums[o] = bias[o];
      for (int i = 0; i < 3; ++i) {
        for (int k = 0; k < 3 * channels; ++k) {
          const int32_t pixel = in[((y + i) * width + x) * channels + k];
          for (int o = 0; o < outputs; ++o)
            sums[o] += pixel * weights[(i * 3 * channels + k) * outputs + o];
        }
      }
      for (int o = 0; o < outputs; ++o) {
        const int32_t scaled = (sums[o] * multiplier[o] + (1 << 19)) >> 20;
        out[o] = scaled < 0 ? 0 : scaled > 255 ? 255 : scaled;
      }
    }
  }
}

static uint8_t larger(uint8_t a, uint8_t b) { return a > b ? a : b; }

static void pool(const uint8_t* restrict in, int height, int width, int channels,
                 uint8_t* restrict out) {
  for (int y = 0; y < height; y += 2) {
    for (int x = 0; x < width; x += 2, out += channels) {
      const uint8_t* upper = in + (y * width + x) * channels;
      const uint8_t* lower = upper + width * channels;
      for (int c = 0; c < channels; ++c)
        out[c] =
            larger(larger(upper[c], lower[c]), larger(upper[channels + c], lower[channels + c]));
    }
  }
}

static int classify(const uint8_t* restrict in, const Argument* layer, int32_t* restrict scores) {
  const int8_t* restrict weights = data_of(layer);
  const int32_t* restrict bias = data_of(layer + 1);
  const int classes = layer->shape[1];
  for (int o = 0; o < classes; ++o) scores[o] = bias[o];
  for (int k = 0; k < layer->shape[0]; ++k) {
    for (int o = 0; o < classes; ++o) scores[o] += in[k] * weights[k * classes + o];
  }
  int best = 0;
  for (int o = 1; o < classes; ++o) best = scores[o] > scores[best] ? o : best;
  return best;
}

void run(const Argument* arguments, void* restrict output, char* restrict scratch) {
  const uint8_t* images = data_of(arguments);
  const int height = arguments->shape[1];
  const int width = arguments->shape[2];
  int32_t* sums = (int32_t*)scratch;
  uint8_t* first = (uint8_t*)scratch + (1 << 16);
  uint8_t* second = first + (1 << 16);
  uint8_t* pooled = second + (1 << 16);
  for (int n = 0; n < arguments->shape[0]; ++n) {
    convolve(images + n * height * width, height, width, arguments + 1, sums, first);
    convolve(first, height - 2, width - 2, arguments + 4, sums, second);
    pool(second, height - 4, width - 4, arguments[4].shape[3], pooled);
    ((int64_t*)output)[n] = classify(pooled, arguments + 7, sums);
  }
}
