// Looks up keys in dicts and sets without running the user's code.
//
// Even a look-up of a plain key can call a user-defined `__eq__`, if the container holds a key with
// the same hash. That must not happen under compiled code, since the frames are out of date and
// assignments may be pending.
#pragma once

#include "frame_eval/cpython/layouts.h"
#include "frame_eval/hook/frame_hook.h"

namespace stillframe {

// While an instance exists, any call of a Python function raises before the function runs.
class RefusedCalls final : public FrameInterceptor {
 public:
  RefusedCalls() : had_collector_(PyGC_Disable() != 0) {}
  ~RefusedCalls() override {
    if (had_collector_) PyGC_Enable();
  }

 private:
  // The members of an enumeration are plain keys, although they are hashed in Python.
  bool Wants(PyCodeObject* code) const override { return code->co_name != Name<"__hash__">(); }

  PyObject* Run(cpython::Frame frame) override {
    PyErr_SetNone(PyExc_RuntimeError);
    return frame.Finish(nullptr);
  }

  bool had_collector_;
};

// As `PyDict_GetItemWithError`, but it fails where that would run the user's code.
inline PyObject* LookUpPlainly(PyObject* dict, PyObject* key) {
  if (cpython::HasOnlyStringKeys(dict)) return PyDict_GetItemWithError(dict, key);
  const RefusedCalls refused;
  return PyDict_GetItemWithError(dict, key);
}

}  // namespace stillframe
