// Prints NAME.h, which is the bundle's interface and its manual.
#include "targets/bundle/BundleFiles.h"
#include "targets/bundle/SourceText.h"
#include "targets/bundle/StringTables.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"

namespace castnn {
namespace {

constexpr llvm::StringLiteral headerPattern =
    R"(/* @name@: @what@, compiled ahead of time.
 *
@summary@ *
 * Use
 *   @name@_session *session;
 *   if (@name@_create(NULL, &session) != CASTNN_OK ||
 *       @example@ != CASTNN_OK)
 *     fprintf(stderr, "%s\n", @name@_error(session));
 *   @name@_destroy(session);
 *
 * Build, where DIR is this folder
 *   With the library:  cc app.c -I DIR DIR/lib@name@.a -lm -lpthread -ldl
 *   With CMake:        add_subdirectory(DIR), and link to castnn::@name@
 *   From the sources:  compile each .cpp file as C++17, with -O2 -ffp-contract=off -I DIR,
 *                      and with neither fast math nor -march
 *
 * A session serves one call at a time. Sessions share only the read-only weights, so any number
 * run side by side. On a CPU a run allocates nothing, and its results do not depend on the number
 * of threads. The library never prints, exits, aborts or throws.
 *
 * This bundle may be shipped under any licence, with no notice. */
#ifndef CASTNN_BUNDLE_@name@_H
#define CASTNN_BUNDLE_@name@_H 2 /* the revision of the functions below */

@types@
#ifndef CASTNN_EXPORT
#if defined(_WIN32) && defined(CASTNN_BUILD_DLL)
#define CASTNN_EXPORT __declspec(dllexport)
#elif defined(__GNUC__) && !defined(_WIN32)
#define CASTNN_EXPORT __attribute__((visibility("default")))
#else
#define CASTNN_EXPORT
#endif
#endif

/* The largest size of each input and output. */
@sizes@
/* The workspace that one thread needs. */
#define @NAME@_WORKSPACE_BYTES @workspace@

#ifdef __cplusplus
extern "C" {
#endif

typedef struct @name@_session @name@_session;

/* The size of the workspace that a session with these options, or NULL, would take from the
 * caller. 0 if the options are invalid. */
CASTNN_EXPORT size_t @name@_workspace_bytes(const castnn_options *options);

/* options may be NULL. On failure *session still holds the message and must be destroyed; it is
 * NULL only if there was no memory for it. */
CASTNN_EXPORT castnn_status @name@_create(const castnn_options *options, @name@_session **session);
@functions@
/* Why the last call on the session failed, or "". Valid until the next call. Accepts NULL. */
CASTNN_EXPORT const char *@name@_error(const @name@_session *session);

/* The target that the session runs on, and a line for each one that it passed over, with why. */
CASTNN_EXPORT const char *@name@_target(const @name@_session *session);
CASTNN_EXPORT const char *@name@_passed_over(const @name@_session *session);

/* Stops the session's threads and frees its memory. Accepts NULL. */
CASTNN_EXPORT void @name@_destroy(@name@_session *session);
@declarations@
#ifdef __cplusplus
}
#endif

#endif
)";

/// Keywords of C and C++, and lower-case macros of their libraries and of common compilers.
bool isReserved(llvm::StringRef name) {
  constexpr llvm::StringLiteral reserved =
      " alignas alignof and and_eq asm auto bitand bitor bool break case catch cdecl char class "
      "co_await co_return co_yield compl complex concept const const_cast consteval constexpr "
      "constinit continue decltype default delete do double dynamic_cast else emit enum errno "
      "explicit export extern false far float for friend goto hyper i386 if imaginary import "
      "inline int interface linux long module mutable namespace near new noexcept noreturn not "
      "not_eq nullptr operator or or_eq pascal private protected public register "
      "reinterpret_cast requires restrict return session short signals signed sizeof slots small "
      "static static_assert static_cast stderr stdin stdout struct switch template this "
      "thread_local throw true try typedef typeid typename typeof typeof_unqual union unix "
      "unsigned using virtual void volatile while xor xor_eq ";
  return name.ends_with("_t") || reserved.contains((" " + name + " ").str());
}

/// An input or an output, with its names in C.
struct Parameter {
  const TensorInfo *tensor;
  std::string identifier;
  std::string macro;
};

/// `macros` are those that are taken.
std::vector<Parameter> nameParameters(const BundleModel &model, llvm::StringSet<> &macros) {
  constexpr size_t longestBase = 60;
  std::vector<Parameter> parameters;
  llvm::StringSet<> identifiers;
  auto unique = [](llvm::StringSet<> &taken, const std::string &stem) {
    std::string name = stem;
    for (int i = 2; !taken.insert(name).second; ++i)
      name = stem + "_" + std::to_string(i);
    return name;
  };
  auto add = [&](const TensorInfo &tensor, bool isInput) {
    const std::string role = isInput ? "input" : "output";
    const std::string base =
        identifierPart(llvm::StringRef(tensor.name).take_front(longestBase).lower());
    const std::string qualified = base.empty() ? role : role + "_" + base;
    std::string identifier = base;
    if (base.empty() || llvm::isDigit(base[0]) || isReserved(base))
      identifier = isReserved(qualified) ? qualified + "_data" : qualified;
    parameters.push_back({&tensor, unique(identifiers, identifier),
                          unique(macros, llvm::StringRef(model.prefix + "_" + qualified).upper())});
  };
  for (const TensorInfo &input : model.inputs)
    add(input, true);
  for (const TensorInfo &output : model.outputs)
    add(output, false);
  return parameters;
}

std::string shapeText(const TensorInfo &tensor) {
  auto isPlain = [](const SizeExpr &size) { return !size.varies() || size.asSymbol(); };
  if (tensor.dependsOnData() || !llvm::all_of(tensor.sizes, isPlain))
    return llvm::formatv("[{0}] at most", llvm::iterator_range(tensor.shape));
  return "[" + llvm::join(llvm::map_range(rangesOf(tensor), std::mem_fn(&SizeRange::str)), ", ") +
         "]";
}

void printTensors(llvm::raw_ostream &os, const BundleModel &model, llvm::StringRef title,
                  llvm::ArrayRef<TensorInfo> tensors) {
  os << " * " << title << "\n";
  for (const TensorInfo &tensor : tensors) {
    os << " *   \"" << cCommentText(tensor.name) << "\": " << typeName(tensor.dtype) << " "
       << shapeText(tensor);
    if (tensor.dependsOnData())
      os << "; the size depends on the data";
    if (tensor.absentAxes != 0)
      os << "; a run may give it fewer axes";
    if (!tensor.map.empty())
      os << "; part of the map \"" << cCommentText(tensor.map) << "\"";
    if (tensor.stateOutput)
      os << ", a state: may be one buffer with the output \""
         << cCommentText(model.outputs[*tensor.stateOutput].name) << "\"";
    os << "\n";
  }
}

void printModel(llvm::raw_ostream &os, const BundleModel &model) {
  const std::string owner = model.name.empty() ? "" : " of " + model.name;
  printTensors(os, model, "Inputs" + owner, model.inputs);
  printTensors(os, model, "Outputs" + owner, model.outputs);
  if (llvm::any_of(model.outputs, holdsStrings))
    os << " * A string of an output points into the session, or is one of that run's inputs.\n";
  if (model.decoder) {
    os << " * A session holds up to " << model.decoder->capacity
       << " tokens, and each run appends those of its inputs.\n";
  } else if (model.planCount > 1) {
    os << " * Those are the largest sizes. The inputs of a run have one of these sets of shapes\n";
    for (const BundleVariant &variant : llvm::ArrayRef(model.variants).take_front(model.planCount))
      os << " *   " << llvm::join(llvm::map_range(variant.inputs, shapeText), " ") << "\n";
  }
}

std::string summary(const Bundle &bundle) {
  std::string text;
  llvm::raw_string_ostream os(text);
  for (const BundleModel &model : bundle.models)
    printModel(os, model);
  os << (bundle.targets.size() > 1 ? " * Targets: create takes the first that works\n"
                                   : " * Target\n");
  for (const BundleTarget &target : bundle.targets) {
    const std::vector<std::string> &features = target.plans[0].requiredFeatures;
    os << " *   " << target.name << (features.empty() ? "" : ", for a CPU with ")
       << llvm::join(features, ", ") << "\n";
  }
  os << " * Weights\n *   " << bundle.weightBytes << " bytes";
  if (bundle.embedsWeights())
    os << ", inside the library. With MSVC or CASTNN_EXTERNAL_WEIGHTS they are external.";
  else if (bundle.weightBytes > 0)
    os << ", external.";
  if (bundle.weightBytes > 0)
    os << "\n *   External weights are in " << bundle.weightsFile()
       << ": put it beside the library or the program,\n"
          " *   set CASTNN_WEIGHTS_DIR to its folder, or give its path or contents in the options.";
  os << "\n";
  return text;
}

std::string sizeMacros(llvm::ArrayRef<Parameter> parameters) {
  std::string text;
  for (const Parameter &parameter : parameters) {
    const TensorInfo &tensor = *parameter.tensor;
    text += llvm::formatv("#define {0}_ELEMENTS {1}\n#define {0}_BYTES {2}\n", parameter.macro,
                          maxBytes(tensor) ? llvm::product_of(tensor.shape) : 0,
                          maxBytesSource(tensor));
    if (!tensor.labels.empty())
      text += llvm::formatv("/* The class of each column, to initialise an array. */\n"
                            "#define {0}_LABEL_COUNT {1}\n#define {0}_LABELS {2}\n",
                            parameter.macro, tensor.labels.size(), labelsSource(tensor.labels));
  }
  return text;
}

std::string exampleCall(const BundleModel &model, llvm::ArrayRef<std::string> identifiers) {
  if (!model.hasFixedShapes())
    return llvm::formatv("{0}_run_tensors(session, inputs, {1}, outputs, {2})", model.prefix,
                         model.inputs.size(), model.outputs.size());
  std::string call = model.prefix + "_run(session";
  for (const std::string &identifier : identifiers)
    call += ", " + identifier;
  return call + ")";
}

std::string declaration(const ModelFunction &function) {
  const std::string comment = llvm::join(llvm::split(function.comment, '\n'), "\n * ");
  return (comment.empty() ? "" : "\n/* " + comment + " */\n") + "CASTNN_EXPORT " +
         function.signature + ";\n";
}

} // namespace

