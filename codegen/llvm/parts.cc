#include "codegen/llvm/parts.h"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/Bitcode/BitcodeWriter.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "codegen/llvm/backend.h"
#include "runtime/tuning.h"

namespace stillframe::codegen {
namespace {

constexpr std::array<std::string_view, 5> kLongCalls = {"sf.launch", "sf.perform", "sf.allocate",
                                                        "sf.matmul", "sf.call_core_loop"};
constexpr std::string_view kBundleMark = "bundle\n";

// Whether the blocks have so many long calls that their other instructions take little of the time.
bool IsDominatedByCalls(llvm::ArrayRef<const llvm::BasicBlock*> blocks) {
  size_t size = 0;
  size_t calls = 0;
  for (const llvm::BasicBlock* block : blocks) {
    size += block->size();
    calls += llvm::count_if(*block, [](const llvm::Instruction& instruction) {
      const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
      return call != nullptr &&
             llvm::is_contained(kLongCalls, std::string_view(call->getCalledOperand()->getName()));
    });
  }
  return size <= calls * tuning::kInstructionsPerLongCall;
}

bool IsGlue(llvm::Function& function) {
  const llvm::DominatorTree dominators(function);
  const llvm::LoopInfo loops(dominators);
  const auto blocks =
      llvm::to_vector_of<const llvm::BasicBlock*>(llvm::make_pointer_range(function));
  return IsDominatedByCalls(blocks) &&
         llvm::all_of(loops.getLoopsInPreorder(), [](llvm::Loop* loop) {
           return IsDominatedByCalls(llvm::to_vector_of<const llvm::BasicBlock*>(loop->blocks()));
         });
}

}  // namespace

KernelCache::Entry KernelCache::Find(const ir::Kernel& kernel) {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(kernel);
  return found != entries_.end() ? found->second : Entry{absl::StrCat("sf.kernel.", ++symbols_)};
}

void KernelCache::Add(const std::map<std::string, ir::Kernel>& kernels,
                      const SharedObject& object) {
  const std::scoped_lock lock(mutex_);
  bytes_ += object->size();
  if (bytes_ > tuning::kMostStoredKernelBytes) {
    entries_.clear();
    bytes_ = object->size();
  }
  for (const auto& [symbol, kernel] : kernels) entries_.emplace(kernel, Entry{symbol, object});
}

std::optional<Partition> Partition::Of(llvm::Module& module, const EmittedKernels& kernels,
                                       KernelCache& store, int threads) {
  if (module.getInstructionCount() < tuning::kLeastModuleToCut) return std::nullopt;
  Partition partition;
  std::map<const llvm::Function*, const ir::Kernel*> wanted;
  for (const auto& [kernel, function] : kernels) {
    const auto [symbol, object] = store.Find(kernel);
    function->setName(symbol);
    wanted[function] = &kernel;
    if (object == nullptr) continue;
    function->deleteBody();
    if (!llvm::is_contained(partition.stored, object)) partition.stored.push_back(object);
  }
  Prepare(module);

  const size_t enough = std::max<size_t>(module.getInstructionCount() / (2 * threads),
                                         tuning::kLeastSizeOfModulePart);
  std::vector<Part>& parts = partition.parts;
  for (llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    function.setLinkage(llvm::Function::ExternalLinkage);
    function.setDSOLocal(false);
    const bool is_kernel = wanted.contains(&function);
    const bool is_glue = !is_kernel && IsGlue(function);
    const auto open = std::ranges::find_if(parts, [&](const Part& part) {
      return part.size < enough && part.is_glue == is_glue && part.kernels.empty() != is_kernel;
    });
    Part& part = open != parts.end() ? *open : parts.emplace_back(Part{.is_glue = is_glue});
    part.functions.push_back(function.getName().str());
    if (is_kernel) part.kernels.emplace(part.functions.back(), *wanted[&function]);
    part.size += function.getInstructionCount();
  }
  for (const auto& [kernel, function] : kernels) function->setDSOLocal(false);
  std::ranges::sort(parts, std::greater(), &Part::size);
  llvm::raw_string_ostream stream(partition.bitcode);
  llvm::WriteBitcodeToFile(module, stream);
  return partition;
}

absl::StatusOr<llvm::Module*> Partition::Open(const Part& part, llvm::LLVMContext& context) const {
  context.setDiscardValueNames(true);
  auto read = llvm::getLazyBitcodeModule({bitcode, ""}, context);
  if (!read) return absl::InternalError(llvm::toString(read.takeError()));
  llvm::Module* module = read->release();
  for (llvm::Function& function : *module) {
    if (!llvm::is_contained(part.functions, function.getName())) function.deleteBody();
  }
  if (llvm::Error error = module->materializeAll())
    return absl::InternalError(llvm::toString(std::move(error)));
  for (llvm::GlobalVariable& constant : llvm::make_early_inc_range(module->globals())) {
    if (constant.use_empty()) constant.eraseFromParent();
  }
  return module;
}

std::string Bundle(const std::vector<SharedObject>& objects) {
  std::string bundle(kBundleMark);
  for (const SharedObject& object : objects) {
    const size_t size = object->size();
    bundle.append(reinterpret_cast<const char*>(&size), sizeof(size)).append(*object);
  }
  return bundle;
}

std::vector<std::string_view> ObjectsOf(std::string_view bundle) {
  if (!bundle.starts_with(kBundleMark)) return {bundle};
  std::vector<std::string_view> objects;
  size_t size = 0;
  for (size_t next = kBundleMark.size(); next + sizeof(size) <= bundle.size();
       next += sizeof(size) + objects.back().size()) {
    std::memcpy(&size, bundle.data() + next, sizeof(size));
    objects.push_back(bundle.substr(next + sizeof(size), size));
  }
  return objects;
}

}  // namespace stillframe::codegen
