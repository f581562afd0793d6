// Builds the nodes of a `Program`. `reader.cc` has the values, `read_control.cc` the control flow,
// `read_arithmetic.cc` and `read_arrays.cc` the operations, and `read_foreign.cc` those of NumPy's.
#pragma once

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "codegen/ir/arrays.h"
#include "codegen/serialize/program.h"
#include "codegen/serialize/vocabulary.h"

namespace stillframe::serialize {

using ir::Op;
using ir::Value;
using ir::Values;
using runtime::IntegerOf;
using runtime::ListAt;
using runtime::Require;
using runtime::TextOf;

DType DTypeOf(const Json& declaration);
// Different axes below `rank`.
ir::Axes AxesAt(const Json& object, const char* key, int rank);
ir::Type DeclaredType(const Json& declaration, const Values& shape);
// Likewise, for a new array.
ir::Type PackedType(const Json& declaration, const Values& shape);
int IndexAmong(absl::Span<const std::string_view> names, const std::string& name);

class Reader {
 public:
  explicit Reader(Surroundings& surroundings)
      : around_(surroundings), builder_(surroundings.builder) {}

  Values Run(const Json& document, const Values& inputs);

 private:
  using Handler = Value* (Reader::*)(const Json& node, const Values& operands);
  struct Label {
    ir::Node* node;
    const Json::array_t* receives;
    std::vector<ir::Node*> jumps = {};
  };

  // Values.
  void Define(const Json& name, Value* value);
  Value* Operand(const Json& operand);
  Values Operands(const Json::array_t& operands);
  Value* AsExtent(Value* number);
  Values ShapeOf(const Json& node);
  Value* TakeInput(const Json& input, Value* given);
  Value* Copy(Value* array, const ir::Type& type);
  // The same array, as one of a class that includes its own.
  Value* Widen(Value* array, const ir::Type& type);

  // Checks.
  ir::Exit* NewExit(const Cause& cause);
  ir::Exit* MemoryExit() { return NewExit(Reason::kPackageOutOfMemory); }
  // Nothing is fused across it.
  void Fence();
  void Derive(Value* condition, const char* reason);
  void DeriveEqual(Value* first, Value* second);
  void DeriveShape(const Value* array, absl::Span<Value* const> shape);
  void DeriveIndex(Value* index, Value* extent);
  // These derive that the operation does not wrap, unless `is_idle`.
  Value* Exactly(Op op, Value* first, Value* second, Value* is_idle);
  Value* SizeOfShape(const Values& shape);
  Value* IsEmpty(const Values& shape);

  // Control flow. These return whether the node ends its region.
  bool ReadNode(const Json& node);
  bool ReadControl(const std::string& op, const Json& node, const Values& operands);
  void ReadRegion(const Json::array_t& nodes, ir::Region* region);
  void ReadBlock(const Json& node);
  void ReadLoop(const Json& node, const Values& operands);
  void Receive(const Json::array_t& receives, absl::FunctionRef<Value*(ir::Type)> add);
  Values Send(const Json::array_t& receives, Values operands);

  // Operations. Those with no result return null.
  Value* ReadArithmetic(const Arithmetic& arithmetic, const Json& node, const Values& operands);
  Value* Elementwise(Op op, const Json& node, const Values& operands);
  Value* ReadMath(const Json& node, const Values& operands);
  Value* ReadAssume(const Json& node, const Values& operands);
  Value* ReadArange(const Json& node, const Values& operands);
  Value* ReadReduce(const Json& node, const Values& operands);
  Value* ReadMatmul(const Json& node, const Values& operands);
  Value* ReadNew(const Json& node, const Values& operands);
  Value* ReadView(const Json& node, const Values& operands);
  Value* ReadReshape(const Json& node, const Values& operands);
  Value* ReadRestride(const Json& node, const Values& operands);
  Value* ReadStride(const Json& node, const Values& operands);
  Value* ReadOverlaps(const Json& node, const Values& operands);
  Value* ReadGather(const Json& node, const Values& operands);
  void DeriveIndices(Value* indices, Value* extent);
  Value* ReadCompress(const Json& node, const Values& operands);
  Value* ReadElement(const Json& node, const Values& operands);
  Value* ReadAssign(const Json& node, const Values& operands);
  Value* ReadUfunc(const Json& node, const Values& operands);
  Value* ReadLapack(const Json& node, const Values& operands);
  void ReadCall(const Json& node);
  Value* InPlaceOfNumpy(const Json& node, const ir::Type& type);

  Surroundings& around_;
  ir::Builder& builder_;
  absl::flat_hash_map<std::string, Value*> values_;
  absl::flat_hash_set<const Value*> tuples_;  // The addresses of objects, which are no operands.
  std::vector<std::string> visible_;          // The names of values, as they were defined.
  std::map<std::string, Label> labels_;
  ir::Snapshot* snapshot_ = nullptr;
  int fences_ = 0;
  std::string place_;
};

// Of an operation that takes so many arrays, and then int64 scalars.
void RequireOperands(const Values& operands, size_t arrays, size_t integers);
void RequireTree(const Json& tree, const Values& leaves);

}  // namespace stillframe::serialize
