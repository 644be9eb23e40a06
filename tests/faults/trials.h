/* Plays a scenario in one process after another, with a different call failing in each. Each must
 * give the results of an untouched run, or else a failure that names the cause. None may leak,
 * crash, hang, or harm a file that was there. */
#ifndef TESTS_FAULTS_TRIALS_H
#define TESTS_FAULTS_TRIALS_H

#include <weir/weir.h>

#include "tests/support/check.h"

/* It plays in a folder of its own, with the inputs in "..". Its standard input is a pipe that holds
 * ../in.pcap. Its results are the files that it leaves, its standard output and what it notes. */
struct scenario {
    /* Frees all that it took. It cannot use cmocka's assertions. */
    weir_status (*play)(const void *context, weir_error *error);
    const void *context;
    const char *const *old_files; /* NULL, or a NULL-ended list of files that are there before */

    /* It prints its failure, with the name of each incomplete file, and may keep descriptors. */
    bool is_command;
};

void fail_each_call(struct scenario scenario);

/* For `play`, from one thread at a time. */
void note_result(const void *bytes, size_t size);

/* A group's setup. It writes in.pcap, small.pcap, in.pcapng, in.weir, and in.pcap.gz with its like
 * for each compression. */
int make_inputs(void **state);

/* The live inputs "0" to "2" give this many frames each, and end. As outputs, they note what they
 * send. */
enum { LIVE_PACKETS = 100 };

#endif
