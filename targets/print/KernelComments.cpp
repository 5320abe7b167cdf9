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
    comments[launch.getCallee()] +=
        "// " +
        cCommentText(
            (operation.getName() + " (" + operation.getAlgorithm() + "): " + nodes).str()) +
        "\n";
  });
}

} // namespace castnn
