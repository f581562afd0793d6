#include "frame_eval/dispatch/hot_code.h"

#include <algorithm>
#include <ranges>

#include "frame_eval/cpython/loop_trap.h"
#include "frame_eval/dispatch/accelerate.h"
#include "frame_eval/dispatch/call_record.h"
#include "frame_eval/dispatch/loop_entry.h"
#include "frame_eval/hook/pauses.h"
#include "frame_eval/manager/static_function_manager.h"
#include "frame_eval/tiering/budget.h"
#include "frame_eval/tiering/held_frames.h"
#include "runtime/tuning.h"

namespace stillframe {
namespace {

using cpython::Frame;

// The GIL guards these.
int64_t sample_number = 0;
Duration paid_for_traps = {};

Watch& WatchOf(Frame frame) {
  return Watch::Of(frame.code(), PyFunction_GET_GLOBALS(frame.function()));
}

bool IsOfImportSystem(const Watch& watch) { return watch.file.starts_with("<frozen importlib."); }

bool IsIn(const Watch& watch, std::string_view package) {
  return watch.module.substr(0, watch.module.find('.')) == package;
}

// Capture has its own forms of many functions of these packages.
bool IsNumerical(const Watch& watch) { return IsIn(watch, "numpy") || IsIn(watch, "scipy"); }

// Whether a region of the user's code is likely to call this function, and not compile it as a part
// of itself.
bool IsKeptApart(Frame frame, const Watch& watch) {
  constexpr int kUnitsPerInstruction = 3;  // It is a rough figure, which spares decoding the code.
  return watch.owner == Owner::kPackage && !IsNumerical(watch) &&
         Py_SIZE(frame.code()) > Py_ssize_t{kUnitsPerInstruction} * tuning::kShortFunction;
}

// The main heads of the loops that the frame is in and that can be entered, from the outermost.
std::vector<int> LoopsOf(Frame frame, const Watch& watch) {
  if (!watch.MayBeInLoop(frame.unit())) return {};
  const cpython::Bytecode& bytecode =
      StaticFunctionManager::Instance().ProfileOf(frame.code()).bytecode;
  std::vector<int> heads = bytecode.LoopsAround(bytecode.PositionOfUnit(frame.unit()));
  // After a `yield`, only the iterator of a `for` loop can bring the frame back cheaply.
  std::erase_if(heads, [&](int head) {
    return bytecode.IsInHandler(head) ||
           (bytecode.YieldsInLoop(head) && (bytecode[head].opcode != cpython::Opcode::kForNext ||
                                            !bytecode.YieldsOnlySometimes(head)));
  });
  return heads;
}

// Books the sample's time for the report. It goes to the innermost frame that is accelerated,
// except that NumPy's own Python code and the import of a package count as calls of a library.
void BookTime(const Sample& sample, std::span<const Frame> frames) {
  Watch* payer = nullptr;
  const Watch* callee = nullptr;
  for (const Frame frame : std::views::reverse(frames)) {
    Watch& watch = WatchOf(frame);
    if (IsOfImportSystem(watch)) {
      if (payer != nullptr && payer->owner == Owner::kUser) break;
      payer = nullptr;
    }
    if (payer != nullptr) continue;
    if (watch.acceleration() != nullptr && !IsIn(watch, "numpy")) {
      payer = &watch;
    } else if (watch.owner != Owner::kStillframe) {
      callee = &watch;
    }
  }
  if (payer == nullptr) return;
  if (callee != nullptr) payer->times_of_callees[callee->module] += sample.time;
  payer->was_traced |= cpython::IsTraced(sample.thread);
  // A region hands over the GIL inside a function of ours.
  const bool is_taking_turn =
      frames.size() > 1 && WatchOf(frames.back()).owner == Owner::kStillframe;
  const HeldFrame* held = FindHeldFrame(frames[frames.size() - (is_taking_turn ? 2 : 1)]);
  // The sampler counts the main thread's time in regions by itself, but not that of the others.
  const bool is_in_region = held != nullptr && held->handed_back == nullptr && !sample.is_of_main;
  const bool is_in_library = sample.is_in_library || callee != nullptr;
  Times& times = payer->times;
  (is_in_region    ? times.compiled
   : is_in_library ? times.in_libraries
                   : times.in_interpreter) += sample.time - sample.in_delicate_regions;
  times.compiled += sample.in_delicate_regions;
  if (sample.is_of_main && !is_in_library && payer->owner == Owner::kUser)
    AddInterpretedTime(sample.time);
}

// Acts on the sample of one thread.
class StackVisit {
 public:
  StackVisit(const Sample& sample, Duration lost_to_traps)
      : sample_(sample), lost_to_traps_(lost_to_traps) {}

