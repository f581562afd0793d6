#include "frame_eval/cpython/translate.h"

#include <opcode.h>

#include <array>

namespace stillframe::cpython {
namespace {

using enum Opcode;

constexpr int kMinor = PY_MINOR_VERSION;
constexpr int kSlotsOfLoop = kMinor >= 15 ? 2 : 1;
constexpr int kAfterYieldFrom = 2;

// In the order of the `NB_…` constants.
constexpr std::array kBinaryOperators = {
    Operator::kAdd,    Operator::kAnd,        Operator::kFloorDivide, Operator::kLeftShift,
    Operator::kMatmul, Operator::kMultiply,   Operator::kRemainder,   Operator::kOr,
    Operator::kPower,  Operator::kRightShift, Operator::kSubtract,    Operator::kDivide,
    Operator::kXor};

Instruction Apply(Operator op, bool in_place = false) {
  return {kOperator, static_cast<int>(op), in_place};
}

Instruction With(Opcode opcode, PyObject* object) { return {opcode, 0, false, object}; }

Instruction Special(bool enters) {
  static PyObject* const enter = PyUnicode_InternFromString("__enter__");
  static PyObject* const exit = PyUnicode_InternFromString("__exit__");
  return With(kLoadSpecial, enters ? enter : exit);
}

// Adds the empty slot that a call expects beside its callable. The order changed in 3.13.
const Instruction kBesideCallable = {kPushEmpty, kMinor >= 13 ? 0 : 1};

Translation If(bool wanted, Translation instructions, const Instruction& last) {
  if (wanted) instructions.push_back(last);
  return instructions;
}

class Translator {
 public:
  Translator(PyCodeObject* code, std::span<const RawInstruction> rest, PyObject*& keywords)
      : code_(code),
        raw_(rest[0]),
        next_opcode_(rest.size() > 1 ? rest[1].opcode : NOP),
        argument_(raw_.argument),
        keywords_(keywords) {}

