#include "frame_eval/deopt/owned_array.h"

#include <algorithm>
#include <bit>

#include "frame_eval/support/numpy.h"
#include "runtime/memory/allocator.h"

namespace stillframe {
namespace {

// `numpy.lib.tracemalloc_domain`. NumPy stops tracking the block when it frees it.
constexpr unsigned kTracemallocDomain = 389047;

PyObject* Handler() {
  static PyDataMem_Handler handler = {
      "stillframe",
      1,
      {nullptr, [](void*, size_t bytes) { return runtime::AllocateData(bytes, false); },
       [](void*, size_t count, size_t size) { return runtime::AllocateData(count * size, true); },
       [](void*, void* data, size_t bytes) { return runtime::ResizeData(data, bytes); },
       [](void*, void* data, size_t) { runtime::FreeData(data); }}};
  static PyObject* capsule = nullptr;
  if (capsule == nullptr) capsule = PyCapsule_New(&handler, "mem_handler", nullptr);
  return capsule;
}

}  // namespace

PyRef AdoptBuffer(runtime::Buffer& buffer) {
  if (Handler() == nullptr) return {};
  // NumPy gives an empty array strides of zero.
  if (std::ranges::count(buffer.shape, 0) != 0) std::ranges::fill(buffer.strides, 0);
  PyRef array = PyRef::Steal(PyArray_NewFromDescr(
      &PyArray_Type, reinterpret_cast<PyArray_Descr*>(Py_NewRef(DescrOf(buffer.dtype))),
      static_cast<int>(buffer.shape.size()), buffer.shape.data(), buffer.strides.data(),
      buffer.data, NPY_ARRAY_WRITEABLE, nullptr));
  if (!array) return {};
  reinterpret_cast<PyArrayObject_fields*>(array.get())->mem_handler = Py_NewRef(Handler());
  PyArray_ENABLEFLAGS(AsArray(array.get()), NPY_ARRAY_OWNDATA);
  PyTraceMalloc_Track(kTracemallocDomain, std::bit_cast<uintptr_t>(buffer.data), buffer.capacity);
  runtime::BufferSet::Detach(&buffer);
  return array;
}

}  // namespace stillframe
