/* An ordered set of records whose first member is a distinct uint64_t address. It is a radix tree
 * with 64 branches to a node and no node of one child, so a search among 10,000 blocks of a device
 * reads three or four nodes. A zeroed struct is an empty tree. Not thread-safe. */
#ifndef GPUHEAP_BASE_ADDRESS_TREE_H
#define GPUHEAP_BASE_ADDRESS_TREE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct address_tree {
    uintptr_t root;
};

/* The address must not be in the tree yet. False when out of memory, with nothing changed. */
bool address_tree_add(struct address_tree *tree, void *record);

/* Returns the record at exactly this address, which is now out of the tree; or NULL. */
void *address_tree_remove(struct address_tree *tree, uint64_t address);

/* The record with the highest address that is not above this one, or NULL. */
void *address_tree_below(const struct address_tree *tree, uint64_t address);

/* Guesses the same for several addresses at once, so that their cache misses overlap. A guess is
 * any record or NULL, and is mostly right for an address inside what a record describes. */
void address_tree_guess(const struct address_tree *tree, const uint64_t *addresses, size_t count,
                        void **guesses);

#endif