  Translation Run() {
    if (next_opcode_ == SEND) return Plain(kNop);  // This is the `None` that `yield from` sends.
    // clang-format off
    switch (raw_.opcode) {
      case NOP:                  return Plain(kNop);
      case RESUME:               return Plain((argument_ & 3) == kAfterYieldFrom ? kPop : kNop);
      case LOAD_FAST:            return Plain(kLoadLocal);
      case STORE_FAST:           return Plain(kStoreLocal);
      case DELETE_FAST:          return Plain(kDeleteLocal);
      case MAKE_CELL:            return Plain(kMakeCell);
      case LOAD_DEREF:           return Plain(kLoadFromCell);
      case STORE_DEREF:          return Plain(kStoreInCell);
      case DELETE_DEREF:         return Plain(kClearCell);
      case COPY_FREE_VARS:       return Plain(kCopyClosure);
      case LOAD_CONST:           return LoadConstant();
      case LOAD_GLOBAL:          return Loads(kLoadGlobal, 1);
      case STORE_GLOBAL:         return {Named(kStoreGlobal)};
      case DELETE_GLOBAL:        return {Named(kDeleteGlobal)};
      // Only a module's own code gets here with these, so its locals are its globals.
      case LOAD_NAME:            return {Named(kLoadGlobal)};
      case STORE_NAME:           return {Named(kStoreGlobal)};
      case DELETE_NAME:          return {Named(kDeleteGlobal)};
      case LOAD_ATTR:            return Loads(kLoadAttribute, kMinor >= 12 ? 1 : 0);
      case STORE_ATTR:           return {Named(kStoreAttribute)};
      case DELETE_ATTR:          return {Named(kDeleteAttribute)};
      case IMPORT_NAME:          return {Named(kImport, kMinor >= 15 ? 2 : 0)};
      case IMPORT_FROM:          return {Named(kImportFrom)};
      case LOAD_BUILD_CLASS:     return Plain(kLoadClassBuilder);
      case PUSH_NULL:            return {{kPushEmpty}};
      case POP_TOP:              return Plain(kPop);
      case COPY:                 return Plain(kCopy);
      case SWAP:                 return Plain(kSwap);
      case BINARY_OP:            return BinaryOperator();
      case COMPARE_OP:           return Comparison();
      case UNARY_NEGATIVE:       return {Apply(Operator::kNegative)};
      case UNARY_INVERT:         return {Apply(Operator::kInvert)};
      case UNARY_NOT:            return Plain(kToBool, true);
      case IS_OP:                return Plain(kIs, argument_ != 0);
      case CONTAINS_OP:          return Plain(kContains, argument_ != 0);
      case STORE_SUBSCR:         return Plain(kSetItem);
      case DELETE_SUBSCR:        return Plain(kDeleteItem);
      case BUILD_TUPLE:          return Plain(kBuildTuple);
      case BUILD_LIST:           return Plain(kBuildList);
      case BUILD_SET:            return Plain(kBuildSet);
      case BUILD_SLICE:          return Plain(kBuildSlice);
      case BUILD_STRING:         return Plain(kBuildString);
      case BUILD_MAP:            return Plain(kBuildDict);
      case UNPACK_SEQUENCE:      return Plain(kUnpack);
      case UNPACK_EX:            return Plain(kUnpackStar);
      case LIST_APPEND:          return Plain(kAppendToList);
      case SET_ADD:              return Plain(kAddToSet);
      case MAP_ADD:              return Plain(kAddToDict);
      case LIST_EXTEND:          return Plain(kExtendList);
      case SET_UPDATE:           return Plain(kUpdateSet);
      case DICT_UPDATE:          return Plain(kUpdateDict);
      case DICT_MERGE:           return Plain(kMergeDict);
      case GET_LEN:              return Plain(kGetLength);
      case MATCH_SEQUENCE:       return {{kHasTypeFlag, Py_TPFLAGS_SEQUENCE}};
      case MATCH_MAPPING:        return {{kHasTypeFlag, Py_TPFLAGS_MAPPING}};
      case MATCH_KEYS:           return Plain(kMatchKeys);
      case MATCH_CLASS:          return Plain(kMatchClass);
      case GET_ITER:             return GetIterator();
      case FOR_ITER:             return ForNext();
      case SEND:                 return Send();
      case JUMP_FORWARD:         return Jump(kJump, 1);
      case JUMP_BACKWARD:
      case JUMP_BACKWARD_NO_INTERRUPT: return Jump(kJump, -1);
      case CALL:                 return Call();
      case CALL_FUNCTION_EX:     return Plain(kCallUnpacked, kMinor >= 14 || (argument_ & 1) != 0);
      case MAKE_FUNCTION:        return MakeFunction({{kMakeFunction}}, kMinor < 13 ? argument_ : 0);
      case RETURN_VALUE:         return Plain(kReturn);
      case RETURN_GENERATOR:     return Plain(kStartGenerator);
      case YIELD_VALUE:          return Plain(kYield);
      case RAISE_VARARGS:        return Plain(kRaise);
      case RERAISE:              return Plain(kReraise);
      case PUSH_EXC_INFO:        return Plain(kPushException);
      case POP_EXCEPT:           return Plain(kPopException);
      case CHECK_EXC_MATCH:      return Plain(kMatchException);
      case WITH_EXCEPT_START:    return {{kExitWithException, kMinor >= 14 ? 5 : 4}};
      default:                   return OfSomeVersions();
    }
    // clang-format on
  }

