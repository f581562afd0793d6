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

using cpython::Instruction;
using cpython::Operator;
using objects::Operation;
using trace::Call;
using trace::FunctionTable;
using trace::Term;
using trace::Terms;
using trace::Tracer;

// instructions.cc. Runs the instruction at the state's position, and moves on. A call of a Python
// function instead pushes its frame.
void Execute(Tracer& tracer);
const FunctionTable& KnownFunctions();

// returns.cc
void Return(Tracer& tracer);
// Pops the frame that has returned, and goes on in its caller.
void ResumeCaller(trace::State& state);

// variables.cc
const Term* Bound(Tracer& tracer, const Term* value);
const Term* LoadLocal(Tracer& tracer, int slot);
void MakeCell(Tracer& tracer, int slot);
void CopyClosure(Tracer& tracer, int count);
const Term* LoadFromCell(Tracer& tracer, int slot);
void StoreInCell(Tracer& tracer, int slot, const Term* value);

// heap.cc. Globals, real cells, and the attributes that real objects simply store. Loading gives an
// empty term for what is known to be missing.
const Term* LoadVariable(Tracer& tracer, Holder::Kind kind, const Term* owner, PyObject* name);
void StoreVariable(Tracer& tracer, Holder::Kind kind, const Term* owner, PyObject* name,
                   const Term* value);
// Whether an instance has no attribute of its own by that name.
bool LacksAttribute(Tracer& tracer, const Term* owner, PyObject* name);
// Whether the region assigns to an attribute of that name on some class.
bool IsClassVariable(const Tracer& tracer, PyObject* name);
void StoreInClass(Tracer& tracer, const Term* type, PyObject* name, const Term* value);

// releases.cc. A value that is on the stack on entry, with iterators taken apart.
const Term* ReadStackSlot(Tracer& tracer, int slot);
// After an instruction. If it has let go of a reference that only the interpreter may release,
// starts again and leaves the instruction to the interpreter.
void CheckReleases(Tracer& tracer);
// Likewise, before an assignment that is put off, and before the outermost frame returns.
void CheckReleaseOfVariable(Tracer& tracer, const Source& variable);
void CheckReleaseOfFrame(Tracer& tracer);

// attributes.cc. Both may call.
const Term* LoadAttribute(Tracer& tracer, const Term* owner, PyObject* name);
const Term* StoreAttribute(Tracer& tracer, const Term* owner, PyObject* name, const Term* value);
// A method of the object's class, bound to it.
const Term* LoadSpecial(Tracer& tracer, const Term* owner, PyObject* name);
const Term* FixedAttribute(Tracer& tracer, const Term* owner, PyObject* name);
void AddAttributeFunctions(FunctionTable& table);

// classes.cc
bool HasUsersClass(const Term* term);
bool IsClass(const Term* term);
bool IsPythonFunction(const Term* term);
// What the object's class has under a name, unbound; empty if nothing.
const Term* InClass(Tracer& tracer, const Term* term, PyObject* name);
// Whether that is the built-in type's own.
bool InheritsFrom(Tracer& tracer, const Term* term, PyTypeObject* type, PyObject* name);
bool HasTrait(Tracer& tracer, const Term* term, Trait trait, PyObject* name = nullptr);
bool IsInstance(Tracer& tracer, const Term* term, const Term* classes);
// The int or the string that an enum's member is, if it leaves this method to that type. Anything
// else stays.
const Term* AsBuiltIn(Tracer& tracer, const Term* term, PyObject* method);
const Term* Construct(Tracer& tracer, const Term* type, Call call);  // May call.
const Term* MakeSuper(Tracer& tracer, const Term* type, const Term* instance);
const Term* NewNamedTuple(Tracer& tracer, const Term* type, const Term* items);
void AddClassFunctions(FunctionTable& table);

// enums.cc. Null unless the term is an enum's class.
const Term* MemberByValue(Tracer& tracer, const Term* type, const Call& call);
const Term* MemberByName(Tracer& tracer, const Term* type, const Term* name);
const Term* Members(Tracer& tracer, const Term* type);

// overloads.cc. These return whether they have pushed the frame of a special method.
bool CallSpecial(Tracer& tracer, PyObject* name, const Terms& operands,
                 ResultUse use = ResultUse::kPush);
bool CallOverload(Tracer& tracer, Operator op, const Terms& operands, bool in_place);
bool CallTruthMethod(Tracer& tracer, const Term* term);

// operators.cc
const Term* ApplyOperator(Tracer& tracer, Operator op, const Terms& operands,
                          bool in_place = false);
// `first if condition else second`
const Term* Choose(Tracer& tracer, ir::Value* condition, const Term* first, const Term* second);

