// The sanitizers' settings in every fuzzer.
#include <sanitizer/asan_interface.h>
#include <sanitizer/ubsan_interface.h>

extern "C" const char *__ubsan_default_options() { return "print_stacktrace=1"; }

// Instrumented code shares containers and allocators with LLVM's archives, which are not.
extern "C" const char *__asan_default_options() {
  return "allow_user_poisoning=0:detect_container_overflow=0:malloc_context_size=8";
}
