// Reads the arguments that NumPy's functions have in common.
#pragma once

#include "frame_eval/capture/core/functions.h"
#include "frame_eval/capture/numpy/nd.h"

namespace stillframe::numpy {

using trace::Call;

// Leaves the call to NumPy.
[[noreturn]] void Refuse(const Call& call);
// Likewise, unless these are all left out or `None`.
void RefuseIfGiven(const Call& call, std::initializer_list<const Term*> arguments);
// Assumes the condition. Once that has failed here, the call is left to NumPy.
void Expect(Tracer& tracer, Value* condition);
// Whether it holds on this path. It is assumed to until it has failed once, and then tested.
bool IsUsually(Tracer& tracer, Value* condition);
// Like `Expect`, but after a failure only the calls that fail it are left to NumPy.
void ExpectUsually(Tracer& tracer, Value* condition);
// That a sum along axes of these lengths fits in NumPy's buffer.
void ExpectFewTerms(Tracer& tracer, const Values& extents);
// For a function whose order of summation follows NumPy's copies of a broadcast array.
void RefuseIfBroadcast(const Nds& operands);
// Whether it may be a view like a sliding window, whose strides a step can put in another order.
bool MayOverlapItself(const Value* array);
// That the real strides are in the order of the array's layout. NumPy breaks a tie in C order.
void ExpectStridesInOrder(const Nd& array, bool allows_ties);
// For a native form whose last bits are not NumPy's. It is left to NumPy if they have to be.
void RefuseIfExact(Tracer& tracer);
// Checks that `extent`, an operand's, is positive, unless `result` is in C order. NumPy gives a new
// empty array no strides, so no other order can be inherited from it.
void RequireOrderFrom(Tracer& tracer, const Value* result, Value* extent);
// Checks that two lengths are equal, where NumPy raises otherwise.
void RequireEqual(Tracer& tracer, Value* first, Value* second);
// Checks that it does not overflow.
Value* ProductOfExtents(Tracer& tracer, Value* first, Value* second);

// These fix the structure of the graph.
bool ParseFlag(Tracer& tracer, const Term* flag, bool if_absent = false);
int ParseSmallInt(Tracer& tracer, const Term* number, int if_absent);
std::string ParseText(Tracer& tracer, const Term* text, const char* if_absent);
int ParseAxis(Tracer& tracer, const Term* axis, int rank);
inline int ParseAxis(Tracer& tracer, const Term* axis, int rank, int if_absent) {
  return ParseAxis(tracer, axis != nullptr ? axis : tracer.terms.Int(if_absent), rank);
}
// An int or a sequence of distinct ones; all the axes if it is absent.
ir::Axes ParseAxes(Tracer& tracer, const Term* axes, int rank);
ir::AxisSet SetOf(const ir::Axes& axes);
// The letter of an `order=` argument.
char ParseOrder(Tracer& tracer, const Term* order, char if_absent);

Value* ParseInt(Tracer& tracer, const Term* number);
// An int or a sequence of them.
Values ParseExtents(Tracer& tracer, const Term* shape);
// Likewise, checked as the sizes of a new array.
Values NewShape(Tracer& tracer, const Term* shape);

// The items of a tuple or a list, if they had better be known now.
std::optional<Terms> ShortItems(Tracer& tracer, const Term* sequence);
// Each of those as an array or a NumPy scalar.
Nds ParseArrays(Tracer& tracer, const Term* sequence);
const Term* TupleOf(Tracer& tracer, const Nds& arrays, Form form = Form::kTuple);
DType CommonDType(const Nds& arrays);
// For `axis=None`, the array is flattened and the axis is 0.
std::pair<Nd, int> AlongAxis(const Nd& array, const Term* axis);

}  // namespace stillframe::numpy
