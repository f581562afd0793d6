// The filters of filter_step.py, with Eigen's fixed sizes. Matrices are in C order.
#include <Eigen/Dense>

namespace {

using Matrix = Eigen::Matrix<double, 4, 4, Eigen::RowMajor>;
using Vector = Eigen::Vector4d;

template <bool kInverts>
void Run(const double* model, const double* readings, long steps, double* estimate) {
  const Matrix f(model);
  const Matrix h(model + 16);
  const Matrix q(model + 32);
  const Matrix r(model + 48);
  Matrix k(model + 64);
  Vector x = Vector::Zero();
  Matrix p = Matrix::Identity();
  for (long step = 0; step < steps; ++step) {
    x = f * x;
    p = f * p * f.transpose() + q;
    if constexpr (kInverts) k = p * h.transpose() * (h * p * h.transpose() + r).inverse();
    x += k * (Vector(readings + (4 * step)) - h * x);
    const Matrix a = Matrix::Identity() - k * h;
    p = a * p * a.transpose() + k * r * k.transpose();
  }
  Vector::Map(estimate) = x + p.diagonal();
}

}  // namespace

extern "C" void Filter(const double* model, const double* readings, long steps, int inverts,
                       double* estimate) {
  (inverts != 0 ? Run<true> : Run<false>)(model, readings, steps, estimate);
}