 private:
  Translation OfSomeVersions() {
    [[maybe_unused]] const int high = argument_ >> 4;
    [[maybe_unused]] const int low = argument_ & 15;
    // clang-format off
    switch (raw_.opcode) {
#if PY_MINOR_VERSION == 11
      case PRECALL:                       return {};
      case LOAD_METHOD:                   return {Named(kLoadAttribute), kBesideCallable};
      case UNARY_POSITIVE:                return {Apply(Operator::kPositive)};
      case LIST_TO_TUPLE:                 return Plain(kListToTuple);
      case POP_JUMP_FORWARD_IF_TRUE:      return Jump(kJumpIfTruth, 1, true);
      case POP_JUMP_FORWARD_IF_FALSE:     return Jump(kJumpIfTruth, 1, false);
      case POP_JUMP_BACKWARD_IF_TRUE:     return Jump(kJumpIfTruth, -1, true);
      case POP_JUMP_BACKWARD_IF_FALSE:    return Jump(kJumpIfTruth, -1, false);
      case POP_JUMP_FORWARD_IF_NONE:      return Jump(kJumpIfNone, 1, true);
      case POP_JUMP_FORWARD_IF_NOT_NONE:  return Jump(kJumpIfNone, 1, false);
      case POP_JUMP_BACKWARD_IF_NONE:     return Jump(kJumpIfNone, -1, true);
      case POP_JUMP_BACKWARD_IF_NOT_NONE: return Jump(kJumpIfNone, -1, false);
      case JUMP_IF_TRUE_OR_POP:           return Jump(kJumpOrPop, 1, true);
      case JUMP_IF_FALSE_OR_POP:          return Jump(kJumpOrPop, 1, false);
#else
      case END_SEND:
      case END_FOR:                       return Plain(kNop);  // See `Send` and `ForNext`.
      case LOAD_FAST_CHECK:               return Plain(kLoadLocal);
      case LOAD_FAST_AND_CLEAR:           return Plain(kTakeLocal);
      case BINARY_SLICE:                  return {{kBuildSlice, 2}, {kGetItem}};
      case STORE_SLICE:                   return {{kBuildSlice, 2}, {kSetItem}};
      case POP_JUMP_IF_TRUE:              return Jump(kJumpIfTruth, 1, true);
      case POP_JUMP_IF_FALSE:             return Jump(kJumpIfTruth, 1, false);
      case POP_JUMP_IF_NONE:              return Jump(kJumpIfNone, 1, true);
      case POP_JUMP_IF_NOT_NONE:          return Jump(kJumpIfNone, 1, false);
      case CALL_INTRINSIC_1:              return Intrinsic();
      case LOAD_SUPER_ATTR:               return SuperAttribute();
#endif
#if PY_MINOR_VERSION <= 12
      case KW_NAMES:                      return NoteKeywords();
      case LOAD_CLOSURE:                  return Plain(kLoadLocal);
      case FORMAT_VALUE:                  return FormatValue();
#else
      case LOAD_FAST_LOAD_FAST:           return {{kLoadLocal, high}, {kLoadLocal, low}};
      case STORE_FAST_LOAD_FAST:          return {{kStoreLocal, high}, {kLoadLocal, low}};
      case STORE_FAST_STORE_FAST:         return {{kStoreLocal, high}, {kStoreLocal, low}};
      case TO_BOOL:                       return Plain(kToBool);
      case CONVERT_VALUE:                 return Plain(kConvert);
      case FORMAT_SIMPLE:                 return Plain(kFormat);
      case FORMAT_WITH_SPEC:              return Plain(kFormat, true);
      case CALL_KW:                       return keywords_ != nullptr ? Call() : Plain(kUnsupported);
      case SET_FUNCTION_ATTRIBUTE:        return MakeFunction({}, argument_);
#endif
#if PY_MINOR_VERSION <= 14
      case GET_YIELD_FROM_ITER:           return GetIterator();
#endif
#if PY_MINOR_VERSION == 12 || PY_MINOR_VERSION == 13
      case RETURN_CONST:                  return {With(kLoadConstant, Constant()), {kReturn}};
#endif
#if PY_MINOR_VERSION <= 13
      case BINARY_SUBSCR:                 return Plain(kGetItem);
      case BUILD_CONST_KEY_MAP:           return Plain(kBuildDictWithKeys);
      case LOAD_ASSERTION_ERROR:          return {With(kLoadConstant, PyExc_AssertionError)};
      case BEFORE_WITH:
        return {{kRequireContext}, {kCopy, 1}, Special(false), {kSwap, 2}, Special(true),
                kBesideCallable, {kCall}};
#else
      case NOT_TAKEN:                     return Plain(kNop);
      case LOAD_FAST_BORROW:              return Plain(kLoadLocal);
      case LOAD_FAST_BORROW_LOAD_FAST_BORROW: return {{kLoadLocal, high}, {kLoadLocal, low}};
      case LOAD_SMALL_INT:                return {With(kLoadConstant, PyLong_FromLong(argument_))};
      case LOAD_COMMON_CONSTANT:          return CommonConstant();
      case POP_ITER:                      return Translation(kSlotsOfLoop, {kPop});
      case LOAD_SPECIAL:
        return argument_ < 2 ? Translation{Special(argument_ == 0), kBesideCallable} : Plain(kUnsupported);
#endif
      default:                            return Plain(kUnsupported);
    }
    // clang-format on
  }

  Translation Plain(Opcode opcode, bool flag = false) const { return {{opcode, argument_, flag}}; }

  Instruction Named(Opcode opcode, int flag_bits = 0) const {
    return With(opcode, PyTuple_GET_ITEM(code_->co_names, argument_ >> flag_bits));
  }

  Translation Loads(Opcode opcode, int flag_bits) const {
    return If((argument_ & flag_bits) != 0, {Named(opcode, flag_bits)}, kBesideCallable);
  }

