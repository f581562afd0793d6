#include "frame_eval/capture/joins.h"

#include <algorithm>
#include <map>

#include "absl/container/flat_hash_set.h"
#include "frame_eval/capture/either.h"
#include "frame_eval/capture/instructions.h"

namespace stillframe::capture {
namespace {

using ir::Value;
using ir::Values;

bool IsBlank(const Term* model) { return model == nullptr || model->Is(Py_None); }

// Makes one term out of those that stand in the same place on each path.
class Merger {
 public:
  Merger(Tracer& tracer, ir::Builder::Join join) : tracer_(tracer), join_(std::move(join)) {}

  const Term* Merge(const Terms& terms) {
    const Term*& merged = merged_terms_[terms];
    if (merged != nullptr) return merged;
    const Term* first = terms.front();
    Term result = *first;
    if (first->value != nullptr)
      result.value =
          MergeValues(Collect<Values>(terms, [](const Term* term) { return term->value; }));
    for (size_t i = 0; i < result.items.size(); ++i) {
      result.items[i] =
          Merge(Collect<Terms>(terms, [i](const Term* term) { return term->items[i]; }));
    }
    const bool is_one_term = std::ranges::count(terms, first) == std::ssize(terms);
    if (is_one_term && result.value == first->value && result.items == first->items)
      return merged = first;
    if (result.form != Form::kInput && result.form != Form::kConstant) result.input = -1;
    for (const Term* term : terms) {
      result.born = std::min(result.born, term->born);
      if (term->literal != first->literal) result.literal = nullptr;
      if (result.form == Form::kObject && IsBlank(result.model)) result.model = term->model;
    }
    return merged = tracer_.terms.Make(std::move(result));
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
    merged = tracer_.builder.graph().AddResult(join_.block, std::move(type));
    merged->range = first->range;
    for (size_t path = 0; path < values.size(); ++path) {
      join_.breaks[path]->operands.push_back(values[path]);
      merged->range = {std::min(merged->range.low, values[path]->range.low),
                       std::max(merged->range.high, values[path]->range.high)};
    }
    return merged;
  }

  Tracer& tracer_;
  ir::Builder::Join join_;
  std::map<Terms, const Term*> merged_terms_;
  std::map<Values, Value*> merged_values_;
};

void TagAlike(Tracer& tracer, trace::States& states) {
  std::vector<std::vector<const Term**>> roots;
  for (trace::State& state : states) roots.push_back(state.machine.Roots());
  for (size_t index = 0; index < roots[0].size(); ++index) {
    if (!CanBeTagged(*roots[0][index])) continue;
    Terms terms;
    for (const std::vector<const Term**>& own : roots) terms.push_back(*own[index]);
    const Terms cases = CasesOf(terms);
    for (size_t path = 0; path < states.size(); ++path) {
      tracer.builder.SetRegion(states[path].cursor->region);
      *roots[path][index] = Tag(tracer, terms[path], cases);
    }
  }
}

// The items that change as a loop goes round: of an iterator, only its position.
size_t VaryingItems(const Term* term) {
  if (term->has_identity()) return 0;
  const bool has_position = term->is_iterator() && term->form < Form::kEnumerate;
  return has_position ? 1 : term->items.size();
}

// A real iterator is the same object on each trip.
bool Varies(const Term* whole, size_t item) {
  if (whole->form == Form::kGenerator) return whole->items[item]->is_iterator();
  return !whole->is_iterator() || whole->items[item]->form != Form::kObject;
}

void AppendVaryingValues(const Term* term, Values& values) {
  if (term->value != nullptr) {
    std::ranges::copy_if(term->shape(), std::back_inserter(values),
                         [](const Value* extent) { return !extent->Is(1); });
    values.push_back(term->value);
  }
  for (size_t i = 0; i < VaryingItems(term); ++i) {
    if (Varies(term, i)) AppendVaryingValues(term->items[i], values);
  }
}

// The same term with a parameter for each of the values above.
const Term* Parameterize(Tracer& tracer, const Term* term, ir::Region* body) {
  if (term->value == nullptr && VaryingItems(term) == 0) return term;
  ir::Graph& graph = tracer.builder.graph();
  Term result = *term;
  result.input = -1;
  result.literal = nullptr;
  result.born = 0;
  if (term->value != nullptr) {
    ir::Type type = term->value->type;
    for (Value*& extent : type.shape) {
      if (extent->Is(1)) continue;
      extent = graph.AddParameter(body, extent->type);
      extent->range = ir::kExtentRange;
    }
    result.value = graph.AddParameter(body, std::move(type));
  }
  for (size_t i = 0; i < VaryingItems(term); ++i) {
    if (Varies(term, i)) result.items[i] = Parameterize(tracer, term->items[i], body);
  }
  return tracer.terms.Make(std::move(result));
}

// Virtual objects correspond one to one, so that whatever shares one on a path does so on the
// other.
class Matcher {
 public:
  bool Match(const Term* first, const Term* second) {
    if (first->form != second->form || first->is_fixed != second->is_fixed) return false;
    if (first->has_identity()) {
      const auto [partner, is_new] = partners_.emplace(first, second);
      if (!is_new) return partner->second == second;
      if (!taken_.insert(second).second) return false;
    }
    if (first == second && first->items.empty()) return true;
    return HaveOneClass(first, second) &&
           std::ranges::equal(first->items, second->items,
                              [&](const Term* left, const Term* right) {
                                return first->is_array() || Match(left, right);
                              });
  }

