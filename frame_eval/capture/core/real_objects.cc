#include "frame_eval/capture/core/real_objects.h"

#include <algorithm>

#include "frame_eval/capture/core/context.h"
#include "frame_eval/capture/core/snapshots.h"
#include "frame_eval/capture/core/unrolling.h"
#include "frame_eval/cpython/layouts.h"
#include "frame_eval/hook/fresh_frame.h"
#include "frame_eval/objects/operations/plain.h"

namespace stillframe::capture::core {
namespace {

// In the order of `Operation::Kind`.
constexpr std::array kNames = {
    "take",         "test",         "are_same",  "length",       "get_element",   "set_element",
    "append",       "get_entry",    "set_entry", "get_variable", "set_variable",  "lacks_attribute",
    "hide",         "reveal",       "next",      "call",         "get_substring", "append_string",
    "require_data", "library_call", "descend",   "recurse",      "forced_deopt"};

ir::HostRole RoleOf(const Operation& operation) {
  using enum Operation::Kind;
  if (operation.draw != nullptr) return ir::HostRole::kRandomDraw;
  if (operation.kind == kLibraryCall) return ir::HostRole::kLibraryCall;
  const bool only_reads = operation.kind == kGetElement || operation.kind == kGetEntry ||
                          operation.kind == kGetVariable;
  return only_reads ? ir::HostRole::kLookup : ir::HostRole::kObjects;
}

bool KeepsArrays(const Operation& operation) {
  using enum Operation::Kind;
  if (operation.kind == kLibraryCall) return operation.draw != nullptr || operation.is_expensive;
  return operation.kind != kDescend && operation.kind != kRecurse && operation.kind != kForcedDeopt;
}

std::string DescribeCall(const Operation& call) {
  return (call.draw != nullptr ? "random draw: " : "library call: ") + call.name;
}

bool MayBeView(const ir::Value* array) {
  const ir::Node* node = array->node;
  return node == nullptr || IsView(node->op) || node->op == ir::Op::kBlock;
}

// The class that accepts any object, and gives just its address.
ValueClass AnyObject() { return {{Guard::Kind::kHandle}}; }

// Whether the operation that gives an object can check and unbox it too.
bool IsOneClassWithoutBox(const std::vector<ValueClass>& classes) {
  return classes.size() == 1 && !classes[0].may_be_nan;
}

Operation::Subject SubjectOf(const TypePredictor& predictor, const Operation& operation,
                             const AbstractValue* value) {
  Operation::Subject subject = {.is_likely_unboxed = predictor.IsLikelyUnboxed(value)};
  PyTypeObject* type = TypeOf(value);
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

bool HoldsIterator(const AbstractValue* value) {
  return value->form == Form::kObject
             ? objects::IsPlainIterator(value->type) || objects::IsDictView(value->type)
             : std::ranges::any_of(value->items, HoldsIterator);
}

}  // namespace

AbstractValues RealObjects::Prepare(const Operation& operation, const AbstractValues& operands,
                                    bool changes) {
  using objects::Need;
  const bool has_needs =
      operation.kind == Operation::Kind::kCall || operation.kind == Operation::Kind::kRequireData;
  AbstractValues prepared;
  for (const AbstractValue* operand : operands) {
    const bool is_first = prepared.empty();
    const Need need = operation.needs[prepared.size()];
    const bool is_stored = has_needs && need == Need::kAnything;
    Use use = !is_first && (changes || is_stored) ? Use::kKeeps : Use::kKeepsItems;
    if (!changes && (operation.kind == Operation::Kind::kGetEntry || need == Need::kKey ||
                     need == Need::kSearched || need == Need::kPrintable ||
                     operation.needs[0] == Need::kCompared || operation.needs[0] == Need::kEquated))
      use = Use::kCompares;
    prepared.push_back(Prepare(
        operand, context_.policy.needs_virtual_objects ? Use::kCompares : use, false, operands));
  }
  return prepared;
}

// Containers find a NaN by its identity, so a NaN that is stored while still in use has to be boxed
// just once. Any other float may be boxed anew each time.
const AbstractValue* RealObjects::PrepareFloat(const AbstractValue* number) {
  ir::Builder& builder = context_.builder;
  if (context_.heap.HasChangedObjects() ||
      context_.deopt.Speculate(builder.Not(builder.Apply(ir::Op::kIsNan, {number->ir_value})),
                               Reason::kNanStoredWhileInUse))
    return number;
  ir::Node* node = Emit({.expected = AnyObject().guard}, {number});
  AbstractValue likely = *number;
  likely.box = builder.graph().AddResult(node, ir::Type::Scalar(DType::kInt64));
  const AbstractValue* boxed = context_.values.Make(
      {.form = Form::kObject, .ir_value = likely.box, .prediction = context_.values.Make(likely)});
  context_.path.Replace(number, boxed);
  return boxed;
}

// A value with identity is materialised by an operation of its own, so that all its uses get the
// same object. The operation itself boxes the other operands.
const AbstractValue* RealObjects::Prepare(const AbstractValue* value, Use use, bool is_held,
                                          const AbstractValues& operands) {
  value = context_.path.Latest(value);
  if (value->form == Form::kCell) BailOut(Reason::kKeepingClosureInRealObject);
  if (value->has_identity() || value->is_iterator() || value->form == Form::kFunction ||
      value->form == Form::kPartial || value->form == Form::kFlat)
    return Materialize(value);
  if (value->input >= 0) return value;
  if (value->is_array() && value->items.empty() && MayBeView(value->ir_value)) return Box(value);
  const bool is_float = value->is_float();
  const bool is_shared =
      use != Use::kCompares && (is_float || value->has_virtual_identity()) &&
      (is_held || context_.locals.IsShared(value, context_.path.state().frame_state, operands));
  if (use == Use::kKeeps && is_shared) return is_float ? PrepareFloat(value) : Materialize(value);
  if (value->literal != nullptr || value->items.empty() || value->form == Form::kUnion)
    return value;
  AbstractValue copy = *value;
  for (const AbstractValue*& item : copy.items)
    item = Prepare(
        item, use == Use::kCompares || value->form != Form::kTuple ? Use::kCompares : Use::kKeeps,
        is_shared, operands);
  return copy.items == value->items ? value : context_.values.Make(std::move(copy));
}

const AbstractValue* RealObjects::Box(const AbstractValue* view) {
  ir::Node* node = Emit({.expected = AnyObject().guard}, {view});
  AbstractValue boxed = *view;
  boxed.items = {context_.values.Make(
      {Form::kObject, context_.builder.graph().AddResult(node, ir::Type::Scalar(DType::kInt64))})};
  const AbstractValue* successor = context_.values.Make(std::move(boxed));
  context_.path.Replace(view, successor);
  return successor;
}

const AbstractValue* RealObjects::Materialize(const AbstractValue* value) {
  value = context_.path.Latest(value);
  if (value->form == Form::kObject) return value;
  AbstractValue contents = *value;
  const bool is_container = value->has_identity() || value->form == Form::kTuple;
  const Use use =
      is_container && !context_.policy.needs_virtual_objects && value->literal == nullptr
          ? Use::kKeeps
          : Use::kCompares;
  for (const AbstractValue*& item : contents.items) item = Prepare(item, use, false, {value});
  ir::Node* node =
      Emit({.expected = AnyObject().guard}, {context_.values.Make(std::move(contents))});
  AbstractValue real = {
      .form = Form::kObject,
      .ir_value = context_.builder.graph().AddResult(node, ir::Type::Scalar(DType::kInt64)),
      .type = TypeOf(value),
      .prediction = value,
      .length = value->form == Form::kTuple ? static_cast<int>(value->items.size()) : -1};
  if (real.type != nullptr && !IsPermanent(AsObject(real.type))) {
    real.class_input = context_.inputs.Canonical(ClassOf(value));
  }
  const bool is_new = value->input < 0 && value->form != Form::kConstant;
  real.created_at = is_new ? context_.heap.Now() : 0;
  const AbstractValue* made = context_.values.Make(std::move(real));
  if (is_new) context_.path.Replace(value, made);
  return made;
}

ir::Node* RealObjects::Emit(Operation operation, const AbstractValues& operands, ir::Exit* exit) {
  if (context_.policy.runs_on_device) {
    if (operation.kind != Operation::Kind::kLibraryCall) BailOut(Reason::kObjectsOnNpu);
    BailOut({Reason::kLibraryCallOnNpu, DescribeCall(operation)});
  }
  if (context_.policy.needs_virtual_objects && operation.kind != Operation::Kind::kLibraryCall &&
      operation.kind != Operation::Kind::kForcedDeopt)
    UnrollIfShort(context_);
  const bool takes_from_result =
      operation.kind == Operation::Kind::kGetElement && operands[0]->form == Form::kObject;
  if (context_.policy.is_serialized && operation.portable.empty() && !takes_from_result) {
    if (operation.name.empty()) BailOut(Reason::kExportOfObjectOperation);
    BailOut({Reason::kExportOfCall, DescribeCall(operation)});
  }
  if (!operands.empty()) operation.subject = SubjectOf(predictor, operation, operands[0]);
  for (size_t i = 0; i < operands.size(); ++i) {
    operation.stores_iterator |=
        (i > 0 || operands[i]->form != Form::kObject) && HoldsIterator(operands[i]);
  }
  PlannedSnapshot planned = PlanValues(operands);
  operation.operands = std::move(planned.plan);
  for (size_t i = 0; i < std::min(operands.size(), operation.places.size()); ++i) {
    const DeoptValue& deopt_value = operation.operands.deopt_values[operation.operands.values[i]];
    operation.places[i] = {deopt_value.form, deopt_value.index};
  }
  if (exit == nullptr) exit = context_.deopt.OperationExit();
  ir::Node* node =
      context_.builder.Append(ir::Op::kHost, {planned.values.begin(), planned.values.end()});
  node->exit = exit;
  node->label = operation.kind == Operation::Kind::kLibraryCall
                    ? operation.name
                    : kNames[static_cast<int>(operation.kind)];
  if (operation.object && PyUnicode_Check(operation.object.get()))
    node->label += " " + ToString(operation.object.get());
  auto& host = node->Get<ir::HostAttributes>();
  host.role = RoleOf(operation);
  host.keeps_arrays = KeepsArrays(operation);
  host.exposes_bits = operation.exposes_bits;
  host.operation = context_.graph.AddOperation(std::move(operation));
  return node;
}

// Sets what the operation checks its result against. Returns the input that the result must be, or
// be an instance of, if there is one.
const AbstractValue* RealObjects::Expect(Operation& operation, const ValueClass& expected) {
  operation.expected = expected.guard;
  if (!expected.weak) return nullptr;
  const AbstractValue* input = context_.inputs.ReadReferent(expected.weak.get());
  if (expected.guard.kind == Guard::Kind::kWeakIdentity) {
    operation.same_as = input->input;
  } else {
    operation.instance_of = input->input;
    operation.expected = AnyObject().guard;
  }
  return input;
}

const AbstractValue* RealObjects::Receive(Operation operation, const AbstractValues& operands,
                                          const ValueClass& expected, const AbstractValue* likely,
                                          ir::Exit* exit) {
  const Guard& guard = expected.guard;
  const AbstractValue* input = Expect(operation, expected);
  operation.refuses_nan =
      guard.is_scalar() && !expected.may_be_nan && context_.policy.is_observable;
  ir::Node* node = Emit(std::move(operation), operands, exit);
  const auto add_result = [&](ir::Type type) {
    return context_.builder.graph().AddResult(node, std::move(type));
  };
  if (guard.kind == Guard::Kind::kWeakIdentity) return input;
  if (guard.kind == Guard::Kind::kIdentity) return context_.values.Constant(guard.object.get());
  if (guard.kind == Guard::Kind::kAnything) return context_.values.None();
  if (guard.is_numeric()) {
    return context_.values.Make(context_.values.Unboxed(guard, add_result));
  }
  return context_.values.Make({.form = Form::kObject,
                               .ir_value = add_result(ir::Type::Scalar(DType::kInt64)),
                               .type = guard.type,
                               .class_input = input,
                               .prediction = likely != nullptr ? likely : predictor.Like(nullptr),
                               .length = static_cast<int>(guard.length)});
}

// Feedback is kept with the user's instruction, since all callers share the prelude's functions. A
// slot inside the prelude has its position there added to its number.
int RealObjects::NewFeedbackSlot() {
  constexpr int kSlotsPerPosition = 1000;
  const Frame& frame = context_.path.before().frame();
  return feedback_slot_count_++ +
         (frame.profile->is_prelude ? (frame.position + 1) * kSlotsPerPosition : 0);
}

FeedbackSlot& RealObjects::FeedbackSlotAt(int number) {
  const Frame& frame = context_.path.UsersFrame();
  return frame.profile->feedback_slots[{frame.position, number}];
}

std::vector<ValueClass> RealObjects::Predict(int feedback_slot, const AbstractValue* likely,
                                             const FeedbackSlot* other) {
  const std::optional<ValueClass> likeliest = TypePredictor::ClassOf(likely);
  std::vector<ValueClass> classes =
      FeedbackSlotAt(feedback_slot).Predict(likeliest.has_value() ? &*likeliest : nullptr, other);
  for (ValueClass& predicted : classes) predicted.may_be_nan &= context_.policy.is_observable;
  return classes;
}

const FeedbackSlot* RealObjects::ObservedResults(const Operation& operation) const {
  using enum Operation::Kind;
  const Frame& frame = context_.path.before().frame();
  const bool is_whole_instruction =
      frame.instruction().opcode == cpython::Opcode::kLoadAttribute
          ? operation.kind == kGetVariable
          : operation.kind == kGetElement || operation.kind == kGetEntry;
  const auto& slots = frame.profile->feedback_slots;
  const auto found = slots.find({frame.position, CodeProfile::kSlotOfResults});
  return is_whole_instruction && found != slots.end() ? &found->second : nullptr;
}

const AbstractValue* RealObjects::Choose(const AbstractValue* object,
                                         const std::vector<ValueClass>& classes,
                                         int feedback_slot) {
  size_t chosen = 0;
  for (; chosen + 1 < classes.size(); ++chosen) {
    Operation test = {Operation::Kind::kTest};
    Expect(test, classes[chosen]);
    if (context_.path.Decide(Ask(std::move(test), {object}, DType::kBool))) break;
  }
  const AbstractValue* opened = Receive({}, {object}, classes[chosen], object->prediction,
                                        context_.deopt.OperationExit(feedback_slot));
  if (!classes[chosen].may_be_nan) return opened;
  AbstractValue number = *opened;
  number.box = object->ir_value;
  return context_.values.Make(std::move(number));
}

const AbstractValue* RealObjects::Load(Operation operation, const AbstractValues& operands,
                                       const AbstractValue* likely) {
  const AbstractValues prepared = Prepare(operation, operands, /*changes=*/false);
  context_.locals.survey.NoteGuessedClass();
  const int feedback_slot = NewFeedbackSlot();
  const std::vector<ValueClass> classes =
      context_.heap.HasChangedObjects()
          ? std::vector<ValueClass>()
          : Predict(feedback_slot, likely, ObservedResults(operation));
  if (IsOneClassWithoutBox(classes)) {
    return Receive(std::move(operation), prepared, classes[0], likely,
                   context_.deopt.OperationExit(feedback_slot));
  }
  const AbstractValue* object = Receive(std::move(operation), prepared, AnyObject(), likely);
  if (classes.empty()) return object;
  if (classes.size() <= tuning::kMostClassesAtLoad && context_.path.CanDecide())
    return Choose(object, classes, feedback_slot);
  AbstractValue unchecked = *object;
  unchecked.feedback = &FeedbackSlotAt(feedback_slot);
  return context_.values.Make(std::move(unchecked));
}

const AbstractValue* RealObjects::Create(Operation operation, const AbstractValues& operands,
                                         const AbstractValue* prediction) {
  const AbstractValues prepared = Prepare(operation, operands, /*changes=*/false);
  // A copy of a real list is real.
  if (TypeOf(prediction) == &PyList_Type && TypeOf(prepared[0]) == &PyList_Type &&
      !predictor.IsLikelyUnboxed(prepared[0]))
    predictor.NoteReal(prediction);
  AbstractValue made = *Receive(std::move(operation), prepared, AnyObject(), prediction);
  made.type = TypeOf(prediction);
  made.class_input = prediction->class_input;
  made.length = prediction->length;
  made.created_at = context_.heap.Now();
  return context_.values.Make(std::move(made));
}

ir::Value* RealObjects::Ask(Operation operation, const AbstractValues& operands,
                            std::optional<DType> dtype) {
  const AbstractValues prepared = Prepare(operation, operands, /*changes=*/false);
  ir::Node* node = Emit(std::move(operation), prepared);
  return dtype.has_value() ? context_.builder.graph().AddResult(node, ir::Type::Scalar(*dtype))
                           : nullptr;
}

const AbstractValue* RealObjects::Change(Operation operation, const AbstractValues& operands,
                                         const AbstractValue* likely) {
  const AbstractValues prepared = Prepare(operation, operands, /*changes=*/true);
  const bool may_raise_once = operation.kind == Operation::Kind::kNext;
  context_.deopt_points.NoteChangeOf(prepared[0]);
  return context_.heap.ChangeOnce([&] {
    const bool drops = likely != nullptr && likely->Is(Py_None);
    return Receive(std::move(operation), prepared, drops ? ValueClass{} : AnyObject(), likely,
                   may_raise_once ? context_.deopt.ExitBeforeInstruction() : nullptr);
  });
}

const AbstractValue* RealObjects::Recurse(Operation operation, const AbstractValues& operands,
                                          const AbstractValue* likely) {
  AbstractValues prepared = Prepare(operation, operands, /*changes=*/true);
  // A direct call can pass only numbers and addresses, and check only for numbers and constants.
  for (const AbstractValue*& argument : std::span(prepared).subspan(1)) {
    if (!argument->is_numeric() && argument->form != Form::kUnion &&
        argument->form != Form::kComplex)
      argument = Materialize(argument);
  }
  const int feedback_slot = NewFeedbackSlot();
  std::vector<ValueClass> classes = Predict(feedback_slot, likely);
  // Only a check can miss, and so find out that the result is a number which needs no box.
  const Frame& frame = context_.path.before().frame();
  if (classes.empty() && !FeedbackSlotAt(feedback_slot).IsMegamorphic() &&
      frame.bytecode()[frame.position + 1].opcode != cpython::Opcode::kPop)
    classes = {{{Guard::Kind::kInt, &PyLong_Type}}};
  const bool is_checked =
      IsOneClassWithoutBox(classes) &&
      (classes[0].guard.is_numeric() || classes[0].guard.kind == Guard::Kind::kIdentity);
  context_.deopt_points.NoteChangeOf(prepared[0]);
  return context_.heap.ChangeOnce([&] {
    return Receive(std::move(operation), prepared, is_checked ? classes[0] : AnyObject(), likely,
                   context_.deopt.ExitInCall(feedback_slot));
  });
}

const AbstractValue* RealObjects::CallLibrary(Operation operation, AbstractValues operands,
                                              const AbstractValue* likely, bool writes) {
  for (const AbstractValue*& operand : operands)
    operand =
        writes && operand->has_identity() ? Materialize(operand) : context_.path.Latest(operand);
  const int feedback_slot = NewFeedbackSlot();
  // The classes that the call has returned at run time take precedence over the guess.
  std::vector<ValueClass> classes = Predict(feedback_slot, nullptr);
  const std::optional<ValueClass> guess = TypePredictor::ClassOf(likely);
  if (classes.empty() && guess.has_value() && !FeedbackSlotAt(feedback_slot).IsMegamorphic())
    classes = {{guess->guard, guess->weak}};
  const bool is_optional = operation.is_repeated;
  const bool is_repeated = is_optional || context_.path.state().transaction != nullptr;
  if (writes || !is_repeated) context_.deopt_points.NoteWrite();
  if (is_optional) context_.deopt_points.PrepareForTransaction();
  context_.graph.NoteArithmetic();
  operation.is_repeated = is_repeated;
  operation.place = &context_.path.state().frame_state.frames[0].instruction();
  const Frame& caller = context_.path.UsersFrame();
  const bool is_inlined =
      context_.hints.recurses || &caller != context_.path.before().frame_state.frames.data();
  if (is_inlined && !is_optional && operation.draw == nullptr &&
      !context_.policy.needs_virtual_objects) {
    operation.caller_code = NewPlaceholderCode(caller.bytecode().code(), caller.instruction().line);
    operation.caller_function = caller.globals_owner()->input;
  }
  const ValueClass expected = likely != nullptr && likely->Is(Py_None) ? ValueClass{}
                              : IsOneClassWithoutBox(classes)          ? classes[0]
                                                                       : AnyObject();
  const AbstractValue* result = Receive(std::move(operation), operands, expected, likely,
                                        is_repeated ? context_.deopt.OperationExit(feedback_slot)
                                                    : context_.deopt.ExitInCall(feedback_slot));
  context_.builder.region()->nodes.back()->is_optional = is_optional;
  return result;
}

const AbstractValue* RealObjects::Open(const AbstractValue* value) {
  value = context_.path.Latest(value);
  // The slot is taken even if this path does not need it, so that all paths number slots alike.
  const int feedback_slot = NewFeedbackSlot();
  if (value->form != Form::kObject || value->type != nullptr) return value;
  context_.locals.survey.NoteGuessedClass();
  const std::vector<ValueClass> classes =
      Predict(feedback_slot, value->prediction, value->feedback);
  if (FeedbackSlotAt(feedback_slot).IsMegamorphic()) return value;
  if (classes.empty()) {
    // This check always fails. Its exit records the object's class, and the region is then compiled
    // again.
    Emit({.expected = {Guard::Kind::kMissing}}, {value},
         context_.deopt.OperationExit(feedback_slot));
    BailOut(Reason::kUnknownType);
  }
  if (classes.size() > 1) context_.path.RequireDecisions();
  const AbstractValue* opened = Choose(value, classes, feedback_slot);
  context_.path.Replace(value, opened);
  return opened;
}

std::optional<AbstractValues> RealObjects::Items(const AbstractValue* sequence) {
  if (sequence->form != Form::kObject) {
    std::optional<AbstractValues> items = context_.inputs.Items(sequence);
    for (size_t i = 0; items.has_value() && i < items->size(); ++i) {
      if ((*items)[i]->form == Form::kObject) (*items)[i] = Open((*items)[i]);
    }
    return items;
  }
  if (sequence->length < 0) return std::nullopt;
  AbstractValues items;
  for (int i = 0; i < sequence->length; ++i) {
    items.push_back(Open(Element(sequence, context_.builder.Int(i), predictor.Item(sequence, i))));
  }
  return items;
}

const AbstractValue* RealObjects::Element(const AbstractValue* sequence, ir::Value* index,
                                          const AbstractValue* likely) {
  return Load({Operation::Kind::kGetElement}, {sequence, context_.values.Python(index)}, likely);
}

const AbstractValue* RealObjects::ClassOf(const AbstractValue* value) {
  if (value->form == Form::kInstance) return value->items[0];
  if (value->class_input != nullptr) return value->class_input;
  PyObject* type = AsObject(TypeOf(value));
  return IsPermanent(type)
             ? context_.inputs.AsInput(context_.values.Constant(type))
             : context_.inputs.Read(Source::Kind::kClass, context_.inputs.AsInput(value));
}

ir::Value* RealObjects::IsSame(const AbstractValue* object, const AbstractValue* fixed) {
  return Ask({.kind = Operation::Kind::kTest, .same_as = context_.inputs.AsInput(fixed)->input},
             {object}, DType::kBool);
}

}  // namespace stillframe::capture::core
