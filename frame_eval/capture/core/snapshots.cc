#include "frame_eval/capture/core/snapshots.h"

#include "absl/container/flat_hash_map.h"

namespace stillframe::trace {
namespace {

class Planner {
 public:
  explicit Planner(const Machine& machine) : machine_(machine) {}

  int Add(const Term* term) {
    std::vector<Recipe>& recipes = snapshot.plan.recipes;
    const auto [entry, added] = numbers_.emplace(term, recipes.size());
    const int number = entry->second;
    if (!added) return number;
    recipes.emplace_back();
    Recipe recipe = RecipeFor(*term);
    recipes[number] = std::move(recipe);
    return number;
  }

  PlannedSnapshot snapshot;

 private:
  Recipe RecipeFor(const Term& term) {
    if (term.input >= 0) return {.form = Form::kInput, .index = term.input};
    if (term.is_array() && !term.items.empty()) return RecipeFor(*term.items[0]);
    if (term.literal != nullptr)
      return {.form = Form::kConstant, .object = PyRef::Borrow(term.literal)};
    Recipe recipe = {.form = term.form, .object = PyRef::Borrow(term.object)};
    if (term.value != nullptr) {
      recipe.dtype = term.dtype();
      recipe.rank = term.rank();
      recipe.is_locked = term.is_locked;
      recipe.index = next_slot_;

      recipe.may_be_loaded = term.is_scalar() &&
                             (IsFloat(term.dtype()) || TypeOf(&term) == &PyLong_Type) &&
                             term.may_be_loaded();
      recipe.is_constant = term.value->is_constant();
      next_slot_ +=
          term.is_array() ? 3 + (2 * term.rank()) : SlotsOf(term.dtype());  // See `ir::Lower`.
      snapshot.values.push_back(term.value);
    }
    recipe.suspended = term.suspended;
    if (term.suspended != nullptr) recipe.index = term.cell;
    if (term.form == Form::kCell) recipe.items = {Add(machine_.cells.at(term.cell))};
    recipe.is_named = term.form == Form::kTuple && term.owner_class != nullptr;
    if (recipe.is_named) recipe.items = {Add(term.owner_class)};
    for (const Term* item : term.items) recipe.items.push_back(Add(item));
    return recipe;
  }

  const Machine& machine_;
  absl::flat_hash_map<const Term*, int> numbers_;
  int next_slot_ = 0;
};

}  // namespace

PlannedSnapshot PlanValues(const Terms& values) {
  const Machine without_cells;
  Planner planner(without_cells);
  for (const Term* value : values) planner.snapshot.plan.values.push_back(planner.Add(value));
  return std::move(planner.snapshot);
}

PlannedSnapshot PlanSnapshot(const Machine& machine, const std::vector<HeapVariable>& variables,
                             const Term* result) {
  Planner planner(machine);
  SnapshotPlan& plan = planner.snapshot.plan;
  for (size_t i = 0; i < machine.writes.size(); ++i) {
    if (machine.writes[i]->form == Form::kEmpty) continue;
    plan.writes.push_back(
        {variables[i].holder, PyRef::Borrow(variables[i].name), planner.Add(machine.writes[i])});
  }
  if (result != nullptr) {
    plan.values = {planner.Add(result)};
    return std::move(planner.snapshot);
  }
  for (const Frame& frame : machine.frames) {
    SnapshotPlan::Frame planned = {planner.Add(frame.function), frame.position, frame.use, {}};
    for (const Term* slot : frame.slots) planned.slots.push_back(planner.Add(slot));
    plan.frames.push_back(std::move(planned));
  }
  return std::move(planner.snapshot);
}

}  // namespace stillframe::trace
