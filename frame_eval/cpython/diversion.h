// Sends the calls of an existing function elsewhere. It keeps its identity, so the diversion holds
// for every name that it has, and no trace is left afterwards.
//
// From CPython 3.12 on, it is enough to replace the function's vectorcall. On 3.11 the interpreter
// ignores that field when one Python function calls another, so the function's code is replaced as
// well, by a stub with the same parameters that passes its arguments to the vectorcall. The stub
// shows neither in `__code__` nor on the stack.
#pragma once

#include "frame_eval/support/python.h"

namespace stillframe::cpython {

// These leave alone a function that someone else has diverted.
void Divert(PyObject* function, vectorcallfunc target);
void EndDiversion(PyObject* function);

// As `PyFunction_New`. The observer sees each function that is made so.
PyObject* NewFunction(PyObject* code, PyObject* globals);
void ObserveNewFunctions(void (*observer)(PyObject* function));

// Only once some function has been diverted. While this one still is, the frame hook must be
// installed, since it is the hook that gives the frame its real code.
PyObject* CallUndiverted(PyObject* function, PyObject* const* arguments, size_t count,
                         PyObject* keywords);

// Quicker than decoding it.
bool HasLoop(PyCodeObject* code);
bool HasInnerCode(PyCodeObject* code);

}  // namespace stillframe::cpython
