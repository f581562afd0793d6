#include "frame_eval/capture/core/type_predictor.h"

#include "frame_eval/cpython/layouts.h"
#include "frame_eval/guards/attributes.h"
#include "frame_eval/objects/operations/plain.h"

namespace stillframe::trace {
namespace {

const Term* Root(const Term* term) {
  while (term->model != nullptr) term = term->model;
  return term;
}

const Term* Either(const Term* first, const Term* later) {
  return later != nullptr && (first == nullptr || first->object == Py_None) ? later : first;
}

void SetOnce(const Term*& place, const Term* value) {
  if (place == nullptr || place->Is(Py_None)) place = value;
}

PyRef FirstItem(PyObject* container) {
  if (!objects::IsPlainContainer(Py_TYPE(container))) return {};
  const PyRef iterator = PyRef::Steal(PyObject_GetIter(container));
  PyRef first = PyRef::Steal(iterator ? PyIter_Next(iterator.get()) : nullptr);
  DropError();
  return first;
}

Guard GuardOfNumeric(const Term* term) {
  using Kind = Guard::Kind;
  Guard guard = {Kind::kNumpyScalar, TypeOf(term)};
  if (term->is_python_scalar()) {
    guard.kind = term->dtype() == DType::kBool ? Kind::kBool
                 : IsFloat(term->dtype())      ? Kind::kFloat
                                               : Kind::kInt;
    return guard;
  }
  guard.array.dtype = term->dtype();
  if (!term->is_array()) return guard;
  const ir::Type& type = term->value->type;
  guard.kind = Kind::kArray;
  guard.array = {type.dtype, type.rank(), type.UnitAxes(), type.layout, term->writeable};
  return guard;
}

}  // namespace

PyObject* Models::ExampleOf(const Term* term) {
  const Term* root = Root(term);
  if (root->literal != nullptr) return root->literal;
  return root->form >= Form::kConstant && root->form <= Form::kObject ? root->object : nullptr;
}

bool Models::IsLikelyNative(const Term* term) const {
  // A constant tuple tends to be the first of many that are made.
  return term->form == Form::kObject && !real_.contains(Root(term)) &&
         (ExampleOf(term) == nullptr || Root(term)->literal != nullptr);
}

const Term* Models::Example(PyObject* object) {
  if (object == nullptr) return nullptr;
  const Term*& example = examples_[object];
  if (example == nullptr)
    example = terms_.Make({.form = Form::kObject, .object = terms_.Keep(object)});
  return example;
}

const Term* Models::Like(PyTypeObject* type, const Term* item, const Term* value) {
  const Term* model = terms_.Make({.form = Form::kObject, .type = type});
  stored_[model] = {item, value};
  return model;
}

// `None` tends to keep the place for what is stored later.
const Term* Models::Item(const Term* container, int64_t index) {
  return Either(ItemAtFirst(container, index), stored_[Root(container)].item);
}

const Term* Models::Value(const Term* dict, PyObject* key) {
  return Either(ValueAtFirst(dict, key), stored_[Root(dict)].value);
}

const Term* Models::Attribute(const Term* owner, PyObject* name) {
  if (const Term* own =
          Either(AttributeAtFirst(owner, name), stored_[Root(owner)].attributes[name]))
    return own;
  PyObject* in_class =
      TypeOf(owner) != nullptr ? cpython::FindInType(TypeOf(owner), name) : nullptr;
  if (FieldIndex(in_class) >= 0) return Item(owner, FieldIndex(in_class));
  return in_class != nullptr && Py_TYPE(in_class)->tp_descr_get == nullptr ? Example(in_class)
                                                                           : nullptr;
}

const Term* Models::ItemAtFirst(const Term* container, int64_t index) {
  const Term* root = Root(container);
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

const Term* Models::ValueAtFirst(const Term* dict, PyObject* key) {
  const Term* root = Root(dict);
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

const Term* Models::AttributeAtFirst(const Term* owner, PyObject* name) {
  const Term* root = Root(owner);
  for (size_t i = 1; root->form == Form::kInstance && i < root->items.size(); i += 2) {
    if (root->items[i]->object == name) return root->items[i + 1];
  }
  if (PyObject* example = ExampleOf(root)) {
    if (const PyRef value = stillframe::Attribute(name).Load(example)) return Example(value.get());
  }
  return nullptr;
}

void Models::NoteItem(const Term* container, const Term* item) {
  SetOnce(stored_[Root(container)].item, item);
}

void Models::NoteValue(const Term* dict, const Term* value) {
  SetOnce(stored_[Root(dict)].value, value);
}

void Models::NoteAttribute(const Term* owner, PyObject* name, const Term* value) {
  SetOnce(stored_[Root(owner)].attributes[name], value);
}

std::optional<ValueClass> Models::ClassOf(const Term* term) {
  if (term == nullptr) return std::nullopt;
  if (term->is_numeric()) return ValueClass{GuardOfNumeric(term)};
  if (term->form == Form::kEither) return ClassOf(term->items.back());
  if (term->form == Form::kComplex) return ValueClass{{Guard::Kind::kComplex, &PyComplex_Type}};
  if (term->form <= Form::kObject && term->object != nullptr) return ValueClass::Of(term->object);
  if (TypeOf(term) == nullptr) return ClassOf(term->model);
  ValueClass result = ValueClass::OfType(TypeOf(term));
  result.guard.length = term->form == Form::kTuple ? std::ssize(term->items) : term->length;
  return result;
}

}  // namespace stillframe::trace
