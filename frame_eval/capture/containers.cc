// Tuples, slices, and lists and dicts that are built and read but never changed.
#include <algorithm>
#include <ranges>

#include "frame_eval/capture/instructions.h"
#include "frame_eval/numpy/numpy.h"

namespace stillframe::capture {
namespace {

using cpython::Opcode;
using ir::Value;

bool IsList(const Term* term) {
  return term->form == Form::kList || term->IsObjectOf(&PyList_Type);
}
bool IsDict(const Term* term) {
  return term->form == Form::kDict || term->IsObjectOf(&PyDict_Type);
}

Terms EntriesOf(Tracer& tracer, const Term* dict) {
  std::optional<Terms> entries = tracer.inputs.Entries(dict);
  if (!entries.has_value()) trace::UnsupportedOn("`**` on", dict);
  return *std::move(entries);
}

// The index of a key among a dict's entries, or -1. Only strings are keys.
int FindKey(Tracer& tracer, const Terms& entries, const Term* key) {
  const auto text = [&](const Term* term) {
    PyObject* constant = tracer.inputs.AsConstant(term);
    if (constant == nullptr || !PyUnicode_CheckExact(constant))
      trace::UnsupportedOn("a dict whose key is", term);
    return constant;
  };
  PyObject* wanted = text(key);
  for (int i = 0; i < std::ssize(entries); i += 2) {
    if (PyUnicode_Compare(text(entries[i]), wanted) == 0) return i;
  }
  return -1;
}

const Term* Extended(Tracer& tracer, Terms entries, const Terms& added) {
  for (size_t i = 0; i < added.size(); i += 2) {
    if (FindKey(tracer, entries, added[i]) >= 0) trace::Fails("a key is given twice");
    entries.insert(entries.end(), {added[i], added[i + 1]});
  }
  return tracer.terms.Compound(Form::kDict, entries);
}

// Nothing looks into the tuple that a region returns, so its items may keep their tags.
Terms PopItems(Tracer& tracer, int count) {
  const trace::Frame& frame = tracer.frame();
  const bool is_result = tracer.state().machine.frames.size() == 1 &&
                         frame.bytecode()[frame.position + 1].opcode == Opcode::kReturn;
  if (!is_result) return tracer.Pop(count);
  Terms items(count);
  for (const Term*& item : std::views::reverse(items)) item = tracer.PopToStore();
  return items;
}

const Term* SliceOf(Tracer& tracer, const Term* sequence, const Terms& items, const Term* slice) {
  const auto bound = [&](int part, int64_t if_absent) {
    if (IsAbsent(slice->items[part])) return if_absent;
    return std::clamp<int64_t>(
        tracer.StaticInt(slice->items[part], "a slice of a tuple with a bound"), -INT32_MAX,
        INT32_MAX);
  };
  const Py_ssize_t step = bound(2, 1);
  if (step == 0) trace::Fails("a slice's step is zero");
  Py_ssize_t start = bound(0, step > 0 ? 0 : INT32_MAX);
  Py_ssize_t stop = bound(1, step > 0 ? INT32_MAX : -INT32_MAX);
  Terms taken(PySlice_AdjustIndices(std::ssize(items), &start, &stop, step));
  for (Py_ssize_t i = 0; i < std::ssize(taken); ++i) taken[i] = items[start + (i * step)];
  return tracer.terms.Compound(IsList(sequence) ? Form::kList : Form::kTuple, taken);
}

const Term* ItemAt(Tracer& tracer, const Terms& items, const Term* key) {
  ir::Builder& builder = tracer.builder;
  Value* index = numpy::AsIndex(tracer, key);
  if (index == nullptr) trace::UnsupportedOn("indexing a tuple or a list with", key);
  index = numpy::NormalizeIndex(tracer, index, builder.Int(std::ssize(items)));
  if (index->is_constant()) return items[index->bits];
  const Term* chosen = items.back();
  for (int i = 0; i + 1 < std::ssize(items); ++i) {
    chosen = Choose(tracer, builder.Equal(index, builder.Int(i)), items[i], chosen);
    if (chosen == items[i] && chosen != items.back()) break;
  }
  return chosen;
}

}  // namespace

bool IsTuple(const Term* term) {
  return term->form == Form::kTuple || term->IsObjectOf(&PyTuple_Type);
}

Terms ItemsOf(Tracer& tracer, const Term* sequence, const std::string& use) {
  if (std::optional<Terms> items = tracer.inputs.Items(sequence)) return *std::move(items);
  if (IsTuple(sequence) || IsList(sequence)) {
    trace::Unsupported(
        use + " a tuple or a list of more than " + std::to_string(kMostUnrolledItems) + " items",
        "Make it an array.");
  }
  trace::UnsupportedOn(use, sequence);
}

const Term* GetItem(Tracer& tracer, const Term* container, const Term* key) {
  if (container->is_python_scalar()) trace::Fails("a number is indexed");
  if (container->is_numeric()) return numpy::GetItem(tracer, container, key);
  if (IsDict(container)) {
    const std::optional<Terms> entries = tracer.inputs.Entries(container);
    if (!entries.has_value()) trace::Unsupported("indexing a large dict");
    const int found = FindKey(tracer, *entries, key);
    if (found < 0) trace::Fails("a key is missing");
    return (*entries)[found + 1];
  }
  const Terms items = ItemsOf(tracer, container, "indexing");
  return key->form == Form::kSlice ? SliceOf(tracer, container, items, key)
                                   : ItemAt(tracer, items, key);
}

void SetItem(Tracer& tracer, const Term* container, const Term* key, const Term* value) {
  if (!container->is_array()) trace::UnsupportedOn("assignment to an item of", container);
  numpy::SetItem(tracer, container, key, value);
}

Value* Length(Tracer& tracer, const Term* container) {
  if (container->is_numeric()) {
    if (container->rank() == 0) trace::Fails("a scalar has no length");
    return container->shape()[0];
  }
  if (container->form == Form::kRange) return RangeLength(tracer, container);
  if (IsDict(container)) return tracer.builder.Int(std::ssize(EntriesOf(tracer, container)) / 2);
  return tracer.builder.Int(std::ssize(ItemsOf(tracer, container, "the length or truth of")));
}

void Unpack(Tracer& tracer, const Term* sequence, int count) {
  ir::Builder& builder = tracer.builder;
  const Terms items = sequence->is_array() ? Terms() : ItemsOf(tracer, sequence, "unpacking");
  tracer.Check(builder.Equal(Length(tracer, sequence), builder.Int(count)),
               "there are too many or too few values to unpack");
  for (int i = count - 1; i >= 0; --i) {
    tracer.Push(sequence->is_array() ? numpy::Row(tracer, sequence, builder.Int(i)) : items[i]);
  }
}

// A container that is being built is on the stack alone, so it may be replaced by a longer one.
void BuildContainer(Tracer& tracer, const Instruction& instruction) {
  trace::TermFactory& terms = tracer.terms;
  const int count = instruction.argument;
  switch (instruction.opcode) {
    case Opcode::kBuildTuple:
      return tracer.Push(terms.Tuple(PopItems(tracer, count)));
    case Opcode::kBuildList:
      return tracer.Push(terms.Compound(Form::kList, tracer.Pop(count)));
    case Opcode::kBuildSlice:
      if (count == 2) tracer.Push(terms.None());
      return tracer.Push(terms.Compound(Form::kSlice, tracer.Pop(3)));
    case Opcode::kBuildDict:
      return tracer.Push(Extended(tracer, {}, tracer.Pop(2 * count)));
    case Opcode::kBuildDictWithKeys: {
      const Terms keys = ItemsOf(tracer, tracer.Pop(), "a dict from");
      const Terms values = tracer.Pop(count);
      Terms entries;
      for (int i = 0; i < count; ++i) entries.insert(entries.end(), {keys[i], values[i]});
      return tracer.Push(Extended(tracer, {}, entries));
    }
    case Opcode::kListToTuple:
      return tracer.Push(terms.Tuple(ItemsOf(tracer, tracer.Pop(), "`*` on")));
    case Opcode::kMergeDict: {
      const Terms added = EntriesOf(tracer, tracer.Pop());
      tracer.Peek(count) = Extended(tracer, EntriesOf(tracer, tracer.Peek(count)), added);
      return;
    }
    default: {
      const Term* operand = tracer.Pop();
      const Terms added = instruction.opcode == Opcode::kAppendToList
                              ? Terms{operand}
                              : ItemsOf(tracer, operand, "`*` on");
      if (instruction.opcode == Opcode::kAppendToList && count > 1 &&
          !IteratesOverKnownItems(tracer.Peek(1))) {
        trace::Unsupported("a list comprehension over a range or an array",
                           "Fill an array in a loop.");
      }
      Terms items = ItemsOf(tracer, tracer.Peek(count), "building");
      items.insert(items.end(), added.begin(), added.end());
      tracer.Peek(count) = terms.Compound(Form::kList, items);
    }
  }
}

}  // namespace stillframe::capture
