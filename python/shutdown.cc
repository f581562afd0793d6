// Keeps our destructors from running while the process shuts down.
//
// A thread may still be inside LLVM then, and nothing waits for it. So the linker wraps
// `__cxa_atexit`, and the static objects of this library, with LLVM's, are never destroyed.
//
// During shutdown, CPython before 3.14 ends a daemon thread that asks for the GIL by unwinding its
// stack. That can begin in any call of Python, and would run destructors of ours that need the GIL.
// So the linker wraps the C++ personality routine, and such a thread sleeps for good when the
// unwinder reaches the first of our frames. Later versions put the thread to sleep themselves.
#include <unistd.h>
#include <unwind.h>

#include "frame_eval/support/python.h"

// NOLINTBEGIN(readability-identifier-naming,clang-diagnostic-reserved-identifier): the linker's
// names.
extern "C" {

[[gnu::used]] int __wrap___cxa_atexit(void (* /*destroy*/)(void*), void* /*object*/,
                                      void* /*library*/) {
  return 0;
}

_Unwind_Reason_Code __real___gxx_personality_v0(int, _Unwind_Action, _Unwind_Exception_Class,
                                                _Unwind_Exception*, _Unwind_Context*);

[[gnu::used]] _Unwind_Reason_Code __wrap___gxx_personality_v0(int version, _Unwind_Action actions,
                                                              _Unwind_Exception_Class kind,
                                                              _Unwind_Exception* exception,
                                                              _Unwind_Context* context) {
  while ((actions & _UA_FORCE_UNWIND) != 0 && Py_IsInitialized() == 0) pause();
  return __real___gxx_personality_v0(version, actions, kind, exception, context);
}
}
// NOLINTEND(readability-identifier-naming,clang-diagnostic-reserved-identifier)
