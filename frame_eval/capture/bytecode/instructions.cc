#include "frame_eval/capture/bytecode/instructions.h"

#include <ranges>

#include "frame_eval/capture/builtins/plain_calls.h"
#include "frame_eval/capture/bytecode/temporaries.h"
#include "frame_eval/capture/numpy/numpy.h"
#include "frame_eval/cpython/operators.h"

namespace stillframe::capture {
namespace {

using cpython::Opcode;
using Effect = FunctionTable::Effect;

FunctionTable* MakeKnownFunctions() {
  auto* table = new FunctionTable;
  for (const auto add : {AddBuiltins,        AddIterators,          AddFolds,         AddCollectors,
                         AddClassFunctions,  AddAttributeFunctions, AddCallables,     AddCopyModule,
                         AddDelegates,       AddListMethods,        AddDictMethods,   AddComplex,
                         AddMathModule,      AddPlainCalls,         AddGradients,     AddItertools,
                         AddStandardLibrary, AddPackedSequences,    AddTrainingCalls, AddModules,
                         numpy::AddNumpy}) {
    add(*table);
  }
  return table;
}

// Pushes the next item of a loop. At the end, it pops the iterator's slots. Returns whether the
// loop has ended, or nothing if a frame has been pushed.
std::optional<bool> Advance(Context& context, const Instruction& head) {
  const int slots = head.argument;
  const AbstractValue* iterator = core::Resolve(context, context.path.Peek(slots));
  if (!head.is_yield_from() && HasUserClass(iterator) && MayReleaseIterator(context) &&
      CallSpecial(context, Name<"__next__">(), {iterator}, ResultUse::kItemOfIterator))
    return std::nullopt;
  const AbstractValue* item = Next(context, iterator);
  if (item == nullptr) {
    context.path.frame().slots.resize(context.path.frame().slots.size() - slots);
    if (head.is_yield_from()) context.path.Push(context.values.None());
    return true;
  }
  context.path.Peek(slots) = iterator;
  context.path.Push(item);
  return false;
}

const AbstractValue* EvaluateIterator(Context& context) {
  const AbstractValue* iterable = core::PopIterable(context);
  if (!HasUserClass(iterable) || IsClass(iterable) ||
      GeneratorMethodOf(context, iterable) != nullptr ||
      !IsPythonFunction(LookUpInClass(context, iterable, Name<"__iter__">())))
    return GetIterator(context, iterable);
  context.path.Push(iterable);
  CallSpecial(context, Name<"__iter__">(), {iterable}, ResultUse::kIterator);
  return nullptr;
}

// Pops an operand of `is`, for which the class of a real object need not be known.
const AbstractValue* PopToIdentify(Context& context) {
  const AbstractValue* value = core::PopToStore(context);
  return value->form == Form::kUnion ? core::Resolve(context, value) : value;
}

// Forks the path on whether the value is `None`.
bool IsNone(Context& context, const AbstractValue* value) {
  const bool is_none = context.path.Decide(IsSame(context, value, context.values.None()));
  if (!is_none && value->is_unchecked() && !value->is_not_none) {
    AbstractValue tested = *value;
    tested.is_not_none = true;
    context.path.Replace(value, context.values.Make(std::move(tested)));
  }
  return is_none;
}

// Pops the operand of a test such as `if node:` and returns its truth, if that needs no check of
// its class. Otherwise it leaves the operand alone.
std::optional<bool> PopOptionalInstance(Context& context) {
  const AbstractValue* value = context.path.Peek(1);
  if (!context.objects.IsLikelyOptionalInstance(value)) return std::nullopt;
  const bool is_true = !IsNone(context, value);
  if (is_true && !context.deopt.Speculate(
                     context.objects.Ask({Operation::Kind::kIsTrueInstance}, {value}, DType::kBool),
                     Reason::kObjectHasOwnTruth))
    return std::nullopt;
  context.path.PopAsItIs();
  return is_true;
}

// Returns whether the jump is taken on this path, or nothing if a frame has been pushed.
std::optional<bool> Jumps(Context& context, const Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::kForNext:
      if (context.path.Peek(instruction.argument)->form != Form::kGenerator)
        return Advance(context, instruction);
      AskForItem(context, context.path.Peek(instruction.argument));
      return std::nullopt;
    case Opcode::kJumpIfTruth: {
      if (const std::optional<bool> truth = PopOptionalInstance(context))
        return *truth == instruction.flag;
      const AbstractValue* value = core::Pop(context);
      if (CallTruthMethod(context, value)) return std::nullopt;
      return context.path.Decide(Truth(context, value)) == instruction.flag;
    }
    case Opcode::kJumpIfNone:
      return IsNone(context, PopToIdentify(context)) == instruction.flag;
    case Opcode::kJumpOrPop: {
      const AbstractValue* value = core::Pop(context);
      if (context.path.Decide(Truth(context, value)) != instruction.flag) return false;
      context.path.Push(value);
      return true;
    }
    default:
      return true;
  }
}

void Jump(Context& context, const Instruction& instruction) {
  const cpython::Bytecode& bytecode = context.path.frame().bytecode();
  const int position = context.path.frame().position;
  const bool goes_back = bytecode.JumpsBack(position);
  // A jump out of a handler needs a loop to go back to. The exit also lets a region that has begun
  // in the handler end with it.
  if (instruction.target <= position &&
      bytecode.IsInHandler(position) != bytecode.IsInHandler(instruction.target) &&
      (!context.heap.first_unexposed.has_value() ||
       (goes_back && bytecode.LoopEnd(instruction.target) <= bytecode.PlaceInLine(position))))
    core::BailOut(Reason::kExceptionHasBeenHandled);
  const std::optional<bool> jumps = Jumps(context, instruction);
  if (!jumps.has_value()) return;
  context.path.state().jumped_back = *jumps && goes_back;
  context.path.frame().position = *jumps ? instruction.target : position + 1;
}

const AbstractValue* Test(Context& context, ir::Value* condition, bool negated) {
  return context.values.Python(negated ? context.builder.Not(condition) : condition);
}

const AbstractValue* EvaluateOperator(Context& context, const Instruction& instruction) {
  const auto op = static_cast<Operator>(instruction.argument);
  if (const AbstractValue* result = ApplyToLargeInts(context, op)) return result;
  AbstractValues operands(cpython::IsUnary(op) ? 1 : 2);
  for (const AbstractValue*& operand : std::views::reverse(operands))
    operand = core::MaterializeIfIterator(context, context.objects.Open(context.path.PopAsItIs()));
  if (const AbstractValue* result = ApplyToMixedNumbers(context, op, operands)) return result;
  for (const AbstractValue*& operand : std::views::reverse(operands)) {
    if (operand->form == Form::kUnion) operand = core::Resolve(context, operand);
  }
  if (const AbstractValue* product =
          instruction.flag ? nullptr : SparseProduct(context, op, operands))
    return product;
  if (CallOverload(context, op, operands, instruction.flag)) return nullptr;
  if (const AbstractValue* text =
          op == Operator::kAdd ? AppendToString(context, operands) : nullptr)
    return text;
  return ApplyOperatorOfInstruction(context, op, operands, instruction.flag);
}

const AbstractValue* EvaluateAttribute(Context& context, PyObject* name) {
  const AbstractValue* owner = core::Pop(context);
  const auto native = [&] { return LoadAttribute(context, owner, name); };
  if (!numpy::IsPlainAttribute(ToString(name))) return native();
  return OperateOrLibraryCall(context, native, "builtins", "getattr", Effect::kReads,
                              {owner, context.values.Constant(name)});
}

const AbstractValue* EvaluateItem(Context& context) {
  const AbstractValues pair = core::Pop(context, 2);
  if (const AbstractValue* member = MemberByName(context, pair[0], pair[1])) return member;
  const FunctionTable::Entry* known =
      pair[0]->form == Form::kConstant ? KnownFunctions().Find(pair[0]->object) : nullptr;
  if (known != nullptr && known->is_indexed)
    return CallKnown(context, *known, FindAttribute(pair[0]->object, "__getitem__").get(),
                     {.positional = {pair[1]}});
  if (CallSpecial(context, Name<"__getitem__">(), pair)) return nullptr;
  const auto native = [&] { return GetItem(context, pair[0], pair[1]); };
  return IsNumpyObject(pair[0])
             ? OperateOrLibraryCall(context, native, "operator", "getitem", Effect::kReads, pair)
             : native();
}

// Returns false if it has pushed a frame.
bool PerformSetItem(Context& context) {
  AbstractValues operands = core::Pop(context, 2);
  operands.push_back(core::PopToStore(context));
  if (CallSpecial(context, Name<"__setitem__">(), operands, ResultUse::kDrop)) return false;
  const auto native = [&] {
    SetItem(context, operands[0], operands[1], operands[2]);
    return nullptr;
  };
  if (IsNumpyObject(operands[0])) {
    operands[2] = core::Resolve(context, operands[2]);
    OperateOrLibraryCall(context, native, "operator", "setitem", Effect::kOnlyWrites, operands);
  } else {
    native();
  }
  return true;
}

// Captures an instruction that pops its operands, and returns the one result to push. May call.
const AbstractValue* Evaluate(Context& context, const Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::kLoadLocal:
      return LoadLocal(context, instruction.argument);
    case Opcode::kTakeLocal:
      return std::exchange(context.path.frame().slots[instruction.argument],
                           context.values.Empty());
    case Opcode::kLoadFromCell:
      return LoadFromCell(context, instruction.argument);
    case Opcode::kLoadConstant:
      return context.values.Constant(instruction.object);
    case Opcode::kLoadGlobal:
      return RequireBound(context,
                          LoadVariable(context, Holder::Kind::kGlobals,
                                       context.path.frame().globals_owner(), instruction.object));
    case Opcode::kLoadAttribute:
      return EvaluateAttribute(context, instruction.object);
    case Opcode::kLoadSpecial:
      return LoadSpecial(context, core::Pop(context), instruction.object);
    case Opcode::kCallSuper: {
      const AbstractValues three = core::Pop(context, 3);
      if (!three[0]->Is(AsObject(&PySuper_Type))) core::BailOutOn(Reason::kCallOfValue, three[0]);
      return MakeSuper(context, three[1], three[2]);
    }
    case Opcode::kCopy:
      return core::MaterializeIfIterator(context, context.path.Peek(instruction.argument));
    case Opcode::kOperator:
      return EvaluateOperator(context, instruction);
    case Opcode::kToBool: {
      if (const std::optional<bool> truth = PopOptionalInstance(context))
        return context.values.Bool(*truth != instruction.flag);
      const AbstractValue* value = core::Pop(context);
      return CallTruthMethod(context, value)
                 ? nullptr
                 : Test(context, Truth(context, value), instruction.flag);
    }
    case Opcode::kIs: {
      const AbstractValue* right = PopToIdentify(context);
      const AbstractValue* left = PopToIdentify(context);
      // The paths that this forks remember the answer, which a later use of the object may rely on.
      if (right->Is(Py_None) && left->feedback != nullptr) left = core::Resolve(context, left);
      return Test(context, IsSame(context, left, right), instruction.flag);
    }
    case Opcode::kContains: {
      const AbstractValues pair = core::Pop(context, 2);
      if (CallSpecial(context, Name<"__contains__">(), {pair[1], pair[0]}, ResultUse::kMembership))
        return nullptr;
      if (IsSequence(context, pair[1]) && HasUserClass(pair[0]) &&
          IsPythonFunction(LookUpInClass(context, pair[0], Name<"__eq__">()))) {
        return Delegate(context, "holds",
                        {pair[1], pair[0], context.values.Bool(!instruction.flag)});
      }
      return Test(context, Contains(context, pair[1], pair[0]), instruction.flag);
    }
    case Opcode::kGetItem:
      return EvaluateItem(context);
    case Opcode::kGetIterator:
      return EvaluateIterator(context);
    case Opcode::kCall:
      return CallWithStack(context, instruction);
    case Opcode::kCallUnpacked:
      return CallUnpacked(context, instruction.flag);
    case Opcode::kMakeFunction:
      return MakeFunction(context, core::Pop(context));
    case Opcode::kSetFunctionPart: {
      const AbstractValues pair = core::Pop(context, 2);
      return WithPart(context, pair[1], static_cast<cpython::FunctionPart>(instruction.argument),
                      pair[0]);
    }
    case Opcode::kStartGenerator:
      if (context.path.frame().consumer == nullptr &&
          context.path.frame().use != ResultUse::kNextItem)
        core::BailOut(Reason::kGeneratorOrCoroutine);
      return context.values.None();
    case Opcode::kGetLength:
    case Opcode::kHasTypeFlag:
    case Opcode::kMatchKeys:
    case Opcode::kMatchClass:
      return MatchPattern(context, instruction);
    case Opcode::kImport:
      return Import(context, instruction.object);
    case Opcode::kImportFrom:
      return ImportFrom(context, context.path.Peek(1), instruction.object);
    case Opcode::kLoadClassBuilder:
      core::BailOut(Reason::kClassStatement);
    case Opcode::kClearCell:
    case Opcode::kDeleteGlobal:
    case Opcode::kDeleteAttribute:
      core::BailOut(Reason::kDelOfVariable);
    default:
      RefuseIfTooLong(context.path.frame().bytecode());
      core::BailOut(Reason::kUnsupportedStatement);
  }
}

