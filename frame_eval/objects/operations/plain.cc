#include "frame_eval/objects/operations/plain.h"

#include <algorithm>
#include <string_view>

#include "frame_eval/cpython/layouts.h"
#include "frame_eval/guards/attributes.h"
#include "frame_eval/guards/plain_lookups.h"
#include "frame_eval/objects/heap/unboxed_objects.h"
#include "frame_eval/objects/operations/packed_sequences.h"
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
  if (PyUnicode_CheckExact(container) || PyRange_Check(container) ||
      IsPackedSequence(Py_TYPE(container)))
    return true;
  const PyRef iterator = PyRef::Steal(PyObject_GetIter(container));
  while (const PyRef item = PyRef::Steal(iterator ? PyIter_Next(iterator.get()) : nullptr)) {
    if (!holds(item.get())) return false;
  }
  return PyErr_Occurred() == nullptr;
}

// The need is `kKey`, `kComparable` or `kBuiltIn`.
bool IsPlain(PyObject* object, Need need, Permission permits, int depth = 0) {
  if (IsNumberOrText(object)) return true;
  const bool is_key = need != Need::kBuiltIn;
  // A NaN as a key is compared by identity, which compiled code does not keep for NumPy's scalars.
  if (const std::optional<DType> dtype = DTypeOfScalarType(Py_TYPE(object)))
    return !is_key || !IsFloat(*dtype) || heap::PlainObject(object).tag != heap::Tag::kObject;
  if (depth == tuning::kDeepestPlainContainer) return false;
  const auto is_plain = [&](PyObject* item) { return IsPlain(item, need, permits, depth + 1); };
  if (PySlice_Check(object)) {
    const auto* slice = reinterpret_cast<PySliceObject*>(object);
    return is_plain(slice->start) && is_plain(slice->stop) && is_plain(slice->step);
  }
  // A set knows the hashes of its items already, and a search refuses to run their `__eq__`.
  if (need == Need::kKey && PyAnySet_CheckExact(object)) return true;
  if (is_key && ComparesAsTuple(object)) return AllItems(object, is_plain);
  if (!IsContainer(object, permits)) return is_key && GoesByIdentity(Py_TYPE(object));
  if (!IsDict(object)) return AllItems(object, is_plain);
  const PyRef entries = PyRef::Steal(PyDict_Items(object));
  return entries && (is_key || PyDict_CheckExact(object)) && AllItems(entries.get(), is_plain);
}

// What a comparison of two objects would find, unless it may run the user's code or raise.
enum class Match : uint8_t { kEqual, kDifferent, kNotPlain };

// Compares objects in the order in which CPython would, and stops where CPython would.
class Matcher {
 public:
  explicit Matcher(Permission permits) : permits_(permits) {}

  // Whether `left` can be ordered against `right`. Only the first items that differ are ordered.
  bool MayOrder(PyObject* left, PyObject* right, int depth = 0) const {
    if (AreSets(left, right))
      return OfSets(left, right, Py_LE) != Match::kNotPlain &&
             OfSets(left, right, Py_GE) != Match::kNotPlain;
    if (!AreSequencesOfOneClass(left, right) || depth == tuning::kDeepestPlainContainer)
      return IsKey(left) && IsKey(right);
    for (Py_ssize_t i = 0; i < std::min(Py_SIZE(left), Py_SIZE(right)); ++i) {
      PyObject* first = ItemsOfSequence(left)[i];
      PyObject* second = ItemsOfSequence(right)[i];
      const Match match = OfItems(first, second, depth + 1);
      if (match != Match::kEqual)
        return match == Match::kDifferent && MayOrder(first, second, depth + 1);
    }
    return true;
  }

  Match Of(PyObject* left, PyObject* right, int depth = 0) const {
    if (IsNumberOrText(left) && IsNumberOrText(right)) return OfPlain(left, right);
    if (depth == tuning::kDeepestPlainContainer) return Match::kNotPlain;
    if (AreSequencesOfOneClass(left, right)) return OfSequences(left, right, depth + 1);
    if (IsDict(left) && IsDict(right)) return OfDicts(left, right, depth + 1);
    if (AreSets(left, right)) return OfSets(left, right, Py_EQ);
    if (EqualsOnlyItsKind(left) && EqualsOnlyItsKind(right) && Py_TYPE(left) != Py_TYPE(right))
      return Match::kDifferent;
    if (Py_IS_TYPE(left, DequeType()) && Py_IS_TYPE(right, DequeType()))
      return OfDeques(left, right, depth + 1);
    return IsKey(left) && IsKey(right) ? OfPlain(left, right) : Match::kNotPlain;
  }

