#include "frame_eval/hook/fresh_frame.h"

#include "absl/container/inlined_vector.h"
#include "frame_eval/cpython/diversion.h"
#include "frame_eval/cpython/layouts.h"
#include "frame_eval/hook/frame_hook.h"

namespace stillframe {
namespace {

class FreshFrameInterceptor final : public FrameInterceptor {
 public:
  FreshFrameInterceptor(PyCodeObject* code, absl::FunctionRef<PyObject*(cpython::Frame)> body)
      : code_(code), body_(body) {}

 private:
  bool Wants(PyCodeObject* code) const override { return code == code_; }

  PyObject* Run(cpython::Frame frame) override {
    Disarm();
    return body_(frame);
  }

  PyCodeObject* code_;
  absl::FunctionRef<PyObject*(cpython::Frame)> body_;
};

}  // namespace

PyObject* WithFreshFrame(PyObject* function, absl::FunctionRef<PyObject*(cpython::Frame)> body) {
  PyCodeObject* code = CodeOf(function);
  PyRef keywords;
  if (code->co_kwonlyargcount > 0) {
    keywords = PyRef::Steal(PyTuple_New(code->co_kwonlyargcount));
    if (!keywords) return nullptr;
    for (int i = 0; i < code->co_kwonlyargcount; ++i) {
      PyTuple_SET_ITEM(keywords.get(), i,
                       Py_NewRef(cpython::SlotName(code, code->co_argcount + i)));
    }
  }
  const absl::InlinedVector<PyObject*, 8> placeholders(code->co_argcount + code->co_kwonlyargcount,
                                                       Py_None);
  FreshFrameInterceptor taker(code, body);  // NOLINT(misc-const-correctness): the hook changes it.
  return cpython::CallUndiverted(function, placeholders.data(), code->co_argcount, keywords.get());
}

PyRef NewPlaceholderCode(const PyCodeObject* model, int line) {
  const PyRef make = FindInModule("stillframe._jit.placeholders", "code_at");
  return RetryIfInterrupted([&] { return PyObject_CallFunction(make.get(), "Oi", model, line); });
}

PyObject* CallFromPlace(PyObject* code, PyObject* globals, absl::FunctionRef<PyObject*()> call) {
  const PyRef function = PyRef::Steal(PyFunction_New(code, globals));
  if (!function) return nullptr;
  return WithFreshFrame(function.get(), [&](cpython::Frame frame) {
    frame.Link();
    frame.MoveTo({.main_unit = static_cast<int>(Py_SIZE(code)) - 1});
    PyObject* result = call();
    frame.Unlink();
    return frame.Finish(result);
  });
}

}  // namespace stillframe
