#include "harness.h"

// The innermost loops run along the signal, which is what can be vectorised.
static void filter(const int16_t* restrict signal, const int16_t* restrict taps, int width,
                   int count, int32_t* restrict sums, int16_t* restrict out) {
  for (int n = 0; n < count; ++n) sums[n] = 1 << 14;
  for (int k = 0; k < width; ++k) {
    for (int n = 0; n < count; ++n) sums[n] += taps[k] * signal[n + k];
  }
  for (int n = 0; n < count; ++n) {
    const int32_t scaled = sums[n] >> 15;
    out[n] = scaled < -32768 ? -32768 : scaled > 32767 ? 32767 : scaled;
  }
}

void run(const Argument* arguments, void* restrict output, char* restrict scratch) {
  const int16_t* taps = data_of(arguments + 1);
  const int width = arguments[1].shape[1];
  const int count = arguments->shape[0] - width + 1;
  for (int band = 0; band < arguments[1].shape[0]; ++band)
    filter(data_of(arguments), taps + band * width, width, count, (int32_t*)scratch,
           (int16_t*)output + band * count);
}
