#include "frame_eval/tiering/profile_store.h"

#include <map>
#include <mutex>
#include <utility>

#include "absl/strings/str_cat.h"

namespace stillframe {
namespace {

// Changing it takes both the GIL and the mutex.
struct Store {
  std::mutex mutex;
  codegen::DiskCache cache;
  std::map<std::string, std::string> unwritten;
};

Store& TheStore() {
  static auto* const store = new Store;
  return *store;
}

}  // namespace

void SetProfileCache(codegen::DiskCache cache) {
  const std::scoped_lock lock(TheStore().mutex);
  TheStore().cache = std::move(cache);
}

StoredProfile::StoredProfile(const char* kind, PyCodeObject* code) {
  const codegen::DiskCache& cache = TheStore().cache;
  if (!cache.is_on()) return;
  const PyRef bytes = PyRef::Steal(PyCode_GetCode(code));
  if (!bytes) {
    DropError();
    return;
  }
  const std::string file = ToString(code->co_filename);
  std::string name =
      absl::StrCat(kind, " ", file.substr(file.rfind('/') + 1), " ", ToString(code->co_qualname));
  for (PyObject* used : ItemsOfSequence(code->co_names))
    absl::StrAppend(&name, " ", ToString(used));
  name.append(PyBytes_AS_STRING(bytes.get()), PyBytes_GET_SIZE(bytes.get()));
  key_ = codegen::DiskCache::KeyOf(name);
  text_ = cache.Find(key_).value_or("");
}

void StoredProfile::Replace(std::string text) {
  if (key_.empty() || text == text_) return;
  text_ = std::move(text);
  const std::scoped_lock lock(TheStore().mutex);
  TheStore().unwritten[key_] = text_;
}

void WriteProfiles() try {
  Store& store = TheStore();
  std::unique_lock lock(store.mutex);
  if (store.unwritten.empty()) return;
  const std::map<std::string, std::string> profiles = std::exchange(store.unwritten, {});
  const codegen::DiskCache cache = store.cache;
  lock.unlock();
  for (const auto& [key, text] : profiles) cache.Store(key, text);
} catch (const std::bad_alloc&) {
  return;  // A later run only has less to go by.
}

}  // namespace stillframe
