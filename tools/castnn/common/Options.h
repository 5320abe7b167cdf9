// A table of command-line options: parsing, help, and errors for wrong usage.
#pragma once

#include "compiler/support/Suggestion.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <forward_list>
#include <functional>
#include <string>
#include <vector>

namespace castnn::cli {

/// The command line itself is wrong, which gives exit status 2.
class UsageError : public llvm::ErrorInfo<UsageError, llvm::StringError> {
public:
  static char ID; // NOLINT(readability-identifier-naming): LLVM looks for this name.
  explicit UsageError(const llvm::Twine &message)
      : ErrorInfo(message, llvm::inconvertibleErrorCode()) {}
};

inline llvm::Error usageError(const llvm::Twine &message) {
  return llvm::make_error<UsageError>(message);
}

/// A whole number from `least` to `most`.
llvm::Expected<int64_t> parseInteger(llvm::StringRef text, int64_t least, int64_t most);

class OptionTable {
public:
  /// Takes an option's value. Its errors need not name the option.
  using Handler = std::function<llvm::Error(llvm::StringRef value)>;
  /// Takes the two sides of `NAME=VALUE`.
  using PairHandler = std::function<llvm::Error(llvm::StringRef name, llvm::StringRef value)>;

  /// Starts a group of options in the help.
  void section(llvm::StringRef title) { currentSection = title; }

  /// `syntax` is the option as the help shows it, such as `--name NAME`.
  void add(llvm::StringRef syntax, llvm::StringRef help, Handler handler);
  void add(llvm::StringRef syntax, llvm::StringRef help, std::string &text);
  void add(llvm::StringRef syntax, llvm::StringRef help, bool &flag);
  void add(llvm::StringRef syntax, llvm::StringRef help, int64_t &number, int64_t least,
           int64_t most);
  void add(llvm::StringRef syntax, llvm::StringRef help, double &number, double least, double most);
  /// An option that may be given once for each name. The name ends at the last `=`.
  void addPairs(llvm::StringRef syntax, llvm::StringRef help, PairHandler handler,
                bool repeats = false);

  /// An option whose `syntax` lists its values, as in `--emit library|source`, in the order of
  /// the enumerators.
  template <typename Enum>
  void addChoice(llvm::StringRef syntax, llvm::StringRef help, Enum &choice) {
    addChoiceByIndex(syntax, help, [&choice](size_t index) { choice = static_cast<Enum>(index); });
  }

  /// Hands each option to its handler, and gives the other arguments.
  llvm::Expected<std::vector<llvm::StringRef>> parse(llvm::ArrayRef<llvm::StringRef> arguments);

  /// After `parse`: an option of that section that was given, or nothing.
  llvm::StringRef givenIn(llvm::StringRef section) const;
  bool isGiven(llvm::StringRef name) const;

  void printHelp(llvm::raw_ostream &out) const;

private:
  struct Option {
    llvm::StringRef section, name, value, help;
    Handler handler;
    bool given = false;
  };

  void addChoiceByIndex(llvm::StringRef syntax, llvm::StringRef help,
                        const std::function<void(size_t)> &choose);
  llvm::Expected<Option &> find(llvm::StringRef name);

  std::vector<Option> options;
  /// Those that took several arguments, which handlers may still refer to.
  std::forward_list<std::string> joinedValues;
  llvm::StringRef currentSection = "Options";
};

/// The position of `argument`, however it is spelt, among `choices`, or an error that lists them.
llvm::Expected<size_t> parseChoice(llvm::StringRef argument,
                                   llvm::ArrayRef<llvm::StringRef> choices);

} // namespace castnn::cli
