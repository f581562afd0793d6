#include "support/test_graph.h"

#include <algorithm>
#include <bit>
#include <stdexcept>

#include "codegen/passes/pipeline.h"
#include "codegen/targets/cpu/cpu_target.h"

namespace stillframe::testing {
namespace {

template <typename T>
T OrThrow(absl::StatusOr<T> result) {
  if (!result.ok()) throw std::runtime_error(result.status().ToString());
  return *std::move(result);
}

}  // namespace

ir::Value* TestGraph::Scalar(DType dtype) {
  return graph.AddParameter(graph.body(), ir::Type::Scalar(dtype));
}

ir::Value* TestGraph::Extent() {
  ir::Value* extent = Scalar(DType::kInt64);
  extent->range = ir::kExtentRange;
  return extent;
}

ir::Value* TestGraph::Array(const ir::Values& shape) {
  const ir::Layout layout = {ir::COrder(static_cast<int>(shape.size()))};
  return graph.AddParameter(graph.body(), ir::Type::Array(DType::kFloat64, shape, layout));
}

ir::Value* TestGraph::Map(ir::Op op, const ir::Values& operands) {
  const ir::Type& type = (*std::ranges::find_if(operands, &ir::Value::is_array))->type;
  return ir::Map(builder, op, operands, type.dtype, type.shape,
                 ir::ResultOrder(type.rank(), operands), failure);
}

ir::Value* TestGraph::Slice(ir::Value* vector, int64_t start, ir::Value* length) {
  return ir::View(builder, vector, {{builder.Int(start)}, {{0, builder.Int(1), length}}});
}

ir::Value* TestGraph::Sum(ir::Value* array) {
  return ir::Reduce(builder, ir::Op::kAdd, array, ir::AllAxes(array->type.rank()), false, failure);
}

void TestGraph::Assign(ir::Value* target, ir::Value* source) {
  ir::Assign(builder, target, source, failure);
  NewSnapshot();
}

void TestGraph::NewSnapshot() {
  failure = graph.NewExit(Reason::kOperationNeedsNumpy, graph.NewSnapshot({}), 0);
}

void TestGraph::Return(std::vector<ir::Value*> values) {
  builder.Append(ir::Op::kExit, {})->exit =
      graph.NewExit(Reason::kReturn, graph.NewSnapshot(std::move(values)), 0);
}

std::unique_ptr<runtime::CpuProgram> TestGraph::Compile(const std::string& cpu) {
  const auto lowered = OrThrow(ir::RunPasses(graph));
  const auto target = OrThrow(codegen::cpu::Target::Create(cpu));
  return OrThrow(codegen::LoadedRegion::Load(OrThrow(target->Compile(*lowered)).bytes));
}

void PassVector(std::vector<int64_t>& slots, std::span<double> vector) {
  slots.insert(slots.end(),
               {runtime::BorrowedHandle(0), std::bit_cast<int64_t>(vector.data()), sizeof(double)});
}

}  // namespace stillframe::testing
