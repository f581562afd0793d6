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

// No program sees the objects inside a gradient or a package, where `is` between them is refused.
bool TracksIdentity(const Tracer& tracer, const trace::Machine& machine) {
  return !tracer.lessons.exports.has_value() && !machine.IsInGradient();
}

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
    result.is_computed = result.is_scalar();
    for (const Term* term : terms) {
      result.born = std::min(result.born, term->born);
      result.may_be_view |= term->may_be_view;
      result.is_computed &= !term->is_scalar() || !term->may_be_loaded();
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

// Which of a term's items change as a loop goes round. Of an iterator that is only its position,
// unless it is `inside` a generator, which may have made another since.
bool Varies(const Term* whole, size_t item, bool inside) {
  if (whole->has_identity()) return false;
  if (whole->form == Form::kEither) return whole->items[item]->sentinel() < 0;
  // The place in a loop that is unrolled counts as a type.
  if (inside && item == 0 && whole->form < Form::kEnumerate && IteratesOverKnownItems(whole))
    return false;
  if (inside || !whole->is_iterator()) return true;
  const Term* part = whole->items[item];
  if (const cpython::Bytecode* bytecode = whole->suspended) {
    const int slot = static_cast<int>(item) - 1;
    return slot >= cpython::LocalSlotCount(bytecode->code()) || part->form == Form::kEither ||
           (slot >= 0 && bytecode->IsAssignedIn(0, bytecode->size(), slot));
  }
  if (whole->form == Form::kGenerator) return part->is_iterator() || part->is_python_scalar();
  // A real iterator is the same object on each trip.
  return whole->form < Form::kEnumerate ? item == 0 : part->form != Form::kObject;
}

void AppendVaryingValues(const Term* term, Values& values, bool inside = false) {
  if (term->value != nullptr) {
    std::ranges::copy_if(term->shape(), std::back_inserter(values),
                         [](const Value* extent) { return !extent->Is(1); });
    values.push_back(term->value);
  }
  for (size_t i = 0; i < term->items.size(); ++i) {
    if (Varies(term, i, inside))
      AppendVaryingValues(term->items[i], values, inside || term->suspended != nullptr);
  }
}

// Gives terms a parameter for each of the values above. A tuple or a view that is in several places
// stays one term, since the loop is entered again only with the same sharing.
class Parameterizer {
 public:
  // `may_keep` is asked about the lengths of short axes.
  Parameterizer(Tracer& tracer, ir::Region* body, bool tracks, bool has_views,
                absl::FunctionRef<bool(const Value* length)> may_keep)
      : tracer_(tracer), body_(body), tracks_(tracks), has_views_(has_views), may_keep_(may_keep) {}

  // Notes the parts of a variable that no trip changes.
  void NoteFixed(const Term* term, bool varies, bool inside = false) {
    if (term->has_identity()) return;
    // The back edge is checked for the sharing of these alone, and not for that of whole arrays.
    if (!varies && tracks_ && term->is_known_by_term()) successors_.emplace(term, term);
    for (size_t i = 0; i < term->items.size(); ++i)
      NoteFixed(term->items[i], varies && Varies(term, i, inside),
                inside || term->suspended != nullptr);
  }

  const Term* Parameterize(const Term* term, bool inside = false) {
    if (term->value == nullptr && (term->has_identity() || term->items.empty())) return term;
    Term result = *term;
    result.input = -1;
    result.literal = nullptr;
    result.born = 0;
    result.is_computed = false;
    result.may_be_view |= has_views_ && term->is_array();
    if (term->value != nullptr) result.value = AddParameters(term->value->type);
    for (size_t i = 0; i < term->items.size(); ++i) {
      if (Varies(term, i, inside))
        result.items[i] = Parameterize(term->items[i], inside || term->suspended != nullptr);
    }
    const Term* made = tracer_.terms.Make(std::move(result));
    return IsTracked(term) ? successors_.emplace(term, made).first->second : made;
  }

 private:
  bool IsTracked(const Term* term) const {
    return tracks_ &&
           (term->is_known_by_term() || (has_views_ && term->is_array() && term->items.empty()));
  }

  Value* AddParameters(ir::Type type) {
    ir::Graph& graph = tracer_.builder.graph();
    for (Value*& extent : type.shape) {
      if (extent->Is(1)) continue;
      const bool stays = IsShortAxis(extent) && may_keep_(extent);
      Value* parameter = graph.AddParameter(body_, extent->type);
      parameter->range = ir::kExtentRange;
      if (!stays) extent = parameter;
    }
    return graph.AddParameter(body_, std::move(type));
  }

  Tracer& tracer_;
  ir::Region* body_;
  bool tracks_;
  bool has_views_;
  absl::FunctionRef<bool(const Value* length)> may_keep_;
  absl::flat_hash_map<const Term*, const Term*> successors_;
};

// Whether a trip puts a view where the loop's head has taken the array to be whole.
bool BringsView(const Term* at_head, const Term* now) {
  if (at_head->is_array()) return now->is_known_by_term() && !at_head->may_be_view;
  if (at_head->has_identity() || at_head->form == Form::kEither) return false;
  for (size_t i = 0; i < std::min(at_head->items.size(), now->items.size()); ++i) {
    if (BringsView(at_head->items[i], now->items[i])) return true;
  }
  return false;
}

// Virtual objects correspond one to one, so that whatever shares one on a path does so on the
// other. With `tracks_identity`, so do tuples and views.
class Matcher {
 public:
  // With `tags_attributes`, those of instances may differ where a tag can tell them apart.
  Matcher(bool tags_attributes, bool tracks_identity)
      : tags_attributes_(tags_attributes), tracks_identity_(tracks_identity) {}

  bool Match(const Term* first, const Term* second) {
    if (first->form != second->form || first->is_fixed != second->is_fixed) return false;
    if (first->has_identity() ||
        (tracks_identity_ && (first->is_known_by_term() || second->is_known_by_term()))) {
      const auto [partner, is_new] = partners_.emplace(first, second);
      if (!is_new) return partner->second == second;
      if (!taken_.insert(second).second) return false;
    }
    if (first == second && first->items.empty()) return true;
    return HaveOneClass(first, second) &&
           std::ranges::equal(first->items, second->items,
                              [&](const Term* left, const Term* right) {
                                return first->is_array() ||
                                       (tags_attributes_ && first->form == Form::kInstance &&
                                        CanBeTagged(left) && CanBeTagged(right)) ||
                                       Match(left, right);
                              });
  }

 private:
  static bool HaveOneClass(const Term* first, const Term* second) {
    if (first->form == Form::kInput) return first->input == second->input;
    if (first->form == Form::kEither)
      return std::ranges::equal(first->items, second->items, {}, &Term::sentinel, &Term::sentinel);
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
           first->suspended == second->suspended && first->owner_class == second->owner_class;
  }

  bool tags_attributes_;
  bool tracks_identity_;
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

// The roots, and then the items of the virtual objects.
Terms Variables(trace::Machine& machine) {
  Terms variables;
  for (const Term** root : machine.Roots()) variables.push_back(*root);
  std::ranges::copy(ItemsOfObjects(machine), std::back_inserter(variables));
  return variables;
}

// Tags the state's variables so that they can also hold those of other machines of the same types.
void TagLike(Tracer& tracer, trace::State& state, const std::vector<Terms>& others) {
  tracer.builder.SetRegion(state.cursor->region);
  size_t index = 0;
  const auto tag = [&](const Term*& term) {
    Terms all = {term};
    for (const Terms& variables : others) all.push_back(variables[index]);
    ++index;
    if (CanBeTagged(term)) term = Tag(tracer, term, CasesOf(all));
  };
  for (const Term** root : state.machine.Roots()) tag(*root);
  std::map<const Term*, const Term*> tagged;
  for (const Term* object : VirtualObjects(state.machine)) {
    Term copy = *object;
    std::ranges::for_each(copy.items, tag);
    if (copy.items != object->items) tagged[object] = tracer.terms.Make(std::move(copy));
  }
  state.machine.Replace(tagged, tracer.terms);
}

// But for what is in virtual objects. The two have matched.
bool IsUnchanged(const Term* before, const Term* now) {
  if (before == now || before->has_identity()) return true;
  return before->form == now->form && before->value == nullptr && !before->items.empty() &&
         before->input == now->input && before->literal == now->literal &&
         std::ranges::equal(before->items, now->items, IsUnchanged);
}

}  // namespace

bool SameType(const Term* first, const Term* second) {
  return Matcher(/*tags_attributes=*/true, /*tracks_identity=*/false).Match(first, second);
}

bool SameTypes(Tracer& tracer, trace::Machine& first, trace::Machine& second, bool tagging) {
  Matcher matcher(tagging, TracksIdentity(tracer, first));
  const auto same = [&](const Term** left, const Term** right) {
    return (tagging && CanBeTagged(*left) && CanBeTagged(*right)) || matcher.Match(*left, *right);
  };
  return first.HasLayoutOf(second) && std::ranges::equal(first.Roots(), second.Roots(), same);
}

trace::State Join(Tracer& tracer, trace::States states, ir::Region* scope) {
  if (states.size() == 1 && scope == nullptr) return std::move(states.front());
  std::vector<Terms> variables;
  for (trace::State& state : states) variables.push_back(Variables(state.machine));
  for (trace::State& state : states) TagLike(tracer, state, variables);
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
  const auto may_keep = [&](const Value* length) {
    const trace::Frame& frame = head_.frame();
    if (!tracer.lessons.is_hot ||
        tracer.lessons.changing_in_loops.contains({frame.profile, frame.position, length->bits}))
      return false;
    kept_lengths_.push_back(body->parameters.size());
    return true;
  };
  const std::vector<const Term**> roots = head_.machine.Roots();
  const Terms variables = Variables(head_.machine);
  varies_.items.resize(variables.size() - roots.size());
  Parameterizer parameterizer(
      tracer, body, TracksIdentity(tracer, head_.machine),
      tracer.lessons.loops_with_views.contains({head_.frame().profile, head_.frame().position}),
      may_keep);
  for (size_t i = 0; i < variables.size(); ++i) {
    auto is_varying = i < roots.size() ? varies_.roots[i] : varies_.items[i - roots.size()];
    // Using a tagged variable replaces it by its case, so it comes back as another term.
    if (variables[i]->form == Form::kEither) is_varying = true;
    parameterizer.NoteFixed(variables[i], is_varying);
  }
  const auto carry = [&](const Term*& term) {
    if (term->sentinel() >= 0)
      term = Tag(tracer, term, CasesOf({term, tracer.terms.Make({term->form, term->value})}));
    AppendVaryingValues(term, loop_->operands);
    term = parameterizer.Parameterize(term);
  };
  for (size_t i = 0; i < roots.size(); ++i) {
    if (varies_.roots[i]) carry(*roots[i]);
  }
  std::map<const Term*, const Term*> carried;
  size_t place = 0;
  for (const Term* object : VirtualObjects(head_.machine)) {
    Term copy = *object;
    for (const Term*& item : copy.items) {
      if (varies_.items[place++]) carry(item);
    }
    if (copy.items != object->items) carried[object] = tracer.terms.Make(std::move(copy));
  }
  head_.machine.Replace(carried, tracer.terms);
  head_.cursor = tracer.NewCursor(body);
  head_.checkpoint = nullptr;
  head_.last_operation = -1;
}

bool LoopVersion::Fits(Tracer& tracer, trace::State& state, Varying& must_vary) {
  tracer.AddMissingRoots(head_.machine);
  varies_.roots.resize(head_.machine.Roots().size());
  if (!SameTypes(tracer, head_.machine, state.machine, /*tagging=*/true)) return false;
  const Terms at_head = Variables(head_.machine);
  const Terms now = Variables(state.machine);
  const size_t roots = varies_.roots.size();
  must_vary.items.resize(now.size() - roots);
  bool fits = true;
  for (size_t i = 0; i < now.size(); ++i) {
    const bool varies = i < roots ? varies_.roots[i] : varies_.items[i - roots];
    const bool unchanged = IsUnchanged(at_head[i], now[i]);
    if (varies || !unchanged) (i < roots ? must_vary.roots[i] : must_vary.items[i - roots]) = true;
    const bool has_new_type = CanBeTagged(at_head[i]) &&
                              CasesOf({at_head[i], now[i]}).size() > CasesOf({at_head[i]}).size();
    fits = fits && (varies || unchanged) && !has_new_type;
  }
  return fits;
}

bool LoopVersion::TryToContinue(Tracer& tracer, trace::State& state, Varying& must_vary) {
  if (!Fits(tracer, state, must_vary)) return false;
  if (TracksIdentity(tracer, state.machine) &&
      !std::ranges::equal(Variables(head_.machine), Variables(state.machine),
                          std::not_fn(BringsView)) &&
      tracer.lessons.loops_with_views.emplace(state.frame().profile, state.frame().position).second)
    throw trace::Restart{};
  tracer.CreditRestOfTrip(state);
  Widen(tracer, state);
  const std::vector<const Term**> roots = state.machine.Roots();
  const Terms items = ItemsOfObjects(state.machine);
  Values values;
  for (size_t i = 0; i < roots.size(); ++i) {
    if (varies_.roots[i]) AppendVaryingValues(*roots[i], values);
  }
  for (size_t i = 0; i < items.size(); ++i) {
    if (varies_.items[i]) AppendVaryingValues(items[i], values);
  }
  bool keeps_lengths = true;
  for (const size_t i : kept_lengths_) {
    if (values[i] == loop_->operands[i]) continue;
    tracer.lessons.changing_in_loops.emplace(state.frame().profile, state.frame().position,
                                             loop_->operands[i]->bits);
    keeps_lengths = false;
  }
  if (!keeps_lengths) throw trace::Restart{};
  tracer.builder.Append(ir::Op::kContinue, values)->target = loop_;
  return true;
}

void LoopVersion::Widen(Tracer& tracer, trace::State& state) {
  if (SameTypes(tracer, head_.machine, state.machine, /*tagging=*/true))
    TagLike(tracer, state, {Variables(head_.machine)});
}

bool Anticipate(Tracer& tracer, trace::State& entry, trace::States& later, Varying& varies) {
  std::vector<Terms> variables;
  for (trace::State& state : later) {
    if (!SameTypes(tracer, entry.machine, state.machine, /*tagging=*/true)) return false;
    variables.push_back(Variables(state.machine));
  }
  const Terms first = Variables(entry.machine);
  const size_t roots = entry.machine.Roots().size();
  varies.roots.resize(roots);
  varies.items.assign(first.size() - roots, false);
  for (const Terms& now : variables) {
    for (size_t i = 0; i < first.size(); ++i) {
      // What has just been made real is likely to stay that object.
      if (!IsUnchanged(first[i], now[i]) && first[i]->born == 0)
        (i < roots ? varies.roots[i] : varies.items[i - roots]) = true;
    }
  }
  TagLike(tracer, entry, variables);
  return true;
}

}  // namespace stillframe::capture
