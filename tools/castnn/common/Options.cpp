// A table of command-line options: parsing, help, and errors for wrong usage.
#include "tools/castnn/common/Options.h"

#include "tools/castnn/common/Spellings.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"

#include <set>

using llvm::Error;
using llvm::StringRef;

namespace castnn::cli {

char UsageError::ID;

llvm::Expected<int64_t> parseInteger(StringRef text, int64_t least, int64_t most) {
  int64_t number = 0;
  if (text.trim().getAsInteger(10, number) || number < least || number > most)
    return usageError("'" + text + "' is not a whole number from " + llvm::Twine(least) +
                      (most == INT64_MAX ? " up" : " to " + std::to_string(most)));
  return number;
}

llvm::Expected<size_t> parseChoice(StringRef argument, llvm::ArrayRef<StringRef> choices) {
  if (const StringRef *found = llvm::find(choices, usualSpelling(argument)); found != choices.end())
    return found - choices.begin();
  return usageError("'" + argument + "' is not one of " + llvm::join(choices, ", ") +
                    suggestion(argument, choices));
}

void OptionTable::add(StringRef syntax, StringRef help, Handler handler) {
  auto [name, value] = syntax.split(' ');
  options.push_back({currentSection, name, value, help, std::move(handler)});
}

void OptionTable::add(StringRef syntax, StringRef help, std::string &text) {
  add(syntax, help, [&text](StringRef value) {
    text = value;
    return Error::success();
  });
}

void OptionTable::add(StringRef syntax, StringRef help, bool &flag) {
  add(syntax, help, [&flag](StringRef) {
    flag = true;
    return Error::success();
  });
}

void OptionTable::add(StringRef syntax, StringRef help, int64_t &number, int64_t least,
                      int64_t most) {
  add(syntax, help,
      [=, &number](StringRef value) { return parseInteger(value, least, most).moveInto(number); });
}

void OptionTable::add(StringRef syntax, StringRef help, double &number, double least, double most) {
  add(syntax, help, [=, &number](StringRef value) -> Error {
    if (!value.empty() && llvm::to_float(value, number) && number >= least && number <= most)
      return Error::success();
    return usageError(llvm::formatv("'{0}' is not a number from {1}", value,
                                    llvm::format("%g to %g", least, most)));
  });
}

void OptionTable::addPairs(StringRef syntax, StringRef help, PairHandler handler, bool repeats) {
  add(syntax, help,
      [syntax, repeats, handler = std::move(handler),
       seen = std::set<StringRef>()](StringRef pair) mutable {
        auto [name, value] = pair.rsplit('=');
        if (!pair.contains('=') || name.empty())
          return usageError("'" + pair + "' does not have the form " + syntax.split(' ').second);
        if (!seen.insert(name).second && !repeats)
          return usageError("'" + name + "' is given twice");
        return handler(name, value);
      });
}

void OptionTable::addChoiceByIndex(StringRef syntax, StringRef help,
                                   const std::function<void(size_t)> &choose) {
  add(syntax, help, [=](StringRef value) -> Error {
    auto index = parseChoice(value, llvm::to_vector(llvm::split(syntax.split(' ').second, '|')));
    if (!index)
      return index.takeError();
    choose(*index);
    return Error::success();
  });
}

llvm::Expected<OptionTable::Option &> OptionTable::find(StringRef name) {
  std::vector<StringRef> names;
  for (Option &option : options) {
    if (option.name == name)
      return option;
    names.push_back(option.name);
  }
  return usageError("unknown option '" + name + "'" + suggestion(name, names));
}

/// A shell splits `x=[1, 3, 8]` at its spaces unless it is quoted.
static bool continuesList(StringRef value, StringRef next) {
  return value.ends_with(",") && !next.empty() &&
         next.find_first_not_of("0123456789./,])") == StringRef::npos && llvm::isDigit(next[0]);
}

llvm::Expected<std::vector<StringRef>> OptionTable::parse(llvm::ArrayRef<StringRef> arguments) {
  std::vector<StringRef> operands;
  while (!arguments.empty()) {
    StringRef argument = arguments.consume_front();
    if (argument == "--") {
      llvm::append_range(operands, arguments);
      break;
    }
    if (!argument.starts_with("-")) {
      operands.push_back(argument);
      continue;
    }
    auto [name, value] = argument.split('=');
    llvm::Expected<Option &> option = find(name == "-h" ? "--help" : name);
    if (!option)
      return option.takeError();
    if (option->value.empty() && argument.contains('='))
      return usageError(name + " takes no value");
    if (!option->value.empty() && !argument.contains('=')) {
      if (arguments.empty())
        return usageError(name + " needs a value: " + name + " " + option->value);
      value = arguments.consume_front();
    }
    while (!arguments.empty() && continuesList(value, arguments.front()))
      value = joinedValues.emplace_front((value + arguments.consume_front()).str());
    option->given = true;
    if (Error error = option->handler(value))
      return usageError(name + ": " + toString(std::move(error)));
  }
  return operands;
}

StringRef OptionTable::givenIn(StringRef section) const {
  for (const Option &option : options)
    if (option.given && option.section == section)
      return option.name;
  return {};
}

bool OptionTable::isGiven(StringRef name) const {
  return llvm::any_of(options,
                      [&](const Option &option) { return option.given && option.name == name; });
}

void OptionTable::printHelp(llvm::raw_ostream &out) const {
  constexpr size_t helpColumn = 28, lineWidth = 100;
  StringRef section;
  for (const Option &option : options) {
    if (option.section != section)
      out << '\n' << (section = option.section) << ":\n";
    std::string line = ("  " + option.name + " " + option.value).str();
    for (auto [index, word] : llvm::enumerate(llvm::to_vector(llvm::split(option.help, ' ')))) {
      if (index == 0 ? line.size() >= helpColumn : line.size() + word.size() >= lineWidth) {
        out << line << '\n';
        line.clear();
      }
      line.resize(std::max(line.size(), helpColumn), ' ');
      line += (" " + word).str();
    }
    out << line << '\n';
  }
}

} // namespace castnn::cli
