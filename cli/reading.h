/* All that is common to the commands that run captures through an engine. */
#ifndef CLI_READING_H
#define CLI_READING_H

#include <weir/engine.h>

#include "cli/outputs.h"

/* What a command's steps are given. The source and the outputs are open only during `run`. */
struct reading {
    const struct options *options;
    weir_engine *engine;
    weir_source *source;
    struct outputs outputs;
    void *context; /* the command's own */
};

struct reading_steps {
    bool writes_binary; /* to -w */
    bool uses_isa;      /* its CPU kernel has a variant for each instruction set */
    weir_status (*run)(const struct reading *reading, weir_error *error);
    void (*add_to_report)(const struct reading *reading, json_t *report);
    /* All of the summary but its last line, the speed. */
    void (*print_findings)(const struct reading *reading);
};

weir_status run_reading(const struct options *options, const struct reading_steps *steps,
                        void *context, weir_error *error);

#endif
