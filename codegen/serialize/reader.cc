#include "codegen/serialize/reader.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "codegen/ir/editing.h"

namespace stillframe::serialize {
namespace {

constexpr size_t kLongestPlace = 1000;

double FloatOf(const Json& number) {
  if (!number.is_string()) return number.get<double>();
  constexpr std::array<std::string_view, 4> kNames = {"inf", "-inf", "nan", "-nan"};
  const int index = IndexAmong(kNames, TextOf(number));
  return std::copysign(index < 2 ? INFINITY : NAN, index % 2 == 0 ? 1 : -1);
}

}  // namespace

int IndexAmong(absl::Span<const std::string_view> names, const std::string& name) {
  const auto* found = std::ranges::find(names, name);
  Require(found != names.end(), "`" + name + "` is unknown");
  return static_cast<int>(found - names.begin());
}

DType DTypeOf(const Json& declaration) {
  return runtime::DTypeNamed(TextOf(declaration.at("dtype")));
}

ir::Axes AxesAt(const Json& object, const char* key, int rank) {
  ir::Axes axes;
  for (const Json& axis : ListAt(object, key)) {
    const auto number = static_cast<int>(IntegerOf(axis, 0, rank - 1));
    Require(std::ranges::count(axes, number) == 0, "an axis is named twice");
    axes.push_back(number);
  }
  return axes;
}

ir::Type DeclaredType(const Json& declaration, const Values& shape) {
  Require(shape.size() <= kMaxRank, "an array has too many axes");
  const auto packing =
      static_cast<ir::Packing>(IndexAmong(kPackings, declaration.value("packing", "contiguous")));
  return ir::Type::Array(DTypeOf(declaration), shape,
                         {AxesAt(declaration, "order", static_cast<int>(shape.size())), packing});
}

ir::Type PackedType(const Json& declaration, const Values& shape) {
  ir::Type type = DeclaredType(declaration, shape);
  Require(type.layout.packing == ir::Packing::kContiguous && ir::BroadcastAxes(type) == 0,
          "an array is not packed");
  return type;
}

void RequireOperands(const Values& operands, size_t arrays, size_t integers) {
  Require(operands.size() == arrays + integers, "an operation has the wrong number of operands");
  for (size_t i = 0; i < operands.size(); ++i)
    Require(
        i < arrays ? operands[i]->is_array() : operands[i]->type == ir::Type::Scalar(DType::kInt64),
        "an operand has the wrong type");
}

void RequireTree(const Json& tree, const Values& leaves) {
  if (tree.is_null()) return;
  Require(tree.is_object() && tree.size() == 1, "a tree has one key");
  const std::string& kind = tree.begin().key();
  const Json& content = tree.front();
  if (kind == "value" || kind == "python") {
    const Value* leaf = leaves[IntegerOf(content, 0, std::ssize(leaves) - 1)];
    const bool is_pythons = leaf->dtype() == DType::kBool || leaf->dtype() == DType::kInt64 ||
                            leaf->dtype() == DType::kFloat64 || leaf->dtype() == DType::kComplex128;
    Require(kind == "value" || (is_pythons && !leaf->is_array()),
            "a value can be no number of Python's");
  } else if (kind == "dtype") {
    DTypeOf(tree);
  } else if (kind == "text") {
    TextOf(content);
  } else {
    Require(kind == "tuple" || kind == "list" || kind == "dict", "`" + kind + "` is unknown");
    const Json::array_t& items = ListAt(tree, kind.c_str());
    for (const Json& item : items) RequireTree(item, leaves);
    std::set<std::string> keys;
    for (size_t i = 0; kind == "dict" && i < items.size(); i += 2)
      Require(i + 1 < items.size() && keys.insert(TextOf(items[i].at("text"))).second,
              "a dict has bad keys");
  }
}

Values Reader::Run(const Json& document, const Values& inputs) {
  const Json::array_t& declared = ListAt(document, "inputs");
  Values own;
  for (size_t i = 0; i < inputs.size(); ++i) own.push_back(TakeInput(declared[i], inputs[i]));
  std::vector<size_t> written;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (declared[i].value("written", false)) written.push_back(i);
  }
  Require(written.size() <= kMaxRank, "it writes to too many inputs");
  for (const size_t i : written) {
    for (size_t other = 0; other < inputs.size(); ++other) {
      if (other == i || !inputs[other]->is_array()) continue;
      Value* overlaps =
          builder_.Pure(Op::kOverlaps, {inputs[i], inputs[other]}, ir::Type::Scalar(DType::kBool));
      builder_.Check(
          builder_.Or(builder_.Not(overlaps), builder_.Or(IsEmpty(inputs[i]->type.shape),
                                                          IsEmpty(inputs[other]->type.shape))),
          NewExit(Reason::kPackageArgumentsOverlap));
    }
  }
  Fence();
  for (const Json& node : ListAt(document, "nodes"))
    Require(!ReadNode(node), "the graph ends with a jump");

