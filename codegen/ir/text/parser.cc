#include "codegen/ir/text/parser.h"

#include <bit>
#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "codegen/ir/text/printer.h"
#include "codegen/ir/text/scanner.h"
#include "codegen/ir/verifier.h"
#include "runtime/status.h"

namespace stillframe::ir {
namespace {

// Snapshots, sites and locations are stored by their numbers, so those cannot be arbitrarily large.
constexpr int kLargestNumber = 1 << 20;

int ReadIndex(Scanner& in) {
  const int number = in.Read<int>();
  if (number < 0 || number > kLargestNumber) in.Fail("a number is out of range");
  return number;
}

int64_t BitsOfLiteral(const Scanner& in, std::string_view literal, DType dtype) {
  if (dtype == DType::kBool) return literal == "true" ? 1 : 0;
  if (IsUnsigned(dtype)) return static_cast<int64_t>(in.Convert<uint64_t>(literal));
  if (IsSigned(dtype)) return in.Convert<int64_t>(literal);
  return std::bit_cast<int64_t>(in.Convert<double>(literal));
}

// An operand is an earlier step.
int ReadStepNumber(Scanner& in, const Kernel& kernel) {
  in.Expect("$");
  const int number = ReadIndex(in);
  if (number >= std::ssize(kernel.steps)) in.Fail("there is no such step yet");
  return number;
}

Kernel::Step ReadStep(Scanner& in, const Kernel& kernel) {
  using Kind = Kernel::Step::Kind;
  Kernel::Step step = {.dtype = in.Read<DType>()};
  in.Expect("=");
  if (in.AcceptWord("gathered")) step.op = Op::kGather;
  if (in.AcceptWord("scalar")) {
    step.kind = Kind::kScalar;
    step.immediate = ReadIndex(in);
    if (step.immediate >= std::ssize(kernel.scalars)) in.Fail("there is no such scalar");
  } else if (in.AcceptWord("array")) {
    step.kind = Kind::kElement;
    step.immediate = ReadIndex(in);
    if (step.immediate >= std::ssize(kernel.arrays)) in.Fail("there is no such array");
    in.Expect("[...");
    if (in.Accept("+")) step.operands = {ReadStepNumber(in, kernel)};
    in.Expect("]");
  } else if (Scanner ahead = in; ahead.Literal(), ahead.Peek() == '\n') {
    step.immediate = BitsOfLiteral(in, in.Literal(), step.dtype);
  } else {
    step.kind = in.AcceptWord("reduced") ? Kind::kReduced : Kind::kApply;
    step.op = in.Read<Op>();
    in.ReadAngles(step);
    do {
      step.operands.push_back(ReadStepNumber(in, kernel));
    } while (in.Accept(","));
  }
  return step;
}

Kernel ReadKernel(Scanner& in) {
  Kernel kernel;
  in.ReadAngles(kernel);
  in.Expect("(");
  in.Items(")",
           [&] { in.ReadAngles(kernel.arrays.emplace_back(Kernel::Array{in.Read<DType>()})); });
  in.Expect("{");
  for (in.EndLine(); in.Accept("$"); in.EndLine()) {
    if (ReadIndex(in) != std::ssize(kernel.steps)) in.Fail("the steps must be numbered in order");
    in.Expect(":");
    kernel.steps.push_back(ReadStep(in, kernel));
  }
  in.Expect("array0[...]");
  in.Expect("=");
  kernel.result = ReadStepNumber(in, kernel);
  if (in.AcceptWord("where")) kernel.mask = ReadStepNumber(in, kernel);
  in.EndLine();
  in.Expect("}");
  return kernel;
}

class GraphParser {
 public:
  GraphParser(std::string_view text, Graph& graph) : in_(text), graph_(graph) {}

  void Run() {
    while (in_.Accept("\n")) {
    }
    in_.Expect("graph");
    for (const auto& [word, flag] : syntax::kGraphFlags) graph_.*flag = in_.AcceptWord(word);
    in_.Expect("(");
    if (in_.Peek() != ')') ReadParameters(graph_.body());
    in_.Expect(")");
    graph_.locations.resize(1);
    ReadNodes(graph_.body());
    for (in_.EndLine(); in_.Peek() != '\0'; in_.EndLine()) ReadTableEntry();
    if (!launches_.empty())
      in_.Fail(absl::StrCat("kernel", launches_.begin()->first, " is missing"));
  }

