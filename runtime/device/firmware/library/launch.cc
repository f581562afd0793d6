// Implements `sf.launch` on the device. It runs a kernel, through scratch memory if the output
// overlaps an input or an error could stop the region.
//
// The arguments are laid out as for a `runtime::KernelFunction`. Only the low 32 bits of pointers
// and strides are used.
#include "runtime/device/firmware/context.h"
#include "runtime/device/firmware/library/vectors.h"
#include "runtime/kernels/kernel_info.h"

namespace stillframe::firmware {
namespace {

using runtime::KernelInfo;
using runtime::protocol::Report;
using runtime::protocol::Topic;
using Kernel = uint32_t (*)(const int64_t* arguments, Context* context);

// Costs are estimated for a CPU. They are scaled by this, so that polls come about as often in
// time.
constexpr int64_t kSlowness = 32;
constexpr int64_t kWorkOfLaunch = 1000;
constexpr uint64_t kLongWork = 10'000'000;

struct Nest {
  int32_t Extent(int32_t loop) const { return static_cast<int32_t>(arguments[loop]); }
  int64_t* Slots(int32_t array) const { return arguments + rank + (array * (rank + 1)); }
  uint32_t Address(int32_t array) const { return Slots(array)[0]; }
  int32_t Stride(int32_t array, int32_t loop) const {
    return static_cast<int32_t>(Slots(array)[loop + 1]);
  }
  int32_t ItemSize(int32_t array) const {
    return static_cast<int32_t>(info.arrays()[array].item_size);
  }
  bool IsReduced(int32_t loop) const { return ((info.reduced_loops >> loop) & 1) != 0; }

  const KernelInfo& info;
  int32_t rank;
  int64_t* arguments;
};

struct Bytes {
  uint32_t begin;
  uint32_t end;
};

Bytes BytesOf(const Nest& nest, int32_t array) {
  Bytes bytes = {nest.Address(array), nest.Address(array) + nest.ItemSize(array)};
  for (int32_t loop = 0; loop < nest.rank; ++loop) {
    const int32_t reach = (nest.Extent(loop) - 1) * nest.Stride(array, loop);
    (reach < 0 ? bytes.begin : bytes.end) += reach;
  }
  return bytes;
}

bool InterferesWithOutput(const Nest& nest, int32_t array) {
  const Bytes output = BytesOf(nest, 0);
  const Bytes input = BytesOf(nest, array);
  if (input.begin >= output.end || output.begin >= input.end) return false;
  bool are_same =
      nest.Address(0) == nest.Address(array) && nest.ItemSize(0) == nest.ItemSize(array);
  for (int32_t loop = 0; loop < nest.rank; ++loop)
    are_same &= nest.Stride(0, loop) == nest.Stride(array, loop);
  return !are_same;
}

// Copies packed elements to the strided output. Returns the address after the last one that it
// read.
const char* Spread(const Nest& nest, int32_t loop, char* target, const int32_t* strides,
                   const char* packed) {
  const int32_t size = nest.ItemSize(0);
  const int32_t count = nest.IsReduced(loop) ? 1 : nest.Extent(loop);
  if (loop == nest.rank - 1) {
    if (strides[loop] == size) {
      __builtin_memcpy(target, packed, count * size);
    } else {
      CopyItems(target, strides[loop], packed, size, count, size);
    }
    return packed + (count * size);
  }
  for (int32_t i = 0; i < count; ++i)
    packed = Spread(nest, loop + 1, target + (i * strides[loop]), strides, packed);
  return packed;
}

[[gnu::noinline]] uint32_t RunThroughScratch(Context* context, Kernel kernel, const Nest& nest) {
  auto* target = reinterpret_cast<char*>(nest.Address(0));
  int32_t strides[runtime::protocol::kMostAxes];
  int32_t bytes = nest.ItemSize(0);
  for (int32_t loop = nest.rank - 1; loop >= 0; --loop) {
    strides[loop] = nest.Stride(0, loop);
    if (nest.IsReduced(loop)) continue;
    nest.Slots(0)[loop + 1] = bytes;
    bytes *= nest.Extent(loop);
  }
  void* scratch = context->allocate(bytes, context);
  if (scratch == nullptr) return kKernelFailed;
  nest.Slots(0)[0] = reinterpret_cast<uintptr_t>(scratch);
  const uint32_t errors = kernel(nest.arguments, context);
  if ((errors & (kKernelFailed | context->stopping_errors)) == 0)
    Spread(nest, 0, target, strides, static_cast<const char*>(scratch));
  context->free(scratch);
  return errors;
}

[[gnu::noinline]] uint32_t Overwrite(Context* context, Kernel kernel, const Nest& nest) {
  const KernelInfo& info = nest.info;
  const int64_t* end_of_scalars =
      nest.Slots(static_cast<int32_t>(info.array_count)) + info.scalar_count;
  bool needs_scratch = (info.possible_errors & context->stopping_errors) != 0 ||
                       (info.gathers_from_output != 0 && (end_of_scalars[-1] & 1) != 0);
  for (int32_t array = 1; array < static_cast<int32_t>(info.array_count); ++array) {
    if (info.arrays()[array].may_overlap_output == 0 || !InterferesWithOutput(nest, array))
      continue;
    // NumPy's own copy may read what it has just written in this case, so it is left to NumPy.
    const int32_t from = nest.Stride(array, 0);
    const int32_t to = nest.Stride(0, 0);
    if (info.is_vector_copy != 0 && from != to && from != 0 && (from < 0) == (to < 0))
      return kKernelFailed;
    needs_scratch = true;
  }
  return needs_scratch ? RunThroughScratch(context, kernel, nest) : kernel(nest.arguments, context);
}

[[gnu::noinline]] int32_t Tell(Context* context, Topic topic, int64_t first, int64_t second) {
  Report report = {.topic = topic, .values = {first, second}};
  return context->ask(report);
}

}  // namespace

// Returns the work done, or -1 if the kernel has failed and changed nothing that existed before.
int64_t Launch(Context* context, Kernel kernel, const KernelInfo& info, int64_t* arguments,
               int64_t site) asm("sf.launch");

int64_t Launch(Context* context, Kernel kernel, const KernelInfo& info, int64_t* arguments,
               int64_t site) {
  const Nest nest = {info, static_cast<int32_t>(info.rank), arguments};
  uint64_t work = info.cost;
  for (int32_t loop = 0; loop < nest.rank; ++loop) {
    if (arguments[loop] == 0 && !nest.IsReduced(loop)) return kWorkOfLaunch;
    if (arguments[loop] >= runtime::protocol::kDataBytes) return -1;
    work *= static_cast<uint32_t>(arguments[loop]);
  }
  if (work >= kLongWork) Tell(context, Topic::kLongWork, static_cast<int64_t>(work), 0);
  const bool is_careful = info.may_overlap != 0 ||
                          (info.writes != runtime::Writes::kNew && context->stopping_errors != 0);
  const uint32_t errors =
      is_careful ? Overwrite(context, kernel, nest) : kernel(arguments, context);
  if (errors != 0 &&
      ((errors & kKernelFailed) != 0 || Tell(context, Topic::kErrors, site, errors) < 0))
    return -1;
  return (static_cast<int64_t>(work) + kWorkOfLaunch) * kSlowness;
}

}  // namespace stillframe::firmware
