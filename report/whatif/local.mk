src_libcommand_la_SOURCES += \
	report/whatif/cells.c report/whatif/cells.h \
	report/whatif/comparison.c report/whatif/comparison.h \
	report/whatif/log.c report/whatif/log.h \
	report/whatif/model.c report/whatif/model.h \
	report/whatif/print.c \
	report/whatif/recorded.c report/whatif/recorded.h \
	report/whatif/slabs.c report/whatif/slabs.h \
	report/whatif/step.h \
	report/whatif/trial.c report/whatif/trial.h
