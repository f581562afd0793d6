// Predicts what a real object holds, so that code can be specialised before any feedback exists.
//
// It draws on the objects of the call that is being captured, and on what the function has stored
// so far. A prediction is an abstract value that the run-time object is likely to resemble.
// Compiled code checks every prediction, so a wrong one costs only time.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>

#include "frame_eval/capture/core/abstract_value.h"
#include "frame_eval/feedback/profile.h"

namespace stillframe::capture::core {

class TypePredictor {
 public:
  explicit TypePredictor(AbstractValueFactory& values) : values_(values) {}

  // These return null if they have no prediction. The items of a dict are its keys.
  const AbstractValue* Item(const AbstractValue* container, int64_t index = 0);
  const AbstractValue* Value(const AbstractValue* dict, PyObject* key = nullptr);
  const AbstractValue* Attribute(const AbstractValue* owner, PyObject* name);

  // These record what the function stores, to predict later loads.
  void NoteItem(const AbstractValue* container, const AbstractValue* item);
  void NoteValue(const AbstractValue* dict, const AbstractValue* value);
  void NoteAttribute(const AbstractValue* owner, PyObject* name, const AbstractValue* value);
  // Scripts use one name for many things, so the last assignment counts.
  void NoteGlobal(PyObject* name, const AbstractValue* value) { globals_[name] = value; }
  const AbstractValue* Global(PyObject* name) { return globals_[name]; }

  // Code that has not run yet is likely to work on the classes that the rest does. The second gives
  // those of them whose instances have an attribute of that name.
  void NoteClass(PyTypeObject* type);
  std::vector<ValueClass> ClassesWith(PyObject* name) const;

  // Makes a prediction from a live object.
  const AbstractValue* Example(PyObject* object);
  // Predicts a new object of a type, or of any type if that is null, with such items and values.
  const AbstractValue* Like(PyTypeObject* type, const AbstractValue* item = nullptr,
                            const AbstractValue* value = nullptr);

  // The live object that a value is or resembles, or else null.
  static PyObject* ExampleOf(const AbstractValue* value);
  // Whether the object was probably made by the region, and so lives in the unboxed heap.
  bool IsLikelyUnboxed(const AbstractValue* value) const;
  void NoteReal(const AbstractValue* prediction) { real_.insert(prediction); }
  // Notes a new array that stands for a view in NumPy, and so must not appear to own its data.
  void NoteView(const ir::Value* array) { views_.insert(array); }
  bool IsViewInNumpy(const ir::Value* array) const { return views_.contains(array); }
  static std::optional<ValueClass> ClassOf(const AbstractValue* value);
  // The classes that any of the values has, or is likely to have.
  const FeedbackSlot* ClassesOf(const AbstractValues& values);

 private:
  struct Contents {
    const AbstractValue* item = nullptr;
    const AbstractValue* value = nullptr;
    std::map<PyObject*, const AbstractValue*> attributes;
  };

  const AbstractValue* ItemAtFirst(const AbstractValue* container, int64_t index);
  const AbstractValue* ValueAtFirst(const AbstractValue* dict, PyObject* key);
  const AbstractValue* AttributeAtFirst(const AbstractValue* owner, PyObject* name);

  AbstractValueFactory& values_;
  std::map<const AbstractValue*, Contents> stored_;
  std::deque<FeedbackSlot> merged_classes_;
  std::vector<PyTypeObject*> classes_;
  // For a class and a name, the first prediction of that attribute which was not `None`.
  std::map<std::pair<PyTypeObject*, PyObject*>, const AbstractValue*> attributes_of_classes_;
  std::set<const AbstractValue*> real_;
  std::set<const ir::Value*> views_;
  std::map<PyObject*, const AbstractValue*> examples_;
  std::map<PyObject*, const AbstractValue*> globals_;
};

}  // namespace stillframe::capture::core
