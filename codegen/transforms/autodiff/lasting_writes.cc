#include "codegen/transforms/autodiff/lasting_writes.h"

#include <algorithm>
#include <ranges>

#include "codegen/ir/editing.h"
#include "codegen/ir/element_loops.h"
#include "codegen/transforms/autodiff/activity.h"
#include "codegen/transforms/autodiff/writer.h"

namespace stillframe::ir {
namespace {

// An argument may be a view of an array that the function also reaches in another way. Then either
// all the writes must go through the argument, or none.
bool HasLastingWrites(const Activity& activity, const Values& arguments, const Value* root) {
  const std::vector<const Node*>& writes = activity.FamilyOf(root).writes;
  const auto is_part = [&](Value* array) { return activity.RootOf(array) == root; };
  if (std::ranges::none_of(arguments, is_part)) return !writes.empty();
  const auto is_argument = [&](Value* array) { return std::ranges::count(arguments, array) != 0; };
  const auto lasts = [&](const Node* write) {
    Value* array = write->operands[0];
    if (!is_part(array)) return false;
    while (array != root && !is_argument(array)) array = array->node->operands[0];
    return !is_argument(array);
  };
  if (std::ranges::none_of(writes, lasts)) return false;
  if (std::ranges::all_of(writes, lasts)) return true;
  throw NoDerivative{writes[0]->location, Reason::kGradientWritesAlias};
}

// Two NaNs count as the same, and zeros of opposite signs do not.
Value* Differ(Builder& builder, Value* first, Value* second) {
  const auto differ_in = [&](Op op) {
    return Differ(builder, builder.Apply(op, {first}), builder.Apply(op, {second}));
  };
  if (IsComplex(first->dtype())) {
    Value* in_real_part = differ_in(Op::kReal);
    return builder.Or(in_real_part, differ_in(Op::kImaginary));
  }
  Value* unequal = builder.Apply(Op::kNotEqual, {first, second});
  if (!IsFloat(first->dtype())) return unequal;
  Value* is_nan = builder.Apply(Op::kIsNan, {first});
  Value* are_nans = builder.And(is_nan, builder.Apply(Op::kIsNan, {second}));
  return builder.Or(differ_in(Op::kSignbit), builder.And(unequal, builder.Not(are_nans)));
}

void StoreChanges(Builder& builder, Value* array, Value* before, Value* after) {
  Nest(builder, array->type.shape, OrderLike(array->type), {},
       [&](const Values& position, const Values&) {
         Value* element = GetElement(builder, after, position);
         When(builder, Differ(builder, GetElement(builder, before, position), element),
              [&] { SetElement(builder, array, position, element); });
         return Values{};
       });
}

void StoreAll(Writer& writer, Value* array, Value* after) {
  Value* target = WithoutBroadcast(writer, array);
  ViewMap same_elements = ViewMap::Identity(writer.builder, after);
  for (int axis = 0; axis < target->type.rank(); ++axis)
    same_elements.axes[axis].extent = target->type.shape[axis];
  writer.Assign(target, View(writer.builder, after, same_elements));
  writer.Fence();
}

}  // namespace

LastingWrites::LastingWrites(Builder& builder, GradientRequest& request, const Values& arguments,
                             Values& kept)
    : builder_(builder), request_(request) {
  const Activity activity(request.span, request.leaves, request.result);
  Values roots;
  for (const Activity::Family* family : activity.families()) {
    std::ranges::copy_if(family->roots, std::back_inserter(roots), [&](const Value* root) {
      return activity.IsOutside(root) && HasLastingWrites(activity, arguments, root);
    });
  }
  if (roots.empty()) return;
  for (size_t place = 0; place < kept.size(); ++place) {
    if (std::ranges::count(roots, activity.RootOf(kept[place])) == 0) continue;
    KeptView& view = views_.emplace_back(KeptView{place, kept[place], {}});
    for (; !activity.IsOutside(view.base); view.base = view.base->node->operands[0])
      view.views.push_back(view.base->node);
  }
  const Node& first = *request.span.nodes()[0];
  InsertBefore(builder, first, [&] {
    Writer writer(builder, request);
    for (Value* root : roots) {
      arrays_.push_back({root, writer.Copy(root, root->type), kept.size()});
      kept.push_back(root);
    }
  });
  request.span.begin = first.index;
}

void LastingWrites::CarryOut(Values& kept, bool is_nested) const {
  Writer writer(builder_, request_);
  for (const auto& [array, before, place] : arrays_) {
    if (is_nested) {
      StoreAll(writer, array, kept[place]);
    } else {
      StoreChanges(builder_, array, before, kept[place]);
    }
  }
  for (const auto& [place, base, views] : views_) {
    kept[place] = base;
    for (const Node* view : std::views::reverse(views)) {
      Values operands = view->operands;
      operands[0] = kept[place];
      kept[place] = builder_.Pure(view->op, operands, view->result()->type, view->attributes);
    }
  }
}

}  // namespace stillframe::ir
