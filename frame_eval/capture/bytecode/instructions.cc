#include "frame_eval/capture/bytecode/instructions.h"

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
  for (const auto add :
       {AddBuiltins, AddIterators, AddFolds, AddCollectors, AddClassFunctions,
        AddAttributeFunctions, AddCallables, AddDelegates, AddListMethods, AddDictMethods,
        AddComplex, AddMathModule, AddPlainCalls, AddGradients, AddItertools, AddStandardLibrary,
        AddServices, AddModules, numpy::AddNumpy}) {
    add(*table);
  }
  return table;
}

// Pushes the item, or pops the iterator's slots and returns false.
bool Advance(Tracer& tracer, const Instruction& head) {
  const int slots = head.argument;
  const Term* iterator = tracer.Settle(tracer.Peek(slots));
  const Term* item = Next(tracer, iterator);
  if (item == nullptr) {
    tracer.frame().slots.resize(tracer.frame().slots.size() - slots);
    if (head.is_yield_from()) tracer.Push(tracer.terms.None());
    return false;
  }
  tracer.Peek(slots) = iterator;
  tracer.Push(item);
  return true;
}

// For `is`, the class of an object need not be known.
const Term* PopToIdentify(Tracer& tracer) {
  const Term* term = tracer.PopToStore();
  return term->form == Form::kEither ? tracer.Settle(term) : term;
}

// Nothing if it has pushed a frame.
std::optional<bool> Jumps(Tracer& tracer, const Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::kForNext:
      if (tracer.Peek(instruction.argument)->form != Form::kGenerator)
        return !Advance(tracer, instruction);
      AskForItem(tracer, tracer.Peek(instruction.argument));
      return std::nullopt;
    case Opcode::kJumpIfTruth: {
      const Term* value = tracer.Pop();
      if (CallTruthMethod(tracer, value)) return std::nullopt;
      return tracer.Decide(Truth(tracer, value)) == instruction.flag;
    }
    case Opcode::kJumpIfNone:
      return tracer.Decide(IsSame(tracer, PopToIdentify(tracer), tracer.terms.None())) ==
             instruction.flag;
    case Opcode::kJumpOrPop: {
      const Term* value = tracer.Pop();
      if (tracer.Decide(Truth(tracer, value)) != instruction.flag) return false;
      tracer.Push(value);
      return true;
    }
    default:
      return true;
  }
}

void Jump(Tracer& tracer, const Instruction& instruction) {
  const cpython::Bytecode& bytecode = tracer.frame().bytecode();
  const int position = tracer.frame().position;
  const bool goes_back = instruction.target <= position;
  if (goes_back && bytecode.IsInHandler(position) != bytecode.IsInHandler(instruction.target)) {
    throw trace::Stop{ir::ExitKind::kStep, "an exception has been handled"};
  }
  const std::optional<bool> jumps = Jumps(tracer, instruction);
  if (!jumps.has_value()) return;
  tracer.state().jumped_back = *jumps && goes_back;
  tracer.frame().position = *jumps ? instruction.target : position + 1;
}

const Term* Test(Tracer& tracer, ir::Value* condition, bool negated) {
  return tracer.terms.Python(negated ? tracer.builder.Not(condition) : condition);
}

const Term* EvaluateOperator(Tracer& tracer, const Instruction& instruction) {
  const auto op = static_cast<Operator>(instruction.argument);
  const Terms operands = tracer.Pop(cpython::IsUnary(op) ? 1 : 2);
  if (const Term* product = instruction.flag ? nullptr : SparseProduct(tracer, op, operands))
    return product;
  if (CallOverload(tracer, op, operands, instruction.flag)) return nullptr;
  // Only the interpreter's way of growing a string in place takes linear time.
  const bool is_stored =
      tracer.frame().bytecode()[tracer.frame().position + 1].opcode == Opcode::kStoreLocal;
  if (op == Operator::kAdd && instruction.flag && is_stored &&
      TypeOf(operands[0]) == &PyUnicode_Type) {
    trace::Unsupported("`+=` on a string", "Append to a list, and join that.");
  }
  return ApplyOperatorOfInstruction(tracer, op, operands, instruction.flag);
}

const Term* EvaluateAttribute(Tracer& tracer, PyObject* name) {
  const Term* owner = tracer.Pop();
  const auto native = [&] { return LoadAttribute(tracer, owner, name); };
  if (!numpy::IsPlainAttribute(ToString(name))) return native();
  return OperateOrLibraryCall(tracer, native, "builtins", "getattr", Effect::kReads,
                              {owner, tracer.terms.Constant(name)});
}

