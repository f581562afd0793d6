#include "frame_eval/objects/operations/plain.h"

#include <algorithm>
#include <string_view>

#include "frame_eval/cpython/layouts.h"
#include "frame_eval/guards/attributes.h"
#include "frame_eval/objects/heap/unboxed_objects.h"
#include "frame_eval/support/numpy.h"
#include "runtime/tuning.h"

namespace stillframe::objects {
namespace {

bool IsNumberOrText(PyObject* object) {
  return PyUnicode_CheckExact(object) || PyLong_CheckExact(object) || PyFloat_CheckExact(object) ||
         PyBool_Check(object) || object == Py_None || PyComplex_CheckExact(object);
}

bool IsDict(PyObject* object) {
  return PyDict_CheckExact(object) || Py_IS_TYPE(object, DefaultDictType());
}

// Whether an instance equals only itself, and is hashed by its address or, in an enum, its name.
bool GoesByIdentity(PyTypeObject* type) {
  static PyObject* enumeration = nullptr;
  if (type->tp_richcompare != PyBaseObject_Type.tp_richcompare) return false;
  if (type->tp_hash == PyBaseObject_Type.tp_hash) return true;
  if (enumeration == nullptr) enumeration = FindInModule("enum", "Enum").release();
  return enumeration != nullptr && cpython::FindInType(type, Name<"__hash__">()) ==
                                       cpython::FindInType(AsType(enumeration), Name<"__hash__">());
}

bool ComparesAsTuple(PyObject* object) {
  return PyTuple_Check(object) && Py_TYPE(object)->tp_richcompare == PyTuple_Type.tp_richcompare &&
         Py_TYPE(object)->tp_hash == PyTuple_Type.tp_hash;
}

bool IsContainer(PyObject* object, Permission permits) {
  if (!IsPlainContainer(Py_TYPE(object))) return false;
  if (IsDictView(Py_TYPE(object))) object = cpython::FirstFieldOf(object);
  return !PyDict_Check(object) || permits(object, false);
}

bool AllItems(PyObject* container, absl::FunctionRef<bool(PyObject*)> holds) {
  if (PyTuple_Check(container) || PyList_CheckExact(container)) {
    return std::ranges::all_of(ItemsOfSequence(container), holds);
  }
  if (PyUnicode_CheckExact(container) || PyRange_Check(container)) return true;
  const PyRef iterator = PyRef::Steal(PyObject_GetIter(container));
  while (const PyRef item = PyRef::Steal(iterator ? PyIter_Next(iterator.get()) : nullptr)) {
    if (!holds(item.get())) return false;
  }
  return PyErr_Occurred() == nullptr;
}

bool IsPlain(PyObject* object, bool is_key, Permission permits, int depth = 0) {
  if (IsNumberOrText(object)) return true;
  // A NaN as a key is compared by identity, which compiled code does not keep for NumPy's scalars.
  if (const std::optional<DType> dtype = DTypeOfScalarType(Py_TYPE(object)))
    return !is_key || !IsFloat(*dtype) || heap::PlainObject(object).tag != heap::Tag::kObject;
  if (depth == tuning::kDeepestPlainContainer) return false;
  const auto is_plain = [&](PyObject* item) { return IsPlain(item, is_key, permits, depth + 1); };
  if (PySlice_Check(object)) {
    const auto* slice = reinterpret_cast<PySliceObject*>(object);
    return is_plain(slice->start) && is_plain(slice->stop) && is_plain(slice->step);
  }
  // A set knows the hashes of its items already.
  if (is_key && PyAnySet_CheckExact(object)) return true;
  if (is_key && ComparesAsTuple(object)) return AllItems(object, is_plain);
  if (!IsContainer(object, permits)) return is_key && GoesByIdentity(Py_TYPE(object));
  if (!IsDict(object)) return AllItems(object, is_plain);
  const PyRef entries = PyRef::Steal(PyDict_Items(object));
  return entries && (is_key || PyDict_CheckExact(object)) && AllItems(entries.get(), is_plain);
}

bool IsPlainUpTo(PyObject* sequence, PyObject* wanted, Permission permits) {
  if (!PyList_CheckExact(sequence) || wanted == nullptr) return IsPlain(sequence, true, permits);
  if (!IsPlain(wanted, true, permits)) return false;
  for (PyObject* item : ItemsOfSequence(sequence)) {
    if (!IsPlain(item, true, permits)) return false;
    if (const int equal = PyObject_RichCompareBool(item, wanted, Py_EQ)) return equal > 0;
  }
  return true;
}

bool ArePlainWhileEqual(PyObject* left, PyObject* right, Permission permits) {
  const auto are_plain = [&](PyObject* first, PyObject* second) {
    return IsPlain(first, true, permits) && IsPlain(second, true, permits);
  };
  if (Py_TYPE(left) != Py_TYPE(right) || (!PyList_CheckExact(left) && !PyTuple_CheckExact(left)))
    return are_plain(left, right);
  for (Py_ssize_t i = 0; i < std::min(Py_SIZE(left), Py_SIZE(right)); ++i) {
    if (ItemsOfSequence(left)[i] == ItemsOfSequence(right)[i]) continue;
    if (!are_plain(ItemsOfSequence(left)[i], ItemsOfSequence(right)[i])) return false;
    const int equal =
        PyObject_RichCompareBool(ItemsOfSequence(left)[i], ItemsOfSequence(right)[i], Py_EQ);
    if (equal != 1) return equal == 0;
  }
  return true;
}

bool IsDataWithin(PyObject* object, int depth) {
  if (IsNumberOrText(object)) return true;
  if (PyArray_CheckExact(object)) return !PyDataType_REFCHK(PyArray_DESCR(AsArray(object)));
  if (Py_IS_TYPE(object, &PyArrayIter_Type))
    return IsDataWithin(AsObject(reinterpret_cast<PyArrayIterObject*>(object)->ao), depth);
  if (Py_IS_TYPE(object, &PyVoidArrType_Type))
    return !PyDataType_REFCHK(reinterpret_cast<PyVoidScalarObject*>(object)->descr);
  const auto is_data = [depth](PyObject* item) {
    return depth > 0 && IsDataWithin(item, depth - 1);
  };
  if (PyList_CheckExact(object) ||
      (PyTuple_Check(object) && HasTrait(AsObject(Py_TYPE(object)), Trait::kIsPlainTuple) &&
       cpython::FindInType(Py_TYPE(object), Name<"__array__">()) == nullptr))
    return std::ranges::all_of(ItemsOfSequence(object), is_data);
  if (PySlice_Check(object)) {
    const auto* slice = reinterpret_cast<PySliceObject*>(object);
    return is_data(slice->start) && is_data(slice->stop) && is_data(slice->step);
  }
  if (PyType_Check(object)) return PyType_HasFeature(AsType(object), Py_TPFLAGS_IMMUTABLETYPE) != 0;
  return PyArray_DescrCheck(object) || IsDataType(Py_TYPE(object));
}

PyTypeObject* FromCollections(const char* name, PyTypeObject*& known) {
  if (known == nullptr) known = AsType(FindInModule("collections", name).release());
  return known;
}

PyObject* SortedBy(PyObject* /*self*/, PyObject* const* arguments, Py_ssize_t /*count*/) {
  const PyRef positions = PyRef::Steal(
      PyObject_CallFunction(AsObject(&PyRange_Type), "n", PyList_GET_SIZE(arguments[0])));
  PyRef order = PyRef::Steal(positions ? PySequence_List(positions.get()) : nullptr);
  const PyRef sort = FindAttribute(order.get(), "sort");
  const PyRef key = FindAttribute(arguments[0], "__getitem__");
  if (!sort || !key) return PyErr_NoMemory();
  const PyRef options =
      PyRef::Steal(Py_BuildValue("{sOsO}", "key", key.get(), "reverse", arguments[2]));
  if (!options || !PyRef::Steal(PyObject_VectorcallDict(sort.get(), nullptr, 0, options.get()))) {
    return nullptr;
  }
  for (Py_ssize_t i = 0; i < PyList_GET_SIZE(order.get()); ++i) {
    const Py_ssize_t from = PyLong_AsSsize_t(PyList_GET_ITEM(order.get(), i));
    PyList_SetItem(order.get(), i, Py_NewRef(PyList_GET_ITEM(arguments[1], from)));
  }
  return order.release();
}

}  // namespace

bool MeetsNeed(Need need, PyObject* object, Permission permits, PyObject* next) {
  const auto is_key = [&](PyObject* item) { return IsPlain(item, true, permits); };
  switch (need) {
    case Need::kAnything:
      return true;
    case Need::kKey:
    case Need::kPrintable:
      return IsPlain(object, need == Need::kKey, permits);
    case Need::kAtom:
      return IsNumberOrText(object);
    case Need::kContainer:
      return IsContainer(object, permits) || ComparesAsTuple(object);
    case Need::kEntries:
      if (!IsContainer(object, permits)) return false;
      return IsDict(object) || AllItems(object, [&](PyObject* pair) {
               return PyTuple_CheckExact(pair) && Py_SIZE(pair) == 2 &&
                      is_key(PyTuple_GET_ITEM(pair, 0));
             });
    case Need::kRows:
      return AllItems(
          object, [](PyObject* row) { return PyTuple_CheckExact(row) || PyList_CheckExact(row); });
    case Need::kSearched:
      return IsPlainUpTo(object, next, permits);
    case Need::kCompared:
      return ArePlainWhileEqual(object, next, permits);
    case Need::kChanged:
      return permits(object, true);
    case Need::kSorted:
      return permits(object, true) && is_key(object);
    case Need::kSearchedAndChanged:
      return permits(object, true) && IsPlainUpTo(object, next, permits);
  }
  return false;
}

bool IsDataType(PyTypeObject* type) {
  static PyObject* random = nullptr;
  if (random == nullptr && IsImported("random"))
    random = FindInModule("random", "Random").release();
  const std::string_view name = type->tp_name;
  const bool is_numpys =
      !IsOrdinaryClass(type) &&
      (name.starts_with("numpy.random.") ||
       (PyType_IsSubtype(type, &PyGenericArrType_Type) != 0 && type != &PyVoidArrType_Type));
  return is_numpys || AsObject(type) == random || type == &PyUnicode_Type ||
         type == &PyRange_Type || type == &PyLong_Type || type == &PyEllipsis_Type;
}

bool IsData(PyObject* object) { return IsDataWithin(object, tuning::kDeepestPlainContainer); }

bool IsPlainIterator(const PyTypeObject* type) {
  const std::array types = {
      &PyDictIterKey_Type,    &PyDictIterValue_Type,    &PyDictIterItem_Type,
      &PyDictRevIterKey_Type, &PyDictRevIterValue_Type, &PyDictRevIterItem_Type,
      &PySetIter_Type,        &PyListIter_Type,         &PyListRevIter_Type,
      &PyTupleIter_Type,      &PyRangeIter_Type,        &PyUnicodeIter_Type};
  if (type == nullptr || IsOrdinaryClass(const_cast<PyTypeObject*>(type))) return false;
  const std::string_view name = type->tp_name;
  return std::ranges::count(types, type) != 0 || name == "str_ascii_iterator" ||
         name.ends_with("collections._deque_iterator") || name == "itertools.count" ||
         name == "itertools.repeat" || name == "itertools.product" ||
         name == "itertools.permutations" || name.starts_with("itertools.combinations");
}

bool IsDictView(const PyTypeObject* type) {
  return type == &PyDictKeys_Type || type == &PyDictValues_Type || type == &PyDictItems_Type;
}

bool IsPlainContainer(const PyTypeObject* type) {
  return type == &PyList_Type || type == &PyTuple_Type || type == &PyDict_Type ||
         type == &PySet_Type || type == &PyFrozenSet_Type || type == &PyUnicode_Type ||
         type == &PyRange_Type || IsDictView(type) || type == DequeType() ||
         type == DefaultDictType();
}

PyTypeObject* DequeType() {
  static PyTypeObject* type = nullptr;
  return FromCollections("deque", type);
}

PyTypeObject* DefaultDictType() {
  static PyTypeObject* type = nullptr;
  return FromCollections("defaultdict", type);
}

PyObject* ZipRowsFunction() {
  static PyMethodDef definition = {
      "zip_rows",
      [](PyObject* /*self*/, PyObject* rows) {
        const PyRef arguments = PyRef::Steal(PySequence_Tuple(rows));
        return arguments ? PyObject_CallObject(AsObject(&PyZip_Type), arguments.get()) : nullptr;
      },
      METH_O};
  static PyObject* function = nullptr;
  if (function == nullptr) function = PyCFunction_New(&definition, nullptr);
  return function;
}

PyObject* SortedByFunction() {
  static PyMethodDef definition = {
      "sorted_by", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(SortedBy)),
      METH_FASTCALL};
  static PyObject* function = nullptr;
  if (function == nullptr) function = PyCFunction_New(&definition, nullptr);
  return function;
}

}  // namespace stillframe::objects
