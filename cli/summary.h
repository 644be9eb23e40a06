/* What a command that runs the engine tells of its run, to people and as JSON. */
#ifndef CLI_SUMMARY_H
#define CLI_SUMMARY_H

#include "cli/reading.h"

/* `seconds` is the whole job's. */
void print_summary(const struct reading *reading, double seconds);
json_t *make_report(const struct reading *reading, double seconds);

#endif
