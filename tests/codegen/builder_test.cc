#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "codegen/ir/text/printer.h"
#include "codegen/ir/verifier.h"
#include "support/test_graph.h"

namespace stillframe::ir {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class Building : public ::testing::Test, protected testing::TestGraph {
 protected:
  std::string Complaint() const { return std::string(Verify(graph).message()); }
};

TEST_F(Building, EqualSizesBecomeOneValue) {
  Value* n = Extent();
  Value* twice_shortened = builder.Subtract(builder.Add(n, builder.Int(-1)), builder.Int(1));
  EXPECT_EQ(twice_shortened, builder.Subtract(n, builder.Int(2)));
  EXPECT_TRUE(builder.Subtract(n, twice_shortened)->Is(2));
  EXPECT_EQ(builder.Maximum(n, builder.Int(0)), n);
}

TEST_F(Building, RangesDecideOnlyWhatIsCertain) {
  Value* any = Scalar(DType::kInt64);
  EXPECT_TRUE(builder.Apply(Op::kAddWraps, {Extent(), builder.Int(1)})->Is(0));
  EXPECT_FALSE(builder.Apply(Op::kAddWraps, {any, builder.Int(1)})->is_constant());
  EXPECT_TRUE(builder.Less(builder.And(any, builder.Int(255)), builder.Int(256))->Is(1));
  EXPECT_TRUE(builder.Apply(Op::kFloorDivide, {builder.Int(-7), builder.Int(2)})->Is(-4));
}

TEST_F(Building, FloatAlgebraIsLeftAlone) {
  Value* x = Scalar(DType::kFloat64);
  EXPECT_NE(builder.Add(x, builder.Float(DType::kFloat64, 0)), x);
  EXPECT_FALSE(builder.Equal(x, x)->is_constant());
}

TEST_F(Building, BranchesShareNothingAndJoinInABlock) {
  Value* x = Scalar(DType::kInt64);
  Node* branch = builder.Append(Op::kIf, {Scalar(DType::kBool)});
  std::vector<Region*> sides;
  Values squares;
  for (int side = 0; side < 2; ++side) {
    builder.SetRegion(sides.emplace_back(graph.NewRegion(branch)));
    squares.push_back(builder.Multiply(x, x));
  }
  const Builder::Join join = builder.JoinRegions(sides);
  for (int side = 0; side < 2; ++side) join.breaks[side]->operands = {squares[side]};
  Return({graph.AddResult(join.block, x->type)});
  EXPECT_EQ(Complaint(), "");
  EXPECT_EQ(Print(graph), R"(graph (%0: i64, %1: bool) {
  %2: i64 = block ^0 {
    if %1 {
      %3: i64 = multiply %0, %0
      break ^0 %3
    } else {
      %4: i64 = multiply %0, %0
      break ^0 %4
    }
  }
  exit -> e0 = Return s1(%2)
}
)");
  graph.snapshots.back().values = {squares[0]};
  EXPECT_THAT(Complaint(), HasSubstr("not visible"));
}

TEST_F(Building, VerifierWantsATerminatorAndMatchingTypes) {
  builder.Pure(Op::kAdd, {Scalar(DType::kInt64), Scalar(DType::kFloat64)},
               Type::Scalar(DType::kFloat64));
  EXPECT_THAT(Complaint(), HasSubstr("no terminator"));
  Return({});
  EXPECT_THAT(Complaint(), HasSubstr("wrong type"));
}

TEST_F(Building, ViewsKeepWhatTheyCanOfALayout) {
  Value* matrix = Array({Extent(), Extent()});
  const auto layout_with = [&](int axis, int64_t step) {
    ViewMap map = ViewMap::Identity(builder, matrix);
    map.axes[axis] = {axis, builder.Int(step), Extent()};
    return View(builder, matrix, map)->type.layout.packing;
  };
  EXPECT_EQ(layout_with(0, 1), Packing::kContiguous);
  EXPECT_EQ(layout_with(0, 2), Packing::kUnitInner);
  EXPECT_EQ(layout_with(1, 1), Packing::kUnitInner);
  EXPECT_EQ(layout_with(1, -1), Packing::kStrided);
}

TEST_F(Building, COrderWinsADisagreement) {
  Value* matrix = Array({Extent(), Extent()});
  Value* transposed = Transpose(builder, matrix, {1, 0});
  Value* row = BroadcastTo(builder, Array({Extent()}), matrix->type.shape);
  EXPECT_THAT(ResultOrder(2, Values{transposed, row}), ElementsAre(1, 0));
  EXPECT_THAT(ResultOrder(2, Values{transposed, matrix}), ElementsAre(0, 1));
}

}  // namespace
}  // namespace stillframe::ir
