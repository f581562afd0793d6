#include "codegen/ir/attributes.h"

namespace stillframe::ir {
namespace {

using NoneAttributes = NoAttributes;

template <typename Struct>
Attributes MakeDefault() {
  return Struct{};
}

constexpr std::array kDefaultMakers = {
#define SF_MAKER(op, name, arity, op_class, attributes, ...) &MakeDefault<attributes##Attributes>,
    SF_ELEMENTWISE_OPS(SF_MAKER) SF_NON_ELEMENTWISE_OPS(SF_MAKER)
#undef SF_MAKER
};

}  // namespace

Attributes DefaultAttributes(Op op) { return kDefaultMakers[static_cast<int>(op)](); }

}  // namespace stillframe::ir
