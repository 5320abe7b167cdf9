// Output through the debugger or emulator.
#pragma once

void print(const char *text);
void printNumber(unsigned number);
