// Guesses what a real object holds, from the objects of the call that is being captured and from
// what the function has stored. A guess is a term that the real thing is likely to resemble;
// compiled code checks every one.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "frame_eval/capture/core/abstract_value.h"
#include "frame_eval/feedback/profile.h"

namespace stillframe::trace {

class Models {
 public:
  explicit Models(TermFactory& terms) : terms_(terms) {}

  // These return null if there is no telling. The items of a dict are its keys.
  const Term* Item(const Term* container, int64_t index = 0);
  const Term* Value(const Term* dict, PyObject* key = nullptr);
  const Term* Attribute(const Term* owner, PyObject* name);

  void NoteItem(const Term* container, const Term* item);
  void NoteValue(const Term* dict, const Term* value);
  void NoteAttribute(const Term* owner, PyObject* name, const Term* value);
  // Scripts use one name for many things, so the last assignment counts.
  void NoteGlobal(PyObject* name, const Term* value) { globals_[name] = value; }
  const Term* Global(PyObject* name) { return globals_[name]; }

  const Term* Example(PyObject* object);
  // A new object of a type, or of any if that is null, with such items and values.
  const Term* Like(PyTypeObject* type, const Term* item = nullptr, const Term* value = nullptr);

  // The object of this call that a term is, or resembles; or null.
  static PyObject* ExampleOf(const Term* term);
  // Whether it resembles what the region makes, rather than an object of this call.
  bool IsLikelyNative(const Term* term) const;
  void NoteReal(const Term* model) { real_.insert(model); }
  // For a new array where NumPy's would be a view of one, and so would not own its data.
  void NoteView(const ir::Value* array) { views_.insert(array); }
  bool IsViewInNumpy(const ir::Value* array) const { return views_.contains(array); }
  static std::optional<ValueClass> ClassOf(const Term* term);

 private:
  struct Contents {
    const Term* item = nullptr;
    const Term* value = nullptr;
    std::map<PyObject*, const Term*> attributes;
  };

  const Term* ItemAtFirst(const Term* container, int64_t index);
  const Term* ValueAtFirst(const Term* dict, PyObject* key);
  const Term* AttributeAtFirst(const Term* owner, PyObject* name);

  TermFactory& terms_;
  std::map<const Term*, Contents> stored_;
  std::set<const Term*> real_;
  std::set<const ir::Value*> views_;
  std::map<PyObject*, const Term*> examples_;
  std::map<PyObject*, const Term*> globals_;
};

}  // namespace stillframe::trace
