#include "frame_eval/capture/paths/classes.h"

#include <algorithm>

#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/objects/operations/plain.h"

namespace stillframe::capture {
namespace {

// Whether the value has an address already, and is as useful once its class is checked again. The
// class that capture gives a built-in iterator is not always the true one, and a string can grow in
// place only while its class is known.
bool HasAddress(const AbstractValue* value) {
  if (value->form == Form::kObject)
    return !objects::IsPlainIterator(value->type) && value->type != &PyUnicode_Type;
  return value->Is(Py_None) ||
         (value->form == Form::kInput && HasUserClass(value) && !IsClass(value));
}

}  // namespace

bool ForgetDifferentClasses(Context& context, std::span<core::FrameState* const> frame_states,
                            size_t count) {
  const core::CapturePolicy policy = PolicyFor(context.request, *frame_states[0]);
  if (!policy.can_use_real_objects || policy.needs_virtual_objects) return false;
  std::vector<std::vector<const AbstractValue**>> roots;
  for (core::FrameState* frame_state : frame_states) {
    context.heap.AddMissingRoots(*frame_state);
    roots.push_back(frame_state->Roots());
    if (!frame_state->HasLayoutOf(*frame_states[0]) || roots.back().size() != roots[0].size())
      return false;
  }
  bool changes = false;
  AbstractValues values;
  for (size_t variable = 0; variable < roots[0].size(); ++variable) {
    values.clear();
    for (const auto& own : roots) {
      if (HasAddress(*own[variable])) values.push_back(*own[variable]);
    }
    const auto is_like_first = [&](const AbstractValue* value) {
      return TypeOf(value) == TypeOf(values[0]);
    };
    if (std::ranges::all_of(values, is_like_first) ||
        std::ranges::count(values, Form::kObject, &AbstractValue::form) == 0)
      continue;
    const FeedbackSlot* classes = context.objects.predictor.ClassesOf(values);
    for (const auto& own : std::span(roots).first(count)) {
      const AbstractValue*& value = *own[variable];
      if (!HasAddress(value) || value->is_unchecked()) continue;
      const bool is_fixed = value->form != Form::kObject;
      value = context.values.Make(
          {.form = Form::kObject,
           .ir_value = is_fixed ? context.inputs.AddressOf(value) : value->ir_value,
           .prediction = is_fixed ? value : value->prediction,
           .feedback = classes,
           .is_not_none = TypeOf(value) != Py_TYPE(Py_None),
           .created_at = value->created_at});
      changes = true;
    }
  }
  return changes;
}

}  // namespace stillframe::capture
