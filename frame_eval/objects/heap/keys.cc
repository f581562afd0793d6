#include "frame_eval/objects/heap/keys.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>

#include "runtime/tuning.h"

namespace stillframe::heap {
namespace {

constexpr int64_t kLargestExactInteger = int64_t{1} << 53;
constexpr int64_t kMostEntries = int64_t{1} << 29;

enum class Order : uint8_t { kLess, kEqual, kGreater, kUnequal, kUnknown };

template <typename Number>
Order OrderOf(Number left, Number right) {
  return left < right ? Order::kLess : right < left ? Order::kGreater : Order::kEqual;
}

std::optional<double> DoubleOf(TaggedValue tagged_value) {
  if (tagged_value.tag == Tag::kFloat || tagged_value.tag == TagOfNumpy(DType::kFloat64))
    return std::bit_cast<double>(int64_t{tagged_value.bits});
  const std::optional<int64_t> integer = IntegerOf(tagged_value);
  if (!integer.has_value() || *integer > kLargestExactInteger || *integer < -kLargestExactInteger)
    return std::nullopt;
  return static_cast<double>(*integer);
}

// Gives access to the fields of a tuple, unboxed or real, unless its class overrides comparison or
// hashing.
class Fields {
 public:
  Fields(const UnboxedHeap& heap, TaggedValue tagged_value)
      : unboxed_(tagged_value.unboxed()), handle_(tagged_value.handle()) {
    if (handle_ == nullptr ||
        !(unboxed_ != nullptr ? heap.IsTuple(unboxed_) : PyTuple_Check(handle_)))
      return;
    const PyTypeObject* type = Py_TYPE(handle_);
    if (type->tp_richcompare == PyTuple_Type.tp_richcompare &&
        type->tp_hash == PyTuple_Type.tp_hash)
      size_ = unboxed_ != nullptr ? unboxed_->size : Py_SIZE(handle_);
  }

  int64_t size() const { return size_; }  // It is -1 if the value is not such a tuple.
  TaggedValue operator[](int64_t index) const {
    return unboxed_ != nullptr ? FieldsOf(unboxed_)[index]
                               : TaggedValue::Of(PyTuple_GET_ITEM(handle_, index));
  }

