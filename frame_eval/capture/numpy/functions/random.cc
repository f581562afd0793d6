// Captures random draws from a `Generator`, from `np.random` and from Python's `random`.
//
// A draw is a library call that records its distribution, so that the object runtime can use the
// bit generator directly rather than call the method. See objects/operations/draws.h.
#include <cmath>

#include "frame_eval/capture/numpy/numpy.h"
#include "frame_eval/objects/operations/draws.h"

namespace stillframe::capture::numpy {
namespace {

using objects::Distribution;

// Returns the generator, two parameters and the size. An absent argument is null.
std::array<const AbstractValue*, 4> Bind(const Distribution& distribution, const Call& call) {
  const std::vector<Distribution::Parameter>& parameters = distribution.parameters;
  if (parameters.size() == 2)
    return call.Bind(1, {"/self", parameters[0].name, parameters[1].name, "size"});
  if (parameters.empty()) {
    const auto [self, size] = call.Bind(1, {"/self", "size"});
    return {self, nullptr, nullptr, size};
  }
  const auto [self, only, size] = call.Bind(1, {"/self", parameters[0].name, "size"});
  return {self, only, nullptr, size};
}

const AbstractValue* Draw(Context& context, const Distribution& distribution, const Call& call) {
  ir::Builder& builder = context.builder;
  core::AbstractValueFactory& values = context.values;
  const auto [self, first, second, size] = Bind(distribution, call);
  PyTypeObject* source = objects::TypeOfSource(distribution.source);
  const bool is_pythons = distribution.source == Distribution::Source::kPython;
  if (!self->is_real() || (is_pythons ? size != nullptr : TypeOf(self) != source)) Refuse(call);
  AbstractValues operands = {self};
  const bool has_bounds = distribution.way == Distribution::Way::kIntegers;
  if (has_bounds && first == nullptr) Refuse(call);
  const AbstractValues given = has_bounds && IsAbsent(second) ? AbstractValues{values.Int(0), first}
                                                              : AbstractValues{first, second};
  for (size_t i = 0; i < distribution.parameters.size(); ++i) {
    const double if_absent = distribution.parameters[i].if_absent;
    if (given[i] == nullptr ? std::isnan(if_absent)
                            : !given[i]->is_scalar() || IsComplex(given[i]->dtype()))
      Refuse(call);
    operands.push_back(
        given[i] == nullptr
            ? values.Float(if_absent)
            : values.Python(has_bounds ? ParseInt(context, given[i])
                                       : builder.Cast(given[i]->ir_value, DType::kFloat64)));
  }
  // NumPy's error message depends on whether one bound or two were given, so an empty range must go
  // back to the original call.
  if (has_bounds)
    context.deopt.Check(builder.Less(operands[1]->ir_value, operands[2]->ir_value),
                        Reason::kRangeOfIntegersEmpty);

  Value* one = distribution.gives_integers ? builder.Int(0) : builder.Float(DType::kFloat64, 0);
  const AbstractValue* prediction =
      has_bounds && distribution.source == Distribution::Source::kGenerator ? values.Numpy(one)
                                                                            : values.Python(one);
  if (!IsAbsent(size)) {
    const Values shape = NewShape(context, size);
    AbstractValues extents;
    for (Value* extent : shape) extents.push_back(values.Python(extent));
    operands.push_back(values.Tuple(extents));
    prediction = Nd::Empty(context, one->dtype(), shape).abstract_value();
  }
  objects::Operation operation = {.kind = objects::Operation::Kind::kLibraryCall,
                                  .object = FindAttribute(AsObject(source), distribution.method)};
  operation.name = call.name;
  operation.draw = &distribution;
  return context.objects.CallLibrary(std::move(operation), operands, prediction, /*writes=*/true);
}

void AddDraws(FunctionTable& table, std::span<const Distribution> distributions) {
  const auto add = [&](const Distribution& distribution, const char* name,
                       const core::Handler& handler) {
    table.AddMethod(objects::TypeOfSource(distribution.source), name, handler,
                    FunctionTable::Effect::kWrites);
  };
  for (const Distribution& distribution : distributions) {
    add(distribution, distribution.method, [&distribution](Context& context, const Call& call) {
      return Draw(context, distribution, call);
    });
    const std::string_view method = distribution.method;
    if (distribution.source != Distribution::Source::kRandomState ||
        (method != "random_sample" && method != "standard_normal"))
      continue;
    add(distribution, method == "random_sample" ? "rand" : "randn",
        [&distribution](Context& context, const Call& call) {
          if (call.positional.empty() || !call.keywords.empty()) Refuse(call);
          const AbstractValues sizes(call.positional.begin() + 1, call.positional.end());
          return Draw(context, distribution,
                      {call.name,
                       {call.positional[0],
                        sizes.empty() ? context.values.None() : context.values.Tuple(sizes)}});
        });
  }
}

}  // namespace

void AddRandom(FunctionTable& table) {
  table.WhenImported("numpy.random", [&table] { AddDraws(table, objects::NumpysDistributions()); });
}

void AddPythonsRandom(FunctionTable& table) {
  table.WhenImported("_random",
                     [&table] { AddDraws(table, {&objects::PythonsDistribution(), 1}); });
}

}  // namespace stillframe::capture::numpy
