#include "frame_eval/tiering/savings.h"

#include <algorithm>
#include <string_view>

#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/cpython/layouts.h"
#include "frame_eval/support/numpy.h"

namespace stillframe {
namespace {

using enum cpython::Opcode;

constexpr Saving kOnNumbers = {14, 100'000};
constexpr Saving kOnNumpyScalars = {50, 200'000};
constexpr Saving kOnElement = {60, 300'000};
constexpr Saving kOnView = {120, 300'000};
constexpr Saving kOnArrays = {450, 1'500'000};
constexpr Saving kOnSequence = {0, 300'000};
constexpr Saving kOnOtherObjects = {-20, 300'000};
constexpr Saving kOfCall = {50, 0};
constexpr Saving kOfBreak = {-200, 0};
constexpr int64_t kElementsPerSaving = 3;

// In this order, the last of an instruction's operands decides.
enum class Kind : uint8_t { kNumber, kNumpyScalar, kInstance, kOther, kArray };

Kind KindOf(PyObject* object) {
  const PyTypeObject* type = Py_TYPE(object);
  if (type == &PyFloat_Type || type == &PyBool_Type || type == &PyComplex_Type)
    return Kind::kNumber;
  if (type == &PyLong_Type) {
    int overflow = 0;
    PyLong_AsLongLongAndOverflow(object, &overflow);
    return overflow == 0 ? Kind::kNumber : Kind::kOther;
  }
  if (IsOrdinaryClass(Py_TYPE(object))) return Kind::kInstance;
  if (!HasNumpy() &&
      (!std::string_view(type->tp_name).starts_with("numpy.") || !TryToImportNumpy()))
    return Kind::kOther;
  if (type == &PyArray_Type) return PyArray_ISNUMBER(AsArray(object)) ? Kind::kArray : Kind::kOther;
  return DTypeOfScalarType(type).has_value() ? Kind::kNumpyScalar : Kind::kOther;
}

int64_t ElementsOf(PyObject* object) {
  return object != nullptr && KindOf(object) == Kind::kArray ? PyArray_SIZE(AsArray(object)) : 0;
}

bool IsOfModule(PyObject* function, std::initializer_list<std::string_view> modules) {
  PyObject* owner = PyCFunction_Check(function) ? PyCFunction_GET_SELF(function) : nullptr;
  if (owner == nullptr) return false;
  const char* name = PyModule_Check(owner) ? PyModule_GetName(owner) : Py_TYPE(owner)->tp_name;
  if (name == nullptr) DropError();
  return name != nullptr && std::ranges::count(modules, name) != 0;
}

// Null if it is a graph break.
const capture::core::FunctionTable::Entry* EntryOf(PyObject* function) {
  const capture::core::FunctionTable& table = capture::KnownFunctions();
  if (!PyCFunction_Check(function) || !IsOfModule(function, {"numpy.ndarray"}))
    return table.Find(function);
  return table.FindArrayMethod(reinterpret_cast<PyCFunctionObject*>(function)->m_ml->ml_name);
}

// It runs none of the user's code.
int64_t ItemsLeft(PyObject* iterator) {
  const PyTypeObject* type = Py_TYPE(iterator);
  if (type == &PyEnum_Type || type == &PyZip_Type || type == &PySeqIter_Type) {
    const PyRef inner = cpython::IteratorPart(iterator, type == &PyZip_Type ? 0 : 1);
    if (!inner) return 0;
    if (type == &PyEnum_Type) return ItemsLeft(inner.get());
    if (type == &PyZip_Type) {
      int64_t least = Py_SIZE(inner.get()) > 0 ? INT64_MAX : 0;
      for (PyObject* part : ItemsOfSequence(inner.get())) least = std::min(least, ItemsLeft(part));
      return least;
    }
    if (KindOf(inner.get()) != Kind::kArray) return 0;
  } else if (type != &PyRangeIter_Type && type != &PyListIter_Type && type != &PyTupleIter_Type) {
    return 0;
  }
  const Py_ssize_t count = PyObject_LengthHint(iterator, 0);
  if (count < 0) DropError();
  return std::max<int64_t>(count, 0);
}

}  // namespace

SavingEstimate::SavingEstimate(const interpreter::Interpreter& interpreter) {
  const cpython::Instruction& instruction = interpreter.instruction();
  switch (instruction.opcode) {
    case kOperator: {
      const auto op = static_cast<cpython::Operator>(instruction.argument);
      LookAtOperands(interpreter.Top(op >= cpython::Operator::kNegative ? 1 : 2));
      if (instruction.flag && PyUnicode_CheckExact(interpreter.Peek(2))) saving_ = kOfBreak;
      makes_array_ = makes_array_ && op != cpython::Operator::kMatmul;
      break;
    }
    case kGetItem:
    case kSetItem: {
      PyObject* owner = interpreter.Peek(2);
      if (PyList_CheckExact(owner) || PyTuple_CheckExact(owner)) {
        saving_ = PySlice_Check(interpreter.Peek(1)) ? kOnOtherObjects : kOnSequence;
      } else if (KindOf(owner) != Kind::kArray) {
        saving_ = kOnOtherObjects;
      } else if (const int64_t count =
                     instruction.opcode == kSetItem ? ElementsOf(interpreter.Peek(3)) : 0) {
        saving_ = {kOnView.time + (count / kElementsPerSaving), kOnArrays.price};
      } else {
        saving_ = PySlice_Check(interpreter.Peek(1)) ? kOnView : kOnElement;
      }
      break;
    }
    case kCall:
    case kCallUnpacked: {
      const int packed = instruction.flag ? 4 : 3;
      const auto operands =
          interpreter.Top(instruction.opcode == kCall ? instruction.argument + 2 : packed);
      callee_ = PyRef::Borrow(operands[0] != nullptr ? operands[0] : operands[1]);
      for (PyObject* operand : operands.subspan(2))
        elements_ = std::max(elements_, ElementsOf(operand));
      break;
    }
    case kForNext:
      saving_.time = PyGen_Check(interpreter.Peek(instruction.argument)) ? kOfBreak.time : 4;
      break;
    case kContains:
    case kFormat:
    case kBuildDict:
    case kAddToDict:
    case kAddToSet:
    case kDeleteItem:
      saving_ = kOnOtherObjects;
      break;
    default:
      break;
  }
}

void SavingEstimate::LookAtOperands(std::span<PyObject* const> operands) {
  constexpr std::array kSavings = {kOnNumbers, kOnNumpyScalars, kOfCall, kOnOtherObjects,
                                   kOnArrays};
  Kind kind = Kind::kNumber;
  for (PyObject* operand : operands) kind = std::max(kind, KindOf(operand));
  saving_ = kSavings[static_cast<int>(kind)];
  makes_array_ = kind == Kind::kArray;
}

Saving SavingEstimate::OfCall(PyObject* result, PyCodeObject* caller) const {
  PyObject* callee = callee_.get();
  if (PyMethod_Check(callee)) callee = PyMethod_GET_FUNCTION(callee);
  if (IsWrapper(callee) || IsDecoratedFunction(callee)) return kOfCall;
  if (Watch* watch = IsUndecoratedFunction(callee) ? Watch::Find(CodeOf(callee)) : nullptr) {
    const Saving inside = CodeOf(callee) != caller ? watch->Lend() : Saving{};
    return {kOfCall.time + inside.time, inside.price, true};
  }
  const Kind kind = KindOf(result);
  if (kind == Kind::kArray || kind == Kind::kNumpyScalar) {
    const capture::core::FunctionTable::Entry* known = EntryOf(callee);
    if (known == nullptr && !IsUfunc(callee)) return kOfBreak;
    if (known != nullptr && !known->handler) return {0, kOnArrays.price};
    const int64_t elements = std::max(elements_, ElementsOf(result));
    return {kOnArrays.time + (elements / kElementsPerSaving), kOnArrays.price};
  }
  if (PyType_Check(callee))
    return kind == Kind::kNumber || kind == Kind::kInstance || PyRange_Check(result)
               ? kOnNumbers
               : kOnOtherObjects;
  if (kind == Kind::kNumber && IsOfModule(callee, {"math", "builtins", "Random"}))
    return kOnNumbers;
  if (kind == Kind::kNumber && HasNumpy() && EntryOf(callee) != nullptr) return kOnView;
  if (IsOfModule(callee, {"list", "dict", "set"}))
    return result == Py_None ? kOnSequence : kOnOtherObjects;
  // Such as `random.uniform`, which is inlined.
  return kind == Kind::kNumber && IsUndecoratedFunction(callee) ? kOnSequence : kOfBreak;
}

Saving SavingEstimate::Finish(const interpreter::Interpreter& interpreter) {
  if (callee_) return OfCall(interpreter.Peek(1), interpreter.frame.code());
  if (makes_array_) saving_.time += ElementsOf(interpreter.Peek(1)) / kElementsPerSaving;
  return saving_;
}

int64_t IterationsLeft(const interpreter::Interpreter& interpreter) {
  const cpython::Instruction& instruction = interpreter.instruction();
  return instruction.opcode == kForNext ? ItemsLeft(interpreter.Peek(instruction.argument)) : 0;
}

const char* WhyNoSaving(const cpython::Instruction& instruction) {
  if (instruction.opcode == kForNext) return "it loops over a generator";
  const bool calls = instruction.opcode == kCall || instruction.opcode == kCallUnpacked;
  return calls ? "it calls what is not compiled, or has nothing to gain itself"
               : "it works on strings, dicts or other objects, which is no faster when compiled";
}

}  // namespace stillframe
