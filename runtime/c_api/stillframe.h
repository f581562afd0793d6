/* This is the C interface for loading and running a Stillframe package. It needs neither Python nor
 * LLVM.
 *
 * A package's machine code is trusted, as a shared library would be. Any function may be called
 * from several threads at once, even on the same package. */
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
/* In a spec's shape, this marks an axis whose length may differ from call to call. */
#define SF_OPEN_SIZE (-1)

typedef enum sf_status {
  SF_OK = 0,
  SF_BAD_ARGUMENT = 1, /* Such as an input that does not fit its spec. */
  SF_BAD_PACKAGE = 2,  /* The package is missing, damaged, too large or too new. */
  SF_UNSUPPORTED = 3,  /* The package has no code that this machine can run. */
  SF_FAILED = 4,       /* The function would have raised in Python. Its arguments are unchanged. */
  SF_NO_MEMORY = 5,
  SF_DEVICE_ERROR = 6
} sf_status;

typedef struct sf_package sf_package;

/* Describes one input or output of a signature. */
typedef struct sf_spec {
  const char* name;
  DLDataType dtype;
  int ndim;
  const int64_t* shape; /* Each entry is a length, or SF_OPEN_SIZE. */
  int is_written;       /* The function changes this input in place. */
} sf_spec;

/* Describes one of the functions in a package. */
typedef struct sf_signature {
  const char* name;
  size_t input_count;
  const sf_spec* inputs;
  size_t output_count;
  const sf_spec* outputs;
} sf_signature;

/* Returns the message of this thread's latest failure. It is valid until the thread's next one. */
SF_API const char* sf_last_error(void);

/* Opens the package at `path`, and loads its code for `target`, such as "x86-64-v3". A null
 * `target` chooses the best code that this CPU can run, or the NPU's if there is no CPU code. */
SF_API sf_status sf_package_open(const char* path, const char* target, sf_package** package);
/* Frees a package. No call on it may still be running. The outputs of earlier calls stay valid. */
SF_API void sf_package_close(sf_package* package);

/* These return the manifest as JSON, the chosen target and a signature. Their results are valid
 * until the package is closed. A null `name` means the default signature. */
SF_API const char* sf_package_manifest(const sf_package* package);
SF_API const char* sf_package_target(const sf_package* package);
SF_API sf_status sf_package_signature(const sf_package* package, const char* name,
                                      sf_signature* signature);

/* Runs the signature `name`, or the default one if that is null. The inputs must be on the CPU, and
 * may have any strides; a number is a tensor with no axes. Each output is a new tensor in C order,
 * which the caller frees by calling its `deleter`. After a failure all outputs are null. */
SF_API sf_status sf_package_run(const sf_package* package, const char* name, const DLTensor* inputs,
                                size_t input_count, DLManagedTensor** outputs, size_t output_count);

/* Sets how many threads compiled code uses, from 1 to 256, for the whole process. BLAS is not
 * affected. The default is one thread for each core that the process may use. */
SF_API sf_status sf_set_thread_count(int count);

#ifdef __cplusplus
}
#endif
/* NOLINTEND */

#endif
