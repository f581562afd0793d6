// Calls of built-in functions and methods on real objects. `needs` is as in
// objects/operations/plain.h.
#pragma once

#include "frame_eval/capture/bytecode/instructions.h"

namespace stillframe::capture {

struct PlainCall {
  PyRef function;
  const char* needs;
  Call call;

  static PlainCall Of(const char* module, const char* function, const char* needs, Terms arguments);
  static PlainCall Of(PyTypeObject* type, const char* method, const char* needs, Terms arguments);

  // See the functions of `RealObjects` by these names.
  const Term* Load(Tracer& tracer, const Term* likely) const;
  const Term* Create(Tracer& tracer, const Term* model) const;
  const Term* Change(Tracer& tracer, const Term* likely) const;
  const Term* Text(Tracer& tracer) const;
  ir::Value* Test(Tracer& tracer) const;
  // For a change whose result is `None`.
  const Term* Perform(Tracer& tracer) const;
};

// A break, rather than a check that is sure to fail, if the term is seen not to meet the need.
void Require(Tracer& tracer, char need, const Term* term, const std::string& use);

// A model for `RealObjects::Change`, whose result may be anything.
const Term* AnyLike(Tracer& tracer, const Term* likely);

// The first entry for a function is the one that counts, so these come last.
void AddPlainCalls(FunctionTable& table);
// What the entry for a method does.
const Term* CallPlainMethod(Tracer& tracer, const char* name, const Call& call);

}  // namespace stillframe::capture
