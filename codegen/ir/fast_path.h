// Describes the usual case of a host operation as straight-line code on 64-bit words.
//
// The host writes these steps and the back end emits them in line, so codegen needs to know nothing
// of how Python's objects are laid out. A fast path stores nothing until all its requirements hold.
// If one fails, the next fast path is tried, and in the end the host is called.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

namespace stillframe::ir {

struct FastPath {
  enum class Kind : uint8_t {
    kConstant,
    // A constant that differs between operations whose fast paths are otherwise the same, so that
    // it need not keep them from sharing their code.
    kSiteConstant,
    kOperand,   // The bits of the node's operand whose number is `immediate`.
    kIsNumber,  // Whether that operand is not a NaN.
    kState,     // See `CallContext::host_state`.
    kAdd,
    kMultiply,
    kAnd,
    kOr,
    kXor,
    kShiftRight,  // A logical shift.
    kEqual,
    kLess,
    kBelow,  // An unsigned comparison.
    kSelect,
    kLoad,  // Loads `immediate` bytes. Only a load of 4 bytes is sign-extended.
    kStore,
    kRequire,
  };

  struct Step {
    Kind kind;
    int64_t immediate = 0;
    std::array<int, 3> operands = {-1, -1, -1};  // Earlier steps.

    auto operator<=>(const Step&) const = default;
  };

  std::vector<Step> steps;
  std::vector<Step> stores;  // They run after all the steps.
  int result = -1;           // The step that gives the operation's result, if it has one.
  int64_t work = 0;          // The fuel that it consumes, in the units of a kernel's cost.

  // Whether it has no requirement, so that nothing is tried after it.
  bool AlwaysApplies() const { return std::ranges::count(steps, Kind::kRequire, &Step::kind) == 0; }
  auto operator<=>(const FastPath&) const = default;
};

// A handle to a step of a fast path under construction. Its operators append further steps, so that
// a fast path reads as ordinary expressions. A boolean is 0 or 1.
class Word {
 public:
  using Kind = FastPath::Kind;

  Word(FastPath& fast_path, Kind kind, int64_t immediate = 0,
       std::array<int, 3> operands = {-1, -1, -1})
      : fast_path_(&fast_path), step_(static_cast<int>(fast_path.steps.size())) {
    fast_path.steps.push_back({kind, immediate, operands});
  }

  // Makes a constant in the same fast path, so that operators take either a number or a `Word`.
  Word Beside(int64_t number) const { return {*fast_path_, Kind::kConstant, number}; }
  static Word Beside(Word other) { return other; }

  Word operator+(auto other) const { return With(Kind::kAdd, Beside(other)); }
  Word operator*(auto other) const { return With(Kind::kMultiply, Beside(other)); }
  Word operator&(auto other) const { return With(Kind::kAnd, Beside(other)); }
  Word operator|(auto other) const { return With(Kind::kOr, Beside(other)); }
  Word operator^(auto other) const { return With(Kind::kXor, Beside(other)); }
  Word operator>>(auto bits) const { return With(Kind::kShiftRight, Beside(bits)); }
  Word Is(auto other) const { return With(Kind::kEqual, Beside(other)); }
  Word IsNot(auto other) const { return Is(other).Is(0); }
  Word IsLess(auto other) const { return With(Kind::kLess, Beside(other)); }
  Word IsAtLeast(auto other) const { return IsLess(other).Is(0); }
  Word IsBelow(auto other) const { return With(Kind::kBelow, Beside(other)); }
  Word Choose(auto if_true, auto if_false) const {
    return {*fast_path_, Kind::kSelect, 0, {step_, Beside(if_true).step_, Beside(if_false).step_}};
  }

  Word Load(int64_t offset, int bytes = 8) const {
    return {*fast_path_, Kind::kLoad, bytes, {(*this + offset).step_, -1, -1}};
  }
  void Store(int64_t offset, auto value, int bytes = 8) const {
    fast_path_->stores.push_back(
        {Kind::kStore, bytes, {(*this + offset).step_, Beside(value).step_, -1}});
  }
  // Abandons the fast path unless this word is true.
  void Require() const { fast_path_->steps.push_back({Kind::kRequire, 0, {step_, -1, -1}}); }
  // Makes this word the result.
  void Give() const { fast_path_->result = step_; }

 private:
  Word With(Kind kind, Word other) const {
    return {*fast_path_, kind, 0, {step_, other.step_, -1}};
  }

  FastPath* fast_path_;
  int step_;
};

}  // namespace stillframe::ir
