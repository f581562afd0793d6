#include "runtime/math/host_math.h"

#include <algorithm>
#include <atomic>
#include <cmath>

namespace stillframe::runtime {
namespace {

enum class Verdict : uint8_t { kUnknown, kCallsCLibrary, kHasOwnMethod };

std::array<std::atomic<const InnerLoop*>, kHostLoopSlots> host_loops;
std::array<std::atomic<Verdict>, kHostLoopSlots> verdicts;

struct LibraryFunction {
  std::string_view name;
  double (*rounded)(double, double);
  long double (*precise)(long double, long double);
};

#define SF_UNARY(name)                                          \
  LibraryFunction {                                             \
    #name, [](double x, double) { return std::name(x); },       \
        [](long double x, long double) { return std::name(x); } \
  }
constexpr std::array kLibraryFunctions = {
    SF_UNARY(exp), SF_UNARY(log), SF_UNARY(sin), SF_UNARY(cos),
    LibraryFunction{"pow", [](double x, double y) { return std::pow(x, y); },
                    [](long double x, long double y) { return std::pow(x, y); }}};
#undef SF_UNARY

// Two accurate methods agree on most arguments. So this also seeks out those whose result is all
// but halfway between two floats, where they disagree about as often as not.
bool AgreesWith(const LibraryFunction& function, int64_t slot) {
  constexpr int kHardCases = 24;
  constexpr long double kNearlyHalf = 0.49;
  constexpr double kExponent = 1.7;
  double x = 0.7;
  for (int hard_cases = 0; hard_cases < kHardCases;) {
    x += 0.00123456789;
    const double result = function.rounded(x, kExponent);
    if (result != CallHostFunction(slot, x, kExponent)) return false;
    const double spacing = std::ldexp(1, std::ilogb(result) - 52);
    hard_cases += std::abs(function.precise(x, kExponent) - result) > kNearlyHalf * spacing ? 1 : 0;
  }
  return true;
}

}  // namespace

void SetHostLoop(int64_t slot, const InnerLoop* loop) { host_loops[slot] = loop; }

const InnerLoop* HostLoop(int64_t slot) { return host_loops[slot].load(std::memory_order_relaxed); }

bool CallsCLibrary([[maybe_unused]] int64_t slot, [[maybe_unused]] std::string_view function) {
#ifdef __GLIBC__
  const auto* known = std::ranges::find(kLibraryFunctions, function, &LibraryFunction::name);
  if (known == kLibraryFunctions.end() || HostLoop(slot) == nullptr) return false;
  if (verdicts[slot] == Verdict::kUnknown)
    verdicts[slot] = AgreesWith(*known, slot) ? Verdict::kCallsCLibrary : Verdict::kHasOwnMethod;
  return verdicts[slot] == Verdict::kCallsCLibrary;
#else
  return false;
#endif
}

}  // namespace stillframe::runtime
