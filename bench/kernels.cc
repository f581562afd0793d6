// Single kernels on float64 vectors, with no Python around them.
#include <benchmark/benchmark.h>

#include "support/test_graph.h"

namespace stillframe::ir {
namespace {

// `op` maps one vector into another; `kReduce` sums it instead.
void Kernel(benchmark::State& state, Op op) {
  testing::TestGraph test;
  Value* n = test.Extent();
  Value* source = test.Array({n});
  Value* target = test.Array({n});
  if (op == Op::kReduce) {
    test.Return({test.Sum(source)});
  } else {
    test.Assign(target, test.Map(op, Values(Info(op).arity, source)));
    test.Return({});
  }
  const auto code = test.Compile();

  std::vector<double> from(state.range(), 0.7);
  std::vector<double> to(state.range());
  std::vector<int64_t> inputs = {state.range()};
  testing::PassVector(inputs, from);
  testing::PassVector(inputs, to);
  runtime::CallContext context;
  int64_t output = 0;
  for ([[maybe_unused]] const auto repeat : state) {
    code->function()(&context, inputs.data(), &output);
    context.Flush();
  }
  state.SetItemsProcessed(state.iterations() * state.range());
}

void Sizes(benchmark::internal::Benchmark* benchmark) {
  benchmark->Arg(16)->Arg(1024)->Arg(1 << 22)->UseRealTime()->MinTime(0.1);
}

BENCHMARK_CAPTURE(Kernel, add, Op::kAdd)->Apply(Sizes);
BENCHMARK_CAPTURE(Kernel, sum, Op::kReduce)->Apply(Sizes);
BENCHMARK_CAPTURE(Kernel, exp, Op::kExp)->Apply(Sizes);
BENCHMARK_CAPTURE(Kernel, log, Op::kLog)->Apply(Sizes);
BENCHMARK_CAPTURE(Kernel, sin, Op::kSin)->Apply(Sizes);
BENCHMARK_CAPTURE(Kernel, tanh, Op::kTanh)->Apply(Sizes);
BENCHMARK_CAPTURE(Kernel, power, Op::kPower)->Apply(Sizes);

}  // namespace
}  // namespace stillframe::ir
