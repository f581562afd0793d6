// Sends the calls of an existing function elsewhere. It keeps its identity, so the diversion holds
// for every name that it has, and no trace is left afterwards.
//
// The function's vectorcall is replaced. The interpreter ignores that field when one Python
// function calls another on 3.11, and for a warm `__init__` or property on later versions. So the
// function's code can be replaced as well, by a stub (call_stub.h), which shows neither in
// `__code__` nor on the stack.
#pragma once

#include "frame_eval/support/python.h"

namespace stillframe::cpython {

// These leave alone a function that someone else has diverted. They use a stub only where it helps.
void Divert(PyObject* function, vectorcallfunc target);
void EndDiversion(PyObject* function);

// Diverts every call, for good, with a stub that keeps `state`. It sets an error if it fails.
bool DivertWithState(PyObject* function, vectorcallfunc target, PyObject* state);

// An undiverted function with the same parts, but for its `__dict__`. It sets an error if it fails.
PyObject* CopyFunction(PyObject* function);

// As `PyFunction_New`. The observer sees each function that is made so.
PyObject* NewFunction(PyObject* code, PyObject* globals);
void ObserveNewFunctions(void (*observer)(PyObject* function));

// While the function is diverted, the frame hook must be installed, since it is the hook that gives
// the frame its real code.
PyObject* CallUndiverted(PyObject* function, PyObject* const* arguments, size_t count,
                         PyObject* keywords);

// Quicker than decoding it.
bool HasLoop(PyCodeObject* code);
bool HasInnerCode(PyCodeObject* code);

}  // namespace stillframe::cpython