  Translation Jump(Opcode opcode, int direction, bool flag = false) const {
    return {{.opcode = opcode, .flag = flag, .target = raw_.next_unit + (direction * argument_)}};
  }

  PyObject* Constant() const { return PyTuple_GET_ITEM(code_->co_consts, argument_); }

  Translation NoteKeywords() {
    keywords_ = Constant();
    return {};
  }

  Translation LoadConstant() {
#if PY_MINOR_VERSION >= 13
    if (next_opcode_ == CALL_KW) return NoteKeywords();
#endif
    return {With(kLoadConstant, Constant())};
  }

  Translation Call() { return {{kCall, argument_, false, std::exchange(keywords_, nullptr)}}; }

  Translation BinaryOperator() const {
    if (argument_ > NB_INPLACE_XOR) return Plain(kGetItem);
    return {Apply(kBinaryOperators[argument_ % NB_INPLACE_ADD], argument_ >= NB_INPLACE_ADD)};
  }

  Translation Comparison() const {
    constexpr int kFlagBits = kMinor == 11 ? 0 : std::min(kMinor - 8, 5);
    const auto op = static_cast<int>(Operator::kLess) + (argument_ >> kFlagBits);
    return If(kMinor >= 13 && (argument_ & 16) != 0, {Apply(static_cast<Operator>(op))}, {kToBool});
  }

  // From 3.15 on, a loop has a second slot for an index into a list. An iterator leaves it empty.
  Translation GetIterator() const { return If(kSlotsOfLoop == 2, {{kGetIterator}}, {kPushEmpty}); }

  // The jump skips the bytecodes that would pop the iterator, since `kForNext` does that itself.
  Translation ForNext() const {
    const int target = raw_.next_unit + argument_ + std::min(kMinor - 11, 2);
    return {{.opcode = kForNext, .argument = kSlotsOfLoop, .target = target}};
  }

  // `yield from` becomes a loop, since an inlined generator is sent nothing but `None`. Our stack
  // matches CPython's only at the `yield`, but a generator is never materialised anywhere else.
  Translation Send() const {
    return {{.opcode = kForNext,
             .argument = kSlotsOfLoop,
             .flag = true,
             .target = raw_.next_unit + argument_}};
  }

  static Translation MakeFunction(Translation instructions, int parts) {
    for (int part = kFunctionPartCount - 1; part >= 0; --part) {
      if ((parts >> part & 1) != 0) instructions.push_back({kSetFunctionPart, part});
    }
    return instructions;
  }

  [[maybe_unused]] Translation FormatValue() const {
    const Instruction convert = {kConvert, argument_ & 3};
    const Instruction format = {kFormat, 0, (argument_ & 4) != 0};
    if (convert.argument == 0) return {format};
    if (!format.flag) return {convert, format};
    return {{kSwap, 2}, convert, {kSwap, 2}, format};
  }

  [[maybe_unused]] Translation SuperAttribute() const {
    return If((argument_ & 1) != 0,
              {{kCallSuper, 0, (argument_ & 2) != 0}, Named(kLoadAttribute, 2)}, kBesideCallable);
  }

  [[maybe_unused]] Translation Intrinsic() const {
    constexpr int kUnaryPositive = 5;
    constexpr int kTupleOfList = 6;
    if (argument_ == kUnaryPositive) return {Apply(Operator::kPositive)};
    return Plain(argument_ == kTupleOfList ? kListToTuple : kUnsupported);
  }

  [[maybe_unused]] Translation CommonConstant() const {
    const PyRef all = FindInModule("opcode", "_common_constants");
    if (!all) return Plain(kUnsupported);
    PyObject* constant = PyList_GET_ITEM(all.get(), argument_);
    // CPython compiles `any(x for …)` twice: as a loop for when `any` is the built-in, and as a
    // call. Comparing `any` with `None`, in place of the built-in, means that the call is always
    // taken.
    const bool picks_loop = next_opcode_ == IS_OP && PyCallable_Check(constant) != 0;
    return {With(kLoadConstant, picks_loop ? Py_None : constant)};
  }

  PyCodeObject* code_;
  const RawInstruction& raw_;
  int next_opcode_;
  int argument_;
  PyObject*& keywords_;
};

}  // namespace

Translation Translate(PyCodeObject* code, std::span<const RawInstruction> rest,
                      PyObject*& keywords) {
  return Translator(code, rest, keywords).Run();
}

}  // namespace stillframe::cpython
