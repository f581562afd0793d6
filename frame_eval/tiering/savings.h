// Estimates how much time compiled code would save on one instruction, from its real operands.
//
// Our interpreter makes this estimate at the steps of a watched function, and the `Watch` (watch.h)
// adds the savings up to decide when a region is worth compiling.
#pragma once

#include "frame_eval/interpreter/interpreter.h"
#include "frame_eval/tiering/watch.h"

namespace stillframe {

// Made just before a step, and asked just after.
class SavingEstimate {
 public:
  explicit SavingEstimate(const interpreter::Interpreter& interpreter);
  Saving Finish(const interpreter::Interpreter& interpreter);

 private:
  void LookAtOperands(std::span<PyObject* const> operands);
  Saving OfCall(PyObject* result, PyCodeObject* caller) const;

  Saving saving_;
  int64_t elements_ = 0;  // Of the largest array that it reads or makes.
  bool makes_array_ = false;
  PyRef callee_;
};

// Of the `for` loop at whose head the frame is. 0 if that is not known, or it is at no such place.
int64_t IterationsLeft(const interpreter::Interpreter& interpreter);

// What kind of work keeps an instruction from gaining, for reports.
const char* WhyNoSaving(const cpython::Instruction& instruction);

}  // namespace stillframe
