// The capture of single instructions. Each family has a file of its own.
//
// A function that "may call" returns null if it has pushed a frame, whose result will be the
// instruction's. The others make a break of whatever would need the user's code.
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

// instructions.cc. Runs the instruction at the state's position, and moves on. A call of a Python
// function instead pushes its frame.
void Execute(Context& context);
const FunctionTable& KnownFunctions();

// returns.cc
void Return(Context& context);
// Pops the frame that has returned, and goes on in its caller.
void ResumeCaller(core::State& state);

// variables.cc
const AbstractValue* Bound(Context& context, const AbstractValue* value);
const AbstractValue* LoadLocal(Context& context, int slot);
void MakeCell(Context& context, int slot);
void CopyClosure(Context& context, int count);
const AbstractValue* LoadFromCell(Context& context, int slot);
void StoreInCell(Context& context, int slot, const AbstractValue* value);

// heap.cc. Globals, real cells, and the attributes that real objects simply store. Loading gives an
// empty term for what is known to be missing.
const AbstractValue* LoadVariable(Context& context, Holder::Kind kind, const AbstractValue* owner,
                                  PyObject* name);
void StoreVariable(Context& context, Holder::Kind kind, const AbstractValue* owner, PyObject* name,
                   const AbstractValue* value);
// Whether an instance has no attribute of its own by that name.
bool LacksAttribute(Context& context, const AbstractValue* owner, PyObject* name);
// Whether the region assigns to an attribute of that name on some class.
bool IsClassVariable(const Context& context, PyObject* name);
void StoreInClass(Context& context, const AbstractValue* type, PyObject* name,
                  const AbstractValue* value);

// releases.cc. A value that is on the stack on entry, with iterators taken apart.
const AbstractValue* ReadStackSlot(Context& context, int slot);
// After an instruction. If it has let go of a reference that only the interpreter may release,
// starts again and leaves the instruction to the interpreter.
void CheckReleases(Context& context);
// Likewise, before an assignment that is put off, and before the outermost frame returns.
void CheckReleaseOfVariable(Context& context, const Source& variable);
void CheckReleaseOfFrame(Context& context);

// attributes.cc. Both may call.
const AbstractValue* LoadAttribute(Context& context, const AbstractValue* owner, PyObject* name);
const AbstractValue* StoreAttribute(Context& context, const AbstractValue* owner, PyObject* name,
                                    const AbstractValue* value);
// A method of the object's class, bound to it.
const AbstractValue* LoadSpecial(Context& context, const AbstractValue* owner, PyObject* name);
const AbstractValue* FixedAttribute(Context& context, const AbstractValue* owner, PyObject* name);
void AddAttributeFunctions(FunctionTable& table);

// classes.cc
bool HasUsersClass(const AbstractValue* value);
bool IsClass(const AbstractValue* value);
bool IsPythonFunction(const AbstractValue* value);
// What the object's class has under a name, unbound; empty if nothing.
const AbstractValue* InClass(Context& context, const AbstractValue* value, PyObject* name);
// Whether that is the built-in type's own.
bool InheritsFrom(Context& context, const AbstractValue* value, PyTypeObject* type, PyObject* name);
bool HasTrait(Context& context, const AbstractValue* value, Trait trait, PyObject* name = nullptr);
bool IsInstance(Context& context, const AbstractValue* value, const AbstractValue* classes);
// The int or the string that an enum's member is, if it leaves this method to that type. Anything
// else stays.
const AbstractValue* AsBuiltIn(Context& context, const AbstractValue* value, PyObject* method);
const AbstractValue* Construct(Context& context, const AbstractValue* type,
                               Call call);  // May call.
const AbstractValue* MakeSuper(Context& context, const AbstractValue* type,
                               const AbstractValue* instance);
const AbstractValue* NewNamedTuple(Context& context, const AbstractValue* type,
                                   const AbstractValue* items);
void AddClassFunctions(FunctionTable& table);

// enums.cc. Null unless the term is an enum's class.
const AbstractValue* MemberByValue(Context& context, const AbstractValue* type, const Call& call);
const AbstractValue* MemberByName(Context& context, const AbstractValue* type,
                                  const AbstractValue* name);
const AbstractValue* Members(Context& context, const AbstractValue* type);

// overloads.cc. These return whether they have pushed the frame of a special method.
bool CallSpecial(Context& context, PyObject* name, const AbstractValues& operands,
                 ResultUse use = ResultUse::kPush);
bool CallOverload(Context& context, Operator op, const AbstractValues& operands, bool in_place);
bool CallTruthMethod(Context& context, const AbstractValue* value);

// operators.cc
const AbstractValue* ApplyOperator(Context& context, Operator op, const AbstractValues& operands,
                                   bool in_place = false);
// `first if condition else second`
const AbstractValue* Choose(Context& context, ir::Value* condition, const AbstractValue* first,
                            const AbstractValue* second);

