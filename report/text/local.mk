src_libcommand_la_SOURCES += \
	report/text/brief.c \
	report/text/grid.c report/text/grid.h \
	report/text/report.h \
	report/text/summary.h \
	report/text/summary_json.c \
	report/text/summary_text.c
