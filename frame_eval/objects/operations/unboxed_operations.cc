// The operations of a workspace on native objects. What one declines is done on the real thing.
#include <algorithm>

#include "frame_eval/cpython/layouts.h"
#include "frame_eval/objects/heap/keys.h"
#include "frame_eval/objects/operations/object_runtime.h"
#include "frame_eval/support/numpy.h"

namespace stillframe::objects {
namespace {

using store::Cell;
using store::Native;
using store::Tag;

bool HasTag(const Guard& guard, Tag tag) {
  if (guard.kind == Guard::Kind::kNumpyScalar) return tag == store::TagOfNumpy(guard.array.dtype);
  return guard.kind == (tag == Tag::kFloat ? Guard::Kind::kFloat
                        : tag == Tag::kInt ? Guard::Kind::kInt
                                           : Guard::Kind::kBool) &&
         tag < Tag::kNumpy;
}

NativeResult NoteOrigin(const Operation& operation, const NativeResult& made) {
  const store::Kind kind = made.has_value() ? made->kind() : store::Kind::kFree;
  if (kind == store::Kind::kDict || kind == store::Kind::kSet) {
    store::As<store::Table>(made->native()).origin = &operation.origin;
  } else if (kind == store::Kind::kList && operation.subject.type == &PyList_Type &&
             operation.native_call->name != "mul") {
    store::As<store::Sequence>(made->native()).origin = &operation.origin;
  }
  ++operation.origin.made;
  return made;
}

// A sentinel stays boxed if its bits would lead back to another input.
Cell CellOfInput(const LoadedInputs& inputs, int input) {
  PyObject* object = inputs.objects[input];
  return PyFloat_CheckExact(object) && HasTwinSentinel(inputs.objects.all().first(input + 1))
             ? Cell::Of(object)
             : store::PlainObject(object);
}

}  // namespace

void Workspace::OpenStore(const NativePlan& plan) {
  store_ =
      std::make_unique<store::Store>(plan.shapes, plan.words.size(), kept_, inputs_.objects.all());
  int64_t* words = store_->words();
  std::ranges::copy(plan.words, words);
  for (const auto& [input, first] : plan.input_words) {
    const Cell cell = CellOfInput(inputs_, input);
    words[first + NativePlan::kAddress] = std::bit_cast<int64_t>(inputs_.objects[input]);
    words[first + NativePlan::kTag] = static_cast<int64_t>(cell.tag);
    words[first + NativePlan::kBits] = cell.bits;
  }
  host_state = &store_->state();
}

void Workspace::LetGoOfDead(absl::Span<const int64_t> roots) {
  const KeptObjects dead = store_->Collect(roots);
  // Compiled code may still hold the bits of the last NaN and the last infinity that it has loaded.
  for (const int kind : {FP_INFINITE, FP_NAN}) {
    const auto last = std::find_if(dead.rbegin(), dead.rend(), [kind](const PyRef& object) {
      return object && PyFloat_Check(object.get()) &&
             std::fpclassify(PyFloat_AS_DOUBLE(object.get())) == kind;
    });
    if (last != dead.rend()) kept_.push_back(*last);
  }
  kept_bytes_ = 0;
  trial_.reset();
  discounted_ = 0;
  ReleaseUnusedArrays();
}

inline Cell Workspace::CellOf(const Operation& operation, int number, const int64_t* slots) {
  const Recipe& recipe = operation.operands.recipes[number];
  if (recipe.form == Form::kObject) return store::Plain({slots[recipe.index], Tag::kObject});
  if (recipe.form == Form::kPythonScalar && recipe.dtype == DType::kInt64)
    return Cell::Int(slots[recipe.index]);
  return MakeCell(operation, number, slots);
}

Cell Workspace::MakeCell(const Operation& operation, int number, const int64_t* slots) {
  const Recipe& recipe = operation.operands.recipes[number];
  if (recipe.form == Form::kInput) return CellOfInput(inputs_, recipe.index);
  if (recipe.form == Form::kConstant) return store::PlainObject(recipe.object.get());
  if (recipe.form == Form::kPythonScalar || recipe.form == Form::kNumpyScalar) {
    const Tag tag = recipe.form == Form::kPythonScalar ? store::TagOfPython(recipe.dtype)
                                                       : store::TagOfNumpy(recipe.dtype);
    if (Cell cell = {}; store::TryToUnbox(tag, slots[recipe.index], cell)) return cell;
  }
  const bool is_tuple =
      recipe.form == Form::kTuple && !recipe.is_named && recipe.items.size() <= store::kMostFields;
  if (is_tuple || recipe.shape >= 0) {
    std::array<Cell, store::kMostFields> cells;  // NOLINT(*-member-init)
    size_t count = 0;
    for (const int field : FieldRecipes(recipe)) cells[count++] = CellOf(operation, field, slots);
    const std::span fields(cells.data(), count);
    if (is_tuple) return Cell::Of(store_->NewRecord(store::Kind::kTuple, &PyTuple_Type, fields));
    return Cell::Of(store_->NewRecord(store::Kind::kShaped + recipe.shape,
                                      AsType(CellOf(operation, recipe.items[0], slots).handle()),
                                      fields));
  }
  const PyRef made = MakeObject(operation, number, slots);
  if (!made) throw std::bad_alloc();
  return store_->Keep(made.get());
}

NativeResult Workspace::Take(const Operation& operation, const int64_t* slots) {
  const int number = operation.operands.values[0];
  const Recipe& recipe = operation.operands.recipes[number];
  if (recipe.form == Form::kObject || recipe.form == Form::kTuple || recipe.shape >= 0)
    return CellOf(operation, number, slots);
  if (recipe.form != Form::kList && recipe.form != Form::kDict) return std::nullopt;
  Cells items;
  for (const int item : recipe.items) items.push_back(CellOf(operation, item, slots));
  if (recipe.form == Form::kList) return Cell::Of(&store_->NewSequence(&PyList_Type, items));
  const Cell dict = Cell::Of(&store_->NewTable(&PyDict_Type));
  for (size_t i = 0; i < items.size(); i += 2) {
    if (!SetEntry(*store_, dict, items[i], items[i + 1])) return std::nullopt;
  }
  return dict;
}

// Of a number or a native object.
bool Workspace::IsExpected(const Operation& operation, Cell cell) const {
  const Guard& guard = operation.expected;
  const Native* native = cell.native();
  if (operation.same_as >= 0)
    return native != nullptr && native->real == inputs_.objects[operation.same_as];
  if (operation.instance_of >= 0)
    return native != nullptr && AsObject(native->type) == inputs_.objects[operation.instance_of];
  if (guard.kind == Guard::Kind::kAnything || guard.kind == Guard::Kind::kHandle) return true;
  if (native == nullptr) return HasTag(guard, cell.tag);
  return guard.kind == Guard::Kind::kOther && guard.type == native->type &&
         (guard.length < 0 || guard.length == native->size);
}

int64_t Workspace::Deliver(const Operation& operation, Cell cell, int64_t* slots) {
  if (operation.expected.kind == Guard::Kind::kAnything && operation.same_as < 0) return 0;
  cell = store::Plain(cell);
  if (cell.tag == Tag::kObject && cell.native() == nullptr)
    return Deliver(operation, cell.handle(), slots);
  if (!IsExpected(operation, cell))
    return Deliver(operation, store_->Escape(store_->HandleOf(cell)), slots);
  slots[0] = operation.expected.kind == Guard::Kind::kHandle
                 ? std::bit_cast<int64_t>(store_->HandleOf(cell))
                 : cell.bits;
  return 0;
}

std::optional<int64_t> Workspace::OnNativeElement(const Operation& operation, Native* self,
                                                  int64_t* slots) {
  const bool is_list = self->kind == store::Kind::kList;
  if (!is_list && !store_->IsTuple(self)) return std::nullopt;
  if (operation.kind == Operation::Kind::kAppend) {
    const Cell item = CellOf(operation, operation.operands.values[1], slots);
    // Making that may have made the list real.
    if (self->kind != store::Kind::kList) return std::nullopt;
    auto& list = store::As<store::Sequence>(self);
    store_->Reserve(list, 0, 1);
    list.items[self->size++] = item;
    return 0;
  }
  const int64_t given = slots[operation.places[1].index];
  const int64_t index = given < 0 ? given + self->size : given;
  if (index < 0 || index >= self->size) return kFailed;
  Cell& place = is_list ? store::As<store::Sequence>(self).items[index] : FieldsOf(self)[index];
  if (operation.kind == Operation::Kind::kGetElement)
    return Deliver(operation, place = Plain(place), slots);
  const Cell item = CellOf(operation, operation.operands.values[2], slots);
  if (self->kind != store::Kind::kList) return std::nullopt;
  place = item;
  return 0;
}

std::optional<int64_t> Workspace::OnNativeAttribute(const Operation& operation, Native* self,
                                                    int64_t* slots) {
  const store::Shape* shape = store_->ShapeOf(self);
  if (shape == nullptr || operation.holder != Holder::Kind::kAttributes) return std::nullopt;
  PyObject* name = operation.object.get();
  const bool gets = operation.kind == Operation::Kind::kGetVariable;
  int64_t field = std::ranges::find(shape->names, name) - shape->names.begin();
  const bool is_own = field < std::ssize(shape->names);
  // A named tuple that has escaped may have got attributes.
  if (operation.kind == Operation::Kind::kLacksAttribute) {
    if (is_own || (store_->IsTuple(self) && !operation.subject.has_no_dict)) return std::nullopt;
  } else if (!is_own) {
    PyObject* in_class = gets ? cpython::FindInType(self->type, name) : nullptr;
    if (in_class != nullptr && Py_TYPE(in_class)->tp_descr_get == nullptr && self->real == nullptr)
      return Deliver(operation, in_class, slots);
    field = store_->IsTuple(self) ? FieldIndex(in_class) : -1;
    if (field < 0 || field >= self->size) return std::nullopt;
  }
  if (operation.hints >= 0) {
    int64_t* hints = store_->words() + operation.hints;
    hints[kNativeKind] = static_cast<int64_t>(self->kind);
    hints[kNativeOffset] = static_cast<int64_t>(sizeof(Native) + (field * sizeof(Cell)));
  }
  if (operation.kind == Operation::Kind::kLacksAttribute) return 0;
  Cell& place = FieldsOf(self)[field];
  if (gets) return Deliver(operation, place = Plain(place), slots);
  const Cell value = CellOf(operation, operation.operands.values[1], slots);
  if (self->kind == store::Kind::kEscaped) return std::nullopt;
  place = value;
  return 0;
}

void Workspace::NoteRealAttribute(const Operation& operation, PyObject* owner, PyObject** place) {
  PyTypeObject* type = Py_TYPE(owner);
  if (operation.hints < 0 || type->tp_version_tag == 0) return;
  PyObject** values = cpython::InlineValuesOf(owner);
  const bool is_outside = operation.subject.has_no_dict;
  int64_t* hints = store_->words() + operation.hints;
  if (place != nullptr) {
    const PyObject* in_class = cpython::FindInType(type, operation.object.get());
    if (is_outside != (in_class != nullptr && in_class->ob_type->tp_descr_set != nullptr) ||
        (PyTuple_Check(owner) != 0) != (operation.subject.type == &PyTuple_Type))
      return;
    hints[kOffset] = std::bit_cast<int64_t>(place) -
                     (is_outside ? std::bit_cast<int64_t>(owner) : std::bit_cast<int64_t>(values));
  } else if (is_outside) {
    if (type->tp_dictoffset != 0 || PyType_HasFeature(type, Py_TPFLAGS_MANAGED_DICT) != 0) return;
  } else {
    if (values == nullptr || cpython::InlineIndexOf(type, operation.object.get()) >= 0) return;
    hints[kOffset] = std::bit_cast<int64_t>(&cpython::InlineNameCount(type));
    hints[kNameCount] = cpython::InlineNameCount(type);
  }
  hints[kVersion] = static_cast<int32_t>(type->tp_version_tag);
}

NativeResult Workspace::CallNatively(const Operation& operation, const int64_t* slots) {
  const std::vector<int>& values = operation.operands.values;
  std::array<Cell, 3> arguments;  // NOLINT(*-member-init)
  const int64_t escapes = store_->escapes();
  for (size_t i = 0; i < values.size(); ++i) arguments[i] = CellOf(operation, values[i], slots);
  if (store_->escapes() != escapes) return std::nullopt;
  if (operation.kind == Operation::Kind::kGetEntry)
    return GetEntry(*store_, arguments[0], arguments[1]);
  if (operation.kind == Operation::Kind::kSetEntry)
    return SetEntry(*store_, arguments[0], arguments[1], arguments[2]);
  return operation.native_call->function(*store_, std::span(arguments).first(values.size()));
}

std::optional<int64_t> Workspace::OnNative(const Operation& operation, int64_t* slots) {
  using enum Operation::Kind;
  const auto deliver = [&](const NativeResult& result) {
    return result.has_value() ? std::optional(Deliver(operation, *result, slots)) : std::nullopt;
  };
  const auto [form, place] = operation.places[0];
  const Cell first = form == Form::kObject ? Cell{slots[place], Tag::kObject} : Cell::Int(0);
  Native* self = first.native();
  if (operation.kind == kAreSame) {
    const auto identity = [&](int index) {
      const Cell cell = CellOf(operation, operation.operands.values[index], slots);
      const bool is_built = cell.native() != nullptr && cell.native()->real != nullptr;
      return std::pair(cell.tag,
                       is_built ? std::bit_cast<int64_t>(cell.native()->real) : cell.bits);
    };
    slots[0] = identity(0) == identity(1) ? 1 : 0;
    return 0;
  }
  if (self != nullptr && self->kind == store::Kind::kEscaped) self = nullptr;
  if (operation.stores_iterator) return std::nullopt;
  if (operation.kind == kCall) {
    const NativeCall* call = operation.native_call;
    if (call == nullptr || (self == nullptr && call->makes != NativeCall::Makes::kNew))
      return std::nullopt;
    if (call->makes == NativeCall::Makes::kNothing) return deliver(CallNatively(operation, slots));
    if (!operation.origin.pays()) return std::nullopt;
    return deliver(NoteOrigin(operation, CallNatively(operation, slots)));
  }
  if (operation.kind == kTake && (self != nullptr || form != Form::kObject)) {
    if (form != Form::kDict) return deliver(Take(operation, slots));
    return operation.origin.pays() ? deliver(NoteOrigin(operation, Take(operation, slots)))
                                   : std::nullopt;
  }
  if (self == nullptr) return std::nullopt;
  if (operation.kind == kGetEntry || operation.kind == kSetEntry)
    return deliver(CallNatively(operation, slots));
  if (operation.kind >= kGetElement && operation.kind <= kAppend)
    return OnNativeElement(operation, self, slots);
  if (operation.kind >= kGetVariable && operation.kind <= kLacksAttribute)
    return OnNativeAttribute(operation, self, slots);
  if (operation.kind == kNext && self->kind == store::Kind::kCursor) {
    slots[0] = NextOfCursor(*store_, store::As<store::Cursor>(self))->bits;
  } else if (operation.kind == kTest) {
    slots[0] = IsExpected(operation, store::Plain(first)) ? 1 : 0;
  } else if (operation.kind == kLength && self->kind != store::Kind::kView) {
    slots[0] = self->size;
  } else if (operation.kind == kHide) {
    hidden_.emplace_back(AsObject(self), AsObject(&store_->NewSequence(&PyList_Type, {})));
    SwapItems(hidden_.back().first, hidden_.back().second);
    slots[0] = std::bit_cast<int64_t>(hidden_.back().second);
  } else if (operation.kind != kRequireData || *operation.needs != 'a' || !IsArrayLike(first)) {
    return std::nullopt;
  }
  return 0;
}

void Workspace::SwapItems(PyObject* first, PyObject* second) {
  if (Cell::Of(first).kind() == store::Kind::kList && Cell::Of(second).kind() == store::Kind::kList)
    return std::swap(*reinterpret_cast<store::Sequence*>(first),
                     *reinterpret_cast<store::Sequence*>(second));
  PyObject* left = Real(first);
  PyObject* right = Real(second);
  if (left == nullptr || right == nullptr) return DropError();
  store::SwapItemsOfLists(left, right);
}

}  // namespace stillframe::objects
