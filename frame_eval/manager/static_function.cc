#include "frame_eval/manager/static_function.h"

#include <structmember.h>

#include <array>
#include <cstddef>

#include "frame_eval/hook/frame_hook.h"
#include "frame_eval/manager/run_frame.h"
#include "frame_eval/manager/stack_guard.h"

namespace stillframe {
namespace {

struct Wrapper {
  WrapperHead head;
  PyObject* functions;
  PyObject* dict;
  PyObject* weak_references;
  vectorcallfunc vectorcall;
  PyObject* arguments;  // Of the decorator, as Python has them.
  Options options;
  int calls_to_skip;
  Stats stats;
};

// The first wraps a function, which lets the interpreter call it as a method without binding it.
PyTypeObject* function_wrapper_type = nullptr;
PyTypeObject* callable_wrapper_type = nullptr;

// A retired function is looked at once in so many calls, since even its guards take time.
constexpr int kCallsBetweenLooks = 16;

Wrapper& AsWrapper(PyObject* object) { return *reinterpret_cast<Wrapper*>(object); }

class WrapperCall final : public FrameInterceptor {
 public:
  explicit WrapperCall(Wrapper& wrapper) : wrapper_(wrapper) {}

  // That of the innermost frame, so that a decorator's own wrapper does not count against a call.
  Outcome outcome() const { return outcome_; }

 private:
  Py_ssize_t DepthOf(PyCodeObject* code) const {
    for (Py_ssize_t depth = PyTuple_GET_SIZE(wrapper_.functions) - 1; depth >= 0; --depth) {
      if (PyFunction_GET_CODE(PyTuple_GET_ITEM(wrapper_.functions, depth)) == AsObject(code))
        return depth;
    }
    return -1;
  }

  bool Wants(PyCodeObject* code) const override { return DepthOf(code) >= 0; }

  PyObject* Run(cpython::Frame frame) override {
    // An outer function of the chain may call the next from the interpreter.
    const Py_ssize_t depth = DepthOf(frame.code());
    if (depth == PyTuple_GET_SIZE(wrapper_.functions) - 1) Disarm();
    Outcome outcome = Outcome::kPlain;
    PyObject* result = RunFrame(frame, wrapper_.options, wrapper_.stats, outcome);
    if (depth > deepest_ || (depth == deepest_ && outcome == Outcome::kHandedBack))
      outcome_ = outcome;
    deepest_ = std::max(deepest_, depth);
    if (wrapper_.head.callable != frame.function()) Arm();
    return result;
  }

