#include "store/import/frames.h"

#include <string.h>

#include "store/frames.h"

#define MAX_DEPTH 768
#define MAX_TEXT_BYTES 4096

struct snapshot_frames {
    struct ingest *ingest;
    GStringChunk *text;
    GHashTable *frame_of_dict; /* struct ingest_frame, by its value in the pickle */
    GHashTable *stack_of_list; /* an id, likewise */
    GHashTable *stack_of_bytes;
    GPtrArray *stacks; /* GBytes of struct ingest_frame, by id */
};

struct snapshot_frames *snapshot_frames_new(struct ingest *ingest)
{
    struct snapshot_frames *frames = g_new(struct snapshot_frames, 1);

    *frames = (struct snapshot_frames){
        ingest,
        g_string_chunk_new(1 << 16),
        g_hash_table_new_full(NULL, NULL, NULL, g_free),
        g_hash_table_new(NULL, NULL),
        g_hash_table_new(g_bytes_hash, g_bytes_equal),
        g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref),
    };
    g_ptr_array_add(frames->stacks, g_bytes_new(NULL, 0));
    g_hash_table_insert(frames->stack_of_bytes, frames->stacks->pdata[0], NULL);
    return frames;
}

void snapshot_frames_free(struct snapshot_frames *frames)
{
    g_string_chunk_free(frames->text);
    g_hash_table_unref(frames->frame_of_dict);
    g_hash_table_unref(frames->stack_of_list);
    g_hash_table_unref(frames->stack_of_bytes);
    g_ptr_array_unref(frames->stacks);
    g_free(frames);
}

/* Equal texts get equal pointers, so that frames can be compared as bytes. */
static const char *text_of(struct snapshot_frames *frames, const struct pickle_value *dict,
                           const char *key)
{
    const struct pickle_value *value = pickle_get(dict, key, PICKLE_TEXT);
    g_autofree char *text =
        value ? g_strndup(value->text, MIN(value->length, MAX_TEXT_BYTES)) : NULL;

    if (!text || !*text || !strcmp(text, "??"))
        return NULL;
    if (!strcmp(key, "filename"))
        g_strdelimit(text, "\\", '/'); /* from Windows */
    return g_string_chunk_insert_const(frames->text, text);
}

/* A native frame without debug information has its binary for a file, and an offset for a line. */
static bool is_binary(const char *file)
{
    const char *name = basename(file);

    return !g_str_has_suffix(name, ".py") &&
           (g_str_has_suffix(name, ".so") || strstr(name, ".so.") ||
            g_str_has_prefix(name, "python"));
}

/* Besides NAME.py there are "<stdin>" and its like, and scripts such as bin/torchrun. */
static bool is_python_file(const char *file)
{
    return g_str_has_suffix(file, ".py") || *file == '<' ||
           (strchr(file, '/') && !strchr(basename(file), '.') && !strstr(file, "/include/"));
}

static const struct ingest_frame *frame_of(struct snapshot_frames *frames,
                                           const struct pickle_value *dict)
{
    struct ingest_frame *frame = g_hash_table_lookup(frames->frame_of_dict, dict);

    if (frame)
        return frame;
    const struct pickle_value *line = pickle_get(dict, "line", PICKLE_NUMBER);
    frame = g_new0(struct ingest_frame, 1); /* with its padding */
    frame->function = text_of(frames, dict, "name");
    frame->file = text_of(frames, dict, "filename");
    frame->line = line && line->number <= INT_MAX ? (int)line->number : 0;
    if (!frame->file || is_binary(frame->file)) {
        frame->file = NULL;
        frame->line = 0;
    }
    frame->module = g_string_chunk_insert_const(
        frames->text,
        frame->file && is_python_file(frame->file) ? PYTHON_MODULE_NAME : SNAPSHOT_MODULE_NAME);
    g_hash_table_insert(frames->frame_of_dict, (void *)dict, frame);
    return frame;
}

