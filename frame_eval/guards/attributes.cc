#include "frame_eval/guards/attributes.h"

// It needs <Python.h> first.
#include <structmember.h>

#include <algorithm>
#include <string_view>
#include <vector>

#include "frame_eval/cpython/layouts.h"

namespace stillframe {
namespace {

using cpython::FindInType;

std::vector<const PyTypeObject*> wrapper_types;

bool Inherits(PyTypeObject* type, PyTypeObject* base, PyObject* name) {
  return FindInType(type, name) == FindInType(base, name);
}

// Whether a class attribute yields just a stored value or a bound function when it is looked up.
bool IsInert(PyObject* found, PyObject* name) {
  if (found == nullptr || Py_TYPE(found)->tp_descr_get == nullptr || IsFunction(found)) return true;
  const PyTypeObject* type = Py_TYPE(found);
  if (type == &PyClassMethod_Type) return IsFunction(cpython::FirstFieldOf(found));
  // A slot under a second name would hide an assignment to it.
  if (type == &PyMemberDescr_Type) return PyDescr_NAME(found) == name;
  return type == &PyStaticMethod_Type || FieldIndex(found) >= 0;
}

// The offset of one of `__slots__`, or 0.
Py_ssize_t SlotOffset(PyTypeObject* type, PyObject* found, PyObject* name) {
  if (found == nullptr || !Py_IS_TYPE(found, &PyMemberDescr_Type)) return 0;
  const PyMemberDef& member = *reinterpret_cast<PyMemberDescrObject*>(found)->d_member;
  const bool is_slot = member.type == T_OBJECT_EX && member.flags == 0 &&
                       PyDescr_NAME(found) == name && PyType_IsSubtype(type, PyDescr_TYPE(found));
  return is_slot ? member.offset : 0;
}

bool IsDataDescriptor(PyObject* found) {
  return found != nullptr && Py_TYPE(found)->tp_descr_set != nullptr;
}

bool IsEnumField(PyObject* found, PyObject* name) {
  static PyObject* base = nullptr;
  if (name != Name<"value">() && name != Name<"name">()) return false;
  if (base == nullptr) base = FindInModule("enum", "Enum").release();
  return base != nullptr && found == FindInType(AsType(base), name);
}

PyRef Quietly(PyObject* new_reference) {
  if (new_reference == nullptr) DropError();
  return PyRef::Steal(new_reference);
}

PyRef LoadFromClass(PyObject* type, PyObject* name) {
  PyTypeObject* meta = Py_TYPE(type);
  if (meta != &PyType_Type && !Inherits(meta, &PyType_Type, Name<"__getattribute__">())) return {};
  PyObject* of_meta = FindInType(meta, name);
  PyObject* own = FindInType(AsType(type), name);
  const bool is_name = name == Name<"__name__">() && of_meta == FindInType(&PyType_Type, name);
  if (!is_name && (IsDataDescriptor(of_meta) || (own == nullptr && of_meta != nullptr))) return {};
  const bool is_built_in = own != nullptr && (Py_IS_TYPE(own, &PyWrapperDescr_Type) ||
                                              Py_IS_TYPE(own, &PyMethodDescr_Type) ||
                                              Py_IS_TYPE(own, &PyClassMethodDescr_Type));
  return is_built_in || IsInert(own, name) ? Quietly(PyType_Type.tp_getattro(type, name)) : PyRef();
}

bool MakesPlainly(PyTypeObject* type) {
  PyTypeObject* base = type;
  while (IsOrdinaryClass(base)) base = base->tp_base;
  return type != base && base == &PyBaseObject_Type && type->tp_new == PyBaseObject_Type.tp_new &&
         type->tp_finalize == nullptr && PyType_HasFeature(type, Py_TPFLAGS_IS_ABSTRACT) == 0;
}

bool IsPlainTuple(PyTypeObject* type) {
  const std::array names = {Name<"__iter__">(), Name<"__getitem__">(),  Name<"__len__">(),
                            Name<"__bool__">(), Name<"__contains__">(), Name<"__reversed__">(),
                            Name<"__index__">()};
  return PyType_HasFeature(type, Py_TPFLAGS_TUPLE_SUBCLASS) != 0 &&
         std::ranges::all_of(
             names, [type](PyObject* name) { return Inherits(type, &PyTuple_Type, name); });
}

}  // namespace

void Attribute::Classify(PyTypeObject* type) {
  in_class_ = FindInType(type, name_);
  inline_names_ = -1;
  offset_ = SlotOffset(type, in_class_, name_);
  const bool is_visible = HasTrait(AsObject(type), Trait::kLooksUpPlainly);
  if (type == &PyMethod_Type && (name_ == Name<"__func__">() || name_ == Name<"__self__">())) {
    kind_ = Kind::kSlot;
    offset_ = name_ == Name<"__func__">() ? offsetof(PyMethodObject, im_func)
                                          : offsetof(PyMethodObject, im_self);
  } else if (!is_visible) {
    kind_ = Kind::kHidden;
  } else if (!IsDataDescriptor(in_class_)) {
    kind_ = Kind::kInstance;
  } else if (offset_ != 0) {
    kind_ = Kind::kSlot;
  } else if (FieldIndex(in_class_) >= 0 && PyType_IsSubtype(type, &PyTuple_Type) != 0) {
    kind_ = Kind::kItem;
    offset_ = FieldIndex(in_class_);
  } else if (IsEnumField(in_class_, name_)) {
    kind_ = Kind::kEnumField;
  } else {
    const bool is_class = name_ == Name<"__class__">() && Inherits(type, &PyBaseObject_Type, name_);
    kind_ = is_class || IsInert(in_class_, name_) ? Kind::kBuiltIn : Kind::kHidden;
  }
  is_stored_ = (is_visible || type == &PyModule_Type) &&
               HasTrait(AsObject(type), Trait::kSetsPlainly) &&
               HasTrait(AsObject(type), Trait::kHasRoomFor, name_);
  version_ = type->tp_version_tag;
}

PyObject** Attribute::InlinePlace(PyObject* object, PyObject** values) {
  if (inline_names_ < 0 ||
      (inline_index_ < 0 && inline_names_ != cpython::InlineNameCount(Py_TYPE(object)))) {
    inline_names_ = static_cast<int>(cpython::InlineNameCount(Py_TYPE(object)));
    inline_index_ = cpython::InlineIndexOf(Py_TYPE(object), name_);
  }
  return inline_index_ >= 0 ? values + inline_index_ : nullptr;
}

PyObject* Attribute::Own(PyObject* object) {
  Refresh(Py_TYPE(object));
  if (PyObject** values = cpython::InlineValuesOf(object)) {
    PyObject** place = InlinePlace(object, values);
    return place != nullptr ? *place : nullptr;
  }
  PyObject* dict = cpython::ExistingDictOf(object);
  return dict != nullptr ? LookUp(dict, name_) : nullptr;
}

PyObject** Attribute::Place(PyObject* object) {
  Refresh(Py_TYPE(object));
  return is_stored_ ? PlaceToRead(object) : nullptr;
}

PyObject** Attribute::PlaceToRead(PyObject* object) {
  Refresh(Py_TYPE(object));
  PyObject** place = nullptr;
  if (kind_ == Kind::kSlot) {
    place = reinterpret_cast<PyObject**>(reinterpret_cast<char*>(object) + offset_);
  } else if (kind_ == Kind::kItem) {
    if (offset_ < Py_SIZE(object)) place = PySequence_Fast_ITEMS(object) + offset_;
  } else if (PyObject** values = cpython::InlineValuesOf(object)) {
    if (kind_ == Kind::kInstance) place = InlinePlace(object, values);
  }
  return place != nullptr && *place != nullptr ? place : nullptr;
}

PyRef Attribute::Load(PyObject* object) {
  if (Py_TYPE(object)->tp_version_tag == version_ && version_ != 0 && kind_ == Kind::kInstance &&
      inline_names_ >= 0 && inline_index_ >= 0) {
    PyObject* const* values = cpython::InlineValuesOf(object);
    if (values != nullptr && values[inline_index_] != nullptr)
      return PyRef::Borrow(values[inline_index_]);
  }
  return LoadSlowly(object);
}

PyRef Attribute::LoadSlowly(PyObject* object) {
  if (PyType_Check(object)) return LoadFromClass(object, name_);
  Refresh(Py_TYPE(object));
  switch (kind_) {
    case Kind::kHidden:
      return {};
    case Kind::kSlot:
      return PyRef::Borrow(
          *reinterpret_cast<PyObject**>(reinterpret_cast<char*>(object) + offset_));
    case Kind::kItem:
      return PyRef::Borrow(offset_ < Py_SIZE(object) ? PyTuple_GET_ITEM(object, offset_) : nullptr);
    case Kind::kEnumField:
      return Attribute(name_ == Name<"name">() ? Name<"_name_">() : Name<"_value_">()).Load(object);
    case Kind::kInstance:
      if (PyObject* own = Own(object)) return PyRef::Borrow(own);
      if (in_class_ == nullptr || Py_TYPE(in_class_)->tp_descr_get == nullptr) {
        return PyRef::Borrow(in_class_);
      }
      if (!IsInert(in_class_, name_)) return {};
      [[fallthrough]];
    case Kind::kBuiltIn:
      return Quietly(PyObject_GenericGetAttr(object, name_));
  }
  return {};
}

PyObject* Attribute::Method(PyObject* object) {
  const bool is_shadowed = Own(object) != nullptr;
  const bool binds = kind_ == Kind::kInstance && in_class_ != nullptr && IsFunction(in_class_);
  return binds && !is_shadowed ? in_class_ : nullptr;
}

bool Attribute::IsStored(PyObject* object) {
  Refresh(Py_TYPE(object));
  const PyObject* dict = cpython::ExistingDictOf(object);
  // `StorageOf` identifies an object by its dict if it has one. That is wrong for a slot, since the
  // dict may be shared. Assigning a built-in would change what names mean in every module.
  return is_stored_ && (dict == nullptr || (kind_ != Kind::kSlot && dict != PyEval_GetBuiltins()));
}

bool HasTrait(PyObject* object, Trait trait, PyObject* name) {
  if (!PyType_Check(object)) return false;
  PyTypeObject* type = AsType(object);
  switch (trait) {
    case Trait::kLooksUpPlainly:
      return type->tp_getattro == PyObject_GenericGetAttr ||
             Inherits(type, &PyBaseObject_Type, Name<"__getattribute__">());
    case Trait::kHasNoFallback:
      return type->tp_getattro == PyObject_GenericGetAttr;
    case Trait::kSetsPlainly:
      return type->tp_setattro == PyObject_GenericSetAttr;
    case Trait::kHasRoomFor: {
      PyObject* found = FindInType(type, name);
      if (IsDataDescriptor(found)) return SlotOffset(type, found, name) != 0;
      return type->tp_dictoffset != 0 || PyType_HasFeature(type, Py_TPFLAGS_MANAGED_DICT) != 0;
    }
    case Trait::kIsCalledPlainly:
      return Py_TYPE(type)->tp_call == PyType_Type.tp_call;
    case Trait::kMakesPlainly:
      return MakesPlainly(type);
    case Trait::kIsPlainTuple:
      return IsPlainTuple(type);
    case Trait::kIsSequence:
      return PyType_HasFeature(type, Py_TPFLAGS_SEQUENCE) != 0;
    case Trait::kIsMapping:
      return PyType_HasFeature(type, Py_TPFLAGS_MAPPING) != 0;
  }
  return false;
}

bool IsReplaceableInClass(PyObject* type, PyObject* name) {
  PyTypeObject* meta = Py_TYPE(type);
  const PyObject* old = FindInType(AsType(type), name);
  return meta->tp_setattro == PyType_Type.tp_setattro && FindInType(meta, name) == nullptr &&
         old != nullptr && old->ob_type->tp_descr_get == nullptr &&
         !ToString(name).starts_with("__");
}

PyObject* InstanceTest(PyObject* type, PyObject* wanted) {
  // A function's wrapper reports `FunctionType` as its `__class__`. A test against `object` is left
  // unanswered, since capture would conclude from an answer that `__class__` is the real type.
  if (AsType(type) == wrapper_types[0] && wanted != type && AsType(wanted) != &PyBaseObject_Type)
    type = AsObject(&PyFunction_Type);
  if (!PyType_Check(type) || !PyType_Check(wanted)) return nullptr;
  if (type == wanted) return Py_True;
  // An instance can claim to be of another class.
  const bool is_honest =
      PyType_HasFeature(AsType(type), Py_TPFLAGS_IMMUTABLETYPE) != 0
          ? std::string_view(AsType(type)->tp_name).find("Proxy") == std::string_view::npos
          : HasTrait(type, Trait::kLooksUpPlainly);
  if (!is_honest || !Inherits(AsType(type), &PyBaseObject_Type, Name<"__class__">()))
    return nullptr;
  if (Inherits(Py_TYPE(wanted), &PyType_Type, Name<"__instancecheck__">())) {
    return PyType_IsSubtype(AsType(type), AsType(wanted)) != 0 ? Py_True : Py_False;
  }
  // An abstract base class decides by the class alone, and caches its answers.
  static PyObject* abstract = nullptr;
  if (abstract == nullptr) abstract = FindInModule("abc", "ABCMeta").release();
  if (AsObject(Py_TYPE(wanted)) != abstract) return nullptr;
  const int answer = PyObject_IsSubclass(type, wanted);
  if (answer >= 0) return answer != 0 ? Py_True : Py_False;
  DropError();
  return nullptr;
}

PyObject* FindAfter(PyObject* type, PyObject* after, PyObject* name) {
  if (!PyType_Check(type)) return nullptr;
  bool has_passed = false;
  for (PyObject* base : ItemsOfSequence(AsType(type)->tp_mro)) {
    if (!std::exchange(has_passed, has_passed || base == after)) continue;
    if (PyType_HasFeature(AsType(base), Py_TPFLAGS_HEAPTYPE) == 0) {
      return base == AsObject(&PyBaseObject_Type) ? FindInType(AsType(base), name) : nullptr;
    }
    if (PyObject* found = LookUp(AsType(base)->tp_dict, name)) return found;
  }
  return nullptr;
}

Py_ssize_t FieldIndex(PyObject* descriptor) {
  if (descriptor == nullptr || IsOrdinaryClass(Py_TYPE(descriptor)) ||
      !std::string_view(Py_TYPE(descriptor)->tp_name).ends_with("collections._tuplegetter")) {
    return -1;
  }
  return reinterpret_cast<Py_ssize_t>(cpython::FirstFieldOf(descriptor));
}

void RegisterWrapperType(const PyTypeObject* type) { wrapper_types.push_back(type); }

bool IsWrapper(PyObject* object) { return std::ranges::count(wrapper_types, Py_TYPE(object)) != 0; }

bool AsksForFastmath(PyObject* decorated) {
  PyObject* decoration = IsWrapper(decorated)
                             ? reinterpret_cast<WrapperHead*>(decorated)->decoration
                             : StateOfStub(decorated);
  return static_cast<DecorationHead*>(PyCapsule_GetPointer(decoration, nullptr))->fastmath;
}

// The first type of wrapper that is registered is the one for functions.
bool IsFunction(PyObject* object) {
  return object != nullptr && (PyFunction_Check(object) || Py_TYPE(object) == wrapper_types[0]);
}

}  // namespace stillframe
