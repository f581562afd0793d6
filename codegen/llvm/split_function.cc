#include "codegen/llvm/split_function.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/Transforms/Utils/CodeExtractor.h>

#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <vector>

#include "runtime/tuning.h"

namespace stillframe::codegen {
namespace {

using llvm::BasicBlock;
using Piece = llvm::SmallVector<BasicBlock*>;

// Merges all returns into one. Otherwise each piece would need an exit for every return in the
// pieces that it calls.
void UniteReturns(llvm::Function& function) {
  std::vector<llvm::ReturnInst*> returns;
  for (BasicBlock& block : function) {
    if (auto* found = llvm::dyn_cast<llvm::ReturnInst>(block.getTerminator()))
      returns.push_back(found);
  }
  llvm::IRBuilder<> builder(BasicBlock::Create(function.getContext(), "", &function));
  llvm::PHINode* result = builder.CreatePHI(function.getReturnType(), returns.size());
  builder.CreateRet(result);
  for (llvm::ReturnInst* old : returns) {
    result->addIncoming(old->getReturnValue(), old->getParent());
    llvm::IRBuilder<>(old).CreateBr(result->getParent());
    old->eraseFromParent();
  }
}

size_t SizeOf(llvm::ArrayRef<BasicBlock*> blocks) {
  size_t size = 0;
  for (const BasicBlock* block : blocks) size += block->size();
  return size;
}

bool IsInsideSmallLoop(const BasicBlock* block, const llvm::LoopInfo& loops) {
  const llvm::Loop* loop = loops.getLoopFor(block);
  if (loop != nullptr && loop->getHeader() == block) loop = loop->getParentLoop();
  return loop != nullptr && SizeOf(loop->getBlocks()) <= 2 * tuning::kSizeOfSplitFunction;
}

// The blocks that one block dominates have a single entry, so they can become a function. Returns
// the lowest subtrees of the dominator tree that are large enough.
std::vector<Piece> FindPieces(llvm::Function& function) {
  const llvm::DominatorTree dominators(function);
  const llvm::LoopInfo loops(dominators);
  std::vector<Piece> pieces;
  llvm::DenseMap<const llvm::DomTreeNode*, size_t> sizes;
  llvm::SmallPtrSet<const llvm::DomTreeNode*, 16> above_piece;
  for (const llvm::DomTreeNode* node : llvm::post_order(dominators.getRootNode())) {
    const llvm::DomTreeNode* parent = node->getIDom();
    if (parent == nullptr) continue;
    const size_t size = sizes[node] + node->getBlock()->size();
    sizes[parent] += size;
    if (!above_piece.contains(node)) {
      if (size < tuning::kSizeOfSplitFunction || IsInsideSmallLoop(node->getBlock(), loops))
        continue;
      dominators.getDescendants(node->getBlock(), pieces.emplace_back());
    }
    above_piece.insert(parent);
  }
  return pieces;
}

}  // namespace

void SplitIfLarge(llvm::Function& function) {
  size_t size = function.getInstructionCount();
  if (size <= 2 * tuning::kSizeOfSplitFunction) return;
  llvm::EliminateUnreachableBlocks(function);
  UniteReturns(function);
  const llvm::CodeExtractorAnalysisCache cache(function);
  // Passing values adds instructions, so a round may gain nothing.
  for (size_t before = SIZE_MAX; size > 2 * tuning::kSizeOfSplitFunction && size < before;
       before = std::exchange(size, function.getInstructionCount())) {
    for (const Piece& piece : FindPieces(function))
      llvm::CodeExtractor(piece, nullptr, /*AggregateArgs=*/false).extractCodeRegion(cache);
  }
}

}  // namespace stillframe::codegen
