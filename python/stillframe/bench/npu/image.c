#include "harness.h"

static void blur(const uint8_t* restrict in, int height, int width, uint8_t* restrict out) {
  for (int y = 0; y < height - 2; ++y, in += width, out += width - 2) {
    const uint8_t* middle = in + width;
    const uint8_t* lower = middle + width;
    for (int x = 0; x < width - 2; ++x) {
      out[x] =
          (in[x] + 2 * in[x + 1] + in[x + 2] + 2 * (middle[x] + 2 * middle[x + 1] + middle[x + 2]) +
           lower[x] + 2 * lower[x + 1] + lower[x + 2] + 8) >>
          4;
    }
  }
}

static void edges(const uint8_t* restrict in, int height, int width, int threshold,
                  uint8_t* restrict out) {
  for (int y = 0; y < height - 2; ++y, in += width, out += width - 2) {
    const uint8_t* middle = in + width;
    const uint8_t* lower = middle + width;
    for (int x = 0; x < width - 2; ++x) {
      const int gx = in[x + 2] - in[x] + 2 * (middle[x + 2] - middle[x]) + lower[x + 2] - lower[x];
      const int gy = lower[x] - in[x] + 2 * (lower[x + 1] - in[x + 1]) + lower[x + 2] - in[x + 2];
      out[x] = __builtin_abs(gx) + __builtin_abs(gy) > threshold ? 255 : 0;
    }
  }
}

void run(const Argument* arguments, void* restrict output, char* restrict scratch) {
  const int height = arguments->shape[0];
  const int width = arguments->shape[1];
  blur(data_of(arguments), height, width, (uint8_t*)scratch);
  edges((uint8_t*)scratch, height - 2, width - 2, *(const int32_t*)data_of(arguments + 1), output);
}
