#include "frame_eval/cpython/hash_tables.h"

#include "frame_eval/cpython/dict_keys.h"

namespace stillframe::cpython {
namespace {

using ir::Word;

constexpr int kProbesInLine = 3;

Word MaskOfBits(Word bits) { return bits.Beside(INT64_MAX) >> (bits ^ 63); }

}  // namespace

std::pair<Word, Word> ProbeDict(Word dict, const HashedKey& key) {
  constexpr int kBitsPerProbe = 5;
  const int64_t size_of_hash = key.is_string ? 0 : sizeof(Py_hash_t);
  const Word keys = dict.Load(offsetof(PyDictObject, ma_keys));
  const Word bits = keys.Load(offsetof(DictKeys, log2_size), 1);
  const Word count = keys.Load(offsetof(DictKeys, entry_count));
  (keys.Load(offsetof(DictKeys, kind), 1).Is(key.is_string ? kCombinedStrings : 0) &
   count.IsNot(0) & bits.IsLess(32))
      .Require();
  const Word mask = MaskOfBits(bits);
  const Word width = bits.IsLess(8).Choose(1, bits.IsLess(16).Choose(2, 4));
  const Word empty = MaskOfBits(width * 8);
  const Word entries = keys + sizeof(DictKeys) + ((mask + 1) * width) + size_of_hash;
  Word probe = key.hash;
  Word is_found = count.Beside(0);
  Word is_over = is_found;
  Word goes_on = count.Beside(1);
  Word found = entries;
  for (int number = 1; number <= kProbesInLine; ++number) {
    const Word index = (keys + ((probe & mask) * width)).Load(sizeof(DictKeys), 4) & empty;
    const Word is_used = index.IsBelow(count);
    const Word entry =
        entries + (is_used.Choose(index, 0) * (size_of_hash + sizeof(DictKeys::Entry)));
    // The first entry may have been removed, so the dict itself stands in for a missing key.
    const Word stored = is_used.Choose(entry.Load(offsetof(DictKeys::Entry, key)), dict);
    const Word hash =
        key.is_string ? stored.Load(offsetof(PyASCIIObject, hash)) : entry.Load(-size_of_hash);
    const Word has_hash = is_used & hash.Is(key.hash);
    const Word is_it = goes_on & has_hash & key.matches(stored);
    found = is_it.Choose(entry, found);
    is_found = is_found | is_it;
    is_over = is_over | is_it | (goes_on & index.Is(empty));
    goes_on = goes_on & has_hash.Is(0) & index.IsNot(empty);
    probe = (probe * 5) + (key.hash >> (number * kBitsPerProbe)) + 1;
  }
  is_over.Require();
  return {is_found, found + offsetof(DictKeys::Entry, value)};
}

Word ProbeSet(Word set, const HashedKey& key, Word any_object) {
  constexpr int64_t kLinearProbes = 9;
  const Word mask = set.Load(offsetof(PySetObject, mask));
  const Word first = key.hash & mask;
  const Word table = set.Load(offsetof(PySetObject, table));
  // Near the end of the table, CPython's second probe is not at the next bucket.
  const Word is_linear = mask.IsAtLeast(first + kLinearProbes);
  Word is_found = mask.Beside(0);
  Word is_over = is_found;
  Word goes_on = mask.Beside(1);
  for (int number = 0; number < kProbesInLine; ++number) {
    const Word entry = table + ((first + (is_linear * number)) * sizeof(setentry));
    const Word stored = entry.Load(offsetof(setentry, key));
    const Word has_hash = stored.IsNot(0) & entry.Load(offsetof(setentry, hash)).Is(key.hash);
    const Word is_it = goes_on & has_hash & key.matches(has_hash.Choose(stored, any_object));
    is_found = is_found | is_it;
    is_over = is_over | is_it | (goes_on & stored.Is(0));
    goes_on = goes_on & has_hash.Is(0) & stored.IsNot(0);
  }
  is_over.Require();
  return is_found;
}

}  // namespace stillframe::cpython
