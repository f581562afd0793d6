#include "frame_eval/capture/core/input_reader.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <string_view>

#include "frame_eval/capture/core/type_predictor.h"
#include "frame_eval/cpython/layouts.h"
#include "runtime/tuning.h"

namespace stillframe::capture::core {
namespace {

RetryHints::Resemblance ResemblanceOf(PyObject* list) {
  const std::span<PyObject* const> items = ItemsOfSequence(list);
  return {items.size(), items.empty() ? nullptr : Py_TYPE(items[0])};
}

// Whether the region is likely to change the list or the dict.
bool IsChanged(const RetryHints& hints, PyObject* container) {
  return hints.objects_in_place.contains(container) ||
         (PyList_Check(container) && hints.lists_in_place.contains(ResemblanceOf(container)));
}

using Kind = Source::Kind;

bool IsInt(const AbstractValue* value) {
  return value->is_python_scalar() && value->dtype() == DType::kInt64;
}

}  // namespace

Guard InputReader::GuardFor(const Source& source, PyObject* object) const {
  Guard guard = Guard::Of(object);
  const bool is_object = guard.kind == Guard::Kind::kOther || guard.kind == Guard::Kind::kInstance;
  if (!is_object || source.kind == Kind::kFunction) return guard;
  if (source.kind == Kind::kCode) {
    guard.kind = Guard::Kind::kWeakIdentity;
    guard.object = PyRef::Steal(PyWeakref_NewRef(object, nullptr));
    if (!guard.object) throw std::bad_alloc();
  } else if (IsPermanent(object) || is_known_(object)) {
    guard.kind = Guard::Kind::kIdentity;
    guard.object = PyRef::Borrow(object);
  }
  return guard;
}

int InputReader::Add(Source source, PyRef object, Guard guard) {
  const int first_slot = static_cast<int>(loaded_.slots.size());
  loaded_.Add(std::move(object), guard);
  plan_.inputs.push_back({std::move(source), std::move(guard), first_slot});
  return static_cast<int>(plan_.inputs.size()) - 1;
}

ir::Value* InputReader::AddParameter(ir::Type type, int slot) {
  ir::Value* parameter = builder_.graph().AddParameter(builder_.graph().body(), std::move(type));
  parameter_slots_[parameter] = slot;
  return parameter;
}

AbstractValue InputReader::ValueFor(int input, int slot) {
  const Guard& guard = plan_.inputs[input].guard;
  if (!guard.is_unboxed()) {
    return {.form = guard.kind == Guard::Kind::kIdentity ? Form::kConstant : Form::kInput,
            .object = loaded_.objects[input],
            .input = input};
  }
  if (request_.exports.has_value()) return ExportedValue(input, slot, *request_.exports);
  AbstractValue value = values_.Unboxed(guard, [&](ir::Type type) {
    const int slots = type.kind == ir::TypeKind::kScalar ? SlotsOf(type.dtype) : 1;
    const bool is_extent = guard.kind == Guard::Kind::kArray && type.kind == ir::TypeKind::kScalar;
    const int own = std::exchange(slot, slot + slots);
    ir::Value* parameter = AddParameter(std::move(type), own);
    const int64_t length = loaded_.slots[own];
    if (!is_extent || !ir::IsShortAxis(length) || request_.changing_lengths[length])
      return parameter;
    plan_.short_axes.emplace_back(own, length);
    return hints_.is_hot ? Specialize(parameter) : parameter;
  });
  value.input = input;
  return value;
}

ir::Value* InputReader::AddHandle(const Source& source, PyObject* object) {
  Add(source, PyRef::Borrow(object), {Guard::Kind::kHandle});
  return AddParameter(ir::Type::Scalar(DType::kInt64), static_cast<int>(loaded_.slots.size()) - 1);
}

ir::Value* InputReader::BoxOf(const AbstractValue* value) {
  const int input = value->input;
  if (input < 0 || !value->is_float() || request_.exports.has_value()) return value->box;
  const auto [box, is_new] = boxes_.emplace(input, nullptr);
  if (!is_new) return box->second;
  if (request_.generalizes || NeedsBox(loaded_.objects.all().first(input + 1))) {
    box->second = AddHandle(Source(SourceOf(value)), loaded_.objects[input]);
  } else {
    plan_.floats_without_box.push_back(input);
  }
  return box->second;
}

const AbstractValue* InputReader::Read(Source source) {
  const std::tuple key(source.kind, source.parent, source.index, source.key.get());
  if (const auto known = read_.find(key); known != read_.end()) {
    plan_.inputs[known->second.input].last_read = ++read_count_;
    return known->second.value;
  }
  PyRef object = Fetch(source, frame_, loaded_);
  const bool is_missing = !object;
  const int first_slot = static_cast<int>(loaded_.slots.size());
  Guard guard = GuardFor(source, object.get());
  const int input = Add(std::move(source), std::move(object), std::move(guard));
  plan_.inputs[input].last_read = ++read_count_;
  const AbstractValue* value =
      is_missing ? values_.Empty() : Expand(values_.Make(ValueFor(input, first_slot)));
  first_reads_.emplace(value->object, value);
  read_[key] = {value, input};
  return value;
}

const AbstractValue* InputReader::ReadUnchecked(int slot) {
  ir::Value* address = AddHandle({Kind::kSlot, -1, slot}, frame_[slot]);
  parameter_slots_.erase(address);
  return values_.Make(
      {.form = Form::kObject,
       .ir_value = address,
       .prediction = values_.Make({.form = Form::kObject, .object = frame_[slot]})});
}

ir::Value* InputReader::AddressOf(const AbstractValue* value) {
  const int input = AsInput(value)->input;
  ir::Value*& address = addresses_[input];
  if (address != nullptr) return address;
  address = AddHandle({Kind::kItself, input}, loaded_.objects[input]);
  // No guard may fix it, since machine code holds no address.
  parameter_slots_.erase(address);
  return address;
}

const AbstractValue* InputReader::ReadReferent(PyObject* weak_reference) {
  PyObject* object = cpython::Referent(weak_reference);
  if (object == nullptr) throw Restart{};
  const auto known = first_reads_.find(object);
  // In a later call the earlier input may be a different class. That new class is then likely to be
  // the one that turns up at run time too, so reusing the input saves a recompilation.
  if (known != first_reads_.end() && PyType_Check(object)) return known->second;
  return Read({Kind::kReferent, -1, 0, PyRef::Borrow(weak_reference)});
}

const AbstractValue* InputReader::Canonical(const AbstractValue* type) {
  const AbstractValue* first = first_reads_.at(type->object);
  if (first != type) Ask(Kind::kIsSameAs, type, first->input);
  return first;
}

const AbstractValue* InputReader::AsInput(const AbstractValue* value) {
  return value->input >= 0 ? value : Read({Kind::kConstant, -1, 0, PyRef::Borrow(value->object)});
}

const AbstractValue* InputReader::Expand(const AbstractValue* object) {
  const bool is_range = object->IsObjectOf(&PyRange_Type);
  if (!is_range && !object->IsObjectOf(&PySlice_Type)) return object;
  AbstractValues parts;
  for (const char* name : {"start", "stop", "step"}) {
    const PyRef key = PyRef::Steal(PyUnicode_InternFromString(name));
    parts.push_back(Read(Kind::kFixedAttribute, object, 0, key.get()));
  }
  if (is_range && !std::ranges::all_of(parts, IsInt)) return object;
  return values_.Make(
      {.form = is_range ? Form::kRange : Form::kSlice, .items = parts, .input = object->input});
}

bool InputReader::TryToHoist(const AbstractValue* container) {
  PyObject* object = container->object;
  if (PyTuple_Check(object)) return true;
  if (hints_.keeps_containers_in_place || IsChanged(hints_, object)) return false;
  hoisted_.insert(object);
  if (PyDict_Check(object))
    return Access({Holder::Kind::kEntries, container->input}, nullptr, false) != nullptr;
  if (std::ranges::count(plan_.hoisted_lists, container->input) == 0)
    plan_.hoisted_lists.push_back(container->input);
  return true;
}

void InputReader::AccessInPlace(const AbstractValue* container) {
  PyObject* example = TypePredictor::ExampleOf(container);
  if (example == nullptr) return;
  hints_.objects_in_place.insert(example);
  if (container->form == Form::kObject && PyList_Check(example))
    hints_.lists_in_place.insert(ResemblanceOf(example));
  hints_.is_outdated |= std::ranges::any_of(
      hoisted_, [this](PyObject* hoisted) { return IsChanged(hints_, hoisted); });
}

bool InputReader::Unrolls(const AbstractValue* sequence, bool only_if_unlike) {
  const Py_ssize_t length = sequence->form == Form::kInput ? CountedLength(sequence->object) : -1;
  if (length < 0 || length > tuning::kMostUnrolledItems || PyDict_Check(sequence->object))
    return false;
  const std::span<PyObject* const> items = ItemsOfSequence(sequence->object);
  const auto is_data = [](PyObject* item) {
    return Guard::Of(item).is_unboxed() || PyUnicode_CheckExact(item);
  };
  const bool are_data = std::ranges::all_of(items, is_data);
  const bool are_alike = std::ranges::all_of(items, [&](PyObject* item) {
    return Py_TYPE(item) == Py_TYPE(items[0]) && Guard::Of(items[0]).Holds(item) &&
           PyCallable_Check(item) == 0;
  });
  const bool is_record =
      PyTuple_Check(sequence->object) && (length <= tuning::kMostUnrolledObjects || are_data);
  const bool is_few = is_record || (!are_data && length <= tuning::kMostUnrolledObjects);
  const bool gains = are_alike ? is_few && !only_if_unlike
                               : !are_data || length <= tuning::kMostUnrolledObjects || is_record;
  return (gains || !PolicyFor(request_).can_use_real_objects) && !request_.generalizes &&
         FixLength(sequence);
}

AbstractValues InputReader::ItemsReadSoFar(const AbstractValue* container) const {
  // The fields of a named tuple are read as attributes.
  const bool is_tuple = container->form == Form::kInput && PyTuple_Check(container->object);
  AbstractValues items;
  for (const auto& [source, known] : read_) {
    const Kind kind = std::get<0>(source);
    const bool is_item = kind == Kind::kItem || kind == Kind::kDictValue ||
                         kind == Kind::kDictItem || kind == Kind::kField ||
                         (kind == Kind::kAttribute && is_tuple);
    if (is_item && std::get<1>(source) == container->input) items.push_back(known.value);
  }
  return items;
}

InputPlan InputReader::TakePlan() {
  plan_.slot_count = loaded_.slots.size();
  plan_.released_count = plan_.references.size();
  std::ranges::copy(retained_variables_, std::back_inserter(plan_.references));
  for (const int slot : hints_.retained_slots) plan_.references.push_back({.slot = slot});
  plan_.aliases.assign(aliases_.begin(), aliases_.end());
  for (const auto& [variable, assigns] : accesses_)
    plan_.accesses.push_back({variable.first, variable.second, assigns});
  return std::move(plan_);
}

bool InputReader::FixLength(const AbstractValue* container) {
  const Py_ssize_t length = CountedLength(container->object);
  if (length < 0 || length > tuning::kMostUnrolledItems || !TryToHoist(container)) return false;
  plan_.inputs[container->input].guard.length = length;
  return true;
}

const void* InputReader::Access(const Holder& holder, PyObject* name, bool assigns) {
  const auto storage_of = [this](const Holder& any) {
    return StorageOf(any.kind, loaded_.objects[any.input]);
  };
  const void* storage = storage_of(holder);
  for (const auto& [other, is_assigned] : accesses_) {
    const bool involves_entries =
        holder.kind == Holder::Kind::kEntries || other.first.kind == Holder::Kind::kEntries;
    if (other.first == holder || !(assigns || is_assigned) ||
        (other.second != name && !involves_entries))
      continue;
    const bool same = storage_of(other.first) == storage;
    aliases_[std::minmax(holder, other.first)] = same;
    if (same && involves_entries) return nullptr;
  }
  accesses_[{holder, name}] |= assigns;
  return storage;
}

std::optional<AbstractValues> InputReader::Items(const AbstractValue* sequence) {
  if (sequence->form == Form::kTuple || sequence->form == Form::kList) return sequence->items;
  const bool is_real = sequence->form == Form::kInput &&
                       (PyTuple_Check(sequence->object) || PyList_Check(sequence->object));
  if (!is_real || !FixLength(sequence)) return std::nullopt;
  AbstractValues items;
  for (int i = 0; i < Py_SIZE(sequence->object); ++i)
    items.push_back(Read(Kind::kItem, sequence, i));
  return items;
}

std::optional<AbstractValues> InputReader::Entries(const AbstractValue* dict) {
  if (dict->form == Form::kDict) return dict->items;
  if (!dict->IsObjectOf(&PyDict_Type) || !FixLength(dict)) return std::nullopt;

  AbstractValues entries;
  for (int i = 0; i < PyDict_GET_SIZE(dict->object); ++i) {
    entries.push_back(Read(Kind::kDictKey, dict, i));
    entries.push_back(Read(Kind::kDictValue, dict, i));
  }
  return entries;
}

PyObject* InputReader::AsConstant(const AbstractValue* value) {
  if (value->form == Form::kConstant) return value->object;
  if (!value->IsObjectOf(&PyUnicode_Type)) return nullptr;
  Guard& guard = plan_.inputs[value->input].guard;
  guard.kind = Guard::Kind::kEqualString;
  guard.object = PyRef::Borrow(value->object);
  return value->object;
}

PyObject* InputReader::Pin(const AbstractValue* value) {
  if (value->form != Form::kInput) BailOut(Reason::kUnknownCallee);
  Guard& guard = plan_.inputs[value->input].guard;
  guard.kind = Guard::Kind::kIdentity;
  guard.object = PyRef::Borrow(value->object);
  return value->object;
}

ir::Value* InputReader::Evaluate(ir::Value* scalar, bool guards) {
  if (scalar->is_constant()) return scalar;
  if (IsInexact(scalar->dtype()) || (request_.exports.has_value() && scalar->node == nullptr))
    return nullptr;
  if (const auto slot = parameter_slots_.find(scalar); slot != parameter_slots_.end()) {
    if (guards) plan_.constant_slots.emplace_back(slot->second, loaded_.slots[slot->second]);
    return builder_.Integer(scalar->dtype(), loaded_.slots[slot->second]);
  }
  if (const auto length = lengths_.find(scalar); length != lengths_.end()) {
    if (!guards) return builder_.Int(PyObject_Length(length->second->object));
    return FixLength(length->second) ? builder_.Int(CountedLength(length->second->object))
                                     : nullptr;
  }
  const ir::Node* node = scalar->node;
  if (node == nullptr || (!IsElementwise(node->op) && node->op != ir::Op::kAssume)) return nullptr;
  ir::Values operands;
  for (ir::Value* operand : node->operands) {
    if (operands.emplace_back(Evaluate(operand, guards)) == nullptr) return nullptr;
  }
  const bool converts = node->op == ir::Op::kCast || node->op == ir::Op::kAssume;
  ir::Value* folded =
      converts ? builder_.Cast(operands[0], scalar->dtype()) : builder_.Apply(node->op, operands);
  return folded->is_constant() ? folded : nullptr;
}

}  // namespace stillframe::capture::core
