/* The commands of gpuheap. Each gets its own name as argv[0], answers --help itself, and returns
 * the exit status. */
#ifndef GPUHEAP_CLI_COMMANDS_H
#define GPUHEAP_CLI_COMMANDS_H

/* Besides EXIT_SUCCESS and EXIT_FAILURE. */
#define EXIT_USAGE 2
#define EXIT_OVER_BUDGET 3

int cmd_run(int argc, char **argv);
int cmd_report(int argc, char **argv);
int cmd_summary(int argc, char **argv);
int cmd_check(int argc, char **argv);
int cmd_diff(int argc, char **argv);
int cmd_export(int argc, char **argv);
int cmd_import(int argc, char **argv);
int cmd_replay(int argc, char **argv);
int cmd_top(int argc, char **argv);
int cmd_info(int argc, char **argv);
int cmd_write_trace(int argc, char **argv);

#endif
