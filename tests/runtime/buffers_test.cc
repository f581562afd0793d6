#include "runtime/memory/buffers.h"

#include <gtest/gtest.h>

#include <bit>

#include "runtime/memory/allocator.h"

namespace stillframe::runtime {
namespace {

TEST(Allocator, AlignsAndKeepsContentsWhenResizing) {
  auto* data = static_cast<char*>(AllocateData(3, /*zeroed=*/true));
  EXPECT_EQ(std::bit_cast<uintptr_t>(data) % kDataAlignment, 0);
  data[2] = 7;
  data = static_cast<char*>(ResizeData(data, 1 << 20));
  EXPECT_EQ(data[0], 0);
  EXPECT_EQ(data[2], 7);
  FreeData(data);
  EXPECT_EQ(AllocateData(SIZE_MAX, false), nullptr);
}

TEST(BufferSet, ReusesOnlyWhatIsReleasedAndFits) {
  BufferSet buffers;
  Buffer* first = buffers.AllocateBytes(8000, false);
  first->data[0] = 1;
  BufferSet::Retain(first);
  BufferSet::Release(first);
  EXPECT_NE(buffers.AllocateBytes(8000, false), first);
  BufferSet::Release(first);
  const int64_t before = DataAllocationCount();
  EXPECT_EQ(buffers.AllocateBytes(7000, /*zeroed=*/true), first);
  EXPECT_EQ(first->data[0], 0);
  EXPECT_EQ(DataAllocationCount(), before);
  BufferSet::Release(first);
  EXPECT_EQ(buffers.AllocateBytes(8, false)->capacity, 8);
}

TEST(BufferSet, RefusesASizeThatOverflows) {
  BufferSet buffers;
  constexpr int64_t kHuge = int64_t{1} << 40;
  EXPECT_EQ(buffers.Allocate(DType::kFloat64, {kHuge, 0, kHuge}, {0, 0, 0}, false), nullptr);
  EXPECT_NE(buffers.Allocate(DType::kFloat64, {kHuge, 0}, {0, 0}, false), nullptr);
}

}  // namespace
}  // namespace stillframe::runtime
