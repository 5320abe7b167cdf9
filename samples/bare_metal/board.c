// Starts Arm's MPS2 AN386 board, and talks to the host by semihosting.
#include "board.h"

#include <stdint.h>
#include <string.h>

enum { WriteText = 0x04, Exit = 0x18, ExitedNormally = 0x20026, ExitedWithError = 0x20023 };

extern char dataImage[], dataStart[], dataEnd[], bssStart[], bssEnd[], stackTop[];
int main(void);

static void callHost(uintptr_t operation, uintptr_t argument) {
  register uintptr_t r0 __asm__("r0") = operation, r1 __asm__("r1") = argument;
  __asm__ volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
}

void print(const char *text) { callHost(WriteText, (uintptr_t)text); }

void printNumber(unsigned number) {
  if (number >= 10)
    printNumber(number / 10);
  print((char[]){(char)('0' + number % 10), '\0'});
}

void reset(void) {
  volatile uint32_t *coprocessorAccess = (uint32_t *)0xE000ED88;
  *coprocessorAccess |= 0xF << 20; // Turns the floating-point unit on.
  __asm__ volatile("dsb\n\tisb" ::: "memory");
  memcpy(dataStart, dataImage, (size_t)(dataEnd - dataStart));
  memset(bssStart, 0, (size_t)(bssEnd - bssStart));
  callHost(Exit, main() == 0 ? ExitedNormally : ExitedWithError);
}

static void fault(void) { callHost(Exit, ExitedWithError); }

__attribute__((section(".vectors"), used)) static const struct {
  char *stack;
  void (*handlers[3])(void);
} vectors = {stackTop, {reset, fault, fault}};
