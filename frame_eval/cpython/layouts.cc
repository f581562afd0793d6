#define Py_BUILD_CORE_MODULE
#include "frame_eval/cpython/layouts.h"

#include <bit>
#include <cstring>

#include "frame_eval/cpython/dict_keys.h"

#undef HAVE_STD_ATOMIC  // C's <stdatomic.h> is not C++; the builtins have the same layout.
#include <internal/pycore_code.h>
#if PY_MINOR_VERSION >= 12
#include <internal/pycore_dict.h>
#include <internal/pycore_object.h>
#endif
#if PY_MINOR_VERSION >= 15
#include <internal/pycore_lazyimportobject.h>
#endif

namespace stillframe::cpython {
namespace {

// CPython keeps these out of its headers, or in ones that are not valid C++.
struct RangeIterator {
  PyObject head;
#if PY_MINOR_VERSION == 11
  long index;
#endif
  long start;
  long step;
  long length;
};

struct SequenceIterator {
  PyObject head;
  Py_ssize_t index;
  PyObject* sequence;
};

struct Enumerate {
  SequenceIterator first;
  PyObject* result;
  PyObject* long_index;
};

struct Zip {
  PyObject head;
  Py_ssize_t size;
  PyObject* iterators;
  PyObject* result;
  int strict;
};

const DictKeys& KeysOf(PyTypeObject* type) {
  return *reinterpret_cast<DictKeys*>(reinterpret_cast<PyHeapTypeObject*>(type)->ht_cached_keys);
}

// On 3.12 this word has its lowest bit set while it points to inline values and not to a dict.
PyObject* ManagedDictWord(PyObject* object) { return reinterpret_cast<PyObject**>(object)[-3]; }

PyObject* Resolved(PyObject* global) {
#if PY_MINOR_VERSION >= 15
  if (global != nullptr && Py_IS_TYPE(global, &PyLazyImport_Type)) return nullptr;
#endif
  return global;
}

// Guards look up many interned names, which a dict of strings finds by their addresses alone.
PyObject* LookUpName(PyObject* dict, PyObject* name) {
  constexpr int kBitsPerProbe = 5;
  const auto hash_of = [](PyObject* text) { return reinterpret_cast<PyASCIIObject*>(text)->hash; };
  const auto& keys = *reinterpret_cast<DictKeys*>(reinterpret_cast<PyDictObject*>(dict)->ma_keys);
  const Py_hash_t hash = PyUnicode_CheckExact(name) ? hash_of(name) : -1;
  if (keys.kind != kCombinedStrings || keys.log2_size >= 16 || hash == -1)
    return LookUp(dict, name);
  const size_t mask = (size_t{1} << keys.log2_size) - 1;
  for (size_t probe = hash, rest = hash;; probe = (5 * probe) + (rest >>= kBitsPerProbe) + 1) {
    const int index = keys.log2_size < 8
                          ? reinterpret_cast<const int8_t*>(&keys + 1)[probe & mask]
                          : reinterpret_cast<const int16_t*>(&keys + 1)[probe & mask];
    if (index == -1) return nullptr;
    if (index < 0) continue;  // The entry has been removed.
    const DictKeys::Entry& entry = keys.entries()[index];
    if (entry.key == name) return entry.value;
    if (hash_of(entry.key) == hash) return LookUp(dict, name);
  }
}

bool HasManagedDict(PyObject* object) {
  return PyType_HasFeature(Py_TYPE(object), Py_TPFLAGS_MANAGED_DICT) != 0;
}

ir::Word MagnitudeOf(ir::Word value) { return value.IsLess(0).Choose(value * -1, value); }

ir::Word DigitCountOf(ir::Word integer) {
  static_assert(sizeof(digit) == 4);
#if PY_MINOR_VERSION == 11
  return MagnitudeOf(integer.Load(sizeof(PyObject)));
#else
  return integer.Load(sizeof(PyObject)) >> _PyLong_NON_SIZE_BITS;
#endif
}

}  // namespace

int LocalSlotCount(PyCodeObject* code) { return code->co_nlocalsplus; }

PyObject* SlotName(PyCodeObject* code, int slot) {
  return PyTuple_GET_ITEM(code->co_localsplusnames, slot);
}

bool IsCellSlot(PyCodeObject* code, int slot) {
  return (_PyLocals_GetKind(code->co_localspluskinds, slot) & (CO_FAST_CELL | CO_FAST_FREE)) != 0;
}

#if PY_MINOR_VERSION == 11
#define PyUnstable_Eval_RequestCodeExtraIndex _PyEval_RequestCodeExtraIndex
#define PyUnstable_Code_GetExtra _PyCode_GetExtra
#define PyUnstable_Code_SetExtra _PyCode_SetExtra
#endif

Py_ssize_t NewCodeExtra(freefunc destroy) { return PyUnstable_Eval_RequestCodeExtraIndex(destroy); }

void* CodeExtra(PyCodeObject* code, Py_ssize_t index) {
  void* extra = nullptr;
  PyUnstable_Code_GetExtra(AsObject(code), index, &extra);
  return extra;
}

bool SetCodeExtra(PyCodeObject* code, Py_ssize_t index, void* extra) {
  return PyUnstable_Code_SetExtra(AsObject(code), index, extra) == 0;
}

PyObject* BuiltinsOf(PyObject* function) {
  return reinterpret_cast<PyFunctionObject*>(function)->func_builtins;
}

void SetFunctionPart(PyObject* new_function, FunctionPart part, PyRef value) {
  auto* fields = reinterpret_cast<PyFunctionObject*>(new_function);
  const std::array places = {
      &fields->func_defaults,    &fields->func_kwdefaults,
      &fields->func_annotations, &fields->func_closure,
#if PY_MINOR_VERSION >= 14
      &fields->func_annotate,
#endif
  };
  Py_XSETREF(*places[static_cast<int>(part)], value.release());
}

PyObject* Referent(PyObject* weak_reference) {
  PyObject* object = reinterpret_cast<PyWeakReference*>(weak_reference)->wr_object;
  return object != Py_None && Py_REFCNT(object) > 0 ? object : nullptr;
}

bool MatchesItself(PyTypeObject* type) {
  return PyType_HasFeature(type, _Py_TPFLAGS_MATCH_SELF) != 0;
}

bool HasOnlyStringKeys(PyObject* dict) {
  constexpr uint8_t kGeneral = 0;
  return reinterpret_cast<DictKeys*>(reinterpret_cast<PyDictObject*>(dict)->ma_keys)->kind !=
         kGeneral;
}

PyObject* NameIn(PyObject* names, PyObject* name) {
  return Resolved(PyDict_CheckExact(names) ? LookUpName(names, name) : nullptr);
}

PyObject* GlobalOf(PyObject* function, PyObject* name) {
  PyObject* globals = PyFunction_GET_GLOBALS(function);
  if (!PyDict_CheckExact(globals)) return nullptr;
  PyObject* found = LookUpName(globals, name);
  return found != nullptr ? Resolved(found) : NameIn(BuiltinsOf(function), name);
}

PyObject* FindInType(PyTypeObject* type, PyObject* name) { return _PyType_Lookup(type, name); }

PyObject* ExistingDictOf(PyObject* object) {
  if (HasManagedDict(object)) {
    PyObject* word = ManagedDictWord(object);
    return (reinterpret_cast<uintptr_t>(word) & 1) == 0 ? word : nullptr;
  }
  PyObject** dict = Py_TYPE(object)->tp_dictoffset != 0 ? _PyObject_GetDictPtr(object) : nullptr;
  return dict != nullptr ? *dict : nullptr;
}

PyObject** InlineValuesOf(PyObject* object) {
  if (!HasManagedDict(object)) return nullptr;
#if PY_MINOR_VERSION == 11
  return reinterpret_cast<PyObject***>(object)[-4];
#elif PY_MINOR_VERSION == 12
  const auto word = reinterpret_cast<uintptr_t>(ManagedDictWord(object));
  return (word & 1) != 0 ? reinterpret_cast<PyObject**>(word + 1) : nullptr;
#else
  if (PyType_HasFeature(Py_TYPE(object), Py_TPFLAGS_INLINE_VALUES) == 0) return nullptr;
  PyDictValues* values = _PyObject_InlineValues(object);
  return values->valid != 0 && ManagedDictWord(object) == nullptr ? values->values : nullptr;
#endif
}

ir::Word InlineValuesOf(ir::Word object) {
#if PY_MINOR_VERSION == 11
  const ir::Word values = object.Load(-32);
  values.Require();
  return values;
#elif PY_MINOR_VERSION == 12
  const ir::Word word = object.Load(-24);
  (word & 1).Require();
  return word + 1;
#else
  const ir::Word values =
      object + object.Load(offsetof(PyObject, ob_type)).Load(offsetof(PyTypeObject, tp_basicsize));
  (values.Load(offsetof(PyDictValues, valid), 1).IsNot(0) & object.Load(-24).Is(0)).Require();
  return values + offsetof(PyDictValues, values);
#endif
}

std::pair<ir::Word, ir::Word> ValueOfShortInt(ir::Word integer) {
  const ir::Word size = integer.Load(sizeof(PyObject));
  const ir::Word digits = DigitCountOf(integer);
  const ir::Word has_two = digits.Is(2);
  const ir::Word last = (integer + (has_two * sizeof(digit))).Load(sizeof(PyVarObject), 4);
  const ir::Word magnitude = has_two.Choose(
      (last * kIntOfTwoDigits) + integer.Load(sizeof(PyVarObject), 4), last * digits);
  const ir::Word is_negative = PY_MINOR_VERSION == 11 ? size.IsLess(0) : (size & 2).IsNot(0);
  return {digits.IsBelow(3), is_negative.Choose(magnitude * -1, magnitude)};
}

ir::Word HasRoomFor(ir::Word integer, ir::Word value) {
  return MagnitudeOf(value).IsBelow(kIntOfTwoDigits) | DigitCountOf(integer).IsAtLeast(2);
}

void OverwriteInt(ir::Word integer, ir::Word value) {
  const ir::Word magnitude = MagnitudeOf(value);
  magnitude.IsBelow(kIntOfTwoDigits * kIntOfTwoDigits).Require();
  const ir::Word high = magnitude >> PyLong_SHIFT;
  const ir::Word has_two = high.IsNot(0);
  const ir::Word digits = has_two + 1;
#if PY_MINOR_VERSION == 11
  integer.Store(sizeof(PyObject), value.IsLess(0).Choose(digits * -1, digits));
#else
  integer.Store(sizeof(PyObject), (digits * (1 << _PyLong_NON_SIZE_BITS)) + (value.IsLess(0) * 2));
#endif
  // With one digit there may be no room for a second, so this then goes where the first does.
  (integer + (has_two * sizeof(digit))).Store(sizeof(PyVarObject), high, 4);
  integer.Store(sizeof(PyVarObject), magnitude & PyLong_MASK, 4);
}

ir::Word IsCompactAscii(ir::Word text) {
  PyASCIIObject sample;
  std::memset(&sample, 0, sizeof(sample));
  sample.state.compact = sample.state.ascii = 1;
  const int64_t flags = std::bit_cast<int32_t>(sample.state);
  return (text.Load(offsetof(PyASCIIObject, state), 4) & flags).Is(flags);
}

bool HasNoRoomForNames(PyTypeObject* type) {
  return PyType_HasFeature(type, Py_TPFLAGS_MANAGED_DICT) != 0 &&
         reinterpret_cast<PyHeapTypeObject*>(type)->ht_cached_keys != nullptr &&
         KeysOf(type).usable <= 0;
}

std::optional<std::array<int64_t, 3>> LocateName(PyObject* names, PyObject* name) {
  if (!PyDict_CheckExact(names) || !HasOnlyStringKeys(names)) return std::nullopt;
  const auto* dict = reinterpret_cast<PyDictObject*>(names);
  const auto* keys = reinterpret_cast<DictKeys*>(dict->ma_keys);
  for (int64_t index = 0; index < keys->entry_count; ++index) {
    const DictKeys::Entry* entry = keys->entries() + index;
    if (entry->key != name) continue;
    return std::array{keys->log2_size + (int64_t{keys->log2_index_bytes} << 8) + (keys->kind << 16),
                      std::bit_cast<int64_t>(entry) - std::bit_cast<int64_t>(keys), index};
  }
  return std::nullopt;
}

PyObject* NameCache::Refill(PyObject* dict, PyObject* name) {
  static_assert(offsetof(DictKeys, usable) == 2 * sizeof(Py_ssize_t));
  const auto* keys = reinterpret_cast<DictKeys*>(reinterpret_cast<PyDictObject*>(dict)->ma_keys);
  const std::span entries(keys->entries(), keys->entry_count);
  PyObject* value = LookUpName(dict, name);
  *this = {};
  if (keys->kind != kCombinedStrings) return value;
  const auto entry =
      value != nullptr ? std::ranges::find(entries, name, &DictKeys::Entry::key) : entries.end();
  if (value != nullptr && entry == entries.end()) return value;
  keys_ = reinterpret_cast<const Py_ssize_t*>(keys);
  usable_ = keys->usable;
  entry_count_ = keys->entry_count;
  entry_ = value != nullptr ? &entry->key : nullptr;
  return value;
}

ir::Word UnsharedDictOf(ir::Word instance) {
  const ir::Word dict = instance.Load(-24);
  (dict.IsNot(0) & (dict & 1).Is(0)).Require();
  dict.Load(0, 4).Is(1).Require();
  return dict;
}

void RequireTracked(ir::Word dict) { dict.Load(-16).Require(); }

void RequireAbsence(ir::Word dict, ir::Word name) {
  constexpr int kProbes = 5;
  constexpr int64_t kEmpty = 0xff;
  constexpr int kBitsPerProbe = 5;
  const ir::Word keys = dict.Load(offsetof(PyDictObject, ma_keys));
  const ir::Word log2_size = keys.Load(offsetof(DictKeys, log2_size), 1);
  // Its keys must be strings, and its indices single bytes, of which there are 8 to 64.
  (keys.Load(offsetof(DictKeys, kind), 1).IsNot(0) & (log2_size + -3).IsBelow(4)).Require();
  const ir::Word size = log2_size.IsLess(5).Choose((log2_size + -2) * 8, (log2_size + -4) * 32);
  const ir::Word hash = name.Load(offsetof(PyASCIIObject, hash));
  ir::Word probe = hash;
  ir::Word is_absent = hash.Is(hash + 1);
  ir::Word may_go_on = is_absent.Is(0);
  for (int number = 1; number <= kProbes; ++number) {
    const ir::Word index = (keys + (probe & (size + -1))).Load(sizeof(DictKeys), 1);
    is_absent = is_absent | (may_go_on & index.Is(kEmpty));
    const ir::Word is_used = index.IsBelow(size);
    const ir::Word key =
        (keys + size + (is_used.Choose(index, 0) * sizeof(DictKeys::Entry))).Load(sizeof(DictKeys));
    may_go_on =
        may_go_on & is_used.Choose(key, name).Load(offsetof(PyASCIIObject, hash)).IsNot(hash);
    probe = (probe * 5) + (hash >> (number * kBitsPerProbe)) + 1;
  }
  is_absent.Require();
}

void RequireNoWatcher([[maybe_unused]] ir::Word dict) {
#if PY_MINOR_VERSION >= 12
  // The low byte has a bit for each watcher. CPython's own optimiser may assume a watched value.
  dict.Load(offsetof(PyDictObject, ma_used) + sizeof(Py_ssize_t), 1).Is(0).Require();
#endif
}

ir::Word PlaceOfName(ir::Word dict, ir::Word name, const std::array<ir::Word, 3>& location) {
  const auto& [sizes_and_kind, offset, index] = location;
  RequireNoWatcher(dict);
  const ir::Word keys = dict.Load(offsetof(PyDictObject, ma_keys));
  ((keys.Load(offsetof(DictKeys, log2_size), 4) & 0xffffff).Is(sizes_and_kind) &
   index.IsLess(keys.Load(offsetof(DictKeys, entry_count))))
      .Require();
  (keys + offset).Load(offsetof(DictKeys::Entry, key)).Is(name).Require();
#if PY_MINOR_VERSION >= 13
  constexpr int64_t kFirstValue = offsetof(PyDictValues, values);
#else
  constexpr int64_t kFirstValue = 0;
#endif
  // A dict that shares its keys has its values apart, and may lack any of them.
  const ir::Word values = dict.Load(offsetof(PyDictObject, ma_values));
  const ir::Word place = values.Is(0).Choose(keys + offset + offsetof(DictKeys::Entry, value),
                                             values + (index * sizeof(PyObject*)) + kFirstValue);
  place.Load(0).Require();
  return place;
}

const Py_ssize_t& InlineNameCount(PyTypeObject* type) { return KeysOf(type).entry_count; }

int InlineIndexOf(PyTypeObject* type, PyObject* name) {
  const DictKeys& keys = KeysOf(type);
  for (int index = 0; index < keys.entry_count; ++index) {
    PyObject* key = keys.entries()[index].key;
    if (key == name || PyUnicode_Compare(key, name) == 0) return index;
  }
  return -1;
}

bool InstancesHaveHad(PyTypeObject* type, PyObject* name) {
  return PyType_HasFeature(type, Py_TPFLAGS_HEAPTYPE) != 0 &&
         reinterpret_cast<PyHeapTypeObject*>(type)->ht_cached_keys != nullptr &&
         InlineIndexOf(type, name) >= 0;
}

std::array<int64_t, 3> RangeIteratorState(PyObject* iterator) {
  const auto& range = *reinterpret_cast<RangeIterator*>(iterator);
  const auto after = [&](uint64_t steps) {
    return static_cast<int64_t>(range.start + (steps * range.step));
  };
#if PY_MINOR_VERSION == 11
  return {after(range.index), after(range.length), range.step};
#else
  return {after(0), after(range.length), range.step};
#endif
}

PyRef NewRangeIterator(int64_t next, int64_t stop, int64_t step) {
  const __int128 distance = step > 0 ? __int128{stop} - next : __int128{next} - stop;
  const __int128 stride = step > 0 ? step : -__int128{step};
  __int128 length = std::max<__int128>(distance, 0);
  if (stride != 1) length = (length + stride - 1) / stride;
  if (length > INT64_MAX) {
    const PyRef range =
        PyRef::Steal(PyObject_CallFunction(AsObject(&PyRange_Type), "lll", next, stop, step));
    return PyRef::Steal(range ? PyObject_GetIter(range.get()) : nullptr);
  }
  RangeIterator* range = PyObject_New(RangeIterator, &PyRangeIter_Type);
  if (range == nullptr) return {};
  *range = {.head = range->head, .start = next, .step = step, .length = static_cast<long>(length)};
  return PyRef::Steal(AsObject(range));
}

PyRef IteratorPart(PyObject* iterator, int part) {
  if (Py_IS_TYPE(iterator, &PyZip_Type)) {
    const auto& zip = *reinterpret_cast<Zip*>(iterator);
    return PyRef::Borrow(part == 0 ? zip.iterators : zip.strict != 0 ? Py_None : nullptr);
  }
  const auto& state = *reinterpret_cast<SequenceIterator*>(iterator);
  if (Py_IS_TYPE(iterator, &PyEnum_Type)) {
    if (reinterpret_cast<Enumerate*>(iterator)->long_index != nullptr) return {};
  } else if (state.index < 0 && !Py_IS_TYPE(iterator, &PyReversed_Type) &&
             !Py_IS_TYPE(iterator, &PyListRevIter_Type)) {
    return {};
  }
  return part == 0 ? PyRef::Steal(PyLong_FromSsize_t(state.index)) : PyRef::Borrow(state.sequence);
}

void SetIteratorIndex(PyObject* iterator, Py_ssize_t index) {
  reinterpret_cast<SequenceIterator*>(iterator)->index = index;
}

}  // namespace stillframe::cpython
