/* The pool's invariants, recomputed from its blocks. */
#include "pool/core.h"

static bool is_in_its_bin(const struct block *block)
{
    LIST_EACH (at, block->shelf->bins[block->state].lists[bin_of(block->size)], LIST_BIN)
        if (at == block)
            return true;
    return false;
}

const char *check_block(struct pool *pool, const struct block *block)
{
    if (!block->context->handle)
        return "a block belongs to a dead context";
    if (block->state == BLOCK_MOVING || block->state == BLOCK_HOLE)
        return NULL;
    if ((block->state == BLOCK_USED) != (block->held || block->locked))
        return "a block's flags and state disagree";
    if ((block->state == BLOCK_FENCED) != (block->fence != NULL))
        return "a block's fence and state disagree";
    if (block->state != BLOCK_USED)
        return is_in_its_bin(block) ? NULL : "an idle block is not in its bin";
    if (block->bytes > block->extent || block->need > block->size)
        return "a block is smaller than its request";
    return index_containing(pool, block->address + block->extent - 1) == block
               ? NULL
               : "a block cannot be found by its last byte";
}

static void add_block(const struct block *block, void *data)
{
    struct account *sum = data;

    if (block->state == BLOCK_USED) {
        sum->need += block->need;
        sum->used += block->size;
        sum->used_blocks++;
        sum->packed += block->packed;
    } else if (block->state < BLOCK_IDLE_STATES) {
        sum->idle += block->size;
        sum->idle_blocks++;
    }
}

static const char *add_context(struct pool *pool, const struct context *context,
                               struct account *sum)
{
    const char *fault = NULL;

    EACH_ALLOCATOR (allocator) {
        if ((*allocator)->each_idle)
            (*allocator)->each_idle(context, add_block, sum);
        if (!fault && (*allocator)->check)
            fault = (*allocator)->check(pool, context, &sum->reserved);
    }
    return fault;
}

static const char *check_account(struct pool *pool, const struct account *account)
{
    struct account sum = {0};
    const char *fault;
    size_t cursor = 0;

    for (const struct block *block; (block = map_next(&pool->by_address, &cursor));) {
        if (block->account == account) {
            sum.reserved += block->allocator->give_back ? block->size : 0;
            add_block(block, &sum);
        }
    }
    for (const struct context *context = pool->contexts; context; context = context->next) {
        if (context->account != account)
            continue;
        if (context->closing)
            return NULL; /* another thread is taking its memory off the books */
        if ((fault = add_context(pool, context, &sum)))
            return fault;
    }
    /* The account also counts chunks on the move. */
    if (account->releasing ? sum.reserved > account->reserved : sum.reserved != account->reserved)
        return "the reserved total is wrong";
    if (sum.idle != account->idle || sum.idle_blocks != account->idle_blocks)
        return "the idle totals are wrong";
    if (sum.need != account->need || sum.used != account->used ||
        sum.used_blocks != account->used_blocks || sum.packed != account->packed)
        return "the totals in use are wrong";
    return sum.used - sum.need <= account->slack_budget ? NULL : "slack is over 1% of the device";
}

const char *check_pool(struct pool *pool)
{
    const char *fault = NULL;
    size_t cursor = 0;

    for (const struct block *block; !fault && (block = map_next(&pool->by_address, &cursor));)
        fault = check_block(pool, block);
    for (const struct account *account = &pool->pinned; !fault && account; account = account->next)
        fault = check_account(pool, account);
    return fault;
}

const char *pool_check(struct pool *pool)
{
    pool_lock(pool);
    const char *fault = check_pool(pool);
    pool_unlock(pool);
    return fault;
}