// comparisons.cc
ir::Value* Truth(Context& context, const AbstractValue* value);
ir::Value* IsSame(Context& context, const AbstractValue* left, const AbstractValue* right);
// Of values that are not both numbers. Null if it takes a real comparison.
ir::Value* AreEqual(Context& context, const AbstractValue* left, const AbstractValue* right);
ir::Value* Contains(Context& context, const AbstractValue* container, const AbstractValue* item);

// numbers.cc. Python's bool, int and float.
const AbstractValue* ApplyToNumbers(Context& context, Operator op, const AbstractValues& operands);

// complex.cc. Null if the operands are not Python's numbers, one of them complex.
const AbstractValue* ApplyToComplex(Context& context, Operator op, const AbstractValues& operands);
void AddComplex(FunctionTable& table);

// containers.cc. Any container.
const AbstractValue* GetItem(Context& context, const AbstractValue* container,
                             const AbstractValue* key);
void SetItem(Context& context, const AbstractValue* container, const AbstractValue* key,
             const AbstractValue* value);
void DeleteItem(Context& context, const AbstractValue* container, const AbstractValue* key);
ir::Value* Length(Context& context, const AbstractValue* container);
// Gives a virtual object other items, unless it would be too long or hold itself.
bool TryToChange(Context& context, const AbstractValue* object, AbstractValues items);

// sequences.cc. Tuples, named ones too, and lists.
bool IsTuple(const AbstractValue* value);
bool IsList(const AbstractValue* value);
bool IsSequence(Context& context, const AbstractValue* value);
// The items of something whose length is known now. `use` says what for, as in "unpacking".
AbstractValues ItemsOf(Context& context, const AbstractValue* sequence, const std::string& use);
// For `*array`: its rows as a tuple, if they are few. Anything else stays.
const AbstractValue* RowsIfFew(Context& context, const AbstractValue* value);
// Likewise, if they are virtual or had better be.
std::optional<AbstractValues> UnrolledItems(Context& context, const AbstractValue* sequence);
const AbstractValue* GetFromSequence(Context& context, const AbstractValue* sequence,
                                     const AbstractValue* key);
void SetInList(Context& context, const AbstractValue* list, const AbstractValue* key,
               const AbstractValue* value);
void Append(Context& context, const AbstractValue* list, const AbstractValue* item);
void Extend(Context& context, const AbstractValue* list, const AbstractValue* iterable);
void AddListMethods(FunctionTable& table);

// dicts.cc. Dicts, and those of `defaultdict`.
bool IsDict(const AbstractValue* value);
// The value, or an empty term for none; null if only the real dict can tell.
const AbstractValue* LookUpEarly(Context& context, const AbstractValue* dict,
                                 const AbstractValue* key);
// Where objects need to be virtual, the "keys", "values" or "items" as a tuple. Otherwise null.
const AbstractValue* KnownView(Context& context, const AbstractValue* dict, std::string_view kind);
const AbstractValue* GetEntry(Context& context, const AbstractValue* dict,
                              const AbstractValue* key);
void SetEntry(Context& context, const AbstractValue* dict, const AbstractValue* key,
              const AbstractValue* value);
const AbstractValue* BuildDict(Context& context, const AbstractValues& entries);
void UpdateDict(Context& context, const AbstractValue* dict, const AbstractValue* other,
                bool may_overwrite);
void AddDictMethods(FunctionTable& table);

// building.cc. From `kConvert` to `kListToTuple`. Returns false if it has pushed a frame.
bool Build(Context& context, const Instruction& instruction);

// patterns.cc. From `kGetLength` to `kMatchClass`.
const AbstractValue* MatchPattern(Context& context, const Instruction& instruction);

// iteration.cc
void AddIterators(FunctionTable& table);
const AbstractValue* GetIterator(Context& context, const AbstractValue* iterable);
// Returns the next item and updates the iterator, or returns null.
const AbstractValue* Next(Context& context, const AbstractValue*& iterator);
// Such a loop is unrolled, since its items may differ in type.
bool IteratesOverKnownItems(const AbstractValue* iterator);
// `zip(*rows)`, where the number of rows is not known.
const AbstractValue* ZipRows(Context& context, const AbstractValue* rows);
ir::Value* RangeLength(Context& context, const AbstractValue* range);
// Combines a NumPy scalar with a vector's elements after the first, in order. `combine` keeps the
// scalar's dtype, and neither branches nor writes.
const AbstractValue* FoldRest(
    Context& context, const AbstractValue* vector, const AbstractValue* first,
    absl::FunctionRef<const AbstractValue*(const AbstractValue*, const AbstractValue*)> combine);

// generators.cc
const AbstractValue* MakeGenerator(Context& context, const AbstractValue* function,
                                   const Call& call);
// Gives the items of anything iterable to a consumer, as `(key(item), item)` if there is a key. It
// pushes a frame and returns null.
const AbstractValue* Consume(Context& context, const AbstractValue* iterable,
                             const AbstractValue* total, core::Consumer consumer,
                             const AbstractValue* key = nullptr);
