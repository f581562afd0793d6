// The capture of single instructions. Each family has a file of its own.
#pragma once

#include "frame_eval/cpython/instruction.h"
#include "frame_eval/trace/functions.h"
#include "frame_eval/trace/tracer.h"

namespace stillframe::capture {

using cpython::Instruction;
using cpython::Operator;
using trace::Call;
using trace::FunctionTable;
using trace::Term;
using trace::Terms;
using trace::Tracer;

// instructions.cc. Runs the instruction at the state's position, and moves on. A call of a Python
// function instead pushes its frame.
void Execute(Tracer& tracer);
const FunctionTable& KnownFunctions();

// variables.cc
const Term* Bound(Tracer& tracer, const Term* value);
const Term* LoadLocal(Tracer& tracer, int slot);
void MakeCell(Tracer& tracer, int slot);
void CopyClosure(Tracer& tracer, int count);
const Term* LoadFromCell(Tracer& tracer, int slot);
void StoreInCell(Tracer& tracer, int slot, const Term* value);

// heap.cc
const Term* LoadGlobal(Tracer& tracer, PyObject* name);
void StoreGlobal(Tracer& tracer, PyObject* name, const Term* value);
const Term* LoadFromRealCell(Tracer& tracer, const Term* cell);
void StoreInRealCell(Tracer& tracer, const Term* cell, const Term* value);
// Returns null if it pushed the frame of a property.
const Term* LoadAttribute(Tracer& tracer, const Term* owner, PyObject* name);
void StoreAttribute(Tracer& tracer, const Term* owner, PyObject* name, const Term* value);
// A Python function of a real object's class, bound to it; or null.
const Term* FindMethod(Tracer& tracer, const Term* owner, PyObject* name);

// operators.cc
const Term* ApplyOperator(Tracer& tracer, Operator op, const Terms& operands,
                          bool in_place = false);
ir::Value* Truth(Tracer& tracer, const Term* term);
ir::Value* IsSame(Tracer& tracer, const Term* left, const Term* right);
ir::Value* Contains(Tracer& tracer, const Term* container, const Term* item);
// `first if condition else second`
const Term* Choose(Tracer& tracer, ir::Value* condition, const Term* first, const Term* second);

// numbers.cc. Python's bool, int and float.
const Term* ApplyToNumbers(Tracer& tracer, Operator op, const Terms& operands);

// containers.cc
const Term* GetItem(Tracer& tracer, const Term* container, const Term* key);
void SetItem(Tracer& tracer, const Term* container, const Term* key, const Term* value);
ir::Value* Length(Tracer& tracer, const Term* container);
// The items of something whose length is known now. `use` says what for, as in "unpacking".
Terms ItemsOf(Tracer& tracer, const Term* sequence, const std::string& use);
void Unpack(Tracer& tracer, const Term* sequence, int count);
void BuildContainer(Tracer& tracer, const Instruction& instruction);
bool IsTuple(const Term* term);

// iteration.cc
void AddIterators(FunctionTable& table);
const Term* GetIterator(Tracer& tracer, const Term* iterable);
// Advances the iterator on top of the stack and pushes its item, or pops it and returns false.
bool Advance(Tracer& tracer);
// Such a loop is unrolled, since its items may differ in type.
bool IteratesOverKnownItems(const Term* iterator);
ir::Value* RangeLength(Tracer& tracer, const Term* range);
// Combines a NumPy scalar with a vector's elements after the first, in order. `combine` keeps the
// scalar's dtype, and neither branches nor writes.
const Term* FoldRest(Tracer& tracer, const Term* vector, const Term* first,
                     absl::FunctionRef<const Term*(const Term*, const Term*)> combine);

// calls.cc. These return null if they pushed a frame.
const Term* Invoke(Tracer& tracer, const Term* callable, Call call);
const Term* CallWithStack(Tracer& tracer, const Instruction& instruction);
const Term* CallUnpacked(Tracer& tracer, bool has_keywords);
const Term* MakeFunction(Tracer& tracer, int flags);

// builtins.cc and math_module.cc
void AddBuiltins(FunctionTable& table);
void AddMathModule(FunctionTable& table);

}  // namespace stillframe::capture
