#include "frame_eval/exits/hand_back.h"

#include <vector>

#include "frame_eval/hook/frame_hook.h"

namespace stillframe {
namespace {

// Only the interpreter can make a frame, so the function is called and its frame taken over.
class FreshFrame : public FrameInterceptor {
 public:
  static PyObject* With(PyObject* function, absl::FunctionRef<PyObject*(cpython::Frame)> body) {
    auto* code = reinterpret_cast<PyCodeObject*>(PyFunction_GET_CODE(function));
    const int count = code->co_argcount + code->co_kwonlyargcount;
    const PyRef keywords = PyRef::Steal(PyTuple_New(code->co_kwonlyargcount));
    if (!keywords) return nullptr;
    for (int i = 0; i < code->co_kwonlyargcount; ++i) {
      PyTuple_SET_ITEM(keywords.get(), i,
                       Py_NewRef(cpython::SlotName(code, code->co_argcount + i)));
    }
    const std::vector<PyObject*> placeholders(count, Py_None);
    FreshFrame interceptor(code, body);
    return PyObject_Vectorcall(function, placeholders.data(), code->co_argcount,
                               code->co_kwonlyargcount > 0 ? keywords.get() : nullptr);
  }

 private:
  FreshFrame(PyCodeObject* code, absl::FunctionRef<PyObject*(cpython::Frame)> body)
      : code_(code), body_(body) {}

  bool Wants(PyCodeObject* code) const override { return code == code_; }

  PyObject* Run(cpython::Frame frame) override {
    Disarm();
    return body_(frame);
  }

  PyCodeObject* code_;
  absl::FunctionRef<PyObject*(cpython::Frame)> body_;
};

}  // namespace

PyObject* HandBack(cpython::Frame real, std::span<LiveFrame> frames, PyRef exception,
                   BytecodeFinder find_bytecode) {
  const cpython::Bytecode& bytecode = find_bytecode(real.code());
  int position = frames.front().position;
  real.Overwrite(frames.front().slots);
  if (frames.size() > 1) {
    real.Link(bytecode[position]);
    PyRef result =
        PyRef::Steal(FreshFrame::With(frames[1].function.get(), [&](cpython::Frame callee) {
          return HandBack(callee, frames.subspan(1), std::move(exception), find_bytecode);
        }));
    real.Unlink();
    if (!result) return real.ThrowAt(bytecode[position], TakeException());
    real.Push(std::move(result));
    ++position;
  } else if (exception) {
    return real.ThrowAt(bytecode[position], std::move(exception));
  }
  return real.ResumeAt(bytecode[position]);
}

}  // namespace stillframe
