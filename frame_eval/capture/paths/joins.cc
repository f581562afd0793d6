#include "frame_eval/capture/paths/joins.h"

#include <algorithm>
#include <map>

#include "absl/container/flat_hash_set.h"
#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/capture/paths/unions.h"
#include "frame_eval/cpython/layouts.h"

namespace stillframe::capture {
namespace {

using ir::Value;
using ir::Values;

// Inside a gradient or a package, `is` between tuples or views is refused, so identity is ignored.
bool TracksIdentity(const Context& context, const core::FrameState& frame_state) {
  return PolicyFor(context.request, frame_state).is_observable;
}

bool IsPlaceholder(const AbstractValue* prediction) {
  return prediction == nullptr || prediction->Is(Py_None);
}

// Merges the abstract values that the paths hold in the same variable into one.
class Merger {
 public:
  Merger(Context& context, ir::Builder::Join join) : context_(context), join_(std::move(join)) {}

  const AbstractValue* Merge(const AbstractValues& operands) {
    const AbstractValue* first = operands.front();
    const bool is_one_value = std::ranges::count(operands, first) == std::ssize(operands);
    if (is_one_value && IsVisible(first)) return first;
    const AbstractValue*& merged = merged_abstract_values_[operands];
    if (merged != nullptr) return merged;
    AbstractValue result = *first;
    if (first->ir_value != nullptr)
      result.ir_value = MergeValues(Collect<Values>(
          operands, [](const AbstractValue* operand) { return operand->ir_value; }));
    for (size_t i = 0; i < result.items.size(); ++i) {
      result.items[i] = Merge(Collect<AbstractValues>(
          operands, [i](const AbstractValue* operand) { return operand->items[i]; }));
    }
    if (is_one_value && first->box != nullptr) result.box = MergeBoxes(operands);
    if (is_one_value && result.ir_value == first->ir_value && result.items == first->items &&
        result.box == first->box)
      return merged = first;
    if (first->is_float()) result.box = MergeBoxes(operands);
    if (result.form != Form::kInput && result.form != Form::kConstant) result.input = -1;
    result.is_computed = result.is_scalar();
    if (result.is_unchecked() &&
        std::ranges::count(operands, first->feedback, &AbstractValue::feedback) !=
            std::ssize(operands))
      result.feedback = context_.objects.predictor.ClassesOf(operands);
    for (const AbstractValue* operand : operands) {
      result.created_at = std::min(result.created_at, operand->created_at);
      result.may_be_view |= operand->may_be_view;
      result.is_not_none &= operand->is_not_none;
      result.is_computed &= !operand->is_scalar() || !operand->may_be_loaded();
      if (operand->literal != first->literal) result.literal = nullptr;
      if (result.form == Form::kObject && IsPlaceholder(result.prediction))
        result.prediction = operand->prediction;
    }
    return merged = context_.values.Make(std::move(result));
  }

 private:
  template <typename Result, typename Items, typename Part>
  static Result Collect(const Items& items, Part part) {
    Result parts;
    for (const auto& item : items) parts.push_back(part(item));
    return parts;
  }

  bool IsVisible(const Value* value) const {
    const ir::Region* scope = join_.block->parent;
    if (value->node != nullptr) return DominatesEnd(*value->node, scope);
    return value->region == nullptr || Encloses(value->region, scope);
  }

  // It says no if the items have items of their own, which may be shared many times over.
  bool IsVisible(const AbstractValue* value) const {
    return value->box == nullptr && (value->ir_value == nullptr || IsVisible(value->ir_value)) &&
           std::ranges::all_of(value->items, [this](const AbstractValue* item) {
             return item->items.empty() && IsVisible(item);
           });
  }

  Value* MergeBoxes(const AbstractValues& floats) {
    auto boxes = Collect<Values>(
        floats, [&](const AbstractValue* number) { return context_.inputs.BoxOf(number); });
    if (std::ranges::count(boxes, nullptr) == std::ssize(boxes)) return nullptr;
    std::ranges::replace(boxes, nullptr, context_.builder.Int(0));
    return MergeValues(boxes);
  }

