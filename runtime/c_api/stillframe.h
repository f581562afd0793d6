/* Loads and runs a package, with neither Python nor LLVM. Its machine code is trusted, as a shared
 * library would be. Any function may be called from several threads at once, on one package too. */
#ifndef STILLFRAME_H_
#define STILLFRAME_H_

#include <dlpack/dlpack.h>
#include <stddef.h>

/* NOLINTBEGIN: it is C. */
#ifdef __cplusplus
extern "C" {
#endif

#define SF_API __attribute__((visibility("default")))

/* DLPack's code for a boolean of 8 bits, which its older headers lack. */
#define SF_DL_BOOL 6
#define SF_OPEN_SIZE (-1)

typedef enum sf_status {
  SF_OK = 0,
  SF_BAD_ARGUMENT = 1, /* Such as an input that does not fit its spec. */
  SF_BAD_PACKAGE = 2,  /* It is missing, damaged, too large or too new. */
  SF_UNSUPPORTED = 3,  /* It has no code that this machine can run. */
  SF_FAILED = 4,       /* The function would have raised. Its arguments are unchanged. */
  SF_NO_MEMORY = 5,
  SF_DEVICE_ERROR = 6
} sf_status;

typedef struct sf_package sf_package;

typedef struct sf_spec {
  const char* name;
  DLDataType dtype;
  int ndim;
  const int64_t* shape; /* Each is a size, or SF_OPEN_SIZE. */
  int is_written;       /* The function changes this input in place. */
} sf_spec;

typedef struct sf_signature {
  const char* name;
  size_t input_count;
  const sf_spec* inputs;
  size_t output_count;
  const sf_spec* outputs;
} sf_signature;

/* Why this thread's last call failed. It lasts until the next one does. */
SF_API const char* sf_last_error(void);

/* With a null `target`, it takes the best code that this CPU can run, or else the NPU's. */
SF_API sf_status sf_package_open(const char* path, const char* target, sf_package** package);
/* No call on it may still be running. Outputs outlive it. */
SF_API void sf_package_close(sf_package* package);

/* What these give lasts as long as the package. A null `name` is the default signature. */
SF_API const char* sf_package_manifest(const sf_package* package);
SF_API const char* sf_package_target(const sf_package* package);
SF_API sf_status sf_package_signature(const sf_package* package, const char* name,
                                      sf_signature* signature);

/* The inputs are on the CPU, with any strides; a number has no axes. Each output is new and in C
 * order, and is freed by its `deleter`. After a failure they are all null. */
SF_API sf_status sf_package_run(const sf_package* package, const char* name, const DLTensor* inputs,
                                size_t input_count, DLManagedTensor** outputs, size_t output_count);

/* For the whole process, but not for BLAS. By default, one for each core that it may use. */
SF_API sf_status sf_set_thread_count(int count);

#ifdef __cplusplus
}
#endif
/* NOLINTEND */

#endif
