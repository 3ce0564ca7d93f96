#ifndef GPUHEAP_REPORT_EXPORT_PROMETHEUS_H
#define GPUHEAP_REPORT_EXPORT_PROMETHEUS_H

#include "report/model/follower.h"

/* One look in Prometheus's text format. The metrics are public, and docs/production.md lists them.
 * Caller frees. */
GString *export_prometheus(const struct look *look);

#endif
