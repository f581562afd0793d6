#include "frame_eval/objects/operations/draws.h"

#include <dlfcn.h>
#include <numpy/random/bitgen.h>

#include <bit>
#include <cmath>
#include <limits>

namespace stillframe::objects {
namespace {

using Source = Distribution::Source;
using Way = Distribution::Way;

// This is well within the range that every distribution accepts.
constexpr double kLargestParameter = 1e15;
constexpr double kRequired = std::numeric_limits<double>::quiet_NaN();

std::vector<Distribution>* MakeDistributions() {
  using enum Source;
  const Distribution::Parameter scale = {"scale", 1, true};
  const Distribution::Parameter location = {"loc", 0};
  const std::vector<Distribution::Parameter> bounds = {{"low", 0}, {"high", 1}};
  const auto positive = [](const char* name) {
    return Distribution::Parameter{name, kRequired, true};
  };
  auto* all = new std::vector<Distribution>{
      {kGenerator, "random", {}, Way::kUniform},
      {kGenerator, "uniform", bounds, Way::kUniform},
      {kGenerator, "integers", bounds, Way::kIntegers, true},
      {kGenerator, "standard_normal", {}},
      {kGenerator, "standard_exponential", {}},
      {kGenerator, "standard_cauchy", {}},
      {kGenerator, "normal", {location, scale}},
      {kGenerator, "laplace", {location, scale}},
      {kGenerator, "logistic", {location, scale}},
      {kGenerator, "gumbel", {location, scale}},
      {kGenerator, "lognormal", {{"mean", 0}, {"sigma", 1, true}}},
      {kGenerator, "exponential", {scale}},
      {kGenerator, "rayleigh", {scale}},
      {kGenerator, "gamma", {positive("shape"), scale}},
      {kGenerator, "standard_gamma", {positive("shape")}},
      {kGenerator, "beta", {positive("a"), positive("b")}},
      {kGenerator, "chisquare", {positive("df")}},
      {kGenerator, "standard_t", {positive("df")}},
      {kGenerator, "weibull", {positive("a")}},
      {kGenerator, "pareto", {positive("a")}},
      {kGenerator, "poisson", {{"lam", 1, true}}, Way::kLibrary, true},
      {kRandomState, "random", {}, Way::kUniform},
      {kRandomState, "random_sample", {}, Way::kUniform},
      {kRandomState, "uniform", bounds, Way::kUniform},
      {kRandomState, "randint", bounds, Way::kIntegers, true},
      {kRandomState, "standard_normal", {}, Way::kLegacyNormal},
      {kRandomState, "normal", {location, scale}, Way::kLegacyNormal},
      {kRandomState, "exponential", {scale}, Way::kLegacyExponential},
  };
  const std::string file = ToString(FindInModule("numpy.random._generator", "__file__").get());
  void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_NOLOAD);
  for (Distribution& distribution : *all) {
    const std::string name =
        distribution.way == Way::kIntegers ? "bounded_uint64_fill" : distribution.method;
    if (library != nullptr) distribution.function = dlsym(library, ("random_" + name).c_str());
  }
  return all;
}

// The layout of a `RandomState` is private, so this searches it for a pattern: a pointer to the bit
// generator, a copy of its `bitgen`, and a pointer to that copy. The spare normal comes next.
RandomGenerator::SpareNormal* FindSpareNormal(PyObject* state, const PyObject* bit_generator) {
  auto* words = reinterpret_cast<const void**>(state);
  constexpr size_t kCopy = sizeof(bitgen) / sizeof(void*);
  for (size_t i = 0;
       (i + kCopy + 4) * sizeof(void*) <= static_cast<size_t>(Py_TYPE(state)->tp_basicsize); ++i) {
    if (words[i] == bit_generator && words[i + 1 + kCopy] == static_cast<void*>(&words[i + 1]))
      return reinterpret_cast<RandomGenerator::SpareNormal*>(&words[i + 2 + kCopy]);
  }
  return nullptr;
}

// Whether no other thread holds the bit generator's lock.
bool IsFree(PyObject* bit_generator) {
  PyThreadState* own = PyThreadState_Get();
  if (PyInterpreterState_ThreadHead(own->interp) == own && PyThreadState_Next(own) == nullptr)
    return true;
  const PyRef lock = PyRef::Steal(PyObject_GetAttr(bit_generator, Name<"lock">()));
  return lock &&
         PyRef::Steal(PyObject_CallMethodOneArg(lock.get(), Name<"acquire">(), Py_False)).get() ==
             Py_True &&
         PyRef::Steal(PyObject_CallMethodNoArgs(lock.get(), Name<"release">()));
}

// This is Marsaglia's polar method, which NumPy guarantees for the legacy stream.
double LegacyNormal(bitgen& bits, RandomGenerator::SpareNormal& spare) {
  if (std::exchange(spare.is_there, 0) != 0) return std::exchange(spare.value, 0);
  while (true) {
    const double x = (2 * bits.next_double(bits.state)) - 1;
    const double y = (2 * bits.next_double(bits.state)) - 1;
    const double square = (x * x) + (y * y);
    if (square >= 1 || square == 0) continue;
    const double factor = std::sqrt(-2 * std::log(square) / square);
    spare = {1, factor * x};
    return factor * y;
  }
}

double PythonRandom(PyObject* owner) {
  static const PyCFunction draw =
      reinterpret_cast<PyMethodDescrObject*>(
          FindAttribute(AsObject(TypeOfSource(Source::kPython)), "random").release())
          ->d_method->ml_meth;
  const PyRef number = PyRef::Steal(draw(owner, nullptr));
  return number ? PyFloat_AS_DOUBLE(number.get()) : 0;
}

template <typename Result, typename... Arguments>
int64_t Call(void* function, Arguments... arguments) {
  return std::bit_cast<int64_t>(reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...));
}

