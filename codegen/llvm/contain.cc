#include "codegen/llvm/contain.h"

#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/LLVMContext.h>
#include <llvm/Support/ErrorHandling.h>
#include <llvm/Support/PrettyStackTrace.h>

#include <array>
#include <csetjmp>
#include <cstdio>
#include <exception>
#include <mutex>

#include "runtime/platform/headroom.h"
#include "runtime/tuning.h"

namespace stillframe::codegen {
namespace {

thread_local std::jmp_buf* way_out = nullptr;
// The message has a fixed size, since the failure may be a lack of memory.
thread_local std::array<char, 500> fault;

void Escape(void* /*unused*/, const char* reason, bool /*unused*/) {
  if (way_out == nullptr) {
    llvm::errs() << "stillframe: LLVM: " << reason << "\n";
    std::abort();
  }
  std::snprintf(fault.data(), fault.size(), "LLVM: %s", reason);
  std::longjmp(*way_out, 1);  // NOLINT(modernize-avoid-setjmp-longjmp)
}

void Diagnose(const llvm::DiagnosticInfo* diagnostic, void* /*unused*/) {
  if (diagnostic->getSeverity() != llvm::DS_Error) return;
  std::string text;
  llvm::raw_string_ostream stream(text);
  llvm::DiagnosticPrinterRawOStream printer(stream);
  diagnostic->print(printer);
  Escape(nullptr, text.c_str(), false);
}

}  // namespace

absl::Status ContainFailures(absl::FunctionRef<absl::Status(llvm::LLVMContext&)> work) {
  // LLVM is linked statically, so no other user of it in the process is affected.
  static std::once_flag once;
  std::call_once(once, [] {
    llvm::install_fatal_error_handler(Escape);
    llvm::install_bad_alloc_error_handler(Escape);
  });
  if (absl::Status room = RequireHeadroom(0); !room.ok()) return room;
  const void* const stack_entries = llvm::SavePrettyStackState();
  std::jmp_buf here;
  if (setjmp(here) == 0) {  // NOLINT(modernize-avoid-setjmp-longjmp)
    try {
      way_out = &here;
      auto* context = new llvm::LLVMContext;
      context->setDiagnosticHandlerCallBack(Diagnose);
      absl::Status status = work(*context);
      way_out = nullptr;
      delete context;
      return status;
    } catch (const std::exception& thrown) {
      std::snprintf(fault.data(), fault.size(), "%s", thrown.what());
    }
  }
  way_out = nullptr;
  llvm::RestorePrettyStackState(stack_entries);
  if (absl::Status room = RequireHeadroom(0); !room.ok()) return room;
  return absl::InternalError(fault.data());
}

absl::Status RequireHeadroom(size_t bytes) {
  return runtime::HasHeadroom(tuning::kHeadroomForLlvm + bytes)
             ? absl::OkStatus()
             : absl::ResourceExhaustedError("too little memory is left");
}

}  // namespace stillframe::codegen
