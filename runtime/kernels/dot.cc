#include "runtime/kernels/dot.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <vector>

#include "runtime/kernels/launch.h"

namespace stillframe::runtime {
namespace {

constexpr int64_t kWorkOfTerm = 12;

std::array<DotFunction, kDTypeCount> functions;

struct Vector {
  char* data;
  int64_t stride;

  bool IsAligned(int64_t size) const {
    return ((std::bit_cast<intptr_t>(data) | stride) & (size - 1)) == 0;
  }
};

template <typename Real>
Vector Forwards(Vector vector, int64_t length, int side) {
  if (vector.stride > 0) return vector;
  thread_local std::array<std::vector<Real>, 2> copies;
  std::vector<Real>& copy = copies[side];
  if (std::ssize(copy) < length) copy.resize(length);
  const Real* end = reinterpret_cast<const Real*>(vector.data) + 1;
  std::reverse_copy(end - length, end, copy.data());
  return {reinterpret_cast<char*>(copy.data()), sizeof(Real)};
}

}  // namespace

void SetDotFunction(DType dtype, DotFunction function) {
  functions[static_cast<int>(dtype)] = function;
}

template <typename Real>
int64_t Dot(CallContext* context, const int64_t* arguments, int64_t inputs, DotKind kind) {
  const DotFunction function =
      functions[static_cast<int>(sizeof(Real) == 4 ? DType::kFloat32 : DType::kFloat64)];
  const int64_t length = arguments[0];
  if (length > kLongestDot || function == nullptr) return 0;
  const auto array = [&](int64_t number) {
    return Vector{std::bit_cast<char*>(arguments[1 + (2 * number)]), arguments[2 + (2 * number)]};
  };
  Vector left = array(1);
  Vector right = array(inputs);
  if (!left.IsAligned(sizeof(Real)) || !right.IsAligned(sizeof(Real))) return 0;
  // To gather a strided vector would take longer than the product.
  const auto is_dense = [](Vector vector) { return std::abs(vector.stride) == sizeof(Real); };
  if (kind == DotKind::kOfCopies && !(is_dense(left) && is_dense(right))) return 0;
  context->Flush();
  if (kind == DotKind::kOfCopies) {
    left = Forwards<Real>(left, length, 0);
    right = Forwards<Real>(right, length, 1);
  }
  auto* result = reinterpret_cast<Real*>(array(0).data);
  function(left.data, left.stride, right.data, right.stride, result, length, nullptr);
  return std::isfinite(*result) ? kWorkOfLaunch + (length * kWorkOfTerm) : 0;
}

template int64_t Dot<float>(CallContext*, const int64_t*, int64_t, DotKind);
template int64_t Dot<double>(CallContext*, const int64_t*, int64_t, DotKind);

}  // namespace stillframe::runtime
