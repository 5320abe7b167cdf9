// Gathers a bundle's files, builds its libraries and publishes the result.
#include "targets/bundle/BundleWriter.h"

#include "compiler/support/EmbeddedFile.h"
#include "targets/bundle/BackendWriter.h"
#include "targets/bundle/BundleFiles.h"
#include "targets/bundle/LineWrapping.h"
#include "targets/bundle/SourceText.h"
#include "targets/bundle/Toolchain.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

namespace castnn {

llvm::ArrayRef<EmbeddedFile> runtimeFiles();

llvm::StringRef runtimeFile(llvm::StringRef name) {
  for (const EmbeddedFile &file : runtimeFiles())
    if (file.name == name)
      return file.text;
  return "";
}

namespace {

/// The text files of a bundle, each once.
class Sources {
public:
  void add(SourceFile file) {
    if (isCompiled(file))
      file.text.insert(0, "#include \"castnn_ieee.h\"\n");
    const auto [entry, isNew] = indices.try_emplace(file.path, files.size());
    if (llvm::StringRef(file.path).contains('/') ||
        (!isNew && files[entry->second].text != file.text))
      clash = file.path;
    else if (isNew)
      files.push_back(std::move(file));
  }

  /// Adds the runtime's headers that the files include, and those that they include.
  void addRuntime() {
    constexpr llvm::StringLiteral directive = "#include \"";
    for (size_t i = 0; i < files.size(); ++i) {
      std::vector<std::string> included;
      for (llvm::StringRef rest = files[i].text; !(rest = rest.split(directive).second).empty();)
        included.push_back(rest.split('"').first.str());
      for (const std::string &name : included)
        if (const llvm::StringRef text = runtimeFile(name); !text.empty())
          add({name, text.str()});
    }
  }

  llvm::Expected<std::vector<SourceFile>> take() {
    if (!clash.empty())
      return llvm::createStringError("two parts of the bundle want the file '" + clash +
                                     "'; give another name with --name");
    return std::move(files);
  }

private:
  std::vector<SourceFile> files;
  llvm::StringMap<size_t> indices;
  std::string clash;
};

void addCpuKernels(Sources &sources, const Bundle &bundle, const BundleTarget &target) {
  const std::string condition = bundle.condition(target);
  for (const Plan &plan : target.plans)
    for (SourceFile file : plan.sources) {
      if (isCompiled(file) && !condition.empty())
        file.text =
            "#include \"castnn_config.h\"\n#if " + condition + "\n" + file.text + "\n#endif\n";
      file.architecture = target.architecture();
      sources.add(std::move(file));
    }
}

llvm::Expected<std::vector<SourceFile>> gatherSources(const Bundle &bundle) {
  Sources sources;
  std::vector<std::string> declarations;
  for (const BundleTarget &target : bundle.targets) {
    if (!target.backend()) {
      addCpuKernels(sources, bundle, target);
      continue;
    }
    llvm::Expected<BackendCode> code = target.backend()->write(
        {bundle.name, bundle.preamble(), target.symbol(), target.plans, bundle.models});
    if (!code)
      return code.takeError();
    for (SourceFile &file : code->files)
      sources.add(std::move(file));
    if (!llvm::is_contained(declarations, code->declarations))
      declarations.push_back(code->declarations);
  }
  sources.add({bundle.name + ".h", printHeader(bundle, llvm::join(declarations, "\n"))});
  sources.add({bundle.name + ".cpp", printEntryPoints(bundle)});
  if (bundle.embedsWeights())
    sources.add({bundle.weightsSource(), printWeightsSource(bundle)});
  sources.addRuntime();
  return sources.take();
}

llvm::Error writeSources(Staging &staging, const Bundle &bundle, llvm::ArrayRef<SourceFile> files,
                         llvm::ArrayRef<std::string> provenance) {
  std::string origin;
  for (const std::string &line : provenance)
    origin += "/* " + cCommentText(line) + " */\n";
  const std::string mark = (ownershipMark + ", which will overwrite any change.").str();
  for (const SourceFile &file : files) {
    if (llvm::Error error = staging.write(file.path, [&](llvm::raw_ostream &os) {
          // The runtime's headers are the same for all the bundles in a folder.
          const bool isShared = file.path.starts_with("castnn_") && !isCompiled(file);
          os << "/* " << mark << " */\n"
             << (isShared ? file.text : wrapLongLines(origin + file.text));
        }))
      return error;
  }
  return staging.write("CMakeLists.txt", [&](llvm::raw_ostream &os) {
    os << "# " << mark << "\n" << printCMakeLists(bundle, files);
  });
}

llvm::Error writeWeights(Staging &staging, const Bundle &bundle, const WeightPool &pool) {
  if (bundle.weightBytes == 0)
    return llvm::Error::success();
  const castnn_runtime::WeightHeader header{.poolBytes = static_cast<uint64_t>(bundle.weightBytes),
                                            .fingerprint = bundle.fingerprint};
  return staging.write(bundle.weightsFile(), [&](llvm::raw_ostream &os) {
    os.write(reinterpret_cast<const char *>(&header), sizeof header);
    pool.write(os);
  });
}

} // namespace

llvm::Error writeBundle(const BundleOptions &options, llvm::ArrayRef<Plan> plans,
                        const WeightPool &weights) {
  llvm::Expected<Bundle> bundle = Bundle::describe(options, plans, weights);
  if (!bundle)
    return bundle.takeError();
  llvm::Expected<std::vector<SourceFile>> sources = gatherSources(*bundle);
  if (!sources)
    return sources.takeError();
  llvm::Expected<std::unique_ptr<Staging>> created = Staging::create(options.folder);
  if (!created)
    return created.takeError();
  Staging &staging = **created;

  if (llvm::Error error = writeSources(staging, *bundle, *sources, options.provenance))
    return error;
  if (llvm::Error error = writeWeights(staging, *bundle, weights))
    return error;
  if (options.emit == BundleOptions::Emit::Library)
    if (llvm::Error error = staging.withPlainPaths(
            [&] { return buildLibraries(*bundle, options, *sources, staging); }))
      return error;
  const std::string manifest = printManifest(*bundle, staging.files());
  if (llvm::Error error =
          staging.write(bundle->name + ".json", [&](llvm::raw_ostream &os) { os << manifest; }))
    return error;
  if (options.beforePublishing)
    if (llvm::Error error = options.beforePublishing())
      return error;
  return staging.publish(bundle->name);
}

} // namespace castnn