// For the head of a loop. It pushes a frame.
void AskForItem(Context& context, const AbstractValue* generator);
void Yield(Context& context);
// As `InputReader::ExpandIterator`, and for a generator that has started too.
const AbstractValue* TakeIteratorApart(Context& context, const AbstractValue* input);
bool IsFinite(const AbstractValue* generator);
// `zip` and `enumerate` of iterators. With a generator among those, they are generators too.
const AbstractValue* Zipped(Context& context, AbstractValues iterators, bool is_strict);
const AbstractValue* Enumerated(Context& context, const AbstractValue* iterator,
                                const AbstractValue* first);
const AbstractValue* FromPrelude(Context& context, const char* name);

// sparse.cc. Null unless it is a product that has a native form.
const AbstractValue* SparseProduct(Context& context, Operator op, const AbstractValues& operands);

// itertools.cc
void AddItertools(FunctionTable& table);

// standard_library.cc
const AbstractValue* Import(Context& context, PyObject* name);
const AbstractValue* ImportFrom(Context& context, const AbstractValue* module, PyObject* name);
void AddStandardLibrary(FunctionTable& table);

// delegates.cc. Runs the prelude's function of that name. It pushes a frame and returns null.
const AbstractValue* Delegate(Context& context, const char* name, AbstractValues arguments);
// Starts again if a built-in has met an item with this method, and `MustDelegate` then says so.
void DelegateIfInstance(Context& context, const AbstractValue* item, PyObject* method);
bool MustDelegate(Context& context);
// An `itemgetter` or an `attrgetter`.
bool IsGetter(const AbstractValue* value);
const AbstractValue* InvokeGetter(Context& context, const AbstractValue* getter,
                                  const Call& call);  // May call.
// Null unless the function is a named tuple's `_replace`.
const AbstractValue* ReplaceInNamedTuple(Context& context, const AbstractValue* function,
                                         const Call& call);
void AddDelegates(FunctionTable& table);

// folds.cc and collectors.cc. The built-ins that take all the items of something.
void AddFolds(FunctionTable& table);
void AddCollectors(FunctionTable& table);
// If the top of the stack is iterable but no sequence, puts a list of its items there, and has the
// instruction run again. Returns whether it has pushed a frame for that.
bool ListFirst(Context& context);

// calls.cc. These may call.
const AbstractValue* Invoke(Context& context, const AbstractValue* callable, Call call);
const AbstractValue* CallWithStack(Context& context, const Instruction& instruction);
const AbstractValue* CallUnpacked(Context& context, bool has_keywords);
void AddCallables(FunctionTable& table);

// library_calls.cc. The result must be the instruction's. If `native` finds something that it does
// not cover, and the arguments hold none of the user's code, NumPy makes the call.
const AbstractValue* NativeOrLibraryCall(Context& context,
                                         absl::FunctionRef<const AbstractValue*()> native,
                                         PyObject* function, FunctionTable::Effect effect,
                                         const Call& call);
const AbstractValue* CallKnown(Context& context, const FunctionTable::Entry& known,
                               PyObject* function, Call call);
// Summaries and checkpoints.
void AddServices(FunctionTable& table);
// Before any library call, since no assignment may be put off across one.
void NoteLibraryCall(Context& context);
// An array or a NumPy scalar, of any dtype.
bool IsNumpys(const AbstractValue* value);
// Whether a class has this as a method that may be a library call.
bool IsLibraryMethod(PyObject* found);
// For an operator or the like, if an operand is NumPy's. The function that is named does the same.
const AbstractValue* OperateOrLibraryCall(Context& context,
                                          absl::FunctionRef<const AbstractValue*()> native,
                                          const char* module, const std::string& name,
                                          FunctionTable::Effect effect,
                                          const AbstractValues& operands);

// inlining.cc
const AbstractValue* CallFunction(Context& context, const AbstractValue* function,
                                  const Call& call);  // May call.
core::Frame NewFrame(Context& context, const AbstractValue* function, const Call& call);
void RefuseIfTooLong(const cpython::Bytecode& bytecode);
const AbstractValue* MakeFunction(Context& context, const AbstractValue* code);
const AbstractValue* WithPart(Context& context, const AbstractValue* function,
                              cpython::FunctionPart part, const AbstractValue* value);
const AbstractValue* PartOf(const AbstractValue* function, cpython::FunctionPart part);

// trees.cc. The same tuples, lists, dicts and dataclasses, with other terms for all else in them.
const AbstractValue* MapLeaves(Context& context, const AbstractValue* tree,
                               absl::FunctionRef<const AbstractValue*(const AbstractValue*)> map,
                               int depth = 0);

// gradients.cc
void AddGradients(FunctionTable& table);

// exports.cc
void ReturnFromExport(Context& context, const AbstractValue* result);
// Gives a library call its node in a package, and returns that node's operands.
AbstractValues DescribeForExport(Context& context, const Call& call, Operation& operation);

// modules.cc
void AddModules(FunctionTable& table);

// recursion.cc. For a frame whose function is being captured already.
const AbstractValue* Recurse(Context& context, const core::Frame& callee);

// builtins.cc and math_module.cc
void AddBuiltins(FunctionTable& table);
void AddMathModule(FunctionTable& table);

}  // namespace stillframe::capture
