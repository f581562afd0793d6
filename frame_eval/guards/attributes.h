// Inspects objects, their attributes and their classes without running any of the user's code.
//
// Guards and operations on objects both rely on that. A class can change at any time, so each
// function checks on every call that the look-up is safe, and returns null or false if it is not.
#pragma once

#include "frame_eval/support/python.h"

namespace stillframe {

// An interned attribute name, with a cache of how the most recently seen class resolves it.
class Attribute {
 public:
  explicit Attribute(PyObject* name = nullptr) : name_(name) {}
  PyObject* name() const { return name_; }

  // Returns `object.name` for an instance or a class, unless that involves a property or a hook.
  PyRef Load(PyObject* object);
  // Returns the function of the class that `object.name` would bind, borrowed.
  PyObject* Method(PyObject* object);

  // Returns what the instance itself holds under the name, borrowed.
  PyObject* Own(PyObject* object);
  // Whether `object.name = value` simply stores the value.
  bool IsStored(PyObject* object);
  // Whether a value that the instance itself holds under the name is what a look-up gives.
  bool IsInInstance(PyObject* object) {
    Refresh(Py_TYPE(object));
    return kind_ == Kind::kInstance;
  }
  // The address of the value in a slot or among the instance's inline values. It is null if the
  // value is unset or in a dict, or if assigning it would do more than store it.
  PyObject** Place(PyObject* object);
  // The same for a value that will only be read, which may also be a field of a named tuple.
  PyObject** PlaceToRead(PyObject* object);

 private:
  enum class Kind : uint8_t {
    kHidden,     // The look-up would run the user's code.
    kInstance,   // The value is the instance's own, or else the class's.
    kSlot,       // The value is one of `__slots__`, at the byte offset `offset_`.
    kItem,       // The value is a field of a named tuple, at the index `offset_`.
    kBuiltIn,    // The class has a descriptor that runs none of the user's code.
    kEnumField,  // The attribute is the `name` or `value` of an enum's member.
  };

  void Refresh(PyTypeObject* type) {
    if (type->tp_version_tag != version_ || version_ == 0) Classify(type);
  }
  void Classify(PyTypeObject* type);
  PyRef LoadSlowly(PyObject* object);
  PyObject** InlinePlace(PyObject* object, PyObject** values);

  PyObject* name_;
  unsigned version_ = 0;  // The members below are valid while the class has this version tag.
  Kind kind_ = Kind::kHidden;
  bool is_stored_ = false;
  PyObject* in_class_ = nullptr;
  Py_ssize_t offset_ = 0;
  int inline_index_ = -1;  // The position among an instance's inline values, or -1.
  int inline_names_ = -1;  // How many inline names the class had when that was looked up.
};

// Properties of a class that capture relies on, and that a guard then checks.
enum class Trait : uint8_t {
  kLooksUpPlainly,   // It does not override `__getattribute__`.
  kHasNoFallback,    // It has no `__getattr__` either.
  kSetsPlainly,      // It does not override `__setattr__`.
  kHasRoomFor,       // `object.__setattr__` would simply store a value under the given name.
  kIsCalledPlainly,  // Its metaclass does not override `__call__`.
  kMakesPlainly,     // A new instance has no state but its attributes, and no finaliser.
  kIsPlainTuple,     // It is a subclass of `tuple` that overrides none of the sequence methods.
  kIsSequence,       // A `match` statement treats its instances as sequences.
  kIsMapping,        // A `match` statement treats its instances as mappings.
};

bool HasTrait(PyObject* type, Trait trait, PyObject* name = nullptr);

// Whether a `class` statement has made the class, and it does not derive from `tuple`, `list` or
// `type`.
inline bool IsOrdinaryClass(PyTypeObject* type) {
  constexpr unsigned long kTested = Py_TPFLAGS_HEAPTYPE | Py_TPFLAGS_IMMUTABLETYPE |
                                    Py_TPFLAGS_TUPLE_SUBCLASS | Py_TPFLAGS_LIST_SUBCLASS |
                                    Py_TPFLAGS_TYPE_SUBCLASS;
  return (type->tp_flags & kTested) == Py_TPFLAGS_HEAPTYPE;
}

// Whether `type.name = data` would only replace one piece of plain data with another.
bool IsReplaceableInClass(PyObject* type, PyObject* name);

// Whether instances of `type` are instances of `wanted`. Returns a borrowed `True` or `False`, or
// null if the classes alone do not decide that.
PyObject* InstanceTest(PyObject* type, PyObject* wanted);

// Returns what `super(after, instance_of_type).name` finds, unbound and borrowed.
PyObject* FindAfter(PyObject* type, PyObject* after, PyObject* name);

// The index of a named tuple's field, or -1 if this is not the descriptor of one.
Py_ssize_t FieldIndex(PyObject* descriptor);

// The first fields of the wrapper that `try_ast` returns; see dispatch/static_function.cc.
struct WrapperHead {
  PyObject_HEAD PyObject* callable;
  PyObject* decoration;
};

// The first fields of the struct in a decoration's capsule.
struct DecorationHead {
  bool fastmath;
};

// Whether a wrapper or a decorated function has the `fastmath` option.
bool AsksForFastmath(PyObject* decorated);

// Each type of wrapper is registered when it is made. The one for functions must be the first.
void RegisterWrapperType(const PyTypeObject* type);
bool IsWrapper(PyObject* object);
// Whether the object is a Python function, or the wrapper of one.
bool IsFunction(PyObject* object);

}  // namespace stillframe
