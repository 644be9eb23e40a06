/* Captures of chosen TCP and UDP packets, and analyses whose reports are checked as they come. */
#ifndef TESTS_SUPPORT_ANALYSES_H
#define TESTS_SUPPORT_ANALYSES_H

#include <weir/weir.h>

#include "tests/support/captures.h"

#define ONE_SECOND INT64_C(1000000000)
#define SCRIPT_START (1700000000 * ONE_SECOND)

enum { SCRIPT_INTERFACES = 300, TCP4_HEADERS = 54 };

/* Zero gives TCP over IPv4, from port 40000 to 80, a millisecond after the packet before. */
struct scripted {
    const uint8_t *payload;
    uint32_t size;
    uint32_t sequence;
    uint8_t flags;
    uint8_t protocol;
    uint8_t host; /* the last byte of the source address */
    bool is_ipv6;
    uint16_t from, to;
    uint16_t interface;
    uint16_t fragment; /* IPv4's field */
    uint32_t cut;      /* the bytes left out at the end */
    int64_t time;      /* may be WEIR_NO_TIME */
    uint32_t copies;   /* that follow it, as from a mirror port */
};

/* Start from {0}. */
struct script {
    struct built_capture capture;
    int64_t time;
    uint32_t count;
};

void script_add(struct script *script, struct scripted packet);
/* Writes a pcapng file, and leaves the script empty. */
struct path script_save(struct script *script);

/* Start from {0}, and set what should differ from the defaults. It can run many times. */
struct analyzer {
    weir_backend backend;
    uint32_t threads, batch_size;
    weir_match_options options;
    const char *filter;

    weir_engine *engine;
    weir_dedup *dedup;
    weir_analysis *analysis;
    weir_status status;
    weir_error error;
};

void analyzer_open(struct analyzer *analyzer);
void analyzer_close(struct analyzer *analyzer);

/* Fails the test unless the latest run's figures add up, and agree with the engine's. */
const weir_analysis_report *checked_report(const struct analyzer *analyzer);

/* These open the analyzer if need be, and give the checked report. The first closes the source, and
 * accepts a damaged input. */
const weir_analysis_report *analyze_source(struct analyzer *analyzer, weir_source *source);
const weir_analysis_report *analyze_file(struct analyzer *analyzer, struct path path);

#endif