static uint32_t intern(struct snapshot_frames *frames, const GArray *stack)
{
    GBytes *bytes = g_bytes_new(stack->data, stack->len * sizeof(struct ingest_frame));
    uint32_t id = frames->stacks->len;
    void *known;

    if (g_hash_table_lookup_extended(frames->stack_of_bytes, bytes, NULL, &known)) {
        g_bytes_unref(bytes);
        return GPOINTER_TO_UINT(known);
    }
    g_ptr_array_add(frames->stacks, bytes);
    g_hash_table_insert(frames->stack_of_bytes, bytes, GUINT_TO_POINTER(id));
    ingest_stack(frames->ingest, id, g_bytes_get_data(bytes, NULL), stack->len);
    return id;
}

uint32_t snapshot_frames_stack(struct snapshot_frames *frames, const struct pickle_value *list)
{
    if (!list || !list->length)
        return 0;
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(frames->stack_of_list, list));
    if (id)
        return id;

    g_autoptr(GArray) stack = g_array_new(FALSE, FALSE, sizeof(struct ingest_frame));
    for (uint32_t i = 0; i < MIN(list->length, MAX_DEPTH); i++)
        g_array_append_vals(stack, frame_of(frames, list->items[i]), 1);
    id = intern(frames, stack);
    g_hash_table_insert(frames->stack_of_list, (void *)list, GUINT_TO_POINTER(id));
    return id;
}

static const struct ingest_frame *frames_of(const struct snapshot_frames *frames, uint32_t id,
                                            size_t *depth)
{
    const struct ingest_frame *stack = g_bytes_get_data(frames->stacks->pdata[id], depth);

    *depth /= sizeof(*stack);
    return stack;
}

static bool is_python(const struct ingest_frame *frame)
{
    return !strcmp(frame->module, PYTHON_MODULE_NAME);
}

/* Where a stack calls backward() or grad(), or its depth. */
static size_t find_backward(const struct ingest_frame *stack, size_t depth)
{
    size_t at = 0;

    while (
        at < depth &&
        !(is_python(&stack[at]) && g_str_has_suffix(stack[at].file, "torch/autograd/__init__.py") &&
          (!g_strcmp0(stack[at].function, "backward") || !g_strcmp0(stack[at].function, "grad"))))
        at++;
    return at;
}

/* The engine's threads have no Python frames but those of a custom function or of a hook. */
static bool may_be_in_engine(const struct ingest_frame *stack, size_t depth)
{
    while (depth && !is_python(&stack[depth - 1]))
        depth--;
    return !depth || g_str_has_suffix(stack[depth - 1].file, "torch/autograd/function.py");
}

uint32_t snapshot_frames_of_event(struct snapshot_frames *frames, const struct pickle_value *list,
                                  uint32_t *caller)
{
    uint32_t id = snapshot_frames_stack(frames, list);
    size_t depth, outer_depth;
    const struct ingest_frame *own = frames_of(frames, id, &depth);

    if (!*caller || !may_be_in_engine(own, depth)) {
        *caller = find_backward(own, depth) < depth ? id : 0;
        return id;
    }

    const struct ingest_frame *outer = frames_of(frames, *caller, &outer_depth);
    g_autoptr(GArray) stack = g_array_new(FALSE, TRUE, sizeof(struct ingest_frame));
    g_array_append_vals(stack, own, (unsigned)depth);
    if (!depth || is_python(&own[depth - 1])) {
        g_array_set_size(stack, stack->len + 1);
        g_array_index(stack, struct ingest_frame, depth).function =
            "torch::autograd::Engine::execute";
        g_array_index(stack, struct ingest_frame, depth).module = SNAPSHOT_MODULE_NAME;
    }
    for (size_t i = find_backward(outer, outer_depth); i < outer_depth; i++)
        if (is_python(&outer[i]))
            g_array_append_vals(stack, &outer[i], 1);
    return intern(frames, stack);
}

uint32_t snapshot_frames_named(struct snapshot_frames *frames, const char *name)
{
    g_autoptr(GArray) stack = g_array_new(FALSE, TRUE, sizeof(struct ingest_frame));

    g_array_set_size(stack, 1);
    g_array_index(stack, struct ingest_frame, 0).function = name;
    return intern(frames, stack);
}
