// docs/operators.md must agree with the importer. With CASTNN_UPDATE_DOCS set, this rewrites its
// table.
#include "compiler/import/Import.h"
#include "compiler/import/onnx/Limits.h"
#include "compiler/import/onnx/TensorData.h"

#include "llvm/Support/FormatVariadic.h"

#include <fstream>
#include <gtest/gtest.h>

namespace castnn::onnx {
namespace {

std::string readManual() { return llvm::cantFail(Bytes::ofFile(OPERATOR_MANUAL)).data.str(); }

TEST(Manual, EndsWithTheImportersTable) {
  std::string manual = readManual();
  std::string table = operatorTable();
  size_t start = manual.find(table.substr(0, table.find('\n')));
  ASSERT_NE(start, std::string::npos);
  if (std::getenv("CASTNN_UPDATE_DOCS"))
    std::ofstream(OPERATOR_MANUAL) << manual.substr(0, start) << table;
  EXPECT_EQ(readManual().substr(start), table) << "run this test with CASTNN_UPDATE_DOCS=1";
}

TEST(Manual, StatesTheLimits) {
  std::string manual = readManual();
  for (int64_t limit : {maxArgumentRank, maxRank, maxElements, maxNodes, maxNesting, maxFields,
                        maxSequenceItems, maxNumberLength, maxKnownElements, maxFoldedElements})
    EXPECT_NE(manual.find(llvm::formatv("| {0:N} |", limit).str()), std::string::npos) << limit;
}

} // namespace
} // namespace castnn::onnx
