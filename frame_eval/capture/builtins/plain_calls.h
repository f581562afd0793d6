// Calls of built-in functions and methods on real objects. `needs` is as in
// objects/operations/plain.h.
#pragma once

#include "frame_eval/capture/bytecode/instructions.h"

namespace stillframe::capture {

struct PlainCall {
  PyRef function;
  const char* needs;
  Call call;

  static PlainCall Of(const char* module, const char* function, const char* needs,
                      AbstractValues arguments);
  static PlainCall Of(PyTypeObject* type, const char* method, const char* needs,
                      AbstractValues arguments);

  // See the functions of `RealObjects` by these names.
  const AbstractValue* Load(Context& context, const AbstractValue* likely) const;
  const AbstractValue* Create(Context& context, const AbstractValue* prediction) const;
  const AbstractValue* Change(Context& context, const AbstractValue* likely) const;
  const AbstractValue* Text(Context& context) const;
  ir::Value* Test(Context& context) const;
  // For a change whose result is `None`.
  const AbstractValue* Perform(Context& context) const;
};

// A break, rather than a check that is sure to fail, if the term is seen not to meet the need.
void Require(Context& context, char need, const AbstractValue* value, const std::string& use);

// A model for `RealObjects::Change`, whose result may be anything.
const AbstractValue* AnyLike(Context& context, const AbstractValue* likely);

// The first entry for a function is the one that counts, so these come last.
void AddPlainCalls(FunctionTable& table);
// What the entry for a method does.
const AbstractValue* CallPlainMethod(Context& context, const char* name, const Call& call);

}  // namespace stillframe::capture
