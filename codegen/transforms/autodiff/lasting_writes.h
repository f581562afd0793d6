// Carries out the writes that a differentiated function makes to arrays other than its arguments.
//
// A span writes to copies of the arrays from before it, so that it can be run again (see
// private_copies.h). Its writes to arguments are dropped. Writes to any other array, such as a
// global, must last, so they are copied back once the derivative is complete.
#pragma once

#include "codegen/transforms/autodiff/gradient.h"

namespace stillframe::ir {

class LastingWrites {
 public:
  // Must be constructed before the span is differentiated, and may insert nodes before the span.
  // `arguments` are the arrays that the function was given, including the leaves. The arrays whose
  // writes last are appended to `kept`, where differentiation replaces them by their copies.
  LastingWrites(Builder& builder, GradientRequest& request, const Values& arguments, Values& kept);

  bool empty() const { return arrays_.empty(); }

  // Copies the writes back. After this, no exit may go back to before the span. The entries of
  // `kept` that were views of the copies become views of the original arrays again.
  //
  // Only the elements that have changed are stored, since another thread may be using the others.
  // If the span `is_nested` in another, all are stored, since an element may keep its value and yet
  // have a different derivative.
  void CarryOut(Values& kept, bool is_nested) const;

 private:
  struct Written {
    Value* array;
    Value* before;  // Its elements when the span began.
    size_t place;   // The index of its copy in `kept`.
  };
  struct KeptView {
    size_t place;                    // Its index in `kept`.
    Value* base;                     // The array from before the span that it is a view of.
    std::vector<const Node*> views;  // The views that lead from `base` to it, last first.
  };

  Builder& builder_;
  const GradientRequest& request_;
  std::vector<Written> arrays_;
  std::vector<KeptView> views_;
};

}  // namespace stillframe::ir
