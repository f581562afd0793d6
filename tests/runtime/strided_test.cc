#include "runtime/kernels/strided.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>

namespace stillframe::runtime {
namespace {

constexpr int64_t kLength = 4;
constexpr int64_t kForward = 1;
constexpr int64_t kBackward = -1;
constexpr int64_t kEveryOther = 2;

class StridedBytes : public ::testing::Test {
 protected:
  Strided At(int first, const int64_t* stride) { return {&bytes[first], &kLength, stride, 1, 1}; }

  std::array<char, 10> bytes = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9};
};

TEST_F(StridedBytes, OnlyOtherElementsInterfere) {
  EXPECT_FALSE(Interferes(At(0, &kForward), At(0, &kForward)));
  EXPECT_FALSE(Interferes(At(0, &kForward), At(4, &kForward)));
  EXPECT_FALSE(Interferes(At(0, &kForward), At(7, &kBackward)));
  EXPECT_FALSE(Interferes(At(3, &kEveryOther), At(0, &kEveryOther)));
  EXPECT_TRUE(Interferes(At(2, &kEveryOther), At(0, &kEveryOther)));
  EXPECT_TRUE(Interferes(At(0, &kForward), At(3, &kForward)));
  EXPECT_TRUE(Interferes(At(0, &kForward), At(6, &kBackward)));
}

TEST_F(StridedBytes, SpreadingInPlaceReadsWhatItWrote) {
  EXPECT_TRUE(NumpyCopyReadsItsOwnWrites(At(0, &kEveryOther), At(0, &kForward)));
  EXPECT_FALSE(NumpyCopyReadsItsOwnWrites(At(0, &kForward), At(0, &kEveryOther)));
  EXPECT_FALSE(NumpyCopyReadsItsOwnWrites(At(1, &kForward), At(0, &kForward)));
}

TEST_F(StridedBytes, Copies) {
  Copy(At(9, &kBackward), At(0, &kForward));
  EXPECT_THAT(bytes, ::testing::ElementsAre(0, 1, 2, 3, 4, 5, 3, 2, 1, 0));
}

}  // namespace
}  // namespace stillframe::runtime
