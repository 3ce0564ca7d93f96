/* The sizes and the layout of cuDNN's recurrent networks. The weights' size is exact, and the space
 * kept for the backward pass is an estimate. The descriptors are NVIDIA's own. */
#include <dlfcn.h>
#include <stdlib.h>

#include "sim/math/cudnn.h"

#define DROPOUT_STATE_BYTES (1 << 20)
#define MAX_BATCH (1 << 20)
#define FOR_TRAINING 1

enum cell {
    CELL_LSTM = 2,
    CELL_GRU = 3
};

enum bias {
    BIAS_NONE,
    BIAS_INPUT,
    BIAS_BOTH,
    BIAS_RECURRENT
};

struct network {
    int cell, bias, bidirectional, skips_input, type;
    int inputs, hidden, outputs, layers;
    int gates;
    size_t element;
};

/* A matrix and its bias, in elements. Either may be absent. */
struct part {
    int rows, columns, biases;
};

static void *nvidias(const char *name)
{
    void *library = dlopen("libcudnn.so.9", RTLD_LAZY | RTLD_NOLOAD);

    return library ? dlsym(library, name) : NULL;
}

static bool describe(struct network *network, void *descriptor)
{
    int (*get)(void *, ...) = nvidias("cudnnGetRNNDescriptor_v8");
    int unused;
    void *dropout;

    if (!get || get(descriptor, &unused, &network->cell, &network->bias, &network->bidirectional,
                    &network->skips_input, &network->type, &unused, &unused, &network->inputs,
                    &network->hidden, &network->outputs, &network->layers, &dropout, &unused))
        return false;
    network->gates = network->cell == CELL_LSTM ? 4 : network->cell == CELL_GRU ? 3 : 1;
    network->element = network->type == 0 ? 4 : network->type == 1 ? 8 : 2; /* float, double */
    return true;
}

static int directions(const struct network *network)
{
    return 1 + network->bidirectional;
}

/* A layer has a part for each gate's input, one for each gate's state, and maybe a projection. */
static struct part part_of(const struct network *network, int layer, int number)
{
    bool first = layer < directions(network);

    if (number == 2 * network->gates)
        return (struct part){network->outputs < network->hidden ? network->outputs : 0,
                             network->hidden};
    bool recurrent = number >= network->gates;
    bool biased =
        network->bias == BIAS_BOTH || network->bias == (recurrent ? BIAS_RECURRENT : BIAS_INPUT);
    return (struct part){!recurrent && first && network->skips_input ? 0 : network->hidden,
                         recurrent ? network->outputs
                         : first   ? network->inputs
                                   : network->outputs * directions(network),
                         biased ? network->hidden : 0};
}

/* The elements of the matrices, or of the biases, that come before a part. All matrices lie before
 * all biases. */
static size_t before(const struct network *network, int layer, int number, bool biases)
{
    int parts = 2 * network->gates + 1;
    size_t count = 0;

    for (int at = 0; at < layer * parts + number; at++) {
        struct part part = part_of(network, at / parts, at % parts);
        count += biases ? (size_t)part.biases : (size_t)part.rows * (size_t)part.columns;
    }
    return count;
}

static size_t total(const struct network *network, bool biases)
{
    return before(network, network->layers * directions(network), 0, biases);
}

MATH(cudnnGetRNNWeightSpaceSize, void *handle, void *descriptor, size_t *bytes)
{
    struct network network;

    if (!handle || !bytes || !describe(&network, descriptor))
        return BAD_PARAM;
    *bytes = (total(&network, false) + total(&network, true)) * network.element;
    return SUCCESS;
}

static int give(void *tensor, void **address, char *place, int type, int rows, int columns)
{
    int (*set)(void *, int, int, const int *, const int *) = nvidias("cudnnSetTensorNdDescriptor");

    if (address)
        *address = rows ? place : NULL;
    if (!tensor || !rows)
        return SUCCESS;
    return set(tensor, type, 3, (int[]){1, rows, columns}, (int[]){rows * columns, columns, 1});
}

MATH(cudnnGetRNNWeightParams, void *handle, void *descriptor, int layer, size_t bytes, char *space,
     int number, void *matrix_tensor, void **matrix, void *bias_tensor, void **bias)
{
    struct network network;

    (void)bytes;
    if (!handle || !describe(&network, descriptor) || layer < 0 || number < 0 ||
        layer >= network.layers * directions(&network) || number > 2 * network.gates)
        return BAD_PARAM;
    struct part part = part_of(&network, layer, number);
    size_t matrix_at = before(&network, layer, number, false);
    size_t bias_at = total(&network, false) + before(&network, layer, number, true);
    int status = give(matrix_tensor, matrix, space + matrix_at * network.element, network.type,
                      part.rows, part.columns);
    return status ? status
                  : give(bias_tensor, bias, space + bias_at * network.element, network.type,
                         part.biases, 1);
}

/* A layer computes each gate for every step. Training keeps those and the state, for all layers. */
MATH(cudnnGetRNNTempSpaceSizes, void *handle, void *descriptor, int mode, void *data,
     size_t *workspace_bytes, size_t *reserve_bytes)
{
    int (*get)(void *, void *, void *, int *, int *, void *, int, void *, void *) =
        nvidias("cudnnGetRNNDataDescriptor");
    struct network network;
    int unused, steps, batch;
    double padding;

    if (!handle || !describe(&network, descriptor))
        return BAD_PARAM;
    int *lengths = calloc(MAX_BATCH, sizeof(*lengths)); /* it insists on giving those too */
    int status = get(data, &unused, &unused, &steps, &batch, &unused, MAX_BATCH, lengths, &padding);
    free(lengths);
    if (status)
        return status;
    size_t state = network.element * steps * batch * network.hidden * directions(&network);
    if (workspace_bytes)
        *workspace_bytes = state * network.gates;
    if (reserve_bytes)
        *reserve_bytes = mode == FOR_TRAINING ? state * (network.gates + 1) * network.layers : 0;
    return SUCCESS;
}

MATH(cudnnDropoutGetStatesSize, void *handle, size_t *bytes)
{
    if (!handle || !bytes)
        return BAD_PARAM;
    *bytes = DROPOUT_STATE_BYTES;
    return SUCCESS;
}

/* NVIDIA's would seed the states on the device. The descriptor stays as it was made. */
MATH(cudnnSetDropoutDescriptor, void *descriptor, void *handle)
{
    return descriptor && handle ? SUCCESS : BAD_PARAM;
}

MATH(cudnnRestoreDropoutDescriptor, void *descriptor, void *handle)
{
    return cudnnSetDropoutDescriptor(descriptor, handle);
}
