// Builds the nodes of a `Program` from its JSON. It is internal to codegen/serialize.
//
// A package may be corrupt, so the reader validates all that a node assumes. `Require` rejects at
// once what can be seen in the text. `EmitCheck` emits a run-time check for what depends on values,
// such as shapes and indices.
//
// reader.cc has the values and the checks, read_control.cc the control flow, read_arithmetic.cc and
// read_arrays.cc the operations, and read_foreign.cc the operations that need NumPy.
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
// Reads a list of distinct axes, each below `rank`.
ir::Axes AxesAt(const Json& object, const char* key, int rank);
ir::Type DeclaredType(const Json& declaration, const Values& shape);
// The declared type of a new array, which must be contiguous and not broadcast.
ir::Type PackedType(const Json& declaration, const Values& shape);
int IndexAmong(absl::Span<const std::string_view> names, const std::string& name);

class Reader {
 public:
  explicit Reader(Surroundings& surroundings)
      : surroundings_(surroundings), builder_(surroundings.builder) {}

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
  // Makes a view of the same array with a declared type, whose layout must be no more specific.
  Value* Widen(Value* array, const ir::Type& type);

  // Checks.
  ir::Exit* NewExit(const Cause& cause);
  ir::Exit* MemoryExit() { return NewExit(Reason::kPackageOutOfMemory); }
  // Starts a new snapshot, so that nothing is fused across this point.
  void Fence();
  // These emit a check, unless the graph is trusted or the condition is known to hold.
  void EmitCheck(Value* condition, const char* reason);
  void CheckEqual(Value* first, Value* second);
  void CheckShape(const Value* array, absl::Span<Value* const> shape);
  void CheckIndex(Value* index, Value* extent);
  // Adds or multiplies, and checks that the result does not wrap around unless `is_idle` is true.
  Value* ApplyWithoutWrapping(Op op, Value* first, Value* second, Value* is_idle);
  Value* SizeOfShape(const Values& shape);
  Value* IsEmpty(const Values& shape);

  // Control flow. The first two return whether the node ends its region.
  bool ReadNode(const Json& node);
  bool ReadControl(const std::string& op, const Json& node, const Values& operands);
  void ReadRegion(const Json::array_t& nodes, ir::Region* region);
  void ReadBlock(const Json& node);
  void ReadLoop(const Json& node, const Values& operands);
  // `Receive` defines the values that a label declares, and `Send` fits a jump's operands to them.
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
  void CheckIndices(Value* indices, Value* extent);
  Value* ReadCompress(const Json& node, const Values& operands);
  Value* ReadElement(const Json& node, const Values& operands);
  Value* ReadAssign(const Json& node, const Values& operands);
  Value* ReadUfunc(const Json& node, const Values& operands);
  Value* ReadLapack(const Json& node, const Values& operands);
  void ReadCall(const Json& node);
  Value* InPlaceOfNumpy(const Json& node, const ir::Type& type);

  Surroundings& surroundings_;
  ir::Builder& builder_;
  absl::flat_hash_map<std::string, Value*> values_;
  absl::flat_hash_set<const Value*> tuples_;  // Addresses of objects, which only "item" may use.
  std::vector<std::string> visible_;          // The names in scope, in order of definition.
  std::map<std::string, Label> labels_;
  ir::Snapshot* snapshot_ = nullptr;
  int fences_ = 0;
  std::string place_;
};

// Requires that the operands are that many arrays, followed by that many int64 scalars.
void RequireOperands(const Values& operands, size_t arrays, size_t integers);
// Validates a tree, which describes a Python object made of `leaves`; see docs/packages.md.
void RequireTree(const Json& tree, const Values& leaves);

}  // namespace stillframe::serialize
