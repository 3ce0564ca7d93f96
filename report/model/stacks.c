#include "report/model/stacks.h"

#include <string.h>

#include "report/model/text.h"
#include "store/sites.h"

/* The strings are shared, so their addresses stand for them. */
static guint frame_hash(gconstpointer key)
{
    const struct frame *frame = key;

    return (g_direct_hash(frame->function) * 31 + g_direct_hash(frame->file)) * 31 + frame->line +
           (guint)frame->address;
}

static gboolean frame_equal(gconstpointer left, gconstpointer right)
{
    const struct frame *a = left, *b = right;

    return a->function == b->function && a->file == b->file && a->line == b->line &&
           a->module == b->module && a->address == b->address;
}

static guint site_key_hash(gconstpointer key)
{
    return (guint)(GPOINTER_TO_SIZE(key) >> 32) * 31 + (guint)GPOINTER_TO_SIZE(key);
}

void symbols_init(struct symbols *symbols)
{
    *symbols = (struct symbols){
        .frames = g_ptr_array_new_with_free_func(g_free),
        .sites = g_ptr_array_new_with_free_func(g_free),
        .frame_set = g_hash_table_new(frame_hash, frame_equal),
        .site_of_frame = g_hash_table_new(site_key_hash, NULL),
        .text = g_string_chunk_new(1 << 16),
    };
}

void symbols_clear(struct symbols *symbols)
{
    g_ptr_array_unref(symbols->frames);
    g_ptr_array_unref(symbols->sites);
    g_hash_table_unref(symbols->frame_set);
    g_hash_table_unref(symbols->site_of_frame);
    g_string_chunk_free(symbols->text);
    g_strfreev(symbols->alloc_fns);
}

const char *symbols_text(struct symbols *symbols, const char *text)
{
    g_autofree char *clean = NULL;
    const char *at = text ? text : "";

    while (g_ascii_isprint(*at))
        at++;
    if (*at || !text)
        clean = text_clean(text);
    return g_string_chunk_insert_const(symbols->text, clean ? clean : text);
}

const struct frame *symbols_frame(struct symbols *symbols, struct frame raw)
{
    struct frame wanted = {
        .function = symbols_text(symbols, raw.function),
        .file = symbols_text(symbols, raw.file),
        .module = symbols_text(symbols, raw.module),
        .address = raw.function || raw.file ? 0 : raw.address,
        .line = raw.line,
        .index = symbols->frames->len,
    };
    struct frame *frame = g_hash_table_lookup(symbols->frame_set, &wanted);

    if (frame)
        return frame;
    frame = g_new(struct frame, 1);
    *frame = wanted;
    frame_classify(frame);
    frame->alloc_fn = symbols->alloc_fns &&
                      frame_matches(frame, symbols->alloc_fns, g_strv_length(symbols->alloc_fns));
    g_ptr_array_add(symbols->frames, frame);
    g_hash_table_add(symbols->frame_set, frame);
    return frame;
}

static char *site_label(const struct frame *frame, const struct frame *inner)
{
    g_autofree char *outer = frame_label(frame), *detail = NULL;

    if (!inner)
        return g_steal_pointer(&outer);
    if (!frame_is_autograd_node(inner)) {
        detail = frame_label(inner);
        return g_strdup_printf("%s via %s", outer, detail);
    }
    detail = frame_short_function(inner);
    if (g_str_has_suffix(detail, "::apply"))
        detail[strlen(detail) - strlen("::apply")] = '\0';
    const char *scope = strrchr(detail, ':');
    return g_strdup_printf("%s under %s", scope ? scope + 1 : detail, outer);
}

static struct site *find_site(struct symbols *symbols, const struct frame *frame,
                              const struct frame *inner)
{
    void *key = GSIZE_TO_POINTER((inner ? (gsize)inner->index + 1 : 0) << 32 | frame->index);
    struct site *site = g_hash_table_lookup(symbols->site_of_frame, key);
    g_autofree char *label = NULL;

    if (site)
        return site;
    label = site_label(frame, inner);
    site = g_new0(struct site, 1);
    site->frame = frame;
    site->inner = inner;
    site->label = symbols_text(symbols, label);
    site->index = symbols->sites->len;
    g_ptr_array_add(symbols->sites, site);
    g_hash_table_insert(symbols->site_of_frame, key, site);
    return site;
}

struct site *symbols_site(struct symbols *symbols, const struct frame *frame)
{
    return find_site(symbols, frame, NULL);
}

/* A statically linked runtime lies in the user's own module. What gives its inner functions away
 * is that one of CUDA's entries called them. */
static void mark_runtime_frames(struct symbols *symbols, const struct stack *stack)
{
    for (uint32_t entry = 0; entry < stack->depth; entry++) {
        if (!stack->frames[entry]->cuda_entry)
            continue;
        for (uint32_t i = 0; i < entry; i++)
            if (*stack->frames[i]->function)
                ((struct frame *)symbols->frames->pdata[stack->frames[i]->index])->library = true;
        return;
    }
}

struct stack *symbols_stack(struct symbols *symbols, uint32_t id, const struct frame *const *frames,
                            uint32_t depth)
{
    struct stack *stack = g_malloc(sizeof(*stack) + depth * sizeof(struct frame *));

    stack->id = id;
    stack->depth = depth;
    for (uint32_t i = 0; i < depth; i++)
        stack->frames[i] = frames[i];
    mark_runtime_frames(symbols, stack);
    stack->site_depth = sites_find(stack->frames, depth);
    stack->site = find_site(
        symbols, depth ? frames[stack->site_depth] : symbols_frame(symbols, (struct frame){0}),
        sites_find_inner(stack->frames, stack->site_depth));
    return stack;
}