const Term* EvaluateItem(Tracer& tracer) {
  const Terms pair = tracer.Pop(2);
  if (const Term* member = MemberByName(tracer, pair[0], pair[1])) return member;
  const FunctionTable::Entry* known =
      pair[0]->form == Form::kConstant ? KnownFunctions().Find(pair[0]->object) : nullptr;
  if (known != nullptr && known->is_indexed)
    return CallKnown(tracer, *known, FindAttribute(pair[0]->object, "__getitem__").get(),
                     {.positional = {pair[1]}});
  if (CallSpecial(tracer, Name<"__getitem__">(), pair)) return nullptr;
  const auto native = [&] { return GetItem(tracer, pair[0], pair[1]); };
  return IsNumpys(pair[0])
             ? OperateOrLibraryCall(tracer, native, "operator", "getitem", Effect::kReads, pair)
             : native();
}

// Returns false if it has pushed a frame.
bool PerformSetItem(Tracer& tracer) {
  Terms operands = tracer.Pop(2);
  operands.push_back(tracer.PopToStore());
  if (CallSpecial(tracer, Name<"__setitem__">(), operands, ResultUse::kDrop)) return false;
  const auto native = [&] {
    SetItem(tracer, operands[0], operands[1], operands[2]);
    return nullptr;
  };
  if (IsNumpys(operands[0])) {
    operands[2] = tracer.Settle(operands[2]);
    OperateOrLibraryCall(tracer, native, "operator", "setitem", Effect::kOnlyWrites, operands);
  } else {
    native();
  }
  return true;
}

// For the instructions that pop their operands and push one result. May call.
const Term* Evaluate(Tracer& tracer, const Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::kLoadLocal:
      return LoadLocal(tracer, instruction.argument);
    case Opcode::kTakeLocal:
      return std::exchange(tracer.frame().slots[instruction.argument], tracer.terms.Empty());
    case Opcode::kLoadFromCell:
      return LoadFromCell(tracer, instruction.argument);
    case Opcode::kLoadConstant:
      return tracer.terms.Constant(instruction.object);
    case Opcode::kLoadGlobal:
      return Bound(tracer, LoadVariable(tracer, Holder::Kind::kGlobals,
                                        tracer.frame().globals_owner(), instruction.object));
    case Opcode::kLoadAttribute:
      return EvaluateAttribute(tracer, instruction.object);
    case Opcode::kLoadSpecial:
      return LoadSpecial(tracer, tracer.Pop(), instruction.object);
    case Opcode::kCallSuper: {
      const Terms three = tracer.Pop(3);
      if (!three[0]->Is(AsObject(&PySuper_Type))) trace::UnsupportedOn("a call of", three[0]);
      return MakeSuper(tracer, three[1], three[2]);
    }
    case Opcode::kCopy:
      return tracer.Share(tracer.Peek(instruction.argument));
    case Opcode::kOperator:
      return EvaluateOperator(tracer, instruction);
    case Opcode::kToBool: {
      const Term* value = tracer.Pop();
      return CallTruthMethod(tracer, value) ? nullptr
                                            : Test(tracer, Truth(tracer, value), instruction.flag);
    }
    case Opcode::kIs: {
      const Term* right = PopToIdentify(tracer);
      return Test(tracer, IsSame(tracer, PopToIdentify(tracer), right), instruction.flag);
    }
    case Opcode::kContains: {
      const Terms pair = tracer.Pop(2);
      if (CallSpecial(tracer, Name<"__contains__">(), {pair[1], pair[0]}, ResultUse::kMembership))
        return nullptr;
      if (IsSequence(tracer, pair[1]) && HasUsersClass(pair[0]) &&
          IsPythonFunction(InClass(tracer, pair[0], Name<"__eq__">()))) {
        return Delegate(tracer, "holds", {pair[1], pair[0], tracer.terms.Bool(!instruction.flag)});
      }
      return Test(tracer, Contains(tracer, pair[1], pair[0]), instruction.flag);
    }
    case Opcode::kGetItem:
      return EvaluateItem(tracer);
    case Opcode::kGetIterator:
      return GetIterator(tracer, tracer.PopIterable());
    case Opcode::kCall:
      return CallWithStack(tracer, instruction);
    case Opcode::kCallUnpacked:
      return CallUnpacked(tracer, instruction.flag);
    case Opcode::kMakeFunction:
      return MakeFunction(tracer, tracer.Pop());
    case Opcode::kSetFunctionPart: {
      const Terms pair = tracer.Pop(2);
      return WithPart(tracer, pair[1], static_cast<cpython::FunctionPart>(instruction.argument),
                      pair[0]);
    }
    case Opcode::kStartGenerator:
      if (tracer.frame().consumer == nullptr)
        trace::Unsupported("a generator or coroutine", "Write it as a loop.");
      return tracer.terms.None();
    case Opcode::kGetLength:
    case Opcode::kHasTypeFlag:
    case Opcode::kMatchKeys:
    case Opcode::kMatchClass:
      return MatchPattern(tracer, instruction);
    case Opcode::kRaise:
    case Opcode::kReraise:
      trace::Fails("an exception is raised");
    case Opcode::kPushException:
    case Opcode::kPopException:
    case Opcode::kMatchException:
    case Opcode::kExitWithException:
      throw trace::Stop{ir::ExitKind::kStep, "an exception is handled"};
    case Opcode::kImport:
      return Import(tracer, instruction.object);
    case Opcode::kImportFrom:
      return ImportFrom(tracer, tracer.Peek(1), instruction.object);
    case Opcode::kLoadClassBuilder:
      trace::Unsupported("a `class` statement");
    case Opcode::kClearCell:
    case Opcode::kDeleteGlobal:
    case Opcode::kDeleteAttribute:
      trace::Unsupported("`del` of an attribute, a global or a shared variable");
    default:
      RefuseIfTooLong(tracer.frame().bytecode());
      trace::Unsupported("this statement");
  }
}