  Values outputs = Operands(ListAt(document, "outputs"));
  RequireTree(document.at("result"), outputs);
  for (const size_t i : written) {
    Fence();
    ir::Assign(builder_, inputs[i], own[i], MemoryExit());
    std::ranges::replace(outputs, own[i], inputs[i]);
  }
  return outputs;
}

// The graph must come out the same wherever it is built, so the caller's constants are made opaque.
Value* Reader::TakeInput(const Json& input, Value* given) {
  const bool is_written = input.value("written", false);
  Require(!input.contains("parameter") ||
              (!is_written && given->is_array() && input.at("parameter").is_string()),
          "a parameter is an array that is only read");
  Require(given->is_array() || !is_written, "a number is written to");
  if (!given->is_array()) {
    Define(input.at("name"), Opaque(builder_, given));
    return given;
  }
  Values shape;
  for (const Json& extent : ListAt(input, "shape")) {
    Value* actual = given->type.shape[shape.size()];
    shape.push_back(extent.is_string() ? actual : Operand(extent));
    if (extent.is_string()) {
      shape.back() = Opaque(builder_, actual);
      shape.back()->range = ir::kExtentRange;
      Define(extent, shape.back());
    } else if (Value* fits = builder_.Equal(actual, shape.back()); !fits->Is(1)) {
      builder_.Check(fits, NewExit(Reason::kPackageInputShape));
    }
  }
  const ir::Type type = PackedType(input, shape);
  const bool is_packed =
      given->type.layout == ir::Layout{ir::Without(type.layout.order, given->type.UnitAxes())};
  Value* own = nullptr;
  if (is_packed && !is_written && std::ranges::is_sorted(type.layout.order)) {
    own = ir::Reshape(builder_, given, shape);
  } else {
    own = is_packed && !is_written ? Widen(given, type) : Copy(given, type);
  }
  Define(input.at("name"), own);
  return own;
}

Value* Reader::Copy(Value* array, const ir::Type& type) {
  Value* copy = ir::Map(builder_, Op::kCast, {array}, type.dtype, type.shape, type.layout.order,
                        MemoryExit());
  Fence();
  return copy;
}

Value* Reader::Widen(Value* array, const ir::Type& type) {
  const ir::Type& own = array->type;
  Require(ir::Without(own.layout.order, type.UnitAxes()) ==
              ir::Without(type.layout.order, own.UnitAxes()),
          "an array has another order than is declared");
  const bool keeps_rows = type.layout.packing != ir::Packing::kUnitInner ||
                          own.layout.packing == ir::Packing::kContiguous ||
                          own.layout.order.back() == type.layout.order.back();
  Require(own.layout.packing <= type.layout.packing && keeps_rows,
          "an array is less packed than is declared");
  Values strides;
  for (int axis = 0; axis < own.rank(); ++axis)
    strides.push_back(ir::StrideOf(builder_, array, axis));
  return ir::Restride(builder_, array, own.dtype, builder_.Int(0), type.shape, strides,
                      type.layout);
}

void Reader::Define(const Json& name, Value* value) {
  Require(values_.emplace(TextOf(name), value).second, "`" + TextOf(name) + "` is defined twice");
  visible_.push_back(TextOf(name));
}

Value* Reader::Operand(const Json& operand) {
  if (operand.is_string()) {
    const auto found = values_.find(TextOf(operand));
    Require(found != values_.end() && !tuples_.contains(found->second),
            "`" + TextOf(operand) + "` is no value here");
    return found->second;
  }
  if (operand.is_boolean()) return builder_.Bool(operand.get<bool>());
  if (!operand.is_array()) return builder_.Int(IntegerOf(operand));
  const DType dtype = runtime::DTypeNamed(TextOf(operand.at(0)));
  if (IsInexact(dtype)) return builder_.Float(dtype, FloatOf(operand.at(1)));
  return builder_.Integer(dtype, operand.at(1).is_number_unsigned()
                                     ? ir::Int128{operand.at(1).get<uint64_t>()}
                                     : IntegerOf(operand.at(1)));
}

Values Reader::Operands(const Json::array_t& operands) {
  Values values;
  for (const Json& operand : operands) values.push_back(Operand(operand));
  return values;
}

Value* Reader::AsExtent(Value* number) {
  RequireOperands({number}, 0, 1);
  Require(number->range.high >= 0 && number->range.low <= ir::kExtentRange.high,
          "a size is out of range");
  if (!number->range.Within(ir::kExtentRange))
    CheckIndex(number, builder_.Int(ir::kExtentRange.high + 1));
  return builder_.Assume(number, ir::kExtentRange);
}

