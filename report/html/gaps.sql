-- The periods in which events were lost, within a range of time.
SELECT start_ns, end_ns FROM gaps WHERE end_ns >= ?1 AND start_ns <= ?2;
