#include "frame_eval/dispatch/static_function.h"

#include <structmember.h>

#include <array>
#include <cstddef>

#include "frame_eval/cpython/layouts.h"
#include "frame_eval/guards/attributes.h"

namespace stillframe {
namespace {

struct Wrapper {
  WrapperHead head;
  PyObject* dict;
  // A second function, never called, that stores the name, documentation and the like once they are
  // assigned on the wrapper. That keeps them out of `__dict__`, as they are for a real function.
  PyObject* namesake;
  PyObject* weak_references;
  vectorcallfunc vectorcall;
};

// Functions have a wrapper type of their own, which CPython may call as a method without binding.
PyTypeObject* function_wrapper_type = nullptr;
PyTypeObject* callable_wrapper_type = nullptr;

Wrapper& AsWrapper(PyObject* object) { return *reinterpret_cast<Wrapper*>(object); }

PyObject* Vectorcall(PyObject* self, PyObject* const* arguments, size_t count, PyObject* keywords) {
  const Wrapper& wrapper = AsWrapper(self);
  return CallDecorated(AsDecoration(wrapper.head.decoration), self, wrapper.head.callable,
                       arguments, count, keywords);
}

// The wrapper binds to an instance only if the wrapped callable would.
PyObject* Bind(PyObject* self, PyObject* instance, PyObject* /*owner*/) {
  const bool binds = Py_TYPE(AsWrapper(self).head.callable)->tp_descr_get != nullptr;
  return binds && instance != nullptr && instance != Py_None ? PyMethod_New(self, instance)
                                                             : Py_NewRef(self);
}

bool WrapsFunction(PyObject* self) { return Py_IS_TYPE(self, function_wrapper_type); }

bool IsAmong(PyObject* name, std::initializer_list<const char*> names) {
  return std::ranges::any_of(
      names, [&](const char* one) { return PyUnicode_CompareWithASCIIString(name, one) == 0; });
}

// Whether it is one of the attributes that describe a function, and do not affect how it runs.
bool IsDescription(PyObject* name) {
  return IsAmong(name, {"__name__", "__qualname__", "__module__", "__doc__", "__annotations__",
                        "__annotate__", "__type_params__"}) &&
         cpython::FindInType(&PyFunction_Type, name) != nullptr;
}

PyObject* GetDescription(PyObject* self, PyObject* name) {
  const Wrapper& wrapper = AsWrapper(self);
  return PyObject_GetAttr(wrapper.namesake != nullptr ? wrapper.namesake : wrapper.head.callable,
                          name);
}

PyObject* GetAttribute(PyObject* self, PyObject* name) {
  const Wrapper& wrapper = AsWrapper(self);
  if (WrapsFunction(self) && IsDescription(name)) return GetDescription(self, name);
  // The wrapper shares the function's `__dict__`, where `__wrapped__` may name some other function.
  if (IsAmong(name, {"__wrapped__"}) && IsUndecoratedFunction(wrapper.head.callable))
    return Py_NewRef(wrapper.head.callable);
  PyObject* own = PyObject_GenericGetAttr(self, name);
  if (own != nullptr || PyErr_ExceptionMatches(PyExc_AttributeError) == 0) return own;
  PyErr_Clear();
  if (IsAmong(name, {"__wrapped__"})) return Py_NewRef(wrapper.head.callable);
  return PyObject_GetAttr(wrapper.head.callable, name);
}

// A wrapper has its own copy of the attributes that describe a function. It shares all the others.
int SetAttribute(PyObject* self, PyObject* name, PyObject* value) {
  Wrapper& wrapper = AsWrapper(self);
  PyObject* callable = wrapper.head.callable;
  if (!WrapsFunction(self)) {
    return ToString(name).starts_with("__") ? PyObject_GenericSetAttr(self, name, value)
                                            : PyObject_SetAttr(callable, name, value);
  }
  if (IsDescription(name)) {
    if (wrapper.namesake == nullptr)
      wrapper.namesake =
          PyFunction_New(AsObject(CodeOf(callable)), PyFunction_GET_GLOBALS(callable));
    return wrapper.namesake != nullptr ? PyObject_SetAttr(wrapper.namesake, name, value) : -1;
  }
  return IsAmong(name, {"__code__", "__defaults__", "__kwdefaults__", "__globals__", "__closure__",
                        "__builtins__"})
             ? PyObject_SetAttr(callable, name, value)
             : PyObject_GenericSetAttr(self, name, value);
}

// `isinstance` consults `__class__`, so `inspect` and all that builds on it take the wrapper for a
// function. A pickler such as cloudpickle would then send the bare code, and the decorator would be
// lost. So `reducer_override`, the method in which picklers make that choice, gets the real class.
PyObject* GetClass(PyObject* self, void* /*unused*/) {
  PyFrameObject* asker = PyEval_GetFrame();
  const PyRef code = PyRef::Steal(asker != nullptr ? AsObject(PyFrame_GetCode(asker)) : nullptr);
  const bool is_pickler =
      code && IsAmong(reinterpret_cast<PyCodeObject*>(code.get())->co_name, {"reducer_override"});
  return Py_NewRef(is_pickler ? Py_TYPE(self) : &PyFunction_Type);
}

// PyYAML and others choose a handler by `type(value).__mro__`. This metaclass gives the wrapper
// type the `__mro__` of functions, so that they treat a wrapper as a function.
PyTypeObject* FunctionLikeMetaclass() {
  static std::array<PyGetSetDef, 2> properties = {
      {{"__mro__", [](PyObject*, void*) { return Py_NewRef(PyFunction_Type.tp_mro); }}}};
  static PyTypeObject type = {.ob_base = {PyObject_HEAD_INIT(nullptr) 0},
                              .tp_name = "stillframe.FunctionLike",
                              .tp_flags = Py_TPFLAGS_DEFAULT,
                              .tp_getset = properties.data(),
                              .tp_base = &PyType_Type};
  return PyType_Ready(&type) == 0 ? &type : nullptr;
}

// Makes `__new__` a static method, and two others class methods. CPython does that by itself only
// for a plain function.
PyObject* SetName(PyObject* self, PyObject* arguments) {
  PyObject* owner = nullptr;
  PyObject* name = nullptr;
  if (PyArg_ParseTuple(arguments, "OU", &owner, &name) == 0) return nullptr;
  const bool is_static = IsAmong(name, {"__new__"});
  if (is_static || IsAmong(name, {"__init_subclass__", "__class_getitem__"})) {
    const PyRef method =
        PyRef::Steal(is_static ? PyStaticMethod_New(self) : PyClassMethod_New(self));
    if (!method || PyObject_SetAttr(owner, name, method.get()) < 0) return nullptr;
  }
  Py_RETURN_NONE;
}

PyObject* Repr(PyObject* self) {
  const Wrapper& wrapper = AsWrapper(self);
  if (WrapsFunction(self)) {
    const PyRef name = PyRef::Steal(GetAttribute(self, Name<"__qualname__">()));
    return name ? PyUnicode_FromFormat("<function %U at %p>", name.get(), self) : nullptr;
  }
  return PyUnicode_FromFormat("<%s of %R>",
                              DecorationOf(self)->options.whole_graph ? "to_static" : "try_ast",
                              wrapper.head.callable);
}

PyObject* Reduce(PyObject* self, PyObject* /*unused*/) {
  const PyRef reduce = FindInModule("stillframe._decorators", "reduce_wrapper");
  return PyObject_CallFunction(reduce.get(), "OO", self, DecorationOf(self)->arguments.get());
}

int Traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(AsWrapper(self).head.callable);

