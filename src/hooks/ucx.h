/* Living beside UCX, which has hooks of its own on the driver's allocator.
 *
 * In its default mode UCX rewrites the first bytes of the driver's functions. That is beneath the
 * cache, so UCX sees every real allocation and free, and its registrations stay valid. In `reloc`
 * mode it redirects the program's calls past gpuheap, and could free a block that the cache owns.
 * The mode comes from variables and files that differ by version, so it is told by its effect. */
#ifndef GPUHEAP_HOOKS_UCX_H
#define GPUHEAP_HOOKS_UCX_H

/* UCX has looked up one of the driver's functions, and gets `function`: the driver's own, or NULL
 * if gpuheap does not hook it. */
void ucx_note_lookup(const char *symbol, const void *function);

#endif
