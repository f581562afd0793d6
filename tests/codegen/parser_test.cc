#include "codegen/ir/text/parser.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "codegen/ir/text/printer.h"

namespace stillframe::ir {
namespace {

std::string ErrorOf(std::string_view text) { return std::string(Parse(text).status().message()); }

TEST(Parsing, KeepsConstantsLayoutsRangesAndTextExactly) {
  const std::string text =
      R"(graph hot (%0: f32[%1, 3]<order=[1, 0], packing=strided>, %1: i64 in extent, %2: u64 in 1..18446744073709551615) {
  %3: f64 = multiply -inf, 5e-324
  %4: f32 = quiet add "a \"name\"; $0\n" -0.0:f32, nan:f32 @1
  %5: i8 in -3..4 = minimum -128:i8, 127:i8
  check true -> e0 = UnsupportedUse["é", "]"] as error s2(%3, 18446744073709551615:u64)
  exit -> e0
}
@1<file="a b.py", line=7, merged=[0, 1], fastmath>
)";
  const auto parsed = Parse(text);
  ASSERT_EQ(parsed.status(), absl::OkStatus());
  EXPECT_EQ(Print(**parsed), text);
  EXPECT_EQ((*parsed)->exits[0].cause.Message(), "é ] cannot be compiled");
}

TEST(Parsing, NamesTheLineOfAMistake) {
  EXPECT_EQ(ErrorOf("graph () {\n  %0: i64 = ad 1, 2\n"), "line 2: `ad` is unknown here");
  EXPECT_EQ(ErrorOf("graph () {\n\n  check %4\n"), "line 3: %4 is not defined");
  EXPECT_EQ(ErrorOf("graph () {\n  poll<fast>\n"), "line 2: there is no field `fast` here");
  EXPECT_EQ(ErrorOf("graph () {\n  exit -> e0 = Tired s0\n"),
            "line 2: `Tired` is not in reasons.def");
  EXPECT_EQ(ErrorOf("graph () {\n  exit -> e0 = Return s0\n"), "line 3: a word is expected");
}

TEST(Parsing, VerifiesTheGraph) {
  EXPECT_THAT(ErrorOf("graph () {\n  %0: i64 = add 1, 2.0\n  exit -> e0 = Return s0\n}"),
              ::testing::HasSubstr("`add` has operands of the wrong type"));
}

}  // namespace
}  // namespace stillframe::ir
