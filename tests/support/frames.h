/* Frames built for the header parser, each with the place of its payload. */
#ifndef TESTS_SUPPORT_FRAMES_H
#define TESTS_SUPPORT_FRAMES_H

#include <stdbool.h>
#include <stdint.h>

struct built_frame {
    char name[128];
    uint16_t link_type;
    uint8_t bytes[256];
    uint32_t length;
    uint32_t payload_begin, payload_end;
    /* A well-formed IP packet that states its length. */
    bool regular;
    /* Why tshark puts the payload elsewhere, or NULL if it agrees. */
    const char *tshark_differs;
};

/* Visits every link under every IP header under every transport, then the odd and broken frames. */
void for_each_built_frame(void (*visit)(const struct built_frame *frame, void *context),
                          void *context);

#endif
