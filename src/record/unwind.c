#include "record/unwind.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unwind.h>

#define UNW_LOCAL_ONLY
#include <libunwind.h>

#include "base/guest.h"
#include "base/launcher.h"
#include "base/message.h"
#include "driver/driver.h"
#include "driver/libraries.h"
#include "record/modules.h"
#include "record/walk.h"

#define MIN_PAGE_BYTES 4096

/* A rule is found by letting libunwind take one step from made-up registers. They point into zones
 * of zeros, where access_memory() answers each read with the address and a mark. The registers
 * after the step then show where their values came from. The zones must be real memory, because
 * libunwind reads it directly when a table holds an expression, as a signal's frame does. */
enum zone {
    ZONE_SP,
    ZONE_BP,
    ZONE_OTHERS,
    ZONES
};

#define ZONE_BYTES ((uintptr_t)2 << 20)
#define WAS_READ ((unw_word_t)1 << 62)

#define LIBUNWIND_ENTRIES(X) \
    X(unw_backtrace)         \
    X(unw_get_accessors)     \
    X(unw_flush_cache)       \
    X(unw_init_local)        \
    X(unw_get_proc_info)     \
    X(unw_step)              \
    X(unw_get_reg)

#define QUOTE(symbol) #symbol
#define SYMBOL(name) QUOTE(name)

/* NOLINTNEXTLINE(bugprone-reserved-identifier): ThreadSanitizer's name */
__attribute__((weak, visibility("default"))) void __tsan_init(void);

static struct {
#define X(name) _Atomic(__typeof__(name) *)(name);
    LIBUNWIND_ENTRIES(X)
#undef X
    _Atomic unw_addr_space_t space;
} libunwind;

static _Atomic uintptr_t zones;
static atomic_bool have_libunwind;
static atomic_bool
    unloaded; /* code that was on a stack has been, so libunwind's own cache is stale */

/* GCC's unwinder, which backtrace() uses too. */
static __typeof__(_Unwind_Backtrace) *_Atomic gcc_walk;
static __typeof__(_Unwind_GetIP) *_Atomic gcc_address;
static __typeof__(_Unwind_GetCFA) *_Atomic gcc_stack_pointer;

struct slow_walk {
    struct unwind_frame *frames;
    int count, capacity;
};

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
    if (!walk_can_read(address))
        return false;
    good_page = page;
    return true;
}

/* libunwind's own tests an address by writing it to a pipe that it opened earlier. If the program
 * has since closed all its descriptors and opened others, that would write into its files. */
__attribute__((no_sanitize("address", "thread"))) static int
access_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
              void *argument)
{
    (void)space, (void)argument;
    if (!write && zones && address - zones < ZONES * ZONE_BYTES) {
        *value = address + WAS_READ;
        return 0;
    }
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

static bool load_libunwind(void)
{
    /* Local: linked or global, libunwind would take over the program's C++ exceptions. */
    void *library = dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL);
    unw_addr_space_t *space = library ? driver_dlsym(library, SYMBOL(unw_local_addr_space)) : NULL;
    bool whole = space;

#define X(name)                                                                   \
    if (whole) {                                                                  \
        libunwind.name = (__typeof__(name) *)driver_dlsym(library, SYMBOL(name)); \
        whole = libunwind.name != NULL;                                           \
    }
    LIBUNWIND_ENTRIES(X)
#undef X
    if (!whole) {
        dlerror();
        return false;
    }
    void *mapped = mmap(NULL, ZONES * ZONE_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped != MAP_FAILED &&
        !atomic_compare_exchange_strong(&zones, &(uintptr_t){0}, (uintptr_t)mapped))
        munmap(mapped, ZONES * ZONE_BYTES);
    libunwind.space = *space;
    libunwind.unw_backtrace(&(void *){NULL}, 1); /* sets up the accessors */
    libunwind.unw_get_accessors(*space)->access_mem = access_memory;
    return true;
}

const char *unwind_load(void)
{
    load_gcc_unwinder();
    backtrace(&(void *){NULL}, 1); /* its first call loads a library */
    /* libunwind takes a lock so late in a thread's exit that ThreadSanitizer crashes on it. */
    if (!__tsan_init && !have_libunwind) {
        if (load_libunwind())
            have_libunwind = true;
        else if (launcher_leads())
            MESSAGE_ONCE("libunwind.so.8 was not found; taking stacks the slower way");
    }
    return have_libunwind ? "libunwind" : "backtrace";
}

#ifdef __x86_64__
static unw_word_t made_up(enum zone zone)
{
    return zones + zone * ZONE_BYTES + ZONE_BYTES / 2;
}

/* The rule that gives these registers from the made-up ones. */
static struct walk_rule rule_from(unw_word_t ip, unw_word_t sp, unw_word_t bp)
{
    bool from_bp = sp >= made_up(ZONE_BP);
    int64_t size = (int64_t)(sp - (from_bp ? made_up(ZONE_BP) : made_up(ZONE_SP)));
    int64_t saved_bp = bp == made_up(ZONE_BP) ? 0 : (int64_t)(bp - WAS_READ - sp);

