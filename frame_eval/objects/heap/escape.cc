// Builds the real object for an unboxed one, and for everything that it refers to.
//
// That is needed at an exit, and for any operation that has no unboxed form. Each object is made
// empty and filled later from a work list, so neither cycles nor long chains need recursion.
#include <algorithm>

#include "frame_eval/objects/heap/unboxed_heap.h"
#include "runtime/platform/reserve.h"
#include "runtime/tuning.h"

namespace stillframe::heap {

class UnboxedHeap::Escaper {
 public:
  explicit Escaper(UnboxedHeap& heap) : heap_(heap) {}

  PyObject* Run(UnboxedObject* unboxed) {
    const bool is_cursor = unboxed->kind == Kind::kView || unboxed->kind == Kind::kCursor;
    Begin(is_cursor ? As<Cursor>(unboxed).source : unboxed);
    for (FillTuples(); !unfilled_.empty(); FillTuples()) {
      UnboxedObject* next = unfilled_.back();
      unfilled_.pop_back();
      Fill(next);
    }
    if (unboxed->real == nullptr) MakeCursor(As<Cursor>(unboxed));
    return unboxed->real;
  }

 private:
  static PyRef Checked(PyObject* made) {
    if (made == nullptr) throw std::bad_alloc();
    return PyRef::Steal(made);
  }
  static void Check(int status) {
    if (status < 0) throw std::bad_alloc();
  }

  PyRef MakeEmpty(UnboxedObject* unboxed) {
    PyObject* type = AsObject(unboxed->type);
    switch (unboxed->kind) {
      case Kind::kTuple:
        return Checked(PyTuple_New(unboxed->size));
      case Kind::kList:
        return Checked(PyList_New(0));
      case Kind::kDeque:
        return Checked(As<Sequence>(unboxed).limit < 0
                           ? PyObject_CallNoArgs(type)
                           : PyObject_CallFunction(type, "()L", As<Sequence>(unboxed).limit));
      case Kind::kDict:
      case Kind::kSet:
        if (As<Table>(unboxed).factory == nullptr) return Checked(PyObject_CallNoArgs(type));
        return Checked(PyObject_CallOneArg(type, As<Table>(unboxed).factory));
      default:
        break;
    }
    if (unboxed->kind < Kind::kTuple) return Checked(MakeNumber(PlainObject(AsObject(unboxed))));
    if (!heap_.IsTuple(unboxed))
      return Checked(PyBaseObject_Type.tp_new(unboxed->type, NewTuple({}).get(), nullptr));
    const std::vector<PyObject*> nones(unboxed->size, Py_None);
    const PyRef fields = Checked(NewTuple(nones).release());
    return Checked(PyTuple_Type.tp_new(
        unboxed->type, Checked(NewTuple(std::array{fields.get()}).release()).get(), nullptr));
  }

  PyObject* Begin(UnboxedObject* unboxed) {
    if (unboxed->real != nullptr) return unboxed->real;
    unboxed->real = heap_.kept_.emplace_back(MakeEmpty(unboxed)).get();
    if (unboxed->kind < Kind::kTuple) return unboxed->real;
    (heap_.IsTuple(unboxed) ? tuples_ : unfilled_).push_back(unboxed);
    ++heap_.escapes_;
    return unboxed->real;
  }

  PyRef Real(TaggedValue tagged_value) {
    if (tagged_value.tag != Tag::kObject) return Checked(heap_.Box(tagged_value).release());
    return PyRef::Borrow(tagged_value.unboxed() != nullptr ? Begin(tagged_value.unboxed())
                                                           : tagged_value.handle());
  }

  // A tuple must be complete before it is hashed, so tuples have a work list of their own.
  void FillTuples() {
    while (!tuples_.empty()) {
      UnboxedObject* tuple = tuples_.back();
      tuples_.pop_back();
      PyObject** place = PySequence_Fast_ITEMS(tuple->real);
      for (const TaggedValue field : FieldsOf(tuple))
        Py_XDECREF(std::exchange(*place++, Real(field).release()));
    }
  }

