#include "codegen/ir/text/printer.h"

#include <array>
#include <bit>
#include <charconv>
#include <map>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "codegen/ir/text/syntax.h"

namespace stillframe::ir {
namespace {

template <typename Struct>
std::string PrintFields(Struct fields);

template <typename Field>
std::string PrintField(const Field& field) {
  if constexpr (std::is_enum_v<Field>) {
    return std::string(syntax::Spelling(field));
  } else if constexpr (std::is_integral_v<Field>) {
    return std::to_string(field);
  } else if constexpr (std::is_same_v<Field, std::string>) {
    return absl::StrCat("\"", absl::Utf8SafeCEscape(field), "\"");
  } else if constexpr (syntax::Optional<Field>) {
    return field.has_value() ? PrintField(*field) : "";
  } else if constexpr (syntax::Pair<Field>) {
    return absl::StrCat("[", PrintField(field.first), ", ", PrintField(field.second), "]");
  } else if constexpr (syntax::List<Field>) {
    std::vector<std::string> items;
    for (const auto& item : field) items.push_back(PrintField(item));
    return absl::StrCat("[", absl::StrJoin(items, ", "), "]");
  } else {
    return absl::StrCat("{", PrintFields(field), "}");
  }
}

struct FieldPrinter {
  struct Item {
    std::string text;
    bool is_always = false;
  };

  void operator()(const char* name, bool flag) { items.push_back({flag ? name : ""}); }
  void operator()(const char* name, const auto& field) {
    items.push_back({absl::StrCat(name, "=", PrintField(field))});
  }
  void Always(const char* name, const auto& field) {
    (*this)(name, field);
    items.back().is_always = true;
  }

