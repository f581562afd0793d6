#include "runtime/imports.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "runtime/call_context.h"
#include "runtime/kernels/compress.h"
#include "runtime/kernels/dot.h"
#include "runtime/kernels/inner_loops.h"
#include "runtime/kernels/launch.h"
#include "runtime/kernels/matmul.h"
#include "runtime/kernels/pairwise_sum.h"
#include "runtime/math/functions.h"
#include "runtime/math/gamma.h"
#include "runtime/math/host_math.h"
#include "runtime/math/scalar_math.h"
#include "runtime/threads/parallel_for.h"

// SLEEF's header declares only the forms for the CPU that this file is compiled for, and here only
// their addresses are needed. These are its deterministic forms: no lane affects another's result.
#define SF_SLEEF_FORMS(FORM, name, ulp)                          \
  FORM(Sleef_cinz_##name##f4_u##ulp##sse2, #name ".f32.128")     \
  FORM(Sleef_cinz_##name##d2_u##ulp##sse2, #name ".f64.128")     \
  FORM(Sleef_finz_##name##f8_u##ulp##avx2, #name ".f32.256")     \
  FORM(Sleef_finz_##name##d4_u##ulp##avx2, #name ".f64.256")     \
  FORM(Sleef_finz_##name##f16_u##ulp##avx512f, #name ".f32.512") \
  FORM(Sleef_finz_##name##d8_u##ulp##avx512f, #name ".f64.512")
#define SF_DECLARE_FORM(symbol, import_name) extern "C" void symbol();
#define SF_DECLARE(name, ulp) SF_SLEEF_FORMS(SF_DECLARE_FORM, name, ulp)
SF_SLEEF_FUNCTIONS(SF_DECLARE)

// The C++ compiler's support routine that converts float16 to float32.
// NOLINTBEGIN(clang-diagnostic-reserved-identifier,readability-identifier-naming)
extern "C" void __extendhfsf2();
// NOLINTEND(clang-diagnostic-reserved-identifier,readability-identifier-naming)

namespace stillframe::runtime {
namespace {

// The support routine that narrows to float16 does not set the overflow flag in MXCSR, which is
// where errors are read from.
template <typename Wide>
_Float16 ToFloat16(Wide number) {
  const auto narrow = static_cast<_Float16>(number);
  if (std::isinf(static_cast<float>(narrow)) && std::isfinite(number)) RaiseFpErrors(kOverflow);
  return narrow;
}

// `description` holds the dtype, whether to clear the array, the rank, the shape and the strides.
// The array may reuse the buffer `dying`, unless something else still refers to that. For
// `reserved`, see `BufferSet::Reserve`.
Buffer* AllocateAs(CallContext* context, const int64_t* description, Buffer* dying,
                   Buffer** reserved) {
  const auto dtype = static_cast<DType>(description[0]);
  const int64_t* shape = description + 3;
  const int64_t* strides = shape + description[2];
  // As in NumPy, the product of the other extents must not overflow even if one axis is empty.
  int64_t bytes = SizeOf(dtype);
  for (const int64_t* extent = shape; extent != strides; ++extent) {
    if (*extent != 0 && __builtin_mul_overflow(bytes, *extent, &bytes)) return nullptr;
  }
  if (std::find(shape, strides, 0) != strides) bytes = 0;
  Buffer* buffer = dying;
  if (dying != nullptr && dying->references == 1 && dying->shadow == nullptr &&
      !dying->is_reserved && dying->Fits(bytes) && context->strategy.computes_in_place) {
    BufferSet::Retain(dying);
  } else if (reserved != nullptr && context->strategy.reuses_buffers &&
             (*reserved == nullptr || (*reserved)->references == 0)) {
    buffer = context->buffers.Reserve(*reserved, bytes);
  } else {
    buffer = context->AllocateBytes(bytes, description[1] != 0);
  }
  if (buffer == nullptr) return nullptr;
  buffer->dtype = dtype;
  // For an axis or two, `resize` and `assign` take several times as long.
  const auto rank = static_cast<size_t>(description[2]);
  while (buffer->shape.size() > rank) {
    buffer->shape.pop_back();
    buffer->strides.pop_back();
  }
  for (size_t axis = 0; axis < rank; ++axis) {
    if (axis == buffer->shape.size()) {
      buffer->shape.push_back(0);
      buffer->strides.push_back(0);
    }
    buffer->shape[axis] = shape[axis];
    buffer->strides[axis] = strides[axis];
  }
  return buffer;
}

Buffer* Allocate(CallContext* context, const int64_t* description, Buffer* dying) {
  return AllocateAs(context, description, dying, nullptr);
}

Buffer* AllocateReserved(CallContext* context, const int64_t* description, Buffer** reserved) {
  return AllocateAs(context, description, nullptr, reserved);
}

void Flush(CallContext* context) { context->Flush(); }

int64_t HasWarning(CallContext* context) {
  context->Flush();
  return std::ranges::any_of(context->warnings,
                             [](const FpWarning& one) { return one.repeats != 0; })
             ? 1
             : 0;
}

void Retain(int64_t handle) {
  if (!IsBorrowed(handle)) BufferSet::Retain(std::bit_cast<Buffer*>(handle));
}

void Release(int64_t handle) {
  if (!IsBorrowed(handle)) BufferSet::Release(std::bit_cast<Buffer*>(handle));
}

// `Poll`, `Perform`, `NoteErrors` and `NoteResult` return a negative number to make the region
// leave.
int64_t Poll(CallContext* context, int64_t keeps_work) {
  context->Flush();
  ++context->polls;
  if (!context->Poll(keeps_work != 0)) return -1;
  return std::exchange(context->wants_next_poll, false) ? tuning::kWorkBetweenPolls : 0;
}

int64_t FinishCall(CallContext* context, int64_t operation, int64_t exit, int64_t* slots) {
  return context->FinishCall(operation, exit, slots);
}

int64_t Perform(CallContext* context, int64_t operation, int64_t* slots) {
  context->Flush();
  return context->Perform(operation, slots);
}

void CollectGarbage(CallContext* context, const int64_t* roots, int64_t count) {
  context->Flush();
  context->CollectGarbage({roots, static_cast<size_t>(count)});
}

void* HostState(CallContext* context) { return context->host_state; }

int64_t* IterationCounters(CallContext* context) { return context->iterations.data(); }

void Mark(CallContext* context, int64_t location) {
  context->Flush();
  context->Mark(location);
}

int64_t NoteErrors(CallContext* context, int64_t site, int64_t errors) {
  context->Flush();  // The warnings of deferred kernels must come first.
  const size_t known = context->warnings.size();
  return context->NoteFpErrors(site, errors) ? context->StampWarnings(known) : -1;
}

int64_t NoteResult(CallContext* context, int64_t site, Pole pole, double first, double second,
                   double result) {
  return NoteErrors(context, site, ClassifyFpError(first, second, result, pole));
}

int64_t PushOnTape(CallContext* context, const int64_t* slots, int64_t count, int64_t buffers) {
  return context->tape().Push(slots, count, buffers);
}

void PopFromTape(CallContext* context, int64_t* slots, int64_t count) {
  context->tape().Pop(*context, slots, count);
}

int64_t ActOnTape(CallContext* context, TapeAction action, int64_t operand) {
  return context->tape().Act(*context, action, operand);
}

int64_t StoppingErrors(const CallContext* context) { return context->stopping_errors; }

// The compiler emits no call of this. Machine code in existing packages may offer a dot product
// here before it runs its own kernel, and 0 declines the offer.
int64_t DeclineDot() { return 0; }

template <typename Function>
Import Named(const char* name, Function* function) {
  return {name, reinterpret_cast<void*>(function)};
}

}  // namespace

std::vector<Import> Imports() {
#define SF_UNARY(name) \
  Named<float(float)>("sf." #name ".f32", name##f), Named<double(double)>("sf." #name ".f64", name),
#define SF_BINARY(name)                                    \
  Named<float(float, float)>("sf." #name ".f32", name##f), \
      Named<double(double, double)>("sf." #name ".f64", name),
#define SF_FORM(symbol, import_name) Named("sf." import_name, symbol),
#define SF_SLEEF(name, ulp) SF_SLEEF_FORMS(SF_FORM, name, ulp)
  return {
      Named("sf.allocate", Allocate), Named("sf.retain", Retain), Named("sf.release", Release),
      Named("sf.launch", Launch), Named("sf.settle", FlushBatchIfTouched), Named("sf.flush", Flush),
      Named("sf.share_loop", RunParallelLoop), Named("sf.stopping_errors", StoppingErrors),
      Named("sf.matmul", Matmul<DotKind::kNone>),
      Named("sf.numpy_matmul", Matmul<DotKind::kInPlace>),
      Named("sf.numpy_dot", Matmul<DotKind::kOfCopies>), Named("sf.vector_product.f32", Dot<float>),
      Named("sf.vector_product.f64", Dot<double>), Named("sf.dot.f32", DeclineDot),
      Named("sf.dot.f64", DeclineDot), Named("sf.begin_sum.f32", PairwiseSum<float>::Begin),
      Named("sf.begin_sum.f64", PairwiseSum<double>::Begin),
      Named("sf.add_to_sum.f32", PairwiseSum<float>::Add),
      Named("sf.add_to_sum.f64", PairwiseSum<double>::Add), Named("sf.compress", Compress),
      Named("sf.has_warning", HasWarning), Named("sf.call_loop", CallLoop),
      Named("sf.call_loop_where", CallLoopWhere), Named("sf.host_loop", HostLoop),
      Named("sf.host_function.f32", CallHostFunction<float>),
      Named("sf.host_function.f64", CallHostFunction<double>),
      Named("sf.host_vector.f32", CallHostLoop<float>),
      Named("sf.host_vector.f64", CallHostLoop<double>), Named("sf.call_core_loop", CallCoreLoop),
      Named("sf.poll", Poll), Named("sf.perform", Perform), Named("sf.finish_call", FinishCall),
      Named("sf.note_errors", NoteErrors), Named("sf.note_result", NoteResult),
      Named("sf.allocate_reserved", AllocateReserved), Named("sf.mark", Mark),
      Named("sf.tidy", CollectGarbage), Named("sf.host_state", HostState),
      Named("sf.iteration_counters", IterationCounters), Named("sf.tape_push", PushOnTape),
      Named("sf.tape_pop", PopFromTape), Named("sf.tape", ActOnTape), Named("sf.shadow", ShadowOf),
      Named("sf.integer_power_overflows", IntegerPowerOverflows),
      Named("sf.isqrt.i64", IntegerSqrt), Named("sf.factorial.i64", Factorial),
      Named("sf.gcd.i64", Gcd), Named("sf.lcm.i64", Lcm), Named("sf.comb.i64", Combinations),
      Named("sf.tgamma.f64", Gamma), Named("sf.lgamma.f64", LogGamma), Named("sf.norm.f64", Norm),
      Named("sf.certain_norm.f64", CertainNorm), Named("sf.ldexp.f64", TimesPowerOfTwo),
      Named("sf.patch_lanes.f32", PatchLanes<float>),
      Named("sf.patch_lanes.f64", PatchLanes<double>), Named("sf.remainder.f32", Remainder<float>),
      Named("sf.remainder.f64", Remainder<double>),
      Named("sf.floor_divide.f32", FloorDivide<float>),
      Named("sf.floor_divide.f64", FloorDivide<double>),
      // LLVM calls these by their own names when the CPU has no instruction for the job.
      Named("memcpy", memcpy), Named("__extendhfsf2", __extendhfsf2),
      Named("__truncsfhf2", ToFloat16<float>), Named("__truncdfhf2", ToFloat16<double>),
      Named("memmove", memmove), Named("memset", memset), Named<double(double)>("floor", floor),
      Named<double(double)>("ceil", ceil), Named<double(double)>("trunc", trunc),
      Named<double(double)>("nearbyint", nearbyint), Named("floorf", floorf), Named("ceilf", ceilf),
      Named<double(double, double, double)>("fma", fma), Named("fmaf", fmaf),
      Named("truncf", truncf), Named("nearbyintf", nearbyintf),
      SF_UNARY_LIBM_FUNCTIONS(SF_UNARY) SF_BINARY_LIBM_FUNCTIONS(SF_BINARY)
          SF_SLEEF_FUNCTIONS(SF_SLEEF)};
}

}  // namespace stillframe::runtime