  void FillTable(const Table& table) {
    if (table.origin != nullptr && table.lookups < tuning::kLookupsThatPay * table.head.size)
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

  // The real list is allocated only now, so it can reuse the memory that the previous unboxed list
  // has freed. A long list shrinks as it is copied, so the two never exist in full at once.
  void FillList(Sequence& list) {
    const PyRef filled = Checked(PyList_New(list.head.size));
    PyObject** items = PySequence_Fast_ITEMS(filled.get());
    for (int64_t left = list.head.size; left > 0; --left) {
      items[left - 1] = Real(list.items[left - 1]).release();
      if (left % tuning::kItemsBetweenTrims != 0) continue;
      const int64_t in_front = list.items - list.memory;
      if (void* memory = std::realloc(list.memory, (in_front + left) * sizeof(TaggedValue)))
        list.memory = static_cast<TaggedValue*>(memory);
      list.items = list.memory + in_front;
      list.head.size = left;
    }
    SwapItemsOfLists(filled.get(), list.head.real);
  }

  void Fill(UnboxedObject* unboxed) {
    PyObject* real = unboxed->real;
    heap_.escaped_items_ += unboxed->size;
    if (unboxed->kind == Kind::kList && As<Sequence>(unboxed).origin != nullptr)
      ++As<Sequence>(unboxed).origin->wasted;
    if (const Shape* shape = heap_.ShapeOf(unboxed)) {
      for (size_t i = 0; i < shape->names.size(); ++i)
        Check(PyObject_GenericSetAttr(real, shape->names[i], Real(FieldsOf(unboxed)[i]).get()));
    } else if (unboxed->kind == Kind::kList) {
      FillList(As<Sequence>(unboxed));
    } else {
      if (unboxed->kind == Kind::kDeque) {
        for (const TaggedValue item : As<Sequence>(unboxed).tagged_values())
          Checked(PyObject_CallMethodOneArg(real, Name<"append">(), Real(item).get()));
      } else {
        FillTable(As<Table>(unboxed));
      }
      // The iterators must become real now, so that they notice any later change.
      for (Cursor* cursor = CursorsOf(unboxed); cursor != nullptr; cursor = cursor->next)
        MakeCursor(*cursor);
    }
    heap_.FreeMemoryOf(unboxed);
    unboxed->kind = Kind::kEscaped;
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
    cursor.head.real = heap_.kept_.emplace_back(std::move(made)).get();
    cursor.head.kind = Kind::kEscaped;
  }

  UnboxedHeap& heap_;
  std::vector<UnboxedObject*> tuples_;
  std::vector<UnboxedObject*> unfilled_;
};

PyRef UnboxedHeap::Box(TaggedValue number) {
  if (boxes_ == nullptr && escaped_items_ >= tuning::kLeastItemsForBoxCache)
    boxes_ = std::make_unique<Boxes>(inputs_);
  if (boxes_ != nullptr) return boxes_->Get(number);
  for (PyObject* input : inputs_) {
    if (input == nullptr || Py_TYPE(input) != TypeOf(number.tag)) continue;
    if (const TaggedValue tagged_value = PlainObject(input);
        tagged_value.tag == number.tag && tagged_value.bits == number.bits)
      return PyRef::Borrow(input);
  }
  return PyRef::Steal(MakeNumber(number));
}

PyObject* UnboxedHeap::EscapeUnboxed(PyObject* handle) {
  auto* unboxed = reinterpret_cast<UnboxedObject*>(handle);
  try {
    if (!has_failed_) return unboxed->real != nullptr ? unboxed->real : Escaper(*this).Run(unboxed);
  } catch (const std::bad_alloc&) {
    has_failed_ = true;
    runtime::ReleaseReserve();
  }
  return PyErr_Occurred() != nullptr ? nullptr : PyErr_NoMemory();
}

}  // namespace stillframe::heap
