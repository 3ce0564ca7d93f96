#include "runtime/pitch.h"

#include <stdlib.h>

#include "base/address_tree.h"
#include "base/spinlock.h"
#include "driver/driver.h"
#include "runtime/heap.h"

#define MAX_DEVICES 64

/* A wider row never gets a smaller pitch, and a row of exactly a pitch needs no padding. So one
 * answer covers every width from its own up to its pitch. */
struct answer {
    uint64_t width; /* the least that is known to get this pitch */
    uint64_t pitch;
};

static struct spinlock lock;
static struct address_tree answers[MAX_DEVICES][3]; /* for elements of 4, 8 and 16 bytes */

/* NULL for arguments that are the driver's to refuse, and in the child of a fork. */
static struct address_tree *answers_for(unsigned element_bytes)
{
    CUdevice device;

    if (!heap_made || (element_bytes != 4 && element_bytes != 8 && element_bytes != 16) ||
        driver_get()->cuCtxGetDevice(&device) || (unsigned)device >= MAX_DEVICES)
        return NULL;
    return &answers[device][element_bytes / 8];
}

size_t pitch_recall(size_t width, unsigned element_bytes)
{
    const struct address_tree *tree = answers_for(element_bytes);

    if (!tree)
        return 0;
    spinlock_take(&lock);
    const struct answer *answer = address_tree_below(tree, width);
    size_t pitch = answer && width <= answer->pitch ? answer->pitch : 0;
    spinlock_give(&lock);
    return pitch;
}

void pitch_learn(size_t width, unsigned element_bytes, size_t pitch)
{
    struct address_tree *tree = answers_for(element_bytes);
    struct answer *answer = tree && width && width <= pitch ? malloc(sizeof(*answer)) : NULL;

    if (!answer)
        return;
    *answer = (struct answer){width, pitch};
    spinlock_take(&lock);
    struct answer *known = address_tree_below(tree, pitch);
    /* One answer for each pitch, so that the memory is bounded by the driver's largest. */
    if (known && known->pitch == pitch && known->width > width) {
        free(address_tree_remove(tree, known->width));
        known = address_tree_below(tree, pitch);
    }
    if ((known && known->pitch >= width) || !address_tree_add(tree, answer))
        free(answer);
    spinlock_give(&lock);
}
