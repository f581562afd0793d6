// The thresholds, budgets and cost estimates of the whole compiler and runtime, in one table.
//
// Each number here is a trade between speed, compile time and memory. A different value may make
// code slower or leave more to NumPy, but must not change a result. Numbers that are facts stay
// beside the code that depends on them: those of NumPy, of CPython, of the processor and of the
// file formats.
//
// The table lives in the lowest layer so that every layer can read it.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

namespace stillframe::tuning {

// -------------------------------------------------------------------------------------------------
// When a function is compiled
// -------------------------------------------------------------------------------------------------

// How many variants one position of a function may have.
inline constexpr size_t kMostVariants = 64;
// After this many variants, lengths and strings are no longer made constants just for speed.
inline constexpr size_t kMostSpecialVariants = 8;
// A function with more instructions would take over ten seconds to compile, so CPython runs it.
inline constexpr size_t kMostInstructions = 50'000;
// A region is hot after this many calls, which have by then lost about the time that compiling it
// again takes.
inline constexpr int kCallsToBeHot = 20'000;
// A region is also hot if its loops are forecast to run this many iterations.
inline constexpr double kHotIterations = 100;
// The forecast for a loop whose length is not known.
inline constexpr double kUnknownIterations = 32;
// A feedback slot that sees more classes is megamorphic. Each class has a copy of the code that
// follows.
inline constexpr size_t kMostClassesInFeedback = 8;
// So is a slot at which more variants have missed, since the region is compiled again for each.
inline constexpr int kMostFeedbackMisses = 16;
// A load that has seen ints and floats gives either in one word, until it has missed more often.
inline constexpr int kMostMissesOfNumberWord = 2;
// An object that may have more classes is checked only where it is used, and not where it is
// loaded.
inline constexpr size_t kMostClassesAtLoad = 4;
// A variant is compiled again once the interpreter has worked for this long after its misses,
inline constexpr std::chrono::milliseconds kMostTimeAfterMisses{1};
// or has taken this many steps after one of them without reaching the head of a loop.
inline constexpr int kMostStepsAfterMiss = 500;
// Sampled code has to get back to the place where its region begins, and may take this many.
inline constexpr int kMostStepsBackToSite = 10'000;
// An exit is frequent if it is taken so many times in a row at this mean interval or less. That is
// about twenty times what an exit costs.
inline constexpr int kExitsToTime = 256;
inline constexpr std::chrono::microseconds kTimeBetweenFrequentExits{10};
// Type feedback is then gathered after so many more, and the variant is compiled again.
inline constexpr int kExitsToLearnFrom = 16;
// Once unknown code has run, a region leaves to release an object that takes a longer search to be
// found harmless.
inline constexpr int64_t kMostVisitsAfterGenericForm = 256;
// Before sampled code that works on objects is captured, our interpreter runs it until it has met
// no new class for this long. The time grows with each further capture. An iteration or a call that
// has begun is finished, but no profile goes beyond the second figure.
inline constexpr std::chrono::microseconds kFirstTimeOfProfiling{1200};
inline constexpr std::chrono::microseconds kLongestTimeOfProfiling{6000};
// Profiling takes about this many times as long as CPython, which tells what can be finished.
inline constexpr int kSlownessOfProfiling = 8;
// One call of a function with `try_ast` waits this long for the compiler. The interpreter then runs
// the rest of it,
inline constexpr std::chrono::seconds kLongestWaitOfCall{2};
// unless that takes longer than this. Such a call is likely to gain from waiting.
inline constexpr std::chrono::milliseconds kLongestSlowPath{500};
// A graph with fewer nodes compiles quickly, so that is done on the caller's own thread.
inline constexpr int kFewestNodesForBackground = 200;

// -------------------------------------------------------------------------------------------------
// The size of a region, in instructions or in what takes as long to compile
// -------------------------------------------------------------------------------------------------

// From this size on, code is duplicated less readily. Copies multiply in nested loops, and LLVM's
// time grows faster than the code does.
inline constexpr int kLargeRegion = 4'000;
// At this size a region ends, and the rest of the function becomes another.
inline constexpr int kLargestRegion = 30'000;
// What a call of the runtime adds to the size.
inline constexpr int kSizeOfCall = 10;
// A larger loop gets no copy for its first iteration, if tagged unions can do instead.
inline constexpr int kLargestPeeledLoop = 400;
// A longer function is not inlined. A real call costs little beside it, and each copy would take
// long to compile.
inline constexpr int kLongestInlined = 2000;
// A recursive function this short may be inlined into itself once.
inline constexpr int kLongestInlinedIntoItself = 40;
// A function with this many operations on objects is called, if it would be inlined a second time
inline constexpr int kOperationsWorthCall = 10;
// in a region that already has this many.
inline constexpr int kOperationsBeforeSharing = 80;
// A function that is called has up to this many versions for different classes of arguments. Any
// further call passes all its arguments by address.
inline constexpr int kMostVersionsOfFunction = 8;
// How many frames may be inlined in one another.
inline constexpr size_t kDeepestInlining = 32;
// Code with no decorator always inlines a function this short.
inline constexpr int kShortFunction = 60;
// It inlines longer ones while the region stays this small,
inline constexpr int kLargestEagerRegion = 1000;
// or this small if sampling has found it hot.
inline constexpr int kLargestSampledRegion = 16'000;

// -------------------------------------------------------------------------------------------------
// Paths and versions in capture
// -------------------------------------------------------------------------------------------------

// How often one instruction may branch. Each decision can double its code.
inline constexpr size_t kMostDecisions = 4;
// How many paths with different types may stay apart before their variables get tags.
inline constexpr size_t kMostUntaggedPaths = 3;
// How many versions the code after a join may have. A further path becomes a region of its own when
// it is reached.
inline constexpr int kMostVersionsAtJoin = 8;
// The same for the body of a loop.
inline constexpr int kMostVersionsOfLoop = 8;
// The same on the NPU. No object can be made real there, so a list that grows would use up any
// number.
inline constexpr int kMostVersionsOnNpu = 3;
// The same in a gradient or a package, where a path that is put off is an error.
inline constexpr int kMostVersionsWithoutFallback = 48;
// How often a loop is captured in search of an entry that serves all its iterations.
inline constexpr int kMostAttemptsAtLoop = 3;
// Each restart of a capture adds a hint, so this limit is only a safety net.
inline constexpr int kMostRestarts = 1000;
// How many callables, such as partials and bound methods, may pass one call on.
inline constexpr int kMostCallForwardings = 32;

// -------------------------------------------------------------------------------------------------
// Virtual objects and unrolling in capture
// -------------------------------------------------------------------------------------------------

// A longer container is not taken apart, and a guard treats all longer lengths as one.
inline constexpr int64_t kMostUnrolledItems = 64;
// Up to this length, a tuple's length is part of its type.
inline constexpr int64_t kLongestRecord = 8;
// A loop over up to this many objects of different classes is unrolled.
inline constexpr int64_t kMostUnrolledObjects = 8;
// A loop over a range is unrolled up to this length, if that keeps objects virtual.
inline constexpr int64_t kMostUnrolledIterations = 32;
// `[x] * n` stays virtual up to this count. A longer list is likely to be indexed by a variable,
// and so to become real anyway.
inline constexpr int64_t kMostRepeatsOfList = 8;
// An index that is not constant chooses among up to this many unlike items by branching.
inline constexpr size_t kMostItemsToChooseFrom = 8;
// A dead number costs only its place in snapshots, and makes a traceback more useful. With more
// locals than this, the snapshots would grow with the square of the function's length.
inline constexpr int kMostLocalsToKeepNumbers = 32;
// How deeply an exported function's result may be nested.
inline constexpr int kDeepestExportedResult = 16;
// How deeply an argument of a gradient may be nested.
inline constexpr int kDeepestGradientArgument = 16;

// -------------------------------------------------------------------------------------------------
// Where a NumPy function is left to NumPy
// -------------------------------------------------------------------------------------------------

// `np.array` of nested sequences is compiled for up to this many items.
inline constexpr size_t kMostItemsInArrayDisplay = 256;
// For a longer FFT, the overhead of a library call does not matter.
inline constexpr int64_t kLongestTransform = 1 << 18;
// With more samples, sorting them as NumPy's `histogram` does is faster than a search for each.
inline constexpr int kMostSamplesToSearch = 2048;
// From this length on, two vectorised passes are faster than one pass that carries an index.
inline constexpr int kLongAxisForArgmax = 8;
// NumPy's `argmax` and `argmin` are faster than ours for more booleans than this, and for a longer
// vector that is in memory already.
inline constexpr int kMostElementsToSearch = 2048;
// Another library's loop may raise half way, so a kernel computes all of an in-place call into
// scratch memory. For a larger array the library call is as fast, and needs none.
inline constexpr int64_t kMostElementsOfForeignUpdate = 1 << 17;
// A scatter computes an expression of up to this many steps element by element, without storing it.
inline constexpr size_t kMostStepsPerScatteredElement = 16;
// NumPy's `convolve` is faster for a short filter over a long signal.
inline constexpr int kShortFilter = 11;
inline constexpr int kLongSignal = 20'000;
// How many operations back capture compares two masks, to find that they are the same.
inline constexpr int kDeepestComparisonOfMasks = 8;
// How many operations back capture looks for a source of `-0.0`.
inline constexpr int kDeepestSearchForNegativeZero = 6;

// -------------------------------------------------------------------------------------------------
// The search for finalisers, in nanoseconds
// -------------------------------------------------------------------------------------------------

// Trial deletion takes this long for each reference that it follows,
inline constexpr int64_t kTimeOfTrialVisit = 2;
// and this long for each object that would die.
inline constexpr int64_t kTimeOfTrialObject = 15;
// What an operation takes, fast path included, if it has to look at an object that it releases,
inline constexpr int64_t kTimeOfReleaseCheck = 150;
// and if it has to start a trial deletion.
inline constexpr int64_t kTimeOfTrialDeletion = 200;
// Once trial deletions have cost this much, and again whenever that has grown fourfold, a search
// tries to show that no object has a finaliser. It may follow one reference for each nanosecond
// that they took.
inline constexpr int64_t kTrialTimeBeforeSearch = 4096;

// -------------------------------------------------------------------------------------------------
// Objects at run time
// -------------------------------------------------------------------------------------------------

// LLVM takes about a millisecond for each fast path in line. So only the operations of innermost
// loops get one, while there are no more of them than this,
inline constexpr size_t kMostInlineOperations = 64;
// unless the whole region has this few operations.
inline constexpr size_t kMostOperationsWhollyInline = 12;
// A region with more operations has none in line, and LLVM optimises only its loops over numbers.
inline constexpr size_t kMostOperationsToOptimize = 200;
// A float that has been loaded keeps its identity if it equals an input. A fast path that stores it
// compares it with up to this many.
inline constexpr size_t kMostFloatInputsInFastPath = 12;
// An attribute in an instance's dict gets an inline cache if the dict has no more entries.
inline constexpr int64_t kMostAttributesToLocate = 100;
// A global gets an inline cache once an operation on it has called the host this often in one run.
inline constexpr int kVisitsBeforeLocatingGlobal = 16;
// The host makes up to this many ints or floats at a time, for fast paths to store.
inline constexpr int kMostSpareNumbers = 64;
// A fast path that stores into a list compares it with each list that was read on entry, up to this
// many.
inline constexpr size_t kMostHoistedLists = 4;
// A fast path hashes tuples of up to this length.
inline constexpr size_t kLongestKeyInFastPath = 3;
// A run keeps the objects that it has met alive. With more than this many,
inline constexpr size_t kMostKeptObjects = 4096;
// or more than this many bytes, it stops at its next poll to let go of them.
inline constexpr int64_t kMostKeptBytes = int64_t{4} << 20;
// Straight code has no poll, so it leaves its region once library calls have returned this much.
inline constexpr int64_t kMostKeptBytesWithoutPoll = int64_t{16} << 20;
// A run grows up to this many strings in place,
inline constexpr size_t kMostGrowingStrings = 8;
// once they have this many characters.
inline constexpr int64_t kShortestGrowingString = 64;
// An append may copy this many characters that CPython might have left in place,
inline constexpr int64_t kFirstAllowanceOfAppend = int64_t{1} << 20;
// and this many more each time that it runs. Copying them takes less time than an exit does.
inline constexpr int64_t kAllowancePerAppend = 2048;
// Arrays from library calls are checked for being unused after this many have been added,
inline constexpr size_t kArraysBetweenReleases = 8;
// or at once for one of this size.
inline constexpr int64_t kBytesToReleaseAtOnce = int64_t{256} << 10;
// An array or a string below this size is not counted in the memory that a release would free.
inline constexpr int64_t kLeastNoticeableBytes = int64_t{256} << 10;
// The search for finalisers remembers an object that took more visits than this.
inline constexpr int64_t kVisitsWorthRemembering = 8;
// How many recently kept objects are searched for the infinity that a number came from.
inline constexpr size_t kMostObjectsSearchedForSentinel = 64;
// Containers may hold themselves, so one that is nested more deeply does not count as plain data.
inline constexpr int kDeepestPlainContainer = 8;
// How deeply unboxed tuples are compared and hashed before they are made real.
inline constexpr int kDeepestUnboxedKey = 8;
// The highest rank of an array that is made straight from unboxed lists.
inline constexpr size_t kDeepestUnboxedRows = 4;
// A longer random draw is left to NumPy, which lets other threads run meanwhile.
inline constexpr int64_t kMostDrawsAtOnce = 1 << 16;
// How many expensive library calls a run remembers,
inline constexpr size_t kMostRememberedCalls = 8;
// and the bytes of all their arguments and results.
inline constexpr size_t kMostRememberedBytes = size_t{4} << 20;
// How far two calls' arguments are compared in the graph, to judge whether a call may recur.
inline constexpr int kDeepestRepeatedArgument = 12;

// -------------------------------------------------------------------------------------------------
// The unboxed heap
// -------------------------------------------------------------------------------------------------

// Chunks start with this many objects, so that a short run touches little memory,
inline constexpr int kObjectsInFirstChunk = 8;
// and double this often.
inline constexpr int kMostChunkDoublings = 7;
// No collection starts before this much has been allocated.
inline constexpr int64_t kLeastCollectedBytes = 256 << 10;
// Once one is due, so many loop heads in a row are tried for one at which it is possible.
inline constexpr int kMostPollsForCollection = 200;
// How many times larger real objects are: a tagged value of 9 bytes becomes a pointer and a number
// of 32.
inline constexpr int64_t kRealBytesForUnboxed = 5;
// A larger heap makes sure that there would be memory for its real objects.
inline constexpr int64_t kLeastHeapBytesToCheck = 256 << 10;
// An unboxed dict that escapes has paid for itself if it had this many look-ups for each entry.
inline constexpr int64_t kLookupsThatPay = 4;
// While a long list escapes, its unboxed memory is given back after each this many items.
inline constexpr int64_t kItemsBetweenTrims = 1 << 17;
// Setting up the cache of boxed numbers takes as long as making about this many.
inline constexpr int64_t kLeastItemsForBoxCache = 32;
// A merge searches for the part of a longer run that is already in place.
inline constexpr int kShortestRunToSearch = 32;
// How many leading characters of two strings a sort compares in line.
inline constexpr size_t kCharactersComparedInLine = 5;

// -------------------------------------------------------------------------------------------------
// Fusion, in the cost units of codegen/ir/ops.h
// -------------------------------------------------------------------------------------------------

// What may be spent on computing an element again, rather than storing it and loading it back.
inline constexpr int kRecomputeBudget = 80;
// An expression that costs more is never computed twice.
inline constexpr int kMostCostToRecompute = 24;
// A broadcast element is computed again for each copy of it, so it has to be nearly free.
inline constexpr int kBroadcastBudget = 6;
// What loading a stored operand counts as.
inline constexpr int kLoadCost = 1;
// Building a kernel recurses along a chain, and LLVM's time grows faster than a block's length.
inline constexpr int kLongestFusedChain = 1000;
// What costs less is better computed again inside its user's kernel than shared or hoisted.
inline constexpr int kLeastExpensiveCost = 25;

// -------------------------------------------------------------------------------------------------
// Loops that users write
// -------------------------------------------------------------------------------------------------

// A larger loop is not analysed, since the analyses take more than linear time.
inline constexpr int kMostNodesToPlan = 3000;
// A loop that is known to be shorter is left as it is.
inline constexpr int kLeastIterationsToPlan = 8;
// How many terms of an index are followed in order to make it a linear function.
inline constexpr int kMostTermsOfIndex = 64;
// How many pairs of accesses are tested for independence.
inline constexpr size_t kMostAccessPairs = 4096;
// Handing a loop to the threads takes as long as a few dozen plain iterations. So a loop with no
// inner loop or kernel gets threads only inside this many outer loops.
inline constexpr int kDeepestFlatParallelLoop = 1;
// A larger body is not vectorised. It is emitted twice, and each vector adds to the compile time.
inline constexpr size_t kMostVectorNodes = 600;
// A body up to this size may run several vectors side by side.
inline constexpr size_t kMostNodesSideBySide = 100;
// Vectors must be estimated to take at most this part of the scalar time.
inline constexpr double kMostCostInVectors = 0.8;
// That estimate assumes this many lanes,
inline constexpr double kUsualLanes = 6;
// this many iterations of an inner loop,
inline constexpr double kUsualInnerIterations = 16;
// this cost for each lane of a scalar call,
inline constexpr double kCostOfCallInLane = 30;
// this for each lane of a scattered access,
inline constexpr double kCostOfScatteredLane = 2.5;
// this for each term of a sum that keeps its order,
inline constexpr double kCostOfTermInOrder = 6;
// and this factor for an inner loop that its lanes leave at different times.
inline constexpr double kCostOfWaitingLanes = 2;
// With an inner loop, even a vector with this few lanes in use is faster than scalar code.
inline constexpr int kLeastIterationsOfNest = 3;
// Each report of an arithmetic error keeps its operands in registers until the merged test.
inline constexpr size_t kMostMergedReports = 8;

// -------------------------------------------------------------------------------------------------
// Small arrays
// -------------------------------------------------------------------------------------------------

// Up to this constant length, an axis is too short for vectors of its own.
inline constexpr int64_t kLongestShortAxis = 9;
// An array with up to this many elements is computed by scalar code.
inline constexpr int64_t kMostUnrolledElements = 16;
// The same for a maths function, where each element has a copy of the function's code.
inline constexpr int64_t kMostUnrolledMathCalls = 4;
// How many elements of one array are remembered. Each write looks through them all.
inline constexpr size_t kMostKnownElements = 64;
// A kernel that costs more runs its vectors across short rows, and not along them.
inline constexpr int kMostCostInShortRows = 40;
// An array up to this size that a hot loop allocates gets two buffers of its own.
inline constexpr int64_t kMostReservedElements = 128;
// The longest sum in a matrix product that is emitted in line.
inline constexpr int64_t kMostDepthInLine = 8;
// An order of summation must agree with BLAS on this many random inputs,
inline constexpr int kRandomTrialsOfBlas = 48;
// and on this many with signed zeros.
inline constexpr int kZeroTrialsOfBlas = 16;
// No trial is made for an operand with a stride of more elements than this.
inline constexpr int64_t kLongestStrideInTrial = 4096;
// Once trials have been made for this many layouts, no further layout gets one.
inline constexpr int kMostRememberedOrders = 1024;

// -------------------------------------------------------------------------------------------------
// Gradients
// -------------------------------------------------------------------------------------------------

// Slices that are no further apart than this count as nearly the same elements.
inline constexpr int64_t kWidestStencil = 8;
// How many nested loops may be run again. Each level doubles the code of those inside it.
inline constexpr int kDeepestCheckpoints = 2;
// A stretch of iterations may fill one of this many parts of the tape's budget. The first stretch
// stays beside the present one, and so may those of an inner loop.
inline constexpr int64_t kPartsOfTapeBudget = 4;
// Cofactors by their definition take memory in the fourth power of the matrix's order, and their
// own derivatives in the sixth.
inline constexpr int kLargestOrderByDefinition = 12;
// A matrix is nearly singular if its determinant is this small beside the product of its rows'
// largest elements. Second derivatives from the inverse lose about as many digits as the ratio has
// zeros.
inline constexpr double kNearlySingular = 1e-6;
// How many scalings are looked through for a root, as in `(norm(x) / width) ** 2`.
inline constexpr int kMostScalings = 3;

// -------------------------------------------------------------------------------------------------
// The code of kernels
// -------------------------------------------------------------------------------------------------

// Steps under a mask are worth a branch around them from this cost on.
inline constexpr int kLeastCostToSkip = 20;
// The least that an element counts for if NumPy's own loop computes it.
inline constexpr int kLeastCostOfUfuncLoop = 64;
// A kernel calls a ufunc's loop on at most this many elements at once.
inline constexpr int64_t kTileLength = 512;
// A reduction this cheap is bound by the latency of combining,
inline constexpr int kCheapReductionCost = 24;
// unless it has this many accumulators.
inline constexpr int kAccumulators = 4;
// A kernel that costs more is not bound by memory, and never writes past the caches.
inline constexpr int kMostCostToStream = 60;
// How far ahead to prefetch. The processor's own prefetching stops at the end of each page.
inline constexpr int64_t kBytesToPrefetch = 1536;
// With this many lanes, even a random mask is predictably neither all true nor all false.
inline constexpr int kLeastLanesToBranch = 8;
// Strided lanes are moved one by one, so more of them only lengthen the code.
inline constexpr int kMostStridedLanes = 8;
// A block of registers has a copy of the steps for each, and more work would hide its loads anyway.
inline constexpr int kMostCostInBlocks = 24;
// The fewest terms that a block of registers adds before it is stored.
inline constexpr int64_t kLeastTermsInBlock = 8;
// How much of the first-level cache the terms of a row's blocks may fill,
inline constexpr int64_t kFirstLevelBytes = 16 << 10;
// and how much of the second-level cache.
inline constexpr int64_t kSecondLevelBytes = 256 << 10;
// On the NPU, folding a vector's lanes takes about as long as moving this many terms into them one
// by one.
inline constexpr int kShortestRowToFold = 16;

// -------------------------------------------------------------------------------------------------
// LLVM, with sizes in its instructions
// -------------------------------------------------------------------------------------------------

// A large function is cut into pieces of this size. A call passes on all that is live, which must
// stay small beside it.
inline constexpr size_t kSizeOfSplitFunction = 1500;
// A module from this size on is compiled in parts. LLVM takes as long to start on a module as for
// some fifty instructions.
inline constexpr size_t kLeastModuleToCut = 1500;
// The smallest such part.
inline constexpr size_t kLeastSizeOfModulePart = 600;
// How many threads compile the parts.
inline constexpr int kMostCompilingThreads = 4;
// A function with a long call for each this many instructions spends its time in the calls, and
// gets LLVM's fast instruction selection.
inline constexpr size_t kInstructionsPerLongCall = 50;
// How much machine code of recent kernels is kept, so that they are not compiled again.
inline constexpr size_t kMostStoredKernelBytes = size_t{1} << 20;

// -------------------------------------------------------------------------------------------------
// Work, in cost units: about 100 make a nanosecond
// -------------------------------------------------------------------------------------------------

// Signal handlers and other threads get a turn after about a millisecond of kernels, or 100,000
// iterations of a loop.
inline constexpr int64_t kWorkBetweenPolls = 100'000'000;
// What an iteration of a user's loop counts for,
inline constexpr int64_t kWorkOfIteration = 1000;
// an iteration of a loop over the elements of one NumPy call,
inline constexpr int64_t kWorkOfElementLoop = 100;
// a sample of a histogram,
inline constexpr int64_t kWorkOfHistogramSample = 200;
// a term of a sparse product,
inline constexpr int64_t kWorkOfSparseTerm = 100;
// a term of a dot product,
inline constexpr int64_t kWorkOfDotTerm = 12;
// a term of a matrix product,
inline constexpr int64_t kWorkOfMatrixTerm = 4;
// a call of BLAS,
inline constexpr int64_t kWorkOfBlasCall = 2000;
// an element of a boolean mask,
inline constexpr int64_t kWorkOfMaskElement = 50;
// a call of a kernel, however small,
inline constexpr int64_t kWorkOfLaunch = 1000;
// a fast path, together with the code that leads to it,
inline constexpr int64_t kWorkOfFastPath = 500;
// a direct call,
inline constexpr int64_t kWorkOfDirectCall = 300;
// a recursive call that the host makes,
inline constexpr int64_t kWorkOfRecursiveCall = 1000;
// a generic form,
inline constexpr int64_t kWorkOfGenericForm = 10'000;
// a library call,
inline constexpr int64_t kWorkOfLibraryCall = 100'000;
// and each element of a library call's arrays.
inline constexpr int64_t kWorkOfLibraryElement = 500;
// A library call may look at only one element, so no more than this many count. Even so, a poll
// comes after every few dozen long calls.
inline constexpr int64_t kMostCountedElements = 10'000;
// Each byte that is kept alive counts too, so that a poll comes before much has piled up.
inline constexpr int64_t kWorkOfKeptByte = 16;
// An inner loop in vectors cannot poll, so its iterations are left to scalar code when a poll is
// this overdue.
inline constexpr int64_t kMostOverduePoll = 40 * kWorkBetweenPolls;
// The GIL is released for more work than this in one go.
inline constexpr int64_t kLongWork = 20'000'000;
// How long to wait before taking the GIL back. From a busy thread, that costs a switch interval,
// which is 5 ms by default.
inline constexpr std::chrono::milliseconds kTimeBetweenTurns{20};
// Pending assignments are carried out after this many polls, unless sampling has found the code.
inline constexpr int kPollsBetweenWrites = 8;
// How often a call that a signal handler has interrupted is tried again. An interruption that was
// put off may come before a new one.
inline constexpr int kMostInterruptions = 4;

// -------------------------------------------------------------------------------------------------
// Threads
// -------------------------------------------------------------------------------------------------

// A kernel with less work is called directly if nothing stands in the way. From this much on, a
// strided kernel begins a batch.
inline constexpr int64_t kWorkOfSmallKernel = 50'000;
// A thread's share must outweigh handing it over, which takes about a microsecond.
inline constexpr int64_t kWorkPerThread = 200'000;
// Long work is cut finer than one part for each thread, so that a busy core delays it less.
inline constexpr int64_t kWorkPerPart = 20'000'000;
// Into how many parts a reduction to one number may be cut.
inline constexpr int kMostPartialResults = 64;
// The same for a sum in NumPy's order, but counted for each thread.
inline constexpr int kSumPartsPerThread = 4;
// A kernel runs whole iterations of its first loop, so each part of such a sum wastes up to two. A
// part must therefore span at least this many.
inline constexpr int64_t kLeastIterationsInRange = 4;
// Before a call of BLAS with this much work, our idle threads stop spinning and leave it the cores.
inline constexpr int64_t kBlasWorkToSleepWorkers = 500'000;
// The rows of an FFT are worth threads from this much work on.
inline constexpr int64_t kLeastFourierWorkForThreads = 150'000;
// BLAS does a product of up to this many terms on one thread, so our threads may share a batch of
// them.
inline constexpr int64_t kMostTermsForThreads = 1 << 18;
// A user's loop is worth threads from this much work on. Its iterations count for more than they
// take, so this is some tens of microseconds.
inline constexpr int64_t kLoopWorkForThreads = 8'000'000;
// Each thread does this much in a round. The host gets its turn between rounds.
inline constexpr int64_t kWorkOfRound = 10 * kWorkBetweenPolls;
// A thread that polls this often in one round gives up, and the round is run in order. Its part may
// never end, and only the calling thread can answer the host.
inline constexpr int64_t kMostPollsOfPart = 60;
// What saving a byte costs, so that a round can be undone,
inline constexpr int64_t kWorkOfSavedByte = 100;
// and how much one round may save.
inline constexpr int64_t kMostSavedBytes = int64_t{2} << 20;
// An idle thread spins for long enough to span the serial work between two kernels of a time step.
// Waking it would cost about as much.
inline constexpr std::chrono::microseconds kSpinTime{100};

// -------------------------------------------------------------------------------------------------
// Tiling and the order of running kernels
// -------------------------------------------------------------------------------------------------

// A kernel with less work begins no batch, unless it is strided or a regrouping reduction. Its
// arrays are in the cache anyway, and finding its dependences would take too long.
inline constexpr int64_t kWorkToBeginBatch = 150'000;
// A poll ends a batch, so work that is put off counts for this many times less until it is done.
inline constexpr int64_t kDiscountOfBatch = 16;
// How many kernels one batch holds.
inline constexpr size_t kMostKernelsInBatch = 1024;
// How many areas of memory it tracks. Each new kernel is compared with all of them.
inline constexpr size_t kMostAreasInBatch = 64;
// A batch whose first kernel has fewer rows takes no other kernels, and so is not tiled.
inline constexpr int64_t kLeastRowsToTile = 16;
// The smallest tile is best for the cache, but calling a kernel must stay cheap beside its work.
inline constexpr int64_t kWorkOfTile = 80'000;
// A kernel that adds up rows takes this many at once,
inline constexpr int64_t kRowsAddedAtOnce = 4;
// if they fit in this much of the cache.
inline constexpr int64_t kMostBytesAddedAtOnce = 256 << 10;
// The wedges between the threads' bands leave threads idle, so a band must be this many times as
// wide.
inline constexpr int64_t kBandOverWedge = 4;
// A tiled reduction has a partial result for each this many rows,
inline constexpr int64_t kRowsInReductionBlock = 128;
// and at most this many.
inline constexpr int64_t kMostReductionBlocks = 32;
// A kernel that transposes an array runs in strips this wide, so that the cache lines that one row
// touches stay for the next rows.
inline constexpr int64_t kStripWidth = 128;
// A contiguous output of at least this size is written past the caches.
inline constexpr int64_t kBytesToStream = int64_t{48} << 20;
// The buffer for a run that only looks for arithmetic errors.
inline constexpr int64_t kBytesOfDryRun = 16 << 10;
// An operand that overlaps the output is copied beforehand if it is at least this many times
// smaller.
inline constexpr int64_t kOutputOverSaved = 8;
// An output up to this size may go through scratch memory as a whole, and so stays in the cache.
inline constexpr int64_t kMostScratchBytes = 1 << 20;
// Under `fastmath`, a batch of products with this much work becomes one tall product,
inline constexpr int64_t kWorkToStack = 100'000;
// which goes to BLAS in slabs of at most this many rows.
inline constexpr int64_t kRowsOfSlab = 2048;
// A batch of this many tiny products is worth a trial of BLAS's order.
inline constexpr int64_t kLeastBatchToProbe = 16;
// If a product has at most this many elements, and as few terms in each, testing its result for
// being finite is faster than reading the floating-point flags.
inline constexpr int64_t kMostElementsToTestForFinite = 36;
// A dot product copies operands of up to this length to the stack.
inline constexpr int64_t kLongestDotOnStack = 256;

// -------------------------------------------------------------------------------------------------
// Memory for arrays
// -------------------------------------------------------------------------------------------------

// The pool keeps freed blocks from this size on. `malloc` keeps smaller ones by itself.
inline constexpr size_t kLeastPooledBytes = size_t{128} << 10;
// It holds at most this much,
inline constexpr size_t kMostPooledBytes = size_t{1} << 30;
// at most one in this many bytes of the machine's memory,
inline constexpr size_t kMemoryOverPool = 16;
// and at most this many blocks.
inline constexpr size_t kMostPooledBlocks = 64;
// How much it may keep beyond the program's peak, for sizes that recur.
inline constexpr size_t kMostPoolSlackBytes = size_t{16} << 20;
// The system may take back the pages of an idle block of this size if it runs short.
inline constexpr size_t kReclaimableBytes = size_t{32} << 20;
// Page faults on a large new block cost more than most kernels, unless its pages are huge.
inline constexpr size_t kHugePageThreshold = size_t{4} << 20;
// From this size on, new zero pages are cheaper than clearing a block, since many may never be
// touched.
inline constexpr size_t kLazyZeroBytes = size_t{32} << 20;
// Idle buffers are given back before one of this size is taken, so that they never raise the peak.
inline constexpr size_t kLargeBufferBytes = size_t{256} << 10;
// While the tape is popped, idle buffers are freed each time that it has given back this many.
inline constexpr size_t kBuffersBetweenTrims = 16;
// Before a recursive call, idle buffers of at least this size are freed.
inline constexpr size_t kLeastFreedBytes = size_t{4} << 10;

// -------------------------------------------------------------------------------------------------
// Room that must be left under a limit on memory or on the stack
// -------------------------------------------------------------------------------------------------

// With less to spare, a function runs in CPython until there is more. It covers capture and the
// start of LLVM, and large regions ask again for what they need.
inline constexpr size_t kHeadroomForCompiler = size_t{24} << 20;
// What LLVM needs for any module,
inline constexpr size_t kHeadroomForLlvm = size_t{12} << 20;
// and more than it needs for each instruction.
inline constexpr size_t kHeadroomPerLlvmInstruction = 2048;
// Unloading machine code allocates memory, so the code is leaked if there is less than this.
inline constexpr size_t kHeadroomToUnloadCode = size_t{2} << 20;
// What a new thread may take: its stack, and the arena that `malloc` reserves for it.
inline constexpr size_t kHeadroomForThread = size_t{144} << 20;
// What a thread of an FFT may take for each point,
inline constexpr int64_t kHeadroomPerFourierPoint = 1024;
// and beyond that.
inline constexpr int64_t kHeadroomPerFourierThread = 1 << 20;
// For a shorter FFT, the room is checked only under a limit. The check takes microseconds, and the
// system would not otherwise refuse so little.
inline constexpr int64_t kFewFourierPoints = 4096;
// What is set aside for leaving compiled code when memory runs out. Python's allocator and the C
// library's each ask for about a megabyte at a time.
inline constexpr int64_t kReserveBytes = int64_t{4} << 20;
// The stack that a call of a decorated function needs,
inline constexpr size_t kStackForCall = size_t{128} << 10;
// and that compiling one may need.
inline constexpr size_t kStackForCompiler = size_t{4} << 20;
// The size of a new stack, when the thread's own runs short.
inline constexpr size_t kNewStackBytes = size_t{16} << 20;
// The memory that is left is checked whenever a recursion has gone this much deeper than before.
inline constexpr size_t kStackBytesBetweenChecks = size_t{256} << 10;
// Leaving a compiled recursion makes real frames, which take this many times the stack.
inline constexpr size_t kStackGrowthOnLeaving = 6;
// For direct calls, which take little stack, each frame is reckoned at this.
inline constexpr size_t kBytesOfFrameOnLeaving = size_t{8} << 10;
// Direct calls have the host look at the stack whenever it has grown by this much.
inline constexpr size_t kStackBytesBetweenHostChecks = size_t{32} << 10;
// What the program must have left beyond those frames.
inline constexpr size_t kHeadroomForProgram = size_t{16} << 20;

// -------------------------------------------------------------------------------------------------
// Finding hot code by sampling
// -------------------------------------------------------------------------------------------------

// The time between samples while something is being decided. It then grows by an eighth each time,
inline constexpr std::chrono::microseconds kShortestSampleInterval{1000};
// up to this,
inline constexpr std::chrono::microseconds kLongestSampleInterval{8000};
// or to this while sampling is frugal,
inline constexpr std::chrono::microseconds kFrugalSampleInterval{20'000};
// or to this while no thread runs Python code, or the budget is exhausted.
inline constexpr std::chrono::microseconds kIdleSampleInterval{100'000};
// The interval is also at least this many times what the last sample has taken.
inline constexpr int kIntervalPerSampleTime = 150;
// It is this many times while the budget is above the second figure.
inline constexpr int kQuickIntervalPerSampleTime = 30;
inline constexpr std::chrono::milliseconds kBudgetForQuickSamples{17};
// While sampling is frugal, it is this many times instead.
inline constexpr int kFrugalIntervalPerSampleTime = 400;
// That is so while the budget is too low for a minor site, and after this many sites have been
// tried in vain by a program that has gained nothing yet.
inline constexpr int kFailuresBeforeFrugality = 3;
// A thread that takes longer to answer was in a function of a library, and not in the interpreter.
inline constexpr std::chrono::microseconds kDelayOfLibrary{20};
// About the most that it takes to wake a thread which waits for the GIL.
inline constexpr std::chrono::microseconds kTimeToWakeThread{80};
// How many frames of a stack are looked at, from the innermost.
inline constexpr size_t kMostSampledFrames = 100;
// A sample adds one to the heat of a site for each millisecond that it stands for, up to this.
inline constexpr double kMostHeatOfSample = 1.5;
// Heat falls to a third within this many samples, so a site needs a few percent of the time.
inline constexpr double kSamplesOfCooling = 256;
// A site in the user's own code is tried at this heat,
inline constexpr double kHeatOfUsersCode = 7;
// and one in an installed package, where more runs briefly and less can be compiled, at this.
inline constexpr double kHeatOfInstalledCode = 18;
// These are so many times as high for a site around one that has won,
inline constexpr double kHeatFactorAroundWinner = 4;
// and for the code that a package runs while it is being imported.
inline constexpr double kHeatFactorOfImport = 10;
// A sample counts this many times for the sites around one in plain Python that was too short.
inline constexpr double kHeatFactorAroundShortSite = 2;
// The innermost site is tried that has this share of the heat of the hottest one around it.
inline constexpr double kShareOfHeat = 0.8;
// In a package this share is enough, since its outer functions mostly check and pass on arguments.
inline constexpr double kShareOfHeatInPackage = 0.5;
// How long a loop may take to come back to its head, before the sites inside it are tried instead,
inline constexpr std::chrono::milliseconds kPatienceForLoop{20};
// and how long a function may take to be called again. Both double each time that they run out.
inline constexpr std::chrono::milliseconds kPatienceForCall{150};
// If a loop has no sites inside it, only the time that its trap takes counts, but this many times.
inline constexpr int kPatiencePerTrapTime = 60;
// The sites inside a function get their turn after this long already.
inline constexpr std::chrono::milliseconds kHeadStartOfCall{3};
// How long a site is left alone after an obstacle. This too doubles,
inline constexpr std::chrono::milliseconds kFirstRest{40};
// up to this many times.
inline constexpr int kMostDoublings = 7;
// A site is remembered as a winner if it is this many times as fast.
inline constexpr double kRememberedSpeedUp = 1.2;
// How long it is left alone if it has lost in an earlier run.
inline constexpr std::chrono::milliseconds kRestAfterEarlierLoss{300};
// A loop is passed over once, if it has less time left to run than this.
inline constexpr std::chrono::milliseconds kLeastTimeLeftInLoop{15};
// A comprehension that is about to end is passed over this many times, in favour of its caller.
inline constexpr int kRestsOfComprehension = 3;
// A loop whose runs take less in CPython is too short to be entered by itself,
inline constexpr std::chrono::microseconds kShortRunOfLoop{200};
// once that has happened this many times in a row.
inline constexpr int kMostShortRuns = 3;
// How many instructions our interpreter runs in search of a loop that has compiled code,
inline constexpr int kMostStepsToLoop = 400;
// and how many inside one, where a region is missing, before CPython gets the frame.
inline constexpr int kMostStepsWithoutRegion = 1000;
// Such a region is captured once our interpreter has spent this long in its place.
inline constexpr std::chrono::microseconds kSteppingBeforeCapture{300};
// After a fork, the stack is searched for the frame that has forked once in this many pending
// calls.
inline constexpr int kLooksPerWalkAfterFork = 32;
// A call that we intercept takes ten times the memory of CPython's, so a deeper one is left alone.
inline constexpr int kDeepestSampledRecursion = 200;

// -------------------------------------------------------------------------------------------------
// The budget for compiling code that may not gain
// -------------------------------------------------------------------------------------------------

// It starts at this, and time alone never fills it beyond this,
inline constexpr std::chrono::milliseconds kFirstBudget{20};
// or beyond half of what all the time so far has added. It grows by this share of the time,
inline constexpr double kShareOfTimeForBudget = 0.007;
// by this share of the time that the user's own code spends in the interpreter, where most is to be
// gained, until that has added the second figure,
inline constexpr double kShareOfInterpretedTimeForBudget = 0.016;
inline constexpr std::chrono::milliseconds kMostBudgetFromInterpretedTime{10};
// and by this share of the time that compiled code saves,
inline constexpr double kShareOfSavingsForBudget = 0.5;
// which is believed up to this many times the time that it takes,
inline constexpr int kMostBelievedSpeedUp = 4;
// up to this.
inline constexpr std::chrono::milliseconds kMostBudget{300};
// A forked child has none for twice the time since the program's first fork, but for between half
// of this and all of it.
inline constexpr std::chrono::milliseconds kLongestWaitOfChild{300};
// A site that has gained in an earlier run, or clearly gains now, may overdraw the budget by this
// much.
inline constexpr std::chrono::milliseconds kMostOverdraft{80};
// A site that has lost, is in an installed package, or has less than this share of the time is less
// likely to repay its cost. It is tried only while this share of the first budget is there,
inline constexpr double kShareOfMajorSite = 0.25;
inline constexpr double kShareOfBudgetForMinorSite = 0.6;
// and the capture of installed code, like any that is unpromising, is charged this many times over.
inline constexpr int kPriceFactorOfDoubtfulCode = 3;
// A site that loses is charged this too, for what is not measured, such as the caches it has
// emptied.
inline constexpr std::chrono::milliseconds kPriceOfLoss{2};
// Until the first budget has been won back, each loss costs that much more than the last, up to
// this.
inline constexpr std::chrono::milliseconds kHighestPriceOfLoss{10};
// No capture begins with less than this,
inline constexpr std::chrono::milliseconds kLeastBudgetForCapture{4};
// or needs more than this to begin unless its region is large,
inline constexpr std::chrono::milliseconds kMostNeededBudget{15};
// and none takes longer than this. The passes add up to a half.
inline constexpr std::chrono::milliseconds kLongestCapture{30};
// The program waits this long for code that is expected to be in the disk cache,
inline constexpr std::chrono::milliseconds kPatienceForDiskCache{12};
// unless that makes the whole pause longer than this.
inline constexpr std::chrono::milliseconds kLongestPause{40};
// A capture of the user's code may take this many times the budget, since stopping would waste it
// all.
inline constexpr double kOverrunOfCapture = 1.5;
// With less than this, capture gives up on a region that inlines long functions,
inline constexpr std::chrono::milliseconds kBudgetForLargeRegion{80};
// once it has this size. Those functions are then compiled one by one, which gains sooner.
inline constexpr int kLargestFirstRegion = 3'500;
// The user's functions in plain Python are too short for that, so their limit is higher.
inline constexpr int kLargestFirstPlainRegion = 10'000;
// That is for a region in which no more instructions than this give an array or have a generic
// form.
inline constexpr int kMostArraysInPlainRegion = 150;
// With that little, it also gives up on installed code in which more instructions than this both
// run and cannot be compiled.
inline constexpr size_t kMostBreaksOfInstalledCode = 1;
// It allows this many in the user's code, if that spends the second figure of its time in the
// Python code of NumPy and SciPy. Those calls are then likely to be the breaks.
inline constexpr size_t kMostBreaksAroundNumericalPython = 4;
inline constexpr double kShareOfNumericalPython = 0.7;
// A region of installed code also counts as large once its profile has met this many instructions.
inline constexpr int kMostInstructionsInFirstProfile = 1000;
// Code whose work on objects is all in fast paths gets a trial if one unit takes at most this long.
inline constexpr std::chrono::milliseconds kLongestUnitOfFastPaths{200};
// With this much, LLVM may take a processor from the program, whatever it compiles.
inline constexpr std::chrono::milliseconds kBudgetForPriority{200};
// It also may for a region with no objects. If that calls a library, the interpreter must have had
// this share of the site's time.
inline constexpr double kShareOfInterpreterForPriority = 0.4;
// Any other region waits for a free processor. The machine's runnable threads are counted until
// this many counts agree. A processor is free if those found no more threads than processors,
inline constexpr int kLooksAtRunnableThreads = 4;
inline constexpr std::chrono::microseconds kTimeBetweenLooksAtThreads{150};
// or if the processors have together been idle for this share of some time,
inline constexpr double kIdleShareOfFreeProcessor = 0.7;
// which is this long at first,
inline constexpr std::chrono::milliseconds kShortestLookForFreeProcessor{22};
// and doubles up to this. The answer holds for as long.
inline constexpr std::chrono::milliseconds kLongestLookForFreeProcessor{100};

// -------------------------------------------------------------------------------------------------
// Comparing compiled code with CPython
// -------------------------------------------------------------------------------------------------

// Each side of a trial runs for at least this long,
inline constexpr std::chrono::microseconds kTimeOfTrial{600};
// and for two iterations or calls, unless one takes this long. Code that works on objects also
// runs for this long in its second trial, if it has lost the first.
inline constexpr std::chrono::milliseconds kTimeOfLongUnit{3};
// CPython's side starts with cold caches, so code that works on objects must be this much faster.
inline constexpr double kLeastSpeedUpOfUnsafeCode = 1.12;
// A trial leaves no doubt if CPython took this long in it,
inline constexpr std::chrono::milliseconds kTimeOfClearTrial{6};
// and compiled code was this many times as fast,
inline constexpr double kClearSpeedUp = 3;
// or this many if it has no objects and no graph breaks.
inline constexpr double kClearSpeedUpOfSafeCode = 1.5;
// The winner runs for this many times what the trial has lost, if it is compiled code,
inline constexpr int kHoldOfCompiled = 25;
// if it is CPython,
inline constexpr int kHoldOfPlain = 50;
// or if there is no doubt. This is also the most, unless that comes to less than `kLongestHold`.
inline constexpr int kHoldOfClearWinner = 200;
inline constexpr std::chrono::milliseconds kShortestHold{10};
inline constexpr std::chrono::milliseconds kLongestHold{1000};
// Each further win makes the hold this many times as long.
inline constexpr int kGrowthOfHold = 4;
// Work is of another kind if a unit takes this many times as long as in the trial, or as short.
inline constexpr double kFactorOfOtherWork = 6;
// A hold of compiled code ends after so much of that as CPython would need for this many units,
inline constexpr int kUnitsOfOtherWork = 10;
// but at least this much.
inline constexpr std::chrono::milliseconds kLeastOtherWork{30};
// CPython is timed again if the first trial makes code that works on objects this many times as
// fast,
inline constexpr double kMostFirstSpeedUp = 30;
// or this many times what an earlier run has found.
inline constexpr double kMostGrowthOfRecalledSpeedUp = 3;
// Compiled code that works on objects is stopped if one iteration or call takes twice as long as in
// CPython, and this much more.
inline constexpr std::chrono::milliseconds kMostOverrun{3};
// The clock is read about this often while code is timed,
inline constexpr std::chrono::microseconds kTimeBetweenReadings{40};
// and at least once in this many iterations, calls or steps,
inline constexpr int kMostUnitsBetweenReadings = 64;
// or during a trial in this many operations that take no fast path, or this many generic forms.
inline constexpr int64_t kOperationsBetweenReadings = 2048;
inline constexpr int64_t kGenericFormsBetweenReadings = 64;
// In a longer lap, the time for which the thread was off its processor is left out.
inline constexpr std::chrono::microseconds kLongestUncheckedLap{250};
// What a function with no decorator loses in each call that we intercept.
inline constexpr std::chrono::nanoseconds kTimeOfDiversion{100};
// What a call in CPython loses if we intercept it to count it. It errs on the high side.
inline constexpr std::chrono::nanoseconds kTimeOfCountedCall{200};
// A function whose calls are quicker than this cannot gain by being compiled alone. Intercepting
// and timing a call account for about a third of it.
inline constexpr std::chrono::nanoseconds kShortCall{1500};
// One in plain Python that is quicker than this gains little, since entering its code takes a few
// microseconds. So the code around it is tried first.
inline constexpr std::chrono::microseconds kShortCallAtFirst{25};
// A recursion is taken to be that quick once this many of its outermost calls in a row have been.
inline constexpr int kMostShortRecursions = 64;
// This many laps are enough to tell that.
inline constexpr int kLapsForRoughTime = 48;
// One is no longer intercepted after this many calls in a row were left to CPython.
inline constexpr int kPlainCallsBeforeRetiring = 32;
// Roughly what an exit, a step, or an operation that takes no fast path adds to compiled code.
inline constexpr std::chrono::nanoseconds kTimeOfHostEvent{20};
// A plain call of a decorated function may take hundreds of times as long, so its first trial comes
// late: after this many calls if those events take all its time, and more as their share falls,
inline constexpr double kCallsBeforeTrialOfHostWork = 8;
// after this many if it has no loop,
inline constexpr double kCallsBeforeTrialWithoutLoop = 512;
// and after this many at the latest.
inline constexpr double kMostCallsBeforeTrial = 16'384;
// Its calls must also have taken this long together.
inline constexpr std::chrono::milliseconds kTimeBeforeTrial{2};
// A loop in a decorated function is put on trial if those events have had this share of that time.
inline constexpr double kShareOfHostWorkForTrial = 0.01;
// That is looked at once in this many of them,
inline constexpr int kEventsBetweenLooks = 1024;
// and whenever the host's operations on real objects have had this share
inline constexpr double kShareOfRealObjectsForTrial = 0.6;
// of each of so many periods in a row,
inline constexpr int kSlowLooksForTrial = 3;
// which are at least this long.
inline constexpr std::chrono::microseconds kTimeOfLookAtRealObjects{150};
// One operation in this many is timed. It is a prime, so that all those of a loop have their turn.
inline constexpr int64_t kOperationsBetweenTimings = 127;

}  // namespace stillframe::tuning