 private:
  static bool HaveOneClass(const Term* first, const Term* second) {
    if (first->form == Form::kInput) return first->input == second->input;
    if (first->form == Form::kObject) {
      return first->type == second->type && first->owner_class == second->owner_class &&
             first->length == second->length;
    }
    if (first->is_numeric()) {
      return first->value->type.SameClassAs(second->value->type) &&
             first->writeable == second->writeable && first->is_locked == second->is_locked &&
             first->items.size() == second->items.size();
    }
    if (IteratesOverKnownItems(first) && first->form < Form::kEnumerate &&
        first->items[0]->value != second->items[0]->value)
      return false;
    return first->object == second->object && first->cell == second->cell &&
           first->owner_class == second->owner_class;
  }

  absl::flat_hash_map<const Term*, const Term*> partners_;
  absl::flat_hash_set<const Term*> taken_;
};

void FindObjects(const Term* term, Terms& found) {
  if (term->has_identity() && std::ranges::count(found, term) != 0) return;
  if (term->has_identity()) found.push_back(term);
  for (const Term* item : term->items) FindObjects(item, found);
}

// In an order that is the same for machines of the same types.
Terms VirtualObjects(trace::Machine& machine) {
  Terms found;
  for (const Term** root : machine.Roots()) FindObjects(*root, found);
  return found;
}

Terms ItemsOfObjects(trace::Machine& machine) {
  Terms items;
  for (const Term* object : VirtualObjects(machine))
    items.insert(items.end(), object->items.begin(), object->items.end());
  return items;
}

// But for what is in virtual objects. The two have matched.
bool IsUnchanged(const Term* before, const Term* now) {
  if (before == now || before->has_identity()) return true;
  return before->form == now->form && before->value == nullptr && !before->items.empty() &&
         before->input == now->input && before->literal == now->literal &&
         std::ranges::equal(before->items, now->items, IsUnchanged);
}

}  // namespace

bool SameType(const Term* first, const Term* second) { return Matcher().Match(first, second); }

bool SameTypes(trace::Machine& first, trace::Machine& second, bool tagging) {
  Matcher matcher;
  const auto same = [&](const Term** left, const Term** right) {
    return (tagging && CanBeTagged(*left) && CanBeTagged(*right)) || matcher.Match(*left, *right);
  };
  return first.HasLayoutOf(second) && std::ranges::equal(first.Roots(), second.Roots(), same);
}

trace::State Join(Tracer& tracer, trace::States states, ir::Region* scope) {
  if (states.size() == 1 && scope == nullptr) return std::move(states.front());
  TagAlike(tracer, states);
  Merger merger(tracer, tracer.JoinCursors(states, scope));
  trace::State joined = states.front();
  joined.cursor = tracer.NewCursor(tracer.builder.region());
  std::vector<std::vector<const Term**>> roots;
  for (trace::State& state : states) {
    roots.push_back(state.machine.Roots());
    if (scope != nullptr || state.checkpoint != joined.checkpoint) joined.checkpoint = nullptr;
    joined.saved_time = std::min(joined.saved_time, state.saved_time);
    if (joined.last_operation < 0) joined.last_operation = state.last_operation;
  }
  size_t index = 0;
  for (const Term** root : joined.machine.Roots()) {
    Terms terms;
    for (const std::vector<const Term**>& own : roots) terms.push_back(*own[index]);
    *root = merger.Merge(terms);
    ++index;
  }
  // A frame's function is no root, but it may be a term with values of its own.
  for (trace::Frame& frame : joined.machine.frames)
    frame.function = merger.Merge(Terms(states.size(), frame.function));
  return joined;
}

LoopVersion::LoopVersion(Tracer& tracer, trace::State entry, Varying varies)
    : head_(std::move(entry)), varies_(std::move(varies)) {
  tracer.builder.SetRegion(head_.cursor->region);
  loop_ = tracer.builder.Append(ir::Op::kLoop, {});
  ir::Region* body = tracer.builder.graph().NewRegion(loop_);
  const std::vector<const Term**> roots = head_.machine.Roots();
  for (size_t i = 0; i < roots.size(); ++i) {
    // Using a tagged variable replaces it by its case, so it comes back as another term.
    if ((*roots[i])->form == Form::kEither) varies_.roots[i] = true;
    if (!varies_.roots[i]) continue;
    AppendVaryingValues(*roots[i], loop_->operands);
    *roots[i] = Parameterize(tracer, *roots[i], body);
  }
  std::map<const Term*, const Term*> carried;
  size_t place = 0;
  varies_.items.resize(ItemsOfObjects(head_.machine).size());
  for (const Term* object : VirtualObjects(head_.machine)) {
    Term copy = *object;
    for (const Term*& item : copy.items) {
      if (!varies_.items[place++]) continue;
      AppendVaryingValues(item, loop_->operands);
      item = Parameterize(tracer, item, body);
    }
    if (copy.items != object->items) carried[object] = tracer.terms.Make(std::move(copy));
  }
  head_.machine.Replace(carried, tracer.terms);
  head_.cursor = tracer.NewCursor(body);
  head_.checkpoint = nullptr;
  head_.last_operation = -1;
}

bool LoopVersion::TryToContinue(Tracer& tracer, trace::State& state, Varying& must_vary) {
  tracer.AddMissingRoots(head_.machine);
  varies_.roots.resize(head_.machine.Roots().size());
  if (!SameTypes(head_.machine, state.machine, /*tagging=*/true)) return false;
  const std::vector<const Term**> at_head = head_.machine.Roots();
  const std::vector<const Term**> roots = state.machine.Roots();
  bool fits = true;
  for (size_t i = 0; i < roots.size(); ++i) {
    const Term* expected = *at_head[i];
    const bool unchanged = IsUnchanged(expected, *roots[i]);
    if (varies_.roots[i] || !unchanged) must_vary.roots[i] = true;
    const bool has_new_type =
        CanBeTagged(expected) && CasesOf({expected, *roots[i]}).size() > CasesOf({expected}).size();
    fits = fits && (varies_.roots[i] || unchanged) && !has_new_type;
  }
  const Terms first_items = ItemsOfObjects(head_.machine);
  const Terms items = ItemsOfObjects(state.machine);
  must_vary.items.resize(items.size());
  for (size_t i = 0; i < items.size(); ++i) {
    const bool unchanged = IsUnchanged(first_items[i], items[i]);
    if (varies_.items[i] || !unchanged) must_vary.items[i] = true;
    fits = fits && (varies_.items[i] || unchanged);
  }
  if (!fits) return false;
  tracer.CreditRestOfTrip(state);
  Widen(tracer, state);
  Values values;
  for (size_t i = 0; i < roots.size(); ++i) {
    if (varies_.roots[i]) AppendVaryingValues(*roots[i], values);
  }
  for (size_t i = 0; i < items.size(); ++i) {
    if (varies_.items[i]) AppendVaryingValues(items[i], values);
  }
  tracer.builder.Append(ir::Op::kContinue, values)->target = loop_;
  return true;
}

void LoopVersion::Widen(Tracer& tracer, trace::State& state) {
  if (!SameTypes(head_.machine, state.machine, /*tagging=*/true)) return;
  tracer.builder.SetRegion(state.cursor->region);
  const std::vector<const Term**> at_head = head_.machine.Roots();
  const std::vector<const Term**> roots = state.machine.Roots();
  for (size_t i = 0; i < roots.size(); ++i) {
    if (CanBeTagged(*roots[i]))
      *roots[i] = Tag(tracer, *roots[i], CasesOf({*at_head[i], *roots[i]}));
  }
}

}  // namespace stillframe::capture
