/* Runs a package on files of raw numbers, and prints the median time of a call.
 *
 *   run_package digits.sfm CALLS OUTPUT_PREFIX 898x8x8:images.bin
 *
 * Each input is SIZES:FILE, with no sizes for a scalar. Output N goes to OUTPUT_PREFIXN.bin. */
#include <stdio.h>
#include <stdlib.h>
#include <stillframe.h>
#include <string.h>
#include <time.h>

enum { kMostAxes = 64, kMostTensors = 16 };

static void require(int holds, const char* complaint, const char* subject) {
  if (holds) return;
  fprintf(stderr, "run_package: %s%s\n", complaint, subject);
  exit(1);
}

static void check(sf_status status) { require(status == SF_OK, sf_last_error(), ""); }

static size_t bytes_of(const DLTensor* tensor) {
  size_t bytes = tensor->dtype.bits / 8;
  for (int axis = 0; axis < tensor->ndim; ++axis) bytes *= (size_t)tensor->shape[axis];
  return bytes;
}

static DLTensor read_input(char* text, const sf_spec* spec, int64_t* shape) {
  DLTensor tensor = {.device = {kDLCPU, 0}, .dtype = spec->dtype, .shape = shape};
  const char* colon = strchr(text, ':');
  require(colon != NULL, "an input is SIZES:FILE, not ", text);
  for (char* next = text; next < colon && tensor.ndim < kMostAxes; ++next)
    shape[tensor.ndim++] = strtoll(next, &next, 10);
  const size_t bytes = bytes_of(&tensor);
  FILE* file = fopen(colon + 1, "rb");
  tensor.data = aligned_alloc(64, (bytes / 64 + 1) * 64);
  require(file != NULL && tensor.data != NULL && fread(tensor.data, 1, bytes, file) == bytes,
          "cannot read ", text);
  fclose(file);
  return tensor;
}

static void write_output(const DLTensor* tensor, const char* prefix, size_t number) {
  char path[4096];
  snprintf(path, sizeof path, "%s%zu.bin", prefix, number);
  FILE* file = fopen(path, "wb");
  require(file != NULL && fwrite(tensor->data, 1, bytes_of(tensor), file) == bytes_of(tensor) &&
              fclose(file) == 0,
          "cannot write ", path);
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (1e-9 * (double)time.tv_nsec);
}

static int compare(const void* first, const void* second) {
  return (*(const double*)first > *(const double*)second) -
         (*(const double*)first < *(const double*)second);
}

int main(int argc, char** argv) {
  require(argc >= 4 && atoi(argv[2]) > 0,
          "usage: run_package PACKAGE CALLS OUTPUT_PREFIX [SIZES:FILE...]", "");
  sf_package* package = NULL;
  sf_signature signature;
  check(sf_package_open(argv[1], NULL, &package));
  check(sf_package_signature(package, NULL, &signature));
  require(signature.input_count == (size_t)argc - 4, "there must be one file for each input of ",
          signature.name);
  require(signature.input_count <= kMostTensors && signature.output_count <= kMostTensors,
          "there are too many tensors in ", signature.name);

  DLTensor inputs[kMostTensors];
  int64_t shapes[kMostTensors][kMostAxes];
  for (size_t i = 0; i < signature.input_count; ++i)
    inputs[i] = read_input(argv[4 + i], &signature.inputs[i], shapes[i]);

  const int calls = atoi(argv[2]);
  double* times = calloc((size_t)calls, sizeof(double));
  require(times != NULL, "there is too little memory", "");
  for (int call = 0; call < calls; ++call) {
    DLManagedTensor* outputs[kMostTensors];
    const double begin = now();
    check(sf_package_run(package, NULL, inputs, signature.input_count, outputs,
                         signature.output_count));
    for (size_t i = 0; i < signature.output_count; ++i) {
      if (call == 0) write_output(&outputs[i]->dl_tensor, argv[3], i);
      outputs[i]->deleter(outputs[i]);
    }
    times[call] = now() - begin;
  }
  qsort(times, (size_t)calls, sizeof(double), compare);
  printf("%s %.9f s\n", sf_package_target(package), times[calls / 2]);

  free(times);
  for (size_t i = 0; i < signature.input_count; ++i) free(inputs[i].data);
  sf_package_close(package);
  return 0;
}
