// Lets instrumented code share containers and allocators with LLVM's archives, which are not.
#include <sanitizer/asan_interface.h>

extern "C" const char *__asan_default_options() {
  return "allow_user_poisoning=0:detect_container_overflow=0:malloc_context_size=8";
}
