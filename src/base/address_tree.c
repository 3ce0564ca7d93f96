#include "base/address_tree.h"

#include <stdlib.h>

#define DIGIT_BITS 6
#define BRANCHES (1 << DIGIT_BITS)

/* A link is 0, a record's pointer, or a node's pointer with this bit set. */
#define IS_NODE ((uintptr_t)1)

/* All addresses under a node have the same digits above the one that it branches on. */
struct node {
    uint64_t lowest; /* those digits, followed by zeros */
    uint64_t used;   /* the links that are set, by bit; at least two */
    unsigned shift;  /* of its digit */
    uintptr_t links[BRANCHES];
};

static struct node *node_of(uintptr_t link)
{
    return (struct node *)(link - IS_NODE);
}

static uint64_t address_of(uintptr_t link)
{
    return link & IS_NODE ? node_of(link)->lowest : *(const uint64_t *)link;
}

static unsigned highest_bit(uint64_t bits)
{
    return 63 - (unsigned)__builtin_clzll(bits);
}

static unsigned digit_in(const struct node *node, uint64_t address)
{
    return (unsigned)(address >> node->shift) % BRANCHES;
}

static bool covers(const struct node *node, uint64_t address)
{
    return (address ^ node->lowest) >> node->shift < BRANCHES;
}

static bool has_link(const struct node *node, unsigned digit)
{
    return node->used >> digit & 1;
}

static void attach(struct node *node, uintptr_t link)
{
    unsigned digit = digit_in(node, address_of(link));

    node->links[digit] = link;
    node->used |= UINT64_C(1) << digit;
}

/* Replaces a link by a node that holds both it and the record. */
static bool fork_link(uintptr_t *link, uintptr_t record)
{
    struct node *node = malloc(sizeof(*node));
    uint64_t address = address_of(record);

    if (!node)
        return false;
    node->shift = highest_bit(address ^ address_of(*link)) / DIGIT_BITS * DIGIT_BITS;
    node->lowest = address >> node->shift >> DIGIT_BITS << DIGIT_BITS << node->shift;
    node->used = 0;
    attach(node, *link);
    attach(node, record);
    *link = (uintptr_t)node + IS_NODE;
    return true;
}

bool address_tree_add(struct address_tree *tree, void *record)
{
    uint64_t address = address_of((uintptr_t)record);
    uintptr_t *link = &tree->root;

    if (!*link) {
        *link = (uintptr_t)record;
        return true;
    }
    while (*link & IS_NODE && covers(node_of(*link), address)) {
        struct node *node = node_of(*link);
        unsigned digit = digit_in(node, address);

        if (!has_link(node, digit)) {
            attach(node, (uintptr_t)record);
            return true;
        }
        link = &node->links[digit];
    }
    return fork_link(link, (uintptr_t)record);
}

void *address_tree_remove(struct address_tree *tree, uint64_t address)
{
    uintptr_t *link = &tree->root, *parent = NULL;

    while (*link & IS_NODE) {
        struct node *node = node_of(*link);
        unsigned digit = digit_in(node, address);

        if (!has_link(node, digit))
            return NULL;
        parent = link;
        link = &node->links[digit];
    }
    uintptr_t record = *link;
    if (!record || address_of(record) != address)
        return NULL;
    *link = 0;
    if (parent) {
        struct node *node = node_of(*parent);

        node->used &= ~(UINT64_C(1) << digit_in(node, address));
        if (!(node->used & (node->used - 1))) {
            *parent = node->links[highest_bit(node->used)];
            free(node);
        }
    }
    return (void *)record;
}

void *address_tree_below(const struct address_tree *tree, uint64_t address)
{
    uintptr_t link = tree->root, lower = 0; /* the nearest branch passed that lies wholly below */

    while (link & IS_NODE && covers(node_of(link), address)) {
        const struct node *node = node_of(link);
        unsigned digit = digit_in(node, address);
        uint64_t before = node->used & ((UINT64_C(1) << digit) - 1);

        if (before)
            lower = node->links[highest_bit(before)];
        link = has_link(node, digit) ? node->links[digit] : 0;
    }
    if (!link || address_of(link) > address)
        link = lower;
    while (link & IS_NODE)
        link = node_of(link)->links[highest_bit(node_of(link)->used)];
    return (void *)link;
}

void address_tree_guess(const struct address_tree *tree, const uint64_t *addresses, size_t count,
                        void **guesses)
{
    for (size_t i = 0; i < count; i++)
        guesses[i] = (void *)tree->root;
    /* Each round takes every address down one level. */
    for (uintptr_t unfinished = tree->root; unfinished & IS_NODE;) {
        unfinished = 0;
        for (size_t i = 0; i < count; i++) {
            uintptr_t link = (uintptr_t)guesses[i];

            if (!(link & IS_NODE))
                continue;
            const struct node *node = node_of(link);
            uint64_t up_to = node->used & ((UINT64_C(2) << digit_in(node, addresses[i])) - 1);
            link = up_to ? node->links[highest_bit(up_to)] : 0;
            __builtin_prefetch((const void *)link);
            guesses[i] = (void *)link;
            unfinished |= link;
        }
    }
}
