/* Under a framework that has a cache, gpuheap by default has none. A second cache would gain
 * nothing, and would keep what the framework gives back, as with torch.cuda.empty_cache(), from
 * other processes. A pool that the user has named stays on. */
#ifndef GPUHEAP_HOOKS_FRAMEWORKS_CACHING_H
#define GPUHEAP_HOOKS_FRAMEWORKS_CACHING_H

/* Call it on any sign that a framework's cache is at work. */
void caching_yield_to_framework(void);

/* Does that if a framework that reports no pieces is loaded, and its variable leaves its cache on.
 */
void caching_look_for_frameworks(void);

#endif
