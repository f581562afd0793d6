// Selects HVX's widening, saturating and rounding instructions for `VectorSteps`.
//
// NumPy code spells these out with `astype`, `clip` and shifts, so one instruction replaces several
// steps. Each is used only where the ranges show that it gives NumPy's result.
#include "absl/strings/str_cat.h"
#include "codegen/targets/hexagon/vector_steps.h"

namespace stillframe::codegen::hexagon {
namespace {

using ir::Op;
using llvm::Value;

struct WideningForm {
  Op op;
  int bytes;  // The size of an operand. The result has twice that.
  bool first_is_signed;
  bool second_is_signed;
  bool second_is_scalar;
  const char* name;
};

// All but the subtractions also have a form that accumulates.
constexpr std::array<WideningForm, 16> kWideningForms = {{
    {Op::kMultiply, 1, false, true, true, "vmpybus"},
    {Op::kMultiply, 1, false, false, true, "vmpyub"},
    {Op::kMultiply, 2, true, true, true, "vmpyh"},
    {Op::kMultiply, 2, false, false, true, "vmpyuh"},
    {Op::kMultiply, 1, false, false, false, "vmpyubv"},
    {Op::kMultiply, 1, true, true, false, "vmpybv"},
    {Op::kMultiply, 1, false, true, false, "vmpybusv"},
    {Op::kMultiply, 2, true, true, false, "vmpyhv"},
    {Op::kMultiply, 2, false, false, false, "vmpyuhv"},
    {Op::kMultiply, 2, true, false, false, "vmpyhus"},
    {Op::kAdd, 1, false, false, false, "vaddubh"},
    {Op::kAdd, 2, true, true, false, "vaddhw"},
    {Op::kAdd, 2, false, false, false, "vadduhw"},
    {Op::kSubtract, 1, false, false, false, "vsububh"},
    {Op::kSubtract, 2, true, true, false, "vsubhw"},
    {Op::kSubtract, 2, false, false, false, "vsubuhw"},
}};

// The letters that stand for this type in the names of instructions.
std::string Letters(Container container) {
  return absl::StrCat(container.is_signed ? "" : "u", container.bytes == 1   ? "b"
                                                      : container.bytes == 2 ? "h"
                                                                             : "w");
}

// If the step `sum` adds that constant to another step, returns the other step.
std::optional<int> OtherAddend(const StepFacts& facts, int sum, ir::Int128 constant) {
  const auto terms = facts.MatchExact(Op::kAdd, sum);
  if (terms.has_value() && facts.Constant(terms->second) == constant) return terms->first;
  if (terms.has_value() && facts.Constant(terms->first) == constant) return terms->second;
  return std::nullopt;
}

}  // namespace

// Returns a 32-bit scalar that is filled with copies of a uniform step.
Value* VectorSteps::Repeated(int uniform, int bytes) {
  Value* item = emit_.CreateIntCast(emit_.Scalar(uniform, row_), emit_.getIntNTy(8 * bytes),
                                    IsSigned(facts_[uniform].dtype));
  return emit_.CreateBitCast(emit_.Splat(item, 4 / bytes), emit_.getInt32Ty());
}

// Applies an instruction to each register of two steps.
Lanes VectorSteps::OnEach(const std::string& name, int a, int b, int bytes) {
  Lanes result = Get(a, bytes);
  for (const auto [own, other] : llvm::zip(result.registers, Get(b, bytes).registers))
    own = hvx_.As(bytes, hvx_.Call(name, {own, other}));
  return result;
}

// Matches an operation whose operands fit in narrower lanes than its result. If `sum` is given, the
// result is added to it.
std::optional<Lanes> VectorSteps::Widening(int step, int bytes, const Lanes* sum) {
  const ir::Kernel::Step& own = facts_[step];
  if (own.kind != ir::Kernel::Step::Kind::kApply || own.operands.size() != 2 ||
      !IsInteger(own.dtype) || facts_.IsUniform(step) ||
      (facts_.MayWrap(step) && SizeOf(own.dtype) < bytes))
    return std::nullopt;
  const std::array orders = {std::pair(own.operands[0], own.operands[1]),
                             std::pair(own.operands[1], own.operands[0])};
  for (const WideningForm& form : kWideningForms) {
    if (form.op != own.op || 2 * form.bytes != bytes || form.bytes < hvx_.unit() ||
        (sum != nullptr && form.op == Op::kSubtract))
      continue;
    for (const auto [a, b] : absl::MakeSpan(orders).first(form.op == Op::kSubtract ? 1 : 2)) {
      if (!facts_.Fits(a, {form.bytes, form.first_is_signed}) ||
          !facts_.Fits(b, {form.bytes, form.second_is_signed}) ||
          (form.second_is_scalar && !facts_.IsUniform(b)))
        continue;
      return hvx_.Widened(bytes, [&](size_t i) {
        Value* first = Get(a, form.bytes).registers[i];
        Value* second =
            form.second_is_scalar ? Repeated(b, form.bytes) : Get(b, form.bytes).registers[i];
        if (sum == nullptr) return hvx_.Call(form.name, {first, second});
        Value* pair = hvx_.Call(
            "vcombine", {sum->registers[i + (sum->registers.size() / 2)], sum->registers[i]});
        return hvx_.Call(absl::StrCat(form.name, ".acc"), {pair, first, second});
      });
    }
  }
  for (const auto [a, b] : orders) {
    if (own.op != Op::kMultiply) break;
    if (bytes == 8 && sum == nullptr && facts_.Fits(a, {4, true}) && facts_.Fits(b, {4, true}))
      return hvx_.LongProduct(Get(a, 4), Get(b, 4));
    if (bytes != 4 || !facts_.IsUniform(b) || !facts_.Fits(b, {2, true})) continue;
    Lanes product = Get(a, 4);
    for (size_t i = 0; i < product.registers.size(); ++i) {
      Value*& part = product.registers[i];
      part = sum == nullptr ? hvx_.Call("vmpyiwh", {part, Repeated(b, 2)})
                            : hvx_.Call("vmpyiwh.acc", {sum->registers[i], part, Repeated(b, 2)});
    }
    return product;
  }
  return std::nullopt;
}

// Matches an average or an absolute difference, which needs no wider lanes than its operands do.
std::optional<Lanes> VectorSteps::AverageOrDistance(int step) {
  const ir::Kernel::Step& own = facts_[step];
  const bool halves = (own.op == Op::kRightShift && facts_.Constant(own.operands[1]) == 1) ||
                      (own.op == Op::kFloorDivide && facts_.Constant(own.operands[1]) == 2);
  if (!halves && (own.op != Op::kAbsolute || facts_.MayWrap(step))) return std::nullopt;
  const std::optional<int> rounded =
      halves ? OtherAddend(facts_, own.operands[0], 1) : std::nullopt;
  const auto pair =
      facts_.MatchExact(halves ? Op::kAdd : Op::kSubtract, rounded.value_or(own.operands[0]));
  if (!pair.has_value()) return std::nullopt;
  const Container container =
      ContainerOf(Hull(facts_.Range(pair->first), facts_.Range(pair->second)));
  const std::string letters = Letters(container);
  // HVX has no absolute difference of signed bytes or of unsigned words.
  const bool lacks_difference = container.bytes == (container.is_signed ? 1 : 4);
  if (container.bytes == 8 || (!halves && lacks_difference)) return std::nullopt;
  return OnEach(
      absl::StrCat(halves ? "vavg" : "vabsdiff", letters, rounded.has_value() ? "rnd" : ""),
      pair->first, pair->second, container.bytes);
}

// Computes a minimum or a maximum, clipped to the container. Clipping commutes with both, so the
// operands are clipped and narrowed first. An operand that is then the container's own limit has no
// effect, and is dropped.
Lanes VectorSteps::Extremum(int step, Container container) {
  const ir::Kernel::Step& own = facts_[step];
  for (const int side : {0, 1}) {
    const ir::Interval& bound = facts_.Range(own.operands[side]);
    if (own.op == Op::kMinimum ? bound.low >= container.range().high
                               : bound.high <= container.range().low)
      return Saturated(own.operands[1 - side], container);
  }
  const Lanes first = Saturated(own.operands[0], container);
  return hvx_.Apply(own.op, container.is_signed, first, Saturated(own.operands[1], container));
}

// Returns the step, clipped to the container's range.
Lanes VectorSteps::Saturated(int step, Container container) {
  if (facts_.Fits(step, container)) return Get(step, container.bytes);
  const ir::Interval bounds = container.range();
  if (facts_.IsUniform(step)) return Clamped(step, bounds, container.bytes);
  step = facts_.Uncast(step);
  const std::pair key(step, container.is_signed ? -container.bytes : -16 * container.bytes);
  if (const auto found = known_.find(key); found != known_.end()) return found->second;
  const ir::Kernel::Step& own = facts_[step];
  if (own.kind == ir::Kernel::Step::Kind::kApply &&
      (own.op == Op::kMinimum || own.op == Op::kMaximum))
    return known_[key] = Extremum(step, container);
  for (const auto& [op, name] : {std::pair(Op::kAdd, "vadd"), std::pair(Op::kSubtract, "vsub")}) {
    const auto pair = facts_.MatchExact(op, step);
    if (pair.has_value() && container.bytes < 8 && facts_.Fits(pair->first, container) &&
        facts_.Fits(pair->second, container))
      return known_[key] = OnEach(absl::StrCat(name, Letters(container), "sat"), pair->first,
                                  pair->second, container.bytes);
  }
  const Container natural = ContainerOf(facts_.Range(step));
  if (container.bytes <= 2 && natural.bytes > container.bytes)
    return known_[key] = SaturatedShift(step, container);
  Lanes value = Get(step, natural.bytes);
  if (facts_.Range(step).low < bounds.low)
    value = hvx_.Apply(Op::kMaximum, natural.is_signed, value,
                       hvx_.Constant(bounds.low, natural.bytes));
  if (facts_.Range(step).high > bounds.high)
    value = hvx_.Apply(Op::kMinimum, natural.is_signed, value,
                       hvx_.Constant(bounds.high, natural.bytes));
  return known_[key] = hvx_.Resize(value, container.bytes, natural.is_signed);
}

// One instruction shifts, rounds, saturates and narrows to half the size.
Lanes VectorSteps::SaturatedShift(int step, Container container) {
  int source = step;
  int bits = 0;
  bool rounds = false;
  const auto wide_for = [&](int any) {
    return Container{2 * container.bytes, container.is_signed || facts_.Range(any).low < 0};
  };
  const auto shift = facts_.MatchExact(Op::kRightShift, step);
  const ir::Int128 count = shift.has_value() ? facts_.Constant(shift->second).value_or(0) : 0;
  if (count > 0 && count < ir::Int128{8} * container.bytes) {
    const std::optional<int> unrounded =
        OtherAddend(facts_, shift->first, ir::Int128{1} << (count - 1));
    const int shifted = unrounded.value_or(shift->first);
    if (facts_.Fits(shifted, wide_for(shifted))) {
      source = shifted;
      bits = static_cast<int>(count);
      rounds = unrounded.has_value();
    }
  }
  const std::string name = absl::StrCat("vasr", Letters(wide_for(source)), Letters(container),
                                        rounds ? "rndsat" : "sat");
  return hvx_.Narrowed(Saturated(source, wide_for(source)), [&](Value* odd, Value* even) {
    return hvx_.Call(name, {odd, even, emit_.getInt32(bits)});
  });
}

}  // namespace stillframe::codegen::hexagon
