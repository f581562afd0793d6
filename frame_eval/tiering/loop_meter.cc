#include "frame_eval/tiering/loop_meter.h"

#include <new>

namespace stillframe {
namespace {

struct Meter {
  PyObject head;
  PyRef iterator;
  PyRef code;  // It keeps the site alive.
  cpython::Frame frame;
  Site* site;
  void (*set_trap)(cpython::Frame, const Site&);
  TimedRun run;
  bool is_done = false;
};

Meter& AsMeter(PyObject* object) { return *reinterpret_cast<Meter*>(object); }

PyObject* NextOfMeter(PyObject* self) {
  Meter& meter = AsMeter(self);
  meter.site->awaited = {};
  if (!meter.is_done) {
    meter.run.Count(1);
    meter.is_done = !meter.run.GoesOn() || !meter.run.is_in_trial() || !meter.site->is_chosen;
    if (meter.is_done) {
      --meter.site->meters;
      meter.set_trap(meter.frame, *meter.site);
    }
  }
  return Py_TYPE(meter.iterator.get())->tp_iternext(meter.iterator.get());
}

void DestroyMeter(PyObject* self) {
  Meter& meter = AsMeter(self);
  if (!meter.is_done) {
    --meter.site->meters;
    meter.run.Read();
    meter.site->NoteRun(meter.run.plain_time());
  }
  meter.~Meter();
  PyObject_Free(self);
}

PyTypeObject meter_type = {.ob_base = {PyObject_HEAD_INIT(nullptr) 0},
                           .tp_name = "stillframe.LoopMeter",
                           .tp_basicsize = sizeof(Meter),
                           .tp_dealloc = DestroyMeter,
                           .tp_flags = Py_TPFLAGS_DEFAULT,
                           .tp_iter = PyObject_SelfIter,
                           .tp_iternext = NextOfMeter};

}  // namespace

void AddMeter(PyRef& iterator, cpython::Frame frame, Site& site,
              void (*set_trap)(cpython::Frame, const Site&)) {
  void* memory = PyType_Ready(&meter_type) == 0 ? PyObject_Malloc(sizeof(Meter)) : nullptr;
  if (memory == nullptr) return DropError();
  auto* meter = new (memory) Meter{{},
                                   std::move(iterator),
                                   PyRef::Borrow(AsObject(frame.code())),
                                   frame,
                                   &site,
                                   set_trap,
                                   TimedRun(&site.loop, Side::kPlain)};
  iterator = PyRef::Steal(PyObject_Init(&meter->head, &meter_type));
  ++site.meters;
  meter->run.Start(-1);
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
