// Declares the entry points by which capture turns NumPy operations into IR.
//
// Each family of functions has a file in functions/, whose `Add...` function registers a handler
// for each of them. A handler expands a call into a few IR primitives. The declarations here are
// grouped by the file that defines them, and include the helpers that the families share.
//
// A handler may bail out at any point, and NumPy then makes the whole call. It must therefore write
// to existing arrays only as its last step.
#pragma once

#include "frame_eval/capture/numpy/arguments.h"
#include "frame_eval/cpython/instruction.h"

namespace stillframe::capture::numpy {

using core::FunctionTable;

// library.cc

// Registers all the families, and then the functions that are always library calls.
void AddNumpy(FunctionTable& table);

// ufuncs.cc

// Calls NumPy's ufunc of that name. `target` is the `out=` argument, if there is one.
const AbstractValue* ApplyUfunc(Context& context, const std::string& name,
                                const AbstractValues& operands,
                                const AbstractValue* target = nullptr);
// Whether the object is a ufunc, from any library, that does not just wrap a Python function. The
// object may be null.
bool IsCompiledUfunc(PyObject* object);
FunctionTable::Entry EntryOfUfunc(PyObject* ufunc);

// ufunc_methods.cc
void AddUfuncMethods(FunctionTable& table);
Nd Accumulate(const std::string& ufunc, const Nd& source, int axis);

// operators.cc

// At least one operand must be an array or a NumPy scalar.
const AbstractValue* ApplyOperator(Context& context, cpython::Operator op, AbstractValues operands,
                                   bool in_place);

// indexing.cc
const AbstractValue* GetItem(Context& context, const AbstractValue* array,
                             const AbstractValue* key);
void SetItem(Context& context, const AbstractValue* array, const AbstractValue* key,
             const AbstractValue* value);
// Returns `array[index]`, for an index that is known to be in bounds.
const AbstractValue* Row(Context& context, const AbstractValue* array, Value* index);
// Returns a one-dimensional view of the elements of `array.flat`, which is a `Form::kFlat`.
const AbstractValue* FlatView(Context& context, const AbstractValue* flat);
// Counts a negative index from the end, and checks the bounds.
Value* NormalizeIndex(Context& context, Value* index, Value* length);

// creation.cc
void AddCreation(FunctionTable& table);
// Does what `np.array` does for nested tuples and lists.
const AbstractValue* ArrayOfItems(Context& context, const AbstractValue* sequence,
                                  std::optional<DType> dtype);

// ranges.cc
void AddRanges(FunctionTable& table);
// Returns the numbers that a slice stands for in `np.mgrid` and `np.r_`.
Nd RangeOfSlice(Context& context, const AbstractValue* slice);
// Does what `np.linspace` does without a `dtype=` argument.
Nd Linspace(const Nd& start, const Nd& stop, Value* count, bool has_endpoint = true);

// attributes.cc
void AddAttributes(FunctionTable& table);
// Returns an attribute such as `.shape` or `.T`, or null if it is not one that is compiled.
const AbstractValue* GetAttribute(Context& context, const AbstractValue* numeric,
                                  const std::string& name);
// Folds an attribute of a constant dtype, `finfo` or `iinfo`. Returns null for any other owner.
const AbstractValue* ConstantAttribute(Context& context, const AbstractValue* owner,
                                       PyObject* name);
// Whether an array's attribute of that name is a new value, which a library call can fetch.
bool IsPlainAttribute(const std::string& name);

// products.cc
void AddProducts(FunctionTable& table);
// `name` is the NumPy function, such as "matmul" or "dot". They differ in their warnings, and in
// how they pass operands to BLAS.
const AbstractValue* Matmul(Context& context, const AbstractValue* left, const AbstractValue* right,
                            const std::string& name);
// Writes a product to its `out=` argument, if there is one.
const AbstractValue* WriteProductToOut(Context& context, const AbstractValue* product,
                                       const AbstractValue* out);
// Casts the factors to the `dtype=` argument of a product. The call is left to NumPy unless that is
// an integer dtype which can hold all of them.
Nds CastFactors(const Call& call, Nds factors, const AbstractValue* dtype);
// Multiplies the factors with broadcasting, and sums along `axes`. Along outer axes, the terms are
// added from first to last. Warnings use `name`, and `is_quiet` suppresses them.
Nd SumOfProducts(const Nds& factors, ir::AxisSet axes, const std::string& name,
                 bool is_quiet = false);
// Whether `dot` gives no arithmetic warnings in the loaded release of NumPy.
bool IsDotQuiet();

// reductions.cc
void AddReductions(FunctionTable& table);
// Parses the `axis=` argument of a reduction.
ir::AxisSet ReducedAxes(const Nd& source, const AbstractValue* axis);
// Reduces in a dtype that may differ from the source's. NumPy casts the terms in its buffer, which
// changes how they are grouped.
Nd ReduceAs(Op combine, const Nd& source, DType dtype, ir::AxisSet axes, bool keeps_axes);
// Expects that the kept axes inside a summed axis do not all have length 1 at run time. NumPy drops
// such axes, and would then group the terms differently.
void ExpectNoUnitAxisInside(const Nd& source, ir::AxisSet axes);
// Returns how many elements go into each result of a reduction, and checks that it is not zero.
Value* CheckedCount(const Nd& source, ir::AxisSet axes);

// shapes.cc
void AddShapes(FunctionTable& table);
// Whether the array's static layout is contiguous in that order. If it is not, but the array turns
// out to be contiguous or empty at run time, the call is left to NumPy.
bool IsContiguousIn(const Nd& array, const ir::Axes& order);
// For methods such as `reshape`, which take either a sequence or separate numbers. Removes the
// positional arguments after `self` from the call, and returns them as one value, or null if there
// are none.
const AbstractValue* TakeVariadicArguments(Context& context, Call& call);

// joining.cc
void AddJoining(FunctionTable& table);
Nd Concatenate(const Nds& pieces, int axis);

// matrices.cc
void AddMatrices(FunctionTable& table);
// Returns a view whose last axis is the diagonal.
Nd Diagonal(const Nd& array, int first_axis, int second_axis, Value* offset);

// axes.cc
void AddAxes(FunctionTable& table);
// Returns a view of the sliding windows along an axis. A new last axis runs through each window.
Nd Windows(const Nd& array, int axis, Value* width);

// searching.cc
void AddSearching(FunctionTable& table);
// Emits a binary search in a sorted vector, which must not be empty. The result is the number of
// elements that are less than the key, or with `is_right` not greater. `guess` is tried first.
Value* Search(const Nd& sorted, Value* key, bool is_right, Value* guess);
const AbstractValue* Nonzero(const Nd& source);
// Does what `argmin` does for `kMinimum`, and `argmax` for `kMaximum`.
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
void AddPythonsRandom(FunctionTable& table);
void AddSciPy(FunctionTable& table);

}  // namespace stillframe::capture::numpy
