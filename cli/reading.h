/* All that is common to the commands that run packets or bytes through an engine. */
#ifndef CLI_READING_H
#define CLI_READING_H

#include "cli/account.h"
#include "cli/outputs.h"

/* What a command's steps are given. The outputs are open only during `run` and `write_page`. */
struct reading {
    const struct options *options;
    const struct reading_steps *steps;
    int signal;    /* that ended the run, or 0 */
    void *context; /* the command's own */
    weir_engine *engine;
    weir_source *source;
    weir_transmitter *transmitter; /* NULL without --tx */
    struct outputs outputs;
    struct meters meters;
    struct account account; /* after `run` */
};

struct reading_steps {
    bool writes_binary; /* to -w */
    bool uses_isa;      /* its CPU kernel has a variant for each instruction set */
    bool finds_fingerprints;
    weir_dedup *dedup;             /* or NULL */
    const weir_analysis *analysis; /* or NULL */
    weir_loop_options loop;        /* how passes are kept apart */
    struct pace pace;              /* of --tx */
    /* Only for the CODERS, in place of the inputs of packets. */
    weir_status (*open_bytes)(struct reading *reading, weir_error *error);
    weir_status (*run)(const struct reading *reading, weir_error *error);
    /* NULL if the command has no page. `failure` is the run's, or NULL. */
    weir_status (*write_page)(const struct reading *reading, const weir_error *failure,
                              weir_error *error);
    void (*add_to_report)(const struct reading *reading, json_t *report);
    /* The first lines of the summary. */
    void (*print_findings)(const struct reading *reading);
};

weir_status run_reading(const struct options *options, const struct reading_steps *steps,
                        void *context, weir_error *error);

#endif
