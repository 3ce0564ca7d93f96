#include "record/unwind.h"

#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <unwind.h>

#define UNW_LOCAL_ONLY
#include <libunwind.h>

#include "base/launcher.h"
#include "base/message.h"
#include "driver/driver.h"

#define MIN_PAGE_BYTES 4096

#define QUOTE(symbol) #symbol
#define SYMBOL(name) QUOTE(name)

/* NOLINTNEXTLINE(bugprone-reserved-identifier): ThreadSanitizer's name */
__attribute__((weak, visibility("default"))) void __tsan_init(void);

typedef int unwinder(void **addresses, int capacity);

static unwinder *_Atomic chosen = backtrace;
static atomic_bool distrusted;

/* GCC's unwinder, which backtrace() uses too. */
static __typeof__(_Unwind_Backtrace) *_Atomic gcc_walk;
static __typeof__(_Unwind_GetIP) *_Atomic gcc_address;
static __typeof__(_Unwind_GetCFA) *_Atomic gcc_stack_pointer;

struct slow_walk {
    struct unwind_frame *frames;
    int count, capacity;
};

/* libunwind tests an address by writing it to a pipe that it opened earlier. If the program has
 * since closed all its descriptors and opened others, that would write into the program's files.
 * This asks the kernel with no descriptor: it reads the mask before it refuses the operation. */
static bool kernel_can_read(uintptr_t address)
{
    int saved_errno = errno;
    bool readable = syscall(SYS_rt_sigprocmask, -1, address, NULL, 8) && errno != EFAULT;

    errno = saved_errno;
    return readable;
}

/* Each unwinding starts with reads from libunwind's own frame, which lies between ours and the
 * place for the result. For the others we remember a good page, as libunwind's own test does. */
static bool is_readable(uintptr_t address, const unw_word_t *result)
{
    static _Thread_local uintptr_t good_page;
    uintptr_t page = address / MIN_PAGE_BYTES;

    if (!page)
        return false;
    if (address % sizeof(*result) == 0 &&
        (page == (uintptr_t)result / MIN_PAGE_BYTES ||
         page == (uintptr_t)__builtin_frame_address(0) / MIN_PAGE_BYTES || page == good_page))
        return true;
    if (!kernel_can_read(address))
        return false;
    good_page = page;
    return true;
}

__attribute__((no_sanitize("address", "thread"))) static int
access_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
              void *argument)
{
    (void)space, (void)argument;
    if (!is_readable(address, value))
        return -UNW_EINVAL;
    if (write)
        *(unw_word_t *)address = *value;
    else
        *value = *(const unw_word_t *)address;
    return 0;
}

static void load_gcc_unwinder(void)
{
    void *library = dlopen("libgcc_s.so.1", RTLD_NOW | RTLD_LOCAL);

    if (!library)
        return;
    gcc_address = (__typeof__(_Unwind_GetIP) *)driver_dlsym(library, "_Unwind_GetIP");
    gcc_stack_pointer = (__typeof__(_Unwind_GetCFA) *)driver_dlsym(library, "_Unwind_GetCFA");
    gcc_walk = (__typeof__(_Unwind_Backtrace) *)driver_dlsym(library, "_Unwind_Backtrace");
}

const char *unwind_load(void)
{
    void *address;

    load_gcc_unwinder();
    backtrace(&address, 1); /* its first call loads a library */
    /* libunwind takes a lock so late in a thread's exit that ThreadSanitizer crashes on it. */
    if (__tsan_init)
        return "backtrace";

    /* Local: linked or global, libunwind would take over the program's C++ exceptions. */
    void *library = dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL);
    unwinder *fast = library ? (unwinder *)driver_dlsym(library, "unw_backtrace") : NULL;
    unw_addr_space_t *space = fast ? driver_dlsym(library, SYMBOL(unw_local_addr_space)) : NULL;
    __typeof__(unw_get_accessors) *get_accessors =
        space ? (__typeof__(get_accessors))driver_dlsym(library, SYMBOL(unw_get_accessors)) : NULL;

    if (!get_accessors) {
        dlerror();
        if (launcher_leads())
            MESSAGE_ONCE("libunwind.so.8 was not found; taking stacks the slower way");
        return "backtrace";
    }
    fast(&address, 1); /* sets up the accessors */
    get_accessors(*space)->access_mem = access_memory;
    chosen = fast;
    return "libunwind";
}

/* libunwind remembers each address's frame layout for each thread, and has no call to forget it. */
void unwind_distrust_caches(void)
{
    distrusted = true;
}

int unwind_here(void **addresses, int capacity)
{
    return (distrusted ? backtrace : chosen)(addresses, capacity);
}

static _Unwind_Reason_Code take_frame(struct _Unwind_Context *context, void *data)
{
    struct slow_walk *walk = data;
    struct unwind_frame frame = {gcc_address(context), gcc_stack_pointer(context)};

    if (!frame.address || walk->count == walk->capacity)
        return _URC_END_OF_STACK;
    /* Here the walk leaves a spare stack. Its frames must not seem to be outside the thread's. */
    if (walk->count && frame.stack_pointer < walk->frames[walk->count - 1].stack_pointer)
        for (int i = 0; i < walk->count; i++)
            walk->frames[i].stack_pointer = 0;
    walk->frames[walk->count++] = frame;
    return _URC_NO_REASON;
}

int unwind_slowly(struct unwind_frame *frames, int capacity)
{
    struct slow_walk walk = {frames, 0, capacity};

    if (gcc_walk)
        gcc_walk(take_frame, &walk);
    return walk.count;
}
