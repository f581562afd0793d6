#include "codegen/llvm/jit.h"

#include <llvm/ExecutionEngine/Orc/AbsoluteSymbols.h>
#include <llvm/ExecutionEngine/Orc/Core.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/ExecutionEngine/Orc/SelfExecutorProcessControl.h>

#include <atomic>

#include "codegen/llvm/contain.h"
#include "codegen/llvm/llvm_use.h"
#include "codegen/llvm/parts.h"
#include "codegen/llvm/region_emitter.h"
#include "runtime/imports.h"
#include "runtime/platform/headroom.h"
#include "runtime/tuning.h"

namespace stillframe::codegen {
namespace {

namespace orc = llvm::orc;

// Removes the JITLink pass that relaxes a call through the GOT into a direct one. That pass is
// wrong if the callee is in the lowest 4 GiB. `sin`, for example, lies there when Python is not
// position-independent, as on Debian and Ubuntu.
class WithoutRelaxation : public orc::ObjectLinkingLayer::Plugin {
 public:
  void modifyPassConfig(orc::MaterializationResponsibility& /*responsibility*/,
                        llvm::jitlink::LinkGraph& /*graph*/,
                        llvm::jitlink::PassConfiguration& passes) override {
    passes.PreFixupPasses.clear();
  }
  llvm::Error notifyFailed(orc::MaterializationResponsibility& /*responsibility*/) override {
    return llvm::Error::success();
  }
  llvm::Error notifyRemovingResources(orc::JITDylib& /*library*/,
                                      orc::ResourceKey /*key*/) override {
    return llvm::Error::success();
  }
  void notifyTransferringResources(orc::JITDylib& /*library*/, orc::ResourceKey /*to*/,
                                   orc::ResourceKey /*from*/) override {}
};

struct Session {
  Session()
      : session(llvm::cantFail(orc::SelfExecutorProcessControl::Create(
            nullptr, std::make_unique<orc::InPlaceTaskDispatcher>()))),
        linker(session),
        imports(session.createBareJITDylib("imports")) {
    linker.addPlugin(std::make_shared<WithoutRelaxation>());
    orc::SymbolMap symbols;
    for (const runtime::Import& import : runtime::Imports()) {
      symbols[session.intern(import.name)] = {orc::ExecutorAddr::fromPtr(import.address),
                                              llvm::JITSymbolFlags::Exported};
    }
    llvm::cantFail(imports.define(orc::absoluteSymbols(std::move(symbols))));
  }

  orc::ExecutionSession session;
  orc::ObjectLinkingLayer linker;
  orc::JITDylib& imports;
  std::atomic<uint64_t> regions_loaded = 0;
};

// Never destroyed: other threads may be in compiled code while the process exits.
Session& TheSession() {
  static auto* const session = new Session;
  return *session;
}

absl::Status ToStatus(llvm::Error error) {
  return absl::InternalError(llvm::toString(std::move(error)));
}

}  // namespace

absl::StatusOr<std::unique_ptr<runtime::CpuProgram>> LoadedRegion::Load(std::string_view object) {
  // The linker holds locks, so `ContainFailures` could not recover from a failure inside it.
  if (absl::Status room = RequireHeadroom(8 * object.size()); !room.ok()) return room;
  const auto use = UseLlvm();
  Session& jit = TheSession();
  orc::JITDylib& library = jit.session.createBareJITDylib(std::to_string(++jit.regions_loaded));
  std::unique_ptr<LoadedRegion> region(new LoadedRegion(library));
  library.addToLinkOrder(jit.imports);
  for (const std::string_view file : ObjectsOf(object)) {
    if (llvm::Error error = jit.linker.add(library, llvm::MemoryBuffer::getMemBufferCopy(file)))
      return ToStatus(std::move(error));
  }
  auto symbol = jit.session.lookup({&library}, kRegionSymbol);
  if (!symbol) return ToStatus(symbol.takeError());
  region->function_ = symbol->getAddress().toPtr<runtime::RegionFunction>();
  return region;
}

LoadedRegion::~LoadedRegion() {
  if (runtime::HasHeadroom(tuning::kHeadroomToUnloadCode))
    llvm::consumeError(TheSession().session.removeJITDylib(library_));
}

}  // namespace stillframe::codegen