// comparisons.cc
ir::Value* Truth(Tracer& tracer, const Term* term);
ir::Value* IsSame(Tracer& tracer, const Term* left, const Term* right);
// Of values that are not both numbers. Null if it takes a real comparison.
ir::Value* AreEqual(Tracer& tracer, const Term* left, const Term* right);
ir::Value* Contains(Tracer& tracer, const Term* container, const Term* item);

// numbers.cc. Python's bool, int and float.
const Term* ApplyToNumbers(Tracer& tracer, Operator op, const Terms& operands);

// complex.cc. Null if the operands are not Python's numbers, one of them complex.
const Term* ApplyToComplex(Tracer& tracer, Operator op, const Terms& operands);
void AddComplex(FunctionTable& table);

// containers.cc. Any container.
const Term* GetItem(Tracer& tracer, const Term* container, const Term* key);
void SetItem(Tracer& tracer, const Term* container, const Term* key, const Term* value);
void DeleteItem(Tracer& tracer, const Term* container, const Term* key);
ir::Value* Length(Tracer& tracer, const Term* container);
// Gives a virtual object other items, unless it would be too long or hold itself.
bool TryToChange(Tracer& tracer, const Term* object, Terms items);

// sequences.cc. Tuples, named ones too, and lists.
bool IsTuple(const Term* term);
bool IsList(const Term* term);
bool IsSequence(Tracer& tracer, const Term* term);
// The items of something whose length is known now. `use` says what for, as in "unpacking".
Terms ItemsOf(Tracer& tracer, const Term* sequence, const std::string& use);
// For `*array`: its rows as a tuple, if they are few. Anything else stays.
const Term* RowsIfFew(Tracer& tracer, const Term* term);
// Likewise, if they are virtual or had better be.
std::optional<Terms> UnrolledItems(Tracer& tracer, const Term* sequence);
const Term* GetFromSequence(Tracer& tracer, const Term* sequence, const Term* key);
void SetInList(Tracer& tracer, const Term* list, const Term* key, const Term* value);
void Append(Tracer& tracer, const Term* list, const Term* item);
void Extend(Tracer& tracer, const Term* list, const Term* iterable);
void AddListMethods(FunctionTable& table);

// dicts.cc. Dicts, and those of `defaultdict`.
bool IsDict(const Term* term);
// The value, or an empty term for none; null if only the real dict can tell.
const Term* LookUpEarly(Tracer& tracer, const Term* dict, const Term* key);
// Where objects need to be virtual, the "keys", "values" or "items" as a tuple. Otherwise null.
const Term* KnownView(Tracer& tracer, const Term* dict, std::string_view kind);
const Term* GetEntry(Tracer& tracer, const Term* dict, const Term* key);
void SetEntry(Tracer& tracer, const Term* dict, const Term* key, const Term* value);
const Term* BuildDict(Tracer& tracer, const Terms& entries);
void UpdateDict(Tracer& tracer, const Term* dict, const Term* other, bool may_overwrite);
void AddDictMethods(FunctionTable& table);

// building.cc. From `kConvert` to `kListToTuple`. Returns false if it has pushed a frame.
bool Build(Tracer& tracer, const Instruction& instruction);

// patterns.cc. From `kGetLength` to `kMatchClass`.
const Term* MatchPattern(Tracer& tracer, const Instruction& instruction);

// iteration.cc
void AddIterators(FunctionTable& table);
const Term* GetIterator(Tracer& tracer, const Term* iterable);
// Returns the next item and updates the iterator, or returns null.
const Term* Next(Tracer& tracer, const Term*& iterator);
// Such a loop is unrolled, since its items may differ in type.
bool IteratesOverKnownItems(const Term* iterator);
// `zip(*rows)`, where the number of rows is not known.
const Term* ZipRows(Tracer& tracer, const Term* rows);
ir::Value* RangeLength(Tracer& tracer, const Term* range);
// Combines a NumPy scalar with a vector's elements after the first, in order. `combine` keeps the
// scalar's dtype, and neither branches nor writes.
const Term* FoldRest(Tracer& tracer, const Term* vector, const Term* first,
                     absl::FunctionRef<const Term*(const Term*, const Term*)> combine);

// generators.cc
const Term* MakeGenerator(Tracer& tracer, const Term* function, const Call& call);
// Gives the items of anything iterable to a consumer, as `(key(item), item)` if there is a key. It
// pushes a frame and returns null.
const Term* Consume(Tracer& tracer, const Term* iterable, const Term* total,
                    trace::Consumer consumer, const Term* key = nullptr);