  std::vector<Item> items;
};

template <typename Struct>
std::string PrintFields(Struct fields) {
  Struct defaults;
  FieldPrinter own;
  FieldPrinter usual;
  syntax::Fields(fields, own);
  syntax::Fields(defaults, usual);
  std::vector<std::string> shown;
  for (size_t i = 0; i < own.items.size(); ++i) {
    if (own.items[i].is_always || own.items[i].text != usual.items[i].text)
      shown.push_back(own.items[i].text);
  }
  return absl::StrJoin(shown, ", ");
}

std::string InAngles(const std::string& fields) {
  return fields.empty() ? "" : absl::StrCat("<", fields, ">");
}

std::string PrintNumber(DType dtype, int64_t bits) {
  if (dtype == DType::kBool) return bits != 0 ? "true" : "false";
  if (IsUnsigned(dtype)) return absl::StrCat(static_cast<uint64_t>(bits));
  if (IsSigned(dtype)) return absl::StrCat(bits);
  std::array<char, 32> digits;
  const std::string text(
      digits.data(), std::to_chars(digits.begin(), digits.end(), std::bit_cast<double>(bits)).ptr);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

// The bounds of every dtype fit in 64 bits, with a sign or without one.
std::string PrintBound(Int128 bound) {
  return bound < 0 ? absl::StrCat(static_cast<int64_t>(bound))
                   : absl::StrCat(static_cast<uint64_t>(bound));
}

std::string PrintRange(const Value& value) {
  if (value.range == Interval::Of(value.dtype()) || IsInexact(value.dtype())) return "";
  if (value.range == kExtentRange) return " in extent";
  return absl::StrCat(" in ", PrintBound(value.range.low), "..", PrintBound(value.range.high));
}

std::string PrintStep(const Kernel::Step& step) {
  switch (step.kind) {
    case Kernel::Step::Kind::kConstant:
      return PrintNumber(step.dtype, step.immediate);
    case Kernel::Step::Kind::kScalar:
      return absl::StrCat("scalar", step.immediate);
    case Kernel::Step::Kind::kElement:
      return absl::StrCat(
          step.op == Op::kGather ? "gathered " : "", "array", step.immediate,
          step.operands.empty() ? "[...]" : absl::StrCat("[... + $", step.operands[0], "]"));
    case Kernel::Step::Kind::kApply:
    case Kernel::Step::Kind::kReduced:
      break;
  }
  return absl::StrCat(step.kind == Kernel::Step::Kind::kReduced ? "reduced " : "",
                      PrintField(step.op), InAngles(PrintFields(step)), " $",
                      absl::StrJoin(step.operands, ", $"));
}

std::string PrintKernel(const Kernel& kernel) {
  std::vector<std::string> arrays;
  for (const Kernel::Array& array : kernel.arrays)
    arrays.push_back(PrintField(array.dtype) + InAngles(PrintFields(array)));
  std::string text =
      absl::StrCat(InAngles(PrintFields(kernel)), "(", absl::StrJoin(arrays, ", "), ") {\n");
  for (size_t number = 0; number < kernel.steps.size(); ++number) {
    const Kernel::Step& step = kernel.steps[number];
    absl::StrAppend(&text, "  $", number, ": ", PrintField(step.dtype), " = ", PrintStep(step),
                    "\n");
  }
  absl::StrAppend(&text, "  array0[...] = $", kernel.result);
  if (kernel.mask >= 0) absl::StrAppend(&text, " where $", kernel.mask);
  return text + "\n}\n";
}

class GraphPrinter {
 public:
  explicit GraphPrinter(const Graph& graph) : graph_(graph) {}

  std::string Print() {
    text_ = "graph";
    for (const auto& [word, flag] : syntax::kGraphFlags) {
      if (graph_.*flag) text_ += " " + std::string(word);
    }
    text_ += " (" + Declare(graph_.body()->parameters) + ") {\n";
    PrintNodes(*graph_.body(), "  ");
    text_ += "}\n";
    for (size_t number = 0; number < kernels_.size(); ++number)
      absl::StrAppend(&text_, "kernel", number, PrintKernel(*kernels_[number]));
    for (const int site : sites_)
      absl::StrAppend(&text_, "site", site, InAngles(PrintFields(graph_.error_sites[site])), "\n");
    for (size_t number = 0; number < graph_.locations.size(); ++number) {
      if (graph_.locations[number] != SourceLocation())
        absl::StrAppend(&text_, "@", number, InAngles(PrintFields(graph_.locations[number])), "\n");
    }
    return text_;
  }

 private:
  std::string Name(const Value* value) {
    if (!value->is_constant())
      return absl::StrCat("%", values_.try_emplace(value, values_.size()).first->second);
    const DType dtype = value->dtype();
    const bool is_usual =
        dtype == DType::kBool || dtype == DType::kInt64 || dtype == DType::kFloat64;
    return PrintNumber(dtype, value->bits) + (is_usual ? "" : ":" + PrintField(dtype));
  }

  std::string Names(absl::Span<Value* const> values) {
    return absl::StrJoin(values, ", ", [this](std::string* out, Value* v) { *out += Name(v); });
  }

  std::string Label(const Node* node) {
    return absl::StrCat("^", labels_.try_emplace(node, labels_.size()).first->second);
  }

  std::string TypeOf(const Value& value) {
    const Type& type = value.type;
    if (type.kind == TypeKind::kBuffer) return "buffer";
    if (type.kind == TypeKind::kPointer)
      return value.buffer != nullptr ? "pointer(" + Name(value.buffer) + ")" : "pointer";
    std::string text = PrintField(type.dtype);
    if (type.kind == TypeKind::kArray) text += "[" + Names(type.shape) + "]";
    if (type.kind == TypeKind::kArray && !type.IsCContiguous())
      text += InAngles(PrintFields(type.layout));
    return text + PrintRange(value);
  }

  std::string Declare(const Values& values) {
    return absl::StrJoin(values, ", ", [this](std::string* out, const Value* value) {
      *out += Name(value);
      *out += ": " + TypeOf(*value);
    });
  }

  // An exit and a snapshot are spelt out where they first appear, and only named afterwards.
  void PrintExit(const Exit& exit) {
    const auto [entry, is_new] = exits_.try_emplace(&exit, exits_.size());
    absl::StrAppend(&text_, " -> e", entry->second);
    if (!is_new) return;
    text_ += " = " + std::string(NameOf(exit.cause.reason));
    if (!exit.cause.arguments.empty()) text_ += PrintField(exit.cause.arguments);
    if (exit.kind != exit.cause.Kind()) text_ += " as " + PrintField(exit.kind);
    absl::StrAppend(&text_, " s", exit.snapshot->id);
    if (snapshots_.insert(exit.snapshot).second) text_ += "(" + Names(exit.snapshot->values) + ")";
  }

  void PrintNode(const Node& node, const std::string& indent) {
    text_ += indent;
    if (!node.results.empty()) text_ += Declare(node.results) + " = ";
    for (const auto& [word, flag] : syntax::kNodeFlags) {
      if (node.*flag) text_ += std::string(word) + " ";
    }
    text_ += PrintField(node.op);
    text_ +=
        InAngles(std::visit([](const auto& own) { return PrintFields(own); }, node.attributes));
    if (!node.label.empty()) text_ += " " + PrintField(node.label);
    if (node.kernel != nullptr) {
      absl::StrAppend(&text_, " kernel", kernels_.size());
      kernels_.push_back(node.kernel.get());
    }
    if (node.op == Op::kBlock || node.op == Op::kLoop) text_ += " " + Label(&node);
    if (node.target != nullptr) text_ += " " + Label(node.target);
    if (!node.operands.empty()) text_ += " " + Names(node.operands);
    if (node.site >= 0) absl::StrAppend(&text_, " site", *sites_.insert(node.site).first);
    if (node.location != location_) absl::StrAppend(&text_, " @", location_ = node.location);
    if (node.exit != nullptr) PrintExit(*node.exit);
    for (const Region* region : node.regions) {
      if (!region->parameters.empty()) text_ += " as " + Declare(region->parameters);
      text_ += region == node.regions.front() ? " {\n" : " else {\n";
      PrintNodes(*region, indent + "  ");
      text_ += indent + "}";
    }
    text_ += "\n";
  }

  void PrintNodes(const Region& region, const std::string& indent) {
    for (const Node* node : region.nodes) PrintNode(*node, indent);
  }

  const Graph& graph_;
  std::string text_;
  int location_ = 0;
  absl::flat_hash_map<const Value*, size_t> values_;
  absl::flat_hash_map<const Node*, size_t> labels_;
  absl::flat_hash_map<const Exit*, size_t> exits_;
  std::set<const Snapshot*> snapshots_;
  std::set<int> sites_;
  std::vector<const Kernel*> kernels_;
};

}  // namespace

std::string Print(const Graph& graph) { return GraphPrinter(graph).Print(); }

}  // namespace stillframe::ir
