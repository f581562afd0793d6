#include "frame_eval/feedback/profile.h"

#include <algorithm>
#include <string_view>

#include "frame_eval/cpython/layouts.h"
#include "frame_eval/guards/attributes.h"
#include "runtime/tuning.h"

namespace stillframe {
namespace {

PyRef WeakReference(PyObject* object) {
  PyRef weak = PyRef::Steal(PyWeakref_NewRef(object, nullptr));
  if (!weak) throw std::bad_alloc();
  return weak;
}

}  // namespace

bool IsPermanent(PyObject* object) {
  if (object == Py_None || object == Py_Ellipsis || object == Py_NotImplemented) return true;
  if (PyArray_DescrCheck(object)) {
    const auto* descr = reinterpret_cast<PyArray_Descr*>(object);
    return PyDataType_ISNUMBER(descr) && PyDataType_ISNOTSWAPPED(descr);
  }
  if (PyType_Check(object)) return PyType_HasFeature(AsType(object), Py_TPFLAGS_IMMUTABLETYPE) != 0;
  if (Py_IS_TYPE(object, &PyWrapperDescr_Type) || Py_IS_TYPE(object, &PyMethodDescr_Type)) {
    return IsPermanent(AsObject(PyDescr_TYPE(object)));
  }
  if (PyCFunction_Check(object)) {
    PyObject* self = PyCFunction_GET_SELF(object);
    if (self == nullptr || PyModule_Check(self)) return true;
    // A method of a class, other than `__new__`, is bound anew each time that it is looked up.
    return PyType_Check(self) && IsPermanent(self) &&
           cpython::FindInType(AsType(self), Name<"__new__">()) == object;
  }
  const std::string_view type = Py_TYPE(object)->tp_name;
  // A ufunc from `np.frompyfunc` holds the user's function.
  if (type == "numpy.ufunc") return AsUfunc(object).obj == nullptr;
  return type == "numpy._ArrayFunctionDispatcher";
}

ValueClass ValueClass::Of(PyObject* object) {
  Guard guard = Guard::Of(object);
  if (guard.is_unboxed()) return {.guard = guard, .may_be_nan = IsNanObject(object)};
  if (IsPermanent(object)) return {{Guard::Kind::kIdentity, guard.type, PyRef::Borrow(object)}};
  if (IsFunction(object) || PyType_Check(object) || PyModule_CheckExact(object)) {
    return {{Guard::Kind::kWeakIdentity}, WeakReference(object)};
  }
  ValueClass result = OfType(guard.type);
  if (PyTuple_CheckExact(object) && Py_SIZE(object) <= tuning::kLongestRecord)
    result.guard.length = Py_SIZE(object);
  return result;
}

ValueClass ValueClass::OfType(PyTypeObject* type) {
  return {{IsOrdinaryClass(type) ? Guard::Kind::kInstance : Guard::Kind::kOther, type},
          IsPermanent(AsObject(type)) ? PyRef() : WeakReference(AsObject(type))};
}

bool ValueClass::IsDead() const { return weak && cpython::Referent(weak.get()) == nullptr; }

bool FeedbackSlot::Add(const ValueClass& added) {
  const Guard& guard = added.guard;
  for (ValueClass& known : seen_) {
    if (known.guard.kind != guard.kind || known.guard.type != guard.type ||
        known.guard.object.get() != guard.object.get() || known.guard.array != guard.array ||
        known.weak.get() != added.weak.get()) {
      continue;
    }
    const std::pair before(known.guard.length, known.may_be_nan);
    if (known.guard.length != guard.length) known.guard.length = -1;
    known.may_be_nan |= added.may_be_nan;
    return before != std::pair(known.guard.length, known.may_be_nan);
  }
  if (seen_.size() > tuning::kMostClassesInFeedback) return false;
  seen_.push_back(added);
  return true;
}

bool FeedbackSlot::Note(PyObject* object) {
  // Our interpreter calls this for most steps, so the usual cases make no `ValueClass`.
  const auto is_known = [object](const ValueClass& known) {
    return known.guard.type == Py_TYPE(object) && !known.IsDead() && known.guard.Holds(object) &&
           !IsNanObject(object) && !PyType_Check(object);
  };
  return std::ranges::none_of(seen_, is_known) && Add(ValueClass::Of(object));
}

void FeedbackSlot::Recall(const ValueClass& seen, int misses) {
  misses_ = std::max(misses_, misses);
  Add(seen);
}

// Classes and functions that keep being collected count too, since each new one would have the
// region compiled again.
bool FeedbackSlot::IsMegamorphic() const {
  if (misses_ > tuning::kMostFeedbackMisses) return true;
  return seen_.size() > tuning::kMostClassesInFeedback &&
         (misses_ > 0 || std::ranges::count_if(seen_, &ValueClass::IsDead) > 2);
}

std::vector<ValueClass> FeedbackSlot::Predict(const ValueClass* likeliest,
                                              const FeedbackSlot* other) {
  if (likeliest != nullptr) Add(*likeliest);
  if (other != nullptr && other != this) {
    for (const ValueClass& seen : other->seen_) {
      if (Add(seen)) misses_ = std::max(misses_, 1);
    }
  }
  if (IsMegamorphic()) return {};
  if (likeliest != nullptr && misses_ == 0) return {*likeliest};
  std::vector<ValueClass> classes = seen_;
  std::erase_if(classes, std::mem_fn(&ValueClass::IsDead));
  if (classes.size() > tuning::kMostClassesInFeedback)
    classes.resize(tuning::kMostClassesInFeedback);
  return classes;
}

const FeedbackSlot* CodeProfile::FindSlot(int position, int number) const {
  const auto found = feedback_slots.find({position, number});
  return found != feedback_slots.end() ? &found->second : nullptr;
}

CodeProfile::CodeProfile(PyCodeObject* code) : bytecode(code) {
  const std::string file = ToString(code->co_filename);
  const std::string_view marker = "-packages/";
  if (const size_t start = file.rfind(marker); start != std::string::npos) {
    package = file.substr(0, file.find('/', start + marker.size()));
  }
  // `random` counts as a package and not as a library, so that its functions are inlined down to
  // the methods of the generator. The numbers drawn then match those of any version of Python.
  if (IsImported("random") && file == ToString(FindInModule("random", "__file__").get()))
    package = "random";
  if (file.starts_with(FolderOf("stillframe"))) package = "stillframe";  // Installed or not.
  is_prelude = file == FolderOf("stillframe") + "_jit/prelude.py";
  if (is_prelude) package.clear();
  is_library = (IsImported("numpy") && file.starts_with(FolderOf("numpy"))) ||
               file.starts_with("<frozen ") ||
               (file.starts_with(FolderOf("os")) && package.empty() && !is_prelude);
}

}  // namespace stillframe
