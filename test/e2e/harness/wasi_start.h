// Gives a WebAssembly program the working folder that it was started in; WASI has none.
#pragma once

// Including the system's headers here would come before the program's feature macros.
int chdir(const char *path);
char *getenv(const char *name);

__attribute__((constructor)) static void enterWorkingFolder(void) { chdir(getenv("PWD")); }