// For the head of a loop. It pushes a frame.
void AskForItem(Tracer& tracer, const Term* generator);
void Yield(Tracer& tracer);
// As `InputReader::ExpandIterator`, and for a generator that has started too.
const Term* TakeIteratorApart(Tracer& tracer, const Term* input);
bool IsFinite(const Term* generator);
// `zip` and `enumerate` of iterators. With a generator among those, they are generators too.
const Term* Zipped(Tracer& tracer, Terms iterators, bool is_strict);
const Term* Enumerated(Tracer& tracer, const Term* iterator, const Term* first);
const Term* FromPrelude(Tracer& tracer, const char* name);

// sparse.cc. Null unless it is a product that has a native form.
const Term* SparseProduct(Tracer& tracer, Operator op, const Terms& operands);

// itertools.cc
void AddItertools(FunctionTable& table);

// standard_library.cc
const Term* Import(Tracer& tracer, PyObject* name);
const Term* ImportFrom(Tracer& tracer, const Term* module, PyObject* name);
void AddStandardLibrary(FunctionTable& table);

// delegates.cc. Runs the prelude's function of that name. It pushes a frame and returns null.
const Term* Delegate(Tracer& tracer, const char* name, Terms arguments);
// Starts again if a built-in has met an item with this method, and `MustDelegate` then says so.
void DelegateIfInstance(Tracer& tracer, const Term* item, PyObject* method);
bool MustDelegate(Tracer& tracer);
// An `itemgetter` or an `attrgetter`.
bool IsGetter(const Term* term);
const Term* InvokeGetter(Tracer& tracer, const Term* getter, const Call& call);  // May call.
// Null unless the function is a named tuple's `_replace`.
const Term* ReplaceInNamedTuple(Tracer& tracer, const Term* function, const Call& call);
void AddDelegates(FunctionTable& table);

// folds.cc and collectors.cc. The built-ins that take all the items of something.
void AddFolds(FunctionTable& table);
void AddCollectors(FunctionTable& table);
// If the top of the stack is iterable but no sequence, puts a list of its items there, and has the
// instruction run again. Returns whether it has pushed a frame for that.
bool ListFirst(Tracer& tracer);

// calls.cc. These may call.
const Term* Invoke(Tracer& tracer, const Term* callable, Call call);
const Term* CallWithStack(Tracer& tracer, const Instruction& instruction);
const Term* CallUnpacked(Tracer& tracer, bool has_keywords);
void AddCallables(FunctionTable& table);

// library_calls.cc. The result must be the instruction's. If `native` finds something that it does
// not cover, and the arguments hold none of the user's code, NumPy makes the call.
const Term* NativeOrLibraryCall(Tracer& tracer, absl::FunctionRef<const Term*()> native,
                                PyObject* function, FunctionTable::Effect effect, const Call& call);
const Term* CallKnown(Tracer& tracer, const FunctionTable::Entry& known, PyObject* function,
                      Call call);
// Summaries and checkpoints.
void AddServices(FunctionTable& table);
// Before any library call, since no assignment may be put off across one.
void NoteLibraryCall(Tracer& tracer);
// An array or a NumPy scalar, of any dtype.
bool IsNumpys(const Term* term);
// Whether a class has this as a method that may be a library call.
bool IsLibraryMethod(PyObject* found);
// For an operator or the like, if an operand is NumPy's. The function that is named does the same.
const Term* OperateOrLibraryCall(Tracer& tracer, absl::FunctionRef<const Term*()> native,
                                 const char* module, const std::string& name,
                                 FunctionTable::Effect effect, const Terms& operands);

// inlining.cc
const Term* CallFunction(Tracer& tracer, const Term* function, const Call& call);  // May call.
trace::Frame NewFrame(Tracer& tracer, const Term* function, const Call& call);
void RefuseIfTooLong(const cpython::Bytecode& bytecode);
const Term* MakeFunction(Tracer& tracer, const Term* code);
const Term* WithPart(Tracer& tracer, const Term* function, cpython::FunctionPart part,
                     const Term* value);
const Term* PartOf(const Term* function, cpython::FunctionPart part);

// trees.cc. The same tuples, lists, dicts and dataclasses, with other terms for all else in them.
const Term* MapLeaves(Tracer& tracer, const Term* tree,
                      absl::FunctionRef<const Term*(const Term*)> map, int depth = 0);

// gradients.cc
void AddGradients(FunctionTable& table);

// exports.cc
void ReturnFromExport(Tracer& tracer, const Term* result);
// Gives a library call its node in a package, and returns that node's operands.
Terms DescribeForExport(Tracer& tracer, const Call& call, Operation& operation);

// modules.cc
void AddModules(FunctionTable& table);

// recursion.cc. For a frame whose function is being captured already.
const Term* Recurse(Tracer& tracer, const trace::Frame& callee);

// builtins.cc and math_module.cc
void AddBuiltins(FunctionTable& table);
void AddMathModule(FunctionTable& table);

}  // namespace stillframe::capture
