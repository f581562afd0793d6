// NumPy's API as graph operations. Each family has a file of its own.
#pragma once

#include "frame_eval/cpython/instruction.h"
#include "frame_eval/numpy/dtypes.h"
#include "frame_eval/trace/functions.h"

namespace stillframe::numpy {

using trace::Call;
using trace::FunctionTable;

// ufuncs.cc. `target` is the `out=` argument, if there is one.
void AddUfuncs(FunctionTable& table);
const Term* ApplyUfunc(Tracer& tracer, const std::string& name, const Terms& operands,
                       const Term* target = nullptr);

// operators.cc. At least one operand is an array or a NumPy scalar.
const Term* ApplyOperator(Tracer& tracer, cpython::Operator op, Terms operands, bool in_place);

// indexing.cc
const Term* GetItem(Tracer& tracer, const Term* array, const Term* key);
void SetItem(Tracer& tracer, const Term* array, const Term* key, const Term* value);
// `array[index]`, where the index is known to be in bounds.
const Term* Row(Tracer& tracer, const Term* array, ir::Value* index);
// Counts a negative index from the end, and checks the bounds.
ir::Value* NormalizeIndex(Tracer& tracer, ir::Value* index, ir::Value* length);

// selection.cc
void AddSelection(FunctionTable& table);

// reductions.cc
void AddReductions(FunctionTable& table);

// creation.cc
void AddCreation(FunctionTable& table);

// shapes.cc
void AddShapes(FunctionTable& table);
// `.shape`, `.T` and the like, or null.
const Term* GetAttribute(Tracer& tracer, const Term* numeric, const std::string& name);
// An int or a sequence of them.
ir::Values ParseExtents(Tracer& tracer, const Term* shape);
int ParseAxis(Tracer& tracer, const Term* axis, int rank);
// The letter of an `order=` argument.
char ParseOrder(Tracer& tracer, const Term* order, char if_absent);
// Leaves the present call to NumPy; compiled code goes on after it, with its result's layout known.
[[noreturn]] void CallNumpy(const Call& call, const std::string& why);

// products.cc
void AddProducts(FunctionTable& table);
const Term* Matmul(Tracer& tracer, const Term* left, const Term* right, const std::string& name);

}  // namespace stillframe::numpy
