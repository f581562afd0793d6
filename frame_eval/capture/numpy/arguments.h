// Reads the arguments that NumPy's functions have in common.
#pragma once

#include "frame_eval/capture/core/functions.h"
#include "frame_eval/capture/numpy/nd.h"

namespace stillframe::capture::numpy {

using core::Call;

// Leaves the call to NumPy.
[[noreturn]] void Refuse(const Call& call);
// Likewise, unless these are all left out or `None`.
void RefuseIfGiven(const Call& call, std::initializer_list<const AbstractValue*> arguments);
// Assumes the condition. Once that has failed here, the call is left to NumPy.
void Expect(Context& context, Value* condition);
// Whether it holds on this path. It is assumed to until it has failed once, and then tested.
bool IsUsually(Context& context, Value* condition);
// Like `Expect`, but after a failure only the calls that fail it are left to NumPy.
void ExpectUsually(Context& context, Value* condition);
// That a sum along axes of these lengths fits in NumPy's buffer.
void ExpectFewTerms(Context& context, const Values& extents);
// For a function whose order of summation follows NumPy's copies of a broadcast array.
void RefuseIfBroadcast(const Nds& operands);
// Whether it may be a view like a sliding window, whose strides a step can put in another order.
bool MayOverlapItself(const Value* array);
// That the real strides are in the order of the array's layout. NumPy breaks a tie in C order.
void ExpectStridesInOrder(const Nd& array, bool allows_ties);
// For a native form whose last bits are not NumPy's. It is left to NumPy if they have to be.
void RefuseIfExact(Context& context);
// Checks that `extent`, an operand's, is positive, unless `result` is in C order. NumPy gives a new
// empty array no strides, so no other order can be inherited from it.
void RequireOrderFrom(Context& context, const Value* result, Value* extent);
// Checks that two lengths are equal, where NumPy raises otherwise.
void RequireEqual(Context& context, Value* first, Value* second);
// Checks that it does not overflow.
Value* ProductOfExtents(Context& context, Value* first, Value* second);

// These fix the structure of the graph.
bool ParseFlag(Context& context, const AbstractValue* flag, bool if_absent = false);
int ParseSmallInt(Context& context, const AbstractValue* number, int if_absent);
std::string ParseText(Context& context, const AbstractValue* text, const char* if_absent);
int ParseAxis(Context& context, const AbstractValue* axis, int rank);
inline int ParseAxis(Context& context, const AbstractValue* axis, int rank, int if_absent) {
  return ParseAxis(context, axis != nullptr ? axis : context.values.Int(if_absent), rank);
}
// An int or a sequence of distinct ones; all the axes if it is absent.
ir::Axes ParseAxes(Context& context, const AbstractValue* axes, int rank);
ir::AxisSet SetOf(const ir::Axes& axes);
// The letter of an `order=` argument.
char ParseOrder(Context& context, const AbstractValue* order, char if_absent);

Value* ParseInt(Context& context, const AbstractValue* number);
// An int or a sequence of them.
Values ParseExtents(Context& context, const AbstractValue* shape);
// Likewise, checked as the sizes of a new array.
Values NewShape(Context& context, const AbstractValue* shape);

// The items of a tuple or a list, if they had better be known now.
std::optional<AbstractValues> ShortItems(Context& context, const AbstractValue* sequence);
// Each of those as an array or a NumPy scalar.
Nds ParseArrays(Context& context, const AbstractValue* sequence);
const AbstractValue* TupleOf(Context& context, const Nds& arrays, Form form = Form::kTuple);
DType CommonDType(const Nds& arrays);
// For `axis=None`, the array is flattened and the axis is 0.
std::pair<Nd, int> AlongAxis(const Nd& array, const AbstractValue* axis);

}  // namespace stillframe::capture::numpy
