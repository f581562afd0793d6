// While the interpreter shuts down, versions before 3.14 end a daemon thread that asks for the GIL
// by unwinding it, through destructors of ours that need the GIL. That can begin in any call of
// Python. So the linker puts this in front of the routine that unwinds our frames, and such a
// thread sleeps for good at the first of them, as it does in later versions.
#include <unistd.h>
#include <unwind.h>

#include "frame_eval/support/python.h"

// NOLINTBEGIN(readability-identifier-naming,clang-diagnostic-reserved-identifier): the linker's
// names.
extern "C" {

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
