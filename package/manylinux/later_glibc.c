// What Debian's archives of LLVM and of the C++ library take from a glibc later than 2.28.
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

// At 0, counts of references are always atomic.
char __libc_single_threaded = 0;

uint32_t arc4random(void) {
  uint32_t bits;
  if (getentropy(&bits, sizeof bits) != 0)
    abort();
  return bits;
}
