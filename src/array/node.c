#include "array/node.h"

#include <stdlib.h>
#include <string.h>

#include "base/lock_order.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct node *dead;
static uint64_t walks;

void graph_lock(void)
{
    mutex_take(&lock, LOCK_LEAF);
}

void graph_unlock(void)
{
    struct node *node = dead;

    dead = NULL;
    mutex_give(&lock, LOCK_LEAF);
    while (node) {
        struct node *next = node->next;

        buffer_release(node->buffer);
        free(node);
        node = next;
    }
}

gpuheap_status node_new(struct node **node, struct context *context, enum node_kind kind,
                        gpuheap_type type, int rank, const int64_t *shape)
{
    gpuheap_layout_sizes sizes;

    TRY(gpuheap_layout_measure(&sizes, &(gpuheap_layout){type, rank, shape}));
    if (type == GPUHEAP_TYPE_F16 && !device_has_half(context->device))
        return FAIL(UNSUPPORTED, "F16 needs compute capability 5.3, which device %d lacks",
                    context->device->id);

    struct node *made = malloc(sizeof(*made) + 2 * (size_t)rank * sizeof(int64_t));
    if (!made)
        return FAIL_HOST_MEMORY();
    *made = (struct node){.context = context,
                          .type = type,
                          .rank = rank,
                          .elements = sizes.elements,
                          .shape = made->storage,
                          .strides = made->storage + rank,
                          .kind = kind,
                          .references = 1};
    if (rank)
        memcpy(made->shape, shape, (size_t)rank * sizeof(*shape));
    layout_compact_strides(made->strides, type, rank, shape);
    *node = made;
    return GPUHEAP_OK;
}

void node_drop(struct node *node)
{
    if (!node || --node->references)
        return;
    node->next = NULL;
    for (struct node *dying = node; dying;) {
        node = dying;
        dying = node->next;
        for (int i = 0; i < 2; i++) {
            struct node *operand = node->operands[i];

            if (!operand)
                continue;
            operand->parents--;
            if (!--operand->references) {
                operand->next = dying;
                dying = operand;
            }
        }
        if (node->buffer)
            buffer_drop_layout(node->buffer);
        node->next = dead;
        dead = node;
    }
}

void node_release(struct node *node)
{
    graph_lock();
    node_drop(node);
    graph_unlock();
}

bool node_is_compact(const struct node *node)
{
    int64_t stride = (int64_t)types[node->type].size;

    for (int axis = node->rank - 1; axis >= 0 && node->elements; axis--) {
        if (node->shape[axis] != 1 && node->strides[axis] != stride)
            return false;
        stride *= node->shape[axis];
    }
    return true;
}

void node_set_buffer(struct node *node, struct buffer *buffer)
{
    for (int i = 0; i < 2 && node->operands[i]; i++) {
        node->operands[i]->parents--;
        node_drop(node->operands[i]);
        node->operands[i] = NULL;
    }
    node->kind = NODE_BUFFER;
    node->buffer = buffer;
    buffer_add_layout(buffer);
    node_estimate(node);
}

/* Of the node alone, without its operands. */
static struct cost own_cost(const struct node *node)
{
    struct cost cost = {.nodes = 1};

    if (node->kind == NODE_BUFFER) {
        cost.inputs = 1;
        cost.strided = !node_is_compact(node);
        cost.bytes = node->buffer->bytes;
    } else if (node->kind == NODE_CONSTANT || node->kind == NODE_RANDOM) {
        cost.constant_words = node->type == GPUHEAP_TYPE_C64 ? 2 : 1;
    }
    return cost;
}

static uint32_t saturating_sum(uint32_t a, uint32_t b)
{
    return a > UINT32_MAX - b ? UINT32_MAX : a + b;
}

static void add_cost(struct cost *total, struct cost part, bool broadcast)
{
    total->nodes = saturating_sum(total->nodes, part.nodes);
    total->inputs = saturating_sum(total->inputs, part.inputs);
    total->constant_words = saturating_sum(total->constant_words, part.constant_words);
    total->strided |= part.strided || (broadcast && part.inputs);
    if (__builtin_add_overflow(total->bytes, part.bytes, &total->bytes))
        total->bytes = UINT64_MAX;
}

void node_estimate(struct node *node)
{
    node->cost = own_cost(node);
    node->depth = 0;
    for (int i = 0; i < 2 && node->operands[i]; i++) {
        const struct node *operand = node->operands[i];

        add_cost(&node->cost, operand->cost, operand->elements != node->elements);
        if (node->depth <= operand->depth)
            node->depth = saturating_sum(operand->depth, 1);
    }
}

struct cost node_list_cost(const struct node_list *list, uint64_t elements)
{
    struct cost total = {0};

    for (size_t i = 0; i < list->count; i++)
        add_cost(&total, own_cost(list->nodes[i]), list->nodes[i]->elements != elements);
    return total;
}

static bool push(struct node_list *list, struct node *node)
{
    if (list->count == list->capacity) {
        size_t capacity = list->capacity ? 2 * list->capacity : 64;
        struct node **nodes = reallocarray(list->nodes, capacity, sizeof(struct node *));

        if (!nodes)
            return false;
        list->nodes = nodes;
        list->capacity = capacity;
    }
    list->nodes[list->count++] = node;
    return true;
}

/* The deeper operand goes first, which keeps few values waiting for their use. */
static struct node *next_operand(const struct node *node)
{
    struct node *next = NULL;

    for (int i = 0; i < 2 && node->operands[i]; i++)
        if (node->operands[i]->walk != walks && (!next || node->operands[i]->depth > next->depth))
            next = node->operands[i];
    return next;
}

gpuheap_status node_walk(struct node_list *list, struct node *const *roots, size_t root_count,
                         size_t limit)
{
    size_t met = 0;

    *list = (struct node_list){0};
    walks++;
    for (size_t i = 0; i < root_count; i++) {
        struct node *path = NULL; /* a stack, linked through `next` */
        struct node *down = roots[i]->walk == walks ? NULL : roots[i];

        while (down || path) {
            if (down && ++met > limit) {
                list->count = SIZE_MAX;
                return GPUHEAP_OK;
            }
            if (down) {
                down->walk = walks;
                down->next = path;
                path = down;
            } else if (push(list, path)) {
                path = path->next;
            } else {
                free(list->nodes);
                *list = (struct node_list){0};
                return FAIL_HOST_MEMORY();
            }
            down = path ? next_operand(path) : NULL;
        }
    }
    return GPUHEAP_OK;
}