  Py_VISIT(AsWrapper(self).dict);
  Py_VISIT(AsWrapper(self).namesake);
  return 0;
}

// The callable is kept, since a finaliser may still call the wrapper. The collector can break a
// cycle by clearing the callable itself.
int Clear(PyObject* self) {
  Py_CLEAR(AsWrapper(self).dict);
  return 0;
}

void Deallocate(PyObject* self) {
  PyObject_GC_UnTrack(self);
  Wrapper& wrapper = AsWrapper(self);
  if (wrapper.weak_references != nullptr) PyObject_ClearWeakRefs(self);
  Clear(self);
  Py_DECREF(wrapper.head.callable);
  Py_DECREF(wrapper.head.decoration);
  Py_XDECREF(wrapper.namesake);

  PyTypeObject* type = Py_TYPE(self);
  type->tp_free(self);
  Py_DECREF(type);
}

template <typename Pointer>
PyType_Slot Slot(int id, Pointer pointer) {
  return {id, reinterpret_cast<void*>(pointer)};
}

PyTypeObject* CreateType(const char* name, unsigned flags, PyGetSetDef* properties) {
  static std::array<PyMemberDef, 4> members = {{
      {"__dictoffset__", T_PYSSIZET, offsetof(Wrapper, dict), READONLY},
      {"__weaklistoffset__", T_PYSSIZET, offsetof(Wrapper, weak_references), READONLY},
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(Wrapper, vectorcall), READONLY},
  }};
  static std::array<PyMethodDef, 3> methods = {
      {{"__reduce__", Reduce, METH_NOARGS}, {"__set_name__", SetName, METH_VARARGS}}};
  std::array slots = {Slot(Py_tp_call, PyVectorcall_Call),
                      Slot(Py_tp_descr_get, Bind),
                      Slot(Py_tp_getattro, GetAttribute),
                      Slot(Py_tp_setattro, SetAttribute),
                      Slot(Py_tp_repr, Repr),
                      Slot(Py_tp_traverse, Traverse),
                      Slot(Py_tp_clear, Clear),
                      Slot(Py_tp_dealloc, Deallocate),
                      Slot(Py_tp_members, members.data()),
                      Slot(Py_tp_getset, properties),
                      Slot(Py_tp_methods, methods.data()),
                      PyType_Slot{}};
  flags |= Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL |
           Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION;
  PyType_Spec spec = {name, sizeof(Wrapper), 0, flags, slots.data()};
  auto* type = reinterpret_cast<PyTypeObject*>(PyType_FromSpec(&spec));
  if (type != nullptr) RegisterWrapperType(type);
  return type;
}

}  // namespace

