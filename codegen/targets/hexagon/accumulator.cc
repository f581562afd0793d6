#include "codegen/targets/hexagon/accumulator.h"

namespace stillframe::codegen::hexagon {
namespace {

using ir::Op;
using llvm::Value;

// An iteration adds to a lane at most four products of bytes, or one number of 18 bits. So this
// many iterations cannot overflow 32 bits.
constexpr int kIterationsOfPartialSum = 1 << 13;
constexpr ir::Interval kSmallTerms = {-(1 << 18) + 1, (1 << 18) - 1};

bool IsByte(const StepFacts& facts, int step) {
  return Container::Holding(facts.Range(step)).bytes == 1;
}

std::optional<std::pair<int, int>> FactorsOf(const StepFacts& facts, int term) {
  const auto product = facts.MatchExact(Op::kMultiply, term);
  if (product.has_value() && IsByte(facts, product->first) && IsByte(facts, product->second))
    return facts.Range(product->first).low < 0 ? std::pair(product->second, product->first)
                                               : *product;
  if (IsByte(facts, term)) return std::pair(term, -1);
  return std::nullopt;
}

Op OpOf(const ir::Kernel& kernel, DType dtype) {
  if (dtype != DType::kBool) return *kernel.combine;
  return kernel.combine == Op::kAdd || kernel.combine == Op::kMaximum ? Op::kOr : Op::kAnd;
}

}  // namespace

Accumulator::Accumulator(VectorLoop& loop, bool is_folded)
    : loop_(loop),
      emit_(loop.emit),
      term_(loop.facts[loop.facts.kernel().ReducedStep()].operands[0]),
      dtype_(loop.facts[term_].dtype),
      op_(OpOf(loop.facts.kernel(), dtype_)),
      is_folded_(is_folded),
      factors_(is_folded && op_ == Op::kAdd && loop.hvx.unit() == 1 ? FactorsOf(loop.facts, term_)
                                                                    : std::nullopt),
      hvx_(emit_, factors_.has_value() ? 4 : loop.hvx.unit()) {
  const int bytes = std::max({SizeOf(dtype_), hvx_.unit(), op_ == Op::kMultiply ? 2 : 1});
  total_ =
      NewVariable(hvx_.Constant(ir::IdentityBits(*loop.facts.kernel().combine, dtype_), bytes));
  if (op_ == Op::kAdd && bytes == 8 && loop.facts.Range(term_).Within(kSmallTerms))
    partial_ = NewVariable(hvx_.Constant(0, 4));
}

Accumulator::Variable Accumulator::NewVariable(const Lanes& start) {
  Variable variable = {start.bytes, {}};
  for (Value* part : start.registers) variable.registers.push_back(emit_.Variable(part));
  return variable;
}

Lanes Accumulator::Read(const Variable& variable) {
  Lanes value = {variable.bytes, {}};
  for (llvm::AllocaInst* part : variable.registers) value.registers.push_back(emit_.Read(part));
  return value;
}

void Accumulator::Write(const Variable& variable, const Lanes& value) {
  for (const auto [place, part] : llvm::zip(variable.registers, value.registers))
    emit_.CreateStore(part, place);
}

void Accumulator::For(Value* end, int step, llvm::function_ref<void(Value*)> body) {
  if (partial_.bytes == 0) {
    emit_.For(emit_.getInt32(0), end, step, body);
    return;
  }
  const int stretch = kIterationsOfPartialSum * step;
  emit_.For(emit_.getInt32(0), end, stretch, [&](Value* begin) {
    emit_.For(begin, loop_.emit.Smaller(emit_.CreateAdd(begin, emit_.getInt32(stretch)), end), step,
              body);
    FoldPartialSums();
  });
}

void Accumulator::FoldPartialSums() {
  if (partial_.bytes == 0) return;
  Write(total_, hvx_.Apply(Op::kAdd, true, Read(total_), hvx_.Resize(Read(partial_), 8, true)));
  Write(partial_, hvx_.Constant(0, 4));
}

Lanes Accumulator::Masked(VectorSteps& steps, int step, int bytes, ir::Int128 padding) {
  Lanes value = steps.Get(step, bytes);
  if (!is_folded_ || steps.count() == nullptr) return value;
  Hvx& hvx = loop_.hvx;
  const int own = std::min(bytes, 4);
  const Mask exists =
      hvx.Compare(Op::kLess, false, hvx.LaneNumbers(own), hvx.Splat(steps.count(), {own, false}));
  return hvx.Select(exists, value, hvx.Constant(padding, bytes));
}

Lanes Accumulator::AddBytes(VectorSteps& steps, Lanes sum) {
  const auto [first, second] = *factors_;
  const bool first_is_signed = loop_.facts.Range(first).low < 0;
  const bool second_is_signed = second >= 0 && loop_.facts.Range(second).low < 0;
  const char* name = first_is_signed    ? "vrmpybv.acc"
                     : second_is_signed ? "vrmpybusv.acc"
                                        : "vrmpyubv.acc";
  Value* left = Masked(steps, first, 1, 0).registers[0];
  const Lanes right = second >= 0 ? steps.Get(second, 1) : loop_.hvx.Constant(1, 1);
  sum.registers[0] = hvx_.Call(name, {sum.registers[0], left, right.registers[0]});
  return sum;
}

void Accumulator::Take(VectorSteps& steps) {
  const Variable& variable = partial_.bytes != 0 ? partial_ : total_;
  const Lanes so_far = Read(variable);
  if (factors_.has_value()) return Write(variable, AddBytes(steps, so_far));
  if (op_ == Op::kAdd && (!is_folded_ || steps.count() == nullptr))
    return Write(variable, steps.Added(so_far, term_));
  const Lanes terms =
      Masked(steps, term_, so_far.bytes, ir::IdentityBits(*loop_.facts.kernel().combine, dtype_));
  Write(variable, hvx_.Apply(op_, IsSigned(dtype_), so_far, terms));
}

Value* Accumulator::Folded() {
  Value* folded = hvx_.Fold(op_, IsSigned(dtype_), Total());
  return emit_.CreateTrunc(folded, emit_.TypeOf(dtype_));
}

}  // namespace stillframe::codegen::hexagon
