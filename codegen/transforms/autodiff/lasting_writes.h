// A span writes to copies of the older arrays, so that it can be run again. Its writes to arguments
// are then dropped, but those to any other older array are carried out once it has finished.
#pragma once

#include "codegen/transforms/autodiff/gradient.h"

namespace stillframe::ir {

class LastingWrites {
 public:
  // Comes before the span is differentiated, and may put nodes before it. `arguments` are the
  // arrays that the function was given, with the leaves among them. The arrays whose writes last
  // are appended to `kept`, where differentiation replaces them by their copies.
  LastingWrites(Builder& builder, GradientRequest& request, const Values& arguments, Values& kept);

  bool empty() const { return arrays_.empty(); }

  // Nothing may go back to before the span after this. What was `kept` of the arrays becomes a view
  // of the arrays themselves again.
  //
  // Only the elements that have changed are stored, since another thread may be using the others.
  // If the span `is_nested` in another, all are, since an element may keep its value and yet have
  // another derivative.
  void CarryOut(Values& kept, bool is_nested) const;

 private:
  struct Written {
    Value* array;
    Value* before;  // Its elements when the span began.
    size_t place;   // Of its copy, in `kept`.
  };
  struct KeptView {
    size_t place;
    Value* base;                     // From before the span.
    std::vector<const Node*> views;  // Those that the span has made of it, from the last.
  };

  Builder& builder_;
  const GradientRequest& request_;
  std::vector<Written> arrays_;
  std::vector<KeptView> views_;
};

}  // namespace stillframe::ir
