/* Writers of other tools' formats. Each runs the analysis, which has one trace. The caller checks
 * the stream for errors. */
#ifndef GPUHEAP_REPORT_EXPORT_EXPORT_H
#define GPUHEAP_REPORT_EXPORT_EXPORT_H

#include <stdio.h>

#include "report/model/analysis.h"

/* What a stack weighs in a profile. */
enum metric {
    METRIC_PEAK,
    METRIC_LEAKED,
    METRIC_ALLOCATED,
    METRICS
};

/* Leaks are those of device memory. The other metrics are of one level, the analysis's main class,
 * and at the peak only of the fullest device. */
struct amount export_measure(const struct analysis *analysis, const struct usage *usage,
                             enum metric metric);

bool export_folded(struct analysis *analysis, enum metric metric, FILE *out, GError **error);
bool export_pprof(struct analysis *analysis, enum metric metric, FILE *out, GError **error);
bool export_perfetto(struct analysis *analysis, enum metric metric, FILE *out, GError **error);
bool export_rmm(struct analysis *analysis, enum metric metric, FILE *out, GError **error);

#endif
