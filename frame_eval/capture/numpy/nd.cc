#include "frame_eval/capture/numpy/nd.h"

#include "frame_eval/capture/numpy/broadcast.h"
#include "frame_eval/capture/numpy/expression.h"
#include "frame_eval/capture/numpy/numpy.h"

namespace stillframe::numpy {
namespace {

ir::Axes OrC(const ir::Axes& order, const Values& shape) {
  return order.empty() ? ir::COrder(static_cast<int>(shape.size())) : order;
}

}  // namespace

Nd::Nd(Tracer& tracer, const Term* term)
    : tracer_(&tracer), term_(AsOneValue(tracer, tracer.Latest(term))) {
  if (!term_->is_numeric()) term_ = ArrayOfItems(tracer, term_, std::nullopt);
}

Nd Nd::Strong(Tracer& tracer, const Term* term) {
  const Nd converted(tracer, term);
  return converted.term()->is_python_scalar() ? Nd(tracer, converted.value()) : converted;
}

Nd Nd::Empty(Tracer& tracer, DType dtype, const Values& shape, const ir::Axes& order) {
  return {tracer, ir::NewArray(tracer.builder, dtype, shape, OrC(order, shape), false,
                               tracer.FailureExit())};
}

Nd Nd::Zeros(Tracer& tracer, DType dtype, const Values& shape, const ir::Axes& order) {
  return {tracer, ir::NewArray(tracer.builder, dtype, shape, OrC(order, shape), true,
                               tracer.FailureExit())};
}

Nd Nd::Count(Tracer& tracer, Value* length, int trailing) {
  const Nd count(tracer, ir::Map(tracer.builder, Op::kCount, {tracer.builder.Int(0)}, DType::kInt64,
                                 {length}, {0}, tracer.FailureExit()));
  return trailing > 0 ? count.Expand(1, trailing) : count;
}

// NumPy refuses an array whose size does not fit.
Value* Nd::size() const { return builder().Assume(builder().Product(shape()), ir::kExtentRange); }

ir::Axes Nd::order() const {
  return ir::LikeOrder(rank(), value()->type.layout, value()->type.UnitAxes());
}

Nd Nd::View(const ir::ViewMap& map) const {
  return {*tracer_, tracer_->terms.ViewOf(term_, ir::View(builder(), value(), map))};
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
  if (rank() == 1) return {*tracer_, Get({index})};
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
  if (rank() + count > kMaxRank) trace::Fails("an array has too many axes");
  const Nd array = AsArray();
  ir::ViewMap map = ir::ViewMap::Identity(builder(), array.value());
  map.axes.insert(map.axes.begin() + axis, count,
                  {ir::ViewMap::kNewAxis, builder().Int(0), builder().Int(1)});
  return array.View(map);
}

Nd Nd::Transpose(const ir::Axes& permutation) const {
  const Nd array = AsArray();
  return {*tracer_, tracer_->terms.ViewOf(array.term(),
                                          ir::Transpose(builder(), array.value(), permutation))};
}

Nd Nd::Move(int from, int to) const {
  ir::Axes permutation = ir::Without(ir::COrder(rank()), ir::AxisBit(from));
  permutation.insert(permutation.begin() + to, from);
  return Transpose(permutation);
}

Nd Nd::Restride(DType new_dtype, Value* offset, const Values& new_shape, const Values& strides,
                const ir::Layout& layout) const {
  return {*tracer_, tracer_->terms.ViewOf(term_, ir::Restride(builder(), value(), new_dtype, offset,
                                                              new_shape, strides, layout))};
}

Nd Nd::Locked() const {
  return {*tracer_,
          tracer_->terms.Make({.form = Form::kArray, .value = value(), .is_locked = true})};
}

Nd Nd::MarkedAsView() const {
  tracer_->objects.models.NoteView(value());
  return *this;
}

Nd Nd::Broadcast(const Values& wanted) const {
  Value* stretched = BroadcastInto(*tracer_, value(), wanted);
  return stretched == value() ? *this : Nd(*tracer_, stretched);
}

Nd Nd::AsArray() const { return {*tracer_, ToArray(*tracer_, term_)}; }

Nd Nd::As(DType wanted) const {
  if (term_->is_scalar()) return {*tracer_, ConvertOperand(*tracer_, term_, wanted)};
  return dtype() == wanted ? *this
                           : Nd(*tracer_, CopyAs(*tracer_, value(), wanted, shape(), order()));
}

Nd Nd::InOrder(const ir::Axes& wanted) const {
  const bool fits =
      value()->type.layout == ir::Layout{ir::Without(wanted, value()->type.UnitAxes())};
  return fits ? *this : Copy(wanted);
}

Nd Nd::Copy(const ir::Axes& wanted) const {
  return {*tracer_, CopyAs(*tracer_, value(), dtype(), shape(), wanted)};
}

Nd Nd::Reshape(const Values& new_shape) const {
  const Nd packed = AsArray().InCOrder();
  return {*tracer_,
          tracer_->terms.ViewOf(packed.term(), ir::Reshape(builder(), packed.value(), new_shape))};
}

Nd Nd::Flat() const { return rank() <= 1 ? AtLeast(1) : Reshape({size()}); }

Nd Nd::Real() const {
  if (!IsComplex(dtype())) return *this;
  Expression part(*tracer_, "real", {term_});
  return {*tracer_, part.Finish(part.Apply(Op::kReal, {part.Operand(0, dtype())}))};
}

Nd Nd::SquaredModulus(bool by_square) const {
  if (!IsComplex(dtype())) return by_square ? Apply("square", {*this}) : *this * *this;
  Expression part(*tracer_, "imag", {term_});
  const Nd imaginary(*tracer_, part.Finish(part.Apply(Op::kImaginary, {part.Operand(0, dtype())})));
  return Real().SquaredModulus(by_square) + imaginary.SquaredModulus(by_square);
}

void Nd::Fill(const Nd& source) const {
  const Nd cast = Nd(*tracer_, Unwrap(*tracer_, source.term())).As(dtype());
  if (rank() == 0) return Set({}, cast.value());
  ir::Assign(builder(), value(), cast.Broadcast(shape()).value(), tracer_->FailureExit());
}

void Nd::Put(int axis, Value* index, const Nd& source) const {
  if (rank() > 1) return At(axis, index).Fill(source);
  Set({index}, source.As(dtype()).Get({}));
}

Nd Apply(const std::string& ufunc, const Nds& operands) {
  Terms terms;
  for (const Nd& operand : operands) terms.push_back(operand.term());
  return {operands[0].tracer(), ApplyUfunc(operands[0].tracer(), ufunc, terms)};
}

Nd Where(const Nd& condition, const Nd& if_true, const Nd& if_false) {
  const DType dtype = ResultType({if_true.term(), if_false.term()});
  Expression where(condition.tracer(), "where",
                   {condition.term(), if_true.term(), if_false.term()});
  return {condition.tracer(), where.Finish(where.Apply(Op::kSelect, {where.Operand(0, DType::kBool),
                                                                     where.Operand(1, dtype),
                                                                     where.Operand(2, dtype)}))};
}

}  // namespace stillframe::numpy
