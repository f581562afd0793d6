#include "frame_eval/capture/core/real_objects.h"

#include <algorithm>

#include "frame_eval/capture/core/context.h"
#include "frame_eval/capture/core/snapshots.h"
#include "frame_eval/capture/core/unrolling.h"
#include "frame_eval/cpython/layouts.h"
#include "frame_eval/feedback/observations.h"
#include "frame_eval/hook/fresh_frame.h"
#include "frame_eval/objects/operations/definition.h"
#include "frame_eval/objects/operations/lookups.h"
#include "frame_eval/objects/operations/number_word.h"
#include "frame_eval/objects/operations/packed_sequences.h"
#include "frame_eval/objects/operations/plain.h"

namespace stillframe::capture::core {
namespace {

ir::HostRole RoleOf(const Operation& operation) {
  if (operation.draw != nullptr) return ir::HostRole::kRandomDraw;
  if (operation.kind == Operation::Kind::kLibraryCall) return ir::HostRole::kLibraryCall;
  return EffectsOf(operation).looks_up ? ir::HostRole::kLookup : ir::HostRole::kObjects;
}

bool ExitsWherePythonRaises(const Operation& operation) {
  return !operation.may_give_null && !operation.is_fallback &&
         EffectsOf(operation).fails_where_python_raises;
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

// What has only been `None` so far is likely to be something else one day. And an instance may be
// `None` the next time, unless the program goes on to use one of its attributes.
bool MayBeOptional(const ValueClass& seen, const Frame& frame) {
  if (seen.guard.object.get() == Py_None) return true;
  if (seen.guard.kind != Guard::Kind::kInstance) return false;
  const cpython::Opcode next = frame.bytecode()[frame.position + 1].opcode;
  return next != cpython::Opcode::kLoadAttribute && next != cpython::Opcode::kStoreAttribute;
}

Operation::Subject SubjectOf(const TypePredictor& predictor, const Operation& operation,
                             const AbstractValue* value) {
  Operation::Subject subject = {.is_likely_unboxed = predictor.IsLikelyUnboxed(value)};
  PyTypeObject* type = TypeOf(value);
  if (type == nullptr) return subject;
  if (IsPermanent(AsObject(type))) subject.type = type;
  if (PyType_HasFeature(type, Py_TPFLAGS_TUPLE_SUBCLASS) != 0) subject.type = &PyTuple_Type;
  if (objects::IsPackedSequence(type) && type != &PyBytes_Type && type != &PyByteArray_Type) {
    subject.typecode = objects::TypecodeOf(TypePredictor::ExampleOf(value));
    if (subject.typecode == 0)
      subject.typecode = operation.expected.kind == Guard::Kind::kInt ? 'i' : 'd';
  }
  if (operation.kind == Operation::Kind::kLacksAttribute) {
    subject.has_no_dict =
        type->tp_dictoffset == 0 && !PyType_HasFeature(type, Py_TPFLAGS_MANAGED_DICT);
  } else if (operation.object && PyUnicode_Check(operation.object.get())) {
    const PyObject* found = cpython::FindInType(type, operation.object.get());
    subject.has_no_dict = found != nullptr && found->ob_type->tp_descr_set != nullptr;
  }
  if (operation.object && !subject.has_no_dict && IsOrdinaryClass(type)) {
    PyObject* example = TypePredictor::ExampleOf(value);
    subject.is_likely_to_have_dict =
        example != nullptr && cpython::ExistingDictOf(example) != nullptr;
    subject.may_have_dict = subject.is_likely_to_have_dict || cpython::HasNoRoomForNames(type);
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
                     need == Need::kKeys || need == Need::kComparable || need == Need::kSearched ||
                     need == Need::kBuiltIn || operation.needs[0] == Need::kCompared ||
                     operation.needs[0] == Need::kEquated))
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
      use != Use::kCompares &&
      (is_float || value->has_virtual_identity() || value->form == Form::kMethod) &&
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
  AbstractValue real = {
      .form = Form::kObject,
      .ir_value = value->is_real() && HasAddresses()
                      ? context_.inputs.AddressOf(value)
                      : Receive({}, {context_.values.Make(std::move(contents))}, AnyObject(), value)
                            ->ir_value,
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

const AbstractValue* RealObjects::Unchecked(const AbstractValue* value) {
  value = context_.path.Latest(value);
  if (value->is_unchecked()) return value;
  const bool has_no_identity =
      value->is_numeric() || value->form == Form::kUnion || value->form == Form::kComplex;
  const AbstractValue* real =
      has_no_identity ? Receive({}, Prepare({}, {value}, /*changes=*/false), AnyObject(), value)
                      : Materialize(Prepare(value, Use::kCompares, false, {value}));
  return context_.values.Make(
      {.form = Form::kObject,
       .ir_value = real->ir_value,
       .prediction = real->prediction,
       .feedback =
           predictor.ClassesOf(value->form == Form::kUnion ? value->items : AbstractValues{value}),
       .created_at = real->created_at});
}

bool RealObjects::HasAddresses() const {
  return context_.policy.can_use_real_objects && !context_.policy.needs_virtual_objects;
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
  if (ExitsWherePythonRaises(operation) && context_.deopt.IsGenericIf(kFails))
    BailOut(Reason::kOperationFails);
  if (!operands.empty()) operation.subject = SubjectOf(predictor, operation, operands[0]);
  operation.has_string_key = operands.size() > 1 && TypeOf(operands[1]) == &PyUnicode_Type;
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
                    : objects::DefinitionOf(operation.kind).name;
  if (operation.object && PyUnicode_Check(operation.object.get()))
    node->label += " " + ToString(operation.object.get());
  auto& host = node->Get<ir::HostAttributes>();
  host.role = RoleOf(operation);
  host.keeps_arrays = !MayChangeArrays(operation);
  host.exposes_bits = operation.exposes_bits;
  host.operation = context_.graph.AddOperation(std::move(operation));
  return node;
}

// Sets what the operation checks its result against. Returns the input that the result must be, or
// be an instance of, if there is one.
const AbstractValue* RealObjects::Expect(Operation& operation, const ValueClass& expected) {
  operation.expected = expected.guard;
  if (!expected.weak) return nullptr;
  if (expected.guard.kind == Guard::Kind::kInstance) predictor.NoteClass(expected.guard.type);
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
  return Checked(expected, input, add_result, likely);
}

const AbstractValue* RealObjects::Checked(const ValueClass& known, const AbstractValue* input,
                                          absl::FunctionRef<ir::Value*(ir::Type)> new_value,
                                          const AbstractValue* likely) {
  const Guard& guard = known.guard;
  if (guard.kind == Guard::Kind::kWeakIdentity) return input;
  if (guard.kind == Guard::Kind::kIdentity) return context_.values.Constant(guard.object.get());
  if (guard.kind == Guard::Kind::kAnything) return context_.values.None();
  if (guard.is_numeric()) return context_.values.Make(context_.values.Unboxed(guard, new_value));
  return context_.values.Make({.form = Form::kObject,
                               .ir_value = new_value(ir::Type::Scalar(DType::kInt64)),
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

const FeedbackSlot* RealObjects::ObservedResults(const Operation& operation,
                                                 const AbstractValues& operands) const {
  using enum Operation::Kind;
  const Frame& frame = context_.path.before().frame();
  const cpython::Instruction& instruction = frame.instruction();
  const auto at_depth = [&](bool applies, int64_t depth = 1) {
    return applies ? frame.profile->FindSlot(frame.position,
                                             CodeProfile::SlotOfResult(static_cast<int>(depth)))
                   : nullptr;
  };
  if (instruction.opcode == cpython::Opcode::kLoadAttribute)
    return at_depth(operation.kind == kGetVariable);
  if (instruction.opcode == cpython::Opcode::kGetItem)
    return at_depth(operation.kind == kGetElement || operation.kind == kGetEntry);
  if (operation.kind == kLibraryCall) return at_depth(instruction.opcode == cpython::Opcode::kCall);
  if (operation.kind == kCall)
    return at_depth(operation.object.get() == objects::StoredAttributeFunction());
  if (operation.kind != kGetElement) return nullptr;
  if (instruction.opcode == cpython::Opcode::kUnpack)
    return at_depth(operands[1]->ir_value->is_constant(), operands[1]->ir_value->bits + 1);
  return at_depth(instruction.opcode == cpython::Opcode::kForNext &&
                  IsIndexingIterator(frame.slots.end()[-instruction.argument]->form));
}

const FeedbackSlot* RealObjects::ObservedOperands(const AbstractValue* value) const {
  const Frame& frame = context_.path.before().frame();
  if (frame.position == kReturned) return nullptr;
  for (int depth = ObservedOperandCount(frame.instruction()); depth > 0; --depth) {
    if (frame.slots.end()[-depth] == value)
      return frame.profile->FindSlot(frame.position, CodeProfile::SlotOfOperand(depth));
  }
  return nullptr;
}

// After further misses, the ints are likely to be too large for the word.
bool RealObjects::SuitsNumberWord(const std::vector<ValueClass>& classes, int feedback_slot) {
  const auto has = [&](Guard::Kind kind) {
    return std::ranges::any_of(classes, [kind](const ValueClass& any) {
      return any.guard.kind == kind && !any.may_be_nan;
    });
  };
  return classes.size() == 2 && has(Guard::Kind::kInt) && has(Guard::Kind::kFloat) &&
         HasAddresses() &&
         FeedbackSlotAt(feedback_slot).misses() <= tuning::kMostMissesOfNumberWord;
}

const AbstractValue* RealObjects::ReceiveNumberWord(Operation operation,
                                                    const AbstractValues& operands,
                                                    int feedback_slot) {
  operation.expected = {Guard::Kind::kFloat, &PyFloat_Type};
  operation.refuses_nan = operation.gives_number_word = true;
  ir::Node* node =
      Emit(std::move(operation), operands, context_.deopt.OperationExit(feedback_slot));
  ir::Builder& builder = context_.builder;
  ir::Value* word = builder.graph().AddResult(node, ir::Type::Scalar(DType::kInt64));
  ir::Value* is_int = builder.LessEqual(builder.Int(objects::number_word::kLeastInt), word);
  return context_.values.IntOrFloat(
      is_int,
      builder.Select(is_int, builder.Subtract(word, builder.Int(objects::number_word::kZero)),
                     builder.Int(0)),
      builder.Select(is_int, builder.Float(DType::kFloat64, 0),
                     builder.Apply(ir::Op::kFloatOfBits, {word})));
}

const AbstractValue* RealObjects::Choose(const AbstractValue* object,
                                         const std::vector<ValueClass>& classes,
                                         int feedback_slot) {
  if (SuitsNumberWord(classes, feedback_slot))
    return ReceiveNumberWord({}, {object}, feedback_slot);
  size_t chosen = 0;
  for (; chosen + 1 < classes.size(); ++chosen) {
    const Guard& guard = classes[chosen].guard;
    Operation test = {Operation::Kind::kTest};
    const AbstractValue* input = Expect(test, classes[chosen]);
    CurrentPath& path = context_.path;
    const auto ask = [&] {
      if (guard.kind == Guard::Kind::kWeakIdentity) return IsSame(object, input);
      return guard.kind == Guard::Kind::kIdentity
                 ? IsSame(object, context_.values.Constant(guard.object.get()))
                 : Ask(std::move(test), {object}, DType::kBool);
    };
    if (!(path.IsDecided() ? path.RepeatDecision() : path.Decide(ask()))) continue;
    if (guard.is_numeric()) break;
    return Checked(
        classes[chosen], input, [object](const ir::Type&) { return object->ir_value; },
        object->prediction);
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
          : Predict(feedback_slot, likely, ObservedResults(operation, operands));
  // A load that often fails gets a branch to the generic form.
  const bool branches = operation.may_give_null =
      ExitsWherePythonRaises(operation) && context_.deopt.IsGenericIf(kFails) &&
      context_.path.CanDecide() && !context_.heap.HasChangedObjects();
  if (IsOneClassWithoutBox(classes) && !branches &&
      !(HasAddresses() && MayBeOptional(classes[0], context_.path.before().frame()))) {
    return Receive(std::move(operation), prepared, classes[0], likely,
                   context_.deopt.OperationExit(feedback_slot));
  }
  if (!branches && SuitsNumberWord(classes, feedback_slot))
    return ReceiveNumberWord(std::move(operation), prepared, feedback_slot);
  const AbstractValue* object = Receive(std::move(operation), prepared, AnyObject(), likely);
  if (branches &&
      context_.path.Decide(context_.builder.Equal(object->ir_value, context_.builder.Int(0))))
    BailOut(Reason::kOperationFails);
  if (classes.empty()) return object;
  // A number is unboxed at once. Anything else is checked where its class matters, if it ever does.
  const auto is_number = [](const ValueClass& any) { return any.guard.is_numeric(); };
  if (classes.size() <= tuning::kMostClassesAtLoad && context_.path.CanDecide() &&
      (std::ranges::any_of(classes, is_number) || !HasAddresses()))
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

const AbstractValue* RealObjects::CallFunction(Operation operation, const AbstractValues& arguments,
                                               const ValueClass& expected,
                                               const AbstractValue* likely) {
  // Each argument gets a slot of its own, even if it is the same value as another.
  AbstractValues bare;
  for (const AbstractValue* argument : arguments)
    bare.push_back(context_.values.Make({argument->form, argument->ir_value}));
  Ask({.kind = Operation::Kind::kCheckCall, .frames = operation.frames}, {}, std::nullopt);
  context_.deopt_points.NoteWrite();
  return context_.heap.ChangeOnce([&] {
    return Receive(std::move(operation), bare, expected, likely, context_.deopt.ExitInCall(-1));
  });
}

const AbstractValue* RealObjects::CallLibrary(Operation operation, AbstractValues operands,
                                              const AbstractValue* likely, bool writes) {
  for (const AbstractValue*& operand : operands)
    operand =
        writes && operand->has_identity() ? Materialize(operand) : context_.path.Latest(operand);
  const int feedback_slot = NewFeedbackSlot();
  // The classes that the call has returned at run time take precedence over the guess.
  std::vector<ValueClass> classes =
      Predict(feedback_slot, nullptr, ObservedResults(operation, operands));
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
  const bool is_inlined = context_.entry.function != nullptr ||
                          &caller != context_.path.before().frame_state.frames.data();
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
  const FeedbackSlot* observed = ObservedOperands(value);
  const FeedbackSlot* known = observed != nullptr ? observed : value->feedback;
  std::vector<ValueClass> classes =
      Predict(feedback_slot, known == nullptr ? value->prediction : nullptr, known);
  if (value->is_not_none)
    std::erase_if(classes, [](const ValueClass& any) { return any.guard.object.get() == Py_None; });
  if (FeedbackSlotAt(feedback_slot).IsMegamorphic()) return value;
  const cpython::Instruction& instruction = context_.path.before().frame().instruction();
  if (instruction.opcode == cpython::Opcode::kLoadAttribute ||
      instruction.opcode == cpython::Opcode::kStoreAttribute) {
    // A variable that has only been `None` so far is not going to be that here.
    std::erase_if(classes, [&](const ValueClass& any) {
      return any.guard.object.get() == Py_None && observed == nullptr &&
             cpython::FindInType(Py_TYPE(Py_None), instruction.object) == nullptr;
    });
    if (classes.empty()) classes = predictor.ClassesWith(instruction.object);
  }
  if (classes.empty()) {
    // This check always fails. Its exit records the object's class, and the region is then compiled
    // again.
    if (!context_.deopt.IsGenericIf(kRuns))
      Emit({.expected = {Guard::Kind::kMissing}}, {value},
           context_.deopt.OperationExit(feedback_slot));
    BailOut(Reason::kUnknownType);
  }
  if (classes.size() > 1) context_.path.RequireDecisions();
  const AbstractValue* opened = Choose(value, classes, feedback_slot);
  context_.path.Replace(value, opened);
  return opened;
}

bool RealObjects::IsLikelyOptionalInstance(const AbstractValue* value) {
  if (!value->is_unchecked() || !HasAddresses()) return false;
  const FeedbackSlot* known = ObservedOperands(value);
  if (known == nullptr) known = predictor.ClassesOf({value});
  return known != nullptr && std::ranges::all_of(known->seen(), [](const ValueClass& any) {
           return !any.IsDead() && (any.guard.object.get() == Py_None ||
                                    (any.guard.kind == Guard::Kind::kInstance &&
                                     objects::AreInstancesTrue(any.guard.type)));
         });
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
  predictor.NoteClass(TypeOf(value));
  PyObject* type = AsObject(TypeOf(value));
  return IsPermanent(type)
             ? context_.inputs.AsInput(context_.values.Constant(type))
             : context_.inputs.Read(Source::Kind::kClass, context_.inputs.AsInput(value));
}

// An object that exists on entry is no unboxed one that has escaped, so the addresses tell.
ir::Value* RealObjects::IsSame(const AbstractValue* object, const AbstractValue* fixed) {
  if (object->is_not_none && fixed->Is(Py_None)) return context_.builder.Bool(false);
  if (HasAddresses()) {
    return context_.builder.Equal(
        object->form == Form::kObject ? object->ir_value : context_.inputs.AddressOf(object),
        context_.inputs.AddressOf(fixed));
  }
  return Ask({.kind = Operation::Kind::kTest, .same_as = context_.inputs.AsInput(fixed)->input},
             {object}, DType::kBool);
}

}  // namespace stillframe::capture::core