 private:
  template <typename Item>
  static Item& EntryAt(std::vector<Item>& table, int number) {
    if (std::ssize(table) <= number) table.resize(number + 1);
    return table[number];
  }

  template <typename Item>
  Item* Lookup(const std::map<int, Item*>& known, int number, const char* prefix) const {
    const auto found = known.find(number);
    if (found == known.end()) in_.Fail(absl::StrCat(prefix, number, " is not defined"));
    return found->second;
  }

  void ReadTableEntry() {
    if (in_.Accept("@")) return in_.ReadAngles(EntryAt(graph_.locations, ReadIndex(in_)));
    if (in_.AcceptWord("site")) return in_.ReadAngles(EntryAt(graph_.error_sites, ReadIndex(in_)));
    in_.Expect("kernel");
    const int number = ReadIndex(in_);
    Node* launch = Lookup(launches_, number, "the launch of kernel");
    launch->kernel = std::make_shared<Kernel>(ReadKernel(in_));
    launches_.erase(number);
  }

  Value* ReadValue() {
    if (in_.Accept("%")) return Lookup(values_, ReadIndex(in_), "%");
    const std::string_view literal = in_.Literal();
    DType dtype =
        literal.find_first_of(".en") != std::string_view::npos ? DType::kFloat64 : DType::kInt64;
    if (literal == "true" || literal == "false") dtype = DType::kBool;
    if (in_.Accept(":")) dtype = in_.Read<DType>();
    return graph_.Constant(dtype, BitsOfLiteral(in_, literal, dtype));
  }

  bool IsAtValue() {
    const char next = in_.Peek();
    Scanner ahead = in_;
    return next == '%' || absl::ascii_isdigit(next) || (next == '-' && !ahead.Accept("->")) ||
           std::ranges::any_of(std::array{"true", "false", "inf", "nan"},
                               [&](const char* word) { return Scanner(in_).AcceptWord(word); });
  }

  Int128 ReadBound() {
    return in_.Peek() == '-' ? Int128{in_.Read<int64_t>()} : Int128{in_.Read<uint64_t>()};
  }

  void ReadType(Value& value) {
    if (in_.AcceptWord("buffer")) {
      value.type = Type::Buffer();
      return;
    }
    if (in_.AcceptWord("pointer")) {
      value.type = Type::Pointer();
      if (in_.Accept("(")) in_.Items(")", [&] { value.buffer = ReadValue(); });
      return;
    }
    const auto dtype = in_.Read<DType>();
    value.type = in_.Accept("[") ? ReadArrayType(dtype) : Type::Scalar(dtype);
    value.range = Interval::Of(dtype);
    if (!in_.AcceptWord("in")) return;
    value.range = kExtentRange;
    if (in_.AcceptWord("extent")) return;
    value.range.low = ReadBound();
    in_.Expect("..");
    value.range.high = ReadBound();
  }

  Type ReadArrayType(DType dtype) {
    Values shape;
    in_.Items("]", [&] { shape.push_back(ReadValue()); });
    if (shape.size() > kMaxRank) in_.Fail("an array has too many axes");
    const int rank = static_cast<int>(shape.size());
    if (in_.Peek() != '<') return Type::Array(dtype, shape, {COrder(rank)});
    Layout layout;
    in_.ReadAngles(layout);
    if (std::ranges::any_of(layout.order, [rank](int axis) { return axis < 0 || axis >= rank; }))
      in_.Fail("a layout names an axis that the array lacks");
    return {TypeKind::kArray, dtype, shape, layout};
  }

  // A type may mention a value that is declared later in the same list, so all the values are made
  // before any type is read. Only a declaration has a colon after a value's number.
  void ReadDeclarations(absl::FunctionRef<Value*()> new_value) {
    Values declared;
    for (Scanner ahead = in_;
         ahead.Peek() != '\n' && ahead.Peek() != '"' && ahead.Peek() != '\0';) {
      if (!ahead.Accept("%")) {
        ahead.Accept(std::string(1, ahead.Peek()));
      } else if (const int number = ReadIndex(ahead); ahead.Accept(":")) {
        if (!values_.emplace(number, declared.emplace_back(new_value())).second)
          in_.Fail(absl::StrCat("%", number, " is defined twice"));
      }
    }
    if (declared.empty()) in_.Fail("a declaration is expected");
    for (Value* value : declared) {
      if (value != declared.front()) in_.Expect(",");
      in_.Expect("%");
      ReadIndex(in_);
      in_.Expect(":");
      ReadType(*value);
    }
  }

