// A graph from a package. Nothing that it says is taken on trust: as its nodes are built, so are
// the checks that keep them within their arrays.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "codegen/ir/builder.h"
#include "runtime/package/json.h"

namespace stillframe::serialize {

using runtime::Json;

inline constexpr size_t kLargestGraph = 16 << 20;

// What a graph is built into. Every exit goes back to before the graph, which works on copies of
// the arguments that it writes. By itself this is a region with no host, where NumPy's part fails.
class Surroundings {
 public:
  explicit Surroundings(ir::Builder& builder) : builder(builder) {}
  virtual ~Surroundings() = default;

  virtual ir::Snapshot* NewSnapshot() { return builder.graph().NewSnapshot({}); }
  virtual ir::Exit* NewExit(const Cause& cause, ir::Snapshot* snapshot) {
    return builder.graph().NewExit(cause, snapshot, builder.location());
  }
  // The `runtime::InnerLoop` of a ufunc with so many inputs, or null.
  virtual ir::Value* Loop(const std::string& /*function*/, const std::vector<DType>& /*dtypes*/,
                          size_t /*inputs*/, bool /*is_generalized*/) {
    return nullptr;
  }
  // The result of a "library" or an "item" node, or null. With no `type` it is a tuple. A shape
  // that is not 1 is open.
  virtual ir::Value* Ask(const Json& /*node*/, const ir::Values& /*operands*/,
                         const ir::Type* /*type*/, ir::Exit* /*exit*/) {
    return nullptr;
  }

  ir::Builder& builder;
  bool speculates = false;  // A wrong guess is no error, since there is a more general way.
  bool is_trusted = false;  // It has just been written, so it needs no checks but its own.
};

class Program {
 public:
  // It is verified.
  static absl::StatusOr<std::shared_ptr<const Program>> Parse(std::string_view text);

  const Json& document() const { return document_; }

  // `inputs` have the declared dtypes and ranks, and any layout. Returns the outputs, or throws
  // `runtime::Malformed` if the host lacks a function.
  ir::Values Build(Surroundings& surroundings, const ir::Values& inputs) const;

  // As a whole region. Its parameters are each input's open sizes and then the input, which is
  // packed.
  std::unique_ptr<ir::Graph> AsRegion(bool speculates, bool is_trusted) const;

 private:
  explicit Program(Json document) : document_(std::move(document)) {}

  Json document_;
};

}  // namespace stillframe::serialize
