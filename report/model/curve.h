/* The bytes that are held at each place of a run, and what taking stretches out would leave. */
#ifndef GPUHEAP_REPORT_MODEL_CURVE_H
#define GPUHEAP_REPORT_MODEL_CURVE_H

#include <glib.h>
#include <stdint.h>

/* Some bytes, from place `from` and until place `to`. */
struct stretch {
    uint64_t from, to, bytes;
    uint32_t first, end; /* the same as indices, set by curve_new() */
};

struct curve {
    uint32_t count;
    uint64_t *places;  /* rising: where anything starts or ends */
    uint64_t *changes; /* at each of them */
};

struct summit {
    uint64_t bytes;
    uint32_t index; /* where that is first reached */
};

/* An empty curve with room for every stretch of these GArrays of struct stretch. */
struct curve *curve_new(const GPtrArray *arrays);
void curve_free(struct curve *curve);

/* Adds the stretches with a `sign` of 1, and takes them out with -1. */
void curve_add(struct curve *curve, const GArray *stretches, int sign);

struct summit curve_summit(const struct curve *curve);
uint64_t curve_level(const struct curve *curve, uint32_t index);

/* How many bytes of the stretches lie at an index. */
uint64_t stretches_at(const GArray *stretches, uint32_t index);

#endif
