// Reads each model's names, and hands it the options that use them.
#include "tools/castnn/common/NamedModels.h"

#include "compiler/import/onnx/UnknownSizes.h"
#include "compiler/support/Errors.h"
#include "tools/castnn/common/ModelSummary.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"

using llvm::Error;
using llvm::StringRef;

namespace castnn::cli {
namespace {

using Names = std::set<std::string>;

/// A model, the names that options can use for its parts, and the options that it has been given.
struct Member {
  std::string name, path;
  Names inputs, symbols, values, allValues;
  InterfaceOptions options;
};

llvm::Expected<Member> readMember(StringRef operand, const InterfaceOptions &all) {
  const auto [name, path] = operand.split('=');
  ModelSummary summary = TRY(summarizeModel(path));
  Member member{.name = name.str(), .path = path.str(), .values = std::move(summary.values)};
  member.allValues = member.values;
  member.allValues.merge(summary.innerValues);
  for (const onnx::ValueInfo &input : summary.inputs) {
    member.inputs.insert(input.name);
    for (const onnx::Dimension &dim : input.shape.value_or(std::vector<onnx::Dimension>()))
      if (onnx::isNamed(dim))
        member.symbols.insert(dim.symbol);
  }
  member.options.import.bound = all.import.bound;
  member.options.cacheTokens = all.cacheTokens;
  member.options.lastToken = all.lastToken;
  return member;
}

/// An option that names a part of a model.
struct Subject {
  StringRef option, kind;
  Names Member::*names;

  bool isIn(const Member &member, StringRef name) const {
    if (option != "--state" || !name.contains('*'))
      return (member.*names).contains(name.str());
    const auto [start, end] = name.split('*');
    return llvm::any_of(member.*names, [&](StringRef known) {
      return known.consume_front(start) && known.ends_with(end);
    });
  }
};

/// Calls `give` with the options of each model that `name` is for, the name without any prefix, and
/// whether it had one.
Error route(llvm::MutableArrayRef<Member> members, const Subject &subject, StringRef name,
            llvm::function_ref<void(InterfaceOptions &, const std::string &, bool)> give) {
  bool isKnown = false;
  for (Member &member : members)
    if (subject.isIn(member, name)) {
      give(member.options, name.str(), false);
      isKnown = true;
    }
  if (isKnown)
    return Error::success();
  // --shape can make an input of a value that the caller is to compute.
  for (Member &member : members)
    if (subject.option == "--shape" && member.values.contains(name.str())) {
      give(member.options, name.str(), false);
      return Error::success();
    }
  const auto [prefix, rest] = name.split(':');
  std::vector<StringRef> known;
  for (Member &member : members) {
    if (member.name == prefix && name.contains(':')) {
      give(member.options, rest.str(), true); // The importer refuses a name that it lacks.
      return Error::success();
    }
    llvm::append_range(known, member.*subject.names);
  }
  return makeError("{0}: no model has {1} '{2}'{3}", subject.option, subject.kind, name,
                   suggestion(name, known));
}

/// An option with a model's prefix overrides one without.
template <typename Entries, typename MapOf>
Error routeAll(llvm::MutableArrayRef<Member> members, const Subject &subject,
               const Entries &entries, MapOf mapOf) {
  for (const auto &[name, value] : entries)
    TRY(route(members, subject, name,
              [&](InterfaceOptions &options, const std::string &bare, bool hasPrefix) {
                auto &own = mapOf(options);
                auto earlier =
                    llvm::find_if(own, [&](const auto &entry) { return entry.first == bare; });
                if (earlier == own.end())
                  own.insert(own.end(), {bare, value});
                else if (hasPrefix)
                  earlier->second = value;
              }));
  return Error::success();
}

Error distribute(const InterfaceOptions &all, llvm::MutableArrayRef<Member> members) {
  using Own = InterfaceOptions;
  auto input = [](StringRef option) { return Subject{option, "an input", &Member::inputs}; };
  TRY(routeAll(members, input("--shape"), all.shapes,
               [](Own &own) -> auto & { return own.shapes; }));
  TRY(routeAll(members, {"--dim", "a symbolic size", &Member::symbols}, all.dims,
               [](Own &own) -> auto & { return own.dims; }));
  TRY(routeAll(members, input("--const"), all.import.consts,
               [](Own &own) -> auto & { return own.import.consts; }));
  TRY(routeAll(members, input("--state"), all.import.states,
               [](Own &own) -> auto & { return own.import.states; }));
  TRY(routeAll(members, input("--camera"), all.import.cameras,
               [](Own &own) -> auto & { return own.import.cameras; }));
  TRY(routeAll(members, {"--bound", "a value", &Member::allValues}, all.import.bounds,
               [](Own &own) -> auto & { return own.import.bounds; }));
  for (const std::string &name : all.import.outputs)
    TRY(route(members, {"--output", "a value", &Member::values}, name,
              [](Own &own, const std::string &bare, bool) { own.import.outputs.push_back(bare); }));
  return Error::success();
}

Error checkOperands(llvm::ArrayRef<StringRef> operands) {
  Names taken;
  for (StringRef operand : operands) {
    if (!namesAModel(operand))
      return usageError("each of several models needs a name that is a C identifier, as in "
                        "encoder=a.onnx decoder=b.onnx; '" +
                        operand + "' has none");
    // The header has macros in capitals.
    if (const StringRef name = operand.split('=').first; !taken.insert(name.lower()).second)
      return usageError("two models are called '" + name + "'");
  }
  return Error::success();
}

} // namespace

bool namesAModel(StringRef operand) {
  const auto [name, path] = operand.split('=');
  return !name.empty() && !path.empty() && !llvm::isDigit(name.front()) &&
         llvm::all_of(name, [](char c) { return llvm::isAlnum(c) || c == '_'; }) &&
         !llvm::sys::fs::exists(operand);
}

llvm::Expected<std::vector<NamedModel>> namedModels(llvm::ArrayRef<StringRef> operands,
                                                    const InterfaceOptions &options,
                                                    Precision precision) {
  TRY(checkOperands(operands));
  std::vector<Member> members;
  for (StringRef operand : operands)
    members.push_back(TRY(readMember(operand, options)));
  TRY(distribute(options, members));
  std::vector<NamedModel> models;
  for (const Member &member : members)
    models.push_back({member.name, member.path, TRY(member.options.imports(precision))});
  return models;
}

} // namespace castnn::cli
