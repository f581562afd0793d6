// Defines the operations that take strings apart, compare them and append to them.
#include <bit>

#include "frame_eval/cpython/layouts.h"
#include "frame_eval/objects/operations/families/families.h"
#include "frame_eval/objects/operations/fast_paths/writer.h"
#include "frame_eval/objects/operations/object_runtime.h"
#include "runtime/tuning.h"

namespace stillframe::objects {
namespace {

int64_t GetSubstring(ObjectRuntime& run, const Operation& operation, PyObject* text,
                     int64_t* slots) {
  const Py_ssize_t length = PyUnicode_GET_LENGTH(text);
  Py_ssize_t start = slots[operation.places[1].index];
  Py_ssize_t stop = 0;
  if (operation.operands.values.size() == 2) {
    if (start < -length || start >= length) return kFailed;
    start += start < 0 ? length : 0;
    stop = start + 1;
  } else {
    stop = slots[operation.places[2].index];
    PySlice_AdjustIndices(length, &start, &stop, 1);
  }
  PyRef part = PyRef::Steal(PyUnicode_Substring(text, start, std::max(start, stop)));
  if (!part) return run.Fail();
  if (Py_REFCNT(part.get()) == 1) run.CountKeptBytes(part.get());
  slots[0] = std::bit_cast<int64_t>(run.kept().emplace_back(std::move(part)).get());
  return 0;
}

// A string that the run has not made itself is copied, although CPython might grow it. Doing that
// each time would take quadratic time, so beyond an allowance the interpreter gets the statement.
int64_t AppendString(ObjectRuntime& run, const Operation& operation, PyObject* text,
                     int64_t* slots) {
  PyRef made;
  PyObject* more = run.Operand(operation, 1, slots, made);
  if (more == nullptr) return run.Fail();
  bool is_shared = text == more;
  for (int i = 2; i < std::ssize(operation.operands.values); ++i) {
    const DeoptValue& other = operation.operand(i);
    is_shared |= other.form == Form::kObject && slots[other.index] == std::bit_cast<int64_t>(text);
  }
  operation.allowance += tuning::kAllowancePerAppend + PyUnicode_GET_LENGTH(more);
  if (operation.may_grow && !is_shared && run.growing_strings().CanGrow(text, more)) {
    slots[0] = std::bit_cast<int64_t>(run.growing_strings().Grow(text, more));
    return slots[0] != 0 ? 0 : run.Fail();
  }
  if (!is_shared) {
    if (operation.allowance < PyUnicode_GET_LENGTH(text)) return kFailed;
    operation.allowance -= PyUnicode_GET_LENGTH(text);
  }
  PyRef joined = PyRef::Steal(PyUnicode_Concat(text, more));
  if (!joined) return run.Fail();
  slots[0] = std::bit_cast<int64_t>(joined.get());
  if (Py_REFCNT(joined.get()) > 1) return run.Deliver(operation, joined.get(), slots);
  run.CountKeptBytes(joined.get());
  run.growing_strings().Add(std::move(joined), run.kept());
  return 0;
}

// The one object that CPython has for each ASCII character.
PyObject* const* Characters() {
  static const auto kObjects = [] {
    std::array<PyObject*, 128> objects = {};
    for (int code = 0; code < std::ssize(objects); ++code)
      objects[code] = PyUnicode_FromOrdinal(code);
    return objects;
  }();
  return kObjects.data();
}

ir::Word CharacterAt(ir::Word ascii, auto index) {
  return (ascii + index).Load(sizeof(PyASCIIObject), 1);
}

class StringPaths : public FastPathWriter {
 public:
  using FastPathWriter::FastPathWriter;

  void Character() {
    if (operand_count() != 2) return Decline();
    const Word text = Ascii(Operand(0));
    const Word code = CharacterAt(text, Position(LengthOf(text)));
    (Address(static_cast<const void*>(Characters())) + (code * sizeof(PyObject*))).Load(0).Give();
  }

  void Call() {
    if (type() != &PyUnicode_Type || operation_.keywords) return Decline();
    if (Calls("builtins", "ord") && operand_count() == 1 && ExpectedTag() == Tag::kInt) {
      const Word text = Ascii(Operand(0));
      LengthOf(text).Is(1).Require();
      return CharacterAt(text, 0).Give();
    }
    const bool is_negated = Calls("operator", "__ne__");
    if ((!is_negated && !Calls("operator", "__eq__")) || ExpectedTag() != Tag::kBool)
      return Decline();
    const Word left = Ascii(Operand(0));
    const Word right = Ascii(Operand(1));
    const Word begin_alike =
        LengthOf(left).Is(LengthOf(right)) & CharacterAt(left, 0).Is(CharacterAt(right, 0));
    (begin_alike.Is(0) | left.Is(right) | LengthOf(left).IsLess(16)).Require();
    (left.Is(right) | IsSameShortText(left, right)).Is(is_negated ? 0 : 1).Give();
  }

 private:
  bool Calls(const char* module, const char* name) const {
    return operation_.object.get() == FindInModule(module, name).get();
  }

  // Requires that the operand is a string of ASCII characters, and returns it.
  Word Ascii(const DeoptValue& deopt_value) {
    const Word text = Handle(deopt_value);
    ClassOf(text).Is(Address(&PyUnicode_Type)).Require();
    cpython::IsCompactAscii(text).Require();
    return text;
  }
};

}  // namespace

std::optional<ir::FastPath> WriteCallOnString(const FastPathRequest& request) {
  return kWrite<&StringPaths::Call>(request);
}

std::span<const Definition> StringOperations() {
  using enum Operation::Kind;
  static constexpr auto kTable = std::to_array<Definition>({
      {.kind = kGetSubstring,
       .name = "get_substring",
       .effects = {.leaves_objects_alive = true, .fails_where_python_raises = true},
       .on_real = GetSubstring,
       .fast_paths = {kWrite<&StringPaths::Character>}},
      {kAppendString, "append_string", {}, AppendString},
  });
  return kTable;
}

}  // namespace stillframe::objects
