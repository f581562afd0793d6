// From a graph to machine code, for a growing number of statements that are all different.
#include <benchmark/benchmark.h>

#include "support/test_graph.h"

namespace stillframe::ir {
namespace {

void CompileStatements(benchmark::State& state) {
  for ([[maybe_unused]] const auto repeat : state) {
    testing::TestGraph test;
    Value* n = test.Extent();
    Value* a = test.Array({n});
    Value* b = test.Array({n});
    for (int64_t statement = 0; statement < state.range(); ++statement) {
      Value* factor = test.builder.Float(DType::kFloat64, static_cast<double>(statement) + 1.5);
      test.Assign(a, test.Map(Op::kAdd, {test.Map(Op::kMultiply, {a, factor}), b}));
    }
    test.Return({});
    benchmark::DoNotOptimize(test.Compile());
  }
}
BENCHMARK(CompileStatements)->Arg(1)->Arg(10)->Arg(100)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace stillframe::ir
