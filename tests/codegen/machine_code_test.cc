#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <bit>
#include <numeric>

#include "support/test_graph.h"

namespace stillframe::ir {
namespace {

// For this processor, and for the plainest.
class MachineCode : public ::testing::TestWithParam<const char*>, protected testing::TestGraph {
 protected:
  Value* n = Extent();
  Value* a = Array({n});
  runtime::CallContext context;

  // Returns the exit's kind, and its first value as a double.
  std::pair<ExitKind, double> Run(const runtime::CpuProgram& code, std::span<double> vector) {
    std::vector<int64_t> inputs = {std::ssize(vector)};
    testing::PassVector(inputs, vector);
    int64_t output = 0;
    const ExitKind kind = graph.exits[code.function()(&context, inputs.data(), &output).exit].kind;
    context.Flush();
    return {kind, std::bit_cast<double>(output)};
  }
};
INSTANTIATE_TEST_SUITE_P(Processors, MachineCode, ::testing::Values("", "x86-64"));

TEST_P(MachineCode, TouchesNothingPastTheEnd) {
  Assign(a, Map(Op::kAdd, {a, a}));
  Return({Sum(a)});
  const auto code = Compile(GetParam());
  constexpr size_t kPage = 4096;
  auto* pages = static_cast<char*>(
      mmap(nullptr, 2 * kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ASSERT_EQ(mprotect(pages + kPage, kPage, PROT_NONE), 0);
  for (size_t length = 0; length < 100; ++length) {
    const std::span vector(reinterpret_cast<double*>(pages + kPage) - length, length);
    std::iota(vector.begin(), vector.end(), 1);
    EXPECT_EQ(Run(*code, vector),
              std::pair(ExitKind::kReturn, static_cast<double>(length * (length + 1))));
  }
  munmap(pages, 2 * kPage);
}

TEST_P(MachineCode, OverlappingAssignmentReadsFirst) {
  Value* shorter = builder.Subtract(n, builder.Int(1));
  Assign(Slice(a, 1, shorter), Map(Op::kNegative, {Slice(a, 0, shorter)}));
  Return({});
  std::vector<double> vector(20, 1);
  Run(*Compile(GetParam()), vector);
  EXPECT_THAT(std::vector(vector.begin() + 1, vector.end()), ::testing::Each(-1));
}

TEST_P(MachineCode, ErrorWarnsOrLeavesWithoutWriting) {
  Assign(a, Map(Op::kSqrt, {a}));
  Return({});
  const auto code = Compile(GetParam());
  std::vector<double> vector = {4, -1, 9};
  context.stopping_errors = kInvalid;
  EXPECT_EQ(Run(*code, vector).first, ExitKind::kError);
  EXPECT_THAT(vector, ::testing::ElementsAre(4, -1, 9));
  std::swap(context.stopping_errors, context.warning_errors);
  EXPECT_EQ(Run(*code, vector).first, ExitKind::kReturn);
  EXPECT_EQ(vector[2], 3);
  ASSERT_EQ(context.warnings.size(), 1);
  EXPECT_EQ(context.warnings[0].errors, kInvalid);
}

}  // namespace
}  // namespace stillframe::ir
