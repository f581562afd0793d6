#include "frame_eval/capture/numpy/nd.h"

#include "frame_eval/capture/numpy/broadcast.h"
#include "frame_eval/capture/numpy/expression.h"
#include "frame_eval/capture/numpy/numpy.h"

namespace stillframe::capture::numpy {
namespace {

ir::Axes OrC(const ir::Axes& order, const Values& shape) {
  return order.empty() ? ir::COrder(static_cast<int>(shape.size())) : order;
}

}  // namespace

Nd::Nd(Context& context, const AbstractValue* value)
    : context_(&context), abstract_value_(PackComplex(context, context.path.Latest(value))) {
  if (!abstract_value_->is_numeric())
    abstract_value_ = ArrayOfItems(context, abstract_value_, std::nullopt);
}

Nd Nd::Strong(Context& context, const AbstractValue* value) {
  const Nd converted(context, value);
  return converted.abstract_value()->is_python_scalar() ? Nd(context, converted.value())
                                                        : converted;
}

Nd Nd::Empty(Context& context, DType dtype, const Values& shape, const ir::Axes& order) {
  return {context, ir::NewArray(context.builder, dtype, shape, OrC(order, shape), false,
                                context.deopt.FailureExit())};
}

Nd Nd::Zeros(Context& context, DType dtype, const Values& shape, const ir::Axes& order) {
  return {context, ir::NewArray(context.builder, dtype, shape, OrC(order, shape), true,
                                context.deopt.FailureExit())};
}

Nd Nd::Count(Context& context, Value* length, int trailing) {
  const Nd count(context, ir::Map(context.builder, Op::kCount, {context.builder.Int(0)},
                                  DType::kInt64, {length}, {0}, context.deopt.FailureExit()));
  return trailing > 0 ? count.Expand(1, trailing) : count;
}

// The product cannot overflow, since NumPy never creates an array that large.
Value* Nd::size() const { return builder().Assume(builder().Product(shape()), ir::kExtentRange); }

ir::Axes Nd::order() const {
  return ir::LikeOrder(rank(), value()->type.layout, value()->type.UnitAxes());
}

Nd Nd::View(const ir::ViewMap& map) const {
  return {*context_, context_->values.ViewOf(abstract_value_, ir::View(builder(), value(), map))};
}

Nd Nd::Slice(int axis, Value* start, Value* length, int step) const {
  ir::ViewMap map = ir::ViewMap::Identity(builder(), value());
  map.offsets[axis] = start;
  map.axes[axis] = {axis, builder().Int(step), builder().Assume(length, ir::kExtentRange)};
  return View(map);
}

Nd Nd::Trim(int axis, int before, int after) const {
  return Slice(axis, builder().Int(before),
               builder().Maximum(builder().Subtract(extent(axis), builder().Int(before + after)),
                                 builder().Int(0)));
}

Nd Nd::Flip(int axis) const {
  return Slice(axis, builder().Subtract(extent(axis), builder().Int(1)), extent(axis), -1);
}

Nd Nd::At(int axis, Value* index) const {
  if (rank() == 1) return {*context_, Get({index})};
  ir::ViewMap map = ir::ViewMap::Identity(builder(), value());
  map.offsets[axis] = index;
  map.axes.erase(map.axes.begin() + axis);
  return View(map);
}

Nd Nd::At(int axis, int index) const {
  return At(axis,
            index < 0 ? builder().Add(extent(axis), builder().Int(index)) : builder().Int(index));
}

Nd Nd::Expand(int axis, int count) const {
  if (rank() + count > kMaxRank) core::BailOut(Reason::kArrayHasTooManyAxes);
  const Nd array = AsArray();
  ir::ViewMap map = ir::ViewMap::Identity(builder(), array.value());
  map.axes.insert(map.axes.begin() + axis, count,
                  {ir::ViewMap::kNewAxis, builder().Int(0), builder().Int(1)});
  return array.View(map);
}

Nd Nd::Transpose(const ir::Axes& permutation) const {
  const Nd array = AsArray();
  return {*context_, context_->values.ViewOf(array.abstract_value(),
                                             ir::Transpose(builder(), array.value(), permutation))};
}

Nd Nd::Move(int from, int to) const {
  ir::Axes permutation = ir::Without(ir::COrder(rank()), ir::AxisBit(from));
  permutation.insert(permutation.begin() + to, from);
  return Transpose(permutation);
}

Nd Nd::Restride(DType new_dtype, Value* offset, const Values& new_shape, const Values& strides,
                const ir::Layout& layout) const {
  return {*context_, context_->values.ViewOf(abstract_value_,
                                             ir::Restride(builder(), value(), new_dtype, offset,
                                                          new_shape, strides, layout))};
}

Nd Nd::ReadOnly() const {
  return {*context_,
          context_->values.Make({.form = Form::kArray, .ir_value = value(), .is_locked = true})};
}

Nd Nd::MarkedAsView() const {
  context_->objects.predictor.NoteView(value());
  return *this;
}

Nd Nd::Broadcast(const Values& wanted) const {
  Value* stretched = BroadcastInto(*context_, value(), wanted);
  return stretched == value() ? *this : Nd(*context_, stretched);
}

Nd Nd::AsArray() const { return {*context_, ToArray(*context_, abstract_value_)}; }

Nd Nd::As(DType wanted) const {
  if (abstract_value_->is_scalar())
    return {*context_, ConvertOperand(*context_, abstract_value_, wanted)};
  return dtype() == wanted ? *this
                           : Nd(*context_, CopyAs(*context_, value(), wanted, shape(), order()));
}

Nd Nd::InOrder(const ir::Axes& wanted) const {
  const bool fits =
      value()->type.layout == ir::Layout{ir::Without(wanted, value()->type.UnitAxes())};
  return fits ? *this : Copy(wanted);
}

Nd Nd::Copy(const ir::Axes& wanted) const {
  return {*context_, CopyAs(*context_, value(), dtype(), shape(), wanted)};
}

Nd Nd::Reshape(const Values& new_shape) const {
  const Nd packed = AsArray().InCOrder();
  return {*context_, context_->values.ViewOf(packed.abstract_value(),
                                             ir::Reshape(builder(), packed.value(), new_shape))};
}

Nd Nd::Flat() const { return rank() <= 1 ? AtLeast(1) : Reshape({size()}); }

Nd Nd::Real() const {
  if (!IsComplex(dtype())) return *this;
  Expression part(*context_, "real", {abstract_value_});
  return {*context_, part.Finish(part.Apply(Op::kReal, {part.Operand(0, dtype())}))};
}

Nd Nd::SquaredModulus(bool by_square) const {
  if (!IsComplex(dtype())) return by_square ? Apply("square", {*this}) : *this * *this;
  Expression part(*context_, "imag", {abstract_value_});
  const Nd imaginary(*context_,
                     part.Finish(part.Apply(Op::kImaginary, {part.Operand(0, dtype())})));
  return Real().SquaredModulus(by_square) + imaginary.SquaredModulus(by_square);
}

void Nd::Fill(const Nd& source) const {
  const Nd cast = Nd(*context_, Unwrap(*context_, source.abstract_value())).As(dtype());
  if (rank() == 0) return Set({}, cast.value());
  ir::Assign(builder(), value(), cast.Broadcast(shape()).value(), context_->deopt.FailureExit());
}

void Nd::Put(int axis, Value* index, const Nd& source) const {
  if (rank() > 1) return At(axis, index).Fill(source);
  Set({index}, source.As(dtype()).Get({}));
}

Nd Apply(const std::string& ufunc, const Nds& operands) {
  AbstractValues values;
  for (const Nd& operand : operands) values.push_back(operand.abstract_value());
  return {operands[0].context(), ApplyUfunc(operands[0].context(), ufunc, values)};
}

Nd Where(const Nd& condition, const Nd& if_true, const Nd& if_false) {
  const DType dtype = ResultType({if_true.abstract_value(), if_false.abstract_value()});
  Expression where(
      condition.context(), "where",
      {condition.abstract_value(), if_true.abstract_value(), if_false.abstract_value()});
  return {
      condition.context(),
      where.Finish(where.Apply(Op::kSelect, {where.Operand(0, DType::kBool),
                                             where.Operand(1, dtype), where.Operand(2, dtype)}))};
}

}  // namespace stillframe::capture::numpy
