// A graph that is built by hand, and run without Python.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "codegen/ir/arrays.h"
#include "codegen/llvm/jit.h"

namespace stillframe::testing {

class TestGraph {
 public:
  TestGraph() : builder(&graph) { NewSnapshot(); }

  ir::Value* Scalar(DType dtype);
  // An input for a size.
  ir::Value* Extent();
  // A contiguous float64 input.
  ir::Value* Array(const ir::Values& shape);

  ir::Value* Map(ir::Op op, const ir::Values& operands);
  ir::Value* Slice(ir::Value* vector, int64_t start, ir::Value* length);
  ir::Value* Sum(ir::Value* array);
  // Also starts a new snapshot, as capture does after a write.
  void Assign(ir::Value* target, ir::Value* source);
  void NewSnapshot();
  void Return(std::vector<ir::Value*> values);

  // For one of LLVM's processors, or for this one.
  std::unique_ptr<runtime::CpuProgram> Compile(const std::string& cpu = "");

  ir::Graph graph;
  ir::Builder builder;
  ir::Exit* failure = nullptr;
};

// Appends the slots of a vector that `TestGraph::Array` declared.
void PassVector(std::vector<int64_t>& slots, std::span<double> vector);

}  // namespace stillframe::testing
