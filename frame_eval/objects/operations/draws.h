// Random draws through NumPy's C interface. The distributions of a `Generator` are those of the
// NumPy that is loaded, so the stream is the same whatever its version.
#pragma once

#include <array>
#include <vector>

#include "frame_eval/support/python.h"

struct bitgen;  // NOLINT(readability-identifier-naming): NumPy's name for it.

namespace stillframe::objects {

// Good for as long as this thread keeps the GIL.
struct RandomGenerator {
  // What a `RandomState` keeps of the second of each pair of normal numbers.
  struct SpareNormal {
    int is_there;
    double value;
  };

  PyRef owner;             // Null if it is of no known kind, or another thread is drawing from it.
  bitgen* bits = nullptr;  // Null for one of Python's own.
  SpareNormal* spare = nullptr;  // Null but for a `RandomState`.

  static RandomGenerator Of(PyObject* owner);
};

using Parameters = std::array<int64_t, 2>;  // Integers, or the bits of doubles.

struct Distribution {
  enum class Source : uint8_t { kGenerator, kRandomState, kPython };
  enum class Way : uint8_t {
    kLibrary,
    kUniform,
    kIntegers,
    kLegacyNormal,
    kLegacyExponential,
    kPython
  };
  struct Parameter {
    const char* name;
    double if_absent;  // NaN if it is required.
    bool is_positive = false;
  };

  Source source;
  const char* method;
  std::vector<Parameter> parameters;
  Way way = Way::kLibrary;
  bool gives_integers = false;
  void* function = nullptr;  // NumPy's, which `Accepts` requires where the way needs one.

  // Anything doubtful is left to the method itself.
  bool Accepts(const RandomGenerator& generator, const Parameters& given) const;
  void Fill(const RandomGenerator& generator, const Parameters& given, int64_t count,
            int64_t* results) const;
};

const std::vector<Distribution>& NumpysDistributions();
const Distribution& PythonsDistribution();
// Borrowed.
PyTypeObject* TypeOfSource(Distribution::Source source);

}  // namespace stillframe::objects
