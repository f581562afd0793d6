#include "codegen/targets/cpu/checked_kernel.h"

#include <atomic>
#include <bit>

#include "codegen/llvm/jit.h"

namespace stillframe::codegen::cpu {
namespace {

class LazyCheckedKernel final : public runtime::CheckedKernel {
 public:
  LazyCheckedKernel(Compiler& compiler, DiskCache cache, std::shared_ptr<const ir::Kernel> kernel)
      : CheckedKernel(static_cast<int>(kernel->steps.size()),
                      kernel->combine.has_value()
                          ? ir::IdentityBits(*kernel->combine, kernel->arrays[0].dtype)
                          : 0),
        compiler_(compiler),
        cache_(std::move(cache)),
        kernel_(std::move(kernel)) {}

  // Threads that call this at once each compile the kernel, and the first to finish wins. There is
  // no lock, since it could be held across a fork.
  runtime::KernelFunction Function() override {
    if (function_ != nullptr || has_failed_) return function_;
    std::unique_ptr<runtime::CpuProgram> code = Compile();
    if (code == nullptr) {
      has_failed_ = true;
      return function_;
    }
    runtime::KernelFunction none = nullptr;
    const int64_t address = code->function()(nullptr, nullptr, nullptr).exit;
    if (function_.compare_exchange_strong(none, std::bit_cast<runtime::KernelFunction>(address)))
      code_ = std::move(code);
    return function_;
  }

 private:
  std::unique_ptr<runtime::CpuProgram> Compile() const {
    ir::Graph graph;
    graph.checked_kernel = kernel_;
    graph.has_host_loops = true;
    const absl::StatusOr<Compiler::Object> object = compiler_.Compile(graph, cache_);
    if (!object.ok()) return nullptr;
    auto loaded = LoadedRegion::Load(object->bytes);
    return loaded.ok() ? *std::move(loaded) : nullptr;
  }

  Compiler& compiler_;
  DiskCache cache_;
  std::shared_ptr<const ir::Kernel> kernel_;
  std::unique_ptr<runtime::CpuProgram> code_;
  std::atomic<runtime::KernelFunction> function_ = nullptr;
  std::atomic<bool> has_failed_ = false;
};

}  // namespace

std::unique_ptr<runtime::CheckedKernel> CheckOnDemand(Compiler& compiler, const DiskCache& cache,
                                                      std::shared_ptr<const ir::Kernel> kernel) {
  return std::make_unique<LazyCheckedKernel>(compiler, cache, std::move(kernel));
}

}  // namespace stillframe::codegen::cpu
