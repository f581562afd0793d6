// Draws random numbers through NumPy's C interface, which avoids the cost of calling a method.
//
// The numbers must be those that the method would give. So the distributions of a `Generator` are
// looked up in the NumPy that is loaded, and the stream is right whatever its version.
#pragma once

#include <array>
#include <vector>

#include "frame_eval/support/python.h"

struct bitgen;  // NOLINT(readability-identifier-naming): NumPy's name for it.

namespace stillframe::objects {

// Gives direct access to a generator's state. It is valid only while this thread keeps the GIL.
struct RandomGenerator {
  // A `RandomState` makes normal numbers in pairs, and keeps the second one here.
  struct SpareNormal {
    int is_there;
    double value;
  };

  // It is null if the generator is of an unknown class, or another thread is drawing from it.
  PyRef owner;
  bitgen* bits = nullptr;        // It is null for a generator of Python's `random` module.
  SpareNormal* spare = nullptr;  // It is null except for a `RandomState`.

  static RandomGenerator Of(PyObject* owner);
};

using Parameters = std::array<int64_t, 2>;  // Integers, or the bits of doubles.

// One method of a generator, such as `Generator.normal`, and how to draw from it directly.
struct Distribution {
  enum class Source : uint8_t { kGenerator, kRandomState, kPython };
  // How the numbers are computed. `kLibrary` and `kIntegers` call `function`.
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
    double if_absent;  // The default, or NaN if the parameter is required.
    bool is_positive = false;
  };

  Source source;
  const char* method;
  std::vector<Parameter> parameters;
  Way way = Way::kLibrary;
  bool gives_integers = false;
  void* function = nullptr;  // NumPy's C function, or null if NumPy does not export it.

  // Whether `Fill` may be used. Any doubtful case is left to the method itself.
  bool Accepts(const RandomGenerator& generator, const Parameters& given) const;
  void Fill(const RandomGenerator& generator, const Parameters& given, int64_t count,
            int64_t* results) const;
};

const std::vector<Distribution>& NumpysDistributions();
const Distribution& PythonsDistribution();
// Returns the class of such generators, borrowed.
PyTypeObject* TypeOfSource(Distribution::Source source);

}  // namespace stillframe::objects
