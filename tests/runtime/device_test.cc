#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <numeric>

#include "runtime/device/cpu_device.h"
#include "runtime/device/npu_device.h"

namespace stillframe::runtime {
namespace {

using testing::ElementsAre;

std::shared_ptr<Device> StartDevice(std::string_view name) {
  if (name == "cpu") return std::make_shared<CpuDevice>(nullptr);
  return std::make_shared<NpuDevice>(StartEmulator(SF_EMULATOR).value(), Seconds(20));
}

class DeviceTest : public testing::TestWithParam<std::string_view> {
 protected:
  std::shared_ptr<Device> device = StartDevice(GetParam());
};

TEST_P(DeviceTest, CopiesOnlyTheElementsOfAnArray) {
  std::array<int16_t, 8> numbers = {};
  std::iota(numbers.begin(), numbers.end(), 1);
  const Address block = device->Allocate(sizeof(numbers), 0).value();
  const OwnedBlock owned(*device, block);
  ASSERT_TRUE(device->Write(block, numbers.data(), sizeof(numbers)).ok());

  const std::array<int64_t, 2> extents = {2, 2};
  const std::array<int64_t, 2> strides = {-8, 4};
  std::array<int16_t, 8> copy = {};
  const Strided corners = {reinterpret_cast<char*>(&copy[4]), extents.data(), strides.data(), 2, 2};
  ASSERT_TRUE(device->CopyOut(corners, block + 8).ok());
  EXPECT_THAT(copy, ElementsAre(1, 0, 3, 0, 5, 0, 7, 0));

  ASSERT_TRUE(device->CopyIn(block + 10, corners).ok());
  ASSERT_TRUE(device->Read(numbers.data(), block, sizeof(numbers)).ok());
  EXPECT_THAT(numbers, ElementsAre(1, 1, 3, 3, 5, 5, 7, 7));
}

TEST_P(DeviceTest, SaysWhenItsMemoryIsFullAndGoesOn) {
  EXPECT_TRUE(absl::IsResourceExhausted(device->Allocate(INT64_MAX, 0).status()));
  const absl::StatusOr<Address> block = device->Allocate(100, 0);
  ASSERT_TRUE(block.ok());
  EXPECT_TRUE(device->Allocate(100, *block).ok());
  device->Free(*block);
}

INSTANTIATE_TEST_SUITE_P(Devices, DeviceTest, testing::Values("cpu", "npu"));

TEST(NpuDevice, FreesBlocksWithTheirOwnerAndJoinsThem) {
  constexpr int64_t kFifth = protocol::kDataBytes / 5;
  const std::shared_ptr<Device> device = StartDevice("npu");
  const Address owner = device->Allocate(8, 0).value();
  std::array<Address, 4> blocks = {};
  for (Address& block : blocks) block = device->Allocate(kFifth, owner).value();
  device->Free(blocks[1]);
  EXPECT_FALSE(device->Allocate(2 * kFifth, 0).ok());
  device->Free(owner);
  EXPECT_EQ(device->Allocate(4 * kFifth, 0).value(), owner);
}

}  // namespace
}  // namespace stillframe::runtime
