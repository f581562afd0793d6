// Writes the fast paths that find an int or a string in a real dict or set.
#include <algorithm>

#include "frame_eval/cpython/hash_tables.h"
#include "frame_eval/cpython/layouts.h"
#include "frame_eval/objects/operations/fast_paths/writer.h"
#include "runtime/tuning.h"

namespace stillframe::objects {

using ir::Word;

// See `ObjectRuntime::Permits`. An int can be a key only of a dict whose entries are all hoisted.
void FastPathWriter::RequirePermission(Word dict, bool has_string_key, bool changes) {
  if (has_string_key && changes) return dict.Is(CacheWordAt(kPermittedDict)).Require();
  size_t hoisted = 0;
  for (const HeapAccess& access : inputs_.accesses) {
    if (has_string_key && access.assigns) throw NoFastPath{};
    if (!changes || access.holder.kind != Holder::Kind::kEntries) continue;
    if (++hoisted > tuning::kMostHoistedLists) throw NoFastPath{};
    dict.IsNot(Input(access.holder.input)).Require();
  }
}

void FastPathWriter::OnRealTable() {
  const std::string_view name = NameOfCall();
  const bool is_set = operation_.subject.type == &PySet_Type;
  const bool sets = operation_.kind == Operation::Kind::kSetEntry;
  const bool must_find = sets || operation_.kind == Operation::Kind::kGetEntry;
  if (!must_find && name != "contains" && name != "dict.get") throw NoFastPath{};
  const DeoptValue& given = Operand(1);
  const bool is_int = given.form == Form::kPythonScalar && given.dtype == DType::kInt64;
  if (!is_int && !operation_.has_string_key) throw NoFastPath{};
  const Word self = Real(Operand(0));
  RequireGil();
  const Word key = is_int ? Slot(given) : Handle(given);
  const Word hash = is_int ? key : key.Load(offsetof(PyASCIIObject, hash));
  (is_int ? key.IsBelow(cpython::kIntOfTwoDigits * cpython::kIntOfTwoDigits) : hash.IsNot(-1))
      .Require();
  const auto matches = [&](Word stored) {
    if (!is_int) return stored.Is(key);
    const Word is_exact = ClassOf(stored).Is(Address(&PyLong_Type));
    const auto [is_short, value] =
        cpython::ValueOfShortInt(is_exact.Choose(stored, Address(Py_True)));
    return is_exact & is_short & value.Is(key);
  };
  const cpython::HashedKey hashed = {!is_int, hash, matches};
  if (is_set) return cpython::ProbeSet(self, hashed, self).Give();

  RequirePermission(self, !is_int, sets);
  const auto [is_found, place] = cpython::ProbeDict(self, hashed);
  if (name == "contains") return is_found.Give();
  if (!must_find) return GiveReal(is_found.Choose(place.Load(0), DefaultOfLookUp()));
  is_found.Require();
  if (!sets) return GiveReal(place.Load(0));
  cpython::RequireNoWatcher(self);
  if (IsRealObject(Operand(2).form)) cpython::RequireTracked(self);
  Overwrite(place, place.Load(0), Operand(2));
}

Word FastPathWriter::DefaultOfLookUp() {
  if (operand_count() < 3) return Address(Py_None);
  const DeoptValue& given = Operand(2);
  if (given.form != Form::kPythonScalar || given.dtype != DType::kInt64) return Real(given);
  const Word index = Slot(given) + -cpython::kLeastSmallInt;
  index.IsBelow(cpython::kSmallIntCount).Require();
  return (Address(static_cast<const void*>(SmallInts())) + (index * sizeof(PyObject*))).Load(0);
}

}  // namespace stillframe::objects
