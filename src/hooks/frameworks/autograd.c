/* Who called backward(). PyTorch runs a backward pass on threads of its own, whose stacks end in
 * its engine, while the script's thread waits. So the engine's entry is hooked, and the waiting
 * thread lends its Python frames to the engine's threads. If PyTorch changes the entry's signature,
 * nothing binds to ours, and those stacks merely lack the frames. */
#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>

#include "base/guest.h"
#include "base/message.h"
#include "hooks/frameworks/original.h"
#include "record/python/callers.h"
#include "record/record.h"

#define TORCH_CPU "libtorch_cpu.so"
#define THREAD_MAIN "_ZN5torch8autograd6Engine11thread_mainERKSt10shared_ptrINS0_9GraphTaskEE"
#define EXECUTE                                                                                \
    "_ZN5torch8autograd6Engine7executeERKSt6vectorINS0_4EdgeESaIS3_EERKS2_IN2at6TensorESaIS9_" \
    "EEbbbS7_"

/* A std::vector. C returns it through memory, as C++ does, and it may be moved as bytes. */
struct tensors {
    void *begin, *end, *capacity;
};

/* Engine::execute(). Its exceptions pass through our frames, which have nothing to clean up. */
#define PARAMETERS                                                                           \
    void *engine, const void *roots, const void *inputs, bool keep_graph, bool create_graph, \
        bool accumulate, const void *outputs
#define ARGUMENTS engine, roots, inputs, keep_graph, create_graph, accumulate, outputs

__attribute__((visibility("default"))) struct tensors autograd_execute(PARAMETERS) __asm__(EXECUTE);

/* Later releases have one more parameter. */
__attribute__((visibility("default"))) struct tensors
autograd_execute_later(PARAMETERS, bool flag) __asm__(EXECUTE "b");

/* The engine's threads are those with its loop on their stack. */
static void find_engine_loop(const void *caller)
{
    static struct original loop = {TORCH_CPU, THREAD_MAIN};
    const ElfW(Sym) *symbol = NULL;
    Dl_info unused;

    if (loop.sought)
        return;
    void *start = original_find(&loop, caller);
    if (start && dladdr1(start, &unused, (void **)&symbol, RTLD_DL_SYMENT) && symbol)
        python_callers_set_loop((uintptr_t)start, symbol->st_size);
}

static void *begin_pass(struct original *execute, const void *caller)
{
    GUEST_ENTER(begin_pass, (execute, caller));
    void *next = original_find(execute, caller);

    /* Without gpuheap, the loader would have ended the program for want of the symbol. */
    if (!next) {
        message("the program calls PyTorch's autograd engine, which is not loaded");
        abort();
    }
    if (record_active) {
        find_engine_loop(caller);
        python_callers_begin_wait();
    }
    return next;
}

struct tensors autograd_execute(PARAMETERS)
{
    static struct original original = {TORCH_CPU, EXECUTE};
    __typeof__(autograd_execute) *next =
        (__typeof__(next))begin_pass(&original, __builtin_return_address(0));
    struct tensors gradients = next(ARGUMENTS);

    python_callers_end_wait();
    return gradients;
}

struct tensors autograd_execute_later(PARAMETERS, bool flag)
{
    static struct original original = {TORCH_CPU, EXECUTE "b"};
    __typeof__(autograd_execute_later) *next =
        (__typeof__(next))begin_pass(&original, __builtin_return_address(0));
    struct tensors gradients = next(ARGUMENTS, flag);

    python_callers_end_wait();
    return gradients;
}