  Value* MergeValues(const Values& values) {
    Value* first = values.front();
    if (std::ranges::count(values, first) == std::ssize(values) && IsVisible(first)) return first;
    Value*& merged = merged_values_[values];
    if (merged != nullptr) return merged;
    ir::Type type = first->type;
    for (size_t axis = 0; axis < type.shape.size(); ++axis) {
      type.shape[axis] = MergeValues(
          Collect<Values>(values, [axis](const Value* value) { return value->type.shape[axis]; }));
    }
    merged = context_.builder.graph().AddResult(join_.block, std::move(type));
    merged->range = first->range;
    for (size_t path = 0; path < values.size(); ++path) {
      join_.breaks[path]->operands.push_back(values[path]);
      merged->range = {std::min(merged->range.low, values[path]->range.low),
                       std::max(merged->range.high, values[path]->range.high)};
    }
    return merged;
  }

  Context& context_;
  ir::Builder::Join join_;
  std::map<AbstractValues, const AbstractValue*> merged_abstract_values_;
  std::map<Values, Value*> merged_values_;
};

// Whether an item of a loop-carried value changes between iterations. In an iterator only the
// position does, unless it is `inside` a generator, which may have replaced the whole iterator.
bool Varies(const AbstractValue* whole, size_t item, bool inside) {
  if (whole->has_identity()) return false;
  if (whole->form == Form::kUnion) return true;
  // The position of an unrolled loop is a constant, and counts as part of the iterator's type.
  if (inside && item == 0 && IsIndexingIterator(whole->form) && IteratesOverKnownItems(whole))
    return false;
  if (inside || !whole->is_iterator()) return true;
  const AbstractValue* part = whole->items[item];
  if (const cpython::Bytecode* bytecode = whole->suspended) {
    const int slot = static_cast<int>(item) - 1;
    return slot >= cpython::LocalSlotCount(bytecode->code()) || part->form == Form::kUnion ||
           (slot >= 0 && bytecode->IsAssignedIn(0, bytecode->size(), slot));
  }
  if (whole->form == Form::kGenerator) return part->is_iterator() || part->is_python_scalar();
  // A real iterator is the same object in each iteration.
  return IsIndexingIterator(whole->form) ? item == 0 : part->form != Form::kObject;
}

// Whether each float that the loop at the frame's position carries has a box.
bool CarriesBoxes(const Context& context, const core::Frame& frame) {
  return context.hints.loops_with_boxes.contains({frame.profile, frame.position});
}

// Appends what the loop at the frame's position carries of a value. If that needs a box and the
// loop has none, capture starts again.
void AppendVaryingValues(Context& context, const core::Frame& frame, const AbstractValue* value,
                         Values& values, bool inside = false) {
  if (value->ir_value != nullptr) {
    std::ranges::copy_if(value->shape(), std::back_inserter(values),
                         [](const Value* extent) { return !extent->Is(1); });
    values.push_back(value->ir_value);
  }
  if (value->is_float()) {
    Value* box = context.inputs.BoxOf(value);
    if (box != nullptr &&
        context.hints.loops_with_boxes.emplace(frame.profile, frame.position).second)
      throw core::Restart{};
    if (CarriesBoxes(context, frame))
      values.push_back(box != nullptr ? box : context.builder.Int(0));
  }
  for (size_t i = 0; i < value->items.size(); ++i) {
    if (Varies(value, i, inside))
      AppendVaryingValues(context, frame, value->items[i], values,
                          inside || value->suspended != nullptr);
  }
}

// Gives a loop one parameter for each value that `AppendVaryingValues` lists. A tuple or a view
// that is in several variables stays one abstract value, since a back edge is taken only by states
// with the same sharing.
class Parameterizer {
 public:
  // `may_keep` says whether the length of a short axis may stay a constant inside the loop.
  Parameterizer(Context& context, ir::Region* body, bool tracks, bool has_views, bool has_boxes,
                absl::FunctionRef<bool(const Value* length)> may_keep)
      : context_(context),
        body_(body),
        tracks_(tracks),
        has_views_(has_views),
        has_boxes_(has_boxes),
        may_keep_(may_keep) {}

