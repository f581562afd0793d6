// Sends the calls of an existing function elsewhere. It keeps its identity, so the diversion holds
// for every name that it has, and no trace is left afterwards.
#pragma once

#include "frame_eval/support/python.h"

namespace stillframe::cpython {

// These leave alone a function that someone else has diverted.
void Divert(PyObject* function, vectorcallfunc target);
void EndDiversion(PyObject* function);

// As `PyFunction_New`. The observer sees each function that is made so.
PyObject* NewFunction(PyObject* code, PyObject* globals);
void ObserveNewFunctions(void (*observer)(PyObject* function));

// Only once some function has been diverted.
PyObject* CallUndiverted(PyObject* function, PyObject* const* arguments, size_t count,
                         PyObject* keywords);

// Quicker than decoding it.
bool HasLoop(PyCodeObject* code);
bool HasInnerCode(PyCodeObject* code);

}  // namespace stillframe::cpython
