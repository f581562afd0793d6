// Builds the real objects. Each is made empty and filled later, so neither cycles nor long chains
// need recursion.
#include <algorithm>

#include "frame_eval/objects/heap/unboxed_heap.h"
#include "runtime/platform/reserve.h"

namespace stillframe::store {

class Store::Escaper {
 public:
  explicit Escaper(Store& store) : store_(store) {}

  PyObject* Run(Native* native) {
    const bool is_cursor = native->kind == Kind::kView || native->kind == Kind::kCursor;
    Begin(is_cursor ? As<Cursor>(native).source : native);
    for (FillTuples(); !unfilled_.empty(); FillTuples()) {
      Native* next = unfilled_.back();
      unfilled_.pop_back();
      Fill(next);
    }
    if (native->real == nullptr) MakeCursor(As<Cursor>(native));
    return native->real;
  }

 private:
  static PyRef Checked(PyObject* made) {
    if (made == nullptr) throw std::bad_alloc();
    return PyRef::Steal(made);
  }
  static void Check(int status) {
    if (status < 0) throw std::bad_alloc();
  }

  PyRef MakeEmpty(Native* native) {
    PyObject* type = AsObject(native->type);
    switch (native->kind) {
      case Kind::kTuple:
        return Checked(PyTuple_New(native->size));
      case Kind::kList:
        return Checked(PyList_New(0));
      case Kind::kDeque:
        return Checked(As<Sequence>(native).limit < 0
                           ? PyObject_CallNoArgs(type)
                           : PyObject_CallFunction(type, "()L", As<Sequence>(native).limit));
      case Kind::kDict:
      case Kind::kSet:
        if (As<Table>(native).factory == nullptr) return Checked(PyObject_CallNoArgs(type));
        return Checked(PyObject_CallOneArg(type, As<Table>(native).factory));
      default:
        break;
    }
    if (native->kind < Kind::kTuple) return Checked(MakeNumber(PlainObject(AsObject(native))));
    if (!store_.IsTuple(native))
      return Checked(PyBaseObject_Type.tp_new(native->type, NewTuple({}).get(), nullptr));
    const std::vector<PyObject*> nones(native->size, Py_None);
    const PyRef fields = Checked(NewTuple(nones).release());
    return Checked(PyTuple_Type.tp_new(
        native->type, Checked(NewTuple(std::array{fields.get()}).release()).get(), nullptr));
  }

  PyObject* Begin(Native* native) {
    if (native->real != nullptr) return native->real;
    native->real = store_.kept_.emplace_back(MakeEmpty(native)).get();
    if (native->kind < Kind::kTuple) return native->real;
    (store_.IsTuple(native) ? tuples_ : unfilled_).push_back(native);
    ++store_.escapes_;
    return native->real;
  }

  PyRef Real(Cell cell) {
    if (cell.tag != Tag::kObject) return Checked(store_.Box(cell).release());
    return PyRef::Borrow(cell.native() != nullptr ? Begin(cell.native()) : cell.handle());
  }

  // Before any is hashed.
  void FillTuples() {
    while (!tuples_.empty()) {
      Native* tuple = tuples_.back();
      tuples_.pop_back();
      PyObject** place = PySequence_Fast_ITEMS(tuple->real);
      for (const Cell field : FieldsOf(tuple))
        Py_XDECREF(std::exchange(*place++, Real(field).release()));
    }
  }

  void FillTable(const Table& table) {
    constexpr int64_t kLookupsThatPay = 4;
    if (table.origin != nullptr && table.lookups < kLookupsThatPay * table.head.size)
      ++table.origin->wasted;
    for (const Table::Entry& entry : table.all()) {
      if (entry.key.tag == Tag::kRemoved) continue;
      const PyRef key = Real(entry.key);
      const PyRef value = Real(entry.value);
      FillTuples();
      Check(table.head.kind == Kind::kSet
                ? PySet_Add(table.head.real, key.get())
                : PyDict_SetItem(table.head.real, key.get(), value.get()));
    }
  }

