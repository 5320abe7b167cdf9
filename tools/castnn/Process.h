// Makes the process behave the same whatever state its parent started it in.
#pragma once

namespace castnn::cli {

/// After this a crash, a broken pipe or a lack of memory gives a message and exit status 1, and
/// not a signal. `program` is `argv[0]`.
void prepareProcess(const char *program);

} // namespace castnn::cli