  void Run(std::span<const Frame> frames) {
    for (const Frame frame : frames) AddSites(frame);
    is_in_numerical_python_ = !frames.empty() && IsNumerical(WatchOf(frames.back()));
    PassSizeOutwards();
    ChooseRemembered();
    // The sites inside a chosen one are left to it. Those around it have a turn once it has won.
    std::span<const Link> open = chain_;
    bool is_decided = false;
    for (const Link& link : chain_) {
      Site& site = *link.site;
      if (site.is_chosen) Pursue(link, &link != &chain_.back());
      if (site.obstacle != Obstacle::kNone) link.watch->Remember(site);
      link.watch->was_left_to_caller |= is_decided;
      if (!site.is_chosen || is_decided) continue;
      if (site.MayNeverReturn()) {
        open = std::span<const Link>(chain_).subspan(&link + 1 - chain_.data());
        continue;
      }
      is_decided = true;
      is_around_winner_ =
          site.has_won() && !site.IsWaiting() && site.best().Next(now_) == Side::kCompiled;
      open = open.first(is_around_winner_ ? &link - open.data() : 0);
    }
    AddHeat(open);
    if (const Link* hot = FindHot(open)) {
      for (const Link& outer : open.first(hot - open.data())) {
        if (outer.site != hot->site)
          outer.site->SetHeat(outer.site->HeatAt(sample_number) - hot->site->heat, sample_number);
      }
      hot->site->Choose();
      wanted_ = {};
      Pursue(*hot, /*has_alternative=*/false);
    }
    if (wanted_.has_value()) {
      SetTrapAtLoop(wanted_->frame, wanted_->head);
    } else {
      RemoveTrapAtLoop(sample_.thread);
    }
  }

 private:
  struct Link {
    Frame frame;
    Watch* watch;
    Site* site;
  };
  struct Loop {
    Frame frame;
    int head;
  };

  // What lies outside a frame that is ours is none of the sampler's business.
  void AddSites(Frame frame) {
    if (const HeldFrame* held = FindHeldFrame(frame)) {
      chain_.clear();
      wanted_.reset();
      if (held->handed_back != nullptr) Reclaim(frame, *held->handed_back);
      return;
    }
    Watch& watch = WatchOf(frame);
    is_importing_ |= IsOfImportSystem(watch);
    if (!watch.is_sampled() || !IsEnterable(frame)) return;
    const std::vector<int> heads = LoopsOf(frame, watch);
    const bool is_function =
        (watch.flags & (CO_OPTIMIZED | CO_GENERATOR)) == CO_OPTIMIZED && !watch.IsComprehension();
    if (!is_function && heads.empty()) return;
    watch.Recall(frame.code());
    if (is_function) {
      Site& site = watch.SiteAt(Site::kCalls, watch.first_line);
      site.is_recursive = site.is_recursive || std::ranges::count(chain_, &site, &Link::site) != 0;
      if (site.is_recursive)
        StaticFunctionManager::Instance().ProfileOf(frame.code()).is_recursive = true;
      chain_.push_back({frame, &watch, &site});
    }
    for (const int head : heads) {
      const int line =
          StaticFunctionManager::Instance().ProfileOf(frame.code()).bytecode[head].line;
      chain_.push_back({frame, &watch, &watch.SiteAt(head, line)});
    }
  }