// Returns false if it has pushed a frame.
bool Perform(Tracer& tracer, const Instruction& instruction) {
  Terms& slots = tracer.frame().slots;
  switch (instruction.opcode) {
    case Opcode::kNop:
      break;
    case Opcode::kStoreLocal:
      tracer.NoteUnbound(std::exchange(slots[instruction.argument], tracer.PopAsItIs()));
      break;
    case Opcode::kDeleteLocal:
      Bound(tracer, std::exchange(slots[instruction.argument], tracer.terms.Empty()));
      break;
    case Opcode::kMakeCell:
      MakeCell(tracer, instruction.argument);
      break;
    case Opcode::kStoreInCell:
      StoreInCell(tracer, instruction.argument, tracer.PopToStore());
      break;
    case Opcode::kStoreGlobal:
      StoreVariable(tracer, Holder::Kind::kGlobals, tracer.frame().globals_owner(),
                    instruction.object, tracer.PopToStore());
      break;
    case Opcode::kStoreAttribute: {
      const Term* owner = tracer.Pop();
      return StoreAttribute(tracer, owner, instruction.object, tracer.PopToStore()) != nullptr;
    }
    case Opcode::kCopyClosure:
      CopyClosure(tracer, instruction.argument);
      break;
    case Opcode::kRequireContext:
      for (PyObject* name : {Name<"__enter__">(), Name<"__exit__">()})
        LoadSpecial(tracer, tracer.Settle(tracer.Peek(1)), name);
      break;
    case Opcode::kPushEmpty:
      slots.insert(slots.end() - instruction.argument, tracer.terms.Empty());
      break;
    case Opcode::kPop:
      slots.pop_back();
      break;
    case Opcode::kSwap:
      std::swap(tracer.Peek(1), tracer.Peek(instruction.argument));
      break;
    case Opcode::kSetItem:
      return PerformSetItem(tracer);
    case Opcode::kDeleteItem: {
      const Terms pair = tracer.Pop(2);
      if (CallSpecial(tracer, Name<"__delitem__">(), pair, ResultUse::kDrop)) return false;
      DeleteItem(tracer, pair[0], pair[1]);
      break;
    }
    default:
      if (instruction.opcode >= Opcode::kConvert && instruction.opcode <= Opcode::kListToTuple)
        return Build(tracer, instruction);
      const Term* result = Evaluate(tracer, instruction);
      if (result == nullptr) return false;
      tracer.Push(result);
  }
  return true;
}

}  // namespace

const FunctionTable& KnownFunctions() {
  // Not a guarded static: imports can release the GIL, and a thread that waited for the guard with
  // the GIL held would never get it.
  static FunctionTable* table = nullptr;
  if (table == nullptr) {
    FunctionTable* made = MakeKnownFunctions();
    table = made;
  }
  table->CatchUp();
  return *table;
}

void Execute(Tracer& tracer) {
  const trace::Frame& frame = tracer.frame();
  if (objects::IsForcingHandBacks() && std::exchange(tracer.state().checkpoint->is_new, false)) {
    tracer.objects.Ask({Operation::Kind::kTrip}, {}, std::nullopt);
  }
  if (const auto stop = tracer.lessons.stops.find({frame.profile, frame.position});
      stop != tracer.lessons.stops.end()) {
    throw trace::Stop(stop->second);
  }
  const Instruction& instruction = frame.instruction();
  if (instruction.opcode == Opcode::kReturn) return Return(tracer);
  if (instruction.opcode == Opcode::kYield) return Yield(tracer);
  if (instruction.target != cpython::kNoPosition) return Jump(tracer, instruction);
  if (Perform(tracer, instruction)) ++tracer.frame().position;
}

}  // namespace stillframe::capture
