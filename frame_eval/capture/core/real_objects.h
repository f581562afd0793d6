// Captures work on objects that have to be real: operations that the host carries out, the checks
// of what they give, and the making real of what has been virtual.
#pragma once

#include "frame_eval/capture/core/type_predictor.h"
#include "frame_eval/objects/operations/operation.h"

namespace stillframe::trace {

class Tracer;
using objects::Operation;

class RealObjects {
 public:
  RealObjects(Tracer& tracer, TermFactory& terms) : models(terms), tracer_(tracer) {}

  // For an operation with no effect. `likely` is a model of its result, or null.
  const Term* Load(Operation operation, const Terms& operands, const Term* likely);
  // Likewise, for one that always makes a new object of `model`'s type.
  const Term* Create(Operation operation, const Terms& operands, const Term* model);
  // Likewise, for one that gives a bare number, or none.
  ir::Value* Ask(Operation operation, const Terms& operands, std::optional<DType> dtype);
  // For one that changes its first operand. Nothing in the instruction may fail afterwards, so the
  // result is not looked at yet. It is `None` if `likely` is.
  const Term* Change(Operation operation, const Terms& operands, const Term* likely);
  // For a call of the region by itself, which the state is in the middle of.
  const Term* Recurse(Operation operation, const Terms& operands, const Term* likely);

  // For a call that is the whole of the instruction, whose operands have been popped. One that
  // `writes` cannot be repeated. One that `is_repeated` already is dropped if it is not used.
  const Term* CallLibrary(Operation operation, Terms operands, const Term* likely, bool writes);

  // For one whose result must be of the class.
  const Term* Receive(Operation operation, const Terms& operands, const ValueClass& expected,
                      const Term* likely, ir::Exit* exit = nullptr);

  // Finds out the class of an object that has not been looked at, unless it can have too many.
  const Term* Open(const Term* term);
  // A term for the same value as a `kObject`, which takes its place in the state if it has
  // identity.
  const Term* Realize(const Term* term);

  // `InputReader::Items`, and those of a real tuple whose length is known.
  std::optional<Terms> Items(const Term* sequence);
  const Term* Element(const Term* sequence, ir::Value* index, const Term* likely);

  // The class of an object whose type is known, as an input.
  const Term* ClassOf(const Term* term);
  ir::Value* IsSame(const Term* object, const Term* fixed);

  Models models;

 private:
  // What an operation may do with an operand.
  enum class Use : uint8_t { kCompares, kKeepsItems, kKeeps };

  Terms Prepare(const Operation& operation, const Terms& operands, bool changes);
  // `is_held` says that the program can reach the term through a container that stays virtual.
  const Term* Prepare(const Term* term, Use use, bool is_held, const Terms& operands);
  const Term* PrepareFloat(const Term* number);
  // A view would be made anew each time that it escapes, so it keeps the object of the first.
  const Term* Box(const Term* view);
  ir::Node* Emit(Operation operation, const Terms& operands, ir::Exit* exit = nullptr);
  const Term* Expect(Operation& operation, const ValueClass& expected);
  const Term* Choose(const Term* object, const std::vector<ValueClass>& classes, int site);
  std::vector<ValueClass> Predict(int site, const Term* likely);

  Tracer& tracer_;
};

}  // namespace stillframe::trace
