#include "frame_eval/capture/instructions.h"

#include "frame_eval/numpy/numpy.h"

namespace stillframe::capture {
namespace {

using cpython::Opcode;

FunctionTable* MakeKnownFunctions() {
  auto* table = new FunctionTable;
  for (const auto add :
       {AddBuiltins, AddIterators, AddMathModule, numpy::AddUfuncs, numpy::AddSelection,
        numpy::AddReductions, numpy::AddCreation, numpy::AddShapes, numpy::AddProducts}) {
    add(*table);
  }
  return table;
}

// Returns whether the instruction jumps.
bool ExecuteJump(Tracer& tracer, const Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::kForNext:
      return !Advance(tracer);
    case Opcode::kJumpIfTruth:
      return tracer.Decide(Truth(tracer, tracer.Pop())) == instruction.flag;
    case Opcode::kJumpIfNone:
      return tracer.Pop()->Is(Py_None) == instruction.flag;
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

const Term* Test(Tracer& tracer, ir::Value* condition, bool negated) {
  return tracer.terms.Python(negated ? tracer.builder.Not(condition) : condition);
}

// For the instructions that pop their operands and push one result; null for the others.
const Term* Evaluate(Tracer& tracer, const Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::kLoadLocal:
      return LoadLocal(tracer, instruction.argument);
    case Opcode::kLoadFromCell:
      return LoadFromCell(tracer, instruction.argument);
    case Opcode::kLoadConstant:
      return tracer.terms.Constant(instruction.object);
    case Opcode::kLoadGlobal:
      if (instruction.flag) tracer.Push(tracer.terms.Empty());
      return LoadGlobal(tracer, instruction.object);
    case Opcode::kPushEmpty:
      return tracer.terms.Empty();
    case Opcode::kCopy:
      if (tracer.Peek(instruction.argument)->is_iterator())
        trace::Unsupported("a second use of an iterator");
      return tracer.Peek(instruction.argument);
    case Opcode::kOperator: {
      const auto op = static_cast<Operator>(instruction.argument);
      return ApplyOperator(tracer, op, tracer.Pop(op >= Operator::kNegative ? 1 : 2),
                           instruction.flag);
    }
    case Opcode::kNot:
      return Test(tracer, Truth(tracer, tracer.Pop()), true);
    case Opcode::kIs: {
      const Terms pair = tracer.Pop(2);
      return Test(tracer, IsSame(tracer, pair[0], pair[1]), instruction.flag);
    }
    case Opcode::kContains: {
      const Terms pair = tracer.Pop(2);
      return Test(tracer, Contains(tracer, pair[1], pair[0]), instruction.flag);
    }
    case Opcode::kGetItem: {
      const Terms pair = tracer.Pop(2);
      return GetItem(tracer, pair[0], pair[1]);
    }
    case Opcode::kGetIterator:
      return GetIterator(tracer, tracer.PopIterable());
    case Opcode::kMakeFunction:
      return MakeFunction(tracer, instruction.argument);
    default:
      return nullptr;
  }
}

bool MayCall(const Instruction& instruction) {
  return instruction.opcode == Opcode::kCall || instruction.opcode == Opcode::kCallUnpacked ||
         instruction.opcode == Opcode::kLoadAttribute;
}

// Returns null if it pushed a frame, whose result will be the instruction's.
const Term* EvaluateOrCall(Tracer& tracer, const Instruction& instruction) {
  if (instruction.opcode == Opcode::kCall) return CallWithStack(tracer, instruction);
  if (instruction.opcode == Opcode::kCallUnpacked) return CallUnpacked(tracer, instruction.flag);
  const Term* owner = tracer.Pop();
  if (instruction.flag) tracer.Push(tracer.terms.Empty());
  return LoadAttribute(tracer, owner, instruction.object);
}

void Perform(Tracer& tracer, const Instruction& instruction) {
  Terms& slots = tracer.frame().slots;
  switch (instruction.opcode) {
    case Opcode::kNop:
      return;
    case Opcode::kStoreLocal:
      slots[instruction.argument] = tracer.PopToStore();
      return;
    case Opcode::kDeleteLocal:
      LoadLocal(tracer, instruction.argument);
      slots[instruction.argument] = tracer.terms.Empty();
      return;
    case Opcode::kMakeCell:
      return MakeCell(tracer, instruction.argument);
    case Opcode::kStoreInCell:
      return StoreInCell(tracer, instruction.argument, tracer.PopToStore());
    case Opcode::kStoreGlobal:
      return StoreGlobal(tracer, instruction.object, tracer.PopToStore());
    case Opcode::kStoreAttribute: {
      const Term* owner = tracer.Pop();
      return StoreAttribute(tracer, owner, instruction.object, tracer.PopToStore());
    }
    case Opcode::kCopyClosure:
      return CopyClosure(tracer, instruction.argument);
    case Opcode::kPop:
      return slots.pop_back();
    case Opcode::kSwap:
      return std::swap(tracer.Peek(1), tracer.Peek(instruction.argument));
    case Opcode::kSetItem: {
      const Terms three = tracer.Pop(3);
      return SetItem(tracer, three[1], three[2], three[0]);
    }
    case Opcode::kUnpack:
      return Unpack(tracer, tracer.Pop(), instruction.argument);
    case Opcode::kRaise:
      trace::Fails("an exception is raised");
    case Opcode::kUnsupported:
      trace::Unsupported(instruction.construct);
    default:
      return BuildContainer(tracer, instruction);
  }
}

void Return(Tracer& tracer) {
  const Term* result = tracer.PopToStore();
  if (tracer.state().machine.frames.size() == 1) return tracer.Return(result);
  tracer.frame().slots = {result};
  tracer.frame().position = trace::kReturned;
}

}  // namespace

const FunctionTable& KnownFunctions() {
  // Not a guarded static: imports can release the GIL, and a thread that waited for the guard with
  // the GIL held would never get it.
  static const FunctionTable* table = nullptr;
  if (table == nullptr) {
    const FunctionTable* made = MakeKnownFunctions();
    table = made;
  }
  return *table;
}

void Execute(Tracer& tracer) {
  const Instruction& instruction = tracer.frame().instruction();
  if (instruction.opcode == Opcode::kReturn) return Return(tracer);
  if (instruction.target != cpython::kNoPosition) {
    if (ExecuteJump(tracer, instruction)) {
      tracer.state().jumped_back = instruction.target <= tracer.frame().position;
      tracer.frame().position = instruction.target;
      return;
    }
  } else if (MayCall(instruction)) {
    const Term* result = EvaluateOrCall(tracer, instruction);
    if (result == nullptr) return;
    tracer.Push(result);
  } else if (const Term* result = Evaluate(tracer, instruction)) {
    tracer.Push(result);
  } else {
    Perform(tracer, instruction);
  }
  ++tracer.frame().position;
}

}  // namespace stillframe::capture