    if (size <= 0 || size >= (int64_t)ZONE_BYTES / 2 || ip != sp - sizeof(ip) + WAS_READ ||
        saved_bp > 0 || saved_bp < INT16_MIN)
        return (struct walk_rule){.step = WALK_UNSUPPORTED};
    return (struct walk_rule){(int32_t)size, (int16_t)saved_bp,
                              from_bp ? WALK_FROM_BP : WALK_FROM_SP};
}

static struct walk_rule ask_libunwind(uintptr_t address)
{
    unw_context_t context = {0};
    unw_cursor_t cursor;
    unw_proc_info_t function;
    unw_word_t ip, sp, bp;

    for (int i = 0; i < REG_RIP; i++)
        context.uc_mcontext.gregs[i] = (greg_t)made_up(ZONE_OTHERS);
    context.uc_mcontext.gregs[REG_RIP] = (greg_t)address;
    context.uc_mcontext.gregs[REG_RSP] = (greg_t)made_up(ZONE_SP);
    context.uc_mcontext.gregs[REG_RBP] = (greg_t)made_up(ZONE_BP);
    /* For code with no table, libunwind makes up a function of one byte. */
    if (libunwind.unw_init_local(&cursor, &context) ||
        libunwind.unw_get_proc_info(&cursor, &function) || function.end_ip - function.start_ip <= 1)
        return (struct walk_rule){.step = modules_is_go(address) ? WALK_GO : WALK_UNSUPPORTED};

    int more = libunwind.unw_step(&cursor);
    if (!more)
        return (struct walk_rule){.step = WALK_END};
    if (more < 0 || libunwind.unw_get_reg(&cursor, UNW_REG_IP, &ip) ||
        libunwind.unw_get_reg(&cursor, UNW_REG_SP, &sp) ||
        libunwind.unw_get_reg(&cursor, UNW_X86_64_RBP, &bp))
        return (struct walk_rule){.step = WALK_UNSUPPORTED};
    return rule_from(ip, sp, bp);
}

static struct walk_rule find_rule(uintptr_t address)
{
    GUEST_NO_CANCEL;

    libraries_begin_reading();
    struct walk_rule rule = ask_libunwind(address);
    libraries_end_reading();
    return rule;
}

static int walk(void **addresses, uintptr_t *stack_pointers, int capacity)
{
    return have_libunwind && zones ? walk_stack(addresses, stack_pointers, capacity, find_rule)
                                   : -1;
}
#else
#define walk(...) (-1)
#endif

void unwind_forget(uintptr_t start, uintptr_t end)
{
    unloaded = true;
    walk_forget(start, end);
    if (have_libunwind)
        libunwind.unw_flush_cache(libunwind.space, start, end);
}

int unwind_here(void **addresses, int capacity)
{
    int depth = walk(addresses, NULL, capacity);

    if (depth >= 0)
        return depth;
    GUEST_NO_CANCEL;
    libraries_begin_reading();
    depth = have_libunwind && !unloaded ? libunwind.unw_backtrace(addresses, capacity)
                                        : backtrace(addresses, capacity);
    libraries_end_reading();
    return depth;
}

static _Unwind_Reason_Code take_frame(struct _Unwind_Context *context, void *data)
{
    struct slow_walk *taken = data;
    struct unwind_frame frame = {gcc_address(context), gcc_stack_pointer(context)};

    if (!frame.address || taken->count == taken->capacity)
        return _URC_END_OF_STACK;
    taken->frames[taken->count++] = frame;
    return _URC_NO_REASON;
}

/* Returns how many, or -1. */
static int take_by_rules(struct unwind_frame *frames, int capacity)
{
    void **addresses = calloc((size_t)capacity, sizeof(*addresses));
    uintptr_t *stack_pointers = calloc((size_t)capacity, sizeof(*stack_pointers));
    int count = addresses && stack_pointers ? walk(addresses, stack_pointers, capacity) : -1;

    for (int i = 0; i < count; i++)
        frames[i] = (struct unwind_frame){(uintptr_t)addresses[i], stack_pointers[i]};
    free(addresses);
    free(stack_pointers);
    return count;
}

int unwind_slowly(struct unwind_frame *frames, int capacity)
{
    struct slow_walk taken = {frames, take_by_rules(frames, capacity), capacity};

    if (taken.count < 0) {
        taken.count = 0;
        libraries_begin_reading();
        if (gcc_walk)
            gcc_walk(take_frame, &taken);
        libraries_end_reading();
    }
    /* Frames on a spare stack must not seem to lie outside those on the thread's own. */
    for (int i = taken.count - 2; i >= 0; i--)
        if (frames[i].stack_pointer > frames[i + 1].stack_pointer)
            frames[i].stack_pointer = frames[i + 1].stack_pointer;
    return taken.count;
}