std::string printHeader(const Bundle &bundle, llvm::StringRef declarations) {
  std::string example, sizes, functions;
  llvm::StringSet<> macros;
  for (auto [number, model] : llvm::enumerate(bundle.models)) {
    const std::vector<Parameter> parameters = nameParameters(model, macros);
    std::vector<std::string> identifiers;
    llvm::append_range(identifiers,
                       llvm::map_range(parameters, std::mem_fn(&Parameter::identifier)));
    if (number == 0)
      example = exampleCall(model, identifiers);
    sizes += sizeMacros(parameters);
    for (const ModelFunction &function : functionsOf(bundle, number, identifiers))
      functions += declaration(function);
  }

  std::string types;
  for (const llvm::StringRef line : llvm::split(runtimeFile("castnn_api.h").rtrim(), '\n'))
    if (!line.contains("NOLINT"))
      types += line.str() + "\n";

  return fillIn(headerPattern,
                {{"name", bundle.name},
                 {"NAME", llvm::StringRef(bundle.name).upper()},
                 {"what", bundle.models.size() > 1 ? "neural networks" : "a neural network"},
                 {"summary", summary(bundle)},
                 {"example", example},
                 {"types", types},
                 {"sizes", sizes},
                 {"workspace", std::to_string(bundle.workspaceBytes())},
                 {"functions", functions},
                 {"declarations", declarations.empty() ? "" : "\n" + declarations.str()}});
}

} // namespace castnn
