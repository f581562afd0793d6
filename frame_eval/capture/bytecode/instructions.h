// Declares the functions that capture single instructions and calls, grouped by defining file.
//
// The scheduler in capture.cc calls `Execute` for each instruction of each path. The families of
// instructions call one another freely, as Python's operations do, and so share this header.
//
// A function that "may call" can inline Python code. It then pushes a frame and returns null, and
// that frame's result becomes the instruction's. The other functions bail out wherever they would
// have to run the user's code. An "empty value" is one of `Form::kEmpty`, and is not null.
#pragma once

#include <optional>
#include <string>

#include "frame_eval/capture/core/context.h"
#include "frame_eval/capture/core/functions.h"
#include "frame_eval/cpython/instruction.h"

namespace stillframe::capture {

using core::AbstractValue;
using core::AbstractValues;
using core::Call;
using core::Context;
using core::FunctionTable;
using cpython::Instruction;
using cpython::Operator;
using objects::Operation;

// bytecode/instructions.cc

// Captures the instruction at the state's position, and advances. If the instruction calls a Python
// function, this pushes the callee's frame instead of advancing.
void Execute(Context& context);
// The table of built-in and library functions that capture has handlers for.
const FunctionTable& KnownFunctions();

// bytecode/returns.cc

// Ends the region, or marks an inlined frame as returned and leaves its results in its slots.
void Return(Context& context);
// Pops the frame that has returned, and goes on in its caller.
void ResumeCaller(core::State& state);
// Goes on in the frame's exception handler, which finds `raised` on its stack. If the frame has
// none at its position, it is marked as having raised.
void Unwind(core::Frame& frame, const AbstractValues& raised);

// bytecode/generic_forms.cc

// Deals with an instruction that has bailed out, and returns the paths that go on. It either gives
// the instruction its generic form or ends the path with an exit.
core::States RunGenericallyOrExit(Context& context, const core::Bailout& bailout);
// Whether an earlier attempt has found a generic form in the loop at whose head the frame is.
bool HasGenericForms(const Context& context, const core::Frame& frame);

// bytecode/handlers.cc

void Raise(Context& context, const Instruction& instruction);
// Captures the opcodes from `kPushException` to `kExitWithException`.
void StepHandler(Context& context, const Instruction& instruction);

// bytecode/drops.cc

// Called after each instruction. Checks each object that the frames have given up, if unknown code
// may have seen it.
void CheckDrops(Context& context);

// bytecode/variables.cc

// Returns a variable's value, and bails out on the paths where the variable is unbound.
const AbstractValue* RequireBound(Context& context, const AbstractValue* value);
const AbstractValue* LoadLocal(Context& context, int slot);
void MakeCell(Context& context, int slot);
void CopyClosure(Context& context, int count);
const AbstractValue* LoadFromCell(Context& context, int slot);
void StoreInCell(Context& context, int slot, const AbstractValue* value);

// bytecode/heap.cc

// These access globals, real cells, and the attributes that real objects simply store. Loading
// gives an empty value for a variable that is known to be missing.
const AbstractValue* LoadVariable(Context& context, Holder::Kind kind, const AbstractValue* owner,
                                  PyObject* name);
void StoreVariable(Context& context, Holder::Kind kind, const AbstractValue* owner, PyObject* name,
                   const AbstractValue* value);
// Whether an instance has no attribute of its own by that name.
bool LacksAttribute(Context& context, const AbstractValue* owner, PyObject* name);
// Must precede a library call or a call of a function, since no assignment may be put off across
// one.
void NoteCall(Context& context);
// Whether the region assigns to an attribute of that name on some class.
bool IsClassVariable(const Context& context, PyObject* name);
void StoreInClass(Context& context, const AbstractValue* type, PyObject* name,
                  const AbstractValue* value);

// bytecode/releases.cc

// Reads a value that is on the stack on entry, and makes an iterator virtual where it can.
const AbstractValue* ReadStackSlot(Context& context, int slot);
// Called after each instruction. Bails out if the instruction has dropped a reference whose release
// the program could notice, so that our interpreter runs the instruction instead.
void CheckReleases(Context& context);
// The same check, before a deferred assignment and before the outermost frame returns.
void CheckReleaseOfVariable(Context& context, const Source& variable);
void CheckReleaseOfFrame(Context& context);
// Whether the loop at whose head the frame is may end inside a call, where nothing checks that.
bool MayReleaseIterator(Context& context);

// bytecode/attributes.cc

// These two may call.
const AbstractValue* LoadAttribute(Context& context, const AbstractValue* owner, PyObject* name);
const AbstractValue* StoreAttribute(Context& context, const AbstractValue* owner, PyObject* name,
                                    const AbstractValue* value);
// Returns `__enter__` or `__exit__` from the object's class, bound to the object.
const AbstractValue* LoadSpecial(Context& context, const AbstractValue* owner, PyObject* name);
// Reads an attribute that an input's built-in type never changes, such as a method's `__self__`.
const AbstractValue* FixedAttribute(Context& context, const AbstractValue* owner, PyObject* name);
void AddAttributeFunctions(FunctionTable& table);

// bytecode/classes.cc

// Whether the value's class is known and mutable, as any class from a `class` statement is.
bool HasUserClass(const AbstractValue* value);
bool IsClass(const AbstractValue* value);
bool IsPythonFunction(const AbstractValue* value);
// Looks a name up in the value's class without binding it. Gives an empty value if it is missing.
const AbstractValue* LookUpInClass(Context& context, const AbstractValue* value, PyObject* name);
// Whether the value's class has the same attribute under `name` as the built-in `type` does.
bool InheritsFrom(Context& context, const AbstractValue* value, PyTypeObject* type, PyObject* name);
bool HasTrait(Context& context, const AbstractValue* value, Trait trait, PyObject* name = nullptr);
bool IsInstance(Context& context, const AbstractValue* value, const AbstractValue* classes);
// Gives an instance of a subclass of `list` or `dict` as an object of that type, for one use of
// `method`, provided that its class inherits the method. Returns any other value unchanged.
const AbstractValue* AsContainer(Context& context, const AbstractValue* value, PyObject* method);
// Converts an instance of a subclass of `int` or `str`, such as an enum's member, to that type,
// provided that its class inherits `method` from the type. Returns any other value unchanged.
const AbstractValue* AsBuiltIn(Context& context, const AbstractValue* value, PyObject* method);
// Captures a call of one of the user's classes. May call.
const AbstractValue* Construct(Context& context, const AbstractValue* type, Call call);
const AbstractValue* MakeSuper(Context& context, const AbstractValue* type,
                               const AbstractValue* instance);
const AbstractValue* NewNamedTuple(Context& context, const AbstractValue* type,
                                   const AbstractValue* items);
void AddClassFunctions(FunctionTable& table);

// bytecode/enums.cc

// These capture `Colour(2)`, `Colour["RED"]` and the tuple of members that a loop goes over. They
// return null unless `type` is an enum's class.
const AbstractValue* MemberByValue(Context& context, const AbstractValue* type, const Call& call);
const AbstractValue* MemberByName(Context& context, const AbstractValue* type,
                                  const AbstractValue* name);
const AbstractValue* Members(Context& context, const AbstractValue* type);

// bytecode/overloads.cc

// These inline a special method of one of the user's classes, if one applies. They return whether
// they have pushed its frame.
bool CallSpecial(Context& context, PyObject* name, const AbstractValues& operands,
                 ResultUse use = ResultUse::kPush);
bool CallOverload(Context& context, Operator op, const AbstractValues& operands, bool in_place);
bool CallTruthMethod(Context& context, const AbstractValue* value);

// bytecode/strings.cc

// Captures `text[key]` for an int, or for a slice of ints with no step. Otherwise it returns null.
const AbstractValue* GetSubstring(Context& context, const AbstractValue* text,
                                  const AbstractValue* key);
// Captures the `+` of a statement that appends to a string in a local. Otherwise it returns null.
const AbstractValue* AppendToString(Context& context, AbstractValues operands);

// bytecode/packed_sequences.cc

// These capture subscripts of `bytes`, `bytearray` and `array.array`.
const AbstractValue* GetFromPacked(Context& context, const AbstractValue* sequence,
                                   const AbstractValue* key);
void SetInPacked(Context& context, const AbstractValue* sequence, const AbstractValue* key,
                 const AbstractValue* value);
void AddPackedSequences(FunctionTable& table);

// bytecode/operators.cc

// If an operand on the stack has only ever been an int beyond 64 bits, pops the operands and
// applies the operator with no check of their classes. Otherwise it returns null.
const AbstractValue* ApplyToLargeInts(Context& context, Operator op);
// Applies an operator to numbers, arrays or built-in containers.
const AbstractValue* ApplyOperator(Context& context, Operator op, const AbstractValues& operands,
                                   bool in_place = false);
// Captures `first if condition else second`. It forks the path unless a select will do.
const AbstractValue* Choose(Context& context, ir::Value* condition, const AbstractValue* first,
                            const AbstractValue* second);

// bytecode/comparisons.cc

ir::Value* Truth(Context& context, const AbstractValue* value);
ir::Value* IsSame(Context& context, const AbstractValue* left, const AbstractValue* right);
// Captures `==` of values that are not both numbers. Returns null if the real objects have to be
// compared at run time.
ir::Value* AreEqual(Context& context, const AbstractValue* left, const AbstractValue* right);
ir::Value* Contains(Context& context, const AbstractValue* container, const AbstractValue* item);

// bytecode/mixed_numbers.cc

// Returns null unless an operand is a tagged union of an int and a float, and no fork is needed.
const AbstractValue* ApplyToMixedNumbers(Context& context, Operator op,
                                         const AbstractValues& operands);

// bytecode/numbers.cc

// Applies an operator to Python's bools, ints and floats.
const AbstractValue* ApplyToNumbers(Context& context, Operator op, const AbstractValues& operands);

// bytecode/complex.cc

// Returns null unless all operands are Python numbers and at least one is complex.
const AbstractValue* ApplyToComplex(Context& context, Operator op, const AbstractValues& operands);
void AddComplex(FunctionTable& table);

// bytecode/containers.cc

const AbstractValue* GetItem(Context& context, const AbstractValue* container,
                             const AbstractValue* key);
void SetItem(Context& context, const AbstractValue* container, const AbstractValue* key,
             const AbstractValue* value);
void DeleteItem(Context& context, const AbstractValue* container, const AbstractValue* key);
ir::Value* Length(Context& context, const AbstractValue* container);
// Replaces the items of a virtual list, dict or instance. Returns false if the object is not
// virtual, or would become too long or contain itself.
bool TryToChange(Context& context, const AbstractValue* object, AbstractValues items);

// bytecode/sequences.cc

bool IsTuple(const AbstractValue* value);
bool IsList(const AbstractValue* value);
// Whether the value is a list, a tuple or a named tuple.
bool IsSequence(Context& context, const AbstractValue* value);
// Returns the items of a sequence, and bails out unless its length is known at capture. `use` names
// the operation for the message, as in "unpacking".
AbstractValues ItemsOf(Context& context, const AbstractValue* sequence, const std::string& use);
// For `*array`, returns the rows as a tuple if there are few. Returns any other value unchanged.
const AbstractValue* RowsIfFew(Context& context, const AbstractValue* value);
// Returns the items of a sequence that is virtual or is worth unrolling, and otherwise nothing.
std::optional<AbstractValues> UnrolledItems(Context& context, const AbstractValue* sequence);
const AbstractValue* GetFromSequence(Context& context, const AbstractValue* sequence,
                                     const AbstractValue* key);
void SetInList(Context& context, const AbstractValue* list, const AbstractValue* key,
               const AbstractValue* value);
void Append(Context& context, const AbstractValue* list, const AbstractValue* item);
void Extend(Context& context, const AbstractValue* list, const AbstractValue* iterable);
void AddListMethods(FunctionTable& table);

// bytecode/dicts.cc

// Whether the value is a `dict` or a `defaultdict`.
bool IsDict(const AbstractValue* value);
// Looks a key up at capture. Gives an empty value if the key is missing, and null if the real dict
// has to be searched at run time.
const AbstractValue* LookUpAtCapture(Context& context, const AbstractValue* dict,
                                     const AbstractValue* key);
// Returns the dict's "keys", "values" or "items" as a tuple, if the policy needs virtual objects
// and the entries are known. Otherwise it returns null.
const AbstractValue* KnownView(Context& context, const AbstractValue* dict, std::string_view kind);
const AbstractValue* GetEntry(Context& context, const AbstractValue* dict,
                              const AbstractValue* key);
void SetEntry(Context& context, const AbstractValue* dict, const AbstractValue* key,
              const AbstractValue* value);
// `entries` holds keys and values in turn.
const AbstractValue* BuildDict(Context& context, const AbstractValues& entries);
// Without `may_overwrite` a repeated key is an error, as it is among the keywords of a call.
void UpdateDict(Context& context, const AbstractValue* dict, const AbstractValue* other,
                bool may_overwrite);
void AddDictMethods(FunctionTable& table);

// bytecode/building.cc

// Captures the opcodes from `kConvert` to `kListToTuple`. Returns false if it has pushed a frame.
bool Build(Context& context, const Instruction& instruction);

// bytecode/patterns.cc

// Captures the opcodes from `kGetLength` to `kMatchClass`.
const AbstractValue* MatchPattern(Context& context, const Instruction& instruction);

// bytecode/iteration.cc

void AddIterators(FunctionTable& table);
const AbstractValue* GetIterator(Context& context, const AbstractValue* iterable);
// Returns the `__iter__` of the value's class if that is a generator function, and otherwise null.
const AbstractValue* GeneratorMethodOf(Context& context, const AbstractValue* value);
// Returns the next item and updates the iterator, or returns null on the path where it has ended.
const AbstractValue* Next(Context& context, const AbstractValue*& iterator);
// Whether a loop with this iterator is unrolled, which lets its items differ in type.
bool IteratesOverKnownItems(const AbstractValue* iterator);
// Captures `zip(*rows)` where the number of rows is not known.
const AbstractValue* ZipRows(Context& context, const AbstractValue* rows);
ir::Value* RangeLength(Context& context, const AbstractValue* range);
// Emits a loop that folds a vector's elements, from the second on, into the NumPy scalar `first`.
// `combine` must keep the scalar's dtype, and may neither branch nor write.
const AbstractValue* FoldRest(
    Context& context, const AbstractValue* vector, const AbstractValue* first,
    absl::FunctionRef<const AbstractValue*(const AbstractValue*, const AbstractValue*)> combine);

// bytecode/generators.cc

// Captures a call of a generator function. The result is a virtual generator that has not started.
const AbstractValue* MakeGenerator(Context& context, const AbstractValue* function,
                                   const Call& call);
// Feeds the items of any iterable to a consumer, whose running total starts as `total`. With a key,
// the consumer gets `(key(item), item)`. This always pushes a frame and returns null.
const AbstractValue* Consume(Context& context, const AbstractValue* iterable,
                             const AbstractValue* total, core::Consumer consumer,
                             const AbstractValue* key = nullptr);
// Pushes the frame of a generator, to get the next item for the head of a loop.
void AskForItem(Context& context, const AbstractValue* generator);
void Yield(Context& context);
// Like `InputReader::ExpandIterator`, but it also makes a suspended generator virtual.
const AbstractValue* TakeIteratorApart(Context& context, const AbstractValue* input);
// Whether a virtual generator is sure to end. One from a generator function never counts as such.
bool IsFiniteGenerator(const AbstractValue* generator);
// These make a virtual `zip` or `enumerate`. If an operand is a generator, so is the result.
const AbstractValue* Zipped(Context& context, AbstractValues iterators, bool is_strict);
const AbstractValue* Enumerated(Context& context, const AbstractValue* iterator,
                                const AbstractValue* first);
// Returns a function or a class of `_jit/prelude.py`, as an input.
const AbstractValue* FromPrelude(Context& context, const char* name);

// library_calls/sparse.cc

// Captures the product of a SciPy CSR matrix and an array. Returns null for any other operation,
// and for a product that has no compiled form.
const AbstractValue* SparseProduct(Context& context, Operator op, const AbstractValues& operands);

// builtins/itertools.cc

void AddItertools(FunctionTable& table);

// builtins/standard_library.cc

const AbstractValue* Import(Context& context, PyObject* name);
const AbstractValue* ImportFrom(Context& context, const AbstractValue* module, PyObject* name);
void AddStandardLibrary(FunctionTable& table);

// builtins/delegates.cc

// Inlines the prelude's function `name` in place of a built-in. It pushes a frame and returns null.
const AbstractValue* Delegate(Context& context, const char* name, AbstractValues arguments);
// Called by a built-in for an operand. If the operand's class defines `method` in Python, capture
// restarts with a retry hint, and `MustDelegate` is then true at the call of that built-in.
void DelegateIfInstance(Context& context, const AbstractValue* item, PyObject* method);
bool MustDelegate(Context& context);
// Whether the value is an `itemgetter` or an `attrgetter`.
bool IsGetter(const AbstractValue* value);
// May call.
const AbstractValue* InvokeGetter(Context& context, const AbstractValue* getter, const Call& call);
// Captures a call of a named tuple's `_replace`. Returns null for any other function.
const AbstractValue* ReplaceInNamedTuple(Context& context, const AbstractValue* function,
                                         const Call& call);
void AddCopyModule(FunctionTable& table);
void AddDelegates(FunctionTable& table);

// builtins/folds.cc and builtins/collectors.cc

void AddFolds(FunctionTable& table);
void AddCollectors(FunctionTable& table);
// If the top of the stack is a finite iterable but not a sequence, this pushes a frame that turns
// it into a list, after which the instruction runs again. Returns whether it has done so.
bool ConvertTopToList(Context& context);

// bytecode/calls.cc

// These three may call. The last two pop the operands of `kCall` and `kCallUnpacked`.
const AbstractValue* Invoke(Context& context, const AbstractValue* callable, Call call);
const AbstractValue* CallWithStack(Context& context, const Instruction& instruction);
const AbstractValue* CallUnpacked(Context& context, bool has_keywords);
void AddCallables(FunctionTable& table);

// library_calls/library_calls.cc

// Tries `native`, which captures the call as nodes of the graph. If that meets something
// unsupported and the arguments hold none of the user's code, this emits a library call of
// `function` instead. The call's result must be the result of the whole instruction.
const AbstractValue* NativeOrLibraryCall(Context& context,
                                         absl::FunctionRef<const AbstractValue*()> native,
                                         PyObject* function, FunctionTable::Effect effect,
                                         const Call& call);
// Does the same for an entry of the function table, with its handler as `native`.
const AbstractValue* CallKnown(Context& context, const FunctionTable::Entry& known,
                               PyObject* function, Call call);
// Adds the functions that deliver training summaries and save checkpoints.
void AddTrainingCalls(FunctionTable& table);
// Whether the value is an array, its `.flat` or a NumPy scalar, even of an unsupported dtype.
bool IsNumpyObject(const AbstractValue* value);
// Whether `found`, an attribute of a class, is a known method that may become a library call.
bool IsLibraryMethod(PyObject* found);
// Captures an operator, a subscript or the like with `native`. If an operand is a NumPy object, it
// can fall back on a library call of `module.name`, which must be the same operation.
const AbstractValue* OperateOrLibraryCall(Context& context,
                                          absl::FunctionRef<const AbstractValue*()> native,
                                          const char* module, const std::string& name,
                                          FunctionTable::Effect effect,
                                          const AbstractValues& operands);

// bytecode/inlining.cc

// Captures a call of a function that has Python code. May call.
const AbstractValue* CallFunction(Context& context, const AbstractValue* function,
                                  const Call& call);
// Makes the callee's frame with its arguments bound, but does not push it.
core::Frame NewFrame(Context& context, const AbstractValue* function, const Call& call);
void RefuseIfTooLong(const cpython::Bytecode& bytecode);
const AbstractValue* MakeFunction(Context& context, const AbstractValue* code);
// These set and get a part of a virtual function, such as its defaults or its closure.
const AbstractValue* WithPart(Context& context, const AbstractValue* function,
                              cpython::FunctionPart part, const AbstractValue* value);
const AbstractValue* PartOf(const AbstractValue* function, cpython::FunctionPart part);

// transforms/trees.cc

// Copies a nest of tuples, lists, dicts and dataclasses, and applies `map` to every other value.
const AbstractValue* MapLeaves(Context& context, const AbstractValue* tree,
                               absl::FunctionRef<const AbstractValue*(const AbstractValue*)> map,
                               int depth = 0);

// transforms/gradients.cc

void AddGradients(FunctionTable& table);

// transforms/exports.cc

// Ends the region of a package, and records how its result is built from numbers and arrays.
void ReturnFromExport(Context& context, const AbstractValue* result);
// Records in `operation` the node that a package has for a library call, and returns its operands.
AbstractValues DescribeForExport(Context& context, const Call& call, Operation& operation);

// transforms/modules.cc

void AddModules(FunctionTable& table);

// bytecode/function_calls.cc

// Captures the call as one of a function of the region. Returns null if the frame is to be inlined.
const AbstractValue* TryToCall(Context& context, const core::Frame& callee, const Call& call);
// Begins the graph's function for a version, and returns the state in which it starts.
core::State BeginFunction(Context& context, const core::CalledFunction& function);
void ReturnFromFunction(Context& context, const AbstractValue* result);

// builtins/builtins.cc and builtins/math_module.cc

void AddBuiltins(FunctionTable& table);
void AddMathModule(FunctionTable& table);

}  // namespace stillframe::capture
