// Redirects the calls of an existing Python function to C code of ours.
//
// The function keeps its identity, so the diversion holds under every name that it has, and leaves
// no trace once it has ended.
//
// Diverting replaces the function's vectorcall. CPython ignores that field when one Python function
// calls another on 3.11, and for a specialised call of `__init__` or a property on later versions.
// So the function's code can be replaced as well, by a stub (call_stub.h), which shows neither in
// `__code__` nor on the stack.
#pragma once

#include "frame_eval/support/python.h"

namespace stillframe::cpython {

// These are for accelerated functions. They leave alone a function that someone else has diverted,
// and use a stub only where it helps.
void Divert(PyObject* function, vectorcallfunc target);
void EndDiversion(PyObject* function);

// This is for decorated functions. It diverts every call, for good, with a stub that keeps `state`.
// It sets an error if it fails.
bool DivertWithState(PyObject* function, vectorcallfunc target, PyObject* state);

// Returns an undiverted copy of the function, without its `__dict__`, or null with an error set.
PyObject* CopyFunction(PyObject* function);

// Does what `PyFunction_New` does, and shows the function to the observer, which may divert it.
PyObject* NewFunction(PyObject* code, PyObject* globals);
void ObserveNewFunctions(void (*observer)(PyObject* function));

// Calls the function through CPython's own vectorcall. If the function is diverted, the frame hook
// must be installed, since it is the hook that replaces the stub in the frame by the real code.
PyObject* CallUndiverted(PyObject* function, PyObject* const* arguments, size_t count,
                         PyObject* keywords);

// These scan the code object directly, which is quicker than decoding it.
// The first returns the first and the last code unit that lie under a backward jump, or -1 for
// both.
std::pair<int, int> SpanOfLoops(PyCodeObject* code);
bool HasInnerCode(PyCodeObject* code);

}  // namespace stillframe::cpython
