// Checks that a running region's inputs are still what they were, after other code has run.
//
// That is needed at a poll, and after a generic form. Unknown code must also find objects as short-
// lived as they are in CPython. So before a generic form the run releases the inputs that the
// program has no more use for, and while it runs, it holds no reference to those that the code may
// remove from their variables. An input that has been released is null.
#pragma once

#include <vector>

#include "frame_eval/cpython/layouts.h"
#include "frame_eval/guards/inputs.h"

namespace stillframe {

// Whether all the inputs that have not been released are still valid.
bool AreInputsCurrent(const InputPlan& plan, const LoadedInputs& loaded);

// Returns the input itself, unless it is a fixed part of another, which has then been replaced.
int CauseOfChange(const InputPlan& plan, int input);

// What one generic form does with the inputs.
class Revalidation {
 public:
  // `in_use` says which inputs the frames still refer to after the instruction. For the last
  // argument, see `Input::last_read`.
  Revalidation(const InputPlan& plan, const std::vector<bool>& in_use, int last_irrelevant_read);

  // How many words the caller has to keep from `Release` until `Check`.
  size_t memory_size() const { return classes_.size() + lent_.size(); }

  // Whether only the run keeps alive an array that has weak references. Compiled code may still
  // have views of an array, so the run cannot release one.
  bool KeepsDeadArray(const LoadedInputs& loaded) const {
    return !dead_arrays_.empty() && FindDeadArray(loaded);
  }
  void Release(LoadedInputs& loaded, uintptr_t* memory) const;
  // Takes the references again. Returns the first input that has changed, or else -1. After a
  // change, only the inputs that are in use can be relied on.
  int Check(LoadedInputs& loaded, const uintptr_t* memory) const;

 private:
  struct Checked {
    const Input* input;
    int index;
    int parent;  // It is -1 if the input is only tested against its guard, and not read again.
    bool may_fail_guard;
    bool is_lent = false;
    int address = -1;  // The input that is the same object, for the sake of its address.
  };

  // The usual sort of input, which is checked apart.
  struct Global {
    int index;
    int function;
    PyObject* name;
    mutable std::array<cpython::NameCache, 2> caches = {};  // For the globals and the built-ins.
  };

  bool FindDeadArray(const LoadedInputs& loaded) const;

  const InputPlan& plan_;
  std::vector<Global> globals_;
  std::vector<int> dead_;
  std::vector<int> dead_arrays_;
  std::vector<Checked> checked_;
  std::vector<Checked> lent_;
  // The inputs that follow from classes alone need no check while those keep their version tags.
  std::vector<int> classes_;
  std::vector<Checked> of_classes_;
};

}  // namespace stillframe
