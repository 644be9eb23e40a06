/* What `weir fingerprint` shares with the stage of `weir run`. */
#ifndef CLI_FINGERPRINT_H
#define CLI_FINGERPRINT_H

#include <jansson.h>

#include <weir/engine.h>

void report_fingerprints(const weir_engine *engine, json_t *report);

#endif
