#include "record/python/frames.h"

#include <stdlib.h>

#include "record/modules.h"
#include "record/python/callers.h"
#include "record/python/code.h"
#include "record/record.h"
#include "record/unwind.h"

/* From 3.14, the low bits of a frame's code pointer say how the reference is counted. */
#define REFERENCE_TAGS ((uintptr_t)3)
#define CODE_UNIT_BYTES 2
#define MET_PLACES 16

static bool described;

/* The places that one walk has met. A model's stack repeats PyTorch's frames for each module. The
 * walk's frames keep their code alive, so within it an address is enough to know a code object. */
struct met_places {
    struct {
        const char *code;
        int instruction;
        uint32_t place;
    } slots[MET_PLACES];
};

static uint32_t place_in(const struct python_layout *layout, struct met_places *met,
                         const char *code, int instruction)
{
    size_t at = ((uintptr_t)code / 16 + (unsigned)instruction) % MET_PLACES;

    if (met->slots[at].code != code || met->slots[at].instruction != instruction) {
        met->slots[at].code = code;
        met->slots[at].instruction = instruction;
        met->slots[at].place = python_code_place(layout, code, instruction);
    }
    return met->slots[at].place;
}

/* The id of a frame's place, or 0 for a frame that a traceback leaves out. */
static uint32_t place_of(const struct python *python, struct met_places *met, const char *frame)
{
    const struct python_layout *layout = python->layout;
    const char *code = python_pointer(frame, layout->frame.code);

    code -= (uintptr_t)code & REFERENCE_TAGS;
    if (!code || python_pointer(code, PYTHON_OBJECT_TYPE) != python->code_type)
        return 0;
    if (!layout->code.instructions)
        return place_in(layout, met, code, python_int(frame, layout->frame.instruction));

    ptrdiff_t instruction =
        (python_pointer(frame, layout->frame.instruction) - (code + layout->code.instructions)) /
        CODE_UNIT_BYTES;
    /* Such a frame has not begun, or is one that the interpreter made for itself. */
    if (instruction < python_int(code, layout->code.first_traceable))
        return 0;
    return place_in(layout, met, code, (int)instruction);
}

/* Ends the frames that one call of the evaluation loop runs, which began at `*first`. */
static void end_call(struct python_stack *stack, int *first, uintptr_t anchor)
{
    if (*first < stack->depth)
        stack->frames[stack->depth - 1] |= 1;
    while (*first < stack->depth)
        stack->anchors[(*first)++] = anchor;
}

static void walk(const struct python *python, const char *thread, struct python_stack *stack)
{
    const struct python_layout *layout = python->layout;
    const char *cframe = NULL, *frame;
    struct met_places met = {0};
    int first = 0;

    /* Shutdown frees the states of other threads, though not their frames. So nothing that was read
     * from ours is followed before it is known that shutdown had not begun. */
    if (layout->thread.cframe)
        cframe = python_pointer(thread, layout->thread.cframe);
    if (python->is_finalizing())
        return;
    frame = layout->thread.frame ? python_pointer(thread, layout->thread.frame)
            : cframe             ? python_pointer(cframe, layout->cframe.frame)
                                 : NULL;

    for (; frame && first < PYTHON_MAX_DEPTH && !python->is_finalizing();
         frame = python_pointer(frame, layout->frame.previous)) {
        if (layout->frame.entry_owner && frame[layout->frame.owner] >= layout->frame.entry_owner) {
            end_call(stack, &first, (uintptr_t)frame);
            continue;
        }
        uint32_t place = stack->depth < PYTHON_MAX_DEPTH ? place_of(python, &met, frame) : 0;
        if (place)
            stack->frames[stack->depth++] = place << 1;
        if (!layout->frame.entry_owner && cframe &&
            (!layout->frame.is_entry || frame[layout->frame.is_entry])) {
            end_call(stack, &first, (uintptr_t)cframe);
            cframe = python_pointer(cframe, layout->cframe.previous);
        }
    }
    end_call(stack, &first, UINTPTR_MAX);
}

void python_capture(struct python_stack *stack)
{
    const struct python *python = python_interpreter();
    const char *thread;

    stack->depth = 0;
    if (!python)
        return;
    if (!described) {
        described = true;
        record_meta("python", python->version);
        record_meta("python_frames", python->layout ? "1" : "0");
    }
    if (python->layout && !python->is_finalizing() && (thread = python->thread_state()))
        walk(python, thread, stack);
    python_callers_extend(stack);
}

uint32_t python_merge(const struct python_stack *stack, struct spool_frame *frames,
                      int native_limit)
{
    const struct python *python = python_interpreter();
    struct unwind_frame *native = calloc((size_t)native_limit + 1, sizeof(*native));
    int count = native ? unwind_slowly(native, native_limit + 1) : 0, taken = 0;
    uint32_t depth = 0;
    uint64_t interpreter = modules_locate((uintptr_t)python->code_type).frame.module;

    for (int i = 0; i < count && i < native_limit; i++) {
        uintptr_t frame_end = i + 1 < count ? native[i + 1].stack_pointer : 0;

        for (; taken < stack->depth && stack->anchors[taken] < frame_end; taken++)
            frames[depth++] = (struct spool_frame){stack->frames[taken] >> 1, SPOOL_PYTHON_MODULE};
        if (taken == PYTHON_MAX_DEPTH)
            break;
        struct module_place place = modules_locate(native[i].address);
        if (!place.own && !(python->has_own_file && place.frame.module == interpreter))
            frames[depth++] = place.frame;
    }
    /* The native stack ends early in generated code, and at its limit. */
    for (; taken < stack->depth; taken++)
        frames[depth++] = (struct spool_frame){stack->frames[taken] >> 1, SPOOL_PYTHON_MODULE};
    free(native);
    return depth;
}

void python_restart(void)
{
    described = false;
    python_callers_forget();
    python_code_restart();
}

void python_abandon(void)
{
    python_callers_forget();
    python_code_abandon();
}
