#include "frame_eval/capture/core/real_objects.h"

#include <algorithm>

#include "frame_eval/capture/core/context.h"
#include "frame_eval/capture/core/snapshots.h"
#include "frame_eval/cpython/layouts.h"
#include "frame_eval/hook/fresh_frame.h"
#include "frame_eval/objects/operations/plain.h"

namespace stillframe::trace {
namespace {

// In the order of `Operation::Kind`.
constexpr std::array kNames = {
    "take",    "test",      "are_same",  "length",       "get_element",  "set_element",
    "append",  "get_entry", "set_entry", "get_variable", "set_variable", "lacks_attribute",
    "hide",    "reveal",    "next",      "call",         "require_data", "library_call",
    "descend", "recurse",   "trip"};

bool MayBeView(const ir::Value* array) {
  const ir::Node* node = array->node;
  return node == nullptr || IsView(node->op) || node->op == ir::Op::kBlock;
}

ValueClass Unopened() { return {{Guard::Kind::kHandle}}; }

Operation::Subject SubjectOf(const Models& models, const Operation& operation, const Term* term) {
  Operation::Subject subject = {.is_likely_native = models.IsLikelyNative(term)};
  PyTypeObject* type = TypeOf(term);
  if (type == nullptr) return subject;
  if (IsPermanent(AsObject(type))) subject.type = type;
  if (PyType_HasFeature(type, Py_TPFLAGS_TUPLE_SUBCLASS) != 0) subject.type = &PyTuple_Type;
  if (operation.kind == Operation::Kind::kLacksAttribute) {
    subject.has_no_dict =
        type->tp_dictoffset == 0 && !PyType_HasFeature(type, Py_TPFLAGS_MANAGED_DICT);
  } else if (operation.object && PyUnicode_Check(operation.object.get())) {
    const PyObject* found = cpython::FindInType(type, operation.object.get());
    subject.has_no_dict = found != nullptr && found->ob_type->tp_descr_set != nullptr;
  }
  return subject;
}

bool HoldsIterator(const Term* term) {
  return term->form == Form::kObject
             ? objects::IsPlainIterator(term->type) || objects::IsDictView(term->type)
             : std::ranges::any_of(term->items, HoldsIterator);
}

}  // namespace

Terms RealObjects::Prepare(const Operation& operation, const Terms& operands, bool changes) {
  const std::string_view needs = operation.needs;
  Terms prepared;
  for (const Term* operand : operands) {
    const bool is_first = prepared.empty();
    const char need = needs.empty() ? ' ' : needs[std::min(prepared.size(), needs.size() - 1)];
    Use use = !is_first && (changes || need == 'a') ? Use::kKeeps : Use::kKeepsItems;
    if (!changes &&
        (operation.kind == Operation::Kind::kGetEntry ||
         std::string_view("kcst").find(need) != std::string_view::npos || needs == "ca"))
      use = Use::kCompares;
    prepared.push_back(
        Prepare(operand, tracer_.NeedsVirtualObjects() ? Use::kCompares : use, false, operands));
  }
  return prepared;
}

// Containers find a NaN by its identity. Any other float may be boxed anew each time.
const Term* RealObjects::PrepareFloat(const Term* number) {
  ir::Builder& builder = tracer_.builder;
  if (tracer_.HasChangedObjects() ||
      tracer_.Speculate(builder.Not(builder.Apply(ir::Op::kIsNan, {number->value})),
                        "a NaN is stored while it is in use"))
    return number;
  ir::Node* node = Emit({.expected = Unopened().guard}, {number});
  const Term* boxed =
      tracer_.terms.Make({.form = Form::kObject,
                          .value = builder.graph().AddResult(node, ir::Type::Scalar(DType::kInt64)),
                          .model = number});
  tracer_.Replace(number, boxed);
  return boxed;
}

// What has identity is made real by itself, so that it is one object wherever it goes.
const Term* RealObjects::Prepare(const Term* term, Use use, bool is_held, const Terms& operands) {
  term = tracer_.Latest(term);
  if (term->form == Form::kCell) Unsupported("keeping a closure in a real object");
  if (term->has_identity() || term->is_iterator() || term->form == Form::kFunction ||
      term->form == Form::kPartial || term->form == Form::kFlat)
    return Realize(term);
  if (term->input >= 0) return term;
  if (term->is_array() && term->items.empty() && MayBeView(term->value)) return Box(term);
  const bool is_float = term->is_scalar() && IsFloat(term->dtype());
  const bool is_shared =
      use != Use::kCompares && (is_float || term->is_known_by_term()) &&
      (is_held || tracer_.locals.IsShared(term, tracer_.state().machine, operands));
  if (use == Use::kKeeps && is_shared) return is_float ? PrepareFloat(term) : Realize(term);
  if (term->literal != nullptr || term->items.empty() || term->form == Form::kEither) return term;
  Term copy = *term;
  for (const Term*& item : copy.items)
    item = Prepare(
        item, use == Use::kCompares || term->form != Form::kTuple ? Use::kCompares : Use::kKeeps,
        is_shared, operands);
  return copy.items == term->items ? term : tracer_.terms.Make(std::move(copy));
}

const Term* RealObjects::Box(const Term* view) {
  ir::Node* node = Emit({.expected = Unopened().guard}, {view});
  Term boxed = *view;
  boxed.items = {tracer_.terms.Make(
      {Form::kObject, tracer_.builder.graph().AddResult(node, ir::Type::Scalar(DType::kInt64))})};
  const Term* successor = tracer_.terms.Make(std::move(boxed));
  tracer_.Replace(view, successor);
  return successor;
}

const Term* RealObjects::Realize(const Term* term) {
  term = tracer_.Latest(term);
  if (term->form == Form::kObject) return term;
  Term recipe = *term;
  const bool is_container = term->has_identity() || term->form == Form::kTuple;
  const Use use = is_container && !tracer_.NeedsVirtualObjects() && term->literal == nullptr
                      ? Use::kKeeps
                      : Use::kCompares;
  for (const Term*& item : recipe.items) item = Prepare(item, use, false, {term});
  ir::Node* node = Emit({.expected = Unopened().guard}, {tracer_.terms.Make(std::move(recipe))});
  Term real = {.form = Form::kObject,
               .value = tracer_.builder.graph().AddResult(node, ir::Type::Scalar(DType::kInt64)),
               .type = TypeOf(term),
               .model = term,
               .length = term->form == Form::kTuple ? static_cast<int>(term->items.size()) : -1};
  if (real.type != nullptr && !IsPermanent(AsObject(real.type))) {
    real.owner_class = tracer_.inputs.Canonical(ClassOf(term));
  }
  const bool is_new = term->input < 0 && term->form != Form::kConstant;
  real.born = is_new ? tracer_.Now() : 0;
  const Term* made = tracer_.terms.Make(std::move(real));
  if (is_new) tracer_.Replace(term, made);
  return made;
}

ir::Node* RealObjects::Emit(Operation operation, const Terms& operands, ir::Exit* exit) {
  if (tracer_.lessons.is_for_npu) {
    throw Stop{ir::ExitKind::kStep, operation.kind == Operation::Kind::kLibraryCall
                                        ? "the CPU makes the " + operation.name
                                        : "the CPU works on Python objects"};
  }
  if (tracer_.NeedsVirtualObjects() && operation.kind != Operation::Kind::kLibraryCall &&
      operation.kind != Operation::Kind::kTrip)
    tracer_.UnrollIfShort();
  const bool takes_from_result =
      operation.kind == Operation::Kind::kGetElement && operands[0]->form == Form::kObject;
  if (tracer_.lessons.exports.has_value() && operation.portable.empty() && !takes_from_result) {
    throw Stop{
        ir::ExitKind::kStep,
        operation.name.empty() ? "it works on a Python object as it runs"
                               : "a package cannot hold the " + operation.name,
        operation.name.empty()
            ? "Keep data in arrays, and in tuples, lists and dicts of a fixed length of at most 64."
            : "Make the call outside the function."};
  }
  if (!operands.empty()) operation.subject = SubjectOf(models, operation, operands[0]);
  for (size_t i = 0; i < operands.size(); ++i) {
    operation.stores_iterator |=
        (i > 0 || operands[i]->form != Form::kObject) && HoldsIterator(operands[i]);
  }
  PlannedSnapshot planned = PlanValues(operands);
  operation.operands = std::move(planned.plan);
  for (size_t i = 0; i < std::min(operands.size(), operation.places.size()); ++i) {
    const Recipe& recipe = operation.operands.recipes[operation.operands.values[i]];
    operation.places[i] = {recipe.form, recipe.index};
  }
  if (exit == nullptr) exit = tracer_.OperationExit();
  ir::Node* node =
      tracer_.builder.Append(ir::Op::kHost, {planned.values.begin(), planned.values.end()});
  node->exit = exit;
  node->keeps_arrays = operation.kind < Operation::Kind::kLibraryCall ||
                       operation.draw != nullptr || operation.is_dear;
  node->symbol = operation.name.empty() ? kNames[static_cast<int>(operation.kind)] : operation.name;
  if (operation.object && PyUnicode_Check(operation.object.get())) {
    node->symbol += " " + ToString(operation.object.get());
  }
  node->attributes = {tracer_.AddOperation(std::move(operation))};
  return node;
}

// Returns the input that the result must be, or be an instance of, if there is one.
const Term* RealObjects::Expect(Operation& operation, const ValueClass& expected) {
  operation.expected = expected.guard;
  if (!expected.weak) return nullptr;
  const Term* input = tracer_.inputs.ReadReferent(expected.weak.get());
  if (expected.guard.kind == Guard::Kind::kWeakIdentity) {
    operation.same_as = input->input;
  } else {
    operation.instance_of = input->input;
    operation.expected = Unopened().guard;
  }
  return input;
}

const Term* RealObjects::Receive(Operation operation, const Terms& operands,
                                 const ValueClass& expected, const Term* likely, ir::Exit* exit) {
  const Guard& guard = expected.guard;
  const Term* input = Expect(operation, expected);
  ir::Node* node = Emit(std::move(operation), operands, exit);
  const auto add_result = [&](ir::Type type) {
    return tracer_.builder.graph().AddResult(node, std::move(type));
  };
  if (guard.kind == Guard::Kind::kWeakIdentity) return input;
  if (guard.kind == Guard::Kind::kIdentity) return tracer_.terms.Constant(guard.object.get());
  if (guard.kind == Guard::Kind::kAnything) return tracer_.terms.None();
  if (guard.kind >= Guard::Kind::kBool && guard.kind <= Guard::Kind::kArray) {
    return tracer_.terms.Make(tracer_.terms.Unboxed(guard, add_result));
  }
  return tracer_.terms.Make({.form = Form::kObject,
                             .value = add_result(ir::Type::Scalar(DType::kInt64)),
                             .type = guard.type,
                             .owner_class = input,
                             .model = likely != nullptr ? likely : models.Like(nullptr),
                             .length = static_cast<int>(guard.length)});
}

std::vector<ValueClass> RealObjects::Predict(int site, const Term* likely) {
  const std::optional<ValueClass> likeliest = Models::ClassOf(likely);
  return tracer_.SiteAt(site).Predict(likeliest.has_value() ? &*likeliest : nullptr);
}

const Term* RealObjects::Choose(const Term* object, const std::vector<ValueClass>& classes,
                                int site) {
  size_t chosen = 0;
  for (; chosen + 1 < classes.size(); ++chosen) {
    Operation test = {Operation::Kind::kTest};
    Expect(test, classes[chosen]);
    if (tracer_.Decide(Ask(std::move(test), {object}, DType::kBool))) break;
  }
  return Receive({}, {object}, classes[chosen], object->model, tracer_.OperationExit(site));
}

const Term* RealObjects::Load(Operation operation, const Terms& operands, const Term* likely) {
  const Terms prepared = Prepare(operation, operands, /*changes=*/false);
  tracer_.locals.survey.NoteGuessedClass();
  const int site = tracer_.NewSite();
  const std::vector<ValueClass> classes =
      tracer_.HasChangedObjects() ? std::vector<ValueClass>() : Predict(site, likely);
  if (classes.size() == 1) {
    return Receive(std::move(operation), prepared, classes[0], likely, tracer_.OperationExit(site));
  }
  const Term* object = Receive(std::move(operation), prepared, Unopened(), likely);
  return classes.empty() || !tracer_.CanDecide() ? object : Choose(object, classes, site);
}

const Term* RealObjects::Create(Operation operation, const Terms& operands, const Term* model) {
  const Terms prepared = Prepare(operation, operands, /*changes=*/false);
  // A copy of a real list is real.
  if (TypeOf(model) == &PyList_Type && TypeOf(prepared[0]) == &PyList_Type &&
      !models.IsLikelyNative(prepared[0]))
    models.NoteReal(model);
  Term made = *Receive(std::move(operation), prepared, Unopened(), model);
  made.type = TypeOf(model);
  made.owner_class = model->owner_class;
  made.length = model->length;
  made.born = tracer_.Now();
  return tracer_.terms.Make(std::move(made));
}

ir::Value* RealObjects::Ask(Operation operation, const Terms& operands,
                            std::optional<DType> dtype) {
  const Terms prepared = Prepare(operation, operands, /*changes=*/false);
  ir::Node* node = Emit(std::move(operation), prepared);
  return dtype.has_value() ? tracer_.builder.graph().AddResult(node, ir::Type::Scalar(*dtype))
                           : nullptr;
}

const Term* RealObjects::Change(Operation operation, const Terms& operands, const Term* likely) {
  const Terms prepared = Prepare(operation, operands, /*changes=*/true);
  const bool may_raise_once = operation.kind == Operation::Kind::kNext;
  return tracer_.ChangeOnce(prepared[0], [&] {
    const bool drops = likely != nullptr && likely->Is(Py_None);
    return Receive(std::move(operation), prepared, drops ? ValueClass{} : Unopened(), likely,
                   may_raise_once ? tracer_.ExitBeforeInstruction() : nullptr);
  });
}

const Term* RealObjects::Recurse(Operation operation, const Terms& operands, const Term* likely) {
  const Terms prepared = Prepare(operation, operands, /*changes=*/true);
  const int site = tracer_.NewSite();
  const std::vector<ValueClass> classes = Predict(site, likely);
  return tracer_.ChangeOnce(prepared[0], [&] {
    return Receive(std::move(operation), prepared, classes.size() == 1 ? classes[0] : Unopened(),
                   likely, tracer_.ExitInCall(site));
  });
}

const Term* RealObjects::CallLibrary(Operation operation, Terms operands, const Term* likely,
                                     bool writes) {
  for (const Term*& operand : operands)
    operand = writes && operand->has_identity() ? Realize(operand) : tracer_.Latest(operand);
  const int site = tracer_.NewSite();
  // What the call has really given counts for more than a guess.
  std::vector<ValueClass> classes = Predict(site, nullptr);
  const std::optional<ValueClass> guess = Models::ClassOf(likely);
  if (classes.empty() && guess.has_value() && !tracer_.SiteAt(site).IsHopeless())
    classes = {*guess};
  const bool is_optional = operation.is_repeated;
  const bool is_repeated = is_optional || tracer_.state().transaction != nullptr;
  if (writes || !is_repeated) tracer_.NoteWrite();
  if (is_optional) tracer_.PrepareForTransaction();
  tracer_.NoteArithmetic();
  operation.is_repeated = is_repeated;
  operation.place = &tracer_.state().machine.frames[0].instruction();
  const Frame& caller = tracer_.UsersFrame();
  const bool is_inlined =
      tracer_.lessons.recurses || &caller != tracer_.state_before().machine.frames.data();
  if (is_inlined && !is_optional && operation.draw == nullptr && !tracer_.NeedsVirtualObjects()) {
    operation.caller_code = NewPlaceholderCode(caller.bytecode().code(), caller.instruction().line);
    operation.caller_function = caller.globals_owner()->input;
  }
  const ValueClass expected = likely != nullptr && likely->Is(Py_None) ? ValueClass{}
                              : classes.size() == 1                    ? classes[0]
                                                                       : Unopened();
  const Term* result =
      Receive(std::move(operation), operands, expected, likely,
              is_repeated ? tracer_.OperationExit(site) : tracer_.ExitInCall(site));
  tracer_.builder.region()->nodes.back()->is_optional = is_optional;
  return result;
}

const Term* RealObjects::Open(const Term* term) {
  term = tracer_.Latest(term);
  // Each operand has its own site, whether or not it needs one on this path.
  const int site = tracer_.NewSite();
  if (term->form != Form::kObject || term->type != nullptr) return term;
  tracer_.locals.survey.NoteGuessedClass();
  const std::vector<ValueClass> classes = Predict(site, term->model);
  if (tracer_.SiteAt(site).IsHopeless()) return term;
  if (classes.empty()) {
    // Nothing passes this, and the region is compiled again once the object has been seen.
    Emit({.expected = {Guard::Kind::kMissing}}, {term}, tracer_.OperationExit(site));
    throw Stop{ir::ExitKind::kHost, "the type of a value is not known until then"};
  }
  if (classes.size() > 1) tracer_.RequireDecisions();
  const Term* opened = Choose(term, classes, site);
  tracer_.Replace(term, opened);
  return opened;
}

std::optional<Terms> RealObjects::Items(const Term* sequence) {
  if (sequence->form != Form::kObject) {
    std::optional<Terms> items = tracer_.inputs.Items(sequence);
    for (size_t i = 0; items.has_value() && i < items->size(); ++i) {
      if ((*items)[i]->form == Form::kObject) (*items)[i] = Open((*items)[i]);
    }
    return items;
  }
  if (sequence->length < 0) return std::nullopt;
  Terms items;
  for (int i = 0; i < sequence->length; ++i) {
    items.push_back(Open(Element(sequence, tracer_.builder.Int(i), models.Item(sequence, i))));
  }
  return items;
}

const Term* RealObjects::Element(const Term* sequence, ir::Value* index, const Term* likely) {
  return Load({Operation::Kind::kGetElement}, {sequence, tracer_.terms.Python(index)}, likely);
}

const Term* RealObjects::ClassOf(const Term* term) {
  if (term->form == Form::kInstance) return term->items[0];
  if (term->owner_class != nullptr) return term->owner_class;
  PyObject* type = AsObject(TypeOf(term));
  return IsPermanent(type)
             ? tracer_.inputs.AsInput(tracer_.terms.Constant(type))
             : tracer_.inputs.Read(Source::Kind::kClass, tracer_.inputs.AsInput(term));
}

ir::Value* RealObjects::IsSame(const Term* object, const Term* fixed) {
  return Ask({.kind = Operation::Kind::kTest, .same_as = tracer_.inputs.AsInput(fixed)->input},
             {object}, DType::kBool);
}

}  // namespace stillframe::trace
