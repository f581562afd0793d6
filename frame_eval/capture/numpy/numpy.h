// NumPy's API as graph operations. Each family has a file of its own.
//
// A handler that bails out with a graph break leaves the call to NumPy, so it writes to existing
// arrays only as its last act.
#pragma once

#include "frame_eval/capture/numpy/arguments.h"
#include "frame_eval/cpython/instruction.h"

namespace stillframe::capture::numpy {

using core::FunctionTable;

// library.cc. All the families, and then the functions that are always library calls.
void AddNumpy(FunctionTable& table);

// ufuncs.cc. `target` is the `out=` argument, if there is one.

const AbstractValue* ApplyUfunc(Context& context, const std::string& name,
                                const AbstractValues& operands,
                                const AbstractValue* target = nullptr);
// A ufunc of any library, unless it wraps a Python function. The object may be null.
bool IsCompiledUfunc(PyObject* object);
FunctionTable::Entry EntryOfUfunc(PyObject* ufunc);

// ufunc_methods.cc
void AddUfuncMethods(FunctionTable& table);
Nd Accumulate(const std::string& ufunc, const Nd& source, int axis);

// operators.cc. At least one operand is an array or a NumPy scalar.
const AbstractValue* ApplyOperator(Context& context, cpython::Operator op, AbstractValues operands,
                                   bool in_place);

// indexing.cc
const AbstractValue* GetItem(Context& context, const AbstractValue* array,
                             const AbstractValue* key);
void SetItem(Context& context, const AbstractValue* array, const AbstractValue* key,
             const AbstractValue* value);
// `array[index]`, where the index is known to be in bounds.
const AbstractValue* Row(Context& context, const AbstractValue* array, Value* index);
// The elements of a `Form::kFlat`, as a vector.
const AbstractValue* FlatView(Context& context, const AbstractValue* flat);
// Counts a negative index from the end, and checks the bounds.
Value* NormalizeIndex(Context& context, Value* index, Value* length);

// creation.cc
void AddCreation(FunctionTable& table);
// `np.array` of nested tuples and lists.
const AbstractValue* ArrayOfItems(Context& context, const AbstractValue* sequence,
                                  std::optional<DType> dtype);

// ranges.cc
void AddRanges(FunctionTable& table);
// As in `np.mgrid` and `np.r_`.
Nd RangeOfSlice(Context& context, const AbstractValue* slice);
// In the dtype that the bounds give.
Nd Linspace(const Nd& start, const Nd& stop, Value* count, bool has_endpoint = true);

// attributes.cc
void AddAttributes(FunctionTable& table);
// `.shape`, `.T` and the like, or null.
const AbstractValue* GetAttribute(Context& context, const AbstractValue* numeric,
                                  const std::string& name);
// Of a dtype, a `finfo` or an `iinfo`; otherwise null.
const AbstractValue* ConstantAttribute(Context& context, const AbstractValue* owner,
                                       PyObject* name);
// Whether an array's attribute of that name is a new value, which a library call can fetch.
bool IsPlainAttribute(const std::string& name);

// products.cc
void AddProducts(FunctionTable& table);
const AbstractValue* Matmul(Context& context, const AbstractValue* left, const AbstractValue* right,
                            const std::string& name);
// Writes a product to its `out=` argument, if there is one.
const AbstractValue* DeliverProduct(Context& context, const AbstractValue* product,
                                    const AbstractValue* out);
// For the `dtype=` of a product. It refuses all but a wider integer type.
Nds Widened(const Call& call, Nds factors, const AbstractValue* dtype);
// A sum of products along axes that the operands, once broadcast, have in common. Along outer axes,
// the terms are added from first to last.
Nd SumOfProducts(const Nds& factors, ir::AxisSet axes, const std::string& name,
                 bool is_quiet = false);
// Whether this NumPy's `dot` gives no warnings.
bool IsDotQuiet();

// reductions.cc
void AddReductions(FunctionTable& table);
ir::AxisSet ReducedAxes(const Nd& source, const AbstractValue* axis);
// A reduction in another dtype. NumPy casts the terms in its buffer, which changes how they are
// grouped.
Nd ReduceAs(Op combine, const Nd& source, DType dtype, ir::AxisSet axes, bool keeps_axes);
// NumPy drops the axes of length 1. Those that are kept inside a summed one may turn out to be
// such, and it would then group the terms in another way.
void ExpectNoUnitAxisInside(const Nd& source, ir::AxisSet axes);
// How many elements go into each result, which must be some.
Value* CheckedCount(const Nd& source, ir::AxisSet axes);

// shapes.cc
void AddShapes(FunctionTable& table);
// Whether it is contiguous in that order. If that turns out so only by chance, the call is left to
// NumPy.
bool IsPackedIn(const Nd& array, const ir::Axes& order);
// For the methods that take their numbers either as one sequence or one by one.
const AbstractValue* GatherArguments(Context& context, Call& call);

// joining.cc
void AddJoining(FunctionTable& table);
Nd Concatenate(const Nds& pieces, int axis);

// matrices.cc
void AddMatrices(FunctionTable& table);
// A view, whose last axis is the diagonal.
Nd Diagonal(const Nd& array, int first_axis, int second_axis, Value* offset);

// axes.cc
void AddAxes(FunctionTable& table);
// A view with one more axis, for the elements of each window.
Nd Windows(const Nd& array, int axis, Value* width);

// searching.cc
void AddSearching(FunctionTable& table);
// How many elements of a sorted vector come before the key, or with `is_right` not after it.
// `guess` is a likely answer.
Value* Search(const Nd& sorted, Value* key, bool is_right, Value* guess);
const AbstractValue* Nonzero(const Nd& source);
Nd ArgExtremum(Op extremum, const Nd& source, const AbstractValue* axis, bool keeps_axes);

// The other families.
void AddStatistics(FunctionTable& table);
void AddSelection(FunctionTable& table);

void AddNanFunctions(FunctionTable& table);

void AddRearranging(FunctionTable& table);
void AddDifferences(FunctionTable& table);
void AddHistograms(FunctionTable& table);
void AddEinsum(FunctionTable& table);
void AddLinearAlgebra(FunctionTable& table);
void AddFourier(FunctionTable& table);
void AddRandom(FunctionTable& table);
void AddSciPy(FunctionTable& table);

}  // namespace stillframe::capture::numpy
