-- The device memory that was taken after the event :after, as changes of level in order. An
-- allocation that a cache cuts tensors from counts by its tensors instead.
WITH recent AS (
    SELECT * FROM events
    WHERE id > :after AND kind IN ('alloc', 'free', 'suballoc', 'subfree')
      AND coalesce(suballocation_id, allocation_id) > :after
      AND memory NOT IN ('pinned', 'managed', 'registered', 'spilled')
),
segments AS (SELECT allocation_id FROM recent WHERE kind = 'suballoc' AND allocation_id),
-- A tensor names only the first chunk of an expandable segment; the others' stacks give them away.
segment_stacks AS (
    SELECT stack_id FROM stack_frames
    WHERE module GLOB '*/libc10_cuda*' AND EXISTS (SELECT 1 FROM recent WHERE kind = 'suballoc')
      AND stack_id IN (SELECT stack_id FROM recent WHERE kind = 'alloc')
)
SELECT kind GLOB '*alloc', coalesce(suballocation_id, allocation_id), device, bytes, stack_id
FROM recent
WHERE kind != 'alloc' OR (id NOT IN segments AND coalesce(stack_id, 0) NOT IN segment_stacks)
ORDER BY id
