// Decides when to compile code that has no decorator, but that the user has asked to accelerate.
//
// Nobody has said that such code is hot, so it must earn its compilation. Our interpreter runs it
// at first, and adds up the time that compiled code would have saved. A region is compiled once
// that reaches the cost of compiling it, or once the rest of a loop is sure to. Code that turns out
// to have nothing to gain is retired, and runs in CPython for good.
//
// As in ledger.h, all figures are estimates in nanoseconds, made from counts.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "absl/functional/function_ref.h"
#include "frame_eval/cpython/bytecode.h"
#include "frame_eval/support/options.h"

namespace stillframe {

// What one call of `sf.accelerate` has asked for.
struct Acceleration {
  Options options;
  vectorcallfunc entry_point = nullptr;
  bool is_eager = false;  // Nothing has to earn its compilation.
  bool is_over = false;
};

// What compiling one instruction would do.
struct Saving {
  int64_t time = 0;  // On each run. Negative if compiled code is no good at it.
  int64_t price = 0;
  bool varies = false;  // It must be looked at on every run.
};

class Watch {
 public:
  // It lives as long as the code object. `Find` makes none.
  static Watch& Of(PyCodeObject* code);
  static Watch* Find(PyCodeObject* code);

  // Also for the functions that the code defines. Leaves alone what cannot be stepped, such as a
  // generator or the body of a class.
  static void Begin(PyCodeObject* code, const std::shared_ptr<Acceleration>& acceleration);
  // Diverts it if its code is being watched.
  static void Attach(PyObject* function);
  // The newest that has not been undone, if there is one.
  const std::shared_ptr<Acceleration>& acceleration() const;
  bool is_on() const { return !accelerations_.empty() && !acceleration()->is_over; }

  void BeginCall();
  void EndCall() { --depth_; }

  // Most runs of an instruction are taken to be like the last that was looked at.
  std::optional<Saving> KnownSaving(int position) const;
  void NoteStep(const cpython::Bytecode& bytecode, int position, Saving saving);
  // Whether a region that starts here has been earned. If so, it is paid for.
  bool Buy(const cpython::Bytecode& bytecode, int position,
           absl::FunctionRef<int64_t()> iterations_left);
  // Whether to go on with what was bought, now that its size is known.
  bool ConfirmPrice(int position, int64_t kernels, int64_t nodes);
  // A region was left here for a wrong guess or a poll. The one that goes on is paid for already.
  void Renew(const cpython::Bytecode& bytecode, int position);
  // Whether the frame is better left to the interpreter.
  bool IsLosing(const cpython::Bytecode& bytecode, int position, int64_t gain);
  // `gain` is that of the compiled code in a call that has ended.
  void NoteCall(int64_t gain, int64_t saving);
  // For a caller that is stepped too: what inlining this would do. The caller takes over most of
  // the credit, so that the two are compiled once, together.
  Saving Lend();

  bool is_retired() const { return is_retired_; }
  // The position that has done most to keep it from being compiled, or `kNoPosition`.
  int WorstPosition() const;

  Stats stats;
  std::vector<std::string> remarks;                           // On the exits of its compiled code.
  std::set<std::tuple<std::string, std::string, int>> parts;  // Its files, functions and lines.

 private:
  struct Place {
    int64_t saving = 0;  // So far.
    int64_t price = 0;   // None until it has been run.
    Saving last;
    int64_t region_price = 0;
    int64_t least_price = 0;  // Of a region that was captured, and found too dear.
    int64_t runs = 0;
    int64_t runs_at_forecast = 1;
    bool is_promised = false;  // It is on most trips of a loop that will pay.
  };

  void Join(const std::shared_ptr<Acceleration>& given);
  void Forecast(const cpython::Bytecode& bytecode, int head,
                absl::FunctionRef<int64_t()> iterations_left);
  int64_t PriceOfRegion(const cpython::Bytecode& bytecode, int position) const;

  std::vector<std::shared_ptr<Acceleration>> accelerations_;
  std::vector<Place> places_;
  int64_t price_ = 0;
  int64_t credit_ = 0;   // What compiled code would have saved.
  int64_t effort_ = 0;   // What stepping has cost meanwhile.
  int64_t waste_ = 0;    // Effort on code that turned out to have nothing to gain.
  int64_t advance_ = 0;  // What the rest of a loop will save, less what was compiled for it.
  int64_t last_price_ = 0;
  int64_t paid_ = 0;  // Out of the credit, for the region that is being captured.
  int64_t saving_of_call_ = 0;
  int depth_ = 0;
  bool is_loop_too_short_ = false;
  bool is_retired_ = false;
};

}  // namespace stillframe
