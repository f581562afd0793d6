#include "runtime/memory/buffers.h"

#include <gtest/gtest.h>

#include <bit>

#include "runtime/call_context.h"
#include "runtime/memory/allocator.h"
#include "runtime/memory/pool.h"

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
  CallContext context;
  Buffer* first = context.AllocateBytes(8000, false);
  first->data[0] = 1;
  BufferSet::Retain(first);
  BufferSet::Release(first);
  EXPECT_NE(context.AllocateBytes(8000, false), first);
  BufferSet::Release(first);
  const int64_t before = DataAllocationCount();
  EXPECT_EQ(context.AllocateBytes(7000, /*zeroed=*/true), first);
  EXPECT_EQ(first->data[0], 0);
  EXPECT_EQ(DataAllocationCount(), before);
  BufferSet::Release(first);
  EXPECT_EQ(context.AllocateBytes(8, false)->capacity, 8);
}

class Pool : public ::testing::Test {
 protected:
  static constexpr size_t kBytes = size_t{1} << 20;

  void SetUp() override { ReleasePool(); }
  static void* Take(size_t bytes, bool zeroed = false) {
    return AllocateData(bytes, zeroed, /*is_pooled=*/true);
  }
};

TEST_F(Pool, ServesABlockAgainAndClearsIt) {
  auto* first = static_cast<char*>(Take(kBytes));
  first[kBytes / 2] = 1;
  FreeData(first);
  EXPECT_GE(PooledBytes(), kBytes);
  auto* second = static_cast<char*>(Take(kBytes - 100, /*zeroed=*/true));
  EXPECT_EQ(second, first);
  EXPECT_EQ(second[kBytes / 2], 0);
  EXPECT_EQ(PooledBytes(), 0);
  FreeData(second);
}

TEST_F(Pool, KeepsSmallBlocksOfSeveralSizesThatRecur) {
  for (int call = 0; call < 3; ++call) {
    FreeData(Take(kBytes));
    FreeData(Take(2 * kBytes));
  }
  EXPECT_GE(PooledBytes(), 3 * kBytes);
}

TEST_F(Pool, KeepsOnlyTheLastOfShrinkingSizes) {
  for (const size_t bytes : {8 * kBytes, 4 * kBytes, 2 * kBytes}) FreeData(Take(bytes));
  EXPECT_LT(PooledBytes(), 3 * kBytes);
}

TEST_F(Pool, MakesRoomForWhatItCannotServe) {
  FreeData(Take(kBytes));
  void* larger = Take(size_t{16} << 20);
  EXPECT_EQ(PooledBytes(), 0);
  FreeData(larger);
}

TEST_F(Pool, KeepsToItsLimit) {
  std::vector<void*> blocks(5);
  for (void*& block : blocks) block = Take(PoolLimit() / 3);
  for (void* block : blocks) FreeData(block);
  EXPECT_GT(PooledBytes(), PoolLimit() / 2);
  EXPECT_LE(PooledBytes(), PoolLimit());
  ReleasePool();
  EXPECT_EQ(PooledBytes(), 0);
}

}  // namespace
}  // namespace stillframe::runtime
