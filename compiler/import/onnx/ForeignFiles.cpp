// Tells formats apart by the bytes that they start with.
#include "compiler/import/onnx/ForeignFiles.h"

#include "llvm/Support/Endian.h"

using namespace llvm;

namespace castnn::onnx {
namespace {

struct Signature {
  size_t offset;
  StringLiteral bytes;
  StringLiteral explanation;
};

constexpr Signature wrappers[] = {
    {0, "\x1f\x8b", "a file that gzip has compressed; unpack it with `gunzip`"},
    {0, "BZh", "a file that bzip2 has compressed; unpack it with `bunzip2`"},
    {0, "\3757zXZ", "a file that xz has compressed; unpack it with `unxz`"},
    {0, "\x28\xb5\x2f\xfd", "a file that Zstandard has compressed; unpack it with `unzstd`"},
    {257, "ustar", "a tar archive; unpack it with `tar -xf`"},
    {0, "version https://git-lfs", "a Git LFS pointer; fetch the file itself with `git lfs pull`"},
};

constexpr Signature otherModels[] = {
    {4, "ORTM",
     "a model in ONNX Runtime's own .ort format, which castnn does not read; give the .onnx file "
     "that it was made from"},
    {4, "TFL3", "a TensorFlow Lite model; convert it to ONNX"},
    {0, "GGUF", "a GGUF model; give an ONNX export of it"},
    {0, "\x89HDF", "an HDF5 file, such as a Keras model; export it to ONNX"},
    {8, "{\"", "a safetensors file, which holds weights and no graph; export the model to ONNX"},
    {0, "\x80", "a Python pickle, such as a PyTorch or scikit-learn model; export it to ONNX"},
    {0, "\x93NUMPY", "a NumPy array, not a model"},
};

constexpr Signature otherTensors[] = {
    {0, "\x89PNG", "a PNG picture; save the input's values with numpy.save"},
    {0, "\xff\xd8\xff", "a JPEG picture; save the input's values with numpy.save"},
    {8, "WAVE", "a WAV recording; save the input's values with numpy.save"},
};

StringRef findIn(ArrayRef<Signature> signatures, StringRef contents) {
  for (const Signature &signature : signatures)
    if (contents.substr(signature.offset).starts_with(signature.bytes))
      return signature.explanation;
  return {};
}

/// Empty for a file that is no zip archive.
StringRef firstZipMember(StringRef contents) {
  constexpr size_t lengthOffset = 26, nameOffset = 30;
  if (!contents.starts_with("PK\3\4") || contents.size() < nameOffset)
    return {};
  return contents.substr(nameOffset, support::endian::read16le(contents.data() + lengthOffset));
}

StringRef describeWrapper(StringRef contents) {
  const StringRef start = contents.take_front(256).ltrim();
  if (start.starts_with_insensitive("<!doctype") || start.starts_with_insensitive("<html"))
    return "a web page; download the raw file";
  return findIn(wrappers, contents);
}

StringRef describeModel(StringRef contents, bool wasReadAsText) {
  const StringRef member = firstZipMember(contents);
  if (member.ends_with(".npy"))
    return "a .npz archive of NumPy arrays, not a model";
  if (member.ends_with("data.pkl"))
    return "a zip archive that PyTorch has saved; export the model to ONNX";
  if (contents.starts_with("PK\3\4"))
    return "a zip archive; `unzip` it if it holds a .onnx file, or else export the model to ONNX";
  const StringRef start = contents.take_front(256).ltrim();
  if (wasReadAsText && start.starts_with("<"))
    return {};
  if (start.starts_with("<") && (start.contains("ir_version") || start.contains("opset_import")))
    return "ONNX's text syntax, which is read from a file whose name ends in .onnxtxt";
  return findIn(otherModels, contents);
}

StringRef describeTensor(StringRef contents) {
  if (firstZipMember(contents).ends_with(".npy"))
    return "a .npz archive of NumPy arrays; `unzip` it, and give the .npy file of each array";
  if (contents.starts_with("PK\3\4"))
    return "a zip archive, such as torch.save writes; save the values with numpy.save";
  return findIn(otherTensors, contents);
}

Error explain(StringRef contents, StringRef explanation, Error failure) {
  if (const StringRef wrapper = describeWrapper(contents); !wrapper.empty())
    explanation = wrapper;
  // ONNX's own messages start with field 1, and then may hold anything, such as "ORTModule".
  if (explanation.empty() || contents.starts_with("\x08"))
    return failure;
  consumeError(std::move(failure));
  return createStringError("this is " + explanation);
}

} // namespace

Error explainUnreadModel(StringRef contents, bool wasReadAsText, Error failure) {
  return explain(contents, describeModel(contents, wasReadAsText), std::move(failure));
}

Error explainUnreadTensor(StringRef contents, Error failure) {
  return explain(contents, describeTensor(contents), std::move(failure));
}

} // namespace castnn::onnx