  // Notes the parts of a variable that no iteration changes.
  void NoteFixed(const AbstractValue* value, bool varies, bool inside = false) {
    if (value->has_identity()) return;
    // A back edge checks the sharing only of tuples, views and the like, and not of whole arrays.
    if (!varies && tracks_ && value->has_virtual_identity()) successors_.emplace(value, value);
    for (size_t i = 0; i < value->items.size(); ++i)
      NoteFixed(value->items[i], varies && Varies(value, i, inside),
                inside || value->suspended != nullptr);
  }

  const AbstractValue* Parameterize(const AbstractValue* value, bool inside = false) {
    if (value->ir_value == nullptr && (value->has_identity() || value->items.empty())) return value;
    AbstractValue result = *value;
    result.input = -1;
    result.literal = nullptr;
    result.created_at = 0;
    result.is_computed = result.is_not_none = false;
    result.may_be_view |= has_views_ && value->is_array();
    if (value->ir_value != nullptr) result.ir_value = AddParameters(value->ir_value->type);
    if (has_boxes_ && value->is_float())
      result.box = AddParameters(ir::Type::Scalar(DType::kInt64));
    for (size_t i = 0; i < value->items.size(); ++i) {
      if (Varies(value, i, inside))
        result.items[i] = Parameterize(value->items[i], inside || value->suspended != nullptr);
    }
    const AbstractValue* made = context_.values.Make(std::move(result));
    return IsTracked(value) ? successors_.emplace(value, made).first->second : made;
  }

 private:
  bool IsTracked(const AbstractValue* value) const {
    return tracks_ && (value->has_virtual_identity() ||
                       (has_views_ && value->is_array() && value->items.empty()));
  }

  Value* AddParameters(ir::Type type) {
    ir::Graph& graph = context_.builder.graph();
    for (Value*& extent : type.shape) {
      if (extent->Is(1)) continue;
      const bool stays = IsShortAxis(extent) && may_keep_(extent);
      Value* parameter = graph.AddParameter(body_, extent->type);
      parameter->range = ir::kExtentRange;
      if (!stays) extent = parameter;
    }
    return graph.AddParameter(body_, std::move(type));
  }

  Context& context_;
  ir::Region* body_;
  bool tracks_;
  bool has_views_;
  bool has_boxes_;
  absl::FunctionRef<bool(const Value* length)> may_keep_;
  absl::flat_hash_map<const AbstractValue*, const AbstractValue*> successors_;
};

// Whether an iteration puts a view in a variable that the loop's head assumes to be a whole array.
bool BringsView(const AbstractValue* at_head, const AbstractValue* now) {
  if (at_head->is_array()) return now->has_virtual_identity() && !at_head->may_be_view;
  if (at_head->has_identity() || at_head->form == Form::kUnion) return false;
  for (size_t i = 0; i < std::min(at_head->items.size(), now->items.size()); ++i) {
    if (BringsView(at_head->items[i], now->items[i])) return true;
  }
  return false;
}

// Compares the types of two states. Their mutable virtual objects must correspond one to one, so
// that variables which share an object on one path do so on the other. With `tracks_identity`, so
// must their tuples and views.
class Matcher {
 public:
  // With `tags_attributes`, attributes of instances may differ if a tagged union can hold both.
  Matcher(bool tags_attributes, bool tracks_identity)
      : tags_attributes_(tags_attributes), tracks_identity_(tracks_identity) {}

  bool Match(const AbstractValue* first, const AbstractValue* second) {
    if (first->form != second->form || first->is_fixed != second->is_fixed) return false;
    if (first->has_identity() ||
        (tracks_identity_ && (first->has_virtual_identity() || second->has_virtual_identity()))) {
      const auto [partner, is_new] = partners_.emplace(first, second);
      if (!is_new) return partner->second == second;
      if (!taken_.insert(second).second) return false;
    }
    if (first == second && first->items.empty()) return true;
    return HaveOneClass(first, second) &&
           std::ranges::equal(first->items, second->items,
                              [&](const AbstractValue* left, const AbstractValue* right) {
                                return first->is_array() ||
                                       (tags_attributes_ && first->form == Form::kInstance &&
                                        CanBeTagged(left) && CanBeTagged(right)) ||
                                       Match(left, right);
                              });
  }

