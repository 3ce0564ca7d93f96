/* Everything that a process held on a device, for the page. */
#ifndef GPUHEAP_REPORT_HTML_ACCOUNT_H
#define GPUHEAP_REPORT_HTML_ACCOUNT_H

#include "report/html/data.h"

/* Of a device's space or its tensors'. null for any other, and if nothing was held. */
json_t *account_page_json(const struct space *space);

#endif