  // A decorated call takes its frame back for the next trial of the loop, or at another loop.
  void Reclaim(Frame frame, const HandedBackCall& handed_back) {
    Site* site = handed_back.site;
    const std::vector<int> heads =
        site != nullptr ? LoopsOf(frame, WatchOf(frame)) : std::vector<int>();
    if (heads.empty()) return;
    if (std::ranges::count(heads, site->head) != 0) {
      if (site->IsResting(now_) || site->meters > 0) return;
      if (!site->is_chosen) site->Choose();
      wanted_ = {frame, site->head};
    } else if (!StaticFunctionManager::Instance()
                    .ProfileOf(frame.code())
                    .bytecode.IsInLoop(site->head, heads.back())) {
      wanted_ = {frame, heads.back()};
    }
  }

  // A site would inline all that is inside it, so it need not find out for itself how long the
  // capture of that takes.
  void PassSizeOutwards() const {
    Duration needed = {};
    for (const Link& link : std::views::reverse(chain_)) {
      Site& site = *link.site;
      if (!site.has_code) site.needed_budget = std::max(site.needed_budget, needed);
      if (site.is_large() || site.obstacle == Obstacle::kNoBudget ||
          site.obstacle == Obstacle::kCaptureTooLong)
        needed = site.needed_budget;
    }
  }

  // What has won in an earlier run is chosen at once. Failing that, so is what was being tried.
  void ChooseRemembered() const {
    const Link* found = nullptr;
    for (const Link& link : chain_) {
      const Site& site = *link.site;
      if (site.is_chosen && !site.MayNeverReturn()) {
        if (found == nullptr || !found->site->has_won_before) return;
        break;
      }
      if (!site.is_chosen && site.was_hot && !site.IsResting(now_) &&
          (found == nullptr || site.has_won_before > found->site->has_won_before))
        found = &link;
    }
    if (found != nullptr && found->site->CanAfford(found->site->needed_budget))
      found->site->Choose();
  }

  void Pursue(const Link& link, bool has_alternative) {
    Site& site = *link.site;
    if (site.IsWaiting() || std::exchange(site.pursued_at, sample_number) == sample_number) return;
    if (!site.MayNeverReturn()) SampleSoon();
    if (site.awaited == Duration()) {
      // It has been chosen or reached since the last sample, however long ago that was.
      site.awaited = std::min<Duration>(sample_.time, tuning::kShortestSampleInterval);
    } else if (has_alternative || !site.is_loop()) {
      site.awaited += sample_.time;
    } else {
      // A loop with no site inside it can wait for as long as that is free.
      site.awaited += tuning::kPatiencePerTrapTime * lost_to_traps_;
    }
    if (site.awaited > site.Patience()) return site.Rest(Obstacle::kNoReturn);
    if (!site.is_loop()) {
      DivertToSites(link.frame.function());
    } else if (site.meters == 0 && !wanted_.has_value()) {
      wanted_ = {link.frame, site.head};
    }
  }

  double heat_of_sample() const {
    return std::clamp(Ratio(sample_.time, tuning::kShortestSampleInterval), 1.0,
                      tuning::kMostHeatOfSample);
  }

  void AddHeat(std::span<const Link> links) const {
    double heat = heat_of_sample();
    bool is_kept_apart = false;
    for (const Link& link : std::views::reverse(links)) {
      Site& site = *link.site;
      // Compiling the user's code would not make this time any shorter.
      if (is_kept_apart && link.watch->owner == Owner::kUser) continue;
      is_kept_apart |= IsKeptApart(link.frame, *link.watch);
      // Such a site has been hot already, and can gain only as a part of those around it.
      if (site.obstacle == Obstacle::kShortRuns && link.watch->owner == Owner::kUser &&
          site.IsPlainPython())
        heat = heat_of_sample() * tuning::kHeatFactorAroundShortSite;
      // A recursive function is on the stack several times.
      if (site.IsResting(now_) || site.heated_at == sample_number) continue;
      if (site.HeatAt(sample_number) < 1) site.heated_since = sample_number;
      site.SetHeat(
          site.HeatAt(sample_number) +
              (site.obstacle == Obstacle::kShortRuns ? heat_of_sample() / site.rests : heat),
          sample_number);
      site.surrounds_compiled_code |= is_around_winner_;
      (sample_.is_in_library ? site.times.in_libraries : site.times.in_interpreter) += sample_.time;
      if (is_in_numerical_python_) site.time_in_numerical_python += sample_.time;
    }
  }