bool CreateWrapperTypes() {
  const PyGetSetDef dict = {"__dict__", PyObject_GenericGetDict, PyObject_GenericSetDict};
  // `__doc__` must be a property, since pydoc reads it with `object.__getattribute__`.
  const PyGetSetDef doc = {
      "__doc__", [](PyObject* self, void*) { return GetDescription(self, Name<"__doc__">()); }};
  static std::array<PyGetSetDef, 4> of_function = {dict, doc, {"__class__", GetClass}};
  static std::array<PyGetSetDef, 2> of_callable = {dict};
  function_wrapper_type =
      CreateType("stillframe.StaticFunction", Py_TPFLAGS_METHOD_DESCRIPTOR, of_function.data());
  PyTypeObject* metaclass = FunctionLikeMetaclass();
  if (function_wrapper_type == nullptr || metaclass == nullptr) return false;
  Py_SET_TYPE(function_wrapper_type, metaclass);
  callable_wrapper_type = CreateType("stillframe.StaticCallable", 0, of_callable.data());
  return callable_wrapper_type != nullptr;
}

PyObject* NewWrapper(PyObject* callable, PyObject* decoration) {
  PyObject* self = PyType_GenericAlloc(
      PyFunction_Check(callable) ? function_wrapper_type : callable_wrapper_type, 0);
  if (self == nullptr) return nullptr;
  Wrapper& wrapper = AsWrapper(self);
  wrapper.head.callable = Py_NewRef(callable);
  wrapper.head.decoration = Py_NewRef(decoration);
  wrapper.vectorcall = Vectorcall;
  return self;
}

const Decoration* DecorationOf(PyObject* object) {
  if (IsWrapper(object)) return &AsDecoration(AsWrapper(object).head.decoration);
  return IsDecoratedFunction(object) ? &AsDecoration(StateOfStub(object)) : nullptr;
}

}  // namespace stillframe