// Captures any instruction but a jump, a return or a yield. Returns false if it has pushed or
// ended a frame.
bool Perform(Context& context, const Instruction& instruction) {
  AbstractValues& slots = context.path.frame().slots;
  switch (instruction.opcode) {
    case Opcode::kNop:
      break;
    case Opcode::kStoreLocal:
      context.deopt_points.NoteUnbound(
          std::exchange(slots[instruction.argument], context.path.PopAsItIs()));
      break;
    case Opcode::kDeleteLocal:
      RequireBound(context, std::exchange(slots[instruction.argument], context.values.Empty()));
      break;
    case Opcode::kMakeCell:
      MakeCell(context, instruction.argument);
      break;
    case Opcode::kStoreInCell:
      StoreInCell(context, instruction.argument, core::PopToStore(context));
      break;
    case Opcode::kStoreGlobal:
      StoreVariable(context, Holder::Kind::kGlobals, context.path.frame().globals_owner(),
                    instruction.object, core::PopToStore(context));
      break;
    case Opcode::kStoreAttribute: {
      const AbstractValue* owner = core::Pop(context);
      return StoreAttribute(context, owner, instruction.object, core::PopToStore(context)) !=
             nullptr;
    }
    case Opcode::kCopyClosure:
      CopyClosure(context, instruction.argument);
      break;
    case Opcode::kRequireContext:
      for (PyObject* name : {Name<"__enter__">(), Name<"__exit__">()})
        LoadSpecial(context, core::Resolve(context, context.path.Peek(1)), name);
      break;
    case Opcode::kPushEmpty:
      slots.insert(slots.end() - instruction.argument, context.values.Empty());
      break;
    case Opcode::kPop:
      slots.pop_back();
      break;
    case Opcode::kSwap:
      std::swap(context.path.Peek(1), context.path.Peek(instruction.argument));
      break;
    case Opcode::kRaise:
    case Opcode::kReraise:
      Raise(context, instruction);
      return false;
    case Opcode::kPushException:
    case Opcode::kPopException:
    case Opcode::kMatchException:
    case Opcode::kExitWithException:
      StepHandler(context, instruction);
      break;
    case Opcode::kSetItem:
      return PerformSetItem(context);
    case Opcode::kDeleteItem: {
      const AbstractValues pair = core::Pop(context, 2);
      if (CallSpecial(context, Name<"__delitem__">(), pair, ResultUse::kDrop)) return false;
      DeleteItem(context, pair[0], pair[1]);
      break;
    }
    default:
      if (cpython::BuildsOrUnpacks(instruction.opcode)) return Build(context, instruction);
      const AbstractValue* result = Evaluate(context, instruction);
      if (result == nullptr) return false;
      context.path.Push(result);
  }
  return true;
}

}  // namespace

const FunctionTable& KnownFunctions() {
  // This avoids a static's initialisation guard. Imports can release the GIL, and another thread
  // that then waited for the guard while holding the GIL would deadlock.
  static FunctionTable* table = nullptr;
  if (table == nullptr) {
    FunctionTable* made = MakeKnownFunctions();
    table = made;
  }
  table->AddNewlyImported();
  return *table;
}

void Execute(Context& context) {
  const core::Frame& frame = context.path.frame();
  if (objects::IsForcingDeopts() &&
      std::exchange(context.path.state().deopt_point->is_new, false)) {
    context.objects.Ask({Operation::Kind::kForcedDeopt}, {}, std::nullopt);
  }
  if (const auto stop = context.hints.bailouts.find({frame.profile, frame.position});
      stop != context.hints.bailouts.end()) {
    throw core::Bailout(stop->second);
  }
  const Instruction& instruction = frame.instruction();
  if (instruction.opcode == Opcode::kReturn) return Return(context);
  if (instruction.opcode == Opcode::kYield) return Yield(context);
  if (instruction.target != cpython::kNoPosition) return Jump(context, instruction);
  if (Perform(context, instruction)) ++context.path.frame().position;
}

}  // namespace stillframe::capture