  // The user's own code goes first, since it is the likelier to compile, and inlines what it calls.
  const Link* FindHot(std::span<const Link> links) const {
    const auto heat_of = [&](const Link& link) {
      const Site& site = *link.site;
      const bool waits_for_savings = site.is_large() && !site.CanAfford(site.needed_budget);
      return site.IsResting(now_) || waits_for_savings ? 0 : site.heat;
    };
    if (links.empty()) return nullptr;
    const double most = heat_of(std::ranges::max(links, {}, heat_of));
    const Link* found = nullptr;
    for (const Link& link : links) {
      const double heat_of_all =
          heat_of_sample() *
          std::min(static_cast<double>(sample_number - link.site->heated_since + 1),
                   tuning::kSamplesOfCooling);
      const bool is_users = link.watch->owner == Owner::kUser;
      const double needed = (is_users ? tuning::kHeatOfUsersCode
                                      : tuning::kHeatOfInstalledCode *
                                            (is_importing_ ? tuning::kHeatFactorOfImport : 1)) *
                            (link.site->surrounds_compiled_code || link.watch->HasWinningLoop()
                                 ? tuning::kHeatFactorAroundWinner
                                 : 1);
      const bool is_major = is_users && link.site->obstacle != Obstacle::kSlower &&
                            heat_of(link) >= tuning::kShareOfMajorSite * heat_of_all;
      const auto is_affordable = [&] {
        return (is_major || !IsBudgetLow()) && link.site->CanAfford(link.site->needed_budget);
      };
      // A site that has had most of the recent samples is soon going to be hot.
      if (2 * heat_of(link) > heat_of_all && heat_of(link) > 2 && heat_of(link) < needed &&
          (is_users || !is_importing_) && is_affordable())
        SampleSoon();
      const bool is_hot =
          is_users ? heat_of(link) >= std::max(tuning::kShareOfHeat * most, needed)
                   : heat_of(link) >= tuning::kShareOfHeatInPackage * most && most >= needed;
      if (!is_hot || (!is_users && found != nullptr && found->watch->owner == Owner::kUser))
        continue;
      if (is_affordable()) {
        found = &link;
      } else if (link.site->obstacle == Obstacle::kNone) {
        link.site->obstacle = Obstacle::kNoBudget;
      }
    }
    return found;
  }

  const Sample& sample_;
  Duration lost_to_traps_;  // Since the last sample.
  Time now_ = Clock::now();
  std::vector<Link> chain_;     // The sites on the stack, from the outermost.
  std::optional<Loop> wanted_;  // The loop that gets the thread's trap.
  bool is_importing_ = false;
  bool is_in_numerical_python_ = false;
  bool is_around_winner_ = false;
};

bool HandleSamples(std::span<const Sample> samples) {
  ResumeBackground();
  ChargeForBackground();
  cpython::RemoveOrphanedTraps();
  const Duration lost_to_traps = cpython::TimeLostToTraps() - paid_for_traps;
  paid_for_traps += lost_to_traps;
  Spend(lost_to_traps);
  for (const Sample& sample : samples) {
    if (IsPaused(sample.thread)) continue;
    ++sample_number;
    const std::vector<Frame> frames = cpython::FramesOf(sample.thread, tuning::kMostSampledFrames);
    BookTime(sample, frames);
    if (!cpython::IsTraced(sample.thread)) StackVisit(sample, lost_to_traps).Run(frames);
  }
  return HasHandedBackFrames() ||
         !std::ranges::all_of(Acceleration::All(), &Acceleration::is_eager);
}

}  // namespace

void LookForHotCode() { StartSampling(HandleSamples); }

}  // namespace stillframe
