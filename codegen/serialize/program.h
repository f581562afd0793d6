// Loads a graph from a package, and builds it into IR.
//
// The same `Program` can be inlined into a caller's graph or compiled as a region of its own. The
// file is not trusted: each node is built together with the checks that keep it within its arrays.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "codegen/ir/builder.h"
#include "runtime/package/json.h"

namespace stillframe::serialize {

using runtime::Json;

inline constexpr size_t kLargestGraph = 16 << 20;  // In bytes of JSON.

// The context that a program is built into, which supplies its exits and its access to NumPy. Every
// exit goes back to before the program, which therefore works on copies of the arguments that it
// writes. This base class serves a region with no host, where any node that needs NumPy fails.
class Surroundings {
 public:
  explicit Surroundings(ir::Builder& builder) : builder(builder) {}
  virtual ~Surroundings() = default;

  virtual ir::Snapshot* NewSnapshot() { return builder.graph().NewSnapshot({}); }
  virtual ir::Exit* NewExit(const Cause& cause, ir::Snapshot* snapshot) {
    return builder.graph().NewExit(cause, snapshot, builder.location());
  }
  // Returns the address of the `runtime::InnerLoop` of a ufunc with that many inputs, or null.
  virtual ir::Value* Loop(const std::string& /*function*/, const std::vector<DType>& /*dtypes*/,
                          size_t /*inputs*/, bool /*is_generalized*/) {
    return nullptr;
  }
  // Has the host run a "library" or an "item" node. Returns the result, or null if the host cannot.
  // A null `type` means that the result is a tuple. Any size in `type` but 1 is only a placeholder.
  virtual ir::Value* Ask(const Json& /*node*/, const ir::Values& /*operands*/,
                         const ir::Type* /*type*/, ir::Exit* /*exit*/) {
    return nullptr;
  }

  ir::Builder& builder;
  // A wrong guess is a failed speculation and not an error, since a general graph can take over.
  bool speculates = false;
  // We have just written the graph ourselves, so the reader need add no checks of its own.
  bool is_trusted = false;
};

class Program {
 public:
  // Parses the text, and validates it by building and verifying the graph once.
  static absl::StatusOr<std::shared_ptr<const Program>> Parse(std::string_view text);

  const Json& document() const { return document_; }

  // `inputs` have the declared dtypes and ranks, and any layout. Returns the outputs, or throws
  // `runtime::Malformed` if the host lacks a function.
  ir::Values Build(Surroundings& surroundings, const ir::Values& inputs) const;

  // Builds the program as a whole region. For each input, the parameters are its variable sizes and
  // then the input itself, which must be contiguous.
  std::unique_ptr<ir::Graph> AsRegion(bool speculates, bool is_trusted) const;

 private:
  explicit Program(Json document) : document_(std::move(document)) {}

  Json document_;
};

}  // namespace stillframe::serialize
