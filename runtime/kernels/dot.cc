#include "runtime/kernels/dot.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "runtime/kernels/launch.h"
#include "runtime/kernels/nest.h"
#include "runtime/math/fp_errors.h"
#include "runtime/tuning.h"

namespace stillframe::runtime {
namespace {

std::array<DotFunction, kDTypeCount> functions;

// One of the factors, or a contiguous copy of it where NumPy would make one.
template <typename Real>
class Factor {
 public:
  // NOLINTNEXTLINE(*-member-init): the array is written before it is read.
  Factor(const int64_t* slots, DotKind kind)
      : data_(std::bit_cast<char*>(slots[0])),
        stride_(slots[1]),
        needs_copy_(((slots[0] | slots[1]) & (sizeof(Real) - 1)) != 0 ||
                    (kind == DotKind::kOfCopies && stride_ <= 0)) {}
  Factor(const Factor&) = delete;
  Factor& operator=(const Factor&) = delete;
  ~Factor() {
    if (buffer_ != nullptr) BufferSet::Release(buffer_);
  }

  char* data() const { return data_; }
  int64_t stride() const { return stride_; }
  Real first() const { return *reinterpret_cast<Real*>(data_); }

  // Returns false if there is not enough memory.
  bool Prepare(CallContext& context, int64_t length) {
    return !needs_copy_ || Copy(context, length);
  }

 private:
  bool Copy(CallContext& context, int64_t length) {
    Real* copy = on_stack_.data();
    if (length > tuning::kLongestDotOnStack) {
      buffer_ = context.AllocateBytes(length * sizeof(Real), /*zeroed=*/false);
      if (buffer_ == nullptr) return false;
      copy = reinterpret_cast<Real*>(buffer_->data);
    }
    if (stride_ == -int64_t{sizeof(Real)} && std::bit_cast<intptr_t>(data_) % sizeof(Real) == 0) {
      const Real* end = reinterpret_cast<const Real*>(data_) + 1;
      std::reverse_copy(end - length, end, copy);
    } else {
      for (int64_t i = 0; i < length; ++i)
        std::memcpy(copy + i, data_ + (i * stride_), sizeof(Real));
    }
    data_ = reinterpret_cast<char*>(copy);
    stride_ = sizeof(Real);
    return true;
  }

  char* data_;
  int64_t stride_;
  bool needs_copy_;
  Buffer* buffer_ = nullptr;
  alignas(64) std::array<Real, tuning::kLongestDotOnStack> on_stack_;
};

}  // namespace

void SetDotFunction(DType dtype, DotFunction function) {
  functions[static_cast<int>(dtype)] = function;
}

template <typename Real>
int64_t Dot(CallContext* context, int64_t* arguments, int64_t site) {
  const DotFunction function =
      functions[static_cast<int>(sizeof(Real) == 4 ? DType::kFloat32 : DType::kFloat64)];
  const auto kind = static_cast<DotKind>(arguments[0]);
  const int64_t length = arguments[1];
  const int64_t work = tuning::kWorkOfLaunch + (length * tuning::kWorkOfDotTerm);
  context->Flush();
  Factor<Real> left(arguments + 2, kind);
  Factor<Real> right(arguments + 4, kind);
  if (!left.Prepare(*context, length) || !right.Prepare(*context, length)) return -1;
  if (work >= tuning::kWorkPerThread) context->NoteWorkOfLibrary(work);
  auto* result = reinterpret_cast<Real*>(arguments);
  const auto multiply = [&] {
    // `np.dot` multiplies single elements as scalars, which can change the sign of a zero.
    if (length == 1 && kind == DotKind::kOfCopies) {
      *result = left.first() * right.first();
    } else {
      function(left.data(), left.stride(), right.data(), right.stride(), result, length, nullptr);
    }
  };
  // Reading the flags takes as long as a short product. Only a result that is not finite can have
  // set one, so only then is the product repeated with the flags read.
  multiply();
  if (std::isfinite(*result)) return work;
  TakeLibraryFpErrors();
  multiply();
  return context->NoteFpErrors(site, TakeLibraryFpErrors()) ? work : -1;
}

template int64_t Dot<float>(CallContext*, int64_t*, int64_t);
template int64_t Dot<double>(CallContext*, int64_t*, int64_t);

}  // namespace stillframe::runtime
