#include "targets/print/KernelComments.h"

#include "targets/bundle/SourceText.h"

using namespace mlir;

namespace castnn {

KernelComments::KernelComments(ModuleOp module) {
  module.walk([&](kernel::LaunchOp launch) {
    auto operation = launch->getParentOfType<kernel::OperationOp>();
    if (!operation)
      return;
    std::string nodes = llvm::join(operation.getNodes().getAsValueRange<StringAttr>(), ", ");
    std::string &comment = comments[launch.getCallee()];
    // Operations share a kernel only where its code is the same, which their shapes mostly are too.
    std::string shapes = "// " + cCommentText(operation.getShapes()) + "\n";
    if (!StringRef(comment).contains(shapes))
      comment += shapes;
    comment += "// " +
               cCommentText(
                   (operation.getName() + " (" + operation.getAlgorithm() + "): " + nodes).str()) +
               "\n";
  });
}

} // namespace castnn