 private:
  static bool HaveOneClass(const AbstractValue* first, const AbstractValue* second) {
    if (first->form == Form::kInput) return first->input == second->input;
    if (first->form == Form::kUnion) return true;
    if (first->form == Form::kObject) {
      return first->type == second->type && first->class_input == second->class_input &&
             first->length == second->length;
    }
    if (first->is_numeric()) {
      return first->ir_value->type.SameClassAs(second->ir_value->type) &&
             first->writeable == second->writeable && first->is_locked == second->is_locked &&
             first->items.size() == second->items.size();
    }
    if (IteratesOverKnownItems(first) && IsIndexingIterator(first->form) &&
        first->items[0]->ir_value != second->items[0]->ir_value)
      return false;
    return first->object == second->object && first->cell == second->cell &&
           first->suspended == second->suspended && first->class_input == second->class_input;
  }

  bool tags_attributes_;
  bool tracks_identity_;
  absl::flat_hash_map<const AbstractValue*, const AbstractValue*> partners_;
  absl::flat_hash_set<const AbstractValue*> taken_;
};

void FindObjects(const AbstractValue* value, AbstractValues& found) {
  if (value->has_identity() && std::ranges::count(found, value) != 0) return;
  if (value->has_identity()) found.push_back(value);
  for (const AbstractValue* item : value->items) FindObjects(item, found);
}

// Lists the mutable virtual objects, in an order that is the same for states of the same types.
AbstractValues VirtualObjects(core::FrameState& frame_state) {
  AbstractValues found;
  for (const AbstractValue** root : frame_state.Roots()) FindObjects(*root, found);
  return found;
}

AbstractValues ItemsOfObjects(core::FrameState& frame_state) {
  AbstractValues items;
  for (const AbstractValue* object : VirtualObjects(frame_state))
    items.insert(items.end(), object->items.begin(), object->items.end());
  return items;
}

// The roots, and then the items of the virtual objects.
AbstractValues Variables(core::FrameState& frame_state) {
  const std::vector<const AbstractValue**> roots = frame_state.Roots();
  AbstractValues variables;
  variables.reserve(roots.size());
  for (const AbstractValue** root : roots) variables.push_back(*root);
  std::ranges::copy(ItemsOfObjects(frame_state), std::back_inserter(variables));
  return variables;
}

// Adds tags to the state's variables so that they can also hold those of the other states, each of
// which is given as its `Variables`.
void TagLike(Context& context, core::State& state, const std::vector<AbstractValues>& others) {
  context.builder.SetRegion(state.cursor->region);
  size_t index = 0;
  const auto tag = [&](const AbstractValue*& value) {
    const size_t place = index++;
    if (!CanBeTagged(value) || std::ranges::none_of(others, [&](const AbstractValues& variables) {
          return AddsCase(value, variables[place]);
        }))
      return;
    AbstractValues all = {value};
    for (const AbstractValues& variables : others) all.push_back(variables[place]);
    value = Tag(context, value, CasesOf(all));
  };
  for (const AbstractValue** root : state.frame_state.Roots()) tag(*root);
  std::map<const AbstractValue*, const AbstractValue*> tagged;
  for (const AbstractValue* object : VirtualObjects(state.frame_state)) {
    AbstractValue copy = *object;
    std::ranges::for_each(copy.items, tag);
    if (copy.items != object->items) tagged[object] = context.values.Make(std::move(copy));
  }
  state.frame_state.Replace(tagged, context.values);
}

// The two values must match in type. The items of mutable virtual objects are not compared, since
// they count as variables of their own.
bool IsUnchanged(const AbstractValue* before, const AbstractValue* now) {
  if (before == now || before->has_identity()) return true;
  if (before->form == Form::kObject) return before->ir_value == now->ir_value;
  return before->form == now->form && before->ir_value == nullptr && !before->items.empty() &&
         before->input == now->input && before->literal == now->literal &&
         std::ranges::equal(before->items, now->items, IsUnchanged);
}

}  // namespace

bool SameType(const AbstractValue* first, const AbstractValue* second) {
  return Matcher(/*tags_attributes=*/true, /*tracks_identity=*/false).Match(first, second);
}

bool SameTypes(Context& context, core::FrameState& first, core::FrameState& second, bool tagging) {
  Matcher matcher(tagging, TracksIdentity(context, first));
  const auto same = [&](const AbstractValue** left, const AbstractValue** right) {
    return (tagging && CanBeTagged(*left) && CanBeTagged(*right)) || matcher.Match(*left, *right);
  };
  return first.HasLayoutOf(second) && std::ranges::equal(first.Roots(), second.Roots(), same);
}

core::State Join(Context& context, core::States states, ir::Region* scope) {
  if (states.size() == 1 && scope == nullptr) return std::move(states.front());
  std::vector<AbstractValues> variables;
  for (core::State& state : states) variables.push_back(Variables(state.frame_state));
  for (core::State& state : states) TagLike(context, state, variables);
  Merger merger(context, context.path.JoinCursors(states, scope));
  core::State joined = states.front();
  joined.cursor = context.path.NewCursor(context.builder.region());
  std::vector<std::vector<const AbstractValue**>> roots;
  for (core::State& state : states) {
    roots.push_back(state.frame_state.Roots());
    if (scope != nullptr || state.deopt_point != joined.deopt_point) joined.deopt_point = nullptr;
  }
  size_t index = 0;
  AbstractValues values;
  for (const AbstractValue** root : joined.frame_state.Roots()) {
    values.clear();
    for (const std::vector<const AbstractValue**>& own : roots) values.push_back(*own[index]);
    *root = merger.Merge(values);
    ++index;
  }
  // A frame's function is not a root, but it may hold IR values that must be visible after the
  // join.
  for (core::Frame& frame : joined.frame_state.frames)
    frame.function = merger.Merge(AbstractValues(states.size(), frame.function));
  return joined;
}

LoopVersion::LoopVersion(Context& context, core::State entry, Varying varies)
    : head_(std::move(entry)), varies_(std::move(varies)) {
  context.builder.SetRegion(head_.cursor->region);
  loop_ = context.builder.Append(ir::Op::kLoop, {});
  ir::Region* body = context.builder.graph().NewRegion(loop_);
  const auto may_keep = [&](const Value* length) {
    const core::Frame& frame = head_.frame();
    if (!context.hints.is_hot ||
        context.hints.changing_in_loops.contains({frame.profile, frame.position, length->bits}))
      return false;
    kept_lengths_.push_back(body->parameters.size());
    return true;
  };
  const std::vector<const AbstractValue**> roots = head_.frame_state.Roots();
  const AbstractValues variables = Variables(head_.frame_state);
  varies_.items.resize(variables.size() - roots.size());
  Parameterizer parameterizer(
      context, body, TracksIdentity(context, head_.frame_state),
      context.hints.loops_with_views.contains({head_.frame().profile, head_.frame().position}),
      CarriesBoxes(context, head_.frame()), may_keep);
  for (size_t i = 0; i < variables.size(); ++i) {
    auto is_varying = i < roots.size() ? varies_.roots[i] : varies_.items[i - roots.size()];
    // Using a tagged union replaces it by one of its cases, so it always comes back changed.
    if (variables[i]->form == Form::kUnion) is_varying = true;
    parameterizer.NoteFixed(variables[i], is_varying);
  }
  const auto carry = [&](const AbstractValue*& value) {
    AppendVaryingValues(context, head_.frame(), value, loop_->operands);
    value = parameterizer.Parameterize(value);
  };
  for (size_t i = 0; i < roots.size(); ++i) {
    if (varies_.roots[i]) carry(*roots[i]);
  }
  std::map<const AbstractValue*, const AbstractValue*> carried;
  size_t place = 0;
  for (const AbstractValue* object : VirtualObjects(head_.frame_state)) {
    AbstractValue copy = *object;
    for (const AbstractValue*& item : copy.items) {
      if (varies_.items[place++]) carry(item);
    }
    if (copy.items != object->items) carried[object] = context.values.Make(std::move(copy));
  }
  head_.frame_state.Replace(carried, context.values);
  head_.cursor = context.path.NewCursor(body);
  head_.deopt_point = nullptr;
}

bool LoopVersion::Fits(Context& context, core::State& state, Varying& must_vary) {
  context.heap.AddMissingRoots(head_.frame_state);
  varies_.roots.resize(head_.frame_state.Roots().size());
  if (!SameTypes(context, head_.frame_state, state.frame_state, /*tagging=*/true)) return false;
  const AbstractValues at_head = Variables(head_.frame_state);
  const AbstractValues now = Variables(state.frame_state);
  const size_t roots = varies_.roots.size();
  must_vary.items.resize(now.size() - roots);
  bool fits = true;
  for (size_t i = 0; i < now.size(); ++i) {
    const bool varies = i < roots ? varies_.roots[i] : varies_.items[i - roots];
    const bool unchanged = IsUnchanged(at_head[i], now[i]);
    if (varies || !unchanged) (i < roots ? must_vary.roots[i] : must_vary.items[i - roots]) = true;
    const bool has_new_type = CanBeTagged(at_head[i]) && AddsCase(at_head[i], now[i]);
    fits = fits && (varies || unchanged) && !has_new_type;
  }
  return fits;
}

bool LoopVersion::TryToContinue(Context& context, core::State& state, Varying& must_vary) {
  if (!Fits(context, state, must_vary)) return false;
  if (TracksIdentity(context, state.frame_state) &&
      !std::ranges::equal(Variables(head_.frame_state), Variables(state.frame_state),
                          std::not_fn(BringsView)) &&
      context.hints.loops_with_views.emplace(state.frame().profile, state.frame().position).second)
    throw core::Restart{};
  WidenWithTags(context, state);
  const std::vector<const AbstractValue**> roots = state.frame_state.Roots();
  const AbstractValues items = ItemsOfObjects(state.frame_state);
  Values values;
  for (size_t i = 0; i < roots.size(); ++i) {
    if (varies_.roots[i]) AppendVaryingValues(context, head_.frame(), *roots[i], values);
  }
  for (size_t i = 0; i < items.size(); ++i) {
    if (varies_.items[i]) AppendVaryingValues(context, head_.frame(), items[i], values);
  }
  bool keeps_lengths = true;
  for (const size_t i : kept_lengths_) {
    if (values[i] == loop_->operands[i]) continue;
    context.hints.changing_in_loops.emplace(state.frame().profile, state.frame().position,
                                            loop_->operands[i]->bits);
    keeps_lengths = false;
  }
  if (!keeps_lengths) throw core::Restart{};
  context.builder.Append(ir::Op::kContinue, values)->target = loop_;
  return true;
}

void LoopVersion::WidenWithTags(Context& context, core::State& state) {
  if (SameTypes(context, head_.frame_state, state.frame_state, /*tagging=*/true))
    TagLike(context, state, {Variables(head_.frame_state)});
}

bool WidenEntryForLaterIterations(Context& context, core::State& entry, core::States& later,
                                  Varying& varies) {
  std::vector<AbstractValues> variables;
  for (core::State& state : later) {
    if (!SameTypes(context, entry.frame_state, state.frame_state, /*tagging=*/true)) return false;
    variables.push_back(Variables(state.frame_state));
  }
  const AbstractValues first = Variables(entry.frame_state);
  const size_t roots = entry.frame_state.Roots().size();
  varies.roots.resize(roots);
  varies.items.assign(first.size() - roots, false);
  for (const AbstractValues& now : variables) {
    for (size_t i = 0; i < first.size(); ++i) {
      // An object that the region has materialised is likely to stay the same in every iteration.
      if (!IsUnchanged(first[i], now[i]) && first[i]->created_at == 0)
        (i < roots ? varies.roots[i] : varies.items[i - roots]) = true;
    }
  }
  TagLike(context, entry, variables);
  return true;
}

}  // namespace stillframe::capture
