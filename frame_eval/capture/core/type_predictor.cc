#include "frame_eval/capture/core/type_predictor.h"

#include "frame_eval/cpython/layouts.h"
#include "frame_eval/guards/attributes.h"
#include "frame_eval/objects/operations/plain.h"
#include "runtime/tuning.h"

namespace stillframe::capture::core {
namespace {

const AbstractValue* Root(const AbstractValue* value) {
  while (value->prediction != nullptr) value = value->prediction;
  return value;
}

const AbstractValue* Either(const AbstractValue* first, const AbstractValue* later) {
  return later != nullptr && (first == nullptr || first->object == Py_None) ? later : first;
}

void SetOnce(const AbstractValue*& place, const AbstractValue* value) {
  if (place == nullptr || place->Is(Py_None)) place = value;
}

PyRef FirstItem(PyObject* container) {
  if (!objects::IsPlainContainer(Py_TYPE(container))) return {};
  const PyRef iterator = PyRef::Steal(PyObject_GetIter(container));
  PyRef first = PyRef::Steal(iterator ? PyIter_Next(iterator.get()) : nullptr);
  DropError();
  return first;
}

Guard GuardOfNumeric(const AbstractValue* value) {
  using Kind = Guard::Kind;
  Guard guard = {Kind::kNumpyScalar, TypeOf(value)};
  if (value->is_python_scalar()) {
    guard.kind = value->dtype() == DType::kBool ? Kind::kBool
                 : IsFloat(value->dtype())      ? Kind::kFloat
                                                : Kind::kInt;
    return guard;
  }
  guard.array.dtype = value->dtype();
  if (!value->is_array()) return guard;
  const ir::Type& type = value->ir_value->type;
  guard.kind = Kind::kArray;
  guard.array = {type.dtype, type.rank(), type.UnitAxes(), type.layout, value->writeable};
  return guard;
}

}  // namespace

PyObject* TypePredictor::ExampleOf(const AbstractValue* value) {
  const AbstractValue* root = Root(value);
  if (root->literal != nullptr) return root->literal;
  return root->is_real() ? root->object : nullptr;
}

bool TypePredictor::IsLikelyUnboxed(const AbstractValue* value) const {
  // A constant tuple tends to be the first of many that are made.
  return value->form == Form::kObject && !real_.contains(Root(value)) &&
         (ExampleOf(value) == nullptr || Root(value)->literal != nullptr);
}

const AbstractValue* TypePredictor::Example(PyObject* object) {
  if (object == nullptr) return nullptr;
  const AbstractValue*& example = examples_[object];
  if (example == nullptr)
    example = values_.Make({.form = Form::kObject, .object = values_.Keep(object)});
  return example;
}

const AbstractValue* TypePredictor::Like(PyTypeObject* type, const AbstractValue* item,
                                         const AbstractValue* value) {
  const AbstractValue* prediction = values_.Make({.form = Form::kObject, .type = type});
  stored_[prediction] = {item, value};
  return prediction;
}

// `None` is often a placeholder, so an item that is stored later is the better prediction.
const AbstractValue* TypePredictor::Item(const AbstractValue* container, int64_t index) {
  return Either(ItemAtFirst(container, index), stored_[Root(container)].item);
}

const AbstractValue* TypePredictor::Value(const AbstractValue* dict, PyObject* key) {
  return Either(ValueAtFirst(dict, key), stored_[Root(dict)].value);
}

const AbstractValue* TypePredictor::Attribute(const AbstractValue* owner, PyObject* name) {
  const AbstractValue* own =
      Either(AttributeAtFirst(owner, name), stored_[Root(owner)].attributes[name]);
  const AbstractValue*& of_others = attributes_of_classes_[{TypeOf(owner), name}];
  of_others = Either(of_others, own);
  if (own != nullptr || of_others != nullptr) return own != nullptr ? own : of_others;
  PyObject* in_class =
      TypeOf(owner) != nullptr ? cpython::FindInType(TypeOf(owner), name) : nullptr;
  if (FieldIndex(in_class) >= 0) return Item(owner, FieldIndex(in_class));
  return in_class != nullptr && Py_TYPE(in_class)->tp_descr_get == nullptr ? Example(in_class)
                                                                           : nullptr;
}

const AbstractValue* TypePredictor::ItemAtFirst(const AbstractValue* container, int64_t index) {
  const AbstractValue* root = Root(container);
  const auto clamp = [index](int64_t size) {
    return std::clamp<int64_t>(index < 0 ? index + size : index, 0, size - 1);
  };
  const bool is_sequence = root->form == Form::kTuple || root->form == Form::kList;
  if (is_sequence && !root->items.empty()) return root->items[clamp(std::ssize(root->items))];
  if (root->form == Form::kDict && !root->items.empty()) return root->items[0];
  if (root->form == Form::kRange || root->form == Form::kRangeIterator) return root->items[0];
  if (root->form == Form::kSequenceIterator || root->form == Form::kReversed)
    return Item(root->items[1]);
  if (TypeOf(container) == &PyUnicode_Type) return Like(&PyUnicode_Type);
  if (PyObject* example = ExampleOf(root)) {
    if ((PyTuple_Check(example) || PyList_Check(example)) && Py_SIZE(example) > 0) {
      return Example(ItemsOfSequence(example)[clamp(Py_SIZE(example))]);
    }
    if (const PyRef first = FirstItem(example)) return Example(first.get());
  }
  return nullptr;
}

const AbstractValue* TypePredictor::ValueAtFirst(const AbstractValue* dict, PyObject* key) {
  const AbstractValue* root = Root(dict);
  if (root->form == Form::kDict && !root->items.empty()) {
    for (size_t i = 0; i < root->items.size(); i += 2) {
      if (root->items[i]->object == key) return root->items[i + 1];
    }
    return root->items[1];
  }
  if (PyObject* example = ExampleOf(root); example != nullptr && PyDict_Check(example)) {
    // Hashing another key could run the user's code.
    const bool is_plain = key != nullptr && (PyUnicode_CheckExact(key) || PyLong_CheckExact(key));
    PyObject* value = is_plain ? LookUp(example, key) : nullptr;
    Py_ssize_t position = 0;
    if (value != nullptr || PyDict_Next(example, &position, nullptr, &value) != 0)
      return Example(value);
  }
  return nullptr;
}

const AbstractValue* TypePredictor::AttributeAtFirst(const AbstractValue* owner, PyObject* name) {
  const AbstractValue* root = Root(owner);
  for (size_t i = 1; root->form == Form::kInstance && i < root->items.size(); i += 2) {
    if (root->items[i]->object == name) return root->items[i + 1];
  }
  if (PyObject* example = ExampleOf(root)) {
    if (const PyRef value = stillframe::Attribute(name).Load(example)) return Example(value.get());
  }
  return nullptr;
}

void TypePredictor::NoteItem(const AbstractValue* container, const AbstractValue* item) {
  SetOnce(stored_[Root(container)].item, item);
}

void TypePredictor::NoteValue(const AbstractValue* dict, const AbstractValue* value) {
  SetOnce(stored_[Root(dict)].value, value);
}

void TypePredictor::NoteAttribute(const AbstractValue* owner, PyObject* name,
                                  const AbstractValue* value) {
  SetOnce(stored_[Root(owner)].attributes[name], value);
  SetOnce(attributes_of_classes_[{TypeOf(owner), name}], value);
}

void TypePredictor::NoteClass(PyTypeObject* type) {
  if (IsOrdinaryClass(type) && std::ranges::count(classes_, type) == 0) classes_.push_back(type);
}

std::vector<ValueClass> TypePredictor::ClassesWith(PyObject* name) const {
  std::vector<ValueClass> found;
  for (PyTypeObject* type : classes_) {
    if (cpython::FindInType(type, name) != nullptr || cpython::InstancesHaveHad(type, name))
      found.push_back(ValueClass::OfType(type));
  }
  if (found.size() > tuning::kMostClassesAtLoad) found.clear();
  return found;
}

std::optional<ValueClass> TypePredictor::ClassOf(const AbstractValue* value) {
  if (value == nullptr) return std::nullopt;
  if (value->is_numeric())
    return ValueClass{.guard = GuardOfNumeric(value), .may_be_nan = value->box != nullptr};
  if (value->form == Form::kUnion) return ClassOf(value->items.back());
  if (value->form == Form::kComplex) return ValueClass{{Guard::Kind::kComplex, &PyComplex_Type}};
  if (value->is_real() && value->object != nullptr) return ValueClass::Of(value->object);
  if (TypeOf(value) == nullptr) return ClassOf(value->prediction);
  ValueClass result = ValueClass::OfType(TypeOf(value));
  result.guard.length = value->form == Form::kTuple ? std::ssize(value->items) : value->length;
  return result;
}

const FeedbackSlot* TypePredictor::ClassesOf(const AbstractValues& values) {
  FeedbackSlot& all = merged_classes_.emplace_back();
  for (const AbstractValue* value : values) {
    if (value->is_unchecked() && value->feedback != nullptr) {
      for (const ValueClass& seen : value->feedback->seen()) all.Add(seen);
    } else if (const std::optional<ValueClass> own = ClassOf(value)) {
      all.Add(*own);
    }
  }
  return all.seen().empty() ? nullptr : &all;
}

}  // namespace stillframe::capture::core