  // The arguments are those of `index`: the wanted item, and perhaps a start and a stop.
  bool MaySearch(PyObject* container, std::span<PyObject* const> arguments) const {
    if (arguments.empty() || arguments.size() > 3) return false;
    PyObject* wanted = arguments[0];
    if (PyTuple_CheckExact(container) || PyList_CheckExact(container)) {
      const auto items = Between(ItemsOfSequence(container), arguments.subspan(1));
      return items.has_value() && Find(*items, wanted) != Match::kNotPlain;
    }
    if (!IsContainer(container, permits_)) return IsKey(container);
    if (Py_IS_TYPE(container, &PyDictItems_Type)) {
      if (!PyTuple_Check(wanted) || Py_SIZE(wanted) != 2) return true;
      return OfEntry(cpython::FirstFieldOf(container), PyTuple_GET_ITEM(wanted, 0),
                     PyTuple_GET_ITEM(wanted, 1), 0) != Match::kNotPlain;
    }
    return Find(container, wanted) != Match::kNotPlain;
  }

  // These give `kDifferent` if no item is equal.
  Match Find(std::span<PyObject* const> items, PyObject* wanted) const {
    for (PyObject* item : items) {
      if (const Match match = OfItems(item, wanted, 0); match != Match::kDifferent) return match;
    }
    return Match::kDifferent;
  }

  Match Find(PyObject* container, PyObject* wanted) const {
    if (!IsContainer(container, permits_)) return Match::kNotPlain;
    Match match = Match::kDifferent;
    const bool is_missing = AllItems(container, [&](PyObject* item) {
      return (match = OfItems(item, wanted, 0)) == Match::kDifferent;
    });
    return is_missing || match == Match::kEqual ? match : Match::kNotPlain;
  }

 private:
  static bool AreSequencesOfOneClass(PyObject* left, PyObject* right) {
    return Py_TYPE(left) == Py_TYPE(right) && (PyList_CheckExact(left) || PyTuple_CheckExact(left));
  }

  static bool AreSets(PyObject* left, PyObject* right) {
    return PyAnySet_CheckExact(left) && PyAnySet_CheckExact(right);
  }

  // It is asked of two objects of which at least one is a container, and which are not two dicts or
  // two sets.
  static bool EqualsOnlyItsKind(PyObject* object) {
    return IsNumberOrText(object) || PyList_CheckExact(object) || PyTuple_CheckExact(object) ||
           IsDict(object) || PyAnySet_CheckExact(object) || Py_IS_TYPE(object, DequeType());
  }

  static Match OfPlain(PyObject* left, PyObject* right, int comparison = Py_EQ) {
    const int equal = PyObject_RichCompareBool(left, right, comparison);
    return equal < 0 ? Match::kNotPlain : equal > 0 ? Match::kEqual : Match::kDifferent;
  }

  // Only their tables know which items would be compared, so the comparison is simply tried.
  static Match OfSets(PyObject* left, PyObject* right, int comparison) {
    const RefusedCalls refused;
    return OfPlain(left, right, comparison);
  }

  static std::optional<std::span<PyObject* const>> Between(std::span<PyObject* const> items,
                                                           std::span<PyObject* const> bounds) {
    std::array<Py_ssize_t, 2> ends = {0, PY_SSIZE_T_MAX};
    for (size_t i = 0; i < bounds.size(); ++i) {
      if (!IsNumberOrText(bounds[i]) && !DTypeOfScalarType(Py_TYPE(bounds[i])).has_value())
        return std::nullopt;
      ends[i] = PyNumber_AsSsize_t(bounds[i], nullptr);
      if (PyErr_Occurred() != nullptr) return std::nullopt;
    }
    const Py_ssize_t count = PySlice_AdjustIndices(std::ssize(items), ends.data(), &ends[1], 1);
    return items.subspan(ends[0], count);
  }

  bool IsKey(PyObject* object) const { return IsPlain(object, Need::kComparable, permits_); }

  // A container takes an item to be equal to itself.
  Match OfItems(PyObject* left, PyObject* right, int depth) const {
    return left == right ? Match::kEqual : Of(left, right, depth);
  }

  // Unlike lists, tuples compare their items even if their lengths differ.
  Match OfSequences(PyObject* left, PyObject* right, int depth) const {
    const Match of_lengths = Py_SIZE(left) == Py_SIZE(right) ? Match::kEqual : Match::kDifferent;
    if (of_lengths == Match::kDifferent && PyList_CheckExact(left)) return of_lengths;
    for (Py_ssize_t i = 0; i < std::min(Py_SIZE(left), Py_SIZE(right)); ++i) {
      const Match match = OfItems(ItemsOfSequence(left)[i], ItemsOfSequence(right)[i], depth);
      if (match != Match::kEqual) return match;
    }
    return of_lengths;
  }

  Match OfDeques(PyObject* left, PyObject* right, int depth) const {
    if (PyObject_Length(left) != PyObject_Length(right)) return Match::kDifferent;
    const PyRef others = PyRef::Steal(PyObject_GetIter(right));
    Match match = Match::kEqual;
    const bool are_equal = others && AllItems(left, [&](PyObject* item) {
                             const PyRef other = PyRef::Steal(PyIter_Next(others.get()));
                             match = other ? OfItems(item, other.get(), depth) : Match::kNotPlain;
                             return match == Match::kEqual;
                           });
    return are_equal || match != Match::kEqual ? match : Match::kNotPlain;
  }

