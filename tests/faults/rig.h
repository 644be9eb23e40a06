/* The handles that a scenario of the library takes, so that one function gives them all back. */
#ifndef TESTS_FAULTS_RIG_H
#define TESTS_FAULTS_RIG_H

#include "tests/faults/trials.h"

/* The engine and `dedup` are there from the start. */
struct rig {
    const char *variant;

    weir_engine *engine;
    weir_dedup *dedup;
    weir_source *source;
    weir_output *output;
    weir_writer *writer;
    weir_transmitter *transmitter;
    weir_queue *queue;
    weir_tasks *tasks;
    weir_analysis *analysis;
    weir_link_encoder *encoder;
    weir_link_decoder *decoder;
};

/* Runs the source into the output, or else into "out". True if it fails. */
bool rig_dedup_to_capture(struct rig *rig, weir_capture_format format, weir_error *error);

/* The rig is closed after its function, which gives true once a call fails. */
struct rig_script {
    bool (*has_failed)(struct rig *rig, weir_error *error);
    const char *variant;
    const char *old_file; /* or NULL */
};

void try_script(void **state);

#define SCRIPT(function, text, old_file)                                                           \
    {                                                                                              \
#function " " text, try_script, NULL, NULL, &(struct rig_script)                           \
        {                                                                                          \
            function, text, old_file                                                               \
        }                                                                                          \
    }

#endif
