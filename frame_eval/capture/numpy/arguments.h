// Parses the arguments that NumPy's functions have in common, and checks assumptions about them.
//
// A handler compiles only the usual cases of its function. For any other it bails out, and the call
// is "left to NumPy": it becomes a library call. The `Refuse` functions do that at compile time,
// and the `Expect` functions do it once a guess has failed at run time. The `Require` functions
// emit a plain check, mostly for cases in which NumPy raises.
#pragma once

#include "frame_eval/capture/core/functions.h"
#include "frame_eval/capture/numpy/nd.h"

namespace stillframe::capture::numpy {

using core::Call;

// Leaves the call to NumPy.
[[noreturn]] void Refuse(const Call& call);
// Leaves the call to NumPy unless each of these arguments is absent or `None`.
void RefuseIfGiven(const Call& call, std::initializer_list<const AbstractValue*> arguments);
// Guesses that the condition holds. Once the guess has failed at this instruction, every call there
// is left to NumPy. A package cannot be recompiled, so it branches on the condition instead.
void Expect(Context& context, Value* condition);
// Returns whether the condition holds on this path. That is a guess until it has failed once, and a
// run-time branch from then on.
bool IsUsually(Context& context, Value* condition);
// Like `Expect`, but after a failure only the calls that fail it are left to NumPy.
void ExpectUsually(Context& context, Value* condition);
// Expects that the terms of a sum along axes of these lengths fit in NumPy's buffer.
void ExpectFewTerms(Context& context, const Values& extents);
// Calls `RefuseIfExact` if an operand has a broadcast axis. It is for functions in which NumPy
// copies such an array, since the layout of the copy decides the order of summation.
void RefuseIfBroadcast(const Nds& operands);
// Whether the array may be a view whose elements overlap, such as a sliding window. Slicing such a
// view with a step can change which axis has the larger stride.
bool MayOverlapItself(const Value* array);
// Expects that the run-time strides are ordered as the array's static layout says. With
// `allows_ties`, two axes in C order may have equal strides, since NumPy breaks a tie that way.
void ExpectStridesInOrder(const Nd& array, bool allows_ties);
// Leaves the call to NumPy if the result must have NumPy's exact bits and NumPy will be available.
// A handler calls this before it emits code that rounds differently.
void RefuseIfExact(Context& context);
// Checks that an operand's `extent` is positive, unless `result` is in C order. NumPy gives a new
// empty array zero strides, so a result cannot inherit any other memory order from it.
void RequireOrderFrom(Context& context, const Value* result, Value* extent);
// Checks that two lengths are equal. It is for cases in which NumPy raises if they differ.
void RequireEqual(Context& context, Value* first, Value* second);
// Multiplies two lengths, and checks that the product is a valid length.
Value* ProductOfExtents(Context& context, Value* first, Value* second);

// These parse arguments that decide the structure of the graph, and so must be compile-time
// constants.
bool ParseFlag(Context& context, const AbstractValue* flag, bool if_absent = false);
int ParseSmallInt(Context& context, const AbstractValue* number, int if_absent);
std::string ParseText(Context& context, const AbstractValue* text, const char* if_absent);
int ParseAxis(Context& context, const AbstractValue* axis, int rank);
inline int ParseAxis(Context& context, const AbstractValue* axis, int rank, int if_absent) {
  return ParseAxis(context, axis != nullptr ? axis : context.values.Int(if_absent), rank);
}
// Parses an int or a sequence of distinct ints. An absent argument means all the axes.
ir::Axes ParseAxes(Context& context, const AbstractValue* axes, int rank);
ir::AxisSet SetOf(const ir::Axes& axes);
// Returns the letter of an `order=` argument.
char ParseOrder(Context& context, const AbstractValue* order, char if_absent);

// These parse integers that may vary at run time.
Value* ParseInt(Context& context, const AbstractValue* number);
// Parses an int or a sequence of ints.
Values ParseExtents(Context& context, const AbstractValue* shape);
// Like `ParseExtents`, but also checks that each is a valid length for a new array.
Values NewShape(Context& context, const AbstractValue* shape);

// Returns the items of a tuple or a list. It returns nothing for any other value, and for an input
// whose length is not worth specialising on.
std::optional<AbstractValues> ShortItems(Context& context, const AbstractValue* sequence);
// Converts each item of such a sequence to an array or a NumPy scalar.
Nds ParseArrays(Context& context, const AbstractValue* sequence);
const AbstractValue* TupleOf(Context& context, const Nds& arrays, Form form = Form::kTuple);
DType CommonDType(const Nds& arrays);
// Returns the array and the axis to work along. `axis=None` gives the flattened array and axis 0.
std::pair<Nd, int> AlongAxis(const Nd& array, const AbstractValue* axis);

}  // namespace stillframe::capture::numpy