  Match OfDicts(PyObject* left, PyObject* right, int depth) const {
    if (!IsContainer(left, permits_) || !IsContainer(right, permits_)) return Match::kNotPlain;
    if (PyDict_GET_SIZE(left) != PyDict_GET_SIZE(right)) return Match::kDifferent;
    PyObject* key = nullptr;
    PyObject* value = nullptr;
    for (Py_ssize_t position = 0; PyDict_Next(left, &position, &key, &value) != 0;) {
      const Match match = OfEntry(right, key, value, depth);
      if (match != Match::kEqual) return match;
    }
    return Match::kEqual;
  }

  Match OfEntry(PyObject* dict, PyObject* key, PyObject* value, int depth) const {
    if (!IsPlain(key, Need::kKey, permits_)) return Match::kNotPlain;
    if (PyObject* found = LookUpPlainly(dict, key)) return OfItems(found, value, depth);
    return PyErr_Occurred() != nullptr ? Match::kNotPlain : Match::kDifferent;
  }

  Permission permits_;
};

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

std::optional<bool> ContainsPlainly(PyObject* container, PyObject* wanted, Permission permits) {
  if (!IsPlain(wanted, Need::kKey, permits)) return std::nullopt;
  const Match match = Matcher(permits).Find(container, wanted);
  return match != Match::kNotPlain ? std::optional(match == Match::kEqual) : std::nullopt;
}

bool MeetsNeed(Need need, PyObject* object, Permission permits, std::span<PyObject* const> rest) {
  const auto is_key = [&](PyObject* item) { return IsPlain(item, Need::kKey, permits); };
  switch (need) {
    case Need::kAnything:
      return true;
    case Need::kKey:
    case Need::kComparable:
    case Need::kBuiltIn:
      return IsPlain(object, need, permits);
    case Need::kKeys:
      return MeetsNeed(Need::kContainer, object, permits) && is_key(object);
    case Need::kAtom:
      return IsNumberOrText(object);
    case Need::kContainer:
      return IsContainer(object, permits) ||
             (ComparesAsTuple(object) && HasTrait(AsObject(Py_TYPE(object)), Trait::kIsPlainTuple));
    case Need::kStorage:
      return PyDict_Check(object) && permits(object, false);
    case Need::kEntries:
      if (!IsContainer(object, permits)) return false;
      if (IsDict(object)) return cpython::HasOnlyStringKeys(object) || AllItems(object, is_key);
      return AllItems(object, [&](PyObject* pair) {
        return PyTuple_CheckExact(pair) && Py_SIZE(pair) == 2 && is_key(PyTuple_GET_ITEM(pair, 0));
      });
    case Need::kRows:
      return AllItems(
          object, [](PyObject* row) { return PyTuple_CheckExact(row) || PyList_CheckExact(row); });
    case Need::kSequence:
      return PyList_CheckExact(object) || PyTuple_CheckExact(object);
    case Need::kSearched:
      return Matcher(permits).MaySearch(object, rest);
    case Need::kCompared:
      return Matcher(permits).MayOrder(object, rest[0]);
    case Need::kEquated:
      return Matcher(permits).Of(object, rest[0]) != Match::kNotPlain;
    case Need::kChanged:
      return permits(object, true);
    case Need::kSorted:
      return permits(object, true) && IsPlain(object, Need::kComparable, permits);
    case Need::kSearchedAndChanged:
      return permits(object, true) && Matcher(permits).MaySearch(object, rest);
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
      &PyTupleIter_Type,      &PyRangeIter_Type};
  if (type == nullptr || IsOrdinaryClass(const_cast<PyTypeObject*>(type))) return false;
  const std::string_view name = type->tp_name;
  return std::ranges::count(types, type) != 0 || IsIteratorOfPackedOrText(type) ||
         name.ends_with("collections._deque_iterator") || name == "itertools.count" ||
         name == "itertools.repeat" || name == "itertools.product" ||
         name == "itertools.permutations" || name.starts_with("itertools.combinations");
}

bool AreInstancesTrue(const PyTypeObject* type) {
  return (type->tp_flags & Py_TPFLAGS_HEAPTYPE) != 0 && type->tp_as_number->nb_bool == nullptr &&
         type->tp_as_mapping->mp_length == nullptr && type->tp_as_sequence->sq_length == nullptr;
}

bool IsDictView(const PyTypeObject* type) {
  return type == &PyDictKeys_Type || type == &PyDictValues_Type || type == &PyDictItems_Type;
}

bool IsPlainContainer(const PyTypeObject* type) {
  return type == &PyList_Type || type == &PyTuple_Type || type == &PyDict_Type ||
         type == &PySet_Type || type == &PyFrozenSet_Type || type == &PyUnicode_Type ||
         type == &PyRange_Type || IsDictView(type) || type == DequeType() ||
         type == DefaultDictType() || IsPackedSequence(type);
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
