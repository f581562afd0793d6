#include "frame_eval/tiering/loop_meter.h"

#include <new>

#include "frame_eval/cpython/layouts.h"

namespace stillframe {
namespace {

struct Meter {
  PyObject head;
  PyRef iterator;
  PyRef code;  // It keeps the site alive.
  cpython::Frame frame;
  Site* site;
  SetTrap set_trap;
  TimedRun run;
  bool is_done = false;
  bool is_reminder = false;
};

Meter& AsMeter(PyObject* object) { return *reinterpret_cast<Meter*>(object); }

PyObject* NextOfMeter(PyObject* self) {
  Meter& meter = AsMeter(self);
  meter.site->awaited = {};
  if (!meter.is_done) {
    meter.run.Count(1);
    meter.is_done = !meter.run.GoesOn() || !meter.run.is_in_trial() || !meter.site->is_chosen;
    meter.site->meters -= meter.is_done ? 1 : 0;
    meter.is_reminder = meter.is_done;
  }
  // A generator may have been resumed by another thread.
  if (std::exchange(meter.is_reminder, false) && meter.frame.thread() == PyThreadState_Get())
    meter.set_trap(meter.frame, *meter.site);
  return Py_TYPE(meter.iterator.get())->tp_iternext(meter.iterator.get());
}

// A generator that is suspended with a meter may be a part of a cycle.
int TraverseMeter(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(AsMeter(self).iterator.get());
  return 0;
}

void DestroyMeter(PyObject* self) {
  PyObject_GC_UnTrack(self);
  Meter& meter = AsMeter(self);
  if (!meter.is_done) {
    --meter.site->meters;
    meter.run.Read();
    meter.site->NoteRun(meter.run.plain_time());
  }
  meter.~Meter();
  PyObject_GC_Del(self);
}

PyTypeObject meter_type = {.ob_base = {PyObject_HEAD_INIT(nullptr) 0},
                           .tp_name = "stillframe.LoopMeter",
                           .tp_basicsize = sizeof(Meter),
                           .tp_dealloc = DestroyMeter,
                           .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
                           .tp_traverse = TraverseMeter,
                           .tp_iter = PyObject_SelfIter,
                           .tp_iternext = NextOfMeter};

Meter* Wrap(PyRef& iterator, cpython::Frame frame, Site& site, SetTrap set_trap) {
  const cpython::CollectorPause pause;
  PyObject* memory =
      PyType_Ready(&meter_type) == 0 ? PyObject_GC_New(PyObject, &meter_type) : nullptr;
  if (memory == nullptr) {
    DropError();
    return nullptr;
  }
  const PyObject head = *memory;
  auto* meter = new (memory) Meter{head,
                                   std::move(iterator),
                                   PyRef::Borrow(AsObject(frame.code())),
                                   frame,
                                   &site,
                                   set_trap,
                                   TimedRun(&site.loop, Side::kPlain)};
  iterator = PyRef::Steal(&meter->head);
  PyObject_GC_Track(iterator.get());
  return meter;
}

}  // namespace

void AddMeter(PyRef& iterator, cpython::Frame frame, Site& site, SetTrap set_trap) {
  Meter* meter = Wrap(iterator, frame, site, set_trap);
  if (meter == nullptr) return;
  ++site.meters;
  meter->run.Start(-1);
}

void AddReminder(PyRef& iterator, cpython::Frame frame, Site& site, SetTrap set_trap) {
  if (Meter* meter = Wrap(iterator, frame, site, set_trap))
    meter->is_done = meter->is_reminder = true;
}

bool IsMeasuring(PyObject* iterator) {
  return Py_IS_TYPE(iterator, &meter_type) && !AsMeter(iterator).is_done;
}

void RemoveMeter(PyRef& iterator) {
  if (!Py_IS_TYPE(iterator.get(), &meter_type)) return;
  Meter& meter = AsMeter(iterator.get());
  if (!std::exchange(meter.is_done, true)) --meter.site->meters;
  iterator = std::move(meter.iterator);
}

}  // namespace stillframe
