// Implements on the device the functions that a region imports, as runtime/imports.cc does on the
// host. Arrays are managed here, and anything that needs the host becomes a request to it.
// `sf.launch` is in launch.cc.
#include "runtime/device/firmware/context.h"
#include "runtime/device/firmware/library/vectors.h"
#include "runtime/math/error_bits.h"

namespace stillframe::firmware {
namespace {

using runtime::protocol::ArrayRecord;
using runtime::protocol::Report;
using runtime::protocol::Topic;

int64_t Request(Context* context, Topic topic, int64_t first, int64_t second = 0) {
  Report report;
  report.topic = topic;
  report.values[0] = first;
  report.values[1] = second;
  return context->ask(report);
}

// `sf.release` gets no context, so the function that frees an array is stored just before its data.
using FreeFunction = void (*)(void*);
FreeFunction& FreeOf(ArrayRecord* array) {
  return reinterpret_cast<FreeFunction*>(static_cast<uintptr_t>(array->data))[-1];
}

bool IsBorrowed(const ArrayRecord* array) { return (reinterpret_cast<uintptr_t>(array) & 1) != 0; }

}  // namespace

ArrayRecord* Allocate(Context* context, const int64_t* description) asm("sf.allocate");
void Retain(ArrayRecord* array) asm("sf.retain");
void Release(ArrayRecord* array) asm("sf.release");
int64_t Poll(Context* context, int64_t keeps_work) asm("sf.poll");
int64_t Perform(Context* context, int64_t piece, int64_t* slots) asm("sf.perform");
int64_t NoteErrors(Context* context, int64_t site, int64_t errors) asm("sf.note_errors");
int64_t NoteResult(Context* context, int64_t site, int64_t pole, double first, double second,
                   double result) asm("sf.note_result");

ArrayRecord* Allocate(Context* context, const int64_t* description) {
  const auto rank = static_cast<int32_t>(description[2]);
  const int64_t* shape = description + 3;
  uint64_t bytes = runtime::protocol::kItemSizes[description[0]];
  bool is_empty = false;
  for (int32_t axis = 0; axis < rank; ++axis) {
    if (shape[axis] >= runtime::protocol::kDataBytes) return nullptr;
    is_empty |= shape[axis] == 0;
    if (shape[axis] != 0)
      bytes = uint64_t{static_cast<uint32_t>(bytes)} * static_cast<uint32_t>(shape[axis]);
    if (bytes >= runtime::protocol::kDataBytes) return nullptr;
  }
  if (is_empty) bytes = 0;
  const uint32_t header = (sizeof(ArrayRecord) + (2 * sizeof(int64_t) * rank) +
                           sizeof(FreeFunction) + kVectorBytes - 1) &
                          -kVectorBytes;
  auto* array = static_cast<ArrayRecord*>(context->allocate(header + bytes, context));
  if (array == nullptr) return nullptr;
  char* data = reinterpret_cast<char*>(array) + header;
  *array = {reinterpret_cast<uintptr_t>(data), static_cast<int64_t>(bytes), 1,
            static_cast<int32_t>(description[0]), rank};
  for (int32_t i = 0; i < 2 * rank; ++i) reinterpret_cast<int64_t*>(array + 1)[i] = shape[i];
  FreeOf(array) = context->free;
  if (description[1] != 0) {
    for (uint32_t i = 0; i * kVectorBytes < static_cast<uint32_t>(bytes); ++i)
      reinterpret_cast<Vector*>(data)[i] = Q6_V_vzero();
  }
  return array;
}

void Retain(ArrayRecord* array) {
  if (!IsBorrowed(array)) ++array->references;
}

void Release(ArrayRecord* array) {
  if (!IsBorrowed(array) && --array->references == 0) FreeOf(array)(array);
}

int64_t Poll(Context* context, int64_t keeps_work) {
  return Request(context, Topic::kPoll, keeps_work);
}

int64_t Perform(Context* context, int64_t piece, int64_t* slots) {
  return Request(context, Topic::kPiece, piece, reinterpret_cast<uintptr_t>(slots));
}

int64_t NoteErrors(Context* context, int64_t site, int64_t errors) {
  if ((errors & context->stopping_errors) != 0) return -1;
  return (errors & kMayOccur) != 0 ? 0 : Request(context, Topic::kErrors, site, errors);
}

int64_t NoteResult(Context* context, int64_t site, int64_t pole, double first, double second,
                   double result) {
  if (__builtin_isnan(first) || __builtin_isnan(second)) return 0;
  Report report = {
      .topic = Topic::kResult,
      .values = {site, pole, __builtin_bit_cast(int64_t, first),
                 __builtin_bit_cast(int64_t, second), __builtin_bit_cast(int64_t, result)}};
  return context->ask(report);
}

}  // namespace stillframe::firmware
