#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "support/test_graph.h"

namespace stillframe::ir {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

class Passes : public ::testing::Test, protected testing::TestGraph {
 protected:
  Value* n = Extent();
  Value* a = Array({n});
};

TEST_F(Passes, ChainFusesAndDeadWorkGoes) {
  Map(Op::kExp, {a});
  Value* square = Map(Op::kMultiply, {a, a});
  Return({Map(Op::kAdd, {square, square})});
  EXPECT_EQ(After("fusion"), R"(graph(%0: i64, %1: f64[%0]) {
  %2: f64[%0] = fused multiply %1, %1
  %3: f64[%0] = add %2, %2
  exit -> return(%3)
}
)");
}

TEST_F(Passes, NothingFusesPastAWrite) {
  Value* negated = Map(Op::kNegative, {a});
  Assign(a, builder.Float(DType::kFloat64, 0));
  Return({Sum(negated)});
  EXPECT_THAT(After("fusion"), Not(HasSubstr("fused")));
}

TEST_F(Passes, OnlyCheapWorkIsDoneTwice) {
  Value* shorter = builder.Subtract(n, builder.Int(1));
  std::vector<Value*> results;
  for (const Op op : {Op::kNegative, Op::kExp}) {
    Value* mapped = Map(op, {a});
    results.push_back(Map(Op::kSubtract, {Slice(mapped, 1, shorter), Slice(mapped, 0, shorter)}));
  }
  Return(results);
  const std::string text = After("fusion");
  EXPECT_THAT(text, HasSubstr("= fused negative"));
  EXPECT_THAT(text, HasSubstr("= exp"));
}

TEST_F(Passes, ContiguousAxesBecomeOneLoop) {
  Value* cube = Array({n, Extent(), Extent()});
  Return({Map(Op::kNegative, {cube})});
  EXPECT_THAT(After("lowering"), HasSubstr("kernel0 loops=1 (array0: unit, array1: unit)"));
}

TEST_F(Passes, OnlyOtherElementsOfInputsMayOverlap) {
  Value* fresh = NewArray(builder, DType::kFloat64, {n}, {0}, true, failure);
  Assign(a, Map(Op::kAdd, {Map(Op::kAdd, {a, fresh}), Array({n})}));
  Return({});
  EXPECT_THAT(After("lowering"),
              HasSubstr("array1: unit, array2: unit, array3: unit may_overlap)"));
}

TEST_F(Passes, ChainOfScalarsIsTestedOnce) {
  Value* x = Scalar(DType::kFloat64);
  Value* result = x;
  for (const Op op : {Op::kMultiply, Op::kAdd}) {
    Node* report = graph.NewNode(Op::kReportResult);
    report->operands = {result, x, builder.Apply(op, {result, x})};
    report->attributes = {static_cast<int>(op)};
    report->exit = failure;
    graph.body()->Append(report);
    result = report->operands[2];
  }
  Return({result});
  EXPECT_THAT(After("report merging"),
              ContainsRegex("else \\{\n *report_result<multiply>[^\n]*\n *report_result<add>"));
}

TEST_F(Passes, BufferIsReleasedAfterItsLastUse) {
  Value* stored = Map(Op::kExp, {a});
  Value* scaled = Map(Op::kDivide, {stored, Sum(stored)});
  NewSnapshot();
  Return({Sum(scaled)});
  EXPECT_THAT(After("buffer planning"),
              ContainsRegex("launch<kernel2>[^\n]*\n  release[^\n]*\n[^\n]*launch<kernel3>"));
}

}  // namespace
}  // namespace stillframe::ir