Values Reader::ShapeOf(const Json& node) {
  Values shape = Operands(ListAt(node, "shape"));
  Require(shape.size() <= kMaxRank, "an array has too many axes");
  for (Value*& extent : shape) extent = AsExtent(extent);
  return shape;
}

ir::Exit* Reader::NewExit(const Cause& cause) {
  if (snapshot_ == nullptr) snapshot_ = surroundings_.NewSnapshot();
  return surroundings_.NewExit(
      place_.empty() ? cause : Cause(Reason::kAtPlaceInPackage, place_, cause.Message()),
      snapshot_);
}

void Reader::Fence() {
  snapshot_ = nullptr;
  ++fences_;
}

void Reader::EmitCheck(Value* condition, const char* reason) {
  if (!surroundings_.is_trusted && !builder_.IsKnown(condition))
    builder_.Check(condition, NewExit({Reason::kFaultyPackageGraph, reason}));
}

void Reader::CheckEqual(Value* first, Value* second) {
  if (!builder_.IsKnown(builder_.Equal(second, first)))
    EmitCheck(builder_.Equal(first, second), "shapes do not match");
}

void Reader::CheckShape(const Value* array, absl::Span<Value* const> shape) {
  if (!array->is_array()) return;
  Require(array->type.shape.size() == shape.size(), "an operand has the wrong number of axes");
  for (size_t axis = 0; axis < shape.size(); ++axis)
    CheckEqual(array->type.shape[axis], shape[axis]);
}

// The condition has the form of capture's own bounds checks, so that it is merged with them and
// hoisted as they are.
void Reader::CheckIndex(Value* index, Value* extent) {
  EmitCheck(
      builder_.Less(builder_.Cast(index, DType::kUInt64), builder_.Cast(extent, DType::kUInt64)),
      "an index or a size is out of range");
}

Value* Reader::ApplyWithoutWrapping(Op op, Value* first, Value* second, Value* is_idle) {
  Value* result = builder_.Apply(op, {first, second});
  if (result != first && result != second) {
    Value* wraps =
        builder_.Apply(op == Op::kAdd ? Op::kAddWraps : Op::kMultiplyWraps, {first, second});
    EmitCheck(builder_.Or(is_idle, builder_.Not(wraps)), "a size or a step is too large");
  }
  return result;
}

Value* Reader::SizeOfShape(const Values& shape) {
  Value* size = builder_.Int(1);
  for (Value* extent : shape)
    size = ApplyWithoutWrapping(Op::kMultiply, size, extent, builder_.Bool(false));
  return size;
}

Value* Reader::IsEmpty(const Values& shape) {
  Value* is_empty = builder_.Bool(false);
  for (Value* extent : shape)
    is_empty = builder_.Or(is_empty, builder_.Equal(extent, builder_.Int(0)));
  return is_empty;
}

bool Reader::ReadNode(const Json& node) {
  static const auto* const kHandlers = new std::map<std::string_view, Handler>{
      {"math", &Reader::ReadMath},       {"assume", &Reader::ReadAssume},
      {"arange", &Reader::ReadArange},   {"reduce", &Reader::ReadReduce},
      {"matmul", &Reader::ReadMatmul},   {"zeros", &Reader::ReadNew},
      {"empty", &Reader::ReadNew},       {"view", &Reader::ReadView},
      {"reshape", &Reader::ReadReshape}, {"restride", &Reader::ReadRestride},
      {"stride", &Reader::ReadStride},   {"overlaps", &Reader::ReadOverlaps},
      {"gather", &Reader::ReadGather},   {"compress", &Reader::ReadCompress},
      {"get", &Reader::ReadElement},     {"set", &Reader::ReadElement},
      {"assign", &Reader::ReadAssign},   {"ufunc", &Reader::ReadUfunc},
      {"lapack", &Reader::ReadLapack}};
  const std::string& op = TextOf(node.at("op"));
  if (node.contains("at")) place_ = TextOf(node.at("at"));
  Require(place_.size() <= kLongestPlace, "a place in the source is too long");
  if (op == "library" || op == "item") {
    ReadCall(node);
    return false;
  }
  const Values operands = node.contains("operands") ? Operands(ListAt(node, "operands")) : Values();
  const auto* arithmetic = std::ranges::find(kArithmetic, op, &Arithmetic::name);
  const auto handler = kHandlers->find(op);
  if (arithmetic == kArithmetic.end() && handler == kHandlers->end())
    return ReadControl(op, node, operands);
  Value* result = handler != kHandlers->end() ? (this->*handler->second)(node, operands)
                                              : ReadArithmetic(*arithmetic, node, operands);
  if (result == nullptr) return false;
  Require(result->dtype() == DTypeOf(node) && result->is_array() == node.contains("shape"),
          "`" + op + "` has another type than is declared");
  if (result->node != nullptr && result->node->exit != nullptr) result->node->is_quiet = true;
  Define(node.at("name"), result);
  return false;
}

}  // namespace stillframe::serialize
