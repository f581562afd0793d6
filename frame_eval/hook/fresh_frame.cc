#include "frame_eval/hook/fresh_frame.h"

#include "absl/container/inlined_vector.h"
#include "frame_eval/cpython/diversion.h"
#include "frame_eval/cpython/layouts.h"
#include "frame_eval/hook/frame_hook.h"

namespace stillframe {
namespace {

class FreshFrameInterceptor final : public FrameInterceptor {
 public:
  FreshFrameInterceptor(PyCodeObject* code, absl::FunctionRef<PyObject*(cpython::Frame)> body,
                        bool is_of_generator = false)
      : code_(code), body_(body), is_of_generator_(is_of_generator) {}

 private:
  bool Wants(PyCodeObject* code) const override { return code == code_; }
  bool WantsGenerator() const override { return is_of_generator_; }

  PyObject* Run(cpython::Frame frame) override {
    Disarm();
    return body_(frame);
  }

  PyCodeObject* code_;
  absl::FunctionRef<PyObject*(cpython::Frame)> body_;
  bool is_of_generator_;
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

PyObject* NewSuspendedGenerator(PyObject* function, const cpython::Bytecode& bytecode, int next,
                                bool delegates, std::span<PyObject* const> slots) {
  int start = 0;
  while (bytecode[start].opcode != cpython::Opcode::kStartGenerator) ++start;
  return WithFreshFrame(function, [&](cpython::Frame frame) {
    std::vector<PyRef> stack;
    for (int slot = 0; slot < std::ssize(slots); ++slot) {
      if (slot < frame.locals().size()) {
        frame.SwapLocal(slot, PyRef::Borrow(slots[slot]));
      } else {
        stack.push_back(PyRef::Borrow(slots[slot]));
      }
    }
    return frame.Suspend(bytecode[start], bytecode[std::max(next, start + 1)], delegates, stack);
  });
}

PyObject* WithFrameOfGenerator(PyObject* generator, PyCodeObject* code,
                               absl::FunctionRef<PyObject*(cpython::Frame)> body) {
  const auto without_stack = [&](cpython::Frame frame) {
    frame.TakeStack();
    return body(frame);
  };
  // NOLINTNEXTLINE(misc-const-correctness): the hook changes it.
  FreshFrameInterceptor taker(code, without_stack, /*is_of_generator=*/true);
  return PyIter_Next(generator);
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
