// Reads the inputs of a region that goes into a package.
//
// A package cannot read Python objects when it runs. So, apart from the function's arguments, each
// array that it reads becomes a named parameter of the package, and each number becomes a constant.
#include <bit>

#include "frame_eval/capture/core/context.h"
#include "frame_eval/cpython/layouts.h"

namespace stillframe::capture::core {
namespace {

ir::Value* ConstantInSlot(ir::Builder& builder, DType dtype, int64_t slot) {
  if (IsComplex(dtype)) BailOut(Reason::kExportOfComplexScalar);
  if (dtype == DType::kFloat64) return builder.Float(dtype, std::bit_cast<double>(slot));
  if (dtype == DType::kFloat32)
    return builder.Float(dtype, std::bit_cast<float>(static_cast<uint32_t>(slot)));
  if (dtype == DType::kFloat16)
    return builder.Float(dtype, std::bit_cast<_Float16>(static_cast<uint16_t>(slot)));
  return builder.Integer(dtype, slot);
}

}  // namespace

AbstractValue InputReader::ExportedValue(int input, int slot, const ExportRequest& request) {
  const auto& [source, guard, first_slot, last_read] = plan_.inputs[input];
  const bool is_argument =
      source.kind == Source::Kind::kItem &&
      loaded_.objects[source.parent] == frame_[ExportRequest::kSlotOfArguments];
  const ir::Axes moving = ir::Without(ir::COrder(guard.array.rank), guard.array.unit_axes);
  const auto* axis = moving.begin();
  AbstractValue value = values_.Unboxed(guard, [&](ir::Type type) {
    bool is_open = is_argument;
    if (is_open && axis != moving.end())
      is_open = ir::Contains(request.open_axes[source.index], *axis++);
    if (is_open || type.kind == ir::TypeKind::kArray) return AddParameter(std::move(type), slot++);
    return ConstantInSlot(builder_, type.dtype, loaded_.slots[slot++]);
  });
  value.input = input;
  if (is_argument) {
    exported.insert(
        std::ranges::find_if(exported,
                             [](const ExportedInput& any) { return static_cast<bool>(any.array); }),
        {value.ir_value, PyRef(), ""});
  } else if (value.is_array()) {
    exported.push_back({value.ir_value, PyRef::Borrow(loaded_.objects[input]), PathOf(input)});
  }
  return value;
}

std::string InputReader::PathOf(int input) const {
  using enum Source::Kind;
  const Source& source = plan_.inputs[input].source;
  if (source.kind == kGlobal || source.kind == kModuleAttribute) return ToString(source.key.get());
  if (source.parent < 0) return "";
  PyObject* parent = loaded_.objects[source.parent];
  if (source.kind == kClosure) {
    const PyRef names = FindAttribute(AsObject(CodeOf(parent)), "co_freevars");
    return ToString(PyTuple_GET_ITEM(names.get(), source.index));
  }
  std::string step;
  if (source.kind == kItem)
    step = std::to_string(source.index < 0 ? source.index + Py_SIZE(parent) : source.index);
  if (source.kind == kDefaults) step = "defaults";
  if (source.kind == kAttribute || source.kind == kInClass || source.kind == kDictItem ||
      source.kind == kField)
    step = ToString(source.key.get());
  if (source.kind == kDictValue)
    step = ToString(Fetch({kDictKey, source.parent, source.index}, frame_, loaded_).get());
  const std::string before = PathOf(source.parent);
  return before + (before.empty() || step.empty() ? "" : ".") + step;
}

}  // namespace stillframe::capture::core