  // The real list gets its memory only now, which may be what the last native one has given back.
  // A long list gives its own back as it goes, so that the two never exist in full at once.
  void FillList(Sequence& list) {
    constexpr int64_t kItemsBetweenTrims = 1 << 17;
    const PyRef filled = Checked(PyList_New(list.head.size));
    PyObject** items = PySequence_Fast_ITEMS(filled.get());
    for (int64_t left = list.head.size; left > 0; --left) {
      items[left - 1] = Real(list.items[left - 1]).release();
      if (left % kItemsBetweenTrims != 0) continue;
      const int64_t in_front = list.items - list.memory;
      if (void* memory = std::realloc(list.memory, (in_front + left) * sizeof(Cell)))
        list.memory = static_cast<Cell*>(memory);
      list.items = list.memory + in_front;
      list.head.size = left;
    }
    SwapItemsOfLists(filled.get(), list.head.real);
  }

  void Fill(Native* native) {
    PyObject* real = native->real;
    store_.escaped_items_ += native->size;
    if (native->kind == Kind::kList && As<Sequence>(native).origin != nullptr)
      ++As<Sequence>(native).origin->wasted;
    if (const Shape* shape = store_.ShapeOf(native)) {
      for (size_t i = 0; i < shape->names.size(); ++i)
        Check(PyObject_GenericSetAttr(real, shape->names[i], Real(FieldsOf(native)[i]).get()));
    } else if (native->kind == Kind::kList) {
      FillList(As<Sequence>(native));
    } else {
      if (native->kind == Kind::kDeque) {
        for (const Cell item : As<Sequence>(native).cells())
          Checked(PyObject_CallMethodOneArg(real, Name<"append">(), Real(item).get()));
      } else {
        FillTable(As<Table>(native));
      }
      // Now, so that they see any change.
      for (Cursor* cursor = CursorsOf(native); cursor != nullptr; cursor = cursor->next)
        MakeCursor(*cursor);
    }
    FreeMemoryOf(native);
    native->kind = Kind::kEscaped;
  }

  void MakeCursor(Cursor& cursor) {
    const std::array views = {Name<"keys">(), Name<"values">(), Name<"items">()};
    PyRef made = PyRef::Borrow(cursor.source->real);
    if (PyDict_Check(made.get()))
      made = Checked(PyObject_CallMethodNoArgs(made.get(), views[static_cast<int>(cursor.gives)]));
    if (cursor.head.kind == Kind::kCursor) {
      made = Checked(PyObject_GetIter(made.get()));
      for (int64_t given = 0; cursor.position < 0 || given < cursor.head.size; ++given) {
        if (!PyRef::Steal(PyIter_Next(made.get()))) break;
      }
      Check(PyErr_Occurred() != nullptr ? -1 : 0);
    }
    cursor.head.real = store_.kept_.emplace_back(std::move(made)).get();
    cursor.head.kind = Kind::kEscaped;
  }

  Store& store_;
  std::vector<Native*> tuples_;
  std::vector<Native*> unfilled_;
};

PyRef Store::Box(Cell number) {
  // Setting up the cache takes as long as making a few dozen numbers.
  constexpr int64_t kLeastItemsForCache = 32;
  if (boxes_ == nullptr && escaped_items_ >= kLeastItemsForCache)
    boxes_ = std::make_unique<Boxes>(inputs_);
  if (boxes_ != nullptr) return boxes_->Get(number);
  for (PyObject* input : inputs_) {
    if (input == nullptr || Py_TYPE(input) != TypeOf(number.tag)) continue;
    if (const Cell cell = PlainObject(input); cell.tag == number.tag && cell.bits == number.bits)
      return PyRef::Borrow(input);
  }
  return PyRef::Steal(MakeNumber(number));
}

PyObject* Store::EscapeNative(PyObject* handle) {
  auto* native = reinterpret_cast<Native*>(handle);
  try {
    if (!has_failed_) return native->real != nullptr ? native->real : Escaper(*this).Run(native);
  } catch (const std::bad_alloc&) {
    has_failed_ = true;
    runtime::ReleaseReserve();
  }
  return PyErr_Occurred() != nullptr ? nullptr : PyErr_NoMemory();
}

}  // namespace stillframe::store
