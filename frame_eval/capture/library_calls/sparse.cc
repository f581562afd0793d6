// Compiles the product of one of SciPy's CSR matrices and a dense array into loops.
//
// The terms are added in SciPy's order, so that the result has the same bits.
#include "codegen/ir/element_loops.h"
#include "frame_eval/capture/bytecode/instructions.h"
#include "frame_eval/capture/numpy/nd.h"
#include "frame_eval/support/trials.h"
#include "runtime/tuning.h"

namespace stillframe::capture {
namespace {

using ir::Value;
using ir::Values;
using numpy::Nd;

bool IsOfClass(const AbstractValue* value, const char* name) {
  return TypeOf(value) != nullptr && IsImported("scipy.sparse") &&
         AsObject(TypeOf(value)) == FindInModule("scipy.sparse", name).get();
}

bool IsVectorOf(const AbstractValue* value, bool (*is_of_kind)(DType)) {
  return value != nullptr && value->is_array() && value->rank() == 1 && is_of_kind(value->dtype());
}

bool IsSingleOrDouble(DType dtype) { return dtype == DType::kFloat32 || dtype == DType::kFloat64; }

struct Csr {
  Nd Times(const Nd& dense) const {
    ir::Builder& builder = dense.builder();
    Values shape = dense.shape();
    shape[0] = rows;
    const Nd product = dense.rank() == 1 ? Nd::Empty(dense.context(), dense.dtype(), shape)
                                         : Nd::Zeros(dense.context(), dense.dtype(), shape);
    Value* count = builder.Minimum(data.extent(0), indices.extent(0));
    ir::ForEachPosition(builder, {rows}, [&](const Values& row) {
      const auto pointer = [&](int offset) {
        return CheckedIndex(starts.Get({builder.Add(row[0], builder.Int(offset))}),
                            builder.Add(count, builder.Int(1)));
      };
      Value* begin = pointer(0);
      Value* end = pointer(1);
      builder.Append(
          ir::Op::kConsumeFuel,
          {builder.Multiply(builder.Maximum(builder.Subtract(end, begin), builder.Int(0)),
                            builder.Int(tuning::kWorkOfSparseTerm))});
      const Values sum = ir::For(
          builder, begin, end, {builder.Float(dense.dtype(), 0)},
          [&](Value* term, const Values& so_far) -> Values {
            Value* column = CheckedIndex(indices.Get({term}), dense.extent(0));
            Value* weight = builder.Cast(data.Get({term}), dense.dtype());
            if (dense.rank() == 1)
              return {builder.Add(so_far[0], builder.Multiply(weight, dense.Get({column})))};
            ir::ForEachPosition(builder, {shape[1]}, [&](const Values& at) {
              product.Set({row[0], at[0]},
                          builder.Add(product.Get({row[0], at[0]}),
                                      builder.Multiply(weight, dense.Get({column, at[0]}))));
            });
            return so_far;
          });
      if (dense.rank() == 1) product.Set(row, sum[0]);
    });
    return product;
  }

  // Checks that an index is in bounds. Only the new product has been written so far, so it is still
  // safe to deoptimise.
  Value* CheckedIndex(Value* index, Value* limit) const {
    ir::Builder& builder = data.builder();
    index = builder.Cast(index, DType::kInt64);
    data.context().deopt.Check(
        builder.Less(builder.Cast(index, DType::kUInt64), builder.Cast(limit, DType::kUInt64)),
        Reason::kSparseMatrixHasIndexOutOfBounds);
    return builder.Assume(index, ir::kExtentRange);
  }

  Nd data;
  Nd indices;
  Nd starts;
  Value* rows;
};

}  // namespace

const AbstractValue* SparseProduct(Context& context, Operator op, const AbstractValues& operands) {
  if ((op != Operator::kMatmul && op != Operator::kMultiply) || !HasUserClass(operands[0]))
    return nullptr;
  const AbstractValue* matrix = operands[0];
  const AbstractValue* dense = operands[1];
  const bool is_csr = IsOfClass(matrix, "csr_matrix") ||
                      (op == Operator::kMatmul && IsOfClass(matrix, "csr_array"));
  if (!is_csr || !dense->is_array() || dense->rank() < 1 || dense->rank() > 2 ||
      !IsSingleOrDouble(dense->dtype()) || context.policy.needs_virtual_objects ||
      (context.policy.needs_exact_bits && !PassesTrial("sparse_product_is_sequential")))
    return nullptr;
  context.inputs.Pin(context.objects.ClassOf(matrix));
  const auto part = [&](PyObject* name) {
    return core::Resolve(
        context,
        RequireBound(context, LoadVariable(context, Holder::Kind::kAttributes, matrix, name)));
  };
  const AbstractValue* data = part(Name<"data">());
  const AbstractValue* indices = part(Name<"indices">());
  const AbstractValue* starts = part(Name<"indptr">());
  const AbstractValues shape = ItemsOf(context, part(Name<"_shape">()), "the shape in");
  if (!IsVectorOf(data, IsSingleOrDouble) || !IsVectorOf(indices, IsSigned) ||
      !IsVectorOf(starts, IsSigned) || shape.size() != 2 ||
      !std::ranges::all_of(shape, &AbstractValue::is_python_scalar))
    return nullptr;
  ir::Builder& builder = context.builder;
  Value* rows = builder.Subtract(starts->shape()[0], builder.Int(1));
  context.deopt.Check(builder.And(builder.And(builder.Equal(shape[0]->ir_value, rows),
                                              builder.LessEqual(builder.Int(0), rows)),
                                  builder.Equal(shape[1]->ir_value, dense->shape()[0])),
                      Reason::kShapesDoNotMatch);
  context.graph.NoteArithmetic();
  const Csr csr = {{context, data},
                   {context, indices},
                   {context, starts},
                   builder.Assume(rows, ir::kExtentRange)};
  return csr.Times(Nd(context, dense).As(std::max(data->dtype(), dense->dtype()))).abstract_value();
}

}  // namespace stillframe::capture
