// The `castnn` program: picks the subcommand, and turns its result into an exit status.
#include "driver/Provenance.h"
#include "tools/castnn/Process.h"
#include "tools/castnn/Subcommand.h"
#include "tools/castnn/common/Terminal.h"

#include "llvm/Support/Format.h"
#include "llvm/Support/raw_ostream.h"

using namespace castnn::cli;
using castnn::suggestion;
using llvm::StringRef;

namespace {

enum ExitStatus : uint8_t { Done = 0, Failed = 1, WrongUsage = 2 };

struct Entry {
  llvm::StringLiteral name;
  std::unique_ptr<Subcommand> (*make)();
};

constexpr Entry subcommands[] = {
    {"compile", makeCompileCommand}, {"run", makeRunCommand},         {"verify", makeVerifyCommand},
    {"bench", makeBenchCommand},     {"inspect", makeInspectCommand}, {"tune", makeTuneCommand},
    {"devices", makeDevicesCommand},
};

void printOverview(llvm::raw_ostream &out) {
  out << "castnn compiles ONNX models to standalone libraries.\n\n"
         "Usage: castnn COMMAND [OPTION]...\n\nCommands:\n";
  for (const Entry &subcommand : subcommands)
    out << "  " << llvm::left_justify(subcommand.name, 10) << subcommand.make()->help().summary
        << '\n';
  out << "\n'castnn COMMAND --help' lists a command's options, and 'castnn --version' gives the "
         "release.\n\nExample:\n  castnn compile resnet50.onnx -o resnet50\n";
}

llvm::Error runSubcommand(const Entry &subcommand, llvm::ArrayRef<StringRef> arguments) {
  std::unique_ptr<Subcommand> command = subcommand.make();
  bool help = false;
  command->table.add("--help", "Show this help.", help);
  command->table.add("--json", "Print the result as JSON.", command->json);
  command->addOptions();
  auto operands = command->table.parse(arguments);
  if (!help)
    return operands ? command->run(*operands) : operands.takeError();

  llvm::consumeError(operands.takeError());
  Subcommand::Help text = command->help();
  llvm::outs() << text.summary << "\n\nUsage: castnn " << subcommand.name << ' ' << text.usage
               << " [OPTION]...\n";
  command->table.printHelp(llvm::outs());
  llvm::outs() << "\nExample:\n  " << text.example << '\n';
  return llvm::Error::success();
}

ExitStatus report(llvm::Error error, const llvm::Twine &program) {
  if (!error)
    return Done;
  bool usage = error.isA<UsageError>();
  if (std::string message = toString(std::move(error)); !message.empty())
    printError(message);
  if (usage)
    llvm::errs() << "'" << program << " --help' explains the usage.\n";
  return usage ? WrongUsage : Failed;
}

bool asksForHelp(StringRef argument) {
  return argument == "--help" || argument == "-h" || argument == "help";
}

ExitStatus dispatch(llvm::ArrayRef<StringRef> arguments) {
  if (arguments.empty()) {
    printOverview(llvm::errs());
    return WrongUsage;
  }
  StringRef first = arguments.consume_front();
  if (asksForHelp(first)) {
    if (!arguments.empty() && !asksForHelp(arguments.front()))
      return dispatch({arguments.front(), "--help"});
    printOverview(llvm::outs());
    return Done;
  }
  if (first == "--version") {
    llvm::outs() << castnn::versionText() << "\n";
    return Done;
  }
  std::vector<StringRef> names = {"--help", "--version"};
  for (const Entry &subcommand : subcommands) {
    if (subcommand.name == first)
      return report(runSubcommand(subcommand, arguments), "castnn " + first);
    names.push_back(subcommand.name);
  }
  return report(usageError("unknown command '" + first + "'" + suggestion(first, names)), "castnn");
}

} // namespace

int main(int argc, char **argv) {
  prepareProcess(argv[0]);
  ExitStatus status = dispatch(std::vector<StringRef>(argv + 1, argv + argc));
  llvm::outs().flush();
  if (std::error_code failure = llvm::outs().error()) {
    llvm::outs().clear_error();
    if (failure != std::errc::broken_pipe)
      printError("cannot write to standard output: " + failure.message());
    status = Failed;
  }
  llvm::errs().clear_error();
  return status;
}
