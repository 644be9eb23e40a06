#include "tests/fuzz/random_frames.h"

#include <stdlib.h>

#include "tests/support/traffic.h"

void for_each_random_frame(uint64_t *seed, void (*visit)(const weir_packet *packet))
{
    struct traffic traffic = {0};
    free(traffic_random(&traffic, seed, 1000, MILLISECOND));
    for (size_t i = 0; i < traffic.count; i++)
        visit(&traffic.packets[i]);
    traffic_free(&traffic);
}
