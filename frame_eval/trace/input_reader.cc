#include "frame_eval/trace/input_reader.h"

#include <algorithm>
#include <bit>
#include <string_view>

namespace stillframe::trace {
namespace {

using Kind = Source::Kind;

// Objects that live as long as their library, and so can be held by a guard.
bool IsPermanent(PyObject* object) {
  if (object == Py_None || object == Py_Ellipsis || PyArray_DescrCheck(object)) return true;
  if (PyType_Check(object)) {
    return !PyType_HasFeature(reinterpret_cast<PyTypeObject*>(object), Py_TPFLAGS_HEAPTYPE);
  }
  if (PyCFunction_Check(object)) {
    PyObject* self = PyCFunction_GET_SELF(object);
    return self == nullptr || PyModule_Check(self);
  }
  const std::string_view type = Py_TYPE(object)->tp_name;
  return type == "numpy.ufunc" || type == "numpy._ArrayFunctionDispatcher";
}

bool IsInt(const Term* term) { return term->is_python_scalar() && term->dtype() == DType::kInt64; }

}  // namespace

Guard InputReader::GuardFor(const Source& source, PyObject* object) const {
  Guard guard = Guard::Of(object);
  if (guard.kind != Guard::Kind::kOther || source.kind == Kind::kFunction) return guard;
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
  loaded_.objects.push_back(std::move(object));
  loaded_.Unbox(guard);
  plan_.inputs.push_back({std::move(source), std::move(guard)});
  return static_cast<int>(plan_.inputs.size()) - 1;
}

ir::Value* InputReader::AddParameter(ir::Type type, int slot) {
  ir::Value* parameter = builder_.graph().AddParameter(builder_.graph().body(), std::move(type));
  parameter_slots_[parameter] = slot;
  return parameter;
}

Term InputReader::TermFor(int input, int slot) {
  const Guard& guard = plan_.inputs[input].guard;
  const auto scalar = [&](Form form, DType dtype) {
    return Term{.form = form, .value = AddParameter(ir::Type::Scalar(dtype), slot), .input = input};
  };
  switch (guard.kind) {
    case Guard::Kind::kBool:
      return scalar(Form::kPythonScalar, DType::kBool);
    case Guard::Kind::kInt:
      return scalar(Form::kPythonScalar, DType::kInt64);
    case Guard::Kind::kFloat:
      return scalar(Form::kPythonScalar, DType::kFloat64);
    case Guard::Kind::kNumpyScalar:
      return scalar(Form::kNumpyScalar, guard.array.dtype);
    case Guard::Kind::kArray: {
      ir::Values shape(guard.array.rank, builder_.Int(1));
      for (const int axis : ir::Without(ir::COrder(guard.array.rank), guard.array.unit_axes)) {
        shape[axis] = AddParameter(ir::Type::Scalar(DType::kInt64), slot++);
        shape[axis]->range = ir::kExtentRange;
      }
      ir::Value* array =
          AddParameter(ir::Type::Array(guard.array.dtype, shape, guard.array.layout), slot);
      return {
          .form = Form::kArray, .value = array, .input = input, .writeable = guard.array.writeable};
    }
    default:
      return {.form = guard.kind == Guard::Kind::kIdentity ? Form::kConstant : Form::kInput,
              .object = loaded_.objects[input].get(),
              .input = input};
  }
}

const Term* InputReader::Read(Source source) {
  const std::tuple key(source.kind, source.parent, source.index, source.key.get());
  if (const auto known = read_.find(key); known != read_.end()) return known->second;
  PyRef object = Fetch(source, frame_, loaded_);
  const bool is_missing = !object;
  const int first_slot = static_cast<int>(loaded_.slots.size());
  Guard guard = GuardFor(source, object.get());
  const int input = Add(std::move(source), std::move(object), std::move(guard));
  const Term* term = is_missing ? terms_.Empty() : Expand(terms_.Make(TermFor(input, first_slot)));
  return read_[key] = term;
}

const Term* InputReader::Carry(int slot) {
  const int input = Add({Kind::kSlot, -1, slot}, PyRef::Borrow(frame_.slots[slot]), {});
  return terms_.Make({.form = Form::kInput, .input = input});
}

const Term* InputReader::Expand(const Term* object) {
  const bool is_range = object->IsObjectOf(&PyRange_Type);
  if (!is_range && !object->IsObjectOf(&PySlice_Type)) return object;
  Terms parts;
  for (const char* name : {"start", "stop", "step"}) {
    const PyRef key = PyRef::Steal(PyUnicode_InternFromString(name));
    parts.push_back(Read(Kind::kFixedAttribute, object, 0, key.get()));
  }
  if (is_range && !std::ranges::all_of(parts, IsInt)) return object;
  return terms_.Make(
      {.form = is_range ? Form::kRange : Form::kSlice, .items = parts, .input = object->input});
}

const Term* InputReader::ExpandPosition(const Term* iterator, const Term* sequence,
                                        const Term* index) {
  if (!IsInt(index)) return iterator;
  if (sequence->form == Form::kRange) {
    const Terms& range = sequence->items;
    const Term* next = terms_.Python(
        builder_.Add(range[0]->value, builder_.Multiply(index->value, range[2]->value)));
    return terms_.Compound(Form::kRangeIterator, {next, range[1], range[2], next});
  }
  if (!sequence->is_array()) {
    if (!Items(sequence).has_value()) return iterator;
    index = terms_.Python(Specialize(index->value));
  }
  const bool is_reversed =
      iterator->IsObjectOf(&PyReversed_Type) || iterator->IsObjectOf(&PyListRevIter_Type);
  return terms_.Compound(is_reversed ? Form::kReversed : Form::kSequenceIterator,
                         {index, sequence});
}

// The state is (iter, (sequence,), index), (enumerate, (iterator, count)) or (zip, iterators).
const Term* InputReader::ExpandIterator(const Term* iterator) {
  const std::array types = {&PyRangeIter_Type, &PySeqIter_Type,  &PyTupleIter_Type,
                            &PyListIter_Type,  &PyReversed_Type, &PyListRevIter_Type,
                            &PyEnum_Type,      &PyZip_Type};
  if (std::ranges::none_of(types, [&](PyTypeObject* type) { return iterator->IsObjectOf(type); }))
    return iterator;
  const Terms state = Items(Read(Kind::kIteratorState, iterator)).value_or(Terms());
  Terms parts = state.size() < 2 ? Terms() : Items(state[1]).value_or(Terms());
  if (parts.empty()) return iterator;
  if (iterator->IsObjectOf(&PyEnum_Type)) {
    return IsInt(parts[1]) ? terms_.Compound(Form::kEnumerate, {parts[1], ExpandIterator(parts[0])})
                           : iterator;
  }
  if (iterator->IsObjectOf(&PyZip_Type)) {
    for (const Term*& part : parts) part = ExpandIterator(part);
    return terms_.Compound(Form::kZip, parts);
  }
  // A reversed list that is used up has forgotten its list.
  if (state.size() == 2)
    return terms_.Compound(Form::kSequenceIterator, {terms_.Int(0), terms_.Tuple({})});
  return ExpandPosition(iterator, parts[0], state[2]);
}

// Compiled code only ever leaves iterators that nothing else refers to, so it may replace them.
const Term* InputReader::ReadStackSlot(int slot) {
  return ExpandIterator(Read({Kind::kSlot, -1, slot}));
}

bool InputReader::FixLength(const Term* container) {
  const Py_ssize_t length = CountedLength(container->object);
  plan_.inputs[container->input].guard.length = length;
  return length >= 0 && length <= kMostUnrolledItems;
}

const void* InputReader::Access(const Holder& holder, PyObject* name, bool assigns) {
  const auto storage_of = [this](const Holder& any) {
    return StorageOf(any.kind, loaded_.objects[any.input].get());
  };
  const void* storage = storage_of(holder);
  for (const auto& [other, is_assigned] : accesses_) {
    const bool involves_entries =
        holder.kind == Holder::Kind::kEntries || other.first.kind == Holder::Kind::kEntries;
    if (other.first == holder || !(assigns || is_assigned) ||
        (other.second != name && !involves_entries))
      continue;
    const bool same = storage_of(other.first) == storage;
    plan_.aliases[std::minmax(holder, other.first)] = same;
    if (same && involves_entries) return nullptr;
  }
  accesses_[{holder, name}] |= assigns;
  return storage;
}

std::optional<Terms> InputReader::Items(const Term* sequence) {
  if (sequence->form == Form::kTuple || sequence->form == Form::kList) return sequence->items;
  const bool is_real = sequence->form == Form::kInput &&
                       (PyTuple_Check(sequence->object) || PyList_Check(sequence->object));
  if (!is_real || !FixLength(sequence)) return std::nullopt;
  Terms items;
  for (int i = 0; i < Py_SIZE(sequence->object); ++i)
    items.push_back(Read(Kind::kItem, sequence, i));
  return items;
}

std::optional<Terms> InputReader::Entries(const Term* dict) {
  if (dict->form == Form::kDict) return dict->items;
  if (!dict->IsObjectOf(&PyDict_Type) || !FixLength(dict)) return std::nullopt;
  if (Access({Holder::Kind::kEntries, dict->input}, nullptr, false) == nullptr) return std::nullopt;
  Terms entries;
  for (int i = 0; i < PyDict_GET_SIZE(dict->object); ++i) {
    entries.push_back(Read(Kind::kDictKey, dict, i));
    entries.push_back(Read(Kind::kDictValue, dict, i));
  }
  return entries;
}

PyObject* InputReader::AsConstant(const Term* term) {
  if (term->form == Form::kConstant) return term->object;
  if (!term->IsObjectOf(&PyUnicode_Type)) return nullptr;
  Guard& guard = plan_.inputs[term->input].guard;
  guard.kind = Guard::Kind::kEqualString;
  guard.object = PyRef::Borrow(term->object);
  return term->object;
}

ir::Value* InputReader::Specialize(ir::Value* scalar) {
  if (scalar->is_constant()) return scalar;
  if (IsFloat(scalar->dtype())) return nullptr;
  if (const auto slot = parameter_slots_.find(scalar); slot != parameter_slots_.end()) {
    plan_.constant_slots.emplace_back(slot->second, loaded_.slots[slot->second]);
    return builder_.Integer(scalar->dtype(), loaded_.slots[slot->second]);
  }
  const ir::Node* node = scalar->node;
  if (node == nullptr || (!IsElementwise(node->op) && node->op != ir::Op::kAssume)) return nullptr;
  ir::Values operands;
  for (ir::Value* operand : node->operands) {
    if (operands.emplace_back(Specialize(operand)) == nullptr) return nullptr;
  }
  const bool converts = node->op == ir::Op::kCast || node->op == ir::Op::kAssume;
  ir::Value* folded =
      converts ? builder_.Cast(operands[0], scalar->dtype()) : builder_.Apply(node->op, operands);
  return folded->is_constant() ? folded : nullptr;
}

}  // namespace stillframe::trace
