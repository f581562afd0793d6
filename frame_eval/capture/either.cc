#include "frame_eval/capture/either.h"

#include <algorithm>

namespace stillframe::capture {
namespace {

using trace::Term;
using trace::Terms;

std::pair<Form, DType> CaseOf(const Term* term) {
  return {term->form, term->is_scalar() ? term->dtype() : DType::kBool};
}

Terms OwnCases(const Term* term) { return term->form == Form::kEither ? term->items : Terms{term}; }

}  // namespace

bool CanBeTagged(const Term* term) {
  return term->is_scalar() || term->Is(Py_None) || term->form == Form::kEmpty ||
         term->form == Form::kEither;
}

Terms CasesOf(const Terms& terms) {
  Terms cases;
  for (const Term* term : terms) std::ranges::copy(OwnCases(term), std::back_inserter(cases));
  std::ranges::sort(cases, {}, CaseOf);
  cases.erase(std::ranges::unique(cases, {}, CaseOf).begin(), cases.end());
  return cases;
}

const Term* Tag(trace::Tracer& tracer, const Term* term, const Terms& cases) {
  const Terms own = OwnCases(term);
  if (own.size() == cases.size()) return term;
  ir::Builder& builder = tracer.builder;
  Term either = {.form = Form::kEither};
  for (const Term* wanted : cases) {
    const auto found = std::ranges::find(own, CaseOf(wanted), CaseOf);
    if (found == own.end()) {
      ir::Value* unused =
          wanted->is_scalar() ? builder.Cast(builder.Int(0), wanted->dtype()) : nullptr;
      either.items.push_back(unused != nullptr ? tracer.terms.Make({wanted->form, unused})
                                               : wanted);
      continue;
    }
    ir::Value* tag = builder.Int(std::ssize(either.items));
    either.value =
        either.value == nullptr
            ? tag
            : builder.Select(builder.Equal(term->value, builder.Int(found - own.begin())), tag,
                             either.value);
    either.items.push_back(*found);
  }
  return tracer.terms.Make(std::move(either));
}

}  // namespace stillframe::capture