int64_t DrawOne(const Distribution& distribution, const RandomGenerator& generator, double first,
                double second) {
  bitgen* bits = generator.bits;
  const size_t count = distribution.parameters.size();
  switch (distribution.way) {
    case Way::kUniform: {
      const double unit = bits->next_double(bits->state);
      return std::bit_cast<int64_t>(count == 0 ? unit : first + ((second - first) * unit));
    }
    case Way::kLegacyNormal: {
      const double standard = LegacyNormal(*bits, *generator.spare);
      return std::bit_cast<int64_t>(count == 0 ? standard : first + (second * standard));
    }
    case Way::kLegacyExponential:
      return std::bit_cast<int64_t>(first * -std::log(1 - bits->next_double(bits->state)));
    case Way::kPython:
      return std::bit_cast<int64_t>(PythonRandom(generator.owner.get()));
    default:
      if (distribution.gives_integers) return Call<int64_t>(distribution.function, bits, first);
      if (count == 2) return Call<double>(distribution.function, bits, first, second);
      return count == 1 ? Call<double>(distribution.function, bits, first)
                        : Call<double>(distribution.function, bits);
  }
}

}  // namespace

PyTypeObject* TypeOfSource(Source source) {
  static std::array<PyObject*, 3> types = {};
  PyObject*& type = types[static_cast<int>(source)];
  if (type == nullptr)
    type = (source == Source::kPython
                ? FindInModule("_random", "Random")
                : FindInModule("numpy.random",
                               source == Source::kGenerator ? "Generator" : "RandomState"))
               .release();
  return AsType(type);
}

RandomGenerator RandomGenerator::Of(PyObject* owner) {
  if (PyObject_TypeCheck(owner, TypeOfSource(Source::kPython))) return {PyRef::Borrow(owner)};
  const bool is_legacy = Py_IS_TYPE(owner, TypeOfSource(Source::kRandomState));
  if (!is_legacy && !Py_IS_TYPE(owner, TypeOfSource(Source::kGenerator))) return {};
  const PyRef bit_generator = PyRef::Steal(PyObject_GetAttr(owner, Name<"_bit_generator">()));
  const PyRef capsule = PyRef::Steal(
      bit_generator ? PyObject_GetAttr(bit_generator.get(), Name<"capsule">()) : nullptr);
  void* bits = capsule && IsFree(bit_generator.get())
                   ? PyCapsule_GetPointer(capsule.get(), "BitGenerator")
                   : nullptr;
  DropError();
  if (bits == nullptr) return {};
  return {PyRef::Borrow(owner), static_cast<bitgen*>(bits),
          is_legacy ? FindSpareNormal(owner, bit_generator.get()) : nullptr};
}

bool Distribution::Accepts(const RandomGenerator& generator, const Parameters& given) const {
  if ((generator.bits == nullptr) != (source == Source::kPython) ||
      (generator.spare != nullptr) != (source == Source::kRandomState))
    return false;
  if (way == Way::kIntegers) return function != nullptr && given[0] < given[1];
  for (size_t i = 0; i < parameters.size(); ++i) {
    const auto value = std::bit_cast<double>(given[i]);
    const bool is_plain =
        value < kLargestParameter && value > (parameters[i].is_positive ? 0 : -kLargestParameter);
    if (!is_plain) return false;
  }
  if (way == Way::kUniform)
    return parameters.empty() || std::bit_cast<double>(given[0]) < std::bit_cast<double>(given[1]);
  return way != Way::kLibrary || function != nullptr;
}

void Distribution::Fill(const RandomGenerator& generator, const Parameters& given, int64_t count,
                        int64_t* results) const {
  if (way == Way::kIntegers) {
    const auto low = static_cast<uint64_t>(given[0]);
    reinterpret_cast<void (*)(bitgen*, uint64_t, uint64_t, intptr_t, bool, int64_t*)>(function)(
        generator.bits, low, static_cast<uint64_t>(given[1]) - 1 - low, count,
        /*masks=*/source == Source::kRandomState, results);
    return;
  }
  for (int64_t i = 0; i < count; ++i)
    results[i] =
        DrawOne(*this, generator, std::bit_cast<double>(given[0]), std::bit_cast<double>(given[1]));
}

const Distribution& PythonsDistribution() {
  static const Distribution uniform = {Source::kPython, "random", {}, Way::kPython};
  return uniform;
}

const std::vector<Distribution>& NumpysDistributions() {
  // An import can release the GIL, which could deadlock inside the initialiser of a static.
  static const std::vector<Distribution>* all = nullptr;
  if (all == nullptr) {
    const std::vector<Distribution>* made = MakeDistributions();
    all = made;
  }
  return *all;
}

}  // namespace stillframe::objects
