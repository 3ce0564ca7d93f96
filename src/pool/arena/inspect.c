/* What can be asked about an arena. */
#include "pool/arena/arena.h"

struct block *arena_find(struct pool *pool, uint64_t address)
{
    EACH_CONTEXT (context, pool) {
        struct arena *arena = context->arena;

        if (arena && address - arena->whole.address < arena->whole.size) {
            struct block *span = span_containing(arena, address);

            return span ? span : &arena->whole;
        }
    }
    return NULL;
}

void arena_each_idle(const struct context *context, void (*visit)(const struct block *, void *),
                     void *data)
{
    for (enum block_state state = 0; context->arena && state < BLOCK_IDLE_STATES; state++)
        LIST_EACH (span, context->arena->lists[state], LIST_GROUP)
            visit(span, data);
}

static bool is_idle(const struct block *span)
{
    return span && span->state < BLOCK_IDLE_STATES;
}

/* A gc would merge a run of idle spans, and release the chunks that lie wholly in it. */
static void add_stranded(const struct block *span, void *bytes)
{
    const struct arena *arena = span->arena;
    struct block run = {.address = span->address};
    size_t first;

    if (is_idle(span->lower))
        return;
    for (; is_idle(span); span = span->higher)
        run.size += span->size;
    for (size_t count = chunks_within(arena, &run, &first); count; count--)
        run.size -= arena->chunks[first++].size;
    *(int64_t *)bytes += (int64_t)run.size;
}

int64_t arena_stranded(const struct pool *pool, const struct account *device)
{
    int64_t bytes = 0;

    EACH_CONTEXT (context, pool)
        if (context->account == device)
            arena_each_idle(context, add_stranded, &bytes);
    return bytes;
}

/* The spans must tile the range, and be holes exactly where no chunk is. */
static const char *check_spans(struct pool *pool, const struct arena *arena)
{
    const struct chunk *chunk = arena->chunks;
    size_t chunks_left = arena->chunk_count;
    uint64_t address = arena->whole.address, mapped_to = address;

    for (const struct block *span = arena->lowest; span; span = span->higher) {
        const char *fault = check_block(pool, span);

        if (fault)
            return fault;
        if (span->address != address || !span->size ||
            (span->higher && span->higher->lower != span))
            return "the spans do not tile the arena";
        address += span->size;
        if (span->state == BLOCK_HOLE) {
            if (mapped_to != span->address || (chunks_left && chunk->address < address))
                return "a hole has memory";
            mapped_to = address;
        }
        for (; mapped_to < address; mapped_to += chunk++->size, chunks_left--)
            if (!chunks_left || chunk->address != mapped_to)
                return "a span lacks memory";
        if (span->higher && span->higher->state == span->state && span->state != BLOCK_FENCED &&
            span->state <= BLOCK_HOLE)
            return "two spans have not merged";
    }
    return address == arena->whole.address + arena->whole.size ? NULL : "the arena has lost spans";
}

const char *arena_check(struct pool *pool, const struct context *context, uint64_t *reserved)
{
    const struct arena *arena = context->arena;

    for (size_t i = 0; arena && i < arena->chunk_count; i++)
        *reserved += arena->chunks[i].size;
    return arena && !arena->busy ? check_spans(pool, arena) : NULL;
}