  void ReadParameters(Region* region) {
    ReadDeclarations([&] { return graph_.AddParameter(region, {}); });
  }

  Exit* ReadExit() {
    in_.Expect("e");
    const int number = ReadIndex(in_);
    if (!in_.Accept("=")) return Lookup(exits_, number, "e");
    const std::string_view name = in_.Word();
    const std::optional<Reason> reason = ReasonNamed(name);
    if (!reason.has_value()) in_.Fail("`" + std::string(name) + "` is not in reasons.def");
    Exit* exit = exits_[number] = graph_.NewExit(*reason, nullptr, location_);
    if (in_.Peek() == '[') exit->cause.arguments = in_.Read<std::vector<std::string>>();
    if (in_.AcceptWord("as")) exit->kind = in_.Read<ExitKind>();
    in_.Expect("s");
    const int id = ReadIndex(in_);
    while (std::ssize(graph_.snapshots) <= id) graph_.NewSnapshot({});
    exit->snapshot = &graph_.snapshots[id];
    if (in_.Accept("(")) in_.Items(")", [&] { exit->snapshot->values.push_back(ReadValue()); });
    return exit;
  }

  void ReadNode(Region* region) {
    Node* node = graph_.NewNode(Op::kExit);
    region->Append(node);
    if (in_.Peek() == '%') {
      ReadDeclarations([&] { return graph_.AddResult(node, {}); });
      in_.Expect("=");
    }
    for (const auto& [word, flag] : syntax::kNodeFlags) node->*flag = in_.AcceptWord(word);
    node->Become(in_.Read<Op>(), {});
    std::visit([this](auto& attributes) { in_.ReadAngles(attributes); }, node->attributes);
    if (in_.Peek() == '"') node->label = in_.Quoted();
    if (in_.AcceptWord("kernel")) launches_[ReadIndex(in_)] = node;
    if (node->op == Op::kBlock || node->op == Op::kLoop) {
      in_.Expect("^");
      labels_[ReadIndex(in_)] = node;
    } else if (in_.Accept("^")) {
      node->target = Lookup(labels_, ReadIndex(in_), "^");
    }
    for (bool goes_on = IsAtValue(); goes_on; goes_on = in_.Accept(","))
      node->operands.push_back(ReadValue());
    if (in_.AcceptWord("site")) EntryAt(graph_.error_sites, node->site = ReadIndex(in_));
    if (in_.Accept("@")) EntryAt(graph_.locations, location_ = ReadIndex(in_));
    node->location = location_;
    if (in_.Accept("->")) node->exit = ReadExit();
    if (node->op != Op::kBlock && node->op != Op::kLoop && node->op != Op::kIf) return;
    Region* first = graph_.NewRegion(node);
    if (in_.AcceptWord("as")) ReadParameters(first);
    ReadNodes(first);
    if (node->op != Op::kIf) return;
    in_.Expect("else");
    ReadNodes(graph_.NewRegion(node));
  }

  void ReadNodes(Region* region) {
    in_.Expect("{");
    for (in_.EndLine(); !in_.Accept("}"); in_.EndLine()) ReadNode(region);
  }

  Scanner in_;
  Graph& graph_;
  int location_ = 0;  // A node has the location of the one before, unless it names another.
  std::map<int, Value*> values_;
  std::map<int, Node*> labels_;
  std::map<int, Exit*> exits_;
  std::map<int, Node*> launches_;  // Those whose kernels are still to come.
};

}  // namespace

absl::StatusOr<std::unique_ptr<Graph>> Parse(std::string_view text) {
  auto graph = std::make_unique<Graph>();
  try {
    GraphParser(text, *graph).Run();
  } catch (const SyntaxError& error) {
    return absl::InvalidArgumentError(absl::StrCat("line ", error.line, ": ", error.message));
  }
  SF_TRY(Verify(*graph));
  return graph;
}

absl::Status CheckRoundTrip(const Graph& graph) {
  const std::string text = Print(graph);
  const absl::StatusOr<std::unique_ptr<Graph>> parsed = Parse(text);
  if (!parsed.ok())
    return absl::InternalError(
        absl::StrCat("its text does not parse: ", parsed.status().message(), "\n", text));
  const std::string again = Print(**parsed);
  if (again == text) return absl::OkStatus();
  return absl::InternalError(absl::StrCat("its text changes when it is parsed:\n", text, again));
}

}  // namespace stillframe::ir
