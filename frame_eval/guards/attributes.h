// Looks at an object's attributes without running any of the user's code. A class can change at any
// time, so each function makes sure anew that this is safe, and returns null or false if it is not.
#pragma once

#include "frame_eval/support/python.h"

namespace stillframe {

// One interned name, and what the class that was last seen makes of it.
class Attribute {
 public:
  explicit Attribute(PyObject* name = nullptr) : name_(name) {}
  PyObject* name() const { return name_; }

  // `object.name`, of an instance or a class, if that involves no property or hook.
  PyRef Load(PyObject* object);
  // The function of the class that `object.name` would bind. Borrowed.
  PyObject* Method(PyObject* object);

  // What the instance itself holds under the name. Borrowed.
  PyObject* Own(PyObject* object);
  // Whether `object.name = value` simply stores the value.
  bool IsStored(PyObject* object);
  // Where an instance with no dict keeps the value, if it has one and is free to replace it.
  PyObject** Place(PyObject* object);
  // Likewise, only to read it.
  PyObject** PlaceToRead(PyObject* object);

 private:
  enum class Kind : uint8_t {
    kHidden,     // Behind the user's code.
    kInstance,   // The instance's own, or else the class's.
    kSlot,       // At `offset_`.
    kItem,       // Of a named tuple, at `offset_`.
    kBuiltIn,    // A descriptor that runs nothing of the user's.
    kEnumField,  // `name` or `value`.
  };

  void Refresh(PyTypeObject* type) {
    if (type->tp_version_tag != version_ || version_ == 0) Classify(type);
  }
  void Classify(PyTypeObject* type);
  PyRef LoadSlowly(PyObject* object);
  PyObject** InlinePlace(PyObject* object, PyObject** values);

  PyObject* name_;
  unsigned version_ = 0;  // The rest holds while the class has this tag.
  Kind kind_ = Kind::kHidden;
  bool is_stored_ = false;
  PyObject* in_class_ = nullptr;
  Py_ssize_t offset_ = 0;
  int inline_index_ = -1;
  int inline_names_ = -1;
};

// What capture may need to know of a class.
enum class Trait : uint8_t {
  kLooksUpPlainly,   // It has no `__getattribute__`.
  kHasNoFallback,    // Nor `__getattr__`.
  kSetsPlainly,      // It has no `__setattr__`.
  kHasRoomFor,       // `object.__setattr__` would simply store the name.
  kIsCalledPlainly,  // Its metaclass has no `__call__`.
  kMakesPlainly,     // A new instance is nothing but its attributes, and dies unnoticed.
  kIsTupleAlone,     // A tuple's subclass that overrides none of what makes it a sequence.
  kIsSequence,       // For `match`.
  kIsMapping,
};

bool HasTrait(PyObject* type, Trait trait, PyObject* name = nullptr);

// A class that a `class` statement has made, unless its instances are tuples, lists or classes.
inline bool IsOrdinaryClass(PyTypeObject* type) {
  constexpr unsigned long kTested = Py_TPFLAGS_HEAPTYPE | Py_TPFLAGS_IMMUTABLETYPE |
                                    Py_TPFLAGS_TUPLE_SUBCLASS | Py_TPFLAGS_LIST_SUBCLASS |
                                    Py_TPFLAGS_TYPE_SUBCLASS;
  return (type->tp_flags & kTested) == Py_TPFLAGS_HEAPTYPE;
}

// Whether `type.name = data` would put one piece of data in the place of another, and nothing else.
bool IsReplaceableInClass(PyObject* type, PyObject* name);

// Whether instances of `type` are instances of `wanted`, as `True` or `False`. Borrowed.
PyObject* InstanceTest(PyObject* type, PyObject* wanted);

// What `super(after, instance_of_type)` finds, unbound. Borrowed.
PyObject* FindAfter(PyObject* type, PyObject* after, PyObject* name);

// The index of a named tuple's field, or -1 if this is not the descriptor of one.
Py_ssize_t FieldIndex(PyObject* descriptor);

// How the wrapper that `try_ast` returns begins.
struct WrapperHead {
  PyObject_HEAD PyObject* callable;
  PyObject* decoration;
};

// How the contents of a decoration's capsule begin.
struct DecorationHead {
  bool fastmath;
};

// Of a wrapper or a decorated function.
bool AsksForFastmath(PyObject* decorated);

// The types of wrappers say so here when they are made.
void RegisterWrapperType(const PyTypeObject* type);
bool IsWrapper(PyObject* object);
// A Python function, decorated or not.
bool IsFunction(PyObject* object);

}  // namespace stillframe