  Wrapper& wrapper_;
  Outcome outcome_ = Outcome::kPlain;
  Py_ssize_t deepest_ = -1;
};

PyObject* Vectorcall(PyObject* self, PyObject* const* arguments, size_t count, PyObject* keywords) {
  if (StackBytesLeft() < kStackForCall)
    return CallOnNewStack([&] { return Vectorcall(self, arguments, count, keywords); });
  const cpython::CallAllowance allowance(PyThreadState_Get());
  Wrapper& wrapper = AsWrapper(self);
  ++wrapper.stats.calls;
  if (wrapper.calls_to_skip > 0 || PyTuple_GET_SIZE(wrapper.functions) == 0 ||
      (MustRunPlainly() && !wrapper.options.has_no_fallback)) {
    wrapper.calls_to_skip = std::max(wrapper.calls_to_skip - 1, 0);
    return PyObject_Vectorcall(wrapper.head.callable, arguments, count, keywords);
  }
  WrapperCall call(wrapper);
  PyObject* result = PyObject_Vectorcall(wrapper.head.callable, arguments, count, keywords);
  wrapper.stats.compiled_calls += call.outcome() == Outcome::kCompiled ? 1 : 0;
  if (call.outcome() == Outcome::kRetired) wrapper.calls_to_skip = kCallsBetweenLooks - 1;
  wrapper.stats.hand_backs += call.outcome() == Outcome::kHandedBack ? 1 : 0;
  return result;
}

// It binds if the wrapped callable would.
PyObject* Bind(PyObject* self, PyObject* instance, PyObject* /*owner*/) {
  const bool binds = Py_TYPE(AsWrapper(self).head.callable)->tp_descr_get != nullptr;
  return binds && instance != nullptr && instance != Py_None ? PyMethod_New(self, instance)
                                                             : Py_NewRef(self);
}

PyObject* GetAttribute(PyObject* self, PyObject* name) {
  PyObject* own = PyObject_GenericGetAttr(self, name);
  if (own != nullptr || PyErr_ExceptionMatches(PyExc_AttributeError) == 0) return own;
  PyErr_Clear();
  return PyObject_GetAttr(AsWrapper(self).head.callable, name);
}

// A wrapper has its own copy of a function's name and documentation, and of nothing else that
// decides how the callable runs.
int SetAttribute(PyObject* self, PyObject* name, PyObject* value) {
  PyObject* callable = AsWrapper(self).head.callable;
  const std::string text = ToString(name);
  const bool is_forwarded =
      IsUndecoratedFunction(callable)
          ? text == "__code__" || text == "__defaults__" || text == "__kwdefaults__"
          : !text.starts_with("__");
  return is_forwarded ? PyObject_SetAttr(callable, name, value)
                      : PyObject_GenericSetAttr(self, name, value);
}

// A class does this by itself for a plain function.
PyObject* SetName(PyObject* self, PyObject* arguments) {
  PyObject* owner = nullptr;
  PyObject* name = nullptr;
  if (PyArg_ParseTuple(arguments, "OU", &owner, &name) == 0) return nullptr;
  const std::string text = ToString(name);
  if (text == "__init_subclass__" || text == "__class_getitem__") {
    const PyRef method = PyRef::Steal(PyClassMethod_New(self));
    if (!method || PyObject_SetAttr(owner, name, method.get()) < 0) return nullptr;
  }
  Py_RETURN_NONE;
}

PyObject* Repr(PyObject* self) {
  const Wrapper& wrapper = AsWrapper(self);
  return PyUnicode_FromFormat("<%s of %R>", wrapper.options.whole_graph ? "to_static" : "try_ast",
                              wrapper.head.callable);
}

PyObject* Reduce(PyObject* self, PyObject* /*unused*/) {
  const PyRef reduce = FindInModule("stillframe._decorators", "reduce_wrapper");
  return PyObject_CallFunction(reduce.get(), "OO", self, AsWrapper(self).arguments);
}

int Traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(AsWrapper(self).head.callable);
  Py_VISIT(AsWrapper(self).functions);
  Py_VISIT(AsWrapper(self).dict);
  return 0;
}

// The callable stays, since a finaliser may still call it; it can be cleared itself.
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
  Py_DECREF(wrapper.functions);
  Py_DECREF(wrapper.arguments);
  PyTypeObject* type = Py_TYPE(self);
  type->tp_free(self);
  Py_DECREF(type);
}

template <typename Pointer>
PyType_Slot Slot(int id, Pointer pointer) {
  return {id, reinterpret_cast<void*>(pointer)};
}

PyTypeObject* CreateType(const char* name, unsigned flags) {
  static std::array<PyMemberDef, 4> members = {{
      {"__dictoffset__", T_PYSSIZET, offsetof(Wrapper, dict), READONLY},
      {"__weaklistoffset__", T_PYSSIZET, offsetof(Wrapper, weak_references), READONLY},
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(Wrapper, vectorcall), READONLY},
  }};
  static std::array<PyGetSetDef, 2> properties = {
      {{"__dict__", PyObject_GenericGetDict, PyObject_GenericSetDict}}};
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
                      Slot(Py_tp_getset, properties.data()),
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
  function_wrapper_type = CreateType("stillframe.StaticFunction", Py_TPFLAGS_METHOD_DESCRIPTOR);
  if (function_wrapper_type == nullptr) return false;
  callable_wrapper_type = CreateType("stillframe.StaticCallable", 0);
  return callable_wrapper_type != nullptr;
}

PyObject* NewWrapper(PyObject* callable, PyObject* functions, const Options& options,
                     PyObject* arguments) {
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(functions); ++i) {
    if (!IsUndecoratedFunction(PyTuple_GET_ITEM(functions, i)))
      return PyErr_Format(PyExc_TypeError, "expected Python functions");
  }
  PyObject* self = PyType_GenericAlloc(
      IsUndecoratedFunction(callable) ? function_wrapper_type : callable_wrapper_type, 0);
  if (self == nullptr) return nullptr;
  Wrapper& wrapper = AsWrapper(self);
  wrapper.head.callable = Py_NewRef(callable);
  wrapper.functions = Py_NewRef(functions);
  wrapper.vectorcall = Vectorcall;
  wrapper.options = options;
  wrapper.arguments = Py_NewRef(arguments);
  return self;
}

PyObject* ArgumentsOf(PyObject* wrapper) { return AsWrapper(wrapper).arguments; }

const Stats& StatsOf(PyObject* wrapper) { return AsWrapper(wrapper).stats; }

}  // namespace stillframe
