// The cost of one call from Python, plain and decorated. The calls are made and timed by the
// interpreter that the package is installed for, since not every CPython can be embedded.
#include <benchmark/benchmark.h>

#include <array>
#include <cstdio>
#include <string>

namespace {

constexpr int kCalls = 200'000;

// The texts come from this file, and hold no single quote.
void Dispatch(benchmark::State& state, const std::string& function, const std::string& arguments) {
  const std::string command =
      std::string("'") + PYTHON_EXECUTABLE +
      "' -c 'import timeit, numpy as np, stillframe as sf\n" + "f = " + function +
      "; a, b = " + arguments + "; f(a, b)\n" +
      "print(timeit.timeit(\"f(a, b)\", globals=globals(), number=" + std::to_string(kCalls) +
      "))'";
  for ([[maybe_unused]] const auto repeat : state) {
    std::FILE* output = popen(command.c_str(), "r");  // NOLINT(bugprone-command-processor)
    std::array<char, 64> seconds = {};
    const bool answered =
        output != nullptr && std::fgets(seconds.data(), seconds.size(), output) != nullptr;
    if (output != nullptr) pclose(output);
    if (!answered) return state.SkipWithError("the interpreter failed");
    state.SetIterationTime(std::stod(seconds.data()) / kCalls);
  }
}

void Timed(benchmark::internal::Benchmark* benchmark) { benchmark->UseManualTime()->Iterations(3); }

constexpr const char* kPlain = "lambda a, b: a * b + a - 2.0 * b";
constexpr const char* kDecorated = "sf.to_static(lambda a, b: a * b + a - 2.0 * b)";
constexpr const char* kFloats = "1.5, 2.5";
constexpr const char* kArrays = "np.ones(16), np.ones(16)";

BENCHMARK_CAPTURE(Dispatch, floats_plain, kPlain, kFloats)->Apply(Timed);
BENCHMARK_CAPTURE(Dispatch, floats_decorated, kDecorated, kFloats)->Apply(Timed);
BENCHMARK_CAPTURE(Dispatch, arrays_plain, kPlain, kArrays)->Apply(Timed);
BENCHMARK_CAPTURE(Dispatch, arrays_decorated, kDecorated, kArrays)->Apply(Timed);

}  // namespace
