-- name: tensors_of_stack
SELECT id, alloc_ns FROM suballocations
WHERE stack_id = ?1 AND device = ?2 AND id BETWEEN ?3 AND ?4 ORDER BY id;
