#include "base/lock_order.h"

#include <stdlib.h>

#include "base/message.h"

_Thread_local unsigned locks_held;

void debug_fail(const char *file, int line, const char *condition)
{
    message("%s:%d: this does not hold: %s", file, line, condition);
    abort();
}