 private:
  UnboxedObject* unboxed_;
  PyObject* handle_;
  int64_t size_ = -1;
};

bool GoesByAddress(TaggedValue tagged_value) {
  if (tagged_value.handle() == Py_None) return true;
  const PyTypeObject* type =
      tagged_value.handle() != nullptr ? Py_TYPE(tagged_value.handle()) : nullptr;
  return type != nullptr && type->tp_richcompare == PyBaseObject_Type.tp_richcompare &&
         type->tp_hash == PyBaseObject_Type.tp_hash;
}

Order OfNumbers(TaggedValue left, TaggedValue right) {
  if (left.tag == TagOfNumpy(DType::kFloat32) && right.tag == left.tag) {
    return OrderOf(std::bit_cast<float>(static_cast<int32_t>(left.bits)),
                   std::bit_cast<float>(static_cast<int32_t>(right.bits)));
  }
  const std::optional<int64_t> first = IntegerOf(left);
  const std::optional<int64_t> second = IntegerOf(right);
  if (first.has_value() && second.has_value()) return OrderOf(*first, *second);
  const std::optional<double> a = DoubleOf(left);
  const std::optional<double> b = DoubleOf(right);
  return a.has_value() && b.has_value() ? OrderOf(*a, *b) : Order::kUnknown;
}

Order OfOthers(const UnboxedHeap& heap, TaggedValue left, TaggedValue right, int depth);

Order Compare(const UnboxedHeap& heap, TaggedValue left, TaggedValue right, int depth = 0) {
  if (left.tag == right.tag && left.tag == Tag::kInt) return OrderOf(left.bits, right.bits);
  if (left.tag == right.tag && (left.tag == Tag::kFloat || left.tag == TagOfNumpy(DType::kFloat64)))
    return OrderOf(std::bit_cast<double>(int64_t{left.bits}),
                   std::bit_cast<double>(int64_t{right.bits}));
  return OfOthers(heap, left, right, depth);
}

Order OfTuples(const UnboxedHeap& heap, const Fields& first, const Fields& second, int depth) {
  if (depth == tuning::kDeepestUnboxedKey) return Order::kUnknown;
  for (int64_t i = 0; i < std::min(first.size(), second.size()); ++i) {
    const Order order = Compare(heap, first[i], second[i], depth + 1);
    if (order != Order::kEqual) return order;
  }
  return OrderOf(first.size(), second.size());
}

Order OfOthers(const UnboxedHeap& heap, TaggedValue left, TaggedValue right, int depth) {
  left = Plain(left);
  right = Plain(right);
  if (left.tag != Tag::kObject && right.tag != Tag::kObject) return OfNumbers(left, right);
  const Fields first(heap, left);
  const Fields second(heap, right);
  if (first.size() >= 0 && second.size() >= 0) return OfTuples(heap, first, second, depth);
  if (left.handle() == right.handle()) return Order::kEqual;
  if (left.IsReal(&PyUnicode_Type) && right.IsReal(&PyUnicode_Type))
    return OrderOf(PyUnicode_Compare(left.handle(), right.handle()), 0);
  // A NumPy scalar would convert the other operand to an array if it could, so it is not inert.
  const auto is_inert = [](TaggedValue tagged_value, const Fields& fields) {
    return (tagged_value.tag != Tag::kObject && tagged_value.tag < Tag::kNumpy) ||
           fields.size() >= 0 || tagged_value.IsReal(&PyUnicode_Type) ||
           GoesByAddress(tagged_value);
  };
  return is_inert(left, first) && is_inert(right, second) ? Order::kUnequal : Order::kUnknown;
}

std::optional<uint64_t> Hash(const UnboxedHeap& heap, TaggedValue key, int depth) {
  key = Plain(key);
  if (const std::optional<int64_t> integer = IntegerOf(key)) return HashOfBits(*integer);
  if (const std::optional<double> real = DoubleOf(key)) {
    const bool is_whole = std::abs(*real) < 0x1p63 && std::trunc(*real) == *real;
    if (*real == -0x1p63) return std::nullopt;
    return HashOfBits(is_whole ? static_cast<int64_t>(*real) : key.bits);
  }
  if (key.IsReal(&PyUnicode_Type)) return HashOfBits(PyObject_Hash(key.handle()));
  const Fields fields(heap, key);
  // An unboxed object cannot be hashed by its address, which changes when it escapes.
  if (fields.size() < 0)
    return key.unboxed() == nullptr && GoesByAddress(key) ? std::optional(HashOfBits(key.bits))
                                                          : std::nullopt;
  uint64_t hash = fields.size();
  for (int64_t i = 0; i < fields.size(); ++i) {
    const TaggedValue field = fields[i];
    const std::optional<uint64_t> part = field.tag == Tag::kInt ? HashOfBits(field.bits)
                                         : depth < tuning::kDeepestUnboxedKey
                                             ? Hash(heap, field, depth + 1)
                                             : std::nullopt;
    if (!part.has_value()) return std::nullopt;
    hash = HashWithField(hash, *part);
  }
  return hash;
}

bool AreSameAscii(PyObject* left, PyObject* right) {
  const auto text = [](PyObject* ascii) {
    return std::string_view(static_cast<const char*>(PyUnicode_DATA(ascii)),
                            PyUnicode_GET_LENGTH(ascii));
  };
  return PyUnicode_IS_COMPACT_ASCII(left) && PyUnicode_IS_COMPACT_ASCII(right) &&
         text(left) == text(right);
}

// Adds an entry to the index. A bucket holds the entry's number plus one, or 0 if it is empty.
void Link(const Table& table, int32_t number) {
  const uint32_t mask = (2 * static_cast<uint32_t>(table.capacity)) - 1;
  uint32_t place = table.entries[number].hash & mask;
  while (table.index()[place] != 0) place = (place + 1) & mask;
  table.index()[place] = number + 1;
}

void Rebuild(UnboxedHeap& heap, Table& table) {
  if (table.head.size >= kMostEntries) throw std::bad_alloc();
  const Table old = table;
  const auto capacity = std::bit_ceil<uint32_t>(table.head.size + (table.head.size / 2) + 4);
  heap.GiveRoom(table, static_cast<int32_t>(capacity));
  std::fill_n(table.index(), size_t{2} * capacity, 0);
  table.used = 0;
  for (const Table::Entry& entry : old.all()) {
    if (entry.key.tag == Tag::kRemoved) continue;
    table.entries[table.used] = entry;
    Link(table, table.used++);
  }
  heap.FreeRoom(old);
}

}  // namespace

std::optional<int64_t> IntegerOf(TaggedValue tagged_value) {
  const int64_t bits = tagged_value.bits;
  if (tagged_value.tag == Tag::kInt) return bits;
  if (tagged_value.tag == Tag::kObject || IsFloat(DTypeOf(tagged_value.tag))) return std::nullopt;
  const DType dtype = DTypeOf(tagged_value.tag);
  if (!IsSigned(dtype)) return bits >= 0 ? std::optional(bits) : std::nullopt;
  const int unused = 64 - (8 * SizeOf(dtype));
  return (bits << unused) >> unused;
}

std::optional<uint32_t> HashOf(const UnboxedHeap& heap, TaggedValue key) {
  if (key.IsReal(&PyUnicode_Type)) return HashOfBits(PyObject_Hash(key.handle()));
  const std::optional<uint64_t> hash =
      key.tag == Tag::kInt ? HashOfBits(key.bits) : Hash(heap, key, 0);
  return hash.has_value() ? std::optional(static_cast<uint32_t>(*hash)) : std::nullopt;
}

std::optional<bool> AreEqual(const UnboxedHeap& heap, TaggedValue left, TaggedValue right) {
  const Order order = Compare(heap, left, right);
  return order != Order::kUnknown ? std::optional(order == Order::kEqual) : std::nullopt;
}

std::optional<bool> IsBeforeInGeneral(const UnboxedHeap& heap, TaggedValue left,
                                      TaggedValue right) {
  const Order order = Compare(heap, left, right);
  if (order > Order::kGreater) return std::nullopt;
  // An arbitrary object equals itself, but `<` on it may still raise. Inside a tuple that does not
  // matter, since identical fields are skipped.
  const TaggedValue plain = order == Order::kEqual ? Plain(left) : TaggedValue::Int(0);
  if (plain.tag == Tag::kObject && !plain.IsReal(&PyUnicode_Type) && Fields(heap, plain).size() < 0)
    return std::nullopt;
  return order == Order::kLess;
}

std::optional<Table::Entry*> Find(const UnboxedHeap& heap, const Table& table, TaggedValue key,
                                  uint32_t hash) {
  if (table.capacity == 0) return nullptr;
  const uint32_t mask = (2 * static_cast<uint32_t>(table.capacity)) - 1;
  for (uint32_t place = hash & mask; table.index()[place] != 0; place = (place + 1) & mask) {
    Table::Entry* entry = table.entries + table.index()[place] - 1;
    if (entry->hash != hash || entry->key.tag == Tag::kRemoved) continue;
    if (key.IsReal(&PyUnicode_Type) && entry->key.IsReal(&PyUnicode_Type) &&
        AreSameAscii(key.handle(), entry->key.handle()))
      return entry;
    const Order order = Compare(heap, entry->key, key);
    if (order == Order::kUnknown) return std::nullopt;
    if (order == Order::kEqual) return entry;
  }
  return nullptr;
}

void CopyEntries(UnboxedHeap& heap, const Table& source, Table& table) {
  if (source.capacity == 0) return;
  heap.GiveRoom(table, source.capacity);
  std::copy_n(source.index(), size_t{2} * source.capacity, table.index());
  std::ranges::copy(source.all(), table.entries);
  table.used = source.used;
  table.head.size = source.head.size;
}

void Insert(UnboxedHeap& heap, Table& table, Table::Entry entry) {
  if (table.used == table.capacity) Rebuild(heap, table);
  table.entries[table.used] = entry;
  Link(table, table.used++);
  ++table.head.size;
}

}  // namespace stillframe::heap
