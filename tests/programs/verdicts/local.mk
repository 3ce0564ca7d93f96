check_DATA += tests/programs/verdicts/situations.shared
CLEANFILES += tests/programs/verdicts/situations.shared tests/programs/verdicts/cub_user.shared
EXTRA_DIST += tests/programs/verdicts/situations.c tests/programs/verdicts/cub_user.cu

if HAVE_NVCC
check_DATA += tests/programs/verdicts/cub_user.shared
endif
